//! Triton's streaming inference: many requests in one call, answered in their order.
//!
//! Each request has the limits of any other, from its own first byte, and its error does not end
//! the stream. Several are worked on at once, but never two of one sequence. The next is read only
//! when there is room for it, so a client that sends ahead is held back and not refused.

use std::collections::HashSet;
use std::future::pending;
use std::sync::Arc;

use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::Response;
use futures_util::stream::unfold;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};
use tonic::Status;

use super::framing::{self, Reader, Reply};
use super::request::InferRequest;
use super::response::stream_error;
use crate::Server;
use crate::connection::{Call, Connection};
use crate::progress::Phase;
use crate::refusal::Refusal;
use crate::request::{Answer, SequenceId};
use crate::upload::Received;

/// How many requests of a stream may be unanswered, or have an answer that is not yet sent.
const MAX_OUTSTANDING: usize = 64;

/// The replies in the order of their requests, each when it is ready.
type Replies = mpsc::Sender<oneshot::Receiver<Reply>>;

struct Stream {
    server: Arc<Server>,
    connection: Arc<Connection>,
    reader: Reader,
    /// Each gives the sequence of its request. Dropping the set cancels them.
    tasks: JoinSet<Option<SequenceId>>,
    busy_sequences: HashSet<SequenceId>,
}

pub fn open(
    server: Arc<Server>,
    connection: Arc<Connection>,
    request: Request,
) -> Result<Response, Refusal> {
    let reader = Reader::new(request)?;
    let call = connection.begin_call(Phase::Idle);
    let mut stream = Stream {
        server,
        connection,
        reader,
        tasks: JoinSet::new(),
        busy_sequences: HashSet::new(),
    };
    let (replies, awaited) = mpsc::channel(MAX_OUTSTANDING);
    // A task of its own, since the response is polled only while the client takes it.
    tokio::spawn(async move {
        let serve = async {
            let outcome = stream.read_all(&replies).await;
            let (end, awaited) = oneshot::channel();
            _ = end.send(Reply::End(outcome.map_or_else(Status::from, |()| Status::ok(""))));
            _ = replies.send(awaited).await;
            pending().await
        };
        // The response is dropped after its end, or when the client cancels the call.
        tokio::select! {
            () = serve => {}
            () = replies.closed() => drop(call),
        }
    });
    Ok(framing::response(unfold(awaited, |mut awaited| async {
        let lost = |_| Reply::End(Status::internal("a request's task has failed"));
        Some((awaited.recv().await?.await.unwrap_or_else(lost), awaited))
    })))
}

impl Stream {
    async fn read_all(&mut self, replies: &Replies) -> Result<(), Refusal> {
        while let Ok(place) = replies.reserve().await
            && self.has_message().await?
        {
            let call = self.connection.begin_call(Phase::Receiving);
            let arrival = call.progress.arrival();
            let deadline = self.reader.deadline(&self.server, arrival);
            // A message that cannot be taken ends the stream, since the next would follow its end.
            let message = self.reader.message(&self.server, &call.progress, deadline).await?;
            let (reply, awaited) = oneshot::channel();
            place.send(awaited);
            match InferRequest::new(message, arrival, true) {
                Ok(request) => self.start(request, call, deadline, reply).await,
                Err(refusal) => {
                    _ = reply.send(refuse(&self.server, String::new(), &refusal, call).await)
                }
            }
        }
        Ok(())
    }

    async fn has_message(&mut self) -> Result<bool, Refusal> {
        let call_deadline = self.reader.call_deadline;
        let overdue = async {
            match call_deadline {
                Some(deadline) => sleep_until(deadline).await,
                None => pending().await,
            }
        };
        tokio::select! {
            biased;
            () = self.server.draining() => {
                Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "the server is stopping"))
            }
            () = overdue => Err(Refusal::late()),
            has_message = self.reader.has_message() => has_message,
        }
    }

    async fn start(
        &mut self,
        request: InferRequest,
        call: Arc<Call>,
        deadline: Instant,
        reply: oneshot::Sender<Reply>,
    ) {
        let sequence = request.sequence_id().cloned();
        let width = self.width(&request);
        // The tasks have earlier deadlines than this request, which bounds the wait.
        while self.tasks.len() >= width
            || sequence.as_ref().is_some_and(|id| self.busy_sequences.contains(id))
        {
            match self.tasks.join_next().await {
                Some(Ok(Some(id))) => _ = self.busy_sequences.remove(&id),
                Some(_) => {}
                None => break,
            }
        }
        self.busy_sequences.extend(sequence.clone());
        let server = self.server.clone();
        self.tasks.spawn(async move {
            let id = request.id.clone();
            let outcome = match super::answer(&server, request, deadline).await {
                Ok(Answer(parts)) => Reply::Message(parts, call),
                Err(refusal) => refuse(&server, id, &refusal, call).await,
            };
            _ = reply.send(outcome);
            sequence
        });
    }

    /// How many requests like this one are enough to keep the workers busy, or to fill a batch.
    fn width(&self, request: &InferRequest) -> usize {
        let queue = &self.server.queue;
        let served = request.served(&self.server).ok();
        let batch = served.and_then(|served| Some(served.config.batching.as_ref()?.max_rows));
        batch.unwrap_or(1).max(queue.workers).min(queue.places)
    }
}

/// A client may leave many errors unread, each with a long id. So they take the memory of the
/// bodies that they answer.
async fn refuse(server: &Server, id: String, refusal: &Refusal, call: Arc<Call>) -> Reply {
    let message = stream_error(id, refusal);
    let mut held = Received::new(&server.bodies, 0);
    match held.append(&message, message.len(), &call.progress).await {
        Ok(()) => Reply::Message(vec![held.into()], call),
        Err(no_memory) => Reply::End(no_memory.into()),
    }
}
