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
use crate::config::Shapes;
use crate::infer::infer;
use crate::protocol::Datatype;
use crate::refusal::Refusal;
use crate::repository::Served;

pub fn router(server: Server) -> Router {
    // Every model is loaded before the server listens, and it stops listening when it drains: to
    // answer is to be ready.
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

/// The version of a model that a request's path names or, if it names none, all that are served,
/// oldest first.
pub struct Chosen(Vec<Arc<Served>>);

impl Chosen {
    /// The one that answers.
    pub fn newest(&self) -> &Arc<Served> {
        self.0.last().expect("a model is served in at least one version")
    }
}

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
        server
            .models
            .get(&choice.name, choice.version.as_deref())
            .map(|versions| Self(versions.to_vec()))
    }
}

async fn server_metadata() -> Json<Value> {
    Json(
        json!({"name": "tenon", "version": env!("CARGO_PKG_VERSION"), "extensions": ["binary_tensor_data"]}),
    )
}

async fn model_ready(chosen: Chosen) -> Json<Value> {
    Json(json!({"name": chosen.newest().name, "ready": true}))
}

/// The protocol lists the inputs that are required, so those with defaults are left out.
async fn model_metadata(chosen: Chosen) -> Json<Value> {
    let served = chosen.newest();
    let Served { name, model, config, .. } = &**served;
    let versions: Vec<_> = chosen.0.iter().map(|served| &served.version).collect();
    let inputs: Vec<_> = served
        .required_inputs()
        .map(|port| describe(port, config.inputs.get(port.name())))
        .collect();
    let outputs: Vec<_> = model
        .outputs()
        .iter()
        .map(|port| describe(port, config.outputs.get(port.name())))
        .collect();
    Json(
        json!({"name": name, "versions": versions, "platform": "tenon", "inputs": inputs, "outputs": outputs}),
    )
}

fn describe(port: &Port, configured: Option<&Shapes>) -> Value {
    let datatype = Datatype::of_port(port).map_or("UNKNOWN", |datatype| datatype.name);
    let extents = match configured {
        Some(shapes) if shapes.is_reshaped() => shapes.for_clients.clone(),
        // The protocol has no way to say that a rank is unknown. One variable extent is the
        // nearest.
        _ => port.shape().unwrap_or_else(|| vec![None]),
    };
    let shape: Vec<_> =
        extents.iter().map(|extent| extent.map_or(json!(-1), Value::from)).collect();
    json!({"name": port.name(), "datatype": datatype, "shape": shape})
}

async fn metrics(State(server): State<Arc<Server>>) -> Result<impl IntoResponse, Refusal> {
    let text = server.metrics.render(&server.queue);
    let text =
        text.map_err(|error| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
}

async fn no_route(uri: Uri) -> Refusal {
    Refusal::new(StatusCode::NOT_FOUND, format!("there is no route {}", uri.path()))
}

async fn wrong_method(method: Method, uri: Uri) -> Refusal {
    Refusal::new(StatusCode::METHOD_NOT_ALLOWED, format!("{} does not take {method}", uri.path()))
}
