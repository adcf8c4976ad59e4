//! One loaded version of a model, and its signatures.

use std::collections::BTreeMap;
use std::sync::Arc;

use tenon::{Model, Port, Session, Tensor, Value};

use crate::batching::Batcher;
use crate::config::Config;
use crate::refusal::Refusal;
use crate::repository::Fingerprint;
use crate::request::SequenceStep;
use crate::statistics::Statistics;
use crate::{heap, tensors};

/// The key that stands for the one signature of a model that is no SavedModel.
pub const DEFAULT_SIGNATURE: &str = "serving_default";

/// Each request shares the version that it has found, so a roll-out takes nothing from under it.
pub struct Served {
    pub name: String,
    pub version: u64,
    pub config: Arc<Config>,
    /// Each with the reason, if it cannot be served.
    pub signatures: BTreeMap<String, Result<Arc<Signature>, Refusal>>,
    /// The one that answers a request which names none. A SavedModel may lack it.
    pub default_signature: String,
    pub fingerprint: Fingerprint,
    pub batcher: Batcher,
    pub statistics: Statistics,
}

pub struct Signature {
    pub model: Model,
    /// The file describes only the default signature. The others have an empty configuration.
    pub config: Arc<Config>,
    /// The first values of a sequence's state, as far as the configuration gives them.
    pub initial_state: Vec<(String, Tensor<'static>)>,
}

impl Served {
    pub fn signature(&self, key: Option<&str>) -> Result<Arc<Signature>, Refusal> {
        let key = key.unwrap_or(&self.default_signature);
        self.signatures.get(key).cloned().unwrap_or_else(|| {
            let keys = self.signatures.keys();
            Err(Refusal::bad_request(format!("there is no signature {key:?}, only {keys:?}")))
        })
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        heap::note_model_freed();
    }
}

impl Signature {
    /// Those that a client may send. The server supplies a sequence's state and controls.
    pub fn inputs(&self) -> impl Iterator<Item = &Port> {
        let sequencing = self.config.sequencing.as_ref();
        let is_supplied = move |port: &Port| sequencing.is_some_and(|it| it.supplies(port.name()));
        self.model.inputs().iter().filter(move |port| !is_supplied(port))
    }

    pub fn required_inputs(&self) -> impl Iterator<Item = &Port> {
        self.inputs().filter(|port| !port.is_optional())
    }

    /// Those that a client may get, which a sequence's state is not among.
    pub fn outputs(&self) -> impl Iterator<Item = &Port> {
        self.model.outputs().iter().filter(|port| !self.is_state(port.name()))
    }

    /// Whether a request may ask for an output, after those in `earlier`.
    pub fn check_wanted(&self, name: &str, earlier: &[String]) -> Result<(), Refusal> {
        let cause = if self.is_state(name) {
            format!("output {name:?} is the state of a sequence, which stays in the server")
        } else if self.outputs().all(|port| port.name() != name) {
            let names: Vec<_> = self.outputs().map(Port::name).collect();
            format!("the model has no output {name:?}; its outputs are {names:?}")
        } else if earlier.iter().any(|other| other == name) {
            format!("output {name:?} is asked for twice")
        } else {
            return Ok(());
        };
        Err(Refusal::bad_request(cause))
    }

    /// Gives an input the model's shape in place of the client's.
    pub fn reshape_input(&self, name: &str, tensor: &mut Tensor) -> Result<(), Refusal> {
        if let Some(shape) = self.config.inputs.get(name).and_then(|it| it.to_model(tensor.shape()))
        {
            *tensor = tensors::reshaped(tensor, &shape)?;
        }
        Ok(())
    }

    /// Whether a request of so many rows may share a run.
    pub fn may_batch(&self, rows: usize) -> bool {
        let has_room = self.config.batching.as_ref().is_some_and(|it| rows < it.max_rows);
        has_room && rows > 0 && self.obstacle_to_batching().is_none()
    }

    /// Why no two requests can share a run, whatever the configuration says.
    pub fn obstacle_to_batching(&self) -> Option<String> {
        if !self.model.variables().is_empty() {
            return Some("it writes variables".to_owned());
        }
        // Such an extent could equal the rows of a batch by chance.
        let is_fixed = |port: &&Port| port.shape().is_some_and(|it| it.first() != Some(&None));
        let port = self.required_inputs().chain(self.outputs()).find(is_fixed)?;
        Some(format!("{:?} is {port}, which has no batch axis", port.name()))
    }

    /// A session with the configured state, and with variables of its own.
    pub fn session(&self) -> Result<Session, tenon::Error> {
        let state = self.config.sequencing.iter().flat_map(|sequencing| &sequencing.state);
        let pairs: Vec<_> = state.map(|state| (&*state.input, &*state.output)).collect();
        let initial = self.initial_state.iter();
        let initial: Vec<_> =
            initial.map(|(name, it)| (&**name, Value::from(it.clone()))).collect();
        self.model.session(&pairs, &initial)
    }

    /// The inputs that tell the model where in its sequence a request is.
    pub fn controls(&self, step: &SequenceStep) -> Result<Vec<(&str, Tensor<'static>)>, Refusal> {
        let mut inputs = Vec::new();
        for control in self.config.sequencing.iter().flat_map(|sequencing| &sequencing.controls) {
            let port = self.model.inputs().iter().find(|port| port.name() == control.input);
            let rank = port.and_then(Port::shape).map_or(1, |shape| shape.len());
            inputs.push((&*control.input, control.tensor(step, rank)?));
        }
        Ok(inputs)
    }

    fn is_state(&self, output: &str) -> bool {
        let mut state = self.config.sequencing.iter().flat_map(|sequencing| &sequencing.state);
        state.any(|state| state.output == output)
    }
}
