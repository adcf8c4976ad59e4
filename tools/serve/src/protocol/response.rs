//! Turns the results of a run into a response. The outputs and the text that is made of them share
//! one limit.
//!
//! Elements are printed straight into the body, since a tree of JSON values would take many times
//! their memory. Binary outputs are sent from where the run left them.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::body::{Body, Bytes, HttpBody};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use hyper::body::{Frame, SizeHint};
use serde_json::json;
use tenon::{ElementType, Outputs, Tensor, Value};

use super::request::{Encoding, Wanted};
use super::{Datatype, JSON_LENGTH, strings};
use crate::allowance::{Allowance, ELEMENTS_PER_POLL};
use crate::heap;
use crate::pool::Reservation;
use crate::refusal::Refusal;
use crate::repository::Served;

const MIN_TEXT_BYTES: usize = 512;
/// The longest is a float such as -2.2250738585072014e-308, with a comma.
const MAX_ELEMENT_BYTES: usize = 32;
/// A control character is spelled as `\u` and four digits.
const MAX_ESCAPE_BYTES: usize = 6;

/// A response that is ready to be sent.
pub struct Encoded {
    json: Vec<u8>,
    binary: Vec<Tensor<'static>>,
}

struct Output<'a> {
    name: &'a str,
    tensor: Tensor<'static>,
    shape: Vec<usize>,
    datatype: Datatype,
    encoding: Encoding,
}

pub fn encode(
    served: &Served,
    wanted: &Wanted,
    results: Outputs,
    allowance: &mut Allowance,
) -> Result<Encoded, Refusal> {
    let mut outputs = Vec::new();
    for (name, encoding) in &wanted.outputs {
        let value = results.get(name).expect("only the model's own outputs can be asked for");
        outputs.extend(Output::new(served, name, value, *encoding)?);
    }
    // The outputs that were not asked for are freed here, and so are not charged.
    drop(results);
    for output in &mut outputs {
        let size = output.tensor.memory_size();
        allowance.charge("the response", size)?;
        if output.datatype.element == ElementType::Str && output.encoding == Encoding::Binary {
            output.tensor = strings::encode(&output.tensor, allowance)?;
            allowance.release(size);
        }
    }

    let mut text = Text { bytes: Vec::new(), allowance };
    text.response(served, wanted.id.as_deref(), &outputs)?;
    let mut json = text.bytes;
    json.shrink_to_fit();
    let binary = outputs.into_iter().filter(|output| output.encoding == Encoding::Binary);
    Ok(Encoded { json, binary: binary.map(|output| output.tensor).collect() })
}

impl<'a> Output<'a> {
    /// Nothing for an optional value that is absent.
    fn new(
        served: &Served,
        name: &'a str,
        value: &Value<'static>,
        encoding: Encoding,
    ) -> Result<Option<Self>, Refusal> {
        let cannot_carry = |kind: &str| {
            Refusal::bad_request(format!(
                "the protocol cannot carry output {name:?}, {kind}; ask for the others by name"
            ))
        };
        let tensor = match value {
            Value::Tensor(tensor) => tensor.clone(),
            Value::Optional(Some(inner)) => return Self::new(served, name, inner, encoding),
            Value::Optional(None) => return Ok(None),
            _ => return Err(cannot_carry("a list")),
        };
        let element = tensor.element_type();
        let datatype = Datatype::of(element)
            .ok_or_else(|| cannot_carry(&format!("a tensor of {}", element.numpy_name())))?;
        let shape = match served.config.outputs.get(name) {
            Some(shapes) => shapes.to_client(tensor.shape()).ok_or_else(|| {
                Refusal::bad_request(format!(
                    "output {name:?} is {tensor:?}, which does not fit its configured reshape"
                ))
            })?,
            None => tensor.shape().to_vec(),
        };
        Ok(Some(Self { name, tensor, shape, datatype, encoding }))
    }
}

/// JSON whose every byte of capacity is charged.
struct Text<'a> {
    bytes: Vec<u8>,
    allowance: &'a mut Allowance,
}

