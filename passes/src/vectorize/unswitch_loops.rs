//! `unswitch-loops`: splits an innermost loop in two on a condition that it does not change, so
//! that neither copy reads or computes the arm that it would not select.
//!
//! ```mlir
//!                                               core.if %c {
//! loop.for %i = 0 to 64 {                         loop.for %i = 0 to 64 {
//!   %a = loop.load %x, %i                           %a = loop.load %x, %i
//!   %b = loop.load %y, %i                 =>        loop.store %a, %z, %i
//!   %r = core.select %c, %a, %b                   }
//!   loop.store %r, %z, %i                       } {
//! }                                               .. the same with %y ..
//!                                               }
//! ```
//!
//! A copy of a reduction may no longer depend on the loop around it. Such a copy goes before the
//! branch, from where `hoist-invariants` takes it out of that loop. Only this pass can know that to
//! be safe: the loop that it replaced made the loads of both arms.

use tenon_ir::{Diagnostic, Func, Level, NewOp, Op, OpId, Point, Region, Value, ValueMap};

use super::marks::{innermost_serial_loops, is_serial_loop};
use crate::hoisting::{surely_iterates, unconditional_invariants};
use crate::{Context, Pass, remove_dead_code};

/// A shorter loop does not make up for a branch that may be mispredicted.
const MIN_TRIP_COUNT: i64 = 32;

/// The positions of the arms among the operands of `core.select`, in the order of `core.if`.
const SELECT_ARMS: [usize; 2] = [1, 2];

pub(super) fn pass() -> Pass {
    Pass::on_functions(
        "unswitch-loops",
        "Splits a loop on a condition that it does not change",
        run,
    )
    .at(Level::Loop..=Level::Loop)
}

fn run(func: &mut Func, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let mut branches = Vec::new();
    for id in innermost_serial_loops(func) {
        if let Some(condition) = invariant_condition(func, id) {
            branches.push(unswitch(func, id, condition));
        }
    }
    context.count("loops-unswitched", branches.len());
    if branches.is_empty() {
        return Ok(());
    }

    // Each copy still computes the arm that it no longer selects.
    remove_dead_code(func);
    branches.retain(|&branch| !func.is_erased(branch));
    for branch in branches {
        context.count("copies-speculated", speculate_invariant_copies(func, branch));
    }
    Ok(())
}

/// The condition of a select in the loop, if it comes from outside and one arm has work of its own.
fn invariant_condition(func: &Func, id: OpId) -> Option<Value> {
    let body = func.regions(id)[0];
    for select in func.ops(body).filter(|&op| *func.op(op) == Op::Select) {
        let operands = func.operands(select);
        let condition = operands[0];
        let saves_work = SELECT_ARMS.iter().any(|&position| {
            let arm = operands[position];
            func.defining_region(arm) == body && func.uses(arm).len() == 1
        });
        if saves_work && func.defining_region(condition) != body {
            let is_short = func.trip_count(id).is_some_and(|count| count < MIN_TRIP_COUNT);
            return (!is_short && func.ty(condition).is_scalar()).then_some(condition);
        }
    }
    None
}

/// Replaces a loop by a `core.if` with a copy of it in each arm, and gives that.
fn unswitch(func: &mut Func, id: OpId, condition: Value) -> OpId {
    let arms = SELECT_ARMS.map(|arm| copy_selecting(func, id, condition, arm));
    let branch = NewOp::new(Op::If, &[condition], func.loc(id))
        .results(func.types(func.results(id)))
        .regions(arms);
    let branch = func.insert(Point::Before(id), branch);
    let results = func.results(branch).to_vec();
    func.replace_op(id, &results);
    branch
}

/// A region that runs the loop with each select on `condition` replaced by its operand `arm`.
fn copy_selecting(func: &mut Func, id: OpId, condition: Value, arm: usize) -> Region {
    let region = func.new_region();
    let copy = func.clone_op(Point::End(region), id, &mut ValueMap::default());
    for op in func.walk(func.regions(copy)[0]) {
        if *func.op(op) == Op::Select && func.operands(op)[0] == condition {
            func.replace_op(op, &[func.operands(op)[arm]]);
        }
    }
    func.insert(Point::End(region), NewOp::new(Op::Yield, func.results(copy), func.loc(id)));
    region
}

/// Moves each copy that could leave the loop around the branch to before the branch, and tells how
/// many there were.
fn speculate_invariant_copies(func: &mut Func, branch: OpId) -> usize {
    let outer_body = func.parent_region(branch);
    let Some(outer) = func.parent_op(outer_body) else {
        return 0;
    };
    if !is_serial_loop(func, outer) || !surely_iterates(func, outer) {
        return 0;
    }
    let mut speculated = 0;
    for arm in func.regions(branch).to_vec() {
        let copy = func.ops(arm).find(|&op| is_serial_loop(func, op) && !func.has_effects(op));
        let Some(copy) = copy else {
            continue;
        };
        // Nothing costly leaves an arm, so the question is put with the copy outside of it.
        func.move_op(copy, Point::Before(branch));
        if unconditional_invariants(func, outer, outer_body).contains(&copy) {
            speculated += 1;
        } else {
            func.move_op(copy, Point::Start(arm));
        }
    }
    speculated
}
