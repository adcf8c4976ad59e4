//! A case in ONNX's layout: a model, and folders `test_data_set_N` of `input_K.pb` and
//! `output_K.pb`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value as Json;
use tenon::{List, Model, Tensor, Value};
use tenon_ir::{Dense, ElementType, ListType, Type};
use tenon_onnx::Datum;

use super::{Runner, labels, read_json};
use crate::Tolerance;

pub fn is_case(folder: &Path) -> bool {
    folder.join("test_data_set_0").is_dir()
}

pub fn check(folder: &Path, runner: &Runner) -> Result<()> {
    let settings = folder.join("data.json");
    let settings = if settings.exists() { read_json(&settings)? } else { Json::Null };
    let tolerance = Tolerance::from_json(&settings)?;

    // Of several models, the one that is called `model` is meant.
    let stem = labels(folder, "", ".onnx")?.into_iter().min_by_key(|stem| stem != "model");
    let path = folder.join(stem.context("there is no .onnx file")? + ".onnx");
    let model = runner.options.load(path)?;
    for run in labels(folder, "test_data_set_", "")? {
        let data = folder.join(format!("test_data_set_{run}"));
        check_run(&model, &data, runner, &tolerance).with_context(|| format!("run {run}"))?;
    }
    Ok(())
}

fn check_run(model: &Model, data: &Path, runner: &Runner, tolerance: &Tolerance) -> Result<()> {
    let ports = model.positional_inputs(labels(data, "input_", ".pb")?.len())?;
    let mut inputs = Vec::new();
    for (position, port) in ports.into_iter().enumerate() {
        let value = read(&data.join(format!("input_{position}.pb")), port.ty())?;
        inputs.push((port.name().to_owned(), value));
    }

    let outputs = runner.run(model, inputs)?;
    let found = outputs.iter().len();
    let expected = labels(data, "output_", ".pb")?.len();
    ensure!(found == expected, "the model has {found} outputs, not {expected}");
    for (position, (name, got)) in outputs.iter().enumerate() {
        let want = read(&data.join(format!("output_{position}.pb")), &kind_of(got))?;
        tolerance.compare(got, &want).with_context(|| format!("output {name:?}"))?;
    }
    Ok(())
}

/// A file does not say which kind of message it holds.
fn kind_of(value: &Value) -> Type {
    match value {
        Value::List(_) => Type::List(ListType::Unwritten(None)),
        Value::Optional(inner) => {
            Type::Optional(inner.as_deref().map_or(Type::Any, kind_of).into())
        }
        _ => Type::scalar(ElementType::F32),
    }
}

fn read(path: &Path, ty: &Type) -> Result<Value<'static>> {
    let read = || {
        to_value(tenon_onnx::read_datum(fs::read(path)?.into(), ty).map_err(anyhow::Error::msg)?)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

fn to_value(datum: Datum) -> Result<Value<'static>> {
    Ok(match datum {
        Datum::Tensor(dense) => to_tensor(&dense)?.into(),
        Datum::Sequence(items) => items.iter().map(to_tensor).collect::<Result<List>>()?.into(),
        Datum::Optional(inner) => {
            Value::Optional(inner.map(|inner| to_value(*inner).map(Box::new)).transpose()?)
        }
    })
}

fn to_tensor(dense: &Dense) -> Result<Tensor<'static>> {
    let shape: Vec<_> = dense.shape().iter().map(|&extent| extent as usize).collect();
    Ok(Tensor::from_shared(dense.element(), &shape, dense.expanded().map_err(anyhow::Error::msg)?)?
        .with_string_pool(dense.string_pool()))
}
