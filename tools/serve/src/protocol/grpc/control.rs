//! The methods other than inference, which tonic decodes and encodes.
//!
//! Their requests are small, and take no memory from the pools: a server that is out of that is
//! still alive.

use std::sync::Arc;

use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::Response;
use http_body_util::BodyExt;
use tokio::time::Instant;
use tonic::Status;
use tonic::codec::CompressionEncoding::{Deflate, Gzip};
use tonic::server::Grpc;
use tonic_health::pb::health_server::{self, HealthServer};
use tonic_health::server::HealthService;
use tonic_prost::ProstCodec;
use tower::{ServiceExt, service_fn};

use super::{GrpcService, framing, non_empty};
use crate::connection::Connection;
use crate::progress::Phase;
use crate::protocol::describe;
use crate::refusal::Refusal;
use crate::wire::{self, LoadRequest, ModelChoice, Nothing, Verdict};
use crate::{Server, upload};

const MAX_REQUEST_BYTES: usize = 2 << 10;

pub async fn call(
    service: &GrpcService,
    connection: &Arc<Connection>,
    request: Request,
) -> Result<Response, Refusal> {
    let server = &service.server;
    let call = connection.begin_call(Phase::Working);
    let deadline = call.progress.arrival() + server.timeout;
    let (head, body) = request.into_parts();
    let read = async {
        to_bytes(body, MAX_REQUEST_BYTES).await.map_err(|_| {
            let message = format!("this method takes at most {MAX_REQUEST_BYTES} bytes");
            Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message)
        })
    };
    let body = upload::receive(&call.progress, deadline, read).await?;
    let request = Request::from_parts(head, Body::from(body));

    let path = request.uri().path();
    let is_health = path.split('/').nth(1) == Some(health_server::SERVICE_NAME);
    // Watching lasts for as long as the client likes.
    let phase = if is_health && path.ends_with("/Watch") { Phase::Idle } else { Phase::Sending };
    let response = if is_health {
        let health = HealthServer::new(HealthService::from_health_reporter(service.health.clone()))
            .accept_compressed(Gzip)
            .accept_compressed(Deflate)
            .max_decoding_message_size(MAX_REQUEST_BYTES);
        let Ok(response) = health.oneshot(request).await;
        response.map(Body::new)
    } else {
        dispatch(server, request, deadline).await?
    };
    call.progress.enter(phase);
    Ok(response.map(|body| {
        Body::new(body.map_frame(move |it| it.map_data(|data| framing::holding(data, &call))))
    }))
}

async fn dispatch(
    server: &Server,
    request: Request,
    deadline: Instant,
) -> Result<Response, Refusal> {
    let models = &server.models;
    let get = |it: &ModelChoice| models.get(&it.name, non_empty(&it.version));
    let versions = |it: &ModelChoice| models.versions(&it.name, non_empty(&it.version));
    Ok(match super::method(&request) {
        // As over HTTP, to answer is to be ready.
        Some("ServerLive" | "ServerReady") => {
            unary(request, |_: Nothing| async { Ok(Verdict { holds: true }) }).await
        }
        Some("ServerMetadata") => {
            unary(request, |_: Nothing| async { Ok(describe::server()) }).await
        }
        Some("ModelReady") => {
            unary(request, |choice| async move { Ok(Verdict { holds: get(&choice).is_ok() }) })
                .await
        }
        Some("ModelMetadata") => {
            unary(request, |choice| async move { describe::metadata(&versions(&choice)?) }).await
        }
        Some("ModelConfig") => {
            let config = |choice| async move {
                Ok(wire::ConfigResponse { config: Some(describe::config(&*get(&choice)?)?) })
            };
            unary(request, config).await
        }
        Some("ModelStatistics") => {
            let statistics = |choice: ModelChoice| async move {
                let all = choice.name.is_empty();
                Ok(describe::statistics(&if all {
                    models.all_served()
                } else {
                    versions(&choice)?
                }))
            };
            unary(request, statistics).await
        }
        Some("RepositoryIndex") => {
            let index = |asked: wire::IndexRequest| async move {
                let models = describe::index(server, asked.only_ready, deadline).await?;
                Ok(wire::IndexResponse { models })
            };
            unary(request, index).await
        }
        Some("RepositoryModelLoad") => {
            let load = |asked: LoadRequest| async move {
                let keys: Vec<_> = asked.parameters.into_iter().map(|it| it.key).collect();
                server.rollouts.load(&asked.model_name, &keys, deadline).await.map(|()| Nothing {})
            };
            unary(request, load).await
        }
        Some("RepositoryModelUnload") => {
            let unload = |asked: LoadRequest| async move {
                server.rollouts.unload(&asked.model_name, deadline).await.map(|()| Nothing {})
            };
            unary(request, unload).await
        }
        _ => return Err(super::unimplemented(request.uri().path())),
    })
}

async fn unary<Asked, Answer, Work>(request: Request, method: impl Fn(Asked) -> Work) -> Response
where
    Asked: prost::Message + Default + 'static,
    Answer: prost::Message + 'static,
    Work: Future<Output = Result<Answer, Refusal>>,
{
    let service = service_fn(move |request: tonic::Request<Asked>| {
        let work = method(request.into_inner());
        async { work.await.map(tonic::Response::new).map_err(Status::from) }
    });
    let mut grpc = Grpc::new(ProstCodec::<Answer, Asked>::default())
        .accept_compressed(Gzip)
        .accept_compressed(Deflate)
        .max_decoding_message_size(MAX_REQUEST_BYTES);
    grpc.unary(service, request).await.map(Body::new)
}
