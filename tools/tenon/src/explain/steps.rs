//! The ops of fused code that are worth showing, and what to call them.

use indexmap::IndexSet;
use tenon_ir::{Func, Op, OpId};

/// Whether an op does work on tensors or lists, or holds ops that may.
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

pub fn region_name(func: &Func, id: OpId, position: usize) -> String {
    match func.op(id) {
        Op::If => ["then", "else"][position].into(),
        Op::While => ["condition", "body"][position].into(),
        _ => format!("case {position}"),
    }
}

/// What a step is, and its results' types.
pub fn title(func: &Func, id: OpId) -> String {
    let types: Vec<_> = func.results(id).iter().map(|&result| func.ty(result).without_symbols().to_string()).collect();
    let is_product = matches!(func.op(id), Op::MatMulInto | Op::ConvInto { .. });
    let epilogue = if is_product && !func.regions(id).is_empty() { " with epilogue" } else { "" };
    let arrow = if types.is_empty() { "" } else { " -> " };
    format!("{}{epilogue}{arrow}{}", func.op(id).name(), types.join(", "))
}

/// The source nodes that a step computes, each on one line.
pub fn sources(func: &Func, id: OpId) -> IndexSet<String> {
    let regions = if is_control_flow(func, id) { &[] } else { func.regions(id) };
    let ops = [id].into_iter().chain(regions.iter().flat_map(|&region| func.walk(region)));
    ops.filter_map(|id| origin(func.loc(id))).collect()
}

pub fn origin(loc: &tenon_ir::Loc) -> Option<String> {
    let node = loc.node().filter(|node| !node.is_empty()).map(|node| format!("{node:?}"));
    match (node, loc.source_op().map(str::escape_debug)) {
        (Some(node), Some(op)) => Some(format!("{node} ({op})")),
        (node, op) => node.or(op.map(|op| op.to_string())),
    }
}
