//! Softmax and its logarithm. Each subtracts the maximum first, so that no finite input overflows.

use crate::Elementwise;
use crate::build::Val;

impl Val<'_> {
    pub fn softmax(self, axes: &[usize]) -> Self {
        let weights = self.below_maximum(axes).exp();
        weights * (1.0 / weights.sum(axes, true))
    }

    pub fn log_softmax(self, axes: &[usize]) -> Self {
        let shifted = self.below_maximum(axes);
        shifted - shifted.exp().sum(axes, true).log()
    }

    fn below_maximum(self, axes: &[usize]) -> Self {
        self - self.reduce(Elementwise::Max, axes, true)
    }
}
