//! Moves broadcasts after the ops that read them.

use tenon_ir::build::Val;
use tenon_ir::ops::Mapping;
use tenon_ir::{Elementwise, Op};

use crate::Match;
use crate::indexing::is_unit;

/// What a broadcast repeats. Any other value is itself.
pub(super) fn unbroadcast(x: Val) -> Val {
    match x.builder().func().producer(x.value()) {
        Some((Op::Broadcast, operands)) => x.builder().val(operands[0]),
        _ => x,
    }
}

/// The extents of what a value repeats, with as many leading ones as give it the value's rank.
pub(super) fn unbroadcast_extents(x: Val) -> Option<Vec<Val>> {
    let mut extents = unbroadcast(x).dims().ok()?;
    let added_axes = x.rank().ok()? - extents.len();
    if added_axes > 0 {
        extents.splice(..0, std::iter::repeat_n(x.builder().index(1), added_axes));
    }
    Some(extents)
}

/// A view or an elementwise op with an extent of 0 reads nothing.
pub(super) fn empty_result<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let only_reads = match op.op() {
        // The replacement is a broadcast itself.
        Op::Broadcast => false,
        Op::Pad | Op::Concat { .. } => true,
        other => matches!(other.definition().mapping, Mapping::View | Mapping::Elementwise),
    };
    if !only_reads {
        return None;
    }
    let is_empty = op.result().dims().ok()?.iter().any(|extent| extent.as_int() == Some(0));
    is_empty.then(|| op.result().full_like(0))
}

/// A view that moves only along the axes that a broadcast repeats is a broadcast itself.
pub(super) fn view_of_broadcast<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    if !op.op().is_view() {
        return None;
    }
    let x = op.operands()[0];
    let small = x.made_by(&Op::Broadcast)?[0];
    let extents = unbroadcast_extents(x)?;
    let sizes = op.result().dims().ok()?;
    match *op.op() {
        Op::Broadcast => Some(small.broadcast(&sizes)),
        Op::Slice { axis } if is_unit(extents[axis]) => Some(small.broadcast(&sizes)),
        Op::Reshape | Op::Window { .. } if extents.iter().copied().all(is_unit) => {
            Some(small.reshape(&[]).broadcast(&sizes))
        }
        _ => None,
    }
}

/// Along an axis that all of its operands repeat, an elementwise op is computed once.
pub(super) fn compute_first<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let operands = op.operands();
    let reads_a_broadcast = || operands.iter().any(|&x| unbroadcast(x) != x);
    if !op.op().is_elementwise() || !reads_a_broadcast() || may_fail(op) {
        return None;
    }
    let b = op.result().builder();
    let sizes = op.result().dims().ok()?;
    let extents = operands.iter().map(|&x| unbroadcast_extents(x)).collect::<Option<Vec<_>>>()?;
    let mut needed = sizes.clone();
    for (axis, size) in needed.iter_mut().enumerate() {
        if extents.iter().all(|extents| is_unit(extents[axis])) {
            *size = b.index(1);
        }
    }
    if needed == sizes {
        return None;
    }

    // The leading axes that no operand has are left to the last broadcast.
    let rank = operands.iter().filter_map(|&x| unbroadcast(x).rank().ok()).max()?;
    let needed = &needed[sizes.len() - rank..];
    let small: Vec<_> = operands.iter().map(|&x| unbroadcast(x).broadcast(needed)).collect();
    Some(b.op(op.op().clone(), &small).broadcast(&sizes))
}

/// Whether an elementwise op could fail on an element that is then repeated no times.
pub(super) fn may_fail(op: &Match) -> bool {
    matches!(op.op(), Op::Map(Elementwise::Div | Elementwise::Rem))
        && op.result().builder().func().may_divide_by_zero(op.operands()[1].value())
}
