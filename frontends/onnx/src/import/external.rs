//! Weights that lie in files beside the model. Nothing outside the model's folder is ever read.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};

use bytes::Bytes;

use super::wire;

/// Where a model's external data may lie. The default, for a model in memory, is nowhere.
#[derive(Default)]
pub(super) struct Folder(Option<Roots>);

struct Roots {
    named: PathBuf,
    /// Differs if the model file is a link, as in download caches, whose data files then link to the same place.
    resolved: PathBuf,
}

impl Folder {
    pub fn of(model: &Path) -> io::Result<Self> {
        let (mut named, mut resolved) = (std::path::absolute(model)?, model.canonicalize()?);
        named.pop();
        resolved.pop();
        Ok(Self(Some(Roots { named: named.canonicalize()?, resolved })))
    }

    /// Reads the bytes that a tensor's entries point to. `size` is how many its shape calls for.
    pub fn read(&self, entries: &[wire::Entry], size: u64) -> Result<Bytes, String> {
        let entry = |key: &str| entries.iter().find(|entry| entry.key == key).map(|entry| entry.value.as_str());
        let location = entry("location").ok_or("its external data has no location")?;
        let number = |key: &str, default: u64| {
            entry(key).map_or(Ok(default), |text| text.parse().map_err(|_| format!("its {key} {text:?} is no size")))
        };
        let read = || {
            let length = number("length", size)?;
            // Some writers store an unknown length as 0.
            if length != size && length != 0 {
                return Err(format!("its length is {length} bytes, but the shape calls for {size}"));
            }
            read_range(&self.resolve(location)?, number("offset", 0)?, size).map_err(|error| error.to_string())
        };
        read().map_err(|cause| format!("cannot read the external data {location:?}: {cause}"))
    }

    fn resolve(&self, location: &str) -> Result<PathBuf, String> {
        const OUTSIDE: &str = "the path leads outside the model's folder";
        let roots = self.0.as_ref().ok_or("a model in memory has no folder; load it from its path")?;
        if !Path::new(location).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            return Err(OUTSIDE.into());
        }
        let path = roots.named.join(location).canonicalize().map_err(|error| error.to_string())?;
        if !path.starts_with(&roots.named) && !path.starts_with(&roots.resolved) {
            return Err(OUTSIDE.into());
        }
        if path.is_file() { Ok(path) } else { Err("it is not a regular file".into()) }
    }
}

fn read_range(path: &Path, offset: u64, size: u64) -> io::Result<Bytes> {
    let mut file = File::open(path)?;
    let available = file.metadata()?.len();
    if offset.checked_add(size).is_none_or(|end| end > available) {
        let cause = format!("the file is truncated: {size} bytes at offset {offset} lie past its {available} bytes");
        return Err(io::Error::other(cause));
    }
    file.seek(SeekFrom::Start(offset))?;
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(size as usize)?;
    file.take(size).read_to_end(&mut bytes)?;
    Ok(bytes.into())
}
