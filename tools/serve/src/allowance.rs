//! The time and memory that are left to one request. Decoding, the run and encoding all draw on the
//! same.

use axum::http::StatusCode;
use tenon::{CancelHandle, Controls};
use tokio::time::Instant;

use crate::refusal::Refusal;

/// How many elements to read or print between two calls of [`Allowance::poll`].
pub const ELEMENTS_PER_POLL: usize = 4096;
const MIN_BUFFER_BYTES: usize = 512;

pub struct Allowance {
    pub deadline: Instant,
    pub limit: usize,
    held: usize,
    cancel: CancelHandle,
}

impl Allowance {
    pub fn new(deadline: Instant, limit: usize, cancel: CancelHandle) -> Self {
        Self { deadline, limit, held: 0, cancel }
    }

    /// Fails if the deadline has passed, or if nobody waits for the answer any more.
    pub fn poll(&self) -> Result<(), Refusal> {
        if self.cancel.is_cancelled() || Instant::now() >= self.deadline {
            Err(Refusal::late())
        } else {
            Ok(())
        }
    }

    /// Takes on a request's own deadline, if that is the earlier.
    pub fn shorten(&mut self, deadline: Option<Instant>) {
        self.deadline = deadline.map_or(self.deadline, |own| own.min(self.deadline));
    }

    pub fn held(&self) -> usize {
        self.held
    }

    fn room(&self) -> usize {
        self.limit - self.held
    }

    /// Counts `bytes` more for `what`, if they fit the limit.
    pub fn charge(&mut self, what: &str, bytes: usize) -> Result<(), Refusal> {
        if bytes > self.room() {
            let Self { limit, held, .. } = self;
            let message = format!(
                "{what} would pass the memory limit of {limit} bytes: {bytes} more, with {held} in use"
            );
            return Err(Refusal::new(StatusCode::INSUFFICIENT_STORAGE, message));
        }
        self.held += bytes;
        Ok(())
    }

    pub fn release(&mut self, bytes: usize) {
        self.held -= bytes;
    }

    /// Charges for `more` bytes of capacity in `buffer`, and allocates them.
    pub fn grow(&mut self, what: &str, buffer: &mut Vec<u8>, more: usize) -> Result<(), Refusal> {
        self.charge(what, more)?;
        let capacity = buffer.capacity() + more;
        buffer
            .try_reserve_exact(capacity - buffer.len())
            .map_err(|_| Refusal::no_memory(what, capacity))
    }

    /// Makes room for `bytes` more in `buffer`. It doubles the capacity, but not past the limit
    /// unless `bytes` themselves are.
    pub fn reserve(
        &mut self,
        what: &str,
        buffer: &mut Vec<u8>,
        bytes: usize,
    ) -> Result<(), Refusal> {
        let spare = buffer.capacity() - buffer.len();
        if spare >= bytes {
            return Ok(());
        }
        let doubling = buffer.capacity().max(MIN_BUFFER_BYTES).min(self.room());
        self.grow(what, buffer, doubling.max(bytes - spare))
    }

    /// For a run that may take all that is left.
    pub fn controls(&self) -> Controls {
        Controls::new()
            .deadline(self.deadline.into())
            .memory_limit(self.room())
            .cancel_handle(self.cancel.clone())
    }
}
