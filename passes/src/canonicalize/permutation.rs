//! Permutations of axes, and transposes that are built in their simplest form.

use tenon_ir::build::Val;
use tenon_ir::{Axes, Op};

use super::broadcasts::{is_one, source, source_extents};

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
    let (Op::Transpose { perm }, operands) = x.producer()? else {
        return None;
    };
    Some((operands[0], perm))
}

pub(super) fn transposed<'b>(x: Val<'b>, perm: &[usize]) -> Val<'b> {
    simpler_transpose(x, perm).unwrap_or_else(|| x.transpose(perm))
}

/// A transpose merges with another, goes below a broadcast, and is a reshape if it moves only axes
/// of extent 1.
pub(super) fn simpler_transpose<'b>(x: Val<'b>, perm: &[usize]) -> Option<Val<'b>> {
    if perm.is_sorted() {
        return Some(x);
    }
    let sizes = permuted(&x.dims().ok()?, perm);
    if let Some((inner, first)) = as_transpose(x) {
        return Some(transposed(inner, &permuted(&first, perm)));
    }
    if source(x).ty().is_scalar() {
        return Some(source(x).broadcast(&sizes));
    }
    // One broadcast is enough to look through: those under it have been merged with it.
    if source(x) != x && source(source(x)) == source(x) {
        return Some(transposed(reshaped(source(x), &source_extents(x)?), perm).broadcast(&sizes));
    }
    keeps_order(&x.dims().ok()?, perm).then(|| reshaped(x, &sizes))
}

/// Whether a transpose leaves every element where it is in memory.
pub(super) fn keeps_order(extents: &[Val], perm: &[usize]) -> bool {
    perm.iter().filter(|&&axis| !is_one(extents[axis])).is_sorted()
}

pub(super) fn reshaped<'b>(x: Val<'b>, sizes: &[Val<'b>]) -> Val<'b> {
    match x.made_by(&Op::Reshape) {
        Some(inner) if x.dims().is_ok_and(|extents| extents != sizes) => inner[0].reshape(sizes),
        _ => x.reshape(sizes),
    }
}
