//! The canonical form of `core.tile`.

use tenon_ir::Op;
use tenon_ir::build::Val;
use tenon_ir::limits::MAX_EXTENT;

use super::broadcasts::{is_one, may_fail, source, source_extents};
use crate::Match;

/// Repeating only axes of extent 1, or axes that a broadcast made, is a broadcast.
pub(super) fn to_broadcast<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let (Op::Tile, &[x, ref repeats @ ..]) = (op.op(), op.operands()) else {
        return None;
    };
    let is_broadcast = source_extents(x)?
        .into_iter()
        .zip(repeats)
        .all(|(extent, &repeat)| is_one(extent) || is_one(repeat));
    is_broadcast.then(|| op.result().then(|_| Ok(source(x).broadcast(&op.result().dims()?))))
}

pub(super) fn of_tile<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let (Op::Tile, [x, outer @ ..]) = (op.op(), op.operands()) else {
        return None;
    };
    let inner = x.made_by(&Op::Tile)?;
    let mut repeats = Vec::new();
    for (axis, (&first, &second)) in inner[1..].iter().zip(outer).enumerate() {
        let repeat = first * second;
        // The tiled extent bounds the merged repeat, unless the axis is empty.
        let is_a_size = inner[0].dim(axis).greater(0)
            | (repeat.greater_equal(0) & repeat.less_equal(MAX_EXTENT));
        if is_a_size.as_int() != Some(1) {
            return None;
        }
        repeats.push(repeat);
    }
    Some(inner[0].tile(&repeats))
}

/// An elementwise op on equal tilings, and on scalars, is computed on one tile.
pub(super) fn compute_first<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    if !op.op().is_elementwise() || may_fail(op) {
        return None;
    }
    let first = op.operands().iter().find_map(|x| x.made_by(&Op::Tile))?;
    let extents = first[0].dims().ok()?;
    let repeats = &first[1..];
    let one_tile = |&x: &Val<'b>| match x.made_by(&Op::Tile) {
        Some(tiled) => {
            (tiled[0].dims().ok()? == extents && tiled[1..] == *repeats).then_some(tiled[0])
        }
        None => source(x).ty().is_scalar().then(|| source(x).broadcast(&extents)),
    };
    let operands = op.operands().iter().map(one_tile).collect::<Option<Vec<_>>>()?;
    Some(op.result().builder().op(op.op().clone(), &operands).tile(repeats))
}
