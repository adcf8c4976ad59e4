//! Interpolation along one axis. Positions and weights are computed once per output position, apart
//! from the data.

use crate::ElementType;
use crate::builder::Val;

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
        if self == Self::Linear { 1 } else { 2 }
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

/// How [`Val::resample`] weighs its samples.
#[derive(Clone, Copy)]
pub struct Kernel<'b> {
    pub filter: Filter,
    /// Against aliasing: the scalar in (0, 1] that distances are multiplied by, so that the filter
    /// reaches further.
    pub scale: Option<Val<'b>>,
    /// Whether positions beyond the ends have no weight. Otherwise they read the nearest element.
    pub excludes_outside: bool,
}

impl<'b> Val<'b> {
    /// The values of a float tensor at a vector of `coordinates` along `axis`, where element `i`
    /// lies at `i`.
    pub fn resample(self, axis: usize, coordinates: Self, kernel: &Kernel<'b>) -> Self {
        self.then(|_| {
            let x = self.promoted();
            let rank = self.rank()?;
            let (positions, weights) = kernel.taps(coordinates, self.dim(axis));
            let weights = weights.cast(x.element()?);
            let tap = |tap: i64| {
                let row = |table: Self| table.slice(0, tap, 1, 1).squeeze(&[0]);
                x.take(axis, row(positions), false) * row(weights).along(axis, rank)
            };
            let sum = match kernel.scale {
                None => (1..2 * kernel.filter.radius()).fold(tap(0), |sum, next| sum + tap(next)),
                Some(_) => {
                    let weights = weights.unsqueeze(&(2..rank + 1 - axis).collect::<Vec<_>>());
                    (x.take(axis, positions, false) * weights).sum(&[axis], false)
                }
            };
            Ok(sum.cast(self.element()?))
        })
    }
}

impl<'b> Kernel<'b> {
    /// The positions to read and their weights, with a row per tap and a column per coordinate.
    fn taps(&self, coordinates: Val<'b>, extent: Val<'b>) -> (Val<'b>, Val<'b>) {
        let b = extent.builder();
        let radius = self.filter.radius();
        let reach = self
            .scale
            .map_or(b.index(radius), |scale| (radius as f64 / scale).ceil().cast(ElementType::I64));
        let offsets = (b.iota(reach * 2) - reach + 1).unsqueeze(&[1]);
        let positions = coordinates.floor().cast(ElementType::I64) + offsets;
        let distances =
            coordinates.then(|_| Ok(positions.cast(coordinates.element()?) - coordinates));
        let mut weights =
            self.filter.weight(self.scale.map_or(distances, |scale| distances * scale));
        if self.excludes_outside {
            weights = (positions.greater_equal(0) & positions.less(extent)).select(weights, 0);
        }
        if self.excludes_outside || self.scale.is_some() {
            let total = weights.sum(&[0], true);
            weights = weights / total.equal(0).select(1, total);
        }
        (positions.clamp(0, extent - 1), weights)
    }
}
