//! Operations on strings.

use crate::builder::{Builder, Val, axis_in};
use crate::{ElementType, Op, StringOp};

impl Builder {
    /// Joins the strings at each position of the `parts`, which broadcast.
    pub fn concat_strings<'b>(&'b self, parts: &[Val<'b>], separator: Val<'b>) -> Val<'b> {
        self.expression(|| {
            let parts = self.broadcast_together(parts)?;
            let rank = parts.first().map_or(Ok(0), |first| first.rank())?;
            Ok(self.stack(&parts, rank).join_rows(separator))
        })
    }
}

impl Val<'_> {
    /// For each `start` and `end`, the strings of that range of this vector, joined.
    pub fn join_ranges(self, starts: Self, ends: Self, separator: Self) -> Self {
        self.builder().op(Op::Strings(StringOp::Join), &[self, starts, ends, separator])
    }

    /// Joins the strings along the last axis, which goes.
    pub fn join_rows(self, separator: Self) -> Self {
        self.then(|b| {
            let extents = self.dims()?;
            let (outer, width) = extents.split_at(axis_in(-1, extents.len())?);
            let starts = b.iota(b.product(outer)).reshape(outer) * width[0];
            Ok(self.flatten().join_ranges(starts, starts + width[0], separator))
        })
    }

    /// An op that goes element by element, on this value and then `others`. They broadcast.
    pub fn map_strings(self, op: StringOp, others: &[Self]) -> Self {
        self.then(|b| {
            let mut operands = [&[self], others].concat();
            // The op takes a scalar as it is, which spares storing its broadcast.
            let is_shaped = |operand: &Self| !operand.ty().is_scalar();
            let mut shaped = b.collect(operands.iter().copied().filter(is_shaped));
            if shaped.len() > 1 {
                b.broadcast_in_place(&mut shaped)?;
            }
            for (operand, broadcast) in operands.iter_mut().filter(|it| is_shaped(it)).zip(shaped) {
                *operand = broadcast;
            }
            Ok(b.op(Op::Strings(op), &operands))
        })
    }

    /// The first position of each element in the vector `keys`, or -1. Both hold strings, or both
    /// integers.
    pub fn position_in(self, keys: Self) -> Self {
        self.then(|b| {
            let is_integer = keys.element()?.is_integer() && keys.element()? == self.element()?;
            let operands =
                [keys, self].map(|it| if is_integer { it.cast(ElementType::I64) } else { it });
            Ok(b.op(Op::Strings(StringOp::Lookup), &operands))
        })
    }
}
