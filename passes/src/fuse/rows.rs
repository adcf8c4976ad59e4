//! Which rows are worth a vector loop.

use std::ops::RangeInclusive;

use tenon_ir::Dim;
use tenon_runtime::target::Target;

use crate::indexing::f32_lanes;

/// A row that fills fewer vectors than this is not worth a vector loop of its own.
const MIN_VECTORS_PER_ROW: i64 = 4;
/// A replicated row pays if it is longer than a few vectors and stays in the first-level cache.
const REPLICATED_ROW_LENGTHS: RangeInclusive<i64> = 32..=8192;

/// The length of the shortest row that is worth a vector loop of its own.
pub(super) fn min_vector_row(target: Target) -> i64 {
    MIN_VECTORS_PER_ROW * f32_lanes(target)
}

/// Whether a broadcast from and to these extents repeats a vector that fits the machine's vectors
/// badly, along a row that is worth storing.
pub(super) fn is_replicated_row(source: &[Dim], broadcast: &[Dim], target: Target) -> bool {
    let non_unit = |dims: &[Dim]| -> Vec<Dim> {
        dims.iter().copied().filter(|&dim| dim != Dim::Static(1)).collect()
    };
    let (&[Dim::Static(run)], &[Dim::Static(repeats), last]) =
        (&non_unit(source)[..], &non_unit(broadcast)[..])
    else {
        return false;
    };
    let fits_vectors_badly = run < min_vector_row(target) && run % f32_lanes(target) != 0;
    last == Dim::Static(run)
        && fits_vectors_badly
        && REPLICATED_ROW_LENGTHS.contains(&repeats.saturating_mul(run))
}
