//! gRPC's messages within the body of a call. Each follows a byte that says whether it is
//! compressed, and its length in four big-endian bytes.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::http::{HeaderMap, HeaderValue, header};
use axum::response::{IntoResponse, Response};
use futures_util::stream::{Stream, StreamExt, iter};
use http_body_util::StreamBody;
use hyper::body::Frame;
use tokio::time::Instant;
use tonic::Status;

use crate::Server;
use crate::compression::Compression;
use crate::connection::Call;
use crate::progress::{Phase, Progress};
use crate::refusal::Refusal;
use crate::upload::{self, Received};

const PREFIX_BYTES: usize = 5;

/// The messages of a client.
pub struct Reader {
    body: Body,
    /// Taken from the body, and not yet part of a message.
    ahead: Bytes,
    compression: Option<Compression>,
    /// The one that the client has set for the whole call.
    pub call_deadline: Option<Instant>,
}

pub enum Reply {
    /// The parts of one message with its prefix. The call goes on until they have been sent.
    Message(Vec<Bytes>, Arc<Call>),
    End(Status),
}

struct Held {
    bytes: Bytes,
    _call: Arc<Call>,
}

impl Reader {
    /// The headers are freed here, since no limit counts them.
    pub fn new(request: Request) -> Result<Self, Refusal> {
        let headers = request.headers();
        let compression = Compression::named(headers.get("grpc-encoding"))?;
        let timeout = headers.get("grpc-timeout").map(|value| {
            timeout(value).ok_or_else(|| Refusal::bad_request(format!("grpc-timeout is {value:?}")))
        });
        let call_deadline = timeout.transpose()?.and_then(|it| Instant::now().checked_add(it));
        Ok(Self { body: request.into_body(), ahead: Bytes::new(), compression, call_deadline })
    }

    /// For a message that began to arrive at that time.
    pub fn deadline(&self, server: &Server, arrival: Instant) -> Instant {
        let deadline = arrival + server.timeout;
        self.call_deadline.map_or(deadline, |own| own.min(deadline))
    }

    /// Waits for the first byte of another message, or for the end.
    pub async fn has_message(&mut self) -> Result<bool, Refusal> {
        if self.ahead.is_empty() {
            self.ahead = upload::next_data(&mut self.body).await?.unwrap_or_default();
        }
        Ok(!self.ahead.is_empty())
    }

    /// The next message, inflated.
    pub async fn message(
        &mut self,
        server: &Server,
        progress: &Progress,
        deadline: Instant,
    ) -> Result<Bytes, Refusal> {
        let (is_compressed, sent) =
            upload::receive(progress, deadline, self.as_sent(server, progress)).await?;
        if !is_compressed {
            return Ok(sent);
        }
        let unnamed =
            || Refusal::bad_request("a message is compressed, but no grpc-encoding says how");
        self.compression.ok_or_else(unnamed)?.inflate(server, sent, 0, progress, deadline).await
    }

    async fn as_sent(
        &mut self,
        server: &Server,
        progress: &Progress,
    ) -> Result<(bool, Bytes), Refusal> {
        let mut prefix = Vec::new();
        while prefix.len() < PREFIX_BYTES {
            prefix.extend(self.take(PREFIX_BYTES - prefix.len()).await?);
        }
        let length =
            u32::from_be_bytes(prefix[1..].try_into().expect("four bytes follow the flag"));
        let length = upload::check_size(length as usize, &server.limits)?;
        // Raw inputs come last in a message, so the last of them is aligned if the end is.
        let mut message = Received::new(&server.bodies, length);
        while message.len() < length {
            let data = self.take(length - message.len()).await?;
            message.append(&data, length, progress).await?;
        }
        Ok((prefix[0] != 0, message.into()))
    }

    async fn take(&mut self, most: usize) -> Result<Bytes, Refusal> {
        if !self.has_message().await? {
            return Err(Refusal::bad_request("the call ended before its message did"));
        }
        Ok(self.ahead.split_to(most.min(self.ahead.len())))
    }
}

/// Up to eight digits, and a letter for their unit.
fn timeout(value: &HeaderValue) -> Option<Duration> {
    let text = value.to_str().ok()?;
    let (digits, unit) = text.split_at(text.len().checked_sub(1)?);
    let unit = match unit {
        "H" => Duration::from_hours(1),
        "M" => Duration::from_mins(1),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    unit.checked_mul(digits.parse().ok()?)
}

/// What comes before a message of this length.
pub fn prefix(length: usize) -> Result<Vec<u8>, Refusal> {
    let too_long =
        |_| Refusal::bad_request(format!("gRPC cannot carry a response of {length} bytes"));
    Ok([&[0][..], &u32::try_from(length).map_err(too_long)?.to_be_bytes()].concat())
}

pub fn response(replies: impl Stream<Item = Reply> + Send + 'static) -> Response {
    let frames = replies.flat_map(|reply| iter(reply.into_frames()));
    ([(header::CONTENT_TYPE, "application/grpc")], Body::new(StreamBody::new(frames)))
        .into_response()
}

/// The same bytes, which keep a call open for as long as the HTTP library has them.
pub fn holding(bytes: Bytes, call: &Arc<Call>) -> Bytes {
    Bytes::from_owner(Held { bytes, _call: call.clone() })
}

impl Reply {
    fn into_frames(self) -> Vec<Result<Frame<Bytes>, Status>> {
        match self {
            Self::Message(parts, call) => {
                call.progress.enter(Phase::Sending);
                let parts = parts.into_iter().filter(|part| !part.is_empty());
                parts.map(|part| Ok(Frame::data(holding(part, &call)))).collect()
            }
            Self::End(status) => {
                let mut trailers = HeaderMap::new();
                vec![status.add_header(&mut trailers).map(|()| Frame::trailers(trailers))]
            }
        }
    }
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
