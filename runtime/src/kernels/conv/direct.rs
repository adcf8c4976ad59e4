//! Convolution as products that read the input in place: one for each combination of the axes'
//! classes.
#![allow(unsafe_code)]

use std::ops::Range;

use arrayvec::ArrayVec;

use super::axis::{Axis, CLASS_WORK, Class, Walk};
use super::filter::{Packing, Start};
use super::{MAX_RANK, padding};
use crate::kernels::Error;
use crate::kernels::gemm::block::Rows;
use crate::kernels::gemm::micro::{Fetch, Job, Row, Segment};
use crate::kernels::gemm::{CACHED_BYTES, MAX_DEPTH, MAX_ROWS, NEAR_BYTES, ROW_GROUP};
use crate::kernels::layout::{even_size, parts};
use crate::kernels::pacer::{Pacer, WORK_PER_POLL};
use crate::kernels::plan::Run;
use crate::threads::part;

/// The most segments in a pass.
pub(super) const MAX_SEGMENTS: usize = 256;
/// The weights of one block should stay in the last-level cache from one class to the next.
const BLOCK_WEIGHT_BYTES: usize = 2 << 20;

pub(super) type PerAxis<T> = ArrayVec<T, { MAX_RANK + 1 }>;

#[derive(Clone, Debug)]
pub(super) struct Direct {
    pub axes: Vec<Axis>,
    pub packing: Packing,
    /// Whether some window reaches into the padding. A transposed convolution has none: it drops
    /// outputs instead.
    pub reads_padding: bool,
}

/// The weights of one run.
#[derive(Clone, Copy)]
pub(super) struct Packed {
    pub start: Start,
    /// False if padding is read, and some weight would make a NaN of it.
    pub can_skip_padding: bool,
}

/// Consecutive output pixels: a range of one axis, at one position of the axes before it, and all
/// of those after it.
pub(super) struct Slab {
    pub axis: usize,
    /// The row-major index of the position.
    pub outer: usize,
    pub range: Range<usize>,
}

impl Direct {
    pub fn new(axes: Vec<Axis>, packing: Packing) -> Self {
        let lacks_taps =
            |axis: &Axis| axis.classes.iter().any(|class| class.taps.count < axis.kernel);
        let reads_padding = !packing.transposed && axes.iter().any(lacks_taps);
        Self { axes, packing, reads_padding }
    }

    fn pixels(&self) -> usize {
        self.axes[0].output * self.axes[0].inner[1]
    }

    fn channels(&self) -> usize {
        self.packing.groups * self.packing.outputs
    }

    /// How many interleaved sets of outputs use different taps.
    fn phases(&self) -> usize {
        self.axes
            .iter()
            .filter(|_| self.packing.transposed)
            .map(|axis| axis.stride.min(axis.output).max(1))
            .product()
    }

    pub fn nanos(&self) -> u64 {
        let Packing { kernels, format, .. } = self.packing;
        let matrices = self.packing.matrices() as u64;
        kernels
            .nanos(self.pixels(), format.columns, format.depth / self.phases())
            .saturating_mul(matrices)
    }

    /// The rows of the output that a slab covers.
    pub fn rows(&self, slab: &Slab) -> Range<usize> {
        let axis = &self.axes[slab.axis];
        let row = |index| (slab.outer * axis.output + index) * axis.inner[1];
        row(slab.range.start)..row(slab.range.end)
    }

    /// The run must meet the plan's needs, and `weights` be packed as the plan says.
    pub fn run(&self, run: &Run, weights: Packed) -> Result<(), Error> {
        let [height, width] = self.block(run.workers());
        let index = self
            .axes
            .iter()
            .position(|axis| axis.inner[1] <= height)
            .unwrap_or(self.axes.len() - 1);
        let axis = &self.axes[index];
        let whole_tiles = if axis.inner[1] == 1 { ROW_GROUP / 2 * self.phases() } else { 1 };
        let len = even_size(axis.output, height / axis.inner[1], whole_tiles);
        let down = axis.output.div_ceil(len);
        let across = self.channels().div_ceil(width);
        run.for_each(
            self.pixels() / (axis.output * axis.inner[1]) * down * across,
            &|worker, task| {
                let slab = Slab {
                    axis: index,
                    outer: task / across / down,
                    range: part(axis.output, len, task / across % down),
                };
                let columns = part(self.channels(), width, task % across);
                // SAFETY: each task has a block of its own.
                unsafe {
                    self.compute(
                        run,
                        weights,
                        &self.ranges(&slab),
                        columns.clone(),
                        &mut run.pacer(),
                    )?
                };
                run.finish(worker, self.rows(&slab), columns);
                Ok(())
            },
        )
    }

