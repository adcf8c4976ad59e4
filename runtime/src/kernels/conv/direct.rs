//! Direct convolution: products that read the input in place, with no copy of its windows.
//!
//! The output is cut into blocks of consecutive pixels by some channels. Within a block, there is
//! one product for each combination of the axes' [classes](super::axis).
#![allow(unsafe_code)]

mod product;

use std::ops::Range;

use self::product::ClassProduct;
use super::PerAxis;
use super::axis::{Axis, CLASS_WORK, Class, Pitch};
use super::packing::FilterLayout;
use crate::kernels::layout::even_block_size;
use crate::kernels::micro::{BLOCKS_PER_WORKER, MAX_DEPTH, MAX_ROWS, ROW_GROUP};
use crate::kernels::pacer::Pacer;
use crate::kernels::plan::Run;
use crate::kernels::{Error, MAX_UNCUT_COLUMNS};
use crate::target::Target;
use crate::threads::part;

/// The height of the tallest tile.
const TILE_ROWS: usize = 8;
/// Classes too small for a tile matter once they hold more than one in this many outputs.
const OUTPUTS_PER_STRAY: usize = 128;

#[derive(Clone, Debug)]
pub(super) struct Direct {
    pub axes: Vec<Axis>,
    pub filter: FilterLayout,
    /// The bytes from one pixel of the output to the next.
    pub output_step: usize,
    /// Whether some window reaches into the padding. A transposed convolution has none: it drops
    /// outputs instead.
    pub reads_padding: bool,
    /// Whether a group's weights overflow the second-level cache.
    prefetches_weights: bool,
}

/// The packed weights of one run.
#[derive(Clone, Copy)]
pub(super) struct RunWeights {
    pub panels: *const u8,
    /// False if padding is read, and some weight would make a NaN of it.
    pub can_skip_padding: bool,
}

// SAFETY: packed weights are only read.
unsafe impl Sync for RunWeights {}

/// Consecutive output pixels: a range of one axis, at one position of the axes before it, and all
/// of those after it.
pub(super) struct Slab {
    pub axis: usize,
    /// The row-major index of the position.
    pub outer: usize,
    pub range: Range<usize>,
}

/// The most pixels and channels in a block.
struct BlockSize {
    pixels: usize,
    channels: usize,
}

/// Is given one class of each axis.
type VisitClasses<'a> = dyn FnMut(&[Class], &mut Pacer) -> Result<(), Error> + 'a;

impl Direct {
    pub fn new(axes: Vec<Axis>, filter: FilterLayout, output_step: usize) -> Self {
        let lacks_taps =
            |axis: &Axis| axis.classes.iter().any(|class| class.taps.count < axis.kernel);
        let reads_padding = !filter.transposed && axes.iter().any(lacks_taps);
        let prefetches_weights = filter.matrix.bytes > Target::host().l2_block_bytes / 2;
        Self { axes, filter, output_step, reads_padding, prefetches_weights }
    }

    fn pixels(&self) -> usize {
        self.axes[0].output * self.axes[0].pitch.output
    }

    fn channels(&self) -> usize {
        self.filter.groups * self.filter.outputs
    }

    /// How many interleaved sets of outputs use different taps.
    fn phases(&self) -> usize {
        if !self.filter.transposed {
            return 1;
        }
        self.axes.iter().map(|axis| axis.stride.min(axis.output).max(1)).product()
    }

    /// A rough time for one thread.
    pub fn nanos(&self) -> u64 {
        let FilterLayout { kernels, matrix, .. } = self.filter;
        let depth = matrix.depth / self.phases();
        let per_matrix = kernels.nanos(self.pixels(), matrix.columns, depth);
        per_matrix.saturating_mul(self.filter.matrix_count() as u64)
    }

    /// The run must meet the plan's needs, and `weights` be packed as the plan says.
    pub fn run(&self, run: &Run, weights: &RunWeights) -> Result<(), Error> {
        let block = self.block_for_workers(run.workers());
        // Slabs are cut along the outermost axis of which one position fits a block.
        let fits = |axis: &Axis| axis.pitch.output <= block.pixels;
        let cut_axis = self.axes.iter().position(fits).unwrap_or(self.axes.len() - 1);
        let axis = &self.axes[cut_axis];
        let whole_tiles = if axis.pitch.output == 1 { ROW_GROUP / 2 * self.phases() } else { 1 };
        let slab_len = even_block_size(axis.output, block.pixels / axis.pitch.output, whole_tiles);

        let outer_positions = self.pixels() / (axis.output * axis.pitch.output);
        let down = axis.output.div_ceil(slab_len);
        let across = self.channels().div_ceil(block.channels);
        run.for_each(outer_positions * down * across, &|worker, task| {
            let slab = Slab {
                axis: cut_axis,
                outer: task / across / down,
                range: part(axis.output, slab_len, task / across % down),
            };
            let columns = part(self.channels(), block.channels, task % across);
            let pacer = &mut run.pacer();
            // SAFETY: each task has a block of its own.
            unsafe { self.compute(run, weights, &self.ranges(&slab), columns.clone(), pacer)? };
            run.finish(worker, self.rows(&slab), columns);
            Ok(())
        })
    }

