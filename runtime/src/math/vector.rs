//! The `f32` functions, one vector at a time. No lane's result depends on another lane.
//!
//! Coefficients are lowest first, and are minimax fits of the relative error on the stated
//! intervals.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_PI, FRAC_2_SQRT_PI, FRAC_PI_2, LN_2, LOG2_E};
use std::hint::cold_path;

use fearless_simd::prelude::*;
use fearless_simd::{f32x4, f32x16, i32x4, i32x16};

/// Adding this to a small number rounds it to an integer, which is left in the low bits of the sum.
const ROUNDER: f32 = 12_582_912.0;
const SIGN: u32 = 1 << 31;

/// A vector of `f32` of any length.
pub(super) trait Floats<S: Simd>:
    SimdFloat<S, Element = f32>
    + SimdCvtFloat<Self::Integers>
    + SimdWiden<S, Widened: SimdFloat<S, Element = f64> + SimdNarrow<S, Narrowed = Self>>
{
    type Integers: SimdInt<S, Element = i32, ByteVector = Self::ByteVector, Mask = Self::Mask>;
}

impl<S: Simd> Floats<S> for f32x4<S> {
    type Integers = i32x4<S>;
}

impl<S: Simd> Floats<S> for f32x16<S> {
    type Integers = i32x16<S>;
}

#[inline(always)]
fn polynomial<S: Simd, V: SimdFloat<S>, const N: usize>(x: V, coefficients: [V::Element; N]) -> V {
    let mut sum = V::splat(x.token(), coefficients[N - 1]);
    for index in (0..N - 1).rev() {
        sum = sum.mul_add(x, V::splat(x.token(), coefficients[index]));
    }
    sum
}

/// `select`, in a form whose types can be inferred.
#[inline(always)]
pub(super) fn choose<S: Simd, V: SimdBase<S>>(mask: V::Mask, if_set: V, otherwise: V) -> V {
    Select::<V>::select(mask, if_set, otherwise)
}

/// The larger of the two, or NaN if `x` is: x86 gives its second operand then, and Arm gives NaN
/// for either.
#[inline(always)]
fn at_least<S: Simd, V: Floats<S>>(x: V, bound: f32) -> V {
    V::splat(x.token(), bound).max(x)
}

/// The smaller of the two, or NaN if `x` is.
#[inline(always)]
fn at_most<S: Simd, V: Floats<S>>(x: V, bound: f32) -> V {
    V::splat(x.token(), bound).min(x)
}

/// Computes the lanes in `mask` again, one at a time.
#[inline(always)]
fn patch<S: Simd, V: Floats<S>>(
    mut result: V,
    mask: V::Mask,
    x: V,
    y: V,
    exact: fn(f64, f64) -> f64,
) -> V {
    #[cold]
    #[inline(never)]
    fn lanes(results: &mut [f32], mask: u64, x: &[f32], y: &[f32], exact: fn(f64, f64) -> f64) {
        for lane in (0..results.len()).filter(|lane| mask >> lane & 1 == 1) {
            results[lane] = exact(x[lane].into(), y[lane].into()) as f32;
        }
    }
    if mask.any_true() {
        let mut results = result.to_array();
        lanes(
            results.as_mut(),
            mask.to_bitmask(),
            x.to_array().as_ref(),
            y.to_array().as_ref(),
            exact,
        );
        result = V::load_array(x.token(), results);
    }
    result
}

/// Splits `x`, within 170 of zero, as `n ln 2 + r`. Gives `r`, and a word whose low bits are
/// `n + bias`.
#[inline(always)]
fn reduce<S: Simd, V: Floats<S>>(x: V, bias: u8) -> (V, V::Bits) {
    // The first part of ln 2 is short enough for its product with `n` to be exact.
    const LN_2_PARTS: [f32; 2] = [0.693_359_4, -2.121_944_4e-4];
    let rounded = x.mul_add(LOG2_E, ROUNDER + f32::from(bias));
    let n = rounded - (ROUNDER + f32::from(bias));
    (n.mul_add(-LN_2_PARTS[1], n.mul_add(-LN_2_PARTS[0], x)), rounded.to_bits())
}

