//! Sends a value from each window of a tensor back to one of that window's elements, as the
//! gradient of a maximum pooling does.

use tenon_ir::Elementwise;
use tenon_ir::build::{Result, Val};

use crate::operands::other_axes;

/// The position that stands for padding, among the row-major positions of a tensor's elements.
pub const NO_POSITION: i64 = -1;

/// Each element's row-major position in a tensor.
pub fn flat_positions(like: Val) -> Result<Val> {
    Ok(like.builder().iota(like.count()).reshape(&like.dims()?))
}

/// The position of the element of `x` that wins in each window, or [`NO_POSITION`] if that is all
/// padding.
///
/// `patches` holds the windows of the [`flat_positions`] of `x`, with their taps along `tap_axes`.
/// They are visited in order, and `stays` tells whether the best so far beats the next.
pub fn window_winners<'b>(
    x: Val<'b>,
    patches: Val<'b>,
    tap_axes: &[usize],
    stays: impl Fn(Val<'b>, Val<'b>) -> Result<Val<'b>>,
) -> Result<Val<'b>> {
    let b = x.builder();
    let window_axes = other_axes(patches.rank()?, &[tap_axes]);
    let shape: Vec<_> = window_axes.iter().map(|&axis| patches.dim(axis)).collect();
    let tap_count = b.product(&tap_axes.iter().map(|&axis| patches.dim(axis)).collect::<Vec<_>>());
    let elements = with_spare_slot(x);
    let start = [b.index(NO_POSITION).broadcast(&shape), x.like(0).broadcast(&shape)];
    let last = b.for_loop(tap_count, &start, |tap, best| {
        let mut positions = patches;
        let mut rest = tap;
        for &axis in tap_axes.iter().rev() {
            let extent = patches.dim(axis).max(1);
            positions = positions.slice(axis, rest % extent, 1, 1);
            rest = rest / extent;
        }
        let positions = positions.reshape(&shape);
        let values = elements.take(0, positions, true);
        let has_best = best[0].not_equal(NO_POSITION);
        let is_kept = positions.equal(NO_POSITION) | (has_best & stays(best[1], values)?);
        Ok(vec![is_kept.select(best[0], positions), is_kept.select(best[1], values)])
    })?;
    Ok(last[0])
}

/// Combines each update with the element of `x` at its row-major position, unless that is
/// [`NO_POSITION`].
pub fn scatter_flat<'b>(
    x: Val<'b>,
    positions: Val<'b>,
    updates: Val<'b>,
    combine: Elementwise,
) -> Result<Val<'b>> {
    let written = with_spare_slot(x).scatter(&[None], &[positions], updates, true, Some(combine));
    Ok(written.slice(0, 0, x.count(), 1).reshape(&x.dims()?))
}

/// The elements along one axis, and one more, which is where [`NO_POSITION`] wraps to.
fn with_spare_slot(x: Val) -> Val {
    let b = x.builder();
    x.flatten().pad(0, &[(b.index(0), b.index(1))])
}
