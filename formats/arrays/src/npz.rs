//! Reads NumPy's `.npz` archives. An entry's name is only a key: it never becomes a path.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, Result};
use zip::ZipArchive;

use crate::{Arrays, Budget, Wish, array_called, npy};

/// The arrays that are wished for.
pub fn read(path: &Path, wish: impl Fn(&str) -> Wish, budget: &mut Budget) -> Result<Arrays> {
    let mut archive =
        ZipArchive::new(BufReader::new(File::open(path)?)).context("it is not an .npz archive")?;
    // This only spares the time to decompress what cannot fit. Each array is held to the budget as
    // it is read.
    if let Some(declared) = archive.decompressed_size() {
        budget.admit(declared.try_into().unwrap_or(usize::MAX))?;
    }
    let mut arrays = Arrays::new();
    for index in 0..archive.len() {
        let entry = archive.by_index(index)?;
        let name = entry.name()?.to_string();
        let name = name.strip_suffix(".npy").unwrap_or(&name);
        if let Wish::Read { expected } = wish(name) {
            let array = npy::read(entry, expected, budget).with_context(|| array_called(name))?;
            arrays.insert(name.to_owned(), array);
        }
    }
    Ok(arrays)
}
