//! Argmax and argmin, as two plain reductions: find the extreme, then the first position that holds
//! it.

use crate::builder::Val;
use crate::{ElementType, Elementwise};

impl Val<'_> {
    /// The `i64` position along `axis`, which is dropped, of the first or `last` extreme by `Min`
    /// or `Max`. NaN is the extreme of both.
    pub fn arg_extreme(self, extreme: Elementwise, axis: usize, last: bool) -> Self {
        self.then(|b| {
            let x = self.promoted();
            let extent = self.dim(axis);
            b.check(extent.greater(0), "an empty axis has no position of an extreme", &[])?;
            let mut is_extreme = x.equal(x.reduce(extreme, &[axis], true));
            if x.element()?.is_float() {
                is_extreme = is_extreme | x.is_nan();
            }
            Ok(is_extreme.find(axis, last))
        })
    }

    /// The `i64` position along `axis`, which is dropped, of a mask's first or `last` true element.
    /// If there is none, the position is unspecified.
    pub fn find(self, axis: usize, last: bool) -> Self {
        self.then(|b| {
            let extent = self.dim(axis);
            // Narrow positions fill a vector register as the data does.
            let fits_i32 = extent.as_int().is_some_and(|extent| extent <= i32::MAX.into());
            let element = if fits_i32 { ElementType::I32 } else { ElementType::I64 };
            let positions = b.positions(&self.dims()?, axis).cast(element);
            let (elsewhere, pick) =
                if last { (b.index(0), Elementwise::Max) } else { (extent, Elementwise::Min) };
            Ok(self
                .select(positions, elsewhere.cast(element))
                .reduce(pick, &[axis], false)
                .cast(ElementType::I64))
        })
    }
}
