//! Gaussian elimination with partial pivoting, and what follows from it.

use tenon_ir::Elementwise;
use tenon_ir::build::{Result, Val};

use super::{Batch, Triangle, diagonal, positions, square_side};
use crate::compose::Extremes;
use crate::operands::check_shapes;

/// The factors for which `p a = l u`, as LAPACK's `getrf` gives them.
pub struct Lu<'b> {
    /// `u`, and below its diagonal `l`, whose own diagonal is ones.
    pub factors: Val<'b>,
    /// For each step, the `i64` row that was swapped with that step's own.
    pub swaps: Val<'b>,
    /// For each row of the factors, the `i64` row of `a` that it comes from.
    pub permutation: Val<'b>,
}

impl<'b> Lu<'b> {
    /// A singular matrix is factored too, and has a zero on the diagonal of `u`.
    pub fn of(a: Val<'b>) -> Result<Self> {
        let b = a.builder();
        let (batch, a) = Batch::of(a)?;
        let count = a.dim(0);
        let rows = a.dim(1);
        let steps = rows.min(a.dim(2));
        let unmoved = |length| b.positions(&[count, length, b.index(1)], 1);
        let last = b.for_loop(steps, &[a, unmoved(steps), unmoved(rows)], |k, carried| {
            let chosen = pivot_rows(carried[0], k);
            let swaps = positions(carried[1], 1).equal(k).select(chosen, carried[1]);
            Ok(vec![eliminate(carried[0], k, chosen), swaps, swap_rows(carried[2], k, chosen)])
        })?;
        Ok(Self {
            factors: batch.restore(last[0]),
            swaps: batch.restore(last[1].squeeze(&[2])),
            permutation: batch.restore(last[2].squeeze(&[2])),
        })
    }

    /// The diagonal of `u`.
    pub fn pivots(&self) -> Result<Val<'b>> {
        diagonal(self.factors)
    }

    /// The numbers, along the last axis, whose product is the determinant of a square matrix.
    pub fn signed_pivots(&self) -> Result<Val<'b>> {
        let side = square_side(self.factors)?;
        let pivots = self.pivots()?;
        // Swapping two rows changes the sign of the determinant.
        Ok(self.swaps.equal(side.builder().iota(side)).select(pivots, -pivots))
    }

    /// The determinant of a square matrix.
    pub fn determinant(&self) -> Result<Val<'b>> {
        let pivots = self.signed_pivots()?;
        Ok(pivots.reduce(Elementwise::Mul, &[pivots.rank()? - 1], false))
    }

    /// The `x` for which `a x = b`, where `a` is square and both have one batch.
    pub fn solve(&self, b: Val<'b>) -> Result<Val<'b>> {
        square_side(self.factors)?;
        let extents = b.dims()?;
        let rows = &extents[..extents.len().saturating_sub(1)];
        check_shapes(&self.permutation.dims()?, rows, "the rows of the matrices and the sides")?;
        let last = rows.len();
        let sources = self.permutation.unsqueeze(&[last]).broadcast(&extents);
        let permuted = b.take_along(last - 1, sources, false);
        let lower = Triangle { is_lower: true, has_unit_diagonal: true };
        let upper = Triangle { is_lower: false, has_unit_diagonal: false };
        Ok(upper.solve(self.factors, lower.solve(self.factors, permuted)))
    }
}

/// In each matrix, the row with the largest element in column `k`, of those that are not finished.
fn pivot_rows<'b>(a: Val<'b>, k: Val<'b>) -> Val<'b> {
    let column = a.slice(2, k, 1, 1);
    // This is LAPACK's measure of a complex number.
    let sizes = column.real().abs() + column.imag().abs();
    let candidates = positions(a, 1).less(k).select(-1, sizes);
    candidates.arg_extreme(Elementwise::Max, 1, false).unsqueeze(&[1])
}

/// One row of each matrix.
fn row_of<'b>(a: Val<'b>, chosen: Val<'b>) -> Val<'b> {
    a.take_along(1, chosen.broadcast(&[a.dim(0), chosen.like(1), a.dim(2)]), false)
}

fn swap_rows<'b>(a: Val<'b>, k: Val<'b>, chosen: Val<'b>) -> Val<'b> {
    let rows = positions(a, 1);
    rows.equal(k).select(row_of(a, chosen), rows.equal(chosen).select(a.slice(1, k, 1, 1), a))
}

/// Moves the chosen row to position `k`, and subtracts multiples of it from the rows below. Those
/// multiples take the place of the zeros that this leaves in column `k`.
fn eliminate<'b>(a: Val<'b>, k: Val<'b>, chosen: Val<'b>) -> Val<'b> {
    let pivot_row = row_of(a, chosen);
    let pivot = pivot_row.slice(2, k, 1, 1);
    let multiples = swap_rows(a.slice(2, k, 1, 1), k, chosen) / pivot.equal(0).select(1, pivot);
    let swapped = swap_rows(a, k, chosen);
    let columns = positions(a, 2);
    let updated = columns.equal(k).select(multiples, swapped - multiples * pivot_row);
    (positions(a, 1).greater(k) & columns.greater_equal(k)).select(updated, swapped)
}
