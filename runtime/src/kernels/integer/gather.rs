//! Copies rows of a matrix, or windows of an image, into contiguous rows of bytes.
#![allow(unsafe_code)]

use std::ops::{BitXor, Range};

use arrayvec::ArrayVec;

use crate::kernels::conv::MAX_RANK;
use crate::kernels::layout::OffsetMap;
use crate::kernels::micro::in_each_byte;
use crate::simd::{Isa, MAX_LANES, Words, select};

/// The bytes after each gathered row that a microkernel may read, to no effect.
pub(super) const SLACK: usize = MAX_LANES;

/// Where the rows of a product come from.
#[derive(Debug)]
pub(super) enum RowSource {
    Matrix { rows: OffsetMap, column_step: isize, columns: usize },
    Windows(Windows),
}

/// The windows of `[images, space.., channels]`, as rows of `[taps.., inputs]`.
#[derive(Debug)]
pub(super) struct Windows {
    /// There is at least one.
    pub axes: ArrayVec<WindowAxis, MAX_RANK>,
    pub taps: usize,
    pub channels: usize,
    /// The channels of one group.
    pub inputs: usize,
}

/// No position along it overflows.
#[derive(Clone, Copy, Debug)]
pub(super) struct WindowAxis {
    pub input: usize,
    pub output: usize,
    pub kernel: usize,
    pub stride: usize,
    pub dilation: usize,
    pub low: isize,
}

impl WindowAxis {
    /// The input that an output reads through a tap, unless that is padding.
    #[inline(always)]
    fn input_at(&self, output: usize, tap: usize) -> Option<usize> {
        let position = (output * self.stride + tap * self.dilation) as isize - self.low;
        // A negative position becomes a very large one.
        Some(position as usize).filter(|&position| position < self.input)
    }
}

/// One copy of some rows.
pub(super) struct Gathering {
    /// The first element of the operand.
    pub from: *const u8,
    /// The group of a convolution whose channels are wanted.
    pub group: usize,
    /// The first of the copies, which are `pitch` bytes apart.
    pub to: *mut u8,
    pub pitch: usize,
    /// The bits that change in each byte.
    pub flip: u8,
    /// What a copy has for the padding.
    pub padding: u8,
}

impl RowSource {
    /// The bytes in a gathered row, without its slack.
    pub fn row_bytes(&self) -> usize {
        match self {
            Self::Matrix { columns, .. } => *columns,
            Self::Windows(windows) => windows.taps * windows.inputs,
        }
    }

    /// # Safety
    /// The operand must have these rows, and the copies room for them and their slack.
    pub unsafe fn gather(&self, gathering: &Gathering, rows: Range<usize>) {
        let row_bytes = self.row_bytes();
        for row in 0..rows.len() {
            // SAFETY: the caller's promise.
            unsafe { gathering.to.add(row * gathering.pitch + row_bytes).write_bytes(0, SLACK) };
        }
        // With no channels, there may be any number of taps and nothing to copy.
        if row_bytes == 0 {
            return;
        }
        // SAFETY: the caller's promise, and the instruction set is the machine's.
        unsafe {
            select!(S => S::assume().vectorize(
                #[inline(always)]
                || self.copy_rows(S::assume(), gathering, rows)
            ));
        }
    }

    #[inline(always)]
    unsafe fn copy_rows<S: Isa>(&self, simd: S, gathering: &Gathering, rows: Range<usize>) {
        let Gathering { from, to, pitch, flip, .. } = *gathering;
        // SAFETY: that of `gather`.
        unsafe {
            match *self {
                Self::Matrix { rows: ref starts, column_step, columns } => {
                    for (index, row) in rows.enumerate() {
                        let from = from.offset(starts.offset(row));
                        let to = to.add(index * pitch);
                        if column_step == 1 {
                            copy_flipped(simd, from, to, columns, flip);
                            continue;
                        }
                        for column in 0..columns {
                            to.add(column)
                                .write(*from.offset(column as isize * column_step) ^ flip);
                        }
                    }
                }
                Self::Windows(ref windows) => windows.copy(simd, gathering, rows),
            }
        }
    }
}

