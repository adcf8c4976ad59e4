//! The main microkernel: each element of the left operand is broadcast, and multiplies vectors of
//! the right one.
//!
//! Everything here is inlined into a microkernel, since only there is the instruction set enabled,
//! and since the sums must never leave their registers.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use super::job::{Job, Panels, Prefetcher, Row, Segment, UNROLL};
use super::lanes::Lanes;
use crate::simd::prefetch;

/// Computes tiles of `ROWS` by `VECTORS`. The last vector may be partial.
///
/// # Safety
/// See [`Microkernel`](super::Microkernel).
pub(super) unsafe fn tiles<L: Lanes, const ROWS: usize, const VECTORS: usize>(
    job: &Job,
    rows: &[Row],
    prefetcher: &mut Prefetcher,
) {
    // SAFETY: the caller's promise.
    unsafe {
        L::enter(
            #[inline(always)]
            move || {
                // A copy, which can stay in registers.
                let mut ahead = *prefetcher;
                for tile in rows.as_chunks::<ROWS>().0 {
                    let mut sums = [[L::zero(); VECTORS]; ROWS];
                    for segment in job.segments {
                        add_segment::<L, ROWS, VECTORS>(&mut sums, job, tile, segment, &mut ahead);
                    }
                    write_tile::<L, ROWS, VECTORS>(sums, job, tile);
                }
                *prefetcher = ahead;
            },
        )
    }
}

/// Calls `body` on each tile of `ROWS`, with the instruction set enabled. It is the frame of the
/// microkernels that prefetch nothing. `body` must be `#[inline(always)]`.
///
/// # Safety
/// The machine must have the instruction set.
#[inline(always)]
pub(super) unsafe fn for_each_tile<L: Lanes, const ROWS: usize>(
    job: &Job,
    rows: &[Row],
    body: impl Fn(&Job, &[Row; ROWS]),
) {
    // SAFETY: the caller's promise.
    unsafe {
        L::enter(
            #[inline(always)]
            move || {
                // A copy, which the compiler knows that no store changes.
                let job = *job;
                for tile in rows.as_chunks::<ROWS>().0 {
                    body(&job, tile);
                }
            },
        )
    }
}

#[inline(always)]
unsafe fn add_segment<L: Lanes, const ROWS: usize, const VECTORS: usize>(
    sums: &mut [[L::Vector; VECTORS]; ROWS],
    job: &Job,
    tile: &[Row; ROWS],
    segment: &Segment,
    prefetcher: &mut Prefetcher,
) {
    let mut lhs = job.lhs.wrapping_offset(segment.lhs);
    let mut rhs = job.rhs;
    rhs.start = rhs.start.wrapping_offset(segment.depth as isize * rhs.row_step);
    // A tile three vectors wide needs every register, and spills if it is unrolled.
    let unroll = if L::UNROLLS && VECTORS != 3 { UNROLL } else { 1 };
    for _ in 0..segment.len / unroll {
        prefetch(prefetcher.address);
        if VECTORS >= 4 {
            prefetch(prefetcher.address.wrapping_offset(prefetcher.second_panel));
        }
        // A loop that is not unrolled prefetches more often, and so in shorter steps.
        let step = prefetcher.step.div_ceil(UNROLL / unroll);
        prefetcher.address = prefetcher.address.wrapping_add(step);
        for _ in 0..unroll {
            // SAFETY: this step is within the segment.
            unsafe { add_step::<L, ROWS, VECTORS>(sums, tile, &mut lhs, &mut rhs) };
        }
    }
    for _ in 0..segment.len % unroll {
        // SAFETY: this step is within the segment.
        unsafe { add_step::<L, ROWS, VECTORS>(sums, tile, &mut lhs, &mut rhs) };
    }
}

/// Adds the outer product of one step of the depth, and moves to the next.
#[inline(always)]
unsafe fn add_step<L: Lanes, const ROWS: usize, const VECTORS: usize>(
    sums: &mut [[L::Vector; VECTORS]; ROWS],
    tile: &[Row; ROWS],
    lhs: &mut *const u8,
    rhs: &mut Panels,
) {
    let vector = |v: usize| {
        rhs.start.wrapping_offset((v / 2) as isize * rhs.panel_step).wrapping_add(v % 2 * L::BYTES)
    };
    // SAFETY: the caller's promise.
    unsafe {
        // The loops are nested so that the shorter side of the tile stays in registers.
        if ROWS >= VECTORS {
            let mut right = [L::load(vector(0)); VECTORS];
            for (v, right) in right.iter_mut().enumerate().skip(1) {
                *right = L::load(vector(v));
            }
            for (row, sums) in tile.iter().zip(sums) {
                let left = L::splat(lhs.wrapping_offset(row.lhs));
                for (sum, &right) in sums.iter_mut().zip(&right) {
                    *sum = L::mul_add(left, right, *sum);
                }
            }
        } else {
            for v in 0..VECTORS {
                let right = L::load(vector(v));
                for (row, sums) in tile.iter().zip(&mut *sums) {
                    sums[v] = L::mul_add(L::splat(lhs.wrapping_offset(row.lhs)), right, sums[v]);
                }
            }
        }
    }
    *lhs = lhs.wrapping_add(L::UNIT);
    rhs.start = rhs.start.wrapping_offset(rhs.row_step);
}

/// Writes the sums to the output, or adds them to it.
#[inline(always)]
pub(super) unsafe fn write_tile<L: Lanes, const ROWS: usize, const VECTORS: usize>(
    sums: [[L::Vector; VECTORS]; ROWS],
    job: &Job,
    tile: &[Row; ROWS],
) {
    // SAFETY: the caller's promise; only `job.columns` elements of each row are touched.
    unsafe {
        if job.columns < VECTORS * L::LEN {
            // Only this copy has its address taken, so the sums themselves stay in registers.
            let mut spilled = MaybeUninit::<[[L::Vector; VECTORS]; ROWS]>::uninit();
            spilled.write(sums);
            let in_last_vector = job.columns - (VECTORS - 1) * L::LEN;
            for (row, sums) in tile.iter().zip(spilled.assume_init_ref()) {
                let to = job.output.offset(row.output);
                write_partial::<L>(to, sums, in_last_vector, job.accumulate);
            }
        } else if job.accumulate {
            for (row, sums) in tile.iter().zip(&sums) {
                let to = job.output.offset(row.output);
                for (v, &sum) in sums.iter().enumerate() {
                    L::store(to.add(v * L::BYTES), L::add(sum, L::load(to.add(v * L::BYTES))));
                }
            }
        } else {
            for (row, sums) in tile.iter().zip(&sums) {
                let to = job.output.offset(row.output);
                for (v, &sum) in sums.iter().enumerate() {
                    L::store(to.add(v * L::BYTES), sum);
                }
            }
        }
    }
}

/// Writes or adds `sums`, but only the first `len` units of the last.
#[inline(always)]
unsafe fn write_partial<L: Lanes>(to: *mut u8, sums: &[L::Vector], len: usize, accumulate: bool) {
    let (&last, whole) = sums.split_last().expect("a tile has a vector");
    // SAFETY: the caller's promise.
    unsafe {
        for (v, &sum) in whole.iter().enumerate() {
            let to = to.add(v * L::BYTES);
            L::store(to, if accumulate { L::add(sum, L::load(to)) } else { sum });
        }
        let to = to.add(whole.len() * L::BYTES);
        let last = if accumulate { L::add(last, L::load_first(to, len)) } else { last };
        L::store_first(to, last, len);
    }
}
