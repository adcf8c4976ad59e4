//! The values inside a model, for finding where two runtimes part.

use bytes::Bytes;
use prost::Message;
use rustc_hash::FxHashSet;

use crate::{Error, outline, wire};

/// A result of a node of the main graph.
#[derive(Clone, Debug)]
pub struct InnerValue {
    pub name: String,
    pub node: String,
    pub operator: String,
}

/// The values that the nodes of a model compute and pass on, each after those that it needs.
/// Constants and maps are left out.
pub fn inner_values(model: Bytes) -> Result<Vec<InnerValue>, Error> {
    let (_, graph) = outline::decode(model, None)?;
    let producers = outline::producers(&graph);
    let operands = graph.nodes.iter().flat_map(|node| &node.inputs);
    let read: FxHashSet<_> =
        operands.chain(graph.outputs.iter().map(|output| &output.name)).collect();

    // Depth first, which keeps the file's order if that is one of dependency. An entry's flag says
    // that the node's operands have been placed.
    let mut values = Vec::new();
    let mut seen = FxHashSet::default();
    let mut stack: Vec<_> = graph.nodes.iter().rev().map(|node| (node, false)).collect();
    while let Some((node, is_ready)) = stack.pop() {
        if is_ready {
            let results =
                node.outputs.iter().filter(|name| !name.is_empty() && read.contains(name));
            let results =
                results.filter(|name| outline::zip_map_behind(name, &producers).is_none());
            values.extend(results.map(|name| InnerValue {
                name: name.clone(),
                node: node.name.clone(),
                operator: node.operator.clone(),
            }));
        } else if node.operator != "Constant" && seen.insert(&node.outputs) {
            stack.push((node, true));
            let earlier = node.inputs.iter().rev().filter_map(|name| producers.get(name.as_str()));
            stack.extend(earlier.map(|&producer| (producer, false)));
        }
    }
    Ok(values)
}

/// The bytes that, at the end of a model's file, add these values to its outputs. Protobuf merges
/// messages that follow each other.
pub fn more_outputs<'n>(names: impl IntoIterator<Item = &'n str>) -> Vec<u8> {
    let declare = |name: &str| wire::Declaration { name: name.to_owned(), ty: None };
    let graph =
        wire::Graph { outputs: names.into_iter().map(declare).collect(), ..Default::default() };
    wire::Model { graph: Some(graph), ..Default::default() }.encode_to_vec()
}