impl Windows {
    /// Works along a *line* at a time: the outputs that differ only along the last axis.
    #[inline(always)]
    unsafe fn copy<S: Isa>(&self, simd: S, gathering: &Gathering, mut rows: Range<usize>) {
        let last = self.axes.last().expect("a convolution has a spatial axis");
        let first_channel =
            if self.inputs < self.channels { gathering.group * self.inputs } else { 0 };
        let mut to = gathering.to;
        while !rows.is_empty() {
            let line = rows.start / last.output;
            let first = rows.start % last.output;
            let outputs = first..last.output.min(first + rows.len());
            for outer_tap in 0..self.taps / last.kernel {
                let from = self.input_line(line, outer_tap).map(|input_line| {
                    gathering
                        .from
                        .wrapping_add(input_line * last.input * self.channels + first_channel)
                });
                let to = to.wrapping_add(outer_tap * last.kernel * self.inputs);
                // SAFETY: that of `RowSource::gather`.
                unsafe { self.copy_line(simd, gathering, from, to, outputs.clone()) };
            }
            rows.start += outputs.len();
            to = to.wrapping_add(outputs.len() * gathering.pitch);
        }
    }

    /// The line of the input that a line of outputs reads through a tap of the outer axes, unless
    /// that is padding.
    #[inline(always)]
    fn input_line(&self, mut line: usize, mut tap: usize) -> Option<usize> {
        let mut input_line = 0;
        let mut lines_inside = 1;
        for axis in self.axes.iter().rev().skip(1) {
            input_line += lines_inside * axis.input_at(line % axis.output, tap % axis.kernel)?;
            lines_inside *= axis.input;
            line /= axis.output;
            tap /= axis.kernel;
        }
        // What is left of the line's number is that of its image.
        Some(input_line + lines_inside * line)
    }

    /// Copies the taps along the last axis, for some outputs of a line.
    #[inline(always)]
    unsafe fn copy_line<S: Isa>(
        &self,
        simd: S,
        gathering: &Gathering,
        from: Option<*const u8>,
        mut to: *mut u8,
        outputs: Range<usize>,
    ) {
        let Gathering { pitch, flip, padding, .. } = *gathering;
        let Self { channels, inputs, .. } = *self;
        let axis = *self.axes.last().expect("a convolution has a spatial axis");
        let are_adjacent = axis.dilation == 1 && inputs == channels;
        for output in outputs {
            let ends = [axis.input_at(output, 0), axis.input_at(output, axis.kernel - 1)];
            // SAFETY: only pixels within the input are read, and the row has room for each tap.
            unsafe {
                match (from, ends) {
                    (None, _) => to.write_bytes(padding, axis.kernel * inputs),
                    (Some(from), [Some(first), Some(_)]) if are_adjacent => {
                        let from = from.add(first * channels);
                        copy_flipped(simd, from, to, axis.kernel * inputs, flip);
                    }
                    (Some(from), _) => {
                        for tap in 0..axis.kernel {
                            let to = to.add(tap * inputs);
                            match axis.input_at(output, tap) {
                                Some(at) => {
                                    copy_flipped(simd, from.add(at * channels), to, inputs, flip)
                                }
                                None => to.write_bytes(padding, inputs),
                            }
                        }
                    }
                }
            }
            to = to.wrapping_add(pitch);
        }
    }
}

/// Copies at least one byte, in the largest pieces that fit. The last piece is moved back to end
/// with the run, so that there is no tail.
#[inline(always)]
unsafe fn copy_flipped<S: Isa>(simd: S, from: *const u8, to: *mut u8, len: usize, flip: u8) {
    let flips = in_each_byte(flip);
    // SAFETY: the caller names valid runs, which each piece fits.
    unsafe {
        match len {
            _ if len >= size_of::<Words<S>>() => {
                copy_pieces(from, to, len, Words::splat(simd, flips))
            }
            8.. => copy_pieces(from, to, len, u64::from_ne_bytes([flip; 8])),
            4.. => copy_pieces(from, to, len, flips),
            _ => copy_pieces(from, to, len, flip),
        }
    }
}

/// Any bits must be a `T`.
#[inline(always)]
unsafe fn copy_pieces<T: BitXor<Output = T> + Copy>(
    from: *const u8,
    to: *mut u8,
    len: usize,
    flips: T,
) {
    let last = len - size_of::<T>();
    let mut at = 0;
    loop {
        // SAFETY: the caller's promise; no piece starts after the last.
        unsafe {
            let piece = from.add(at).cast::<T>().read_unaligned();
            to.add(at).cast::<T>().write_unaligned(piece ^ flips);
        }
        if at == last {
            break;
        }
        at = last.min(at + size_of::<T>());
    }
}
