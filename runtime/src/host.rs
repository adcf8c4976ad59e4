//! What a caller hands to a run and gets back from it, whichever backend does the running.

mod controls;
mod error;
mod random;
mod run;
mod tensor;
mod value;

pub use controls::{CancelHandle, Controls};
pub use error::RunError;
pub use random::Random;
pub use run::{Dispatcher, Run};
pub use tensor::{Element, LayoutError, Tensor, aligned_bytes, byte_size};
pub use value::{List, Value};
