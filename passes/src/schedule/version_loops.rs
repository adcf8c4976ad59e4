//! Versions a vector loop on the condition that no bound of a minimum or a maximum is NaN.
//!
//! ```text
//! loop.for %i = 0 to %n {vector = true} {
//!   %low = loop.splat %a
//!   %y = core.max %x, %low
//!   ..
//! }
//! ```
//! becomes
//! ```text
//! %is_number = core.eq %a, %a
//! loop.for %i = 0 to %n, %is_number {vector = true} {
//!   %low = loop.splat %a
//!   %number = loop.assume_not_nan %low
//!   %y = core.max %x, %number
//!   ..
//! }
//! ```
//!
//! The instruction of x86 passes on a NaN from one operand only, so a `core.max` of two values that
//! may both be NaN takes more. The slow version needs no copy of the loop: it is the stage of one
//! lane, which takes every index when the condition is false, and which assumes nothing.

use tenon_ir::{ElementType, Elementwise, Func, Level, NewOp, Op, OpId, Point, Type, Value};
use tenon_runtime::target::Isa;

use super::loops::Loop;
use crate::Pass;

/// A shorter loop does not repay the tests before it.
const MIN_TRIPS: i64 = 64;
/// Nor does a loop that would save a single instruction.
const MIN_BOUNDS: usize = 2;

pub(super) fn pass() -> Pass {
    let summary = "Tests before a vector loop that the bounds of its minima and maxima are not NaN";
    Pass::on_functions("version-loops", summary, |func, context| {
        // NEON has instructions that pass on a NaN from either side.
        let versioned = if context.target().isa == Isa::Neon { 0 } else { version_loops(func) };
        context.count("loops-versioned", versioned);
        Ok(())
    })
    .at(Level::Loop..=Level::Loop)
    .with_target()
}

/// An operand of a minimum or maximum of floats that is the same all through a loop.
struct Bound {
    user: OpId,
    operand: usize,
    /// What the operand is a splat of.
    scalar: Value,
}

fn version_loops(func: &mut Func) -> usize {
    let mut versioned = 0;
    for candidate in Loop::all(func) {
        if !candidate.is_vector {
            continue;
        }
        let bounds = invariant_bounds(func, candidate);
        if bounds.len() >= MIN_BOUNDS
            && candidate.trip_count(func).is_none_or(|trips| trips >= MIN_TRIPS)
        {
            test_before(func, candidate, &bounds);
            for bound in &bounds {
                assume_not_nan(func, bound);
            }
            versioned += 1;
        }
    }
    versioned
}

/// Constants are left out, as the code generator sees for itself whether one is NaN.
fn invariant_bounds(func: &Func, vector_loop: Loop) -> Vec<Bound> {
    let mut bounds = Vec::new();
    for user in func.ops(vector_loop.body) {
        if !matches!(func.op(user), Op::Map(Elementwise::Min | Elementwise::Max)) {
            continue;
        }
        for (operand, &vector) in func.operands(user).iter().enumerate() {
            if let Some((Op::Splat, &[scalar])) = func.producer(vector)
                && func.ty(scalar).element().is_some_and(ElementType::is_float)
                && func.constant(scalar).is_none()
                && !func.is_defined_within(vector_loop.body, scalar)
            {
                bounds.push(Bound { user, operand, scalar });
            }
        }
    }
    bounds
}

/// Adds to the loop's condition that each bound equals itself.
fn test_before(func: &mut Func, vector_loop: Loop, bounds: &[Bound]) {
    let id = vector_loop.id;
    let mut condition = vector_loop.wide_condition(func);
    for &Bound { scalar, .. } in bounds {
        let is_number = insert_test(func, id, Elementwise::Eq, [scalar, scalar]);
        condition = Some(match condition {
            Some(so_far) => insert_test(func, id, Elementwise::And, [so_far, is_number]),
            None => is_number,
        });
    }
    let mut operands = func.operands(id)[..2].to_vec();
    operands.extend(condition);
    func.set_operands(id, &operands);
}

fn insert_test(func: &mut Func, before: OpId, test: Elementwise, operands: [Value; 2]) -> Value {
    let op = NewOp::new(Op::Map(test), &operands, func.loc(before));
    func.insert_value(Point::Before(before), op, Type::scalar(ElementType::Bool))
}

fn assume_not_nan(func: &mut Func, &Bound { user, operand, .. }: &Bound) {
    let vector = func.operands(user)[operand];
    let op = NewOp::new(Op::AssumeNotNan, &[vector], func.loc(user));
    let assumed = func.insert_value(Point::Before(user), op, func.ty(vector).clone());
    func.set_operand(user, operand, assumed);
}
