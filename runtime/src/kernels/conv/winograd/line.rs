//! Tiles along one axis. With dilation `d`, a band is `d` interleaved tiles; those of one phase are
//! numbered together.
#![allow(unsafe_code)]

use std::array;
use std::ops::Range;

use super::transform::{Lines, Transform};
use super::{Batch, Tiling};
use crate::kernels::conv::axis::Axis;

#[derive(Debug)]
pub(super) struct Line {
    transform: Transform,
    input: usize,
    output: usize,
    dilation: usize,
    low: isize,
    channels: [usize; 2],
}

/// Tiles of one phase in consecutive bands. Several are together only if none of them reaches over
/// an edge.
struct Stretch {
    /// The first tile's index in the batch, and its first output.
    tile: usize,
    output: usize,
    count: usize,
}

impl Line {
    pub fn new(axis: &Axis, channels: [usize; 2]) -> Option<Self> {
        let Axis { input, output, dilation, low, kernel, .. } = *axis;
        let transform = Transform::new(if kernel <= 4 { 8 } else { 10 }, kernel)?;
        Some(Self { transform, input, output, dilation, low, channels })
    }

    /// The position of a tile's input at `point`, if it is not padding.
    fn input_at(&self, first_output: usize, point: usize) -> Option<usize> {
        (first_output + point * self.dilation)
            .checked_add_signed(-self.low)
            .filter(|&at| at < self.input)
    }

    fn is_inside(&self, first_output: usize) -> bool {
        self.input_at(first_output, 0).is_some()
            && self.input_at(first_output, self.transform.points - 1).is_some()
            && first_output + (self.transform.outputs - 1) * self.dilation < self.output
    }

    fn stretches(&self, batch: &Batch) -> impl Iterator<Item = Stretch> {
        let band = self.band()[0];
        let mut next = batch.tiles.start;
        std::iter::from_fn(move || {
            let phase = next / batch.bands.len();
            let index = next % batch.bands.len();
            let output = (batch.bands.start + index) * band + phase;
            let most = (batch.bands.len() - index).min(batch.tiles.end - next);
            let inside = (0..most).take_while(|tile| self.is_inside(output + tile * band)).count();
            let stretch = (most > 0).then(|| Stretch {
                tile: next - batch.tiles.start,
                output,
                count: inside.max(1),
            })?;
            next += stretch.count;
            Some(stretch)
        })
    }
}

impl Tiling for Line {
    fn points(&self) -> usize {
        self.transform.points
    }

    fn weight(&self, point: usize, tap: usize) -> f64 {
        self.transform.weight(point, tap)
    }

    fn band(&self) -> [usize; 2] {
        [self.transform.outputs * self.dilation, self.dilation]
    }

    fn tile(&self) -> [usize; 2] {
        [1, self.band()[0]]
    }

    /// One pixel of zeros, for padding.
    fn spare_bytes(&self) -> usize {
        self.channels[0] * 4
    }

    unsafe fn forward(&self, batch: &Batch) {
        let pixel = self.channels[0] * 4;
        // SAFETY: the spare room holds a pixel.
        unsafe { batch.spare.write_bytes(0, pixel) };
        for Stretch { tile, output, count } in self.stretches(batch) {
            let input =
                |point| self.input_at(output, point).map(|at| batch.input.wrapping_add(at * pixel));
            let lines = Lines {
                from: array::from_fn(|point| input(point).unwrap_or(batch.spare)),
                from_step: self.band()[0].wrapping_mul(pixel),
                to: array::from_fn(|point| batch.factors.at(point, tile)),
                to_step: batch.factors.tile_step,
                count,
                len: self.channels[0],
            };
            // SAFETY: each line is inside the input, or is the spare pixel and is read once.
            unsafe { self.transform.forward(&lines) };
        }
    }

    unsafe fn backward(&self, batch: &Batch, columns: &Range<usize>) -> bool {
        let pixel = self.channels[1] * 4;
        let first = batch.output.wrapping_add(columns.start * 4);
        self.stretches(batch).fold(true, |is_finite, Stretch { tile, output, count }| {
            let wanted = self.output.saturating_sub(output).div_ceil(self.dilation);
            let mut lines = Lines {
                from: array::from_fn(|point| batch.products.at(point, tile).cast_const()),
                from_step: batch.products.tile_step,
                to: array::from_fn(|index| {
                    first.wrapping_add((output + index * self.dilation).wrapping_mul(pixel))
                }),
                to_step: self.band()[0].wrapping_mul(pixel),
                count,
                len: columns.len(),
            };
            // SAFETY: the wanted lines are inside the batch's bands of the output.
            is_finite & unsafe { self.transform.backward(&mut lines, wanted) }
        })
    }
}
