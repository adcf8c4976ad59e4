//! Turns the division that ends a normalisation into a multiplication, which is several times quicker.
//!
//! The result is within 1.5 ULPs of the exact quotient, and has the same infinities, zeros and NaNs but for what that
//! error takes across the edge of the range. Only divisors that are seldom exact themselves qualify: a square root, and
//! a sum of exponentials. After any other, a whole quotient must come out whole, since it may be rounded down.

use tenon_ir::build::Val;
use tenon_ir::{Elementwise, Op};

use super::views::{extents, long_extents};
use crate::{Match, Pattern};

pub(super) const MULTIPLY_INSTEAD: Pattern = Pattern::new("multiply-by-reciprocal", multiply_instead);

/// A divisor beyond this or its reciprocal is first scaled by it, so that its own reciprocal is a normal number.
const FAR_FROM_ONE: f64 = (1_u128 << 64) as f64;

fn multiply_instead<'b>(found: &Match<'b>) -> Option<Val<'b>> {
    let (Op::Map(Elementwise::Div), &[x, stretched]) = (found.op(), found.operands()) else { return None };
    let divisor = stretched.made_by(&Op::Broadcast)?[0];
    if long_extents(divisor).len() == long_extents(x).len() || x.element().ok()? != tenon_ir::ElementType::F32 {
        return None;
    }
    let stretch = |small: Val<'b>| small.broadcast(&extents(x));
    match under_reshapes(divisor).producer()? {
        (Op::Map(Elementwise::Sqrt), _) => Some(x * stretch(1.0 / divisor)),
        (Op::Reduce { combine: Elementwise::Add, .. }, terms) => {
            terms[0].made_by(&Op::Map(Elementwise::Exp))?;
            let unless_small = divisor.greater(FAR_FROM_ONE).select(divisor.full_like(FAR_FROM_ONE.recip()), 1.0);
            let scale = divisor.less(FAR_FROM_ONE.recip()).select(divisor.full_like(FAR_FROM_ONE), unless_small);
            Some(x * stretch(scale) * stretch(1.0 / (divisor * scale)))
        }
        _ => None,
    }
}

fn under_reshapes(mut x: Val) -> Val {
    while let Some(operands) = x.made_by(&Op::Reshape) {
        x = operands[0];
    }
    x
}
