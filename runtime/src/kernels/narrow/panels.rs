//! Narrow weights, their scales and their zero points, each packed in panels two vectors wide.
//!
//! A panel of weights is a list of *steps* of eight rows. Levels and zero points are made unsigned.
//!
//! | format | a step is |
//! | --- | --- |
//! | `f16`, `bf16` | eight rows |
//! | bytes | two rows of quads |
//! | nibbles | one row of quads, whose low nibbles are the first four rows and high ones the rest |
//!
//! A panel of scales or of zero points has a row for each block, or one for all. So one panel may
//! serve all columns.
#![allow(unsafe_code)]

use std::ops::Range;

use arrayvec::ArrayVec;
use tenon_element::ElementType;

use super::{FLOAT, Shape};
use crate::kernels::Error;
use crate::kernels::layout::{checked_size, parts};
use crate::kernels::micro::{QUAD, STEP_ROWS, StridedMatrix, in_each_byte, read_quads};
use crate::kernels::pacer::Pacer;
use crate::simd::{Isa, MAX_LANES, Words, select};
use crate::target::CACHE_LINE;

/// The columns in a panel on this machine.
#[inline]
pub(super) fn panel_width() -> usize {
    select!(S => 2 * S::LANES)
}

/// How packed weights are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    F16,
    Bf16,
    Bytes,
    Nibbles,
}

/// How unpacked levels are stored.
#[derive(Clone, Copy, Debug)]
pub(super) struct Levels {
    bits: u32,
    /// Levels that share an element are consecutive rows, and fill it from its lowest bits.
    per_element: usize,
    /// The bit whose flip makes a level unsigned, if it is not.
    flip: u8,
}

impl Levels {
    pub fn new(element: ElementType, per_element: usize) -> Self {
        let bits = element.bits() / per_element as u32;
        Self { bits, per_element, flip: if element.is_signed() { 1 << (bits - 1) } else { 0 } }
    }

    pub fn format(self) -> Format {
        if self.bits > 4 { Format::Bytes } else { Format::Nibbles }
    }

    fn mask(self) -> u8 {
        u8::MAX >> (8 - self.bits)
    }
}

/// What a matrix holds before it is packed.
#[derive(Clone, Copy, Debug)]
pub(super) enum Content {
    Halves,
    Levels(Levels),
    Scales,
    Zeros(Levels),
}

impl Content {
    pub fn element_size(self) -> usize {
        match self {
            Self::Halves => size_of::<u16>(),
            Self::Levels(_) | Self::Zeros(_) => 1,
            Self::Scales => FLOAT,
        }
    }
}

/// How one matrix is packed.
#[derive(Clone, Copy, Debug)]
pub(super) struct PanelArray {
    content: Content,
    /// Those of the unpacked matrix.
    pub extents: [usize; 2],
    /// A panel's *lines*: its steps of weights, or its rows of scales or zero points.
    lines: usize,
    line_bytes: usize,
    /// A multiple of [`CACHE_LINE`].
    pub bytes: usize,
}

impl PanelArray {
    pub fn new(content: Content, extents: [usize; 2]) -> Result<Self, Error> {
        let [rows, columns] = extents;
        let (lines, column_bytes) = match content {
            Content::Halves => (rows.div_ceil(STEP_ROWS), STEP_ROWS * size_of::<u16>()),
            Content::Levels(levels) => {
                let quads = if levels.format() == Format::Bytes { 2 } else { 1 };
                (rows.div_ceil(STEP_ROWS / levels.per_element), quads * QUAD)
            }
            Content::Scales | Content::Zeros(_) => (rows, content.element_size()),
        };
        let width = panel_width();
        let line_bytes = width * column_bytes;
        let bytes = checked_size([columns.div_ceil(width), lines, line_bytes])?;
        Ok(Self { content, extents, lines, line_bytes, bytes: bytes.next_multiple_of(CACHE_LINE) })
    }

