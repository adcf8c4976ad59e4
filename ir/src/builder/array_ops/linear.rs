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
            let left_batch = left.len().saturating_sub(2);
            let right_batch = right.len().saturating_sub(2);
            Ok(match (left.len(), right.len()) {
                (rank, 1) => self.matmul(other.unsqueeze(&[1])).squeeze(&[rank - 1]),
                (1, _) => self.unsqueeze(&[0]).matmul(other).squeeze(&[right_batch]),
                _ => {
                    let batch = b.broadcast_extents(&left[..left_batch], &right[..right_batch]);
                    let stretched = |x: Self, matrix: &[Self]| {
                        x.promoted().broadcast(&[&batch, matrix].concat())
                    };
                    let operands = [
                        stretched(self, &left[left_batch..]),
                        stretched(other, &right[right_batch..]),
                    ];
                    b.op(Op::MatMul, &operands).cast(self.element()?)
                }
            })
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
        let operands = [self.promoted(), weights.promoted()]
            .into_iter()
            .chain(pairs.iter().flat_map(|&(a, b)| [a, b]));
        self.then(|b| Ok(b.op(op, &operands.collect::<Vec<_>>()).cast(self.element()?)))
    }
}
