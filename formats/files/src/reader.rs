//! Makes private copies of files, and of parts of them.
//!
//! The kernels read weights in a packed form, but a later compilation may need the file's own bytes
//! again. So the copy of a large model goes to a snapshot, whose pages leave the process as each
//! weight is packed. That takes about twice as long as reading into memory, so a small model is
//! spared it.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tenon_system::mapping::Snapshot;
use tenon_system::pages::{HUGE, Pages};

/// Fewer bytes are not worth a mapping of their own.
const MIN_MAPPED_BYTES: usize = 256 << 10;

/// How much of one model is read into memory before snapshots are made, not counting the parts that
/// are too small for one.
const MAX_RESIDENT_BYTES: usize = 8 << 20;

/// A piece of this size is still in the second-level cache when it is passed on.
const STREAMED_PIECE_BYTES: usize = 128 << 10;

/// Some of the bytes of a file.
#[derive(Clone, Copy, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub(crate) struct Part {
    pub offset: u64,
    pub size: u64,
}

/// What shows that a file has been written to.
#[derive(Clone, Copy, PartialEq)]
struct Version {
    len: u64,
    modified: Option<SystemTime>,
}

impl Version {
    fn of(file: &File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        Ok(Self { len: metadata.len(), modified: metadata.modified().ok() })
    }
}

/// Reads the files of one model.
pub(crate) struct Reader {
    /// Each file as it was when it was first read, so that no model mixes the weights of two
    /// versions.
    versions: HashMap<PathBuf, Version>,
    /// What is left of [`MAX_RESIDENT_BYTES`].
    resident_budget: usize,
    /// What the bytes of every snapshot pass through.
    buffer: Option<Pages>,
}

impl Reader {
    pub fn new() -> Self {
        Self { versions: HashMap::new(), resident_budget: MAX_RESIDENT_BYTES, buffer: None }
    }

    /// A part of a regular file or, with none, all of it.
    pub fn read(&mut self, path: &Path, part: Option<Part>) -> io::Result<Bytes> {
        let file = open_regular(path)?;
        let version = Version::of(&file)?;
        if *self.versions.entry(path.into()).or_insert(version) != version {
            return Err(io::Error::other("the file changed while the model was loaded"));
        }

        let available = version.len;
        let Part { offset, size } = part.unwrap_or(Part { offset: 0, size: available });
        if offset.checked_add(size).is_none_or(|end| end > available) {
            return Err(io::Error::other(format!(
                "the file is truncated: {size} bytes at offset {offset} lie past its {available} \
                 bytes"
            )));
        }
        let copy = self.copy(&file, offset, usize::try_from(size).map_err(io::Error::other)?);
        // A change also explains a read that has failed.
        if Version::of(&file)? != version {
            return Err(io::Error::other("the file changed while it was read"));
        }
        copy
    }

    fn copy(&mut self, file: &File, offset: u64, len: usize) -> io::Result<Bytes> {
        if len < MIN_MAPPED_BYTES {
            return copy_to_heap(file, offset, len);
        }
        if len <= self.resident_budget {
            self.resident_budget -= len;
            return copy_to_pages(file, offset, len);
        }
        // The temporary folder may be missing, read-only or full, which costs only memory.
        self.copy_to_snapshot(file, offset, len).or_else(|_| copy_to_pages(file, offset, len))
    }

    /// A copy inside the kernel, as `io::copy` makes, is slower and gives the snapshot small pages.
    fn copy_to_snapshot(&mut self, file: &File, offset: u64, len: usize) -> io::Result<Bytes> {
        let mut snapshot = Snapshot::with_room_for(len)?;
        let buffer = match &mut self.buffer {
            Some(buffer) => buffer,
            unallocated => unallocated.insert(Pages::new(HUGE)?),
        };
        for start in (0..len).step_by(HUGE) {
            let piece = &mut buffer.bytes_mut()[..HUGE.min(len - start)];
            read_at(file, offset + start as u64, piece)?;
            snapshot.append(piece)?;
        }
        snapshot.map()
    }
}

