//! Ops on the bits of elements.

use tenon_frontend_common::compose::bitcast_through_parts;

use super::elementwise::{binary, unary};
use super::prelude::*;

pub(super) fn rows() -> Vec<Lowering> {
    vec![
        binary("shift_left", |x, count| Ok(x << count)),
        binary("shift_right_arithmetic", |x, count| shift_right(x, count, true)),
        binary("shift_right_logical", |x, count| shift_right(x, count, false)),
        unary("popcnt", count_ones),
        unary("count_leading_zeros", leading_zeros),
        Lowering::new("bitcast_convert", |node| {
            bitcast_through_parts(node.operand(0)?, declared_element(node)?, bitcast)
        }),
        Lowering::new("reduce_precision", reduce_precision).conversion(),
    ]
}

/// The integer type that is as wide as `element`.
fn integer_like(element: ElementType, is_signed: bool) -> Result<ElementType> {
    let fits = |other: &ElementType| other.is_integer() && other.bits() == element.bits();
    let found = ElementType::NUMERIC
        .iter()
        .copied()
        .filter(fits)
        .find(|other| other.is_signed() == is_signed);
    found.ok_or_else(|| Error::invalid(format!("no integer type is as wide as {element}")))
}

pub(super) fn unsigned_bits(x: Val) -> Result<Val> {
    Ok(x.bitcast(integer_like(x.element()?, false)?))
}

/// What is ordered as IEEE 754's total order has `x`: -NaN, -inf, -0, 0, inf, NaN.
pub(super) fn total_order(x: Val) -> Val {
    x.then(|_| {
        if !x.element()?.is_float() {
            return Ok(x);
        }
        let signed = integer_like(x.element()?.compute_type(), true)?;
        let bits = x.promoted().bitcast(signed);
        Ok(bits.less(0).select(bits ^ (i64::MAX >> (64 - signed.bits())), bits))
    })
}

fn shift_right<'b>(x: Val<'b>, count: Val<'b>, is_signed: bool) -> Result<Val<'b>> {
    let shifted = integer_like(x.element()?, is_signed)?;
    Ok((x.cast(shifted) >> count.cast(shifted)).cast(x.element()?))
}

/// The widths 1, 2, 4 and so on below that of a type.
fn halvings(element: ElementType) -> impl Iterator<Item = u64> {
    (0..element.bits().ilog2()).map(|power| 1 << power)
}

/// Adds neighbouring fields of one bit, then of two, and so on.
fn count_ones(x: Val) -> Result<Val> {
    let add_fields = |fields, width: u64| {
        let low_fields = u64::MAX / ((1 << width) + 1);
        (Val::like(fields, low_fields) & fields) + (fields >> width & low_fields)
    };
    Ok(halvings(x.element()?).fold(unsigned_bits(x)?, add_fields).cast(x.element()?))
}

fn leading_zeros(x: Val) -> Result<Val> {
    let smeared =
        halvings(x.element()?).fold(unsigned_bits(x)?, |bits, width| bits | bits >> width);
    Ok(count_ones(!smeared)?.cast(x.element()?))
}

/// Between types of different widths, the parts of an element lie along a last axis, the lowest
/// first.
fn bitcast(x: Val, to: ElementType) -> Result<Val> {
    let from = x.element()?;
    let rank = x.rank()?;
    if from.bits() == to.bits() {
        return Ok(x.bitcast(to));
    }
    let (wide, narrow) = if from.bits() > to.bits() { (from, to) } else { (to, from) };
    let parts = i64::from(wide.bits() / narrow.bits());
    let word = integer_like(wide, false)?;
    let shifts = x.builder().iota(parts).cast(word) * i64::from(narrow.bits());
    let bits = if to == ElementType::Bool {
        (unsigned_bits(x)?.unsqueeze(&[rank]) >> shifts & 1).cast(to)
    } else if from == wide {
        (unsigned_bits(x)?.unsqueeze(&[rank]) >> shifts).cast(integer_like(to, false)?)
    } else {
        ensure!(rank > 0, "a scalar of {from} does not fill a {to}");
        check_shapes(&[x.dim(rank - 1)], &shifts.dims()?, "the operands")?;
        let parts = if from == ElementType::Bool { x } else { unsigned_bits(x)? };
        (parts.cast(word) << shifts).reduce(Elementwise::Or, &[rank - 1], false)
    };
    Ok(bits.bitcast(to))
}

/// Rounds to a narrower format without subnormal numbers, and stays in the operand's type.
fn reduce_precision<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let (own_exponent, own_mantissa): (usize, usize) = match x.element()? {
        ElementType::F16 => (5, 10),
        ElementType::BF16 => (8, 7),
        ElementType::F32 => (8, 23),
        ElementType::F64 => (11, 52),
        other => {
            return Err(Error::unsupported(format!("the precision of {other} cannot be reduced")));
        }
    };
    let exponent: usize = node.attr("exponent_bits")?;
    let mantissa: usize = node.attr("mantissa_bits")?;
    ensure!(exponent > 0, "the exponent needs a bit");
    let mut bits = unsigned_bits(x)?;
    if mantissa < own_mantissa {
        let dropped = own_mantissa - mantissa;
        let below_half = (1u64 << (dropped - 1)) - 1;
        bits = (bits + (bits >> dropped & 1) + below_half) & u64::MAX << dropped;
    }
    if exponent < own_exponent {
        let bias = |bits: usize| (1u64 << (bits - 1)) - 1;
        let all_ones = (1u64 << own_exponent) - 1;
        let biased = bits >> own_mantissa & all_ones;
        let zero = bits & 1u64 << (own_exponent + own_mantissa);
        bits = biased
            .greater(bias(own_exponent) + bias(exponent))
            .select(zero | all_ones << own_mantissa, bits);
        bits = biased.less_equal(bias(own_exponent) - bias(exponent)).select(zero, bits);
    }
    Ok(x.is_nan().select(x, bits.bitcast(x.element()?)))
}
