//! Hands a model to the frontend of its format.

use std::path::{Path, PathBuf};

use bytes::Bytes;
use tenon_ir::{Level, Module, text};
use tenon_model_files::{Format, ModelFile, Reading, saved_model_file};

use crate::complex::pair_interface;
use crate::parameters::bind_parameters;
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
    pub feed: Vec<String>,
    pub signature: Option<String>,
    /// A file of arrays, to which the inputs of their names are bound.
    pub parameters: Option<PathBuf>,
}

/// The model in its source dialect, or as IR text has it.
pub fn open(source: Source, selection: &Selection) -> Result<Module, Error> {
    let _span = tracing::info_span!("import").entered();
    guarded(|| Opened::new(source)?.import(selection))
}

/// A model whose graph is in memory.
pub(crate) struct Opened {
    /// For the locations in IR text.
    name: String,
    pub(crate) file: ModelFile,
}

impl Opened {
    pub(crate) fn new(source: Source) -> Result<Self, Error> {
        let (name, file) = match source {
            Source::Path(path, reading) => {
                (path.display().to_string(), ModelFile::open(path, reading))
            }
            Source::Bytes(bytes) => ("<bytes>".to_owned(), ModelFile::from_bytes(bytes)),
        };
        Ok(Self { name, file: file.map_err(Error::model)? })
    }

    pub(crate) fn import(&self, selection: &Selection) -> Result<Module, Error> {
        let mut module = import(&self.name, &self.file, selection)?;
        if let Some(entry) = module.func_mut(Module::ENTRY) {
            pair_interface(entry)?;
        }
        if let Some(path) = &selection.parameters {
            bind_parameters(&mut module, path)?;
        }
        Ok(module)
    }
}

/// The keys of a SavedModel's signatures. Other models have none.
pub fn signatures(path: &Path) -> Result<Vec<String>, Error> {
    // No other file is opened, since a pipe can be read only once.
    let Some(path) = saved_model_file(path) else {
        return Ok(Vec::new());
    };
    guarded(|| {
        let file = ModelFile::open(&path, Reading::Copied).map_err(Error::model)?;
        let is_saved_model = matches!(file.format, Format::SavedModel(_));
        Ok(if is_saved_model { tenon_tf::signatures(&file)? } else { Vec::new() })
    })
}

/// What a signature of a SavedModel does with its variables.
pub fn variable_use(path: &Path, signature: &str) -> Result<tenon_tf::VariableUse, Error> {
    guarded(|| {
        let file = ModelFile::open(path, Reading::Copied).map_err(Error::model)?;
        Ok(tenon_tf::variable_use(&file, signature)?)
    })
}

fn import(name: &str, file: &ModelFile, selection: &Selection) -> Result<Module, Error> {
    let fetch = &selection.fetch;
    let feed = &selection.feed;
    let signature = selection.signature.as_deref();
    match (file.format, signature) {
        (Format::GraphDef(_) | Format::SavedModel(_), _) => {
            Ok(tenon_tf::import(file, &tenon_tf::Selection { fetch, feed, signature })?)
        }
        (Format::Onnx, None) => {
            Ok(tenon_onnx::import(file.bytes.clone(), &file.folder, fetch, feed)?)
        }
        (Format::StableHlo, None) => verified(tenon_stablehlo::import(&file.bytes)?, selection),
        (Format::IrText, None) => verified(parse_text(name, &file.bytes)?, selection),
        (_, Some(key)) => Err(Error::model(format!(
            "there is no signature {key:?}: only a SavedModel has signatures"
        ))),
    }
}

fn parse_text(name: &str, bytes: &[u8]) -> Result<Module, Error> {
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
    Ok(module)
}

/// For the formats whose importers do not prune.
fn verified(mut module: Module, selection: &Selection) -> Result<Module, Error> {
    tenon_ir::verify(&module)?;
    if !selection.feed.is_empty() {
        crate::feed::feed(&mut module, &selection.feed)?;
    }
    if !selection.fetch.is_empty() {
        let mut entry = crate::interface::entry(&module)?.clone();
        crate::interface::select_outputs(&mut entry, &selection.fetch)?;
        module.insert(entry);
    }
    Ok(module)
}