    /// The pixels and the channels in a block.
    fn block(&self, workers: usize) -> [usize; 2] {
        let Packing { kernels, format, groups, inputs, taps, bytes, .. } = self.packing;
        let unit = kernels.unit();
        let channels = self.channels();
        let strip = 4 * kernels.lanes();
        let per_class = if bytes <= CACHED_BYTES / 2 {
            NEAR_BYTES / unit / channels
        } else {
            (CACHED_BYTES / unit / (inputs * taps.min(2)).min(MAX_DEPTH)).min(MAX_ROWS)
        };
        let wanted =
            per_class.max(ROW_GROUP).saturating_mul(self.phases()).max(self.pixels_for_edges());
        let mut height =
            wanted.min(CACHED_BYTES / unit / channels.min(2 * strip)).min(self.pixels());
        let widest =
            (CACHED_BYTES / 2 / height).min(BLOCK_WEIGHT_BYTES / format.depth.max(1)) / unit;
        let mut width =
            if groups > 1 { channels } else { even_size(channels, widest.max(2 * strip), strip) };
        while workers > 1 && self.pixels().div_ceil(height) * channels.div_ceil(width) < 6 * workers
        {
            let narrower =
                if groups > 1 { width } else { width.div_ceil(2).next_multiple_of(strip) };
            if narrower < width
                && (format.depth * channels >= self.pixels() * inputs || height <= ROW_GROUP)
            {
                width = narrower;
            } else if height > ROW_GROUP {
                height = height.div_ceil(2);
            } else {
                break;
            }
        }
        [height, width]
    }

    /// The pixels that a block needs for the classes at the edges to fill tiles, where they are
    /// enough to matter.
    fn pixels_for_edges(&self) -> usize {
        const TILE: usize = 8;
        let needs = self.axes.iter().filter_map(|axis| {
            let is_small = |count: &usize| count * axis.inner[1] < TILE;
            let stray: usize =
                axis.classes.iter().map(|class| class.outputs.count).filter(is_small).sum();
            (stray > axis.output / 128).then(|| TILE * axis.output * axis.inner[1])
        });
        needs.max().unwrap_or(0)
    }

    /// The outputs that a slab covers along each axis.
    pub fn ranges(&self, slab: &Slab) -> PerAxis<Range<usize>> {
        let mut ranges: PerAxis<_> = self.axes.iter().map(|axis| 0..axis.output).collect();
        ranges[slab.axis] = slab.range.clone();
        let mut outer = slab.outer;
        for range in ranges[..slab.axis].iter_mut().rev() {
            let position = outer % range.end;
            outer /= range.end;
            *range = position..position + 1;
        }
        ranges
    }

    /// Computes `columns` of the outputs in these ranges of the axes. The columns must start a
    /// panel, and be all the channels if there are groups.
    ///
    /// # Safety
    /// As for [`Self::run`]; and nothing else may use that block of the output.
    pub unsafe fn compute(
        &self,
        run: &Run,
        weights: Packed,
        ranges: &[Range<usize>],
        columns: Range<usize>,
        pacer: &mut Pacer,
    ) -> Result<(), Error> {
        self.for_each_class(ranges, &mut PerAxis::new(), pacer, &mut |classes, pacer| {
            let taps = Nest::new(classes.iter().map(|class| class.taps));
            let mut sum = Sum {
                packing: &self.packing,
                run,
                weights: weights.start,
                pixels: Nest::new(classes.iter().map(|class| class.outputs)),
                columns: columns.clone(),
                segments: ArrayVec::new(),
                depth: 0,
                started: false,
            };
            sum.compute(&taps, pacer)?;
            if weights.can_skip_padding { Ok(()) } else { sum.multiply_padding(&taps, pacer) }
        })
    }

