//! The register kernels under every product and convolution.
//!
//! A row of the left operand may start anywhere, and is read as a list of contiguous segments that
//! all rows share. That describes a matrix row as well as the window of a convolution, so neither
//! is ever copied. The order in which an element's sum is taken does not depend on the shape of the
//! tile that holds it.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use fearless_simd::prelude::*;

use super::lanes::Lanes;
use crate::kernels::plan::LINE;
use crate::simd::{self, Isa, prefetch};

/// Where a row starts, in bytes from [`Job::lhs`] and [`Job::output`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Row {
    pub lhs: isize,
    pub output: isize,
}

/// `len` units at `lhs` bytes into each row, which meet the rows of the right operand from `depth`
/// on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Segment {
    pub lhs: isize,
    pub depth: usize,
    pub len: usize,
}

/// A right operand whose vector `v` of row `k` is at `start + k * row_step + v / 2 * panel_step`,
/// and one vector further if `v` is odd. This fits packed panels and a row-major matrix alike. A
/// last, partial vector is readable in full.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Panels {
    pub start: *const u8,
    pub row_step: isize,
    pub panel_step: isize,
}

/// What the rows of a product share.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Job<'a> {
    pub lhs: *const u8,
    pub rhs: Panels,
    pub output: *mut u8,
    pub segments: &'a [Segment],
    pub columns: usize,
    /// Whether to add to the output rather than overwrite it.
    pub accumulate: bool,
}

impl Job<'_> {
    /// The byte offset, within a panel, of the first row that is read.
    #[inline]
    pub fn first_row(&self) -> isize {
        self.segments.first().map_or(0, |segment| segment.depth as isize * self.rhs.row_step)
    }
}

/// What a product fetches while it computes, so that later work does not wait for memory.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Fetch {
    Nothing,
    /// Each panel during the one before it, and during the last as much again at this address.
    Panels(*const u8),
    Bytes(*const u8, usize),
}

/// Memory to fetch on the side: the address moves on by `step` bytes for each [`UNROLL`] units of
/// each tile.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ahead {
    address: *const u8,
    step: usize,
}

impl Ahead {
    /// Fetches nothing new.
    #[inline]
    pub fn idle(job: &Job) -> Self {
        Self { address: job.rhs.start, step: 0 }
    }

    /// Spreads the fetch of `bytes` over tiles that sum `units` in all. It covers what it can at a
    /// line a step.
    #[inline]
    pub fn spread(address: *const u8, bytes: usize, units: usize) -> Self {
        Self { address, step: (bytes * UNROLL).div_ceil(units.max(1)).min(LINE) }
    }
}

const UNROLL: usize = 4;

/// Computes rows whose number is a multiple of the kernel's height. The machine must have the
/// kernel's instruction set, and all that the job and the rows describe must be valid.
pub(crate) type Kernel = unsafe fn(&Job, &[Row], &mut Ahead);

