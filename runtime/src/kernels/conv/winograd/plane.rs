//! Tiles of six by six points. Neighbouring tiles of a band overlap, so a few of them share one
//! vertical transform.
#![allow(unsafe_code)]

use std::array;
use std::ops::Range;

use super::transform::{Lines, Transform};
use super::{Batch, CHUNK, Matrices, Tiling};
use crate::kernels::conv::axis::Axis;
use crate::kernels::gemm::NEAR_BYTES;

const SIDE: usize = 6;

/// Each pair is vertical, then horizontal.
#[derive(Debug)]
pub(super) struct Plane {
    transforms: [Transform; 2],
    input: [usize; 2],
    output: [usize; 2],
    low: [isize; 2],
    channels: [usize; 2],
}

/// Neighbouring tiles of one band.
struct Stretch {
    /// The first tile's index in the batch, and its first output.
    tile: usize,
    output: [usize; 2],
    count: usize,
}

impl Plane {
    pub fn new(down: &Axis, across: &Axis, channels: [usize; 2]) -> Option<Self> {
        let axes = [down, across];
        let transforms = [Transform::new(SIDE, down.kernel)?, Transform::new(SIDE, across.kernel)?];
        axes.iter().all(|axis| axis.dilation == 1).then(|| Self {
            transforms,
            input: axes.map(|axis| axis.input),
            output: axes.map(|axis| axis.output),
            low: axes.map(|axis| axis.low),
            channels,
        })
    }

    /// The tiles in a stretch whose half-transformed pixels stay in the nearest cache.
    fn most_tiles(&self, channels: usize) -> usize {
        (NEAR_BYTES / (SIDE * self.transforms[1].outputs * channels * 4)).max(1)
    }

    /// Room for a stretch between its two transforms: a row of pixels for each vertical point, and
    /// one more to stand for rows outside the image.
    fn between(&self, spare: *mut u8, channels: usize) -> Matrices {
        Matrices::new(
            spare,
            self.most_tiles(channels) * self.transforms[1].outputs + SIDE,
            channels,
        )
    }

    fn stretches(&self, batch: &Batch, channels: usize) -> impl Iterator<Item = Stretch> {
        let [height, band_tiles] = self.band();
        let most = self.most_tiles(channels);
        let mut next = batch.tiles.start;
        let mut band = batch.bands.start + next / band_tiles;
        let mut column = next % band_tiles;
        std::iter::from_fn(move || {
            let count = most.min(band_tiles - column).min(batch.tiles.end - next);
            let output = [band * height, column * self.transforms[1].outputs];
            let stretch = Stretch { tile: next - batch.tiles.start, output, count };
            next += count;
            (band, column) =
                if column + count == band_tiles { (band + 1, 0) } else { (band, column + count) };
            (count > 0).then_some(stretch)
        })
    }

    /// Transforms the columns of input that a stretch covers.
    unsafe fn forward_down(&self, batch: &Batch, stretch: &Stretch, between: Matrices) {
        let pixel = between.tile_step;
        let across = &self.transforms[1];
        let width = stretch.count * across.outputs + across.taps - 1;
        let left = stretch.output[1] as isize - self.low[1];
        let [start, end] =
            [0, self.input[1] as isize].map(|edge| (edge - left).clamp(0, width as isize) as usize);
        let row = |point: usize| {
            let y = (stretch.output[0] + point)
                .checked_add_signed(-self.low[0])
                .filter(|&y| y < self.input[0])?;
            Some(batch.input.wrapping_add(
                (y * self.input[1] + (left + start as isize).max(0) as usize).wrapping_mul(pixel),
            ))
        };
        let from = array::from_fn(|point| row(point).unwrap_or(between.at(SIDE, 0)));
        let to = array::from_fn(|point| between.at(point, start));
        // SAFETY: `start..end` are the columns inside the input, and `between` has room for `width`
        // pixels in a row.
        unsafe {
            for point in (0..SIDE).filter(|_| end - start < width) {
                between.at(point, 0).write_bytes(0, start * pixel);
                between.at(point, end).write_bytes(0, (width - end) * pixel);
            }
            let len = (end - start) * self.channels[0];
            self.transforms[0].forward(&Lines {
                from,
                from_step: 0,
                to,
                to_step: 0,
                count: 1,
                len,
            });
        }
    }
}

impl Tiling for Plane {
    fn points(&self) -> usize {
        SIDE * SIDE
    }

    fn weight(&self, point: usize, tap: usize) -> f64 {
        let [down, across] = &self.transforms;
        down.weight(point / SIDE, tap / across.taps)
            * across.weight(point % SIDE, tap % across.taps)
    }

    fn band(&self) -> [usize; 2] {
        [self.transforms[0].outputs, self.output[1].div_ceil(self.transforms[1].outputs)]
    }

    fn tile(&self) -> [usize; 2] {
        self.transforms.map(|transform| transform.outputs)
    }

    fn spare_bytes(&self) -> usize {
        let last_chunk = super::widest_chunk(self.channels[1]);
        let row_bytes = [self.channels[0], CHUNK, last_chunk]
            .map(|channels| self.between(std::ptr::null_mut(), channels).point_step);
        (SIDE + 1) * row_bytes.into_iter().fold(0, usize::max)
    }

    unsafe fn forward(&self, batch: &Batch) {
        let between = self.between(batch.spare, self.channels[0]);
        let across = &self.transforms[1];
        // SAFETY: the spare room holds `between`, and the factors have a row for each tile of the
        // batch.
        unsafe {
            between.at(SIDE, 0).write_bytes(0, between.point_step);
            for stretch in self.stretches(batch, self.channels[0]) {
                self.forward_down(batch, &stretch, between);
                for row in 0..SIDE {
                    across.forward(&Lines {
                        from: array::from_fn(|point| between.at(row, point).cast_const()),
                        from_step: across.outputs * between.tile_step,
                        to: array::from_fn(|point| {
                            batch.factors.at(row * SIDE + point, stretch.tile)
                        }),
                        to_step: batch.factors.tile_step,
                        count: stretch.count,
                        len: self.channels[0],
                    });
                }
            }
        }
    }

    unsafe fn backward(&self, batch: &Batch, columns: &Range<usize>) -> bool {
        let between = self.between(batch.spare, columns.len());
        let [down, across] = &self.transforms;
        let pixel = self.channels[1] * 4;
        let first = batch.output.wrapping_add(columns.start * 4);
        let mut is_finite = true;
        for Stretch { tile, output: [y, x], count } in self.stretches(batch, columns.len()) {
            // SAFETY: the spare room holds `between`, and only pixels inside the output are written
            // to it.
            unsafe {
                for row in 0..SIDE {
                    across.backward(
                        &mut Lines {
                            from: array::from_fn(|point| {
                                batch.products.at(row * SIDE + point, tile).cast_const()
                            }),
                            from_step: batch.products.tile_step,
                            to: array::from_fn(|index| between.at(row, index)),
                            to_step: across.outputs * between.tile_step,
                            count,
                            len: columns.len(),
                        },
                        across.outputs,
                    );
                }
                let row =
                    |index: usize| first.wrapping_add(((y + index) * self.output[1] + x) * pixel);
                let mut lines = Lines {
                    from: array::from_fn(|point| between.at(point, 0).cast_const()),
                    from_step: between.tile_step,
                    to: array::from_fn(row),
                    to_step: pixel,
                    count: (count * across.outputs).min(self.output[1] - x),
                    len: columns.len(),
                };
                is_finite &= down.backward(&mut lines, self.output[0] - y);
            }
        }
        is_finite
    }
}
