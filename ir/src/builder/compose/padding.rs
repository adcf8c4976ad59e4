//! Padding with a tensor's own elements. It is a view, unless it is longer than the axis that it
//! repeats.

use crate::builder::{Result, Val};
use crate::ensure;
use crate::limits::MAX_EXTENT;

/// What lies beyond the ends of the axis `a b c`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Border {
    /// `a a | a b c | c c`
    Edge,
    /// `c b | a b c | b a`
    Reflect,
    /// `b a | a b c | c b`
    Symmetric,
    /// `b c | a b c | a b`
    Wrap,
}

impl Border {
    /// The position within an extent that each position, however far outside, stands for.
    pub fn fold<'b>(self, positions: Val<'b>, extent: Val<'b>) -> Val<'b> {
        let mirrored = |period: Val<'b>, mirror: Val<'b>| {
            let phase = positions.floor_mod(period.max(1));
            phase.min(mirror - phase)
        };
        match self {
            Self::Edge => positions.clamp(0, extent - 1),
            Self::Reflect => mirrored(extent * 2 - 2, extent * 2 - 2),
            Self::Symmetric => mirrored(extent * 2, extent * 2 - 1),
            Self::Wrap => positions.floor_mod(extent.max(1)),
        }
    }
}

impl<'b> Val<'b> {
    /// Adds `(low, high)` elements to each axis. A negative amount removes elements first.
    pub fn pad_from(self, border: Border, amounts: &[(Self, Self)]) -> Self {
        self.then(|b| {
            ensure!(
                amounts.len() == self.rank()?,
                "needs a pair of amounts per axis of {}",
                self.ty()
            );
            // Within these bounds, no sum of an extent and two amounts wraps.
            for amount in amounts.iter().flat_map(|&(low, high)| [low, high]) {
                let is_in_range = amount.greater_equal(-MAX_EXTENT) & amount.less_equal(MAX_EXTENT);
                b.check(is_in_range, "an amount of padding is too large: {}", &[amount])?;
            }
            amounts.iter().enumerate().try_fold(self, |x, (axis, &(low, high))| {
                let cropped = x.slice(axis, -low.min(0), x.dim(axis) + low.min(0) + high.min(0), 1);
                cropped.extend(border, axis, low.max(0), high.max(0))
            })
        })
    }

    fn extend(self, border: Border, axis: usize, low: Self, high: Self) -> Result<Self> {
        if (low.as_int(), high.as_int()) == (Some(0), Some(0)) {
            return Ok(self);
        }
        let b = self.builder();
        let extent = self.dim(axis);
        let most = low.max(high);
        let (is_short, low_start, high_start, step) = match border {
            Border::Edge => (b.boolean(true), b.index(0), extent - 1, 0),
            Border::Reflect => (most.less(extent), low, extent - 2, -1),
            Border::Symmetric => (most.less_equal(extent), low - 1, extent - 1, -1),
            Border::Wrap => (most.less_equal(extent), extent - low, b.index(0), 1),
        };
        let mut extents = self.dims()?;
        extents[axis] = extent + low + high;
        let joined = || {
            let parts = [
                self.slice(axis, low_start, low, step),
                self,
                self.slice(axis, high_start, high, step),
            ];
            Ok(vec![b.concat(&parts, axis).reshape(&extents)])
        };
        let gathered =
            || Ok(vec![self.take(axis, border.fold(b.iota(extents[axis]) - low, extent), false)]);
        Ok(b.if_else(is_short, joined, gathered)?[0])
    }
}
