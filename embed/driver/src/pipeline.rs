//! The passes that a model goes through.
use crate::{Error, key::Known};
use tenon_ir::{Func, Module};

/// What executes a model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// Native code, compiled by Cranelift.
    #[default]
    Jit,
    /// The reference interpreter: slow, and meant for checking results.
    Interp,
}
pub fn to_core(module: Module) -> Result<Module, Error> {
    Ok(module)
}
pub fn specialized(module: &Module, _func: &Func, _known: &[Known]) -> Module {
    module.clone()
}
