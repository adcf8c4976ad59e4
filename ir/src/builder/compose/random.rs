//! Random tensors. One draw of `core.random` starts a SplitMix64 stream, whose elements are
//! computed independently.

use std::f64::consts::TAU;

use crate::builder::{Builder, Val};
use crate::{ElementType, Op};

/// Where a random tensor's stream starts.
#[derive(Clone, Copy)]
pub enum Entropy<'b> {
    /// At a draw of its own, with this seed if there is one.
    Fresh(Option<i64>),
    /// At the result of a `core.random` that other tensors start from too.
    Shared(Val<'b>),
}

impl From<Option<i64>> for Entropy<'_> {
    fn from(seed: Option<i64>) -> Self {
        Self::Fresh(seed)
    }
}

impl Builder {
    /// Floats that are uniform in [0, 1): multiples of the type's precision, so that none rounds up
    /// to 1.
    pub fn uniform<'b>(
        &'b self,
        element: ElementType,
        shape: &[Val<'b>],
        entropy: impl Into<Entropy<'b>>,
    ) -> Val<'b> {
        let (digits, carrier) = match element {
            ElementType::F64 => (53, ElementType::I64),
            ElementType::F32 => (24, ElementType::I32),
            ElementType::F16 => (11, ElementType::I32),
            _ => (8, ElementType::I32),
        };
        let whole = (self.random_bits(shape, entropy) >> (64 - digits)).cast(carrier);
        (whole.cast(element.compute_type()) * 0.5f64.powi(digits)).cast(element)
    }

    /// Floats of mean 0 and variance 1, by Box and Muller's transform.
    pub fn normal<'b>(
        &'b self,
        element: ElementType,
        shape: &[Val<'b>],
        entropy: impl Into<Entropy<'b>>,
    ) -> Val<'b> {
        let of_radius = entropy.into();
        let of_angle = match of_radius {
            Entropy::Fresh(_) => of_radius,
            Entropy::Shared(start) => Entropy::Shared(!start),
        };
        let draw = |entropy| self.uniform(element.compute_type(), shape, entropy);
        (((1.0 - draw(of_radius)).log() * -2.0).sqrt() * (draw(of_angle) * TAU).cos()).cast(element)
    }

    /// A `ui64` tensor of uniform bits.
    pub fn random_bits<'b>(
        &'b self,
        shape: &[Val<'b>],
        entropy: impl Into<Entropy<'b>>,
    ) -> Val<'b> {
        let counters = self.iota(self.product(shape)).cast(ElementType::U64).reshape(shape);
        let start = match entropy.into() {
            Entropy::Fresh(seed) => self.op(Op::Random { seed }, &[]),
            Entropy::Shared(start) => start,
        };
        let state = counters * 0x9e37_79b9_7f4a_7c15u64 + start;
        let state = (state ^ (state >> 30)) * 0xbf58_476d_1ce4_e5b9u64;
        let state = (state ^ (state >> 27)) * 0x94d0_49bb_1331_11ebu64;
        state ^ (state >> 31)
    }
}
