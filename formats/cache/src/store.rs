//! The folder, and the reading and writing of its files.
#![allow(unsafe_code)]

use std::fs::{self, File};
use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::{env, fmt};

use bytes::Bytes;
use bytesize::ByteSize;
use rustc_hash::FxBuildHasher;
use tenon_ir::WeakSet;
use tenon_system::mapping::{Unchanging, reserve};

use crate::digest::{Digest, Digester};
use crate::entry::Entry;
use crate::{eviction, framing, ownership};

/// The environment variable that bounds the size of a folder.
const LIMIT_VARIABLE: &str = "TENON_CACHE_LIMIT";
const DEFAULT_LIMIT: ByteSize = ByteSize::gib(10);

/// Holds the folder's random seed. Any contents will do: others only give every entry another name.
const SEED_FILE: &str = "tenon.seed";
const SEED_BYTES: u64 = 8;

/// One model's handle on a cache folder. Its clones are the same handle.
#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    folder: PathBuf,
    seed: u64,
    limit: u64,
    written_bytes: AtomicU64,
    /// Why a write has failed. None is tried after that.
    fault: OnceLock<String>,
    /// So that a file is mapped and checked once, however many compilations use it.
    mapped: WeakSet<MappedFile>,
}

struct MappedFile {
    key: Digest,
    bytes: Bytes,
}

/// Lends a [`MappedFile`] to [`Bytes`], which has no weak references of its own.
struct Owner(Arc<MappedFile>);

impl AsRef<[u8]> for Owner {
    fn as_ref(&self) -> &[u8] {
        &self.0.bytes
    }
}

impl Store {
    /// Opens a folder, which is made if need be. `producer` stands for all that every entry depends
    /// on, such as the build and the machine.
    ///
    /// A folder that others can write is refused. One that cannot be used gives an empty store with
    /// a [fault](Self::fault).
    pub fn open(folder: &Path, producer: &impl Hash) -> Result<Self, String> {
        let limit = configured_limit()?;
        // The process may change its directory while the model lives.
        let folder = std::path::absolute(folder)
            .map_err(|error| format!("the cache {folder:?} is refused: {error}"))?;
        let metadata = ownership::create_folder(&folder).and_then(|()| folder.metadata());
        if let Ok(metadata) = &metadata {
            ownership::check_writers(metadata).map_err(|cause| {
                format!("the cache {folder:?} is refused, since it would hold code and {cause}")
            })?;
        }

        let folder_seed = metadata.and_then(|_| seed_of(&folder));
        let seed = Digester::of(0, &(folder_seed.as_ref().ok(), producer)).finish();
        let store = Self(Arc::new(Shared {
            folder,
            seed,
            limit,
            written_bytes: AtomicU64::new(0),
            fault: OnceLock::new(),
            mapped: WeakSet::default(),
        }));
        if let Err(error) = folder_seed {
            store.fail(&error);
        }
        Ok(store)
    }

    /// Why nothing more is written, if so.
    pub fn fault(&self) -> Option<&str> {
        self.0.fault.get().map(String::as_str)
    }

    pub fn digester(&self) -> Digester {
        Digester::new(self.0.seed)
    }

    /// That of a [digester](Self::digester) which is given just these bytes.
    pub fn digest(&self, bytes: &[u8]) -> Digest {
        let mut digester = self.digester();
        Hasher::write(&mut digester, bytes);
        digester.digest()
    }

    /// The entry for a subject, whose hash must cover all that the entry's contents depend on.
    pub fn entry(&self, subject: &impl Hash) -> Entry {
        Entry::new(self.clone(), Digester::of(self.0.seed, subject).digest())
    }

    /// The whole file of an entry, if it is there and intact.
    pub(crate) fn read(&self, key: Digest) -> Option<Bytes> {
        let hash = FxBuildHasher.hash_one(key);
        let file = match self.0.mapped.find(hash, |file| file.key == key) {
            Some(file) => file,
            None => {
                let file = Arc::new(MappedFile { key, bytes: self.map(key).ok()? });
                self.0.mapped.insert(hash, &file);
                file
            }
        };
        Some(Bytes::from_owner(Owner(file)))
    }

