//! A case in Tenon's layout: `case.json`, and `N.in.npz` for each run. A run with no `N.out.npz` must be refused.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value as Json;
use tenon::{ErrorKind, Model, Outputs};

use super::compare::Tolerance;
use super::{labels, read_json};
use crate::arrays::npz;
use crate::flags::{EngineFlags, ModelFlags};

pub const DESCRIPTION: &str = "case.json";

pub fn check(folder: &Path, engine: &EngineFlags) -> Result<()> {
    let description = read_json(&folder.join(DESCRIPTION))?;
    let tolerance = Tolerance::from_json(&description)?;
    let model = engine.load(&ModelFlags {
        path: folder.join(description["model"].as_str().context("case.json names no model")?),
        fetch: strings(&description["outputs"]),
        signature: description["signature"].as_str().map(str::to_owned),
    });
    let runs = labels(folder, "", ".in.npz")?;
    ensure!(!runs.is_empty(), "there is no N.in.npz");
    runs.iter().try_for_each(|run| {
        let outcome = call(&model, &folder.join(format!("{run}.in.npz")), engine);
        let expected = folder.join(format!("{run}.out.npz"));
        let verdict = match (&model, outcome) {
            (Ok(model), Ok(outputs)) if expected.exists() => compare(model, &outputs, &expected, &tolerance),
            (_, Ok(_)) => Err(anyhow!("it was not refused")),
            (_, Err(error)) if expected.exists() => Err(error),
            (_, Err(error)) => judge_refusal(&error, folder, &strings(&description["error"])),
        };
        verdict.with_context(|| format!("run {run}"))
    })
}

fn call(model: &Result<Model, tenon::Error>, inputs: &Path, engine: &EngineFlags) -> Result<Outputs> {
    let model = model.clone()?;
    let inputs = npz::read(inputs, model.inputs())?;
    let outputs = model.run_with(inputs, &engine.controls())?;
    // So that which code serves the next run does not depend on timing.
    model.wait_for_specialization();
    Ok(outputs)
}

fn compare(model: &Model, outputs: &Outputs, expected: &Path, tolerance: &Tolerance) -> Result<()> {
    npz::read(expected, model.outputs())?.iter().try_for_each(|(name, want)| {
        let got = outputs.get(name).context("is missing");
        got.and_then(|got| tolerance.compare(got, want)).with_context(|| format!("output {name:?}"))
    })
}

/// The message must hold one of `words`, elsewhere than in the name of the case's folder.
fn judge_refusal(error: &anyhow::Error, folder: &Path, words: &[String]) -> Result<()> {
    let message = format!("{error:#}").replace(&folder.display().to_string(), "");
    if error.downcast_ref::<tenon::Error>().is_some_and(|error| error.kind() == ErrorKind::Internal) {
        bail!(message);
    }
    let names_cause = words.iter().any(|word| message.to_lowercase().contains(&word.to_lowercase()));
    ensure!(names_cause, "the refusal holds none of {words:?}: {message}");
    Ok(())
}

fn strings(json: &Json) -> Vec<String> {
    json.as_array().into_iter().flatten().filter_map(Json::as_str).map(str::to_owned).collect()
}
