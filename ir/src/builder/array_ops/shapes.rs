//! Shapes as values, and the tensors that are made from them.

use crate::builder::{Builder, Operand, Result, Val};
use crate::{Dense, ElementType, Op, Type, ensure};

/// A tensor with more elements than this is not taken apart into scalars.
const MAX_UNPACKED: i64 = 4096;

impl Builder {
    /// A vector of at least one scalar.
    pub fn pack<'b>(&'b self, scalars: &[Val<'b>]) -> Val<'b> {
        self.op(Op::Pack, scalars)
    }

    /// A vector of indices, which may be empty.
    pub fn shape<'b>(&'b self, extents: &[Val<'b>]) -> Val<'b> {
        if extents.is_empty() {
            self.constant(Dense::vector(ElementType::I64, [0; 0]))
        } else {
            self.pack(extents)
        }
    }

    /// The product of indices, which is 1 if there are none.
    pub fn product<'b>(&'b self, indices: &[Val<'b>]) -> Val<'b> {
        indices.iter().fold(self.index(1), |product, &factor| product * factor)
    }

    /// The `i64` vector 0, 1, 2 and so on.
    pub fn iota<'b>(&'b self, size: impl Operand<'b>) -> Val<'b> {
        self.op(Op::Iota, &[size.to_index(self)])
    }

    /// A tensor of shape `sizes` in which each element is its position along `axis`.
    pub fn positions<'b>(&'b self, sizes: &[Val<'b>], axis: usize) -> Val<'b> {
        self.expression(|| {
            ensure!(axis < sizes.len(), "there is no axis {axis}");
            Ok(self.iota(sizes[axis]).along(axis, sizes.len()).broadcast(sizes))
        })
    }
}

impl<'b> Val<'b> {
    /// The extent along one axis.
    pub fn dim(self, axis: usize) -> Self {
        self.then(|_| {
            let extents = self.extents()?;
            ensure!(axis < extents.len(), "axis {axis} is out of range for {}", self.ty());
            Ok(extents[axis])
        })
    }

    /// The number of elements.
    pub fn count(self) -> Self {
        self.then(|b| Ok(b.product(&self.extents()?)))
    }

    /// The one element of a tensor of any rank, even an unknown one.
    pub fn item(self, element: ElementType) -> Self {
        self.builder().op(Op::Narrow { to: Type::scalar(element) }, &[self])
    }

    /// The elements of a small tensor as scalars, in row-major order. Only its shape need be known.
    pub fn unpack(self) -> Result<Vec<Self>> {
        let count = self.static_shape()?.into_iter().fold(1, i64::saturating_mul);
        ensure!(count <= MAX_UNPACKED, "expected a short list of values, found {}", self.ty());
        if let Some(components) = self.components() {
            return Ok(components);
        }
        let extract = |position| self.flatten().slice(0, position, 1, 1).reshape(&[]);
        Ok((0..count).map(extract).collect())
    }

    /// As [`Self::unpack`], for integers of any type that are to serve as indices.
    pub fn unpack_indices(self) -> Result<Vec<Self>> {
        ensure!(self.element()?.is_integer(), "expected integers, found {}", self.ty());
        Ok(self.unpack()?.into_iter().map(|scalar| scalar.cast(ElementType::I64)).collect())
    }

    /// The `count` indices of a vector, which `what` names. Its length need be known only when the
    /// model runs.
    pub fn unpack_counted(self, count: usize, what: &str) -> Result<Vec<Self>> {
        ensure!(self.rank()? == 1, "{what} must be a vector, not {}", self.ty());
        let length = self.dim(0);
        let message = format!("expected {count} {what}, but their length is {{}}");
        self.builder().check(length.equal(count), &message, &[length])?;
        self.reshape(&[length.like(count)]).unpack_indices()
    }

    /// How many windows fit into this extent; 0 if none does.
    pub fn window_count(
        self,
        size: impl Operand<'b>,
        stride: impl Operand<'b>,
        dilation: impl Operand<'b>,
    ) -> Self {
        let span = (self.like(size) - 1) * dilation + 1;
        (self - span + stride).max(0) / stride
    }
}
