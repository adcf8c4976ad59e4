//! Interpolation along one axis. Positions and weights are computed once per output position, apart
//! from the data.

use tenon_ir::ElementType;
use tenon_ir::build::Val;

/// The weight of a sample, by its distance from the point that is wanted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Filter {
    Linear,
    /// Keys' cubic, with its coefficient `a`.
    Cubic(f64),
}

impl Filter {
    /// The distance from which on the weight is zero.
    pub fn radius(self) -> i64 {
        match self {
            Self::Linear => 1,
            Self::Cubic(_) => 2,
        }
    }

    pub fn weight(self, distance: Val) -> Val {
        let d = distance.abs();
        let Self::Cubic(a) = self else {
            return (1.0 - d).max(0);
        };
        let near = (d * (a + 2.0) - (a + 3.0)) * d * d + 1;
        let far = (((d - 5) * d + 8) * d - 4) * a;
        d.less_equal(1).select(near, d.less(2).select(far, 0))
    }
}

/// How [`Resample::resample`] weighs its samples.
#[derive(Clone, Copy)]
pub struct Kernel<'b> {
    pub filter: Filter,
    /// Against aliasing: the scalar in (0, 1] that distances are multiplied by, so that the filter
    /// reaches further.
    pub scale: Option<Val<'b>>,
    /// Whether positions beyond the ends have no weight. Otherwise they read the nearest element.
    pub excludes_outside: bool,
}

pub trait Resample<'b> {
    /// The values of a float tensor at a vector of `coordinates` along `axis`, where element `i`
    /// lies at `i`.
    fn resample(self, axis: usize, coordinates: Self, kernel: &Kernel<'b>) -> Self;
}

impl<'b> Resample<'b> for Val<'b> {
    fn resample(self, axis: usize, coordinates: Self, kernel: &Kernel<'b>) -> Self {
        self.then(|_| {
            let x = self.promoted();
            let rank = self.rank()?;
            let mut taps = kernel.taps(coordinates, self.dim(axis));
            taps.weights = taps.weights.cast(x.element()?);

            let sum = if kernel.scale.is_some() {
                // The number of taps depends on the scale, so they are an axis to sum over.
                let later_axes: Vec<_> = (2..rank + 1 - axis).collect();
                let weights = taps.weights.unsqueeze(&later_axes);
                (x.take(axis, taps.positions, false) * weights).sum(&[axis], false)
            } else {
                // A few taps are written out, which leaves an elementwise expression.
                let mut sum = taps.term(0, x, axis, rank);
                for tap in 1..2 * kernel.filter.radius() {
                    sum = sum + taps.term(tap, x, axis, rank);
                }
                sum
            };
            Ok(sum.cast(self.element()?))
        })
    }
}

/// The positions to read and their weights, with a row per tap and a column per coordinate.
struct Taps<'b> {
    positions: Val<'b>,
    weights: Val<'b>,
}

impl<'b> Taps<'b> {
    /// What one tap adds to the result.
    fn term(&self, tap: i64, x: Val<'b>, axis: usize, rank: usize) -> Val<'b> {
        let row = |table: Val<'b>| table.slice(0, tap, 1, 1).squeeze(&[0]);
        x.take(axis, row(self.positions), false) * row(self.weights).along(axis, rank)
    }
}

impl<'b> Kernel<'b> {
    fn taps(&self, coordinates: Val<'b>, extent: Val<'b>) -> Taps<'b> {
        let b = extent.builder();
        let radius = self.filter.radius();
        let reach = match self.scale {
            Some(scale) => (radius as f64 / scale).ceil().cast(ElementType::I64),
            None => b.index(radius),
        };
        let offsets = (b.iota(reach * 2) - reach + 1).unsqueeze(&[1]);
        let positions = coordinates.floor().cast(ElementType::I64) + offsets;
        let mut distances =
            coordinates.then(|_| Ok(positions.cast(coordinates.element()?) - coordinates));
        if let Some(scale) = self.scale {
            distances = distances * scale;
        }

        let mut weights = self.filter.weight(distances);
        if self.excludes_outside {
            let is_inside = positions.greater_equal(0) & positions.less(extent);
            weights = is_inside.select(weights, 0);
        }
        // Only the weights of a whole filter at its own width add up to 1 by themselves.
        if self.excludes_outside || self.scale.is_some() {
            let total = weights.sum(&[0], true);
            weights = weights / total.equal(0).select(1, total);
        }
        Taps { positions: positions.clamp(0, extent - 1), weights }
    }
}
