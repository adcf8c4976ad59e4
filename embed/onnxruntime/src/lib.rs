//! ONNX Runtime's C API, on Tenon. A program that loads this library in place of `libonnxruntime`
//! runs unchanged.
//!
//! The API is one [table](table) of functions. Each that Tenon has is a plain Rust function here,
//! which takes [arguments](abi) that stand for C's pointers, and returns a `Result`. The contract
//! of each is that of the entry in ONNX Runtime's header, and "the caller's promise" in a `SAFETY`
//! comment means that contract.

#![cfg(unix)]

mod abi;
mod allocator;
mod binding;
mod entry;
mod environment;
mod memory_info;
mod metadata;
mod run;
mod run_options;
mod session;
mod session_options;
mod status;
mod storage;
mod strings;
mod table;
mod tensor;
mod type_info;
mod value;

#[cfg(test)]
mod tests;

use std::ffi::{CString, c_char};
use std::sync::LazyLock;

use entry::Entry;
use status::Status;

/// The newest version of the API. Each older table is a prefix of its own.
const API_VERSION: u32 = 32;

#[repr(C)]
struct ApiBase {
    get_api: extern "C" fn(u32) -> *const Entry,
    get_version_string: extern "C" fn() -> *const c_char,
}

extern "C" fn get_api(version: u32) -> *const Entry {
    if (1..=API_VERSION).contains(&version) {
        return table::ENTRIES.as_ptr();
    }
    // There is no status to return, and most programs do not check for null.
    eprintln!("Tenon has versions 1 to {API_VERSION} of ONNX Runtime's API, but not {version}");
    std::ptr::null()
}

extern "C" fn get_version_string() -> *const c_char {
    static VERSION: LazyLock<CString> = LazyLock::new(|| abi::c_string(tenon_drop_in::VERSION));
    VERSION.as_ptr()
}

#[expect(unsafe_code, reason = "no other symbol has this name")]
#[unsafe(export_name = "OrtGetApiBase")]
extern "C" fn get_api_base() -> &'static ApiBase {
    &ApiBase { get_api, get_version_string }
}

/// The one other function that ONNX Runtime's library for the CPU exports.
#[expect(unsafe_code, reason = "no other symbol has this name")]
#[unsafe(export_name = "OrtSessionOptionsAppendExecutionProvider_CPU")]
extern "C" fn append_cpu_provider(_options: *mut (), _use_arena: i32) -> Option<Box<Status>> {
    None
}
