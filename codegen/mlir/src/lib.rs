//! Writes a legalised function in MLIR's upstream dialects, and runs that in MLIR's
//! `ExecutionEngine`. Internal to Tenon.
//!
//! Each `core` op is translated on its own, into text that MLIR parses and verifies. Nothing below
//! `core` is shared with the JIT, so the two make independent witnesses. What has no translation is
//! refused, naming the op and its node.
#![cfg(feature = "mlir")]

mod casts;
mod control;
mod elementwise;
mod engine;
mod host;
mod indexing;
mod lists;
mod narrow;
mod products;
mod reductions;
mod scalars;
mod sorting;
mod support;
mod tensors;
mod translate;
mod upstream;
mod views;
mod writer;

use tenon_ir::{Diagnostic, Func};

pub use engine::Compiled;

/// A verified module whose `@main` takes and returns tensors. A failed check is a `cf.assert`.
pub fn export(func: &Func) -> Result<String, Diagnostic> {
    let translation = translate::function(func, writer::Purpose::Export)?;
    upstream::tidied(&translation.text).map_err(|cause| Diagnostic::new(func.own_loc(), cause))
}
