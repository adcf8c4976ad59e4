//! Tells the formats of models apart. A file that is often taken for a model is refused with what
//! it is, and what to do about it.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};

use crate::JaxExport;

/// What the names of model files end in. A file with any other name is told by its contents.
pub const EXTENSIONS: [&str; 7] = ["onnx", "pb", "pbtxt", "graphdef", "mlir", "mlirbc", "jax"];

const SAVED_MODEL_STEM: &str = "saved_model";
const BINARY_SAVED_MODEL: &str = "saved_model.pb";
const TEXT_SAVED_MODEL: &str = "saved_model.pbtxt";

pub(crate) const MLIR_BYTECODE_MAGIC: &[u8] = b"ML\xefR";
const IR_TEXT_OPENINGS: [&str; 5] = ["module", "func.func", "//", "\"builtin.module\"", "#loc"];
/// Only text starts with one of these. Its reader says how to save it instead.
const UTF_16_MARKS: [&[u8]; 2] = [b"\xff\xfe", b"\xfe\xff"];
/// The keys of ONNX's `ir_version` and `graph`. No field of a GraphDef has either.
const ONNX_KEYS: [u8; 2] = [0x08, 0x3a];
/// The key of a GraphDef's `node`, and also of a node's `name`.
const FIRST_FIELD: (u32, WireType) = (1, WireType::LengthDelimited);

pub(crate) const CHECKPOINT: &str = "this is a TensorFlow checkpoint, which holds weights but no \
    graph: restore it into its model and export that with tf.saved_model.save(model, folder)";

const UNRECOGNISED: &str = "the file is corrupt, or in no format that Tenon recognises: it is not \
    an ONNX model, a TensorFlow GraphDef (a text one must be named *.pbtxt), a JAX export or IR \
    text";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    Onnx,
    /// A portable artifact, as JAX exports it: alone, or in a [`JaxExport`].
    StableHlo,
    GraphDef(Encoding),
    /// The file of a SavedModel that holds its graphs.
    SavedModel(Encoding),
    IrText,
}

/// The two forms of a protobuf message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Encoding {
    Binary,
    Text,
}

impl Format {
    /// The format of a file, or why it is no model. Bytes from memory or from a pipe have no
    /// `path`.
    ///
    /// Contents that are beyond doubt come first, then the name, and then what the contents
    /// suggest. So a damaged file that is named for its format gets that format's own error.
    pub fn of(path: Option<&Path>, bytes: &[u8]) -> Result<Self, &'static str> {
        let text = leading_text(bytes);
        if bytes.is_empty() {
            return Err("the model is empty: it has 0 bytes");
        }
        if let Some(cause) = failed_download(text) {
            return Err(cause);
        }
        if bytes.starts_with(MLIR_BYTECODE_MAGIC) || JaxExport::read(bytes).is_some() {
            return Ok(Self::StableHlo);
        }
        if let Some(format) = path.and_then(Self::by_name) {
            return Ok(format);
        }

        let is_ir_text = IR_TEXT_OPENINGS.iter().any(|opening| opens_with(text, opening));
        if is_ir_text || UTF_16_MARKS.iter().any(|mark| bytes.starts_with(mark)) {
            return Ok(Self::IrText);
        }
        if ONNX_KEYS.contains(&bytes[0]) {
            return Ok(Self::Onnx);
        }
        if path.is_some_and(is_checkpoint_file) {
            return Err(CHECKPOINT);
        }
        if let Some(advice) = foreign_format(bytes) {
            return Err(advice);
        }
        if path.is_some_and(has_saved_model_stem) {
            return Ok(Self::SavedModel(Encoding::Binary));
        }
        if opens_with_a_node(bytes) || is_message_with_a_node(bytes) {
            return Ok(Self::GraphDef(Encoding::Binary));
        }
        Err(UNRECOGNISED)
    }

    /// `.pb` says only that a file is a protobuf message.
    fn by_name(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "onnx" => Some(Self::Onnx),
            "mlirbc" => Some(Self::StableHlo),
            "mlir" => Some(Self::IrText),
            "pbtxt" if has_saved_model_stem(path) => Some(Self::SavedModel(Encoding::Text)),
            "pbtxt" => Some(Self::GraphDef(Encoding::Text)),
            _ if path.ends_with(BINARY_SAVED_MODEL) => Some(Self::SavedModel(Encoding::Binary)),
            _ => None,
        }
    }
}

