//! `guard-loops`: puts a `core.while` under a test that it runs at all, so that invariant ops which
//! may fail can leave it.
//!
//! ```mlir
//!                                               %runs = core.lt %zero, %n
//!                                               %y = core.if %runs {
//!                                                 %q = core.div %a, %b
//! %y = core.while %zero (%i) {                    %z = core.while %zero (%i) {
//!   .. core.lt %i, %n ..                            .. core.lt %i, %n ..
//! } (%i) {                                =>      } (%i) {
//!   %q = core.div %a, %b
//!   ..                                              ..
//! }                                               }
//!                                                 core.yield %z
//!                                               } {
//!                                                 core.yield %zero
//!                                               }
//! ```
//!
//! A loop is guarded only if that frees an op which is worth the test, and never if it is already
//! known to run.

use tenon_ir::{Diagnostic, Func, NewOp, Op, OpId, Point, Value, ValueMap};

use crate::hoisting::{
    SimpleCondition, body_of, hoist, is_cheap, is_view, loops_inner_first, surely_iterates,
    unconditional_invariants,
};
use crate::{Context, Pass};

pub(super) fn pass() -> Pass {
    Pass::on_functions("guard-loops", "Hoists what may fail, under a test that its loop runs", run)
}

fn run(func: &mut Func, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let mut guarded = 0;
    let mut hoisted = 0;
    for id in loops_inner_first(func) {
        if *func.op(id) != Op::While {
            continue;
        }
        let ops = unconditional_invariants(func, id, body_of(func, id));
        let pays = ops.iter().any(|&op| !is_cheap(func, op) && !is_view(func, op));
        if !pays || surely_iterates(func, id) {
            continue;
        }
        let Some(condition) = SimpleCondition::of(func, id) else {
            continue;
        };
        let runs = evaluate_on_initial_values(func, id, &condition);
        wrap_in_branch(func, id, runs);
        guarded += 1;
        hoisted += hoist(func, &ops, id);
    }
    context.count("loops-guarded", guarded);
    context.count("ops-hoisted", hoisted);
    Ok(())
}

/// Copies the condition to before the loop, and gives its first answer.
fn evaluate_on_initial_values(
    func: &mut Func,
    while_loop: OpId,
    condition: &SimpleCondition,
) -> Value {
    let args = func.args(func.regions(while_loop)[0]).iter().copied();
    let mut copies: ValueMap = args.zip(func.operands(while_loop).iter().copied()).collect();
    for &op in &condition.ops {
        func.clone_op(Point::Before(while_loop), op, &mut copies);
    }
    copies.get(&condition.result).copied().unwrap_or(condition.result)
}

/// Moves the loop into a `core.if`, whose other arm gives the initial values.
fn wrap_in_branch(func: &mut Func, while_loop: OpId, runs: Value) {
    let initial = func.operands(while_loop).to_vec();
    let results = func.results(while_loop).to_vec();
    let loc = func.loc(while_loop).clone();
    let taken = func.new_region();
    let skipped = func.new_region();
    let branch =
        NewOp::new(Op::If, &[runs], &loc).results(func.types(&results)).regions([taken, skipped]);
    let branch = func.insert(Point::Before(while_loop), branch);
    for (position, &result) in results.iter().enumerate() {
        func.replace_all_uses(result, func.results(branch)[position]);
    }
    func.move_op(while_loop, Point::End(taken));
    func.insert(Point::End(taken), NewOp::new(Op::Yield, &results, &loc));
    func.insert(Point::End(skipped), NewOp::new(Op::Yield, &initial, &loc));
}
