//! Copies rows of a matrix, or windows of an image, into contiguous rows of bytes.
#![allow(unsafe_code)]

use std::ops::Range;

use arrayvec::ArrayVec;

use super::depthwise::TapSteps;
use super::runs::Runs;
use crate::kernels::conv::MAX_RANK;
use crate::kernels::layout::{OffsetMap, parts};
use crate::kernels::micro::{QUAD, STEP_ROWS};
use crate::simd::{Isa, MAX_LANES, select};
use crate::target::CACHE_LINE;

/// The bytes after the last gathered row that a microkernel may read, to no effect.
pub(super) const SLACK: usize = QUAD * MAX_LANES;

/// Where the rows of a product come from.
#[derive(Debug)]
pub(super) enum RowSource {
    Matrix {
        rows: OffsetMap,
        column_step: isize,
        columns: usize,
    },
    Windows(Windows),
    /// The windows of a depthwise convolution. Those of one *line*, the outputs that differ only
    /// along the last axis, overlap in the copy as they do in the input.
    Lines(Windows),
}

/// Rows as the microkernels find them.
#[derive(Clone, Copy)]
pub(super) struct Gathered {
    pub start: *const u8,
    /// The bytes from one row to the next.
    pub pitch: usize,
    pub taps: TapSteps,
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

    /// Those of some outputs whose windows hold no padding.
    #[inline(always)]
    fn interior(&self, mut outputs: Range<usize>) -> Range<usize> {
        let is_inside =
            |output| self.input_at(output, 0).and(self.input_at(output, self.kernel - 1)).is_some();
        while !outputs.is_empty() && !is_inside(outputs.start) {
            outputs.start += 1;
        }
        while !outputs.is_empty() && !is_inside(outputs.end - 1) {
            outputs.end -= 1;
        }
        outputs
    }
}

/// One copy of some rows.
pub(super) struct Gathering {
    /// The first element of the operand.
    pub from: *const u8,
    /// The group of a convolution whose channels are wanted.
    pub group: usize,
    pub to: *mut u8,
    /// The bits that change in each byte.
    pub flip: u8,
    /// What a copy has for the padding.
    pub padding: u8,
}

impl RowSource {
    /// The scratch that so many rows take at most, without the slack.
    pub fn bytes_for(&self, rows: usize) -> usize {
        match self {
            Self::Matrix { columns, .. } => pitch_of(*columns).saturating_mul(rows),
            Self::Windows(windows) => windows.pitch().saturating_mul(rows),
            Self::Lines(windows) => windows.span_bytes(rows).saturating_mul(windows.outer_taps()),
        }
    }

    /// # Safety
    /// The operand must have these rows, and the scratch room for them and the slack. The rows of
    /// [`Self::Lines`] must be of one line.
    pub unsafe fn gather(&self, gathering: &Gathering, rows: Range<usize>) -> Gathered {
        if let Some(in_place) = self.in_place(gathering, rows.clone()) {
            return in_place;
        }
        // SAFETY: the caller's promise, and the instruction set is the machine's.
        unsafe {
            select!(S => S::assume().vectorize(
                #[inline(always)]
                || self.copy(S::assume(), gathering, rows)
            ))
        }
    }

    /// The rows where they are, if a copy would be the same.
    fn in_place(&self, gathering: &Gathering, wanted: Range<usize>) -> Option<Gathered> {
        let &Self::Matrix { ref rows, column_step: 1, columns } = self else {
            return None;
        };
        let (evenly_spaced, offset) = rows.runs(wanted.clone()).next()?;
        let pitch = usize::try_from(rows.step()).ok()?;
        let is_same =
            gathering.flip == 0 && columns.is_multiple_of(STEP_ROWS) && evenly_spaced == wanted;
        let start = gathering.from.wrapping_offset(offset);
        is_same.then_some(Gathered { start, pitch, taps: TapSteps::default() })
    }

    #[inline(always)]
    unsafe fn copy<S: Isa>(&self, simd: S, gathering: &Gathering, rows: Range<usize>) -> Gathered {
        let Gathering { from, to, flip, .. } = *gathering;
        let row_bytes = match self {
            Self::Matrix { columns, .. } => *columns,
            Self::Windows(windows) => windows.taps * windows.inputs,
            // SAFETY: that of `gather`.
            Self::Lines(windows) => return unsafe { windows.copy_spans(simd, gathering, rows) },
        };
        let pitch = pitch_of(row_bytes);
        // SAFETY: that of `gather`.
        unsafe {
            // A row is read in whole steps.
            if !row_bytes.is_multiple_of(STEP_ROWS) {
                for row in 0..rows.len() {
                    let last_step = row * pitch + row_bytes / STEP_ROWS * STEP_ROWS;
                    to.add(last_step).write_bytes(0, STEP_ROWS);
                }
            }
            match *self {
                // With no channels, there may be any number of taps and nothing to copy.
                _ if row_bytes == 0 => {}
                Self::Matrix { rows: ref starts, column_step, columns } => {
                    for (evenly_spaced, offset) in starts.runs(rows.clone()) {
                        let runs = Runs {
                            from: from.offset(offset),
                            from_step: starts.step(),
                            to: to.add((evenly_spaced.start - rows.start) * pitch),
                            to_step: pitch,
                            count: evenly_spaced.len(),
                            len: columns,
                        };
                        if column_step == 1 {
                            runs.copy(simd, flip);
                        } else {
                            runs.copy_strided(column_step, flip);
                        }
                    }
                }
                Self::Windows(ref windows) | Self::Lines(ref windows) => {
                    windows.copy(simd, gathering, rows);
                }
            }
        }
        Gathered { start: to, pitch, taps: TapSteps::default() }
    }
}

