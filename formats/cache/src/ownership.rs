//! Who may have written a folder or a file. Whoever can write a cache can run code in every process
//! that uses it.
#![allow(unsafe_code)]

use std::fs::{DirBuilder, Metadata};
use std::io;
use std::path::Path;

use tempfile::NamedTempFile;

/// How the name of a file starts while it is being written.
pub(crate) const PARTIAL_PREFIX: &str = ".tenon-partial-";

/// Refuses what anyone can write but this process's user and root, and says why.
#[cfg(unix)]
pub(crate) fn check_writers(metadata: &Metadata) -> Result<(), &'static str> {
    use std::os::unix::fs::MetadataExt;

    const ROOT: u32 = 0;
    const GROUP_OR_OTHERS_WRITE: u32 = 0o022;

    // SAFETY: the call takes nothing, and cannot fail.
    let user = unsafe { libc::geteuid() };
    if ![user, ROOT].contains(&metadata.uid()) {
        return Err("it belongs to another user");
    }
    if metadata.mode() & GROUP_OR_OTHERS_WRITE != 0 {
        return Err("it is writable by other users; `chmod go-w` changes that");
    }
    Ok(())
}

#[cfg(not(unix))]
pub(crate) fn check_writers(_: &Metadata) -> Result<(), &'static str> {
    Err("on this system Tenon cannot tell whether other users can write it")
}

/// Makes a folder that only this user can enter, since it will hold weights. One that exists stays
/// as it is.
pub(crate) fn create_folder(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// A file that all can read who can enter the folder, so that root may fill a cache for a service.
pub(crate) fn create_partial_file(folder: &Path) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644));
    builder.prefix(PARTIAL_PREFIX).tempfile_in(folder)
}
