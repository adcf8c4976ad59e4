//! Weights as the microkernels read them: signed bytes, as many as there were.
//!
//! A packed matrix is a list of panels, and then the sum of each column. A panel has a row of quads
//! for each four rows of the matrix. Zeros pad the depth to whole steps, and the last panel to whole
//! vectors. A depthwise matrix has plain rows instead of panels.
#![allow(unsafe_code)]

use std::borrow::Cow;
use std::slice::{from_raw_parts, from_raw_parts_mut};

use arrayvec::ArrayVec;
use bytes::Bytes;

use super::outliers::Outliers;
use super::tile::panel_vectors;
use crate::kernels::layout::{OffsetMap, checked_size, parts};
use crate::kernels::micro::{Buffer, QUAD, STEP_ROWS, read_quads};
use crate::kernels::pacer::Pacer;
use crate::kernels::{Error, Packed};
use crate::simd::{Headroom, Isa, Words, select};
use crate::target::CACHE_LINE;

/// The shape of some matrices of weights, and how they are packed.
#[derive(Clone, Copy, Debug)]
pub(super) struct WeightLayout {
    pub matrices: usize,
    /// A matrix has a row for each tap and input channel. A plain product has one tap.
    taps: usize,
    inputs: usize,
    pub columns: usize,
    /// Whether each column is a group of its own, whose rows are taps.
    pub is_depthwise: bool,
    lanes: usize,
    panel_width: usize,
    /// A multiple of [`CACHE_LINE`].
    pub matrix_bytes: usize,
    /// Of all matrices.
    pub bytes: usize,
}

/// Where unpacked weights lie, in bytes from the first.
#[derive(Debug)]
pub(super) struct WeightView {
    pub matrices: OffsetMap,
    pub taps: OffsetMap,
    pub input_step: isize,
    pub column_step: isize,
}

impl WeightLayout {
    pub fn new(
        matrices: usize,
        [taps, inputs, columns]: [usize; 3],
        is_depthwise: bool,
    ) -> Result<Self, Error> {
        // A vector of a depthwise matrix has a column in each byte.
        let lanes = select!(S => S::LANES) * if is_depthwise { QUAD } else { 1 };
        let vectors = if is_depthwise { 1 } else { select!(S => panel_vectors::<S>()) };
        let column_bytes =
            checked_size([taps, inputs])?.next_multiple_of(STEP_ROWS) + size_of::<i32>();
        let padded_columns = checked_size([columns])?.next_multiple_of(lanes);
        let matrix_bytes =
            checked_size([padded_columns, column_bytes])?.next_multiple_of(CACHE_LINE);
        Ok(Self {
            matrices,
            taps,
            inputs,
            columns,
            is_depthwise,
            lanes,
            panel_width: vectors * lanes,
            matrix_bytes,
            bytes: checked_size([matrices, matrix_bytes])?,
        })
    }

    #[inline]
    pub fn depth(&self) -> usize {
        self.taps * self.inputs
    }

    #[inline]
    pub fn padded_depth(&self) -> usize {
        self.depth().next_multiple_of(STEP_ROWS)
    }

    #[inline]
    pub fn padded_columns(&self) -> usize {
        self.columns.next_multiple_of(self.lanes)
    }

    /// The columns in each panel but the last.
    #[inline]
    pub fn panel_width(&self) -> usize {
        self.panel_width
    }

    /// The byte offset, within a matrix, of the panel that starts with `column`.
    #[inline]
    pub fn panel_offset(&self, column: usize) -> usize {
        column * self.padded_depth()
    }

    /// # Safety
    /// `packed` must be as this layout says for `'m`, and have the matrix.
    pub unsafe fn column_sums<'m>(&self, packed: *const u8, matrix: usize) -> &'m [i32] {
        let offset = matrix * self.matrix_bytes + self.panel_offset(self.padded_columns());
        // SAFETY: the caller's promise.
        unsafe { from_raw_parts(packed.add(offset).cast(), self.columns) }
    }

    /// Packs all matrices, and flips the bits of `flip` in each weight.
    ///
    /// # Safety
    /// The view from `first` must have the layout's shape, and `self.bytes` be writable at `to`,
    /// which starts a cache line.
    pub unsafe fn pack(
        &self,
        first: *const u8,
        view: &WeightView,
        flip: u8,
        to: *mut u8,
        pacer: &mut Pacer,
    ) -> Result<(), Error> {
        if self.is_depthwise {
            // SAFETY: the caller's promise.
            return unsafe { self.pack_rows(first, view, flip, to, pacer) };
        }
        for matrix in 0..self.matrices {
            let first = first.wrapping_offset(view.matrices.offset(matrix));
            let to = to.wrapping_add(matrix * self.matrix_bytes);
            // SAFETY: the caller's promise, and the instruction set is the machine's.
            unsafe {
                select!(S => S::assume().vectorize(
                    #[inline(always)]
                    || self.pack_matrix(S::assume(), first, view, flip, to, pacer)
                ))?;
            }
        }
        Ok(())
    }

