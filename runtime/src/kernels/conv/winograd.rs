//! Winograd's method, for dense `f32` convolutions of stride one over one or two axes, in a half to
//! a quarter of the multiplications.
//!
//! ```text
//! a tile of inputs --transform--> a factor at each point
//!                                   x  the transformed weights: one matrix product for each point
//! a tile of outputs <--transform-- a product at each point
//! ```
//!
//! Each output's rounding error is in proportion to its own window: a few times that of the direct
//! sum. Three things keep it so, although the method mixes all the inputs of a tile.
//!
//! - [`envelope`] declines the filters in which some input hardly matters to some output.
//! - [`guard`] finds the tiles that have a window far smaller than the rest, and those are summed
//!   directly.
//! - An infinity or a NaN would spread through its tile, so a block that meets one is summed
//!   directly too.
#![allow(unsafe_code)]

mod envelope;
mod guard;
mod line;
mod plane;
mod tiling;
mod transform;
mod weights;

use std::ops::Range;
use std::sync::Arc;

use arrayvec::ArrayVec;
use tenon_element::ElementType;

use self::guard::{Area, AxisTiles, Guard};
use self::line::LineTiling;
use self::plane::PlaneTiling;
use self::tiling::{Channels, PointMatrices, TileBatch, Tiling};
use super::direct::{Direct, RunWeights, Slab};
use super::filter::{Filter, WinogradWeights};
use super::{INPUT, PerAxis};
use crate::kernels::layout::{even_block_size, parts};
use crate::kernels::micro::{Job, Microkernels, PanelLayout, Prefetch, Row, Rows, Segment};
use crate::kernels::pacer::Pacer;
use crate::kernels::plan::Run;
use crate::kernels::{Error, MAX_UNCUT_COLUMNS};
use crate::target::{CACHE_LINE, Target};
use crate::threads::part;

/// The bytes in an element.
const FLOAT: usize = size_of::<f32>();
/// The output channels that are multiplied and transformed back together. The last chunk also takes
/// the remainder.
const CHUNK: usize = 64;
const _: () = assert!(CHUNK >= MAX_UNCUT_COLUMNS);
/// About as many tiles are multiplied together.
const BATCH_TILES: usize = 48;
/// The height of the microkernel that multiplies most batches.
const BATCH_ALIGNMENT: usize = 6;
/// Fewer tiles than this do not repay reading the larger weights.
const MIN_TILES: usize = 12;
/// The method is used if it takes at most this share of the direct sum's time.
const MAX_RELATIVE_COST: f64 = 0.9;
/// The multiplications that take as long as the transform of one channel at one point.
const MAX_TRANSFORM_COST: usize = 16;
/// More channels than this would make a block too slow to cancel.
const MAX_CHANNELS: usize = 1024;
/// So would more tiles than this in a row.
const MAX_ROW_TILES: usize = 1 << 16;
/// With this many slabs for each worker, an uneven share costs less than sharing slabs does.
const AMPLE_SLABS: usize = 4;

/// Some chunks of the output channels.
type Chunks = ArrayVec<Range<usize>, { MAX_CHANNELS / CHUNK }>;

#[derive(Clone, Debug)]
pub(super) struct Winograd {
    tiling: Arc<dyn Tiling>,
    kernels: Microkernels,
    channels: Channels,
    weights: Arc<WinogradWeights>,
    guard: Guard,
    /// The part of a worker's scratch, at its start, that is the guard's.
    guard_bytes: usize,
    panel_width: usize,
    /// The most tile rows in a slab.
    slab_tile_rows: usize,
    /// The most tiles in a batch.
    batch_tiles: usize,
}

/// One worker's task: some consecutive chunks of a slab of one image.
struct Block<'a> {
    run: &'a Run<'a>,
    direct: &'a Direct,
    /// The image of the input and of the output.
    input: *const u8,
    output: *mut u8,
    scratch: *mut u8,
    slab: &'a Slab,
    chunks: &'a [Range<usize>],
}

/// A worker's scratch, after the guard's part.
struct Workspace {
    factors: PointMatrices,
    products: PointMatrices,
    spare: *mut u8,
}

