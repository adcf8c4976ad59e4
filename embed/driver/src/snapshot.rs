//! Runs a function as it stands between two passes, with as few further passes as that takes.

use tenon_ir::{Dense, Func, Level, Module, Op};
use tenon_jit::Linker;
use tenon_runtime::host::{Controls, Run, Tensor, Value};
use tenon_runtime::target::Target;
use tenon_runtime::threads::Threads;

use crate::compiler::Compiler;
use crate::error::Error;
use crate::guard::guarded;
use crate::interface::{Arguments, Interface, entry};
use crate::specialization::extract;
use crate::variant::{Backend, Code, Environment, Variant};

/// A function of any level, ready to run: down to `core` on the interpreter, and below that as
/// native code.
pub struct Snapshot {
    module: Module,
    variant: Variant,
}

impl Snapshot {
    /// The callees of `func` are in `library`.
    pub fn new(compiler: &Compiler, library: &Module, func: &Func) -> Result<Self, Error> {
        let module = extract(library, func.clone());
        let environment = Environment::new(compiler.clone(), Backend::Interp, Threads::default());
        let variant = guarded(|| {
            let mut lowered = module.clone();
            if func.level() <= Level::Core {
                // `core` is left as it is, since `legalize` would restore any check that is
                // missing.
                if needs_legalizing(&lowered) {
                    compiler.pass("legalize").run(&mut lowered)?;
                }
                return Ok(Variant::new(lowered, Code::Interpreted, &environment));
            }
            finish_lowering(compiler, &mut lowered)?;
            let (image, externals) =
                tenon_jit::emit(&lowered, entry(&lowered)?, &Target::host(), &Default::default())?;
            let code = Linker::default().link(&image, &externals, &Threads::default(), None)?;
            Ok(Variant::new(lowered, Code::Native(code), &environment))
        })?;
        Ok(Self { module, variant })
    }

    /// The function's inputs and outputs.
    pub fn interface(&self) -> Result<Interface, Error> {
        Interface::of(&self.module).map(Interface::with_variables_exposed)
    }

    /// Checks named inputs against the function's, and makes them its arguments, with defaults for
    /// those left out.
    pub fn arguments<'a>(
        &self,
        inputs: impl Iterator<Item = (String, Value<'a>)>,
    ) -> Result<Vec<Value<'a>>, Error> {
        let interface = self.interface()?;
        let mut given = Arguments::new();
        interface.bind(inputs, &mut given)?;
        let mut arguments = Vec::new();
        for (argument, port) in given.into_iter().zip(interface.inputs()) {
            arguments.push(match argument {
                Some(value) => value,
                None => value_of(port.default.as_ref().expect("only a default may be left out"))?,
            });
        }
        Ok(arguments)
    }

    /// One result per output, in order.
    pub fn run(
        &self,
        arguments: &[Value],
        controls: &Controls,
    ) -> Result<Vec<Value<'static>>, Error> {
        Ok(self.variant.run(arguments, &mut Run::new(controls))?)
    }
}

/// Whether the interpreter may meet a source op. It takes calls, and leaves dispatches to the
/// driver.
fn needs_legalizing(module: &Module) -> bool {
    let has_source_ops = |func: &Func| {
        func.walk(func.body()).into_iter().any(|id| matches!(func.op(id), Op::Source { .. }))
    };
    let is_source = module.func(Module::ENTRY).is_some_and(|func| func.level() == Level::Source);
    is_source && module.funcs().any(has_source_ops)
}

/// The least that takes a function below `core` to the code generator.
fn finish_lowering(compiler: &Compiler, module: &mut Module) -> Result<(), Error> {
    if entry(module)?.level() == Level::Kernel {
        compiler.pass("bufferize").run(module)?;
    }
    if entry(module)?.level() == Level::Uncounted {
        compiler.pass("count-references").run(module)?;
    }
    if entry(module)?.level() == Level::Buffer {
        compiler.pass("lower-to-loops").run(module)?;
    }
    compiler.pass("layout-frames").run(module)?;
    // With one lane, a vector loop would not show what is wrong with it.
    compiler.pass("select-lanes").run(module)
}

fn value_of(dense: &Dense) -> Result<Value<'static>, Error> {
    let shape: Vec<_> = dense.shape().iter().map(|&extent| extent as usize).collect();
    let bytes = dense.expanded().map_err(Error::model)?;
    Ok(Value::Tensor(
        Tensor::from_shared(dense.element(), &shape, bytes)?.with_string_pool(dense.string_pool()),
    ))
}
