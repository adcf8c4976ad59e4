//! Turns the body of an inference request into tensors. Every byte of it must be accounted for.

use std::time::Duration;

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode, header};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use tenon::{Port, Tensor};

use super::{Datatype, JSON_LENGTH, json_data};
use crate::refusal::Refusal;

pub struct Inference {
    pub inputs: Vec<(String, Tensor<'static>)>,
    pub timeout: Option<Duration>,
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

/// Some clients send `null` for what they leave out, so all that is optional is an `Option`.
#[derive(Deserialize)]
#[serde(expecting = "an object with \"inputs\"")]
struct Request<'a> {
    id: Option<String>,
    parameters: Option<Parameters>,
    #[serde(borrow)]
    inputs: Vec<Input<'a>>,
    outputs: Option<Vec<Output>>,
}

#[derive(Deserialize)]
#[serde(expecting = "an input object")]
struct Input<'a> {
    name: String,
    shape: Vec<usize>,
    datatype: String,
    parameters: Option<Parameters>,
    #[serde(borrow)]
    data: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(expecting = "an output object")]
struct Output {
    name: String,
    parameters: Option<Parameters>,
}

/// Those of a request, an input and an output. Others are ignored, as the protocol leaves them to each server.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(expecting = "an object of parameters")]
struct Parameters {
    /// In microseconds, with 0 for none.
    timeout: Option<u64>,
    binary_data_output: Option<bool>,
    binary_data_size: Option<usize>,
    binary_data: Option<bool>,
    classification: Option<IgnoredAny>,
    shared_memory_region: Option<IgnoredAny>,
}

impl Inference {
    /// Decodes a request to a model with these `outputs`. The model checks the inputs itself.
    pub fn decode(headers: &HeaderMap, body: &Bytes, outputs: &[Port]) -> Result<Self, Refusal> {
        if let Some(encoding) = headers.get(header::CONTENT_ENCODING).filter(|encoding| *encoding != "identity") {
            let message = format!("the body is compressed as {encoding:?}; send it uncompressed");
            return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
        }
        let mut binary = body.clone();
        let json = binary.split_to(json_length(headers, body.len()).map_err(Refusal::bad_request)?);
        Self::from_parts(&json, binary, outputs).map_err(Refusal::bad_request)
    }

    fn from_parts(json: &[u8], mut binary: Bytes, ports: &[Port]) -> Result<Self, String> {
        let request = parse(json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json))?;
        let parameters = request.parameters.unwrap_or_default();
        let mut inputs = Vec::new();
        for input in request.inputs {
            let tensor = input.tensor(&mut binary).map_err(|cause| format!("input {:?}: {cause}", input.name))?;
            inputs.push((input.name, tensor));
        }
        if !binary.is_empty() {
            return Err(format!("the body ends with {} bytes that belong to no input", binary.len()));
        }
        let outputs = choose(request.outputs.unwrap_or_default(), ports, parameters.binary_data_output)?;
        let timeout = parameters.timeout.filter(|&micros| micros > 0).map(Duration::from_micros);
        Ok(Self { inputs, timeout, wanted: Wanted { id: request.id, outputs } })
    }
}

fn json_length(headers: &HeaderMap, body_length: usize) -> Result<usize, String> {
    let Some(value) = headers.get(JSON_LENGTH) else { return Ok(body_length) };
    let length = value.to_str().ok().and_then(|text| text.parse().ok());
    length
        .filter(|length| (1..=body_length).contains(length))
        .ok_or_else(|| format!("{JSON_LENGTH} is {value:?}, but must be from 1 to the body's {body_length} bytes"))
}

fn parse(json: &[u8]) -> Result<Request<'_>, String> {
    serde_json::from_slice(json).map_err(|error| {
        // Python writes these bare, which is not JSON.
        let line = json.split(|&byte| byte == b'\n').nth(error.line().saturating_sub(1)).unwrap_or_default();
        let rest = line.get(error.column().saturating_sub(1)..).unwrap_or_default();
        let is_bare = rest.starts_with(b"NaN") || rest.starts_with(b"Infinity");
        let hint = if is_bare { "; send NaN and infinities as strings or as binary data" } else { "" };
        format!("the body is no inference request: {error}{hint}")
    })
}

impl Input<'_> {
    /// Takes its bytes, if it has any, from the front of `binary`.
    fn tensor(&self, binary: &mut Bytes) -> Result<Tensor<'static>, String> {
        let datatype = Datatype::named(&self.datatype)?;
        let bytes = match (self.data, supported(self.parameters)?.binary_data_size) {
            (Some(data), None) => json_data::read(data, datatype, &self.shape)?.into(),
            (None, Some(size)) if size <= binary.len() => binary.split_to(size),
            (None, Some(size)) => {
                return Err(format!("binary_data_size is {size}, but {} bytes of the body are left", binary.len()));
            }
            _ => return Err("it needs either \"data\" or the parameter \"binary_data_size\"".to_owned()),
        };
        Tensor::from_owner(datatype.element, &self.shape, bytes).map_err(|error| error.to_string())
    }
}

/// The outputs that were asked for or, if none were, all of them.
fn choose(asked: Vec<Output>, ports: &[Port], all_binary: Option<bool>) -> Result<Vec<(String, Encoding)>, String> {
    let encoding = |binary: Option<bool>| match binary.or(all_binary) {
        Some(true) => Encoding::Binary,
        _ => Encoding::Json,
    };
    if asked.is_empty() {
        return Ok(ports.iter().map(|port| (port.name().to_owned(), encoding(None))).collect());
    }
    let mut chosen: Vec<(String, _)> = Vec::new();
    for Output { name, parameters } in asked {
        if ports.iter().all(|port| port.name() != name) {
            let names: Vec<_> = ports.iter().map(Port::name).collect();
            return Err(format!("the model has no output {name:?}; its outputs are {names:?}"));
        }
        if chosen.iter().any(|(earlier, _)| *earlier == name) {
            return Err(format!("output {name:?} is asked for twice"));
        }
        let parameters = supported(parameters).map_err(|cause| format!("output {name:?}: {cause}"))?;
        chosen.push((name, encoding(parameters.binary_data)));
    }
    Ok(chosen)
}

/// To ignore these extensions would be to answer another question than the one asked.
fn supported(parameters: Option<Parameters>) -> Result<Parameters, String> {
    match parameters.unwrap_or_default() {
        Parameters { classification: Some(_), .. } => Err("the classification extension is not supported".to_owned()),
        Parameters { shared_memory_region: Some(_), .. } => Err("shared memory is not supported".to_owned()),
        parameters => Ok(parameters),
    }
}
