//! The canonical form of `core.select`. Its operands all have the result's shape, so no rewrite
//! loses that.

use tenon_ir::build::Val;
use tenon_ir::{ElementType, Elementwise, Number, Op};

use super::broadcasts::source;
use crate::Match;

/// How many views are looked through.
const MAX_VIEWS: usize = 4;

fn parts<'b>(op: &Match<'b>) -> Option<[Val<'b>; 3]> {
    op.operands().try_into().ok().filter(|_| *op.op() == Op::Select)
}

pub(super) fn equal_arms<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let [_, if_true, if_false] = parts(op)?;
    are_same(if_true, if_false, MAX_VIEWS).then_some(if_true)
}

pub(super) fn negated<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let [condition, if_true, if_false] = parts(op)?;
    Some(without_negation(condition, MAX_VIEWS)?.select(if_false, if_true))
}

/// An arm that selects on the same condition is its own arm on that side.
pub(super) fn nested<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let [condition, if_true, if_false] = parts(op)?;
    let inner_arm = |arm: Val<'b>, side: usize| {
        let inner = source(arm).made_by(&Op::Select)?;
        are_same(inner[0], condition, MAX_VIEWS).then_some(inner[side])
    };
    match (inner_arm(if_true, 1), inner_arm(if_false, 2)) {
        (None, None) => None,
        (first, second) => {
            Some(condition.select(first.unwrap_or(if_true), second.unwrap_or(if_false)))
        }
    }
}

pub(super) fn true_false<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let [condition, if_true, if_false] =
        parts(op).filter(|_| op.result().element().ok() == Some(ElementType::Bool))?;
    match (if_true.as_uniform()?, if_false.as_uniform()?) {
        (Number::Int(1), Number::Int(0)) => Some(condition),
        (Number::Int(0), Number::Int(1)) => Some(!condition),
        _ => None,
    }
}

/// Whether two values are the same once they are broadcast to one shape.
fn are_same(a: Val, b: Val, views: usize) -> bool {
    let a = source(a);
    let b = source(b);
    let same_view = |((view, left), (other, right)): ((Op, Vec<Val>), (Op, Vec<Val>))| {
        let same_input =
            left[0].dims().ok() == right[0].dims().ok() && are_same(left[0], right[0], views - 1);
        view == other && left[1..] == right[1..] && same_input
    };
    a == b || views > 0 && as_view(a).zip(as_view(b)).is_some_and(same_view)
}

/// For views of `not x`, the same views of `x`.
fn without_negation(condition: Val, views: usize) -> Option<Val> {
    if let Some(operands) = condition.made_by(&Op::Map(Elementwise::Not)) {
        return Some(operands[0]);
    }
    let (view, mut operands) = as_view(condition)?;
    operands[0] = without_negation(operands[0], views.checked_sub(1)?)?;
    Some(condition.builder().op(view, &operands))
}

/// The op that made a value, if all its elements come from its first operand.
fn as_view(x: Val) -> Option<(Op, Vec<Val>)> {
    x.producer().filter(|(op, _)| op.is_view())
}
