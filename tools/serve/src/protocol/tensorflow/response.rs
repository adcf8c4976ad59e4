//! Turns outputs into the nested lists of a `:predict` response, in the form of its request.

use std::io::Write;

use axum::body::Bytes;
use base64::display::Base64Display;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;
use tenon::ElementType;

use crate::allowance::Allowance;
use crate::protocol::text::Text;
use crate::refusal::Refusal;
use crate::request::{Encoder, Output};
use crate::served::Served;
use crate::tensors;

#[derive(Clone, Copy)]
pub enum Form {
    /// `instances` and `predictions`: one item for each sample.
    Rows,
    /// `inputs` and `outputs`: whole tensors.
    Columns,
}

impl Encoder for Form {
    fn encode(
        &self,
        _: &Served,
        outputs: Vec<Output>,
        allowance: &mut Allowance,
    ) -> Result<Vec<Bytes>, Refusal> {
        let mut text = Text::new(allowance);
        match self {
            Self::Rows => {
                text.append(r#"{"predictions":["#)?;
                for row in 0..rows(&outputs)? {
                    text.separate(row)?;
                    print_values(&mut text, &outputs, Some(row))?;
                }
                text.append("]}")?;
            }
            Self::Columns => {
                text.append(r#"{"outputs":"#)?;
                print_values(&mut text, &outputs, None)?;
                text.append("}")?;
            }
        }
        Ok(vec![text.finish()])
    }
}

/// The first extent, which all outputs must share.
fn rows(outputs: &[Output]) -> Result<usize, Refusal> {
    let mut rows = None;
    for Output { name, tensor, .. } in outputs {
        match tensor.shape().first() {
            Some(&extent) if *rows.get_or_insert(extent) == extent => {}
            _ => {
                return Err(Refusal::bad_request(format!(
                    "output {name:?} is {tensor:?}, but \"instances\" needs outputs that share \
                     their first extent; send \"inputs\" instead"
                )));
            }
        }
    }
    Ok(rows.unwrap_or(0))
}

/// One row of each output, or all of each. A single output goes without its name.
fn print_values(text: &mut Text, outputs: &[Output], row: Option<usize>) -> Result<(), Refusal> {
    let print = |text: &mut Text, output: &Output| {
        let shape = &output.tensor.shape()[row.is_some().into()..];
        let mut position = row.unwrap_or(0) * tensors::count(shape);
        print_nested(text, output, shape, &mut position)
    };
    if let [only] = outputs {
        return print(text, only);
    }
    text.append("{")?;
    for (position, output) in outputs.iter().enumerate() {
        text.separate(position)?;
        text.append(&format!("{}:", json!(output.name)))?;
        print(text, output)?;
    }
    text.append("}")
}

/// The elements from `position` on, as many as fill `shape`.
fn print_nested(
    text: &mut Text,
    output: &Output,
    shape: &[usize],
    position: &mut usize,
) -> Result<(), Refusal> {
    let Some((&extent, inner)) = shape.split_first() else {
        *position += 1;
        return print_element(text, output, *position - 1);
    };
    text.append("[")?;
    for item in 0..extent {
        text.separate(item)?;
        print_nested(text, output, inner, position)?;
    }
    text.append("]")
}

fn print_element(text: &mut Text, output: &Output, position: usize) -> Result<(), Refusal> {
    if output.datatype.element == ElementType::Str {
        let string = output.tensor.string(position);
        // TensorFlow Serving goes by the name alone, and writes invalid JSON for other bytes.
        let is_binary = output.name.ends_with("_bytes") || str::from_utf8(string).is_err();
        return if is_binary { print_base64(text, string) } else { text.element(output, position) };
    }
    let start = text.bytes.len();
    text.element(output, position)?;
    // NaN and the infinities have no quotes here.
    if text.bytes[start] == b'"' {
        text.bytes.remove(start);
        text.bytes.pop();
    }
    Ok(())
}

fn print_base64(text: &mut Text, string: &[u8]) -> Result<(), Refusal> {
    text.append(r#"{"b64":""#)?;
    text.reserve(string.len().div_ceil(3) * 4)?;
    write!(text.bytes, "{}", Base64Display::new(string, &STANDARD)).expect("a vector takes all");
    text.append(r#""}"#)
}
