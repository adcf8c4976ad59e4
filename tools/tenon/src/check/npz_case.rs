//! A case in Tenon's layout: `case.json`, and `N.in.npz` for each run. A run with no `N.out.npz`
//! must be refused.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value as Json;
use tenon::{ErrorKind, Model, Outputs, Value};

use super::compare::Tolerance;
use super::{labels, read_json};
use crate::arrays::npz;
use crate::flags::{EngineFlags, ModelFlags};

pub const DESCRIPTION: &str = "case.json";

pub fn check(folder: &Path, engine: &EngineFlags) -> Result<()> {
    let description = read_json(&folder.join(DESCRIPTION))?;
    let tolerance = Tolerance::from_json(&description)?;
    let error_words = strings(&description, "error")?;
    let runs = labels(folder, "", ".in.npz")?;
    ensure!(!runs.is_empty(), "there is no N.in.npz");
    for run in labels(folder, "", ".out.npz")? {
        ensure!(runs.contains(&run), "there is no {run}.in.npz for {run}.out.npz");
    }
    // A model that does not load is a refusal of each run.
    let model = engine.load(&ModelFlags {
        path: folder.join(description["model"].as_str().context("case.json names no model")?),
        fetch: strings(&description, "outputs")?,
        signature: description["signature"].as_str().map(str::to_owned),
    });
    let check_run = |run: &str| {
        let outcome = call(&model, &folder.join(format!("{run}.in.npz")), engine);
        let expected = folder.join(format!("{run}.out.npz"));
        if expected.exists() {
            let (model, outputs) = outcome?;
            return compare(model, &outputs, &expected, &tolerance);
        }
        match outcome {
            Ok(_) => bail!("it was not refused"),
            Err(error) => judge_refusal(&error, folder, &error_words),
        }
    };
    for run in &runs {
        check_run(run).with_context(|| format!("run {run}"))?;
    }
    Ok(())
}

fn call<'m>(
    model: &'m Result<Model, tenon::Error>,
    inputs: &Path,
    engine: &EngineFlags,
) -> Result<(&'m Model, Outputs)> {
    let model = model.as_ref().map_err(Clone::clone)?;
    let inputs = npz::read(inputs, model.inputs())?;
    Ok((model, super::run(model, inputs, engine)?))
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
