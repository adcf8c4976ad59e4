//! Identities that hold for every value, NaN, infinities and the sign of zero included. So `x * 0`,
//! `x - x` and `x + 0.0` stay.

use tenon_ir::Elementwise::{self, *};
use tenon_ir::build::Val;
use tenon_ir::{ElementType, Number, Op};

use crate::Match;

fn binary<'b>(op: &Match<'b>) -> Option<(Elementwise, Val<'b>, Val<'b>)> {
    let (&Op::Map(function), &[a, b]) = (op.op(), op.operands()) else {
        return None;
    };
    Some((function, a, b))
}

/// `x * 1`, `max(x, -inf)`, `x & x` and their like are `x`.
pub(super) fn neutral_operand<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let (function, a, b) = binary(op)?;
    let element = a.element().ok()?;
    let neutral = match function {
        Min | Max | And | Or if a == b => return Some(a),
        Add if element.is_float() => Number::Float(-0.0),
        Sub | Shl | Shr => Number::Int(0),
        Div | Pow => Number::Int(1),
        _ => function.identity(element)?,
    };
    let is_neutral = |x: Val| {
        x.as_uniform().is_some_and(|value| element.encode(value) == element.encode(neutral))
    };
    if is_neutral(b) { Some(a) } else { (function.is_commutative() && is_neutral(a)).then_some(b) }
}

/// A square is a product, and so is a quotient by a power of two.
pub(super) fn cheaper_function<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let (function, x, constant) = binary(op)?;
    let element = x.element().ok()?;
    let value = constant.as_uniform()?.to_f64();
    let is_power_of_two = value.to_bits() << 12 == 0
        && (value as f32).is_normal()
        && (value.recip() as f32).is_normal();
    match function {
        Pow if value == 2.0 => Some(x * x),
        Pow if value == -1.0 && element.is_float() => Some(1.0 / x),
        Div if is_power_of_two && element.is_float() => Some(x * value.recip()),
        _ => None,
    }
}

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
    match (op.op(), op.operands().first()?.producer()?) {
        (&Op::Bitcast { to }, (Op::Bitcast { .. }, operands)) => Some(operands[0].bitcast(to)),
        (&Op::Cast { to }, (Op::Cast { to: through }, operands)) => {
            keeps_every_value(operands[0].element().ok()?, through).then(|| operands[0].cast(to))
        }
        _ => None,
    }
}

/// An integer does not count as kept by a float, from which it would saturate where it should wrap.
fn keeps_every_value(from: ElementType, to: ElementType) -> bool {
    match (from.integer_range(), to.integer_range()) {
        (Some(from), Some(to)) => to.0 <= from.0 && from.1 <= to.1,
        (None, None) => to.bits() >= from.bits().max(32),
        _ => from == ElementType::Bool && to.bits() >= 16,
    }
}
