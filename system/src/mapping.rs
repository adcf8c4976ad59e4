//! Files that are mapped into memory, so that their pages can leave the process and come back.
//!
//! Reading a mapping kills the process if its file has been shortened. The safe way to one is
//! therefore a [`Snapshot`]: a temporary file that has no name, so that nothing else can change it.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use bytes::Bytes;
use memmap2::Mmap;

use crate::process::PerProcess;

/// A nameless file in the temporary folder, which is filled and then mapped.
pub struct Snapshot(File);

impl Snapshot {
    /// Fails unless there is room for `len` bytes.
    pub fn with_room_for(len: usize) -> io::Result<Self> {
        let file = tempfile::tempfile()?;
        reserve(&file, len)?;
        Ok(Self(file))
    }

    /// Pieces of the size of a huge page get huge pages, which are mapped many times as fast as
    /// small ones.
    pub fn append(&mut self, piece: &[u8]) -> io::Result<()> {
        self.0.write_all(piece)
    }

    pub fn map(self) -> io::Result<Bytes> {
        // SAFETY: the file has no name, and its only handle is closed here.
        unsafe { map(&self.0) }
    }
}

/// Gives a new file its size in one step, which fails early if there is no room, and makes the
/// writes a third quicker.
#[cfg(target_os = "linux")]
pub fn reserve(file: &File, len: usize) -> io::Result<()> {
    use std::os::fd::AsRawFd;

    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the call writes only to `limit`.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &raw mut limit) };
    // To pass this limit is no error, but a signal that ends the process.
    if len as libc::rlim_t > limit.rlim_cur {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    // SAFETY: the descriptor is open, and the call touches no memory.
    match unsafe { libc::posix_fallocate(file.as_raw_fd(), 0, len as libc::off_t) } {
        0 => Ok(()),
        code => Err(io::Error::from_raw_os_error(code)),
    }
}

#[cfg(not(target_os = "linux"))]
pub fn reserve(file: &File, len: usize) -> io::Result<()> {
    file.set_len(len as u64)
}

/// A caller's promise that files do not change, which makes it safe to map them.
#[derive(Clone, Copy, Debug)]
pub struct Unchanging(());

impl Unchanging {
    /// # Safety
    /// No file that is given to [`Self::map`] may be changed or shortened while its bytes are
    /// alive.
    pub unsafe fn promise() -> Self {
        Self(())
    }

    pub fn map(self, file: &File) -> io::Result<Bytes> {
        // SAFETY: the caller of `promise` vouches for the file.
        unsafe { map(file) }
    }
}

/// # Safety
/// The file must not be changed or shortened while the bytes are alive.
unsafe fn map(file: &File) -> io::Result<Bytes> {
    // SAFETY: the caller's promise.
    let map = Arc::new(unsafe { Mmap::map(file)? });
    mappings().insert(map.as_ptr().addr(), Arc::downgrade(&map));
    Ok(Bytes::from_owner(Mapping(map)))
}

/// Is among [`mappings`] for as long as it lives.
struct Mapping(Arc<Mmap>);

impl AsRef<[u8]> for Mapping {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        mappings().remove(&self.0.as_ptr().addr());
    }
}

/// Every mapping of this process, by its address.
fn mappings() -> MutexGuard<'static, BTreeMap<usize, Weak<Mmap>>> {
    static MAPPINGS: PerProcess<Mutex<BTreeMap<usize, Weak<Mmap>>>> =
        PerProcess::initially(Mutex::new(BTreeMap::new()));
    MAPPINGS.lock()
}

/// Says that bytes are unlikely to be read again. If they are a mapped file's, they leave the
/// process until they are.
pub fn set_aside(bytes: &[u8]) {
    let address = bytes.as_ptr().addr();
    let nearest = mappings().range(..=address).next_back().and_then(|(_, map)| map.upgrade());
    #[cfg(unix)]
    if let Some(map) = nearest
        && map.as_ptr_range().contains(&bytes.as_ptr())
    {
        let offset = address - map.as_ptr().addr();
        let advice = memmap2::UncheckedAdvice::DontNeed;
        // SAFETY: the pages of a file that is only read come back as they were. Advice that is
        // refused costs memory only.
        unsafe { map.unchecked_advise_range(advice, offset, bytes.len()) }.ok();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_that_are_set_aside_come_back_as_they_were() {
        let contents: Vec<_> = (0..100_000).map(|at| (at % 251) as u8).collect();
        let mut snapshot = Snapshot::with_room_for(contents.len()).unwrap();
        snapshot.append(&contents).unwrap();
        let mapped = snapshot.map().unwrap();
        let unmapped = contents.clone();
        set_aside(&mapped[33_333..]);
        set_aside(&unmapped);
        assert!(mapped == contents && unmapped == contents);
    }
}
