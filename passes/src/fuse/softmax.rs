//! Recognises the first step of a softmax, after which no exponent is above zero.

use tenon_ir::{Dim, Elementwise, Func, Op, Value};

/// If a tensor is `x - max(x, axes)`, those axes.
pub(super) fn axes_of_subtracted_maximum(func: &Func, difference: Value) -> Option<&[usize]> {
    let &[x, wide] = made_by(func, difference, &Op::Map(Elementwise::Sub))? else {
        return None;
    };
    let maximum = *made_by(func, wide, &Op::Broadcast)?.first()?;
    let reduced = under_reshapes(func, maximum);
    let (Op::Reduce { combine: Elementwise::Max, axes }, &[source]) = func.producer(reduced)?
    else {
        return None;
    };
    (source == x && restores_axes(func, reduced, axes, maximum)).then_some(axes)
}

/// Whether `reshaped` is the result of a reduction with its `axes` put back as unit axes, so that a
/// broadcast takes each element to the place that it came from.
fn restores_axes(func: &Func, reduced: Value, axes: &[usize], reshaped: Value) -> bool {
    let (Some(reduced), Some(reshaped)) = (func.ty(reduced).dims(), func.ty(reshaped).dims())
    else {
        return false;
    };
    let mut restored = reduced.to_vec();
    for &axis in axes {
        restored.insert(axis, Dim::Static(1));
    }
    // Two extents that are merely both unknown may differ.
    let is_same_shape = restored == reshaped && !reshaped.contains(&Dim::Dynamic);
    is_same_shape || reshaped.is_empty()
}

pub(super) fn under_reshapes(func: &Func, mut x: Value) -> Value {
    while let Some(operands) = made_by(func, x, &Op::Reshape) {
        x = operands[0];
    }
    x
}

/// The operands of the op that made a value, if that op is `op`.
pub(super) fn made_by<'f>(func: &'f Func, value: Value, op: &Op) -> Option<&'f [Value]> {
    func.producer(value).filter(|(found, _)| *found == op).map(|(_, operands)| operands)
}
