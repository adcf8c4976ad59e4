//! What C hands over, as references. A null pointer is an error that names the argument.
//!
//! Each function asks of its caller what the header asks: a pointer that is not null is valid for
//! the result's lifetime.

use std::ffi::{CStr, CString, c_char};

use tenon::Error;

use crate::error::bad_input;

fn null(what: &str) -> Error {
    bad_input(format!("{what} is null"))
}

pub unsafe fn object<'a, T>(pointer: *const T, what: &str) -> Result<&'a T, Error> {
    // SAFETY: the caller's promise.
    unsafe { pointer.as_ref() }.ok_or_else(|| null(what))
}

pub unsafe fn array<'a, T>(pointer: *const T, count: usize, what: &str) -> Result<&'a [T], Error> {
    match count {
        0 => Ok(&[]),
        _ if pointer.is_null() => Err(null(what)),
        _ if count > isize::MAX as usize / size_of::<T>() => {
            Err(bad_input(format!("{what} is too large")))
        }
        // SAFETY: the caller's promise.
        _ => Ok(unsafe { std::slice::from_raw_parts(pointer, count) }),
    }
}

pub unsafe fn text<'a>(pointer: *const c_char, what: &str) -> Result<&'a str, Error> {
    if pointer.is_null() {
        return Err(null(what));
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(pointer) }
        .to_str()
        .map_err(|_| bad_input(format!("{what} is not UTF-8")))
}

/// Stores a new object at `out`, or null if `make` fails.
pub unsafe fn create<T>(
    out: *mut *mut T,
    what: &str,
    make: impl FnOnce() -> Result<T, Error>,
) -> Result<(), Error> {
    if out.is_null() {
        return Err(null(what));
    }
    // SAFETY: the caller's promise.
    unsafe {
        out.write(std::ptr::null_mut());
        out.write(Box::into_raw(Box::new(make()?)));
    }
    Ok(())
}

/// Drops an object that came out of a box, unless the pointer is null.
pub unsafe fn free<T>(pointer: *mut T) {
    if !pointer.is_null() {
        // SAFETY: the caller's promise.
        drop(unsafe { Box::from_raw(pointer) });
    }
}

/// Hands out an array and its length. `count` may be null.
pub unsafe fn lend<T>(items: Option<&[T]>, count: *mut usize) -> *const T {
    if !count.is_null() {
        // SAFETY: the caller's promise.
        unsafe { count.write(items.map_or(0, <[T]>::len)) };
    }
    items.map_or(std::ptr::null(), <[T]>::as_ptr)
}

pub fn c_name(name: &str) -> Result<CString, Error> {
    CString::new(name).map_err(|_| {
        Error::new(tenon::ErrorKind::Model, format!("the name {name:?} holds a zero byte"))
    })
}
