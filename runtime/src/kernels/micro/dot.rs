//! The microkernel for a single `f32` column. A vector across the columns would be mostly padding,
//! so its vectors run along the depth.
#![allow(unsafe_code)]

use super::job::{Job, Prefetcher, Row, Segment};
use super::lanes;
use super::tile::for_each_tile;
use crate::simd::{Floats, Isa, Real};

const FLOAT: usize = size_of::<f32>();

/// Computes one column, which is contiguous at `job.rhs.start`, `ROWS` dot products at a time.
///
/// # Safety
/// See [`Microkernel`](super::Microkernel).
pub(super) unsafe fn dots<S: Isa, const ROWS: usize>(job: &Job, rows: &[Row], _: &mut Prefetcher) {
    // SAFETY: the caller's promise.
    unsafe {
        let simd = S::assume();
        for_each_tile::<lanes::Floats<S>, ROWS>(
            job,
            rows,
            #[inline(always)]
            move |job, tile| {
                let mut sums = [Floats::splat(simd, 0.0); ROWS];
                for segment in job.segments {
                    add_segment(simd, &mut sums, job, tile, segment);
                }
                for (row, sum) in tile.iter().zip(&sums) {
                    let to = job.output.offset(row.output).cast::<f32>();
                    let old = if job.accumulate { to.read_unaligned() } else { 0.0 };
                    to.write_unaligned(old + sum.reduce_sum());
                }
            },
        )
    }
}

#[inline(always)]
unsafe fn add_segment<S: Isa, const ROWS: usize>(
    simd: S,
    sums: &mut [Floats<S>; ROWS],
    job: &Job,
    tile: &[Row; ROWS],
    segment: &Segment,
) {
    let lanes = S::LANES;
    let lhs = job.lhs.wrapping_offset(segment.lhs);
    let rhs = job.rhs.start.wrapping_add(segment.depth * FLOAT);
    let lhs_at = |row: &Row, at: usize| lhs.wrapping_add(at * FLOAT).wrapping_offset(row.lhs);
    // SAFETY: every read is within the segment.
    unsafe {
        for at in (0..segment.len / lanes).map(|vector| vector * lanes) {
            let right = Floats::load(simd, rhs.add(at * FLOAT));
            for (row, sum) in tile.iter().zip(&mut *sums) {
                let left = Floats::load(simd, lhs_at(row, at));
                *sum = right.mul_add(left, *sum);
            }
        }
        let rest = segment.len % lanes;
        if rest > 0 {
            // The other lanes multiply zeros.
            let at = segment.len - rest;
            let right = Floats::load_first(simd, rhs.add(at * FLOAT), rest);
            for (row, sum) in tile.iter().zip(&mut *sums) {
                *sum = right.mul_add(Floats::load_first(simd, lhs_at(row, at), rest), *sum);
            }
        }
    }
}
