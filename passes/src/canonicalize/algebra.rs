//! Identities that hold for every value, NaN, infinities and the sign of zero included. So `x * 0`,
//! `x - x` and `x + 0.0` stay.

use tenon_ir::Elementwise::{self, *};
use tenon_ir::build::Val;
use tenon_ir::{ElementType, Number, Op};

use crate::Match;

/// The bits of an `f64` that are all 0 in a power of two.
const MANTISSA: u64 = (1 << (f64::MANTISSA_DIGITS - 1)) - 1;

fn as_binary<'b>(op: &Match<'b>) -> Option<(Elementwise, Val<'b>, Val<'b>)> {
    let (&Op::Map(function), &[left, right]) = (op.op(), op.operands()) else {
        return None;
    };
    Some((function, left, right))
}

/// `x * 1`, `max(x, -inf)`, `x & x` and their like are `x`.
pub(super) fn neutral_operand<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let (function, left, right) = as_binary(op)?;
    let element = left.element().ok()?;
    let neutral = match function {
        Min | Max | And | Or if left == right => return Some(left),
        // Adding 0.0 would turn -0.0 into 0.0.
        Add if element.is_float() => Number::Float(-0.0),
        Sub | Shl | Shr => Number::Int(0),
        Div | Pow => Number::Int(1),
        _ => function.identity(element)?,
    };
    // Bits are compared, since the two zeros are equal as numbers.
    let is_neutral = |x: Val| {
        x.as_uniform().is_some_and(|value| element.encode(value) == element.encode(neutral))
    };
    if is_neutral(right) {
        Some(left)
    } else if function.is_commutative() && is_neutral(left) {
        Some(right)
    } else {
        None
    }
}

/// A square is a product, and so is a quotient by a power of two.
pub(super) fn cheaper_function<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let (function @ (Pow | Div), x, constant) = as_binary(op)? else {
        return None;
    };
    let is_float = x.element().ok()?.is_float();
    let value = constant.as_uniform()?.to_f64();
    match function {
        Pow if value == 2.0 => Some(x * x),
        Pow if value == -1.0 && is_float => Some(1.0 / x),
        Div if is_float && has_exact_reciprocal(value) => Some(x * value.recip()),
        _ => None,
    }
}

/// Whether it is a power of two of which neither it nor its reciprocal leaves the range of `f32`.
fn has_exact_reciprocal(value: f64) -> bool {
    let is_power_of_two = value.to_bits() & MANTISSA == 0;
    is_power_of_two && (value as f32).is_normal() && (value.recip() as f32).is_normal()
}

/// `-(-x)` is `x`, rounding a whole number does nothing, and `!(a == b)` is `a != b`.
pub(super) fn unary_of_unary<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let (&Op::Map(outer), &[x]) = (op.op(), op.operands()) else {
        return None;
    };
    let (Op::Map(inner), operands) = x.producer()? else {
        return None;
    };
    match (outer, inner) {
        (Neg, Neg) | (Not, Not) => Some(operands[0]),
        (Abs, Abs) | (Floor | Ceil | Round, Floor | Ceil | Round) => Some(x),
        (Not, Eq) if op.is_sole_user_of(0) => Some(operands[0].not_equal(operands[1])),
        (Not, Ne) if op.is_sole_user_of(0) => Some(operands[0].equal(operands[1])),
        _ => None,
    }
}

/// A first cast that loses nothing is skipped.
pub(super) fn cast_of_cast<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let (outer @ (Op::Cast { .. } | Op::Bitcast { .. }), &[x]) = (op.op(), op.operands()) else {
        return None;
    };
    let (inner, operands) = x.producer()?;
    match (outer, inner) {
        (&Op::Bitcast { to }, Op::Bitcast { .. }) => Some(operands[0].bitcast(to)),
        (&Op::Cast { to }, Op::Cast { to: through }) => {
            let original = operands[0];
            keeps_every_value(original.element().ok()?, through).then(|| original.cast(to))
        }
        _ => None,
    }
}

fn keeps_every_value(from: ElementType, to: ElementType) -> bool {
    match (from.integer_range(), to.integer_range()) {
        (Some((from_least, from_most)), Some((to_least, to_most))) => {
            to_least <= from_least && from_most <= to_most
        }
        // Of two floats below 32 bits, neither need hold the other.
        (None, None) => to.bits() >= from.bits().max(32),
        // From a float, an integer would saturate where it should wrap. A boolean does neither.
        (Some(_), None) => from == ElementType::Bool && to.bits() >= 16,
        (None, Some(_)) => false,
    }
}
