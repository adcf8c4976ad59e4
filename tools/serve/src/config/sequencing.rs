//! The field `sequence_batching`: what a sequence keeps, and what the model is told of it.

use std::time::Duration;

use anyhow::{Result, bail};
use tenon::{ElementType, Tensor};
use tenon_protobuf_text::{Field, Message};

use super::filling::{self, Data, Filling};
use super::shapes;
use crate::refusal::Refusal;
use crate::request::{SequenceId, SequenceStep};
use crate::tensors::Datatype;

const DEFAULT_MAX_IDLE: Duration = Duration::from_secs(60);

/// `direct`, and most of `oldest`, say how Triton batches the steps of different sequences. Here
/// each runs alone.
const FIELDS: [&str; 6] = [
    "control_input",
    "direct",
    "iterative_sequence",
    "max_sequence_idle_microseconds",
    "oldest",
    "state",
];
const OLDEST_FIELDS: [&str; 4] = [
    "max_candidate_sequences",
    "max_queue_delay_microseconds",
    "preferred_batch_size",
    "preserve_ordering",
];
/// The last two say how Triton allocates.
const STATE_FIELDS: [&str; 7] = [
    "data_type",
    "dims",
    "initial_state",
    "input_name",
    "output_name",
    "use_growable_memory",
    "use_same_buffer_for_input_output",
];
const INITIAL_FIELDS: [&str; 5] = ["data_file", "data_type", "dims", "name", "zero_data"];
const CONTROL_FIELDS: [&str; 5] =
    ["bool_false_true", "data_type", "fp32_false_true", "int32_false_true", "kind"];

pub struct Sequencing {
    pub max_idle: Duration,
    pub max_count: Option<usize>,
    pub state: Vec<State>,
    pub controls: Vec<Control>,
}

pub struct State {
    pub input: String,
    pub output: String,
    /// Without one, it starts as a session's state does.
    pub initial: Option<Filling>,
}

/// An input that the server supplies.
pub struct Control {
    pub input: String,
    signal: Signal,
}

enum Signal {
    /// The scalars that stand for false and for true.
    Start([Tensor<'static>; 2]),
    End([Tensor<'static>; 2]),
    Ready([Tensor<'static>; 2]),
    Id(Datatype),
}

impl Sequencing {
    pub(super) fn read(field: &Field) -> Result<Self> {
        let message = field.message_of(&FIELDS)?;
        super::refuse_if_true(message, "iterative_sequence", "a request has one response")?;
        let max_idle = super::duration(message, "max_sequence_idle_microseconds")?;
        let max_count = match message.one("oldest")? {
            Some(it) => super::count(it.message_of(&OLDEST_FIELDS)?, "max_candidate_sequences")?,
            None => None,
        };
        let controls = message.all("control_input").map(Control::read);
        let controls = controls.collect::<Result<Vec<_>>>()?;
        let signals_start = controls.iter().any(|it| matches!(it.signal, Signal::Start(_)));
        let state = message.all("state").map(|state| State::read(state, signals_start));
        let state = state.collect::<Result<_>>()?;
        Ok(Self { max_idle: max_idle.unwrap_or(DEFAULT_MAX_IDLE), max_count, state, controls })
    }

    pub fn supplies(&self, input: &str) -> bool {
        self.state.iter().any(|state| state.input == input)
            || self.controls.iter().any(|control| control.input == input)
    }
}

impl State {
    fn read(field: &Field, signals_start: bool) -> Result<Self> {
        let message = field.message_of(&STATE_FIELDS)?;
        let extents = shapes::extents(message.all("dims"), false)?;
        // A model that is told of the start sets its state itself, and Triton gives it one whose
        // variable extents are 1.
        let has_shape = !extents.is_empty() && (signals_start || !extents.contains(&None));
        let initial = match message.one("initial_state")? {
            Some(it) => Some(Filling::read(it, it.message_of(&INITIAL_FIELDS)?, "data_file")?),
            None if has_shape => Some(Filling {
                datatype: filling::datatype(field, message)?,
                shape: extents.iter().map(|extent| extent.unwrap_or(1)).collect(),
                data: Data::Zeros,
            }),
            None => None,
        };
        Ok(Self {
            input: message.text("input_name")?,
            output: message.text("output_name")?,
            initial,
        })
    }
}

impl Control {
    fn read(field: &Field) -> Result<Self> {
        let input = field.message_of(&["control", "name"])?;
        let control = input.one("control")?.ok_or_else(|| field.error("needs a control"))?;
        let message = control.message_of(&CONTROL_FIELDS)?;
        let signal = match message.one("kind")?.map(Field::identifier) {
            None | Some(Some("CONTROL_SEQUENCE_START")) => Signal::Start(truths(control, message)?),
            Some(Some("CONTROL_SEQUENCE_END")) => Signal::End(truths(control, message)?),
            Some(Some("CONTROL_SEQUENCE_READY")) => Signal::Ready(truths(control, message)?),
            Some(Some("CONTROL_SEQUENCE_CORRID")) => {
                Signal::Id(filling::datatype(control, message)?)
            }
            Some(_) => bail!(control.error("has a kind that Triton lacks")),
        };
        Ok(Self { input: input.text("name")?, signal })
    }

    /// One element, in a tensor of this rank.
    pub fn tensor(&self, step: &SequenceStep, rank: usize) -> Result<Tensor<'static>, Refusal> {
        let scalar = match &self.signal {
            Signal::Start(truths) => truths[usize::from(step.is_start)].clone(),
            Signal::End(truths) => truths[usize::from(step.is_end)].clone(),
            Signal::Ready([_, truth]) => truth.clone(),
            Signal::Id(datatype) => id_as(&step.id, *datatype).ok_or_else(|| {
                let name = datatype.name;
                Refusal::bad_request(format!("the model takes a sequence_id of type {name}"))
            })?,
        };
        Ok(scalar.part(0, &vec![1; rank]).expect("a scalar fills a shape of ones"))
    }
}

fn id_as(id: &SequenceId, datatype: Datatype) -> Option<Tensor<'static>> {
    match (id, datatype.element) {
        (SequenceId::Text(text), ElementType::Str) => Tensor::from_strings(&[], [text]).ok(),
        (SequenceId::Number(number), ElementType::Str) => {
            Tensor::from_strings(&[], [number.to_string()]).ok()
        }
        (SequenceId::Number(number), element) => {
            let mut bytes = Vec::new();
            (datatype.read)(&number.to_string(), &mut bytes)?;
            Tensor::from_owner(element, &[], bytes).ok()
        }
        (SequenceId::Text(_), _) => None,
    }
}

fn truths(control: &Field, message: &Message) -> Result<[Tensor<'static>; 2]> {
    let mut values = Vec::new();
    for field in message.fields() {
        values.push(match field.name() {
            "bool_false_true" => Tensor::scalar(field.boolean()?),
            "fp32_false_true" => Tensor::scalar(field.float()? as f32),
            "int32_false_true" => {
                let number = i32::try_from(field.integer()?);
                Tensor::scalar(number.map_err(|_| field.error("is out of range"))?)
            }
            _ => continue,
        });
    }
    let misfit = |_| control.error("needs two values, as in int32_false_true: [0, 1]");
    Ok(values.try_into().map_err(misfit)?)
}
