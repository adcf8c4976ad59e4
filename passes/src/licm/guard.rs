//! Whether a loop runs at least once: known now, or asked by a `core.if` around it.

use rustc_hash::FxHashMap;
use tenon_ir::{Dense, Func, NewOp, Number, Op, OpId, Point, Value, ValueMap};

/// A longer condition is neither evaluated nor copied.
const MAX_CONDITION_OPS: usize = 64;

/// Whether the condition holds for the initial values, as far as scalar constants show.
pub(super) fn surely_runs(func: &Func, id: OpId) -> bool {
    let Some((ops, holds)) = simple_condition(func, id) else {
        return false;
    };
    let constant = |value| func.constant(value).filter(|dense| dense.shape().is_empty()).cloned();
    let initial = func.args(func.regions(id)[0]).iter().zip(func.operands(id));
    let mut known: FxHashMap<Value, Dense> =
        initial.filter_map(|(&arg, &value)| Some((arg, constant(value)?))).collect();
    let value_of = |known: &FxHashMap<Value, Dense>, value| {
        known.get(&value).cloned().or_else(|| constant(value))
    };
    for &op in &ops {
        if func.has_effects(op) {
            return false;
        }
        let operands: Option<Vec<_>> =
            func.operands(op).iter().map(|&operand| value_of(&known, operand)).collect();
        let operands = operands.filter(|_| func.op(op).is_elementwise());
        let results =
            operands.and_then(|operands| tenon_interp::evaluate(func.op(op), &operands).ok());
        if let Some(results) = results {
            known.extend(func.results(op).iter().copied().zip(results));
        }
    }
    value_of(&known, holds).is_some_and(|holds| holds.get(0) == Number::Int(1))
}

/// Puts the loop inside a `core.if` on its own first condition, unless that may not be computed
/// twice.
pub(super) fn wrap(func: &mut Func, id: OpId) -> bool {
    let Some(runs) = first_condition(func, id) else {
        return false;
    };
    let initial = func.operands(id).to_vec();
    let results = func.results(id).to_vec();
    let loc = func.loc(id).clone();
    let taken = func.new_region();
    let skipped = func.new_region();
    let guard =
        NewOp::new(Op::If, &[runs], &loc).results(func.types(&results)).regions([taken, skipped]);
    let guard = func.insert(Point::Before(id), guard);
    for (position, &result) in results.iter().enumerate() {
        func.replace_all_uses(result, func.results(guard)[position]);
    }
    func.move_op(id, Point::End(taken));
    func.insert(Point::End(taken), NewOp::new(Op::Yield, &results, &loc));
    func.insert(Point::End(skipped), NewOp::new(Op::Yield, &initial, &loc));
    true
}

/// Computes the condition on the initial values, before the loop.
fn first_condition(func: &mut Func, id: OpId) -> Option<Value> {
    let (ops, holds) = simple_condition(func, id)?;
    let args = func.args(func.regions(id)[0]).iter().copied();
    let mut map: ValueMap = args.zip(func.operands(id).iter().copied()).collect();
    let mapped = |map: &ValueMap, value: Value| map.get(&value).copied().unwrap_or(value);
    for op in ops {
        let operands: Vec<_> =
            func.operands(op).iter().map(|&operand| mapped(&map, operand)).collect();
        let types = func.results(op).iter().map(|&result| func.ty(result).without_symbols());
        let copy = NewOp::new(func.op(op).clone(), &operands, func.loc(op)).results(types);
        let copy = func.insert(Point::Before(id), copy);
        map.extend(func.results(op).iter().copied().zip(func.results(copy).iter().copied()));
    }
    Some(mapped(&map, holds))
}

/// The ops of a condition that is short, flat and repeatable, and the value that it yields.
fn simple_condition(func: &Func, id: OpId) -> Option<(Vec<OpId>, Value)> {
    let region = func.regions(id)[0];
    let ops: Vec<_> = func.ops(region).filter(|&op| !func.op(op).is_terminator()).collect();
    let is_simple = |&op: &OpId| func.regions(op).is_empty() && func.is_repeatable(op);
    let holds = *func.yielded(region)?.first()?;
    (ops.len() <= MAX_CONDITION_OPS && ops.iter().all(is_simple)).then_some((ops, holds))
}
