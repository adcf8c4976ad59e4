//! Argmax and argmin, as two plain reductions: find the extreme, then the first position that holds
//! it.

use tenon_ir::build::Val;
use tenon_ir::{ElementType, Elementwise};

pub trait Extremes {
    /// The `i64` position along `axis`, which is dropped, of the first or `last` extreme by `Min`
    /// or `Max`. NaN is the extreme of both.
    fn arg_extreme(self, extreme: Elementwise, axis: usize, last: bool) -> Self;

    /// The `i64` position along `axis`, which is dropped, of a mask's first or `last` true element.
    /// If there is none, the position is unspecified.
    fn find(self, axis: usize, last: bool) -> Self;
}

impl Extremes for Val<'_> {
    fn arg_extreme(self, extreme: Elementwise, axis: usize, last: bool) -> Self {
        self.then(|b| {
            let x = self.promoted();
            let extent = self.dim(axis);
            b.check(extent.greater(0), "an empty axis has no position of an extreme", &[])?;
            let mut is_extreme = x.equal(x.reduce(extreme, &[axis], true));
            if x.element()?.is_float() {
                // With a NaN on the axis the extreme is NaN, which equals nothing.
                is_extreme = is_extreme | x.is_nan();
            }
            Ok(is_extreme.find(axis, last))
        })
    }

    fn find(self, axis: usize, last: bool) -> Self {
        self.then(|b| {
            let extent = self.dim(axis);
            // Narrow positions fill a vector register as the data does.
            let fits_i32 = extent.as_int().is_some_and(|extent| extent <= i32::MAX.into());
            let element = if fits_i32 { ElementType::I32 } else { ElementType::I64 };
            let positions = b.positions(&self.dims()?, axis).cast(element);

            // A false element stands for a position that no true one loses to.
            let loser = if last { b.index(0) } else { extent };
            let pick = if last { Elementwise::Max } else { Elementwise::Min };
            let candidates = self.select(positions, loser.cast(element));
            Ok(candidates.reduce(pick, &[axis], false).cast(ElementType::I64))
        })
    }
}
