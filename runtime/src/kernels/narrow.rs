//! Products of `f32` rows with weights that stay as narrow as they are stored: `f16`, `bf16`, or
//! integer *levels* of up to 8 bits, each of which stands for `(level - zero) * scale`. The scale
//! and the zero point are those of its column and its *block* of the depth.
//!
//! All three methods read the same [`panels`]:
//!
//! | method | for | how |
//! | --- | --- | --- |
//! | [`widen`], by strips | several rows | a strip of weights becomes `f32` in cache, for the usual microkernels |
//! | [`widen`], in registers | one row | each weight is widened and used at once, so memory sets the pace |
//! | [`quantized`] | a call that asks for it | the rows become bytes, and each block is summed in integers |
#![allow(unsafe_code)]

mod kernel;
mod panels;
mod quantized;
mod widen;

use std::ops::Range;
use std::sync::Arc;

use arrayvec::ArrayVec;
use tenon_element::ElementType::F32;

pub(super) use self::kernel::NarrowMatMul;
use self::panels::{Format, PanelArray, Panels, panel_width};
use self::quantized::QuantizedRows;
use self::widen::Widener;
use super::Error;
use super::grid::{Cut, Grid};
use super::layout::{checked_size, even_block_size, parts};
use super::micro::{
    self, Buffer, DEPTH_ALIGNMENT, Job, MAX_ROWS, Microkernels, PanelLayout, Prefetch, ROW_GROUP,
    Row, Rows, Segment, StridedMatrix,
};
use super::plan::{Needs, Plan, Run};
use crate::simd::{Floats, Isa};
use crate::target::Target;

/// The position of the rows among a call's inputs. The weights follow, and then any scales and zero
/// points.
const LHS: usize = 0;
const FLOAT: usize = size_of::<f32>();
/// The most rows of weights that are widened at once, and summed between two polls.
const MAX_PASS: usize = 384;

/// The weights, their scales or their zero points.
#[derive(Debug)]
struct Operand {
    array: PanelArray,
    source: Source,
}

#[derive(Debug)]
enum Source {
    Packed(Arc<Buffer>),
    /// Each run packs it at this offset in the shared scratch, given these steps in bytes.
    Strided {
        steps: [isize; 2],
        offset: usize,
    },
}

/// The sizes of a product.
#[derive(Clone, Copy, Debug)]
struct Shape {
    rows: usize,
    depth: usize,
    columns: usize,
    /// The rows of weights that share a scale. It is a multiple of a step.
    block_size: usize,
}

#[derive(Debug)]
enum Method {
    Strips(Widener),
    OneRow(Widener),
    Quantized(QuantizedRows),
}

/// A planned product.
#[derive(Debug)]
pub(crate) struct NarrowProduct {
    needs: Needs,
    shape: Shape,
    operands: ArrayVec<Operand, 3>,
    method: Method,
    kernels: Microkernels,
    grid: Grid,
}

impl NarrowProduct {
    /// `needs` has the spans of the inputs, and the scratch for those that each run packs.
    fn new(
        shape: Shape,
        operands: ArrayVec<Operand, 3>,
        format: Format,
        quantizes_rows: bool,
        mut needs: Needs,
    ) -> Result<Self, Error> {
        let Shape { rows, depth, columns, .. } = shape;
        let kernels = Microkernels::new(F32)?;
        let strip = 2 * panel_width();
        needs.output = checked_size([rows, columns, FLOAT])?;
        needs.nanos = kernels.nanos(rows, columns, depth);
        let method = if quantizes_rows {
            let quantized = QuantizedRows::new(&shape, format, needs.shared_scratch)?;
            needs.shared_scratch += quantized.scratch_bytes();
            needs.nanos /= quantized::SPEED_UP;
            Method::Quantized(quantized)
        } else if rows == 1 {
            Method::OneRow(Widener::new(format))
        } else {
            needs.worker_scratch =
                PanelLayout::with_width(&kernels, MAX_PASS, strip, strip / 2)?.bytes;
            Method::Strips(Widener::new(format))
        };

        // Each block widens its weights anew, so it is as tall as can be. It is narrow enough for
        // the epilogue to find it in cache.
        let row_cut = Cut::new(rows, MAX_ROWS, ROW_GROUP / 2);
        let max_width = Target::host().l2_block_bytes / 4 / FLOAT / row_cut.size().max(ROW_GROUP);
        let grid = Grid { rows: row_cut, columns: Cut::new(columns, max_width, strip) };
        Ok(Self { needs, shape, operands, method, kernels, grid })
    }

    /// The packed operands for a run that meets this plan's needs.
    fn panels_for(&self, run: &Run) -> Result<Panels, Error> {
        let mut starts = ArrayVec::<_, 3>::new();
        for (Operand { array, source }, input) in self.operands.iter().zip(LHS + 1..) {
            let start = match *source {
                Source::Packed(ref buffer) => buffer.start(),
                Source::Strided { steps: [row_step, column_step], offset } => {
                    let [rows, columns] = array.extents;
                    let start = run.input(input);
                    let from = StridedMatrix { start, rows, columns, row_step, column_step };
                    let to = run.shared_scratch.wrapping_add(offset);
                    // SAFETY: the input spans the matrix, and the scratch has room for the array.
                    unsafe { array.pack(from, to, &mut run.pacer())? };
                    to
                }
            };
            starts.push(array.at(start));
        }
        Ok(Panels::new(&starts, self.shape.block_size))
    }

