//! Writes a file whole or not at all.

use std::path::Path;

use anyhow::{Context, Result};
use tenon_output_file::Sink;

/// What is at `path` changes only after `fill` has succeeded.
pub fn write(path: &Path, fill: impl FnOnce(&mut dyn Sink) -> Result<()>) -> Result<()> {
    tenon_output_file::write(path, fill).with_context(|| format!("cannot write {}", path.display()))
}
