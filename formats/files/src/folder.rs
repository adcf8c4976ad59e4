//! The files that lie beside a model's graph: ONNX's external data, and a SavedModel's checkpoint
//! and assets.

use std::cell::RefCell;
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::reader::{Part, Reader, stream};

const OUTSIDE: &str = "the path leads outside the model's folder";

/// The folder of a model file. A model in memory has none, and every read from that fails.
pub struct Folder {
    on_disk: Option<OnDisk>,
    log: Option<RefCell<Log>>,
}

/// Each read with its bytes, or with none if it failed.
type Log = Vec<(Reference, Option<Bytes>)>;

struct OnDisk {
    /// The folder that the model file was named in.
    named: PathBuf,
    /// Differs if the model file is a link, as in download caches, whose data files then link to
    /// the same place.
    resolved: PathBuf,
    reader: RefCell<Reader>,
}

/// What an importer asks of a folder.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct Reference {
    location: String,
    /// Whether the format fixes the location, rather than the model.
    is_trusted: bool,
    part: Option<Part>,
}

impl Folder {
    pub fn none() -> Self {
        Self { on_disk: None, log: None }
    }

    pub(crate) fn of(model: &Path, reader: Reader) -> io::Result<Self> {
        let mut named = std::path::absolute(model)?;
        let mut resolved = model.canonicalize()?;
        named.pop();
        resolved.pop();
        let on_disk = OnDisk { named: named.canonicalize()?, resolved, reader: reader.into() };
        Ok(Self { on_disk: Some(on_disk), log: None })
    }

    /// A file whose `location` the model spells out, or the part of it at an offset and of a size.
    /// That is not trusted, so neither it nor a link on its way may lead out of the folder.
    pub fn read_untrusted(&self, location: &str, part: Option<(u64, u64)>) -> io::Result<Bytes> {
        let part = part.map(|(offset, size)| Part { offset, size });
        self.follow(Reference { location: location.into(), is_trusted: false, part })
    }

    /// A file whose `name` the format fixes. Like the model file itself, it may be a link to
    /// anywhere.
    pub fn read(&self, name: &str) -> io::Result<Bytes> {
        self.follow(Reference { location: name.into(), is_trusted: true, part: None })
    }

    /// As [`Self::read`], for a part of the file.
    pub fn read_part(&self, name: &str, offset: u64, size: u64) -> io::Result<Bytes> {
        let part = Some(Part { offset, size });
        self.follow(Reference { location: name.into(), is_trusted: true, part })
    }

    /// Has it remember the reads from now on.
    pub fn start_log(&mut self) {
        self.log = Some(RefCell::default());
    }

    /// The reads since [`Self::start_log`].
    pub fn into_log(self) -> Log {
        self.log.map(RefCell::into_inner).unwrap_or_default()
    }

    /// Passes on the bytes that a read would give now, without keeping them.
    pub fn stream(&self, reference: &Reference, sink: &mut impl Write) -> io::Result<()> {
        stream(&self.on_disk()?.locate(reference)?, reference.part, sink)
    }

    fn follow(&self, reference: Reference) -> io::Result<Bytes> {
        let bytes = self.on_disk().and_then(|folder| {
            folder.reader.borrow_mut().read(&folder.locate(&reference)?, reference.part)
        });
        if let Some(log) = &self.log {
            log.borrow_mut().push((reference, bytes.as_ref().ok().cloned()));
        }
        bytes
    }

    fn on_disk(&self) -> io::Result<&OnDisk> {
        let advice = "a model in memory has no folder; load it from its path";
        self.on_disk.as_ref().ok_or_else(|| io::Error::other(advice))
    }
}

impl OnDisk {
    fn locate(&self, reference: &Reference) -> io::Result<PathBuf> {
        let location = Path::new(&reference.location);
        if reference.is_trusted {
            return Ok(self.named.join(location));
        }
        let only_descends = location
            .components()
            .all(|step| matches!(step, Component::Normal(_) | Component::CurDir));
        if !only_descends {
            return Err(io::Error::other(OUTSIDE));
        }
        let path = self.named.join(location).canonicalize()?;
        if !path.starts_with(&self.named) && !path.starts_with(&self.resolved) {
            return Err(io::Error::other(OUTSIDE));
        }
        Ok(path)
    }
}