    /// Whether it has all that a product reads.
    pub fn covers(&self, shape: &Shape) -> bool {
        let (lines, broadcasts) = match self.content {
            Content::Halves | Content::Levels(_) => (shape.depth.div_ceil(STEP_ROWS), false),
            Content::Scales | Content::Zeros(_) => (shape.depth.div_ceil(shape.block_size), true),
        };
        let has_lines = self.lines >= lines || broadcasts && self.lines == 1;
        has_lines && (self.extents[1] == shape.columns || self.repeats_a_column())
    }

    /// Whether its one column stands for all.
    fn repeats_a_column(&self) -> bool {
        matches!(self.content, Content::Scales | Content::Zeros(_)) && self.extents[1] == 1
    }

    /// The array, packed at `start`.
    pub fn at(&self, start: *const u8) -> Lines {
        let column_step = self.lines * self.line_bytes / panel_width();
        Lines {
            start,
            line_step: if self.lines == 1 { 0 } else { self.line_bytes },
            column_step: if self.repeats_a_column() { 0 } else { column_step },
        }
    }

    /// # Safety
    /// `from` must be valid and have the array's extents, and `self.bytes` be writable at `to`.
    pub unsafe fn pack(
        &self,
        mut from: StridedMatrix,
        to: *mut u8,
        pacer: &mut Pacer,
    ) -> Result<(), Error> {
        if self.repeats_a_column() {
            from = StridedMatrix { columns: panel_width(), column_step: 0, ..from };
        }
        // SAFETY: the caller's promise, and the instruction set is the machine's.
        unsafe {
            select!(S => S::assume().vectorize(
                #[inline(always)]
                || self.pack_panels(S::assume(), from, to, pacer)
            ))
        }
    }

    #[inline(always)]
    unsafe fn pack_panels<S: Isa>(
        &self,
        simd: S,
        from: StridedMatrix,
        mut to: *mut u8,
        pacer: &mut Pacer,
    ) -> Result<(), Error> {
        let width = 2 * S::LANES;
        // With no lines, there may be any number of columns and nothing to pack.
        for columns in parts(0..from.columns, width).take_while(|_| self.lines > 0) {
            let panel =
                StridedMatrix { start: from.at(0, columns.start), columns: columns.len(), ..from };
            for line in 0..self.lines {
                pacer.spend(self.line_bytes)?;
                // SAFETY: that of `pack`; each arm writes one line.
                unsafe {
                    match self.content {
                        Content::Halves => {
                            for row in 0..STEP_ROWS {
                                let to = to.cast::<u16>().add(row * width);
                                copy_row(&panel, line * STEP_ROWS + row, to, width, |half| half);
                            }
                        }
                        Content::Levels(levels) => pack_levels(simd, levels, &panel, line, to),
                        Content::Scales => {
                            copy_row(&panel, line, to.cast::<u32>(), width, |bits| bits)
                        }
                        Content::Zeros(levels) => {
                            let unsigned = |zero: u8| (zero & levels.mask()) ^ levels.flip;
                            copy_row(&panel, line, to, width, unsigned);
                        }
                    }
                    to = to.add(self.line_bytes);
                }
            }
        }
        Ok(())
    }
}

/// Writes `width` elements: a row of a panel, if it has that, and then zeros.
#[inline(always)]
unsafe fn copy_row<T: Copy + Default>(
    panel: &StridedMatrix,
    row: usize,
    to: *mut T,
    width: usize,
    convert: impl Fn(T) -> T,
) {
    let columns = if row < panel.rows { panel.columns } else { 0 };
    // SAFETY: the caller names a valid panel and room for the row.
    unsafe {
        // With a literal length and step, the compiler moves whole vectors.
        if columns == width && panel.column_step == size_of::<T>() as isize {
            let from = panel.at(row, 0).cast::<T>();
            for column in 0..width {
                to.add(column).write(convert(from.add(column).read_unaligned()));
            }
            return;
        }
        for column in 0..columns {
            to.add(column).write(convert(panel.get(row, column)));
        }
        to.add(columns).write_bytes(0, width - columns);
    }
}

