//! `div-to-reciprocal`: turns the division that ends a normalisation or a hard sigmoid into a
//! multiplication, which is several times quicker.
//!
//! ```mlir
//! %root = core.sqrt %variance                  %root = core.sqrt %variance
//!                                              %inverse = core.div %one, %root
//! %wide = core.broadcast %root, 4, 64    =>    %wide = core.broadcast %inverse, 4, 64
//! %y = core.div %x, %wide                      %y = core.mul %x, %wide
//! ```
//!
//! This changes rounding. The result is within 1.5 ULPs of the exact quotient, and has the same
//! infinities, zeros and NaNs but for what that error takes across the edge of the range. So the
//! pass does nothing under strict numerics, and leaves any quotient that a
//! [decision](super::decisions) depends on. Only divisors that are seldom exact themselves qualify:
//! a square root, and a sum of exponentials.
//!
//! A hard sigmoid is `min(max(x, 0), 6) / 6`, and a hard swish multiplies the clamp before it is
//! divided. The reciprocal of that constant must be so accurate that exact quotients stay exact.

use tenon_ir::build::{Builder, Result, Val};
use tenon_ir::{
    Diagnostic, Dim, ElementType, Elementwise, Func, Level, Number, Numerics, Op, OpId, Value,
};

use super::decisions::FloatSources;
use super::replace::{find_all, replace_all};
use super::softmax::{axes_of_subtracted_maximum, made_by, under_reshapes};
use crate::in_place::pooled;
use crate::{Context, Pass};

/// A divisor beyond this or its reciprocal is first scaled by it, so that its own reciprocal is a
/// normal number.
const FAR_FROM_ONE: f64 = (1_u128 << 64) as f64;
/// A product with a reciprocal that is off by no more rounds to the quotient, if that is a float.
const MAX_RECIPROCAL_ERROR: f64 = f32::EPSILON as f64 / 4.0;

pub(super) fn pass() -> Pass {
    Pass::on_functions(
        "div-to-reciprocal",
        "Multiplies by a reciprocal where that is harmless",
        run,
    )
    .at(Level::Core..=Level::Core)
}

fn run(func: &mut Func, context: &mut Context<'_>) -> std::result::Result<(), Diagnostic> {
    if context.numerics() == Numerics::Strict {
        return Ok(());
    }
    let mut divisions = find_all(func, |id| Division::of(func, id));
    if !divisions.is_empty() {
        let decisive = FloatSources::new(func).decisive_values();
        divisions.retain(|&(id, _)| !decisive.contains(&func.results(id)[0]));
    }
    let count = replace_all(func, "multiply-by-reciprocal", &divisions, multiply_by_reciprocal)?;
    context.count("divisions-replaced", count);
    Ok(())
}

/// A division by a smaller tensor that is broadcast.
struct Division {
    dividend: Value,
    divisor: Value,
    /// The sizes that the divisor is broadcast to.
    sizes: Vec<Value>,
    /// Whether the divisor may be so large or so small that its reciprocal is no normal number.
    needs_scaling: bool,
}

impl Division {
    fn of(func: &Func, id: OpId) -> Option<Self> {
        let (Op::Map(Elementwise::Div), &[dividend, wide]) = (func.op(id), func.operands(id))
        else {
            return None;
        };
        let (&divisor, sizes) = made_by(func, wide, &Op::Broadcast)?.split_first()?;
        let is_repeated = non_unit_rank(func, divisor)? < non_unit_rank(func, wide)?;
        if !is_repeated || func.ty(dividend).element() != Some(ElementType::F32) {
            return None;
        }
        let needs_scaling = match func.producer(under_reshapes(func, divisor))? {
            (Op::Map(Elementwise::Sqrt), _) => false,
            (Op::Reduce { combine: Elementwise::Add, axes }, &[terms]) => {
                let exponents = made_by(func, terms, &Op::Map(Elementwise::Exp))?[0];
                // Such a sum has a term of 1 and none above it.
                axes_of_subtracted_maximum(func, exponents) != Some(axes)
            }
            (Op::Constant { .. }, _) if ends_a_hard_sigmoid(func, dividend, divisor) => false,
            _ => return None,
        };
        Some(Self { dividend, divisor, sizes: sizes.to_vec(), needs_scaling })
    }
}

fn ends_a_hard_sigmoid(func: &Func, dividend: Value, divisor: Value) -> bool {
    let number = |value| func.uniform_constant(value).map(Number::to_f64);
    let Some(bound) = number(divisor) else {
        return false;
    };
    // The operand of a `min` or a `max` with a constant.
    let bounded = |value, function, bound: f64| match *made_by(func, value, &Op::Map(function))? {
        [x, other] | [other, x] if number(other) == Some(bound) => Some(x),
        _ => None,
    };
    let is_clamp = |&value: &Value| {
        let below_the_top = bounded(value, Elementwise::Min, bound);
        below_the_top.and_then(|x| bounded(x, Elementwise::Max, 0.0)).is_some()
    };
    let factors = made_by(func, dividend, &Op::Map(Elementwise::Mul)).unwrap_or_default();
    let reciprocal = (bound as f32).recip();
    let is_accurate = (f64::from(reciprocal) * bound - 1.0).abs() <= MAX_RECIPROCAL_ERROR;
    is_accurate && (is_clamp(&dividend) || factors.iter().any(is_clamp))
}

fn multiply_by_reciprocal<'b>(b: &'b Builder, found: &Division) -> Result<Val<'b>> {
    let dividend = b.val(found.dividend);
    let divisor = b.val(found.divisor);
    let sizes: Vec<_> = found.sizes.iter().map(|&size| pooled(b, size)).collect();
    // The operator would broadcast both sides, not knowing that their shapes agree.
    let times =
        |x, factor: Val<'b>| b.op(Op::Map(Elementwise::Mul), &[x, factor.broadcast(&sizes)]);
    if !found.needs_scaling {
        return Ok(times(dividend, 1.0 / divisor));
    }
    let tiny = FAR_FROM_ONE.recip();
    let scale = divisor.greater(FAR_FROM_ONE).select(divisor.full_like(tiny), 1.0);
    let scale = divisor.less(tiny).select(divisor.full_like(FAR_FROM_ONE), scale);
    Ok(times(times(dividend, scale), 1.0 / (divisor * scale)))
}

fn non_unit_rank(func: &Func, tensor: Value) -> Option<usize> {
    Some(func.ty(tensor).dims()?.iter().filter(|&&dim| dim != Dim::Static(1)).count())
}
