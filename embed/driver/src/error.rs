//! The one error type of loading and running.

use std::fmt;

use tenon_ir::Diagnostic;
use tenon_runtime::host::{LayoutError, RunError};

use crate::abridge::abridge;

/// What went wrong, in a form that a program can act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The model cannot be read, is malformed, or needs something that Tenon lacks.
    Model,
    /// An argument is missing, unknown, or of the wrong element type or shape. Nothing ran.
    Input,
    /// The model failed on these inputs: an index is out of range, shapes do not agree, an
    /// assertion is false.
    Failed,
    /// The run needs more memory than its limit, or than the system gives.
    OutOfMemory,
    /// The run passed its deadline.
    Deadline,
    /// The run was cancelled.
    Cancelled,
    /// A fault in Tenon itself.
    Internal,
}

/// Why a model was refused or a run failed. The message names the node or input, the cause and the
/// values.
///
/// It takes at most 1,023 bytes: long names and shapes are abridged.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    #[doc(hidden)]
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: abridge(message.into()) }
    }

    /// The class of the failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn model(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Model, message)
    }

    pub(crate) fn internal(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Internal, format!("internal error in Tenon: {cause}"))
    }

    /// Takes the blame off the model.
    pub(crate) fn into_internal(self) -> Self {
        if self.kind == ErrorKind::Model { Self::internal(self) } else { self }
    }

    /// What a run fails with, if this kept the body of a `core.dispatch` from being compiled.
    pub(crate) fn during_dispatch(&self) -> RunError {
        let message = self.message.clone();
        match self.kind {
            ErrorKind::Internal => RunError::Internal(message),
            ErrorKind::OutOfMemory => RunError::OutOfMemory(message),
            _ => RunError::Compile(message),
        }
    }

    pub(crate) fn input(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Input, message)
    }
}

#[doc(hidden)]
impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::model(diagnostic.to_string())
    }
}

#[doc(hidden)]
impl From<RunError> for Error {
    fn from(error: RunError) -> Self {
        let kind = match error {
            RunError::Failed(_) | RunError::Compile(_) => ErrorKind::Failed,
            RunError::OutOfMemory(_) => ErrorKind::OutOfMemory,
            RunError::Internal(_) => ErrorKind::Internal,
            RunError::Deadline => ErrorKind::Deadline,
            RunError::Cancelled => ErrorKind::Cancelled,
        };
        Self::new(kind, error.to_string())
    }
}

impl From<LayoutError> for Error {
    fn from(error: LayoutError) -> Self {
        Self::input(error.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_in_tenon_stays_one_through_a_dispatch() {
        let kind_of_run = |error: Error| Error::from(error.during_dispatch()).kind();
        assert_eq!(kind_of_run(Error::internal("a panic")), ErrorKind::Internal);
        assert_eq!(kind_of_run(Error::model("no such axis")), ErrorKind::Failed);
    }
}
