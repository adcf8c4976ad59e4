//! Reshaping, slicing and joining.

use crate::builder::{Builder, Operand, Result, Val};
use crate::{Op, ensure};

impl Builder {
    pub fn concat<'b>(&'b self, parts: &[Val<'b>], axis: usize) -> Val<'b> {
        self.op(Op::Concat { axis }, parts)
    }

    /// Joins tensors of one shape along a new axis.
    pub fn stack<'b>(&'b self, parts: &[Val<'b>], axis: usize) -> Val<'b> {
        self.concat(&parts.iter().map(|part| part.unsqueeze(&[axis])).collect::<Vec<_>>(), axis)
    }
}

impl<'b> Val<'b> {
    fn view(self, op: Op, settings: &[Self]) -> Self {
        self.builder().op(op, &[&[self], settings].concat())
    }

    pub fn reshape(self, sizes: &[Self]) -> Self {
        self.view(Op::Reshape, sizes)
    }

    /// Reshapes to sizes of which one may be -1, now or when the program runs, standing for
    /// whatever is left.
    pub fn reshape_inferred(self, sizes: &[Self]) -> Self {
        self.then(|b| {
            let is_open: Vec<_> = sizes.iter().map(|size| size.equal(-1)).collect();
            if is_open.iter().all(|is_open| is_open.as_int() == Some(0)) {
                return Ok(self.reshape(sizes));
            }
            let open_count =
                is_open.iter().fold(b.index(0), |count, is_open| count + is_open.select(1, 0));
            b.check(
                open_count.less_equal(1),
                "cannot reshape to a shape with {} extents of -1",
                &[open_count],
            )?;
            let given: Vec<_> = sizes
                .iter()
                .zip(&is_open)
                .map(|(&size, is_open)| is_open.select(1, size))
                .collect();
            let total = self.count();
            let given = b.product(&given);
            let left =
                match b.poly(total).over(&b.poly(given)).filter(|_| total.as_int() != Some(0)) {
                    Some(quotient) => b.evaluate_poly(&quotient),
                    None => {
                        let is_even = open_count.equal(0) | (total % given.max(1)).equal(0);
                        b.check(
                            is_even,
                            "cannot reshape: {} elements are not divisible by {}",
                            &[total, given],
                        )?;
                        // Beside an extent of 0 any extent would do. It is what it would be if each
                        // 0 were 1.
                        let filled = |sizes: &[Self]| {
                            b.product(&Vec::from_iter(sizes.iter().map(|size| size.max(1))))
                        };
                        let is_empty = given.equal(0);
                        match is_empty.as_int() {
                            Some(0) => total / given.max(1),
                            _ => is_empty.select(filled(&self.dims()?), total) / filled(sizes),
                        }
                    }
                };
            Ok(self.reshape(
                &sizes
                    .iter()
                    .zip(is_open)
                    .map(|(&size, is_open)| is_open.select(left, size))
                    .collect::<Vec<_>>(),
            ))
        })
    }

    pub fn flatten(self) -> Self {
        self.reshape(&[self.count()])
    }

    /// Inserts axes of extent 1, at these positions of the result.
    pub fn unsqueeze(self, axes: &[usize]) -> Self {
        self.then(|b| {
            let extents = self.dims()?;
            let rank = self.rank()? + axes.len();
            let kept = (0..rank).filter(|axis| !axes.contains(axis));
            ensure!(
                kept.clone().count() == extents.len(),
                "the new axes {axes:?} repeat or are out of range for rank {rank}"
            );
            let mut sizes = vec![b.index(1); rank];
            kept.zip(extents).for_each(|(axis, extent)| sizes[axis] = extent);
            Ok(self.reshape(&sizes))
        })
    }

    /// Removes axes, which must have extent 1.
    pub fn squeeze(self, axes: &[usize]) -> Self {
        self.then(|b| {
            for &axis in axes {
                b.check(
                    self.dim(axis).equal(1),
                    &format!("cannot squeeze axis {axis}, of extent {{}}"),
                    &[self.dim(axis)],
                )?;
            }
            let kept =
                self.dims()?.into_iter().enumerate().filter(|(axis, _)| !axes.contains(axis));
            Ok(self.reshape(&kept.map(|(_, extent)| extent).collect::<Vec<_>>()))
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
        self.then(|_| Ok(self.like(value).broadcast(&self.dims()?)))
    }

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
            let least = is_forward.select(0, -1);
            let most = is_forward.select(extent, extent - 1);
            let clamped =
                |bound: Self| bound.less(0).select((bound + extent).max(least), bound.min(most));
            let start = start.map_or(is_forward.select(least, most), clamped);
            let stop = stop.map_or(is_forward.select(most, least), clamped);
            let distance = is_forward.select(stop - start, start - stop).max(0);
            let limit = crate::limits::MAX_EXTENT;
            let step = step.clamp(-limit, limit);
            Ok(self.slice(axis, start, distance.ceil_div(is_forward.select(step, -step)), step))
        })
    }

    pub fn reverse(self, axis: usize) -> Self {
        self.slice(axis, self.dim(axis) - 1, self.dim(axis), -1)
    }

    /// Consecutive slices, whose sizes must add up to the extent.
    pub fn split(self, axis: usize, sizes: &[Self]) -> Result<Vec<Self>> {
        let b = self.builder();
        let extent = self.dim(axis);
        let total = sizes.iter().fold(b.index(0), |total, &size| total + size);
        b.check(
            total.equal(extent),
            "the parts add up to {}, but the extent to split is {}",
            &[total, extent],
        )?;
        let part = |start: &mut Self, &size: &Self| {
            Some(self.slice(axis, std::mem::replace(start, *start + size), size, 1))
        };
        Ok(sizes.iter().scan(b.index(0), part).collect())
    }

    pub fn tile(self, repeats: &[Self]) -> Self {
        self.view(Op::Tile, repeats)
    }

    /// Adds `(low, high)` elements to each axis; a negative amount removes elements.
    pub fn pad(self, fill: impl Operand<'b>, amounts: &[(Self, Self)]) -> Self {
        let added = amounts.iter().flat_map(|&(low, high)| [low.max(0), high.max(0)]);
        let padded =
            self.view(Op::Pad, &[self.like(fill)].into_iter().chain(added).collect::<Vec<_>>());
        amounts.iter().enumerate().fold(padded, |x, (axis, &(low, high))| {
            x.slice(axis, -low.min(0), x.dim(axis) + low.min(0) + high.min(0), 1)
        })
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
            b.check(
                are_positive,
                "a window's size {}, stride {} and dilation {} must be positive",
                &[size, stride, dilation],
            )?;
            Ok(self.view(
                Op::Window { axis },
                &[self.dim(axis).window_count(size, stride, dilation), size, stride, dilation],
            ))
        })
    }
}