/// `x 2^n`, in two steps so that it reaches the subnormals and infinity.
#[inline(always)]
fn scale<S: Simd, V: Floats<S>>(x: V, n: V::Bits) -> V {
    let biased = n + 254;
    let half = (biased << 22) & 0x7f80_0000;
    x * V::from_bits(half) * V::from_bits((biased << 23) - half)
}

/// `exp(r)` on `|r| <= ln 2 / 2`.
const EXP_NEAR_ZERO: [f32; 7] =
    [1.0, 1.0, 0.499_999_94, 0.166_664_26, 0.041_667_79, 0.008_374_521, 0.001_385_575_6];
/// [`exp_factors`] holds up to this.
const MODEST: f32 = 66.0;

/// Two numbers whose product is `exp(x)`.
///
/// The second is a power of two, 2^32 too large so that subnormal results need no second step. For
/// masked scores, which underflow all the time, it is zero: getting there by way of subnormal
/// numbers would be slow.
#[inline(always)]
fn exp_factors<S: Simd, V: Floats<S>>(x: V) -> (V, V) {
    const EXCESS: u8 = 32;
    let (r, n) = reduce(at_least(x, -f32::from(127 + EXCESS) * LN_2), 127 + EXCESS);
    (
        polynomial(r, EXP_NEAR_ZERO.map(|term| term / (1_u64 << EXCESS) as f32)),
        V::from_bits(n << 23),
    )
}

#[inline(always)]
pub(super) fn exp<S: Simd, V: Floats<S>>(x: V) -> V {
    if !x.simd_gt(MODEST).any_true() {
        let (fraction, power) = exp_factors(x);
        return fraction * power;
    }
    cold_path();
    let (r, n) = reduce(at_least(at_most(x, 150.0), -150.0), 0);
    scale(polynomial(r, EXP_NEAR_ZERO), n)
}

#[inline(always)]
pub(super) fn sigmoid<S: Simd, V: Floats<S>>(x: V) -> V {
    // `exp(r)` is Padé's `(even + odd) / (even - odd)`, whose division merges with the sigmoid's
    // own.
    let (r, n) = reduce(at_most(x, MODEST), 127);
    let square = r * r;
    let power = V::from_bits(n << 23);
    let even = square.mul_add(12.0, 120.0);
    let odd_over_r = square + 60.0;
    let above = r.mul_add(odd_over_r, even) * power;
    let result = above / ((-r).mul_add(odd_over_r, even) + above);
    let is_tiny = x.simd_lt(-MODEST);
    if !is_tiny.any_true() {
        return result;
    }
    cold_path();
    choose(is_tiny, exp(x), result)
}

/// An odd rational function that is fitted up to `limit` and is one in magnitude beyond it.
#[inline(always)]
fn saturating<S: Simd, V: Floats<S>, const N: usize>(
    x: V,
    limit: f32,
    above: [f32; N],
    below: [f32; N],
) -> V {
    // The argument is clamped only in the square, so that the quotient goes on growing and passes
    // one.
    let square = at_most(x * x, limit * limit);
    let quotient = x * polynomial(square, above) / polynomial(square, below);
    at_most(at_least(quotient, -1.0), 1.0)
}

#[inline(always)]
pub(super) fn tanh<S: Simd, V: Floats<S>>(x: V) -> V {
    let above = [1.0, 0.133_862_96, 0.003_501_674, 2.070_225_9e-5, 1.347_070_1e-8];
    saturating(x, 9.0, above, [1.0, 0.467_196_2, 0.025_900_584, 3.295_286_7e-4, 7.826_812_4e-7])
}

