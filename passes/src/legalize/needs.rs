//! Finds what a run must tell of an op's inputs before the op can be lowered.
//!
//! A lowering stops at a value that it has often computed itself, such as the product of two
//! operands. A dispatch can look only at the op's inputs, so the need is traced back to those.

use rustc_hash::FxHashSet;
use tenon_ir::build::{Builder, Error, Mark, Result, Val};
use tenon_ir::rebuild::Activation;
use tenon_ir::{DispatchKey, Func, Op, OpId, Type, Value};

use super::specialize::SPECIALIZED;

/// What must be known of one input of a source op.
pub(super) struct Need {
    /// An operand, or a value that one of the op's regions reads.
    pub(super) input: Value,
    pub(super) key: DispatchKey,
}

/// Where the trail of a need ends.
#[derive(Clone, Copy)]
enum Origin {
    /// At a value that was there before the lowering began.
    Value(Value),
    /// In a loop that the lowering has built, which any input of the op may have reached.
    AnyInput,
}

/// What would help an op whose lowering, begun at `mark`, has asked for the `key` of `needed`. It
/// is an error if nothing would.
pub(super) fn of_inputs(
    b: &Builder,
    activation: &Activation,
    id: OpId,
    needed: Value,
    key: DispatchKey,
    mark: Mark,
) -> Result<Vec<Need>> {
    let origins = trace(&b.func(), needed, key, mark);
    let mut needs: Vec<Need> = Vec::new();
    for input in activation.func().inputs(id) {
        let lowered = b.val(activation.get(input));
        let keys = origins.iter().filter_map(|&(origin, key)| key_of_input(lowered, origin, key));
        if let Some(key) = keys.max()
            && can_learn(lowered, key)
            && needs.iter().all(|need| need.input != input)
        {
            needs.push(Need { input, key });
        }
    }
    if needs.is_empty() {
        let what = key.name();
        let message = format!("the {what} of a value that the op depends on cannot be determined");
        return Err(Error::unsupported(message));
    }
    Ok(needs)
}

/// Follows a need back through what a lowering has built since `mark`.
fn trace(func: &Func, needed: Value, key: DispatchKey, mark: Mark) -> Vec<(Origin, DispatchKey)> {
    let mut origins = Vec::new();
    let mut seen = FxHashSet::default();
    let mut pending = vec![(needed, key)];
    while let Some((value, key)) = pending.pop() {
        if !seen.insert((value, key)) {
            continue;
        }
        match func.def(value) {
            Some(id) if mark.precedes(id) => pending.extend(needs_behind(func, id, key)),
            None if mark.precedes_value(value) => origins.push((Origin::AnyInput, key)),
            _ => origins.push((Origin::Value(value), key)),
        }
    }
    origins
}

/// What must be known of each input of a `core` op for `key` to be known of its results.
pub(super) fn needs_behind(func: &Func, id: OpId, key: DispatchKey) -> Vec<(Value, DispatchKey)> {
    let op = func.op(id);
    let mut needs = Vec::new();
    for (position, input) in func.inputs(id).into_iter().enumerate() {
        // The scalars after the first operand of a view are its sizes.
        let is_size = position > 0 && func.ty(input).is_scalar() && !op.is_elementwise();
        let needed = match op {
            Op::Dim { .. } => DispatchKey::Shape,
            Op::Dispatch { keys, .. } => key.max(keys[position]),
            Op::Iota => DispatchKey::Value,
            _ if is_size && key == DispatchKey::Shape => DispatchKey::Value,
            _ => key,
        };
        needs.push((input, needed));
    }
    needs
}

/// What must be known of an op's input for `key` to be known of `origin`.
fn key_of_input(input: Val, origin: Origin, key: DispatchKey) -> Option<DispatchKey> {
    let is_input = |value: Value| {
        value == input.value()
            || input.is_complex() && input.parts().iter().any(|part| part.value() == value)
    };
    let origin = match origin {
        Origin::Value(value) if !is_input(value) => input.builder().val(value),
        Origin::Value(_) | Origin::AnyInput => return Some(key),
    };
    if key == DispatchKey::Rank || origin.as_int().is_some() {
        return None;
    }
    // The builder sees through a tensor to its extents, and through a small one to its elements.
    if input.ty().rank().is_some() && input.dims().is_ok_and(|extents| extents.contains(&origin)) {
        return Some(DispatchKey::Shape);
    }
    input.components()?.contains(&origin).then_some(DispatchKey::Value)
}

/// Whether compiling for each run-time case would tell more than is known now.
fn can_learn(value: Val, key: DispatchKey) -> bool {
    let func = value.builder().func();
    // The arguments of a dispatch's body have been looked at. A list whose items differ in rank
    // would be no better known the next time.
    let was_looked_at =
        func.attrs().contains_key(SPECIALIZED) && func.args(func.body()).contains(&value.value());
    drop(func);
    let is_settled = key == DispatchKey::Rank && was_looked_at;
    !is_settled && is_unknown(value, key)
}

/// Whether the builder lacks this much knowledge of a value.
pub(super) fn is_unknown(value: Val, key: DispatchKey) -> bool {
    match (key, value.ty()) {
        (DispatchKey::Rank, ty) => ty.rank().is_none() && !value.is_absent(),
        (DispatchKey::Shape | DispatchKey::Value, Type::Any) => true,
        (DispatchKey::Shape, Type::Tensor(tensor)) => tensor.static_shape().is_none(),
        (DispatchKey::Value, Type::Tensor(_)) => !value.builder().is_constant(value.value()),
        (DispatchKey::Shape | DispatchKey::Value, _) => false,
    }
}
