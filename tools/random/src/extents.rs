//! Random programs on extents that are 0, huge or past the limits, in tensors that are empty or
//! never stored.
//!
//! The interpreter stores every tensor, so it cannot judge these. Instead each tensor has a
//! [model](model): its exact shape, and a function that gives any one element. A program ends by
//! reading a corner of its last tensor.

mod model;
mod steps;

use std::fmt;
use std::time::Duration;

use tenon_driver::{ErrorKind, Program, Settings, Specialize};
use tenon_runtime::host::Controls;

use crate::Case;
use crate::guard::{Side, protect};

/// So that a tensor which the compiler chooses to store is either small or refused at once.
const MEMORY_LIMIT: usize = 1 << 20;
/// No program has more than a few elements to compute. One that takes this long loops over an
/// extent.
const TIMEOUT: Duration = Duration::from_secs(20);

/// A program on extreme extents, and how it must end.
pub struct ExtremeCase {
    case: Case,
    /// The elements of each result; `None` if an op is invalid, so that the program must be
    /// refused.
    expected: Option<Vec<Vec<i64>>>,
    /// Whether it is valid only in a way that the compiler need not follow, such as by a size that
    /// has wrapped.
    may_be_too_large: bool,
}

impl ExtremeCase {
    /// The program of a seed.
    pub fn generate(seed: u64) -> Self {
        steps::program(seed)
    }

    /// Whether the program must be refused.
    pub fn is_invalid(&self) -> bool {
        self.expected.is_none()
    }

    /// Runs the program as it is and specialised. Tells whether it gave an answer both times.
    pub fn compare(&self) -> Result<bool, String> {
        protect(Side::End);
        let general = self
            .compare_with(Specialize::Off)
            .map_err(|error| format!("on extreme extents: {error}"))?;
        let specialised = self.compare_with(Specialize::Eager);
        Ok(general
            & specialised.map_err(|error| format!("specialised for extreme extents: {error}"))?)
    }

    fn compare_with(&self, specialize: Specialize) -> Result<bool, String> {
        match (self.run(specialize), &self.expected) {
            (Ok(found), Some(expected)) if found == *expected => Ok(true),
            (Ok(found), Some(expected)) => Err(format!("{found:?} where {expected:?} is expected")),
            (Ok(found), None) => Err(format!("{found:?} where an op is invalid")),
            (Err(error), expected) => {
                let is_right = match error.kind() {
                    ErrorKind::OutOfMemory => true,
                    ErrorKind::Model | ErrorKind::Failed => {
                        let is_for_size = ["too large", "for any extent"]
                            .iter()
                            .any(|cause| error.to_string().contains(cause));
                        expected.is_none() || self.may_be_too_large && is_for_size
                    }
                    _ => false,
                };
                if is_right { Ok(false) } else { Err(error.to_string()) }
            }
        }
    }

    fn run(&self, specialize: Specialize) -> Result<Vec<Vec<i64>>, tenon_driver::Error> {
        let program =
            Program::new(self.case.module(), Settings { specialize, ..Settings::default() })?;
        let named =
            program.interface().inputs().iter().map(|port| port.name()).zip(self.case.inputs());
        let outputs =
            program.run(named, &Controls::new().memory_limit(MEMORY_LIMIT).timeout(TIMEOUT))?;
        // A shape that is valid but for its size in bytes is refused only where it is static.
        if let Some(fault) = program.specialization_fault().filter(|_| !self.may_be_too_large) {
            return Err(fault.clone());
        }
        let elements = |output: &tenon_runtime::host::Value| {
            let tensor = output.as_tensor().expect("each result is a tensor");
            tensor.as_slice::<i64>().expect("each result is of i64").to_vec()
        };
        Ok(outputs.iter().map(elements).collect())
    }
}

impl fmt::Display for ExtremeCase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.expected {
            Some(expected) => writeln!(f, "// gives {expected:?}")?,
            None => writeln!(f, "// is refused")?,
        }
        self.case.fmt(f)
    }
}