/// Computes tiles of `ROWS` by `VECTORS`, of which the last may be partial.
///
/// # Safety
/// See [`Kernel`].
pub(super) unsafe fn tiles<L: Lanes, const ROWS: usize, const VECTORS: usize>(
    job: &Job,
    rows: &[Row],
    ahead: &mut Ahead,
) {
    // SAFETY: the caller's promise.
    unsafe {
        L::enter(
            #[inline(always)]
            move || {
                let mut fetch = *ahead;
                for tile in rows.as_chunks::<ROWS>().0 {
                    let mut sums = [[L::zero(); VECTORS]; ROWS];
                    for segment in job.segments {
                        add_segment::<L, ROWS, VECTORS>(&mut sums, job, tile, segment, &mut fetch);
                    }
                    write_tile::<L, ROWS, VECTORS>(sums, job, tile);
                }
                *ahead = fetch;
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
    ahead: &mut Ahead,
) {
    let mut lhs = job.lhs.wrapping_offset(segment.lhs);
    let mut rhs = job.rhs;
    rhs.start = rhs.start.wrapping_offset(segment.depth as isize * rhs.row_step);
    // A tile three vectors wide needs every register, and spills if it is unrolled.
    let unroll = if L::UNROLLS && VECTORS != 3 { UNROLL } else { 1 };
    for _ in 0..segment.len / L::STEP / unroll {
        prefetch(ahead.address);
        ahead.address = ahead.address.wrapping_add(ahead.step.div_ceil(UNROLL / unroll / L::STEP));
        for _ in 0..unroll {
            // SAFETY: this step is within the segment.
            unsafe { add_step::<L, ROWS, VECTORS>(sums, tile, &mut lhs, &mut rhs) };
        }
    }
    for _ in 0..segment.len / L::STEP % unroll {
        // SAFETY: this step is within the segment.
        unsafe { add_step::<L, ROWS, VECTORS>(sums, tile, &mut lhs, &mut rhs) };
    }
}

/// Adds the products of one step of each row, and moves to the next.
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
    // SAFETY: the caller's promise. The loops are nested so that the shorter side of the tile stays
    // in registers.
    unsafe {
        if ROWS >= VECTORS {
            let mut right = [L::factor(vector(0), rhs.row_step); VECTORS];
            for (v, right) in right.iter_mut().enumerate().skip(1) {
                *right = L::factor(vector(v), rhs.row_step);
            }
            for (row, sums) in tile.iter().zip(sums) {
                let left = L::splat(lhs.wrapping_offset(row.lhs));
                for (sum, &right) in sums.iter_mut().zip(&right) {
                    *sum = L::mul_add(left, right, *sum);
                }
            }
        } else {
            for v in 0..VECTORS {
                let right = L::factor(vector(v), rhs.row_step);
                for (row, sums) in tile.iter().zip(&mut *sums) {
                    sums[v] = L::mul_add(L::splat(lhs.wrapping_offset(row.lhs)), right, sums[v]);
                }
            }
        }
    }
    *lhs = lhs.wrapping_add(L::STEP * L::UNIT);
    rhs.start = rhs.start.wrapping_offset(L::STEP as isize * rhs.row_step);
}

#[inline(always)]
unsafe fn write_tile<L: Lanes, const ROWS: usize, const VECTORS: usize>(
    sums: [[L::Vector; VECTORS]; ROWS],
    job: &Job,
    tile: &[Row; ROWS],
) {
    // SAFETY: the caller's promise; only `job.columns` elements of each row are touched.
    unsafe {
        if job.columns < VECTORS * L::LEN {
            let mut spilled = MaybeUninit::<[[L::Vector; VECTORS]; ROWS]>::uninit();
            spilled.write(sums);
            for (row, sums) in tile.iter().zip(spilled.assume_init_ref()) {
                write_partial::<L>(
                    job.output.offset(row.output),
                    sums,
                    job.columns * L::UNIT,
                    job.accumulate,
                );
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

/// Writes or adds the first `bytes` of `sums`, which end inside the last vector.
#[inline(always)]
unsafe fn write_partial<L: Lanes>(to: *mut u8, sums: &[L::Vector], bytes: usize, accumulate: bool) {
    let whole = (sums.len() - 1) * L::BYTES;
    // SAFETY: the caller's promise.
    unsafe {
        for (v, &sum) in sums[..sums.len() - 1].iter().enumerate() {
            let to = to.add(v * L::BYTES);
            L::store(to, if accumulate { L::add(sum, L::load(to)) } else { sum });
        }
        let mut last = sums[sums.len() - 1];
        if accumulate {
            let mut old = L::zero();
            copy_short::<L>((&raw mut old).cast(), to.add(whole), bytes - whole);
            last = L::add(last, old);
        }
        copy_short::<L>(to.add(whole), (&raw const last).cast(), bytes - whole);
    }
}

/// Copies less than a vector in pieces of fixed sizes, which is quicker than a call to `memcpy`.
#[inline(always)]
unsafe fn copy_short<L: Lanes>(to: *mut u8, from: *const u8, bytes: usize) {
    let mut done = 0;
    for piece in [32, 16, 8, 4, 2, 1] {
        if (L::UNIT..L::BYTES).contains(&piece) && bytes & piece != 0 {
            // SAFETY: the pieces add up to `bytes`.
            unsafe { to.add(done).copy_from_nonoverlapping(from.add(done), piece) };
            done += piece;
        }
    }
}

/// Computes one `f32` column, which is contiguous at `job.rhs.start`, with vectors that run along
/// the sum.
///
/// # Safety
/// See [`Kernel`].
pub(super) unsafe fn dots<S: Isa, const ROWS: usize>(job: &Job, rows: &[Row], _: &mut Ahead) {
    // SAFETY: the caller's promise.
    unsafe {
        let simd = S::assume();
        simd.vectorize(
            #[inline(always)]
            move || {
                for tile in rows.as_chunks::<ROWS>().0 {
                    let mut sums = [S::f32s::splat(simd, 0.0); ROWS];
                    for segment in job.segments {
                        add_dots(simd, &mut sums, job, tile, segment);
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
unsafe fn add_dots<S: Isa, const ROWS: usize>(
    simd: S,
    sums: &mut [S::f32s; ROWS],
    job: &Job,
    tile: &[Row; ROWS],
    segment: &Segment,
) {
    let lanes = S::f32s::LEN;
    let lhs = job.lhs.wrapping_offset(segment.lhs);
    let rhs = job.rhs.start.wrapping_add(segment.depth * 4);
    let left = |row: &Row, at: usize| lhs.wrapping_add(at * 4).wrapping_offset(row.lhs);
    let lane = S::i32s::from_fn(simd, |lane| lane as i32);
    // SAFETY: every read is within the segment.
    unsafe {
        for at in (0..segment.len / lanes).map(|vector| vector * lanes) {
            let right: S::f32s = simd::load(simd, rhs.add(at * 4));
            for (row, sum) in tile.iter().zip(&mut *sums) {
                *sum = right.mul_add(simd::load::<S, S::f32s>(simd, left(row, at)), *sum);
            }
        }
        if segment.len < lanes {
            for at in 0..segment.len {
                let right = S::f32s::splat(simd, rhs.add(at * 4).cast::<f32>().read_unaligned());
                for (row, sum) in tile.iter().zip(&mut *sums) {
                    let added = right.mul_add(left(row, at).cast::<f32>().read_unaligned(), *sum);
                    *sum = lane.simd_eq(0).select(added, *sum);
                }
            }
        } else if !segment.len.is_multiple_of(lanes) {
            // The last vector overlaps the one before it.
            let at = segment.len - lanes;
            let is_new = lane.simd_ge((lanes - segment.len % lanes) as i32);
            let right: S::f32s = simd::load(simd, rhs.add(at * 4));
            for (row, sum) in tile.iter().zip(&mut *sums) {
                *sum = is_new.select(
                    right.mul_add(simd::load::<S, S::f32s>(simd, left(row, at)), *sum),
                    *sum,
                );
            }
        }
    }
}

/// Computes a depthwise convolution: column `j` of the output sums unit `j` of each segment times
/// column `j` of the right operand, whose rows are contiguous. There must be at least `VECTORS`
/// vectors of columns.
///
/// # Safety
/// See [`Kernel`].
pub(super) unsafe fn channelwise<L: Lanes, const ROWS: usize, const VECTORS: usize>(
    job: &Job,
    rows: &[Row],
    _: &mut Ahead,
) {
    // SAFETY: the caller's promise; the last group of vectors is moved back to end with the row.
    unsafe {
        L::enter(
            #[inline(always)]
            move || {
                let job = *job;
                let bytes = job.columns * L::UNIT;
                let group = VECTORS * L::BYTES;
                for tile in rows.as_chunks::<ROWS>().0 {
                    for at in
                        (0..bytes.div_ceil(group)).map(|index| (index * group).min(bytes - group))
                    {
                        let mut sums = [[L::zero(); VECTORS]; ROWS];
                        for segment in job.segments {
                            let lhs = job.lhs.wrapping_offset(segment.lhs).wrapping_add(at);
                            let rhs = job
                                .rhs
                                .start
                                .offset(segment.depth as isize * job.rhs.row_step)
                                .add(at);
                            for v in 0..VECTORS {
                                let right = L::factor(rhs.add(v * L::BYTES), 0);
                                for (row, sums) in tile.iter().zip(&mut sums) {
                                    let left = L::factor(
                                        lhs.wrapping_offset(row.lhs).add(v * L::BYTES),
                                        0,
                                    );
                                    sums[v] = L::mul_add(left, right, sums[v]);
                                }
                            }
                        }
                        let job =
                            Job { output: job.output.add(at), columns: VECTORS * L::LEN, ..job };
                        write_tile::<L, ROWS, VECTORS>(sums, &job, tile);
                    }
                }
            },
        )
    }
}
