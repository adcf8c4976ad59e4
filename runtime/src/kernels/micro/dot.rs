//! The microkernel for a single `f32` column. A vector across the columns would be mostly padding,
//! so its vectors run along the depth.
#![allow(unsafe_code)]

use fearless_simd::prelude::*;

use super::job::{Job, Prefetcher, Row, Segment};
use crate::simd::{self, Isa};

const FLOAT: usize = size_of::<f32>();

/// Computes one column, which is contiguous at `job.rhs.start`, `ROWS` dot products at a time.
///
/// # Safety
/// See [`Microkernel`](super::Microkernel).
pub(super) unsafe fn dots<S: Isa, const ROWS: usize>(job: &Job, rows: &[Row], _: &mut Prefetcher) {
    // SAFETY: the caller's promise.
    unsafe {
        let simd = S::assume();
        simd.vectorize(
            #[inline(always)]
            move || {
                for tile in rows.as_chunks::<ROWS>().0 {
                    let mut sums = [S::f32s::splat(simd, 0.0); ROWS];
                    for segment in job.segments {
                        add_segment(simd, &mut sums, job, tile, segment);
                    }
                    for (row, sum) in tile.iter().zip(&sums) {
                        let to = job.output.offset(row.output).cast::<f32>();
                        let old = if job.accumulate { to.read_unaligned() } else { 0.0 };
                        to.write_unaligned(old + sum.reduce_sum());
                    }
                }
            },
        )
    }
}

#[inline(always)]
unsafe fn add_segment<S: Isa, const ROWS: usize>(
    simd: S,
    sums: &mut [S::f32s; ROWS],
    job: &Job,
    tile: &[Row; ROWS],
    segment: &Segment,
) {
    let lanes = S::f32s::LEN;
    let lhs = job.lhs.wrapping_offset(segment.lhs);
    let rhs = job.rhs.start.wrapping_add(segment.depth * FLOAT);
    let lhs_at = |row: &Row, at: usize| lhs.wrapping_add(at * FLOAT).wrapping_offset(row.lhs);
    let lane = S::i32s::from_fn(simd, |lane| lane as i32);
    // SAFETY: every read is within the segment.
    unsafe {
        for at in (0..segment.len / lanes).map(|vector| vector * lanes) {
            let right: S::f32s = simd::load(simd, rhs.add(at * FLOAT));
            for (row, sum) in tile.iter().zip(&mut *sums) {
                let left: S::f32s = simd::load(simd, lhs_at(row, at));
                *sum = right.mul_add(left, *sum);
            }
        }
        if segment.len < lanes {
            // No vector fits, so each product goes into the first lane.
            for at in 0..segment.len {
                let right = rhs.add(at * FLOAT).cast::<f32>().read_unaligned();
                let right = S::f32s::splat(simd, right);
                for (row, sum) in tile.iter().zip(&mut *sums) {
                    let left = lhs_at(row, at).cast::<f32>().read_unaligned();
                    let added = right.mul_add(left, *sum);
                    *sum = lane.simd_eq(0).select(added, *sum);
                }
            }
        } else if !segment.len.is_multiple_of(lanes) {
            // The last vector overlaps the one before it, whose lanes must not count twice.
            let at = segment.len - lanes;
            let is_new = lane.simd_ge((lanes - segment.len % lanes) as i32);
            let right: S::f32s = simd::load(simd, rhs.add(at * FLOAT));
            for (row, sum) in tile.iter().zip(&mut *sums) {
                let left: S::f32s = simd::load(simd, lhs_at(row, at));
                *sum = is_new.select(right.mul_add(left, *sum), *sum);
            }
        }
    }
}
