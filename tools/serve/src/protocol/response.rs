//! Turns the results of a run into a response of bounded size.
//!
//! Elements are printed straight into the body, since a tree of JSON values would take many times their memory.

use std::io::{self, Write};

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;
use tenon::{Outputs, Tensor, Value};

use super::request::{Encoding, Wanted};
use super::{Datatype, JSON_LENGTH};
use crate::refusal::Refusal;
use crate::repository::Served;

struct Output<'a> {
    name: &'a str,
    tensor: &'a Tensor<'static>,
    datatype: Datatype,
    encoding: Encoding,
}

struct Body {
    bytes: Vec<u8>,
    limit: usize,
}

pub fn encode(served: &Served, wanted: &Wanted, results: &Outputs, limit: usize) -> Result<Response, Refusal> {
    let mut outputs = Vec::new();
    for (name, encoding) in &wanted.outputs {
        let sendable = results.get(name).map_or(Ok(None), sendable).map_err(|kind| {
            Refusal::bad_request(format!(
                "the protocol cannot carry output {name:?}, {kind}; ask for the others by name"
            ))
        })?;
        outputs.extend(sendable.map(|(tensor, datatype)| Output { name, tensor, datatype, encoding: *encoding }));
    }
    let too_large = |error: io::Error| Refusal::new(StatusCode::INSUFFICIENT_STORAGE, error.to_string());
    let mut body = Body { bytes: Vec::new(), limit };
    body.json(served, wanted.id.as_deref(), &outputs).map_err(too_large)?;

    outputs.retain(|output| output.encoding == Encoding::Binary);
    if outputs.is_empty() {
        return Ok(([(header::CONTENT_TYPE, "application/json")], body.bytes).into_response());
    }
    let json_length = body.bytes.len().to_string();
    outputs.iter().try_for_each(|output| body.append(output.tensor.bytes())).map_err(too_large)?;
    Ok(([(JSON_LENGTH, json_length)], body.bytes).into_response())
}

/// Nothing for an optional value that is absent.
fn sendable<'a>(value: &'a Value<'static>) -> Result<Option<(&'a Tensor<'static>, Datatype)>, String> {
    match value {
        Value::Tensor(tensor) => match Datatype::of(tensor.element_type()) {
            Some(datatype) => Ok(Some((tensor, datatype))),
            None => Err(format!("a tensor of {}", tensor.element_type().numpy_name())),
        },
        Value::Optional(inner) => inner.as_deref().map_or(Ok(None), sendable),
        _ => Err("a list".to_owned()),
    }
}

impl Body {
    fn json(&mut self, served: &Served, id: Option<&str>, outputs: &[Output]) -> io::Result<()> {
        write!(self.bytes, r#"{{"model_name":{},"model_version":{},"#, json!(served.name), json!(served.version))?;
        if let Some(id) = id {
            write!(self.bytes, r#""id":{},"#, json!(id))?;
        }
        self.append(br#""outputs":"#)?;
        self.array(outputs, Self::output)?;
        self.append(b"}")
    }

    fn output(&mut self, &Output { name, tensor, datatype, encoding }: &Output) -> io::Result<()> {
        let (name, shape) = (json!(name), json!(tensor.shape()));
        write!(self.bytes, r#"{{"name":{name},"datatype":"{}","shape":{shape},"#, datatype.name)?;
        match encoding {
            Encoding::Binary => write!(self.bytes, r#""parameters":{{"binary_data_size":{}}}"#, tensor.bytes().len())?,
            Encoding::Json => {
                self.append(br#""data":"#)?;
                let elements = tensor.bytes().chunks_exact(datatype.element.size());
                self.array(elements, |body, element| (datatype.print)(element, &mut body.bytes))?;
            }
        }
        self.append(b"}")
    }

    fn array<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        print: impl Fn(&mut Self, T) -> io::Result<()>,
    ) -> io::Result<()> {
        self.append(b"[")?;
        for (position, item) in items.into_iter().enumerate() {
            if position > 0 {
                self.append(b",")?;
            }
            print(self, item)?;
        }
        self.append(b"]")
    }

    /// Every element is followed by a call to this, so the limit is never passed by more than one.
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.bytes.len().saturating_add(bytes.len()) > self.limit {
            return Err(io::Error::other(format!("the response would pass the memory limit of {} bytes", self.limit)));
        }
        self.bytes.write_all(bytes)
    }
}
