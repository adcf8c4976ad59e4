//! The functions of `f64` that are made from its exponential.

use super::exponential::{exp, expm1};
use super::expression::Expr;

/// `erf(x) / x - 1` in `x²`, up to 1. This and the next are Chebyshev fits, lowest term first.
const ERF_NEAR_ZERO: [f64; 12] = [
    0.128_379_167_095_512_56,
    -0.376_126_389_031_835_43,
    0.112_837_916_709_450_06,
    -0.026_866_170_643_237_77,
    0.005_223_977_607_116_422_5,
    -8.548_325_975_389_692e-4,
    1.205_529_490_483_970_7e-4,
    -1.492_473_690_741_966e-5,
    1.644_742_470_331_736_2e-6,
    -1.620_848_380_187_170_5e-7,
    1.372_006_454_677_768_6e-8,
    -7.795_898_827_002_142e-10,
];

/// `erfc(x) / exp(-x²)` from 1 to [`ERF_LIMIT`], in `(x - ERF_CENTRE) / (x + ERF_CENTRE)`.
const ERF_TAIL: [f64; 16] = [
    0.210_806_364_061_143_56,
    -0.371_736_733_948_973_2,
    0.251_713_193_217_456,
    -0.125_033_052_378_855_54,
    0.039_922_539_074_783_8,
    -0.003_993_701_164_146_986_5,
    -0.002_642_365_927_759_658,
    8.759_154_019_168_855e-4,
    2.283_795_589_660_541_5e-4,
    -1.288_764_961_531_719_8e-4,
    -3.417_222_927_355_303_5e-5,
    1.860_971_231_461_746_4e-5,
    7.484_801_178_526_28e-6,
    -2.284_217_309_434_134_5e-6,
    -1.562_525_850_774_315_8e-6,
    8.134_380_709_229_634e-8,
];
const ERF_CENTRE: f64 = 2.5;

/// Beyond these, the functions round to one.
const ERF_LIMIT: f64 = 6.0;
const TANH_LIMIT: f64 = 20.0;

pub(super) fn tanh(x: Expr) -> Expr {
    let growth = expm1(x.abs().at_most(TANH_LIMIT) * 2.0);
    (growth / (growth + 2.0)).with_sign_of(x)
}

pub(super) fn sigmoid(x: Expr) -> Expr {
    // The exponential of a negative number cannot overflow.
    let small = exp(-x.abs());
    x.is_less(0.0).select(small, 1.0) / (small + 1.0)
}

pub(super) fn erf(x: Expr) -> Expr {
    let magnitude = x.abs().at_most(ERF_LIMIT);
    let square = magnitude * magnitude;
    let near_zero = magnitude.mul_add(square.polynomial(&ERF_NEAR_ZERO), magnitude);
    let quotient = ((magnitude - ERF_CENTRE) / (magnitude + ERF_CENTRE)).polynomial(&ERF_TAIL);
    let near_one = (-quotient).mul_add(exp(-square), 1.0);
    magnitude.is_less(1.0).select(near_zero, near_one).with_sign_of(x)
}
