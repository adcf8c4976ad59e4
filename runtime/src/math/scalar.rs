//! Routines that compute one element at a time, in `f64`.
#![allow(unsafe_code)]

use std::f64::consts::PI;

use super::{Binary, BinaryRoutine, Unary, UnaryRoutine};

pub(super) trait Float: Copy + Into<f64> {
    fn round_from(wide: f64) -> Self;
}

impl Float for f32 {
    fn round_from(wide: f64) -> Self {
        wide as f32
    }
}

impl Float for f64 {
    fn round_from(wide: f64) -> Self {
        wide
    }
}

/// Matches `$function` to a routine for `T` that applies the `f64` function beside its variant.
macro_rules! routines {
    ($function:expr, $arguments:tt, $($variant:path => $body:expr,)*) => {
        match $function { $($variant => routines!(@one $arguments, $body),)* }
    };
    (@one [$($argument:ident)*], $body:expr) => {{
        unsafe extern "C" fn routine<T: Float>(to: *mut u8, $($argument: *const u8,)* len: usize) {
            for index in 0..len {
                // SAFETY: the terms of a routine.
                unsafe {
                    let result = $body($($argument.cast::<T>().add(index).read().into()),*);
                    to.cast::<T>().add(index).write(T::round_from(result));
                }
            }
        }
        routine::<T>
    }};
}

pub(super) fn unary<T: Float>(function: Unary) -> UnaryRoutine {
    routines!(function, [x],
        Unary::Exp => f64::exp,
        Unary::Expm1 => f64::exp_m1,
        Unary::Log => f64::ln,
        Unary::Log1p => f64::ln_1p,
        Unary::Tanh => f64::tanh,
        Unary::Sigmoid => sigmoid,
        Unary::Erf => libm::erf,
        Unary::Erfc => libm::erfc,
        Unary::Sin => f64::sin,
        Unary::Cos => f64::cos,
        Unary::Tan => f64::tan,
        Unary::Asin => f64::asin,
        Unary::Acos => f64::acos,
        Unary::Atan => f64::atan,
        Unary::Sinh => f64::sinh,
        Unary::Cosh => f64::cosh,
        Unary::Asinh => libm::asinh,
        Unary::Acosh => acosh,
        Unary::Atanh => libm::atanh,
        Unary::Lgamma => libm::lgamma,
        Unary::Digamma => digamma,
    )
}

pub(super) fn binary<T: Float>(function: Binary) -> BinaryRoutine {
    routines!(function, [x y],
        Binary::Pow => f64::powf,
        Binary::Atan2 => f64::atan2,
        Binary::Rem => std::ops::Rem::rem,
    )
}

fn sigmoid(x: f64) -> f64 {
    // The exponential of a negative number cannot overflow.
    let small = (-x.abs()).exp();
    let numerator = if x < 0.0 { small } else { 1.0 };
    numerator / (1.0 + small)
}

/// `libm` gives a number for some negative arguments.
fn acosh(x: f64) -> f64 {
    if x < 1.0 { f64::NAN } else { libm::acosh(x) }
}

/// Reflects a negative argument, steps up to where the asymptotic series is exact to rounding, and
/// sums that.
fn digamma(mut x: f64) -> f64 {
    /// The even Bernoulli numbers over their indices.
    const SERIES: [f64; 7] = [
        1.0 / 12.0,
        -1.0 / 120.0,
        1.0 / 252.0,
        -1.0 / 240.0,
        1.0 / 132.0,
        -691.0 / 32760.0,
        1.0 / 12.0,
    ];
    /// From here on the series is exact to rounding.
    const SERIES_START: f64 = 10.0;

    let mut sum = 0.0;
    if x <= 0.0 {
        if x == x.round() {
            return f64::NAN;
        }
        // ψ(x) = ψ(1 - x) - π / tan(πx). Taking whole periods off first is exact.
        sum = -PI / (PI * (x - x.round())).tan();
        x = 1.0 - x;
    }
    // ψ(x) = ψ(x + 1) - 1 / x.
    while x < SERIES_START {
        sum -= x.recip();
        x += 1.0;
    }
    let inverse_square = (x * x).recip();
    let series = SERIES.iter().rev().fold(0.0, |tail, term| (tail + term) * inverse_square);
    sum + x.ln() - 0.5 / x - series
}