    /// The passes over the depth. Even a depth of zero takes one, which writes the zeros.
    fn passes(&self) -> impl Iterator<Item = Range<usize>> {
        let depth = self.shape.depth;
        let size = even_block_size(depth, MAX_PASS, DEPTH_ALIGNMENT);
        (0..depth.max(1)).step_by(size).map(move |start| start..depth.min(start + size))
    }

    /// # Safety
    /// The run must meet this plan's needs, and the block be one of its grid that no other worker
    /// has.
    unsafe fn multiply_by_strips(
        &self,
        run: &Run,
        panels: &Panels,
        widener: &Widener,
        scratch: *mut u8,
        [rows, columns]: [Range<usize>; 2],
    ) -> Result<(), Error> {
        let offsets = |row: usize| Row {
            lhs: (row * self.shape.depth * FLOAT) as isize,
            output: (row * self.shape.columns * FLOAT) as isize,
        };
        let rows: Rows = rows.map(offsets).collect();
        let width = panel_width();
        let pacer = &mut run.pacer();
        for strip in parts(columns, 2 * width) {
            for pass in self.passes() {
                pacer.spend(rows.len() * strip.len() * pass.len())?;
                let row_step = width * FLOAT;
                let panel_step = pass.len() * row_step;
                let job = Job {
                    lhs: run.input(LHS).wrapping_add(pass.start * FLOAT),
                    rhs: micro::Panels {
                        start: scratch,
                        row_step: row_step as isize,
                        panel_step: panel_step as isize,
                    },
                    output: run.output.wrapping_add(strip.start * FLOAT),
                    segments: &[Segment::leading(pass.len())],
                    columns: strip.len(),
                    accumulate: pass.start > 0,
                };
                // The passes of a strip fetch the next one between them.
                let (start, len) = panels.share_of_strip(strip.end, &pass);
                // SAFETY: the caller's promise; the scratch has room for a pass over a strip.
                unsafe {
                    for (index, panel) in parts(strip.clone(), width).enumerate() {
                        let to = scratch.add(index * panel_step);
                        (widener.widen)(&panels.panel(panel.start), pass.clone(), to);
                    }
                    self.kernels.multiply(&job, &rows, Prefetch::Bytes { start, len });
                }
            }
        }
        Ok(())
    }

    /// # Safety
    /// As for [`Self::multiply_by_strips`].
    unsafe fn multiply_one_row(
        &self,
        run: &Run,
        panels: &Panels,
        widener: &Widener,
        columns: Range<usize>,
    ) -> Result<(), Error> {
        let pacer = &mut run.pacer();
        for panel in parts(columns, panel_width()) {
            let to =
                OutputRow { start: run.output.wrapping_add(panel.start * FLOAT), len: panel.len() };
            for pass in self.passes() {
                pacer.spend(panel.len() * pass.len())?;
                // SAFETY: the caller's promise.
                unsafe {
                    (widener.multiply_row)(&panels.panel(panel.start), pass, run.input(LHS), to)
                };
            }
        }
        Ok(())
    }
}

impl Plan for NarrowProduct {
    fn needs(&self) -> &Needs {
        &self.needs
    }

    fn execute(&self, run: &mut Run) -> Result<(), Error> {
        let panels = self.panels_for(run)?;
        if let Method::Quantized(quantized) = &self.method {
            quantized.quantize(run)?;
        }
        let grid = self.grid.for_workers(run.workers(), 1);
        run.for_each(grid.blocks(), &|worker, task| {
            let block = grid.block(task);
            let [rows, columns] = block.clone();
            // SAFETY: the run meets the plan's needs, and each task has a block of its own.
            unsafe {
                match &self.method {
                    Method::Strips(widener) => {
                        let scratch = run.worker_scratch(worker);
                        self.multiply_by_strips(run, &panels, widener, scratch, block)?;
                    }
                    Method::OneRow(widener) => {
                        self.multiply_one_row(run, &panels, widener, columns.clone())?;
                    }
                    Method::Quantized(quantized) => quantized.multiply(run, &panels, block)?,
                }
            }
            run.finish(worker, rows, columns);
            Ok(())
        })
    }
}

/// The elements of one row of the output that one panel makes.
#[derive(Clone, Copy)]
struct OutputRow {
    start: *mut u8,
    len: usize,
}

impl OutputRow {
    /// Writes the sums, or adds them to what is there.
    ///
    /// # Safety
    /// The elements must be writable, and initialised if they are added to.
    #[inline(always)]
    unsafe fn write<S: Isa>(self, sums: [Floats<S>; 2], accumulates: bool) {
        for (vector, mut sum) in sums.into_iter().enumerate() {
            let to = self.start.wrapping_add(vector * S::LANES * FLOAT);
            let len = self.len.saturating_sub(vector * S::LANES).min(S::LANES);
            // SAFETY: the caller's promise; no more than `self.len` elements are touched.
            unsafe {
                if len > 0 && accumulates {
                    sum += Floats::load_first(sum.simd(), to, len);
                }
                if len == S::LANES {
                    sum.store(to);
                } else if len > 0 {
                    sum.store_first(to, len);
                }
            }
        }
    }
}
