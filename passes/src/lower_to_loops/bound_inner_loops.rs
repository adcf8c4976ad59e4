//! `bound-inner-loops`: strip-mines innermost loops that could run long past a deadline.
//!
//! Native code polls for a reason to stop in each loop that holds another, but never in an
//! innermost loop. One that steps through memory is no longer than a stored row. Any other may walk
//! a tensor that is never stored, such as a broadcast to 2^56 elements.
//!
//! ```mlir
//!                                                loop.for %b = 0 to (ceil(%n / 2^20)) {
//! loop.for %i = 0 to %n {combine = ["max"]} {      loop.for %i = (2^20 * %b) to (min(.., %n)) {
//!   core.yield %i                            =>      core.yield %i
//! }                                              } }
//! ```

use tenon_ir::build::Poly;
use tenon_ir::ops::Control;
use tenon_ir::{Diagnostic, Func, Level, Op, OpId, Value};

use super::blocking::block_loops;
use crate::{Context, Pass};

/// How many iterations may pass between two polls.
const BLOCK_SIZE: i64 = 1 << 20;

pub(super) fn pass() -> Pass {
    Pass::on_functions("bound-inner-loops", "Splits loops that could outlast a deadline", run)
        .at(Level::Loop..=Level::Loop)
}

fn run(func: &mut Func, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    context.count("loops-bounded", block_loops(func, BLOCK_SIZE, needs_polls)?);
    Ok(())
}

fn needs_polls(func: &Func, id: OpId) -> bool {
    let body = func.regions(id)[0];
    if func.ops(body).any(|inner| !func.regions(inner).is_empty()) {
        return false;
    }
    // A loop that stands alone covers a whole tensor, and not one row of it.
    let variable = func.args(body)[0];
    let walks_a_row = is_polled_from_outside(func, id)
        && func.ops(body).any(|access| steps_through_memory(func, access, variable));
    !walks_a_row
}

/// Whether a loop stands in another, or in a region between whose calls the runtime polls.
fn is_polled_from_outside(func: &Func, id: OpId) -> bool {
    let holder = func.parent_op(func.parent_region(id));
    holder.is_some_and(|holder| {
        matches!(func.op(holder).definition().control, Control::Iterates | Control::Outlined)
    })
}

fn steps_through_memory(func: &Func, access: OpId, variable: Value) -> bool {
    let stride = |position| Poly::of(func, position).split(variable).map(|(stride, _)| stride);
    // A kernel writes each point to a place of its own, so a stride that it writes at is not 0.
    let moves_on = |position| stride(position).is_some_and(|it| it.as_constant() != Some(0));
    match (func.op(access), func.operands(access)) {
        // A stride that a load takes at run time may be 0, where its operand broadcasts.
        (Op::Load, &[_, position]) => {
            stride(position).and_then(|it| it.as_constant()).is_some_and(|it| it != 0)
        }
        (Op::Store, &[_, _, position]) => moves_on(position),
        (Op::Copy, &[to, ..]) => {
            matches!(func.producer(to), Some((Op::Advance, &[_, offset])) if moves_on(offset))
        }
        _ => false,
    }
}
