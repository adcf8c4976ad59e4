//! The microkernels for depthwise convolutions, in which no channel meets another. Both operands
//! are read as vectors of channels.
#![allow(unsafe_code)]

use super::job::{Job, Prefetcher, Row, Segment};
use super::lanes::Lanes;
use super::tile::write_tile;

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
        L::enter(
            #[inline(always)]
            move || {
                // A copy, which the compiler knows that no store changes.
                let job = *job;
                let row_bytes = job.columns * L::UNIT;
                let tile_bytes = VECTORS * L::BYTES;
                for tile in rows.as_chunks::<ROWS>().0 {
                    for index in 0..row_bytes.div_ceil(tile_bytes) {
                        // The last tile is moved back to end with the row.
                        let at = (index * tile_bytes).min(row_bytes - tile_bytes);
                        let mut sums = [[L::zero(); VECTORS]; ROWS];
                        for tap in job.segments {
                            add_tap::<L, ROWS, VECTORS>(&mut sums, &job, tile, tap, at);
                        }
                        let output = job.output.add(at);
                        let part = Job { output, columns: VECTORS * L::LEN, ..job };
                        write_tile::<L, ROWS, VECTORS>(sums, &part, tile);
                    }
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
        L::enter(
            #[inline(always)]
            move || {
                // A copy, which the compiler knows that no store changes.
                let job = *job;
                for tile in rows.as_chunks::<ROWS>().0 {
                    let mut sums = [[L::zero()]; ROWS];
                    for tap in job.segments {
                        let lhs = job.lhs.wrapping_offset(tap.lhs);
                        let rhs = job.rhs.start.offset(tap.depth as isize * job.rhs.row_step);
                        let right = L::load(rhs);
                        for (row, [sum]) in tile.iter().zip(&mut sums) {
                            let left = L::load_first(lhs.wrapping_offset(row.lhs), job.columns);
                            *sum = L::mul_add(left, right, *sum);
                        }
                    }
                    write_tile::<L, ROWS, 1>(sums, &job, tile);
                }
            },
        )
    }
}

/// Adds one tap's products for the channels that start `at` bytes into a pixel.
#[inline(always)]
unsafe fn add_tap<L: Lanes, const ROWS: usize, const VECTORS: usize>(
    sums: &mut [[L::Vector; VECTORS]; ROWS],
    job: &Job,
    tile: &[Row; ROWS],
    tap: &Segment,
    at: usize,
) {
    // SAFETY: the caller's promise.
    unsafe {
        let lhs = job.lhs.wrapping_offset(tap.lhs).wrapping_add(at);
        let rhs = job.rhs.start.offset(tap.depth as isize * job.rhs.row_step).add(at);
        for v in 0..VECTORS {
            let right = L::load(rhs.add(v * L::BYTES));
            for (row, sums) in tile.iter().zip(&mut *sums) {
                let left = L::load(lhs.wrapping_offset(row.lhs).add(v * L::BYTES));
                sums[v] = L::mul_add(left, right, sums[v]);
            }
        }
    }
}
