//! Tiles of six by six points, transformed along one axis and then the other. Neighbouring tiles of
//! a row overlap, so a run of them shares one vertical transform.
#![allow(unsafe_code)]

use std::array;
use std::ops::Range;

use super::tiling::{Channels, PointMatrices, TileBatch, TileRow, Tiling};
use super::transform::{Streams, Transform};
use super::{CHUNK, FLOAT, widest_chunk};
use crate::kernels::conv::axis::Axis;
use crate::target::Target;

/// The points along each side of a tile.
const SIDE: usize = 6;
/// In the half-transformed pixels, the row of zeros that stands for rows outside the image.
const ZERO_ROW: usize = SIDE;

#[derive(Debug)]
pub(super) struct PlaneTiling {
    down: TiledAxis,
    across: TiledAxis,
    channels: Channels,
}

#[derive(Debug)]
struct TiledAxis {
    transform: Transform,
    input: usize,
    output: usize,
    low: isize,
}

impl TiledAxis {
    fn new(axis: &Axis) -> Option<Self> {
        if axis.dilation != 1 {
            return None;
        }
        let transform = Transform::new(SIDE, axis.kernel)?;
        Some(Self { transform, input: axis.input, output: axis.output, low: axis.low })
    }
}

/// Neighbouring tiles of one row.
struct TileRun {
    /// The first tile's index in the batch.
    tile: usize,
    /// Its first output.
    y: usize,
    x: usize,
    count: usize,
}

impl PlaneTiling {
    pub fn new(down: &Axis, across: &Axis, channels: Channels) -> Option<Self> {
        Some(Self { down: TiledAxis::new(down)?, across: TiledAxis::new(across)?, channels })
    }

    /// The most tiles in a run whose half-transformed pixels stay in the first-level cache.
    fn max_run(&self, channels: usize) -> usize {
        let tile_bytes = SIDE * self.across.transform.outputs * channels * FLOAT;
        (Target::host().l1_block_bytes / tile_bytes).max(1)
    }

    /// Room for a run between its two transforms: a row of pixels for each vertical point, and
    /// [`ZERO_ROW`].
    fn half_transformed(&self, spare: *mut u8, channels: usize) -> PointMatrices {
        let pixels = self.max_run(channels) * self.across.transform.outputs + SIDE;
        PointMatrices::new(spare, pixels, channels)
    }

    fn runs(&self, batch: &TileBatch, channels: usize) -> impl Iterator<Item = TileRun> {
        let tile_row = self.tile_row();
        let max_run = self.max_run(channels);
        let mut next = batch.tiles.start;
        let mut row = batch.tile_rows.start + next / tile_row.tiles;
        let mut column = next % tile_row.tiles;
        std::iter::from_fn(move || {
            if next == batch.tiles.end {
                return None;
            }
            let run = TileRun {
                tile: next - batch.tiles.start,
                y: row * tile_row.positions,
                x: column * self.across.transform.outputs,
                count: max_run.min(tile_row.tiles - column).min(batch.tiles.end - next),
            };
            next += run.count;
            column += run.count;
            if column == tile_row.tiles {
                row += 1;
                column = 0;
            }
            Some(run)
        })
    }

    /// Transforms the columns of input that a run covers.
    unsafe fn transform_columns(&self, batch: &TileBatch, run: &TileRun, half: PointMatrices) {
        let pixel = half.tile_step;
        let across = &self.across.transform;
        let width = run.count * across.outputs + across.taps - 1;
        // Of those columns, `start..end` are inside the input.
        let left = run.x as isize - self.across.low;
        let start = (-left).clamp(0, width as isize) as usize;
        let end = (self.across.input as isize - left).clamp(0, width as isize) as usize;
        let first_x = (left + start as isize).max(0) as usize;

        let input_row = |point: usize| match (run.y + point).checked_add_signed(-self.down.low) {
            Some(y) if y < self.down.input => {
                batch.input.wrapping_add((y * self.across.input + first_x).wrapping_mul(pixel))
            }
            _ => half.at(ZERO_ROW, 0).cast_const(),
        };
        // A row's pixels are contiguous on both sides, so they are one long run of floats.
        let streams = Streams {
            from: array::from_fn(input_row),
            from_step: 0,
            to: array::from_fn(|point| half.at(point, start)),
            to_step: 0,
            count: 1,
            len: (end - start) * self.channels.input,
        };
        // SAFETY: only columns inside the input are read, and `half` has room for `width` pixels in
        // a row.
        unsafe {
            if end - start < width {
                for point in 0..SIDE {
                    half.at(point, 0).write_bytes(0, start * pixel);
                    half.at(point, end).write_bytes(0, (width - end) * pixel);
                }
            }
            self.down.transform.inputs_to_factors(&streams);
        }
    }
}

