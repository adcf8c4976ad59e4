//! C's pointers, as the arguments of Rust functions.
//!
//! Each type here has the layout of a pointer, and no constructor. So a value can only have come
//! from a caller in C, who promises that it is null or else valid for the length of the call. That
//! makes most of the methods safe. A null pointer is an error, never a crash.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::NonNull;

use tenon_drop_in::Error;

pub type Result<T = ()> = std::result::Result<T, Error>;

fn null(what: &str) -> Error {
    Error::invalid_argument(format!("the pointer to {what} is null"))
}

fn null_object<T>() -> Error {
    let path = std::any::type_name::<T>();
    null(&format!("the {}", path.rsplit("::").next().unwrap_or(path)))
}

/// An object that the call reads.
#[repr(transparent)]
pub struct In<T>(*const T);

impl<T> In<T> {
    pub fn optional(&self) -> Option<&T> {
        // SAFETY: the caller's promise.
        unsafe { self.0.as_ref() }
    }

    pub fn get(&self) -> Result<&T> {
        self.optional().ok_or_else(null_object::<T>)
    }
}

/// An object that the call changes, and that nothing else uses meanwhile.
#[repr(transparent)]
pub struct InOut<T>(*mut T);

impl<T> InOut<T> {
    pub fn get(&mut self) -> Result<&mut T> {
        // SAFETY: the caller's promise.
        unsafe { self.0.as_mut() }.ok_or_else(null_object::<T>)
    }
}

/// A place for a result. What it holds before is not read.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    pub fn set(self, value: T) -> Result {
        let place = NonNull::new(self.0).ok_or_else(|| null("the result"))?;
        // SAFETY: the caller's promise.
        unsafe { place.write(value) };
        Ok(())
    }
}

/// A place for a new object, which the caller then owns.
pub type New<T> = Out<Box<T>>;

impl<T> New<T> {
    pub fn create(self, object: T) -> Result {
        self.set(Box::new(object))
    }
}

/// Frees an object that came through a [`New`].
pub fn release<T>(_object: Option<Box<T>>) {}

/// Text that ends in a zero byte.
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    pub fn c_str(&self) -> Result<&CStr> {
        if self.0.is_null() {
            return Err(null("a string"));
        }
        // SAFETY: the caller's promise.
        Ok(unsafe { CStr::from_ptr(self.0) })
    }

    pub fn get(&self) -> Result<&str> {
        let text = self.c_str()?;
        text.to_str().map_err(|_| Error::invalid_argument(format!("{text:?} is not UTF-8")))
    }

    pub fn path(&self) -> Result<&Path> {
        Ok(OsStr::from_bytes(self.c_str()?.to_bytes()).as_ref())
    }
}

/// The length of an [`Array`] or a [`Buffer`], as the caller gives it.
///
/// A function must use it with the pointer that the header pairs it with, and with no other.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Length(usize);

impl Length {
    pub fn get(self) -> usize {
        self.0
    }

    /// The start of that many `T`s. It may be null if there are none.
    fn start<T>(self, pointer: *mut T) -> Result<NonNull<T>> {
        if self.0 > isize::MAX as usize / size_of::<T>() {
            return Err(Error::invalid_argument(format!("no array has {} items", self.0)));
        }
        match self.0 {
            0 => Ok(NonNull::dangling()),
            _ => NonNull::new(pointer).ok_or_else(|| null("an array")),
        }
    }
}

/// Items that the call reads.
#[repr(transparent)]
pub struct Array<T>(*const T);

impl<T> Array<T> {
    pub fn get(&self, length: Length) -> Result<&[T]> {
        let start = length.start(self.0.cast_mut())?;
        // SAFETY: the caller's promise.
        Ok(unsafe { std::slice::from_raw_parts(start.as_ptr(), length.0) })
    }
}

/// Room for items that the call writes.
#[repr(transparent)]
pub struct Buffer<T>(*mut T);

impl<T> Buffer<T> {
    /// For memory that the caller lends for longer than the call.
    pub fn start(&self, room: Length) -> Result<NonNull<T>> {
        room.start(self.0)
    }

    /// Writes all of `items` to its start, or fails if they do not fit.
    pub fn fill(&self, room: Length, items: &[T]) -> Result
    where
        T: Copy,
    {
        if items.len() > room.0 {
            let message = format!("the buffer has room for {} items, of {}", room.0, items.len());
            return Err(Error::invalid_argument(message));
        }
        let start = room.start(self.0)?;
        // SAFETY: the caller's promise, and the check above.
        unsafe { start.as_ptr().copy_from(items.as_ptr(), items.len()) };
        Ok(())
    }

    /// As [`Self::fill`], and sets `room` to the number of items. A null buffer asks only for that.
    pub fn fill_and_count(&self, room: &mut Length, items: &[T]) -> Result
    where
        T: Copy,
    {
        let given = std::mem::replace(room, Length(items.len()));
        if self.0.is_null() { Ok(()) } else { self.fill(given, items) }
    }

    /// For the buffers whose items the caller has initialised.
    pub fn items(&mut self, length: Length) -> Result<&mut [T]> {
        let start = length.start(self.0)?;
        // SAFETY: the caller's promise.
        Ok(unsafe { std::slice::from_raw_parts_mut(start.as_ptr(), length.0) })
    }
}

/// What the caller of an asynchronous entry keeps valid until it is called back.
pub struct Lent<T>(pub T);

// SAFETY: the caller's promise, which covers the thread that calls it back.
unsafe impl<T> Send for Lent<T> {}

/// C would read no further than a zero byte, so the text ends there.
pub fn c_string(text: &str) -> CString {
    let before_zero = text.split('\0').next().unwrap_or(text);
    CString::new(before_zero).expect("the text has no zero byte")
}
