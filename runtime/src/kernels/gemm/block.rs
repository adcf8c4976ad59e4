//! Computes one block of a product, a pass over the depth at a time. Each pass makes its part of
//! both operands readable by the microkernels, and adds its products to the block.
#![allow(unsafe_code)]

use std::ops::Range;

use super::packed::PackedMatrix;
use super::{Gemm, LHS, RHS, RhsAccess};
use crate::kernels::Error;
use crate::kernels::layout::parts;
use crate::kernels::micro::{
    Job, MAX_ROWS, PanelLayout, Panels, Prefetch, Row, Rows, Segment, StridedMatrix,
};
use crate::kernels::plan::Run;

/// Up to this many rows do too little work on a panel to hide the prefetch of the next.
const MAX_ROWS_WITHOUT_PREFETCH: usize = 2;

/// Those rows of a block that share a right operand, and a part of their sums.
struct DepthPass<'a> {
    run: &'a Run<'a>,
    /// The worker's scratch: room for the copy of the left operand, and then for that of the right.
    scratch: *mut u8,
    rows: Range<usize>,
    columns: Range<usize>,
    /// In elements.
    depth: Range<usize>,
    /// The byte offset of the right operand's matrix for these rows.
    rhs_matrix: isize,
}

impl Gemm {
    /// The run must meet this plan's needs, and the block be one that the plan allows and no other
    /// worker has.
    pub(super) fn run_block(
        &self,
        run: &Run,
        worker: usize,
        rows: Range<usize>,
        columns: Range<usize>,
    ) -> Result<(), Error> {
        // Most products have one matrix, and so are spared the division.
        let first_matrix =
            if rows.start < self.rows_per_matrix { 0 } else { rows.start / self.rows_per_matrix };
        for (index, rows) in parts(rows.clone(), self.rows_per_matrix).enumerate() {
            let mut pass = DepthPass {
                run,
                scratch: run.worker_scratch(worker),
                rows,
                columns: columns.clone(),
                depth: 0..self.block.depth.min(self.k),
                rhs_matrix: self.rhs_matrices.offset(first_matrix + index),
            };
            // Even a depth of zero takes one pass, which writes the zeros.
            loop {
                // SAFETY: the pass is within the block.
                unsafe { self.run_pass(&pass)? };
                if pass.depth.end == self.k {
                    break;
                }
                pass.depth = pass.depth.end..self.k.min(pass.depth.end + self.block.depth);
                run.poll()?;
            }
        }
        run.finish(worker, rows, columns);
        Ok(())
    }

    #[inline]
    unsafe fn run_pass(&self, pass: &DepthPass) -> Result<(), Error> {
        let kernels = &self.kernels;
        let unit = kernels.unit();
        let segments = [Segment::leading(pass.depth.len())];
        let mut rows = Rows::new();
        let rhs_corner = pass.rhs_matrix
            + pass.depth.start as isize * self.rhs_row_step
            + pass.columns.start as isize * self.rhs_column_step;
        let mut job = Job {
            // SAFETY: the pass is within the operand, and the plan has reserved the scratch.
            lhs: unsafe { self.locate_rows(pass, segments[0].len * unit, &mut rows) },
            // The operand in place, as panels of one column.
            rhs: Panels {
                start: pass.run.input(RHS).wrapping_offset(rhs_corner),
                row_step: self.rhs_row_step,
                panel_step: self.rhs_column_step,
            },
            output: pass.run.output.wrapping_add(pass.columns.start * unit),
            segments: &segments,
            columns: pass.columns.len(),
            accumulate: pass.depth.start > 0,
        };
        // SAFETY: each arm points the job at the pass's part of the right operand, in the form that
        // its microkernel reads.
        unsafe {
            match &self.rhs_access {
                RhsAccess::Packed(packed) => self.multiply_packed(pass, &mut job, &rows, packed),
                RhsAccess::Columns if rows.len() >= job.columns => kernels.dot(&job, &rows),
                RhsAccess::Columns => self.dot_transposed(&job, &rows),
                RhsAccess::Rows => {
                    let in_whole_vectors = job.columns & !(kernels.lanes() - 1);
                    job.rhs = self.row_major_panels(job.rhs.start);
                    let in_place = Job { columns: in_whole_vectors, ..job };
                    kernels.multiply(&in_place, &rows, Prefetch::Nothing);
                    if in_whole_vectors < job.columns {
                        self.multiply_copy(pass, job, &rows, in_whole_vectors)?;
                    }
                }
                RhsAccess::Copied => self.multiply_copy(pass, job, &rows, 0)?,
            }
        }
        Ok(())
    }

