//! Reads TensorFlow models into the `tf` dialect, and lowers that dialect to `core`. Internal to
//! Tenon.
//!
//! An imported module holds only what the selected outputs need. Its variables carry their saved
//! values, its control flow is in functional form, and the order of its ops respects the file's
//! control edges.

mod file;
mod import;
mod ops;
mod support;

use std::path::Path;

use bytes::Bytes;
use tenon_ir::{Diagnostic, Loc, Module};

pub use file::{Checkpoint, identify_foreign};
pub use ops::DIALECT;
pub use support::unsupported;

use file::Model;

#[allow(dead_code, clippy::all, reason = "generated")]
mod proto {
    include!(concat!(env!("OUT_DIR"), "/tf.rs"));
}

type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// Which part of a model to import.
#[derive(Clone, Copy, Debug, Default)]
pub struct Selection<'a> {
    /// The outputs: keys of the signature, or tensors such as `node:1`. If empty, all of the
    /// signature's outputs or, in a GraphDef, the tensors that nothing reads.
    pub fetch: &'a [String],
    /// A SavedModel's signature; by default `serving_default`, or the only one.
    pub signature: Option<&'a str>,
}

/// Imports a SavedModel, or a GraphDef in binary or text form.
pub fn import(path: &Path, selection: &Selection) -> Result<Module> {
    import::import(&Model::open(path).map_err(refusal)?, selection)
}

/// Imports a binary GraphDef. Its weights share the memory of `bytes`.
pub fn import_graph_def(bytes: Bytes, selection: &Selection) -> Result<Module> {
    import::import(&Model::from_graph_def(bytes).map_err(refusal)?, selection)
}

/// The keys of a SavedModel's signatures. A GraphDef has none.
pub fn signatures(path: &Path) -> Result<Vec<String>> {
    Ok(Model::open(path).map_err(refusal)?.signatures.into_keys().collect())
}

/// A fault of the model as a whole.
fn refusal(message: impl Into<String>) -> Diagnostic {
    Diagnostic::new(&Loc::default(), message)
}
