//! The memory of a tensor of numbers, which C may read and write between calls.
//!
//! Rust refers to it only inside a call. The caller promises not to write to a tensor that a call
//! is reading, nor to use one that a call is writing.

#![allow(unsafe_code)]

use std::any::Any;
use std::ptr::NonNull;

use tenon::Tensor;
use tenon_drop_in::{Code, Error};

use crate::abi::{Buffer, Length, Result};

pub struct Storage {
    start: NonNull<u8>,
    size: usize,
    /// What frees the memory, unless it is the caller's.
    _owner: Option<Box<dyn Any + Send + Sync>>,
}

// SAFETY: the owner is `Send`, and the caller's own memory is not tied to a thread.
unsafe impl Send for Storage {}
// SAFETY: the caller's promise, as above.
unsafe impl Sync for Storage {}

impl Storage {
    pub fn zeroed(size: usize) -> Result<Self> {
        // The widest integer aligns the memory for any element.
        let words = bytemuck::try_zeroed_vec::<u128>(size.div_ceil(size_of::<u128>()));
        let mut words =
            words.map_err(|()| Error::new(Code::Fail, format!("cannot allocate {size} bytes")))?;
        let start = NonNull::from(words.as_mut_slice()).cast();
        Ok(Self { start, size, _owner: Some(Box::new(words)) })
    }

    /// The first `size` bytes of the caller's memory, which it keeps alive as long as the tensor.
    pub fn borrowed(memory: Buffer<u8>, room: Length, size: usize) -> Result<Self> {
        if room.get() < size {
            let message = format!("the tensor needs {size} bytes, but is given {}", room.get());
            return Err(Error::invalid_argument(message));
        }
        Ok(Self { start: memory.start(room)?, size, _owner: None })
    }

    /// Takes over the memory of an output of native code, which is never a weight's or an input's.
    /// No other storage may have any of it.
    pub fn adopted(output: Tensor<'static>) -> Self {
        let output = Box::new(output);
        let bytes = NonNull::from(output.bytes());
        Self { start: bytes.cast(), size: bytes.len(), _owner: Some(output) }
    }

    pub fn start(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the memory lives as long as `self`, and the caller's promise.
        unsafe { std::slice::from_raw_parts(self.start(), self.size) }
    }

    /// Copies the bytes of another storage of the same size.
    pub fn overwrite(&self, source: &Self) {
        assert_eq!(self.size, source.size);
        // SAFETY: both have that size, and the caller's promise. No result of `bytes` is held here.
        unsafe { self.start.copy_from(source.start, self.size) }
    }
}
