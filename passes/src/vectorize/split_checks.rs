//! `split-checks`: checks all the indices of a gather before its loop, which can then run in lanes.
//!
//! ```mlir
//!                                      %all = loop.for %i = 0 to %n {combine = ["and"]} {
//! loop.for %i = 0 to %n {                %k = loop.load %indices, %i
//!   %k = loop.load %indices, %i          core.yield (%k < %extent)
//!   core.check (%k < %extent)    =>    }
//!   %a = loop.load %table, %k          core.if %all { } {
//!   .. core.exp %a ..                    .. the loop with only its checks, for the error ..
//! }                                    }
//!                                      .. the loop without its checks ..
//! ```
//!
//! The indices are read twice, which pays only if the loop has other work.

use rustc_hash::FxHashSet;
use tenon_ir::{
    Diagnostic, ElementType, Elementwise, Func, Level, NewOp, Op, OpId, Point, Region, Type, Value,
    ValueMap,
};

use super::marks::{innermost_serial_loops, serial_loop};
use super::uniformity::routine_of;
use crate::{Context, Pass};

/// A shorter loop does not repay a second one.
const MIN_TRIP_COUNT: i64 = 16;
/// Nor does one with fewer ops on floats, unless one of them is a routine.
const MIN_FLOAT_OPS: usize = 4;

pub(super) fn pass() -> Pass {
    Pass::on_functions("split-checks", "Checks the indices of a gather before its loop", run)
        .at(Level::Loop..=Level::Loop)
}

fn run(func: &mut Func, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    for id in innermost_serial_loops(func) {
        if let Some(checks) = Checks::of(func, id) {
            checks.move_before(func, id);
            context.count("loops-unchecked", 1);
        }
    }
    Ok(())
}

/// The checks of a loop, each in program order.
struct Checks {
    checks: Vec<OpId>,
    /// The ops of the body that their operands come from.
    slice: Vec<OpId>,
}

impl Checks {
    /// `None` unless they can all run first, and that pays.
    fn of(func: &Func, id: OpId) -> Option<Self> {
        let body = func.regions(id)[0];
        let is_check = |op: &OpId| matches!(func.op(*op), Op::Check { .. });
        let checks: Vec<_> = func.ops(body).filter(is_check).collect();
        if checks.is_empty() || !has_work_for_lanes(func, id) {
            return None;
        }

        let mut needed = FxHashSet::default();
        let mut slice = Vec::new();
        let mut checks_before = checks.len();
        for op in func.ops(body).collect::<Vec<_>>().into_iter().rev() {
            if is_check(&op) {
                checks_before -= 1;
            } else if !func.results(op).iter().any(|result| needed.contains(result)) {
                continue;
            } else if may_run_early(func, body, op, checks_before > 0) {
                slice.push(op);
            } else {
                return None;
            }
            needed.extend(func.operands(op).iter().copied());
        }
        slice.reverse();

        // Checks that all lanes share do not keep a loop from running in lanes.
        let reads_indices = slice.iter().any(|&op| *func.op(op) == Op::Load);
        reads_indices.then_some(Self { checks, slice })
    }

    fn move_before(&self, func: &mut Func, id: OpId) {
        let loc = func.loc(id).clone();
        let bounds = func.loop_bounds(id);
        let boolean = Type::scalar(ElementType::Bool);

        let (testing, copies) = self.copy_slice(func, id);
        let condition_of = |func: &Func, check| copy_of(&copies, func.operands(check)[0]);
        let mut holds = condition_of(func, self.checks[0]);
        for &check in &self.checks[1..] {
            let both =
                NewOp::new(Op::Map(Elementwise::And), &[holds, condition_of(func, check)], &loc);
            holds = func.insert_value(Point::End(testing), both, boolean.clone());
        }
        func.insert(Point::End(testing), NewOp::new(Op::Yield, &[holds], &loc));
        let test =
            NewOp::new(serial_loop([Elementwise::And].into()), &bounds, &loc).regions([testing]);
        let all_hold = func.insert_value(Point::Before(id), test, boolean);

        let (failing, mut copies) = self.copy_slice(func, id);
        for &check in &self.checks {
            func.clone_op(Point::End(failing), check, &mut copies);
            func.erase(check);
        }
        let arms = [func.new_region(), func.new_region()];
        let search = NewOp::new(serial_loop([].into()), &bounds, &loc).regions([failing]);
        func.insert(Point::End(arms[1]), search);
        for region in [failing, arms[0], arms[1]] {
            func.insert(Point::End(region), NewOp::new(Op::Yield, &[], &loc));
        }
        func.insert(Point::Before(id), NewOp::new(Op::If, &[all_hold], &loc).regions(arms));

        for &op in self.slice.iter().rev() {
            if func.uses(func.results(op)[0]).is_empty() {
                func.erase(op);
            }
        }
    }

    /// The start of a new body for the same indices.
    fn copy_slice(&self, func: &mut Func, id: OpId) -> (Region, ValueMap) {
        let variable = func.args(func.regions(id)[0])[0];
        let region = func.new_region();
        let mut copies = ValueMap::from_iter([(variable, func.add_arg(region, Type::index()))]);
        for &op in &self.slice {
            func.clone_op(Point::End(region), op, &mut copies);
        }
        (region, copies)
    }
}

fn copy_of(copies: &ValueMap, value: Value) -> Value {
    copies.get(&value).copied().unwrap_or(value)
}

fn has_work_for_lanes(func: &Func, id: OpId) -> bool {
    let body = func.regions(id)[0];
    let is_on_floats = |&op: &OpId| {
        let element = func.operands(op).last().and_then(|&operand| func.ty(operand).element());
        func.op(op).is_elementwise() && element.is_some_and(ElementType::is_float)
    };
    let has_arithmetic = func.ops(body).filter(is_on_floats).count() >= MIN_FLOAT_OPS;
    let has_routine = func.ops(body).any(|op| routine_of(func, op).is_some());
    (has_arithmetic || has_routine)
        && func.trip_count(id).is_none_or(|trips| trips >= MIN_TRIP_COUNT)
}

/// Whether an op of a loop's body gives the same for every index before the loop has run, and is
/// safe for all of them.
fn may_run_early(func: &Func, body: Region, id: OpId, follows_a_check: bool) -> bool {
    match func.op(id) {
        Op::Load => {
            let memory = func.underlying(func.operands(id)[0]);
            let is_written =
                func.ops(body).any(|other| match (func.op(other), func.operands(other)) {
                    (Op::Store, &[_, buffer, ..]) => func.underlying(buffer) == memory,
                    (Op::Check { .. } | Op::Load | Op::Yield, _) => false,
                    _ => func.has_effects(other),
                });
            // That check may be what keeps its position in range.
            !is_written && !follows_a_check
        }
        Op::Advance | Op::Constant { .. } => true,
        op => op.is_elementwise() && !matches!(op, Op::Map(Elementwise::Div | Elementwise::Rem)),
    }
}
