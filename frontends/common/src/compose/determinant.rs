//! Determinants, by Gaussian elimination with partial pivoting on all matrices of a batch at once.

use tenon_ir::build::{Result, Val};
use tenon_ir::{Elementwise, ensure};

use super::Extremes;

/// The determinant of each matrix in the last two axes.
pub fn determinant(x: Val) -> Result<Val> {
    let b = x.builder();
    let extents = x.dims()?;
    ensure!(extents.len() >= 2, "expected matrices, found {}", x.ty());
    let (batch, sides) = extents.split_at(extents.len() - 2);
    b.check(sides[0].equal(sides[1]), "a matrix of {} by {} is not square", sides)?;

    let count = b.product(batch);
    let n = sides[0];
    let matrices = x.promoted().reshape(&[count, n, n]);
    let ones = matrices.like(1).broadcast(&[count, b.index(1), b.index(1)]);
    let last = b.for_loop(n, &[matrices, ones], |k, carried| {
        Ok(eliminate(carried[0], carried[1], k).into())
    })?;
    Ok(last[1].reshape(batch).cast(x.element()?))
}

/// Clears column `k` of the matrices `a` below the diagonal. Gives them, and the product of the
/// pivots so far.
fn eliminate<'b>(a: Val<'b>, product: Val<'b>, k: Val<'b>) -> [Val<'b>; 2] {
    let b = a.builder();
    let rows = b.iota(a.dim(1)).along(1, 3);

    // The pivot is the largest element of the column, among the rows that are not finished.
    let candidates = rows.less(k).select(-1, a.slice(2, k, 1, 1).abs());
    let chosen = candidates.arg_extreme(Elementwise::Max, 1, false).unsqueeze(&[1]);
    let pivot_row = a.take_along(1, chosen.broadcast(&[a.dim(0), b.index(1), a.dim(2)]), false);
    let pivot = pivot_row.slice(2, k, 1, 1);

    // Row `k` is never read again, so half of the swap is enough.
    let swapped = rows.equal(chosen).select(a.slice(1, k, 1, 1), a);
    let factors = swapped.slice(2, k, 1, 1) / pivot.equal(0).select(1, pivot);
    let cleared = rows.greater(k).select(swapped - factors * pivot_row, swapped);

    // Swapping two rows changes the sign of the determinant.
    let signed_pivot = chosen.equal(k).select(pivot, -pivot);
    [cleared, product * signed_pivot]
}