#[inline(always)]
pub(super) fn erf<S: Simd, V: Floats<S>>(x: V) -> V {
    let above = [
        FRAC_2_SQRT_PI,
        0.187_834_26,
        0.052_335_814,
        0.003_635_640_3,
        2.785_478e-4,
        2.024_665_7e-6,
    ];
    saturating(
        x,
        4.0,
        above,
        [1.0, 0.499_797_76, 0.112_979_48, 0.014_711_579, 0.001_124_677_1, 3.749_831_4e-5],
    )
}

/// `exp(-x²)` times a rational function on `0..=10.1`, past which the result is zero.
#[inline(always)]
pub(super) fn erfc<S: Simd, V: Floats<S>>(x: V) -> V {
    let size = at_most(x.abs(), 12.0);
    let exponent = -(size * size);
    let (r, n) = reduce(exponent, 0);
    let gaussian = polynomial(r - size.mul_add_precise(size, exponent), EXP_NEAR_ZERO);
    let above = polynomial(size, [1.0, 1.236_505_3, 0.729_506_4, 0.228_176_77, 0.032_560_07]);
    let below =
        polynomial(size, [1.0, 2.364_884_9, 2.397_985_5, 1.321_433_8, 0.404_459_7, 0.057_710_506]);
    let tail = scale(gaussian * (above / below), n);
    choose(x.simd_lt(0.0), V::splat(x.token(), 2.0) - tail, tail)
}

/// The last bit of an exponent, as a number.
const EXPONENT_UNIT: f32 = (1 << 23) as f32;

/// Splits a positive normal number as `m 2^e`, with `m` within a factor of √2 of one. Gives `m` and
/// `e EXPONENT_UNIT`.
#[inline(always)]
fn split<S: Simd, V: Floats<S>>(x: V) -> (V, V) {
    let exponent = (x.to_bits() - FRAC_1_SQRT_2.to_bits()) & 0xff80_0000;
    (V::from_bits(x.to_bits() - exponent), V::float_from(exponent.bitcast::<V::Integers>()))
}

#[inline(always)]
fn log_of_parts<S: Simd, V: Floats<S>>(mantissa: V, exponent: V) -> V {
    let f = mantissa - 1.0;
    let square = f * f;
    // Pairs of terms, since a chain of single ones would leave the machine waiting.
    let pairs = [[-0.5, 0.333_339_12], [-0.250_013_4, 0.199_629_98], [-0.165_774_24, 0.149_153_43]];
    let mut series = polynomial(f, [-0.142_691, 0.087_008_975]);
    for pair in pairs.into_iter().rev() {
        series = series.mul_add(square, polynomial(f, pair));
    }
    exponent.mul_add(LN_2 / EXPONENT_UNIT, square.mul_add(series, f))
}

#[inline(always)]
pub(super) fn log<S: Simd, V: Floats<S>>(x: V) -> V {
    const NORMAL: std::ops::Range<u32> = f32::MIN_POSITIVE.to_bits()..f32::INFINITY.to_bits();
    if (x.to_bits() - NORMAL.start).simd_lt(NORMAL.end - NORMAL.start).all_true() {
        let (mantissa, exponent) = split(x);
        return log_of_parts(mantissa, exponent);
    }
    cold_path();
    let is_tiny = x.simd_lt(f32::MIN_POSITIVE);
    let (mantissa, exponent) = split(choose(is_tiny, x * 8_388_608.0, x));
    let finite = log_of_parts(mantissa, choose(is_tiny, exponent - 23.0 * EXPONENT_UNIT, exponent));
    let nan = V::splat(x.token(), f32::NAN);
    let pole = V::splat(x.token(), f32::NEG_INFINITY);
    choose(
        x.simd_gt(0.0),
        choose(x.simd_le(f32::MAX), finite, x),
        choose(x.simd_eq(0.0), pole, nan),
    )
}

