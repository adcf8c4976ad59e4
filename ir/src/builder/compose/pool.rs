//! Pooling: a reduction over a view of the padded windows, so that no window is ever copied.

use crate::Elementwise;
use crate::builder::{Error, Operand, Val};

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
        let total = ((extent.ceil_div(stride) - 1) * stride + window.span() - extent).max(0);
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
}

impl<'b> Val<'b> {
    /// Pads the axes from `first_axis` on with `fill`, and replaces each by two: its windows, and
    /// their taps.
    pub fn patches(
        self,
        first_axis: usize,
        windows: &[Window<'b>],
        fill: impl Operand<'b>,
    ) -> Self {
        self.then(|b| {
            let mut amounts = vec![(b.index(0), b.index(0)); self.rank()?];
            let slots = amounts.get_mut(first_axis..first_axis + windows.len());
            let slots = slots
                .ok_or_else(|| Error::invalid(format!("the windows do not fit {}", self.ty())))?;
            slots
                .iter_mut()
                .zip(windows)
                .for_each(|(slot, window)| *slot = (window.low, window.high));
            Ok(windows.iter().enumerate().rev().fold(
                self.pad(fill, &amounts),
                |x, (axis, window)| {
                    x.windows(first_axis + axis, window.size, window.stride, window.dilation)
                },
            ))
        })
    }

    /// Combines each window of the axes from `first_axis` on. Padding has no effect on the result.
    pub fn pool(self, combine: Elementwise, first_axis: usize, windows: &[Window<'b>]) -> Self {
        self.then(|_| {
            let fill = combine
                .identity(self.element()?)
                .ok_or_else(|| Error::invalid("the function cannot reduce"))?;
            let taps: Vec<_> = (0..windows.len()).map(|axis| first_axis + 2 * axis + 1).collect();
            Ok(self.patches(first_axis, windows, fill).reduce(combine, &taps, false))
        })
    }

    /// The mean of each window, not counting its padding.
    pub fn average_pool(self, first_axis: usize, windows: &[Window<'b>]) -> Self {
        self.then(|_| {
            let x = self.promoted();
            let rank = self.rank()?;
            let mut count = x.like(1);
            for (axis, window) in (first_axis..).zip(windows) {
                let taps = match (window.low.as_int(), window.high.as_int()) {
                    (Some(0), Some(0)) => window.size.cast(x.element()?),
                    _ => x
                        .like(1)
                        .broadcast(&[x.dim(axis)])
                        .pool(Elementwise::Add, 0, &[*window])
                        .along(axis, rank),
                };
                count = count * taps;
            }
            Ok((x.pool(Elementwise::Add, first_axis, windows) / count).cast(self.element()?))
        })
    }
}
