//! The canonical form of `core.tile`.

use tenon_ir::Op;
use tenon_ir::build::Val;
use tenon_ir::limits::MAX_EXTENT;

use super::broadcasts::{may_fail, unbroadcast, unbroadcast_extents};
use crate::Match;
use crate::indexing::is_unit;

/// Repeating only unit axes, or axes that a broadcast made, is a broadcast.
pub(super) fn to_broadcast<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let (Op::Tile, &[x, ref repeats @ ..]) = (op.op(), op.operands()) else {
        return None;
    };
    let mut axes = unbroadcast_extents(x)?.into_iter().zip(repeats);
    if !axes.all(|(extent, &repeat)| is_unit(extent) || is_unit(repeat)) {
        return None;
    }
    Some(unbroadcast(x).broadcast(&op.result().dims().ok()?))
}

/// The repeats of two tiles multiply.
pub(super) fn of_tile<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let (Op::Tile, &[x, ref outer_repeats @ ..]) = (op.op(), op.operands()) else {
        return None;
    };
    let [inner, ref inner_repeats @ ..] = x.made_by(&Op::Tile)?[..] else {
        return None;
    };
    let mut repeats = Vec::new();
    for (axis, (&first, &second)) in inner_repeats.iter().zip(outer_repeats).enumerate() {
        let repeat = first * second;
        // The tiled extent bounds the merged repeat, unless the axis is empty.
        let is_a_size =
            inner.dim(axis).greater(0) | (repeat.greater_equal(0) & repeat.less_equal(MAX_EXTENT));
        if is_a_size.as_int() != Some(1) {
            return None;
        }
        repeats.push(repeat);
    }
    Some(inner.tile(&repeats))
}

/// An elementwise op on equal tilings, and on scalars, is computed on one tile.
pub(super) fn compute_first<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    if !op.op().is_elementwise() || may_fail(op) {
        return None;
    }
    let first = op.operands().iter().find_map(|x| x.made_by(&Op::Tile))?;
    let extents = first[0].dims().ok()?;
    let repeats = &first[1..];
    let tiles = op.operands().iter().map(|&x| one_tile(x, &extents, repeats));
    let tiles = tiles.collect::<Option<Vec<_>>>()?;
    Some(op.result().builder().op(op.op().clone(), &tiles).tile(repeats))
}

/// The tensor of these extents that gives `x` when it is tiled by these repeats.
fn one_tile<'b>(x: Val<'b>, extents: &[Val<'b>], repeats: &[Val<'b>]) -> Option<Val<'b>> {
    if let Some(operands) = x.made_by(&Op::Tile) {
        let is_same_tiling = operands[0].dims().ok()? == extents && operands[1..] == *repeats;
        return is_same_tiling.then_some(operands[0]);
    }
    let repeated = unbroadcast(x);
    repeated.ty().is_scalar().then(|| repeated.broadcast(extents))
}
