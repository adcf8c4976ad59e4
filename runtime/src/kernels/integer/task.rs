//! One task: gathers some rows, and takes them through some columns, a staged block at a time.
#![allow(unsafe_code)]

use std::ops::Range;
use std::slice::{from_raw_parts, from_raw_parts_mut};

use super::gather::{Gathered, Gathering};
use super::tile::Block;
use super::{IntegerProduct, LHS, Prepared, Slices, WeightSource};
use crate::kernels::Error;
use crate::kernels::layout::parts;
use crate::kernels::micro::{MAX_ROWS, Prefetcher, STEP_ROWS};
use crate::kernels::plan::{Run, Staged};
use crate::simd::{Isa, select};
use crate::target::Target;

/// The most columns in a staged block. It is a multiple of each machine's panel.
pub(super) const STAGED_COLUMNS: usize = 128;
/// The most sums in a staged block, which stay in the first-level cache.
pub(super) const STAGED_SUMS: usize = 24 * STAGED_COLUMNS;
/// A worker's scratch starts with the staged block, and goes on with the gathered rows.
pub(super) const STAGED_BYTES: usize = STAGED_SUMS * size_of::<i32>();

pub(super) struct Task<'a> {
    plan: &'a IntegerProduct,
    run: &'a Run<'a>,
    prepared: &'a Prepared<'a>,
    worker: usize,
    /// Of the whole result.
    rows: Range<usize>,
    /// The number of the matrix of weights.
    matrix: usize,
    staged: *mut i32,
    gathered: Gathered,
}

impl<'a> Task<'a> {
    /// Gathers the rows. The run must meet the plan's needs, and `rows` be those of a block of the plan's grid.
    pub fn new(
        plan: &'a IntegerProduct,
        run: &'a Run<'a>,
        prepared: &'a Prepared<'a>,
        worker: usize,
        slice: usize,
        rows: Range<usize>,
    ) -> Self {
        let (first_row, matrix) = match &plan.operands.slices {
            Slices::Rows { matrices, .. } => {
                (slice * plan.operands.rows, matrices.offset(slice) as usize)
            }
            Slices::Groups { .. } => (0, slice),
        };
        let scratch = run.worker_scratch(worker);
        let rows = first_row + rows.start..first_row + rows.end;
        let offset = plan.multiplier.offset;
        let gathering = Gathering {
            from: run.input(LHS),
            group: matrix,
            to: scratch.wrapping_add(STAGED_BYTES),
            flip: plan.operands.lhs_flip ^ offset,
            padding: prepared.lhs_zero ^ offset,
        };
        // SAFETY: the run meets the plan's needs, which has reserved room for a block's rows.
        let gathered = unsafe { plan.operands.source.gather(&gathering, rows.clone()) };
        Self { plan, run, prepared, worker, rows, matrix, staged: scratch.cast(), gathered }
    }

    /// Computes some columns of the slice, which start a panel.
    pub fn run(&self, columns: Range<usize>) -> Result<(), Error> {
        let IntegerProduct { operands, multiplier, .. } = self.plan;
        let layout = &operands.layout;
        // A depthwise microkernel subtracts the weights' zero points itself.
        let needs_row_sums = !self.prepared.is_symmetric && !layout.is_depthwise;
        let row_sums = needs_row_sums.then(|| self.row_sums());

        let first_column = self.plan.first_column(self.matrix);
        let pacer = &mut self.run.pacer();
        for columns in parts(columns, self.plan.staged_columns) {
            let mut prefetcher = self.prefetcher(&columns);
            for rows in parts(0..self.rows.len(), self.plan.staged_rows) {
                pacer.spend(rows.len() * columns.len() * (layout.depth() / STEP_ROWS + 1))?;
                let block = self.block(&rows, &columns);
                // SAFETY: the block is within the gathered rows and the weights.
                unsafe {
                    (multiplier.multiply)(&block, &mut prefetcher);
                    if let WeightSource::Packed(packed) = &operands.weights {
                        packed
                            .outliers
                            .add_to(&block, self.matrix * layout.columns + columns.start);
                    }
                    if let Some(row_sums) = &row_sums {
                        subtract_zero_terms(&block, &row_sums[rows.clone()]);
                    }
                }
                self.run.finish_staged(
                    self.worker,
                    self.rows.start + rows.start..self.rows.start + rows.end,
                    first_column + columns.start..first_column + columns.end,
                    Staged { start: self.staged.cast(), pitch: self.plan.staged_columns },
                );
            }
        }
        Ok(())
    }

    /// The sum of each gathered row.
    fn row_sums(&self) -> [i32; MAX_ROWS] {
        let depth = self.plan.operands.layout.depth();
        let offset = self.plan.multiplier.offset;
        let mut sums = [0_i32; MAX_ROWS];
        // SAFETY: the rows have been gathered, and the instruction set is the machine's.
        unsafe {
            select!(S => S::assume().vectorize(
                #[inline(always)]
                || {
                    for (row, sum) in sums[..self.rows.len()].iter_mut().enumerate() {
                        for &byte in from_raw_parts(self.gathered.start.add(row * self.gathered.pitch), depth) {
                            *sum = sum.wrapping_add(i32::from(byte ^ offset) - i32::from(offset));
                        }
                    }
                }
            ));
        }
        sums
    }

    fn block(&self, rows: &Range<usize>, columns: &Range<usize>) -> Block<'_> {
        let layout = &self.plan.operands.layout;
        let Prepared { weights, starts, zeros, is_symmetric, .. } = *self.prepared;
        let Gathered { start, pitch, taps } = self.gathered;
        Block {
            lhs: start.wrapping_add(rows.start * pitch),
            pitch,
            taps,
            is_symmetric,
            rows: rows.len(),
            columns: columns.clone(),
            layout,
            weights: weights.wrapping_add(self.matrix * layout.matrix_bytes),
            starts: &starts[self.matrix * layout.padded_columns()..],
            zeros: &zeros[self.plan.first_column(self.matrix)..],
            sums: self.staged,
            sums_pitch: self.plan.staged_columns,
        }
    }

    /// Fetches the weights that follow these columns, while all rows go through the columns.
    fn prefetcher(&self, columns: &Range<usize>) -> Prefetcher {
        let layout = &self.plan.operands.layout;
        let matrix = self.prepared.weights.wrapping_add(self.matrix * layout.matrix_bytes);
        let is_cached = layout.matrix_bytes <= Target::host().l2_block_bytes / 2;
        let bytes = if is_cached { 0 } else { columns.len() * layout.padded_depth() };
        let tiles = self.rows.len().div_ceil(self.plan.multiplier.tile_rows)
            * columns.len().div_ceil(layout.panel_width());
        let next = matrix.wrapping_add(layout.panel_offset(columns.end));
        Prefetcher::over(next, bytes, tiles * layout.padded_depth() / STEP_ROWS)
    }
}

/// Takes each column's zero point times each row's sum off a block.
///
/// # Safety
/// The block's sums must have been written.
unsafe fn subtract_zero_terms(block: &Block, row_sums: &[i32]) {
    let zeros = &block.zeros[block.columns.clone()];
    // SAFETY: the caller's promise, and the instruction set is the machine's.
    unsafe {
        select!(S => S::assume().vectorize(
            #[inline(always)]
            || {
                for (row, &row_sum) in row_sums.iter().enumerate() {
                    let sums = from_raw_parts_mut(block.sums.add(row * block.sums_pitch), zeros.len());
                    for (sum, zero) in sums.iter_mut().zip(zeros) {
                        *sum = sum.wrapping_sub(zero.wrapping_mul(row_sum));
                    }
                }
            }
        ));
    }
}
