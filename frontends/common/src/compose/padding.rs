//! Padding with a tensor's own elements. It is a view, unless it is longer than the axis that it
//! repeats.

use tenon_ir::build::{Result, Val};
use tenon_ir::ensure;
use tenon_ir::limits::MAX_EXTENT;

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
        match self {
            Self::Edge => positions.clamp(0, extent - 1),
            Self::Reflect => mirrored(positions, extent * 2 - 2, extent * 2 - 2),
            Self::Symmetric => mirrored(positions, extent * 2, extent * 2 - 1),
            Self::Wrap => positions.floor_mod(extent.max(1)),
        }
    }
}

/// Positions within a period, where each stands for the nearer of itself and `mirror` less itself.
fn mirrored<'b>(positions: Val<'b>, period: Val<'b>, mirror: Val<'b>) -> Val<'b> {
    let phase = positions.floor_mod(period.max(1));
    phase.min(mirror - phase)
}

pub trait Padding: Sized {
    /// Adds `(low, high)` elements to each axis. A negative amount removes elements first.
    fn pad_from(self, border: Border, amounts: &[(Self, Self)]) -> Self;
}

impl Padding for Val<'_> {
    fn pad_from(self, border: Border, amounts: &[(Self, Self)]) -> Self {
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

            let mut x = self;
            for (axis, &(low, high)) in amounts.iter().enumerate() {
                let start = -low.min(0);
                let size = x.dim(axis) + low.min(0) + high.min(0);
                let cropped = x.slice(axis, start, size, 1);
                x = extend(cropped, border, axis, low.max(0), high.max(0))?;
            }
            Ok(x)
        })
    }
}

/// How to read the two margins of an axis as slices of it.
struct Margins<'b> {
    /// Whether both are short enough for that.
    are_slices: Val<'b>,
    low_start: Val<'b>,
    high_start: Val<'b>,
    step: i64,
}

impl<'b> Margins<'b> {
    fn new(border: Border, extent: Val<'b>, low: Val<'b>, high: Val<'b>) -> Self {
        let b = extent.builder();
        let longer = low.max(high);
        match border {
            Border::Edge => Self {
                are_slices: b.boolean(true),
                low_start: b.index(0),
                high_start: extent - 1,
                step: 0,
            },
            Border::Reflect => Self {
                are_slices: longer.less(extent),
                low_start: low,
                high_start: extent - 2,
                step: -1,
            },
            Border::Symmetric => Self {
                are_slices: longer.less_equal(extent),
                low_start: low - 1,
                high_start: extent - 1,
                step: -1,
            },
            Border::Wrap => Self {
                are_slices: longer.less_equal(extent),
                low_start: extent - low,
                high_start: b.index(0),
                step: 1,
            },
        }
    }
}

/// Pads one axis by amounts that are not negative.
fn extend<'b>(
    x: Val<'b>,
    border: Border,
    axis: usize,
    low: Val<'b>,
    high: Val<'b>,
) -> Result<Val<'b>> {
    if low.as_int() == Some(0) && high.as_int() == Some(0) {
        return Ok(x);
    }
    let b = x.builder();
    let extent = x.dim(axis);
    let margins = Margins::new(border, extent, low, high);
    let mut extents = x.dims()?;
    extents[axis] = extent + low + high;

    let padded = b.if_else(
        margins.are_slices,
        || {
            let before = x.slice(axis, margins.low_start, low, margins.step);
            let after = x.slice(axis, margins.high_start, high, margins.step);
            Ok(vec![b.concat(&[before, x, after], axis).reshape(&extents)])
        },
        || {
            let sources = border.fold(b.iota(extents[axis]) - low, extent);
            Ok(vec![x.take(axis, sources, false)])
        },
    )?;
    Ok(padded[0])
}
