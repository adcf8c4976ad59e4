//! Determinants, by Gaussian elimination with partial pivoting on all matrices of a batch at once.

use crate::builder::Val;
use crate::{Elementwise, ensure};

impl<'b> Val<'b> {
    /// The determinant of each matrix in the last two axes.
    pub fn determinant(self) -> Self {
        self.then(|b| {
            let extents = self.dims()?;
            ensure!(extents.len() >= 2, "expected matrices, found {}", self.ty());
            let (batch, sides) = extents.split_at(extents.len() - 2);
            b.check(sides[0].equal(sides[1]), "a matrix of {} by {} is not square", sides)?;
            let count = b.product(batch);
            let n = sides[0];
            let matrices = self.promoted().reshape(&[count, n, n]);
            let initial = [matrices, matrices.like(1).broadcast(&[count, b.index(1), b.index(1)])];
            let end =
                b.for_loop(n, &initial, |k, state| Ok(eliminate(state[0], state[1], k).into()))?;
            Ok(end[1].reshape(batch).cast(self.element()?))
        })
    }
}

/// Clears column `k` below the diagonal, and multiplies the determinant so far by the pivot.
fn eliminate<'b>(a: Val<'b>, so_far: Val<'b>, k: Val<'b>) -> [Val<'b>; 2] {
    let b = a.builder();
    let rows = b.iota(a.dim(1)).along(1, 3);
    let candidates = rows.less(k).select(-1, a.slice(2, k, 1, 1).abs());
    let chosen = candidates.arg_extreme(Elementwise::Max, 1, false).unsqueeze(&[1]);
    let pivot_row = a.take_along(1, chosen.broadcast(&[a.dim(0), b.index(1), a.dim(2)]), false);
    let pivot = pivot_row.slice(2, k, 1, 1);
    let swapped = rows.equal(chosen).select(a.slice(1, k, 1, 1), a);
    let factors = swapped.slice(2, k, 1, 1) / pivot.equal(0).select(1, pivot);
    [
        rows.greater(k).select(swapped - factors * pivot_row, swapped),
        so_far * chosen.equal(k).select(pivot, -pivot),
    ]
}
