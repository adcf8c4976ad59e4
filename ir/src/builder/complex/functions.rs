//! Elementwise functions of complex numbers. Branch cuts are C's, where the sign of a zero tells
//! the side. The inverse trigonometric functions and `tanh` are in the forms that Kahan gives, which
//! do not cancel.

use crate::ElementType::{C128, F32, F64};
use crate::Elementwise::{self, *};
use crate::builder::{Error, Result, Val};
use crate::ensure;

/// From here on, the real part of `tanh` rounds to 1.
const TANH_SATURATES: f64 = 22.0;

/// A function of operands of one shape.
pub(super) fn apply<'b>(function: Elementwise, operands: &[Val<'b>]) -> Result<Val<'b>> {
    ensure!(operands.len() == function.arity(), "takes {} operands", function.arity());
    let x = operands[0];
    let y = operands[operands.len() - 1];
    let element = x.element()?;
    ensure!(y.element()? == element, "the element types of {} and {} differ", x.ty(), y.ty());
    let [x_re, x_im] = x.parts();
    let [y_re, y_im] = y.parts();
    Ok(match function {
        Neg => x.map_parts(|part| -part),
        Add | Sub => number(x_re.map2(function, y_re), x_im.map2(function, y_im)),
        Mul => bilinear(x, y, |x, y| x * y),
        Abs => modulus(x).cast(element),
        Exp => exp(x),
        Eq => x_re.equal(y_re) & x_im.equal(y_im),
        Ne => x_re.not_equal(y_re) | x_im.not_equal(y_im),
        // As in NumPy and XLA, the real parts decide first.
        Lt | Le => x_re.less(y_re) | (x_re.equal(y_re) & x_im.map2(function, y_im)),
        Min => x.less(y).select(x, y),
        Max => y.less(x).select(x, y),
        // These take several steps, each of which would round.
        _ => in_double(function, x.cast(C128), y.cast(C128))?.cast(element),
    })
}

fn in_double<'b>(function: Elementwise, x: Val<'b>, y: Val<'b>) -> Result<Val<'b>> {
    let [re, im] = x.parts();
    Ok(match function {
        Div => quotient(x, y),
        Sqrt => sqrt(x),
        Expm1 => expm1(x),
        Log => number(modulus(x).log(), x.angle()),
        Log1p => log1p(x),
        Pow => power(x, y),
        Sigmoid => 1.0 / (1.0 + (-x).exp()),
        Sinh => number(re.map(Sinh) * im.cos(), re.map(Cosh) * im.sin()),
        Cosh => number(re.map(Cosh) * im.cos(), re.map(Sinh) * im.sin()),
        Tanh => tanh(x),
        Asin => asin(x),
        Acos => acos(x),
        Acosh => acosh(x),
        Atanh => (x.log1p() - (-x).log1p()).map_parts(|part| part * 0.5),
        Sin => over_i(times_i(x).map(Sinh)),
        Cos => times_i(x).map(Cosh),
        Tan => over_i(times_i(x).tanh()),
        Asinh => over_i(asin(times_i(x))),
        Atan => over_i(times_i(x).map(Atanh)),
        Atan2 => over_i(((y + times_i(x)) / (x * x + y * y).sqrt()).log()),
        _ => {
            let name = function.mnemonic();
            return Err(Error::invalid(format!("{name} is not defined for complex numbers")));
        }
    })
}

/// The product of complex numbers or matrices, given the `product` of real ones.
pub(super) fn bilinear<'b>(
    x: Val<'b>,
    y: Val<'b>,
    product: impl Fn(Val<'b>, Val<'b>) -> Val<'b>,
) -> Val<'b> {
    let [a, b] = x.parts();
    let [c, d] = y.parts();
    number(product(a, c) - product(b, d), product(a, d) + product(b, c))
}

pub(super) fn modulus(z: Val) -> Val {
    z.then(|_| {
        let [re, im] = z.parts().map(Val::abs);
        let finite = if re.element()? == F32 {
            // The square of no `f32` leaves the range of `f64`.
            let [re, im] = [re, im].map(|part| part.cast(F64));
            (re * re + im * im).sqrt().cast(F32)
        } else {
            let larger = re.max(im);
            let ratio = re.min(im) / larger;
            larger.equal(0).select(0, larger * (1.0 + ratio * ratio).sqrt())
        };
        Ok((is_infinite(re) | is_infinite(im)).select(f64::INFINITY, finite))
    })
}

fn number<'b>(re: Val<'b>, im: Val<'b>) -> Val<'b> {
    re.builder().of_parts([re, im])
}

