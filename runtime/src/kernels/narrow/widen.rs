//! Turns a panel of narrow weights into `f32`, exactly as `(level - zero) * scale` rounds.
#![allow(unsafe_code)]

use std::ops::Range;

use super::panels::{Format, Panels, nibble_shift};
use super::{FLOAT, OutputRow};
use crate::kernels::micro::{QUAD, STEP_ROWS};
use crate::simd::{Floats, Isa, Real, Words, prefetch, select};
use crate::target::CACHE_LINE;

/// How far ahead of its reads a stream of weights is fetched. The machine's own prefetcher stops
/// at the end of each page.
pub(super) const PREFETCH_BYTES: usize = 2048;

/// The routines for one format on this machine. Each takes a valid panel, and rows of it that start
/// a step.
#[derive(Clone, Copy, Debug)]
pub(super) struct Widener {
    /// Writes those rows as a panel of `f32`.
    pub widen: unsafe fn(&Panels, Range<usize>, *mut u8),
    /// Multiplies those elements of a row of `f32` by them. Unless they are its first, the sums
    /// are added to the output.
    pub multiply_row: unsafe fn(&Panels, Range<usize>, *const u8, OutputRow),
}

impl Widener {
    pub fn new(format: Format) -> Self {
        select!(S => match format {
            Format::F16 => Self::of::<S, F16>(),
            Format::Bf16 => Self::of::<S, Bf16>(),
            Format::Bytes => Self::of::<S, Bytes>(),
            Format::Nibbles => Self::of::<S, Nibbles>(),
        })
    }

    fn of<S: Isa, R: Reader>() -> Self {
        Self { widen: widen::<S, R>, multiply_row: multiply_row::<S, R> }
    }
}

/// Reads one [`Format`].
trait Reader {
    /// The bytes that a column has in a step.
    const STEP_BYTES: usize;
    /// Whether it holds levels, which have scales and zero points.
    const HAS_LEVELS: bool;

    /// One row of a step, from the first column of either vector.
    unsafe fn read<S: Isa>(simd: S, step: *const u8, row: usize, column: usize) -> Floats<S>;
}

struct F16;
struct Bf16;
struct Bytes;
struct Nibbles;

/// Where an element of a step of `f16` or `bf16` is.
#[inline(always)]
fn half_at<S: Isa>(step: *const u8, row: usize, column: usize) -> *const u8 {
    step.wrapping_add((row * 2 * S::LANES + column) * size_of::<u16>())
}

impl Reader for F16 {
    const STEP_BYTES: usize = STEP_ROWS * size_of::<u16>();
    const HAS_LEVELS: bool = false;

    #[inline(always)]
    unsafe fn read<S: Isa>(simd: S, step: *const u8, row: usize, column: usize) -> Floats<S> {
        // SAFETY: the caller names a valid step.
        unsafe { Floats::load_f16(simd, half_at::<S>(step, row, column)) }
    }
}

impl Reader for Bf16 {
    const STEP_BYTES: usize = STEP_ROWS * size_of::<u16>();
    const HAS_LEVELS: bool = false;

    #[inline(always)]
    unsafe fn read<S: Isa>(simd: S, step: *const u8, row: usize, column: usize) -> Floats<S> {
        // SAFETY: the caller names a valid step.
        let halves = unsafe { Words::load_halves(simd, half_at::<S>(step, row, column)) };
        Floats::from_bits(halves << 16)
    }
}

impl Reader for Bytes {
    const STEP_BYTES: usize = 2 * QUAD;
    const HAS_LEVELS: bool = true;

    #[inline(always)]
    unsafe fn read<S: Isa>(simd: S, step: *const u8, row: usize, column: usize) -> Floats<S> {
        let offset = (row / QUAD * 2 * S::LANES + column) * QUAD;
        // SAFETY: the caller names a valid step.
        let quads = unsafe { Words::load(simd, step.add(offset)) };
        Floats::from_signed((quads >> (8 * (row % QUAD) as u32)) & 0xff)
    }
}

impl Reader for Nibbles {
    const STEP_BYTES: usize = QUAD;
    const HAS_LEVELS: bool = true;

    #[inline(always)]
    unsafe fn read<S: Isa>(simd: S, step: *const u8, row: usize, column: usize) -> Floats<S> {
        // SAFETY: the caller names a valid step.
        let nibbles = unsafe { Words::load(simd, step.add(column * QUAD)) };
        Floats::from_signed((nibbles >> nibble_shift(row)) & 0xf)
    }
}

