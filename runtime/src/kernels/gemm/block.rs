//! Computes one block of a product: makes each operand readable by the kernels, one pass of the sum
//! at a time.
#![allow(unsafe_code)]

use std::ops::Range;

use arrayvec::ArrayVec;

use super::copy::Matrix;
use super::micro::{Fetch, Job, Panels, Row, Segment};
use super::pack::Format;
use super::{Access, CACHED_BYTES, Error, Gemm, MAX_ROWS};
use crate::kernels::layout::parts;
use crate::kernels::plan::Run;

pub(crate) type Rows = ArrayVec<Row, MAX_ROWS>;

/// The part of a block that shares a right operand, and a part of its sum.
struct Pass<'a> {
    run: &'a Run<'a>,
    scratch: *mut u8,
    rows: Range<usize>,
    columns: Range<usize>,
    depth: Range<usize>,
    /// The right operand's offset for these rows.
    matrix: isize,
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
        let first =
            if rows.start < self.rows_per_matrix { 0 } else { rows.start / self.rows_per_matrix };
        for (index, rows) in parts(rows.clone(), self.rows_per_matrix).enumerate() {
            let matrix = self.rhs_matrices.offset(first + index);
            let depth = 0..self.block[2].min(self.k);
            let mut pass = Pass {
                run,
                scratch: run.worker_scratch(worker),
                rows,
                columns: columns.clone(),
                depth,
                matrix,
            };
            loop {
                // SAFETY: the pass is within the block.
                unsafe { self.run_pass(&pass)? };
                if pass.depth.end == self.k {
                    break;
                }
                pass.depth = pass.depth.end..self.k.min(pass.depth.end + self.block[2]);
                run.poll()?;
            }
        }
        run.finish(worker, rows, columns);
        Ok(())
    }

    #[inline]
    unsafe fn run_pass(&self, pass: &Pass) -> Result<(), Error> {
        let kernels = &self.kernels;
        let unit = self.kernels.unit();

        let segments = [Segment { lhs: 0, depth: 0, len: kernels.units(pass.depth.len()) }];
        let mut rows = Rows::new();
        let [row_step, column_step] = self.rhs_steps;
        let corner = pass.matrix
            + pass.depth.start as isize * row_step
            + pass.columns.start as isize * column_step;
        let mut job = Job {
            // SAFETY: the pass is within the operand, and the plan has reserved the scratch.
            lhs: unsafe { self.locate_rows(pass, segments[0].len * unit, &mut rows) },
            rhs: Panels {
                start: pass.run.input(1).wrapping_offset(corner),
                row_step,
                panel_step: column_step,
            },
            output: pass.run.output.wrapping_add(pass.columns.start * unit),
            segments: &segments,
            columns: pass.columns.len(),
            accumulate: pass.depth.start > 0,
        };
        // SAFETY: each arm points the job at the pass's part of the right operand, in the form that
        // its kernel reads.
        unsafe {
            match &self.access {
                Access::Packed(packed) => {
                    let format = &packed.0.format;
                    let matrix = packed.0.buffer.start().wrapping_offset(pass.matrix);
                    let at = |depth, column| {
                        matrix
                            .wrapping_add(format.offset(kernels.units(depth), column))
                            .cast_const()
                    };
                    job.rhs = format.panels(at(pass.depth.start, 0), pass.columns.start);
                    if let Some(corrections) = &packed.0.corrections {
                        corrections.begin(
                            &job,
                            &rows,
                            zero_point(pass.run, 0),
                            &pass.depth,
                            &pass.columns,
                        );
                        job.accumulate = true;
                    }
                    if format.is_for_dots() {
                        kernels.dot(&job, &rows);
                    } else if format.bytes <= CACHED_BYTES / 2 || rows.len() <= 2 {
                        kernels.multiply(&job, &rows, Fetch::Nothing);
                    } else if pass.depth.end < self.k {
                        kernels.multiply(
                            &job,
                            &rows,
                            Fetch::Panels(at(pass.depth.end, pass.columns.start)),
                        );
                    } else {
                        kernels.multiply(&job, &rows, Fetch::Panels(at(0, pass.columns.end)));
                    }
                }
                Access::Columns if rows.len() >= job.columns => kernels.dot(&job, &rows),
                Access::Columns => self.dot_columns(&job, &rows),
                Access::Rows => {
                    let whole = job.columns & !(kernels.lanes() - 1);
                    job.rhs = self.row_panels(job.rhs.start);
                    kernels.multiply(&Job { columns: whole, ..job }, &rows, Fetch::Nothing);
                    if whole < job.columns {
                        self.multiply_copy(pass, job, &rows, whole)?;
                    }
                }
                Access::Copied => self.multiply_copy(pass, job, &rows, 0)?,
            }
        }
        Ok(())
    }

    /// A right operand with contiguous rows, as the kernels read it in place.
    pub(super) fn row_panels(&self, start: *const u8) -> Panels {
        Panels {
            start,
            row_step: self.rhs_steps[0],
            panel_step: (2 * self.kernels.lanes() * self.kernels.unit()) as isize,
        }
    }

    /// Lists the pass's rows, copied to scratch if need be, and gives the address that they are
    /// counted from.
    #[inline]
    unsafe fn locate_rows(&self, pass: &Pass, row_bytes: usize, rows: &mut Rows) -> *const u8 {
        let lhs = pass.run.input(0).wrapping_offset(pass.depth.start as isize * self.lhs_step);
        for (run, mut offset) in self.lhs_rows.runs(pass.rows.clone()) {
            let mut step = self.lhs_rows.step();
            if self.lhs_scratch > 0 {
                let from = Matrix {
                    start: lhs.wrapping_offset(offset),
                    rows: run.len(),
                    columns: pass.depth.len(),
                    row_step: step,
                    column_step: self.lhs_step,
                    zero_point: zero_point(pass.run, 0),
                };
                (offset, step) = ((rows.len() * row_bytes) as isize, row_bytes as isize);
                // SAFETY: the caller's promise.
                unsafe { (self.kernels.copy_lhs)(from, pass.scratch.offset(offset), row_bytes) };
            }
            let output_step = self.n * self.kernels.unit();
            rows.extend(run.zip(0..).map(|(row, index)| Row {
                lhs: offset + index * step,
                output: (row * output_step) as isize,
            }));
        }
        if self.lhs_scratch > 0 { pass.scratch } else { lhs }
    }

    /// Multiplies by a packed copy of the job's columns from `first` on.
    #[inline(never)]
    unsafe fn multiply_copy(
        &self,
        pass: &Pass,
        mut job: Job,
        rows: &[Row],
        first: usize,
    ) -> Result<(), Error> {
        let [row_step, column_step] = self.rhs_steps;
        job.columns -= first;
        let from = Matrix {
            start: job.rhs.start.wrapping_offset(first as isize * column_step),
            rows: pass.depth.len(),
            columns: job.columns,
            row_step,
            column_step,
            zero_point: zero_point(pass.run, 1),
        };
        // Only a whole matrix may become dot products, or the order of a sum would depend on the
        // blocks.
        let run = if job.columns == self.n { from.rows } else { 0 };
        let format = Format::new(&self.kernels, job.segments[0].len, job.columns, run)?;
        let copy = pass.scratch.wrapping_add(self.lhs_scratch);
        job.rhs = format.panels(copy, 0);
        job.output = job.output.wrapping_add(first * self.kernels.unit());
        // SAFETY: the caller's promise; the plan has reserved room for the copy.
        unsafe {
            format.pack(&self.kernels, from, 0..job.columns, 0, copy);
            if format.is_for_dots() {
                self.kernels.dot(&job, rows)
            } else {
                self.kernels.multiply(&job, rows, Fetch::Nothing)
            }
        }
        Ok(())
    }

    /// Computes a few rows as dot products, with the operands' roles exchanged so that many are in
    /// flight.
    #[inline(never)]
    unsafe fn dot_columns(&self, job: &Job, rows: &[Row]) {
        let unit = self.kernels.unit() as isize;
        for columns in parts(0..job.columns, MAX_ROWS) {
            let columns: Rows = columns
                .map(|column| Row {
                    lhs: column as isize * job.rhs.panel_step,
                    output: column as isize * unit,
                })
                .collect();
            for row in rows {
                let rhs = Panels { start: job.lhs.wrapping_offset(row.lhs), ..job.rhs };
                let output = job.output.wrapping_offset(row.output);
                // SAFETY: the caller's promise.
                unsafe {
                    self.kernels
                        .dot(&Job { lhs: job.rhs.start, rhs, output, columns: 1, ..*job }, &columns)
                };
            }
        }
    }
}

/// The zero point of a factor. Only 8-bit factors of an `i32` product have one.
#[inline]
fn zero_point(run: &Run, factor: usize) -> i32 {
    run.scalars.get(factor).map_or(0, |&zero_point| zero_point as i32)
}