/// All of a file's name that can decide between formats.
#[derive(Clone, Debug, Hash)]
pub struct NameHints {
    format: Option<Format>,
    is_checkpoint: bool,
    has_saved_model_stem: bool,
}

impl NameHints {
    pub(crate) fn of(path: &Path) -> Self {
        Self {
            format: Format::by_name(path),
            is_checkpoint: is_checkpoint_file(path),
            has_saved_model_stem: has_saved_model_stem(path),
        }
    }
}

/// Whether a name ends in one of [`EXTENSIONS`].
pub fn has_model_extension(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// The file that holds the graphs, if `path` is the folder of a SavedModel or is named as that file
/// is.
pub fn saved_model_file(path: &Path) -> Option<PathBuf> {
    if path.is_file() && has_saved_model_stem(path) {
        return Some(path.into());
    }
    let candidates = [BINARY_SAVED_MODEL, TEXT_SAVED_MODEL].map(|name| path.join(name));
    candidates.into_iter().find(|file| file.is_file())
}

/// Why a folder that is no SavedModel cannot be loaded.
pub(crate) fn explain_folder(folder: &Path) -> &'static str {
    let mut entries = fs::read_dir(folder).into_iter().flatten().flatten();
    if entries.any(|entry| is_checkpoint_file(&entry.path())) {
        CHECKPOINT
    } else {
        "this folder is not a SavedModel: it holds no saved_model.pb"
    }
}

fn has_saved_model_stem(path: &Path) -> bool {
    path.file_stem() == Some(OsStr::new(SAVED_MODEL_STEM))
}

fn is_checkpoint_file(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_string_lossy();
    matches!(&*extension, "index" | "ckpt" | "meta")
        || extension.starts_with("data-")
        || path.ends_with("checkpoint")
}

/// The bytes as far as they are text, from the first that is not blank.
fn leading_text(bytes: &[u8]) -> &str {
    let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    tenon_ir::text::decode(valid.as_bytes()).expect("this much is UTF-8").trim_ascii_start()
}

fn opens_with(text: &str, opening: &str) -> bool {
    text.get(..opening.len()).is_some_and(|start| start.eq_ignore_ascii_case(opening))
}

fn failed_download(text: &str) -> Option<&'static str> {
    if opens_with(text, "version https://git-lfs") {
        Some("the file is a Git LFS pointer, not the model itself; `git lfs pull` fetches that")
    } else if opens_with(text, "<!doctype html") || opens_with(text, "<html") {
        Some("the file is a web page, not a model; the download may have gone wrong")
    } else {
        None
    }
}

fn foreign_format(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'H', b'D', b'F', ..] => Some(
            "this is a Keras HDF5 (.h5) file: export it as a SavedModel with \
             keras.models.load_model(file).export(folder)",
        ),
        [b'P', b'K', 3, 4, ..] => Some(
            "this is a zip archive, such as a Keras .keras file: export it as a SavedModel with \
             keras.models.load_model(file).export(folder)",
        ),
        [_, _, _, _, b'T', b'F', b'L', b'3', ..] => Some(
            "this is a TFLite file: use the SavedModel that it was converted from, or export it to \
             ONNX with tf2onnx --tflite",
        ),
        _ => None,
    }
}

