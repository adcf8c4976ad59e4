//! The microkernel for depthwise convolutions, in which no channel meets another. A gathered row
//! has all the channels of each tap in turn, and the weights are one matrix with a row for each tap.
#![allow(unsafe_code)]

use super::TOP_BIT;
use super::tile::{Block, MAX_TILE_ROWS, Multiplier};
use crate::kernels::layout::parts;
use crate::kernels::micro::{Prefetcher, QUAD};
use crate::simd::{Isa, Words, select};

pub(super) fn multiplier() -> Multiplier {
    let multiply = select!(S => multiply::<S> as unsafe fn(&Block, &mut Prefetcher));
    Multiplier { multiply, tile_rows: MAX_TILE_ROWS, offset: 0 }
}

unsafe fn multiply<S: Isa>(block: &Block, _: &mut Prefetcher) {
    // SAFETY: the caller's promise, and `select!` has named `S`.
    unsafe {
        let simd = S::assume();
        simd.vectorize(
            #[inline(always)]
            move || {
                for panel in parts(block.columns.clone(), block.layout.panel_width()) {
                    let quads = block.weights.add(block.layout.panel_offset(panel.start));
                    let quad_step = panel.len().next_multiple_of(S::LANES) * QUAD;
                    for column in panel.clone().step_by(S::LANES) {
                        let quads = quads.add((column - panel.start) * QUAD);
                        let channels = Channels { column, quads, quad_step };
                        let row = tiles::<S, MAX_TILE_ROWS>(simd, block, 0, &channels);
                        tiles::<S, 1>(simd, block, row, &channels);
                    }
                }
            },
        )
    }
}

/// A vector's worth of channels, and their weights.
struct Channels {
    column: usize,
    /// Those of the first four taps, and the bytes to those of the next four.
    quads: *const u8,
    quad_step: usize,
}

/// Computes as many tiles as fit the block from `row` on, and gives the row after them.
#[inline(always)]
unsafe fn tiles<S: Isa, const ROWS: usize>(
    simd: S,
    block: &Block,
    mut row: usize,
    channels: &Channels,
) -> usize {
    let column = channels.column;
    // SAFETY: the caller's promise. A last, partial vector of inputs ends within a row's slack.
    unsafe {
        let start = Words::load(simd, block.starts[column..][..S::LANES].as_ptr().cast());
        // As the zero points of unsigned weights, which take no shift to extend.
        let zeros = Words::load(simd, block.zeros[column..][..S::LANES].as_ptr().cast());
        let zeros = zeros + u32::from(TOP_BIT);
        while block.rows - row >= ROWS {
            let mut sums = [start; ROWS];
            for tap in 0..block.layout.depth() {
                let quads = Words::load(simd, channels.quads.add(tap / QUAD * channels.quad_step));
                let bytes = (quads >> (8 * (tap % QUAD) as u32)) & 0xff;
                let weights = (bytes ^ u32::from(TOP_BIT)) - zeros;
                let inputs = block.lhs.add(row * block.pitch + tap * block.layout.columns + column);
                for (index, sum) in sums.iter_mut().enumerate() {
                    // The high half of an input is zero, so that of a weight does not count.
                    let inputs = Words::load_bytes(simd, inputs.add(index * block.pitch));
                    *sum += inputs.half_products(weights);
                }
            }
            for (index, sum) in sums.iter().enumerate() {
                sum.store(block.sum_at(row + index, column).cast());
            }
            row += ROWS;
        }
    }
    row
}
