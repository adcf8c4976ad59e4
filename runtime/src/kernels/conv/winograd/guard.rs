//! Finds the outputs that Winograd's method would compute too roughly, so that they are summed
//! directly instead.
//!
//! The method's rounding error is in proportion to the largest input of a tile, and reaches all the
//! tile's outputs. The *magnitude* of a pixel is the largest of its channels, each times its
//! [scale](super::envelope); that of a window or a tile is the largest of its pixels'. A tile is
//! *uneven* if its magnitude is more than [`MAX_SPREAD`] times that of one of its windows. A window
//! of zeros beside anything else always is, so its output is exactly zero.
//!
//! Where a tile is less than two windows long, its middle pixels are in every window, and one of
//! them could outweigh all else unnoticed. So the guard cuts such a window into shorter,
//! overlapping ones, and holds each to the bound.
#![allow(unsafe_code)]

use std::ops::Range;

use crate::kernels::Error;
use crate::kernels::conv::axis::Axis;
use crate::kernels::layout::parts;
use crate::kernels::pacer::{Pacer, WORK_PER_POLL};
use crate::simd::{Floats, Isa, MAX_LANES, select};

/// Activations of trained networks rarely pass this within a tile. At twice this, an output whose
/// window is mostly padding can be off by more than 2e-5 of its terms.
const MAX_SPREAD: f32 = 16.0;

/// Outputs of one image: a range of rows and a range of columns.
pub(super) type Area = [Range<usize>; 2];

/// How windows and tiles lie along one axis.
#[derive(Clone, Copy, Debug)]
pub(super) struct AxisTiles {
    input: usize,
    output: usize,
    taps: usize,
    dilation: usize,
    low: isize,
    /// The outputs in a tile. Tiles that a dilation interleaves are judged as one.
    tile: usize,
}

impl AxisTiles {
    /// A convolution along one axis is one row.
    pub const ONE_ROW: Self = Self { input: 1, output: 1, taps: 1, dilation: 1, low: 0, tile: 1 };

    pub fn new(axis: &Axis, tile: usize) -> Self {
        Self {
            input: axis.input,
            output: axis.output,
            taps: axis.kernel,
            dilation: axis.dilation,
            low: axis.low,
            tile,
        }
    }

    /// The taps in a window as the guard takes it: no more than half of a tile's inputs.
    fn window_taps(&self) -> usize {
        let inputs = self.tile / self.dilation + self.taps - 1;
        self.taps.min(inputs.div_ceil(2))
    }

    /// How many of those windows so many consecutive outputs have.
    fn window_count(&self, outputs: usize) -> usize {
        outputs + (self.taps - self.window_taps()) * self.dilation
    }

    /// The positions, padding included, that the tiles of so many outputs read.
    fn reach(&self, outputs: usize) -> usize {
        outputs.next_multiple_of(self.tile) + (self.taps - 1) * self.dilation
    }

    /// Those of these positions that are not padding, counted from the first, and the input at
    /// which they start.
    fn inside(&self, outputs: &Range<usize>) -> (Range<usize>, usize) {
        let origin = outputs.start as isize - self.low;
        let reach = self.reach(outputs.len()) as isize;
        let start = (-origin).clamp(0, reach);
        let end = (self.input as isize - origin).clamp(0, reach);
        (start as usize..end as usize, origin.max(0) as usize)
    }
}

/// Judges the tiles of one convolution.
#[derive(Clone, Debug)]
pub(super) struct Guard {
    down: AxisTiles,
    across: AxisTiles,
}

/// Which tiles of an area are uneven.
pub(super) struct Verdict<'a> {
    area: Area,
    /// The rows and columns of a tile.
    tile: [usize; 2],
    /// For each tile, row by row.
    is_uneven: &'a [bool],
}

impl Guard {
    pub fn new(down: AxisTiles, across: AxisTiles) -> Self {
        Self { down, across }
    }

    /// The scratch for an area of at most these extents.
    pub fn scratch_bytes(&self, extents: [usize; 2]) -> usize {
        self.grid_len(extents) * size_of::<f32>() + self.tiles(extents)
    }

    /// The grid has a magnitude for each position, and room for the last vector to reach past them.
    fn grid_len(&self, [rows, columns]: [usize; 2]) -> usize {
        let Self { down, across } = self;
        down.reach(rows) * across.reach(columns) + across.reach(0) + MAX_LANES
    }

