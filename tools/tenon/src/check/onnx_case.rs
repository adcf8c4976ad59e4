//! A case in ONNX's layout: a model, and folders `test_data_set_N` of `input_K.pb` and
//! `output_K.pb`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value as Json;
use tenon::{List, Model, Port, Tensor, Value};
use tenon_ir::{Dense, ElementType, ListType, Type};
use tenon_onnx::Datum;

use super::compare::Tolerance;
use super::{labels, read_json};
use crate::flags::{EngineFlags, ModelFlags};

pub fn check(folder: &Path, engine: &EngineFlags) -> Result<()> {
    let settings = folder.join("data.json");
    let settings = if settings.exists() { read_json(&settings)? } else { Json::Null };
    let tolerance = Tolerance::from_json(&settings)?;
    let stem = labels(folder, "", ".onnx")?.into_iter().min_by_key(|stem| stem != "model");
    let path = folder.join(stem.context("there is no .onnx file")? + ".onnx");
    let model = engine.load(&ModelFlags { path, fetch: Vec::new(), signature: None })?;
    labels(folder, "test_data_set_", "")?.iter().try_for_each(|run| {
        let data = folder.join(format!("test_data_set_{run}"));
        check_run(&model, &data, engine, &tolerance).with_context(|| format!("run {run}"))
    })
}

fn check_run(
    model: &Model,
    data: &Path,
    engine: &EngineFlags,
    tolerance: &Tolerance,
) -> Result<()> {
    let ports = model.positional_inputs(labels(data, "input_", ".pb")?.len())?;
    let input = |(position, port): (usize, &Port)| {
        Ok((port.name().to_owned(), read(&data.join(format!("input_{position}.pb")), port.ty())?))
    };
    let inputs = ports.into_iter().enumerate().map(input).collect::<Result<Vec<_>>>()?;
    let outputs = super::run(model, inputs, engine)?;
    let found = outputs.iter().len();
    let expected = labels(data, "output_", ".pb")?.len();
    ensure!(found == expected, "the model has {found} outputs, not {expected}");
    outputs.iter().enumerate().try_for_each(|(position, (name, got))| {
        let want = read(&data.join(format!("output_{position}.pb")), &kind_of(got))?;
        tolerance.compare(got, &want).with_context(|| format!("output {name:?}"))
    })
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
    Ok(Tensor::from_shared(dense.element(), &shape, dense.bytes().clone())?)
}
