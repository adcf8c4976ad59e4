//! Reshaping, slicing and joining.

use crate::builder::{Builder, Operand, Result, Val};
use crate::limits::MAX_EXTENT;
use crate::{Op, ensure};

/// The size that stands for whatever the others leave.
const INFERRED: i64 = -1;

impl Builder {
    /// Joins one tensor or more along an axis.
    pub fn concat<'b>(&'b self, parts: &[Val<'b>], axis: usize) -> Val<'b> {
        self.op(Op::Concat { axis }, parts)
    }

    /// Joins tensors of one shape along a new axis.
    pub fn stack<'b>(&'b self, parts: &[Val<'b>], axis: usize) -> Val<'b> {
        let parts = self.collect(parts.iter().map(|part| part.unsqueeze(&[axis])));
        self.concat(&parts, axis)
    }
}

impl<'b> Val<'b> {
    fn view(self, op: Op, settings: &[Self]) -> Self {
        let b = self.builder();
        b.op(op, &b.joined(&[self], settings))
    }

    /// The same elements in row-major order, under another shape.
    pub fn reshape(self, sizes: &[Self]) -> Self {
        self.view(Op::Reshape, sizes)
    }

    /// Reshapes to sizes of which one may be -1, now or when the program runs, standing for
    /// whatever is left.
    pub fn reshape_inferred(self, sizes: &[Self]) -> Self {
        self.then(|b| {
            let are_open = b.collect(sizes.iter().map(|size| size.equal(INFERRED)));
            if are_open.iter().all(|is_open| is_open.as_int() == Some(0)) {
                return Ok(self.reshape(sizes));
            }
            let inferred = self.inferred_extent(sizes, &are_open)?;
            let pairs = sizes.iter().zip(&are_open);
            Ok(self
                .reshape(&b.collect(pairs.map(|(&size, is_open)| is_open.select(inferred, size)))))
        })
    }

    /// What the one size that is open must be, for the elements to fit.
    fn inferred_extent(self, sizes: &[Self], are_open: &[Self]) -> Result<Self> {
        let b = self.builder();
        let mut open_count = b.index(0);
        for is_open in are_open {
            open_count = open_count + is_open.select(1, 0);
        }
        let message = "cannot reshape to a shape with {} extents of -1";
        b.check(open_count.less_equal(1), message, &[open_count])?;

        let given =
            b.collect(sizes.iter().zip(are_open).map(|(&size, is_open)| is_open.select(1, size)));
        let total = self.count();
        let given = b.product(&given);
        // `[n, 6]` to `[-1, 2]` leaves `3 * n`, with no division and no check.
        if total.as_int() != Some(0)
            && let Some(quotient) = b.poly(total).over(&b.poly(given))
        {
            return Ok(b.evaluate_poly(&quotient));
        }

        let divides = open_count.equal(0) | (total % given.max(1)).equal(0);
        b.check(divides, "cannot reshape: {} elements are not divisible by {}", &[total, given])?;
        let is_empty = given.equal(0);
        if is_empty.as_int() == Some(0) {
            return Ok(total / given.max(1));
        }
        // Beside an extent of 0 any extent would do. It is what it would be if each 0 were 1.
        let volume = |sizes: &[Self]| b.product(&b.collect(sizes.iter().map(|size| size.max(1))));
        Ok(is_empty.select(volume(&self.extents()?), total) / volume(sizes))
    }

    /// The same elements along one axis.
    pub fn flatten(self) -> Self {
        self.reshape(&[self.count()])
    }

    /// Inserts axes of extent 1, at these positions of the result.
    pub fn unsqueeze(self, axes: &[usize]) -> Self {
        self.then(|b| {
            let extents = self.extents()?;
            let rank = extents.len() + axes.len();
            let old_axes = (0..rank).filter(|axis| !axes.contains(axis));
            ensure!(
                old_axes.clone().count() == extents.len(),
                "the new axes {axes:?} repeat or are out of range for rank {rank}"
            );
            let mut sizes = b.collect(std::iter::repeat_n(b.index(1), rank));
            for (axis, &extent) in old_axes.zip(&extents) {
                sizes[axis] = extent;
            }
            Ok(self.reshape(&sizes))
        })
    }

    /// Removes axes, which must have extent 1.
    pub fn squeeze(self, axes: &[usize]) -> Self {
        self.then(|b| {
            for &axis in axes {
                let extent = self.dim(axis);
                let message = format!("cannot squeeze axis {axis}, of extent {{}}");
                b.check(extent.equal(1), &message, &[extent])?;
            }
            let extents = self.extents()?;
            let kept_axes = (0..extents.len()).filter(|axis| !axes.contains(axis));
            Ok(self.reshape(&b.collect(kept_axes.map(|axis| extents[axis]))))
        })
    }

    /// A vector as a tensor of `rank` axes that lies along `axis`.
    pub fn along(self, axis: usize, rank: usize) -> Self {
        self.unsqueeze(&(0..rank).filter(|&other| other != axis).collect::<Vec<_>>())
    }

    /// Broadcasts to exactly these sizes.
    pub fn broadcast(self, sizes: &[Self]) -> Self {
        self.view(Op::Broadcast, sizes)
    }

    /// A tensor of this one's shape, and for a literal of its element type, that is `value`
    /// everywhere.
    pub fn full_like(self, value: impl Operand<'b>) -> Self {
        self.then(|_| Ok(self.like(value).broadcast(&self.extents()?)))
    }

    /// Axis `i` of the result is axis `perm[i]` of this tensor.
    pub fn transpose(self, perm: &[usize]) -> Self {
        self.view(Op::Transpose { perm: perm.into() }, &[])
    }

    /// Moves one axis to a new position, keeping the order of the others.
    pub fn move_axis(self, from: usize, to: usize) -> Self {
        self.then(|_| {
            let rank = self.rank()?;
            ensure!(from.max(to) < rank, "axis {} is out of range for rank {rank}", from.max(to));
            let mut perm: Vec<_> = (0..rank).filter(|&axis| axis != from).collect();
            perm.insert(to, from);
            Ok(self.transpose(&perm))
        })
    }

    /// `size` positions from `start`, all of which must be in range.
    pub fn slice(
        self,
        axis: usize,
        start: impl Operand<'b>,
        size: impl Operand<'b>,
        step: impl Operand<'b>,
    ) -> Self {
        let b = self.builder();
        self.view(Op::Slice { axis }, &[start.to_index(b), size.to_index(b), step.to_index(b)])
    }

    /// Python's `start:stop:step`: negative bounds count from the end, and all are clamped.
    pub fn slice_range(
        self,
        axis: usize,
        start: Option<Self>,
        stop: Option<Self>,
        step: impl Operand<'b>,
    ) -> Self {
        self.then(|b| {
            let extent = self.dim(axis);
            let step = step.to_index(b);
            b.check(step.not_equal(0), "the step of a slice is zero", &[])?;
            let is_forward = step.greater(0);

            // Going backward, -1 is the position before the first element.
            let least = is_forward.select(0, -1);
            let most = is_forward.select(extent, extent - 1);
            let clamped =
                |bound: Self| bound.less(0).select((bound + extent).max(least), bound.min(most));
            let start = start.map_or_else(|| is_forward.select(least, most), clamped);
            let stop = stop.map_or_else(|| is_forward.select(most, least), clamped);
            let distance = is_forward.select(stop - start, start - stop).max(0);

            // A longer step than any extent is as good as the longest, and can be negated.
            let step = step.clamp(-MAX_EXTENT, MAX_EXTENT);
            let size = distance.ceil_div(is_forward.select(step, -step));
            Ok(self.slice(axis, start, size, step))
        })
    }

    /// The elements along an axis in the opposite order.
    pub fn reverse(self, axis: usize) -> Self {
        self.slice(axis, self.dim(axis) - 1, self.dim(axis), -1)
    }

    /// Consecutive slices, whose sizes must add up to the extent.
    pub fn split(self, axis: usize, sizes: &[Self]) -> Result<Vec<Self>> {
        let b = self.builder();
        let extent = self.dim(axis);
        let total = sizes.iter().fold(b.index(0), |total, &size| total + size);
        let message = "the parts add up to {}, but the extent to split is {}";
        b.check(total.equal(extent), message, &[total, extent])?;
        let mut start = b.index(0);
        let mut parts = Vec::new();
        for &size in sizes {
            parts.push(self.slice(axis, start, size, 1));
            start = start + size;
        }
        Ok(parts)
    }

    /// Repeats the tensor, by one count per axis.
    pub fn tile(self, repeats: &[Self]) -> Self {
        self.view(Op::Tile, repeats)
    }

    /// Adds `(low, high)` elements to each axis; a negative amount removes elements.
    pub fn pad(self, fill: impl Operand<'b>, amounts: &[(Self, Self)]) -> Self {
        let mut operands = vec![self.like(fill)];
        for &(low, high) in amounts {
            operands.extend([low.max(0), high.max(0)]);
        }
        let mut result = self.view(Op::Pad, &operands);
        // Where no amount is negative, these slices are whole, and fold away.
        for (axis, &(low, high)) in amounts.iter().enumerate() {
            let start = -low.min(0);
            let size = result.dim(axis) + low.min(0) + high.min(0);
            result = result.slice(axis, start, size, 1);
        }
        result
    }

    /// Replaces `axis` by two: the windows that fit, and the positions within one.
    pub fn windows(
        self,
        axis: usize,
        size: impl Operand<'b>,
        stride: impl Operand<'b>,
        dilation: impl Operand<'b>,
    ) -> Self {
        self.then(|b| {
            let size = size.to_index(b);
            let stride = stride.to_index(b);
            let dilation = dilation.to_index(b);
            let are_positive = size.greater(0) & stride.greater(0) & dilation.greater(0);
            let message = "a window's size {}, stride {} and dilation {} must be positive";
            b.check(are_positive, message, &[size, stride, dilation])?;
            let count = self.dim(axis).window_count(size, stride, dilation);
            Ok(self.view(Op::Window { axis }, &[count, size, stride, dilation]))
        })
    }
}
