//! The protocols. Each turns its requests into a [`Message`](crate::request::Message), and spells
//! what `describe` says of the models.
//!
//! No value is coerced, and nothing is allocated on the word of a shape: memory follows the bytes
//! that were sent.

mod describe;
mod grpc;
mod http;
mod tensorflow;
mod text;

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Path, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::IntoResponse;
use axum::routing::get;
use serde::Deserialize;
use tokio::time::Instant;

use crate::Server;
use crate::compression::Compression;
use crate::progress::Progress;
use crate::refusal::Refusal;
use crate::upload::Upload;

pub use grpc::GrpcService;

/// All the routes of the HTTP port.
pub fn router(server: Arc<Server>) -> Router {
    let routes = http::routes().merge(tensorflow::routes()).route("/metrics", get(metrics));
    routes.fallback(no_route).method_not_allowed_fallback(wrong_method).with_state(server)
}

/// The model and version in a path.
#[derive(Deserialize)]
struct Choice {
    name: String,
    version: Option<String>,
}

/// An HTTP request whose body has yet to arrive.
struct Incoming {
    headers: HeaderMap,
    upload: Upload,
    arrival: Instant,
    deadline: Instant,
}

impl<S: Send + Sync> FromRequestParts<S> for Choice {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        let path = Path::from_request_parts(parts, state).await;
        Ok(path.map_err(|rejection| Refusal::bad_request(rejection.body_text()))?.0)
    }
}

impl FromRequest<Arc<Server>> for Incoming {
    type Rejection = std::convert::Infallible;

    async fn from_request(request: Request, server: &Arc<Server>) -> Result<Self, Self::Rejection> {
        let (mut head, body) = request.into_parts();
        let progress: Arc<Progress> = head.extensions.remove().expect("the listener has added it");
        let arrival = progress.arrival();
        let deadline = arrival + server.timeout;
        let upload = Upload::new(body, progress, deadline);
        Ok(Self { headers: head.headers, upload, arrival, deadline })
    }
}

impl Incoming {
    /// The body, inflated. Its byte at the offset `aligned` has an address that suits any element.
    async fn body(self, server: &Server, aligned: usize) -> Result<Bytes, Refusal> {
        let compression = Compression::named(self.headers.get(header::CONTENT_ENCODING))?;
        let progress = self.upload.progress.clone();
        let sent = self.upload.read(server, aligned).await?;
        match compression {
            Some(it) => it.inflate(server, sent, aligned, &progress, self.deadline).await,
            None => Ok(sent),
        }
    }
}

fn no_classification() -> Refusal {
    Refusal::bad_request("the classification extension is not supported")
}

fn no_shared_memory() -> Refusal {
    Refusal::bad_request("shared memory is not supported")
}

async fn metrics(State(server): State<Arc<Server>>) -> Result<impl IntoResponse, Refusal> {
    let text = server.metrics.render(&server).map_err(|it| Refusal::internal(it.to_string()))?;
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
}

/// Here and below, `Incoming` sees to a body that nobody reads.
async fn no_route(uri: Uri, _: Incoming) -> Refusal {
    Refusal::not_found(format!("there is no route {}", uri.path()))
}

async fn wrong_method(method: Method, uri: Uri, _: Incoming) -> Refusal {
    Refusal::new(StatusCode::METHOD_NOT_ALLOWED, format!("{} does not take {method}", uri.path()))
}