impl Winograd {
    /// A plan for the convolution, if the method applies and pays.
    pub fn new(direct: &Direct, filter: &Filter, pacer: &mut Pacer) -> Result<Option<Self>, Error> {
        let channels = Channels { input: direct.filter.inputs, output: direct.filter.outputs };
        let Some(tiling) = tiling_for(direct, channels) else {
            return Ok(None);
        };
        let tile_row = tiling.tile_row();
        let tile_rows = direct.axes[1].output.div_ceil(tile_row.positions);
        if !pays(direct, &*tiling, tile_rows) {
            return Ok(None);
        }
        let weights = match filter.winograd(|| weights::transform(&*tiling, filter, pacer)) {
            Ok(Some(weights)) => weights,
            // The direct sum needs no more memory.
            Ok(None) | Err(Error::OutOfMemory) => return Ok(None),
            Err(error) => return Err(error),
        };

        let slab_tile_rows = even_block_size(tile_rows, (BATCH_TILES / tile_row.tiles).max(1), 1);
        let slab_tiles = slab_tile_rows * tile_row.tiles;
        let batch_tiles =
            even_block_size(slab_tiles, BATCH_TILES + BATCH_TILES / 2, BATCH_ALIGNMENT);
        let guard = guard_for(direct, &*tiling);
        let largest_area = area(direct, 0..slab_tile_rows * tile_row.positions);
        let guard_bytes = guard.scratch_bytes(largest_area.map(|range| range.len()));
        Ok(Some(Self {
            tiling,
            kernels: direct.filter.kernels,
            channels,
            weights,
            guard,
            guard_bytes: guard_bytes.next_multiple_of(CACHE_LINE),
            panel_width: direct.filter.matrix.width,
            slab_tile_rows,
            batch_tiles,
        }))
    }

    /// What each worker needs.
    pub fn scratch_bytes(&self) -> usize {
        let before_spare = self.workspace(std::ptr::null_mut()).spare.addr();
        before_spare + self.tiling.spare_bytes().next_multiple_of(CACHE_LINE)
    }

    fn workspace(&self, scratch: *mut u8) -> Workspace {
        let points = self.tiling.points();
        let start = scratch.wrapping_add(self.guard_bytes);
        let factors = PointMatrices::new(start, self.batch_tiles, self.channels.input);
        // Rows of whole vectors, so that no microkernel has a partial one to write.
        let columns = widest_chunk(self.channels.output).next_multiple_of(self.kernels.lanes());
        let products = PointMatrices::new(factors.at(points, 0), self.batch_tiles, columns);
        Workspace { factors, products, spare: products.at(points, 0) }
    }

    /// The run must meet the needs of the plan that `direct` and its `weights` belong to.
    pub fn run(&self, run: &Run, direct: &Direct, weights: &RunWeights) -> Result<(), Error> {
        let images = &direct.axes[0];
        let axis = &direct.axes[1];
        let slab_len = self.slab_tile_rows * self.tiling.tile_row().positions;
        let slabs_per_image = axis.output.div_ceil(slab_len);
        let slabs = images.output * slabs_per_image;

        // Workers that share a slab each transform its inputs, so they share only if slabs are
        // scarce.
        let workers = run.workers();
        let are_scarce = slabs < AMPLE_SLABS * workers && !slabs.is_multiple_of(workers);
        let chunk_count = chunks(self.channels.output).len();
        let task_chunks = if are_scarce { chunk_count.div_ceil(workers) } else { chunk_count };
        run.for_each(slabs * chunk_count.div_ceil(task_chunks), &|worker, task| {
            let image = task % slabs / slabs_per_image;
            let range = part(axis.output, slab_len, task % slabs_per_image);
            let slab = Slab { axis: 1, outer: image, range };
            let first_chunk = task / slabs * task_chunks;
            let chunks: Chunks =
                chunks(self.channels.output).skip(first_chunk).take(task_chunks).collect();
            let input_offset = image * images.pitch.input * self.channels.input * FLOAT;
            let output_offset = image * images.pitch.output * direct.output_step;
            let block = Block {
                run,
                direct,
                input: run.input(INPUT).wrapping_add(input_offset),
                output: run.output.wrapping_add(output_offset),
                scratch: run.worker_scratch(worker),
                slab: &slab,
                chunks: &chunks,
            };
            // SAFETY: each task has a block of its own, and each worker its scratch.
            unsafe { self.compute(&block, weights)? };
            run.finish(worker, direct.rows(&slab), columns_of(&chunks));
            Ok(())
        })
    }

