//! `tenon check`: each case's runs share one loaded model, so a run that fails must leave it fit
//! for the next.

pub mod compare;
mod npz_case;
mod onnx_case;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::Value as Json;
use tenon::{ErrorKind, Model, Outputs, Value};
use walkdir::WalkDir;

use crate::flags::EngineFlags;

#[derive(Args)]
pub struct Check {
    /// Folders with cases below them: those that hold a case.json, or a model.onnx and
    /// test_data_set_N.
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,
    #[command(flatten)]
    engine: EngineFlags,
}

impl Check {
    pub fn execute(&self, out: &mut dyn Write) -> Result<()> {
        let mut passed = 0;
        let mut failed = 0;
        for entry in self
            .folders
            .iter()
            .flat_map(|folder| WalkDir::new(folder).follow_links(true).sort_by_file_name())
        {
            let entry = entry?;
            match self.check(entry.path()) {
                None => {}
                Some(Ok(())) => passed += 1,
                Some(Err(fault)) => {
                    failed += 1;
                    writeln!(out, "{}: {fault:#}", entry.path().display())?;
                    out.flush()?;
                }
            }
        }
        ensure!(passed + failed > 0, "there is no case below {:?}", self.folders);
        writeln!(out, "{passed} passed, {failed} failed")?;
        ensure!(failed == 0, "{failed} of {} cases failed", passed + failed);
        Ok(())
    }

    /// `None` if `folder` is no case.
    fn check(&self, folder: &Path) -> Option<Result<()>> {
        if folder.join(npz_case::DESCRIPTION).is_file() {
            return Some(npz_case::check(folder, &self.engine));
        }
        folder.join("test_data_set_0").is_dir().then(|| onnx_case::check(folder, &self.engine))
    }
}

/// Runs a model as each case does. The general code would hide a specialisation that fails, so that
/// is a fault too.
fn run(
    model: &Model,
    inputs: impl IntoIterator<Item = (String, Value<'static>)>,
    engine: &EngineFlags,
) -> Result<Outputs> {
    let outputs = model.run_with(inputs, &engine.controls())?;
    // So that which code serves the next run does not depend on timing.
    model.wait_for_specialization();
    if let Some(fault) = model.specialization_fault() {
        return Err(tenon::Error::new(
            ErrorKind::Internal,
            format!("a specialisation failed: {fault}"),
        )
        .into());
    }
    Ok(outputs)
}

/// The labels `L` of the entries called `{prefix}L{suffix}` in a folder, in numerical order.
fn labels(folder: &Path, prefix: &str, suffix: &str) -> Result<Vec<String>> {
    let mut labels = Vec::new();
    for entry in fs::read_dir(folder)? {
        let name = entry?.file_name();
        labels
            .extend(name.to_str().and_then(|name| {
                Some(name.strip_prefix(prefix)?.strip_suffix(suffix)?.to_owned())
            }));
    }
    labels.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
    Ok(labels)
}

fn read_json(path: &Path) -> Result<Json> {
    let text =
        fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .with_context(|| format!("{} is not JSON", path.display()))
}
