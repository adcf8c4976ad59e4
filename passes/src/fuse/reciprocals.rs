//! Turns the division that ends a normalisation into a multiplication, which is several times
//! quicker.
//!
//! The result is within 1.5 ULPs of the exact quotient, and has the same infinities, zeros and NaNs
//! but for what that error takes across the edge of the range. Only divisors that are seldom exact
//! themselves qualify: a square root, and a sum of exponentials. The pattern is not offered a
//! quotient that a [decision](super::decisions) depends on.

use tenon_ir::build::Val;
use tenon_ir::{Elementwise, Op};

use super::views::{extents, long_extents};
use crate::{Match, Pattern};

pub(super) const MULTIPLY_INSTEAD: Pattern =
    Pattern::new("multiply-by-reciprocal", multiply_instead);

/// A divisor beyond this or its reciprocal is first scaled by it, so that its own reciprocal is a
/// normal number.
const FAR_FROM_ONE: f64 = (1_u128 << 64) as f64;

fn multiply_instead<'b>(found: &Match<'b>) -> Option<Val<'b>> {
    let (Op::Map(Elementwise::Div), &[x, stretched]) = (found.op(), found.operands()) else {
        return None;
    };
    let divisor = stretched.made_by(&Op::Broadcast)?[0];
    if long_extents(divisor).len() == long_extents(x).len()
        || x.element().ok()? != tenon_ir::ElementType::F32
    {
        return None;
    }
    let stretch = |small: Val<'b>| small.broadcast(&extents(x));
    match under_reshapes(divisor).producer()? {
        (Op::Map(Elementwise::Sqrt), _) => Some(x * stretch(1.0 / divisor)),
        (Op::Reduce { combine: Elementwise::Add, axes }, terms) => {
            let exponents = terms[0].made_by(&Op::Map(Elementwise::Exp))?[0];
            // Such a sum has a term of 1 and none above it.
            if is_below_its_maximum(exponents, &axes) {
                return Some(x * stretch(1.0 / divisor));
            }
            let unless_small =
                divisor.greater(FAR_FROM_ONE).select(divisor.full_like(FAR_FROM_ONE.recip()), 1.0);
            let scale = divisor
                .less(FAR_FROM_ONE.recip())
                .select(divisor.full_like(FAR_FROM_ONE), unless_small);
            Some(x * stretch(scale) * stretch(1.0 / (divisor * scale)))
        }
        _ => None,
    }
}

/// Whether a tensor is `x - max(x, axes)`, as in a softmax.
fn is_below_its_maximum(difference: Val, axes: &[usize]) -> bool {
    let Some(operands) = difference.made_by(&Op::Map(Elementwise::Sub)) else {
        return false;
    };
    let Some(broadcast) = operands[1].made_by(&Op::Broadcast) else {
        return false;
    };
    let x = operands[0];
    let maximum = broadcast[0];
    let mut kept = extents(x);
    for &axis in axes {
        kept[axis] = x.builder().index(1);
    }
    let is_aligned =
        extents(maximum) == kept || extents(maximum).is_empty() && axes.len() == kept.len();
    let reduction = Op::Reduce { combine: Elementwise::Max, axes: axes.into() };
    is_aligned && under_reshapes(maximum).made_by(&reduction).is_some_and(|reduced| reduced[0] == x)
}

fn under_reshapes(mut x: Val) -> Val {
    while let Some(operands) = x.made_by(&Op::Reshape) {
        x = operands[0];
    }
    x
}