    /// Computes a block: by the method where that is accurate, and directly elsewhere.
    unsafe fn compute(&self, block: &Block, weights: &RunWeights) -> Result<(), Error> {
        let Block { run, direct, slab, chunks, .. } = *block;
        let pacer = &mut run.pacer();
        let area = area(direct, slab.range.clone());
        let scales = &self.weights.input_scales;
        // SAFETY: the caller's promise. The guard has its own part of the scratch, which starts on
        // a line.
        unsafe {
            let verdict = self.guard.inspect(block.input, scales, area, block.scratch, pacer)?;
            if verdict.is_mostly_uneven() {
                let ranges = direct.ranges(slab);
                return direct.compute(run, weights, &ranges, columns_of(chunks), pacer);
            }
            for not_finite in self.compute_tiles(block)? {
                direct.compute(run, weights, &direct.ranges(slab), not_finite, pacer)?;
            }
            verdict.for_each_uneven(|area| {
                let ranges = ranges_of(direct, slab.outer, area);
                direct.compute(run, weights, &ranges, columns_of(chunks), pacer)
            })
        }
    }

    /// Computes a block by the method, and gives the chunks whose results may not be finite.
    unsafe fn compute_tiles(&self, block: &Block) -> Result<Chunks, Error> {
        let Block { run, input, output, slab, chunks, .. } = *block;
        let output_step = block.direct.output_step;
        let tile_row = self.tiling.tile_row();
        let tile_rows =
            slab.range.start / tile_row.positions..slab.range.end.div_ceil(tile_row.positions);
        let tile_count = tile_rows.len() * tile_row.tiles;
        let Workspace { factors, products, spare } = self.workspace(block.scratch);

        // While the weights need no prefetch, the products fetch the next slab instead.
        let points = self.tiling.points();
        let weight_bytes = points * self.channels.input * self.channels.output * FLOAT;
        let mut upcoming = None;
        if weight_bytes <= 2 * Target::host().l2_block_bytes {
            let product_count = tile_count.div_ceil(self.batch_tiles) * chunks.len() * points;
            upcoming = Some(self.next_slab(block, product_count));
        }

        let mut not_finite = Chunks::new();
        for tiles in parts(0..tile_count, self.batch_tiles) {
            let tile_rows = tile_rows.clone();
            let batch = TileBatch {
                input,
                output,
                output_step,
                tile_rows,
                tiles,
                factors,
                products,
                spare,
            };
            // SAFETY: the caller's promise.
            unsafe {
                self.tiling.transform_inputs(&batch);
                for columns in chunks {
                    run.poll()?;
                    self.multiply(&batch, columns, upcoming.as_mut())?;
                    let is_finite = self.tiling.transform_outputs(&batch, columns);
                    if !is_finite && !not_finite.contains(columns) {
                        not_finite.push(columns.clone());
                    }
                }
            }
        }
        Ok(not_finite)
    }

    /// The input and the output of the slab after this one, as about `count` parts to prefetch.
    fn next_slab(&self, block: &Block, count: usize) -> impl Iterator<Item = Prefetch> {
        let axis = &block.direct.axes[1];
        let range = &block.slab.range;
        let input_step = axis.pitch.input * self.channels.input * FLOAT;
        let output_step = axis.pitch.output * block.direct.output_step;
        // The windows of this slab have already read some inputs of the next.
        let overlap = (axis.kernel - 1) * axis.dilation;
        let first_unread = (range.end + overlap).saturating_add_signed(-axis.low);
        let input = block.input.wrapping_add(first_unread.wrapping_mul(input_step));
        let output = block.output.wrapping_add(range.end.wrapping_mul(output_step)).cast_const();

        let input_bytes = range.len() * input_step;
        let output_bytes = range.len() * output_step;
        let part_bytes = (input_bytes + output_bytes).div_ceil(count);
        [(input, input_bytes), (output, output_bytes)].into_iter().flat_map(move |(start, len)| {
            parts(0..len, part_bytes).map(move |part| Prefetch::Bytes {
                start: start.wrapping_add(part.start),
                len: part.len(),
            })
        })
    }

