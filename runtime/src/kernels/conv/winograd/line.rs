//! Tiles along one axis. With dilation `d`, a tile row is `d` interleaved tiles, one for each
//! phase. The tiles of one phase are numbered together.
#![allow(unsafe_code)]

use std::array;
use std::ops::Range;

use super::FLOAT;
use super::tiling::{Channels, TileBatch, TileRow, Tiling};
use super::transform::{Streams, Transform};
use crate::kernels::conv::axis::Axis;

#[derive(Debug)]
pub(super) struct LineTiling {
    transform: Transform,
    input: usize,
    output: usize,
    dilation: usize,
    low: isize,
    channels: Channels,
}

/// Tiles of one phase in consecutive tile rows. Several are together only if none of them reaches
/// over an edge.
struct TileRun {
    /// The first tile's index in the batch.
    tile: usize,
    first_output: usize,
    count: usize,
}

impl LineTiling {
    pub fn new(axis: &Axis, channels: Channels) -> Option<Self> {
        let Axis { input, output, dilation, low, kernel, .. } = *axis;
        let points = if kernel <= 4 { 8 } else { 10 };
        let transform = Transform::new(points, kernel)?;
        Some(Self { transform, input, output, dilation, low, channels })
    }

    /// The position of a tile's input at `point`, if it is not padding.
    fn input_at(&self, first_output: usize, point: usize) -> Option<usize> {
        let position = (first_output + point * self.dilation).checked_add_signed(-self.low)?;
        (position < self.input).then_some(position)
    }

    fn is_inside(&self, first_output: usize) -> bool {
        let last_output = first_output + (self.transform.outputs - 1) * self.dilation;
        self.input_at(first_output, 0).is_some()
            && self.input_at(first_output, self.transform.points - 1).is_some()
            && last_output < self.output
    }

    fn runs(&self, batch: &TileBatch) -> impl Iterator<Item = TileRun> {
        let row_len = self.tile_row().positions;
        let row_count = batch.tile_rows.len();
        let mut next = batch.tiles.start;
        std::iter::from_fn(move || {
            if next == batch.tiles.end {
                return None;
            }
            let phase = next / row_count;
            let row = next % row_count;
            let first_output = (batch.tile_rows.start + row) * row_len + phase;
            let left_in_phase = (row_count - row).min(batch.tiles.end - next);
            let is_inside = |tile: &usize| self.is_inside(first_output + tile * row_len);
            let count = (0..left_in_phase).take_while(is_inside).count().max(1);
            let tile = next - batch.tiles.start;
            next += count;
            Some(TileRun { tile, first_output, count })
        })
    }
}

impl Tiling for LineTiling {
    fn points(&self) -> usize {
        self.transform.points
    }

    fn tap_share(&self, point: usize, tap: usize) -> f64 {
        self.transform.tap_share(point, tap)
    }

    fn tile_row(&self) -> TileRow {
        TileRow { positions: self.transform.outputs * self.dilation, tiles: self.dilation }
    }

    fn judged_extents(&self) -> [usize; 2] {
        [1, self.tile_row().positions]
    }

    /// One pixel of zeros, for padding.
    fn spare_bytes(&self) -> usize {
        self.channels.input * FLOAT
    }

    unsafe fn transform_inputs(&self, batch: &TileBatch) {
        let pixel = self.channels.input * FLOAT;
        // SAFETY: the spare room holds a pixel.
        unsafe { batch.spare.write_bytes(0, pixel) };
        for TileRun { tile, first_output, count } in self.runs(batch) {
            let streams = Streams {
                from: array::from_fn(|point| match self.input_at(first_output, point) {
                    Some(position) => batch.input.wrapping_add(position * pixel),
                    None => batch.spare.cast_const(),
                }),
                from_step: self.tile_row().positions.wrapping_mul(pixel),
                to: array::from_fn(|point| batch.factors.at(point, tile)),
                to_step: batch.factors.tile_step,
                count,
                len: self.channels.input,
            };
            // SAFETY: each stream is inside the input, or is the spare pixel and is read once.
            unsafe { self.transform.inputs_to_factors(&streams) };
        }
    }

    unsafe fn transform_outputs(&self, batch: &TileBatch, columns: &Range<usize>) -> bool {
        let pixel = batch.output_step;
        let first_column = batch.output.wrapping_add(columns.start * FLOAT);
        let mut is_finite = true;
        for TileRun { tile, first_output, count } in self.runs(batch) {
            let wanted = self.output.saturating_sub(first_output).div_ceil(self.dilation);
            let mut streams = Streams {
                from: array::from_fn(|point| batch.products.at(point, tile).cast_const()),
                from_step: batch.products.tile_step,
                to: array::from_fn(|index| {
                    let position = first_output + index * self.dilation;
                    first_column.wrapping_add(position.wrapping_mul(pixel))
                }),
                to_step: self.tile_row().positions.wrapping_mul(pixel),
                count,
                len: columns.len(),
            };
            // SAFETY: the wanted streams are inside the batch's tile rows of the output.
            is_finite &= unsafe { self.transform.products_to_outputs(&mut streams, wanted) };
        }
        is_finite
    }
}
