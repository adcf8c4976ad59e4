//! The canonical form of `core.tile`.

use tenon_ir::Op;
use tenon_ir::build::Val;

use super::broadcasts::{is_one, may_fail, source, source_extents};
use crate::Match;

/// Repeating only axes of extent 1, or axes that a broadcast made, is a broadcast.
pub(super) fn to_broadcast<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let (Op::Tile, &[x, ref repeats @ ..]) = (op.op(), op.operands()) else { return None };
    let is_broadcast =
        source_extents(x)?.into_iter().zip(repeats).all(|(extent, &repeat)| is_one(extent) || is_one(repeat));
    is_broadcast.then(|| op.result().then(|_| Ok(source(x).broadcast(&op.result().dims()?))))
}

pub(super) fn of_tile<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let (Op::Tile, [x, outer @ ..]) = (op.op(), op.operands()) else { return None };
    let inner = x.made_by(&Op::Tile)?;
    Some(inner[0].tile(&inner[1..].iter().zip(outer).map(|(&inner, &outer)| inner * outer).collect::<Vec<_>>()))
}

/// An elementwise op on equal tilings, and on scalars, is computed on one tile.
pub(super) fn compute_first<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    if !op.op().is_elementwise() || may_fail(op) {
        return None;
    }
    let first = op.operands().iter().find_map(|x| x.made_by(&Op::Tile))?;
    let (extents, repeats) = (first[0].dims().ok()?, &first[1..]);
    let one_tile = |&x: &Val<'b>| match x.made_by(&Op::Tile) {
        Some(tiled) => (tiled[0].dims().ok()? == extents && tiled[1..] == *repeats).then_some(tiled[0]),
        None => source(x).ty().is_scalar().then(|| source(x).broadcast(&extents)),
    };
    let operands = op.operands().iter().map(one_tile).collect::<Option<Vec<_>>>()?;
    Some(op.result().builder().op(op.op().clone(), &operands).tile(repeats))
}
