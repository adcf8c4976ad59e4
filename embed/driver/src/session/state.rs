//! A session's values between two runs, and what the next run must know of them.

use tenon_runtime::host::{Tensor, Value};

#[derive(Clone)]
pub(super) struct State {
    /// Each has been admitted by its input.
    pub(super) values: Vec<Value<'static>>,
    /// What they count against a run's memory limit.
    pub(super) bytes: usize,
    /// Whether their shapes can be expected to stay, so that code for just those would be of use.
    pub(super) has_steady_shapes: bool,
    pub(super) is_initial: bool,
}

impl State {
    pub(super) fn initial(values: Vec<Value<'static>>, has_steady_shapes: bool) -> Self {
        let bytes = values.iter().map(bytes_of).sum();
        Self { values, bytes, has_steady_shapes, is_initial: true }
    }

    /// The state after a run that started from this one.
    pub(super) fn followed_by(&self, values: Vec<Value<'static>>) -> Self {
        let bytes = values.iter().map(bytes_of).sum();
        let has_steady_shapes = self.values.iter().map(shape_of).eq(values.iter().map(shape_of));
        Self { values, bytes, has_steady_shapes, is_initial: false }
    }
}

/// Only tensors have a shape that a model is specialised for.
fn shape_of<'v>(value: &'v Value) -> Option<&'v [usize]> {
    value.as_tensor().map(Tensor::shape)
}

/// The memory of a value's elements, and of a list's slots.
pub(super) fn bytes_of(value: &Value) -> usize {
    match value {
        Value::Tensor(tensor) => tensor.bytes().len(),
        Value::List(list) => {
            let elements: usize =
                list.slots().iter().flatten().map(|item| item.bytes().len()).sum();
            elements + size_of_val(list.slots())
        }
        Value::Optional(Some(inner)) => bytes_of(inner),
        _ => 0,
    }
}
