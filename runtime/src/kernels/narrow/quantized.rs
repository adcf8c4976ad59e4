//! Multiplies in integers. Each block of a row first becomes signed bytes `q`, with a scale that
//! makes its largest magnitude 127. A block then adds
//!
//! ```text
//! (Σ level q  -  zero Σ q)  *  (the weights' scale  *  the row's scale)
//! ```
#![allow(unsafe_code)]

use std::ops::Range;

use super::panels::{Format, Panels, panel_width};
use super::widen::PREFETCH_BYTES;
use super::{FLOAT, LHS, OutputRow, Shape};
use crate::kernels::Error;
use crate::kernels::layout::{checked_size, parts};
use crate::kernels::micro::{QUAD, STEP_ROWS, in_each_byte};
use crate::kernels::plan::Run;
use crate::simd::{Dot, Floats, Isa, Real, Words, prefetch, select, select_dot};
use crate::target::CACHE_LINE;
use crate::threads::part;

/// About how many times as quick this is as a product in `f32`.
pub(super) const SPEED_UP: u64 = 3;
/// The largest magnitude of a quantised element.
const MAX_LEVEL: f32 = 127.0;
/// The elements that one task quantises, unless a single row has more.
const ELEMENTS_PER_TASK: usize = 8 << 10;

/// What a quantised block has before its bytes.
#[derive(Clone, Copy)]
#[repr(C)]
struct Header {
    scale: f32,
    /// `Σ q` as an `i16`, in the low half.
    sum: u32,
}

const HEADER_BYTES: usize = size_of::<Header>();

/// The rows of a product, as each run quantises them into its shared scratch. A row is a list of
/// blocks, the last of which is filled with zeros.
#[derive(Debug)]
pub(super) struct QuantizedRows {
    /// Its blocks are whole vectors, and short enough for `Σ q` to fit an `i16`.
    shape: Shape,
    /// Where the rows start in the scratch, and the bytes between them.
    offset: usize,
    pitch: usize,
    multiply_strip: unsafe fn(&Strip),
}

/// Some quantised rows by one panel.
struct Strip<'a> {
    shape: &'a Shape,
    lhs: *const u8,
    pitch: usize,
    rows: usize,
    panel: Panels,
    /// The first row's.
    output: OutputRow,
}

impl QuantizedRows {
    pub fn new(shape: &Shape, format: Format, offset: usize) -> Result<Self, Error> {
        let blocks = shape.depth.div_ceil(shape.block_size);
        let pitch = checked_size([blocks, HEADER_BYTES + shape.block_size])?;
        checked_size([shape.rows, pitch])?;
        let multiply_strip = if format == Format::Nibbles {
            // Four products of a nibble fit 16 bits with room to spare.
            select_dot!(D for Quad => multiply_strip::<D, true> as unsafe fn(&Strip))
        } else {
            select_dot!(D for One => multiply_strip::<D, false> as unsafe fn(&Strip))
        };
        Ok(Self { shape: *shape, offset, pitch, multiply_strip })
    }

    pub fn scratch_bytes(&self) -> usize {
        (self.shape.rows * self.pitch).next_multiple_of(CACHE_LINE)
    }

    fn row(&self, run: &Run, row: usize) -> *mut u8 {
        run.shared_scratch.wrapping_add(self.offset + row * self.pitch)
    }

    /// The run must meet the plan's needs.
    pub fn quantize(&self, run: &Run) -> Result<(), Error> {
        let Shape { rows, depth, block_size, .. } = self.shape;
        let rows_per_task = ELEMENTS_PER_TASK.div_ceil(depth.max(1));
        run.for_each(rows.div_ceil(rows_per_task), &|_, task| {
            for row in part(rows, rows_per_task, task) {
                let from = run.input(LHS).wrapping_add(row * depth * FLOAT);
                // SAFETY: the input and the scratch have this row, which no other task has. The
                // instruction set is the machine's.
                unsafe {
                    select!(S => S::assume().vectorize(
                        #[inline(always)]
                        || quantize_row(S::assume(), from, depth, block_size, self.row(run, row))
                    ));
                }
            }
            Ok(())
        })
    }

