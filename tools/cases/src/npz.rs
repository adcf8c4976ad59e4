//! The inputs or the outputs of a run as an `.npz` archive.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use tenon::{Port, Tensor, Value};
use tenon_array_files::{Arrays, Budget, Wish, npy};
use tenon_driver::abridge;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::output_file::{self, Sink};
use crate::{Named, parts};

/// A zip file stores the length of a name in 16 bits.
const MAX_NAME_BYTES: usize = 65_000;
/// An entry that may come near 4 GiB needs the 64-bit form of the zip format.
const LARGE_ENTRY_BYTES: usize = 1 << 31;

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
    let elements: HashMap<_, _> =
        ports.iter().map(|port| (port.name(), port.element_type())).collect();
    let wish = |name: &str| {
        // An item of a list, such as `xs/0`, has the element type of the list.
        let port = match name.rsplit_once('/') {
            Some((list, _)) if !elements.contains_key(name) => list,
            _ => name,
        };
        Wish::Read { expected: elements.get(port).copied().flatten() }
    };
    tenon_array_files::npz::read(path, wish, budget)
}

/// Saves values by name, whole or not at all. Strings become `U` arrays if they are text, and
/// else `S` arrays.
pub fn write<'v>(
    path: &Path,
    values: impl Iterator<Item = (&'v str, &'v Value<'static>)>,
    strings_are_text: bool,
) -> Result<()> {
    output_file::write(path, |file| write_archive(file, values, strings_are_text))
        .with_context(|| format!("cannot write {}", path.display()))
}

fn write_archive<'v>(
    file: &mut dyn Sink,
    values: impl Iterator<Item = (&'v str, &'v Value<'static>)>,
    strings_are_text: bool,
) -> Result<()> {
    let mut archive = ZipWriter::new(file);
    // A model may return one value twice under one name.
    let mut written = HashSet::new();
    for (name, value) in values {
        if written.insert(name) {
            parts::split(name, value, &mut |name, array| {
                write_array(&mut archive, name, array, strings_are_text)
            })?;
        }
    }
    archive.finish()?;
    Ok(())
}

fn write_array(
    archive: &mut ZipWriter<impl Sink>,
    name: &str,
    array: &Tensor,
    strings_are_text: bool,
) -> Result<()> {
    let is_storable = !name.contains('\0') && name.len() < MAX_NAME_BYTES;
    ensure!(is_storable, abridge(format!("an archive cannot hold the name {name:?}")));
    let options = SimpleFileOptions::default()
        .compression_method(CompressionMethod::Stored)
        .large_file(npy::stored_size(array) >= LARGE_ENTRY_BYTES);
    archive.start_file(format!("{name}.npy"), options)?;
    npy::write(archive, array, strings_are_text).with_context(|| abridge(format!("array {name:?}")))
}