    fn tiles(&self, [rows, columns]: [usize; 2]) -> usize {
        rows.div_ceil(self.down.tile) * columns.div_ceil(self.across.tile)
    }

    /// Judges the tiles of an area that starts with a whole tile.
    ///
    /// # Safety
    /// `input` must be one image of the input, with a channel for each of `scales`, and those at
    /// least a vector's worth. `scratch` must be aligned, have [`Self::scratch_bytes`] for the
    /// area, and not be used while the verdict is.
    pub unsafe fn inspect<'a>(
        &self,
        input: *const u8,
        scales: &[f32],
        area: Area,
        scratch: *mut u8,
        pacer: &mut Pacer,
    ) -> Result<Verdict<'a>, Error> {
        let Self { down, across } = self;
        let extents = [area[0].len(), area[1].len()];
        let grid_len = self.grid_len(extents);
        // SAFETY: the caller's promise. Zero is both the magnitude of the padding and `false`.
        let grid = unsafe {
            scratch.write_bytes(0, self.scratch_bytes(extents));
            std::slice::from_raw_parts_mut(scratch.cast::<f32>(), grid_len)
        };
        // SAFETY: the flags follow the grid.
        let is_uneven = unsafe {
            let flags = scratch.add(size_of_val(grid)).cast::<bool>();
            std::slice::from_raw_parts_mut(flags, self.tiles(extents))
        };

        // The grid first holds the magnitude of each pixel.
        let width = across.reach(extents[1]);
        let (rows, top) = down.inside(&area[0]);
        let (columns, left) = across.inside(&area[1]);
        for (row, y) in rows.zip(top..) {
            for piece in parts(columns.clone(), WORK_PER_POLL / scales.len()) {
                pacer.spend(piece.len() * scales.len())?;
                let pixel = y * across.input + left + (piece.start - columns.start);
                let magnitudes = &mut grid[row * width..][piece];
                // SAFETY: these pixels are inside the input.
                unsafe {
                    let pixels = input.add(pixel * size_of_val(scales));
                    select!(S => measure::<S>(pixels, scales, magnitudes));
                }
            }
        }

        // A sliding maximum along each axis turns that into the magnitude of each window.
        let len = down.window_count(extents[0].next_multiple_of(down.tile)) * width;
        for (axis, pitch) in [(down, width), (across, 1)] {
            let taps = axis.window_taps();
            if taps > 1 {
                // SAFETY: `select!` names an instruction set that the machine has.
                unsafe { select!(S => slide_maximum::<S>(grid, len, taps, axis.dilation * pitch)) };
            }
        }
        self.judge(bytemuck::cast_slice(grid), width, &area, is_uneven);
        Ok(Verdict { area, tile: [down.tile, across.tile], is_uneven })
    }

    /// `windows` has the bits of each window's magnitude, which are ordered as the magnitudes are.
    fn judge(&self, windows: &[u32], width: usize, area: &Area, is_uneven: &mut [bool]) {
        let Self { down, across } = self;
        let tiles_across = area[1].len().div_ceil(across.tile);
        let rows = down.window_count(down.tile);
        let columns = across.window_count(across.tile);
        for (tile_row, is_uneven) in is_uneven.chunks_mut(tiles_across).enumerate() {
            let top = tile_row * down.tile;
            let wanted_rows = down.window_count(down.output - (area[0].start + top));
            for (index, is_uneven) in is_uneven.iter_mut().enumerate() {
                let left = index * across.tile;
                let wanted_columns = across.window_count(across.output - (area[1].start + left));
                let mut largest = 0;
                let mut smallest = u32::MAX;
                for row in 0..rows {
                    // A tile that reaches past the output reads those inputs too, but nothing needs
                    // their windows.
                    let wanted = if row < wanted_rows { wanted_columns.min(columns) } else { 0 };
                    let (kept, dropped) =
                        windows[(top + row) * width + left..][..columns].split_at(wanted);
                    for &window in kept {
                        largest = largest.max(window);
                        smallest = smallest.min(window);
                    }
                    for &window in dropped {
                        largest = largest.max(window);
                    }
                }
                let is_spread = f32::from_bits(largest) / MAX_SPREAD > f32::from_bits(smallest);
                // The quotient of a tiny magnitude may round to zero.
                let has_zeros_beside_others = smallest == 0 && largest > 0;
                *is_uneven = is_spread || has_zeros_beside_others;
            }
        }
    }
}

