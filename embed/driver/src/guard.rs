//! Keeps the compiler's faults and its need for stack away from the caller.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::error::Error;

/// Ample for the deepest nesting that the IR allows, even unoptimised. Only the pages that are
/// touched take memory.
const STACK_BYTES: usize = 64 << 20;

/// Runs `work` on this thread but on a large stack, and turns a panic into an error.
pub fn guarded<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    caught(|| with_large_stack(work))
}

/// Turns a panic in `work` into an error.
#[inline]
pub(crate) fn caught<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    let outcome = catch_unwind(AssertUnwindSafe(work));
    outcome.unwrap_or_else(|panic| {
        let message = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(panic.downcast_ref::<&str>().copied());
        Err(Error::internal(message.unwrap_or("a panic")))
    })
}

pub(crate) fn with_large_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK_BYTES / 2, STACK_BYTES, work)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    #[test]
    fn a_panic_becomes_an_error() {
        let error = guarded::<()>(|| panic!("{} is odd", 3)).unwrap_err();
        assert_eq!(
            (error.kind(), &*error.to_string()),
            (ErrorKind::Internal, "internal error in Tenon: 3 is odd")
        );
    }
}