impl Tiling for PlaneTiling {
    fn points(&self) -> usize {
        SIDE * SIDE
    }

    fn tap_share(&self, point: usize, tap: usize) -> f64 {
        let down = &self.down.transform;
        let across = &self.across.transform;
        down.tap_share(point / SIDE, tap / across.taps)
            * across.tap_share(point % SIDE, tap % across.taps)
    }

    fn tile_row(&self) -> TileRow {
        let tiles = self.across.output.div_ceil(self.across.transform.outputs);
        TileRow { positions: self.down.transform.outputs, tiles }
    }

    fn judged_extents(&self) -> [usize; 2] {
        [self.down.transform.outputs, self.across.transform.outputs]
    }

    fn spare_bytes(&self) -> usize {
        // Fewer channels make longer runs, so any of these may take the most room.
        let mut row_bytes = 0;
        for channels in [self.channels.input, CHUNK, widest_chunk(self.channels.output)] {
            let half = self.half_transformed(std::ptr::null_mut(), channels);
            row_bytes = row_bytes.max(half.point_step);
        }
        (ZERO_ROW + 1) * row_bytes
    }

    unsafe fn transform_inputs(&self, batch: &TileBatch) {
        let half = self.half_transformed(batch.spare, self.channels.input);
        let across = &self.across.transform;
        // SAFETY: the spare room holds `half`, and the factors have a row for each tile of the
        // batch.
        unsafe {
            half.at(ZERO_ROW, 0).write_bytes(0, half.point_step);
            for run in self.runs(batch, self.channels.input) {
                self.transform_columns(batch, &run, half);
                for row in 0..SIDE {
                    across.inputs_to_factors(&Streams {
                        from: array::from_fn(|point| half.at(row, point).cast_const()),
                        from_step: across.outputs * half.tile_step,
                        to: array::from_fn(|point| batch.factors.at(row * SIDE + point, run.tile)),
                        to_step: batch.factors.tile_step,
                        count: run.count,
                        len: self.channels.input,
                    });
                }
            }
        }
    }

    unsafe fn transform_outputs(&self, batch: &TileBatch, columns: &Range<usize>) -> bool {
        let half = self.half_transformed(batch.spare, columns.len());
        let across = &self.across.transform;
        let products = &batch.products;
        let pixel = batch.output_step;
        let first_column = batch.output.wrapping_add(columns.start * FLOAT);
        let mut is_finite = true;
        for TileRun { tile, y, x, count } in self.runs(batch, columns.len()) {
            for row in 0..SIDE {
                let mut streams = Streams {
                    from: array::from_fn(|point| {
                        products.at(row * SIDE + point, tile).cast_const()
                    }),
                    from_step: products.tile_step,
                    to: array::from_fn(|index| half.at(row, index)),
                    to_step: across.outputs * half.tile_step,
                    count,
                    len: columns.len(),
                };
                // What is not finite here stays so, and is noticed by the second transform.
                // SAFETY: the spare room holds `half`.
                unsafe { across.products_to_outputs(&mut streams, across.outputs) };
            }
            let mut streams = Streams {
                from: array::from_fn(|point| half.at(point, 0).cast_const()),
                from_step: half.tile_step,
                to: array::from_fn(|index| {
                    first_column.wrapping_add(((y + index) * self.across.output + x) * pixel)
                }),
                to_step: pixel,
                count: (count * across.outputs).min(self.across.output - x),
                len: columns.len(),
            };
            let wanted = self.down.output - y;
            // SAFETY: only pixels inside the output are written.
            is_finite &= unsafe { self.down.transform.products_to_outputs(&mut streams, wanted) };
        }
        is_finite
    }
}
