//! Brings model files into memory, so that nothing that later happens to a file reaches the model.
//!
//! The kernels read weights in a packed form, but later compilations may need the file's own bytes
//! again. A large file is therefore copied to a *snapshot*: a temporary file that has no name, so
//! that nothing else can change it. That is mapped, and the pages of each weight leave the process
//! once it is packed.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use bytes::Bytes;
use memmap2::Mmap;

use super::{HUGE, Pages};
use crate::process::PerProcess;

/// Fewer bytes are not worth a mapping of their own.
const LEAST_MAPPED: usize = 256 << 10;

/// How a file gets into memory. By default, it is copied.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    maps: bool,
}

impl Reading {
    /// Maps files themselves, which saves the copy.
    ///
    /// # Safety
    /// No file that is read this way may be changed or shortened while its bytes are alive.
    pub unsafe fn mapped() -> Self {
        Self { maps: true }
    }

    /// The contents of a regular file.
    pub fn read(self, file: &File) -> io::Result<Bytes> {
        let len = file.metadata()?.len();
        if self.maps && len >= LEAST_MAPPED as u64 {
            // SAFETY: the caller of `mapped` vouches for the file.
            return unsafe { map(file) };
        }
        copy_of(file, 0..len)
    }
}

/// A private copy of a part of a regular file. It is an error if the file changes while it is read.
pub fn copy_of(file: &File, range: Range<u64>) -> io::Result<Bytes> {
    let version = || file.metadata().map(|metadata| (metadata.len(), metadata.modified().ok()));
    let len = usize::try_from(range.end - range.start).map_err(io::Error::other)?;
    let before = version()?;
    let copy = if len < LEAST_MAPPED {
        read_small(file, range.start, len)
    } else {
        // The temporary folder may be missing, read-only or full, which costs only memory.
        snapshot(file, range.start, len).or_else(|_| read_large(file, range.start, len))
    };
    if version()? != before {
        return Err(io::Error::other("the file changed while it was read"));
    }
    copy
}

fn read_small(file: &File, offset: u64, len: usize) -> io::Result<Bytes> {
    let mut bytes = bytemuck::try_zeroed_vec(len).map_err(|()| io::ErrorKind::OutOfMemory)?;
    read_at(file, offset, &mut bytes)?;
    Ok(bytes.into())
}

fn read_large(file: &File, offset: u64, len: usize) -> io::Result<Bytes> {
    let mut pages = Pages::populated(len)?;
    read_at(file, offset, pages.bytes_mut())?;
    Ok(Bytes::from_owner(pages))
}

fn read_at(mut file: &File, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset))?;
    file.read_exact(bytes)
}

fn snapshot(file: &File, offset: u64, len: usize) -> io::Result<Bytes> {
    let mut copy = tempfile::tempfile()?;
    reserve(&copy, len)?;
    // Writes of this size give the copy huge pages, which are mapped ten times as fast as those
    // that `io::copy` gives.
    let mut buffer = Pages::new(len.min(HUGE))?;
    for start in (0..len).step_by(HUGE) {
        let piece = &mut buffer.bytes_mut()[..HUGE.min(len - start)];
        read_at(file, offset + start as u64, piece)?;
        copy.write_all(piece)?;
    }
    // SAFETY: the copy has no name, and its only handle is closed here.
    unsafe { map(&copy) }
}

/// Gives a new file its size in one step, which fails early if there is no room, and makes the
/// writes a third quicker.
#[cfg(target_os = "linux")]
fn reserve(file: &File, len: usize) -> io::Result<()> {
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
fn reserve(file: &File, len: usize) -> io::Result<()> {
    file.set_len(len as u64)
}

/// # Safety
/// The file must not be changed or shortened while the bytes are alive.
unsafe fn map(file: &File) -> io::Result<Bytes> {
    // SAFETY: the caller's promise.
    let map = Arc::new(unsafe { Mmap::map(file)? });
    mapped_files().insert(map.as_ptr().addr(), Arc::downgrade(&map));
    Ok(Bytes::from_owner(MappedFile(map)))
}

struct MappedFile(Arc<Mmap>);

impl AsRef<[u8]> for MappedFile {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for MappedFile {
    fn drop(&mut self) {
        mapped_files().remove(&self.0.as_ptr().addr());
    }
}

/// By address.
fn mapped_files() -> MutexGuard<'static, BTreeMap<usize, Weak<Mmap>>> {
    static FILES: PerProcess<Mutex<BTreeMap<usize, Weak<Mmap>>>> =
        PerProcess::initially(Mutex::new(BTreeMap::new()));
    FILES.lock()
}

/// Says that bytes are unlikely to be read again. If they are a mapped file's, they leave the
/// process until they are.
pub fn set_aside(bytes: &[u8]) {
    let address = bytes.as_ptr().addr();
    let below = mapped_files().range(..=address).next_back().and_then(|(_, file)| file.upgrade());
    #[cfg(unix)]
    if let Some(file) = below.filter(|file| file.as_ptr_range().contains(&bytes.as_ptr())) {
        let offset = address - file.as_ptr().addr();
        // SAFETY: the pages of a file that is only read come back as they were.
        _ = unsafe {
            file.unchecked_advise_range(memmap2::UncheckedAdvice::DontNeed, offset, bytes.len())
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LENGTHS: [usize; 4] = [0, 100, LEAST_MAPPED, 2 * HUGE + 100];

    fn file_of(len: usize) -> (File, Vec<u8>) {
        let contents = Vec::from_iter((0..len).map(|at| (at % 251) as u8));
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&contents).unwrap();
        (file, contents)
    }

    #[test]
    fn a_file_has_the_same_bytes_however_it_is_read_and_after_it_is_set_aside() {
        for len in LENGTHS {
            let (file, contents) = file_of(len);
            // SAFETY: nothing else knows of the file.
            for reading in [Reading::default(), unsafe { Reading::mapped() }] {
                let bytes = reading.read(&file).unwrap();
                set_aside(&bytes[len / 3..]);
                assert!(bytes == contents, "{reading:?} {len}");
            }
            assert!(read_large(&file, 0, len).unwrap() == contents, "{len}");
        }
    }

    #[test]
    fn a_copy_outlasts_what_is_done_to_the_file() {
        for len in LENGTHS {
            let (mut file, contents) = file_of(len);
            let whole = Reading::default().read(&file).unwrap();
            let part = copy_of(&file, len as u64 / 3..len as u64).unwrap();
            set_aside(&whole);
            set_aside(&part);
            file.rewind().unwrap();
            file.write_all(&vec![0xff; len]).unwrap();
            file.set_len(len as u64 / 2).unwrap();
            assert!(whole == contents && part == contents[len / 3..], "{len}");
        }
    }

    #[test]
    fn a_part_past_the_end_is_an_error() {
        for len in LENGTHS {
            assert!(copy_of(&file_of(len).0, 0..len as u64 + 1).is_err(), "{len}");
        }
    }
}
