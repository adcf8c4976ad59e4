//! Pooling: a reduction over a view of the padded windows, so that no window is ever copied.

use tenon_ir::build::{Error, Operand, Val};
use tenon_ir::{Elementwise, ensure};

/// How a window slides along one axis.
#[derive(Clone, Copy)]
pub struct Window<'b> {
    pub size: Val<'b>,
    pub stride: usize,
    pub dilation: usize,
    /// The padding before the first element.
    pub low: Val<'b>,
    /// The padding after the last element.
    pub high: Val<'b>,
}

impl<'b> Window<'b> {
    /// A window without padding.
    pub fn valid(size: Val<'b>, stride: usize, dilation: usize) -> Self {
        Self { size, stride, dilation, low: size.like(0), high: size.like(0) }
    }

    /// A window padded so that it fits `extent / stride` times, rounded up. An odd amount leaves
    /// one more at the end or, with `extra_low`, at the start.
    pub fn same(
        extent: Val<'b>,
        size: Val<'b>,
        stride: usize,
        dilation: usize,
        extra_low: bool,
    ) -> Self {
        let window = Self::valid(size, stride, dilation);
        let last_start = (extent.ceil_div(stride) - 1) * stride;
        let total = (last_start + window.span() - extent).max(0);
        let low = if extra_low { total - total / 2 } else { total / 2 };
        Self { low, high: total - low, ..window }
    }

    /// The distance from the first tap to just past the last.
    pub fn span(&self) -> Val<'b> {
        (self.size - 1) * self.dilation + 1
    }

    /// How many times the window fits into an extent, once that is padded.
    pub fn count(&self, extent: Val<'b>) -> Val<'b> {
        (extent + self.low + self.high).window_count(self.size, self.stride, self.dilation)
    }

    fn is_unpadded(&self) -> bool {
        self.low.as_int() == Some(0) && self.high.as_int() == Some(0)
    }
}

/// In each method, `windows` has one window for each axis from `first_axis` on.
pub trait Pooling<'b> {
    /// Pads the axes with `fill`, and replaces each by two: its windows, and their taps.
    fn patches(self, first_axis: usize, windows: &[Window<'b>], fill: impl Operand<'b>) -> Self;

    /// Combines the taps of each window. Padding has no effect on the result.
    fn pool(self, combine: Elementwise, first_axis: usize, windows: &[Window<'b>]) -> Self;

    /// The mean of each window, not counting its padding.
    fn average_pool(self, first_axis: usize, windows: &[Window<'b>]) -> Self;
}

impl<'b> Pooling<'b> for Val<'b> {
    fn patches(self, first_axis: usize, windows: &[Window<'b>], fill: impl Operand<'b>) -> Self {
        self.then(|b| {
            let rank = self.rank()?;
            ensure!(first_axis + windows.len() <= rank, "the windows do not fit {}", self.ty());
            let mut amounts = vec![(b.index(0), b.index(0)); rank];
            for (axis, window) in (first_axis..).zip(windows) {
                amounts[axis] = (window.low, window.high);
            }

            // From the last axis to the first, since splitting one renumbers those after it.
            let mut patches = self.pad(fill, &amounts);
            for (offset, window) in windows.iter().enumerate().rev() {
                let axis = first_axis + offset;
                patches = patches.windows(axis, window.size, window.stride, window.dilation);
            }
            Ok(patches)
        })
    }

    fn pool(self, combine: Elementwise, first_axis: usize, windows: &[Window<'b>]) -> Self {
        self.then(|_| {
            let identity = combine
                .identity(self.element()?)
                .ok_or_else(|| Error::invalid("the function cannot reduce"))?;
            let tap_axes: Vec<_> =
                (0..windows.len()).map(|offset| first_axis + 2 * offset + 1).collect();
            Ok(self.patches(first_axis, windows, identity).reduce(combine, &tap_axes, false))
        })
    }

    fn average_pool(self, first_axis: usize, windows: &[Window<'b>]) -> Self {
        self.then(|_| {
            let x = self.promoted();
            let rank = self.rank()?;
            // The number of taps that are not padding is a product of one count for each axis.
            let mut count = x.like(1);
            for (axis, window) in (first_axis..).zip(windows) {
                let taps = if window.is_unpadded() {
                    window.size.cast(x.element()?)
                } else {
                    let ones = x.like(1).broadcast(&[x.dim(axis)]);
                    ones.pool(Elementwise::Add, 0, &[*window]).along(axis, rank)
                };
                count = count * taps;
            }
            let sums = x.pool(Elementwise::Add, first_axis, windows);
            Ok((sums / count).cast(self.element()?))
        })
    }
}
