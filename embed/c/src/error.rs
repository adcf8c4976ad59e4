//! Errors by value. No panic passes [`report`].

use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};

use tenon::{Error, ErrorKind};

/// How a call ended. Later versions may add failures.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub enum TenonStatus {
    Ok = 0,
    /// The model cannot be read, is malformed, or needs something that Tenon lacks.
    BadModel = 1,
    /// An argument is missing, unknown, or of the wrong element type or shape. Nothing ran.
    BadInput = 2,
    /// The model failed on these inputs.
    Failed = 3,
    OutOfMemory = 4,
    Deadline = 5,
    Cancelled = 6,
    /// A fault in Tenon itself.
    Internal = 7,
}

/// Why a call failed. It is the caller's memory, and there is nothing to free.
#[repr(C)]
pub struct TenonError {
    pub status: TenonStatus,
    /// Ends in a zero byte, and is cut short if need be.
    pub message: [c_char; 1024],
}

pub fn bad_input(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Input, message)
}

/// Does the work of one call, and tells the caller how it went.
///
/// # Safety
///
/// `out` is null or may be written.
pub unsafe fn report(
    out: *mut TenonError,
    work: impl FnOnce() -> Result<(), Error>,
) -> TenonStatus {
    let panicked = |_| Err(Error::new(ErrorKind::Internal, "internal error in Tenon: a panic"));
    let Err(error) = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(panicked) else {
        return TenonStatus::Ok;
    };
    let status = match error.kind() {
        ErrorKind::Model => TenonStatus::BadModel,
        ErrorKind::Input => TenonStatus::BadInput,
        ErrorKind::Failed => TenonStatus::Failed,
        ErrorKind::OutOfMemory => TenonStatus::OutOfMemory,
        ErrorKind::Deadline => TenonStatus::Deadline,
        ErrorKind::Cancelled => TenonStatus::Cancelled,
        _ => TenonStatus::Internal,
    };
    // SAFETY: the caller's promise.
    if let Some(out) = unsafe { out.cast::<MaybeUninit<TenonError>>().as_mut() } {
        let text = error.to_string();
        let message = &mut out.write(TenonError { status, message: [0; _] }).message;
        let shown = &text[..text.floor_char_boundary(message.len() - 1)];
        for (slot, byte) in message.iter_mut().zip(shown.bytes()) {
            *slot = byte as c_char;
        }
    }
    status
}
