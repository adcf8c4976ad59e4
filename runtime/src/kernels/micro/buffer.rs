//! The memory of packed weights. A large buffer is a part of some huge pages.
#![allow(unsafe_code)]

use tenon_system::slabs::Block;

use crate::kernels::Error;
use crate::kernels::layout::{CACHE_LINE, next_cache_line};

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
    Mapped { _block: Block },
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
        let block = Block::new(len).map_err(|_| Error::OutOfMemory)?;
        Ok(Self { start: block.start(), _memory: Memory::Mapped { _block: block } })
    }

    #[inline]
    pub fn start(&self) -> *mut u8 {
        self.start
    }
}