    fn for_each_class(
        &self,
        ranges: &[Range<usize>],
        chosen: &mut PerAxis<Class>,
        pacer: &mut Pacer,
        visit: &mut VisitClasses,
    ) -> Result<(), Error> {
        let Some(axis) = self.axes.get(chosen.len()) else {
            return visit(chosen, pacer);
        };
        let Packing { kernels, groups, inputs, .. } = self.packing;
        let sizes = [groups * inputs * kernels.unit(), self.channels() * kernels.unit(), inputs];
        let range = &ranges[chosen.len()];
        for class in &axis.classes {
            pacer.spend(CLASS_WORK)?;
            if let Some(class) = axis.clip(class, range, sizes) {
                chosen.push(class);
                self.for_each_class(ranges, chosen, pacer, visit)?;
                chosen.pop();
            }
        }
        Ok(())
    }
}

/// Is given one class of each axis.
type VisitClasses<'a> = dyn FnMut(&[Class], &mut Pacer) -> Result<(), Error> + 'a;

/// Nested walks, whose positions add up.
struct Nest {
    start: [isize; 2],
    /// Outermost first, without those of one step.
    outer: PerAxis<Walk>,
    inner: Walk,
}

impl Nest {
    fn new(walks: impl Iterator<Item = Walk>) -> Self {
        let mut start = [0; 2];
        let mut outer = PerAxis::new();
        for walk in walks {
            start = add(start, walk.start);
            outer.extend((walk.count != 1).then_some(walk));
        }
        let inner = outer.pop().unwrap_or(Walk { count: 1, start, step: [0; 2] });
        Self { start, outer, inner }
    }

    /// The positions at which the innermost walk starts.
    fn starts(&self) -> impl Iterator<Item = [isize; 2]> {
        let mut counters = [0; MAX_RANK + 1];
        let mut next = self.start;
        (0..self.outer.iter().map(|walk| walk.count).product()).map(move |_| {
            let current = next;
            for (walk, counter) in self.outer.iter().zip(&mut counters).rev() {
                (next, *counter) = (add(next, walk.step), *counter + 1);
                if *counter < walk.count {
                    break;
                }
                (next, *counter) =
                    (add(next, walk.step.map(|step| step.wrapping_mul(-(walk.count as isize)))), 0);
            }
            current
        })
    }

    /// All positions, in order.
    fn positions(&self) -> impl Iterator<Item = [isize; 2]> {
        let Walk { count, step, .. } = self.inner;
        self.starts().flat_map(move |start| {
            std::iter::successors(Some(start), move |&at| Some(add(at, step))).take(count)
        })
    }
}

/// Positions in the padding may be far outside any buffer; those that are read never are.
#[inline]
fn add(a: [isize; 2], b: [isize; 2]) -> [isize; 2] {
    [a[0].wrapping_add(b[0]), a[1].wrapping_add(b[1])]
}

/// The sums of pixels that use the same taps, within a block that its maker may write. Taps are
/// gathered into passes.
struct Sum<'a> {
    packing: &'a Packing,
    run: &'a Run<'a>,
    weights: Start,
    pixels: Nest,
    columns: Range<usize>,
    segments: ArrayVec<Segment, MAX_SEGMENTS>,
    /// The units in `segments`.
    depth: usize,
    started: bool,
}

