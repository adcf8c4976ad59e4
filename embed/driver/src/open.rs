//! Tells the model formats apart, and hands each to its frontend.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use bytes::Bytes;
use tenon_ir::{Level, Module, text};
use tenon_runtime::pages::{self, Reading};

use crate::{Error, guarded};

/// Where a model is.
#[derive(Clone, Debug)]
pub enum Source<'a> {
    Path(&'a Path, Reading),
    Bytes(Bytes),
}

/// The part of a model to load. The default is the whole, with a SavedModel's default signature.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub fetch: Vec<String>,
    pub signature: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Onnx,
    StableHlo,
    TensorFlow,
    Text,
}

/// How much of a file tells its format.
const HEAD_BYTES: u64 = 256;

/// The model in its source dialect, or as IR text has it.
pub fn open(source: Source, selection: &Selection) -> Result<Module, Error> {
    let _span = tracing::info_span!("import").entered();
    guarded(|| match source {
        Source::Path(path, reading) => open_path(path, reading, selection),
        Source::Bytes(bytes) => open_bytes("<bytes>", bytes, selection),
    })
}

fn open_path(path: &Path, reading: Reading, selection: &Selection) -> Result<Module, Error> {
    let name = path.display().to_string();
    let unreadable = |error: io::Error| Error::model(format!("cannot read {name}: {error}"));
    // TensorFlow's frontend also explains the prefix of a checkpoint's files, which is no file
    // itself.
    let is_prefix = || path.with_added_extension("index").exists();
    let format = if path.is_dir() || !path.exists() && is_prefix() {
        Format::TensorFlow
    } else if path.is_file() {
        let mut head = Vec::new();
        File::open(path)
            .and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head))
            .map_err(unreadable)?;
        let sniffed = sniff(&head)?;
        if sniffed == Format::StableHlo { sniffed } else { format_by_name(path).unwrap_or(sniffed) }
    } else {
        // A pipe can be read only once. What does not exist fails here.
        return open_bytes(&name, fs::read(path).map_err(unreadable)?.into(), selection);
    };
    selection.check(format)?;
    let contents = || File::open(path).and_then(|file| reading.read(&file)).map_err(unreadable);
    match format {
        // A caller who has the model file mapped vouches for that file alone, so external data is
        // always copied.
        Format::Onnx => {
            Ok(tenon_onnx::import_file(path, contents()?, pages::copy_of, &selection.fetch)?)
        }
        Format::TensorFlow => Ok(tenon_tf::import(path, &selection.for_tf())?),
        Format::StableHlo => open_stablehlo(&contents()?, selection),
        Format::Text => open_text(&name, &fs::read(path).map_err(unreadable)?, selection),
    }
}

/// The keys of a SavedModel's signatures. Other models have none.
pub fn signatures(path: &Path) -> Result<Vec<String>, Error> {
    let is_saved_model =
        path.is_dir() || path.file_stem().is_some_and(|stem| stem == "saved_model");
    guarded(|| Ok(if is_saved_model { tenon_tf::signatures(path)? } else { Vec::new() }))
}

fn open_bytes(name: &str, bytes: Bytes, selection: &Selection) -> Result<Module, Error> {
    let format = sniff(&bytes)?;
    selection.check(format)?;
    match format {
        Format::Onnx => Ok(tenon_onnx::import_bytes(bytes, &selection.fetch)?),
        Format::TensorFlow => Ok(tenon_tf::import_graph_def(bytes, &selection.for_tf())?),
        Format::StableHlo => open_stablehlo(&bytes, selection),
        Format::Text => open_text(name, &bytes, selection),
    }
}

/// `.pb` says only that a file is a protobuf message.
fn format_by_name(path: &Path) -> Option<Format> {
    match path.extension()?.to_ascii_lowercase().to_str()? {
        "onnx" => Some(Format::Onnx),
        "mlirbc" => Some(Format::StableHlo),
        "mlir" => Some(Format::Text),
        "pbtxt" => Some(Format::TensorFlow),
        _ => (path.file_name()? == "saved_model.pb").then_some(Format::TensorFlow),
    }
}

fn sniff(head: &[u8]) -> Result<Format, Error> {
    /// The tags of ONNX's `ir_version` and `graph`. No field of a GraphDef has either.
    const ONNX_TAGS: [u8; 2] = [0x08, 0x3a];
    const TEXT_OPENINGS: [&str; 5] = ["module", "func.func", "//", "\"builtin.module\"", "#loc"];

    let text = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(head).trim_ascii_start();
    let opens_with = |opening: &str| {
        text.get(..opening.len()).is_some_and(|x| x.eq_ignore_ascii_case(opening.as_ref()))
    };
    match head {
        [] => Err(Error::model("the model is empty: it has 0 bytes")),
        _ if opens_with("version https://git-lfs") => Err(Error::model(
            "the file is a Git LFS pointer, not the model itself; `git lfs pull` fetches that",
        )),
        _ if opens_with("<!doctype html") || opens_with("<html") => Err(Error::model(
            "the file is a web page, not a model; the download may have gone wrong",
        )),
        _ if head.starts_with(tenon_stablehlo::MAGIC) => Ok(Format::StableHlo),
        _ if TEXT_OPENINGS.into_iter().any(opens_with) => Ok(Format::Text),
        // The marks of UTF-16, which the text readers explain.
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Ok(Format::Text),
        [tag, ..] if ONNX_TAGS.contains(tag) => Ok(Format::Onnx),
        _ => Ok(Format::TensorFlow),
    }
}

fn open_text(name: &str, bytes: &[u8], selection: &Selection) -> Result<Module, Error> {
    let text = text::decode(bytes)
        .map_err(|cause| Error::model(format!("cannot read {name}: {cause}")))?;
    let module = text::parse(name, text)?;
    if let Some(func) = module.funcs().find(|func| func.level() > Level::Core) {
        return Err(Error::model(format!(
            "@{} is at the {} level, and is not part of a model: kernel and loop text is only for debugging",
            func.name(),
            func.level()
        )));
    }
    verified(module, selection)
}

fn open_stablehlo(bytes: &Bytes, selection: &Selection) -> Result<Module, Error> {
    verified(tenon_stablehlo::import(bytes)?, selection)
}

/// For the formats in which only outputs have names.
fn verified(mut module: Module, selection: &Selection) -> Result<Module, Error> {
    tenon_ir::verify(&module)?;
    if !selection.fetch.is_empty() {
        crate::interface::select_outputs(&mut module, &selection.fetch)?;
    }
    Ok(module)
}

impl Selection {
    fn for_tf(&self) -> tenon_tf::Selection<'_> {
        tenon_tf::Selection { fetch: &self.fetch, signature: self.signature.as_deref() }
    }

    fn check(&self, format: Format) -> Result<(), Error> {
        match &self.signature {
            Some(key) if format != Format::TensorFlow => Err(Error::model(format!(
                "there is no signature {key:?}: only a SavedModel has signatures"
            ))),
            _ => Ok(()),
        }
    }
}