unsafe fn widen<S: Isa, R: Reader>(panel: &Panels, rows: Range<usize>, mut to: *mut u8) {
    // SAFETY: the caller's promise, and `select!` has named `S`.
    unsafe {
        let simd = S::assume();
        simd.vectorize(
            #[inline(always)]
            move || {
                for_each_row::<S, R>(
                    simd,
                    panel,
                    rows,
                    #[inline(always)]
                    |_, weights| {
                        for vector in weights {
                            vector.store(to);
                            to = to.add(S::LANES * FLOAT);
                        }
                    },
                )
            },
        )
    }
}

unsafe fn multiply_row<S: Isa, R: Reader>(
    panel: &Panels,
    rows: Range<usize>,
    lhs: *const u8,
    to: OutputRow,
) {
    // SAFETY: the caller's promise, and `select!` has named `S`.
    unsafe {
        let simd = S::assume();
        simd.vectorize(
            #[inline(always)]
            move || {
                // Two sets of sums take turns, so that an addition need not wait for the last.
                let mut due = [Floats::splat(simd, 0.0); 2];
                let mut waiting = due;
                for_each_row::<S, R>(
                    simd,
                    panel,
                    rows.clone(),
                    #[inline(always)]
                    |row, weights| {
                        let factor = lhs.cast::<f32>().add(row).read_unaligned();
                        for (sum, weights) in due.iter_mut().zip(weights) {
                            *sum = weights.mul_add(factor, *sum);
                        }
                        std::mem::swap(&mut due, &mut waiting);
                    },
                );
                to.write([due[0] + waiting[0], due[1] + waiting[1]], rows.start > 0);
            },
        )
    }
}

/// Calls `visit` with the number and the weights of each row.
#[inline(always)]
unsafe fn for_each_row<S: Isa, R: Reader>(
    simd: S,
    panel: &Panels,
    rows: Range<usize>,
    mut visit: impl FnMut(usize, [Floats<S>; 2]),
) {
    let step_bytes = 2 * S::LANES * R::STEP_BYTES;
    let mut step = panel.weights.line(rows.start / STEP_ROWS);
    let mut block = rows.start / panel.block_size;
    let mut first = rows.start;
    while first < rows.end {
        let end = rows.end.min((block + 1) * panel.block_size);
        // SAFETY: the caller names rows of a valid panel.
        unsafe {
            let parameters = Parameters::read::<R>(simd, panel, block);
            while end - first >= STEP_ROWS {
                for offset in (0..step_bytes).step_by(CACHE_LINE) {
                    prefetch(step.wrapping_add(PREFETCH_BYTES + offset));
                }
                for row in 0..STEP_ROWS {
                    visit(first + row, parameters.weights::<R>(step, row));
                }
                first += STEP_ROWS;
                step = step.add(step_bytes);
            }
            // Only the last block can end inside a step.
            for row in 0..end - first {
                visit(first + row, parameters.weights::<R>(step, row));
            }
        }
        first = end;
        block += 1;
    }
}

/// The scales and the zero points of one block of a panel.
struct Parameters<S: Isa> {
    scales: [Floats<S>; 2],
    zeros: [Floats<S>; 2],
}

impl<S: Isa> Parameters<S> {
    #[inline(always)]
    unsafe fn read<R: Reader>(simd: S, panel: &Panels, block: usize) -> Self {
        let mut scales = [Floats::splat(simd, 1.0); 2];
        let mut zeros = [Floats::splat(simd, 0.0); 2];
        for vector in (0..2).filter(|_| R::HAS_LEVELS) {
            let column = vector * S::LANES;
            // SAFETY: the caller names a block of a valid panel.
            unsafe {
                scales[vector] = Floats::load(simd, panel.scales.line(block).add(column * FLOAT));
                let bytes = Words::load_bytes(simd, panel.zeros.line(block).add(column));
                zeros[vector] = Floats::from_signed(bytes);
            }
        }
        Self { scales, zeros }
    }

    /// The weights in one row of a step of the block.
    #[inline(always)]
    unsafe fn weights<R: Reader>(&self, step: *const u8, row: usize) -> [Floats<S>; 2] {
        let mut weights = self.zeros;
        for (vector, weights) in weights.iter_mut().enumerate() {
            // SAFETY: the caller names a valid step.
            *weights = unsafe { R::read(weights.simd(), step, row, vector * S::LANES) };
            if R::HAS_LEVELS {
                *weights = (*weights - self.zeros[vector]) * self.scales[vector];
            }
        }
        weights
    }
}
