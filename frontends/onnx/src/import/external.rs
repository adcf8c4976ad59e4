//! Weights that lie in files beside the model. Nothing outside the model's folder is ever read.

use bytes::Bytes;
use tenon_model_files::Folder;
use tenon_onnx_format::wire;

/// Reads the bytes that a tensor's entries point to. `size` is how many its shape calls for.
pub(super) fn read(folder: &Folder, entries: &[wire::Entry], size: u64) -> Result<Bytes, String> {
    let location = value(entries, "location").ok_or("its external data has no location")?;
    read_from(folder, location, entries, size)
        .map_err(|cause| format!("cannot read the external data {location:?}: {cause}"))
}

fn read_from(
    folder: &Folder,
    location: &str,
    entries: &[wire::Entry],
    size: u64,
) -> Result<Bytes, String> {
    // Some writers store an unknown length as 0.
    let length = number_or_zero(entries, "length")?;
    if length != size && length != 0 {
        return Err(format!("its length is {length} bytes, but the shape calls for {size}"));
    }
    let offset = number_or_zero(entries, "offset")?;
    folder.read_untrusted(location, Some((offset, size))).map_err(|error| error.to_string())
}

fn value<'a>(entries: &'a [wire::Entry], key: &str) -> Option<&'a str> {
    entries.iter().find(|entry| entry.key == key).map(|entry| entry.value.as_str())
}

fn number_or_zero(entries: &[wire::Entry], key: &str) -> Result<u64, String> {
    let Some(text) = value(entries, key) else {
        return Ok(0);
    };
    text.parse().map_err(|_| format!("its {key} {text:?} is no size"))
}
