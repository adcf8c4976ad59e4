//! Splits a loop in two on a condition that it does not change, so that neither copy reads or
//! computes the arm that it would not select. A copy that then no longer depends on the loop around
//! it runs once, before that.

use tenon_ir::{Func, NewOp, Op, OpId, Point, Region, Value, ValueMap};

/// A shorter loop does not make up for a branch that may be mispredicted.
const MIN_TRIPS: i64 = 32;

pub(super) fn unswitch(func: &mut Func) {
    let order = func.walk(func.body());
    let chosen: Vec<_> =
        order.into_iter().filter(|&id| invariant_condition(func, id).is_some()).collect();
    if chosen.is_empty() {
        return;
    }
    let source = func.clone();
    let mut branches = Vec::new();
    // Backwards, so that what a copy reads from the source has not been replaced yet.
    for id in chosen.into_iter().rev() {
        let Some(condition) = invariant_condition(&source, id) else {
            continue;
        };
        let arms = [1, 2].map(|arm| copy_with_arm(func, &source, id, condition, arm));
        let branch = NewOp::new(Op::If, &[condition], source.loc(id))
            .results(source.types(source.results(id)))
            .regions(arms);
        let branch = func.insert(Point::Before(id), branch);
        func.replace_op(id, &Vec::from(func.results(branch)));
        branches.push(branch);
    }
    crate::remove_dead_code(func);
    for branch in branches {
        hoist_invariant_arms(func, branch);
    }
}

fn hoist_invariant_arms(func: &mut Func, branch: OpId) {
    let Some(outer) = (!func.is_erased(branch)).then(|| loop_that_runs(func, branch)).flatten()
    else {
        return;
    };
    let body = func.regions(outer)[0];
    let ops = func.walk(body);
    if ops.iter().any(|&id| {
        !matches!(func.op(id), Op::Store | Op::For { .. } | Op::If) && func.has_effects(id)
    }) {
        return;
    }
    let stores = ops.into_iter().filter(|&id| *func.op(id) == Op::Store);
    let written: Vec<_> = stores.map(|id| func.underlying(func.operands(id)[1])).collect();
    let is_invariant = |&id: &OpId| {
        let is_fixed = |input: Value| {
            !func.is_defined_within(body, input) && !written.contains(&func.underlying(input))
        };
        matches!(func.op(id), Op::For { .. })
            && !func.has_effects(id)
            && func.inputs(id).into_iter().all(is_fixed)
    };
    let arms = func.regions(branch).iter().flat_map(|&arm| func.ops(arm));
    for id in Vec::from_iter(arms.filter(is_invariant)) {
        func.move_op(id, Point::Before(outer));
    }
}

/// The loop whose body holds an op, if that is known to run: the loads of either arm are then known
/// to be in range.
fn loop_that_runs(func: &Func, id: OpId) -> Option<OpId> {
    let outer = func.parent_op(func.parent_region(id))?;
    let (Op::For { .. }, &[begin, end]) = (func.op(outer), func.operands(outer)) else {
        return None;
    };
    let around = func.parent_region(outer);
    let is_a_range = func.parent_op(around).is_some_and(|id| *func.op(id) == Op::Parallel);
    (is_a_range && func.args(around) == [begin, end] || func.trip_count(outer) > Some(0))
        .then_some(outer)
}

/// The condition of a select in an innermost loop, if it comes from outside and one arm has work of
/// its own.
fn invariant_condition(func: &Func, id: OpId) -> Option<Value> {
    let (Op::For { vector: false, .. }, &[_, _], &[body]) =
        (func.op(id), func.operands(id), func.regions(id))
    else {
        return None;
    };
    let is_short = func.trip_count(id).is_some_and(|trips| trips < MIN_TRIPS);
    if is_short || func.ops(body).any(|inner| !func.regions(inner).is_empty()) {
        return None;
    }
    let is_own_work = |&arm: &Value| func.defining_region(arm) == body && func.uses(arm).len() == 1;
    let selects = func
        .ops(body)
        .filter(|&inner| *func.op(inner) == Op::Select)
        .map(|select| func.operands(select));
    selects
        .filter(|operands| operands[1..].iter().any(is_own_work))
        .map(|operands| operands[0])
        .find(|&condition| func.defining_region(condition) != body)
}

/// A region that runs the loop with each select on `condition` replaced by its operand number
/// `arm`.
fn copy_with_arm(func: &mut Func, source: &Func, id: OpId, condition: Value, arm: usize) -> Region {
    let region = func.new_region();
    let mut map = ValueMap::from_iter(source.inputs(id).into_iter().map(|input| (input, input)));
    let copy = func.copy_op(Point::End(region), source, id, &mut map);
    for inner in func.walk(func.regions(copy)[0]) {
        if *func.op(inner) == Op::Select && func.operands(inner)[0] == condition {
            func.replace_op(inner, &[func.operands(inner)[arm]]);
        }
    }
    func.insert(Point::End(region), NewOp::new(Op::Yield, func.results(copy), source.loc(id)));
    region
}
