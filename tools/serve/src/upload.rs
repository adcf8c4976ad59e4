//! The body of a request, read within a limit on its size and a deadline.
//!
//! Memory is reserved as the bytes come, and not on the word of a declared length: a client that
//! stalls holds no more than eight times what it has sent.

use std::sync::Arc;

use axum::body::{Body, Bytes, HttpBody};
use axum::http::StatusCode;
use http_body_util::BodyExt;
use tokio::time::{Instant, timeout, timeout_at};

use crate::limits::Limits;
use crate::pool::{Pool, Reservation};
use crate::progress::{Phase, Progress, TRANSFER_PATIENCE};
use crate::refusal::Refusal;
use crate::{Server, heap};

/// How much a body's memory grows at a time. The larger, the less is held by bodies that wait for
/// the rest of theirs.
const GROWTH: usize = 8;
/// Enough for any element type.
const ALIGNMENT: usize = 8;

/// The body of an HTTP request.
pub struct Upload {
    body: Body,
    pub progress: Arc<Progress>,
    deadline: Instant,
}

/// As much of a body as has arrived.
pub struct Received {
    bytes: Vec<u8>,
    /// The bytes before the body, which bring its tensors into line.
    padding: usize,
    memory: Reservation,
}

impl Upload {
    pub fn new(body: Body, progress: Arc<Progress>, deadline: Instant) -> Self {
        Self { body, progress, deadline }
    }

    /// The byte at the offset `aligned` gets an address that suits any element.
    pub async fn read(mut self, server: &Server, aligned: usize) -> Result<Bytes, Refusal> {
        let progress = self.progress.clone();
        receive(&progress, self.deadline, self.read_frames(server, aligned)).await
    }

    async fn read_frames(&mut self, server: &Server, aligned: usize) -> Result<Bytes, Refusal> {
        let limits = &server.limits;
        // A body that is declared to be too large is refused before any of it is read.
        let most = match self.body.size_hint().exact() {
            Some(declared) => check_size(declared.try_into().unwrap_or(usize::MAX), limits)?,
            None => limits.body.min(limits.request),
        };
        let mut received = Received::new(&server.bodies, aligned);
        while let Some(data) = next_data(&mut self.body).await? {
            check_size(received.len() + data.len(), limits)?;
            received.append(&data, most, &self.progress).await?;
        }
        Ok(received.into())
    }
}

/// Waits for `reading`, during which the client may lag.
pub async fn receive<T>(
    progress: &Progress,
    deadline: Instant,
    reading: impl Future<Output = Result<T, Refusal>>,
) -> Result<T, Refusal> {
    let late =
        |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the request's body did not arrive in time");
    progress.enter(Phase::Receiving);
    let received = timeout_at(deadline, reading).await;
    progress.enter(Phase::Working);
    received.map_err(late)?
}

/// The next bytes of a body, which are never none.
pub async fn next_data(body: &mut Body) -> Result<Option<Bytes>, Refusal> {
    while let Some(frame) = body.frame().await {
        let frame = frame
            .map_err(|error| Refusal::bad_request(format!("cannot read the body: {error}")))?;
        // The other kind of frame is trailers, which no protocol has a use for.
        if let Some(data) = frame.into_data().ok().filter(|data| !data.is_empty()) {
            return Ok(Some(data));
        }
    }
    Ok(None)
}

pub fn check_size(size: usize, limits: &Limits) -> Result<usize, Refusal> {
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

impl Received {
    /// The byte at the offset `aligned` will have an address that suits any element.
    pub fn new(pool: &Pool, aligned: usize) -> Self {
        let padding = aligned.wrapping_neg() % ALIGNMENT;
        Self { bytes: vec![0; padding], padding, memory: pool.empty_reservation() }
    }

    pub fn len(&self) -> usize {
        self.bytes.len() - self.padding
    }

    /// Waits for memory if it must. The body will never be longer than `most`.
    pub async fn append(
        &mut self,
        data: &[u8],
        most: usize,
        progress: &Progress,
    ) -> Result<(), Refusal> {
        if !self.try_append(data) {
            self.grow(next_capacity(self.len() + data.len(), most), progress).await?;
            self.bytes.extend_from_slice(data);
        }
        Ok(())
    }

    /// Whether there was room.
    pub fn try_append(&mut self, data: &[u8]) -> bool {
        let fits = data.len() <= self.bytes.capacity() - self.bytes.len();
        if fits {
            self.bytes.extend_from_slice(data);
        }
        fits
    }

    async fn grow(&mut self, capacity: usize, progress: &Progress) -> Result<(), Refusal> {
        if !self.memory.try_grow_to(capacity) {
            // Long enough for stalled clients to be evicted. Any longer, and bodies that each hold
            // a part of the pool would only be waiting for each other.
            let patience = TRANSFER_PATIENCE * 3 / 2;
            let busy = |_| {
                Refusal::new(
                    StatusCode::TOO_MANY_REQUESTS,
                    "too many bodies are held; try again later",
                )
            };
            let phase = progress.phase();
            progress.enter(Phase::Working);
            timeout(patience, self.memory.grow_to(capacity)).await.map_err(busy)?;
            progress.enter(phase);
        }
        let more = capacity - self.len();
        self.bytes.try_reserve_exact(more).map_err(|_| Refusal::no_memory("the body", capacity))
    }
}

impl AsRef<[u8]> for Received {
    fn as_ref(&self) -> &[u8] {
        &self.bytes[self.padding..]
    }
}

/// Its memory stays reserved for as long as any part of it is in use.
impl From<Received> for Bytes {
    fn from(mut received: Received) -> Self {
        // A body of unknown length may have taken eight times its size.
        received.bytes.shrink_to_fit();
        received.memory.shrink_to(received.len());
        Self::from_owner(received)
    }
}

impl Drop for Received {
    fn drop(&mut self) {
        heap::note_freed(self.bytes.len());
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

/// Most clients read nothing until they have sent everything. So that they see their refusal and
/// not a broken connection, the rest of the body is taken and thrown away.
impl Drop for Upload {
    fn drop(&mut self) {
        if self.body.is_end_stream() {
            return;
        }
        let mut rest = std::mem::take(&mut self.body);
        let progress = self.progress.clone();
        tokio::spawn(timeout_at(self.deadline, async move {
            // Once the response has gone, no frame says that a body of known length has ended.
            while !rest.is_end_stream() && matches!(rest.frame().await, Some(Ok(_))) {}
            progress.note_body_discarded();
        }));
    }
}
