//! Writes a file whole or not at all.

use std::fs;
use std::io::{self, BufWriter, Cursor, Seek, Write};
use std::path::Path;

/// What a file's contents are written to.
pub trait Sink: Write + Seek {}
impl<T: Write + Seek> Sink for T {}

/// What is at `path` changes only after `fill` has succeeded.
pub fn write<E: From<io::Error>>(
    path: &Path,
    fill: impl FnOnce(&mut dyn Sink) -> Result<(), E>,
) -> Result<(), E> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        // A device or a pipe must stay what it is.
        let mut bytes = Cursor::new(Vec::new());
        fill(&mut bytes)?;
        return Ok(fs::write(path, bytes.into_inner())?);
    }
    let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = target.parent().ok_or_else(|| io::Error::other("it is not the name of a file"))?;
    let mut draft = BufWriter::new(
        tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?,
    );
    fill(&mut draft)?;
    let draft = draft.into_inner().map_err(io::Error::from)?;
    if let Some(metadata) = existing {
        draft.as_file().set_permissions(metadata.permissions())?;
    }
    // Otherwise a crash of the machine could keep the new name and lose the contents.
    draft.as_file().sync_all()?;
    draft.persist(target).map_err(io::Error::from)?;
    Ok(())
}
