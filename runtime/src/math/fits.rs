//! The coefficients of the `f32` functions, which the routines share with the code that the
//! compiler writes out in their place.
//!
//! They are lowest first, and are minimax fits of the relative error on the stated intervals.

use std::f32::consts::FRAC_2_SQRT_PI;

/// Cody and Waite's two parts of `ln 2`. The first is short enough for its product with an exponent
/// to be exact.
pub const LN_2_PARTS: [f32; 2] = [0.693_359_4, -2.121_944_4e-4];

/// `exp(r)` on `|r| <= ln 2 / 2`.
pub const EXP: [f32; 7] =
    [1.0, 1.0, 0.499_999_94, 0.166_664_26, 0.041_667_79, 0.008_374_521, 0.001_385_575_6];

/// `(log(1 + f) - f) / f²`, for `1 + f` within a factor of √2 of one. The terms are in pairs, since
/// a chain of single ones would leave the machine waiting.
pub const LOG: [[f32; 2]; 4] = [
    [-0.5, 0.333_339_12],
    [-0.250_013_4, 0.199_629_98],
    [-0.165_774_24, 0.149_153_43],
    [-0.142_691, 0.087_008_975],
];

/// A quotient of two polynomials, which holds from 0 to `limit`.
pub struct Rational<const N: usize, const D: usize> {
    pub limit: f32,
    pub numerator: [f32; N],
    pub denominator: [f32; D],
}

/// `tanh(x) / x`, in `x²`. Beyond the limit, `tanh` is one in magnitude.
pub const TANH: Rational<5, 5> = Rational {
    limit: 9.0,
    numerator: [1.0, 0.133_862_96, 0.003_501_674, 2.070_225_9e-5, 1.347_070_1e-8],
    denominator: [1.0, 0.467_196_2, 0.025_900_584, 3.295_286_7e-4, 7.826_812_4e-7],
};

/// As [`TANH`], for `erf`.
pub const ERF: Rational<6, 6> = Rational {
    limit: 4.0,
    numerator: [
        FRAC_2_SQRT_PI,
        0.187_834_26,
        0.052_335_814,
        0.003_635_640_3,
        2.785_478e-4,
        2.024_665_7e-6,
    ],
    denominator: [1.0, 0.499_797_76, 0.112_979_48, 0.014_711_579, 0.001_124_677_1, 3.749_831_4e-5],
};

/// `erfc(x) / exp(-x²)`. It is fitted up to 10.1, past which `erfc` is zero.
pub const ERFC: Rational<5, 6> = Rational {
    limit: 12.0,
    numerator: [1.0, 1.236_505_3, 0.729_506_4, 0.228_176_77, 0.032_560_07],
    denominator: [1.0, 2.364_884_9, 2.397_985_5, 1.321_433_8, 0.404_459_7, 0.057_710_506],
};