impl Verdict<'_> {
    /// Whether so many tiles are uneven that the method would save nothing.
    pub fn is_mostly_uneven(&self) -> bool {
        2 * self.is_uneven.iter().filter(|&&is_uneven| is_uneven).count() > self.is_uneven.len()
    }

    /// Visits each run of uneven tiles in a row.
    pub fn for_each_uneven(
        &self,
        mut visit: impl FnMut(Area) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let [rows, columns] = &self.area;
        let tile_rows = self.is_uneven.chunks(columns.len().div_ceil(self.tile[1]));
        for (tile_row, rows) in tile_rows.zip(parts(rows.clone(), self.tile[0])) {
            let mut left = columns.start;
            for run in tile_row.chunk_by(|a, b| a == b) {
                let right = columns.end.min(left + run.len() * self.tile[1]);
                if run[0] {
                    visit([rows.clone(), left..right])?;
                }
                left = right;
            }
        }
        Ok(())
    }
}

/// Finds the magnitudes of consecutive pixels. What a NaN gives is left open: its outputs are
/// computed again anyway.
///
/// # Safety
/// The machine must have `S`, and a pixel be readable for each magnitude, with at least a vector of
/// channels.
unsafe fn measure<S: Isa>(pixels: *const u8, scales: &[f32], magnitudes: &mut [f32]) {
    let lanes = S::LANES;
    // SAFETY: the caller's promise.
    let simd = unsafe { S::assume() };
    simd.vectorize(
        #[inline(always)]
        || {
            let (groups, rest) = magnitudes.split_at_mut(magnitudes.len() / lanes * lanes);
            let mut first = pixels;
            for group in groups.chunks_exact_mut(lanes) {
                // SAFETY: the group has a pixel for each lane.
                unsafe { measure_group(simd, first, scales, lanes) }.store_slice(group);
                first = first.wrapping_add(lanes * size_of_val(scales));
            }
            if !rest.is_empty() {
                // SAFETY: so many pixels are left.
                let last = unsafe { measure_group(simd, first, scales, rest.len()) };
                rest.copy_from_slice(&last.to_array()[..rest.len()]);
            }
        },
    );
}

/// The magnitudes of `count` pixels, one in each lane.
#[inline(always)]
unsafe fn measure_group<S: Isa>(
    simd: S,
    first: *const u8,
    scales: &[f32],
    count: usize,
) -> Floats<S> {
    let lanes = S::LANES;
    let mut largest = [Floats::splat(simd, 0.0); MAX_LANES];
    for index in 0..scales.len().div_ceil(lanes) {
        // The last vector is moved back to fit.
        let channel = (index * lanes).min(scales.len() - lanes);
        let scale = Floats::from_slice(simd, &scales[channel..][..lanes]);
        for (pixel, largest) in largest[..lanes].iter_mut().enumerate() {
            let offset = pixel.min(count - 1) * scales.len() + channel;
            // SAFETY: the caller's promise.
            let values = unsafe { Floats::load(simd, first.add(offset * size_of::<f32>())) };
            *largest = largest.max(values.abs() * scale);
        }
    }
    // Each round halves the vectors, and the lanes that each pixel takes in them.
    for round in 1..=lanes.ilog2() {
        let half = lanes >> round;
        for index in 0..half {
            let [first, second] = largest[index].interleave(largest[index + half]);
            largest[index] = first.max(second);
        }
    }
    largest[0]
}

/// Makes each of the first `len` values the largest of `taps` values, `step` apart, that start with
/// it.
///
/// # Safety
/// The machine must have `S`.
unsafe fn slide_maximum<S: Isa>(values: &mut [f32], len: usize, taps: usize, step: usize) {
    let lanes = S::LANES;
    // SAFETY: the caller's promise.
    let simd = unsafe { S::assume() };
    simd.vectorize(
        #[inline(always)]
        || {
            for start in (0..len).step_by(lanes) {
                let mut largest = Floats::splat(simd, 0.0);
                for tap in 0..taps {
                    let at_tap = &values[start + tap * step..][..lanes];
                    largest = largest.max(Floats::from_slice(simd, at_tap));
                }
                largest.store_slice(&mut values[start..][..lanes]);
            }
        },
    );
}
