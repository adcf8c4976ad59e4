//! What a caller hands to a run and gets back from it, whichever backend does the running.

pub(crate) mod cache;
pub(crate) mod ceiling;
mod controls;
mod error;
mod random;
mod run;
mod sort;
mod strings;
mod tally;
mod tensor;
mod value;

pub use cache::{Cache, Transaction};
pub use ceiling::{Reservation, available_memory};
pub use controls::{CancelHandle, Controls};
pub use error::RunError;
pub use random::{Random, SeededRuns};
pub use run::Run;
pub use sort::sort_distinct;
pub use strings::{RunStrings, StringKernel, StringReader, StringWriter};
pub use tally::Tally;
pub use tensor::{Element, LayoutError, Tensor, aligned_bytes, byte_size};
pub use value::{List, Value};
