//! The JSON of a response, whose every byte of capacity is charged.
//!
//! Elements are printed straight into it, since a tree of JSON values would take many times their
//! memory.

use std::io;

use axum::body::Bytes;
use tenon::ElementType;

use crate::allowance::{Allowance, ELEMENTS_PER_POLL};
use crate::refusal::Refusal;
use crate::request::Output;

/// The longest is a float such as -2.2250738585072014e-308.
const MAX_ELEMENT_BYTES: usize = 32;
/// A control character is spelled as `\u` and four digits.
const MAX_ESCAPE_BYTES: usize = 6;

pub struct Text<'a> {
    pub bytes: Vec<u8>,
    allowance: &'a mut Allowance,
    pieces: usize,
}

impl<'a> Text<'a> {
    pub fn new(allowance: &'a mut Allowance) -> Self {
        Self { bytes: Vec::new(), allowance, pieces: 0 }
    }

    pub fn append(&mut self, text: &str) -> Result<(), Refusal> {
        self.reserve(text.len())?;
        self.bytes.extend_from_slice(text.as_bytes());
        Ok(())
    }

    /// A comma, before any item but the first.
    pub fn separate(&mut self, position: usize) -> Result<(), Refusal> {
        if position > 0 { self.append(",") } else { Ok(()) }
    }

    /// The element at a row-major position.
    pub fn element(&mut self, output: &Output, position: usize) -> Result<(), Refusal> {
        let Output { name, datatype, tensor } = output;
        let size = datatype.element.size();
        let mut element = &tensor.bytes()[position * size..][..size];
        let mut most_printed = MAX_ELEMENT_BYTES;
        if datatype.element == ElementType::Str {
            element = tensor.string(position);
            let escapes = element.iter().filter(|byte| matches!(byte, ..b' ' | b'"' | b'\\'));
            most_printed += element.len() + escapes.count() * MAX_ESCAPE_BYTES;
        }
        self.reserve(most_printed)?;
        // Only a string can fail to print.
        (datatype.print)(element, &mut self.bytes).map_err(|_: io::Error| {
            Refusal::bad_request(format!(
                "string {position} of output {name:?} is not UTF-8; ask for it as binary data"
            ))
        })
    }

    /// Makes room for one piece of the text.
    pub fn reserve(&mut self, bytes: usize) -> Result<(), Refusal> {
        self.pieces += 1;
        if self.pieces.is_multiple_of(ELEMENTS_PER_POLL) {
            self.allowance.poll()?;
        }
        self.allowance.reserve("the response", &mut self.bytes, bytes)
    }

    pub fn finish(mut self) -> Bytes {
        let capacity = self.bytes.capacity();
        self.bytes.shrink_to_fit();
        self.allowance.release(capacity - self.bytes.len());
        self.bytes.into()
    }
}
