//! Runs a case in every way that Tenon can, and holds each against the interpreter on the program
//! as it is written.

use std::sync::LazyLock;
use std::time::Duration;

use tenon_driver::{Backend, Compiler, ErrorKind, Program, Settings, Specialize};
use tenon_ir::{Dense, Dim, ElementType, Module, Number, Numerics};
use tenon_passes::{Pass, PassManager, Pipeline, Registry};
use tenon_runtime::exec::Dispatcher;
use tenon_runtime::host::{Controls, Run, RunError, Tensor, Value};
use tenon_runtime::threads::Threads;

use crate::case::Sample;
use crate::guard::{Side, protect};
use crate::{Case, TOLERANCE};

type Outputs = Vec<Value<'static>>;
type Result<T> = std::result::Result<T, String>;

/// No rewrites before fusion, no frame, so that every buffer has guard pages, and no vectors.
const PLAIN: &[&str] = &[
    "legalize",
    "fuse",
    "bufferize{frame=false}",
    "lower-to-loops",
    "outline-chunks{chunk-ops=5}",
];

/// A run on extreme inputs may have no end and no bound on its memory.
const EXTREME_TIMEOUT: Duration = Duration::from_millis(2);
const EXTREME_MEMORY_LIMIT: usize = 1 << 22;

/// The first difference, after the way of running that shows it.
pub fn compare(case: &Case) -> Result<()> {
    let expected = expected_of(case)?;
    interpret_after_each(case, &members(Registry::TO_CORE), &expected)?;
    protect(Side::End);
    labelled("compiled plainly", run_pipeline(case, PLAIN, Numerics::Default, &expected))?;
    protect(Side::Start);
    // The loops of a random program are mostly too short to be given wide vectors.
    let unrewritten = ["legalize", &format!("{}{{min-work=0}}", Registry::TO_LOOPS)];
    labelled(
        "compiled strictly and wide, without rewrites",
        run_pipeline(case, &unrewritten, Numerics::Strict, &expected),
    )?;
    protect(Side::End);
    #[cfg(feature = "mlir")]
    labelled("compiled by MLIR", run_in_mlir(case, &expected))?;
    labelled(
        "compiled, on one thread",
        run_model(case, Backend::Jit, Specialize::Off, Threads::new(1), &expected),
    )?;
    labelled(
        "specialised, on several threads",
        run_model(case, Backend::Jit, Specialize::Eager, several_threads(), &expected),
    )
}

/// As [`compare`], but only on the interpreter, after each of these passes on `core`.
pub fn compare_passes(case: &Case, passes: &[&str]) -> Result<()> {
    interpret_after_each(case, passes, &expected_of(case)?)
}

fn expected_of(case: &Case) -> Result<Outputs> {
    let module = case.module();
    let verified = tenon_ir::verify(&module).map_err(|error| error.to_string());
    labelled("the case is invalid", verified.and_then(|()| interpret(&module, &case.inputs())))
}

fn interpret_after_each(case: &Case, passes: &[&str], expected: &[Value]) -> Result<()> {
    let mut lowered = case.module();
    for (done, pass) in passes.iter().enumerate() {
        let before = lowered.to_string();
        let step = apply(&[pass], &mut lowered).and_then(|()| {
            if lowered.to_string() == before {
                Ok(())
            } else {
                agree(expected, &interpret(&lowered, &case.inputs())?)
            }
        });
        labelled(&format!("interpreted after {}", passes[..=done].join(",")), step)?;
    }
    Ok(())
}

fn labelled<T>(way: &str, outcome: Result<T>) -> Result<T> {
    outcome.map_err(|error| format!("{way}: {error}"))
}

pub(crate) fn interpret(module: &Module, inputs: &[Value]) -> Result<Outputs> {
    let func = module.func(Module::ENTRY).ok_or("there is no @main")?;
    tenon_interp::run(module, func, inputs, &mut Run::new(&controls()), &NoDispatch)
        .map_err(|error| error.to_string())
}

fn controls() -> Controls {
    Controls::new().timeout(Duration::from_secs(60)).memory_limit(1 << 30)
}

fn several_threads() -> Threads {
    static THREADS: LazyLock<Threads> = LazyLock::new(|| Threads::new(3));
    THREADS.clone()
}

static COMPILER: LazyLock<Compiler> = LazyLock::new(Compiler::new);

