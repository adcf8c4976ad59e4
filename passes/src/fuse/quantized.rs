//! Finds integer products of 8-bit factors, `matmul(cast(a) - a_zero, cast(b) - b_zero)`, which the
//! runtime computes without widening either factor in memory.

use tenon_ir::build::Val;
use tenon_ir::ops::library::products::{quantized_factor, widened_bytes};
use tenon_ir::{ElementType, Elementwise, Op};

use super::views::{extents, is_unit};
use crate::{Match, Pattern};

/// Puts each factor in the form that [`quantized_factor`] knows.
pub(super) const WIDEN_LAST: Pattern = Pattern::new("widen-after-views", widen_last);

fn widen_last<'b>(found: &Match<'b>) -> Option<Val<'b>> {
    let (Op::MatMul, &[left, right]) = (found.op(), found.operands()) else {
        return None;
    };
    let widened = |(narrow, zero): (Val<'b>, Val<'b>)| {
        narrow.cast(ElementType::I32) - zero.broadcast(&extents(narrow))
    };
    let b = left.builder();
    let left = widened(under_views(left)?);
    if let Some(right) = under_views(right) {
        return Some(b.op(Op::MatMul, &[left, widened(right)]));
    }
    // With a zero point for each column, a (b - zeros) = a (b - middle) - sum(a) (zeros - middle).
    let (narrow, zeros) = with_column_zeros(right)?;
    let middle =
        b.scalar(ElementType::I32, if narrow.element().ok()? == ElementType::U8 { 128 } else { 0 });
    let product = b.op(Op::MatMul, &[left, widened((narrow, middle))]);
    let shape = extents(product);
    let depth = left.rank().ok()? - 1;
    Some(product - left.sum(&[depth], true).broadcast(&shape) * (zeros - middle).broadcast(&shape))
}

/// The 8-bit matrices that a factor is made of, and zero points that are the same for all of their
/// rows.
fn with_column_zeros(factor: Val) -> Option<(Val, Val)> {
    let source = factor.made_by(&Op::Broadcast).map_or(factor, |operands| operands[0]);
    let operands = source.made_by(&Op::Map(Elementwise::Sub))?;
    let narrow = widened_bytes(operands[0])?;
    let zeros = operands[1].made_by(&Op::Broadcast)?[0];
    let is_one_row = extents(zeros).into_iter().nth_back(1).is_none_or(is_unit);
    is_one_row.then(|| (narrow.broadcast(&extents(factor)), zeros))
}

/// As [`quantized_factor`], with the views of the wide tensor applied to the narrow one.
fn under_views(mut factor: Val) -> Option<(Val, Val)> {
    let mut views = Vec::new();
    while let Some((op, operands)) = factor.producer().filter(|(op, _)| op.is_view()) {
        factor = operands[0];
        views.push((op, operands));
    }
    let (narrow, zero) = quantized_factor(factor)?;
    let viewed = |source, (op, operands): (Op, Vec<_>)| {
        narrow.builder().op(op, &[&[source], &operands[1..]].concat())
    };
    Some((views.into_iter().rev().fold(narrow, viewed), zero))
}
