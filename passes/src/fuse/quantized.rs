//! Finds integer products of 8-bit factors, `matmul(cast(a) - a_zero, cast(b) - b_zero)`, which the runtime computes
//! without widening either factor in memory.

use tenon_ir::build::Val;
use tenon_ir::{ElementType, Elementwise, Op};

use super::views::{extents, is_view};
use crate::{Match, Pattern};

/// Puts each factor in the form that [`narrow_factor`] knows.
pub(super) const WIDEN_LAST: Pattern = Pattern::new("widen-after-views", widen_last);

/// The 8-bit tensor and the scalar zero point that an `i32` factor is made of.
pub(super) fn narrow_factor(factor: Val) -> Option<(Val, Val)> {
    let (widened, zero) = match factor.made_by(&Op::Map(Elementwise::Sub)) {
        Some(operands) => (operands[0], one_value(operands[1])?),
        None => (factor, factor.builder().scalar(ElementType::I32, 0)),
    };
    let narrow = widened.made_by(&Op::Cast { to: ElementType::I32 })?[0];
    matches!(narrow.ty().element()?, ElementType::I8 | ElementType::U8).then_some((narrow, zero))
}

fn one_value(tensor: Val) -> Option<Val> {
    let uniform = tensor.as_uniform().map(|number| tensor.builder().scalar(ElementType::I32, number));
    uniform.or_else(|| Some(tensor.made_by(&Op::Broadcast)?[0]).filter(|source| source.ty().is_scalar()))
}

fn widen_last<'b>(found: &Match<'b>) -> Option<Val<'b>> {
    let (Op::MatMul, &[left, right]) = (found.op(), found.operands()) else { return None };
    let widened = |(narrow, zero): (Val<'b>, Val<'b>)| narrow.cast(ElementType::I32) - zero.broadcast(&extents(narrow));
    let factors = [under_views(left)?, under_views(right)?].map(widened);
    Some(left.builder().op(Op::MatMul, &factors))
}

/// As [`narrow_factor`], with the views of the wide tensor applied to the narrow one.
fn under_views(mut factor: Val) -> Option<(Val, Val)> {
    let mut views = Vec::new();
    while let Some((op, operands)) = factor.producer().filter(|(op, _)| is_view(op)) {
        factor = operands[0];
        views.push((op, operands));
    }
    let (narrow, zero) = narrow_factor(factor)?;
    let viewed = |source, (op, operands): (Op, Vec<_>)| narrow.builder().op(op, &[&[source], &operands[1..]].concat());
    Some((views.into_iter().rev().fold(narrow, viewed), zero))
}
