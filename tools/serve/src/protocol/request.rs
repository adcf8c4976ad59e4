//! Turns the body of an inference request into tensors. Every byte of it must be accounted for.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use axum::http::{HeaderMap, StatusCode, header};
use tenon::{ElementType, Port, Tensor};
use tenon_ir::StringPool;
use tokio::time::Instant;

use super::binary_data::{self, Part};
use super::json::{self, Outline, Parameters, Request, Shape};
use super::{Datatype, JSON_LENGTH, json_data, strings};
use crate::allowance::Allowance;
use crate::refusal::Refusal;
use crate::repository::Served;
use crate::upload::Received;

/// Generously, what an input takes besides its name and elements: its shape, and its entries in a
/// few vectors.
const INPUT_OVERHEAD_BYTES: usize = 1024;

/// How the headers say that a body is laid out.
#[derive(Clone, Copy)]
pub enum Framing {
    Json,
    /// So many bytes of JSON, and then binary tensors.
    JsonThenBinary(usize),
    /// The elements of the model's one input, and nothing else.
    Raw,
}

/// A body that has not been decoded.
pub struct Payload {
    body: Arc<Received>,
    framing: Framing,
}

pub struct Inference {
    pub inputs: Vec<(String, Tensor<'static>)>,
    pub wanted: Wanted,
}

/// What the response is to hold.
pub struct Wanted {
    pub(super) id: Option<String>,
    pub(super) outputs: Vec<(String, Encoding)>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Encoding {
    Json,
    Binary,
}

/// An input that is not yet a tensor.
struct Input {
    name: String,
    element: ElementType,
    shape: Vec<usize>,
    elements: Elements,
}

enum Elements {
    Decoded(Vec<u8>),
    InBody(Range<usize>),
    Strings(StringPool),
}

impl Framing {
    pub fn of(headers: &HeaderMap) -> Result<Self, Refusal> {
        if let Some(encoding) =
            headers.get(header::CONTENT_ENCODING).filter(|encoding| *encoding != "identity")
        {
            let message = format!("the body is compressed as {encoding:?}; send it uncompressed");
            return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
        }
        let Some(value) = headers.get(JSON_LENGTH) else {
            return Ok(Self::Json);
        };
        match value.to_str().ok().and_then(|text| text.parse().ok()) {
            Some(0) => Ok(Self::Raw),
            Some(length) => Ok(Self::JsonThenBinary(length)),
            None => Err(Refusal::bad_request(format!(
                "{JSON_LENGTH} is {value:?}, but must be a number of bytes"
            ))),
        }
    }
}

impl Payload {
    pub fn new(framing: Framing, body: Received) -> Result<Self, Refusal> {
        let size = body.bytes.len();
        if let Framing::JsonThenBinary(length) = framing
            && length > size
        {
            return Err(Refusal::bad_request(format!(
                "{JSON_LENGTH} is {length}, but the body has {size} bytes"
            )));
        }
        Ok(Self { body: body.into(), framing })
    }

    pub fn json(&self) -> &[u8] {
        match self.framing {
            Framing::Json => &self.body.bytes,
            Framing::JsonThenBinary(length) => &self.body.bytes[..length],
            Framing::Raw => &[],
        }
    }

    /// `deadline`, or an earlier one that the request asks for. No tensor is decoded.
    pub fn own_deadline(&self, arrival: Instant, deadline: Instant) -> Result<Instant, Refusal> {
        match self.framing {
            Framing::Raw => Ok(deadline),
            _ => Ok(shortened(deadline, arrival, json::parse::<Outline>(self.json())?.parameters)),
        }
    }

    /// Decodes a request to `served`, whose model checks the inputs itself.
    ///
    /// The body is rearranged, but only once nothing more can fail for lack of memory.
    pub fn decode(
        &mut self,
        served: &Served,
        arrival: Instant,
        allowance: &mut Allowance,
    ) -> Result<Inference, Refusal> {
        let body_size = self.body.bytes.len();
        allowance.charge("the body", body_size)?;
        let (inputs, wanted) = match self.framing {
            Framing::Raw => {
                let outputs = all_outputs(served.model.outputs(), Encoding::Binary);
                (
                    vec![raw_input(served, &self.body.bytes, allowance)?],
                    Wanted { id: None, outputs },
                )
            }
            _ => self.read_json(served, arrival, allowance)?,
        };
        if !inputs.iter().any(|input| matches!(input.elements, Elements::InBody(_))) {
            allowance.release(body_size);
        }
        Ok(Inference { inputs: self.tensors(inputs, served)?, wanted })
    }

