//! One inference request, from its arrival to its answer.
//!
//! A client that hangs up makes the HTTP server drop the future, and that cancels the run.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use tenon::{CancelHandle, Controls};
use tokio::time::{Instant, timeout_at};

use crate::Server;
use crate::protocol::{self, Inference};
use crate::refusal::Refusal;
use crate::repository::Served;
use crate::routes::Chosen;
use crate::upload::Upload;

struct CancelOnDrop(CancelHandle);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

pub async fn infer(State(server): State<Arc<Server>>, chosen: Result<Chosen, Refusal>, request: Request) -> Response {
    let arrival = Instant::now();
    let (head, body) = request.into_parts();
    let upload = Upload::new(body, arrival + server.flags.timeout);
    let Chosen(served) = match chosen {
        Ok(chosen) => chosen,
        Err(refusal) => return refusal.into_response(),
    };
    let record = server.metrics.begin(&served.name);
    let response = answer(&server, served.clone(), head.headers, upload, arrival).await.into_response();
    record.end(response.status());
    response
}

async fn answer(
    server: &Server,
    served: Arc<Served>,
    headers: HeaderMap,
    upload: Upload,
    arrival: Instant,
) -> Result<Response, Refusal> {
    let place = server.queue.enter()?;
    let body = upload.read(server.flags.body_limit).await?;
    let model = served.model.clone();
    let inference = place.prepare(move || Inference::decode(&headers, &body, model.outputs())).await?;

    let timeout = inference.timeout.map_or(server.flags.timeout, |asked| asked.min(server.flags.timeout));
    let (deadline, memory_limit, cancel) = (arrival + timeout, server.flags.memory_limit, CancelHandle::new());
    let controls = Controls::new().deadline(deadline.into()).memory_limit(memory_limit).cancel_handle(cancel.clone());
    let _cancel = CancelOnDrop(cancel);
    let run = place.run(move || {
        let outputs = served.model.run_with(inference.inputs, &controls)?;
        protocol::encode(&served, &inference.wanted, &outputs, memory_limit)
    });
    // The run heeds the deadline itself, but waiting and compiling do not.
    let late = |_| Refusal::new(StatusCode::GATEWAY_TIMEOUT, "the request passed its deadline");
    timeout_at(deadline, run).await.map_err(late)?
}
