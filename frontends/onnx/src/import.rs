//! Reads a model into a [`Module`] whose ops are in dependency order and whose names are all
//! resolved.
//!
//! The file is untrusted: whatever is malformed gives a [`Diagnostic`]. An operator or element type
//! that Tenon lacks still imports, so that all of them can be listed at once.

mod attribute;
mod datum;
mod external;
mod function;
mod graph;
mod maps;
mod order;
mod signature;
mod tensor;
mod types;

#[cfg(test)]
mod tests;

use bytes::Bytes;
use prost::Message;
use tenon_ir::{Diagnostic, Loc, Module};
use tenon_model_files::Folder;
use tenon_onnx_format::wire;

pub use datum::{Datum, read_datum};
use function::Functions;

use crate::{OPSET_ATTR, OPSETS};

const ML_DOMAIN: &str = "ai.onnx.ml";

/// What the import of every function shares.
struct Importer<'m> {
    folder: &'m Folder,
    /// Whether an initializer that is also an input is only a default, as it is from IR version 4
    /// on.
    has_defaults: bool,
    functions: Functions<'m>,
    module: Module,
    nesting: usize,
    nodes_imported: usize,
}

/// Imports the `bytes` of a model, whose external data lies in `folder`.
///
/// With names in `fetch`, those tensors are the outputs, and what they do not need is left out,
/// inputs included. The tensors in `feed` become inputs, in place of what computes them.
pub fn import(
    bytes: Bytes,
    folder: &Folder,
    fetch: &[String],
    feed: &[String],
) -> Result<Module, Diagnostic> {
    let (model, graph) = decode(bytes).map_err(refusal)?;
    let fed = graph::fed_inputs(&graph, feed)?;
    let mut importer = Importer {
        folder,
        has_defaults: model.ir_version >= 4,
        functions: Functions::new(&model.functions).map_err(refusal)?,
        module: Module::default(),
        nesting: 0,
        nodes_imported: 0,
    };
    importer.module.attrs_mut().insert(OPSET_ATTR.into(), opset(&model).map_err(refusal)?.into());
    // The model's own imports come last, and so override those of its functions.
    let of_functions = model.functions.iter().flat_map(|function| &function.opsets);
    for opset in of_functions.chain(&model.opsets) {
        if !is_default_domain(&opset.domain) {
            let name = format!("{OPSET_ATTR}.{}", opset.domain);
            importer.module.attrs_mut().insert(name.as_str().into(), opset.version.into());
        }
    }
    let entry = importer.entry(&graph, fetch, &fed)?;
    importer.module.insert(entry);
    Ok(importer.module)
}

fn decode(bytes: Bytes) -> Result<(wire::Model, wire::Graph), String> {
    let mut model = wire::Model::decode(bytes).map_err(|error| match error.to_string() {
        // The decoder's limit of 100 messages, three to a subgraph.
        cause if cause.ends_with("recursion limit reached") => {
            "subgraphs nest deeper than the limit of about 30".into()
        }
        cause => format!("the file is truncated, corrupt or not an ONNX model: {cause}"),
    })?;
    let graph = model.graph.take().ok_or("the file has no graph, so it is not an ONNX model")?;
    Ok((model, graph))
}

fn is_default_domain(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

fn default_opset(opsets: &[wire::Opset]) -> Option<i64> {
    opsets.iter().filter(|opset| is_default_domain(&opset.domain)).map(|opset| opset.version).max()
}

/// The version of the default domain. A model that only calls functions may leave it to them.
fn opset(model: &wire::Model) -> Result<i64, String> {
    let of_functions =
        || model.functions.iter().find_map(|function| default_opset(&function.opsets));
    match default_opset(&model.opsets).or_else(of_functions) {
        Some(version) if (1..=*OPSETS.end()).contains(&version) => Ok(version),
        Some(version) => Err(format!(
            "the model imports opset {version}; Tenon knows {} to {}",
            OPSETS.start(),
            OPSETS.end()
        )),
        None if model.opsets.is_empty() => {
            Err("the model imports no opset, so it may be truncated".into())
        }
        None => Ok(*OPSETS.end()),
    }
}

/// A refusal that no one node is to blame for.
fn refusal(message: impl Into<String>) -> Diagnostic {
    Diagnostic::new(&Loc::default(), message)
}
