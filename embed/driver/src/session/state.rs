//! A session's values between two runs, and what the next run must know of them.

use std::sync::Arc;

use tenon_ir::{Dim, ElementType, TensorType};
use tenon_runtime::host::{Cache, RunError, Transaction, Value};

/// For each input of a run, the type of the tensor that it was given.
pub(super) type InputTypes = Vec<Option<TensorType>>;

#[derive(Clone)]
pub(super) struct State {
    /// Each has been admitted by its input.
    pub(super) held: Vec<Held>,
    /// Those of the run that has left this state; `None` for the initial one.
    pub(super) last_types: Option<InputTypes>,
}

impl State {
    pub(super) fn is_initial(&self) -> bool {
        self.last_types.is_none()
    }

    /// What it counts against a run's memory limit.
    pub(super) fn bytes(&self) -> usize {
        self.held.iter().map(Held::bytes).sum()
    }
}

/// One piece of state.
#[derive(Clone)]
pub(super) enum Held {
    /// A run replaces it.
    Value(Value<'static>),
    /// A run changes it in place. The type and the size are those that the last run has left.
    Cache { cache: Arc<Cache>, ty: TensorType, bytes: usize },
}

impl Held {
    /// A cache as the run that is under way has left it.
    pub(super) fn of_cache(transaction: &Transaction) -> Self {
        let (element, shape, bytes) = transaction.outline();
        Self::Cache { cache: transaction.cache().clone(), ty: static_type(element, &shape), bytes }
    }

    /// `None` if it is no tensor.
    pub(super) fn tensor_type(&self) -> Option<TensorType> {
        match self {
            Self::Value(value) => tensor_type(value),
            Self::Cache { ty, .. } => Some(ty.clone()),
        }
    }

    /// A value that no run changes.
    pub(super) fn to_value(&self) -> Result<Value<'static>, RunError> {
        match self {
            Self::Value(value) => Ok(value.clone()),
            Self::Cache { cache, .. } => Ok(cache.snapshot()?.into()),
        }
    }

    pub(super) fn bytes(&self) -> usize {
        match self {
            Self::Value(value) => bytes_of(value),
            Self::Cache { bytes, .. } => *bytes,
        }
    }
}

pub(super) fn tensor_type(value: &Value) -> Option<TensorType> {
    value.as_tensor().map(|tensor| static_type(tensor.element_type(), tensor.shape()))
}

fn static_type(element: ElementType, shape: &[usize]) -> TensorType {
    TensorType::ranked(element, shape.iter().map(|&extent| Dim::Static(extent as i64)))
}

/// The memory of a value's elements, and of a list's slots.
pub(super) fn bytes_of(value: &Value) -> usize {
    match value {
        Value::Tensor(tensor) => tensor.memory_size(),
        Value::List(list) => {
            let elements: usize =
                list.slots().iter().flatten().map(|item| item.memory_size()).sum();
            elements + size_of_val(list.slots())
        }
        Value::Optional(Some(inner)) => bytes_of(inner),
        _ => 0,
    }
}
