//! `form-kernels`: decides which tensors are stored, and emits the kernels that store them.
//!
//! ```mlir
//!                                          %empty = kernel.empty 8, 64
//!                                          %y = kernel.fused 8, 64, %empty (%i, %j, %into) {
//! %wide = core.broadcast %bias, 8, 64        %a = kernel.read %x, %i, %j
//!                                            %b = kernel.read %bias, %j
//! %sum = core.add %x, %wide           =>     %sum = core.add %a, %b
//! %y = core.tanh %sum                        %e = core.tanh %sum
//!                                            kernel.write %e, %into, %i, %j
//!                                          }
//! ```
//!
//! [`plan`] walks the ops backwards, and decides for each tensor whether it is materialised. Every
//! other tensor is inlined: it becomes scalar code and index arithmetic in the kernels that read
//! it. Stored tensors that are made and used row by row are stages of one kernel, in which all but
//! the results live in a row of scratch memory. That is how softmax and the norms read their input
//! once. [`emit`] then builds what the plan says, and decides nothing.
//!
//! Each tensor that passes from one kernel to another through memory gets a remark that says why.
//!
//! | a new op of `core` that is | is known to |
//! | --- | --- |
//! | elementwise, or a library kernel | no file here |
//! | a view | [`views`] |
//! | computed element by element | `emit/elements.rs` |
//! | written by loops of its own | [`piecewise`] and `emit/piecewise.rs` |

mod emit;
mod library;
mod piecewise;
mod plan;
mod tensors;
mod views;

use tenon_ir::build::Builder;
use tenon_ir::{Diagnostic, Func, Level, Op, Point, Value};

use crate::rewrite::rebuilt;
use crate::{Context, Pass, remove_dead_code};
use plan::Plan;

const TILE_ROWS: &str = "tile-rows";

pub(super) fn pass() -> Pass {
    Pass::on_functions("form-kernels", "Decides what is stored, and emits the kernels", run)
        .at(Level::Core..=Level::Core)
        .lowering_to(Level::Kernel)
        .with_target()
        .with_option(TILE_ROWS, true, "Whether a kernel may take several rows through each stage")
}

fn run(func: &mut Func, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let b = rebuilt(func)?;
    let replacements = plan_and_emit(&b, context)?;

    *func = b.finish();
    raise_constants(func);
    for (old, new) in replacements {
        func.replace_all_uses(old, new);
    }
    remove_dead_code(func);
    Ok(())
}

/// Emits the kernels beside the ops that they stand for, and gives each value with its replacement.
fn plan_and_emit(
    b: &Builder,
    context: &mut Context<'_>,
) -> Result<Vec<(Value, Value)>, Diagnostic> {
    let plan = Plan::new(b, context.target(), context.option(TILE_ROWS)?);
    plan.report(b, context);
    emit::kernels(b, &plan, context)
}

/// Moves the constants to the top. A kernel for a view of a constant stands among them, and may use
/// those that came after the view.
fn raise_constants(func: &mut Func) {
    let mut constants: Vec<_> = func.ops(func.body()).collect();
    constants.retain(|&id| matches!(func.op(id), Op::Constant { .. }));
    for id in constants.into_iter().rev() {
        func.move_op(id, Point::Start(func.body()));
    }
}
