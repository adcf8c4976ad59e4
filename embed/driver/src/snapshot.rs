//! Runs a function as it stands between two passes, with as few further passes as that takes.

use tenon_ir::{Dense, Func, Level, Module};
use tenon_runtime::host::{Controls, Run, Tensor, Value};

use crate::interface::{Arguments, entry};
use crate::variant::{Code, Target, Variant};
use crate::{Backend, Error, Interface, guarded, pipeline};

/// A function of any level, ready to run: down to `core` on the interpreter, and below that as
/// native code.
pub struct Snapshot {
    module: Module,
    variant: Variant,
}

impl Snapshot {
    /// The callees of `func` are in `library`.
    pub fn new(library: &Module, func: &Func) -> Result<Self, Error> {
        let module = pipeline::extract(library, func.clone());
        let variant = guarded(|| {
            let mut lowered = module.clone();
            let target = Target::new(Backend::Interp, Default::default());
            if func.level() <= Level::Core {
                pipeline::legalize_if_source(&mut lowered)?;
                return Ok(Variant::new(lowered, Code::Interpreted, &target));
            }
            pipeline::finish_loops(&mut lowered)?;
            let options = tenon_jit::Options::default().with_numerics(lowered.numerics());
            let code = tenon_jit::compile(entry(&lowered)?, &options)?;
            Ok(Variant::new(lowered, Code::Native(code), &target))
        })?;
        Ok(Self { module, variant })
    }

    pub fn interface(&self) -> Result<Interface, Error> {
        Interface::of(&self.module)
    }

    /// Checks named inputs against the function's, and makes them its arguments, with defaults for
    /// those left out.
    pub fn arguments<'a>(
        &self,
        inputs: impl Iterator<Item = (String, Value<'a>)>,
    ) -> Result<Vec<Value<'a>>, Error> {
        let interface = self.interface()?;
        let mut arguments = Arguments::new();
        interface.bind(inputs, &mut arguments)?;
        let pairs = arguments.into_iter().zip(interface.inputs());
        pairs
            .filter_map(|(argument, port)| {
                argument.map(Ok).or_else(|| port.default.as_ref().map(value_of))
            })
            .collect()
    }

    pub fn run(
        &self,
        arguments: &[Value],
        controls: &Controls,
    ) -> Result<Vec<Value<'static>>, Error> {
        Ok(self.variant.run(arguments, &mut Run::new(controls))?)
    }
}

fn value_of(dense: &Dense) -> Result<Value<'static>, Error> {
    let shape: Vec<_> = dense.shape().iter().map(|&extent| extent as usize).collect();
    Ok(Value::Tensor(Tensor::from_shared(
        dense.element(),
        &shape,
        dense.expanded().map_err(Error::model)?,
    )?))
}