/// Writes one step of a panel of levels.
#[inline(always)]
unsafe fn pack_levels<S: Isa>(
    simd: S,
    levels: Levels,
    panel: &StridedMatrix,
    step: usize,
    to: *mut u8,
) {
    let rows_in_step = STEP_ROWS / levels.per_element;
    let rows = step * rows_in_step..panel.rows.min((step + 1) * rows_in_step);
    let mut quads = [[0; 2 * MAX_LANES]; 2];
    for (rows, quads) in parts(rows, QUAD).zip(&mut quads) {
        let rows: ArrayVec<_, QUAD> = rows.map(|row| panel.at(row, 0)).collect();
        // SAFETY: these are rows of a valid panel.
        unsafe { read_quads(&rows, panel.column_step, levels.flip, &mut quads[..panel.columns]) };
    }
    for column in [0, S::LANES] {
        // SAFETY: both rows have two vectors, and the caller has room for a step.
        unsafe {
            let first = Words::load(simd, quads[0][column..].as_ptr().cast());
            let second = Words::load(simd, quads[1][column..].as_ptr().cast());
            let to = to.add(column * QUAD);
            if levels.format() == Format::Bytes {
                first.store(to);
                second.store(to.add(2 * S::LANES * QUAD));
            } else if levels.per_element == 1 {
                let mask = in_each_byte(levels.mask());
                ((first & mask) | ((second & mask) << 4)).store(to);
            } else {
                // The word has all eight levels, in order.
                let mut nibbles = Words::splat(simd, 0);
                for row in 0..STEP_ROWS {
                    let level = (first >> (levels.bits * row as u32)) & u32::from(levels.mask());
                    nibbles = nibbles | (level << nibble_shift(row));
                }
                nibbles.store(to);
            }
        }
    }
}

/// Where a row of a step lies in a word of nibbles.
#[inline(always)]
pub(super) fn nibble_shift(row: usize) -> u32 {
    (8 * (row % QUAD) + 4 * (row / QUAD)) as u32
}

/// A packed array, from one of its panels on. Steps are in bytes.
#[derive(Clone, Copy)]
pub(super) struct Lines {
    start: *const u8,
    line_step: usize,
    column_step: usize,
}

impl Lines {
    /// What weights without scales and zero points have for those.
    const NONE: Self = Self { start: std::ptr::null(), line_step: 0, column_step: 0 };

    /// A line of its first panel.
    #[inline(always)]
    pub fn line(&self, line: usize) -> *const u8 {
        self.start.wrapping_add(line * self.line_step)
    }

    #[inline]
    fn starting_at(self, column: usize) -> Self {
        Self { start: self.start.wrapping_add(column * self.column_step), ..self }
    }
}

/// All that the weights of a run are read from, from one panel on.
#[derive(Clone, Copy)]
pub(super) struct Panels {
    pub weights: Lines,
    pub scales: Lines,
    pub zeros: Lines,
    /// The rows in a block. It is a multiple of a step.
    pub block_size: usize,
}

// SAFETY: packed arrays are only read.
unsafe impl Sync for Panels {}

impl Panels {
    /// `arrays` are the weights, and then any scales and zero points.
    pub fn new(arrays: &[Lines], block_size: usize) -> Self {
        let array = |index: usize| arrays.get(index).copied().unwrap_or(Lines::NONE);
        Self { weights: array(0), scales: array(1), zeros: array(2), block_size }
    }

    /// The same from the panel that starts with `column` on.
    #[inline]
    pub fn panel(&self, column: usize) -> Self {
        Self {
            weights: self.weights.starting_at(column),
            scales: self.scales.starting_at(column),
            zeros: self.zeros.starting_at(column),
            block_size: self.block_size,
        }
    }

    /// Of the bytes of the two panels of weights from `column` on, the part that is in proportion
    /// to some rows.
    pub fn share_of_strip(&self, column: usize, rows: &Range<usize>) -> (*const u8, usize) {
        let weights = self.weights.starting_at(column);
        let start = weights.line(2 * rows.start / STEP_ROWS);
        (start, 2 * rows.len() / STEP_ROWS * weights.line_step)
    }
}
