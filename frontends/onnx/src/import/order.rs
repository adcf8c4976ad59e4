//! Puts a graph's nodes in dependency order, keeping the file's order wherever that is one.

use rustc_hash::{FxHashMap, FxHashSet};
use tenon_ir::Diagnostic;
use tenon_onnx_format::wire;

use super::attribute;
use super::graph::{initializer_names, node_loc};

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    Pending,
    Open,
    Done,
}

/// Every node or, given `wanted` names, only the nodes that those need. Each follows the nodes that
/// it reads. No node is needed for a name that is `fed`.
pub(super) fn sorted<'m>(
    nodes: &'m [wire::Node],
    wanted: Option<&[&str]>,
    fed: &[wire::Declaration],
) -> Result<Vec<&'m wire::Node>, Diagnostic> {
    let outputs = nodes
        .iter()
        .enumerate()
        .flat_map(|(at, node)| node.outputs.iter().map(move |name| (&**name, at)));
    let mut producers: FxHashMap<_, _> = outputs.filter(|(name, _)| !name.is_empty()).collect();
    for input in fed {
        producers.remove(&*input.name);
    }
    let producers_of =
        |names: &[&str]| names.iter().filter_map(|name| producers.get(name).copied()).collect();
    let roots: Vec<usize> = wanted.map_or_else(|| (0..nodes.len()).collect(), producers_of);

    let mut visits = vec![Visit::Pending; nodes.len()];
    let mut order = Vec::new();
    // An entry's flag says that all which the node reads has been placed.
    let mut stack: Vec<_> = roots.into_iter().rev().map(|at| (at, false)).collect();
    while let Some((at, is_ready)) = stack.pop() {
        match visits[at] {
            Visit::Pending => {
                visits[at] = Visit::Open;
                stack.push((at, true));
                stack.extend(
                    producers_of(&reads(&nodes[at])).into_iter().rev().map(|at| (at, false)),
                );
            }
            Visit::Open if is_ready => {
                visits[at] = Visit::Done;
                order.push(&nodes[at]);
            }
            Visit::Open => {
                return Err(Diagnostic::new(
                    &node_loc(&nodes[at]),
                    "the graph has a cycle: it depends on itself",
                ));
            }
            Visit::Done => {}
        }
    }
    Ok(order)
}

/// The names that a node reads: its operands, and what its subgraphs capture.
pub(super) fn reads(node: &wire::Node) -> Vec<&str> {
    node.inputs
        .iter()
        .map(String::as_str)
        .chain(attribute::subgraphs(node).into_iter().flat_map(captures))
        .collect()
}

fn captures(graph: &wire::Graph) -> Vec<&str> {
    let inputs = graph.inputs.iter().map(|input| input.name.as_str());
    let results = graph.nodes.iter().flat_map(|node| &node.outputs).map(String::as_str);
    let mut seen: FxHashSet<&str> = inputs.chain(results).chain(initializer_names(graph)).collect();
    let outputs = graph.outputs.iter().map(|output| output.name.as_str());
    graph.nodes.iter().flat_map(reads).chain(outputs).filter(|name| seen.insert(name)).collect()
}
