//! Maxima and minima as IEEE 754 has them, with -0 below +0.
//!
//! `core` leaves open which of two zeros it gives. But a maximum is negative only if all its
//! operands are, and a minimum if any is, so the sign of the result is the `and` or the `or` of
//! theirs. That takes no comparison, and is left out where two zeros cannot meet.

use Elementwise::{Abs, Add, And, Exp, Max, Min, Or};

use super::bits::unsigned_bits;
use super::prelude::*;

/// `x` combined with `y` by any function.
pub(super) fn combine<'b>(function: Elementwise, x: Val<'b>, y: Val<'b>) -> Result<Val<'b>> {
    if !matches!(function, Min | Max) || !x.element()?.is_float() {
        return Ok(x.map2(function, y));
    }
    let (other, constant) = match (x.as_uniform(), y.as_uniform()) {
        (_, Some(constant)) => (x, constant.to_f64()),
        (Some(constant), _) => (y, constant.to_f64()),
        _ => {
            return combine_all(function, &[x, y], |function, pair| {
                pair[0].map2(function, pair[1])
            });
        }
    };
    let plain = x.map2(function, y);
    Ok(match (function, constant.is_sign_negative()) {
        _ if constant != 0.0 => plain,
        // A ReLU. Adding +0 turns -0 into +0, and changes nothing else.
        (Max, false) => plain + 0.0,
        (Min, true) => -(-plain + 0.0),
        // The constant is the zero that loses a tie.
        _ => other.equal(0).select(other, plain),
    })
}

/// `apply(function, operands)`, where `apply` combines elements of the operands in any pattern: a
/// reduction, a scan or a scatter.
pub(super) fn combine_all<'b>(
    function: Elementwise,
    operands: &[Val<'b>],
    apply: impl Fn(Elementwise, &[Val<'b>]) -> Val<'b>,
) -> Result<Val<'b>> {
    let plain = apply(function, operands);
    let element = plain.element()?;
    if !matches!(function, Min | Max)
        || !element.is_float()
        || operands.iter().all(|&x| lacks_negative_zero(x))
    {
        return Ok(plain);
    }
    let bits = operands.iter().map(|x| unsigned_bits(x.promoted())).collect::<Result<Vec<_>>>()?;
    let magnitude = u64::MAX >> (65 - element.compute_type().bits());
    let plain = unsigned_bits(plain.promoted())?;
    let signed = match function {
        Max => plain & (apply(And, &bits) | magnitude),
        _ => plain | (apply(Or, &bits) & (magnitude + 1)),
    };
    Ok(signed.bitcast(element.compute_type()).cast(element))
}

/// Whether the op that made a tensor shows that it holds no -0, as for a ReLU that is pooled.
fn lacks_negative_zero(mut x: Val) -> bool {
    let is_constant =
        |x: Val, holds: fn(f64) -> bool| x.as_uniform().is_some_and(|value| holds(value.to_f64()));
    loop {
        match x.producer() {
            Some((Op::Window { .. } | Op::Slice { .. }, operands)) => x = operands[0],
            Some((Op::Pad, operands)) if is_constant(operands[1], |fill| fill != 0.0) => {
                x = operands[0]
            }
            Some((Op::Map(Abs | Exp), _)) => return true,
            Some((Op::Map(Add), terms)) => {
                return terms.iter().any(|&term| is_constant(term, |term| term.to_bits() == 0));
            }
            _ => return false,
        }
    }
}
