//! Softmax and its logarithm. Each subtracts the maximum first, so that no finite input overflows.

use crate::Elementwise;
use crate::builder::Val;

impl Val<'_> {
    pub fn softmax(self, axes: &[usize]) -> Self {
        let weights = self.below_maximum(axes).exp();
        weights / weights.sum(axes, true)
    }

    pub fn log_softmax(self, axes: &[usize]) -> Self {
        let shifted = self.below_maximum(axes);
        // Leaving one maximum's term of 1 out of the sum keeps the digits of a probability that is
        // almost 1.
        let is_maximum = shifted.equal(0);
        let others = is_maximum.select(0, shifted.exp()).sum(axes, true);
        let ties = is_maximum.select(self.like(1), 0).sum(axes, true) - 1;
        shifted - (others + ties).log1p()
    }

    fn below_maximum(self, axes: &[usize]) -> Self {
        self - self.reduce(Elementwise::Max, axes, true)
    }
}
