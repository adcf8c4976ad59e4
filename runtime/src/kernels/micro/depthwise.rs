//! The microkernels for depthwise convolutions, in which no channel meets another. Both operands
//! are read as vectors of channels.
#![allow(unsafe_code)]

use super::job::{Job, Prefetcher, Row};
use super::lanes::Lanes;
use super::tile::{for_each_tile, write_tile};

/// Column `j` of the output sums unit `j` of each segment times column `j` of the right operand,
/// whose rows are contiguous. There must be at least `VECTORS` vectors of columns.
///
/// # Safety
/// See [`Microkernel`](super::Microkernel).
pub(super) unsafe fn depthwise<L: Lanes, const ROWS: usize, const VECTORS: usize>(
    job: &Job,
    rows: &[Row],
    _: &mut Prefetcher,
) {
    // SAFETY: the caller's promise; no tile reaches past the end of a row.
    unsafe {
        for_each_tile::<L, ROWS>(
            job,
            rows,
            #[inline(always)]
            move |job, tile| {
                let row_bytes = job.columns * L::UNIT;
                let tile_bytes = VECTORS * L::BYTES;
                for index in 0..row_bytes.div_ceil(tile_bytes) {
                    // The last tile is moved back to end with the row.
                    let at = (index * tile_bytes).min(row_bytes - tile_bytes);
                    let sums = sum_taps::<L, ROWS, VECTORS>(job, tile, at, None);
                    let part =
                        Job { output: job.output.add(at), columns: VECTORS * L::LEN, ..*job };
                    write_tile::<L, ROWS, VECTORS>(sums, &part, tile);
                }
            },
        )
    }
}

/// As [`depthwise`], for fewer columns than a vector has.
///
/// # Safety
/// See [`Microkernel`](super::Microkernel).
pub(super) unsafe fn thin_depthwise<L: Lanes, const ROWS: usize>(
    job: &Job,
    rows: &[Row],
    _: &mut Prefetcher,
) {
    // SAFETY: the caller's promise; only `job.columns` units of an input are read.
    unsafe {
        for_each_tile::<L, ROWS>(
            job,
            rows,
            #[inline(always)]
            move |job, tile| {
                let sums = sum_taps::<L, ROWS, 1>(job, tile, 0, Some(job.columns));
                write_tile::<L, ROWS, 1>(sums, job, tile);
            },
        )
    }
}

/// The sums of the channels that start `at` bytes into a pixel. With a `partial_len`, only so many
/// units of each vector of the input are read.
#[inline(always)]
unsafe fn sum_taps<L: Lanes, const ROWS: usize, const VECTORS: usize>(
    job: &Job,
    tile: &[Row; ROWS],
    at: usize,
    partial_len: Option<usize>,
) -> [[L::Vector; VECTORS]; ROWS] {
    // SAFETY: the caller's promise.
    unsafe {
        let mut sums = [[L::zero(); VECTORS]; ROWS];
        for tap in job.segments {
            let lhs = job.lhs.wrapping_offset(tap.lhs).wrapping_add(at);
            let rhs = job.rhs.start.offset(tap.depth as isize * job.rhs.row_step).add(at);
            for v in 0..VECTORS {
                let right = L::load(rhs.add(v * L::BYTES));
                for (row, sums) in tile.iter().zip(&mut sums) {
                    let from = lhs.wrapping_offset(row.lhs).add(v * L::BYTES);
                    let left = match partial_len {
                        Some(len) => L::load_first(from, len),
                        None => L::load(from),
                    };
                    sums[v] = L::mul_add(left, right, sums[v]);
                }
            }
        }
        sums
    }
}
