//! How a tensor lies in a cache.
//!
//! Between two changes, models transpose their state, add or drop unit axes, and take a stacked one
//! apart. Each such tensor is a *window* on the cache.

use tenon_ir::build::{Result, Val};

use crate::indexing::is_unit;

#[derive(Clone)]
pub(super) struct Window {
    /// For each axis of the tensor, the axis of the cache that it runs along. Only a unit axis may
    /// have none, in the tensor or in the cache.
    pub axes: Vec<Option<usize>>,
    /// That of the cache.
    pub rank: usize,
    /// `None` if it shows the whole cache.
    pub part: Option<Part>,
}

/// One of the tensors that a stacked state consists of, such as its keys or its values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Part {
    pub axis: usize,
    pub start: i64,
    pub size: i64,
}

impl Window {
    pub(super) fn whole(rank: usize) -> Self {
        Self { axes: (0..rank).map(Some).collect(), rank, part: None }
    }

    pub(super) fn transposed(&self, perm: &[usize]) -> Self {
        Self { axes: perm.iter().map(|&axis| self.axes[axis]).collect(), ..*self }
    }

    /// `None` unless the two shapes differ only in unit axes.
    pub(super) fn reshaped<'b>(&self, from: &[Val<'b>], to: &[Val<'b>]) -> Option<Self> {
        // Axes are paired from the end, as lowerings add their own in front.
        let mut axes = vec![None; to.len()];
        let mut old = from.iter().copied().zip(&self.axes).rev().peekable();
        for (axis, &extent) in to.iter().enumerate().rev() {
            if is_unit(extent) {
                axes[axis] = old.next_if(|&(old, _)| is_unit(old)).and_then(|(_, &along)| along);
            } else {
                let (old_extent, &along) = old.find(|&(old, _)| !is_unit(old))?;
                if old_extent != extent {
                    return None;
                }
                axes[axis] = along;
            }
        }
        old.all(|(extent, _)| is_unit(extent)).then_some(Self { axes, ..*self })
    }

    /// The axis of the tensor that runs along this one of the cache.
    pub(super) fn axis_along(&self, cache_axis: usize) -> Option<usize> {
        self.axes.iter().position(|&along| along == Some(cache_axis))
    }

    /// The extent along an axis of the cache of a tensor that lies in this way.
    pub(super) fn extent_along<'b>(&self, tensor: Val<'b>, cache_axis: usize) -> Val<'b> {
        self.axis_along(cache_axis).map_or(tensor.builder().index(1), |axis| tensor.dim(axis))
    }

    /// The tensor, as a view of all the elements of the cache.
    pub(super) fn view<'b>(&self, mut cache: Val<'b>) -> Val<'b> {
        if let Some(Part { axis, start, size }) = self.part {
            cache = cache.slice(axis, start, size, 1);
        }
        let one = cache.builder().index(1);
        let sizes: Vec<_> =
            self.axes.iter().map(|along| along.map_or(one, |axis| cache.dim(axis))).collect();
        let mut perm: Vec<_> = (0..self.rank).collect();
        perm.sort_by_key(|&axis| self.axis_along(axis));
        cache.transpose(&perm).reshape(&sizes)
    }

    /// A tensor that lies in this way, with the axes of the cache.
    pub(super) fn to_block<'b>(&self, tensor: Val<'b>) -> Result<Val<'b>> {
        let sizes: Vec<_> = (0..self.rank).map(|axis| self.extent_along(tensor, axis)).collect();
        let mut perm: Vec<_> = (0..tensor.rank()?).collect();
        perm.sort_by_key(|&axis| self.axes[axis]);
        Ok(tensor.transpose(&perm).reshape(&sizes))
    }
}
