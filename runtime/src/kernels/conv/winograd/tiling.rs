//! What Winograd's method asks of a way to cut an image into tiles.
#![allow(unsafe_code)]

use std::fmt::Debug;
use std::ops::Range;

use super::FLOAT;
use crate::target::CACHE_LINE;

/// How one image is cut into tiles.
pub(super) trait Tiling: Send + Sync + Debug {
    /// How many points a tile is evaluated at.
    fn points(&self) -> usize;
    /// The share of a tap in the transformed weight at a point.
    fn tap_share(&self, point: usize, tap: usize) -> f64;
    fn tile_row(&self) -> TileRow;
    /// The rows and columns of the outputs that the [guard](super::guard) judges together.
    fn judged_extents(&self) -> [usize; 2];
    /// The bytes of [`TileBatch::spare`] that the transforms need.
    fn spare_bytes(&self) -> usize;

    /// Transforms the batch's inputs into its factors.
    ///
    /// # Safety
    /// All of the batch must be valid, and its scratch and its outputs the caller's to write.
    unsafe fn transform_inputs(&self, batch: &TileBatch);

    /// Transforms the batch's products into `columns` of the output, and tells whether they are
    /// surely finite.
    ///
    /// # Safety
    /// As for [`Self::transform_inputs`].
    unsafe fn transform_outputs(&self, batch: &TileBatch, columns: &Range<usize>) -> bool;
}

/// The fewest tiles that cover whole positions of the first axis.
#[derive(Clone, Copy)]
pub(super) struct TileRow {
    pub positions: usize,
    pub tiles: usize,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Channels {
    pub input: usize,
    pub output: usize,
}

/// Tiles that are multiplied together.
pub(super) struct TileBatch {
    /// One image of the input and of the output.
    pub input: *const u8,
    pub output: *mut u8,
    /// The bytes from one pixel of the output to the next.
    pub output_step: usize,
    pub tile_rows: Range<usize>,
    /// Counted from the first tile of those rows.
    pub tiles: Range<usize>,
    /// The transformed inputs.
    pub factors: PointMatrices,
    /// Their products with the transformed weights.
    pub products: PointMatrices,
    pub spare: *mut u8,
}

/// For each point, a matrix with a row of channels for each tile. Steps are in bytes.
#[derive(Clone, Copy)]
pub(super) struct PointMatrices {
    start: *mut u8,
    pub point_step: usize,
    pub tile_step: usize,
}

impl PointMatrices {
    #[inline]
    pub fn new(start: *mut u8, tiles: usize, channels: usize) -> Self {
        let tile_step = channels * FLOAT;
        // An odd number of lines between points keeps them in different sets of the cache.
        let lines = (tiles * tile_step).div_ceil(CACHE_LINE) | 1;
        Self { start, point_step: lines * CACHE_LINE, tile_step }
    }

    #[inline]
    pub fn at(&self, point: usize, tile: usize) -> *mut u8 {
        self.start.wrapping_add(point * self.point_step + tile * self.tile_step)
    }
}
