//! The `f32` functions, one vector at a time. No lane's result depends on another lane.
//!
//! The coefficients here are of the same kind as those in [`fits`].

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_PI, FRAC_PI_2, LN_2, LOG2_E};
use std::hint::cold_path;

use super::fits::{self, Rational};
use crate::simd::{Doubles, Floats, Isa, Mask, Operand, Real, Words};

/// Adding this to a small number rounds it to an integer, which is left in the low bits of the sum.
const ROUNDER: f32 = 12_582_912.0;
const SIGN: u32 = 1 << 31;
const FRACTION_BITS: u32 = 23;
const EXPONENT_MASK: u32 = 0xff << FRACTION_BITS;
const EXPONENT_BIAS: u8 = 127;

/// By Horner's rule.
#[inline(always)]
fn polynomial<V: Real, const N: usize>(x: V, coefficients: [V::Element; N]) -> V {
    let mut sum = coefficients[N - 1].to_vector(x);
    for index in (0..N - 1).rev() {
        sum = sum.mul_add(x, coefficients[index]);
    }
    sum
}

/// The larger of the two, or NaN if `x` is: x86 gives its second operand then, and Arm gives NaN
/// for either.
#[inline(always)]
fn at_least<S: Isa>(x: Floats<S>, bound: f32) -> Floats<S> {
    Floats::splat(x.simd(), bound).max(x)
}

/// The smaller of the two, or NaN if `x` is.
#[inline(always)]
fn at_most<S: Isa>(x: Floats<S>, bound: f32) -> Floats<S> {
    Floats::splat(x.simd(), bound).min(x)
}

/// Computes the lanes in `mask` again, one at a time, as `exact(x, y)`.
#[inline(always)]
fn recompute_lanes<S: Isa>(
    result: Floats<S>,
    mask: Mask<S>,
    x: Floats<S>,
    y: Floats<S>,
    exact: fn(f64, f64) -> f64,
) -> Floats<S> {
    if !mask.any() {
        return result;
    }
    let mut results = result.to_array();
    let is_set = mask.select(1.0, 0.0).to_array();
    recompute_in_memory(&mut results, &is_set, &x.to_array(), &y.to_array(), exact);
    Floats::from_slice(x.simd(), &results)
}

/// Out of line, so that its calls do not make the vector loop spill its registers.
#[cold]
#[inline(never)]
fn recompute_in_memory(
    results: &mut [f32],
    is_set: &[f32],
    x: &[f32],
    y: &[f32],
    exact: fn(f64, f64) -> f64,
) {
    for (lane, result) in results.iter_mut().enumerate() {
        if is_set[lane] != 0.0 {
            *result = exact(x[lane].into(), y[lane].into()) as f32;
        }
    }
}

/// Splits `x`, within 170 of zero, as `n ln 2 + r`. Gives `r`, and a word whose low bits are
/// `n + bias`.
#[inline(always)]
fn reduce_by_ln_2<S: Isa>(x: Floats<S>, bias: u8) -> (Floats<S>, Words<S>) {
    let [high, low] = fits::LN_2_PARTS;
    let biased_rounder = ROUNDER + f32::from(bias);
    let rounded = x.mul_add(LOG2_E, biased_rounder);
    let n = rounded - biased_rounder;
    let r = n.mul_add(-low, n.mul_add(-high, x));
    (r, rounded.to_bits())
}

/// `x 2^n`, in two steps so that it reaches the subnormals and infinity.
#[inline(always)]
fn scale_by_power_of_two<S: Isa>(x: Floats<S>, n: Words<S>) -> Floats<S> {
    // The sum of two biased exponents. One bit less of a shift halves it.
    let both = n + 2 * u32::from(EXPONENT_BIAS);
    let first = (both << (FRACTION_BITS - 1)) & EXPONENT_MASK;
    let second = (both << FRACTION_BITS) - first;
    x * Floats::from_bits(first) * Floats::from_bits(second)
}

