//! `protect-cache-reads`: copies the memory of a cache if its elements are still needed after they
//! have been overwritten.
//!
//! ```mlir
//! %old = cache.read {cache = 0}                   %memory = cache.read {cache = 0}
//!                                                 %old = loop.unique %memory
//! cache.write %blocks, %origins {cache = 0}   =>  cache.write %blocks, %origins {cache = 0}
//! %x = kernel.read %old, 0                        %x = kernel.read %old, 0
//! ```
//!
//! That cannot be told any earlier, since fusion moves a read down to its consumer. To append
//! overwrites nothing, so it never calls for a copy.

use rustc_hash::FxHashMap;
use tenon_ir::{Diagnostic, Func, Level, NewOp, Op, OpId, Point, Use};

use crate::ownership::{escapes, uses_through_views};
use crate::{Context, Pass};

pub(super) fn pass() -> Pass {
    Pass::on_functions("protect-cache-reads", "Copies a cache that is read after a write", run)
        .at(Level::Uncounted..=Level::Uncounted)
}

fn run(func: &mut Func, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    // The walk goes backwards, so these hold what comes after the op at hand: each op's position,
    // and that of the next one to overwrite each cache.
    let mut positions = FxHashMap::default();
    let mut next_overwrites = FxHashMap::default();
    let mut copies = 0;
    let ops: Vec<_> = func.ops(func.body()).collect();
    for (position, &id) in ops.iter().enumerate().rev() {
        positions.insert(id, position);
        if let Op::CacheResize { cache, appends: false }
        | Op::CacheWrite { cache, appends: false, .. } = *func.op(id)
        {
            next_overwrites.insert(cache, position);
        } else if let Op::CacheRead { cache } = func.op(id)
            && let Some(&overwrite) = next_overwrites.get(cache)
            && is_needed_from(func, id, |user| positions[&user] >= overwrite)
        {
            copy_result(func, id);
            copies += 1;
        }
    }
    context.count("caches-copied", copies);
    Ok(())
}

/// Whether the elements that `read` gives may be needed by an op of the body that `is_late`.
fn is_needed_from(func: &Func, read: OpId, is_late: impl Fn(OpId) -> bool) -> bool {
    let needs_them_late = |found: Use| {
        let user = func.ancestor_in(func.body(), found.op).expect("every op is within the body");
        match func.op(found.op) {
            Op::Dim { .. } | Op::View => false,
            // It takes its operand over, but then makes a copy.
            Op::Unique => is_late(user),
            _ => is_late(user) || escapes(func, found),
        }
    };
    uses_through_views(func, func.results(read)[0]).into_iter().any(needs_them_late)
}

/// A cache's memory is never writable by a kernel, so `loop.unique` always copies it.
fn copy_result(func: &mut Func, read: OpId) {
    let memory = func.results(read)[0];
    let users = func.uses(memory).to_vec();
    let unique = NewOp::new(Op::Unique, &[memory], func.loc(read));
    let copy = func.insert_value(Point::After(read), unique, func.ty(memory).clone());
    for Use { op, operand, .. } in users {
        func.set_operand(op, operand, copy);
    }
}
