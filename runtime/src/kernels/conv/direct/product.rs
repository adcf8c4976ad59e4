//! The product for one class of each axis. Its rows are output pixels, and its segments are taps.
#![allow(unsafe_code)]

use std::ops::Range;

use arrayvec::ArrayVec;

use super::{Direct, RunWeights};
use crate::kernels::Error;
use crate::kernels::conv::axis::Class;
use crate::kernels::conv::packing::FilterLayout;
use crate::kernels::conv::walk::{Nest, Position, Walk};
use crate::kernels::conv::{INPUT, MAX_SEGMENTS, padding};
use crate::kernels::layout::{even_block_size, parts};
use crate::kernels::micro::{
    DEPTH_ALIGNMENT, Job, MAX_DEPTH, Prefetch, ROW_GROUP, Row, Rows, Segment,
};
use crate::kernels::pacer::{Pacer, WORK_PER_POLL};
use crate::kernels::plan::Run;

/// The sums of pixels that use the same taps. Taps are gathered into passes over the depth.
pub(super) struct ClassProduct<'a> {
    direct: &'a Direct,
    run: &'a Run<'a>,
    weights: RunWeights,
    pixels: Nest,
    columns: Range<usize>,
    /// The pass that is being gathered.
    segments: ArrayVec<Segment, MAX_SEGMENTS>,
    /// The units in `segments`.
    depth: usize,
    is_first_pass: bool,
}

impl<'a> ClassProduct<'a> {
    /// # Safety
    /// The run must meet the plan's needs, and `weights` be packed as the plan says. The classes
    /// must be the plan's, in bytes, and nothing else may use `columns` of their outputs.
    #[inline]
    pub unsafe fn new(
        direct: &'a Direct,
        run: &'a Run<'a>,
        weights: &RunWeights,
        classes: &[Class],
        columns: Range<usize>,
    ) -> Self {
        Self {
            direct,
            run,
            weights: *weights,
            pixels: Nest::new(classes.iter().map(|class| class.outputs)),
            columns,
            segments: ArrayVec::new(),
            depth: 0,
            is_first_pass: true,
        }
    }

    /// `classes` are those that it was made with.
    #[inline]
    pub fn compute(&mut self, classes: &[Class], pacer: &mut Pacer) -> Result<(), Error> {
        let taps = Nest::new(classes.iter().map(|class| class.taps));
        self.sum_taps(&taps, pacer)?;
        if !self.weights.can_skip_padding {
            self.multiply_padding(&taps, pacer)?;
        }
        Ok(())
    }

    fn sum_taps(&mut self, taps: &Nest, pacer: &mut Pacer) -> Result<(), Error> {
        let FilterLayout { kernels, inputs, is_depthwise, .. } = self.direct.filter;
        let unit = kernels.unit();
        // Taps that are neighbours both in the input and in the weights make one long segment.
        let Walk { count, step, .. } = taps.inner;
        let one_pixel = Position { input: (inputs * unit) as isize, own: inputs as isize };
        let are_adjacent = step == one_pixel && !is_depthwise;
        let segment_count = if are_adjacent { 1 } else { count };
        let segment_len = if are_adjacent { count * inputs } else { inputs };
        let piece_len = even_block_size(segment_len, MAX_DEPTH, DEPTH_ALIGNMENT);

        // With no input channels, there may be any number of taps and nothing to sum.
        for mut tap in taps.starts().take_while(|_| segment_len > 0) {
            for _ in 0..segment_count {
                for piece in parts(0..segment_len, piece_len) {
                    let depth = tap.own as usize + piece.start;
                    if self.segments.is_full() || self.depth + piece.len() > MAX_DEPTH {
                        self.run_pass(depth, self.columns.start, pacer)?;
                    }
                    self.depth += piece.len();
                    let lhs = tap.input.wrapping_add((piece.start * unit) as isize);
                    self.segments.push(Segment { lhs, depth, len: piece.len() });
                }
                tap = tap.plus(step);
            }
        }
        self.run_pass(0, self.columns.end, pacer)
    }