fn members(sequence: &str) -> Vec<&'static str> {
    let sequence = COMPILER.registry().find(sequence).expect("it is a standard sequence");
    sequence.members().iter().map(Pass::name).collect()
}

fn apply(passes: &[&str], module: &mut Module) -> Result<()> {
    let pipeline = Pipeline::parse(&passes.join(","), COMPILER.registry())
        .map_err(|error| error.to_string())?;
    PassManager::default()
        .verify_each(true)
        .run(&pipeline, module)
        .map(drop)
        .map_err(|error| error.to_string())
}

fn run_pipeline(
    case: &Case,
    passes: &[&str],
    numerics: Numerics,
    expected: &[Value],
) -> Result<()> {
    let threads = several_threads();
    let mut module = case.module();
    module.set_numerics(numerics);
    apply(passes, &mut module)?;
    let func = module.func(Module::ENTRY).ok_or("there is no @main")?;
    let options = tenon_jit::Options::default().with_threads(threads.clone());
    let code = tenon_jit::emit(&module, func, &tenon_runtime::target::Target::host(), &options)
        .and_then(|(image, externals)| {
            tenon_jit::Linker::default().link(&image, &externals, &threads, None)
        })
        .map_err(|error| error.to_string())?;
    let outputs = code.run(&case.inputs(), &threads, &mut Run::new(&controls()), &NoDispatch);
    agree(expected, &outputs.map_err(|error| error.to_string())?)
}

/// Runs the case as a user would: twice, so that memory is reused, and in between on shapes that it
/// was not made for.
fn run_model(
    case: &Case,
    backend: Backend,
    specialize: Specialize,
    threads: Threads,
    expected: &[Value],
) -> Result<()> {
    let settings = Settings { backend, specialize, threads, ..Settings::default() };
    let program = Program::new(case.module(), settings).map_err(|error| error.to_string())?;
    let run = |inputs: &[Value]| {
        let named = program
            .interface()
            .inputs()
            .iter()
            .zip(inputs)
            .map(|(port, input)| (port.name(), input.view()));
        program
            .run(named, &Controls::new().memory_limit(1 << 30))
            .map_err(|error| error.to_string())
    };
    let inputs = case.inputs();
    let first = run(&inputs)?;
    if specialize == Specialize::Off {
        let mut guarded = case.module();
        apply(&["legalize"], &mut guarded)?;
        for inputs in misshapen(case).iter().map(Case::inputs) {
            // Passes may drop a failure that no output depends on, but may add none.
            if let Err(error) = run(&inputs)
                && interpret(&guarded, &inputs).is_ok()
            {
                return Err(format!("on other shapes: {error}"));
            }
        }
        // MLIR's code does not poll.
        for extreme in extreme_inputs(case).iter().filter(|_| backend == Backend::Jit) {
            let named =
                program.interface().inputs().iter().map(|port| port.name()).zip(extreme.inputs());
            let controls =
                Controls::new().memory_limit(EXTREME_MEMORY_LIMIT).timeout(EXTREME_TIMEOUT);
            if let Err(error) = program.run(named, &controls)
                && error.kind() == ErrorKind::Internal
            {
                return Err(format!("on extreme inputs: {error}"));
            }
        }
    }
    if let Some(fault) = program.specialization_fault() {
        return Err(format!("the specialisation failed: {fault}"));
    }
    agree(expected, &run(&inputs)?).map_err(|error| format!("second run: {error}"))?;
    agree(expected, &first)?;
    agree(&case.inputs(), &inputs).map_err(|error| format!("an input has changed: {error}"))
}

#[cfg(feature = "mlir")]
fn run_in_mlir(case: &Case, expected: &[Value]) -> Result<()> {
    let outcome = run_model(case, Backend::Mlir, Specialize::Off, Threads::new(1), expected);
    outcome.or_else(|error| {
        if error.ends_with("cannot be expressed in MLIR") { Ok(()) } else { Err(error) }
    })
}

