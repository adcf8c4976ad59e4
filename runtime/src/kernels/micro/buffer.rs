//! The memory of packed weights. A large buffer is mapped: the system then provides its pages in
//! one step rather than a fault at a time, and gets them back when it is dropped.
#![allow(unsafe_code)]

use crate::kernels::Error;
use crate::kernels::layout::{CACHE_LINE, next_cache_line};
use crate::pages::Pages;

/// A smaller buffer comes from the allocator.
const MIN_MAPPED_BYTES: usize = 128 << 10;

/// Uninitialised bytes that start on a cache line. The owner fills them once, before it shares
/// them.
#[derive(Debug)]
pub(crate) struct Buffer {
    start: *mut u8,
    _memory: Memory,
}

#[derive(Debug)]
enum Memory {
    Heap { _bytes: Vec<u8> },
    Mapped { _pages: Pages },
}

// SAFETY: the buffer owns its memory, which is only read once it is shared.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

impl Buffer {
    pub fn new(len: usize) -> Result<Self, Error> {
        if len < MIN_MAPPED_BYTES {
            let mut bytes = Vec::new();
            bytes.try_reserve_exact(len + CACHE_LINE).map_err(|_| Error::OutOfMemory)?;
            return Ok(Self {
                start: next_cache_line(bytes.as_mut_ptr()),
                _memory: Memory::Heap { _bytes: bytes },
            });
        }
        let mut pages = Pages::populated(len).map_err(|_| Error::OutOfMemory)?;
        Ok(Self {
            start: pages.bytes_mut().as_mut_ptr(),
            _memory: Memory::Mapped { _pages: pages },
        })
    }

    #[inline]
    pub fn start(&self) -> *mut u8 {
        self.start
    }
}
