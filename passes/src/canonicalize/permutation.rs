//! Permutations of axes, and transposes that are built in their simplest form.

use tenon_ir::build::Val;
use tenon_ir::{Axes, Op};

use super::broadcasts::{unbroadcast, unbroadcast_extents};
use crate::indexing::is_unit;

pub(super) fn inverse(perm: &[usize]) -> Axes {
    order_by(perm.len(), |axis| perm[axis])
}

/// The axes below `rank`, sorted stably by `key`.
pub(super) fn order_by<K: Ord>(rank: usize, key: impl Fn(usize) -> K) -> Axes {
    let mut axes: Axes = (0..rank).collect();
    axes.sort_by_key(|&axis| key(axis));
    axes
}

/// The groups of `items`, one group per axis, as a transpose by `perm` orders them.
pub(super) fn permuted<T: Copy>(items: &[T], perm: &[usize]) -> Vec<T> {
    let group = items.len() / perm.len().max(1);
    perm.iter().flat_map(|&axis| &items[axis * group..][..group]).copied().collect()
}

/// The operand and the permutation of a transpose.
pub(super) fn as_transpose(x: Val) -> Option<(Val, Axes)> {
    let func = x.builder().func();
    let (Op::Transpose { perm }, operands) = func.producer(x.value())? else {
        return None;
    };
    Some((x.builder().val(operands[0]), perm.clone()))
}

/// A transpose, or something simpler that does the same.
pub(super) fn transposed<'b>(x: Val<'b>, perm: &[usize]) -> Val<'b> {
    simpler_transpose(x, perm).unwrap_or_else(|| x.transpose(perm))
}

/// A transpose merges with another, goes below a broadcast, and is a reshape if it moves only unit
/// axes.
pub(super) fn simpler_transpose<'b>(x: Val<'b>, perm: &[usize]) -> Option<Val<'b>> {
    if perm.is_sorted() {
        return Some(x);
    }
    if let Some((inner, first)) = as_transpose(x) {
        return Some(transposed(inner, &permuted(&first, perm)));
    }
    let extents = x.dims().ok()?;
    let sizes = permuted(&extents, perm);
    let repeated = unbroadcast(x);
    if repeated.ty().is_scalar() {
        return Some(repeated.broadcast(&sizes));
    }
    // One broadcast is enough to look through: those under it have been merged with it.
    if repeated != x && unbroadcast(repeated) == repeated {
        let of_full_rank = reshaped(repeated, &unbroadcast_extents(x)?);
        return Some(transposed(of_full_rank, perm).broadcast(&sizes));
    }
    keeps_order(&extents, perm).then(|| reshaped(x, &sizes))
}

/// Whether a transpose leaves every element where it is in memory.
pub(super) fn keeps_order(extents: &[Val], perm: &[usize]) -> bool {
    perm.iter().filter(|&&axis| !is_unit(extents[axis])).is_sorted()
}

/// A reshape, merged with any that made `x`.
pub(super) fn reshaped<'b>(x: Val<'b>, sizes: &[Val<'b>]) -> Val<'b> {
    match x.made_by(&Op::Reshape) {
        Some(inner) if x.dims().is_ok_and(|extents| extents != sizes) => inner[0].reshape(sizes),
        _ => x.reshape(sizes),
    }
}
