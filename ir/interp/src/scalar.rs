//! Each elementwise function on exact values. The caller wraps or rounds the result to its element
//! type.

use std::cmp::Ordering;
use std::f64::consts::PI;

use tenon_ir::{ElementType, Elementwise, Number};

use crate::Result;

pub fn unary(function: Elementwise, element: ElementType, x: Number) -> Result<Number> {
    match x {
        Number::Int(x) => on_integers(function, element, &[x]),
        Number::Float(x) => float_unary(function, x).map(Number::Float),
    }
}

#[inline]
pub fn binary(function: Elementwise, element: ElementType, a: Number, b: Number) -> Result<Number> {
    if let (Number::Int(a), Number::Int(b)) = (a, b) {
        return on_integers(function, element, &[a, b]);
    }
    let a = a.to_f64();
    let b = b.to_f64();
    Ok(match function {
        Elementwise::Eq => (a == b).into(),
        Elementwise::Ne => (a != b).into(),
        Elementwise::Lt => (a < b).into(),
        Elementwise::Le => (a <= b).into(),
        _ => Number::Float(float_binary(function, a, b)?),
    })
}

#[inline]
fn on_integers(function: Elementwise, element: ElementType, operands: &[i128]) -> Result<Number> {
    match function.on_integers(element, operands) {
        Some(result) => Ok(Number::Int(result)),
        None if matches!(function, Elementwise::Div | Elementwise::Rem) => {
            fail!("integer division by zero")
        }
        None => fail!("{} is not a function of {element}", function.mnemonic()),
    }
}

/// `None` if either is NaN.
pub fn compare(a: Number, b: Number) -> Option<Ordering> {
    match (a, b) {
        (Number::Int(a), Number::Int(b)) => Some(a.cmp(&b)),
        _ => a.to_f64().partial_cmp(&b.to_f64()),
    }
}

fn float_unary(function: Elementwise, x: f64) -> Result<f64> {
    use Elementwise::*;
    Ok(match function {
        Neg => -x,
        Abs => x.abs(),
        Sqrt => x.sqrt(),
        Floor => x.floor(),
        Ceil => x.ceil(),
        Round => x.round_ties_even(),
        Exp => x.exp(),
        Expm1 => x.exp_m1(),
        Log => x.ln(),
        Log1p => x.ln_1p(),
        Tanh => x.tanh(),
        Sigmoid if x < 0.0 => x.exp() / (1.0 + x.exp()),
        Sigmoid => 1.0 / (1.0 + (-x).exp()),
        Erf => libm::erf(x),
        Erfc => libm::erfc(x),
        Sin => x.sin(),
        Cos => x.cos(),
        Tan => x.tan(),
        Asin => x.asin(),
        Acos => x.acos(),
        Atan => x.atan(),
        Sinh => x.sinh(),
        Cosh => x.cosh(),
        Asinh => libm::asinh(x),
        // The `libm` crate gives numbers for some arguments below one.
        Acosh if x < 1.0 => f64::NAN,
        Acosh => libm::acosh(x),
        Atanh => libm::atanh(x),
        Lgamma => libm::lgamma(x),
        Digamma => digamma(x),
        _ => fail!("{} is not a function of one float", function.mnemonic()),
    })
}

#[inline]
fn float_binary(function: Elementwise, a: f64, b: f64) -> Result<f64> {
    use Elementwise::*;
    Ok(match function {
        Add => a + b,
        Sub => a - b,
        Mul | MulContract => a * b,
        Div => a / b,
        Rem => a % b,
        Min | Max if a.is_nan() || b.is_nan() => f64::NAN,
        Min => a.min(b),
        Max => a.max(b),
        Pow => a.powf(b),
        Atan2 => a.atan2(b),
        _ => fail!("{} is not a function of two floats", function.mnemonic()),
    })
}

/// By reflection and recurrence up to 10, and the asymptotic series from there. NaN at the poles.
fn digamma(mut x: f64) -> f64 {
    if x <= 0.0 {
        return if x == x.floor() {
            f64::NAN
        } else {
            digamma(1.0 - x) - PI / (PI * (x - x.round())).tan()
        };
    }
    let mut steps = 0.0;
    while x < 10.0 {
        steps += 1.0 / x;
        x += 1.0;
    }
    // B(2k) / 2k, from k = 7 down.
    let series = [
        1.0 / 12.0,
        -691.0 / 32760.0,
        1.0 / 132.0,
        -1.0 / 240.0,
        1.0 / 252.0,
        -1.0 / 120.0,
        1.0 / 12.0,
    ];
    x.ln() - 0.5 / x - series.iter().fold(0.0, |sum, term| (sum + term) / (x * x)) - steps
}
