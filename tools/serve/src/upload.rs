//! The body of a request, read within a limit on its size and a deadline.
//!
//! Memory is reserved as the bytes come, and not on the word of `Content-Length`: a client that
//! stalls holds no more than eight times what it has sent.

use std::sync::Arc;

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use http_body_util::BodyExt;
use tokio::time::{Instant, timeout, timeout_at};

use crate::connection::{Connection, Phase, TRANSFER_PATIENCE};
use crate::heap;
use crate::limits::Limits;
use crate::pool::{Pool, Reservation};
use crate::refusal::Refusal;

/// How much a body's memory grows at a time. The larger, the less is held by bodies that wait for
/// the rest of theirs.
const GROWTH: usize = 8;

pub struct Upload {
    body: Body,
    connection: Arc<Connection>,
    deadline: Instant,
}

/// A body that has arrived, or as much of it as has.
pub struct Received {
    pub bytes: Vec<u8>,
    memory: Reservation,
}

impl Drop for Received {
    fn drop(&mut self) {
        heap::note_freed(self.bytes.len());
    }
}

impl Upload {
    pub fn new(body: Body, connection: Arc<Connection>, deadline: Instant) -> Self {
        Self { body, connection, deadline }
    }

    pub async fn read(mut self, limits: &Limits, pool: &Pool) -> Result<Received, Refusal> {
        let late = |_| {
            Refusal::new(StatusCode::REQUEST_TIMEOUT, "the request's body did not arrive in time")
        };
        self.connection.enter(Phase::Receiving);
        let received = timeout_at(self.deadline, self.read_frames(limits, pool)).await;
        self.connection.enter(Phase::Working);
        received.map_err(late)?
    }

    async fn read_frames(&mut self, limits: &Limits, pool: &Pool) -> Result<Received, Refusal> {
        // A body that is declared to be too large is refused before any of it is read.
        let most = match self.body.size_hint().exact() {
            Some(declared) => check_size(declared.try_into().unwrap_or(usize::MAX), limits)?,
            None => limits.body.min(limits.request),
        };
        let mut received = Received { bytes: Vec::new(), memory: pool.empty_reservation() };
        while let Some(frame) = self.body.frame().await {
            let frame = frame
                .map_err(|error| Refusal::bad_request(format!("cannot read the body: {error}")))?;
            // The other kind of frame is trailers, which the protocol has no use for.
            let Ok(data) = frame.into_data() else {
                continue;
            };
            let length = check_size(received.bytes.len() + data.len(), limits)?;
            if length > received.bytes.capacity() {
                self.grow(&mut received, next_capacity(length, most)).await?;
            }
            received.bytes.extend_from_slice(&data);
        }
        Ok(received)
    }

    async fn grow(&mut self, received: &mut Received, capacity: usize) -> Result<(), Refusal> {
        if !received.memory.try_grow_to(capacity) {
            // Long enough for stalled clients to be evicted. Any longer, and bodies that each hold
            // a part of the pool would only be waiting for each other.
            let patience = TRANSFER_PATIENCE * 3 / 2;
            let busy = |_| {
                Refusal::new(
                    StatusCode::TOO_MANY_REQUESTS,
                    "too many bodies are held; try again later",
                )
            };
            self.connection.enter(Phase::Working);
            timeout(patience, received.memory.grow_to(capacity)).await.map_err(busy)?;
            self.connection.enter(Phase::Receiving);
        }
        let more = capacity - received.bytes.len();
        received.bytes.try_reserve_exact(more).map_err(|_| Refusal::no_memory("the body", capacity))
    }
}

/// The least that holds `length` bytes, on a way of equal factors that ends exactly at `most`.
fn next_capacity(length: usize, most: usize) -> usize {
    let mut capacity = most;
    while capacity / GROWTH >= length {
        capacity /= GROWTH;
    }
    capacity
}

fn check_size(size: usize, limits: &Limits) -> Result<usize, Refusal> {
    if size > limits.body {
        let message = format!("the body is larger than the limit of {} bytes", limits.body);
        return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message));
    }
    if size > limits.request {
        let message = format!("the body would pass the memory limit of {} bytes", limits.request);
        return Err(Refusal::new(StatusCode::INSUFFICIENT_STORAGE, message));
    }
    Ok(size)
}

/// Most clients read nothing until they have sent everything. So that they see their refusal and
/// not a broken connection, the rest of the body is taken and thrown away.
impl Drop for Upload {
    fn drop(&mut self) {
        if self.body.is_end_stream() {
            return;
        }
        let mut rest = std::mem::take(&mut self.body);
        let connection = self.connection.clone();
        tokio::spawn(timeout_at(self.deadline, async move {
            // Once the response has gone, no frame says that a body of known length has ended.
            while !rest.is_end_stream() && matches!(rest.frame().await, Some(Ok(_))) {}
            connection.note_body_discarded();
        }));
    }
}
