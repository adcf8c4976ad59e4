//! Shapes as values, and the tensors that are made from them.

use crate::builder::{Builder, Error, Operand, Result, Val};
use crate::{Dense, ElementType, Op, Type};

/// A tensor with more elements than this is not taken apart into scalars.
const MAX_UNPACKED: i64 = 4096;

/// How many of the extents that went into a broadcast one are looked at, so that a long sum is not
/// quadratic.
const MAX_BROADCAST_SOURCES: usize = 32;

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
            let size = sizes
                .get(axis)
                .ok_or_else(|| Error::invalid(format!("there is no axis {axis}")))?;
            Ok(self.iota(*size).along(axis, sizes.len()).broadcast(sizes))
        })
    }

    /// The extents that NumPy's broadcasting gives. Broadcasting to them checks that they fit.
    pub fn broadcast_extents<'b>(&'b self, a: &[Val<'b>], b: &[Val<'b>]) -> Vec<Val<'b>> {
        let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
        let (leading, shared) = long.split_at(long.len() - short.len());
        leading
            .iter()
            .copied()
            .chain(shared.iter().zip(short).map(|(&a, &b)| a.stretched_with(b)))
            .collect()
    }

    /// The tensors, broadcast to one shape.
    pub fn broadcast_together<'b>(&'b self, tensors: &[Val<'b>]) -> Result<Vec<Val<'b>>> {
        let mut extents = Vec::new();
        for tensor in tensors {
            extents = self.broadcast_extents(&extents, &tensor.dims()?);
        }
        Ok(tensors
            .iter()
            .map(|tensor| if extents.is_empty() { *tensor } else { tensor.broadcast(&extents) })
            .collect())
    }
}

impl<'b> Val<'b> {
    pub fn dim(self, axis: usize) -> Self {
        self.then(|_| {
            let extent = self.dims()?.get(axis).copied();
            extent.ok_or_else(|| {
                Error::invalid(format!("axis {axis} is out of range for {}", self.ty()))
            })
        })
    }

    /// The number of elements.
    pub fn count(self) -> Self {
        self.then(|b| Ok(b.product(&self.dims()?)))
    }

    /// The one element of a tensor of any rank, even an unknown one.
    pub fn item(self, element: ElementType) -> Self {
        self.builder().op(Op::Narrow { to: Type::scalar(element) }, &[self])
    }

    /// The elements of a small tensor as scalars, in row-major order. Only its shape need be known.
    pub fn unpack(self) -> Result<Vec<Self>> {
        let count = self.static_shape()?.into_iter().fold(1, i64::saturating_mul);
        if count > MAX_UNPACKED {
            return Err(Error::invalid(format!(
                "expected a short list of values, found {}",
                self.ty()
            )));
        }
        let extract = |position| self.flatten().slice(0, position, 1, 1).reshape(&[]);
        Ok(self.components().unwrap_or_else(|| (0..count).map(extract).collect()))
    }

    /// As [`Self::unpack`], for integers of any type that are to serve as indices.
    pub fn unpack_indices(self) -> Result<Vec<Self>> {
        crate::ensure!(self.element()?.is_integer(), "expected integers, found {}", self.ty());
        Ok(self.unpack()?.into_iter().map(|scalar| scalar.cast(ElementType::I64)).collect())
    }

    /// The `count` indices of a vector, which `what` names. Its length need be known only when the
    /// model runs.
    pub fn unpack_counted(self, count: usize, what: &str) -> Result<Vec<Self>> {
        crate::ensure!(self.rank()? == 1, "{what} must be a vector, not {}", self.ty());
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

    /// The extent that two extents broadcast to.
    fn stretched_with(self, other: Self) -> Self {
        match (self.as_int(), other.as_int()) {
            (Some(1), _) => other,
            (Some(_), _) | (_, Some(1)) => self,
            (_, Some(_)) => other,
            _ if self.absorbs(other) => self,
            _ if other.absorbs(self) => other,
            _ => self.equal(1).select(other, self),
        }
    }

    /// Whether this extent is already the broadcast of all that `other` is the broadcast of.
    fn absorbs(self, other: Self) -> bool {
        let own = self.stretched_from();
        if own.contains(&other) {
            return true;
        }
        let parts = other.stretched_from();
        let is_complete = parts.len() < MAX_BROADCAST_SOURCES;
        is_complete && parts.iter().all(|part| part.as_stretch().is_some() || own.contains(part))
    }

    /// This extent and, if [`Self::stretched_with`] made it, the nearest of those that went into
    /// it.
    fn stretched_from(self) -> Vec<Self> {
        let mut parts = vec![self];
        let mut next = 0;
        while let Some(part) = parts.get(next).filter(|_| parts.len() < MAX_BROADCAST_SOURCES) {
            let new: Vec<_> = part
                .as_stretch()
                .into_iter()
                .flatten()
                .filter(|source| !parts.contains(source))
                .collect();
            parts.extend(new);
            next += 1;
        }
        parts
    }

    fn as_stretch(self) -> Option<[Self; 2]> {
        let operands = self.made_by(&Op::Select)?;
        let tested = operands[0].made_by(&Op::Map(crate::Elementwise::Eq))?;
        (tested[0] == operands[2] && tested[1].as_int() == Some(1))
            .then(|| [operands[1].resolved(), operands[2].resolved()])
    }
}
