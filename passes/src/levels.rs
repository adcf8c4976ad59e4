//! Which level a function is at, for the passes that run at several.

use tenon_ir::{Func, Op, Type};

/// Whether references are counted explicitly, so that an op that makes one may be neither merged nor moved.
pub(crate) fn is_bufferized(func: &Func) -> bool {
    let is_low = |id| {
        matches!(func.op(id), Op::Retain | Op::Release)
            || func.results(id).iter().any(|&result| matches!(func.ty(result), Type::Buffer(_)))
    };
    func.walk(func.body()).into_iter().any(is_low)
}
