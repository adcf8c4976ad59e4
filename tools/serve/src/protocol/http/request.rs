//! Turns the body of an inference request into tensors. Every byte of it must be accounted for.

use axum::body::Bytes;
use axum::http::HeaderMap;
use tenon::{ElementType, Tensor};
use tokio::time::Instant;

use super::json::{self, Request, Shape};
use super::response::Encodings;
use super::{JSON_LENGTH, json_data};
use crate::allowance::Allowance;
use crate::refusal::Refusal;
use crate::request::{
    INPUT_OVERHEAD_BYTES, Inference, Message, Outline, SHORT_TEXT_BYTES, own_deadline,
};
use crate::served::{Served, Signature};
use crate::tensors::{self, Datatype, strings};

/// How the headers say that a body is laid out.
#[derive(Clone, Copy, PartialEq)]
pub enum Framing {
    Json,
    /// So many bytes of JSON, and then binary tensors.
    JsonThenBinary(usize),
    /// The elements of the model's one input, and nothing else.
    Raw,
}

/// A body that has not been decoded.
pub struct Payload {
    json: Bytes,
    binary: Bytes,
    is_raw: bool,
    arrival: Instant,
}

impl Framing {
    pub fn of(headers: &HeaderMap) -> Result<Self, Refusal> {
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

    pub fn start_of_binary(self) -> usize {
        match self {
            Self::JsonThenBinary(length) => length,
            Self::Json | Self::Raw => 0,
        }
    }
}

impl Payload {
    pub fn new(framing: Framing, mut body: Bytes, arrival: Instant) -> Result<Self, Refusal> {
        let size = body.len();
        let length = if framing == Framing::Json { size } else { framing.start_of_binary() };
        if length > size {
            return Err(Refusal::bad_request(format!(
                "{JSON_LENGTH} is {length}, but the body has {size} bytes"
            )));
        }
        let json = body.split_to(length);
        Ok(Self { json, binary: body, is_raw: framing == Framing::Raw, arrival })
    }
}

impl Message for Payload {
    fn is_short(&self) -> bool {
        self.json.len() <= SHORT_TEXT_BYTES
    }

    fn outline(&self, served: &Served) -> Result<Outline, Refusal> {
        if self.is_raw {
            return Ok(Outline { rows: Some(1), ..Outline::default() });
        }
        let request: json::Outline = json::parse(&self.json)?;
        let parameters = request.parameters.unwrap_or_default();
        // What is wrong with a shape is told once the input's name is known.
        let shape = request.inputs.0.and_then(|input| json::field::<Shape>("", input.shape).ok());
        Ok(Outline {
            deadline: own_deadline(self.arrival, parameters.timeout),
            signature: None,
            sequence: if served.config.sequencing.is_some() {
                parameters.sequence()?
            } else {
                None
            },
            rows: shape.and_then(|shape| shape.0.first().copied()),
        })
    }

