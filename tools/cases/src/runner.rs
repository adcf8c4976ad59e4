//! Finds and runs cases. The runs of a case share one loaded model, so a run that fails must leave
//! it fit for the next.

mod npz_case;
mod onnx_case;

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value as Json;
use tenon::{Backend, Controls, ErrorKind, Model, Options, Outputs, Specialize, Value};
use walkdir::WalkDir;

/// How the cases are compiled and run.
pub struct Runner<'a> {
    /// Each case adds the outputs and the signature that it selects.
    pub options: Options,
    /// Gives the limits of a run that starts now.
    pub controls: &'a dyn Fn() -> Controls,
}

/// How many cases there were.
#[derive(Default)]
pub struct Tally {
    pub passed: usize,
    pub failed: usize,
}

/// For a frontend's tests: panics unless every case below `folder` passes.
///
/// Compiling them again for each run's extents is slow without optimisation, so `.ci/checks/cases`
/// does that.
#[track_caller]
pub fn assert_cases_pass(folder: &str, backend: Backend) {
    let options = Options::new().backend(backend).specialize(Specialize::Off);
    let runner = Runner { options, controls: &Controls::new };
    let mut faults = Vec::new();
    let tally = runner.check_all(&[folder], &mut faults).expect("the cases can be found");
    assert!(tally.failed == 0, "{}", String::from_utf8_lossy(&faults));
}

impl Runner<'_> {
    /// Checks every case below the folders, and writes a line to `faults` for each that fails. It
    /// is an error if there is no case.
    pub fn check_all(&self, folders: &[impl AsRef<Path>], faults: &mut dyn Write) -> Result<Tally> {
        let folders: Vec<_> = folders.iter().map(AsRef::as_ref).collect();
        let mut tally = Tally::default();
        for folder in &folders {
            for entry in WalkDir::new(folder).follow_links(true).sort_by_file_name() {
                let entry = entry?;
                match self.check(entry.path()) {
                    None => {}
                    Some(Ok(())) => tally.passed += 1,
                    Some(Err(fault)) => {
                        tally.failed += 1;
                        writeln!(faults, "{}: {fault:#}", entry.path().display())?;
                        faults.flush()?;
                    }
                }
            }
        }
        ensure!(tally.passed + tally.failed > 0, "there is no case below {folders:?}");
        Ok(tally)
    }

    /// `None` if `folder` is no case.
    fn check(&self, folder: &Path) -> Option<Result<()>> {
        if npz_case::is_case(folder) {
            Some(npz_case::check(folder, self))
        } else if onnx_case::is_case(folder) {
            Some(onnx_case::check(folder, self))
        } else {
            None
        }
    }

    /// Runs a model as each case does. The general code would hide a specialisation that fails, so
    /// that is a fault too.
    fn run(
        &self,
        model: &Model,
        inputs: impl IntoIterator<Item = (String, Value<'static>)>,
    ) -> Result<Outputs, tenon::Error> {
        let outputs = model.run_with(inputs, &(self.controls)())?;
        // So that which code serves the next run does not depend on timing.
        model.wait_for_specialization();
        if let Some(fault) = model.specialization_fault() {
            let message = format!("a specialisation failed: {fault}");
            return Err(tenon::Error::new(ErrorKind::Internal, message));
        }
        Ok(outputs)
    }
}

/// The labels `L` of the entries called `{prefix}L{suffix}` in a folder, in numerical order.
fn labels(folder: &Path, prefix: &str, suffix: &str) -> Result<Vec<String>> {
    let mut labels = Vec::new();
    for entry in fs::read_dir(folder)? {
        if let Some(name) = entry?.file_name().to_str()
            && let Some(rest) = name.strip_prefix(prefix)
            && let Some(label) = rest.strip_suffix(suffix)
        {
            labels.push(label.to_owned());
        }
    }
    labels.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
    Ok(labels)
}

fn read_json(path: &Path) -> Result<Json> {
    let unreadable = || format!("cannot read {}", path.display());
    let bytes = fs::read(path).with_context(unreadable)?;
    let text =
        tenon_ir::text::decode(&bytes).map_err(anyhow::Error::msg).with_context(unreadable)?;
    serde_json::from_str(text).with_context(|| format!("{} is not JSON", path.display()))
}
