//! Compiles loop-level text and runs it, against the interpreter wherever that has the op.

mod disassembly;
mod elementwise;
mod failures;
mod images;
mod lists;
mod loops;
mod math;
mod memory;
mod regions;
mod schedules;
mod steady;
mod wide;

use tenon_ir::{Diagnostic, Module};
use tenon_jit::{Compiled, Externals, Image, Linker, Options};
use tenon_passes::{PassManager, Pipeline, Registry};
use tenon_runtime::exec::Dispatcher;
use tenon_runtime::host::{Controls, Element, Run, RunError, Tensor, Value};
use tenon_runtime::target::{Isa, Target};
use tenon_runtime::threads::Threads;

type Outcome = Result<Vec<Value<'static>>, RunError>;

/// Answers each dispatch with its arguments, last first.
struct Reverse;

impl Dispatcher for Reverse {
    fn dispatch(&self, _: usize, args: &[Value], _: &mut Run) -> Outcome {
        Ok(args.iter().rev().map(|arg| arg.clone().into_owned()).collect())
    }
}

/// The function `main`, in whose body `%c0`, `%c1` and so on are index constants, `index` is
/// `tensor<i64>`, and `vector<T>` is `!loop.vector<T>`.
fn parse(signature: &str, body: &str) -> Module {
    let number = |rest: &str| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u64>().ok();
    let numbers: std::collections::BTreeSet<_> =
        body.split("%c").skip(1).filter_map(number).collect();
    let constant = |n| format!("%c{n} = core.constant {{value = dense<{n}> : index}} : index\n");
    let text = format!(
        "func.func @main{signature} attributes {{tenon.level = \"loop\"}} {{\n{}{body}\n}}",
        numbers.into_iter().map(constant).collect::<String>()
    );
    let text = text.replace("index", "tensor<i64>").replace("vector<", "!loop.vector<");
    tenon_ir::text::parse("test", &text)
        .unwrap_or_else(|error| panic!("{}", tenon_ir::text::report(&error, "test", &text)))
}

/// As [`parse`], after the passes that come last before code generation.
fn scheduled(signature: &str, body: &str) -> Module {
    after_passes("schedule", signature, body)
}

/// As [`scheduled`], for a typical machine, and with a wide region wherever there can be one.
fn scheduled_for(isa: Isa, signature: &str, body: &str) -> Module {
    after_passes(&format!("schedule{{target={isa} min-work=0}}"), signature, body)
}

fn after_passes(pipeline: &str, signature: &str, body: &str) -> Module {
    let mut module = parse(signature, body);
    let pipeline = Pipeline::parse(pipeline, &Registry::standard()).unwrap();
    PassManager::default().run(&pipeline, &mut module).unwrap();
    module
}

fn emit(module: &Module, options: &Options) -> Result<(Image, Externals), Diagnostic> {
    tenon_jit::emit(module, module.func("main").unwrap(), &Target::host(), options)
}

fn link(image: &Image, externals: &Externals) -> Result<Compiled, Diagnostic> {
    Linker::default().link(image, externals, &Threads::default(), None)
}

fn compile_module(module: &Module) -> Compiled {
    emit(module, &Options::default())
        .and_then(|(image, externals)| link(&image, &externals))
        .unwrap_or_else(|error| panic!("{error}\n{module}"))
}

fn compile(signature: &str, body: &str) -> Compiled {
    compile_module(&scheduled(signature, body))
}

/// Once for each width of vectors that this machine has. The code of each wide region is held
/// against a disassembler.
fn compile_at_each_width(signature: &str, body: &str) -> Vec<Compiled> {
    let mut compiled = Vec::new();
    for &isa in Isa::NATIVE.iter().filter(|&&isa| isa <= Target::host().isa) {
        let module = scheduled_for(isa, signature, body);
        let options = Options::default().with_listing(isa != Isa::BASELINE);
        let (image, externals) =
            emit(&module, &options).unwrap_or_else(|error| panic!("{error}\n{module}"));
        disassembly::check(&image, isa);
        compiled.push(link(&image, &externals).unwrap());
    }
    compiled
}

#[track_caller]
fn assert_each(compiled: &[Compiled], inputs: &[Value], expected: &[Value]) {
    for (compiled, isa) in compiled.iter().zip(Isa::NATIVE) {
        assert_eq!(run(compiled, inputs).unwrap(), expected, "{isa}");
    }
}

/// With no pass in between.
fn compile_as_written(signature: &str, body: &str) -> Compiled {
    compile_module(&parse(signature, body))
}

fn run_with(compiled: &Compiled, inputs: &[Value], threads: usize, controls: &Controls) -> Outcome {
    compiled.run(inputs, &Threads::new(threads), &mut Run::new(controls), &Reverse)
}

fn run(compiled: &Compiled, inputs: &[Value]) -> Outcome {
    run_with(compiled, inputs, 1, &Controls::new())
}

fn tensor<T: Element + 'static>(
    shape: &[usize],
    elements: impl IntoIterator<Item = T>,
) -> Value<'static> {
    Tensor::from_vec(shape, elements.into_iter().collect()).unwrap().into()
}

fn scalar<T: Element + 'static>(value: T) -> Value<'static> {
    Tensor::scalar(value).into()
}

/// Small whole numbers, whose sums and products are exact in any order.
fn samples(count: usize) -> Vec<f32> {
    (0..count).map(|index| ((index * 7 + index / 5) % 13) as f32 - 6.0).collect()
}

/// The same pseudo-random numbers on every run.
struct Dice(u64);

impl Dice {
    fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        self.0 ^ self.0 >> 32
    }

    fn below(&mut self, limit: usize) -> usize {
        (self.bits() % limit as u64) as usize
    }
}
