//! `promote-buffers`: a buffer of static size that does not escape moves from the pool to the
//! frame, where it costs neither an allocation nor a count.
//!
//! ```mlir
//! %temporary = loop.alloc 8 : memref<8xf32>     %temporary = loop.slot : memref<8xf32>
//! %result = loop.alloc 8 : memref<8xf32>   =>   %result = loop.alloc 8 : memref<8xf32>
//! ..                                            ..
//! return %result                                return %result
//! ```

use tenon_ir::{Diagnostic, Func, Level, Op, Value};

use crate::layout_frames::fits_in_frame;
use crate::ownership::{escapes, uses_through_views};
use crate::{Context, Pass};

pub(super) fn pass() -> Pass {
    Pass::on_functions("promote-buffers", "Moves static temporaries into the frame", run)
        .at(Level::Uncounted..=Level::Uncounted)
        .with_option(
            "frame",
            true,
            "Whether buffers may share the frame, rather than each be allocated",
        )
}

fn run(func: &mut Func, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    if !context.option::<bool>("frame")? {
        return Ok(());
    }
    let mut promoted = 0;
    for id in func.walk(func.body()) {
        if *func.op(id) == Op::Alloc && is_static_temporary(func, func.results(id)[0]) {
            func.set_op(id, Op::Slot { offset: None });
            func.set_operands(id, &[]);
            promoted += 1;
        }
    }
    context.count("buffers-promoted", promoted);
    Ok(())
}

fn is_static_temporary(func: &Func, buffer: Value) -> bool {
    fits_in_frame(func.ty(buffer))
        && !uses_through_views(func, buffer).into_iter().any(|found| escapes(func, found))
}
