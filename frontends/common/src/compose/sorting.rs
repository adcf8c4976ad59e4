//! What sorting gives: the greatest elements, and the distinct ones.

use tenon_ir::build::{Error, Result, Val};
use tenon_ir::{ElementType, Elementwise, ensure};

use super::Extremes;

/// The distinct slices of a tensor along an axis. All but `values` are `i64` vectors.
pub struct Unique<'b> {
    pub values: Val<'b>,
    /// Where each first occurs.
    pub first: Val<'b>,
    /// For each slice of the tensor, its position among the distinct ones.
    pub inverse: Val<'b>,
    pub counts: Val<'b>,
}

pub trait Sorting<'b>: Sized {
    /// The `k` greatest or least elements along `axis`, in order, and their `i64` positions. Ties
    /// go to the first.
    fn top_k(self, axis: usize, k: Self, largest: bool) -> (Self, Self);

    /// The distinct slices along `axis`, ascending or in order of first occurrence. No NaN equals
    /// another.
    fn unique(self, axis: usize, sorted: bool) -> Result<Unique<'b>>;
}

impl<'b> Sorting<'b> for Val<'b> {
    fn top_k(self, axis: usize, k: Self, largest: bool) -> (Self, Self) {
        let positions = self.then(|b| {
            let extent = self.dim(axis);
            let rank = self.rank()?;
            let is_in_range = k.greater_equal(0) & k.less_equal(extent);
            b.check(is_in_range, "k is {}, out of range for an extent of {}", &[k, extent])?;
            if largest && k.as_int() == Some(1) {
                // The greatest element needs no sort.
                return Ok(self.arg_extreme(Elementwise::Max, axis, false).unsqueeze(&[axis]));
            }
            let last = rank - 1;
            Ok(self.move_axis(axis, last).partial_argsort(k, largest).move_axis(last, axis))
        });
        (self.take_along(axis, positions, false), positions)
    }

    fn unique(self, axis: usize, sorted: bool) -> Result<Unique<'b>> {
        let b = self.builder();
        let mut others = self.dims()?;
        ensure!(axis < others.len(), "axis {axis} is out of range for {}", self.ty());
        let length = others.remove(axis);
        let mut rows = self.move_axis(axis, 0).reshape(&[length, b.product(&others)]);
        if self.element()? == ElementType::Str {
            if sorted {
                return Err(Error::unsupported("sorting strings is not supported"));
            }
            // Equal strings first occur at the same position.
            rows = rows.position_in(rows.flatten());
        }
        let order = row_order(rows)?;
        let positions = b.iota(length);

        // Sorting puts equal rows side by side, so a group starts where a row differs from the one
        // before. The sort is stable, so that row is also the group's first occurrence.
        let previous = order.take(0, (positions - 1).max(0), false);
        let differs = rows.take(0, order, false).not_equal(rows.take(0, previous, false));
        let starts_group = differs.reduce(Elementwise::Or, &[1], false) | positions.equal(0);
        let groups = starts_group.cast(ElementType::I64).scan(Elementwise::Add, 0) - 1;
        let mut first = order.take(0, starts_group.nonzero().flatten(), false);
        let mut inverse = positions.full_like(0).put_along(0, order, groups, false, None);

        if !sorted {
            let by_occurrence = first.argsort(false);
            first = first.take(0, by_occurrence, false);
            inverse = by_occurrence.argsort(false).take(0, inverse, false);
        }
        let zeros = first.full_like(0);
        let ones = inverse.full_like(1);
        let counts = zeros.put_along(0, inverse, ones, false, Some(Elementwise::Add));
        Ok(Unique { values: self.take(axis, first, false), first, inverse, counts })
    }
}

/// The positions that sort a matrix's rows lexicographically: one stable sort per column, from the
/// last.
fn row_order(matrix: Val) -> Result<Val> {
    let b = matrix.builder();
    let width = matrix.dim(1);
    let last = b.for_loop(width, &[b.iota(matrix.dim(0))], |columns_done, carried| {
        let order = carried[0];
        let column = matrix.take(1, width - 1 - columns_done, false).take(0, order, false);
        Ok(vec![order.take(0, column.argsort(false), false)])
    })?;
    Ok(last[0])
}
