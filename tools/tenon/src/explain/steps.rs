//! The ops of fused code that are worth showing, and what to call them.

use indexmap::IndexSet;
pub use tenon_driver::{is_control_flow, is_step};
use tenon_ir::{Func, Loc, Op, OpId, Region};

/// The regions of a step that hold steps of their own, each with its name.
pub fn inner_regions(func: &Func, id: OpId) -> Vec<(String, Region)> {
    let name = |position: usize| match func.op(id) {
        Op::If => ["then", "else"][position].to_owned(),
        Op::While => ["condition", "body"][position].to_owned(),
        _ => format!("case {position}"),
    };
    let regions = if is_control_flow(func, id) { func.regions(id) } else { &[] };
    regions.iter().enumerate().map(|(position, &region)| (name(position), region)).collect()
}

/// What a step is, and its results' types.
pub fn title(func: &Func, id: OpId) -> String {
    let types: Vec<_> = func
        .results(id)
        .iter()
        .map(|&result| func.ty(result).without_symbols().to_string())
        .collect();
    let mut name = func.op(id).name().to_owned();
    if let Op::LibraryCall { callee } = func.op(id) {
        let epilogue = if func.regions(id).is_empty() { "" } else { " with epilogue" };
        name = format!("{name} {}{epilogue}", callee.name());
    }
    let arrow = if types.is_empty() { "" } else { " -> " };
    format!("{name}{arrow}{}", types.join(", "))
}

/// The source nodes that a step computes, each on one line.
pub fn sources(func: &Func, id: OpId) -> IndexSet<String> {
    let regions = if is_control_flow(func, id) { &[] } else { func.regions(id) };
    let ops = [id].into_iter().chain(regions.iter().flat_map(|&region| func.walk(region)));
    ops.filter_map(|id| origin(func.loc(id))).collect()
}

/// The node and the source op of a location, as far as it has them.
pub fn origin(loc: &Loc) -> Option<String> {
    let node = loc.node().filter(|node| !node.is_empty()).map(|node| format!("{node:?}"));
    match (node, loc.source_op().map(str::escape_debug)) {
        (Some(node), Some(op)) => Some(format!("{node} ({op})")),
        (node, op) => node.or(op.map(|op| op.to_string())),
    }
}
