//! What the ops that make a float show of its sign and size. A logarithm of `|x| + 1` then needs none of its
//! cases for zero, negative and subnormal numbers, which are a third of its work.

use tenon_ir::{Elementwise, Func, Op, Value};

/// How many ops deep the search goes.
const MAX_DEPTH: usize = 4;

/// What holds unless the value is NaN. Each says more than the one before.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum LowerBound {
    None,
    /// Of either sign.
    Zero,
    /// The least positive `f32` that is not subnormal.
    Normal,
}

impl LowerBound {
    pub fn of(func: &Func, value: Value) -> Self {
        Self::within(func, value, MAX_DEPTH)
    }

    fn within(func: &Func, value: Value, depth: usize) -> Self {
        use Elementwise::{Abs, Add, Exp, Max, Min, Mul, MulContract, Sigmoid, Sqrt};

        if let Some(number) = func.uniform_constant(value) {
            return match number.to_f64() {
                x if x >= f32::MIN_POSITIVE.into() => Self::Normal,
                x if x >= 0.0 => Self::Zero,
                _ => Self::None,
            };
        }
        let Some(producer) = func.producer(value).filter(|_| depth > 0) else {
            return Self::None;
        };
        let bound = |operand| Self::within(func, operand, depth - 1);
        match producer {
            (Op::Splat | Op::AssumeNotNan, &[x]) => bound(x),
            (Op::Map(Abs | Exp | Sigmoid | Sqrt), _) => Self::Zero,
            (Op::Map(Mul | MulContract), &[a, b]) if a == b => Self::Zero,
            // A product may underflow.
            (Op::Map(Mul | MulContract), &[a, b]) => bound(a).min(bound(b)).min(Self::Zero),
            (Op::Map(Add), &[a, b]) => match (bound(a), bound(b)) {
                (Self::None, _) | (_, Self::None) => Self::None,
                (a, b) => a.max(b),
            },
            (Op::Map(Max), &[a, b]) => bound(a).max(bound(b)),
            (Op::Map(Min), &[a, b]) => bound(a).min(bound(b)),
            _ => Self::None,
        }
    }
}

/// Whether a value is never positive, as `-|x|` or `min(x, 0)`.
pub(super) fn is_at_most_zero(func: &Func, value: Value) -> bool {
    let is_zero = |bound| func.uniform_constant(bound).is_some_and(|number| number.to_f64() == 0.0);
    match func.producer(value) {
        Some((Op::Map(Elementwise::Neg), &[x])) => LowerBound::of(func, x) >= LowerBound::Zero,
        Some((Op::Map(Elementwise::Min), &[a, b])) => is_zero(a) || is_zero(b),
        _ => false,
    }
}
