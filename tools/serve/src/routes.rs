//! The protocol's routes, and the answers of all but inference.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Path, State};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, Uri, header};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use tenon::Port;

use crate::Server;
use crate::infer::infer;
use crate::protocol::Datatype;
use crate::refusal::Refusal;
use crate::repository::Served;

pub fn router(server: Server) -> Router {
    // Every model is loaded before the server listens, and it stops listening when it drains: to answer is to be ready.
    let mut router = Router::new()
        .route("/v2", get(server_metadata))
        .route("/v2/", get(server_metadata))
        .route("/v2/health/live", get(Json(json!({"live": true}))))
        .route("/v2/health/ready", get(Json(json!({"ready": true}))))
        .route("/metrics", get(metrics));
    for model in ["/v2/models/{name}", "/v2/models/{name}/versions/{version}"] {
        router = router
            .route(model, get(model_metadata))
            .route(&format!("{model}/ready"), get(model_ready))
            .route(&format!("{model}/infer"), post(infer));
    }
    router.fallback(no_route).method_not_allowed_fallback(wrong_method).with_state(server.into())
}

/// The model that a request's path names.
pub struct Chosen(pub Arc<Served>);

impl FromRequestParts<Arc<Server>> for Chosen {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, server: &Arc<Server>) -> Result<Self, Refusal> {
        #[derive(Deserialize)]
        struct Choice {
            name: String,
            version: Option<String>,
        }
        let choice = Path::<Choice>::from_request_parts(parts, server).await;
        let choice = choice.map_err(|rejection| Refusal::bad_request(rejection.body_text()))?;
        server.models.get(&choice.name, choice.version.as_deref()).map(Self)
    }
}

async fn server_metadata() -> Json<Value> {
    Json(json!({"name": "tenon", "version": env!("CARGO_PKG_VERSION"), "extensions": ["binary_tensor_data"]}))
}

async fn model_ready(Chosen(served): Chosen) -> Json<Value> {
    Json(json!({"name": served.name, "ready": true}))
}

/// The protocol lists the inputs that are required, so those with defaults are left out.
async fn model_metadata(Chosen(served): Chosen) -> Json<Value> {
    let inputs: Vec<_> = served.model.inputs().iter().filter(|port| !port.is_optional()).map(describe).collect();
    let outputs: Vec<_> = served.model.outputs().iter().map(describe).collect();
    let Served { name, version, .. } = &*served;
    Json(json!({"name": name, "versions": [version], "platform": "tenon", "inputs": inputs, "outputs": outputs}))
}

/// The protocol has no way to say that a rank is unknown. One variable extent is the nearest.
fn describe(port: &Port) -> Value {
    let datatype = port.element_type().filter(|_| !port.is_list()).and_then(Datatype::of);
    let extents = port.shape().unwrap_or_else(|| vec![None]);
    let shape: Vec<_> = extents.iter().map(|extent| extent.map_or(json!(-1), Value::from)).collect();
    json!({"name": port.name(), "datatype": datatype.map_or("UNKNOWN", |datatype| datatype.name), "shape": shape})
}

async fn metrics(State(server): State<Arc<Server>>) -> Result<impl IntoResponse, Refusal> {
    let text = server.metrics.render(&server.queue);
    let text = text.map_err(|error| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
}

async fn no_route(uri: Uri) -> Refusal {
    Refusal::new(StatusCode::NOT_FOUND, format!("there is no route {}", uri.path()))
}

async fn wrong_method(method: Method, uri: Uri) -> Refusal {
    Refusal::new(StatusCode::METHOD_NOT_ALLOWED, format!("{} does not take {method}", uri.path()))
}
