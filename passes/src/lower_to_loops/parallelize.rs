//! `parallelize`: chooses the kernels that threads share, and along how many of their axes.
//!
//! ```mlir
//! kernel.fused 512, 768 {rank = 2}      =>    kernel.fused 512, 768 {parallel = 1, rank = 2}
//! kernel.fused 4, 128, 768 {rank = 3}   =>    kernel.fused 4, 128, 768 {parallel = 2, rank = 3}
//! ```
//!
//! A kernel stays on the calling thread if it is ordered, or is known to have too little work.
//! Where the work depends on dynamic extents, the runtime decides at each call. `make-loops` emits
//! the `loop.parallel`.

use tenon_ir::build::Poly;
use tenon_ir::{Diagnostic, Func, Level, Op, OpId, Value};

use super::kernels::outermost_kernels;
use super::work;
use crate::{Context, Pass};

/// An axis with fewer points than this is too coarse to balance the threads by itself.
const MIN_SHARED_EXTENT: i64 = 16;
/// A shorter axis, such as the colours of an image, fills no vector.
const MIN_VECTOR_EXTENT: i64 = 4;

pub(super) fn pass() -> Pass {
    Pass::on_functions("parallelize", "Shares the points of large kernels among threads", run)
        .at(Level::Buffer..=Level::Buffer)
        .with_target()
}

fn run(func: &mut Func, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let min_work = context.target().min_parallel_work;
    let mut count = 0;
    for kernel in outermost_kernels(func) {
        let Op::Fused { rank: rank @ 1.., ordered: false, parallel: None } = *func.op(kernel)
        else {
            continue;
        };
        if work::estimate(func, kernel).as_constant().is_some_and(|work| work < min_work) {
            continue;
        }
        let parallel = Some(shared_axes(func, kernel));
        func.set_op(kernel, Op::Fused { rank, ordered: false, parallel });
        count += 1;
    }
    context.count("kernels-parallelized", count);
    Ok(())
}

fn shared_axes(func: &Func, kernel: OpId) -> usize {
    let extents = func.operands(kernel);
    let is_coarse = func.constant_int(extents[0]).is_none_or(|first| first < MIN_SHARED_EXTENT);
    // Two shared axes become one loop that divides its index, which the vectoriser cannot take. So
    // another loop must be left for it: a long enough third axis, or a loop over a row inside the
    // kernel.
    let is_long = |&extent| func.constant_int(extent).is_none_or(|it| it >= MIN_VECTOR_EXTENT);
    let leaves_a_vector_loop = extents.get(2..).is_some_and(|inner| {
        inner.iter().any(is_long)
            || func.ops(func.regions(kernel)[0]).any(|id| walks_a_row(func, id))
    });
    if is_coarse && leaves_a_vector_loop { 2 } else { 1 }
}

/// Whether an op is an inner loop nest that reads neighbouring elements in turn.
fn walks_a_row(func: &Func, id: OpId) -> bool {
    let (Op::Fold { .. } | Op::ForEach, &[region]) = (func.op(id), func.regions(id)) else {
        return false;
    };
    let Some(&index) = func.args(region).last() else {
        return false;
    };
    func.ops(region).any(|id| *func.op(id) == Op::Read && has_unit_stride(func, id, index))
}

/// Whether each step of `index` moves a read on by one element.
fn has_unit_stride(func: &Func, read: OpId, index: Value) -> bool {
    let (&memory, indices) = func.operands(read).split_first().expect("a read has its memory");
    let dims = func.ty(memory).dims().expect("a buffer has a rank");
    let contiguous_axis = dims.iter().rposition(|dim| dim.as_static() != Some(1));
    contiguous_axis.is_some()
        && indices.iter().enumerate().all(|(axis, &along)| {
            let step = Poly::of(func, along).split(index).and_then(|(step, _)| step.as_constant());
            step == Some(i64::from(Some(axis) == contiguous_axis))
        })
}
