//! Activation functions, each in a form that stays finite and accurate far from zero.

use tenon_ir::build::Val;

/// `alpha * (exp(x) - 1)` below zero, and `x` from there on.
pub fn elu(x: Val, alpha: f64) -> Val {
    x.less(0).select(x.expm1() * alpha, x)
}

/// `scaled_alpha * (exp(x) - 1)` below zero, and `scale * x` from there on.
pub fn selu(x: Val, scaled_alpha: f64, scale: f64) -> Val {
    x.less(0).select(scaled_alpha * x.expm1(), scale * x)
}

/// `log(1 + exp(x))`.
pub fn softplus(x: Val) -> Val {
    // The exponent is never positive, so nothing overflows.
    x.max(0) + (-x.abs()).exp().log1p()
}

/// `x / (|x| + 1)`.
pub fn softsign(x: Val) -> Val {
    x / (x.abs() + 1)
}
