//! Reads TensorFlow models into the `tf` dialect, and lowers that dialect to `core`. Internal to
//! Tenon.
//!
//! An imported module holds only what the selected outputs need. Its variables carry their saved
//! values or, if it writes them, are its last inputs and outputs, its control flow is in functional form, and the order of its ops respects the file's
//! control edges.

mod file;
mod import;
mod ops;
mod support;

use std::collections::BTreeSet;

use tenon_ir::{Diagnostic, Loc, Module};
use tenon_model_files::{Format, ModelFile};

pub use file::{Checkpoint, Column, Vocabulary};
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
    /// Tensors that become inputs, in place of what computes them.
    pub feed: &'a [String],
    /// A SavedModel's signature; by default `serving_default`, or the only one.
    pub signature: Option<&'a str>,
}

/// The variables that a signature touches, by name.
#[derive(Debug, Default)]
pub struct VariableUse {
    /// Those whose contents at the start of a run can reach an output.
    pub read: BTreeSet<String>,
    /// Also those that it never reads, and those whose writes are in a branch that never runs.
    pub written: BTreeSet<String>,
}

/// Imports a SavedModel or a GraphDef. The constants of a binary one share the memory of the file.
pub fn import(file: &ModelFile, selection: &Selection) -> Result<Module> {
    import::import(&decode(file)?, &file.folder, selection)
}

/// The keys of a SavedModel's signatures. A GraphDef has none.
pub fn signatures(file: &ModelFile) -> Result<Vec<String>> {
    Ok(decode(file)?.signatures.into_keys().collect())
}

/// What a signature does with the variables. It reads no checkpoint.
pub fn variable_use(file: &ModelFile, signature: &str) -> Result<VariableUse> {
    let selection = Selection { signature: Some(signature), ..Selection::default() };
    import::variable_use(&decode(file)?, &selection)
}

fn decode(file: &ModelFile) -> Result<Model> {
    let bytes = file.bytes.clone();
    let model = match file.format {
        Format::GraphDef(encoding) => Model::from_graph_def(bytes, encoding),
        Format::SavedModel(encoding) => Model::from_saved_model(bytes, encoding),
        Format::Onnx | Format::StableHlo | Format::IrText => Err("not a TensorFlow model".into()),
    };
    model.map_err(refusal)
}

/// A fault of the model as a whole.
fn refusal(message: impl Into<String>) -> Diagnostic {
    Diagnostic::new(&Loc::default(), message)
}