/// Passes on a part of a regular file or, with none, all of it.
pub(crate) fn stream(path: &Path, part: Option<Part>, sink: &mut impl Write) -> io::Result<()> {
    let file = open_regular(path)?;
    let Part { offset, size } = part.unwrap_or(Part { offset: 0, size: file.metadata()?.len() });
    let len = usize::try_from(size).map_err(io::Error::other)?;
    // On some CPUs the kernel copies several times as fast to memory that starts a page.
    let mut buffer = Pages::populated(len.clamp(1, STREAMED_PIECE_BYTES))?;
    for start in (0..len).step_by(STREAMED_PIECE_BYTES) {
        let piece = &mut buffer.bytes_mut()[..STREAMED_PIECE_BYTES.min(len - start)];
        read_at(&file, offset.saturating_add(start as u64), piece)?;
        sink.write_all(piece)?;
    }
    Ok(())
}

fn open_regular(path: &Path) -> io::Result<File> {
    // Opening a pipe would wait for its writer.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    File::open(path)
}

fn copy_to_heap(file: &File, offset: u64, len: usize) -> io::Result<Bytes> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(len)?;
    bytes.resize(len, 0);
    read_at(file, offset, &mut bytes)?;
    Ok(bytes.into())
}

fn copy_to_pages(file: &File, offset: u64, len: usize) -> io::Result<Bytes> {
    let mut pages = Pages::populated(len)?;
    read_at(file, offset, pages.bytes_mut())?;
    Ok(Bytes::from_owner(pages))
}

fn read_at(mut file: &File, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset))?;
    file.read_exact(bytes)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use tempfile::NamedTempFile;
    use tenon_system::mapping::set_aside;

    use super::*;

    /// For the heap, for pages, and for a snapshot whose last piece is short.
    const LENGTHS: [usize; 4] = [0, 100, MIN_MAPPED_BYTES, MAX_RESIDENT_BYTES + HUGE + 100];

    fn file_of(len: usize) -> (NamedTempFile, Vec<u8>) {
        let period: Vec<u8> = (0..251).collect();
        let mut contents = period.repeat(len.div_ceil(period.len()));
        contents.truncate(len);
        let file = NamedTempFile::new().unwrap();
        fs::write(&file, &contents).unwrap();
        (file, contents)
    }

    #[test]
    fn a_copy_outlasts_what_is_done_to_the_file() {
        for len in LENGTHS {
            let (file, contents) = file_of(len);
            let mut reader = Reader::new();
            let skipped = len / 9;
            let part = Part { offset: skipped as u64, size: (len - skipped) as u64 };
            let whole = reader.read(file.path(), None).unwrap();
            let tail = reader.read(file.path(), Some(part)).unwrap();
            set_aside(&whole);
            set_aside(&tail);
            fs::write(&file, vec![0xff; len / 2]).unwrap();
            assert!(whole == contents && tail == contents[skipped..], "{len}");
        }
    }

    #[test]
    fn a_part_past_the_end_is_an_error() {
        let (file, _) = file_of(100);
        for (offset, size) in [(0, 101), (101, 0), (u64::MAX, 2)] {
            let error = Reader::new().read(file.path(), Some(Part { offset, size })).unwrap_err();
            assert!(error.to_string().contains("truncated"), "{error}");
        }
    }

    #[test]
    fn two_versions_of_a_file_are_not_mixed() {
        let (file, _) = file_of(100);
        let mut reader = Reader::new();
        reader.read(file.path(), Some(Part { offset: 0, size: 10 })).unwrap();
        fs::write(&file, [0; 50]).unwrap();
        let error = reader.read(file.path(), Some(Part { offset: 10, size: 10 })).unwrap_err();
        assert!(error.to_string().contains("changed"), "{error}");
    }
}