    /// # Safety
    /// The run must meet the plan's needs and have quantised its rows. The block must be one of the
    /// plan's grid that no other worker has.
    pub unsafe fn multiply(
        &self,
        run: &Run,
        panels: &Panels,
        [rows, columns]: [Range<usize>; 2],
    ) -> Result<(), Error> {
        let pacer = &mut run.pacer();
        for panel in parts(columns, panel_width()) {
            pacer.spend(rows.len() * panel.len() * self.shape.depth)?;
            let corner = rows.start * self.shape.columns + panel.start;
            let strip = Strip {
                shape: &self.shape,
                lhs: self.row(run, rows.start),
                pitch: self.pitch,
                rows: rows.len(),
                panel: panels.panel(panel.start),
                output: OutputRow {
                    start: run.output.wrapping_add(corner * FLOAT),
                    len: panel.len(),
                },
            };
            // SAFETY: the caller's promise.
            unsafe { (self.multiply_strip)(&strip) };
        }
        Ok(())
    }
}

#[inline(always)]
unsafe fn quantize_row<S: Isa>(
    simd: S,
    from: *const u8,
    depth: usize,
    block_size: usize,
    mut to: *mut u8,
) {
    /// Adding this to a small number rounds it to an integer, which is left in the low bits of the
    /// sum.
    const ROUNDER: f32 = 12_582_912.0;

    for first in (0..depth).step_by(block_size) {
        let vectors = (first..first + block_size).step_by(S::LANES);
        let mut largest = Floats::splat(simd, 0.0);
        let mut is_finite = largest.is_finite();
        for at in vectors.clone() {
            // SAFETY: the caller names a valid row.
            let elements = unsafe { load_padded(simd, from, at, depth) };
            largest = largest.max(elements.abs());
            is_finite = is_finite & elements.is_finite();
        }
        let largest = largest.reduce_max();
        // A block that is too small to invert counts as zeros.
        let inverse =
            Some(MAX_LEVEL / largest).filter(|inverse| inverse.is_finite()).unwrap_or(0.0);

        let mut sums = Floats::splat(simd, 0.0);
        for at in vectors {
            // SAFETY: the caller names a valid row, and room for its blocks.
            unsafe {
                let rounded = load_padded(simd, from, at, depth) * inverse + ROUNDER;
                rounded.to_bits().store_bytes(to.add(HEADER_BYTES + at - first));
                sums += rounded - ROUNDER;
            }
        }
        let header = Header {
            scale: if is_finite.all() { largest / MAX_LEVEL } else { f32::NAN },
            sum: (sums.reduce_sum() + ROUNDER).to_bits() & 0xffff,
        };
        // SAFETY: as above.
        unsafe {
            to.cast::<Header>().write_unaligned(header);
            to = to.add(HEADER_BYTES + block_size);
        }
    }
}

/// A vector of a row of `len` floats, with zeros past its end.
#[inline(always)]
unsafe fn load_padded<S: Isa>(simd: S, row: *const u8, at: usize, len: usize) -> Floats<S> {
    // SAFETY: the caller names a valid row, and nothing past it is read.
    unsafe {
        if at + S::LANES <= len {
            Floats::load(simd, row.add(at * FLOAT))
        } else if at < len {
            Floats::load_first(simd, row.add(at * FLOAT), len - at)
        } else {
            Floats::splat(simd, 0.0)
        }
    }
}

unsafe fn multiply_strip<D: Dot, const NIBBLES: bool>(strip: &Strip) {
    // SAFETY: the caller's promise, and `select_dot!` has named `D`.
    unsafe {
        let dot = D::assume();
        dot.vectorize(
            #[inline(always)]
            move || {
                // Each element of a tile has a sum of integers and one of floats.
                let mut row = 0;
                if const { D::Isa::REGISTERS > 16 } {
                    row = tiles::<D, NIBBLES, 6>(dot, strip, row);
                }
                row = tiles::<D, NIBBLES, 3>(dot, strip, row);
                tiles::<D, NIBBLES, 1>(dot, strip, row);
            },
        )
    }
}