impl Text<'_> {
    fn response(
        &mut self,
        served: &Served,
        id: Option<&str>,
        outputs: &[Output],
    ) -> Result<(), Refusal> {
        self.append(&format!(
            r#"{{"model_name":{},"model_version":"{}","#,
            json!(served.name),
            served.version
        ))?;
        if let Some(id) = id {
            self.append(&format!(r#""id":{},"#, json!(id)))?;
        }
        self.append(r#""outputs":["#)?;
        for (position, output) in outputs.iter().enumerate() {
            if position > 0 {
                self.append(",")?;
            }
            self.output(output)?;
        }
        self.append("]}")
    }

    fn output(&mut self, output: &Output) -> Result<(), Refusal> {
        let Output { name, tensor, shape, datatype, encoding } = output;
        self.append(&format!(
            r#"{{"name":{},"datatype":"{}","shape":{},"#,
            json!(name),
            datatype.name,
            json!(shape)
        ))?;
        if *encoding == Encoding::Binary {
            return self.append(&format!(
                r#""parameters":{{"binary_data_size":{}}}}}"#,
                tensor.bytes().len()
            ));
        }
        self.append(r#""data":["#)?;
        for (position, stored) in tensor.bytes().chunks_exact(datatype.element.size()).enumerate() {
            if position.is_multiple_of(ELEMENTS_PER_POLL) {
                self.allowance.poll()?;
            }
            let mut element = stored;
            let mut most_printed = MAX_ELEMENT_BYTES;
            if datatype.element == ElementType::Str {
                element = tensor.string(position);
                let escapes = element.iter().filter(|byte| matches!(byte, ..b' ' | b'"' | b'\\'));
                most_printed += element.len() + escapes.count() * MAX_ESCAPE_BYTES;
            }
            self.reserve(most_printed)?;
            if position > 0 {
                self.bytes.push(b',');
            }
            // Only a string can fail to print.
            (datatype.print)(element, &mut self.bytes).map_err(|_| {
                Refusal::bad_request(format!(
                    "string {position} of output {name:?} is not UTF-8; ask for it as binary data"
                ))
            })?;
        }
        self.append("]}")
    }

    fn append(&mut self, text: &str) -> Result<(), Refusal> {
        self.reserve(text.len())?;
        self.bytes.extend_from_slice(text.as_bytes());
        Ok(())
    }

    /// Doubles the capacity, but not past the limit unless `bytes` themselves are.
    fn reserve(&mut self, bytes: usize) -> Result<(), Refusal> {
        let spare = self.bytes.capacity() - self.bytes.len();
        if spare >= bytes {
            return Ok(());
        }
        let doubling = self.bytes.capacity().max(MIN_TEXT_BYTES).min(self.allowance.room());
        self.allowance.grow("the response", &mut self.bytes, doubling.max(bytes - spare))
    }
}

impl Encoded {
    /// The bytes that it holds.
    pub fn size(&self) -> usize {
        self.json.len() + self.binary.iter().map(|tensor| tensor.bytes().len()).sum::<usize>()
    }

    /// `memory` stays reserved until the last byte has been sent, or the connection is closed.
    pub fn into_response(self, memory: Reservation) -> Response {
        let json_length = self.json.len();
        let is_all_json = self.binary.is_empty();
        let memory = Arc::new(memory);
        let contents = [Content::Json(self.json)]
            .into_iter()
            .chain(self.binary.into_iter().map(Content::Binary));
        let chunks =
            contents.map(|content| Bytes::from_owner(Chunk { content, _memory: memory.clone() }));
        let body = Body::new(Chunks(chunks.collect()));
        if is_all_json {
            return ([(header::CONTENT_TYPE, "application/json")], body).into_response();
        }
        ([(header::CONTENT_TYPE, "application/octet-stream")], [(JSON_LENGTH, json_length)], body)
            .into_response()
    }
}

/// A part of a response. The HTTP library keeps it for longer than the body that it came from.
struct Chunk {
    content: Content,
    _memory: Arc<Reservation>,
}

enum Content {
    Json(Vec<u8>),
    Binary(Tensor<'static>),
}

impl AsRef<[u8]> for Chunk {
    fn as_ref(&self) -> &[u8] {
        match &self.content {
            Content::Json(text) => text,
            Content::Binary(tensor) => tensor.bytes(),
        }
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        heap::note_freed(self.as_ref().len());
    }
}

/// A body in several parts, whose length is known.
struct Chunks(VecDeque<Bytes>);

impl HttpBody for Chunks {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        Poll::Ready(self.0.pop_front().map(|chunk| Ok(Frame::data(chunk))))
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.0.iter().map(|chunk| chunk.len() as u64).sum())
    }
}
