//! `OrtAllocator`, in whose memory names and arrays are handed to the caller.

#![allow(unsafe_code)]

use std::ffi::{c_char, c_void};
use std::ptr::{NonNull, null_mut};

use tenon_drop_in::{Code, Error};

use crate::abi::{In, Out, Result};
use crate::memory_info::{self, MemoryInfo};

const ALIGNMENT: usize = 64;

/// The start of the header's structure. A caller may bring one of its own.
#[repr(C)]
pub struct Allocator {
    version: u32,
    allocate: Option<unsafe extern "C" fn(*const Self, usize) -> *mut c_void>,
    free: Option<unsafe extern "C" fn(*const Self, *mut c_void)>,
    info: Option<unsafe extern "C" fn(*const Self) -> *const MemoryInfo>,
}

/// Tenon's one allocator, with null for the optional functions of later versions.
#[repr(C)]
struct Padded(Allocator, [usize; 8]);

static DEFAULT: Padded = Padded(
    Allocator {
        version: crate::API_VERSION,
        allocate: Some(default_allocate),
        free: Some(default_free),
        info: Some(default_info),
    },
    [0; _],
);

extern "C" fn default_allocate(_: *const Allocator, size: usize) -> *mut c_void {
    let mut memory = null_mut();
    // SAFETY: the alignment is valid. After a failure, `memory` is still null.
    unsafe { libc::posix_memalign(&mut memory, ALIGNMENT, size) };
    memory
}

unsafe extern "C" fn default_free(_: *const Allocator, memory: *mut c_void) {
    // SAFETY: the caller's promise, that it is null or came from `default_allocate`.
    unsafe { libc::free(memory) }
}

extern "C" fn default_info(_: *const Allocator) -> *const MemoryInfo {
    &memory_info::CPU
}

fn incomplete() -> Error {
    Error::invalid_argument("the allocator lacks one of its functions")
}

impl Allocator {
    fn allocate(&self, size: usize) -> Result<*mut c_void> {
        let allocate = self.allocate.ok_or_else(incomplete)?;
        if size == 0 {
            return Ok(null_mut());
        }
        // SAFETY: the caller's promise, that this is an allocator.
        let memory = NonNull::new(unsafe { allocate(self, size) });
        let exhausted = || Error::new(Code::Fail, format!("cannot allocate {size} bytes"));
        memory.map(NonNull::as_ptr).ok_or_else(exhausted)
    }

    /// Moves `items` to memory that the caller must free. Without any, it is null.
    pub fn hand_over<T>(&self, items: Vec<T>) -> Result<*mut T> {
        let start = self.allocate(size_of_val(items.as_slice()))?.cast::<T>();
        for (offset, item) in items.into_iter().enumerate() {
            // SAFETY: the memory has room for every item.
            unsafe { start.add(offset).write_unaligned(item) };
        }
        Ok(start)
    }

    /// As [`Self::hand_over`], with a zero byte at the end.
    pub fn hand_over_text(&self, text: &str) -> Result<*mut c_char> {
        Ok(self.hand_over(text.bytes().chain([0]).collect())?.cast())
    }
}

pub fn get_default(out: Out<&'static Allocator>) -> Result {
    out.set(&DEFAULT.0)
}

/// Every session has the default allocator, so releasing one does nothing.
pub fn of_session(_session: In<()>, info: In<MemoryInfo>, out: Out<&'static Allocator>) -> Result {
    info.get()?;
    get_default(out)
}

pub fn allocate(allocator: In<Allocator>, size: usize, out: Out<*mut c_void>) -> Result {
    out.set(allocator.get()?.allocate(size)?)
}

pub fn free(allocator: In<Allocator>, memory: *mut c_void) -> Result {
    let allocator = allocator.get()?;
    let free = allocator.free.ok_or_else(incomplete)?;
    // SAFETY: the caller's promise, that the memory is this allocator's.
    unsafe { free(allocator, memory) };
    Ok(())
}

pub fn info(allocator: In<Allocator>, out: Out<*const MemoryInfo>) -> Result {
    let allocator = allocator.get()?;
    let info = allocator.info.ok_or_else(incomplete)?;
    // SAFETY: the caller's promise, that this is an allocator.
    out.set(unsafe { info(allocator) })
}
