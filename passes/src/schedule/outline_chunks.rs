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
use tenon_ir::{Func, Level, Op, Region};

use super::outlining::{makes_vector, outline};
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
        if !matches!(func.op(id), Op::For { vector: true, .. } | Op::Wide { .. }) {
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
            outline(func, chunk, Op::Chunk);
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
