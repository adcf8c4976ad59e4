//! Takes work off the query, the keys and the values that the op does as it reads them.

use tenon_ir::build::Val;
use tenon_ir::ops::library::attention::{Attention, HEAD_AXIS};
use tenon_ir::{Elementwise, Op};

use super::views::{Kind, MAX_DEPTH, View, smallest, uniform};
use crate::indexing::is_unit;

/// Constants between this and its reciprocal may be multiplied together: a few of them neither
/// overflow nor vanish.
const MAX_MODERATE: f64 = 65536.0;

/// The value of a positive constant that is neither huge nor tiny.
pub(super) fn moderate_scale(factor: Val) -> Option<f64> {
    uniform(factor).filter(|scale| (MAX_MODERATE.recip()..=MAX_MODERATE).contains(scale))
}

/// Moves constant factors of the query and the keys into the scale. PyTorch puts half of it on
/// each, which would otherwise copy a whole cache for every token.
pub(super) fn with_scales_joined<'b>(attention: &Attention<'b>) -> Option<Attention<'b>> {
    let mut joined = *attention;
    for operand in [&mut joined.query, &mut joined.keys] {
        if let Some((plain, factor)) = unscaled(*operand, MAX_DEPTH) {
            *operand = plain;
            joined.scale = joined.scale * factor;
        }
    }
    (joined.query != attention.query || joined.keys != attention.keys).then_some(joined)
}

/// `x` as a tensor times a constant.
fn unscaled(x: Val, depth: usize) -> Option<(Val, f64)> {
    let (op, mut operands) = x.producer()?;
    match (&op, &operands[..]) {
        (Op::Map(Elementwise::Mul), &[left, right]) => match moderate_scale(right) {
            Some(factor) => Some((left, factor)),
            None => Some((right, moderate_scale(left)?)),
        },
        (Op::Map(Elementwise::Div), &[plain, by]) => Some((plain, moderate_scale(by)?.recip())),
        _ if op.is_view() => {
            let (plain, factor) = unscaled(operands[0], depth.checked_sub(1)?)?;
            operands[0] = plain;
            Some((x.builder().op(op, &operands), factor))
        }
        _ => None,
    }
}

/// Lets query heads share a key head, where the keys and the values repeat theirs alike.
pub(super) fn with_heads_shared<'b>(attention: &Attention<'b>) -> Option<Attention<'b>> {
    let keys = unrepeated(attention.keys, HEAD_AXIS, MAX_DEPTH)?;
    let values = unrepeated(attention.values, HEAD_AXIS, MAX_DEPTH)?;
    (keys.dim(HEAD_AXIS) == values.dim(HEAD_AXIS)).then_some(Attention {
        keys,
        values,
        ..*attention
    })
}

/// For a tensor that has each head several times in a row, the one that has it once.
fn unrepeated(x: Val, axis: usize, depth: usize) -> Option<Val> {
    let (source, view) = View::behind(x)?;
    let mut sizes = x.dims().ok()?;
    if view.keeps(axis) {
        let plain = unrepeated(source, view.source_axis(axis)?, depth.checked_sub(1)?)?;
        sizes[axis] = plain.dim(view.source_axis(axis)?);
        return Some(view.apply(plain).broadcast(&sizes));
    }
    let b = x.builder();
    match &view.kind {
        Kind::Broadcast if view.source_axis(axis).is_none() && !is_unit(sizes[axis]) => {
            sizes[axis] = b.index(1);
            Some(source.broadcast(&sizes))
        }
        // The heads and their repetitions are merged, of which the latter must come last.
        Kind::Reshape { old, new } if *new == (axis..axis + 1) => {
            let small = smallest(source);
            let own = small.dims().ok()?;
            let mut extents = source.dims().ok()?;
            let repeated =
                old.clone().rev().take_while(|&it| own.get(it).copied().is_none_or(is_unit));
            extents[repeated.last()?..old.end].fill(b.index(1));
            sizes[axis] = b.product(&extents[old.clone()]);
            Some(small.broadcast(&extents).reshape(&sizes))
        }
        Kind::Broadcast | Kind::Reshape { .. } | Kind::Transpose { .. } | Kind::Slice { .. } => {
            None
        }
    }
}
