//! What becomes of a buffer at each of its uses, as the definitions of the ops tell.

use smallvec::SmallVec;
use tenon_ir::ops::{OperandUse, ResultOwner};
use tenon_ir::{Func, Op, OpId, Type, Use, Value};

/// The results of an op that each hold a reference.
pub(crate) fn owning_results(func: &Func, id: OpId) -> impl Iterator<Item = Value> {
    let owns = func.op(id).definition().results == ResultOwner::Itself;
    func.results(id).iter().copied().filter(move |&result| owns && func.ty(result).is_counted())
}

/// Whether the operand gives its reference up to the op.
pub(crate) fn is_consumed(func: &Func, operand: Use) -> bool {
    operand.operand < consumed_operands(func, operand.op)
}

/// How many of an op's leading operands give their references up to it.
pub(crate) fn consumed_operands(func: &Func, id: OpId) -> usize {
    match func.op(id).definition().operands {
        OperandUse::Borrows | OperandUse::Shares => 0,
        OperandUse::ConsumesFirst => 1,
        OperandUse::ConsumesAll => func.operands(id).len(),
    }
}

/// Whether anything may still refer to the operand's memory once the op has run.
pub(crate) fn escapes(func: &Func, operand: Use) -> bool {
    match func.op(operand.op).definition().operands {
        OperandUse::Borrows => false,
        OperandUse::Shares | OperandUse::ConsumesAll => true,
        OperandUse::ConsumesFirst => operand.operand == 0 || !copies_its_item(func, operand.op),
    }
}

/// Whether an op updates a list whose items all have one static shape. Such a list stores them as
/// the rows of a buffer of its own.
fn copies_its_item(func: &Func, id: OpId) -> bool {
    let Some(Type::List(list)) = func.results(id).first().map(|&result| func.ty(result)) else {
        return false;
    };
    list.item().is_some_and(|item| item.static_count().is_some())
}

/// The uses of a buffer, and those of every view of it and address into it.
pub(crate) fn uses_through_views(func: &Func, buffer: Value) -> SmallVec<[Use; 8]> {
    let mut uses = SmallVec::<[Use; 8]>::from_slice(func.uses(buffer));
    let mut visited = 0;
    while let Some(&found) = uses.get(visited) {
        if found.operand == 0 && is_alias(func.op(found.op)) {
            uses.extend_from_slice(func.uses(func.results(found.op)[0]));
        }
        visited += 1;
    }
    uses
}

fn is_alias(op: &Op) -> bool {
    op.definition().results == ResultOwner::FirstOperand
}
