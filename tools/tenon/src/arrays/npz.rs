//! NumPy's `.npz` archives. An entry's name is only a key: it never becomes a path.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufReader, BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use tenon::{List, Outputs, Port, Value};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::{Named, flatten, npy};
use crate::output_file;

/// The arrays by name. For a list `xs` among `ports`, the arrays `xs/0`, `xs/1` and so on become its items.
pub fn read(path: &Path, ports: &[Port]) -> Result<Named> {
    let mut arrays = read_arrays(path, ports).with_context(|| format!("cannot read {}", path.display()))?;
    for name in ports.iter().filter(|port| port.is_list()).map(Port::name) {
        let item = |position| arrays.swap_remove(&format!("{name}/{position}"))?.as_tensor().cloned();
        let list: List = (0..).map_while(item).collect();
        if !list.slots().is_empty() {
            arrays.insert(name.to_owned(), list.into());
        }
    }
    Ok(arrays)
}

fn read_arrays(path: &Path, ports: &[Port]) -> Result<Named> {
    let mut archive = ZipArchive::new(BufReader::new(File::open(path)?)).context("it is not an .npz archive")?;
    let mut arrays = Named::new();
    for index in 0..archive.len() {
        let entry = archive.by_index(index)?;
        let name = entry.name()?.to_string();
        let name = name.strip_suffix(".npy").unwrap_or(&name);
        let list_name = name.rsplit_once('/').map(|(list, _)| list);
        let port = |name| ports.iter().find(|port| port.name() == name);
        let expected = port(name).or_else(|| port(list_name?)).and_then(Port::element_type);
        let array = npy::read(entry, expected).with_context(|| format!("array {name:?}"))?;
        arrays.insert(name.to_owned(), Value::Tensor(array));
    }
    Ok(arrays)
}

pub fn write(path: &Path, outputs: &Outputs) -> Result<()> {
    output_file::write(path, |file| {
        let mut archive = ZipWriter::new(file);
        let mut seen = HashSet::new();
        let distinct = outputs.iter().filter(|(name, _)| seen.insert(*name));
        for (name, tensor) in distinct.flat_map(|(name, value)| flatten(name, value)) {
            ensure!(!name.contains('\0') && name.len() < 65_000, "an archive cannot hold the name {name:?}");
            let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
            archive.start_file(format!("{name}.npy"), options.large_file(tensor.bytes().len() >= 1 << 31))?;
            let mut entry = BufWriter::new(&mut archive);
            npy::write(&mut entry, tensor)?;
            entry.flush()?;
        }
        archive.finish()?;
        Ok(())
    })
}