/// A few copies of the case, each with one dynamic extent changed. Most fail a check; none may
/// touch a guard page.
fn misshapen(case: &Case) -> Vec<Case> {
    let mut dynamic = Vec::new();
    for (position, &arg) in case.func.args(case.func.body()).iter().enumerate() {
        let dims = case.func.ty(arg).dims().expect("an input is ranked");
        dynamic.extend(
            (0..dims.len()).filter(|&axis| dims[axis] == Dim::Dynamic).map(|axis| (position, axis)),
        );
    }
    let mut rng = fastrand::Rng::with_seed(dynamic.len() as u64);
    let chosen = rng.choose_multiple(dynamic, 3);
    let change = |(position, axis): (usize, usize)| {
        let mut changed = case.clone();
        let extent = &mut changed.samples[position].shape[axis];
        *extent = [0, 1, extent.saturating_sub(1), *extent + 1][rng.usize(..4)];
        changed
    };
    chosen.into_iter().map(change).collect()
}

/// Copies of the case with a huge scalar for a size, and with an input that is empty but has a huge
/// extent. They may fail or run out of time, but may neither touch a guard page nor outrun their
/// deadline.
fn extreme_inputs(case: &Case) -> Vec<Case> {
    const SIZES: [i64; 7] = [1 << 31, 1 << 32, 1 << 56, (1 << 62) + 1, i64::MAX, i64::MIN, -1];
    let mut rng = fastrand::Rng::with_seed(case.func.ops_created() as u64);
    let mut copies = Vec::new();
    for (position, &arg) in case.func.args(case.func.body()).iter().enumerate() {
        let ty = case.func.ty(arg);
        let dims = ty.dims().expect("an input is ranked");
        let dynamic = (0..dims.len()).filter(|&axis| dims[axis] == Dim::Dynamic);
        let mut sample = case.samples[position].clone();
        if ty.is_index() {
            sample.pattern = Dense::vector(ElementType::I64, [SIZES[rng.usize(..SIZES.len())]]);
        } else if let [empty, huge] = rng.choose_multiple(dynamic, 2)[..] {
            sample.shape[empty] = 0;
            sample.shape[huge] = 1 << rng.u32(31..=44);
        } else {
            continue;
        }
        copies.push((position, sample));
    }
    let with_sample = |(position, sample): (usize, Sample)| {
        let mut changed = case.clone();
        changed.samples[position] = sample;
        changed
    };
    rng.choose_multiple(copies, 3).into_iter().map(with_sample).collect()
}

fn agree(expected: &[Value], found: &[Value]) -> Result<()> {
    if expected.len() != found.len() {
        return Err(format!("{} values where {} are expected", found.len(), expected.len()));
    }
    expected.iter().zip(found).enumerate().try_for_each(|(position, (expected, found))| {
        let tensors = expected.as_tensor().zip(found.as_tensor()).ok_or("not a tensor".into());
        tensors
            .and_then(|(a, b)| tensors_agree(a, b))
            .map_err(|error| format!("value {position}: {error}"))
    })
}

fn tensors_agree(expected: &Tensor, found: &Tensor) -> Result<()> {
    let element = expected.element_type();
    if (element, expected.shape()) != (found.element_type(), found.shape()) {
        return Err(format!("{found:?} where {expected:?} is expected"));
    }
    if expected.bytes() == found.bytes() {
        return Ok(());
    }
    (0..expected.len()).try_for_each(|index| {
        let bits = [expected, found].map(|tensor| element.read_bits(tensor.bytes(), index));
        let [a, b] = bits.map(|bits| element.decode(bits));
        let is_close = match (a, b) {
            (Number::Float(a), Number::Float(b)) => {
                a == b || (a - b).abs() <= TOLERANCE || a.is_nan() && b.is_nan()
            }
            _ => bits[0] == bits[1],
        };
        is_close
            .then_some(())
            .ok_or_else(|| format!("element {index} of {found:?} is {b:?}, not {a:?}"))
    })
}

struct NoDispatch;

impl Dispatcher for NoDispatch {
    fn dispatch(
        &self,
        _: usize,
        _: &[Value],
        _: &mut Run,
    ) -> std::result::Result<Outputs, RunError> {
        Err(RunError::Compile("a case has no source ops".into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_rounding_is_tolerated() {
        let agrees = |a: f32, b: f32| tensors_agree(&Tensor::scalar(a), &Tensor::scalar(b)).is_ok();
        assert!(agrees(1.0, 1.0001) && agrees(f32::NAN, -f32::NAN) && agrees(0.0, -0.0));
        assert!(
            !agrees(1e6, 1e6 + 1.0) && !agrees(f32::NAN, 0.0) && !agrees(f32::INFINITY, f32::MAX)
        );
    }
}