impl Sum<'_> {
    fn compute(&mut self, taps: &Nest, pacer: &mut Pacer) -> Result<(), Error> {
        let inputs = self.packing.inputs;
        let unit = self.packing.kernels.unit();
        let Walk { count, step, .. } = taps.inner;
        let are_adjacent =
            step == [(inputs * unit) as isize, inputs as isize] && !self.packing.is_depthwise;
        let (runs, len) = if are_adjacent { (1, count * inputs) } else { (count, inputs) };
        let piece = even_size(len, MAX_DEPTH, 16);
        for mut position in taps.starts().take_while(|_| len > 0) {
            for _ in 0..runs {
                for piece in parts(0..len, piece) {
                    let depth = position[1] as usize + piece.start;
                    if self.segments.is_full() || self.depth + piece.len() > MAX_DEPTH {
                        self.flush(depth, self.columns.start, pacer)?;
                    }
                    self.depth += piece.len();
                    let lhs = position[0].wrapping_add((piece.start * unit) as isize);
                    self.segments.push(Segment { lhs, depth, len: piece.len() });
                }
                position = add(position, step);
            }
        }
        self.flush(0, self.columns.end, pacer)
    }

    /// Completes the sums with the taps that are not among `taps`, whose rows of the weights must
    /// ascend.
    #[cold]
    fn multiply_padding(&self, taps: &Nest, pacer: &mut Pacer) -> Result<(), Error> {
        let Packing { inputs, format, .. } = *self.packing;
        let element = self.packing.element();
        for channel in self.columns.clone() {
            pacer.spend(format.depth)?;
            let mut next_row = 0;
            let mut makes_nan = false;
            for row in taps.positions().map(|[_, row]| row as usize).chain([format.depth]) {
                // SAFETY: the weights have the rows between two taps, and the block's channels.
                makes_nan |= unsafe {
                    padding::makes_nan(self.packing, self.weights, next_row..row, channel)
                };
                next_row = row + inputs;
            }
            if makes_nan {
                for [_, pixel] in self.pixels.positions() {
                    pacer.spend(1)?;
                    // SAFETY: the element is in the block.
                    unsafe {
                        padding::write_nan(
                            element,
                            self.run.output.offset(pixel).add(channel * element.size()),
                        )
                    };
                }
            }
        }
        Ok(())
    }

    /// Runs the gathered pass. The next one will start at this row and column of the weights.
    fn flush(
        &mut self,
        next_row: usize,
        next_column: usize,
        pacer: &mut Pacer,
    ) -> Result<(), Error> {
        let next = self.weights.0.wrapping_add(self.packing.format.offset(next_row, next_column));
        let is_cached = self.packing.format.bytes <= CACHED_BYTES / 2;
        let Walk { count, step, .. } = self.pixels.inner;
        let mut rows = Rows::new();
        for mut position in self.pixels.starts() {
            let mut left = count;
            while left > 0 {
                if rows.is_full() {
                    self.multiply(&rows, Fetch::Nothing, pacer)?;
                    rows.clear();
                }
                let taken = left.min(rows.remaining_capacity());
                left -= taken;
                rows.extend((0..taken).map(|_| {
                    let row = Row { lhs: position[0], output: position[1] };
                    position = add(position, step);
                    row
                }));
            }
        }
        self.multiply(&rows, if is_cached { Fetch::Nothing } else { Fetch::Panels(next) }, pacer)?;
        self.segments.clear();
        self.depth = 0;
        self.started = true;
        Ok(())
    }

    fn multiply(&self, rows: &[Row], fetch: Fetch, pacer: &mut Pacer) -> Result<(), Error> {
        let Packing { ref kernels, ref format, groups, inputs, outputs, is_depthwise, .. } =
            *self.packing;
        let mut job = Job {
            lhs: self.run.input(0),
            rhs: format.panels(self.weights.0, self.columns.start),
            output: self.run.output.wrapping_add(self.columns.start * kernels.unit()),
            segments: &self.segments,
            columns: self.columns.len(),
            accumulate: self.started,
        };
        // One is added for writing the result, which even an empty sum does.
        let work_per_column = self.depth + 1;
        if is_depthwise {
            // Whole groups of rows keep the kernels at their full height, unless a single row is
            // that much work.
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
                unsafe { kernels.channelwise(&job, rows) };
            }
            return Ok(());
        }
        job.columns = job.columns.min(outputs);
        for _ in 0..groups {
            pacer.spend(rows.len() * job.columns.max(kernels.lanes()) * work_per_column)?;
            // SAFETY: classes hold only taps that are inside the input, and the group is within
            // each operand.
            unsafe {
                if format.is_for_dots() {
                    kernels.dot(&job, rows)
                } else {
                    kernels.multiply(&job, rows, fetch)
                }
            }
            job.lhs = job.lhs.wrapping_add(inputs * kernels.unit());
            job.rhs.start = job.rhs.start.wrapping_add(format.bytes);
            job.output = job.output.wrapping_add(outputs * kernels.unit());
        }
        Ok(())
    }
}
