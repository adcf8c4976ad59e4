//! A model at the levels that tools show or export, without running it.

use tenon_ir::{Diagnostic, Func, Module, Op, OpId};
use tenon_jit::Listing;

use crate::interface::entry;
use crate::{Error, guarded, pipeline};

/// A model's entry function as optimised `core`. Inputs with defaults stay inputs.
pub fn optimized(source: &Module) -> Result<Func, Error> {
    guarded(|| {
        let mut module = pipeline::extract(source, entry(source)?.clone());
        pipeline::to_core(&mut module)?;
        entry(&module).cloned()
    })
}

/// What the general compilation of a model decides.
pub struct Explanation {
    kernels: Func,
    remarks: Vec<Diagnostic>,
    buffers: Module,
}

impl Explanation {
    pub fn of(source: &Module) -> Result<Self, Error> {
        guarded(|| {
            let mut module = pipeline::extract(source, entry(source)?.clone());
            pipeline::to_core(&mut module)?;
            let remarks = pipeline::run(&["fuse"], &mut module)?;
            let kernels = entry(&module)?.clone();
            pipeline::run(&["bufferize"], &mut module)?;
            Ok(Self { kernels, remarks, buffers: module })
        })
    }

    /// The entry function at the `kernel` level.
    pub fn kernels(&self) -> &Func {
        &self.kernels
    }

    /// For each tensor that is stored between kernels, why.
    pub fn remarks(&self) -> &[Diagnostic] {
        &self.remarks
    }

    /// The entry function once it has its memory.
    pub fn buffers(&self) -> &Func {
        entry(&self.buffers).expect("the passes keep the entry function")
    }

    /// Compiles the native functions, for their text.
    pub fn listings(&self) -> Result<Vec<Listing>, Error> {
        let options =
            tenon_jit::Options::default().with_listing(true).with_numerics(self.buffers.numerics());
        guarded(|| {
            let mut module = self.buffers.clone();
            pipeline::run(&["lower-to-loops", "vectorize"], &mut module)?;
            Ok(tenon_jit::compile(entry(&module)?, &options)?.listings().to_vec())
        })
    }
}

/// Whether an op of fused code does work on tensors or lists, or holds ops that may.
pub fn is_step(func: &Func, id: OpId) -> bool {
    match func.op(id) {
        Op::Constant { .. } | Op::Empty | Op::View | Op::Widen { .. } => false,
        Op::Fold { .. } | Op::If | Op::Switch | Op::While | Op::Dispatch { .. } => true,
        _ => func.results(id).iter().any(|&result| !func.ty(result).is_scalar()),
    }
}

/// Whether an op's regions hold steps of their own.
pub fn is_control_flow(func: &Func, id: OpId) -> bool {
    matches!(func.op(id), Op::If | Op::Switch | Op::While)
}