/// Computes as many tiles as fit the strip from `row` on, and gives the row after them.
#[inline(always)]
unsafe fn tiles<D: Dot, const NIBBLES: bool, const ROWS: usize>(
    dot: D,
    strip: &Strip,
    mut row: usize,
) -> usize {
    let Strip { shape, pitch, panel, .. } = *strip;
    let simd = dot.simd();
    let lanes = D::Isa::LANES;
    while strip.rows - row >= ROWS {
        let mut totals = [[Floats::splat(simd, 0.0); 2]; ROWS];
        let mut lhs = strip.lhs.wrapping_add(row * pitch);
        let mut levels = panel.weights.line(0);
        let mut block = 0;
        let mut steps_left = shape.depth.div_ceil(STEP_ROWS);
        while steps_left > 0 {
            let steps = steps_left.min(shape.block_size / STEP_ROWS);
            // SAFETY: the caller's promise; the tile is within the strip.
            unsafe {
                let mut sums = [[Words::splat(simd, 0); 2]; ROWS];
                for vector in 0..2 {
                    let zeros =
                        Words::load_bytes(simd, panel.zeros.line(block).add(vector * lanes));
                    let factors = Words::splat(simd, D::OFFSET.into()) - zeros;
                    for (index, sums) in sums.iter_mut().enumerate() {
                        let header = lhs.add(index * pitch).cast::<Header>();
                        let row_sum = Words::splat_at(simd, (&raw const (*header).sum).cast());
                        sums[vector] = factors.half_products(row_sum);
                    }
                }
                for step in 0..steps {
                    let bytes = lhs.add(HEADER_BYTES + step * STEP_ROWS);
                    levels = add_step::<D, NIBBLES, ROWS>(dot, &mut sums, levels, bytes, pitch);
                }
                let scales = panel.scales.line(block);
                prefetch(scales.wrapping_add(PREFETCH_BYTES / 2));
                prefetch(scales.wrapping_add(PREFETCH_BYTES / 2 + lanes * FLOAT));
                for (index, (totals, sums)) in totals.iter_mut().zip(sums).enumerate() {
                    let row_scale = lhs.add(index * pitch).cast::<Header>().read_unaligned().scale;
                    for vector in 0..2 {
                        let scale =
                            Floats::load(simd, scales.add(vector * lanes * FLOAT)) * row_scale;
                        totals[vector] =
                            Floats::from_signed(sums[vector]).mul_add(scale, totals[vector]);
                    }
                }
                lhs = lhs.add(HEADER_BYTES + shape.block_size);
            }
            steps_left -= steps;
            block += 1;
        }
        for (index, totals) in totals.into_iter().enumerate() {
            let start = strip.output.start.wrapping_add((row + index) * shape.columns * FLOAT);
            // SAFETY: the caller's promise.
            unsafe { OutputRow { start, ..strip.output }.write(totals, false) };
        }
        row += ROWS;
    }
    row
}

/// Adds the products of one step of levels with eight bytes of each row, and gives the next step.
#[inline(always)]
unsafe fn add_step<D: Dot, const NIBBLES: bool, const ROWS: usize>(
    dot: D,
    sums: &mut [[Words<D::Isa>; 2]; ROWS],
    step: *const u8,
    lhs: *const u8,
    pitch: usize,
) -> *const u8 {
    let simd = dot.simd();
    let vector_bytes = D::Isa::LANES * QUAD;
    let step_bytes = if NIBBLES { 2 } else { 4 } * vector_bytes;
    // Several rows find the panel in cache, but for the first tile.
    for offset in (0..step_bytes).step_by(CACHE_LINE) {
        prefetch(step.wrapping_add(PREFETCH_BYTES + offset));
    }
    // SAFETY: the caller names a valid step, and bytes of valid rows.
    unsafe {
        let mut levels = [[Words::splat(simd, 0); 2]; 2];
        for (vector, quads) in levels.iter_mut().enumerate() {
            let first = Words::load(simd, step.add(vector * vector_bytes));
            *quads = if NIBBLES {
                [first & in_each_byte(0xf), (first >> 4) & in_each_byte(0xf)]
            } else {
                [first, Words::load(simd, step.add((2 + vector) * vector_bytes))]
            };
            for quad in quads {
                *quad = *quad ^ in_each_byte(D::OFFSET);
            }
        }
        for (index, sums) in sums.iter_mut().enumerate() {
            let bytes = lhs.add(index * pitch);
            let quads = [Words::splat_at(simd, bytes), Words::splat_at(simd, bytes.add(QUAD))];
            for (sum, levels) in sums.iter_mut().zip(levels) {
                *sum = dot.add_products(*sum, levels, quads);
            }
        }
    }
    step.wrapping_add(step_bytes)
}
