//! Winograd's method, for dense `f32` convolutions of stride one over one or two axes: a tile of
//! inputs is transformed, multiplied point by point with transformed weights, and transformed back,
//! in a half to a quarter of the products.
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
mod transform;

use std::ops::Range;
use std::sync::Arc;

use arrayvec::ArrayVec;
use tenon_element::ElementType;

use super::axis::Axis;
use super::direct::{Direct, Packed, PerAxis, Slab};
use super::filter::Filter;
use crate::kernels::Error;
use crate::kernels::gemm::CACHED_BYTES;
use crate::kernels::gemm::block::Rows;
use crate::kernels::gemm::buffer::Buffer;
use crate::kernels::gemm::kernels::Kernels;
use crate::kernels::gemm::micro::{Fetch, Job, Panels, Row, Segment};
use crate::kernels::gemm::pack::Format;
use crate::kernels::layout::{even_size, parts, product};
use crate::kernels::pacer::Pacer;
use crate::kernels::plan::{LINE, Run};
use crate::threads::part;
use guard::{Area, Guard, Side};
use line::Line;
use plane::Plane;

/// The output channels that are multiplied and transformed back together. The last chunk also takes
/// the remainder.
const CHUNK: usize = 64;
/// About as many tiles are multiplied together.
const BATCH_TILES: usize = 48;
/// Fewer tiles than this do not repay reading the larger weights.
const FEWEST_TILES: usize = 12;
/// More channels than this would make a block too slow to cancel.
const MOST_CHANNELS: usize = 1024;
/// So would more tiles than this in a band.
const MOST_BAND_TILES: usize = 1 << 16;

/// Some chunks of the output channels.
type Chunks = ArrayVec<Range<usize>, { MOST_CHANNELS / CHUNK }>;

/// How one item of the batch is cut into tiles. A band is the tiles that cover some whole positions
/// of the first axis.
trait Tiling: Send + Sync + std::fmt::Debug {
    fn points(&self) -> usize;
    /// The share of a tap in the transformed weight at a point.
    fn weight(&self, point: usize, tap: usize) -> f64;
    /// The positions of the first axis, and the tiles, in a band.
    fn band(&self) -> [usize; 2];
    /// The rows and columns of the outputs that the [`Guard`] judges together.
    fn tile(&self) -> [usize; 2];
    /// The bytes of [`Batch::spare`] that the transforms need.
    fn spare_bytes(&self) -> usize;
    /// Transforms the batch's inputs into its factors.
    unsafe fn forward(&self, batch: &Batch);
    /// Transforms the batch's products into `columns` of the output, and tells whether they are
    /// surely finite.
    unsafe fn backward(&self, batch: &Batch, columns: &Range<usize>) -> bool;
}

/// Tiles that are multiplied together. The methods of [`Tiling`] need all of it to be valid, and
/// theirs to write.
struct Batch {
    /// One item of the input and of the output.
    input: *const u8,
    output: *mut u8,
    bands: Range<usize>,
    /// Counted from the first tile of those bands.
    tiles: Range<usize>,
    factors: Matrices,
    products: Matrices,
    spare: *mut u8,
}

/// For each point, a matrix with a row for each tile. Steps are in bytes.
#[derive(Clone, Copy)]
struct Matrices {
    start: *mut u8,
    point_step: usize,
    tile_step: usize,
}

impl Matrices {
    /// The odd number of lines between points keeps them in different sets of the cache.
    fn new(start: *mut u8, tiles: usize, channels: usize) -> Self {
        Self {
            start,
            point_step: ((tiles * channels * 4).div_ceil(LINE) | 1) * LINE,
            tile_step: channels * 4,
        }
    }

    fn at(&self, point: usize, tile: usize) -> *mut u8 {
        self.start.wrapping_add(point * self.point_step + tile * self.tile_step)
    }
}

/// A filter in the form that the method needs.
#[derive(Debug)]
pub(super) struct Transformed {
    /// For each chunk and then each point, a matrix with the panels of the direct form.
    panels: Buffer,
    input_scales: Vec<f32>,
}

#[derive(Clone, Debug)]
pub(super) struct Winograd {
    tiling: Arc<dyn Tiling>,
    kernels: Kernels,
    /// The input and output channels.
    channels: [usize; 2],
    weights: Arc<Transformed>,
    guard: Guard,
    /// The part of a worker's scratch, at its start, that is the guard's.
    guard_bytes: usize,
    panel_width: usize,
    block_bands: usize,
    batch_tiles: usize,
}

