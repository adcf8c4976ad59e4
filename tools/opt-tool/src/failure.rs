//! The two ways in which the tool fails.

use std::process::ExitCode;

/// Why the tool stops, as it is shown.
pub(crate) enum Failure {
    /// The input is at fault, or a pass.
    Refused(String),
    /// The command line is.
    Usage(String),
}

impl Failure {
    pub(crate) fn message(&self) -> &str {
        match self {
            Self::Refused(message) | Self::Usage(message) => message,
        }
    }

    pub(crate) fn status(&self) -> ExitCode {
        match self {
            Self::Refused(_) => ExitCode::from(1),
            Self::Usage(_) => ExitCode::from(2),
        }
    }
}