/// Whether the bytes start as TensorFlow writes a GraphDef, with a node that starts with its name.
/// They may be damaged further on.
fn opens_with_a_node(mut bytes: &[u8]) -> bool {
    decode_key(&mut bytes) == Ok(FIRST_FIELD)
        && decode_varint(&mut bytes).is_ok()
        && decode_key(&mut bytes) == Ok(FIRST_FIELD)
}

/// Whether the bytes are a whole protobuf message with a node among its fields, which another
/// writer may put in any order.
fn is_message_with_a_node(mut bytes: &[u8]) -> bool {
    let mut has_node = false;
    while !bytes.is_empty() {
        let Ok((number, wire_type)) = decode_key(&mut bytes) else {
            return false;
        };
        if skip_field(wire_type, number, &mut bytes, DecodeContext::default()).is_err() {
            return false;
        }
        has_node |= (number, wire_type) == FIRST_FIELD;
    }
    has_node
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ModelFile, Reading};

    /// A GraphDef of one node, which is called `x`.
    const GRAPH: &[u8] = b"\x0a\x03\x0a\x01x";
    const BINARY_GRAPH_DEF: Format = Format::GraphDef(Encoding::Binary);

    fn format(name: &str, bytes: &[u8]) -> Result<Format, &'static str> {
        Format::of(Some(Path::new(name)), bytes)
    }

    #[test]
    fn a_format_is_told_by_name_or_by_contents() {
        for (name, bytes, expected) in [
            ("model.ONNX", &b"damaged"[..], Format::Onnx),
            ("model.pb", b"\x08\x09", Format::Onnx),
            ("model.onnx", b"ML\xefR", Format::StableHlo),
            ("model.txt", b"\xef\xbb\xbf\r\n// a comment", Format::IrText),
            ("model.pbtxt", b"node {}", Format::GraphDef(Encoding::Text)),
            ("saved_model.pbtxt", b"meta_graphs {}", Format::SavedModel(Encoding::Text)),
            ("saved_model.pb", b"\x08\x01", Format::SavedModel(Encoding::Binary)),
            ("model.graphdef", GRAPH, BINARY_GRAPH_DEF),
            ("truncated.pb", &GRAPH[..3], BINARY_GRAPH_DEF),
            ("unknown_field_first", &[b"\xa0\x06\x01", GRAPH].concat(), BINARY_GRAPH_DEF),
        ] {
            assert_eq!(format(name, bytes), Ok(expected), "{name}");
        }
    }

    #[test]
    fn a_file_that_is_no_model_is_named_for_what_it_is() {
        for (name, bytes, cause) in [
            ("model.onnx", &b""[..], "0 bytes"),
            ("saved_model.pb", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
            ("model.onnx", b"\n<!DOCTYPE html>", "web page"),
            ("model.h5", b"\x89HDF\r\n\x1a\n", "Keras HDF5"),
            ("model.keras", b"PK\x03\x04", ".keras"),
            ("model.tflite", b"\x1c\0\0\0TFL3", "TFLite"),
            ("weights.index", b"\0", "checkpoint"),
            ("text.pb", b"node { name: 'x' }", "*.pbtxt"),
            ("notes", b"\nnot a model", "no format that Tenon recognises"),
            ("picture.png", b"\x89PNG\r\n", "no format that Tenon recognises"),
        ] {
            let refusal = format(name, bytes).unwrap_err();
            assert!(refusal.contains(cause), "{name}: {refusal}");
        }
    }

    #[test]
    fn a_checkpoint_is_recognised_by_its_prefix_and_by_its_folder() {
        let folder = tempfile::tempdir().unwrap();
        let refusal = |path: &Path| ModelFile::open(path, Reading::Copied).err().unwrap();
        assert!(refusal(folder.path()).contains("not a SavedModel"));
        fs::write(folder.path().join("weights.index"), b"").unwrap();
        assert_eq!(refusal(folder.path()), CHECKPOINT);
        assert_eq!(refusal(&folder.path().join("weights")), CHECKPOINT);
    }
}
