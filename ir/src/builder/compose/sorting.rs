//! What sorting gives: the greatest elements, and the distinct ones.

use crate::builder::{Result, Val};
use crate::{ElementType, Elementwise, ensure};

/// The distinct slices of a tensor along an axis. All but `values` are `i64` vectors.
pub struct Unique<'b> {
    pub values: Val<'b>,
    /// Where each first occurs.
    pub first: Val<'b>,
    /// For each slice of the tensor, its position among the distinct ones.
    pub inverse: Val<'b>,
    pub counts: Val<'b>,
}

impl<'b> Val<'b> {
    /// The `k` greatest or least elements along `axis`, in order, and their `i64` positions. Ties
    /// go to the first.
    pub fn top_k(self, axis: usize, k: Self, largest: bool) -> (Self, Self) {
        let positions = self.then(|b| {
            let extent = self.dim(axis);
            let rank = self.rank()?;
            b.check(
                k.greater_equal(0) & k.less_equal(extent),
                "k is {}, out of range for an extent of {}",
                &[k, extent],
            )?;
            Ok(match k.as_int() {
                Some(1) if largest => {
                    self.arg_extreme(Elementwise::Max, axis, false).unsqueeze(&[axis])
                }
                _ => self
                    .move_axis(axis, rank - 1)
                    .argsort(largest)
                    .slice(rank - 1, 0, k, 1)
                    .move_axis(rank - 1, axis),
            })
        });
        (self.take_along(axis, positions, false), positions)
    }

    /// The distinct slices along `axis`, ascending or in order of first occurrence. No NaN equals
    /// another.
    pub fn unique(self, axis: usize, sorted: bool) -> Result<Unique<'b>> {
        let b = self.builder();
        let mut others = self.dims()?;
        ensure!(axis < others.len(), "axis {axis} is out of range for {}", self.ty());
        let length = others.remove(axis);
        let rows = self.move_axis(axis, 0).reshape(&[length, b.product(&others)]);
        let order = rows.row_order()?;
        let positions = b.iota(length);

        let previous = order.take(0, (positions - 1).max(0), false);
        let differs = rows.take(0, order, false).not_equal(rows.take(0, previous, false));
        let is_new = differs.reduce(Elementwise::Or, &[1], false) | positions.equal(0);
        let groups = is_new.cast(ElementType::I64).scan(Elementwise::Add, 0) - 1;
        let mut first = order.take(0, is_new.nonzero().flatten(), false);
        let mut inverse = positions.full_like(0).put_along(0, order, groups, false, None);
        if !sorted {
            let by_occurrence = first.argsort(false);
            (first, inverse) = (
                first.take(0, by_occurrence, false),
                by_occurrence.argsort(false).take(0, inverse, false),
            );
        }
        let counts = first.full_like(0).put_along(
            0,
            inverse,
            inverse.full_like(1),
            false,
            Some(Elementwise::Add),
        );
        Ok(Unique { values: self.take(axis, first, false), first, inverse, counts })
    }

    /// The positions that sort a matrix's rows lexicographically: one stable sort per column, from
    /// the last.
    fn row_order(self) -> Result<Self> {
        let b = self.builder();
        let width = self.dim(1);
        let sort = |done: Self, order: &[Self]| {
            let column = self.take(1, width - 1 - done, false).take(0, order[0], false);
            Ok(vec![order[0].take(0, column.argsort(false), false)])
        };
        Ok(b.for_loop(width, &[b.iota(self.dim(0))], sort)?[0])
    }
}
