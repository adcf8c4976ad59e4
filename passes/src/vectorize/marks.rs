//! The two flags of a `loop.for`: `vectorize` asks for a vector loop, and `vector` makes it one.

use std::sync::Arc;

use tenon_ir::{Elementwise, Func, Op, OpId, Region};

/// The loops that are marked `vectorize`, in program order. Vector loops do not nest, so a mark
/// inside a marked loop or a vector loop counts for nothing.
pub(super) fn marked_loops(func: &Func) -> Vec<OpId> {
    let mut marked = Vec::new();
    collect_marked_loops(func, func.body(), &mut marked);
    marked
}

fn collect_marked_loops(func: &Func, region: Region, marked: &mut Vec<OpId>) {
    for id in func.ops(region) {
        if is_vector_loop(func, id) {
            continue;
        }
        if matches!(func.op(id), Op::For { vectorize: true, .. }) {
            marked.push(id);
            continue;
        }
        for &nested in func.regions(id) {
            collect_marked_loops(func, nested, marked);
        }
    }
}

/// The serial loops that hold no region, and lie in no vector loop.
pub(super) fn innermost_serial_loops(func: &Func) -> Vec<OpId> {
    let mut loops = Vec::new();
    collect_innermost_loops(func, func.body(), &mut loops);
    loops
}

fn collect_innermost_loops(func: &Func, region: Region, loops: &mut Vec<OpId>) {
    for id in func.ops(region).filter(|&id| !is_vector_loop(func, id)) {
        for &nested in func.regions(id) {
            let is_flat = func.ops(nested).all(|op| func.regions(op).is_empty());
            if !is_flat {
                collect_innermost_loops(func, nested, loops);
            } else if is_serial_loop(func, id) {
                loops.push(id);
            }
        }
    }
}

pub(super) fn is_vector_loop(func: &Func, id: OpId) -> bool {
    matches!(func.op(id), Op::For { vector: true, .. })
}

pub(super) fn is_serial_loop(func: &Func, id: OpId) -> bool {
    matches!(func.op(id), Op::For { vector: false, .. })
}

/// How a `loop.for` combines each of its results.
pub(super) fn combiners(func: &Func, id: OpId) -> &Arc<[Elementwise]> {
    let Op::For { combine, .. } = func.op(id) else {
        unreachable!("only a loop.for is vectorized");
    };
    combine
}

pub(super) fn serial_loop(combine: Arc<[Elementwise]>) -> Op {
    Op::For { combine, vector: false, vectorize: false, schedule: Default::default() }
}

/// A serial loop that asks to be vectorised.
pub(super) fn marked_loop(combine: Arc<[Elementwise]>) -> Op {
    Op::For { combine, vector: false, vectorize: true, schedule: Default::default() }
}

pub(super) fn vector_loop(combine: Arc<[Elementwise]>) -> Op {
    Op::For { combine, vector: true, vectorize: false, schedule: Default::default() }
}
