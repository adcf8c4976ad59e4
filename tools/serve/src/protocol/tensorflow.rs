//! The routes of TensorFlow Serving's REST API, under `/v1`: predict, status and metadata.

mod cursor;
mod request;
mod response;

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde_json::{Map, Value, json};
use tenon::{ElementType, Port};

use super::describe::{TensorType, signed};
use super::{Choice, Incoming};
use crate::config::Shapes;
use crate::refusal::Refusal;
use crate::request::Answer;
use crate::served::{Served, Signature};
use crate::{Server, infer};
use request::Prediction;

type Shared = State<Arc<Server>>;

pub fn routes() -> Router<Arc<Server>> {
    let mut router = Router::new();
    for model in ["/v1/models/{name}", "/v1/models/{name}/versions/{version}"] {
        router = router
            .route(model, get(status).post(predict))
            .route(&format!("{model}/metadata"), get(metadata));
    }
    router
}

async fn predict(
    State(server): Shared,
    choice: Result<Choice, Refusal>,
    incoming: Incoming,
) -> Result<Response, Refusal> {
    let Choice { name, version } = without_verb(choice?)?;
    let served = server.models.get(&name, version.as_deref())?;
    let record = server.metrics.begin(&served, incoming.arrival);
    let outcome = answer(&server, served.clone(), version.is_some(), incoming).await;
    record.end(&outcome);
    let json = outcome?.0.pop().expect("the response is one text");
    Ok(([(header::CONTENT_TYPE, "application/json")], json).into_response())
}

/// The verb ends the last segment of the path, as in `NAME:predict`.
fn without_verb(mut choice: Choice) -> Result<Choice, Refusal> {
    let last = choice.version.as_mut().unwrap_or(&mut choice.name);
    match last.rsplit_once(':') {
        Some((rest, "predict")) => {
            last.truncate(rest.len());
            Ok(choice)
        }
        Some((_, verb @ ("classify" | "regress"))) => {
            let message = format!(":{verb} is not supported; send tf.Examples to :predict as b64");
            Err(Refusal::new(StatusCode::NOT_IMPLEMENTED, message))
        }
        _ => Err(Refusal::not_found("the path must end in :predict")),
    }
}

async fn answer(
    server: &Arc<Server>,
    served: Arc<Served>,
    names_version: bool,
    incoming: Incoming,
) -> Result<Answer, Refusal> {
    let deadline = incoming.deadline;
    server.queue.check_room()?;
    let body = incoming.body(server, 0).await?;
    infer::infer(server, served, names_version, Prediction { body }, deadline).await
}

/// The highest version first. One that has failed to load has ended, with the reason.
async fn status(State(server): Shared, choice: Choice) -> Result<Json<Value>, Refusal> {
    let entry = server.models.entry(&choice.name)?;
    let mut states = BTreeMap::new();
    for failure in &entry.failures {
        states
            .extend(failure.version.map(|version| (version, ("END", "UNKNOWN", &*failure.reason))));
    }
    states.extend(entry.versions.keys().map(|&version| (version, ("AVAILABLE", "OK", ""))));
    if let Some(chosen) = &choice.version {
        states.retain(|&version, _| chosen.parse() == Ok(version));
    }
    if states.is_empty() {
        // It says why there is nothing.
        server.models.get(&choice.name, choice.version.as_deref())?;
    }
    let describe = |(version, (state, code, message)): (u64, _)| {
        let status = json!({"error_code": code, "error_message": message});
        json!({"version": version.to_string(), "state": state, "status": status})
    };
    let states: Vec<_> = states.into_iter().rev().map(describe).collect();
    Ok(Json(json!({"model_version_status": states})))
}

async fn metadata(State(server): Shared, choice: Choice) -> Result<Json<Value>, Refusal> {
    let served = server.models.get(&choice.name, choice.version.as_deref())?;
    let signatures: Map<_, _> = served
        .signatures
        .iter()
        .filter_map(|(key, it)| Some((key.clone(), describe_signature(it.as_ref().ok()?))))
        .collect();
    let version = served.version.to_string();
    Ok(Json(json!({
        "model_spec": {"name": served.name, "signature_name": "", "version": version},
        "metadata": {"signature_def": {"signature_def": signatures}},
    })))
}

fn describe_signature(signature: &Signature) -> Value {
    let config = &signature.config;
    let inputs: Map<_, _> =
        signature.inputs().map(|it| describe_port(it, &config.inputs)).collect();
    let outputs: Map<_, _> =
        signature.outputs().map(|it| describe_port(it, &config.outputs)).collect();
    json!({"inputs": inputs, "outputs": outputs, "method_name": "tensorflow/serving/predict"})
}

fn describe_port(port: &Port, configured: &BTreeMap<String, Shapes>) -> (String, Value) {
    let TensorType { datatype, extents } = TensorType::of(port, configured.get(port.name()));
    let dtype = datatype.map_or("INVALID", |datatype| match datatype.element {
        ElementType::F16 => "HALF",
        ElementType::BF16 => "BFLOAT16",
        ElementType::F32 => "FLOAT",
        ElementType::F64 => "DOUBLE",
        ElementType::Str => "STRING",
        _ => datatype.name,
    });
    // Protobuf's JSON has 64-bit integers as strings.
    let sizes = extents.as_deref().map(signed).into_iter().flatten();
    let dim: Vec<_> = sizes.map(|size| json!({"size": size.to_string(), "name": ""})).collect();
    let shape = json!({"dim": dim, "unknown_rank": extents.is_none()});
    let info = json!({"dtype": format!("DT_{dtype}"), "tensor_shape": shape, "name": port.name()});
    (port.name().to_owned(), info)
}