fn times_i(z: Val) -> Val {
    number(-z.imag(), z.real())
}

fn over_i(z: Val) -> Val {
    number(z.imag(), -z.real())
}

fn is_infinite(x: Val) -> Val {
    x.abs().equal(f64::INFINITY)
}

/// `size` with the sign of `sign`, which may be a zero.
fn with_sign<'b>(size: Val<'b>, sign: Val<'b>) -> Val<'b> {
    (sign.less(0) | (1.0 / sign).less(0)).select(-size, size)
}

/// Smith's method, which scales by the larger part of the divisor and so squares nothing.
fn quotient<'b>(x: Val<'b>, y: Val<'b>) -> Val<'b> {
    let [a, b] = x.parts();
    let [c, d] = y.parts();
    let is_wide = c.abs().greater_equal(d.abs());
    let larger = is_wide.select(c, d);
    let smaller = is_wide.select(d, c);
    let ratio = y.equal(0).select(0, smaller / larger);
    let scale = larger + smaller * ratio;
    let re = is_wide.select(a + b * ratio, a * ratio + b);
    let im = is_wide.select(b - a * ratio, b * ratio - a);
    number(re / scale, im / scale)
}

fn sqrt(z: Val) -> Val {
    let [re, im] = z.parts();
    let larger = (re.abs() * 0.5 + modulus(z) * 0.5).sqrt();
    let smaller = larger.equal(0).select(0, im.abs() / (larger * 2));
    let smaller = is_infinite(im).select(f64::INFINITY, smaller);
    let is_left = re.less(0);
    number(is_left.select(smaller, larger), with_sign(is_left.select(larger, smaller), im))
}

fn exp(z: Val) -> Val {
    let [re, im] = z.parts();
    let size = re.exp();
    // A part may be finite although the size is not.
    let root = (re * 0.5).exp();
    let scaled = |factor| is_infinite(size).select(root * factor * root, size * factor);
    number(scaled(im.cos()), im.equal(0).select(im, scaled(im.sin())))
}

fn expm1(z: Val) -> Val {
    let [re, im] = z.parts();
    let half_sine = (im * 0.5).sin();
    number(re.expm1() * im.cos() - half_sine * half_sine * 2, exp(z).imag())
}

fn log1p(z: Val) -> Val {
    let [re, im] = z.parts();
    let shifted = number(re + 1, im);
    let is_small = re.abs().max(im.abs()).less(0.5);
    let near_zero = (re * (re + 2) + im * im).log1p() * 0.5;
    number(is_small.select(near_zero, modulus(shifted).log()), shifted.angle())
}

fn power<'b>(base: Val<'b>, exponent: Val<'b>) -> Val<'b> {
    let vanishes = base.equal(0) & exponent.real().greater(0);
    let is_one = exponent.equal(0) | base.equal(1);
    is_one.select(1, vanishes.select(0, (exponent * base.log()).exp()))
}

fn tanh(z: Val) -> Val {
    let [re, im] = z.parts();
    let tangent = im.map(Tan);
    let secant_squared = 1.0 + tangent * tangent;
    let sinh = re.map(Sinh);
    let scale = 1.0 + secant_squared * sinh * sinh;
    let near = number(secant_squared * re.map(Cosh) * sinh / scale, tangent / scale);
    let far = number(re.tanh(), (re.abs() * -2).exp() * 4 * tangent / secant_squared);
    re.abs().greater(TANH_SATURATES).select(far, near)
}

/// The parts of `sqrt(1 - z)` and of `sqrt(1 + z)`.
fn roots_at_the_poles(z: Val) -> [[Val; 2]; 2] {
    let [re, im] = z.parts();
    [sqrt(number(1.0 - re, -im)).parts(), sqrt(number(1.0 + re, im)).parts()]
}

fn asin(z: Val) -> Val {
    let [[a, b], [c, d]] = roots_at_the_poles(z);
    number(z.real().map2(Atan2, a * c - b * d), (a * d - b * c).map(Asinh))
}

fn acos(z: Val) -> Val {
    let [[a, b], [c, d]] = roots_at_the_poles(z);
    number(a.map2(Atan2, c) * 2, (b * c - a * d).map(Asinh))
}

fn acosh(z: Val) -> Val {
    let [re, im] = z.parts();
    let [a, b] = sqrt(number(re - 1, im)).parts();
    let [c, d] = sqrt(number(re + 1, im)).parts();
    number((a * c + b * d).map(Asinh), b.map2(Atan2, c) * 2)
}