    /// The columns in the widest tile. A block of fewer than all channels has a multiple of it.
    fn widest_strip(&self) -> usize {
        4 * self.filter.kernels.lanes()
    }

    /// Whether a block may have fewer than all channels.
    fn cuts_channels(&self) -> bool {
        self.filter.groups == 1 && self.channels() > MAX_UNCUT_COLUMNS
    }

    /// The block that suits the caches.
    fn largest_block(&self) -> BlockSize {
        let Target { l1_block_bytes, l2_block_bytes, last_level_block_bytes, .. } = Target::host();
        let FilterLayout { kernels, matrix, inputs, taps, bytes, .. } = self.filter;
        let unit = kernels.unit();
        let channels = self.channels();
        let strip = self.widest_strip();

        let pixels_per_class = if bytes <= l2_block_bytes / 2 {
            // The weights stay in cache, so blocks can be small enough for the epilogue to find
            // them in the first level.
            l1_block_bytes / unit / channels
        } else {
            // The block's inputs stay in cache while the weights stream past. Windows overlap, so a
            // pixel adds about two taps' worth.
            let depth = (inputs * taps.min(2)).min(MAX_DEPTH);
            (l2_block_bytes / unit / depth).min(MAX_ROWS)
        };
        let for_phases = pixels_per_class.max(ROW_GROUP).saturating_mul(self.phases());
        let wanted = for_phases.max(self.pixels_for_edges());
        let fit_the_cache = l2_block_bytes / unit / channels.min(2 * strip);
        let pixels = wanted.min(fit_the_cache).min(self.pixels());
        if !self.cuts_channels() {
            return BlockSize { pixels, channels };
        }

        // The block's weights should stay in the last-level cache from one class to the next.
        let for_output = l2_block_bytes / 2 / pixels;
        let for_weights = last_level_block_bytes / matrix.depth.max(1);
        let max_channels = (for_output.min(for_weights) / unit).max(2 * strip);
        BlockSize { pixels, channels: even_block_size(channels, max_channels, strip) }
    }

    /// Shrinks the block until each worker has several.
    fn block_for_workers(&self, workers: usize) -> BlockSize {
        let BlockSize { mut pixels, mut channels } = self.largest_block();
        let FilterLayout { matrix, inputs, .. } = self.filter;
        while workers > 1
            && self.pixels().div_ceil(pixels) * self.channels().div_ceil(channels)
                < BLOCKS_PER_WORKER * workers
        {
            let narrower = channels.div_ceil(2).next_multiple_of(self.widest_strip());
            let can_narrow = self.cuts_channels() && narrower < channels;
            let can_shorten = pixels > ROW_GROUP;
            // Cutting the larger operand has the workers read less of the same memory.
            let has_more_weights = matrix.depth * self.channels() >= self.pixels() * inputs;
            if can_narrow && (has_more_weights || !can_shorten) {
                channels = narrower;
            } else if can_shorten {
                pixels = pixels.div_ceil(2);
            } else {
                break;
            }
        }
        BlockSize { pixels, channels }
    }

    /// The pixels that a block needs for the classes at the edges to fill tiles, where they are
    /// enough to matter.
    fn pixels_for_edges(&self) -> usize {
        let mut pixels = 0;
        for axis in &self.axes {
            let counts = axis.classes.iter().map(|class| class.outputs.count);
            let strays: usize = counts.filter(|count| count * axis.pitch.output < TILE_ROWS).sum();
            if strays > axis.output / OUTPUTS_PER_STRAY {
                pixels = pixels.max(TILE_ROWS * axis.output * axis.pitch.output);
            }
        }
        pixels
    }

    /// The rows of the output that a slab covers.
    pub fn rows(&self, slab: &Slab) -> Range<usize> {
        let axis = &self.axes[slab.axis];
        let row = |index| (slab.outer * axis.output + index) * axis.pitch.output;
        row(slab.range.start)..row(slab.range.end)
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
        weights: &RunWeights,
        ranges: &[Range<usize>],
        columns: Range<usize>,
        pacer: &mut Pacer,
    ) -> Result<(), Error> {
        self.for_each_class(ranges, &mut PerAxis::new(), pacer, &mut |classes, pacer| {
            // SAFETY: the caller's promise; the classes are clipped to the block.
            let mut product =
                unsafe { ClassProduct::new(self, run, weights, classes, columns.clone()) };
            product.compute(classes, pacer)
        })
    }

    /// Completes `chosen` in every way, with those members of each class that are in `ranges`.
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
        let FilterLayout { kernels, groups, inputs, .. } = self.filter;
        let sizes = Pitch {
            input: groups * inputs * kernels.unit(),
            output: self.output_step,
            tap: inputs,
        };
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