impl Winograd {
    /// A plan for the convolution, if the method applies and pays.
    pub fn new(direct: &Direct, filter: &Filter, pacer: &mut Pacer) -> Result<Option<Self>, Error> {
        let packing = &direct.packing;
        let kernels = packing.kernels;
        let channels = [packing.inputs, packing.outputs];
        let windows = &direct.axes[1..];
        let applies = kernels.types[0] == ElementType::F32
            && packing.groups == 1
            && !packing.transposed
            && channels.iter().all(|count| (kernels.lanes()..=MOST_CHANNELS).contains(count))
            && windows.iter().all(|axis| axis.stride == 1);
        let tiling: Option<Arc<dyn Tiling>> = match windows {
            [axis] if applies => Line::new(axis, channels).map(|line| Arc::new(line) as _),
            [down, across] if applies => {
                Plane::new(down, across, channels).map(|plane| Arc::new(plane) as _)
            }
            _ => None,
        };
        let Some(tiling) = tiling else {
            return Ok(None);
        };
        let [positions, band_tiles] = tiling.band();
        let bands = windows[0].output.div_ceil(positions);
        // In multiplications: a transform costs about as much as two vectors of channels on the
        // other side.
        let per_point =
            channels[0] * channels[1] + 2 * kernels.lanes() * (channels[0] + channels[1]);
        let cost = bands as f64 * band_tiles as f64 * (tiling.points() * per_point) as f64;
        let direct_cost =
            direct.axes[0].inner[1] as f64 * (packing.taps * channels[0] * channels[1]) as f64;
        if bands.saturating_mul(band_tiles) < FEWEST_TILES
            || band_tiles > MOST_BAND_TILES
            || cost > 0.9 * direct_cost
        {
            return Ok(None);
        }
        let weights = match filter.winograd(|| transform(&*tiling, filter, pacer)) {
            Ok(Some(weights)) => weights,
            // The direct sum needs no more memory.
            Ok(None) | Err(Error::OutOfMemory) => return Ok(None),
            Err(error) => return Err(error),
        };

        let block_bands = even_size(bands, (BATCH_TILES / band_tiles).max(1), 1);
        let batch_tiles = even_size(block_bands * band_tiles, BATCH_TILES + BATCH_TILES / 2, 6);
        let [tile_rows, tile_columns] = tiling.tile();
        let down = if let [down, _] = windows { Side::new(down, tile_rows) } else { Side::ONE_ROW };
        let guard = Guard::new([down, Side::new(&windows[windows.len() - 1], tile_columns)]);
        let largest_area = area(direct, 0..block_bands * positions);
        let guard_bytes =
            guard.scratch_bytes(largest_area.map(|range| range.len())).next_multiple_of(LINE);
        Ok(Some(Self {
            guard,
            guard_bytes,
            tiling,
            kernels,
            channels,
            weights,
            panel_width: packing.format.width,
            block_bands,
            batch_tiles,
        }))
    }

    pub fn scratch_bytes(&self) -> usize {
        self.areas(std::ptr::null_mut()).2.addr() + self.tiling.spare_bytes().next_multiple_of(LINE)
    }

    /// Divides a worker's scratch, after the guard's part, into factors, products and spare room.
    fn areas(&self, scratch: *mut u8) -> (Matrices, Matrices, *mut u8) {
        let widest = widest_chunk(self.channels[1]);
        let factors = Matrices::new(
            scratch.wrapping_add(self.guard_bytes),
            self.batch_tiles,
            self.channels[0],
        );
        let end = factors.at(self.tiling.points(), 0);
        let products =
            Matrices::new(end, self.batch_tiles, widest.next_multiple_of(self.kernels.lanes()));
        (factors, products, products.at(self.tiling.points(), 0))
    }

    /// The run must meet the needs of the plan that `direct` and its `weights` belong to.
    pub fn run(&self, run: &Run, direct: &Direct, weights: Packed) -> Result<(), Error> {
        let items = direct.axes[0].output;
        let axis = &direct.axes[1];
        let count = chunks(self.channels[1]).len();
        let len = self.block_bands * self.tiling.band()[0];
        let down = axis.output.div_ceil(len);
        // Workers that share a slab each transform its inputs, so they share only if slabs are
        // scarce.
        let is_scarce =
            items * down < 4 * run.workers() && !(items * down).is_multiple_of(run.workers());
        let group = if is_scarce { count.div_ceil(run.workers()) } else { count };
        let across = count.div_ceil(group);
        run.for_each(items * down * across, &|worker, task| {
            let outer = task % (items * down) / down;
            let range = part(axis.output, len, task % down);
            let slab = Slab { axis: 1, outer, range };
            let chunks: Chunks =
                chunks(self.channels[1]).skip(task / (items * down) * group).take(group).collect();
            // SAFETY: each task has a block of its own, and each worker its scratch.
            unsafe { self.compute(run, direct, weights, worker, &slab, &chunks)? };
            run.finish(worker, direct.rows(&slab), columns_of(&chunks));
            Ok(())
        })
    }

