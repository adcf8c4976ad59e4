//! What decides which compilation of a model answers a run.
//!
//! Requests with equal keys give equal assumptions.

use tenon_ir::{DispatchKey, TensorType};
use tenon_passes::{Feedback, Known};
use tenon_runtime::host::Value;

use crate::error::Error;
use crate::key::Key;
use crate::port::Port;
use crate::specialization::{Shapes, assumption};

/// What a session adds to the arguments of a run. The default is that of a run outside any.
#[derive(Clone, Copy, Default)]
pub(crate) struct Step<'s> {
    /// The state that may become caches, by positions in the interface.
    pub(crate) feedbacks: &'s [Feedback],
    /// For each input that is given a tensor, the extents that are expected to recur. They count in
    /// place of the argument, which a cache does not have.
    pub(crate) types: &'s [Option<TensorType>],
    pub(crate) outlook: Outlook,
}

/// What is expected of the shapes of later runs.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Outlook {
    /// They may be the same.
    #[default]
    Steady,
    /// Some extents change from run to run, as the length of a cache does.
    Growing,
    /// There is no telling yet which will change.
    Unknown,
}

#[derive(Clone, Copy)]
pub(crate) struct Request<'r, 'a> {
    pub(crate) ports: &'r [Port],
    pub(crate) arguments: &'r [Option<Value<'a>>],
    pub(crate) step: Step<'r>,
}

/// What a request has for one input.
enum Given<'r, 'a> {
    Default,
    Value(&'r Value<'a>),
    Tensor(&'r TensorType),
    /// A value that only a later run will have.
    Pending,
}

impl<'r, 'a> Request<'r, 'a> {
    /// Whether it gives an input that the general code has as a constant.
    pub(crate) fn overrides_a_default(self) -> bool {
        self.inputs()
            .any(|(port, given)| port.default.is_some() && !matches!(given, Given::Default))
    }

    pub(crate) fn key(self, shapes: Shapes) -> Key {
        let mut key = Key::default();
        for (_, given) in self.inputs() {
            match (given, shapes) {
                (Given::Default, _) => key.push_default(),
                (Given::Value(value @ Value::Tensor(_)), Shapes::AsGiven) => {
                    key.push_value(value, DispatchKey::Shape);
                }
                (Given::Tensor(ty), Shapes::AsGiven) => key.push_type(ty),
                (Given::Value(_) | Given::Tensor(_) | Given::Pending, _) => key.push_declared(),
            }
        }
        for feedback in self.step.feedbacks {
            key.push_feedback(feedback);
        }
        key
    }

    /// One for each input.
    pub(crate) fn assumptions(self, shapes: Shapes) -> Result<Vec<Known>, Error> {
        let assume = |(port, given): (&Port, Given)| match (given, shapes) {
            (Given::Default, _) => assumption(port, None, shapes),
            (Given::Value(value), _) => assumption(port, Some(value), shapes),
            (Given::Tensor(ty), Shapes::AsGiven) => Ok(Known::Type(ty.clone().into())),
            (Given::Tensor(_) | Given::Pending, _) => Ok(Known::Type(port.ty().clone())),
        };
        self.inputs().map(assume).collect()
    }

    /// The state that may become caches, by positions in the function that is compiled. That takes
    /// no argument for an input with its default.
    pub(crate) fn feedbacks(self) -> Vec<Feedback> {
        let renumber = |feedback: &Feedback| {
            let earlier = self.inputs().take(feedback.argument);
            let argument = earlier.filter(|(_, given)| !matches!(given, Given::Default)).count();
            Feedback { argument, ..*feedback }
        };
        self.step.feedbacks.iter().map(renumber).collect()
    }

    fn inputs(self) -> impl Iterator<Item = (&'r Port, Given<'r, 'a>)> {
        self.ports.iter().zip(self.arguments).enumerate().map(
            move |(position, (port, argument))| {
                let given = match (self.step.types.get(position), argument) {
                    (Some(Some(ty)), _) => Given::Tensor(ty),
                    (_, Some(value)) => Given::Value(value),
                    (_, None) if port.default.is_some() => Given::Default,
                    (_, None) => Given::Pending,
                };
                (port, given)
            },
        )
    }
}
