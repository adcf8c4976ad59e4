//! The microkernel for depthwise convolutions, in which no channel meets another.
//!
//! It reads the channels of a pixel as they lie, so that a lane has four of them. Each of four sums
//! takes one byte of every lane, by way of weights whose other three bytes are masked out. The sums
//! are interleaved at the end, which puts the channels back in order.
#![allow(unsafe_code)]

use super::tile::{Block, Multiplier};
use crate::kernels::micro::{Prefetcher, QUAD};
use crate::simd::{Dot, Floats, Isa, MAX_LANES, Words, select_dot};

/// Where the taps of a window lie, in bytes from its first.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct TapSteps {
    /// The taps along the last axis, and the step between them.
    pub in_line: usize,
    pub tap: usize,
    /// The step from the first of those to the first of the next.
    pub line: usize,
}

pub(super) fn multiplier() -> Multiplier {
    // Each pair of bytes has one product that is not zero.
    select_dot!(D for Pair => Multiplier {
        multiply: multiply::<D>,
        tile_rows: tile_rows::<D>(),
        offset: D::OFFSET,
    })
}

const fn tile_rows<D: Dot>() -> usize {
    D::Isa::REGISTERS / 8
}

unsafe fn multiply<D: Dot>(block: &Block, _: &mut Prefetcher) {
    // SAFETY: the caller's promise, and `select_dot!` has named `D`.
    unsafe {
        let dot = D::assume();
        dot.vectorize(
            #[inline(always)]
            move || {
                for column in block.columns.clone().step_by(QUAD * D::Isa::LANES) {
                    let mut row = 0;
                    if const { tile_rows::<D>() > 2 } {
                        row = tiles::<D, 4>(dot, block, row, column);
                    }
                    row = tiles::<D, 2>(dot, block, row, column);
                    tiles::<D, 1>(dot, block, row, column);
                }
            },
        )
    }
}

/// Computes as many tiles as fit the block from `row` on, and gives the row after them.
#[inline(always)]
unsafe fn tiles<D: Dot, const ROWS: usize>(
    dot: D,
    block: &Block,
    mut row: usize,
    column: usize,
) -> usize {
    let simd = dot.simd();
    let lanes = D::Isa::LANES;
    let starts = &block.starts[column..][..QUAD * lanes];
    while block.rows - row >= ROWS {
        let inputs = block.lhs.wrapping_add(row * block.pitch + column);
        let weights = block.weights.wrapping_add(column);
        // SAFETY: the caller's promise. A last, partial vector of inputs ends within the slack.
        unsafe {
            let mut sums =
                sum_taps::<D, ROWS>(dot, block, inputs, weights, block.layout.padded_columns());
            if !block.is_symmetric {
                // The zero points are weights that are the same for each tap.
                let mut zeros = [0; QUAD * MAX_LANES];
                for (byte, &zero) in zeros.iter_mut().zip(&block.zeros[column..]) {
                    *byte = zero as u8;
                }
                let terms = sum_taps::<D, ROWS>(dot, block, inputs, zeros.as_ptr(), 0);
                for (sum, &term) in sums.as_flattened_mut().iter_mut().zip(terms.as_flattened()) {
                    *sum = *sum - term;
                }
            }
            for (index, &sums) in sums.iter().enumerate() {
                for (vector, sum) in in_order(sums).into_iter().enumerate() {
                    let start = Words::load(simd, starts[vector * lanes..].as_ptr().cast());
                    (sum + start).store(block.sum_at(row + index, column + vector * lanes).cast());
                }
            }
        }
        row += ROWS;
    }
    row
}

/// For each row, the sums of the first, second, third and fourth channel of every lane.
#[inline(always)]
unsafe fn sum_taps<D: Dot, const ROWS: usize>(
    dot: D,
    block: &Block,
    inputs: *const u8,
    weights: *const u8,
    weight_step: usize,
) -> [[Words<D::Isa>; QUAD]; ROWS] {
    let simd = dot.simd();
    let zero = Words::splat(simd, 0);
    let taps = block.layout.depth();
    let mut walk = TapWalk { steps: block.taps, line: inputs, in_line: 0 };
    let mut sums = [[zero; QUAD]; ROWS];
    for tap in (0..taps).step_by(2) {
        // SAFETY: the caller names the first tap of valid windows, and its weights.
        unsafe {
            // A last tap that has no partner is read twice, but counts once.
            let mut pixels = [walk.next(); 2];
            let mut pair = [Words::load(simd, weights.add(tap * weight_step)), zero];
            if tap + 1 < taps {
                pixels[1] = walk.next();
                pair[1] = Words::load(simd, weights.add((tap + 1) * weight_step));
            }
            for (index, sums) in sums.iter_mut().enumerate() {
                let first = Words::load(simd, pixels[0].add(index * block.pitch));
                let second = Words::load(simd, pixels[1].add(index * block.pitch));
                for (byte, sum) in sums.iter_mut().enumerate() {
                    let mask = 0xff_u32 << (8 * byte);
                    *sum =
                        dot.add_products(*sum, [first, second], [pair[0] & mask, pair[1] & mask]);
                }
            }
        }
    }
    sums
}

/// The taps of a window, in order.
struct TapWalk {
    steps: TapSteps,
    line: *const u8,
    in_line: usize,
}

impl TapWalk {
    #[inline(always)]
    fn next(&mut self) -> *const u8 {
        let tap = self.line.wrapping_add(self.in_line * self.steps.tap);
        self.in_line += 1;
        if self.in_line == self.steps.in_line {
            self.in_line = 0;
            self.line = self.line.wrapping_add(self.steps.line);
        }
        tap
    }
}

/// The lanes of four vectors in turn.
#[inline(always)]
fn in_order<S: Isa>([a, b, c, d]: [Words<S>; QUAD]) -> [Words<S>; QUAD] {
    let even = Floats::from_bits(a).interleave(Floats::from_bits(c));
    let odd = Floats::from_bits(b).interleave(Floats::from_bits(d));
    let [first, second] = even[0].interleave(odd[0]);
    let [third, fourth] = even[1].interleave(odd[1]);
    [first.to_bits(), second.to_bits(), third.to_bits(), fourth.to_bits()]
}
