//! The `f32` functions, one vector at a time. No lane's result depends on another lane.
//!
//! Coefficients are lowest first, and are minimax fits of the relative error on the stated intervals.

use std::f32::consts::{FRAC_2_PI, FRAC_2_SQRT_PI, FRAC_PI_2, LN_2, LOG2_E};

use fearless_simd::prelude::*;

/// Adding this to a small number rounds it to an integer, which is left in the low bits of the sum.
const ROUNDER: f32 = 12_582_912.0;
const SIGN: u32 = 1 << 31;

#[inline(always)]
fn polynomial<S: Simd, V: SimdFloat<S>, const N: usize>(x: V, coefficients: [V::Element; N]) -> V {
    let mut sum = V::splat(x.token(), coefficients[N - 1]);
    for index in (0..N - 1).rev() {
        sum = sum.mul_add(x, V::splat(x.token(), coefficients[index]));
    }
    sum
}

/// The larger of the two, or NaN if `x` is.
#[inline(always)]
fn at_least<S: Simd>(x: S::f32s, bound: f32) -> S::f32s {
    x.simd_lt(bound).select(S::f32s::splat(x.token(), bound), x)
}

/// The smaller of the two, or NaN if `x` is.
#[inline(always)]
fn at_most<S: Simd>(x: S::f32s, bound: f32) -> S::f32s {
    x.simd_gt(bound).select(S::f32s::splat(x.token(), bound), x)
}

/// Computes the lanes in `mask` again, one at a time.
#[inline(always)]
fn patch<S: Simd>(
    mut result: S::f32s,
    mask: S::mask32s,
    x: S::f32s,
    y: S::f32s,
    exact: fn(f64, f64) -> f64,
) -> S::f32s {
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
        result = S::f32s::load_array(x.token(), results);
    }
    result
}

/// Splits `x`, within 170 of zero, as `n ln 2 + r`. Gives `r`, and two floats whose product is `2^n`: one would not
/// reach the subnormals and infinity.
#[inline(always)]
fn reduce<S: Simd>(x: S::f32s) -> (S::f32s, [S::f32s; 2]) {
    // The first part of ln 2 is short enough for its product with `n` to be exact.
    const LN_2_PARTS: [f32; 2] = [0.693_359_4, -2.121_944_4e-4];
    let biased = x.mul_add(LOG2_E, ROUNDER + 254.0);
    let n = biased - (ROUNDER + 254.0);
    let r = n.mul_add(-LN_2_PARTS[1], n.mul_add(-LN_2_PARTS[0], x));
    let half = (biased.to_bits() << 22) & 0x7f80_0000;
    (r, [half.bitcast(), ((biased.to_bits() << 23) - half).bitcast()])
}

/// On `|r| <= ln 2 / 2`.
#[inline(always)]
fn exp_near_zero<S: Simd>(r: S::f32s) -> S::f32s {
    polynomial(r, [1.0, 1.0, 0.499_999_94, 0.166_664_26, 0.041_667_79, 0.008_374_521, 0.001_385_575_6])
}

#[inline(always)]
pub(super) fn exp<S: Simd>(x: S::f32s) -> S::f32s {
    let (r, scale) = reduce::<S>(at_most::<S>(at_least::<S>(x, -150.0), 150.0));
    exp_near_zero::<S>(r) * scale[0] * scale[1]
}

#[inline(always)]
pub(super) fn sigmoid<S: Simd>(x: S::f32s) -> S::f32s {
    let (r, scale) = reduce::<S>(at_least::<S>((x.to_bits() | SIGN).bitcast(), -150.0));
    let small = exp_near_zero::<S>(r) * scale[0] * scale[1];
    x.simd_lt(0.0).select(small, S::f32s::splat(x.token(), 1.0)) / (small + 1.0)
}

/// An odd rational function that is fitted up to `limit` and is one in magnitude beyond it.
#[inline(always)]
fn saturating<S: Simd, const N: usize>(x: S::f32s, limit: f32, above: [f32; N], below: [f32; N]) -> S::f32s {
    // The argument is clamped only in the square, so that the quotient goes on growing and passes one.
    let square = at_most::<S>(x * x, limit * limit);
    let quotient = x * polynomial(square, above) / polynomial(square, below);
    at_most::<S>(at_least::<S>(quotient, -1.0), 1.0)
}

#[inline(always)]
pub(super) fn tanh<S: Simd>(x: S::f32s) -> S::f32s {
    let above = [1.0, 0.133_862_96, 0.003_501_674, 2.070_225_9e-5, 1.347_070_1e-8];
    saturating::<S, 5>(x, 9.0, above, [1.0, 0.467_196_2, 0.025_900_584, 3.295_286_7e-4, 7.826_812_4e-7])
}

#[inline(always)]
pub(super) fn erf<S: Simd>(x: S::f32s) -> S::f32s {
    let above = [FRAC_2_SQRT_PI, 0.187_834_26, 0.052_335_814, 0.003_635_640_3, 2.785_478e-4, 2.024_665_7e-6];
    saturating::<S, 6>(x, 4.0, above, [1.0, 0.499_797_76, 0.112_979_48, 0.014_711_579, 0.001_124_677_1, 3.749_831_4e-5])
}

