//! Row tiling: chooses the kernels that take several rows through each stage before the next.
//!
//! ```text
//! for each row:                          for each tile of 10 rows:
//!   top = max(row)                         for each row: top[row] = max(row)
//!   total = sum(exp(row - top))    =>      for each row: total[row] = sum(exp(row - top[row]))
//!   write exp(row - top) / total           for each row: write exp(row - top[row]) / total[row]
//! ```
//!
//! On the left, each stage stalls until the last addition of the reduction before it is done, and a
//! short row has too little other work to hide that latency. On the right, the reductions of
//! neighbouring rows are independent, so the processor overlaps them.

use super::groups::{Group, GroupKind, Groups};
use crate::fuse::form_kernels::tensors::{non_unit_extents, static_count};

/// A tile of about this many elements hides the latency, and is still short enough for the next
/// one to be fetched ahead.
const TILE_ELEMENTS: i64 = 768;
const MIN_HEIGHT: i64 = 2;
const MAX_HEIGHT: i64 = 16;
/// Next to the work on a longer row than this, the latency is small.
const MAX_ROW: i64 = 1024;

/// Gives a row tile to each group that gains by one, and gives their number.
pub(super) fn choose(groups: &mut Groups) -> usize {
    let heights: Vec<_> = groups.groups.iter().map(|group| height(groups, group)).collect();
    for (group, &height) in groups.groups.iter_mut().zip(&heights) {
        group.row_tile = height;
    }
    heights.into_iter().flatten().count()
}

fn height<'b>(groups: &Groups<'b>, group: &Group<'b>) -> Option<i64> {
    if !matches!(group.kind, GroupKind::LoopNest) || group.stages.len() == 1 {
        return None;
    }
    let stages = groups.stages_of(group);
    let last = stages.last().expect("a group has a stage");
    let shared = &non_unit_extents(last.tensor)[..group.shared_axes];
    let rows = shared.last()?.as_int()?;
    let points = shared.iter().try_fold(1, |points: i64, it| points.checked_mul(it.as_int()?))?;
    let mut row_lengths = Vec::new();
    for stage in &stages {
        row_lengths.push(static_count(stage.tensor)?.checked_div(points)?);
    }
    let longest_row = *row_lengths.iter().max()?;
    if !(1..=MAX_ROW).contains(&longest_row) {
        return None;
    }

    // A stall needs a loop over a row, and a stage that waits for one number from another.
    let has_row_loop = longest_row > 1 || stages.iter().any(|stage| stage.reduces_vector_rows);
    let passes_on_a_number = row_lengths[..stages.len() - 1].contains(&1);
    if !has_row_loop || !passes_on_a_number {
        return None;
    }

    // With fewer than two tiles, threads would have nothing to share.
    let tallest = (TILE_ELEMENTS / longest_row).clamp(MIN_HEIGHT, MAX_HEIGHT).min(rows / 2);
    if tallest < MIN_HEIGHT {
        return None;
    }
    // A height that divides the rows leaves no short tile, so every loop has a constant trip count.
    // That is worth up to half of the height.
    let mut heights = (tallest / 2 + 1..=tallest).rev();
    Some(heights.find(|height| rows % height == 0).unwrap_or(tallest))
}