/// [`exp_factors`] holds up to this.
const MAX_FAST_EXP: f32 = 66.0;

/// Two numbers whose product is `exp(x)`.
///
/// The second is a power of two, 2^32 too large so that subnormal results need no second step. For
/// masked scores, which underflow all the time, it is zero: getting there by way of subnormal
/// numbers would be slow.
#[inline(always)]
fn exp_factors<S: Isa>(x: Floats<S>) -> (Floats<S>, Floats<S>) {
    const EXCESS: u8 = 32;
    const BIAS: u8 = EXPONENT_BIAS + EXCESS;
    // At the bound the biased exponent is 0, whose bits are those of zero.
    let bounded = at_least(x, -f32::from(BIAS) * LN_2);
    let (r, n) = reduce_by_ln_2(bounded, BIAS);
    let fraction = polynomial(r, fits::EXP.map(|term| term / (1_u64 << EXCESS) as f32));
    let power = Floats::from_bits(n << FRACTION_BITS);
    (fraction, power)
}

#[inline(always)]
pub(super) fn exp<S: Isa>(x: Floats<S>) -> Floats<S> {
    if !x.greater(MAX_FAST_EXP).any() {
        let (fraction, power) = exp_factors(x);
        return fraction * power;
    }
    cold_path();
    // Beyond this every result is infinite or zero.
    const LIMIT: f32 = 150.0;
    let (r, n) = reduce_by_ln_2(at_least(at_most(x, LIMIT), -LIMIT), 0);
    scale_by_power_of_two(polynomial(r, fits::EXP), n)
}

#[inline(always)]
pub(super) fn sigmoid<S: Isa>(x: Floats<S>) -> Floats<S> {
    // `exp(r)` is Padé's `(even + odd) / (even - odd)`, whose division merges with the sigmoid's
    // own.
    let (r, n) = reduce_by_ln_2(at_most(x, MAX_FAST_EXP), EXPONENT_BIAS);
    let square = r * r;
    let power = Floats::from_bits(n << FRACTION_BITS);
    let even = square.mul_add(12.0, 120.0);
    let odd_over_r = square + 60.0;
    let numerator = r.mul_add(odd_over_r, even) * power;
    let result = numerator / ((-r).mul_add(odd_over_r, even) + numerator);
    let is_tiny = x.less(-MAX_FAST_EXP);
    if !is_tiny.any() {
        return result;
    }
    cold_path();
    // There the denominator is one, and the power of two would have left its range.
    is_tiny.select(exp(x), result)
}

/// An odd rational function that is fitted up to `limit` and is one in magnitude beyond it.
#[inline(always)]
fn saturating_rational<S: Isa, const N: usize>(x: Floats<S>, fit: Rational<N, N>) -> Floats<S> {
    let Rational { limit, numerator, denominator } = fit;
    // The argument is clamped only in the square, so that the quotient goes on growing and passes
    // one.
    let square = at_most(x * x, limit * limit);
    let quotient = x * polynomial(square, numerator) / polynomial(square, denominator);
    at_most(at_least(quotient, -1.0), 1.0)
}

#[inline(always)]
pub(super) fn tanh<S: Isa>(x: Floats<S>) -> Floats<S> {
    saturating_rational(x, fits::TANH)
}

#[inline(always)]
pub(super) fn erf<S: Isa>(x: Floats<S>) -> Floats<S> {
    saturating_rational(x, fits::ERF)
}

/// `exp(-x²)` times a rational function.
#[inline(always)]
pub(super) fn erfc<S: Isa>(x: Floats<S>) -> Floats<S> {
    let magnitude = at_most(x.abs(), fits::ERFC.limit);
    let exponent = -(magnitude * magnitude);
    let (r, n) = reduce_by_ln_2(exponent, 0);
    // The exponential would magnify the error of rounding the square, so that is taken off again.
    let square_error = magnitude.mul_add_precise(magnitude, exponent);
    let gaussian = polynomial(r - square_error, fits::EXP);
    let numerator = polynomial(magnitude, fits::ERFC.numerator);
    let denominator = polynomial(magnitude, fits::ERFC.denominator);
    let tail = scale_by_power_of_two(gaussian * (numerator / denominator), n);
    x.less(0.0).select(Floats::splat(x.simd(), 2.0) - tail, tail)
}

