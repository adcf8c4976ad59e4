//! `core.triangular_solve`, by substitution. Each row of the result starts as that of `b`, and
//! loses a multiple of every row that is already solved, so the inner loop runs along contiguous
//! rows.

use std::ops::{Div, Mul, Range, Sub};

use bytemuck::Pod;
use tenon_element::ElementType;

use super::layout::{OffsetMap, checked_size, parts, span};
use super::linking::{Kernel, Linker};
use super::plan::{Needs, Plan, Run};
use super::sizes::Sizes;
use super::{Error, ShouldStop};
use crate::target::Target;

/// The positions of the operands among the inputs.
const A: usize = 0;
const B: usize = 1;

/// Fewer columns than this in a strip would leave the inner loop too short for vectors.
const MIN_STRIP_COLUMNS: usize = 64;

#[derive(Clone, Copy, Debug)]
pub(super) struct TriangularSolve {
    element: ElementType,
    is_lower: bool,
    has_unit_diagonal: bool,
}

#[derive(Debug)]
pub(super) struct SolvePlan {
    kernel: TriangularSolve,
    needs: Needs,
    /// Each `x` and `b` is `rows` by `columns`.
    rows: usize,
    columns: usize,
    /// The columns that are solved together, so that the finished rows stay in cache.
    strip_columns: usize,
    /// Where each `a` starts, and the steps within it, in bytes.
    matrices: OffsetMap,
    row_step: isize,
    column_step: isize,
}

impl Kernel for TriangularSolve {
    type Plan = SolvePlan;

    fn link(linker: &mut Linker) -> Result<Self, Error> {
        let call = linker.description();
        Ok(Self {
            element: call.destination.element,
            is_lower: call.flag("lower"),
            has_unit_diagonal: call.flag("unit_diagonal"),
        })
    }

    fn plan_bytes(&self, _: &Sizes) -> usize {
        0
    }

    fn plan(&self, sizes: &Sizes, _: Option<ShouldStop>) -> Result<SolvePlan, Error> {
        let size = self.element.size();
        let (batch, &[rows, columns]) =
            sizes.destination().split_last_chunk().expect("it is verified");
        let bytes = checked_size(sizes.destination().iter().copied().chain([size]))?;
        let a_span = span(sizes.extents(A), sizes.strides(A), size)?;
        let step = |axis: usize| sizes.strides(A)[axis] * size as isize;
        Ok(SolvePlan {
            kernel: *self,
            needs: Needs {
                inputs: smallvec::smallvec![a_span, 0..bytes as isize],
                output: bytes,
                ..Needs::default()
            },
            rows,
            columns,
            strip_columns: (Target::host().l2_block_bytes / size / rows).max(MIN_STRIP_COLUMNS),
            matrices: OffsetMap::new((0..batch.len()).map(|axis| (batch[axis], step(axis)))),
            row_step: step(batch.len()),
            column_step: step(batch.len() + 1),
        })
    }
}

impl Plan for SolvePlan {
    fn needs(&self) -> &Needs {
        &self.needs
    }

    fn execute(&self, run: &mut Run) -> Result<(), Error> {
        match self.kernel.element {
            ElementType::F32 => self.solve_batch::<f32>(run),
            ElementType::F64 => self.solve_batch::<f64>(run),
            _ => Err(Error::Invalid("only systems of f32 and f64 can be solved")),
        }
    }
}

/// The arithmetic that substitution takes.
trait Field: Pod + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> {}

impl Field for f32 {}
impl Field for f64 {}

/// One system of the batch, as bytes that need not be aligned.
struct System<'a> {
    /// Every matrix of the batch, and where this one starts among them.
    a: &'a [u8],
    a_start: isize,
    b: &'a [u8],
}

impl SolvePlan {
    fn solve_batch<T: Field>(&self, run: &mut Run) -> Result<(), Error> {
        let pacer = &mut run.pacer();
        let len = self.rows * self.columns;
        let a = run.input_bytes(A);
        let right_sides = run.input_bytes(B).chunks_exact(len * size_of::<T>());
        let (solutions, _) = run.zeroed_output_and_scratch::<T, u8>(pacer)?;
        for (index, (b, x)) in right_sides.zip(solutions.chunks_exact_mut(len)).enumerate() {
            let a_start = self.matrices.offset(index) - self.needs.inputs[A].start;
            let system = System { a, a_start, b };
            for strip in parts(0..self.columns, self.strip_columns) {
                for done in 0..self.rows {
                    let row = if self.kernel.is_lower { done } else { self.rows - 1 - done };
                    pacer.spend((done + 1) * strip.len())?;
                    self.solve_row(&system, x, row, strip.clone());
                }
            }
        }
        Ok(())
    }

    /// Computes some columns of a row of `x`, given the rows on the triangle's side of it.
    fn solve_row<T: Field>(&self, system: &System, x: &mut [T], row: usize, strip: Range<usize>) {
        let (above, rest) = x.split_at_mut(row * self.columns);
        let (whole_row, below) = rest.split_at_mut(self.columns);
        let unknowns = &mut whole_row[strip.clone()];
        let first_byte = (row * self.columns + strip.start) * size_of::<T>();
        let right_side = &system.b[first_byte..][..size_of_val(unknowns)];
        bytemuck::cast_slice_mut(unknowns).copy_from_slice(right_side);

        let (solved, first_solved) =
            if self.kernel.is_lower { (above, 0) } else { (below, row + 1) };
        for (solved_row, column) in solved.chunks_exact(self.columns).zip(first_solved..) {
            let coefficient = self.coefficient::<T>(system, row, column);
            for (unknown, &known) in unknowns.iter_mut().zip(&solved_row[strip.clone()]) {
                *unknown = *unknown - coefficient * known;
            }
        }
        if !self.kernel.has_unit_diagonal {
            let diagonal = self.coefficient::<T>(system, row, row);
            for unknown in unknowns {
                *unknown = *unknown / diagonal;
            }
        }
    }

    #[inline]
    fn coefficient<T: Field>(&self, system: &System, row: usize, column: usize) -> T {
        let offset = row as isize * self.row_step + column as isize * self.column_step;
        let start = (system.a_start + offset) as usize;
        bytemuck::pod_read_unaligned(&system.a[start..][..size_of::<T>()])
    }
}
