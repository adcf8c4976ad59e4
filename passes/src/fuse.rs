//! Fusion: from `core` to `kernel`.
//!
//! [`plan`] walks the ops backwards and decides which tensors are stored. Every other tensor
//! becomes scalar code and index arithmetic in the kernels that read it. Stored tensors that are
//! made and used row by row share one kernel, in which all but the results live in a row of scratch
//! memory: that is how softmax and the norms read their input once.

mod access;
mod contraction;
mod decisions;
mod elements;
mod groups;
mod inlining;
mod kernels;
mod library;
mod piecewise;
mod plan;
mod quantized;
mod reciprocals;
mod runs;
mod staging;
mod updates;
mod views;

use tenon_ir::build::{Builder, Val};
use tenon_ir::{Diagnostic, Elementwise, Func, Level, Numerics, Op, OpId, Point, Value};

use crate::rewrite::{folding_builder, rebuild};
use crate::{Pass, Pattern, remove_dead_code};
use elements::Emitter;
use plan::Plan;

/// Rewrites that suit kernels, and that canonicalisation would undo or has no reason for.
const PREPARATIONS: &[Pattern] = &[
    quantized::WIDEN_LAST,
    reciprocals::MULTIPLY_INSTEAD,
    runs::FILL_A_ROW_FIRST,
    staging::REDUCE_IN_STAGES,
];

pub(crate) fn pass() -> Pass {
    Pass::on_functions("fuse", "Turns core tensor ops into fused kernels", |func, context| {
        for remark in fuse(func, context.numerics())? {
            context.remark(remark);
        }
        Ok(())
    })
    .at(Level::Core..=Level::Core)
    .lowering_to(Level::Kernel)
}

/// Fuses a legalised function, and tells why each tensor that is still stored was not fused away.
fn fuse(func: &mut Func, numerics: Numerics) -> Result<Vec<Diagnostic>, Diagnostic> {
    remove_dead_code(func);
    updates::sink_below_readers(func);
    let b = prepared(func, numerics)?;
    let order = b.func().walk(b.func().body());
    let plan = b.before(order[0], || Plan::new(&b, &order));
    if numerics == Numerics::Default {
        let products = contraction::contractible(&b.func(), &order);
        for id in products {
            b.func_mut().set_op(id, Op::Map(Elementwise::MulContract));
        }
    }
    let remark = |&(tensor, reason): &(Val, &str)| Diagnostic::new(&views::loc_of(tensor), reason);
    let remarks = plan.reasons.iter().rev().map(remark).collect();
    let replacements = emit_kernels(&b, &plan, &order)?;
    drop(plan);
    *func = b.finish();
    raise_constants(func);
    for (old, new) in replacements {
        func.replace_all_uses(old, new);
    }
    remove_dead_code(func);
    Ok(remarks)
}

/// Rebuilds the function with the [`PREPARATIONS`]. That gives every op its guards, and every
/// tensor its extents as scalars.
fn prepared(func: &Func, numerics: Numerics) -> Result<Builder, Diagnostic> {
    let decisive = decisions::decisive_values(func, &func.walk(func.body()));
    let may_round_otherwise =
        |id| numerics == Numerics::Default && !decisive.contains(&func.results(id)[0]);
    let is_allowed = |pattern: &Pattern, id| {
        pattern.name() != reciprocals::MULTIPLY_INSTEAD.name() || may_round_otherwise(id)
    };
    let b = folding_builder(func);
    rebuild(&b, func, PREPARATIONS, &is_allowed)?;
    Ok(b)
}

/// Puts each kernel before the op that it replaces. Kernels read the old values, which are replaced
/// at the end.
fn emit_kernels<'b>(
    b: &'b Builder,
    plan: &Plan<'b>,
    order: &[OpId],
) -> Result<Vec<(Value, Value)>, Diagnostic> {
    let mut replacements = Vec::new();
    // Backwards, since a scalar's replacement may be an earlier value that is itself replaced.
    for &id in order.iter().rev() {
        let loc = b.func().loc(id).clone();
        let result = b.results(id).first().copied();
        let Some(result) = result else { continue };
        let emitted = b.before(id, || b.at(&loc, || Emitter::new(b, plan).replacements_of(result)));
        let emitted = emitted.map_err(|error| error.into_diagnostic(&loc))?;
        replacements.extend(emitted.into_iter().map(|(old, new)| (old.value(), new.value())));
    }
    Ok(replacements)
}

/// A kernel for a view of a constant stands among the constants, and may use those that came after
/// the view.
fn raise_constants(func: &mut Func) {
    let constants: Vec<_> =
        func.ops(func.body()).filter(|&id| matches!(func.op(id), Op::Constant { .. })).collect();
    constants.into_iter().rev().for_each(|id| func.move_op(id, Point::Start(func.body())));
}
