//! Finds and loads the models of a folder. Nothing from a request ever becomes a path.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use axum::http::StatusCode;
use tenon::{Model, Options, Port};
use tenon_model_files::{EXTENSIONS, has_model_extension, saved_model_file};

use crate::config::{self, Config};
use crate::refusal::Refusal;

/// The graph, within the folder of an ONNX model that is made of several files.
const ONNX_IN_FOLDER: &str = "model.onnx";

/// One version of a model.
pub struct Served {
    pub name: String,
    pub version: String,
    pub model: Model,
    pub config: Arc<Config>,
}

/// The versions of each model, oldest first.
pub struct Repository(BTreeMap<String, Vec<Arc<Served>>>);

impl Served {
    pub fn required_inputs(&self) -> impl Iterator<Item = &Port> {
        self.model.inputs().iter().filter(|port| !port.is_optional())
    }
}

impl Repository {
    /// Fails unless every model loads, so that a broken one stops a rollout.
    pub fn load(root: &Path, options: &Options) -> Result<Self> {
        let mut models = BTreeMap::new();
        for folder in entries(root)?.into_iter().filter(|entry| entry.is_dir()) {
            let name = file_name(&folder)
                .with_context(|| format!("the name of {folder:?} is not UTF-8"))?;
            models.insert(
                name.to_owned(),
                load(name, &folder, options).with_context(|| format!("model {name:?}"))?,
            );
        }
        ensure!(
            !models.is_empty(),
            "{root:?} has no subfolders; each model needs one, as in NAME/model.onnx"
        );
        Ok(Self(models))
    }

    /// That one version, or with none all of them.
    pub fn get(&self, name: &str, version: Option<&str>) -> Result<&[Arc<Served>], Refusal> {
        let not_found = |message| Refusal::new(StatusCode::NOT_FOUND, message);
        let versions =
            self.0.get(name).ok_or_else(|| not_found(format!("there is no model {name:?}")))?;
        let Some(version) = version else {
            return Ok(versions);
        };
        versions
            .iter()
            .find(|served| served.version == version)
            .map(std::slice::from_ref)
            .ok_or_else(|| {
                let numbers: Vec<_> =
                    versions.iter().map(|served| served.version.as_str()).collect();
                not_found(format!(
                    "model {name:?} is served in version {}, not {version:?}",
                    numbers.join(" and ")
                ))
            })
    }
}

fn load(name: &str, folder: &Path, options: &Options) -> Result<Vec<Arc<Served>>> {
    let config = Arc::new(Config::of_model(folder)?);
    let options = match &config.signature {
        Some(key) => options.clone().signature(key),
        None => options.clone(),
    };
    let mut folders = version_folders(folder)?;
    config.versions.select(&mut folders)?;
    let mut versions = Vec::new();
    for (version, folder) in folders {
        let options = match parameters_in(&folder)? {
            Some(path) => options.clone().parameters(path),
            None => options.clone(),
        };
        let model = options.load(model_in(&folder, &config)?)?;
        crate::log(&format!("loaded {name:?}, version {version}"));
        let served = Served {
            name: name.to_owned(),
            version: version.to_string(),
            model,
            config: config.clone(),
        };
        versions.push(served.into());
    }
    Ok(versions)
}

/// The numbered subfolders. Without any, the folder itself is version 1.
fn version_folders(folder: &Path) -> Result<BTreeMap<u64, PathBuf>> {
    let numbered = |entry: PathBuf| Some((file_name(&entry)?.parse().ok()?, entry));
    let mut folders: BTreeMap<_, _> =
        entries(folder)?.into_iter().filter(|entry| entry.is_dir()).filter_map(numbered).collect();
    if folders.is_empty() {
        folders.insert(1, folder.to_owned());
    }
    Ok(folders)
}

/// The file beside a model to whose arrays its inputs are bound, if there is one.
fn parameters_in(folder: &Path) -> Result<Option<PathBuf>> {
    let [archive, safetensors] = ["parameters.npz", "parameters.safetensors"]
        .map(|name| Some(folder.join(name)).filter(|path| path.exists() || path.is_symlink()));
    ensure!(archive.is_none() || safetensors.is_none(), "{folder:?} holds two files of parameters");
    Ok(archive.or(safetensors))
}

fn model_in(folder: &Path, config: &Config) -> Result<PathBuf> {
    let platform_model =
        config.platform_model_name.map(|name| folder.join(name)).filter(|path| path.exists());
    let model = match (&config.model_name, platform_model) {
        (Some(name), _) => {
            let path = folder.join(name);
            ensure!(
                path.exists(),
                "{} has the default_model_filename {name:?}, which {folder:?} lacks",
                config::FILE_NAME
            );
            path
        }
        (None, Some(path)) => path,
        (None, None) => only_model_in(folder)?,
    };
    Ok(if model.is_dir() && !is_saved_model(&model) { model.join(ONNX_IN_FOLDER) } else { model })
}

fn only_model_in(folder: &Path) -> Result<PathBuf> {
    if is_saved_model(folder) {
        return Ok(folder.to_owned());
    }
    let mut found = entries(folder)?;
    found.retain(|entry| is_saved_model(entry) || has_model_name(entry));
    let is_called_model = |entry: &PathBuf| entry.file_stem() == Some(OsStr::new("model"));
    if found.iter().any(is_called_model) {
        found.retain(is_called_model);
    }
    match &found[..] {
        [only] => Ok(only.clone()),
        [] => bail!(
            "{folder:?} holds no SavedModel, and no file that ends in .{}",
            EXTENSIONS.join(", .")
        ),
        several => bail!(
            "any of {several:?} could be the model; keep one, or call just one of them model.*"
        ),
    }
}

fn is_saved_model(path: &Path) -> bool {
    path.is_dir() && saved_model_file(path).is_some()
}

/// The configuration only looks like a GraphDef.
fn has_model_name(path: &Path) -> bool {
    has_model_extension(path) && !path.ends_with(config::FILE_NAME)
}

/// In order, and without what version control, editors and volume mounts keep beside the models.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listing =
        fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = listing.with_context(|| format!("cannot list {folder:?}"))?;
    paths.retain(|path| {
        !file_name(path).is_some_and(|name| name.starts_with('.') || name == "lost+found")
    });
    paths.sort();
    Ok(paths)
}

fn file_name(path: &Path) -> Option<&str> {
    path.file_name()?.to_str()
}
