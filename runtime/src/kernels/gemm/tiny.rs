//! Products that are one row of tiles, as in the step of a recurrent loop. Choosing blocks and
//! strips would take as long as the sums, so the plan lists the microkernel calls outright.
#![allow(unsafe_code)]

use std::cell::Cell;

use arrayvec::ArrayVec;

use super::{Gemm, LHS, RHS, RhsAccess};
use crate::kernels::micro::{Job, Microkernel, Panels, Prefetcher, Row, Segment};
use crate::kernels::plan::Run;

const MAX_ROWS: usize = 4;
const MAX_TILES: usize = 32;
/// Too little work to share or to cancel.
const MAX_NANOS: u64 = 4_000;
/// Still too little to cancel. One row that is not shared among threads may take this long, for the
/// sake of [`TinyGemm::runs_backwards`].
const MAX_NANOS_OF_ONE_ROW: u64 = 100_000;

#[derive(Clone, Debug)]
pub(super) struct TinyGemm {
    rows: ArrayVec<Row, MAX_ROWS>,
    tiles: ArrayVec<Tile, MAX_TILES>,
    segment: [Segment; 1],
    row_step: isize,
    panel_step: isize,
}

#[derive(Clone, Debug)]
struct Tile {
    microkernel: Microkernel,
    /// In bytes.
    rhs_offset: usize,
    output_offset: usize,
    columns: usize,
}

impl TinyGemm {
    /// `None` if the product is too large, or needs a copy of either operand.
    pub fn new(gemm: &Gemm) -> Option<Self> {
        let is_one_short_matrix = gemm.rows <= MAX_ROWS.min(gemm.rows_per_matrix);
        // It must sum in the same order as the blocks do, which more threads would run.
        let is_one_pass_of_one_row = gemm.rows == 1 && gemm.k <= gemm.block.depth;
        let max_nanos = if is_one_pass_of_one_row { MAX_NANOS_OF_ONE_ROW } else { MAX_NANOS };
        if !is_one_short_matrix || gemm.needs.nanos > max_nanos || gemm.needs.worker_scratch > 0 {
            return None;
        }
        let Panels { row_step, panel_step, .. } = match &gemm.rhs_access {
            RhsAccess::Packed(packed) if !packed.layout.is_for_dots() => {
                packed.layout.panels(std::ptr::null(), 0)
            }
            RhsAccess::Rows => gemm.row_major_panels(std::ptr::null()),
            RhsAccess::Packed(_) | RhsAccess::Columns | RhsAccess::Copied => return None,
        };
        let kernels = &gemm.kernels;
        let mut tiles = ArrayVec::new();
        for strip in kernels.strips(gemm.n, gemm.rows) {
            let tile = Tile {
                microkernel: *strip.by_height.get(gemm.rows - 1)?,
                rhs_offset: kernels.panel_of(strip.columns.start) * panel_step as usize,
                output_offset: strip.columns.start * kernels.unit(),
                columns: strip.columns.len(),
            };
            tiles.try_push(tile).ok()?;
        }
        let mut rows = ArrayVec::new();
        for row in 0..gemm.rows {
            let output = (row * gemm.output_row_step) as isize;
            rows.push(Row { lhs: gemm.lhs_rows.offset(row), output });
        }
        Some(Self { rows, tiles, segment: [Segment::leading(gemm.k)], row_step, panel_step })
    }

    /// Whether the run is better off in blocks, which threads share.
    #[inline]
    pub fn gives_way(gemm: &Gemm, run: &Run) -> bool {
        gemm.needs.nanos > MAX_NANOS && run.workers() > 1
    }

    /// The run must meet the needs of the plan that this was made from.
    #[inline]
    pub fn run(&self, gemm: &Gemm, run: &Run) {
        let lhs = run.input(LHS);
        let rhs = match &gemm.rhs_access {
            RhsAccess::Packed(packed) => packed.buffer.start(),
            _ => run.input(RHS),
        };
        let last = self.tiles.len() - 1;
        let first = if last > 0 && self.runs_backwards() { last } else { 0 };
        for done in 0..=last {
            let tile = &self.tiles[first.abs_diff(done)];
            let job = Job {
                lhs,
                rhs: Panels {
                    start: rhs.wrapping_add(tile.rhs_offset),
                    row_step: self.row_step,
                    panel_step: self.panel_step,
                },
                output: run.output.wrapping_add(tile.output_offset),
                segments: &self.segment,
                columns: tile.columns,
                accumulate: false,
            };
            // SAFETY: the tile is within the product, and its microkernel is as tall as the rows.
            unsafe { (tile.microkernel)(&job, &self.rows, &mut Prefetcher::idle(&job)) };
        }
        run.finish(0, 0..gemm.rows, 0..gemm.n);
    }

    /// True on every other run. Weights that overflow a cache are then read starting with the part
    /// that is still in it.
    #[inline]
    fn runs_backwards(&self) -> bool {
        /// A prime, so that the aligned addresses of plans spread over all bits.
        const BITS: usize = 61;
        // A plan is shared between threads, so its direction is a bit of a word that is not. Two
        // plans that meet on one bit only lose the gain.
        thread_local!(static DIRECTIONS: Cell<u64> = const { Cell::new(0) });
        let own_bit = 1 << (std::ptr::from_ref(self).addr() % BITS);
        DIRECTIONS.replace(DIRECTIONS.get() ^ own_bit) & own_bit != 0
    }
}
