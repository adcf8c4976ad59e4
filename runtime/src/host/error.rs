//! Why a run ended without results.

/// Why a run ended without results. The model stays usable.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RunError {
    /// A check failed. The message names the node, the cause and the values.
    #[error("{0}")]
    Failed(String),
    /// The run needs more than its limit, or than the system gives.
    #[error("{0}")]
    OutOfMemory(String),
    /// A `core.dispatch` could not be compiled for what the run gave it.
    #[error("{0}")]
    Compile(String),
    /// A fault in Tenon itself.
    #[error("{0}")]
    Internal(String),
    #[error("the run passed its deadline")]
    Deadline,
    #[error("the run was cancelled")]
    Cancelled,
}

impl RunError {
    /// The system refuses `bytes`, or, with `None`, the size does not even fit an `isize`.
    #[cold]
    pub fn allocation(bytes: Option<usize>) -> Self {
        Self::OutOfMemory(match bytes {
            Some(bytes) => format!("cannot allocate {bytes} bytes of memory"),
            None => "cannot allocate memory: the size is too large".to_owned(),
        })
    }

    /// An invariant of Tenon's own does not hold.
    #[cold]
    pub fn internal(cause: impl std::fmt::Display) -> Self {
        Self::Internal(format!("internal error: {cause}"))
    }

    /// Rewrites the message, as to put the node's name before it. A compilation's error names its
    /// node already, and a run that is stopped has none to blame.
    #[cold]
    pub fn map_message(self, change: impl FnOnce(&str) -> String) -> Self {
        match self {
            Self::Failed(message) => Self::Failed(change(&message)),
            Self::OutOfMemory(message) => Self::OutOfMemory(change(&message)),
            Self::Internal(message) => Self::Internal(change(&message)),
            Self::Compile(_) | Self::Deadline | Self::Cancelled => self,
        }
    }
}
