//! `core`'s elementwise functions on scalars, defined wherever `core` defines them.

use std::f64::consts::PI;

use tenon_ir::{ElementType, Elementwise};

use crate::writer::Val;

/// The one function that `math` lacks and C has.
pub const LGAMMA: &str = "func.func private @lgamma(f64) -> f64";

pub fn apply<'w>(function: Elementwise, operands: &[Val<'w>]) -> Val<'w> {
    use Elementwise::*;
    let a = operands[0];
    let b = operands[operands.len() - 1];
    let w = a.w;
    let element = a.element();
    match function {
        Neg if element.is_float() => a.unary("arith.negf"),
        Neg => w.number(element, 0) - a,
        Abs if element.is_float() => a.unary("math.absf"),
        Abs if element.is_signed() => a.max(apply(Neg, operands)),
        Abs => a,
        Not => !a,
        Round => a.unary("math.roundeven"),
        Sigmoid => sigmoid(a),
        Lgamma => {
            in_f64(a, |x| w.op(x.ty(), format_args!("func.call @lgamma({x}) : (f64) -> f64")))
        }
        Digamma => in_f64(a, digamma),
        Add => a + b,
        Sub => a - b,
        Mul | MulContract => a * b,
        Div if element.is_float() => a / b,
        Rem if element.is_float() => a % b,
        Div if element.is_signed() => b.equal(-1).select(a * b, a / safe_divisor(b)),
        Div => a / safe_divisor(b),
        Rem => a % safe_divisor(b),
        Min => a.min(b),
        Max => a.max(b),
        Pow if element.is_float() => a.binary("math.powf", b),
        Pow => integer_power(a, b),
        Atan2 => a.binary("math.atan2", b),
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Shl => b.is_below(width(a)).select(a.binary("arith.shli", b), 0),
        Shr if element.is_signed() => {
            a.binary("arith.shrsi", b.binary("arith.minui", width(a) - 1))
        }
        Shr => b.is_below(width(a)).select(a.binary("arith.shrui", b), 0),
        Eq => a.equal(b),
        Ne => a.differs(b),
        Lt => a.less(b),
        Le => a.at_most(b),
        _ => a.unary(&format!("math.{}", function.mnemonic())),
    }
}

fn width(x: Val) -> i64 {
    x.element().bits().into()
}

fn in_f64<'w>(x: Val<'w>, function: impl FnOnce(Val<'w>) -> Val<'w>) -> Val<'w> {
    function(x.cast(ElementType::F64)).cast(x.element())
}

/// Fails on 0, and gives 1 for -1, by which the least integer cannot be divided.
fn safe_divisor(divisor: Val) -> Val {
    divisor.w.check(divisor.differs(0), "integer division by zero", &[]);
    if divisor.element().is_signed() { divisor.differs(-1).select(divisor, 1) } else { divisor }
}

fn sigmoid(x: Val) -> Val {
    let small = x.unary("math.absf").unary("arith.negf").unary("math.exp");
    x.less(0).select(small, 1) / (small + 1)
}

fn integer_power<'w>(base: Val<'w>, exponent: Val<'w>) -> Val<'w> {
    let w = base.w;
    let start = [w.number(base.element(), 1), base, exponent];
    let power = w.repeat(w.int(width(base)), &start, |_, state| {
        let power = state[0];
        let square = state[1];
        let bits = state[2];
        vec![
            (bits & 1).equal(1).select(power * square, power),
            square * square,
            bits.binary("arith.shrui", 1),
        ]
    });
    (exponent.at_least(0) | base.equal(1) | base.equal(-1)).select(power[0], 0)
}

/// Reflects what is not positive, steps up by 10, and sums the asymptotic series there.
fn digamma(x: Val) -> Val {
    const STEPS: i32 = 10;
    /// B(2k) / 2k, from k = 7 down.
    const SERIES: [f64; 7] =
        [1. / 12., -691. / 32760., 1. / 132., -1. / 240., 1. / 252., -1. / 120., 1. / 12.];
    let number = |value: f64| x.w.number(x.element(), value);
    let is_reflected = x.at_most(0);
    let positive = is_reflected.select(number(1.0) - x, x);
    let steps = (0..STEPS).fold(number(0.0), |sum, step| sum + number(1.0) / (positive + step));
    let large = positive + STEPS;
    let series = SERIES.iter().fold(number(0.0), |sum, &term| (sum + term) / (large * large));
    let value = large.unary("math.log") - number(0.5) / large - series - steps;
    let reflected = value - number(PI) / ((x - x.unary("math.round")) * PI).unary("math.tan");
    is_reflected.select(x.differs(x.unary("math.floor")).select(reflected, f64::NAN), value)
}
