//! Arithmetic, comparison and logic, element by element.

use tenon_ir::Elementwise::{self, *};
use tenon_ir::build::{Result, Val, axis_in};
use tenon_ir::lower::{Lowering, Node};
use tenon_ir::{ElementType, Number, ensure};

use super::operands::Settings;
use super::{as_floats, op};

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        unary("Abs", 1, Abs),
        unary("Acos", 7, Acos),
        unary("Acosh", 9, Acosh),
        unary("Asin", 7, Asin),
        unary("Asinh", 9, Asinh),
        unary("Atan", 7, Atan),
        unary("Atanh", 9, Atanh),
        unary("BitwiseNot", 18, Not),
        unary("Ceil", 1, Ceil),
        unary("Cos", 7, Cos),
        unary("Cosh", 9, Cosh),
        unary("Exp", 1, Exp),
        unary("Expm1", 29, Expm1),
        unary("Floor", 1, Floor),
        unary("Log", 1, Log),
        unary("Log1p", 29, Log1p),
        unary("Neg", 1, Neg),
        unary("Not", 1, Not),
        unary("Round", 11, Round),
        unary("Sin", 7, Sin),
        unary("Sinh", 9, Sinh),
        unary("Sqrt", 1, Sqrt),
        unary("Tan", 7, Tan),
        binary("Add", 1, Add),
        binary("And", 1, And),
        binary("BitwiseAnd", 18, And),
        binary("BitwiseOr", 18, Or),
        binary("BitwiseXor", 18, Xor),
        binary("Div", 1, Div),
        binary("Equal", 1, Eq),
        binary("Less", 1, Lt),
        binary("LessOrEqual", 12, Le),
        binary("Mul", 1, Mul),
        binary("Or", 1, Or),
        binary("Sub", 1, Sub),
        binary("Xor", 1, Xor),
        op("BitShift", 11, bit_shift),
        op("Clip", 1, clip_by_attributes).in_compute_type(),
        op("Clip", 11, clip),
        op("Erf", 9, |node| as_floats(node.operand(0)?, Val::erf)),
        op("Greater", 1, |node| aligned(node).map(|[a, b]| a.greater(b))),
        op("GreaterOrEqual", 12, |node| aligned(node).map(|[a, b]| a.greater_equal(b))),
        op("IsInf", 10, is_inf).in_compute_type(),
        op("IsNaN", 9, |node| Ok(node.operand(0)?.is_nan())),
        op("Max", 1, |node| fold(node, Max)).in_compute_type(),
        op("Mean", 1, |node| Ok(fold(node, Add)? / node.operands().len())).in_compute_type(),
        op("Min", 1, |node| fold(node, Min)).in_compute_type(),
        op("Mod", 10, modulo).in_compute_type(),
        op("Pow", 1, pow),
        op("Reciprocal", 1, |node| Ok(1.0 / node.operand(0)?)),
        op("Sign", 9, |node| {
            node.operand(0).map(|x| x.greater(0).select(1, x.less(0).select(-1, x)))
        })
        .in_compute_type(),
        op("Sum", 1, |node| fold(node, Add)).in_compute_type(),
        op("Where", 9, |node| node.first().map(|[condition, a, b]| condition.select(a, b))),
    ]
}

fn unary(name: &'static str, opset: i64, function: Elementwise) -> Lowering {
    op(name, opset, move |node| Ok(node.operand(0)?.map(function)))
}

fn binary(name: &'static str, opset: i64, function: Elementwise) -> Lowering {
    op(name, opset, move |node| aligned(node).map(|[a, b]| a.map2(function, b)))
}

/// Both operands. Before opset 7, `axis` may say where the second starts among the axes of the
/// first.
///
/// Without `broadcast` those opsets need equal shapes, which broadcasting leaves as they are.
fn aligned<'b>(node: &Node<'b>) -> Result<[Val<'b>; 2]> {
    let [a, b] = node.first()?;
    let (Some(axis), true) = (node.optional_attr("axis")?, node.attr_or("broadcast", false)?)
    else {
        return Ok([a, b]);
    };
    let axes_left = a.rank()? - axis_in(axis, a.rank()?)?;
    ensure!(b.rank()? <= axes_left, "{} does not fit {} from axis {axis} on", b.ty(), a.ty());
    Ok([a, b.unsqueeze(&(b.rank()?..axes_left).collect::<Vec<_>>())])
}

fn fold<'b>(node: &Node<'b>, function: Elementwise) -> Result<Val<'b>> {
    Ok(node
        .operands()
        .iter()
        .skip(1)
        .fold(node.operand(0)?, |total, &next| total.map2(function, next)))
}