    /// Runs the gathered pass on all pixels. The next one will start at this row and column of the
    /// weights.
    fn run_pass(
        &mut self,
        next_row: usize,
        next_column: usize,
        pacer: &mut Pacer,
    ) -> Result<(), Error> {
        let Walk { count, step, .. } = self.pixels.inner;
        let mut rows = Rows::new();
        for mut pixel in self.pixels.starts() {
            let mut left = count;
            while left > 0 {
                if rows.is_full() {
                    self.multiply(&rows, Prefetch::Nothing, pacer)?;
                    rows.clear();
                }
                let taken = left.min(rows.remaining_capacity());
                left -= taken;
                rows.extend((0..taken).map(|_| {
                    let row = Row { lhs: pixel.input, output: pixel.own };
                    pixel = pixel.plus(step);
                    row
                }));
            }
        }
        // Only the last rows prefetch, since the others are followed by the same weights.
        let prefetch = if self.direct.prefetches_weights {
            let offset = self.direct.filter.matrix.offset(next_row, next_column);
            Prefetch::Panels { next: self.weights.panels.wrapping_add(offset) }
        } else {
            Prefetch::Nothing
        };
        self.multiply(&rows, prefetch, pacer)?;
        self.segments.clear();
        self.depth = 0;
        self.is_first_pass = false;
        Ok(())
    }

    fn multiply(&self, rows: &[Row], prefetch: Prefetch, pacer: &mut Pacer) -> Result<(), Error> {
        let FilterLayout { ref kernels, ref matrix, groups, inputs, outputs, is_depthwise, .. } =
            self.direct.filter;
        let mut job = Job {
            lhs: self.run.input(INPUT),
            rhs: matrix.panels(self.weights.panels, self.columns.start),
            output: self.run.output.wrapping_add(self.columns.start * kernels.unit()),
            segments: &self.segments,
            columns: self.columns.len(),
            accumulate: !self.is_first_pass,
        };
        // One is added for writing the result, which even an empty sum does.
        let work_per_column = self.depth + 1;
        if is_depthwise {
            // Whole groups of rows keep the tiles at their full height, unless a single row is that
            // much work.
            let row_work = job.columns * work_per_column;
            let rows_per_poll = if row_work < WORK_PER_POLL {
                (WORK_PER_POLL / row_work).next_multiple_of(ROW_GROUP)
            } else {
                1
            };
            for rows in rows.chunks(rows_per_poll) {
                pacer.spend(rows.len() * row_work)?;
                // SAFETY: classes hold only taps that are inside the input, and all of these fit
                // one pass.
                unsafe { kernels.depthwise(&job, rows) };
            }
            return Ok(());
        }
        job.columns = job.columns.min(outputs);
        for _ in 0..groups {
            pacer.spend(rows.len() * job.columns.max(kernels.lanes()) * work_per_column)?;
            // SAFETY: classes hold only taps that are inside the input, and the group is within
            // each operand.
            unsafe {
                if matrix.is_for_dots() {
                    kernels.dot(&job, rows);
                } else if matrix.is_for_pairs() {
                    kernels.pairs(&job, rows);
                } else {
                    kernels.multiply(&job, rows, prefetch);
                }
            }
            job.lhs = job.lhs.wrapping_add(inputs * kernels.unit());
            job.rhs.start = job.rhs.start.wrapping_add(matrix.bytes);
            job.output = job.output.wrapping_add(outputs * kernels.unit());
        }
        Ok(())
    }

    /// Completes the sums with the taps that are not among `taps`, whose rows of the weights must
    /// ascend.
    #[cold]
    fn multiply_padding(&self, taps: &Nest, pacer: &mut Pacer) -> Result<(), Error> {
        let filter = &self.direct.filter;
        let element = filter.element();
        for channel in self.columns.clone() {
            pacer.spend(filter.matrix.depth)?;
            // The rows for the padding are the gaps before, between and after those of the taps.
            let mut gap_start = 0;
            let mut makes_nan = false;
            let tap_rows = taps.positions().map(|tap| tap.own as usize);
            for gap_end in tap_rows.chain([filter.matrix.depth]) {
                let gap = gap_start..gap_end;
                // SAFETY: the weights have the rows between two taps, and the block's channels.
                makes_nan |=
                    unsafe { padding::makes_nan(filter, self.weights.panels, gap, channel) };
                gap_start = gap_end + filter.inputs;
            }
            if !makes_nan {
                continue;
            }
            for pixel in self.pixels.positions() {
                pacer.spend(1)?;
                // SAFETY: the element is in the block.
                unsafe {
                    let to = self.run.output.offset(pixel.own).add(channel * element.size());
                    padding::write_nan(element, to);
                }
            }
        }
        Ok(())
    }
}
