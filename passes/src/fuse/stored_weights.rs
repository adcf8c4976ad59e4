//! Weights that the model stores: a constant, or a view of one such as the gates of an ONNX `GRU`
//! take.

use tenon_ir::build::{Builder, Val};
use tenon_ir::{Func, Op, Value};

/// How many views may lie between weights and their constant.
const MAX_VIEWS: usize = 4;

pub(super) fn are_stored(func: &Func, weights: Value) -> bool {
    is_view_of_constant(func, weights, MAX_VIEWS)
}

fn is_view_of_constant(func: &Func, value: Value, max_views: usize) -> bool {
    match func.producer(value) {
        Some((Op::Constant { value }, _)) => !value.is_splat(),
        Some((Op::Transpose { .. } | Op::Slice { .. }, [source, settings @ ..])) => {
            let is_static = settings.iter().all(|&setting| func.constant_int(setting).is_some());
            is_static && max_views > 0 && is_view_of_constant(func, *source, max_views - 1)
        }
        _ => false,
    }
}

/// Weights that [`are_stored`], as a constant of the builder. It folds what is made of those once
/// for all the compilations of a model.
pub(super) fn as_constant(b: &Builder, weights: Value) -> Val<'_> {
    match b.val(weights).producer().expect("it has been traced to constants") {
        (Op::Constant { value }, _) => b.constant(value),
        (view, operands) => {
            let rebuilt = operands.iter().map(|operand| as_constant(b, operand.value()));
            b.op(view, &rebuilt.collect::<Vec<_>>())
        }
    }
}
