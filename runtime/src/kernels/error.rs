//! Why a kernel could not be linked, planned or run.

use tenon_element::ElementType;

/// Why a kernel could not be linked, planned or run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("there is no product of {0}")]
    Unsupported(ElementType),
    #[error("{0}")]
    Invalid(&'static str),
    #[error("the operands are too large to address")]
    TooLarge,
    #[error("out of memory for the plan of a kernel, or for its weights")]
    OutOfMemory,
    /// `should_stop` said so. The output is incomplete.
    #[error("stopped")]
    Stopped,
}

impl Error {
    pub(super) const OTHER_LAYOUT: Self = Self::Invalid("the stored weights have another layout");
}
