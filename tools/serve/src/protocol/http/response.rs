//! Turns outputs into a response: JSON, and after it the binary ones from where the run left them.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use axum::body::{Body, Bytes, HttpBody};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use hyper::body::{Frame, SizeHint};
use serde_json::json;

use super::JSON_LENGTH;
use crate::allowance::Allowance;
use crate::protocol::text::Text;
use crate::refusal::Refusal;
use crate::request::{Answer, Encoder, Output};
use crate::served::Served;
use crate::tensors;

pub struct Encodings {
    pub id: Option<String>,
    pub is_binary: bool,
    /// The outputs that are asked for the other way.
    pub exceptions: Vec<String>,
}

impl Encoder for Encodings {
    fn encode(
        &self,
        served: &Served,
        outputs: Vec<Output>,
        allowance: &mut Allowance,
    ) -> Result<Vec<Bytes>, Refusal> {
        let mut binary = Vec::new();
        for output in &outputs {
            let is_binary = self.is_binary != self.exceptions.contains(&output.name);
            let data = is_binary.then(|| tensors::to_binary(&output.tensor, allowance));
            binary.push(data.transpose()?);
        }

        let mut text = Text::new(allowance);
        let name = json!(served.name);
        text.append(&format!(r#"{{"model_name":{name},"model_version":"{}","#, served.version))?;
        if let Some(id) = &self.id {
            text.append(&format!(r#""id":{},"#, json!(id)))?;
        }
        text.append(r#""outputs":["#)?;
        for (position, (output, data)) in outputs.iter().zip(&binary).enumerate() {
            text.separate(position)?;
            print_output(&mut text, output, data.as_ref().map(Bytes::len))?;
        }
        text.append("]}")?;
        Ok([text.finish()].into_iter().chain(binary.into_iter().flatten()).collect())
    }
}

fn print_output(text: &mut Text, output: &Output, binary: Option<usize>) -> Result<(), Refusal> {
    let Output { name, datatype, tensor } = output;
    text.append(&format!(
        r#"{{"name":{},"datatype":"{}","shape":{},"#,
        json!(name),
        datatype.name,
        json!(tensor.shape())
    ))?;
    if let Some(size) = binary {
        return text.append(&format!(r#""parameters":{{"binary_data_size":{size}}}}}"#));
    }
    text.append(r#""data":["#)?;
    for position in 0..tensor.len() {
        text.separate(position)?;
        text.element(output, position)?;
    }
    text.append("]}")
}

/// The first part is the JSON, and any others are binary outputs.
pub fn of(Answer(parts): Answer) -> Response {
    let json_length = parts[0].len();
    let is_all_json = parts.len() == 1;
    let body = Body::new(Parts(parts.into()));
    if is_all_json {
        return ([(header::CONTENT_TYPE, "application/json")], body).into_response();
    }
    ([(header::CONTENT_TYPE, "application/octet-stream")], [(JSON_LENGTH, json_length)], body)
        .into_response()
}

/// A body in several parts, whose length is known.
struct Parts(VecDeque<Bytes>);

impl HttpBody for Parts {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        Poll::Ready(self.0.pop_front().map(|part| Ok(Frame::data(part))))
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.0.iter().map(|part| part.len() as u64).sum())
    }
}