/// The last bit of an exponent, as a number.
const EXPONENT_UNIT: f32 = (1 << FRACTION_BITS) as f32;

/// Splits a positive normal number as `m 2^e`, with `m` within a factor of √2 of one. Gives `m` and
/// `e EXPONENT_UNIT`.
#[inline(always)]
fn split_exponent<S: Isa>(x: Floats<S>) -> (Floats<S>, Floats<S>) {
    // The subtraction borrows from the exponent exactly where the mantissa is below √2.
    let exponent = (x.to_bits() - FRAC_1_SQRT_2.to_bits()) & (SIGN | EXPONENT_MASK);
    let mantissa = Floats::from_bits(x.to_bits() - exponent);
    (mantissa, Floats::from_signed(exponent))
}

/// The logarithm of what [`split_exponent`] has split.
#[inline(always)]
fn log_of_parts<S: Isa>(mantissa: Floats<S>, exponent: Floats<S>) -> Floats<S> {
    let f = mantissa - 1.0;
    let square = f * f;
    let [pairs @ .., highest] = fits::LOG;
    let mut series = polynomial(f, highest);
    for pair in pairs.into_iter().rev() {
        series = series.mul_add(square, polynomial(f, pair));
    }
    exponent.mul_add(LN_2 / EXPONENT_UNIT, square.mul_add(series, f))
}

#[inline(always)]
pub(super) fn log<S: Isa>(x: Floats<S>) -> Floats<S> {
    let is_normal = x.greater_equal(f32::MIN_POSITIVE) & x.less_equal(f32::MAX);
    if is_normal.all() {
        let (mantissa, exponent) = split_exponent(x);
        return log_of_parts(mantissa, exponent);
    }
    cold_path();
    // A subnormal is scaled into the normal range, and its exponent corrected.
    let is_subnormal = x.less(f32::MIN_POSITIVE);
    let (mantissa, exponent) = split_exponent(is_subnormal.select(x * EXPONENT_UNIT, x));
    let exponent = is_subnormal.select(exponent - FRACTION_BITS as f32 * EXPONENT_UNIT, exponent);
    let of_positive = x.less_equal(f32::MAX).select(log_of_parts(mantissa, exponent), x);

    let of_others = x.equal(0.0).select(f32::NEG_INFINITY, f32::NAN);
    x.greater(0.0).select(of_positive, of_others)
}

/// Up to here, three floats of π/2 leave the reduced argument accurate.
const MAX_FAST_ANGLE: f32 = 1.0e6;

/// The sine of `magnitude` plus `quarters` quarter turns.
#[inline(always)]
fn sin_of_shifted<S: Isa>(magnitude: Floats<S>, quarters: u32) -> Floats<S> {
    /// By how much `FRAC_PI_2` is too large, in two parts.
    const EXCESS_OF_PI_2: [f32; 2] = [4.371_139e-8, 1.715_124_5e-15];

    // The angle is `n` quarter turns and `r`, which is within an eighth of a turn.
    let biased = magnitude.mul_add_precise(FRAC_2_PI, ROUNDER);
    let n = biased - ROUNDER;
    let r = n.mul_add_precise(-FRAC_PI_2, magnitude);
    let r = n.mul_add_precise(EXCESS_OF_PI_2[0], r);
    let r = n.mul_add_precise(EXCESS_OF_PI_2[1], r);

    let square = r * r;
    let sine = (r * square)
        .mul_add(polynomial(square, [-0.166_666_54, 0.008_332_101, -1.950_622_4e-4]), r);
    let cosine = polynomial(square, [1.0, -0.5, 0.041_666_616, -0.001_388_651, 2.436_772_2e-5]);

    // The low bit of the quadrant swaps the two, and the next one negates.
    let quadrant = biased.to_bits() + quarters;
    let unsigned = (quadrant & 1).equal(0).select(sine, cosine);
    unsigned.times_sign_of(Floats::from_bits(quadrant << 30))
}

