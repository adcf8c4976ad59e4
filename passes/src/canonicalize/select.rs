//! The canonical form of `core.select`. Its operands all have the result's shape, so no rewrite
//! loses that.

use tenon_ir::build::Val;
use tenon_ir::{ElementType, Elementwise, Number, Op};

use super::broadcasts::unbroadcast;
use crate::Match;

/// How many views are looked through.
const MAX_VIEWS: usize = 4;

/// The positions of the arms among the operands.
const IF_TRUE: usize = 1;
const IF_FALSE: usize = 2;

fn as_select<'b>(op: &Match<'b>) -> Option<[Val<'b>; 3]> {
    let (Op::Select, &[condition, if_true, if_false]) = (op.op(), op.operands()) else {
        return None;
    };
    Some([condition, if_true, if_false])
}

/// `select(c, x, x)` is `x`, also where the arms are equal views of it.
pub(super) fn equal_arms<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let [_, if_true, if_false] = as_select(op)?;
    are_same(if_true, if_false, MAX_VIEWS).then_some(if_true)
}

/// `select(!c, a, b)` is `select(c, b, a)`.
pub(super) fn negated<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let [condition, if_true, if_false] = as_select(op)?;
    Some(without_negation(condition, MAX_VIEWS)?.select(if_false, if_true))
}

/// An arm that selects on the same condition is its own arm on that side.
pub(super) fn nested<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let [condition, if_true, if_false] = as_select(op)?;
    let inner_true = arm_under(condition, if_true, IF_TRUE);
    let inner_false = arm_under(condition, if_false, IF_FALSE);
    if inner_true.is_none() && inner_false.is_none() {
        return None;
    }
    Some(condition.select(inner_true.unwrap_or(if_true), inner_false.unwrap_or(if_false)))
}

/// One arm of `x`, if that is a select on this condition.
fn arm_under<'b>(condition: Val<'b>, x: Val<'b>, arm: usize) -> Option<Val<'b>> {
    let operands = unbroadcast(x).made_by(&Op::Select)?;
    are_same(operands[0], condition, MAX_VIEWS).then_some(operands[arm])
}

/// `select(c, true, false)` is `c`.
pub(super) fn true_false<'b>(op: &Match<'b>) -> Option<Val<'b>> {
    let [condition, if_true, if_false] = as_select(op)?;
    if op.result().element().ok()? != ElementType::Bool {
        return None;
    }
    match (if_true.as_uniform()?, if_false.as_uniform()?) {
        (Number::Int(1), Number::Int(0)) => Some(condition),
        (Number::Int(0), Number::Int(1)) => Some(!condition),
        _ => None,
    }
}

/// Whether two values are the same once they are broadcast to one shape.
fn are_same(a: Val, b: Val, max_views: usize) -> bool {
    let a = unbroadcast(a);
    let b = unbroadcast(b);
    if a == b {
        return true;
    }
    let (Some((left_view, left)), Some((right_view, right))) = (as_view(a), as_view(b)) else {
        return false;
    };
    let is_same_view = left_view == right_view
        && left[1..] == right[1..]
        && left[0].dims().ok() == right[0].dims().ok();
    max_views > 0 && is_same_view && are_same(left[0], right[0], max_views - 1)
}

/// For views of `not x`, the same views of `x`.
fn without_negation(condition: Val, max_views: usize) -> Option<Val> {
    if let Some(operands) = condition.made_by(&Op::Map(Elementwise::Not)) {
        return Some(operands[0]);
    }
    let (view, mut operands) = as_view(condition)?;
    operands[0] = without_negation(operands[0], max_views.checked_sub(1)?)?;
    Some(condition.builder().op(view, &operands))
}

/// The op that made a value, if all its elements come from its first operand.
fn as_view(x: Val) -> Option<(Op, Vec<Val>)> {
    x.producer().filter(|(op, _)| op.is_view())
}
