//! Reducing, scanning and sorting along axes. With `keep`, a reduced axis stays, with extent 1.

use crate::builder::Val;
use crate::{Axes, ElementType, Elementwise, LibraryOp, Op};

impl Val<'_> {
    /// Combines along axes given in any order, with repeats.
    pub fn reduce(self, combine: Elementwise, axes: &[usize], keep: bool) -> Self {
        self.then(|b| {
            let mut axes = Axes::from_slice(axes);
            axes.sort();
            axes.dedup();
            let reduced = b
                .op(Op::Reduce { combine, axes: axes.clone() }, &[self.promoted()])
                .cast(self.element()?);
            Ok(if keep { reduced.unsqueeze(&axes) } else { reduced })
        })
    }

    /// The sum along axes.
    pub fn sum(self, axes: &[usize], keep: bool) -> Self {
        self.reduce(Elementwise::Add, axes, keep)
    }

    /// The mean of no floats is NaN, and of no integers 0.
    pub fn mean(self, axes: &[usize], keep: bool) -> Self {
        self.then(|b| {
            if self.is_complex() {
                return Ok(self.map_parts(|part| part.mean(axes, keep)));
            }
            let reduced_axes = (0..self.rank()?).filter(|axis| axes.contains(axis));
            let mut count = b.product(&b.collect(reduced_axes.map(|axis| self.dim(axis))));
            let element = self.element()?;
            if !element.is_float() {
                count = count.max(1);
            }
            // The sum may not fit the type of its terms.
            let wide = if element.is_float() {
                element.compute_type()
            } else if element.is_signed() {
                ElementType::I64
            } else {
                ElementType::U64
            };
            Ok((self.cast(wide).sum(axes, keep) / count.cast(wide)).cast(element))
        })
    }

    /// Each element combined with all before it along `axis`.
    pub fn scan(self, combine: Elementwise, axis: usize) -> Self {
        self.then(|b| {
            Ok(b.op(Op::Scan { combine, axis }, &[self.promoted()]).cast(self.element()?))
        })
    }

    /// The positions that sort the last axis, stably.
    pub fn argsort(self, descending: bool) -> Self {
        self.builder().op(Op::Library(LibraryOp::Argsort { descending }), &[self.promoted()])
    }

    /// The first `count` positions of [`Self::argsort`], for which the rest need not be sorted.
    pub fn partial_argsort(self, count: Self, descending: bool) -> Self {
        self.builder().op(Op::Library(LibraryOp::Argsort { descending }), &[self.promoted(), count])
    }
}
