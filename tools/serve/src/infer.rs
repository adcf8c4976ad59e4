//! One inference request, from its arrival to its answer.
//!
//! A client that hangs up makes the HTTP server drop the future, and that cancels whatever is being
//! done for it.

use std::sync::Arc;

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use tenon::{CancelHandle, Outputs};
use tokio::time::Instant;

use crate::Server;
use crate::allowance::Allowance;
use crate::connection::Connection;
use crate::protocol::{self, Framing, Inference, Payload};
use crate::queue::{Place, Worker};
use crate::refusal::Refusal;
use crate::repository::Served;
use crate::routes::Chosen;
use crate::upload::Upload;

/// JSON up to this size is searched for its timeout on the thread that serves the connection.
const SHORT_JSON_BYTES: usize = 16 << 10;

struct CancelOnDrop(CancelHandle);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

pub async fn infer(
    State(server): State<Arc<Server>>,
    Extension(connection): Extension<Arc<Connection>>,
    chosen: Result<Chosen, Refusal>,
    request: Request,
) -> Response {
    let arrival = connection.arrival();
    let (head, body) = request.into_parts();
    let upload = Upload::new(body, connection, arrival + server.timeout);
    let served = match chosen {
        Ok(chosen) => chosen.newest().clone(),
        Err(refusal) => return refusal.into_response(),
    };
    let record = server.metrics.begin(&served.name, arrival);
    let response =
        answer(&server, served.clone(), &head.headers, upload, arrival).await.into_response();
    record.end(response.status());
    response
}

async fn answer(
    server: &Server,
    served: Arc<Served>,
    headers: &HeaderMap,
    upload: Upload,
    arrival: Instant,
) -> Result<Response, Refusal> {
    let framing = Framing::of(headers)?;
    server.queue.check_room()?;
    let payload = Payload::new(framing, upload.read(&server.limits, &server.bodies).await?)?;

    let cancel = CancelOnDrop(CancelHandle::new());
    let deadline = arrival + server.timeout;
    let (worker, mut payload) = match server.queue.enter()?.try_worker(deadline, &cancel.0) {
        Ok(worker) => (worker, payload),
        Err(place) => wait_for_worker(place, payload, arrival, deadline, &cancel.0).await?,
    };

    let model = served.clone();
    let (worker, inference) =
        worker.perform(move |allowance| payload.decode(&model, arrival, allowance)).await?;
    let run_and_encode = move |allowance: &mut Allowance| {
        let outputs = run(&served, &inference, allowance)?;
        protocol::encode(&served, &inference.wanted, outputs, allowance)
    };
    let (worker, encoded) = worker.perform(run_and_encode).await?;
    let memory = worker.finish(encoded.size());
    Ok(encoded.into_response(memory))
}

/// A request's own timeout bounds its wait too, so that much of it is read before it has a worker.
async fn wait_for_worker(
    place: Place<'_>,
    payload: Payload,
    arrival: Instant,
    deadline: Instant,
    cancel: &CancelHandle,
) -> Result<(Worker, Payload), Refusal> {
    let is_short = payload.json().len() <= SHORT_JSON_BYTES;
    let find_deadline = move || (payload.own_deadline(arrival, deadline), payload);
    let (deadline, payload) = if is_short {
        find_deadline()
    } else {
        place.while_waiting(deadline, find_deadline).await?
    };
    Ok((place.wait_for_worker(deadline?, cancel).await?, payload))
}

fn run(served: &Served, inference: &Inference, allowance: &Allowance) -> Result<Outputs, Refusal> {
    let inputs = inference.inputs.iter().map(|(name, tensor)| (name, tensor.clone()));
    match served.model.run_with(inputs, &allowance.controls()).map_err(Refusal::from) {
        // The run knows only of the part of the limit that was left to it.
        Err(refusal) if refusal.is_for_memory() => {
            let held = allowance.held();
            let limit = allowance.limit;
            Err(refusal.of(format_args!(
                "after the inputs took {held} bytes of the memory limit of {limit}"
            )))
        }
        outcome => outcome,
    }
}
