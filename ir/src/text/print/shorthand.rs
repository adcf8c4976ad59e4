//! What the short form leaves out or abbreviates. The parser restores each.

use crate::ops::{Control, Mapping};
use crate::{Dense, Func, Op, OpId, Region, Value};

/// The number that an operand prints as: sizes and positions that are constant need no line of
/// their own.
pub(super) fn literal(func: &Func, user: OpId, operand: Value) -> Option<i64> {
    // Broken IR prints too, and may use the result of an op that is gone.
    let is_defined = func.def(operand).is_some_and(|id| !func.is_erased(id));
    if is_defined && func.ty(operand).is_index() && takes_literals(func.op(user)) {
        func.constant_int(operand)
    } else {
        None
    }
}

/// Arithmetic, calls and control flow work on data, which keeps its names.
fn takes_literals(op: &Op) -> bool {
    let definition = op.definition();
    let passes_values_on = match definition.control {
        Control::Terminator | Control::Flows | Control::Foreign => true,
        Control::Sequential | Control::Iterates | Control::Outlined => {
            matches!(op, Op::Call { .. })
        }
    };
    definition.mapping != Mapping::Elementwise && !passes_values_on
}

/// Whether an op has no line: a constant that prints wherever it is used, or a yield of nothing.
pub(super) fn is_implicit(func: &Func, id: OpId) -> bool {
    match (func.op(id), func.operands(id), func.results(id)) {
        (Op::Constant { .. }, [], &[value]) => {
            let uses = func.uses(value);
            !uses.is_empty() && uses.iter().all(|used| literal(func, used.op, value).is_some())
        }
        (Op::Yield, [], []) => {
            let holder = func.parent_op(func.parent_region(id));
            holder.is_some_and(|holder| !matches!(func.op(holder), Op::Source { .. }))
        }
        _ => false,
    }
}

/// The regions that print: a `core.if` that does nothing otherwise has no second one.
pub(super) fn regions(func: &Func, id: OpId) -> &[Region] {
    let regions = func.regions(id);
    match (func.op(id), regions) {
        (Op::If, &[_, otherwise]) if func.results(id).is_empty() && is_empty(func, otherwise) => {
            &regions[..1]
        }
        _ => regions,
    }
}

fn is_empty(func: &Func, region: Region) -> bool {
    func.args(region).is_empty() && func.ops(region).all(|id| is_implicit(func, id))
}

/// The value of a constant whose result has just that value's type, which then prints once.
pub(super) fn plain_constant(func: &Func, id: OpId) -> Option<&Dense> {
    let (Op::Constant { value }, [], &[result], []) =
        (func.op(id), func.operands(id), func.results(id), func.regions(id))
    else {
        return None;
    };
    (func.ty(result).as_shaped() == Some(&value.ty())).then_some(value)
}

/// The index of a `loop.for`, which prints before its bounds.
pub(super) fn induction_variable(func: &Func, id: OpId) -> Option<Value> {
    let (Op::For { .. }, [_, _, ..], &[body]) = (func.op(id), func.operands(id), func.regions(id))
    else {
        return None;
    };
    match *func.args(body) {
        [index] if func.ty(index).is_index() => Some(index),
        _ => None,
    }
}