/// Up to here, three floats of π/2 leave the reduced argument accurate.
const LARGEST_ANGLE: f32 = 1.0e6;

/// The sine of `size` plus `quarters` quarter turns.
#[inline(always)]
fn turn<S: Simd, V: Floats<S>>(size: V, quarters: u32) -> V {
    let biased = size.mul_add_precise(FRAC_2_PI, ROUNDER);
    let n = biased - ROUNDER;
    let r = n.mul_add_precise(
        1.715_124_5e-15,
        n.mul_add_precise(4.371_139e-8, n.mul_add_precise(-FRAC_PI_2, size)),
    );
    let square = r * r;
    let sine = (r * square)
        .mul_add(polynomial(square, [-0.166_666_54, 0.008_332_101, -1.950_622_4e-4]), r);
    let cosine = polynomial(square, [1.0, -0.5, 0.041_666_616, -0.001_388_651, 2.436_772_2e-5]);
    let quadrant = biased.to_bits() + quarters;
    (choose((quadrant & 1).simd_eq(0), sine, cosine).to_bits() ^ ((quadrant << 30) & SIGN))
        .bitcast()
}

#[inline(always)]
pub(super) fn sin<S: Simd, V: Floats<S>>(x: V) -> V {
    let result = (turn(x.abs(), 0).to_bits() ^ (x.to_bits() & SIGN)).bitcast();
    patch(result, x.abs().simd_gt(LARGEST_ANGLE), x, x, |x, _| x.sin())
}

#[inline(always)]
pub(super) fn cos<S: Simd, V: Floats<S>>(x: V) -> V {
    patch(turn(x.abs(), 1), x.abs().simd_gt(LARGEST_ANGLE), x, x, |x, _| x.cos())
}

/// `2^(y (exponent + log2 mantissa))`, with enough bits to spare that rounding to `f32` is nearly
/// always right.
#[inline(always)]
fn wide_pow<S: Simd, W: SimdFloat<S, Element = f64>>(mantissa: W, exponent: W, y: W) -> W {
    const LOG2: [f64; 5] = [
        2.885_390_081_790_08,
        0.961_796_673_332_64,
        0.577_083_587_550_15,
        0.411_672_535_565_8,
        0.340_733_878_654_3,
    ];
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
    const BIASED_ROUNDER: f64 = 6_755_399_441_055_744.0 + 1023.0;
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let power = (y * s.mul_add(polynomial(s * s, LOG2), exponent)).max(-200.0).min(200.0);
    let biased = power + BIASED_ROUNDER;
    polynomial(power - (biased - BIASED_ROUNDER), EXP2) * (biased.to_bits() << 52).bitcast::<W>()
}

#[inline(always)]
pub(super) fn pow<S: Simd, V: Floats<S>>(x: V, y: V) -> V {
    let size = x.abs();
    let is_zero = x.simd_eq(0.0);
    let (mantissa, exponent) = split(size);
    let exponent =
        choose(is_zero, V::splat(x.token(), f32::NEG_INFINITY), exponent * EXPONENT_UNIT.recip());
    let m = mantissa.widen();
    let e = exponent.widen();
    let wide = y.widen();
    let magnitude: V = wide_pow(m.0, e.0, wide.0).narrow(wide_pow(m.1, e.1, wide.1));
    let is_whole = y.trunc().simd_eq(y);
    let half = y * 0.5;
    let signed = choose(is_whole & half.trunc().simd_ne(half), magnitude.copysign(x), magnitude);
    let result = choose(x.simd_lt(0.0) & !is_whole, V::splat(x.token(), f32::NAN), signed);
    let is_ordinary = (size.simd_ge(f32::MIN_POSITIVE) | (is_zero & y.simd_ne(0.0)))
        & size.simd_le(f32::MAX)
        & y.abs().simd_le(f32::MAX);
    patch(result, !is_ordinary, x, y, f64::powf)
}
