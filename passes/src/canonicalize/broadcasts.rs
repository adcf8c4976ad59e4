//! Moves broadcasts after the ops that read them.

use tenon_ir::build::Val;
use tenon_ir::{Elementwise, Op};

use crate::Match;

/// What a broadcast repeats; any other value itself.
pub(super) fn source(x: Val) -> Val {
    x.made_by(&Op::Broadcast).map_or(x, |operands| operands[0])
}

pub(super) fn is_one(extent: Val) -> bool {
    extent.as_int() == Some(1)
}

/// The extents of a value's [`source`], with as many leading ones as give it the value's rank.
pub(super) fn source_extents(x: Val) -> Option<Vec<Val>> {
    let mut extents = source(x).dims().ok()?;
    extents.splice(..0, vec![x.builder().index(1); x.rank().ok()? - extents.len()]);
    Some(extents)
}

/// A view or an elementwise op with an extent of 0 reads nothing.
pub(super) fn empty_result<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    use Op::*;
    let only_reads =
        matches!(op.op(), Reshape | Transpose { .. } | Slice { .. } | Tile | Pad | Concat { .. });
    let is_empty = || {
        op.result()
            .dims()
            .is_ok_and(|extents| extents.iter().any(|extent| extent.as_int() == Some(0)))
    };
    ((only_reads || op.op().is_elementwise()) && is_empty()).then(|| op.result().full_like(0))
}

/// A view that moves only along the axes that a broadcast repeats is a broadcast itself.
pub(super) fn view_of_broadcast<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let x = *op.operands().first()?;
    let small = x.made_by(&Op::Broadcast)?[0];
    let extents = source_extents(x)?;
    let sizes = op.result().dims().ok()?;
    match *op.op() {
        Op::Broadcast => Some(small.broadcast(&sizes)),
        Op::Slice { axis } if is_one(extents[axis]) => Some(small.broadcast(&sizes)),
        Op::Reshape | Op::Window { .. } if extents.iter().copied().all(is_one) => {
            Some(small.reshape(&[]).broadcast(&sizes))
        }
        _ => None,
    }
}

/// Along an axis that all of its operands repeat, an elementwise op is computed once.
pub(super) fn compute_first<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let b = op.result().builder();
    let operands = op.operands();
    if !op.op().is_elementwise() || may_fail(op) {
        return None;
    }
    let sizes = op.result().dims().ok()?;
    let extents = operands.iter().map(|&x| source_extents(x)).collect::<Option<Vec<_>>>()?;
    let needed = |axis: usize| {
        if extents.iter().all(|extents| is_one(extents[axis])) { b.index(1) } else { sizes[axis] }
    };
    let needed: Vec<_> = (0..sizes.len()).map(needed).collect();
    if needed == sizes {
        return None;
    }
    let rank = operands.iter().filter_map(|&x| source(x).rank().ok()).max()?;
    let small: Vec<_> =
        operands.iter().map(|&x| source(x).broadcast(&needed[sizes.len() - rank..])).collect();
    Some(b.op(op.op().clone(), &small).broadcast(&sizes))
}

/// Whether an elementwise op could fail on an element that is then repeated no times.
pub(super) fn may_fail(op: &Match) -> bool {
    matches!(op.op(), Op::Map(Elementwise::Div | Elementwise::Rem))
        && op.result().builder().func().may_divide_by_zero(op.operands()[1].value())
}
