//! QR factorisation by Householder reflections, with the signs that LAPACK and Eigen choose.

use tenon_ir::build::{Result, Val};
use tenon_ir::{Elementwise, ensure};

use super::{Batch, diagonal_offsets, identity_like, positions, scale_of, sides, sum_of_squares};
use crate::operands::check_shapes;

/// A unitary matrix as the product of reflections `1 - τ v vᴴ`, as LAPACK's `geqrf` gives it.
pub struct Reflectors<'b> {
    /// Each `v` lies below the diagonal, and goes on with a 1 on it and zeros above. What is stored
    /// in their place is `r`.
    pub packed: Val<'b>,
    /// Each `τ`, along the last axis.
    pub scales: Val<'b>,
}

impl<'b> Reflectors<'b> {
    /// Those that make matrices upper triangular.
    pub fn of(a: Val<'b>) -> Result<Self> {
        let b = a.builder();
        let (batch, a) = Batch::of(a)?;
        let steps = a.dim(1).min(a.dim(2));
        let scales = a.like(0).broadcast(&[a.dim(0), b.index(1), steps]);
        let last = b.for_loop(steps, &[a, scales], |k, carried| {
            let [a, scale] = clear_column(carried[0], k)?;
            Ok(vec![a, positions(carried[1], 2).equal(k).select(scale, carried[1])])
        })?;
        Ok(Self { packed: batch.restore(last[0]), scales: batch.restore(last[1].squeeze(&[1])) })
    }

    /// The first columns of their product.
    pub fn product(&self, columns: Val<'b>) -> Result<Val<'b>> {
        let b = columns.builder();
        let (batch, packed) = Batch::of(self.packed)?;
        let extents = self.scales.dims()?;
        ensure!(!extents.is_empty(), "expected a scale for each reflection, found a scalar");
        check_shapes(&batch.0, &extents[..extents.len() - 1], "the batches of the operands")?;
        let steps = extents[extents.len() - 1];
        let scales = self.scales.reshape(&[packed.dim(0), b.index(1), steps]);
        let start =
            identity_like(packed.like(0).broadcast(&[packed.dim(0), packed.dim(1), columns]))?;
        let last = b.for_loop(steps, &[start], |done, carried| {
            let k = steps - 1 - done;
            let v = direction(packed.slice(2, k, 1, 1), k);
            Ok(vec![reflect(carried[0], v, scales.slice(2, k, 1, 1))])
        })?;
        Ok(batch.restore(last[0]))
    }
}

/// The `q` and `r` of `a = q r`. If `is_full`, `q` is square; otherwise it has no more columns than
/// `a`.
pub fn qr(a: Val, is_full: bool) -> Result<[Val; 2]> {
    let [rows, columns] = sides(a)?;
    let inner = if is_full { rows } else { rows.min(columns) };
    let reflectors = Reflectors::of(a)?;
    let upper = reflectors.packed.slice(a.rank()? - 2, 0, inner, 1);
    Ok([reflectors.product(inner)?, diagonal_offsets(upper)?.less(0).select(0, upper)])
}

/// The `v` of step `k`, from a column that holds its lower part.
fn direction<'b>(column: Val<'b>, k: Val<'b>) -> Val<'b> {
    let rows = positions(column, 1);
    rows.greater(k).select(column, rows.equal(k).select(column.like(1), 0))
}

/// `(1 - τ v vᴴ) a`.
fn reflect<'b>(a: Val<'b>, v: Val<'b>, scale: Val<'b>) -> Val<'b> {
    a - v * (scale * (v.conj() * a).sum(&[1], true))
}

/// Reflects column `k` onto the diagonal. Gives the packed matrices after that step, and its `τ`.
fn clear_column<'b>(a: Val<'b>, k: Val<'b>) -> Result<[Val<'b>; 2]> {
    let rows = positions(a, 1);
    let column = a.slice(2, k, 1, 1);
    let head = column.slice(1, k, 1, 1);
    let unfinished = rows.less(k).select(0, column);
    let unit = scale_of(unfinished, &[1]);
    let norm = sum_of_squares(unfinished.map_parts(|part| part / unit), 1).sqrt() * unit;

    // The new diagonal element has the other sign than the old, so that their difference does not
    // cancel.
    let has_tail = (rows.greater(k) & column.not_equal(0)).reduce(Elementwise::Or, &[1], true);
    let must_reflect = has_tail | head.imag().not_equal(0);
    let opposite = head.real().less(0).select(norm, -norm).cast(a.element()?);
    let new_head = must_reflect.select(opposite, head);
    let scale = must_reflect.select((new_head - head) / new_head, 0);
    let v = direction(column / must_reflect.select(head - new_head, 1), k);

    let columns = positions(a, 2);
    let packed_column = rows.equal(k).select(new_head, v);
    let updated = columns.equal(k).select(packed_column, reflect(a, v, scale.conj()));
    Ok([(rows.less(k) | columns.less(k)).select(a, updated), scale])
}
