//! Errors with ONNX Runtime's codes.

use tenon::ErrorKind;

/// Those of ONNX Runtime's error codes that Tenon gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    Fail = 1,
    InvalidArgument = 2,
    NoSuchFile = 3,
    RuntimeException = 6,
    InvalidProtobuf = 7,
    NotImplemented = 9,
    InvalidGraph = 10,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    pub message: String,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    pub fn invalid_argument(message: impl Into<String>) -> Self {
        Self::new(Code::InvalidArgument, message)
    }

    /// The refusal of something that ONNX Runtime has.
    pub fn unsupported(what: impl std::fmt::Display) -> Self {
        Self::new(Code::NotImplemented, format!("Tenon does not support {what}"))
    }
}

impl From<tenon::Error> for Error {
    fn from(error: tenon::Error) -> Self {
        let code = match error.kind() {
            ErrorKind::Model => Code::InvalidGraph,
            ErrorKind::Input => Code::InvalidArgument,
            // Programs tell this failure from others by the words "terminate flag".
            ErrorKind::Cancelled => {
                return Self::new(Code::Fail, "the run was stopped by its terminate flag");
            }
            ErrorKind::Internal => Code::RuntimeException,
            _ => Code::Fail,
        };
        Self::new(code, error.to_string())
    }
}

impl From<tenon::LayoutError> for Error {
    fn from(error: tenon::LayoutError) -> Self {
        Self::invalid_argument(error.to_string())
    }
}
