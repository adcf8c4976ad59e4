//! Products and convolutions of 8-bit integers, each less a zero point. Sums are exact in `i32`,
//! and wrap.
//!
//! Both are the product of some rows with packed [`weights`]. A task first *gathers* its rows,
//! which for a convolution are its windows, into scratch memory. That costs little beside the
//! product, and leaves the microkernels no strides, signs or padding to mind.
//!
//! The microkernels multiply unsigned bytes `a` by signed bytes `b`. Flipping the top bit of a byte
//! and of its zero point changes its type but not their difference. The zero points then enter as
//!
//! ```text
//! Σ (a - za) (b - zb)  =  Σ a b  -  za (Σ b - depth zb)  -  zb Σ a
//! ```
//!
//! The sums of a column start from the second term. The third is zero for symmetric weights.
//!
//! Sums are *staged*: each small block of them goes from scratch memory to the epilogue, which
//! alone writes the destination, as a rule with bytes or floats.
#![allow(unsafe_code)]

mod depthwise;
mod gather;
mod kernel;
mod outliers;
mod runs;
mod task;
mod tile;
mod weights;

use std::sync::Arc;

use self::gather::RowSource;
pub(super) use self::kernel::{IntegerConv, IntegerMatMul};
use self::task::{STAGED_BYTES, STAGED_COLUMNS, STAGED_SUMS, Task};
use self::tile::Multiplier;
use self::weights::{PackedWeights, WeightLayout, WeightView};
use super::Error;
use super::grid::{Cut, Grid};
use super::layout::{OffsetMap, checked_size};
use super::micro::{MAX_ROWS, ROW_GROUP};
use super::plan::{Needs, Plan, Run};
use crate::simd::Headroom;
use crate::target::{CACHE_LINE, Target};

/// The positions of a call's inputs.
const LHS: usize = 0;
const WEIGHTS: usize = 1;
const WEIGHT_ZEROS: usize = 2;

/// The bit whose flip turns an unsigned byte into a signed one that is 128 less, and back.
const TOP_BIT: u8 = 0x80;
/// About how many multiply-adds take a nanosecond.
const PRODUCTS_PER_NANO: u64 = 256;

/// Where a plan finds its weights.
#[derive(Debug)]
enum WeightSource {
    /// Each run packs them into scratch.
    Strided(WeightView),
    Packed(Arc<PackedWeights>),
}

/// How the result falls into *slices*, each of which has one matrix of weights.
#[derive(Debug)]
enum Slices {
    /// Runs of rows, for the batch of a product or the lines of a depthwise convolution. The map gives the number of each one's matrix.
    Rows { count: usize, matrices: OffsetMap },
    /// Runs of columns, for the groups of a convolution.
    Groups { count: usize },
}

impl Slices {
    fn count(&self) -> usize {
        let (Self::Rows { count, .. } | Self::Groups { count }) = *self;
        count
    }
}

/// What a product and a convolution have to say of themselves.
#[derive(Debug)]
struct Operands {
    source: RowSource,
    /// The rows in a slice.
    rows: usize,
    slices: Slices,
    layout: WeightLayout,
    weights: WeightSource,
    /// What makes the left operand's bytes unsigned, and what makes the weights' signed.
    lhs_flip: u8,
    weight_flip: u8,
    /// The number of the weights' zero points, and the bytes between them.
    zero_count: usize,
    zero_step: isize,
}

/// A planned product or convolution. The scalar of a run is the left operand's zero point.
#[derive(Debug)]
pub(crate) struct IntegerProduct {
    needs: Needs,
    operands: Operands,
    multiplier: Multiplier,
    /// Of one slice.
    grid: Grid,
    /// The size of a staged block. Its columns are whole vectors.
    staged_rows: usize,
    staged_columns: usize,
    /// Where the zero points and any packed weights lie in the shared scratch. It starts with the
    /// first value of each column's sums.
    zeros_offset: usize,
    weights_offset: usize,
}

/// What the tasks of one run share.
#[derive(Clone, Copy)]
struct Prepared<'a> {
    weights: *const u8,
    /// For each padded column of each matrix, what its sums start from.
    starts: &'a [i32],
    /// The weights' zero points, as signed bytes have them.
    zeros: &'a [i32],
    is_symmetric: bool,
    /// As an unsigned byte.
    lhs_zero: u8,
}

// SAFETY: the packed weights are only read.
unsafe impl Sync for Prepared<'_> {}

