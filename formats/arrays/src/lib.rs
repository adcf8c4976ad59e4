//! Files of arrays: NumPy's `.npy` and `.npz`, and safetensors. Internal to Tenon.
//!
//! No file is trusted: what is malformed or too large is an error.

mod budget;
pub mod npy;
pub mod npz;
mod safetensors;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::Result;
pub use budget::Budget;
use indexmap::IndexMap;
use tenon_ir::ElementType;
use tenon_runtime::host::Tensor;

/// The arrays of a file, by name.
pub type Arrays = IndexMap<String, Tensor<'static>>;

/// What a reader wants of the array of some name.
#[derive(Clone, Copy)]
pub enum Wish {
    Skip,
    /// Bare bytes, as NumPy stores the types that it lacks, are taken for the `expected` type.
    Read {
        expected: Option<ElementType>,
    },
}

/// How an archive starts, with its first entry or with the end of its empty directory.
const ZIP_MARKS: [[u8; 4]; 2] = [*b"PK\x03\x04", *b"PK\x05\x06"];

/// The arrays that are wished for, of an `.npz` archive or a safetensors file, whatever its name.
pub fn read_some(path: &Path, wish: impl Fn(&str) -> Wish) -> Result<Arrays> {
    let mut start = Vec::new();
    File::open(path)?.take(4).read_to_end(&mut start)?;
    if ZIP_MARKS.iter().any(|mark| start == mark) {
        npz::read(path, wish, &mut Budget::of_one_file())
    } else {
        safetensors::read(path, wish)
    }
}

/// What a message calls an array, however long its name is.
fn array_called(name: &str) -> String {
    const SHOWN_CHARS: usize = 200;
    format!("array {:?}", name.chars().take(SHOWN_CHARS).collect::<String>())
}
