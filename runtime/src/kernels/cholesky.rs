//! `core.cholesky`, a row at a time. Each element takes one dot product of two rows of the result,
//! so all memory is read in order.

use std::iter::Sum;
use std::ops::{Add, Div, Mul, Sub};

use bytemuck::Pod;
use tenon_element::ElementType;

use super::layout::checked_size;
use super::linking::{Kernel, Linker};
use super::pacer::Pacer;
use super::plan::{Needs, Plan, Run};
use super::sizes::Sizes;
use super::{Error, ShouldStop};

/// The independent sums in a dot product, which the compiler keeps in vectors.
const PARTIAL_SUMS: usize = 8;

#[derive(Debug)]
pub(super) struct Cholesky {
    element: ElementType,
}

#[derive(Debug)]
pub(super) struct CholeskyPlan {
    element: ElementType,
    needs: Needs,
    side: usize,
}

impl Kernel for Cholesky {
    type Plan = CholeskyPlan;

    fn link(linker: &mut Linker) -> Result<Self, Error> {
        Ok(Self { element: linker.description().destination.element })
    }

    fn plan_bytes(&self, _: &Sizes) -> usize {
        0
    }

    fn plan(&self, sizes: &Sizes, _: Option<ShouldStop>) -> Result<CholeskyPlan, Error> {
        let bytes = checked_size(sizes.destination().iter().copied().chain([self.element.size()]))?;
        let mut needs = Needs { output: bytes, ..Needs::default() };
        needs.inputs.push(0..bytes as isize);
        let side = *sizes.destination().last().expect("it is verified");
        Ok(CholeskyPlan { element: self.element, needs, side })
    }
}

impl Plan for CholeskyPlan {
    fn needs(&self) -> &Needs {
        &self.needs
    }

    fn execute(&self, run: &mut Run) -> Result<(), Error> {
        match self.element {
            ElementType::F32 => factor_batch::<f32>(run, self.side),
            ElementType::F64 => factor_batch::<f64>(run, self.side),
            _ => Err(Error::Invalid("only matrices of f32 and f64 can be factored")),
        }
    }
}

fn factor_batch<T: Real>(run: &mut Run, side: usize) -> Result<(), Error> {
    let pacer = &mut run.pacer();
    let matrices = run.input_bytes(0).chunks_exact(side * side * size_of::<T>());
    let (factors, _) = run.zeroed_output_and_scratch::<T, u8>(pacer)?;
    for (matrix, factor) in matrices.zip(factors.chunks_exact_mut(side * side)) {
        let is_positive_definite = factor_matrix(matrix, factor, side, pacer)?;
        if !is_positive_definite {
            for (row, elements) in factor.chunks_exact_mut(side).enumerate() {
                pacer.spend(side)?;
                elements[..=row].fill(T::NAN);
            }
        }
    }
    Ok(())
}

/// Writes the lower triangle of `factor`. It stops with `false` at a pivot that is not positive.
fn factor_matrix<T: Real>(
    matrix: &[u8],
    factor: &mut [T],
    side: usize,
    pacer: &mut Pacer,
) -> Result<bool, Error> {
    for (index, source) in matrix.chunks_exact(side * size_of::<T>()).enumerate() {
        let (finished, rest) = factor.split_at_mut(index * side);
        let row = &mut rest[..=index];
        // As bytes, since the input need not be aligned.
        let row_bytes = size_of_val(row);
        bytemuck::cast_slice_mut(row).copy_from_slice(&source[..row_bytes]);

        for (column, above) in finished.chunks_exact(side).enumerate() {
            pacer.spend(column + 1)?;
            row[column] = (row[column] - dot(&row[..column], &above[..column])) / above[column];
        }
        pacer.spend(index + 1)?;
        let pivot = row[index] - dot(&row[..index], &row[..index]);
        // A NaN passes, and spreads to what depends on it.
        if pivot <= T::ZERO {
            return Ok(false);
        }
        row[index] = pivot.sqrt();
    }
    Ok(true)
}

/// The slices have one length.
#[inline]
fn dot<T: Real>(a: &[T], b: &[T]) -> T {
    let (a_chunks, a_tail) = a.as_chunks::<PARTIAL_SUMS>();
    let (b_chunks, b_tail) = b.as_chunks::<PARTIAL_SUMS>();
    let mut sums = [T::ZERO; PARTIAL_SUMS];
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        for lane in 0..PARTIAL_SUMS {
            sums[lane] = sums[lane] + a[lane] * b[lane];
        }
    }
    let tail = a_tail.iter().zip(b_tail).map(|(&a, &b)| a * b);
    sums.into_iter().chain(tail).sum()
}

/// The arithmetic of `f32` and `f64`.
trait Real:
    Pod
    + PartialOrd
    + Sum
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
{
    const ZERO: Self;
    const NAN: Self;

    fn sqrt(self) -> Self;
}

impl Real for f32 {
    const ZERO: Self = 0.0;
    const NAN: Self = Self::NAN;

    fn sqrt(self) -> Self {
        self.sqrt()
    }
}

impl Real for f64 {
    const ZERO: Self = 0.0;
    const NAN: Self = Self::NAN;

    fn sqrt(self) -> Self {
        self.sqrt()
    }
}
