//! `log` and `log1p`.
//!
//! A positive number is split as `m 2^e`, with `m` within a factor of √2 of one. Subtracting the
//! bits of `1 / √2` does that: it borrows from the exponent exactly where the mantissa is below √2.

use std::{f32, f64};

use tenon_ir::ElementType::{F32, F64, I32};
use tenon_runtime::math::fits;

use super::exponential::Format;
use super::expression::Expr;

/// The terms of the series of `atanh` that make it exact to the rounding of an `f64`.
const ATANH_TERMS: usize = 10;

pub(super) fn log(x: Expr) -> Expr {
    // A subnormal is scaled into the normal range, and its exponent corrected.
    let format = Format::of(x);
    let least_normal = 2.0_f64.powi(1 - format.exponent_bias as i32);
    let is_subnormal = x.is_less(least_normal);
    let normal = is_subnormal.select(x * format.exponent_unit(), x);
    log_of_normal(normal, |exponent, unit| {
        let unscaled = exponent - format.fraction_bits as f64 * unit;
        // The mantissa is always finite, so what the exponent is made here comes out at the end.
        with_special_cases(x, is_subnormal.select(unscaled, exponent))
    })
}

/// As [`log`], of NaN or of a positive number that is not subnormal.
pub(super) fn log_of_positive(x: Expr) -> Expr {
    // The difference is an infinity or NaN if `x` is, and otherwise below the exponent.
    let largest = if x.element == F32 { f32::MAX.into() } else { f64::MAX };
    log_of_normal(x, |exponent, _| (x - largest).at_least(exponent))
}

pub(super) fn log1p(x: Expr) -> Expr {
    // What rounding the sum has lost comes back in, by the derivative.
    let sum = x + 1.0;
    let lost = x - (sum - 1.0);
    let logarithm =
        with_special_cases(sum, log_of_normal(sum, |exponent, _| exponent) + lost / sum);
    x.is_equal(0.0).select(x, logarithm)
}

/// The logarithm of `x` where that is infinite or NaN, and elsewhere `ordinary`.
fn with_special_cases<'a>(x: Expr<'a>, ordinary: Expr<'a>) -> Expr<'a> {
    let of_positive = x.is_less(f64::INFINITY).select(ordinary, x);
    let of_others = x.is_equal(0.0).select(x.constant(f64::NEG_INFINITY), f64::NAN);
    x.is_greater(0.0).select(of_positive, of_others)
}

/// `adjust` may change the exponent, which it is given with the value of its unit.
fn log_of_normal<'a>(x: Expr<'a>, adjust: impl FnOnce(Expr<'a>, f64) -> Expr<'a>) -> Expr<'a> {
    if x.element == F32 {
        let unit = Format::of(x).exponent_unit();
        let (mantissa, exponent) = split_single(x);
        let exponent = adjust(exponent, unit);
        exponent.mul_add(f64::from(f32::consts::LN_2) / unit, log_of_single(mantissa))
    } else {
        let (mantissa, exponent) = split_double(x);
        log_of_double(mantissa, adjust(exponent, 1.0))
    }
}

/// Gives `m`, and `e` times [`Format::exponent_unit`].
fn split_single(x: Expr) -> (Expr, Expr) {
    let bits = x.to_bits();
    let threshold = u64::from(f32::consts::FRAC_1_SQRT_2.to_bits());
    let exponent = (bits - threshold) & (u64::MAX << Format::of(x).fraction_bits);
    ((bits - exponent).bitcast(F32), exponent.bitcast(I32).cast(F32))
}

fn log_of_single(mantissa: Expr) -> Expr {
    let f = mantissa - 1.0;
    // One chain needs fewer registers than the pairs would, so more vectors run side by side.
    let series = f.polynomial(fits::LOG.as_flattened());
    (f * f).mul_add(series, f)
}

/// Gives `m` and `e`.
fn split_double(x: Expr) -> (Expr, Expr) {
    let format = Format::of(x);
    let threshold = f64::consts::FRAC_1_SQRT_2.to_bits();
    let shifted = x.to_bits() + (1.0_f64.to_bits() - threshold);
    let mantissa = (shifted & ((1_u64 << format.fraction_bits) - 1)) + threshold;
    // AVX2 cannot convert 64-bit integers, but the low bits of this float count in ones.
    let unit = format.exponent_unit();
    let biased = ((shifted >> format.fraction_bits) | unit.to_bits()).bitcast(F64);
    (mantissa.bitcast(F64), biased - (unit + format.exponent_bias as f64))
}

/// `log(1 + f)` is `2 atanh(s)`, where `s = f / (2 + f)`. Its first term `2s` is written as
/// `f - s f`, so that only a small part carries the error of the division.
fn log_of_double<'a>(mantissa: Expr<'a>, exponent: Expr<'a>) -> Expr<'a> {
    let f = mantissa - 1.0;
    let s = f / (f + 2.0);
    let square = s * s;
    let series: [f64; ATANH_TERMS] = std::array::from_fn(|k| 2.0 / (2 * k + 3) as f64);
    let [high, low] = Format::of(f).ln_2;
    let small = s.mul_add(square * square.polynomial(&series) - f, exponent * low);
    exponent.mul_add(high, f + small)
}
