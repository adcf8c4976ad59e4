//! What a microkernel is given.

use arrayvec::ArrayVec;

use super::MAX_ROWS;
use crate::simd::prefetch;
use crate::target::CACHE_LINE;

/// Computes rows whose number is a multiple of its height. The machine must have its instruction
/// set, and all that the job and the rows describe must be valid.
pub(crate) type Microkernel = unsafe fn(&Job, &[Row], &mut Prefetcher);

/// The units that a microkernel sums between two prefetches.
pub(super) const UNROLL: usize = 4;

/// What the rows of a product share.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Job<'a> {
    pub lhs: *const u8,
    pub rhs: Panels,
    pub output: *mut u8,
    pub segments: &'a [Segment],
    pub columns: usize,
    /// Whether to add to the output rather than overwrite it.
    pub accumulate: bool,
}

impl Job<'_> {
    /// The byte offset, within a panel, of the first row that is read.
    #[inline]
    pub fn first_rhs_row(&self) -> isize {
        self.segments.first().map_or(0, |segment| segment.depth as isize * self.rhs.row_step)
    }
}

/// Where a row starts, in bytes from [`Job::lhs`] and [`Job::output`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Row {
    pub lhs: isize,
    pub output: isize,
}

pub(crate) type Rows = ArrayVec<Row, MAX_ROWS>;

/// `len` units at `lhs` bytes into each row, which meet the rows of the right operand from `depth`
/// on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Segment {
    pub lhs: isize,
    pub depth: usize,
    pub len: usize,
}

impl Segment {
    /// The first `len` units of each row.
    #[inline]
    pub fn leading(len: usize) -> Self {
        Self { lhs: 0, depth: 0, len }
    }
}

/// A right operand whose vector `v` of row `k` is at `start + k * row_step + v / 2 * panel_step`,
/// and one vector further if `v` is odd. This fits packed panels and a row-major matrix alike. A
/// last, partial vector is readable in full.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Panels {
    pub start: *const u8,
    pub row_step: isize,
    pub panel_step: isize,
}

/// What a product prefetches while it computes, so that later work does not wait for memory.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Prefetch {
    Nothing,
    /// Each strip during the one before it, and during the last as much again at `next`.
    Panels {
        next: *const u8,
    },
    Bytes {
        start: *const u8,
        len: usize,
    },
}

/// A microkernel's place in the memory that it prefetches. The address moves on by `step` bytes for
/// each [`UNROLL`] units of each tile.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Prefetcher {
    pub(super) address: *const u8,
    pub(super) step: usize,
    /// A tile that spans two panels also fetches this many bytes further on.
    pub(super) second_panel: isize,
}

impl Prefetcher {
    /// Stays on a line that the job reads anyway, which costs less than a branch in the loop.
    #[inline]
    pub fn idle(job: &Job) -> Self {
        Self { address: job.rhs.start, step: 0, second_panel: 0 }
    }

    /// Spreads `bytes` over tiles that sum `units` in all.
    #[inline]
    pub fn spread(address: *const u8, bytes: usize, units: usize) -> Self {
        Self::over(address, bytes * UNROLL, units)
    }

    /// Spreads `bytes` over so many calls of [`Self::fetch`]. It covers what it can at a line each.
    #[inline]
    pub fn over(address: *const u8, bytes: usize, fetches: usize) -> Self {
        Self { address, step: bytes.div_ceil(fetches.max(1)).min(CACHE_LINE), second_panel: 0 }
    }

    #[inline(always)]
    pub fn fetch(&mut self) {
        prefetch(self.address);
        self.address = self.address.wrapping_add(self.step);
    }
}
