//! The ways in which building can stop.

use crate::{Diagnostic, DispatchKey, Loc, Value};

/// What the builder and the lowerings return.
pub type Result<T> = std::result::Result<T, Error>;

/// Why an op was not built.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Error {
    /// The op is wrong, and would fail if it ran. Inside a region it becomes `core.fail`.
    Invalid(Diagnostic),
    /// The op may be right, but Tenon cannot run it. The model is refused wherever the op is.
    Unsupported(Diagnostic),
    /// The op can be built once this much of a value is known.
    Needs(Value, DispatchKey),
    /// The region has been ended with `core.fail`, so nothing after this point runs.
    Diverged,
}

impl Error {
    /// An [`Error::Invalid`], which gets its location on the way out.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::Invalid(Diagnostic::new(&Loc::default(), message))
    }

    /// An [`Error::Unsupported`], which gets its location on the way out.
    pub fn unsupported(message: impl Into<String>) -> Self {
        Self::Unsupported(Diagnostic::new(&Loc::default(), message))
    }

    /// Gives a location to an error that has none.
    pub fn at(self, loc: &Loc) -> Self {
        let locate = |found: Diagnostic| {
            let has_loc = *found.loc() != Loc::default();
            if has_loc { found } else { Diagnostic::new(loc, found.message()) }
        };
        match self {
            Self::Invalid(found) => Self::Invalid(locate(found)),
            Self::Unsupported(found) => Self::Unsupported(locate(found)),
            other => other,
        }
    }

    /// The message for a caller that can neither wait for a value nor go on without the op.
    pub fn into_diagnostic(self, loc: &Loc) -> Diagnostic {
        match self.at(loc) {
            Self::Invalid(found) | Self::Unsupported(found) => found,
            Self::Needs(_, key) => {
                Diagnostic::new(loc, format!("needs an operand of known {}", key.name()))
            }
            Self::Diverged => Diagnostic::new(loc, "always fails"),
        }
    }
}

/// Returns [`Error::Invalid`] with a formatted message unless a condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::build::Error::invalid(format!($($message)+)));
        }
    };
}