    /// Computes some consecutive chunks of a slab: by the method where that is accurate, and
    /// directly elsewhere.
    unsafe fn compute(
        &self,
        run: &Run,
        direct: &Direct,
        weights: Packed,
        worker: usize,
        slab: &Slab,
        chunks: &[Range<usize>],
    ) -> Result<(), Error> {
        let pacer = &mut run.pacer();
        let (input, _) = self.item(run, direct, slab);
        let area = area(direct, slab.range.clone());
        // SAFETY: the caller's promise. The guard has its own part of the scratch, which starts on
        // a line.
        unsafe {
            let verdict = self.guard.inspect(
                input,
                &self.weights.input_scales,
                area,
                run.worker_scratch(worker),
                pacer,
            )?;
            if verdict.is_mostly_uneven() {
                return direct.compute(
                    run,
                    weights,
                    &direct.ranges(slab),
                    columns_of(chunks),
                    pacer,
                );
            }
            for columns in self.compute_tiles(run, direct, worker, slab, chunks)? {
                direct.compute(run, weights, &direct.ranges(slab), columns, pacer)?;
            }
            verdict.for_each_uneven(|area| {
                direct.compute(
                    run,
                    weights,
                    &ranges_of(direct, slab.outer, area),
                    columns_of(chunks),
                    pacer,
                )
            })
        }
    }

    /// The input and the output of the item of the batch that holds a slab.
    fn item(&self, run: &Run, direct: &Direct, slab: &Slab) -> (*const u8, *mut u8) {
        let offset =
            |side: usize| slab.outer * direct.axes[0].inner[side] * self.channels[side] * 4;
        (run.input(0).wrapping_add(offset(0)), run.output.wrapping_add(offset(1)))
    }

    /// Computes some chunks of a slab by the method, and gives those whose results may not be
    /// finite.
    unsafe fn compute_tiles(
        &self,
        run: &Run,
        direct: &Direct,
        worker: usize,
        slab: &Slab,
        chunks: &[Range<usize>],
    ) -> Result<Chunks, Error> {
        let [positions, band_tiles] = self.tiling.band();
        let mut doubtful = Chunks::new();
        let bands = slab.range.start / positions..slab.range.end.div_ceil(positions);
        let (input, output) = self.item(run, direct, slab);
        let (factors, products, spare) = self.areas(run.worker_scratch(worker));
        let steps = (bands.len() * band_tiles).div_ceil(self.batch_tiles)
            * chunks.len()
            * self.tiling.points();
        let are_weights_cached =
            self.tiling.points() * self.channels[0] * self.channels[1] * 4 <= 2 * CACHED_BYTES;
        let mut upcoming = are_weights_cached
            .then(|| self.next_slab(&direct.axes[1], slab, [input, output], steps));
        for tiles in parts(0..bands.len() * band_tiles, self.batch_tiles) {
            let batch =
                Batch { input, output, bands: bands.clone(), tiles, factors, products, spare };
            // SAFETY: the caller's promise.
            unsafe {
                self.tiling.forward(&batch);
                for columns in chunks {
                    run.poll()?;
                    self.multiply(&batch, columns, upcoming.as_mut())?;
                    if !self.tiling.backward(&batch, columns) && !doubtful.contains(columns) {
                        doubtful.push(columns.clone());
                    }
                }
            }
        }
        Ok(doubtful)
    }

    /// The input and the output of the slab after this one, as parts to fetch in so many `steps`.
    fn next_slab(
        &self,
        axis: &Axis,
        slab: &Slab,
        item: [*const u8; 2],
        steps: usize,
    ) -> impl Iterator<Item = Fetch> {
        let unread =
            (slab.range.end + (axis.kernel - 1) * axis.dilation).saturating_add_signed(-axis.low);
        let [input, output] = [(0, unread), (1, slab.range.end)].map(|(side, position)| {
            let line = axis.inner[side] * self.channels[side] * 4;
            (item[side].wrapping_add(position.wrapping_mul(line)), slab.range.len() * line)
        });
        let size = (input.1 + output.1).div_ceil(steps);
        [input, output].into_iter().flat_map(move |(start, len)| {
            parts(0..len, size)
                .map(move |part| Fetch::Bytes(start.wrapping_add(part.start), part.len()))
        })
    }