    /// Lists the pass's rows, copied to scratch if need be, and gives the address that they are
    /// counted from.
    #[inline]
    unsafe fn locate_rows(&self, pass: &DepthPass, row_bytes: usize, rows: &mut Rows) -> *const u8 {
        let first_column = pass.depth.start as isize * self.lhs_column_step;
        let lhs = pass.run.input(LHS).wrapping_offset(first_column);
        let is_copied = self.lhs_scratch > 0;
        for (evenly_spaced, mut offset) in self.lhs_rows.runs(pass.rows.clone()) {
            let mut step = self.lhs_rows.step();
            if is_copied {
                let from = StridedMatrix {
                    start: lhs.wrapping_offset(offset),
                    rows: evenly_spaced.len(),
                    columns: pass.depth.len(),
                    row_step: step,
                    column_step: self.lhs_column_step,
                };
                offset = (rows.len() * row_bytes) as isize;
                step = row_bytes as isize;
                // SAFETY: the caller's promise.
                unsafe { (self.kernels.copy)(from, pass.scratch.offset(offset), row_bytes) };
            }
            rows.extend(evenly_spaced.zip(0..).map(|(row, index)| Row {
                lhs: offset + index * step,
                output: (row * self.output_row_step) as isize,
            }));
        }
        if is_copied { pass.scratch } else { lhs }
    }

    #[inline(always)]
    unsafe fn multiply_packed(
        &self,
        pass: &DepthPass,
        job: &mut Job,
        rows: &[Row],
        packed: &PackedMatrix,
    ) {
        let kernels = &self.kernels;
        let layout = &packed.layout;
        let matrix = packed.buffer.start().wrapping_offset(pass.rhs_matrix).cast_const();
        let at = |depth, column| matrix.wrapping_add(layout.offset(depth, column));
        job.rhs = layout.panels(at(pass.depth.start, 0), pass.columns.start);
        // SAFETY: the caller's promise.
        unsafe {
            if layout.is_for_dots() {
                kernels.dot(job, rows);
            } else if packed.stays_in_cache || rows.len() <= MAX_ROWS_WITHOUT_PREFETCH {
                kernels.multiply(job, rows, Prefetch::Nothing);
            } else if pass.depth.end < self.k {
                let next_pass = at(pass.depth.end, pass.columns.start);
                kernels.multiply(job, rows, Prefetch::Panels { next: next_pass });
            } else {
                let next_block = at(0, pass.columns.end);
                kernels.multiply(job, rows, Prefetch::Panels { next: next_block });
            }
        }
    }

    /// Multiplies by a packed copy of the job's columns from `first` on.
    #[inline(never)]
    unsafe fn multiply_copy(
        &self,
        pass: &DepthPass,
        mut job: Job,
        rows: &[Row],
        first: usize,
    ) -> Result<(), Error> {
        job.columns -= first;
        let from = StridedMatrix {
            start: job.rhs.start.wrapping_offset(first as isize * self.rhs_column_step),
            rows: pass.depth.len(),
            columns: job.columns,
            row_step: self.rhs_row_step,
            column_step: self.rhs_column_step,
        };
        // Only a whole matrix may become dot products, or the order of a sum would depend on the
        // blocks.
        let dot_len = if job.columns == self.n { from.rows } else { 0 };
        let layout = PanelLayout::new(&self.kernels, job.segments[0].len, job.columns, dot_len)?;
        let copy = pass.scratch.wrapping_add(self.lhs_scratch);
        job.rhs = layout.panels(copy, 0);
        job.output = job.output.wrapping_add(first * self.kernels.unit());
        // SAFETY: the caller's promise; the plan has reserved room for the copy.
        unsafe {
            layout.pack(&self.kernels, from, 0..job.columns, 0, copy);
            if layout.is_for_dots() {
                self.kernels.dot(&job, rows);
            } else {
                self.kernels.multiply(&job, rows, Prefetch::Nothing);
            }
        }
        Ok(())
    }

    /// Computes a few rows as dot products, with the operands' roles exchanged so that many sums
    /// are in flight.
    #[inline(never)]
    unsafe fn dot_transposed(&self, job: &Job, rows: &[Row]) {
        let unit = self.kernels.unit() as isize;
        let as_row = |column: usize| Row {
            lhs: column as isize * job.rhs.panel_step,
            output: column as isize * unit,
        };
        for columns in parts(0..job.columns, MAX_ROWS) {
            let columns: Rows = columns.map(as_row).collect();
            for row in rows {
                let transposed = Job {
                    lhs: job.rhs.start,
                    rhs: Panels { start: job.lhs.wrapping_offset(row.lhs), ..job.rhs },
                    output: job.output.wrapping_offset(row.output),
                    columns: 1,
                    ..*job
                };
                // SAFETY: the caller's promise.
                unsafe { self.kernels.dot(&transposed, &columns) };
            }
        }
    }
}
