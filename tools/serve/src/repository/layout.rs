//! Finds models, versions and their files in the models folder.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tenon_model_files::{EXTENSIONS, has_model_extension, saved_model_file};

use crate::config::{self, Config};

/// The graph, within the folder of an ONNX model that is made of several files.
const ONNX_IN_FOLDER: &str = "model.onnx";

/// The subfolders, by name. Bytes of a name that are not UTF-8 are replaced.
pub fn model_folders(root: &Path) -> Result<BTreeMap<String, PathBuf>> {
    let named = |entry: PathBuf| Some((entry.file_name()?.to_string_lossy().into_owned(), entry));
    Ok(entries(root)?.into_iter().filter(|entry| entry.is_dir()).filter_map(named).collect())
}

/// The numbered subfolders. Without any, the folder itself is version 1.
pub fn version_folders(folder: &Path) -> Result<BTreeMap<u64, PathBuf>> {
    let numbered = |entry: PathBuf| Some((file_name(&entry)?.parse().ok()?, entry));
    let mut folders: BTreeMap<_, _> =
        entries(folder)?.into_iter().filter(|entry| entry.is_dir()).filter_map(numbered).collect();
    if folders.is_empty() {
        folders.insert(1, folder.to_owned());
    }
    Ok(folders)
}

/// The file beside a model to whose arrays its inputs are bound, if there is one.
pub fn parameters_in(folder: &Path) -> Result<Option<PathBuf>> {
    let [archive, safetensors] = ["parameters.npz", "parameters.safetensors"]
        .map(|name| Some(folder.join(name)).filter(|path| path.exists() || path.is_symlink()));
    ensure!(archive.is_none() || safetensors.is_none(), "{folder:?} holds two files of parameters");
    Ok(archive.or(safetensors))
}

pub fn model_in(folder: &Path, config: &Config) -> Result<PathBuf> {
    let platform_model =
        config.platform_model_name.map(|name| folder.join(name)).filter(|path| path.exists());
    let model = match (&config.model_name, platform_model) {
        (Some(name), _) => {
            let path = config::path_within(folder, name)?;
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

/// What version control, editors and volume mounts keep beside the models.
pub fn is_hidden(path: &Path) -> bool {
    file_name(path).is_some_and(|name| name.starts_with('.') || name == "lost+found")
}

/// In order, and without the hidden ones.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listing =
        fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = listing.with_context(|| format!("cannot list {folder:?}"))?;
    paths.retain(|path| !is_hidden(path));
    paths.sort();
    Ok(paths)
}

fn file_name(path: &Path) -> Option<&str> {
    path.file_name()?.to_str()
}