    unsafe fn pack_rows(
        &self,
        first: *const u8,
        view: &WeightView,
        flip: u8,
        to: *mut u8,
        pacer: &mut Pacer,
    ) -> Result<(), Error> {
        let width = self.padded_columns();
        // SAFETY: that of `pack`. All is zeroed before it is read.
        unsafe {
            let sums = to.add(self.panel_offset(width)).cast::<i32>();
            sums.write_bytes(0, width);
            for tap in 0..self.taps {
                pacer.spend(width)?;
                let from = first.offset(view.taps.offset(tap));
                let row = to.add(tap * width);
                row.write_bytes(0, width);
                for column in 0..self.columns {
                    let weight = from.offset(column as isize * view.column_step).read() ^ flip;
                    row.add(column).write(weight);
                    *sums.add(column) =
                        (*sums.add(column)).wrapping_add(weight.cast_signed().into());
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    unsafe fn pack_matrix<S: Isa>(
        &self,
        simd: S,
        first: *const u8,
        view: &WeightView,
        flip: u8,
        to: *mut u8,
        pacer: &mut Pacer,
    ) -> Result<(), Error> {
        let all_sums = to.wrapping_add(self.panel_offset(self.padded_columns()));
        for panel in parts(0..self.columns, self.panel_width) {
            let width = panel.len().next_multiple_of(S::LANES);
            let mut rows = RowWalk::new(self, view, first, panel.start);
            let mut quads = to.wrapping_add(self.panel_offset(panel.start)).cast::<u32>();
            let sums = all_sums.wrapping_add(panel.start * size_of::<i32>());
            // SAFETY: that of `pack`. Each row of quads is written before it is read.
            unsafe {
                sums.write_bytes(0, width * size_of::<i32>());
                for _ in 0..self.padded_depth() / QUAD {
                    pacer.spend(width * QUAD)?;
                    for vector in 0..width / S::LANES {
                        Words::splat(simd, 0).store(quads.add(vector * S::LANES).cast());
                    }
                    let row = from_raw_parts_mut(quads, panel.len());
                    read_quads(&rows.next_four(), view.column_step, flip, row);
                    for column in (0..width).step_by(S::LANES) {
                        let [even, odd] =
                            Words::load(simd, quads.add(column).cast()).signed_bytes();
                        let sum = sums.add(column * size_of::<i32>());
                        (Words::load(simd, sum) + even.sum_halves() + odd.sum_halves()).store(sum);
                    }
                    quads = quads.add(width);
                }
            }
        }
        Ok(())
    }
}

/// The rows of an unpacked matrix in order, from one of its columns on.
struct RowWalk<'a> {
    layout: &'a WeightLayout,
    view: &'a WeightView,
    first: *const u8,
    tap: usize,
    tap_offset: isize,
    input: usize,
}

impl<'a> RowWalk<'a> {
    #[inline(always)]
    fn new(
        layout: &'a WeightLayout,
        view: &'a WeightView,
        first: *const u8,
        column: usize,
    ) -> Self {
        let first = first.wrapping_offset(column as isize * view.column_step);
        Self { layout, view, first, tap: 0, tap_offset: 0, input: 0 }
    }

    /// The next rows, of which there are fewer at the end.
    #[inline(always)]
    fn next_four(&mut self) -> ArrayVec<*const u8, QUAD> {
        let mut rows = ArrayVec::new();
        while !rows.is_full() && self.tap < self.layout.taps {
            let offset = self.tap_offset + self.input as isize * self.view.input_step;
            rows.push(self.first.wrapping_offset(offset));
            self.input += 1;
            if self.input == self.layout.inputs {
                self.input = 0;
                self.tap += 1;
                self.tap_offset = self.view.taps.offset(self.tap);
            }
        }
        rows
    }
}

/// Weights that are packed once, for many runs.
#[derive(Debug)]
pub(super) struct PackedWeights {
    buffer: Buffer,
    /// What the weights have without their outliers.
    pub headroom: Headroom,
    pub outliers: Outliers,
}

impl PackedWeights {
    /// # Safety
    /// The view from `first` must have the layout's shape.
    pub unsafe fn new(
        layout: &WeightLayout,
        first: *const u8,
        view: &WeightView,
        flip: u8,
    ) -> Result<Self, Error> {
        let buffer = Buffer::new(layout.bytes)?;
        // SAFETY: the caller's promise; the buffer has the size of the layout, and is not shared.
        let (headroom, outliers) = unsafe {
            layout.pack(first, view, flip, buffer.start(), &mut Pacer::default())?;
            if Headroom::matters() && !layout.is_depthwise {
                Outliers::take_from(layout, buffer.start())?
            } else {
                (Headroom::One, Outliers::default())
            }
        };
        Ok(Self { buffer, headroom, outliers })
    }

    pub fn restore(layout: &WeightLayout, parts: &[Bytes]) -> Result<Self, Error> {
        let [_, headroom, outliers] = parts else {
            return Err(Error::OTHER_LAYOUT);
        };
        let headroom = [Headroom::One, Headroom::Pair, Headroom::Quad]
            .into_iter()
            .find(|&known| **headroom == [known as u8])
            .ok_or(Error::OTHER_LAYOUT)?;
        let buffer = Buffer::restored(parts, layout.bytes)?;
        Ok(Self { buffer, headroom, outliers: Outliers::from_bytes(outliers) })
    }

    pub fn start(&self) -> *const u8 {
        self.buffer.start()
    }
}

impl Packed for PackedWeights {
    fn parts(&self) -> Vec<Cow<'_, [u8]>> {
        let headroom = vec![self.headroom as u8];
        vec![self.buffer.bytes().into(), headroom.into(), self.outliers.to_bytes().into()]
    }
}
