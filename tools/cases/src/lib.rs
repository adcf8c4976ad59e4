//! Test cases, and the files of arrays that they and Tenon's tools use. Internal to Tenon.
//!
//! A case is a folder with a model, the inputs of some runs, and the results that the model's own
//! framework gave. `tenon check` and the tests of each frontend run them with one [`Runner`].
//!
//! No file is trusted: what is malformed or too large is an error.

mod budget;
pub mod npy;
pub mod npz;
pub mod output_file;
mod parts;
mod runner;
mod tolerance;

use indexmap::IndexMap;
pub use runner::{Runner, Tally, assert_cases_pass};
use tenon::{Tensor, Value};
use tenon_ir::Number;
pub use tolerance::Tolerance;

/// The inputs or outputs of a run, by name.
pub type Named = IndexMap<String, Value<'static>>;

/// The element at a row-major position.
pub fn element_at(tensor: &Tensor, offset: usize) -> Number {
    let element = tensor.element_type();
    element.decode(element.read_bits(tensor.bytes(), offset))
}
