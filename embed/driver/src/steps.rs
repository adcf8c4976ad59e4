//! The ops of fused code that `explain` shows and the profiler times.

use tenon_ir::ops::Control;
use tenon_ir::{Func, Op, OpId};

/// Whether an op of fused code does work on tensors or lists, or holds ops that may.
pub fn is_step(func: &Func, id: OpId) -> bool {
    match func.op(id) {
        Op::Constant { .. } | Op::Empty | Op::View | Op::Widen { .. } => false,
        Op::Fold { .. } | Op::If | Op::Switch | Op::While | Op::Dispatch { .. } => true,
        _ => func.results(id).iter().any(|&result| !func.ty(result).is_scalar()),
    }
}

/// Whether an op's regions hold steps of their own.
pub fn is_control_flow(func: &Func, id: OpId) -> bool {
    func.op(id).definition().control == Control::Flows
}
