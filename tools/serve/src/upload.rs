//! The body of a request, read within a limit on its size and a deadline.

use axum::body::{Body, Bytes, HttpBody};
use axum::http::StatusCode;
use http_body_util::BodyExt;
use tokio::time::{Instant, timeout_at};

use crate::refusal::Refusal;

pub struct Upload {
    body: Body,
    deadline: Instant,
}

impl Upload {
    pub fn new(body: Body, deadline: Instant) -> Self {
        Self { body, deadline }
    }

    /// A body that is declared to be too large is refused before any of it is read.
    pub async fn read(mut self, limit: usize) -> Result<Bytes, Refusal> {
        let late = |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the request's body did not arrive in time");
        let mut bytes = Vec::new();
        while (bytes.len() as u64).saturating_add(self.body.size_hint().lower()) <= limit as u64 {
            let Some(frame) = timeout_at(self.deadline, self.body.frame()).await.map_err(late)? else {
                return Ok(bytes.into());
            };
            let frame = frame.map_err(|error| Refusal::bad_request(format!("cannot read the body: {error}")))?;
            bytes.extend_from_slice(&frame.into_data().unwrap_or_default());
        }
        Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is larger than the limit of {limit} bytes")))
    }
}

/// Most clients read nothing until they have sent everything. So that they see their refusal and not a broken
/// connection, the rest of the body is taken and thrown away.
impl Drop for Upload {
    fn drop(&mut self) {
        if !self.body.is_end_stream() {
            let mut rest = std::mem::take(&mut self.body);
            tokio::spawn(timeout_at(self.deadline, async move { while let Some(Ok(_)) = rest.frame().await {} }));
        }
    }
}
