//! The microkernel for `f32` columns that fill at most half of a vector. Each vector takes two
//! steps of the depth at once, in neighbouring lanes, and the two sums of a column meet at the end:
//!
//! ```text
//!     left     x[k]       x[k + 1]       x[k]       x[k + 1]       ..
//!     right    w[k][0]    w[k + 1][0]    w[k][1]    w[k + 1][1]    ..
//! ```
#![allow(unsafe_code)]

use super::job::{Job, Prefetcher, Row, Segment};
use super::lanes;
use super::tile::{for_each_tile, write_tile};
use crate::simd::{Floats, Isa, Real};

const FLOAT: usize = size_of::<f32>();

/// Computes tiles of `ROWS` by all the columns. The rows of the right operand must be contiguous,
/// and half a vector long.
///
/// # Safety
/// See [`Microkernel`](super::Microkernel).
pub(super) unsafe fn pairs<S: Isa, const ROWS: usize>(job: &Job, rows: &[Row], _: &mut Prefetcher) {
    // SAFETY: the caller's promise.
    unsafe {
        let simd = S::assume();
        for_each_tile::<lanes::Floats<S>, ROWS>(
            job,
            rows,
            #[inline(always)]
            move |job, tile| {
                let mut sums = [[Floats::splat(simd, 0.0)]; ROWS];
                for segment in job.segments {
                    add_segment(simd, &mut sums, job, tile, segment);
                }
                for [sum] in &mut sums {
                    *sum = sum.add_pairs();
                }
                write_tile::<lanes::Floats<S>, ROWS, 1>(sums, job, tile);
            },
        )
    }
}

#[inline(always)]
unsafe fn add_segment<S: Isa, const ROWS: usize>(
    simd: S,
    sums: &mut [[Floats<S>; 1]; ROWS],
    job: &Job,
    tile: &[Row; ROWS],
    segment: &Segment,
) {
    let half = S::LANES / 2;
    let mut lhs = job.lhs.wrapping_offset(segment.lhs);
    let mut rhs = job.rhs.start.wrapping_add(segment.depth * half * FLOAT);
    // SAFETY: every read is within the segment.
    unsafe {
        for _ in 0..segment.len / 2 {
            let right = Floats::load(simd, rhs).interleave_halves();
            for (row, [sum]) in tile.iter().zip(&mut *sums) {
                let left = Floats::splat_pair_at(simd, lhs.wrapping_offset(row.lhs));
                *sum = left.mul_add(right, *sum);
            }
            lhs = lhs.wrapping_add(2 * FLOAT);
            rhs = rhs.wrapping_add(S::LANES * FLOAT);
        }
        if segment.len % 2 == 1 {
            // The second lane of each pair is left alone, since an infinity times zero is a NaN.
            let right = Floats::load_first(simd, rhs, half).interleave_halves();
            let is_first = Floats::lane_numbers(simd).interleave_halves().less(half as f32);
            for (row, [sum]) in tile.iter().zip(&mut *sums) {
                let left = lhs.wrapping_offset(row.lhs).cast::<f32>().read_unaligned();
                *sum = is_first.select(right.mul_add(left, *sum), *sum);
            }
        }
    }
}
