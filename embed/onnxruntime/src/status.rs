//! `OrtStatus`. Success is the null pointer.

use std::ffi::{CString, c_char, c_int};

use tenon_drop_in::Error;

use crate::abi::{In, Text, c_string};
use crate::entry::Plain;

pub struct Status {
    code: c_int,
    message: CString,
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        Self { code: error.code as c_int, message: c_string(&error.message) }
    }
}

pub fn create(code: c_int, message: Text) -> Plain<Box<Status>> {
    let message = message.c_str().unwrap_or(c"").to_owned();
    Plain(Box::new(Status { code, message }))
}

pub fn code(status: In<Status>) -> Plain<c_int> {
    Plain(status.optional().map_or(0, |status| status.code))
}

pub fn message(status: In<Status>) -> Plain<*const c_char> {
    Plain(status.optional().map_or(c"", |status| &status.message).as_ptr())
}
