//! The routes of the Open Inference Protocol and of Triton's extensions, under `/v2`.

mod json;
mod json_data;
mod request;
mod response;

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::{Choice, Incoming, describe};
use crate::refusal::Refusal;
use crate::request::SHORT_TEXT_BYTES;
use crate::served::Served;
use crate::{Server, infer, wire};
use request::{Framing, Payload};

/// The header that tells where a body's JSON ends and its binary tensors begin.
const JSON_LENGTH: &str = "inference-header-content-length";

type Shared = State<Arc<Server>>;

pub fn routes() -> Router<Arc<Server>> {
    // Every model has been tried before the server listens, and it stops listening when it drains:
    // to answer is to be ready.
    let mut router = Router::new()
        .route("/v2", get(Json(describe::server())))
        .route("/v2/", get(Json(describe::server())))
        .route("/v2/health/live", get(Json(json!({"live": true}))))
        .route("/v2/health/ready", get(Json(json!({"ready": true}))))
        .route("/v2/repository/index", post(index))
        .route("/v2/repository/models/{name}/load", post(load))
        .route("/v2/repository/models/{name}/unload", post(unload));
    for model in ["/v2/models/{name}", "/v2/models/{name}/versions/{version}"] {
        router = router
            .route(model, get(metadata))
            .route(&format!("{model}/ready"), get(ready))
            .route(&format!("{model}/config"), get(config))
            .route(&format!("{model}/stats"), get(statistics))
            .route(&format!("{model}/infer"), post(inference));
    }
    router
}

async fn inference(
    State(server): Shared,
    choice: Result<Choice, Refusal>,
    incoming: Incoming,
) -> Result<Response, Refusal> {
    let Choice { name, version } = choice?;
    let served = server.models.get(&name, version.as_deref())?;
    let record = server.metrics.begin(&served, incoming.arrival);
    let outcome = answer(&server, served.clone(), version.is_some(), incoming).await;
    record.end(&outcome);
    outcome
}

async fn answer(
    server: &Arc<Server>,
    served: Arc<Served>,
    names_version: bool,
    incoming: Incoming,
) -> Result<Response, Refusal> {
    let Incoming { arrival, deadline, .. } = incoming;
    let framing = Framing::of(&incoming.headers)?;
    server.queue.check_room()?;
    let body = incoming.body(server, framing.start_of_binary()).await?;
    let payload = Payload::new(framing, body, arrival)?;
    Ok(response::of(infer::infer(server, served, names_version, payload, deadline).await?))
}

async fn metadata(State(server): Shared, choice: Choice) -> Result<Response, Refusal> {
    match server.models.versions(&choice.name, choice.version.as_deref()) {
        // Triton has the statistics of all models where a model of that name would be.
        Err(_) if choice.name == "stats" && choice.version.is_none() => {
            Ok(Json(describe::statistics(&server.models.all_served())).into_response())
        }
        versions => Ok(Json(describe::metadata(&versions?)?).into_response()),
    }
}

async fn ready(State(server): Shared, choice: Choice) -> Result<Json<Value>, Refusal> {
    let served = server.models.get(&choice.name, choice.version.as_deref())?;
    Ok(Json(json!({"name": served.name, "ready": true})))
}

async fn config(State(server): Shared, choice: Choice) -> Result<Json<wire::ModelConfig>, Refusal> {
    let served = server.models.get(&choice.name, choice.version.as_deref())?;
    describe::config(&served).map(Json)
}

async fn statistics(
    State(server): Shared,
    choice: Choice,
) -> Result<Json<wire::StatisticsResponse>, Refusal> {
    let versions = server.models.versions(&choice.name, choice.version.as_deref())?;
    Ok(Json(describe::statistics(&versions)))
}

/// The body of a call to the repository.
#[derive(Default, Deserialize)]
struct RepositoryCall {
    ready: Option<bool>,
    parameters: Option<BTreeMap<String, IgnoredAny>>,
}

async fn index(
    State(server): Shared,
    incoming: Incoming,
) -> Result<Json<Vec<wire::IndexEntry>>, Refusal> {
    let deadline = incoming.deadline;
    let call: RepositoryCall = optional_json(&server, incoming).await?;
    describe::index(&server, call.ready == Some(true), deadline).await.map(Json)
}

async fn load(State(server): Shared, choice: Choice, incoming: Incoming) -> Result<(), Refusal> {
    let deadline = incoming.deadline;
    let call: RepositoryCall = optional_json(&server, incoming).await?;
    let keys: Vec<_> = call.parameters.into_iter().flat_map(BTreeMap::into_keys).collect();
    server.rollouts.load(&choice.name, &keys, deadline).await
}

/// Its one parameter is about ensembles, which Tenon does not have.
async fn unload(State(server): Shared, choice: Choice, incoming: Incoming) -> Result<(), Refusal> {
    let deadline = incoming.deadline;
    incoming.body(&server, 0).await?;
    server.rollouts.unload(&choice.name, deadline).await
}

async fn optional_json<T: DeserializeOwned + Default>(
    server: &Server,
    incoming: Incoming,
) -> Result<T, Refusal> {
    let body = incoming.body(server, 0).await?;
    if body.len() > SHORT_TEXT_BYTES {
        let message =
            format!("this call takes at most {SHORT_TEXT_BYTES} bytes, and no model's files");
        return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message));
    }
    if body.trim_ascii().is_empty() {
        return Ok(T::default());
    }
    serde_json::from_slice(&body)
        .map_err(|error| Refusal::bad_request(format!("the body is malformed: {error}")))
}
