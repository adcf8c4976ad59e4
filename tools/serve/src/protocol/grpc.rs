//! The Open Inference Protocol over gRPC, with Triton's extensions and the standard health service.
//!
//! tonic serves every method but inference. Its codec allocates on the word of a message's length,
//! decodes on the thread that serves the connection, and copies the response. So an inference is
//! framed here, and takes the same way as one over HTTP.

mod control;
mod fields;
mod framing;
mod request;
mod response;
mod stream;

use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::Response;
use futures_util::stream::iter;
use tokio::time::Instant;
use tonic::Status;
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

use crate::connection::Connection;
use crate::progress::Phase;
use crate::refusal::Refusal;
use crate::request::Answer;
use crate::{Server, infer};
use framing::{Reader, Reply};
use request::InferRequest;

const SERVICE: &str = "inference.GRPCInferenceService";

#[derive(Clone)]
pub struct GrpcService {
    server: Arc<Server>,
    health: HealthReporter,
}

impl GrpcService {
    pub fn new(server: Arc<Server>) -> Self {
        Self { server, health: HealthReporter::new() }
    }

    pub async fn report_health(&self, is_serving: bool) {
        let status = if is_serving { ServingStatus::Serving } else { ServingStatus::NotServing };
        // The empty name stands for the whole server.
        for service in ["", SERVICE] {
            self.health.set_service_status(service, status).await;
        }
    }

    pub async fn call(self, connection: Arc<Connection>, request: Request) -> Response {
        let outcome = match method(&request) {
            Some("ModelInfer") => self.infer(&connection, request).await,
            Some("ModelStreamInfer") => stream::open(self.server, connection, request),
            _ => control::call(&self, &connection, request).await,
        };
        outcome.unwrap_or_else(|refusal| Status::from(refusal).into_http::<Body>())
    }

    async fn infer(
        &self,
        connection: &Arc<Connection>,
        request: Request,
    ) -> Result<Response, Refusal> {
        let server = &self.server;
        let call = connection.begin_call(Phase::Working);
        let arrival = call.progress.arrival();
        let mut reader = Reader::new(request)?;
        let deadline = reader.deadline(server, arrival);
        let message = reader.message(server, &call.progress, deadline).await?;
        let request = InferRequest::new(message, arrival, false)?;
        let Answer(parts) = answer(server, request, deadline).await?;
        Ok(framing::response(iter([Reply::Message(parts, call), Reply::End(Status::ok(""))])))
    }
}

/// The method of the inference service that a request calls, if it calls one.
fn method(request: &Request) -> Option<&str> {
    request.uri().path().strip_prefix('/')?.strip_prefix(SERVICE)?.strip_prefix('/')
}

async fn answer(
    server: &Arc<Server>,
    request: InferRequest,
    deadline: Instant,
) -> Result<Answer, Refusal> {
    let served = request.served(server)?;
    let record = server.metrics.begin(&served, request.arrival);
    let names_version = request.names_version();
    let outcome = infer::infer(server, served.clone(), names_version, request, deadline).await;
    record.end(&outcome);
    outcome
}

/// Protobuf does not tell an empty string from none.
fn non_empty(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

fn unimplemented(what: &str) -> Refusal {
    Refusal::new(StatusCode::NOT_IMPLEMENTED, format!("{what} is not supported"))
}
