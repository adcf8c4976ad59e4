//! Operations that depend on the position along one axis.

use crate::builder::{Error, Val};
use crate::{ElementType, Elementwise, ensure};

impl Val<'_> {
    /// Each element combined with all before it or, with `reverse`, all after it. `exclusive`
    /// leaves the element out.
    pub fn cumulative(
        self,
        combine: Elementwise,
        axis: usize,
        exclusive: bool,
        reverse: bool,
    ) -> Self {
        if reverse {
            return self.reverse(axis).cumulative(combine, axis, exclusive, false).reverse(axis);
        }
        self.then(|b| {
            let first = combine
                .identity(self.element()?)
                .ok_or_else(|| Error::invalid("the function cannot reduce"))?;
            let shift = |other| i64::from(exclusive && other == axis);
            let amounts: Vec<_> = (0..self.rank()?)
                .map(|other| (b.index(shift(other)), b.index(-shift(other))))
                .collect();
            Ok(self.pad(first, &amounts).scan(combine, axis))
        })
    }

    /// Reverses the first `lengths[i]` steps of each sequence `i`, and keeps the rest.
    pub fn reverse_prefixes(self, time_axis: usize, batch_axis: usize, lengths: Self) -> Self {
        self.then(|b| {
            ensure!(
                time_axis != batch_axis,
                "the time axis and the batch axis are both {time_axis}"
            );
            ensure!(lengths.rank()? == 1, "the lengths must be a vector, not {}", lengths.ty());
            let lengths = lengths.cast(ElementType::I64);
            let steps = self.dim(time_axis);
            let batch = self.dim(batch_axis);
            b.check(
                lengths.dim(0).equal(batch),
                "there are {} lengths for {} sequences",
                &[lengths.dim(0), batch],
            )?;
            let fit = (lengths.greater_equal(0) & lengths.less_equal(steps)).reduce(
                Elementwise::And,
                &[0],
                false,
            );
            b.check(fit, "a sequence length is out of range for {} steps", &[steps])?;
            let lengths = lengths.along(batch_axis, self.rank()?);
            let times = b.positions(&self.dims()?, time_axis);
            Ok(self.take_along(
                time_axis,
                times.less(lengths).select(lengths - 1 - times, times),
                false,
            ))
        })
    }

    /// A mask with a new axis of extent `depth`, true where the position along it is this tensor's
    /// element.
    pub fn one_hot(self, axis: usize, depth: Self) -> Self {
        self.then(|b| {
            Ok(self
                .cast(ElementType::I64)
                .unsqueeze(&[axis])
                .equal(b.iota(depth).along(axis, self.rank()? + 1)))
        })
    }
}