    /// Fetches the `upcoming` memory meanwhile, or else the weights.
    unsafe fn multiply(
        &self,
        batch: &Batch,
        columns: &Range<usize>,
        mut upcoming: Option<&mut impl Iterator<Item = Fetch>>,
    ) -> Result<(), Error> {
        let Batch { factors, products, .. } = batch;
        let points = self.tiling.points();
        let row = |tile| Row {
            lhs: (tile * factors.tile_step) as isize,
            output: (tile * products.tile_step) as isize,
        };
        let rows: Rows = (0..batch.tiles.len()).map(row).collect();
        let format =
            Format::with_width(&self.kernels, self.channels[0], columns.len(), self.panel_width)?;
        let mut weights = self
            .weights
            .panels
            .start()
            .wrapping_add(points * format.offset(0, columns.start))
            .cast_const();
        for point in 0..points {
            let job = Job {
                lhs: factors.at(point, 0),
                rhs: format.panels(weights, 0),
                output: products.at(point, 0),
                segments: &[Segment { lhs: 0, depth: 0, len: self.channels[0] }],
                columns: columns.len().next_multiple_of(self.kernels.lanes()),
                accumulate: false,
            };
            weights = weights.wrapping_add(format.bytes);
            let fetch =
                upcoming.as_mut().and_then(Iterator::next).unwrap_or(Fetch::Panels(weights));
            // SAFETY: the caller's promise; rows of the products and panels are both padded to
            // whole vectors.
            unsafe { self.kernels.multiply(&job, &rows, fetch) };
        }
        Ok(())
    }
}

fn chunks(channels: usize) -> impl ExactSizeIterator<Item = Range<usize>> {
    let count = (channels / CHUNK).max(1);
    (0..count).map(move |index| {
        index * CHUNK..if index + 1 == count { channels } else { (index + 1) * CHUNK }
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

/// An area of one item of the batch, as a range of each axis.
fn ranges_of(direct: &Direct, item: usize, [rows, columns]: Area) -> PerAxis<Range<usize>> {
    match &direct.axes[1..] {
        [_, _] => PerAxis::from_iter([item..item + 1, rows, columns]),
        _ => PerAxis::from_iter([item..item + 1, columns]),
    }
}

/// The filter in the method's form, if it suits the method.
fn transform(
    tiling: &dyn Tiling,
    filter: &Filter,
    pacer: &mut Pacer,
) -> Result<Option<Arc<Transformed>>, Error> {
    if !filter.is_finite(pacer)? {
        return Ok(None);
    }
    let Some(input_scales) = envelope::input_scales(filter) else {
        return Ok(None);
    };
    Ok(Some(Arc::new(Transformed {
        panels: transform_weights(tiling, filter, pacer)?,
        input_scales,
    })))
}

/// For each panel, the transform is itself a product: of the taps' shares by the taps' parts of the
/// panel.
fn transform_weights(
    tiling: &dyn Tiling,
    filter: &Filter,
    pacer: &mut Pacer,
) -> Result<Buffer, Error> {
    let packing = filter.packing();
    let points = tiling.points();
    let kernels = &packing.kernels;
    let taps = packing.taps;
    let direct = &packing.format;
    let shares: Vec<f32> =
        (0..points * taps).map(|index| tiling.weight(index / taps, index % taps) as f32).collect();
    let format = |columns| Format::with_width(kernels, packing.inputs, columns, direct.width);
    let buffer = Buffer::new(product([points, format(packing.outputs)?.bytes])?)?;
    for chunk in chunks(packing.outputs) {
        let format = format(chunk.len())?;
        let row = |point| Row {
            lhs: (point * taps * 4) as isize,
            output: (point * format.bytes) as isize,
        };
        let rows: Rows = (0..points).map(row).collect();
        for panel in parts(chunk.clone(), format.width) {
            pacer.spend(points * taps * packing.inputs * format.width)?;
            let offset = points * format.offset(0, chunk.start)
                + format.offset(0, panel.start - chunk.start);
            let job = Job {
                lhs: shares.as_ptr().cast(),
                rhs: Panels {
                    start: filter.panels().0.wrapping_add(direct.offset(0, panel.start)),
                    row_step: direct.offset(packing.inputs, 0) as isize,
                    panel_step: 2 * kernels.lanes() as isize * 4,
                },
                output: buffer.start().wrapping_add(offset),
                segments: &[Segment { lhs: 0, depth: 0, len: taps }],
                columns: packing.inputs * format.width,
                accumulate: false,
            };
            // SAFETY: the job reads one panel of the filter, and writes that panel of each point's
            // matrix.
            unsafe { kernels.multiply(&job, &rows, Fetch::Nothing) };
        }
    }
    Ok(buffer)
}