fn bit_shift<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    node.attr::<&str>("direction")?;
    let [x, count] = node.first()?;
    Ok(x.map2(node.choice("direction", &[("LEFT", Shl), ("RIGHT", Shr)])?, count))
}

fn clip_by_attributes<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let least = node.attr_or("min", f64::from(f32::MIN))?;
    let most = node.attr_or("max", f64::from(f32::MAX))?;
    Ok(node.operand(0)?.max(least).min(most))
}

/// A bound that is left out is the type's most extreme finite value, so an infinity does not pass
/// it.
fn clip<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let largest = match x.element()? {
        ElementType::F16 => Some(65504.0),
        ElementType::BF16 => Some(f32::from_bits(0x7f7f_0000).into()),
        ElementType::F32 => Some(f32::MAX.into()),
        ElementType::F64 => Some(f64::MAX),
        _ => None,
    };
    let least = node.scalar(1)?.or_else(|| largest.map(|largest| x.like(-largest)));
    let most = node.scalar(2)?.or_else(|| largest.map(|largest| x.like(largest)));
    let raised = least.map_or(x.promoted(), |least| x.promoted().max(least.promoted()));
    Ok(most.map_or(raised, |most| raised.min(most.promoted())).cast(x.element()?))
}

fn is_inf<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let detected = |name, infinity: f64| Ok(x.equal(infinity) & node.attr_or(name, true)?);
    Ok(detected("detect_positive", f64::INFINITY)?
        | detected("detect_negative", f64::NEG_INFINITY)?)
}

fn modulo<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [a, b] = node.first()?;
    if node.attr_or("fmod", false)? {
        return Ok(a % b);
    }
    let remainder = a.floor_mod(b);
    if !a.element()?.is_float() {
        return Ok(remainder);
    }
    Ok(remainder.equal(0).select(b.less(0).select(b.like(-0.0), 0), remainder))
}

/// The exponent may have any type, and the power is computed in one that holds both operands.
fn pow<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [base, exponent] = aligned(node)?;
    let element = base.element()?;
    let exponent_type = exponent.element()?;
    let constant = exponent.as_uniform().map(Number::to_f64);
    let fits_f32 = exponent_type.bits() <= 16
        || constant.is_some_and(|n| n.abs() <= exact_integers(f32::MANTISSA_DIGITS));
    let common = match (element.is_float(), exponent_type.is_float()) {
        _ if exponent_type == element => element.compute_type(),
        (true, true) if exponent_type != ElementType::F64 => element.compute_type(),
        (true, false) if fits_f32 => element.compute_type(),
        (false, false) => ElementType::I64,
        _ => ElementType::F64,
    };
    let x = node.builder().broadcast_together(&[base.cast(common), exponent])?[0];
    let power = match constant {
        Some(1.0) => x,
        Some(2.0) => x * x,
        Some(3.0) => x * x * x,
        _ if exponent_type == element || exponent_type.is_float() => x.pow(exponent.cast(common)),
        _ if !element.is_float() => x.pow(signed_exponent(exponent)?),
        _ if fits_f32 => x.pow(exponent.cast(common)),
        _ => power_by_long_integer(x, signed_exponent(exponent)?),
    };
    Ok(power.cast(element))
}

/// The bound up to which a float with this many significant bits holds every integer.
fn exact_integers(mantissa_digits: u32) -> f64 {
    (1u64 << mantissa_digits) as f64
}

/// An integer exponent as an `i64` that gives the same powers.
fn signed_exponent(exponent: Val) -> Result<Val> {
    // From here on, powers of floats have overflowed or vanished, and those of wrapping integers
    // have this period.
    const PERIOD: i64 = 1 << 62;
    let signed = exponent.cast(ElementType::I64);
    if exponent.element()? != ElementType::U64 {
        return Ok(signed);
    }
    Ok(signed.less(0).select((signed & (PERIOD - 1)) + PERIOD, signed))
}

/// An `f64` to the power of an `i64`. A large odd exponent rounds to an even `f64`, so the sign is
/// put back.
fn power_by_long_integer<'b>(x: Val<'b>, exponent: Val<'b>) -> Val<'b> {
    let rounded = exponent.cast(ElementType::F64);
    let lost_parity = (exponent % 2).not_equal(0)
        & rounded.abs().greater_equal(exact_integers(f64::MANTISSA_DIGITS));
    // The reciprocal tells the sign of a zero.
    let is_negative = x.less(0) | (1.0 / x).less(0);
    let power = x.pow(rounded);
    (lost_parity & is_negative).select(-power, power)
}