    fn read_json(
        &self,
        served: &Served,
        arrival: Instant,
        allowance: &mut Allowance,
    ) -> Result<(Vec<Input>, Wanted), Refusal> {
        let request: Request = json::parse(self.json())?;
        allowance.deadline = shortened(allowance.deadline, arrival, request.parameters);
        let outputs = chosen_outputs(&request, served.model.outputs())?;

        let mut unclaimed = self.json().len()..self.body.bytes.len();
        let mut inputs = Vec::new();
        for input in &request.inputs.0 {
            allowance.poll()?;
            allowance.charge("the inputs", INPUT_OVERHEAD_BYTES + input.name.get().len())?;
            let name: String = json::field("the name of an input", input.name)?;
            let input = Input::read(&name, input, &self.body.bytes, &mut unclaimed, allowance);
            inputs.push(input.map_err(|refusal| refusal.of(format_args!("input {name:?}")))?);
        }
        if !unclaimed.is_empty() {
            let message =
                format!("the body ends with {} bytes that belong to no input", unclaimed.len());
            return Err(Refusal::bad_request(message));
        }
        Ok((inputs, Wanted { id: request.id, outputs }))
    }

    fn tensors(
        &mut self,
        mut inputs: Vec<Input>,
        served: &Served,
    ) -> Result<Vec<(String, Tensor<'static>)>, Refusal> {
        let in_body = inputs.iter_mut().filter_map(|input| match &mut input.elements {
            Elements::InBody(range) => Some((input.element, range)),
            Elements::Decoded(_) | Elements::Strings(_) => None,
        });
        let body = Arc::get_mut(&mut self.body).expect("no tensor has been made of the body yet");
        binary_data::prepare(&mut body.bytes, in_body);

        let mut tensors = Vec::new();
        for Input { name, element, mut shape, elements } in inputs {
            if let Some(shapes) = served.config.inputs.get(&name) {
                shape = shapes.to_model(shape);
            }
            let tensor = match elements {
                Elements::Decoded(bytes) => Tensor::from_owner(element, &shape, bytes),
                Elements::Strings(pool) => Tensor::from_pool(&shape, pool),
                Elements::InBody(range) => {
                    Tensor::from_owner(element, &shape, Part { body: self.body.clone(), range })
                }
            };
            let tensor =
                tensor.map_err(|error| Refusal::bad_request(format!("input {name:?}: {error}")))?;
            tensors.push((name, tensor));
        }
        Ok(tensors)
    }
}

impl Input {
    /// Takes its bytes, if they are binary, from the front of `unclaimed`.
    fn read(
        name: &str,
        input: &json::Input,
        body: &[u8],
        unclaimed: &mut Range<usize>,
        allowance: &mut Allowance,
    ) -> Result<Self, Refusal> {
        let datatype: String = json::field("its datatype", input.datatype)?;
        let datatype = Datatype::named(&datatype).map_err(Refusal::bad_request)?;
        let shape = json::field::<Shape>("its shape", input.shape)?.0;
        let elements = match (input.data, json::supported(input.parameters)?.binary_data_size) {
            (Some(data), None) => {
                Elements::Decoded(json_data::read(data, datatype, &shape, allowance)?)
            }
            (None, Some(size)) if size <= unclaimed.len() => {
                unclaimed.start += size;
                Elements::InBody(unclaimed.start - size..unclaimed.start)
            }
            (None, Some(size)) => {
                let message = format!(
                    "binary_data_size is {size}, but {} bytes of the body are left",
                    unclaimed.len()
                );
                return Err(Refusal::bad_request(message));
            }
            _ => {
                return Err(Refusal::bad_request(
                    "it needs either \"data\" or the parameter \"binary_data_size\"",
                ));
            }
        };
        let elements = match (datatype.element, elements) {
            (ElementType::Str, Elements::InBody(range)) => {
                Elements::Strings(strings::decode(&body[range], &shape, allowance)?)
            }
            (ElementType::Str, Elements::Decoded(data)) => {
                let pool = strings::decode(&data, &shape, allowance)?;
                allowance.release(data.capacity());
                Elements::Strings(pool)
            }
            (_, numbers) => numbers,
        };
        Ok(Self { name: name.to_owned(), element: datatype.element, shape, elements })
    }
}

/// The model's one input, with the shape that the body's size gives it. As in Triton, a batch is of
/// one sample, and for `BYTES` the body is one string.
fn raw_input(served: &Served, body: &[u8], allowance: &mut Allowance) -> Result<Input, Refusal> {
    let size = body.len();
    let refuse = |cause: &str| {
        Refusal::bad_request(format!("a raw binary request ({JSON_LENGTH} is 0) {cause}"))
    };
    let required: Vec<_> = served.required_inputs().collect();
    let [port] = required[..] else {
        return Err(refuse(&format!(
            "needs a model of one input, but this has {}",
            required.len()
        )));
    };
    let name = port.name();
    let extents = served
        .config
        .inputs
        .get(name)
        .map(|shapes| shapes.for_clients.clone())
        .or_else(|| port.shape());
    let (Some(datatype), Some(mut extents)) = (Datatype::of_port(port), extents) else {
        return Err(refuse(&format!(
            "needs a tensor of known datatype and rank, but input {name:?} is {port}"
        )));
    };
    if served.config.has_batch_axis
        && let Some(batch @ None) = extents.first_mut()
    {
        *batch = Some(1);
    }
    if extents.iter().filter(|extent| extent.is_none()).count() > 1 {
        return Err(refuse(&format!(
            "cannot tell the shape of input {name:?}, which has several variable extents"
        )));
    }
    let element = datatype.element;
    if element == ElementType::Str {
        let shape = extents.iter().map(|extent| extent.unwrap_or(1)).collect();
        let elements = Elements::Strings(strings::single(body, allowance)?);
        return Ok(Input { name: name.to_owned(), element, shape, elements });
    }
    let step =
        extents.iter().flatten().fold(element.size(), |step, &extent| step.saturating_mul(extent));
    // If the size is no multiple of the step, the tensor refuses its shape.
    let shape = extents.iter().map(|extent| extent.unwrap_or(size / step.max(1))).collect();
    Ok(Input { name: name.to_owned(), element, shape, elements: Elements::InBody(0..size) })
}

fn shortened(deadline: Instant, arrival: Instant, parameters: Option<Parameters>) -> Instant {
    match parameters.and_then(|parameters| parameters.timeout) {
        None | Some(0) => deadline,
        Some(micros) => arrival + Duration::from_micros(micros).min(deadline - arrival),
    }
}

/// The outputs that were asked for or, if none were, all of them.
fn chosen_outputs(request: &Request, ports: &[Port]) -> Result<Vec<(String, Encoding)>, Refusal> {
    let all_binary = request.parameters.and_then(|parameters| parameters.binary_data_output);
    let encoding = |binary: Option<bool>| match binary.or(all_binary) {
        Some(true) => Encoding::Binary,
        _ => Encoding::Json,
    };
    let mut chosen: Vec<(String, _)> = Vec::new();
    for output in request.outputs.iter().flat_map(|outputs| &outputs.0) {
        let name: String = json::field("the name of an output", output.name)?;
        if ports.iter().all(|port| port.name() != name) {
            let names: Vec<_> = ports.iter().map(Port::name).collect();
            return Err(Refusal::bad_request(format!(
                "the model has no output {name:?}; its outputs are {names:?}"
            )));
        }
        if chosen.iter().any(|(earlier, _)| *earlier == name) {
            return Err(Refusal::bad_request(format!("output {name:?} is asked for twice")));
        }
        let parameters = json::supported(output.parameters)
            .map_err(|refusal| refusal.of(format_args!("output {name:?}")))?;
        chosen.push((name, encoding(parameters.binary_data)));
    }
    Ok(if chosen.is_empty() { all_outputs(ports, encoding(None)) } else { chosen })
}

fn all_outputs(ports: &[Port], encoding: Encoding) -> Vec<(String, Encoding)> {
    ports.iter().map(|port| (port.name().to_owned(), encoding)).collect()
}
