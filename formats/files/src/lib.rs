//! The one way in which a model's bytes reach a frontend. Internal to Tenon.
//!
//! [`ModelFile::open`] reads the file that holds the graph, and tells its [`Format`]. The weights
//! that lie beside it are read through its [`Folder`]. For all of them:
//!
//! - Nothing that later happens to a file reaches its bytes, unless the caller asks for a mapping.
//! - A file that changes while the model is loaded is an error, as is a lack of memory.
//! - A path that the model spells out cannot lead outside the model's folder.
//! - The bytes of a large model leave memory once they are set aside, so its weights exist once.

mod folder;
mod format;
mod jax_export;
mod reader;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use bytes::Bytes;
pub use folder::{Folder, Reference};
pub use format::{EXTENSIONS, Encoding, Format, NameHints, has_model_extension, saved_model_file};
pub use jax_export::JaxExport;
use reader::Reader;
pub use tenon_system::mapping::Unchanging;

/// How the file that holds the graph gets into memory.
#[derive(Clone, Copy, Debug, Default)]
pub enum Reading {
    #[default]
    Copied,
    /// An ONNX file or a JAX export is mapped itself. The promise covers no other file.
    Mapped(Unchanging),
}

/// The file that holds a model's graph. Each error is the whole cause of a refusal.
pub struct ModelFile {
    pub format: Format,
    pub bytes: Bytes,
    pub folder: Folder,
}

impl ModelFile {
    /// Opens a file, a pipe, or the folder of a SavedModel.
    pub fn open(path: &Path, reading: Reading) -> Result<Self, String> {
        let path = graph_file(path)?;
        let unreadable = |error: io::Error| format!("cannot read {}: {error}", path.display());
        if !path.is_file() {
            // A pipe has no length, and its name and folder mean nothing. What does not exist
            // fails here.
            return Self::from_bytes(fs::read(&path).map_err(unreadable)?.into());
        }

        if let Reading::Mapped(promise) = reading {
            let bytes =
                File::open(&path).and_then(|file| promise.map(&file)).map_err(unreadable)?;
            let format = Format::of(Some(&path), &bytes)?;
            if matches!(format, Format::Onnx | Format::StableHlo) {
                let folder = Folder::of(&path, Reader::new()).map_err(unreadable)?;
                return Ok(Self { format, bytes, folder });
            }
        }
        let mut reader = Reader::new();
        let bytes = reader.read(&path, None).map_err(unreadable)?;
        let format = Format::of(Some(&path), &bytes)?;
        let folder = Folder::of(&path, reader).map_err(unreadable)?;
        Ok(Self { format, bytes, folder })
    }

    /// A model in memory, which can have no other files.
    pub fn from_bytes(bytes: Bytes) -> Result<Self, String> {
        Ok(Self { format: Format::of(None, &bytes)?, bytes, folder: Folder::none() })
    }
}

/// The files of a model on disk, for whoever only needs to know whether they have changed.
pub struct UnreadModel {
    pub graph: PathBuf,
    pub name: NameHints,
    pub folder: Folder,
}

impl UnreadModel {
    /// `None` for a pipe, and for a path that [`ModelFile::open`] refuses.
    pub fn at(path: &Path) -> Option<Self> {
        let graph = graph_file(path).ok().filter(|graph| graph.is_file())?;
        let folder = Folder::of(&graph, Reader::new()).ok()?;
        Some(Self { name: NameHints::of(&graph), graph, folder })
    }
}

/// Passes on the bytes of a regular file, without keeping them.
pub fn stream_file(path: &Path, sink: &mut impl Write) -> io::Result<()> {
    reader::stream(path, None, sink)
}

/// A file of weights that the caller has named, read as the files of a model are.
pub fn read_weights(path: &Path) -> io::Result<Bytes> {
    Reader::new().read(path, None)
}

/// The file that holds the graph of the model that the user calls `path`.
fn graph_file(path: &Path) -> Result<PathBuf, String> {
    if path.is_dir() {
        return saved_model_file(path).ok_or_else(|| format::explain_folder(path).into());
    }
    // TensorFlow names a checkpoint by the prefix of its files, which is no file itself.
    if !path.exists() && path.with_added_extension("index").exists() {
        return Err(format::CHECKPOINT.into());
    }
    Ok(path.into())
}
