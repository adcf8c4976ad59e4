//! The memory of packed weights. A large buffer is a part of some huge pages, or of a mapped file.
#![allow(unsafe_code)]

use std::borrow::Cow;

use bytes::Bytes;
use tenon_system::slabs::Block;

use crate::kernels::layout::next_cache_line;
use crate::kernels::{Error, Packed};
use crate::target::CACHE_LINE;

/// A smaller buffer comes from the allocator.
const MIN_MAPPED_BYTES: usize = 128 << 10;

/// Bytes that start on a cache line. The owner fills a new buffer once, before it shares it.
#[derive(Debug)]
pub(crate) struct Buffer {
    start: *mut u8,
    len: usize,
    _memory: Memory,
}

#[derive(Debug)]
enum Memory {
    Heap { _bytes: Vec<u8> },
    Mapped { _block: Block },
    Restored { _bytes: Bytes },
}

// SAFETY: the buffer owns its memory, which is only read once it is shared.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

impl Buffer {
    /// It starts as zeros, so that any gaps in a layout are defined when it is stored.
    pub fn new(len: usize) -> Result<Self, Error> {
        if len < MIN_MAPPED_BYTES {
            let mut bytes: Vec<u8> =
                bytemuck::try_zeroed_vec(len + CACHE_LINE).map_err(|()| Error::OutOfMemory)?;
            let start = next_cache_line(bytes.as_mut_ptr());
            return Ok(Self { start, len, _memory: Memory::Heap { _bytes: bytes } });
        }
        let block = Block::new(len).map_err(|_| Error::OutOfMemory)?;
        Ok(Self { start: block.start(), len, _memory: Memory::Mapped { _block: block } })
    }

    /// A full buffer over the first of some [parts](Packed::parts), which must have this length.
    pub fn restored(parts: &[Bytes], len: usize) -> Result<Self, Error> {
        let fits =
            |part: &&Bytes| part.len() == len && part.as_ptr().addr().is_multiple_of(CACHE_LINE);
        let part = parts.first().filter(fits).ok_or(Error::OTHER_LAYOUT)?;
        let start = part.as_ptr().cast_mut();
        Ok(Self { start, len, _memory: Memory::Restored { _bytes: part.clone() } })
    }

    #[inline]
    pub fn start(&self) -> *mut u8 {
        self.start
    }

    /// What it has been filled with.
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the buffer owns so many bytes, all initialised, and its owner has done writing.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }
    }
}

impl Packed for Buffer {
    fn parts(&self) -> Vec<Cow<'_, [u8]>> {
        vec![self.bytes().into()]
    }
}
