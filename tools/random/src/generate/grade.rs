//! How far two correct evaluations of a float may differ.
//!
//! Sums and products of small whole numbers are exact in any order and with any contraction, so
//! most values may not differ at all. Only those go into comparisons and conversions, where a
//! rounding error would grow without bound.

/// What one operation on `f32` may be off by, relative to its result: a few units in the last
/// place.
pub(super) const ROUNDING: f64 = 4.0 * f32::EPSILON as f64;
/// Whole numbers up to this are exact as `f32`.
const EXACT: f64 = (1 << 24) as f64;

#[derive(Clone, Copy)]
pub(super) struct Grade {
    /// The greatest magnitude of a finite element.
    pub bound: f64,
    /// The greatest error. Where it is 0, the finite elements are whole numbers.
    pub error: f64,
    pub is_finite: bool,
}

impl Grade {
    /// Stands for any integer: they wrap, and are always exact.
    pub const INTEGER: Self = Self::whole(0.0);

    pub const fn whole(bound: f64) -> Self {
        Self { bound, error: 0.0, is_finite: true }
    }

    pub fn is_exact(self) -> bool {
        self.error == 0.0
    }

    /// Holds for the elements of both.
    pub fn or(self, other: Self) -> Self {
        let is_finite = self.is_finite && other.is_finite;
        Self { bound: self.bound.max(other.bound), error: self.error.max(other.error), is_finite }
    }

    pub fn plus(self, other: Self) -> Self {
        Self { bound: self.bound + other.bound, error: self.error + other.error, ..self.or(other) }
            .rounded(1.0)
    }

    pub fn times(self, other: Self) -> Self {
        // Next to an infinity, the sign of a tiny error decides the result.
        let is_open = |a: Self, b: Self| !a.is_exact() && !b.is_finite;
        let error = if is_open(self, other) || is_open(other, self) {
            f64::MAX
        } else {
            self.error * other.bound.max(1.0) + other.error * self.bound.max(1.0)
        };
        Self { bound: self.bound * other.bound, error, ..self.or(other) }.rounded(1.0)
    }

    pub fn summed(self, terms: usize) -> Self {
        let terms = terms.max(1) as f64;
        Self { bound: self.bound * terms, error: self.error * terms, ..self }.rounded(terms.sqrt())
    }

    /// After a function that has at most this slope and magnitude.
    pub fn through(self, slope: f64, bound: f64) -> Self {
        Self { bound, error: self.error * slope + bound.max(1.0) * ROUNDING, ..self }
    }

    fn rounded(self, times: f64) -> Self {
        let is_exact = self.is_exact() && self.bound <= EXACT;
        if is_exact {
            self
        } else {
            Self { error: self.error + self.bound * ROUNDING * times, ..self }
        }
    }
}
