//! A program with inputs to run it on, and its form as a file.

use std::fmt;

use tenon_ir::{Attr, Dense, Func, Loc, Module, NewOp, Op, Point, Type};
use tenon_runtime::host::Value;

use crate::guard::guarded_tensor;

/// The longest pattern. It is prime, so that rows of any likely length differ.
pub(crate) const PERIOD: usize = 61;

/// One input: a short pattern, repeated until it fills a shape.
#[derive(Clone)]
pub(crate) struct Sample {
    pub shape: Vec<usize>,
    pub pattern: Dense,
}

impl Sample {
    pub fn bytes(&self) -> Vec<u8> {
        let length = self.shape.iter().product::<usize>() * self.pattern.element().size();
        self.pattern.bytes().iter().copied().cycle().take(length).collect()
    }

    pub fn value(&self) -> Value<'static> {
        guarded_tensor(self.pattern.element(), &self.shape, &self.bytes()).into()
    }
}

/// A `core` function and a sample for each argument. As text, those are its attributes `shapes` and
/// `patterns`.
#[derive(Clone)]
pub struct Case {
    pub(crate) func: Func,
    pub(crate) samples: Vec<Sample>,
}

impl Case {
    pub fn parse(name: &str, text: &str) -> Result<Self, String> {
        let module = tenon_ir::text::parse(name, text).map_err(|error| error.to_string())?;
        let func = module.func(Module::ENTRY).ok_or("there is no @main")?.clone();
        let listed =
            |name: &str| func.attrs().get(name).and_then(Attr::as_array).into_iter().flatten();
        let sample = |(shape, pattern): (&Attr, &Attr)| {
            let shape =
                shape.as_array()?.iter().map(|extent| usize::try_from(extent.as_int()?).ok());
            let pattern = pattern.as_dense()?;
            let pattern = Dense::vector(pattern.element(), pattern.numbers());
            Some(Sample { shape: shape.collect::<Option<_>>()?, pattern })
        };
        let samples: Vec<_> = listed("shapes").zip(listed("patterns")).filter_map(sample).collect();
        if samples.len() == func.args(func.body()).len() {
            Ok(Self { func, samples })
        } else {
            Err("each argument needs an entry in `shapes` and in `patterns`".into())
        }
    }

    /// The program as a model.
    pub fn module(&self) -> Module {
        let mut func = self.func.clone();
        let names = |prefix: &str, count: usize| {
            Attr::Array(
                (0..count).map(|position| Attr::from(&*format!("{prefix}{position}"))).collect(),
            )
        };
        let shape = |sample: &Sample| {
            Attr::Array(sample.shape.iter().map(|&size| Attr::from(size as i64)).collect())
        };
        let pattern = |sample: &Sample| Attr::Dense(sample.pattern.clone());
        func.attrs_mut().extend([
            ("inputs".into(), names("x", self.samples.len())),
            ("outputs".into(), names("y", self.func.result_types().len())),
            ("shapes".into(), Attr::Array(self.samples.iter().map(shape).collect())),
            ("patterns".into(), Attr::Array(self.samples.iter().map(pattern).collect())),
        ]);
        let mut module = Module::default();
        module.insert(func);
        module
    }

    pub(crate) fn inputs(&self) -> Vec<Value<'static>> {
        self.samples.iter().map(Sample::value).collect()
    }

    pub(crate) fn results(&self) -> Vec<tenon_ir::Value> {
        self.func.yielded(self.func.body()).expect("a case ends by returning").to_vec()
    }

    /// The program that returns these values, without the ops and arguments that they do not need.
    pub(crate) fn returning(mut self, results: &[tenon_ir::Value]) -> Self {
        let body = self.func.body();
        let func = &mut self.func;
        if let Some(end) = func.last_op(body).filter(|&end| *func.op(end) == Op::Return) {
            func.erase(end);
        }
        func.insert(Point::End(body), NewOp::new(Op::Return, results, &Loc::default()));
        func.set_result_types(func.types(results));
        tenon_passes::remove_dead_code(func);
        let is_used: Vec<_> =
            func.args(body).iter().map(|&arg| !func.uses(arg).is_empty()).collect();
        func.retain_args(body, |position| is_used[position]);
        self.samples = self
            .samples
            .into_iter()
            .zip(is_used)
            .filter_map(|(sample, used)| used.then_some(sample))
            .collect();
        self
    }

    pub(crate) fn add_input(&mut self, ty: Type, sample: Sample) -> tenon_ir::Value {
        self.samples.push(sample);
        self.func.add_arg(self.func.body(), ty)
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.module().fmt(f)
    }
}
