//! Finds and loads the models of a folder. Nothing from a request ever becomes a path.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use axum::http::StatusCode;
use tenon::{Model, Options};

use crate::refusal::Refusal;

const EXTENSIONS: [&str; 6] = ["onnx", "pb", "pbtxt", "graphdef", "mlir", "mlirbc"];
/// Triton's settings for a model, which only look like a GraphDef.
const TRITON_CONFIG: &str = "config.pbtxt";

pub struct Served {
    pub name: String,
    pub version: String,
    pub model: Model,
}

pub struct Repository(BTreeMap<String, Arc<Served>>);

impl Repository {
    /// Fails unless every model loads, so that a broken one stops a rollout.
    pub fn load(root: &Path, options: &Options) -> Result<Self> {
        let mut models = BTreeMap::new();
        for folder in entries(root)?.into_iter().filter(|entry| entry.is_dir()) {
            let name = file_name(&folder).with_context(|| format!("the name of {folder:?} is not UTF-8"))?;
            let served = load(name, &folder, options).with_context(|| format!("model {name:?}"))?;
            crate::log(&format!("loaded {name:?}, version {}", served.version));
            models.insert(name.to_owned(), served.into());
        }
        ensure!(!models.is_empty(), "{root:?} has no subfolders; each model needs one, as in NAME/model.onnx");
        Ok(Self(models))
    }

    pub fn get(&self, name: &str, version: Option<&str>) -> Result<Arc<Served>, Refusal> {
        let message = match (self.0.get(name), version) {
            (None, _) => format!("there is no model {name:?}"),
            (Some(served), Some(version)) if version != served.version => {
                format!("model {name:?} is served in version {}, not {version:?}", served.version)
            }
            (Some(served), _) => return Ok(served.clone()),
        };
        Err(Refusal::new(StatusCode::NOT_FOUND, message))
    }
}

/// The highest numbered subfolder is the version to serve. Without any, the folder itself is version 1.
fn load(name: &str, folder: &Path, options: &Options) -> Result<Served> {
    let numbered = |entry: PathBuf| Some((file_name(&entry)?.parse::<u64>().ok()?, entry));
    let versions = entries(folder)?.into_iter().filter(|entry| entry.is_dir()).filter_map(numbered);
    let (version, folder) = versions.max().unwrap_or_else(|| (1, folder.to_owned()));
    Ok(Served { name: name.to_owned(), version: version.to_string(), model: options.load(model_in(folder)?)? })
}

fn model_in(folder: PathBuf) -> Result<PathBuf> {
    if is_saved_model(&folder) {
        return Ok(folder);
    }
    let mut found = entries(&folder)?;
    found.retain(|entry| is_saved_model(entry) || is_model_file(entry));
    let is_called_model = |entry: &PathBuf| entry.file_stem() == Some(OsStr::new("model"));
    if found.iter().any(is_called_model) {
        found.retain(is_called_model);
    }
    match &found[..] {
        [only] => Ok(only.clone()),
        [] => bail!("{folder:?} holds no SavedModel, and no file that ends in .{}", EXTENSIONS.join(", .")),
        several => bail!("any of {several:?} could be the model; keep one, or call just one of them model.*"),
    }
}

fn is_saved_model(path: &Path) -> bool {
    ["saved_model.pb", "saved_model.pbtxt"].iter().any(|file| path.join(file).is_file())
}

fn is_model_file(path: &Path) -> bool {
    let is_known = |extension: &OsStr| EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known));
    path.extension().is_some_and(is_known) && !path.ends_with(TRITON_CONFIG)
}

/// In order, and without what version control, editors and volume mounts keep beside the models.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listing = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = listing.with_context(|| format!("cannot list {folder:?}"))?;
    paths.retain(|path| !file_name(path).is_some_and(|name| name.starts_with('.') || name == "lost+found"));
    paths.sort();
    Ok(paths)
}

fn file_name(path: &Path) -> Option<&str> {
    path.file_name()?.to_str()
}
