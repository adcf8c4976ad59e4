//! Matrix products and convolutions.

use crate::builder::Val;
use crate::{Op, ensure};

impl Val<'_> {
    /// NumPy's `matmul`: batches broadcast, and a vector stands for a matrix whose unit axis is
    /// dropped again.
    pub fn matmul(self, other: Self) -> Self {
        self.then(|b| {
            let left = self.dims()?;
            let right = other.dims()?;
            ensure!(
                !left.is_empty() && !right.is_empty(),
                "cannot multiply {} by {}",
                self.ty(),
                other.ty()
            );
            if right.len() == 1 {
                return Ok(self.matmul(other.unsqueeze(&[1])).squeeze(&[left.len() - 1]));
            }
            if left.len() == 1 {
                return Ok(self.unsqueeze(&[0]).matmul(other).squeeze(&[right.len() - 2]));
            }
            let (left_batch, left_matrix) = left.split_at(left.len() - 2);
            let (right_batch, right_matrix) = right.split_at(right.len() - 2);
            let batch = b.broadcast_extents(left_batch, right_batch);
            let left = self.promoted().broadcast(&b.joined(&batch, left_matrix));
            let right = other.promoted().broadcast(&b.joined(&batch, right_matrix));
            Ok(b.op(Op::MatMul, &[left, right]).cast(self.element()?))
        })
    }

    /// `core.conv`: channels last, with `(low, high)` padding per spatial axis.
    pub fn conv(
        self,
        weights: Self,
        pads: &[(Self, Self)],
        strides: &[usize],
        dilations: &[usize],
        groups: usize,
    ) -> Self {
        self.convolve(
            Op::Conv { strides: strides.into(), dilations: dilations.into(), groups },
            weights,
            pads,
        )
    }

    /// `core.conv_transpose`: channels last, with `(low, output extent)` per spatial axis.
    pub fn conv_transpose(
        self,
        weights: Self,
        placement: &[(Self, Self)],
        strides: &[usize],
        dilations: &[usize],
        groups: usize,
    ) -> Self {
        self.convolve(
            Op::ConvTranspose { strides: strides.into(), dilations: dilations.into(), groups },
            weights,
            placement,
        )
    }

    fn convolve(self, op: Op, weights: Self, pairs: &[(Self, Self)]) -> Self {
        let mut operands = vec![self.promoted(), weights.promoted()];
        for &(first, second) in pairs {
            operands.extend([first, second]);
        }
        self.then(|b| Ok(b.op(op, &operands).cast(self.element()?)))
    }
}
