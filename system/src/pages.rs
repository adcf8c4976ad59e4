//! Large memory straight from the system.
//!
//! Faulting in small pages one by one is most of the time that a large model takes to load, so huge
//! pages are asked for.
#![allow(unsafe_code)]

use std::io;
use std::mem::MaybeUninit;

use memmap2::MmapMut;

/// The size of a huge page.
pub const HUGE: usize = 2 << 20;

/// Zeroed memory that starts on a page, and goes back to the system when it is dropped.
#[derive(Debug)]
pub struct Pages {
    map: MmapMut,
    start: usize,
    len: usize,
}

impl Pages {
    pub fn new(len: usize) -> io::Result<Self> {
        let (map, start) = map_aligned(len)?;
        Ok(Self { map, start, len })
    }

    /// As [`Self::new`], for memory that is about to be filled: the system provides all its pages
    /// in one step.
    pub fn populated(len: usize) -> io::Result<Self> {
        let pages = Self::new(len)?;
        #[cfg(target_os = "linux")]
        pages.map.advise_range(memmap2::Advice::PopulateWrite, pages.start, len).ok();
        Ok(pages)
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.map[self.start..][..self.len]
    }
}

/// Has the system provide the pages under some memory in one step, which is quicker than a fault for
/// each. Its contents stay as they are.
pub fn populate(memory: &mut [MaybeUninit<u8>]) {
    #[cfg(target_os = "linux")]
    {
        // SAFETY: the call takes no pointer.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let skipped = memory.as_ptr().align_offset(page).min(memory.len());
        let pages = &mut memory[skipped..];
        // SAFETY: these pages are the caller's to write, and the advice changes no byte. If it is
        // refused, that costs speed only.
        unsafe { libc::madvise(pages.as_mut_ptr().cast(), pages.len(), libc::MADV_POPULATE_WRITE) };
    }
    #[cfg(not(target_os = "linux"))]
    let _ = memory;
}

/// A mapping, and where `len` bytes of it start: on a huge page, if they can fill one.
pub(crate) fn map_aligned(len: usize) -> io::Result<(MmapMut, usize)> {
    // What is skipped to reach the start of a huge page is never touched, and so takes no
    // memory.
    let slack = if len >= HUGE { HUGE } else { 0 };
    let map = MmapMut::map_anon(len.saturating_add(slack))?;
    let start = if slack > 0 { map.as_ptr().align_offset(HUGE) } else { 0 };
    #[cfg(target_os = "linux")]
    if slack > 0 {
        // Advice that is refused costs speed only.
        map.advise_range(memmap2::Advice::HugePage, start, len / HUGE * HUGE).ok();
    }
    Ok((map, start))
}

impl AsRef<[u8]> for Pages {
    fn as_ref(&self) -> &[u8] {
        &self.map[self.start..][..self.len]
    }
}