impl IntegerProduct {
    /// `needs` has the spans of the inputs. The result is not empty.
    fn new(operands: Operands, mut needs: Needs) -> Result<Self, Error> {
        let Operands { rows, layout, .. } = operands;
        let (headroom, weight_scratch) = match &operands.weights {
            WeightSource::Packed(packed) => (packed.headroom, 0),
            WeightSource::Strided(_) => (Headroom::One, layout.bytes),
        };
        let multiplier =
            if layout.is_depthwise { depthwise::multiplier() } else { Multiplier::new(headroom) };
        let tile_rows = multiplier.tile_rows;

        let Target { l1_block_bytes, l2_block_bytes, l2_rows_bytes, .. } = Target::host();
        // Small weights stay in cache, so the rows can stay in the first level. Otherwise the rows
        // stay in the second while the weights stream past.
        let is_cached = layout.matrix_bytes <= l2_block_bytes;
        let row_budget = if is_cached { l1_block_bytes } else { l2_rows_bytes };
        let row_bytes = operands.source.bytes_for(tile_rows) / tile_rows;
        let max_height = (row_budget / row_bytes.max(1)).clamp(ROW_GROUP, MAX_ROWS);
        let panel_width = layout.panel_width();
        let fit_the_cache = l2_block_bytes / 2 / layout.padded_depth().max(1);
        let staged_columns =
            fit_the_cache.clamp(panel_width, STAGED_COLUMNS) / panel_width * panel_width;
        let staged_columns = staged_columns.min(layout.padded_columns());
        let staged_rows = STAGED_SUMS / staged_columns / tile_rows * tile_rows;
        // A depthwise task would gather all the channels, however few it took.
        let column_unit = if layout.is_depthwise { layout.columns } else { panel_width };
        let grid = Grid {
            rows: Cut::new(rows, max_height, tile_rows),
            columns: Cut::new(layout.columns, layout.columns + column_unit, column_unit),
        };

        let words = |count: usize| {
            Ok(checked_size([count, size_of::<i32>()])?.next_multiple_of(CACHE_LINE))
        };
        let zeros_offset = words(layout.matrices * layout.padded_columns())?;
        let weights_offset = zeros_offset + words(operands.zero_count)?;
        needs.shared_scratch = weights_offset + weight_scratch;
        let gathered = checked_size([operands.source.bytes_for(grid.rows.size())])? + gather::SLACK;
        needs.worker_scratch = STAGED_BYTES + gathered.next_multiple_of(CACHE_LINE);
        needs.nanos = Self::nanos(&operands);
        Ok(Self {
            needs,
            operands,
            multiplier,
            grid,
            staged_rows,
            staged_columns,
            zeros_offset,
            weights_offset,
        })
    }

    /// A rough time for one thread.
    fn nanos(operands: &Operands) -> u64 {
        /// The epilogue of a sum costs about as much as this many of its products.
        const EPILOGUE_DEPTH: usize = 64;
        /// So does each product of a depthwise convolution.
        const DEPTHWISE_COST: usize = 8;
        /// Reading the weights costs about as much as this many rows.
        const WEIGHT_ROWS: usize = 6;

        let layout = &operands.layout;
        let cost = if layout.is_depthwise { DEPTHWISE_COST } else { 1 };
        let factors = [
            operands.slices.count(),
            operands.rows + WEIGHT_ROWS,
            layout.padded_columns(),
            layout.padded_depth() * cost + EPILOGUE_DEPTH,
        ];
        factors.into_iter().fold(1, usize::saturating_mul) as u64 / PRODUCTS_PER_NANO
    }

    /// Packs the weights if need be, and works out the terms for the zero points.
    fn prepare<'a>(&self, run: &'a Run) -> Result<Prepared<'a>, Error> {
        let Operands { layout, lhs_flip, weight_flip, zero_count, zero_step, .. } = self.operands;
        let pacer = &mut run.pacer();
        let weights = match &self.operands.weights {
            WeightSource::Packed(packed) => packed.start(),
            WeightSource::Strided(view) => {
                let packed = run.shared_scratch.wrapping_add(self.weights_offset);
                // SAFETY: the input spans the view, and the scratch has room for the layout.
                unsafe { layout.pack(run.input(WEIGHTS), view, weight_flip, packed, pacer)? };
                packed.cast_const()
            }
        };
        // SAFETY: the plan has reserved these parts of the scratch, which are apart.
        let (starts, zeros) = unsafe {
            let start_count = layout.matrices * layout.padded_columns();
            let starts = run.zeroed_scratch::<i32>(0, start_count, pacer)?;
            (starts, run.zeroed_scratch::<i32>(self.zeros_offset, zero_count, pacer)?)
        };

        let mut any_zero = 0;
        for (index, zero) in (0..).zip(&mut *zeros) {
            // SAFETY: the input has this many zero points.
            let byte = unsafe { run.input(WEIGHT_ZEROS).offset(index * zero_step).read() };
            *zero = (byte ^ weight_flip).cast_signed().into();
            any_zero |= *zero;
        }

        let lhs_zero = run.scalars[0] as u8 ^ lhs_flip;
        // As the microkernel has the left operand's bytes.
        let za = i32::from(lhs_zero) - i32::from(self.multiplier.offset);
        let depth = layout.depth() as i32;
        for (matrix, starts) in starts.chunks_mut(layout.padded_columns()).enumerate() {
            pacer.spend(starts.len())?;
            // SAFETY: the weights are packed as the layout says.
            let sums = unsafe { layout.column_sums(weights, matrix) };
            let zeros = &zeros[self.first_column(matrix)..][..layout.columns];
            for ((start, sum), zero) in starts.iter_mut().zip(sums).zip(zeros) {
                *start = zero.wrapping_mul(depth).wrapping_sub(*sum).wrapping_mul(za);
            }
        }
        Ok(Prepared { weights, starts, zeros, is_symmetric: any_zero == 0, lhs_zero })
    }

    /// The column of the result at which those of a matrix of weights start.
    fn first_column(&self, matrix: usize) -> usize {
        match self.operands.slices {
            Slices::Rows { .. } => 0,
            Slices::Groups { .. } => matrix * self.operands.layout.columns,
        }
    }
}

impl Plan for IntegerProduct {
    fn needs(&self) -> &Needs {
        &self.needs
    }

    fn execute(&self, run: &mut Run) -> Result<(), Error> {
        let prepared = self.prepare(run)?;
        let slices = self.operands.slices.count();
        let grid = self.grid.for_workers(run.workers(), slices);
        let blocks = grid.blocks();
        run.for_each(slices * blocks, &|worker, task| {
            let [rows, columns] = grid.block(task % blocks);
            Task::new(self, run, &prepared, worker, task / blocks, rows).run(columns)
        })
    }
}