    /// Multiplies the factors by a chunk of the weights, point by point. Meanwhile it prefetches
    /// the `upcoming` memory, or else the weights.
    unsafe fn multiply(
        &self,
        batch: &TileBatch,
        columns: &Range<usize>,
        mut upcoming: Option<&mut impl Iterator<Item = Prefetch>>,
    ) -> Result<(), Error> {
        let TileBatch { factors, products, .. } = batch;
        let points = self.tiling.points();
        let row = |tile| Row {
            lhs: (tile * factors.tile_step) as isize,
            output: (tile * products.tile_step) as isize,
        };
        let rows: Rows = (0..batch.tiles.len()).map(row).collect();
        let depth = self.channels.input;
        let layout =
            PanelLayout::with_width(&self.kernels, depth, columns.len(), self.panel_width)?;
        let chunk_offset = points * layout.offset(0, columns.start);
        let mut weights = self.weights.panels.start().wrapping_add(chunk_offset).cast_const();
        for point in 0..points {
            let job = Job {
                lhs: factors.at(point, 0),
                rhs: layout.panels(weights, 0),
                output: products.at(point, 0),
                segments: &[Segment::leading(depth)],
                columns: columns.len().next_multiple_of(self.kernels.lanes()),
                accumulate: false,
            };
            weights = weights.wrapping_add(layout.bytes);
            let next_part = upcoming.as_mut().and_then(Iterator::next);
            let prefetch = next_part.unwrap_or(Prefetch::Panels { next: weights });
            // SAFETY: the caller's promise; rows of the products and panels are both padded to
            // whole vectors.
            unsafe { self.kernels.multiply(&job, &rows, prefetch) };
        }
        Ok(())
    }
}

/// The tiling for a convolution, if the method applies to it.
fn tiling_for(direct: &Direct, channels: Channels) -> Option<Arc<dyn Tiling>> {
    let filter = &direct.filter;
    let windows = &direct.axes[1..];
    let is_dense = filter.groups == 1 && !filter.transposed;
    // The transforms work on whole vectors of channels.
    let allowed = filter.kernels.lanes()..=MAX_CHANNELS;
    let applies = filter.element() == ElementType::F32
        && is_dense
        && allowed.contains(&channels.input)
        && allowed.contains(&channels.output)
        && windows.iter().all(|axis| axis.stride == 1);
    if !applies {
        return None;
    }
    match windows {
        [axis] => Some(Arc::new(LineTiling::new(axis, channels)?)),
        [down, across] => Some(Arc::new(PlaneTiling::new(down, across, channels)?)),
        _ => None,
    }
}

/// Whether the method is quicker than the direct sum, for images of so many tile rows.
fn pays(direct: &Direct, tiling: &dyn Tiling, tile_rows: usize) -> bool {
    let filter = &direct.filter;
    let row_tiles = tiling.tile_row().tiles;
    if tile_rows.saturating_mul(row_tiles) < MIN_TILES || row_tiles > MAX_ROW_TILES {
        return false;
    }
    // In multiplications: a transform costs about as much as two vectors of channels on the other
    // side, up to a limit, since wider vectors speed it up as much as they do the products.
    let products = filter.inputs * filter.outputs;
    let per_channel = (2 * filter.kernels.lanes()).min(MAX_TRANSFORM_COST);
    let transforms = per_channel * (filter.inputs + filter.outputs);
    let per_tile = tiling.points() * (products + transforms);
    let cost = tile_rows as f64 * row_tiles as f64 * per_tile as f64;
    let direct_cost = direct.axes[0].pitch.output as f64 * (filter.taps * products) as f64;
    cost <= MAX_RELATIVE_COST * direct_cost
}

fn guard_for(direct: &Direct, tiling: &dyn Tiling) -> Guard {
    let [rows, columns] = tiling.judged_extents();
    match &direct.axes[1..] {
        [down, across] => Guard::new(AxisTiles::new(down, rows), AxisTiles::new(across, columns)),
        _ => Guard::new(AxisTiles::ONE_ROW, AxisTiles::new(&direct.axes[1], columns)),
    }
}

/// Cuts the output channels into chunks.
fn chunks(channels: usize) -> impl ExactSizeIterator<Item = Range<usize>> {
    let count = (channels / CHUNK).max(1);
    (0..count).map(move |index| {
        let end = if index + 1 == count { channels } else { (index + 1) * CHUNK };
        index * CHUNK..end
    })
}

fn widest_chunk(channels: usize) -> usize {
    chunks(channels).last().expect("there is always a chunk").len()
}

/// The output channels of some consecutive chunks.
fn columns_of(chunks: &[Range<usize>]) -> Range<usize> {
    chunks[0].start..chunks[chunks.len() - 1].end
}

/// The outputs at some positions of the first axis, as the guard sees them.
fn area(direct: &Direct, positions: Range<usize>) -> Area {
    match &direct.axes[1..] {
        [_, across] => [positions, 0..across.output],
        _ => [0..1, positions],
    }
}

/// An area of one image, as a range of each axis.
fn ranges_of(direct: &Direct, image: usize, [rows, columns]: Area) -> PerAxis<Range<usize>> {
    match &direct.axes[1..] {
        [_, _] => PerAxis::from_iter([image..image + 1, rows, columns]),
        _ => PerAxis::from_iter([image..image + 1, columns]),
    }
}
