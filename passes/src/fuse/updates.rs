//! Finds the tensors and lists that a loop could update in place.

use tenon_ir::ops::OperandUse;
use tenon_ir::{Func, Op, OpId, Value};

/// The value whose memory an op would update in place, if each iteration of some loop has a new
/// one.
pub(super) fn updated_in_a_loop(func: &Func, id: OpId) -> Option<Value> {
    let op = func.op(id);
    let updates_a_list = op.definition().operands == OperandUse::ConsumesFirst;
    if !updates_a_list && !matches!(op, Op::Scatter { .. }) {
        return None;
    }
    let old = under_whole_views(func, func.operands(id)[0]);
    let innermost = func.parent_op(func.defining_region(old));
    let mut around = std::iter::successors(innermost, |&id| func.parent_op(func.parent_region(id)));
    around.any(|id| *func.op(id) == Op::While).then_some(old)
}

/// The tensor that a value is another arrangement of.
pub(super) fn under_whole_views(func: &Func, mut value: Value) -> Value {
    while let Some((op, operands)) = func.producer(value)
        && is_whole_view(op)
    {
        value = operands[0];
    }
    value
}

/// Whether an op gives each element of its operand exactly once.
pub(super) fn is_whole_view(op: &Op) -> bool {
    matches!(op, Op::Reshape | Op::Transpose { .. })
}
