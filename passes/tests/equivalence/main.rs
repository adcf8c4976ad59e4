//! On random programs and inputs, the passes change no result and add no failure. The interpreter is the judge.

mod programs;

use fastrand::Rng;
use tenon_ir::{Module, Type};
use tenon_passes::{PassManager, Pipeline, Registry};
use tenon_runtime::host::{Controls, Dispatcher, Run, RunError, Tensor, Value};

const PROGRAMS: u64 = 150;

struct NoDispatch;

impl Dispatcher for NoDispatch {
    fn dispatch(&self, _: usize, _: &[Value<'_>], _: &mut Run<'_>) -> Result<Vec<Value<'static>>, RunError> {
        unreachable!("the programs have known ranks")
    }
}

fn input(ty: &Type, rng: &mut Rng) -> Value<'static> {
    let extents =
        ty.dims().unwrap().iter().map(|dim| dim.as_static().unwrap_or_else(|| rng.i64(0..=programs::MAX_EXTENT)));
    let shape: Vec<_> = extents.map(|extent| extent as usize).collect();
    let elements: Vec<_> = (0..shape.iter().product()).map(|_| f32::from(rng.i8(-9..=9))).collect();
    Value::Tensor(Tensor::from_vec(&shape, elements).unwrap())
}

/// The shape and the elements of a tensor, with all NaNs as one.
type Contents = (Vec<usize>, Vec<Option<f32>>);

fn results(module: &Module, inputs: &[Value]) -> Result<Vec<Contents>, RunError> {
    let main = module.func("main").unwrap();
    let values = tenon_interp::run(module, main, inputs, &mut Run::new(&Controls::new()), &NoDispatch)?;
    let contents = |tensor: &Tensor| {
        let elements = tensor.as_slice::<f32>().unwrap().iter().map(|&x| (!x.is_nan()).then_some(x));
        (tensor.shape().to_vec(), elements.collect())
    };
    Ok(values.iter().map(|value| contents(value.as_tensor().unwrap())).collect())
}

fn check(pipeline: &str) {
    let pipeline = Pipeline::parse(pipeline, &Registry::standard()).unwrap();
    let mut compared = 0;
    for seed in 0..PROGRAMS {
        let mut rng = Rng::with_seed(seed);
        let func = programs::program(&mut rng);
        let types = func.types(func.args(func.body()));
        let mut before = Module::default();
        before.insert(func);
        let mut after = before.clone();
        PassManager::default()
            .run(&pipeline, &mut after)
            .unwrap_or_else(|error| panic!("seed {seed}: {error}\n{before}"));
        for _ in 0..3 {
            let inputs: Vec<_> = types.iter().map(|ty| input(ty, &mut rng)).collect();
            if let Ok(expected) = results(&before, &inputs) {
                assert_eq!(results(&after, &inputs), Ok(expected), "seed {seed}\n{before}\n{after}");
                compared += 1;
            }
        }
    }
    assert!(compared > PROGRAMS, "only {compared} runs succeeded");
}

#[test]
fn canonicalize_keeps_results() {
    check("canonicalize");
}

#[test]
fn cse_and_licm_keep_results() {
    check("cse,licm,cse");
}

#[test]
fn canonicalize_comes_to_rest() {
    let pipeline = Pipeline::parse("canonicalize", &Registry::standard()).unwrap();
    for seed in 0..PROGRAMS {
        let mut module = Module::default();
        module.insert(programs::program(&mut Rng::with_seed(seed)));
        PassManager::default().run(&pipeline, &mut module).unwrap();
        let again = PassManager::default().run(&pipeline, &mut module).unwrap().statistics().to_string();
        assert!(!again.contains("(S)"), "seed {seed}\n{again}\n{module}");
    }
}
