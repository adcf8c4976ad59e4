//! Softmax and its logarithm. Each subtracts the maximum first, so that no finite input overflows.

use tenon_ir::Elementwise;
use tenon_ir::build::Val;

pub trait Softmax {
    /// `exp(x)`, divided by its sum over `axes`.
    fn softmax(self, axes: &[usize]) -> Self;

    /// The logarithm of [`Self::softmax`].
    fn log_softmax(self, axes: &[usize]) -> Self;
}

impl Softmax for Val<'_> {
    fn softmax(self, axes: &[usize]) -> Self {
        let weights = less_maximum(self, axes).exp();
        weights / weights.sum(axes, true)
    }

    fn log_softmax(self, axes: &[usize]) -> Self {
        let shifted = less_maximum(self, axes);
        // Leaving one maximum's term of 1 out of the sum keeps the digits of a probability that is
        // almost 1.
        let is_maximum = shifted.equal(0);
        let others = is_maximum.select(0, shifted.exp()).sum(axes, true);
        let ties = is_maximum.select(self.like(1), 0).sum(axes, true) - 1;
        shifted - (others + ties).log1p()
    }
}

fn less_maximum<'b>(x: Val<'b>, axes: &[usize]) -> Val<'b> {
    x - x.reduce(Elementwise::Max, axes, true)
}
