//! The microkernel: each quad of a gathered row is broadcast, and multiplies a panel of weights.
#![allow(unsafe_code)]

use std::ops::Range;

use super::depthwise::TapSteps;
use super::weights::WeightLayout;
use crate::kernels::layout::parts;
use crate::kernels::micro::{Prefetcher, QUAD, STEP_ROWS};
use crate::simd::{Dot, Headroom, Isa, Words, select_dot};

/// Some gathered rows by some columns of one matrix of weights.
pub(super) struct Block<'a> {
    /// The first of the rows, which are `pitch` bytes apart.
    pub lhs: *const u8,
    pub pitch: usize,
    pub rows: usize,
    /// Only a depthwise convolution reads a row in pieces.
    pub taps: TapSteps,
    /// They start a panel.
    pub columns: Range<usize>,
    pub layout: &'a WeightLayout,
    /// These three start at the first column of the matrix. The first two cover its padding.
    pub weights: *const u8,
    pub starts: &'a [i32],
    pub zeros: &'a [i32],
    /// Whether all zero points are 0.
    pub is_symmetric: bool,
    /// Where the block's sums go, in whole vectors, with rows that are `sums_pitch` elements apart.
    pub sums: *mut i32,
    pub sums_pitch: usize,
}

impl Block<'_> {
    /// Where the sum of a row of the block and a column of the matrix goes.
    #[inline(always)]
    pub fn sum_at(&self, row: usize, column: usize) -> *mut i32 {
        self.sums.wrapping_add(row * self.sums_pitch + column - self.columns.start)
    }
}

/// The microkernel for some weights on this machine.
#[derive(Clone, Copy, Debug)]
pub(super) struct Multiplier {
    /// Writes the sums of a block, all of which must be valid.
    pub multiply: unsafe fn(&Block, &mut Prefetcher),
    /// The height of its tallest tile.
    pub tile_rows: usize,
    /// What the gathered bytes are to be less than unsigned ones: see [`Dot::OFFSET`].
    pub offset: u8,
}

impl Multiplier {
    pub fn new(headroom: Headroom) -> Self {
        match headroom {
            Headroom::One => select_dot!(D for One => Self::of::<D>()),
            Headroom::Pair => select_dot!(D for Pair => Self::of::<D>()),
            Headroom::Quad => select_dot!(D for Quad => Self::of::<D>()),
        }
    }

    fn of<D: Dot>() -> Self {
        Self { multiply: multiply::<D>, tile_rows: tile_rows::<D>(), offset: D::OFFSET }
    }
}

/// The vectors in a panel.
pub(super) const fn panel_vectors<S: Isa>() -> usize {
    S::REGISTERS / 8
}

/// As many rows as fit the registers, beside a step of a panel and of one row.
const fn tile_rows<D: Dot>() -> usize {
    let vectors = panel_vectors::<D::Isa>();
    let operands = 2 * vectors + 2 + D::SPARE_REGISTERS;
    (D::Isa::REGISTERS - operands) / vectors
}

unsafe fn multiply<D: Dot>(block: &Block, prefetcher: &mut Prefetcher) {
    let lanes = D::Isa::LANES;
    for panel in parts(block.columns.clone(), panel_vectors::<D::Isa>() * lanes) {
        // SAFETY: the caller's promise, and `select_dot!` has named `D`.
        unsafe {
            let dot = D::assume();
            match panel.len().div_ceil(lanes) {
                1 => strip::<D, 1>(dot, block, panel.start, prefetcher),
                2 => strip::<D, 2>(dot, block, panel.start, prefetcher),
                _ if const { panel_vectors::<D::Isa>() <= 2 } => {
                    unreachable!("no panel is so wide")
                }
                3 => strip::<D, 3>(dot, block, panel.start, prefetcher),
                _ => strip::<D, 4>(dot, block, panel.start, prefetcher),
            }
        }
    }
}

/// Takes all rows of a block through the panel of `VECTORS` that starts at `column`.
#[inline(always)]
unsafe fn strip<D: Dot, const VECTORS: usize>(
    dot: D,
    block: &Block,
    column: usize,
    prefetcher: &mut Prefetcher,
) {
    dot.vectorize(
        #[inline(always)]
        move || {
            // A copy, which can stay in registers.
            let mut ahead = *prefetcher;
            let mut row = 0;
            // SAFETY: the caller's promise.
            unsafe {
                row = match const { tile_rows::<D>() } {
                    3 => tiles::<D, 3, VECTORS>(dot, block, row, column, &mut ahead),
                    4 => tiles::<D, 4, VECTORS>(dot, block, row, column, &mut ahead),
                    _ => tiles::<D, 5, VECTORS>(dot, block, row, column, &mut ahead),
                };
                row = tiles::<D, 2, VECTORS>(dot, block, row, column, &mut ahead);
                tiles::<D, 1, VECTORS>(dot, block, row, column, &mut ahead);
            }
            *prefetcher = ahead;
        },
    )
}

/// Computes as many tiles as fit the block from `row` on, and gives the row after them.
#[inline(always)]
unsafe fn tiles<D: Dot, const ROWS: usize, const VECTORS: usize>(
    dot: D,
    block: &Block,
    mut row: usize,
    column: usize,
    prefetcher: &mut Prefetcher,
) -> usize {
    let simd = dot.simd();
    let lanes = D::Isa::LANES;
    let vector_bytes = lanes * QUAD;
    let steps = block.layout.padded_depth() / STEP_ROWS;
    let panel = block.weights.wrapping_add(block.layout.panel_offset(column));
    let starts = block.starts[column..][..VECTORS * lanes].as_ptr();
    while block.rows - row >= ROWS {
        let mut lhs = block.lhs.wrapping_add(row * block.pitch);
        let mut rhs = panel;
        // SAFETY: the caller's promise; the tile is within the block.
        unsafe {
            let mut sums = [[Words::splat(simd, 0); VECTORS]; ROWS];
            for sums in &mut sums {
                for (vector, sum) in sums.iter_mut().enumerate() {
                    *sum = Words::load(simd, starts.add(vector * lanes).cast());
                }
            }
            for _ in 0..steps {
                prefetcher.fetch();
                let mut weights = [[Words::splat(simd, 0); 2]; VECTORS];
                for (vector, quads) in weights.iter_mut().enumerate() {
                    quads[0] = Words::load(simd, rhs.add(vector * vector_bytes));
                    quads[1] = Words::load(simd, rhs.add((VECTORS + vector) * vector_bytes));
                }
                for (index, sums) in sums.iter_mut().enumerate() {
                    let bytes = lhs.add(index * block.pitch);
                    let quads =
                        [Words::splat_at(simd, bytes), Words::splat_at(simd, bytes.add(QUAD))];
                    for (sum, &weights) in sums.iter_mut().zip(&weights) {
                        *sum = dot.add_products(*sum, quads, weights);
                    }
                }
                lhs = lhs.add(STEP_ROWS);
                rhs = rhs.add(2 * VECTORS * vector_bytes);
            }
            for (index, sums) in sums.iter().enumerate() {
                for (vector, sum) in sums.iter().enumerate() {
                    sum.store(block.sum_at(row + index, column + vector * lanes).cast());
                }
            }
        }
        row += ROWS;
    }
    row
}
