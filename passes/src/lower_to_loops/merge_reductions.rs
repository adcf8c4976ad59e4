//! `merge-reductions`: merges sibling reductions that read the same memory, such as the three sums
//! of a cosine, so that each element is loaded once.
//!
//! ```mlir
//! %sum = loop.for %i = 0 to 64 {                 %sum, %top = loop.for %i = 0 to 64 {
//!     combine = ["add"]} {                           combine = ["add", "max"]} {
//!   %a = loop.load %x, %i                          %a = loop.load %x, %i
//!   core.yield %a                                  core.yield %a, %a
//! }                                         =>   }
//! %top = loop.for %j = 0 to 64 {
//!     combine = ["max"]} {
//!   %b = loop.load %x, %j
//!   core.yield %b
//! }
//! ```

use rustc_hash::FxHashSet;
use tenon_ir::{Diagnostic, Func, Level, Op, OpId, Point, Region, Value};

use crate::{Context, Pass};

/// More results than this leave each too few registers for its partial sums.
const MAX_RESULTS: usize = 3;

pub(super) fn pass() -> Pass {
    Pass::on_functions("merge-reductions", "Merges reductions that read the same memory", run)
        .at(Level::Loop..=Level::Loop)
}

fn run(func: &mut Func, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    context.count("reductions-merged", merge_within(func, func.body()));
    Ok(())
}

/// A reduction that later ones may move up into.
struct Target {
    id: OpId,
    /// Its results and all that has been defined since, which a loop that moves up cannot use.
    later_values: FxHashSet<Value>,
}

fn merge_within(func: &mut Func, region: Region) -> usize {
    let mut merged = 0;
    let mut target: Option<Target> = None;
    for id in Vec::from_iter(func.ops(region)) {
        if is_plain_reduction(func, id) {
            match target.as_mut().filter(|target| can_merge(func, target, id)) {
                Some(target) => {
                    merge(func, target.id, id);
                    target.later_values.extend(func.results(target.id));
                    merged += 1;
                }
                None => {
                    let later_values = func.results(id).iter().copied().collect();
                    target = Some(Target { id, later_values });
                }
            }
            continue;
        }
        for nested in func.regions(id).to_vec() {
            merged += merge_within(func, nested);
        }
        // No loop may move above a write to memory, or above a check that it relies on.
        target.take_if(|_| func.has_effects(id));
        if let Some(target) = &mut target {
            target.later_values.extend(func.results(id));
        }
    }
    merged
}

/// Whether an op is a scalar loop that only loads and computes. One that calls a maths routine is
/// later split at that call, and would gain nothing.
fn is_plain_reduction(func: &Func, id: OpId) -> bool {
    let is_plain = |inner: OpId| match func.op(inner) {
        Op::Map(function) => {
            let element = func.ty(func.results(inner)[0]).element();
            element.is_some_and(|element| !function.is_routine(element))
        }
        op => op.is_elementwise() || matches!(op, Op::Load | Op::Yield),
    };
    matches!(func.op(id), Op::For { vector: false, .. })
        && func.ops(func.regions(id)[0]).all(is_plain)
}

fn can_merge(func: &Func, target: &Target, id: OpId) -> bool {
    let mut bounds = func.operands(target.id).iter().zip(func.operands(id));
    bounds.all(|(&own, &other)| are_equal(func, own, other))
        && func.results(target.id).len() + func.results(id).len() <= MAX_RESULTS
        && loaded(func, id).any(|buffer| loaded(func, target.id).any(|other| other == buffer))
        && func.inputs(id).iter().all(|input| !target.later_values.contains(input))
}

fn are_equal(func: &Func, a: Value, b: Value) -> bool {
    a == b || func.constant_int(a).is_some_and(|a| func.constant_int(b) == Some(a))
}

/// The buffers that a loop loads from.
fn loaded(func: &Func, id: OpId) -> impl Iterator<Item = Value> {
    let loads = func.ops(func.regions(id)[0]).filter(|&inner| *func.op(inner) == Op::Load);
    loads.map(|load| func.operands(load)[0])
}

/// Moves the body of the loop `id` to the end of that of `target`.
fn merge(func: &mut Func, target: OpId, id: OpId) {
    let (Op::For { combine: first, .. }, Op::For { combine: second, .. }) =
        (func.op(target), func.op(id))
    else {
        unreachable!("a plain reduction is a loop");
    };
    let combine = [&first[..], second].concat().into();
    func.set_op(
        target,
        Op::For { combine, vector: false, vectorize: false, schedule: Default::default() },
    );

    let body = func.regions(target)[0];
    let moved_body = func.regions(id)[0];
    let end = func.last_op(body).expect("a region has a terminator");
    func.replace_all_uses(func.args(moved_body)[0], func.args(body)[0]);
    for moved in Vec::from_iter(func.ops(moved_body)) {
        if *func.op(moved) == Op::Yield {
            func.set_operands(end, &[func.operands(end), func.operands(moved)].concat());
        } else if let Some(twin) = twin_in(func, body, moved) {
            func.replace_op(moved, &[twin]);
        } else {
            func.move_op(moved, Point::Before(end));
        }
    }

    let mut results = Vec::new();
    for ty in func.types(func.results(id)) {
        results.push(func.add_result(target, ty));
    }
    func.replace_op(id, &results);
}

/// What `body` has already computed in the same way as `id`. Neither body writes, so this holds for
/// loads too, which `cse` would have to leave.
fn twin_in(func: &Func, body: Region, id: OpId) -> Option<Value> {
    let is_twin =
        |&own: &OpId| func.op(own) == func.op(id) && func.operands(own) == func.operands(id);
    func.ops(body).find(is_twin).map(|twin| func.results(twin)[0])
}
