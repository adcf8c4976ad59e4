//! NumPy's `.npz` archives. An entry's name is only a key: it never becomes a path.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use tenon::{Outputs, Port, Tensor};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::budget::Budget;
use super::parts::{self, Arrays};
use super::{Named, npy};
use crate::output_file;

/// A zip file stores the length of a name in 16 bits.
const MAX_NAME_BYTES: usize = 65_000;
/// An entry that may come near 4 GiB needs the 64-bit form of the zip format.
const LARGE_ENTRY_BYTES: usize = 1 << 31;
/// How much of a name a message shows.
const SHOWN_NAME_BYTES: usize = 200;

/// The values by name. The arrays that are parts of a list or optional among `ports` are put
/// together again.
pub fn read(path: &Path, ports: &[Port]) -> Result<Named> {
    let read = || {
        let budget = &mut Budget::of_one_file();
        parts::join(read_arrays(path, ports, budget)?, ports, budget)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

fn read_arrays(path: &Path, ports: &[Port], budget: &mut Budget) -> Result<Arrays> {
    let mut archive =
        ZipArchive::new(BufReader::new(File::open(path)?)).context("it is not an .npz archive")?;
    // This only spares the time to decompress what cannot fit. Each array is held to the budget as
    // it is read.
    if let Some(declared) = archive.decompressed_size() {
        budget.admit(declared.try_into().unwrap_or(usize::MAX))?;
    }
    let elements: HashMap<_, _> =
        ports.iter().map(|port| (port.name(), port.element_type())).collect();
    let mut arrays = Arrays::new();
    for index in 0..archive.len() {
        let entry = archive.by_index(index)?;
        let name = entry.name()?.to_string();
        let name = name.strip_suffix(".npy").unwrap_or(&name);
        let expected = elements
            .get(name)
            .or_else(|| elements.get(name.rsplit_once('/')?.0))
            .copied()
            .flatten();
        let array = npy::read(entry, expected, budget)
            .with_context(|| format!("array {:?}", abridged(name)))?;
        arrays.insert(name.to_owned(), array);
    }
    Ok(arrays)
}

pub fn write(path: &Path, outputs: &Outputs) -> Result<()> {
    output_file::write(path, |file| {
        let mut archive = ZipWriter::new(file);
        let mut write_array = |name: &str, array: &Tensor| {
            let is_storable = !name.contains('\0') && name.len() < MAX_NAME_BYTES;
            ensure!(is_storable, "an archive cannot hold the name {:?}", abridged(name));
            let options = SimpleFileOptions::default()
                .compression_method(CompressionMethod::Stored)
                .large_file(array.bytes().len() >= LARGE_ENTRY_BYTES);
            archive.start_file(format!("{name}.npy"), options)?;
            Ok(npy::write(&mut archive, array)?)
        };
        // A model may return one value twice under one name.
        let mut written = HashSet::new();
        for (name, value) in outputs.iter() {
            if written.insert(name) {
                parts::split(name, value, &mut write_array)?;
            }
        }
        archive.finish()?;
        Ok(())
    })
}

fn abridged(name: &str) -> &str {
    &name[..name.floor_char_boundary(SHOWN_NAME_BYTES)]
}
