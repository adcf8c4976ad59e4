//! Test cases, and the files of arrays that they and Tenon's tools use. Internal to Tenon.
//!
//! A case is a folder with a model, the inputs of some runs, and the results that the model's own
//! framework gave. `tenon check` and the tests of each frontend run them with one [`Runner`].
//!
//! No file is trusted: what is malformed or too large is an error.

pub mod npz;
pub mod output_file;
mod parts;
mod runner;
mod tolerance;

use std::fmt;

use indexmap::IndexMap;
pub use runner::{Runner, Tally, assert_cases_pass};
use tenon::{Tensor, Value};
use tenon_ir::Number;
pub use tolerance::{Tolerance, describe};

/// The inputs or outputs of a run, by name.
pub type Named = IndexMap<String, Value<'static>>;

/// The element at a row-major position.
pub fn element_at(tensor: &Tensor, offset: usize) -> Number {
    let element = tensor.element_type();
    element.decode(element.read_bits(tensor.bytes(), offset))
}

/// A string in quotes, with escapes for what is no printable UTF-8.
pub fn quoted(string: &[u8]) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        f.write_str("\"")?;
        for chunk in string.utf8_chunks() {
            // Rust's own quoting leaves an apostrophe alone, which `escape_debug` does not.
            let valid = format!("{:?}", chunk.valid());
            write!(f, "{}{}", &valid[1..valid.len() - 1], chunk.invalid().escape_ascii())?;
        }
        f.write_str("\"")
    })
}
