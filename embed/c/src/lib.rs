//! Tenon's C library. `include/tenon.h` is generated from this crate, and states what callers must
//! uphold.

#![allow(unsafe_code)]
#![allow(
    clippy::missing_safety_doc,
    reason = "the header opens with the one contract of all functions"
)]

mod element;
mod error;
mod model;
mod pointers;
mod run;
mod session;

#[cfg(test)]
mod tests;

use std::ffi::c_char;

/// The library's version, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn tenon_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
