//! A model at the levels that tools show or export, without running it.

use tenon_ir::{Diagnostic, Func, Module};
use tenon_jit::Listing;
use tenon_runtime::host::Value;
use tenon_runtime::target::Target;

use crate::compiler::Compiler;
use crate::error::Error;
use crate::guard::guarded;
use crate::interface::{Arguments, Interface, entry};
use crate::specialization::{Shapes, assuming, assumption, extract};
use crate::variables;

/// A model's entry function as optimised `core`, in the ops that the exports take. Inputs with
/// defaults stay inputs.
pub fn optimized(source: &Module) -> Result<Func, Error> {
    guarded(|| {
        let compiler = Compiler::new();
        let mut source = source.clone();
        variables::freeze_unchanged(&mut source, &compiler)?;
        if let Some(variable) = Interface::of(&source)?.variables().first() {
            let name = variable.name();
            return Err(Error::model(format!(
                "cannot export a model that writes the variable {name:?}"
            )));
        }
        let mut module = extract(&source, entry(&source)?.clone());
        compiler.passes_to_core().run(&mut module)?;
        compiler.passes_for_export().run(&mut module)?;
        entry(&module).cloned()
    })
}

/// What one compilation of a model decides.
pub struct Explanation {
    dispatch_reasons: Vec<Diagnostic>,
    kernels: Func,
    storage_reasons: Vec<Diagnostic>,
    buffers: Func,
    narrow_loop_reasons: Vec<Diagnostic>,
    loops: Module,
}

impl Explanation {
    /// For the shapes of these inputs. Each of the others has its default, or else any shape.
    pub fn of<'a>(
        source: &Module,
        inputs: impl Iterator<Item = (String, Value<'a>)>,
    ) -> Result<Self, Error> {
        let interface = Interface::of(source)?;
        let mut arguments = Arguments::new();
        interface.bind_some(inputs, &mut arguments)?;
        let mut assumptions = Vec::new();
        for (port, given) in interface.arguments().iter().zip(&arguments) {
            assumptions.push(assumption(port, given.as_ref(), Shapes::AsGiven)?);
        }

        guarded(|| {
            let compiler = Compiler::new();
            let mut module = extract(source, assuming(entry(source)?, &assumptions));
            let (legalization, optimization) = compiler.passes_to_core().split_after("legalize");
            let dispatch_reasons = legalization.explain(&mut module)?;
            optimization.run(&mut module)?;

            let (to_buffers, to_loops) = compiler.passes_to_loops().split_after("bufferize");
            let (fusion, bufferization) = to_buffers.split_after("fuse");
            let storage_reasons = fusion.explain(&mut module)?;
            let kernels = entry(&module)?.clone();
            bufferization.run(&mut module)?;
            let buffers = entry(&module)?.clone();
            let narrow_loop_reasons = to_loops.explain(&mut module)?;
            Ok(Self {
                dispatch_reasons,
                kernels,
                storage_reasons,
                buffers,
                narrow_loop_reasons,
                loops: module,
            })
        })
    }

    /// For each op that cannot be compiled before a run, what it needs to know.
    pub fn dispatch_reasons(&self) -> &[Diagnostic] {
        &self.dispatch_reasons
    }

    /// The entry function at the `kernel` level.
    pub fn kernels(&self) -> &Func {
        &self.kernels
    }

    /// For each tensor that is stored between kernels, why.
    pub fn storage_reasons(&self) -> &[Diagnostic] {
        &self.storage_reasons
    }

    /// The entry function once it has its memory.
    pub fn buffers(&self) -> &Func {
        &self.buffers
    }

    /// For each vector loop that does not get the whole width of the machine's vectors, why.
    pub fn narrow_loop_reasons(&self) -> &[Diagnostic] {
        &self.narrow_loop_reasons
    }

    /// Compiles the native functions, for their text.
    pub fn listings(&self) -> Result<Vec<Listing>, Error> {
        let options = tenon_jit::Options::default().with_listing(true);
        guarded(|| {
            let module = &self.loops;
            let (image, _) = tenon_jit::emit(module, entry(module)?, &Target::host(), &options)
                .map_err(Error::internal)?;
            Ok(image.listings().to_vec())
        })
    }
}