    fn decode(&self, served: &Served, allowance: &mut Allowance) -> Result<Inference, Refusal> {
        let signature = served.signature(None)?;
        let body_size = self.json.len() + self.binary.len();
        allowance.charge("the body", body_size)?;
        if self.is_raw {
            let inputs = vec![raw_input(&signature, self.binary.clone(), allowance)?];
            let encoder = Box::new(Encodings { id: None, is_binary: true, exceptions: Vec::new() });
            return Ok(Inference { signature, inputs, outputs: Vec::new(), encoder });
        }

        let request: Request = json::parse(&self.json)?;
        let parameters = request.parameters.unwrap_or_default();
        allowance.shorten(own_deadline(self.arrival, parameters.timeout));
        let is_binary = parameters.binary_data_output == Some(true);
        let mut encodings = Encodings { id: request.id, is_binary, exceptions: Vec::new() };
        let mut outputs = Vec::new();
        for output in request.outputs.iter().flat_map(|outputs| &outputs.0) {
            let name: String = json::field("the name of an output", output.name)?;
            signature.check_wanted(&name, &outputs)?;
            let parameters = json::supported(output.parameters)
                .map_err(|refusal| refusal.of(format_args!("output {name:?}")))?;
            if parameters.binary_data == Some(!is_binary) {
                encodings.exceptions.push(name.clone());
            }
            outputs.push(name);
        }

        let mut unclaimed = self.binary.clone();
        let mut inputs = Vec::new();
        for input in &request.inputs.0 {
            allowance.poll()?;
            allowance.charge("the inputs", INPUT_OVERHEAD_BYTES + input.name.get().len())?;
            let name: String = json::field("the name of an input", input.name)?;
            let tensor = read_input(input, &mut unclaimed, allowance)
                .map_err(|refusal| refusal.of(format_args!("input {name:?}")))?;
            inputs.push((name, tensor));
        }
        if !unclaimed.is_empty() {
            let message =
                format!("the body ends with {} bytes that belong to no input", unclaimed.len());
            return Err(Refusal::bad_request(message));
        }
        if self.binary.is_empty() {
            allowance.release(body_size);
        }
        Ok(Inference { signature, inputs, outputs, encoder: Box::new(encodings) })
    }
}

/// Takes its bytes, if they are binary, from the front of `unclaimed`.
fn read_input(
    input: &json::Input,
    unclaimed: &mut Bytes,
    allowance: &mut Allowance,
) -> Result<Tensor<'static>, Refusal> {
    let datatype: String = json::field("its datatype", input.datatype)?;
    let datatype = Datatype::named(&datatype).map_err(Refusal::bad_request)?;
    let shape = json::field::<Shape>("its shape", input.shape)?.0;
    match (input.data, json::supported(input.parameters)?.binary_data_size) {
        (Some(data), None) => {
            let data = json_data::read(data, datatype, &shape, allowance)?;
            tensors::from_decoded(datatype.element, &shape, data, allowance)
        }
        (None, Some(size)) if size <= unclaimed.len() => {
            tensors::from_sent(datatype.element, &shape, unclaimed.split_to(size), allowance)
        }
        (None, Some(size)) => Err(Refusal::bad_request(format!(
            "binary_data_size is {size}, but {} bytes of the body are left",
            unclaimed.len()
        ))),
        _ => Err(Refusal::bad_request(
            "it needs either \"data\" or the parameter \"binary_data_size\"",
        )),
    }
}

/// The model's one input, with the shape that the body's size gives it. As in Triton, a batch is of
/// one sample, and for `BYTES` the body is one string.
fn raw_input(
    signature: &Signature,
    body: Bytes,
    allowance: &mut Allowance,
) -> Result<(String, Tensor<'static>), Refusal> {
    let refuse = |cause: &str| {
        Refusal::bad_request(format!("a raw binary request ({JSON_LENGTH} is 0) {cause}"))
    };
    let required: Vec<_> = signature.required_inputs().collect();
    let [port] = required[..] else {
        return Err(refuse(&format!(
            "needs a model of one input, but this has {}",
            required.len()
        )));
    };
    let name = port.name();
    let configured = signature.config.inputs.get(name);
    let extents = configured.map(|shapes| shapes.for_clients.clone()).or_else(|| port.shape());
    let (Some(datatype), Some(mut extents)) = (Datatype::of_port(port), extents) else {
        return Err(refuse(&format!(
            "needs a tensor of known datatype and rank, but input {name:?} is {port}"
        )));
    };
    if signature.config.max_batch_size.is_some()
        && let Some(batch @ None) = extents.first_mut()
    {
        *batch = Some(1);
    }
    if extents.iter().filter(|extent| extent.is_none()).count() > 1 {
        return Err(refuse(&format!(
            "cannot tell the shape of input {name:?}, which has several variable extents"
        )));
    }
    let with_variable = |variable| Vec::from_iter(extents.iter().map(|it| it.unwrap_or(variable)));
    let element = datatype.element;
    let tensor = if element == ElementType::Str {
        strings::single(&body, &with_variable(1), allowance)
    } else {
        let step = tensors::count(&with_variable(1)).saturating_mul(element.size());
        // If the size is no multiple of the step, the tensor refuses its shape.
        tensors::from_sent(element, &with_variable(body.len() / step.max(1)), body, allowance)
    };
    Ok((name.to_owned(), tensor.map_err(|refusal| refusal.of(format_args!("input {name:?}")))?))
}
