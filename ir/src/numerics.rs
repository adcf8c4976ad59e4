//! Which liberties the compiler may take with floating-point arithmetic.

use std::fmt;
use std::str::FromStr;

/// Which liberties the compiler may take with floating-point arithmetic. Neither mode is fast-math:
/// NaN, infinities and signed zeros behave as in the source framework.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Numerics {
    /// Results may move within rounding, wherever that changes no decision that the model takes.
    #[default]
    Default,
    /// Each op rounds as it is written, and equal inputs give equal bits in every run, on any
    /// number of threads.
    Strict,
}

impl Numerics {
    /// The spelling in flags and in IR text.
    pub fn name(self) -> &'static str {
        match self {
            Self::Default => "default",
            Self::Strict => "strict",
        }
    }
}

impl fmt::Display for Numerics {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Numerics {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found =
            [Self::Default, Self::Strict].into_iter().find(|numerics| numerics.name() == name);
        found.ok_or_else(|| "numerics must be \"default\" or \"strict\"".into())
    }
}
