//! Cuts a long region into chunks, each of which compiles to a function of its own.
//!
//! ```text
//! %a = ..
//! %b = ..    // and hundreds more
//! %c = core.add %a, %b
//! return %c
//! ```
//! becomes
//! ```text
//! %0:2 = loop.chunk { %a = ..  %b = ..  core.yield %a, %b }
//! %1 = loop.chunk { %c = core.add %0#0, %0#1  core.yield %c }
//! return %1
//! ```
//!
//! Register allocation takes more than linear time. Left whole, a model with many tensors alive at
//! once would be slow to compile, and would spill them all to its caller's stack. Chunks also
//! compile on several threads.

use std::num::NonZeroUsize;

use tenon_ir::ops::Control;
use tenon_ir::{Func, Level, NewOp, Op, OpId, Point, Region, Type, Use, Value};

use crate::Pass;

const DEFAULT_CHUNK_OPS: usize = 256;

pub(super) fn pass() -> Pass {
    let summary = "Cuts long regions into chunks, which compile to functions of their own";
    Pass::on_functions("outline-chunks", summary, |func, context| {
        let size = context.option::<NonZeroUsize>("chunk-ops")?.get();
        let outlined = outline_in(func, func.body(), size);
        context.count("chunks-outlined", outlined);
        Ok(())
    })
    .with_option(
        "chunk-ops",
        NonZeroUsize::new(DEFAULT_CHUNK_OPS).expect("a chunk has ops"),
        "The ops in a chunk. A region of up to twice as many stays whole",
    )
    .at(Level::Loop..=Level::Loop)
}

/// Cuts the long regions at and below `region`, and gives the number of chunks.
fn outline_in(func: &mut Func, region: Region, size: usize) -> usize {
    let mut ops: Vec<_> = func.ops(region).collect();
    let mut outlined = 0;
    for &id in &ops {
        if !matches!(func.op(id), Op::For { vector: true, .. }) {
            for index in 0..func.regions(id).len() {
                outlined += outline_in(func, func.regions(id)[index], size);
            }
        }
    }

    // Constants and the frame's size cost no code, and stay where every chunk sees them.
    ops.retain(|&id| {
        let op = func.op(id);
        !matches!(op, Op::Constant { .. } | Op::Frame { .. }) && !op.is_terminator()
    });
    if ops.len() > size.saturating_mul(2) && may_cut(func, region) {
        for chunk in ops.chunks(size) {
            outline(func, chunk);
            outlined += 1;
        }
    }
    outlined
}

fn may_cut(func: &Func, region: Region) -> bool {
    // The body of a kernel stays whole, since each call would be paid for at every element.
    let is_kernel =
        func.parent_op(region).is_some_and(|id| func.op(id).definition().control != Control::Flows);
    // A vector can neither leave a chunk nor, if regions compute it, be computed again outside.
    let traps_a_vector =
        func.ops(region).any(|id| makes_vector(func, id) && !func.regions(id).is_empty());
    !is_kernel && !traps_a_vector
}

/// Moves ops, which follow each other but for constants, into a new chunk.
fn outline(func: &mut Func, ops: &[OpId]) {
    let loc = func.loc(ops[0]).clone();
    let body = func.new_region();
    let last = ops[ops.len() - 1];
    let chunk = func.insert(Point::After(last), NewOp::new(Op::Chunk, &[], &loc).regions([body]));
    for &id in ops {
        func.move_op(id, Point::End(body));
    }

    // Backwards, because the copy of an op is one more use of its operands outside the chunk.
    let mut live_out = Vec::new();
    for &id in ops.iter().rev() {
        if is_rematerialized(func, id) {
            copy_after(func, id, chunk);
            continue;
        }
        for &result in func.results(id).iter().rev() {
            if func.uses(result).iter().any(|&used| is_outside(func, body, used)) {
                live_out.push(result);
            }
        }
    }
    live_out.reverse();

    for &value in &live_out {
        let result = func.add_result(chunk, func.ty(value).clone());
        replace_uses_outside(func, body, value, result);
    }
    func.insert(Point::End(body), NewOp::new(Op::Yield, &live_out, &loc));
}

/// Whether an op's result is computed again after its chunk, rather than yielded. A vector has no
/// lanes outside a vector loop, and weights are packed only if their constant can be seen.
fn is_rematerialized(func: &Func, id: OpId) -> bool {
    let &[result] = func.results(id) else {
        return false;
    };
    makes_vector(func, id) || func.constant(func.underlying(result)).is_some()
}

fn makes_vector(func: &Func, id: OpId) -> bool {
    func.results(id).iter().any(|&result| matches!(func.ty(result), Type::Vector(_)))
}

/// Gives the users of an op that come after its chunk a copy of their own.
fn copy_after(func: &mut Func, id: OpId, chunk: OpId) {
    let body = func.regions(chunk)[0];
    let original = func.results(id)[0];
    if !func.uses(original).iter().any(|&used| is_outside(func, body, used)) {
        return;
    }
    let op = NewOp::new(func.op(id).clone(), func.operands(id), func.loc(id));
    let copy = func.insert_value(Point::After(chunk), op, func.ty(original).clone());
    replace_uses_outside(func, body, original, copy);
    if func.uses(original).is_empty() {
        func.erase(id);
    }
}

fn replace_uses_outside(func: &mut Func, region: Region, old: Value, new: Value) {
    for used in func.uses(old).to_vec() {
        if is_outside(func, region, used) {
            func.set_operand(used.op, used.operand, new);
        }
    }
}

fn is_outside(func: &Func, region: Region, used: Use) -> bool {
    func.ancestor_in(region, used.op).is_none()
}
