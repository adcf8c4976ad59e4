//! The memory of packed weights. A large buffer is mapped, so that it can use huge pages, which make both the first
//! touch and every later pass quicker, and so that dropping it gives the memory back to the system.
#![allow(unsafe_code)]

use memmap2::{MmapMut, MmapRaw};

use super::Error;
use super::call::LINE;

const HUGE_PAGE: usize = 2 << 20;

/// Uninitialised bytes that start on a cache line. The owner fills them once, before it shares them.
#[derive(Debug)]
pub(crate) struct Buffer {
    start: *mut u8,
    _memory: Memory,
}

#[derive(Debug)]
enum Memory {
    Heap { _bytes: Vec<u8> },
    Mapped { _pages: MmapRaw },
}

// SAFETY: the buffer owns its memory, which is only read once it is shared.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

impl Buffer {
    pub fn new(len: usize) -> Result<Self, Error> {
        if len < HUGE_PAGE {
            let mut bytes = Vec::new();
            bytes.try_reserve_exact(len + LINE).map_err(|_| Error::OutOfMemory)?;
            return Ok(Self { start: align(bytes.as_mut_ptr(), LINE), _memory: Memory::Heap { _bytes: bytes } });
        }
        let pages = MmapRaw::from(MmapMut::map_anon(len + HUGE_PAGE).map_err(|_| Error::OutOfMemory)?);
        let start = align(pages.as_mut_ptr(), HUGE_PAGE);
        // Only whole huge pages, so that no more is resident than is used. Without them all still works.
        #[cfg(target_os = "linux")]
        let _ =
            pages.advise_range(memmap2::Advice::HugePage, start.addr() - pages.as_ptr().addr(), len - len % HUGE_PAGE);
        Ok(Self { start, _memory: Memory::Mapped { _pages: pages } })
    }

    #[inline]
    pub fn start(&self) -> *mut u8 {
        self.start
    }
}

fn align(pointer: *mut u8, alignment: usize) -> *mut u8 {
    pointer.wrapping_add(pointer.addr().wrapping_neg() % alignment)
}
