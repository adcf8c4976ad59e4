//! The state that a session starts from: what the caller gave, and else what the model implies.
//!
//! Elements are never made up for a shape that is open. A state of such a shape either is a cache,
//! which starts empty, or must be given.

use std::sync::Arc;

use tenon_ir::{Dense, Dim, TensorType, Type};
use tenon_passes::Feedback;
use tenon_runtime::host::{List, Reservation, Tensor, Value};

use super::state::{Held, State, bytes_of};
use crate::error::{Error, ErrorKind};
use crate::interface::Arguments;
use crate::port::Port;
use crate::program::Program;

/// For the open extents of an empty cache other than its length, such as the batch size.
const ASSUMED_EXTENT: i64 = 1;

pub(super) struct Initial {
    state: State,
    /// Describes the first value that has an [`ASSUMED_EXTENT`], if any does.
    assumption: Option<String>,
}

impl Initial {
    pub(super) fn new(
        program: &Program,
        feedbacks: &[Feedback],
        given: &[(&str, Value)],
    ) -> Result<Self, Error> {
        let interface = program.interface();
        for (name, _) in given {
            let input = interface.input_position(name)?;
            if !feedbacks.iter().any(|feedback| feedback.argument == input) {
                let message = format!("input {name:?} has an initial value, but is not state");
                return Err(Error::input(message));
            }
        }
        let mut arguments = Arguments::new();
        interface.bind_some(given.iter().cloned(), &mut arguments)?;

        let mut values = Vec::new();
        let mut assumption = None;
        for &feedback in feedbacks {
            let port = &interface.arguments()[feedback.argument];
            if let Some(value) = arguments[feedback.argument].take() {
                let _room = Reservation::new(bytes_of(&value))?;
                values.push(value.into_owned());
                continue;
            }
            if let Some(value) = program.first_value(feedback.argument) {
                values.push(value.clone());
                continue;
            }
            let value = implied(port, program.concat_axis(feedback))?;
            // One open extent is the cache's length, and any other has been assumed.
            if let Value::Tensor(cache) = &value
                && port.default.is_none()
                && open_extents(port) > 1
            {
                assumption.get_or_insert_with(|| {
                    format!(
                        "state {:?} has no initial value, so it began as {cache:?}",
                        port.name()
                    )
                });
            }
            values.push(value);
        }
        let held = values.into_iter().map(Held::Value).collect();
        Ok(Self { state: State { held, last_types: None }, assumption })
    }

    /// Each call gives a new allocation, by which a run can tell that there has been a reset.
    pub(super) fn state(&self) -> Arc<State> {
        self.state.clone().into()
    }

    /// Adds what was assumed to the error of a run from `state`, if that may be the cause.
    pub(super) fn explain(&self, error: Error, state: &State) -> Error {
        match &self.assumption {
            Some(assumption) if state.is_initial() && error.kind() == ErrorKind::Failed => {
                Error::new(ErrorKind::Failed, format!("{error} ({assumption})"))
            }
            _ => error,
        }
    }
}

/// The first value of an input that was given none. Its output extends it along `concat_axis`.
fn implied(port: &Port, concat_axis: Option<usize>) -> Result<Value<'static>, Error> {
    let name = port.name();
    let too_large = |cause| Error::new(ErrorKind::OutOfMemory, format!("state {name:?}: {cause}"));
    let ambiguous = || {
        Error::input(format!(
            "state {name:?} needs an initial value, since the model leaves its shape open: \
             it takes {port}"
        ))
    };
    let mut value = match (&port.default, port.ty()) {
        (Some(default), _) => to_tensor(default).map_err(too_large)?.into(),
        (None, Type::Optional(_)) => Value::Optional(None),
        (None, Type::List(_)) => List::default().into(),
        (None, ty) => {
            let ty = ty.as_shaped().ok_or_else(ambiguous)?;
            let shape = first_shape(ty, concat_axis).ok_or_else(ambiguous)?;
            let zeros = Dense::splat_bits(ty.element(), &shape, 0).map_err(too_large)?;
            to_tensor(&zeros).map_err(too_large)?.into()
        }
    };
    port.admit(&mut value).map_err(|cause| Error::input(format!("state {name:?}: {cause}")))?;
    Ok(value)
}

/// The declared shape if that is fixed, or else that of an empty cache, if the tensor is one.
fn first_shape(ty: &TensorType, concat_axis: Option<usize>) -> Option<Vec<i64>> {
    if let Some(shape) = ty.static_shape() {
        return Some(shape.to_vec());
    }
    let dims = ty.dims()?;
    let open_concat_axis = concat_axis.filter(|&axis| dims.get(axis) == Some(&Dim::Dynamic));
    let step_axis = open_concat_axis.or(attention_step_axis(dims))?;
    let mut shape: Vec<_> =
        dims.iter().map(|dim| dim.as_static().unwrap_or(ASSUMED_EXTENT)).collect();
    shape[step_axis] = 0;
    Some(shape)
}

/// The axis of the steps in `[batch, heads, steps, size]`, or in two of those that are stacked.
/// That layout gives away a cache that is not just extended, as under a sliding window.
fn attention_step_axis(dims: &[Dim]) -> Option<usize> {
    match dims {
        [_, Dim::Static(_), Dim::Dynamic, Dim::Static(_)]
        | [Dim::Static(2), _, Dim::Static(_), Dim::Dynamic, Dim::Static(_)] => Some(dims.len() - 2),
        _ => None,
    }
}

fn open_extents(port: &Port) -> usize {
    port.shape().into_iter().flatten().filter(Option::is_none).count()
}

fn to_tensor(dense: &Dense) -> Result<Tensor<'static>, String> {
    let size = dense.len().saturating_mul(dense.element().size());
    let _room = Reservation::new(size).map_err(|error| error.to_string())?;
    let shape: Vec<_> = dense.shape().iter().map(|&extent| extent as usize).collect();
    Tensor::from_shared(dense.element(), &shape, dense.expanded()?)
        .map(|tensor| tensor.with_string_pool(dense.string_pool()))
        .map_err(|error| error.to_string())
}
