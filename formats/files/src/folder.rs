//! The files that lie beside a model's graph: ONNX's external data, and a SavedModel's checkpoint
//! and assets.

use std::cell::RefCell;
use std::io;
use std::path::{Component, Path, PathBuf};

use bytes::Bytes;

use crate::reader::{Part, Reader};

const OUTSIDE: &str = "the path leads outside the model's folder";

/// The folder of a model file. A model in memory has none, and every read from that fails.
pub struct Folder(Option<OnDisk>);

struct OnDisk {
    /// The folder that the model file was named in.
    named: PathBuf,
    /// Differs if the model file is a link, as in download caches, whose data files then link to
    /// the same place.
    resolved: PathBuf,
    reader: RefCell<Reader>,
}

impl Folder {
    pub fn none() -> Self {
        Self(None)
    }

    pub(crate) fn of(model: &Path, reader: Reader) -> io::Result<Self> {
        let mut named = std::path::absolute(model)?;
        let mut resolved = model.canonicalize()?;
        named.pop();
        resolved.pop();
        Ok(Self(Some(OnDisk { named: named.canonicalize()?, resolved, reader: reader.into() })))
    }

    /// A file whose `location` the model spells out, or the part of it at an offset and of a size.
    /// That is not trusted, so neither it nor a link on its way may lead out of the folder.
    pub fn read_untrusted(&self, location: &str, part: Option<(u64, u64)>) -> io::Result<Bytes> {
        let folder = self.on_disk()?;
        let only_descends = Path::new(location)
            .components()
            .all(|step| matches!(step, Component::Normal(_) | Component::CurDir));
        if !only_descends {
            return Err(io::Error::other(OUTSIDE));
        }
        let path = folder.named.join(location).canonicalize()?;
        if !path.starts_with(&folder.named) && !path.starts_with(&folder.resolved) {
            return Err(io::Error::other(OUTSIDE));
        }
        folder.reader.borrow_mut().read(&path, part.map(|(offset, size)| Part { offset, size }))
    }

    /// A file whose `name` the format fixes. Like the model file itself, it may be a link to
    /// anywhere.
    pub fn read(&self, name: &str) -> io::Result<Bytes> {
        let folder = self.on_disk()?;
        folder.reader.borrow_mut().read(&folder.named.join(name), None)
    }

    /// As [`Self::read`], for a part of the file.
    pub fn read_part(&self, name: &str, offset: u64, size: u64) -> io::Result<Bytes> {
        let folder = self.on_disk()?;
        folder.reader.borrow_mut().read(&folder.named.join(name), Some(Part { offset, size }))
    }

    fn on_disk(&self) -> io::Result<&OnDisk> {
        let advice = "a model in memory has no folder; load it from its path";
        self.0.as_ref().ok_or_else(|| io::Error::other(advice))
    }
}
