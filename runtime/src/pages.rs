//! Large memory straight from the system, and model files.
//!
//! Faulting in small pages one by one is most of the time that a large model takes to load, so huge pages are asked
//! for, and a file may be mapped instead of read.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use bytes::Bytes;
use memmap2::{Mmap, MmapMut};

/// The size of a huge page.
pub(crate) const HUGE: usize = 2 << 20;

/// Zeroed memory that starts on a page, and goes back to the system when it is dropped.
#[derive(Debug)]
pub(crate) struct Pages {
    map: MmapMut,
    start: usize,
    len: usize,
}

impl Pages {
    pub fn new(len: usize) -> io::Result<Self> {
        // What is skipped to reach the start of a huge page is never touched, and so takes no memory.
        let slack = if len >= HUGE { HUGE } else { 0 };
        let map = MmapMut::map_anon(len.saturating_add(slack))?;
        let start = if slack > 0 { map.as_ptr().align_offset(HUGE) } else { 0 };
        #[cfg(target_os = "linux")]
        if slack > 0 {
            // Advice that is refused costs speed only.
            _ = map.advise_range(memmap2::Advice::HugePage, start, len / HUGE * HUGE);
        }
        Ok(Self { map, start, len })
    }

    /// As [`Self::new`], for memory that is about to be filled: the system provides all its pages in one step.
    pub fn populated(len: usize) -> io::Result<Self> {
        let pages = Self::new(len)?;
        #[cfg(target_os = "linux")]
        let _ = pages.map.advise_range(memmap2::Advice::PopulateWrite, pages.start, len);
        Ok(pages)
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.map[self.start..][..self.len]
    }
}

impl AsRef<[u8]> for Pages {
    fn as_ref(&self) -> &[u8] {
        &self.map[self.start..][..self.len]
    }
}

/// How a file gets into memory. By default, it is copied.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    maps: bool,
}

impl Reading {
    /// Maps files, so that only what is used is read.
    ///
    /// # Safety
    /// No file that is read this way may be changed or shortened while its bytes are alive.
    pub unsafe fn mapped() -> Self {
        Self { maps: true }
    }

    /// The contents of a regular file.
    pub fn read(self, path: &Path) -> io::Result<Bytes> {
        let mut file = File::open(path)?;
        let len = file.metadata()?.len() as usize;
        if len < HUGE {
            return std::fs::read(path).map(Bytes::from);
        }
        if !self.maps {
            let mut pages = Pages::populated(len)?;
            return file.read_exact(pages.bytes_mut()).map(|()| Bytes::from_owner(pages));
        }
        // SAFETY: the caller of `mapped` vouches for the file.
        let map = Arc::new(unsafe { Mmap::map(&file)? });
        let mut mapped = mapped_files();
        mapped.retain(|file| file.strong_count() > 0);
        mapped.push(Arc::downgrade(&map));
        Ok(Bytes::from_owner(MappedFile(map)))
    }
}

struct MappedFile(Arc<Mmap>);

impl AsRef<[u8]> for MappedFile {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

fn mapped_files() -> MutexGuard<'static, Vec<Weak<Mmap>>> {
    static FILES: Mutex<Vec<Weak<Mmap>>> = Mutex::new(Vec::new());
    FILES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Says that bytes are unlikely to be read again. If they are a mapped file's, they leave the process until they are.
pub fn set_aside(bytes: &[u8]) {
    let holds = |file: &Arc<Mmap>| file.as_ptr_range().contains(&bytes.as_ptr());
    #[cfg(unix)]
    if let Some(file) = mapped_files().iter().filter_map(Weak::upgrade).find(holds) {
        let offset = bytes.as_ptr().addr() - file.as_ptr().addr();
        // SAFETY: the pages of a file that is only read come back as they were.
        _ = unsafe { file.unchecked_advise_range(memmap2::UncheckedAdvice::DontNeed, offset, bytes.len()) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_has_the_same_bytes_however_it_is_read_and_after_it_is_set_aside() {
        let folder = tempfile::tempdir().unwrap();
        for len in [0, 100, HUGE + 100] {
            let (path, contents) =
                (folder.path().join(len.to_string()), Vec::from_iter((0..len).map(|at| (at % 251) as u8)));
            std::fs::write(&path, &contents).unwrap();
            // SAFETY: nothing else knows of the file.
            for reading in [Reading::default(), unsafe { Reading::mapped() }] {
                let bytes = reading.read(&path).unwrap();
                set_aside(&bytes[len / 3..]);
                assert!(bytes == contents, "{reading:?} {len}");
            }
        }
    }
}
