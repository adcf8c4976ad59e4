//! A case in Tenon's layout: `case.json`, and `N.in.npz` for each run. A run with no `N.out.npz`
//! must be refused.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value as Json;
use tenon::{ErrorKind, Model, Outputs, Value};

use super::{Runner, labels, read_json};
use crate::{Tolerance, npz};

const DESCRIPTION: &str = "case.json";

pub fn is_case(folder: &Path) -> bool {
    folder.join(DESCRIPTION).is_file()
}

pub fn check(folder: &Path, runner: &Runner) -> Result<()> {
    let description = read_json(&folder.join(DESCRIPTION))?;
    let tolerance = Tolerance::from_json(&description)?;
    let error_words = strings(&description, "error")?;
    let runs = labels(folder, "", ".in.npz")?;
    ensure!(!runs.is_empty(), "there is no N.in.npz");
    for run in labels(folder, "", ".out.npz")? {
        ensure!(runs.contains(&run), "there is no {run}.in.npz for {run}.out.npz");
    }

    let path = folder.join(description["model"].as_str().context("case.json names no model")?);
    let mut options = runner.options.clone().fetch(strings(&description, "outputs")?);
    options = options.feed(strings(&description, "feed")?);
    if let Some(key) = description["signature"].as_str() {
        options = options.signature(key);
    }
    let case = Case { folder, model: options.load(path), tolerance, error_words };
    for run in &runs {
        case.check_run(run, runner).with_context(|| format!("run {run}"))?;
    }
    Ok(())
}

struct Case<'a> {
    folder: &'a Path,
    /// A model that does not load is a refusal of each run.
    model: Result<Model, tenon::Error>,
    tolerance: Tolerance,
    /// A refusal must hold one of these.
    error_words: Vec<String>,
}

impl Case<'_> {
    fn check_run(&self, run: &str, runner: &Runner) -> Result<()> {
        let outcome = self.call(run, runner);
        let expected = self.folder.join(format!("{run}.out.npz"));
        if expected.exists() {
            let (model, outputs) = outcome?;
            return compare(model, &outputs, &expected, &self.tolerance);
        }
        match outcome {
            Ok(_) => bail!("it was not refused"),
            Err(error) => judge_refusal(&error, self.folder, &self.error_words),
        }
    }

    fn call(&self, run: &str, runner: &Runner) -> Result<(&Model, Outputs)> {
        let model = self.model.as_ref().map_err(Clone::clone)?;
        let inputs = npz::read(&self.folder.join(format!("{run}.in.npz")), model.inputs())?;
        Ok((model, runner.run(model, inputs)?))
    }
}

/// The archive must account for every output, and hold nothing else.
fn compare(model: &Model, outputs: &Outputs, archive: &Path, tolerance: &Tolerance) -> Result<()> {
    let expected = npz::read(archive, model.outputs())?;
    ensure!(!expected.is_empty(), "{} holds no array", archive.display());
    for name in expected.keys() {
        ensure!(outputs.get(name).is_some(), "output {name:?} is missing");
    }
    for (name, got) in outputs.iter() {
        match expected.get(name) {
            Some(want) => {
                tolerance.compare(got, want).with_context(|| format!("output {name:?}"))?
            }
            None => ensure!(is_nothing(got), "output {name:?} is not among those expected"),
        }
    }
    Ok(())
}

/// An empty list or an absent optional has no items, so an archive may leave it out.
fn is_nothing(value: &Value) -> bool {
    match value {
        Value::List(list) => list.slots().is_empty(),
        Value::Optional(inner) => inner.as_deref().is_none_or(is_nothing),
        _ => false,
    }
}

/// The message must hold one of `words`, elsewhere than in the name of the case's folder.
fn judge_refusal(error: &anyhow::Error, folder: &Path, words: &[String]) -> Result<()> {
    let message = format!("{error:#}").replace(&folder.display().to_string(), "");
    let is_internal = error
        .downcast_ref::<tenon::Error>()
        .is_some_and(|error| error.kind() == ErrorKind::Internal);
    ensure!(!is_internal, "a fault in Tenon is no refusal: {message}");
    let names_cause =
        words.iter().any(|word| message.to_lowercase().contains(&word.to_lowercase()));
    ensure!(names_cause, "the refusal holds none of {words:?}: {message}");
    Ok(())
}

/// A key that is left out is an empty list.
fn strings(description: &Json, key: &str) -> Result<Vec<String>> {
    match &description[key] {
        Json::Null => Ok(Vec::new()),
        list => serde_json::from_value(list.clone())
            .with_context(|| format!("{key:?} is no list of strings")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_internal_error_is_never_the_expected_refusal() {
        let judge = |kind| {
            let error = anyhow::Error::from(tenon::Error::new(kind, "index 3 is out of range"));
            judge_refusal(&error, Path::new("case"), &["range".to_owned()])
        };
        assert!(judge(ErrorKind::Failed).is_ok());
        assert!(judge(ErrorKind::Internal).is_err());
    }
}
