//! Which level a function is at, for the passes that run at several.

use tenon_ir::{Diagnostic, Func, Op, Type, Value};

/// Whether references are counted explicitly, so that an op that makes one may be neither merged
/// nor moved.
pub(crate) fn is_bufferized(func: &Func) -> bool {
    let is_low = |id| {
        matches!(func.op(id), Op::Retain | Op::Release)
            || func
                .results(id)
                .iter()
                .any(|&result| matches!(func.ty(result), Type::Buffer(_)))
    };
    func.walk(func.body()).into_iter().any(is_low)
}

/// Whether it holds `kernel` or `loop` code.
pub fn is_below_core(func: &Func) -> bool {
    let is_buffer = |&value: &Value| matches!(func.ty(value), Type::Buffer(_));
    let is_low = |id| {
        matches!(func.op(id).dialect(), "kernel" | "loop") || func.results(id).iter().any(is_buffer)
    };
    func.args(func.body()).iter().any(is_buffer) || func.walk(func.body()).into_iter().any(is_low)
}

/// Whether the passes below `core` have work here. A private function waits, as it is, for a
/// `core.dispatch`.
pub(crate) fn is_ready_for_backend(func: &Func) -> Result<bool, Diagnostic> {
    let is_source = |&id: &_| matches!(func.op(id), Op::Source { .. } | Op::Call { .. });
    match func
        .walk(func.body())
        .into_iter()
        .find(is_source)
        .filter(|_| func.is_public())
    {
        Some(id) => Err(Diagnostic::new(
            func.loc(id),
            format!("{} must be legalized first", func.op(id).name()),
        )),
        None => Ok(func.is_public()),
    }
}