#[inline(always)]
pub(super) fn sin<S: Isa>(x: Floats<S>) -> Floats<S> {
    let result = sin_of_shifted(x.abs(), 0).times_sign_of(x);
    recompute_lanes(result, x.abs().greater(MAX_FAST_ANGLE), x, x, |x, _| x.sin())
}

#[inline(always)]
pub(super) fn cos<S: Isa>(x: Floats<S>) -> Floats<S> {
    let result = sin_of_shifted(x.abs(), 1);
    recompute_lanes(result, x.abs().greater(MAX_FAST_ANGLE), x, x, |x, _| x.cos())
}

/// `2^(y (exponent + log2 mantissa))`, with enough bits to spare that rounding to `f32` is nearly
/// always right.
#[inline(always)]
fn wide_pow<S: Isa>(mantissa: Doubles<S>, exponent: Doubles<S>, y: Doubles<S>) -> Doubles<S> {
    /// `log2((1 + s) / (1 - s)) / s`, in `s²`.
    const LOG2: [f64; 5] = [
        2.885_390_081_790_08,
        0.961_796_673_332_64,
        0.577_083_587_550_15,
        0.411_672_535_565_8,
        0.340_733_878_654_3,
    ];
    /// `2^r` on `|r| <= 1/2`.
    const EXP2: [f64; 8] = [
        1.0,
        0.693_147_180_704_533,
        0.240_226_510_665_622,
        0.055_504_103_659_907,
        0.009_618_038_131_925,
        0.001_333_393_505_571,
        1.546_675_635_592e-4,
        1.519_615_653_071e-5,
    ];
    /// As [`ROUNDER`] for `f64`, with the bias of an exponent.
    const BIASED_ROUNDER: f64 = 6_755_399_441_055_744.0 + 1023.0;
    /// Beyond this power of two every `f32` result is infinite or zero.
    const LIMIT: f64 = 200.0;

    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let logarithm = s.mul_add(polynomial(s * s, LOG2), exponent);
    let power = (y * logarithm).max(-LIMIT).min(LIMIT);
    let biased = power + BIASED_ROUNDER;
    let fraction = power - (biased - BIASED_ROUNDER);
    polynomial(fraction, EXP2) * biased.shift_to_exponent()
}

#[inline(always)]
pub(super) fn pow<S: Isa>(x: Floats<S>, y: Floats<S>) -> Floats<S> {
    let magnitude = x.abs();
    let is_zero = x.equal(0.0);
    let (mantissa, exponent) = split_exponent(magnitude);
    let exponent = is_zero.select(f32::NEG_INFINITY, exponent * EXPONENT_UNIT.recip());
    let [low_mantissa, high_mantissa] = mantissa.widen();
    let [low_exponent, high_exponent] = exponent.widen();
    let [low_y, high_y] = y.widen();
    let low = wide_pow(low_mantissa, low_exponent, low_y);
    let high = wide_pow(high_mantissa, high_exponent, high_y);
    let unsigned = Floats::narrow([low, high]);

    // A negative base keeps its sign under an odd power, and has no fractional one.
    let is_whole = y.trunc().equal(y);
    let half = y * 0.5;
    let is_odd = is_whole & !half.trunc().equal(half);
    let signed = is_odd.select(unsigned.times_sign_of(x), unsigned);
    let result = (x.less(0.0) & !is_whole).select(f32::NAN, signed);

    // Subnormals, infinities, NaN and 0^0 are left to C's rules.
    let has_logarithm = magnitude.greater_equal(f32::MIN_POSITIVE) | (is_zero & !y.equal(0.0));
    let are_finite = x.is_finite() & y.is_finite();
    recompute_lanes(result, !(has_logarithm & are_finite), x, y, f64::powf)
}
