//! Operations that depend on the position along one axis.

use tenon_ir::build::{Error, Val};
use tenon_ir::{ElementType, Elementwise, ensure};

pub trait Sequences {
    /// Each element combined with all before it or, with `reverse`, all after it. `exclusive`
    /// leaves the element out.
    fn cumulative(self, combine: Elementwise, axis: usize, exclusive: bool, reverse: bool) -> Self;

    /// Reverses the first `lengths[i]` steps of each sequence `i`, and keeps the rest.
    fn reverse_prefixes(self, time_axis: usize, batch_axis: usize, lengths: Self) -> Self;

    /// A mask with a new axis of extent `depth`, true where the position along it is this tensor's
    /// element.
    fn one_hot(self, axis: usize, depth: Self) -> Self;
}

impl Sequences for Val<'_> {
    fn cumulative(self, combine: Elementwise, axis: usize, exclusive: bool, reverse: bool) -> Self {
        if reverse {
            return self.reverse(axis).cumulative(combine, axis, exclusive, false).reverse(axis);
        }
        self.then(|b| {
            let identity = combine
                .identity(self.element()?)
                .ok_or_else(|| Error::invalid("the function cannot reduce"))?;
            // An exclusive scan is an inclusive one of the tensor moved on by one position.
            let mut amounts = Vec::new();
            for other in 0..self.rank()? {
                let shift = i64::from(exclusive && other == axis);
                amounts.push((b.index(shift), b.index(-shift)));
            }
            Ok(self.pad(identity, &amounts).scan(combine, axis))
        })
    }

    fn reverse_prefixes(self, time_axis: usize, batch_axis: usize, lengths: Self) -> Self {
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
            let fits = lengths.greater_equal(0) & lengths.less_equal(steps);
            let all_fit = fits.reduce(Elementwise::And, &[0], false);
            b.check(all_fit, "a sequence length is out of range for {} steps", &[steps])?;

            let lengths = lengths.along(batch_axis, self.rank()?);
            let times = b.positions(&self.dims()?, time_axis);
            let sources = times.less(lengths).select(lengths - 1 - times, times);
            Ok(self.take_along(time_axis, sources, false))
        })
    }

    fn one_hot(self, axis: usize, depth: Self) -> Self {
        self.then(|b| {
            let chosen = self.cast(ElementType::I64).unsqueeze(&[axis]);
            let positions = b.iota(depth).along(axis, self.rank()? + 1);
            Ok(chosen.equal(positions))
        })
    }
}
