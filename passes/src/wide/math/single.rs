//! The functions of `f32` that are quotients of polynomials, as the runtime's routines have them.

use tenon_runtime::math::fits::{self, Rational};

use super::exponential::{OFFSET, Reduced};
use super::expression::Expr;

pub(super) fn tanh(x: Expr) -> Expr {
    saturating(x, fits::TANH)
}

pub(super) fn erf(x: Expr) -> Expr {
    saturating(x, fits::ERF)
}

/// An odd function that is one in magnitude beyond the limit of its fit.
fn saturating<const N: usize>(x: Expr, fit: Rational<N, N>) -> Expr {
    // The argument is clamped only in the square, so that the quotient goes on growing and passes
    // one.
    let square = (x * x).at_most(f64::from(fit.limit).powi(2));
    let quotient = x * square.polynomial(&fit.numerator) / square.polynomial(&fit.denominator);
    quotient.at_least(-1.0).at_most(1.0)
}

/// `exp(r)` is Padé's `(even + odd) / (even - odd)`, whose division merges with the sigmoid's own.
pub(super) fn sigmoid(x: Expr) -> Expr {
    // From there on the result is one.
    const LIMIT: f64 = 20.0;

    // Both sides of the quotient are scaled, so that the numerator is never subnormal.
    let [r, power] = Reduced::with_power(x.at_most(LIMIT));
    let square = r * r;
    let even = square.mul_add(12.0, 120.0);
    let odd = r * (square + 60.0);
    let numerator = (even + odd) * power;
    numerator / (even - odd).mul_add((1_u64 << OFFSET) as f64, numerator)
}

pub(super) fn erfc(x: Expr) -> Expr {
    let Rational { limit, numerator, denominator } = fits::ERFC;
    let magnitude = x.abs().at_most(limit.into());
    let exponent = -(magnitude * magnitude);
    let reduced = Reduced::of(exponent);
    // The exponential would magnify the error of rounding the square, so that is taken off again.
    let square_error = magnitude.mul_add(magnitude, exponent);
    let gaussian = (reduced.r - square_error).polynomial(&fits::EXP);
    let quotient = magnitude.polynomial(&numerator) / magnitude.polynomial(&denominator);
    let tail = reduced.scale(gaussian * quotient);
    x.is_less(0.0).select(x.constant(2.0) - tail, tail)
}
