//! The `f32` functions, one vector at a time. No lane's result depends on another lane.
//!
//! Coefficients are lowest first, and are minimax fits of the relative error on the stated intervals.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_PI, FRAC_2_SQRT_PI, FRAC_PI_2, LN_2, LOG2_E};

use fearless_simd::prelude::*;

/// Adding this to a small number rounds it to an integer, which is left in the low bits of the sum.
const ROUNDER: f32 = 12_582_912.0;
const SIGN: u32 = 1 << 31;

/// A vector of `f32` of any length.
pub(super) trait Floats<S: Simd>:
    SimdFloat<S, Element = f32> + SimdWiden<S, Widened: SimdFloat<S, Element = f64> + SimdNarrow<S, Narrowed = Self>>
{
}

impl<S: Simd, V> Floats<S> for V where
    V: SimdFloat<S, Element = f32> + SimdWiden<S, Widened: SimdFloat<S, Element = f64> + SimdNarrow<S, Narrowed = V>>
{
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
fn choose<S: Simd, V: SimdBase<S>>(mask: V::Mask, if_set: V, otherwise: V) -> V {
    Select::<V>::select(mask, if_set, otherwise)
}

/// The larger of the two, or NaN if `x` is: x86 gives its second operand then, and Arm gives NaN for either.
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
fn patch<S: Simd, V: Floats<S>>(mut result: V, mask: V::Mask, x: V, y: V, exact: fn(f64, f64) -> f64) -> V {
    #[cold]
    #[inline(never)]
    fn lanes(results: &mut [f32], mask: u64, x: &[f32], y: &[f32], exact: fn(f64, f64) -> f64) {
        for lane in (0..results.len()).filter(|lane| mask >> lane & 1 == 1) {
            results[lane] = exact(x[lane].into(), y[lane].into()) as f32;
        }
    }
    if mask.any_true() {
        let mut results = result.to_array();
        lanes(results.as_mut(), mask.to_bitmask(), x.to_array().as_ref(), y.to_array().as_ref(), exact);
        result = V::load_array(x.token(), results);
    }
    result
}

/// Splits `x`, within 170 of zero, as `n ln 2 + r`. Gives `r`, and a word whose low bits are `n`.
#[inline(always)]
fn reduce<S: Simd, V: Floats<S>>(x: V) -> (V, V::Bits) {
    // The first part of ln 2 is short enough for its product with `n` to be exact.
    const LN_2_PARTS: [f32; 2] = [0.693_359_4, -2.121_944_4e-4];
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let n = rounded - ROUNDER;
    (n.mul_add(-LN_2_PARTS[1], n.mul_add(-LN_2_PARTS[0], x)), rounded.to_bits())
}

/// `x 2^n`, if that is a normal number.
#[inline(always)]
fn scale_normal<S: Simd, V: Floats<S>>(x: V, n: V::Bits) -> V {
    V::from_bits(x.to_bits() + (n << 23))
}

/// `x 2^n`, in two steps so that it reaches the subnormals and infinity.
#[inline(always)]
fn scale<S: Simd, V: Floats<S>>(x: V, n: V::Bits) -> V {
    let biased = n + 254;
    let half = (biased << 22) & 0x7f80_0000;
    x * V::from_bits(half) * V::from_bits((biased << 23) - half)
}

/// On `|r| <= ln 2 / 2`.
#[inline(always)]
fn exp_near_zero<S: Simd, V: Floats<S>>(r: V) -> V {
    polynomial(r, [1.0, 1.0, 0.499_999_94, 0.166_664_26, 0.041_667_79, 0.008_374_521, 0.001_385_575_6])
}

#[inline(always)]
pub(super) fn exp<S: Simd, V: Floats<S>>(x: V) -> V {
    if x.abs().simd_lt(87.0).all_true() {
        let (r, n) = reduce(x);
        return scale_normal(exp_near_zero(r), n);
    }
    // Masked scores underflow all the time, and getting to zero by way of subnormal numbers is slow.
    let (vanishes, zero) = (x.simd_lt(-104.0), V::splat(x.token(), 0.0));
    let x = choose(vanishes, zero, x);
    let (r, n) = reduce(at_most(x, 150.0));
    let is_normal = x.abs().simd_lt(87.0).all_true();
    choose(vanishes, zero, if is_normal { scale_normal(exp_near_zero(r), n) } else { scale(exp_near_zero(r), n) })
}

#[inline(always)]
pub(super) fn sigmoid<S: Simd, V: Floats<S>>(x: V) -> V {
    let small = exp(-x.abs());
    choose(x.simd_lt(0.0), small, V::splat(x.token(), 1.0)) / (small + 1.0)
}

/// An odd rational function that is fitted up to `limit` and is one in magnitude beyond it.
#[inline(always)]
fn saturating<S: Simd, V: Floats<S>, const N: usize>(x: V, limit: f32, above: [f32; N], below: [f32; N]) -> V {
    // The argument is clamped only in the square, so that the quotient goes on growing and passes one.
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
    let above = [FRAC_2_SQRT_PI, 0.187_834_26, 0.052_335_814, 0.003_635_640_3, 2.785_478e-4, 2.024_665_7e-6];
    saturating(x, 4.0, above, [1.0, 0.499_797_76, 0.112_979_48, 0.014_711_579, 0.001_124_677_1, 3.749_831_4e-5])
}

/// `exp(-x²)` times a rational function on `0..=10.1`, past which the result is zero.
#[inline(always)]
pub(super) fn erfc<S: Simd, V: Floats<S>>(x: V) -> V {
    let size = at_most(x.abs(), 12.0);
    let exponent = -(size * size);
    let (r, n) = reduce(exponent);
    let gaussian = exp_near_zero(r - size.mul_add_precise(size, exponent));
    let above = polynomial(size, [1.0, 1.236_505_3, 0.729_506_4, 0.228_176_77, 0.032_560_07]);
    let below = polynomial(size, [1.0, 2.364_884_9, 2.397_985_5, 1.321_433_8, 0.404_459_7, 0.057_710_506]);
    let unscaled = gaussian * (above / below);
    let tail = if size.simd_lt(9.0).all_true() { scale_normal(unscaled, n) } else { scale(unscaled, n) };
    choose(x.simd_lt(0.0), V::splat(x.token(), 2.0) - tail, tail)
}

/// Splits a positive normal number as `m 2^e`, with `m` within a factor of √2 of one.
#[inline(always)]
fn split<S: Simd, V: Floats<S>>(x: V) -> (V, V) {
    const LEAST: u32 = FRAC_1_SQRT_2.to_bits();
    let bits = x.to_bits() + (1_f32.to_bits() - LEAST);
    let biased: V = ((bits >> 23) | ROUNDER.to_bits()).bitcast();
    (((bits & 0x7f_ffff) + LEAST).bitcast(), biased - (ROUNDER + 127.0))
}

#[inline(always)]
fn log_of_parts<S: Simd, V: Floats<S>>(mantissa: V, exponent: V) -> V {
    let f = mantissa - 1.0;
    let series =
        [-0.5, 0.333_339_12, -0.250_013_4, 0.199_629_98, -0.165_774_24, 0.149_153_43, -0.142_691, 0.087_008_975];
    exponent.mul_add(LN_2, (f * f).mul_add(polynomial(f, series), f))
}

#[inline(always)]
pub(super) fn log<S: Simd, V: Floats<S>>(x: V) -> V {
    if (x.simd_ge(f32::MIN_POSITIVE) & x.simd_le(f32::MAX)).all_true() {
        let (mantissa, exponent) = split(x);
        return log_of_parts(mantissa, exponent);
    }
    let is_tiny = x.simd_lt(f32::MIN_POSITIVE);
    let (mantissa, exponent) = split(choose(is_tiny, x * 8_388_608.0, x));
    let finite = log_of_parts(mantissa, choose(is_tiny, exponent - 23.0, exponent));
    let [nan, pole] = [V::splat(x.token(), f32::NAN), V::splat(x.token(), f32::NEG_INFINITY)];
    choose(x.simd_gt(0.0), choose(x.simd_le(f32::MAX), finite, x), choose(x.simd_eq(0.0), pole, nan))
}

/// Up to here, three floats of π/2 leave the reduced argument accurate.
const LARGEST_ANGLE: f32 = 1.0e6;

/// The sine of `size` plus `quarters` quarter turns.
#[inline(always)]
fn turn<S: Simd, V: Floats<S>>(size: V, quarters: u32) -> V {
    let biased = size.mul_add_precise(FRAC_2_PI, ROUNDER);
    let n = biased - ROUNDER;
    let r = n.mul_add_precise(1.715_124_5e-15, n.mul_add_precise(4.371_139e-8, n.mul_add_precise(-FRAC_PI_2, size)));
    let square = r * r;
    let sine = (r * square).mul_add(polynomial(square, [-0.166_666_54, 0.008_332_101, -1.950_622_4e-4]), r);
    let cosine = polynomial(square, [1.0, -0.5, 0.041_666_616, -0.001_388_651, 2.436_772_2e-5]);
    let quadrant = biased.to_bits() + quarters;
    (choose((quadrant & 1).simd_eq(0), sine, cosine).to_bits() ^ ((quadrant << 30) & SIGN)).bitcast()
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

/// `2^(y (exponent + log2 mantissa))`, with enough bits to spare that rounding to `f32` is nearly always right.
#[inline(always)]
fn wide_pow<S: Simd, W: SimdFloat<S, Element = f64>>(mantissa: W, exponent: W, y: W) -> W {
    const LOG2: [f64; 5] =
        [2.885_390_081_790_08, 0.961_796_673_332_64, 0.577_083_587_550_15, 0.411_672_535_565_8, 0.340_733_878_654_3];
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
    let (size, is_zero) = (x.abs(), x.simd_eq(0.0));
    let (mantissa, exponent) = split(size);
    let exponent = choose(is_zero, V::splat(x.token(), f32::NEG_INFINITY), exponent);
    let (m, e, wide) = (mantissa.widen(), exponent.widen(), y.widen());
    let magnitude: V = wide_pow(m.0, e.0, wide.0).narrow(wide_pow(m.1, e.1, wide.1));
    let (is_whole, half) = (y.trunc().simd_eq(y), y * 0.5);
    let signed = choose(is_whole & half.trunc().simd_ne(half), magnitude.copysign(x), magnitude);
    let result = choose(x.simd_lt(0.0) & !is_whole, V::splat(x.token(), f32::NAN), signed);
    let is_ordinary = (size.simd_ge(f32::MIN_POSITIVE) | (is_zero & y.simd_ne(0.0)))
        & size.simd_le(f32::MAX)
        & y.abs().simd_le(f32::MAX);
    patch(result, !is_ordinary, x, y, f64::powf)
}
