//! Reads StableHLO portable artifacts into the `stablehlo` dialect, and lowers that dialect to
//! `core`. Internal to Tenon.
//!
//! A portable artifact is what JAX serialises: MLIR bytecode in VHLO, the versioned copy of
//! StableHLO. An imported op has VHLO's name without the version, and VHLO's attributes without
//! those that are only hints.

mod bytecode;
mod import;
mod ops;

use std::sync::Arc;

use bytes::Bytes;
use tenon_ir::{Diagnostic, Func, Loc, Module};
use tenon_model_files::JaxExport;

pub use import::drop_shape_assertions;
pub use ops::DIALECT;

/// The error is the cause of a refusal.
type Result<T, E = String> = std::result::Result<T, E>;

/// Imports a module as a model, with the names that JAX gave its inputs and outputs. Its weights
/// share the memory of `bytes`, which are the module alone or a [`JaxExport`].
pub fn import(bytes: &Bytes) -> Result<Module, Diagnostic> {
    let imported = match JaxExport::read(bytes) {
        Some(export) => import::model(&bytes.slice_ref(export.module), Some(&export.platforms)),
        None => import::model(bytes, None),
    };
    imported.map_err(|cause| Diagnostic::new(&Loc::default(), cause))
}

/// Imports a module that is part of another model, as private functions with the names that
/// `rename` gives them. The entry comes first, and checks the types of its arguments.
pub fn import_embedded(
    bytes: &Bytes,
    rename: &mut dyn FnMut(&str) -> Result<Arc<str>>,
) -> Result<Vec<Func>> {
    import::embedded(bytes, rename)
}

fn damaged(cause: impl std::fmt::Display) -> String {
    format!("the MLIR bytecode is damaged: {cause}")
}
