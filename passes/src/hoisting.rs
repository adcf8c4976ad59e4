//! `hoist-invariants`: moves the ops that a `core.while` or a `loop.for` does not change to before
//! it. It runs at every level, and is a step of both `licm` and `vectorize`.
//!
//! ```mlir
//!                                               %scale = loop.load %scales, 0
//! loop.for %i = 0 to 8 {                        %inverse = core.div %one, %scale
//!   %scale = loop.load %scales, 0               loop.for %i = 0 to 8 {
//!   %inverse = core.div %one, %scale      =>
//!   loop.store %inverse, %y, %i                   loop.store %inverse, %y, %i
//! }                                             }
//! ```
//!
//! No failure is added. An op that is speculatable moves freely. Any other, such as the load here,
//! moves only if the loop is sure to run it. [`invariants`] has the rules.

mod first_iteration;
mod invariants;

use tenon_ir::{Diagnostic, Func, Op, OpId, Point};

pub(crate) use self::first_iteration::{SimpleCondition, surely_iterates};
use self::invariants::speculatable_invariants;
pub(crate) use self::invariants::{body_of, is_cheap, is_view, unconditional_invariants};
use crate::{Context, Pass};

pub(crate) fn pass() -> Pass {
    Pass::on_functions("hoist-invariants", "Moves invariant ops to before their loops", run)
}

fn run(func: &mut Func, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let mut hoisted = 0;
    for id in loops_inner_first(func) {
        hoisted += hoist(func, &speculatable_invariants(func, id), id);

        // The condition of a `core.while` runs at least once.
        if *func.op(id) == Op::While {
            let condition = func.regions(id)[0];
            hoisted += hoist(func, &unconditional_invariants(func, id, condition), id);
        }
        let ops = unconditional_invariants(func, id, body_of(func, id));
        if !ops.is_empty() && surely_iterates(func, id) {
            hoisted += hoist(func, &ops, id);
        }
    }
    context.count("ops-hoisted", hoisted);
    Ok(())
}

/// Each loop after those inside it, so that what leaves one may go on to leave the next.
pub(crate) fn loops_inner_first(func: &Func) -> Vec<OpId> {
    let mut loops = func.walk(func.body());
    loops.retain(|&id| matches!(func.op(id), Op::While | Op::For { .. }));
    loops.reverse();
    loops
}

pub(crate) fn is_in_while_loop(func: &Func, id: OpId) -> bool {
    func.ancestors(id).any(|around| *func.op(around) == Op::While)
}

/// Moves ops to before a loop, in order, and tells how many they were.
pub(crate) fn hoist(func: &mut Func, ops: &[OpId], out_of: OpId) -> usize {
    for &op in ops {
        func.move_op(op, Point::Before(out_of));
    }
    ops.len()
}
