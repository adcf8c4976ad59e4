//! Weights that lie in files beside the model. Nothing outside the model's folder is ever read.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use bytes::Bytes;

use super::wire;

/// Brings a part of a file into memory.
pub type ReadRange = fn(&File, Range<u64>) -> io::Result<Bytes>;

/// The length of a file, and when it was last written.
type Version = (u64, Option<SystemTime>);

/// Where a model's external data may lie. The default, for a model in memory, is nowhere.
#[derive(Default)]
pub(super) struct Folder(Option<Roots>);

struct Roots {
    named: PathBuf,
    /// Differs if the model file is a link, as in download caches, whose data files then link to
    /// the same place.
    resolved: PathBuf,
    read_range: ReadRange,
    /// Each file as it was when it was first read, so that no model mixes the weights of two
    /// versions.
    versions: RefCell<HashMap<PathBuf, Version>>,
}

impl Folder {
    pub fn of(model: &Path, read_range: ReadRange) -> io::Result<Self> {
        let mut named = std::path::absolute(model)?;
        let mut resolved = model.canonicalize()?;
        named.pop();
        resolved.pop();
        Ok(Self(Some(Roots {
            named: named.canonicalize()?,
            resolved,
            read_range,
            versions: RefCell::default(),
        })))
    }

    /// Reads the bytes that a tensor's entries point to. `size` is how many its shape calls for.
    pub fn read(&self, entries: &[wire::Entry], size: u64) -> Result<Bytes, String> {
        let entry = |key: &str| {
            entries.iter().find(|entry| entry.key == key).map(|entry| entry.value.as_str())
        };
        let location = entry("location").ok_or("its external data has no location")?;
        let number = |key: &str, default: u64| {
            entry(key).map_or(Ok(default), |text| {
                text.parse().map_err(|_| format!("its {key} {text:?} is no size"))
            })
        };
        let read = || {
            let length = number("length", size)?;
            // Some writers store an unknown length as 0.
            if length != size && length != 0 {
                return Err(format!(
                    "its length is {length} bytes, but the shape calls for {size}"
                ));
            }
            let roots =
                self.0.as_ref().ok_or("a model in memory has no folder; load it from its path")?;
            roots
                .read(roots.resolve(location)?, number("offset", 0)?, size)
                .map_err(|error| error.to_string())
        };
        read().map_err(|cause| format!("cannot read the external data {location:?}: {cause}"))
    }
}

impl Roots {
    fn resolve(&self, location: &str) -> Result<PathBuf, String> {
        const OUTSIDE: &str = "the path leads outside the model's folder";
        if !Path::new(location)
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        {
            return Err(OUTSIDE.into());
        }
        let path = self.named.join(location).canonicalize().map_err(|error| error.to_string())?;
        if !path.starts_with(&self.named) && !path.starts_with(&self.resolved) {
            return Err(OUTSIDE.into());
        }
        if path.is_file() { Ok(path) } else { Err("it is not a regular file".into()) }
    }

    fn read(&self, path: PathBuf, offset: u64, size: u64) -> io::Result<Bytes> {
        let file = File::open(&path)?;
        let metadata = file.metadata()?;
        let available = metadata.len();
        let version = (available, metadata.modified().ok());
        if *self.versions.borrow_mut().entry(path).or_insert(version) != version {
            return Err(io::Error::other("the file changed while the model was loaded"));
        }
        let Some(end) = offset.checked_add(size).filter(|&end| end <= available) else {
            let cause = format!(
                "the file is truncated: {size} bytes at offset {offset} lie past its {available} bytes"
            );
            return Err(io::Error::other(cause));
        };
        (self.read_range)(&file, offset..end)
    }
}