/// The bytes between the copies of rows of this length.
fn pitch_of(row_bytes: usize) -> usize {
    row_bytes.next_multiple_of(if row_bytes < CACHE_LINE { STEP_ROWS } else { CACHE_LINE })
}

impl Windows {
    #[inline(always)]
    pub fn last_axis(&self) -> &WindowAxis {
        self.axes.last().expect("a convolution has a spatial axis")
    }

    /// The taps along all axes but the last.
    fn outer_taps(&self) -> usize {
        self.taps.checked_div(self.last_axis().kernel).unwrap_or(0)
    }

    fn pitch(&self) -> usize {
        pitch_of(self.taps * self.inputs)
    }

    /// The bytes of an input line that so many neighbouring windows span.
    fn span_bytes(&self, outputs: usize) -> usize {
        let WindowAxis { kernel, stride, dilation, .. } = *self.last_axis();
        let pixels = outputs.saturating_sub(1) * stride + kernel.saturating_sub(1) * dilation + 1;
        pixels.saturating_mul(self.channels)
    }

    /// Copies the span of some outputs from each line that they read, with its padding.
    #[inline(always)]
    unsafe fn copy_spans<S: Isa>(
        &self,
        simd: S,
        gathering: &Gathering,
        rows: Range<usize>,
    ) -> Gathered {
        let axis = self.last_axis();
        let span_bytes = self.span_bytes(rows.len());
        let span = span_bytes / self.channels;
        let first = (rows.start % axis.output * axis.stride) as isize - axis.low;
        let within_span = |position: isize| (position - first).clamp(0, span as isize) as usize;
        let inside = within_span(0)..within_span(axis.input as isize);

        let mut to = gathering.to;
        for outer_tap in 0..self.outer_taps() {
            let line =
                self.input_line(rows.start / axis.output, outer_tap).filter(|_| !inside.is_empty());
            let mut copied = 0..0;
            // SAFETY: that of `RowSource::gather`; only pixels within the input are read.
            unsafe {
                if let Some(line) = line {
                    copied = inside.start * self.channels..inside.end * self.channels;
                    let pixel = line * axis.input + inside.start.wrapping_add_signed(first);
                    let from = gathering.from.add(pixel * self.channels);
                    Runs::one(from, to.add(copied.start), copied.len()).copy(simd, gathering.flip);
                }
                to.write_bytes(gathering.padding, copied.start);
                to.add(copied.end).write_bytes(gathering.padding, span_bytes - copied.end);
                to = to.add(span_bytes);
            }
        }
        // SAFETY: that of `RowSource::gather`.
        unsafe { to.write_bytes(0, SLACK) };
        let taps =
            TapSteps { in_line: axis.kernel, tap: axis.dilation * self.channels, line: span_bytes };
        Gathered { start: gathering.to, pitch: axis.stride * self.channels, taps }
    }

    /// Copies each window to a row of its own, a line of them at a time.
    #[inline(always)]
    unsafe fn copy<S: Isa>(&self, simd: S, gathering: &Gathering, mut rows: Range<usize>) {
        let last = self.last_axis();
        let image = gathering.from.wrapping_add(gathering.group * self.inputs);
        let mut to = gathering.to;
        while !rows.is_empty() {
            let line = rows.start / last.output;
            let first = rows.start % last.output;
            let outputs = first..last.output.min(first + rows.len());
            for outer_tap in 0..self.outer_taps() {
                let from = self
                    .input_line(line, outer_tap)
                    .map(|input_line| image.wrapping_add(input_line * last.input * self.channels));
                let to = to.wrapping_add(outer_tap * last.kernel * self.inputs);
                // SAFETY: that of `RowSource::gather`.
                unsafe { self.copy_line(simd, gathering, from, to, outputs.clone()) };
            }
            rows.start += outputs.len();
            to = to.wrapping_add(outputs.len() * self.pitch());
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
        to: *mut u8,
        outputs: Range<usize>,
    ) {
        let Gathering { flip, padding, .. } = *gathering;
        let pitch = self.pitch();
        let Self { channels, inputs, .. } = *self;
        let axis = *self.last_axis();
        let copy_of = |output: usize, tap: usize| {
            to.wrapping_add((output - outputs.start) * pitch + tap * inputs)
        };
        let Some(from) = from else {
            for output in outputs.clone() {
                // SAFETY: the row has room for each tap.
                unsafe { copy_of(output, 0).write_bytes(padding, axis.kernel * inputs) };
            }
            return;
        };
        // What some outputs read through some taps, unless the first reads padding.
        let runs = |outputs: Range<usize>, taps: Range<usize>| {
            Some(Runs {
                from: from.wrapping_add(axis.input_at(outputs.start, taps.start)? * channels),
                from_step: axis.stride.wrapping_mul(channels) as isize,
                to: copy_of(outputs.start, taps.start),
                to_step: pitch,
                count: outputs.len(),
                len: taps.len() * inputs,
            })
        };

        let interior = axis.interior(outputs.clone());
        let are_adjacent = axis.dilation == 1 && inputs == channels;
        for taps in parts(0..axis.kernel, if are_adjacent { axis.kernel } else { 1 }) {
            if let Some(runs) = runs(interior.clone(), taps) {
                // SAFETY: only pixels within the input are read, and each row has room for its taps.
                unsafe { runs.copy(simd, flip) };
            }
        }
        for output in (outputs.start..interior.start).chain(interior.end..outputs.end) {
            for tap in 0..axis.kernel {
                // SAFETY: as above.
                unsafe {
                    match runs(output..output + 1, tap..tap + 1) {
                        Some(run) => run.copy(simd, flip),
                        None => copy_of(output, tap).write_bytes(padding, inputs),
                    }
                }
            }
        }
    }
}
