//! `exp` and `expm1`, and the reduction of the argument that other functions share with them.

use std::f64::consts::{LN_2, LOG2_E};

use tenon_ir::ElementType;
use tenon_ir::ops::loops::WideIsa;
use tenon_runtime::math::fits;

use super::expression::Expr;

/// A power of two that is scaled by two to this is a normal number, even for the least subnormal
/// `f32`.
pub(super) const OFFSET: u64 = 32;

/// What the formulas need to know of `f32` or `f64`.
pub(super) struct Format {
    pub fraction_bits: u64,
    pub exponent_bias: u64,
    /// Cody and Waite's parts. The first is short enough for its product with an exponent to be
    /// exact.
    pub ln_2: [f64; 2],
    /// About `ln 2` times twice the bias of an exponent. Well before it, `exp` is infinite or zero.
    /// At its negative, both factors of [`Reduced::scale`] are zero. That is for masked scores, which
    /// get there all the time: to multiply numbers until they underflow would be slow.
    exp_limit: f64,
    /// Below the first, `expm1` is -1. At the second it has just overflowed.
    expm1_range: [f64; 2],
    /// The degree from which on Taylor's series of `exp` is exact to rounding, up to `ln 2 / 2`.
    taylor_degree: usize,
}

const SINGLE: Format = Format {
    fraction_bits: 23,
    exponent_bias: 127,
    ln_2: [fits::LN_2_PARTS[0] as f64, fits::LN_2_PARTS[1] as f64],
    exp_limit: 176.0,
    expm1_range: [-20.0, 89.0],
    taylor_degree: 7,
};

const DOUBLE: Format = Format {
    fraction_bits: 52,
    exponent_bias: 1023,
    ln_2: [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10],
    exp_limit: 1418.0,
    expm1_range: [-40.0, 710.0],
    taylor_degree: 13,
};

impl Format {
    pub fn of(x: Expr) -> Self {
        if x.element == ElementType::F32 { SINGLE } else { DOUBLE }
    }

    /// The last bit of the exponent, as a number.
    pub fn exponent_unit(&self) -> f64 {
        (1_u64 << self.fraction_bits) as f64
    }

    /// `1 / k!`, for each `k` up to the degree.
    fn taylor_series(&self) -> Vec<f64> {
        let mut factorial = 1.0;
        let mut terms = vec![1.0];
        for k in 1..=self.taylor_degree {
            factorial *= k as f64;
            terms.push(1.0 / factorial);
        }
        terms
    }
}

/// An argument as `n ln 2 + r`, where `n` is whole and `r` is at most `ln 2 / 2` in magnitude.
#[derive(Clone, Copy)]
pub(super) struct Reduced<'a> {
    pub r: Expr<'a>,
    n: Expr<'a>,
    /// A float whose low bits are `n` plus twice the bias of an exponent.
    biased: Expr<'a>,
}

impl<'a> Reduced<'a> {
    /// `x` must be within the format's limit.
    pub fn of(x: Expr<'a>) -> Self {
        Self::with_bias(x, 2 * Format::of(x).exponent_bias)
    }

    /// Gives `r`, and `2^(n + OFFSET)`, which takes a single shift. That must not overflow. Where it
    /// would underflow, it is zero.
    pub fn with_power(x: Expr<'a>) -> [Expr<'a>; 2] {
        let format = Format::of(x);
        let bias = format.exponent_bias + OFFSET;
        let reduced = Self::with_bias(x.at_least(-LN_2 * bias as f64), bias);
        [reduced.r, (reduced.biased.to_bits() << format.fraction_bits).bitcast(x.element)]
    }

    fn with_bias(x: Expr<'a>, bias: u64) -> Self {
        let format = Format::of(x);
        // Adding this rounds a small number to an integer, which is left in the low bits of the
        // sum.
        let rounder = 1.5 * format.exponent_unit() + bias as f64;
        let biased = x.mul_add(LOG2_E, rounder);
        let n = biased - rounder;
        let [high, low] = format.ln_2;
        let r = n.mul_add(-low, n.mul_add(-high, x));
        Self { r, n, biased }
    }

    /// `y 2^n`, which may be subnormal or infinite.
    pub fn scale(self, y: Expr<'a>) -> Expr<'a> {
        if y.isa() == WideIsa::Avx512 {
            return y.ldexp(self.n);
        }
        // It takes two factors to get that far. The low bits are the sum of their biased exponents,
        // and one bit less of a shift halves that.
        let Format { fraction_bits, exponent_bias, .. } = Format::of(y);
        let both = self.biased.to_bits();
        let exponent_mask = (2 * exponent_bias + 1) << fraction_bits;
        let first = (both << (fraction_bits - 1)) & exponent_mask;
        let second = (both << fraction_bits) - first;
        y * first.bitcast(y.element) * second.bitcast(y.element)
    }

    /// `2^(n - 1)`, which must be a normal number.
    fn half_power(self) -> Expr<'a> {
        let Format { fraction_bits, exponent_bias, .. } = Format::of(self.n);
        let exponent = self.biased.to_bits() - (exponent_bias + 1);
        (exponent << fraction_bits).bitcast(self.n.element)
    }
}

pub(super) fn exp(x: Expr) -> Expr {
    let limit = Format::of(x).exp_limit;
    let reduced = Reduced::of(x.at_most(limit).at_least(-limit));
    let near_one = if x.element == ElementType::F32 {
        reduced.r.polynomial(&fits::EXP)
    } else {
        reduced.r.polynomial(&DOUBLE.taylor_series())
    };
    reduced.scale(near_one)
}

/// As [`exp`], with the same bits, for an `x` that is not positive. The power is made too large by so
/// much that it is normal even for a subnormal result, and the polynomial too small by as much.
pub(super) fn exp_of_negative(x: Expr) -> Expr {
    if x.element != ElementType::F32 || x.isa() == WideIsa::Avx512 {
        return exp(x);
    }
    let [r, power] = Reduced::with_power(x);
    r.polynomial(&fits::EXP.map(|coefficient| coefficient / (1_u64 << OFFSET) as f32)) * power
}

/// `2^n expm1(r) + (2^n - 1)`, in which nothing cancels.
pub(super) fn expm1(x: Expr) -> Expr {
    let format = Format::of(x);
    let [least, most] = format.expm1_range;
    let reduced = Reduced::of(x.at_most(most).at_least(least));
    let r = reduced.r;
    let near_zero = (r * r).mul_add(r.polynomial(&format.taylor_series()[2..]), r);
    // The whole power would overflow a little before the result does.
    let half_power = reduced.half_power();
    let half = half_power.mul_add(near_zero, half_power - 0.5);
    // Halving would cost a subnormal its last bit, and the sum a zero its sign.
    let is_tiny = x.abs().is_less(0.25 / format.exponent_unit());
    is_tiny.select(x, half + half)
}