/// `exp(-x²)` times a rational function on `0..=10.1`, past which the result is zero.
#[inline(always)]
pub(super) fn erfc<S: Simd>(x: S::f32s) -> S::f32s {
    let size = at_most::<S>(x.abs(), 12.0);
    let exponent = -(size * size);
    let (r, scale) = reduce::<S>(exponent);
    let gaussian = exp_near_zero::<S>(r - size.mul_add_precise(size, exponent));
    let above = polynomial(size, [1.0, 1.236_505_3, 0.729_506_4, 0.228_176_77, 0.032_560_07]);
    let below = polynomial(size, [1.0, 2.364_884_9, 2.397_985_5, 1.321_433_8, 0.404_459_7, 0.057_710_506]);
    let tail = gaussian * (above / below) * scale[0] * scale[1];
    x.simd_lt(0.0).select(S::f32s::splat(x.token(), 2.0) - tail, tail)
}

/// Splits a positive normal number as `m 2^e`, with `m` within a factor of √2 of one.
#[inline(always)]
fn split<S: Simd>(x: S::f32s) -> (S::f32s, S::f32s) {
    let bits: S::i32s = x.bitcast();
    let exponent = (bits - std::f32::consts::FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    ((bits - (exponent << 23)).bitcast(), exponent.to_float())
}

#[inline(always)]
fn log_of_parts<S: Simd>(mantissa: S::f32s, exponent: S::f32s) -> S::f32s {
    let f = mantissa - 1.0;
    let series =
        [-0.5, 0.333_339_12, -0.250_013_4, 0.199_629_98, -0.165_774_24, 0.149_153_43, -0.142_691, 0.087_008_975];
    exponent.mul_add(LN_2, (f * f).mul_add(polynomial(f, series), f))
}

#[inline(always)]
pub(super) fn log<S: Simd>(x: S::f32s) -> S::f32s {
    if (x.simd_ge(f32::MIN_POSITIVE) & x.simd_le(f32::MAX)).all_true() {
        let (mantissa, exponent) = split::<S>(x);
        return log_of_parts::<S>(mantissa, exponent);
    }
    let is_tiny = x.simd_lt(f32::MIN_POSITIVE);
    let (mantissa, exponent) = split::<S>(is_tiny.select(x * 8_388_608.0, x));
    let finite = log_of_parts::<S>(mantissa, is_tiny.select(exponent - 23.0, exponent));
    let [nan, pole] = [S::f32s::splat(x.token(), f32::NAN), S::f32s::splat(x.token(), f32::NEG_INFINITY)];
    x.simd_gt(0.0).select(x.simd_le(f32::MAX).select(finite, x), x.simd_eq(0.0).select(pole, nan))
}

/// Up to here, three floats of π/2 leave the reduced argument accurate.
const LARGEST_ANGLE: f32 = 1.0e6;

/// The sine of `size` plus `quarters` quarter turns.
#[inline(always)]
fn turn<S: Simd>(size: S::f32s, quarters: u32) -> S::f32s {
    let biased = size.mul_add_precise(FRAC_2_PI, ROUNDER);
    let n = biased - ROUNDER;
    let r = n.mul_add_precise(1.715_124_5e-15, n.mul_add_precise(4.371_139e-8, n.mul_add_precise(-FRAC_PI_2, size)));
    let square = r * r;
    let sine = (r * square).mul_add(polynomial(square, [-0.166_666_54, 0.008_332_101, -1.950_622_4e-4]), r);
    let cosine = polynomial(square, [1.0, -0.5, 0.041_666_616, -0.001_388_651, 2.436_772_2e-5]);
    let quadrant = biased.to_bits() + quarters;
    ((quadrant & 1).simd_eq(0).select(sine, cosine).to_bits() ^ ((quadrant << 30) & SIGN)).bitcast()
}

#[inline(always)]
pub(super) fn sin<S: Simd>(x: S::f32s) -> S::f32s {
    let result = (turn::<S>(x.abs(), 0).to_bits() ^ (x.to_bits() & SIGN)).bitcast();
    patch::<S>(result, x.abs().simd_gt(LARGEST_ANGLE), x, x, |x, _| x.sin())
}

#[inline(always)]
pub(super) fn cos<S: Simd>(x: S::f32s) -> S::f32s {
    patch::<S>(turn::<S>(x.abs(), 1), x.abs().simd_gt(LARGEST_ANGLE), x, x, |x, _| x.cos())
}

/// `2^(y (exponent + log2 mantissa))`, with enough bits to spare that rounding to `f32` is nearly always right.
#[inline(always)]
fn wide_pow<S: Simd>(mantissa: S::f64s, exponent: S::f64s, y: S::f64s) -> S::f64s {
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
    polynomial(power - (biased - BIASED_ROUNDER), EXP2) * (biased.to_bits() << 52).bitcast::<S::f64s>()
}

#[inline(always)]
pub(super) fn pow<S: Simd>(x: S::f32s, y: S::f32s) -> S::f32s {
    let (size, is_zero) = (x.abs(), x.simd_eq(0.0));
    let (mantissa, exponent) = split::<S>(size);
    let exponent = is_zero.select(S::f32s::splat(x.token(), f32::NEG_INFINITY), exponent);
    let (m, e, wide) = (mantissa.widen(), exponent.widen(), y.widen());
    let magnitude: S::f32s = wide_pow::<S>(m.0, e.0, wide.0).narrow(wide_pow::<S>(m.1, e.1, wide.1));
    let (is_whole, half) = (y.trunc().simd_eq(y), y * 0.5);
    let signed = (is_whole & half.trunc().simd_ne(half)).select(magnitude.copysign(x), magnitude);
    let result = (x.simd_lt(0.0) & !is_whole).select(S::f32s::splat(x.token(), f32::NAN), signed);
    let is_ordinary = (size.simd_ge(f32::MIN_POSITIVE) | (is_zero & y.simd_ne(0.0)))
        & size.simd_le(f32::MAX)
        & y.abs().simd_le(f32::MAX);
    patch::<S>(result, !is_ordinary, x, y, f64::powf)
}