    pub(crate) fn write(&self, key: Digest, parts: &[&[u8]]) {
        if self.fault().is_none()
            && let Err(error) = self.try_write(key, parts)
        {
            self.fail(&error);
            // What has been written so far counts too.
            self.trim();
        }
    }

    pub(crate) fn trim(&self) {
        if self.0.written_bytes.load(Ordering::Relaxed) > 0
            && let Err(error) = eviction::trim(&self.0.folder, self.0.limit)
        {
            self.fail(&error);
        }
    }

    fn map(&self, key: Digest) -> io::Result<Bytes> {
        let path = self.path(key);
        let file = open_trusted(&path)?;
        // SAFETY: only this user and root can write the file, and Tenon never changes one that has
        // its name. The manual says that nothing else may.
        let bytes = unsafe { Unchanging::promise() }.map(&file)?;
        if !framing::is_intact(&bytes, self.checksum(key)) {
            tracing::warn!(?path, "a file of the cache is damaged");
            return Err(io::ErrorKind::InvalidData.into());
        }
        eviction::note_use(&file, &file.metadata()?);
        Ok(bytes)
    }

    fn try_write(&self, key: Digest, parts: &[&[u8]]) -> io::Result<()> {
        let len = framing::framed_len(parts);
        let earlier_bytes = self.0.written_bytes.fetch_add(len as u64, Ordering::Relaxed);
        if earlier_bytes + len as u64 > self.0.limit {
            // From here on, the model would only evict its own entries.
            let limit = ByteSize(self.0.limit);
            return Err(io::Error::other(format!(
                "the model needs more than the limit of {limit}, which {LIMIT_VARIABLE} sets"
            )));
        }
        let mut partial = ownership::create_partial_file(&self.0.folder)?;
        reserve(partial.as_file(), len)?;
        framing::write(&mut partial, parts, self.checksum(key))?;
        // There is no sync: the checksum tells a file that a power cut has left short.
        partial.persist(self.path(key))?;
        Ok(())
    }

    fn fail(&self, error: &io::Error) {
        let fault = format!("the cache {:?} cannot be written: {error}", self.0.folder);
        if self.0.fault.set(fault.clone()).is_ok() {
            tracing::warn!("{fault}");
        }
    }

    fn checksum(&self, key: Digest) -> Digester {
        Digester::of(self.0.seed, &key)
    }

    fn path(&self, key: Digest) -> PathBuf {
        self.0.folder.join(format!("{key}.{}", eviction::EXTENSION))
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Store").field(&self.0.folder).finish()
    }
}

fn configured_limit() -> Result<u64, String> {
    let Some(value) = env::var_os(LIMIT_VARIABLE) else {
        return Ok(DEFAULT_LIMIT.as_u64());
    };
    let limit = value.to_str().and_then(|text| text.parse::<ByteSize>().ok());
    limit.map(|limit| limit.as_u64()).ok_or_else(|| {
        format!("{LIMIT_VARIABLE} is {value:?}, but must be a size such as 2GiB or 500MB")
    })
}

/// Each file is checked as well as the folder, which could be swapped for another by someone who
/// can write its parent.
fn open_trusted(path: &Path) -> io::Result<File> {
    // Opening a pipe would wait for its writer.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other(format!("{path:?} is not a regular file")));
    }
    let file = File::open(path)?;
    ownership::check_writers(&file.metadata()?)
        .map_err(|cause| io::Error::other(format!("{path:?} is refused: {cause}")))?;
    Ok(file)
}

fn seed_of(folder: &Path) -> io::Result<Vec<u8>> {
    let path = folder.join(SEED_FILE);
    if !path.exists() {
        let mut partial = ownership::create_partial_file(folder)?;
        reserve(partial.as_file(), SEED_BYTES as usize)?;
        // Its keys come from the system's source of randomness.
        partial.write_all(&RandomState::new().hash_one(()).to_le_bytes())?;
        // Of processes that start together, all take the seed of the first.
        partial.persist_noclobber(&path).ok();
    }
    let mut seed = Vec::new();
    open_trusted(&path)?.take(SEED_BYTES).read_to_end(&mut seed)?;
    Ok(seed)
}
