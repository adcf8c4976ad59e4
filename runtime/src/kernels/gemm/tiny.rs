//! Products that are one row of tiles, as in the step of a recurrent loop. All their choices are
//! made in advance.
#![allow(unsafe_code)]

use std::cell::Cell;

use arrayvec::ArrayVec;

use super::micro::{Ahead, Job, Kernel, Panels, Row, Segment};
use super::{Access, Gemm};
use crate::kernels::plan::Run;

const MAX_ROWS: usize = 4;
const MAX_TILES: usize = 16;
/// Too little work to share or to cancel.
const MAX_NANOS: u64 = 4_000;

#[derive(Clone, Debug)]
pub(super) struct Tiny {
    rows: ArrayVec<Row, MAX_ROWS>,
    tiles: ArrayVec<Tile, MAX_TILES>,
    segment: [Segment; 1],
    row_step: isize,
    panel_step: isize,
}

#[derive(Clone, Debug)]
struct Tile {
    kernel: Kernel,
    /// Offsets in bytes.
    rhs: usize,
    output: usize,
    columns: usize,
}

impl Tiny {
    pub fn new(gemm: &Gemm) -> Option<Self> {
        let kernels = &gemm.kernels;
        let unit = gemm.kernels.unit();
        if gemm.rows > MAX_ROWS.min(gemm.rows_per_matrix)
            || gemm.needs.nanos > MAX_NANOS
            || gemm.needs.worker_scratch > 0
        {
            return None;
        }
        let Panels { row_step, panel_step, .. } = match &gemm.access {
            Access::Packed(packed) if !packed.0.format.is_for_dots() => {
                packed.0.format.panels(std::ptr::null(), 0)
            }
            Access::Rows => gemm.row_panels(std::ptr::null()),
            _ => return None,
        };
        let mut tiles = ArrayVec::new();
        for strip in kernels.strips(gemm.n, gemm.rows) {
            let kernel = *strip.heights.get(gemm.rows - 1)?;
            let first = strip.columns.start;
            let rhs = first / (2 * kernels.lanes()) * panel_step as usize;
            tiles
                .try_push(Tile { kernel, rhs, output: first * unit, columns: strip.columns.len() })
                .ok()?;
        }
        let row =
            |row| Row { lhs: gemm.lhs_rows.offset(row), output: (row * gemm.n * unit) as isize };
        let segment = [Segment { lhs: 0, depth: 0, len: gemm.k }];
        Some(Self { rows: (0..gemm.rows).map(row).collect(), tiles, segment, row_step, panel_step })
    }

    /// The run must meet the needs of the plan that this was made from.
    #[inline]
    pub fn run(&self, gemm: &Gemm, run: &Run) {
        let rhs = if let Access::Packed(packed) = &gemm.access {
            packed.0.buffer.start()
        } else {
            run.input(1)
        };
        let last = self.tiles.len() - 1;
        let first = if last > 0 && self.turns_back() { last } else { 0 };
        for tile in (0..=last).map(|done| &self.tiles[first.abs_diff(done)]) {
            let job = Job {
                lhs: run.input(0),
                rhs: Panels {
                    start: rhs.wrapping_add(tile.rhs),
                    row_step: self.row_step,
                    panel_step: self.panel_step,
                },
                output: run.output.wrapping_add(tile.output),
                segments: &self.segment,
                columns: tile.columns,
                accumulate: false,
            };
            // SAFETY: the tile is within the product, and its kernel is as tall as the rows.
            unsafe { (tile.kernel)(&job, &self.rows, &mut Ahead::idle(&job)) };
        }
        run.finish(0, 0..gemm.rows, 0..gemm.n);
    }

    /// True on every other run. Weights that overflow a cache are then read starting with the part
    /// that is still in it.
    #[inline]
    fn turns_back(&self) -> bool {
        thread_local!(static DIRECTIONS: Cell<u64> = const { Cell::new(0) });
        let own = 1 << (std::ptr::from_ref(self).addr() % 61);
        DIRECTIONS.replace(DIRECTIONS.get() ^ own) & own != 0
    }
}
