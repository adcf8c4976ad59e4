//! Inflates a compressed body. What it inflates to is a body like any other, under the same limit
//! and in the same memory.

use std::io::{self, Read};

use axum::body::Bytes;
use axum::http::{HeaderValue, StatusCode};
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use tokio::sync::Semaphore;
use tokio::time::Instant;

use crate::Server;
use crate::progress::Progress;
use crate::queue::on_time;
use crate::refusal::Refusal;
use crate::upload::{Received, check_size};

const PIECE_BYTES: u64 = 32 << 10;

/// A decoder's own buffers are in no pool, so only a few exist at once.
static DECODERS: Semaphore = Semaphore::const_new(8);

#[derive(Clone, Copy)]
pub enum Compression {
    Gzip,
    /// Both HTTP and gRPC mean zlib's format by that.
    Deflate,
}

/// Compressed bytes, which run dry at a deadline: any number of them may inflate to nothing.
struct Source {
    bytes: io::Cursor<Bytes>,
    deadline: Instant,
}

impl Compression {
    /// From the header that names it.
    pub fn named(name: Option<&HeaderValue>) -> Result<Option<Self>, Refusal> {
        let Some(name) = name else {
            return Ok(None);
        };
        match &name.as_bytes().to_ascii_lowercase()[..] {
            b"identity" => Ok(None),
            b"gzip" | b"x-gzip" => Ok(Some(Self::Gzip)),
            b"deflate" => Ok(Some(Self::Deflate)),
            _ => Err(Refusal::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                format!("the body is compressed as {name:?}; use gzip or deflate"),
            )),
        }
    }

    /// The byte at the offset `aligned` of the result gets an address that suits any element.
    pub async fn inflate(
        self,
        server: &Server,
        compressed: Bytes,
        aligned: usize,
        progress: &Progress,
        deadline: Instant,
    ) -> Result<Bytes, Refusal> {
        let source = Source { bytes: io::Cursor::new(compressed), deadline };
        let most = server.limits.body.min(server.limits.request);
        let inflate = async move {
            let _turn = DECODERS.acquire().await.expect("the semaphore is never closed");
            let mut decoder: Box<dyn Read + Send> = match self {
                Self::Gzip => Box::new(MultiGzDecoder::new(source)),
                Self::Deflate => Box::new(ZlibDecoder::new(source)),
            };
            let mut body = Received::new(&server.bodies, aligned);
            loop {
                let fill = move || (fill(&mut decoder, &mut body), decoder, body);
                let left_over;
                (left_over, decoder, body) = server.queue.usher(fill).await?;
                let left_over = left_over.map_err(|error| refusal(&error))?;
                if left_over.is_empty() {
                    return Ok(body.into());
                }
                check_size(body.len() + left_over.len(), &server.limits)
                    .map_err(|refusal| refusal.of("once inflated"))?;
                body.append(&left_over, most, progress).await?;
            }
        };
        on_time(deadline, inflate).await?
    }
}

/// Inflates into the memory that `body` has. The result is the piece that did not fit, and is empty
/// at the end.
fn fill(decoder: &mut impl Read, body: &mut Received) -> io::Result<Vec<u8>> {
    let mut piece = Vec::new();
    loop {
        piece.clear();
        decoder.by_ref().take(PIECE_BYTES).read_to_end(&mut piece)?;
        if piece.is_empty() || !body.try_append(&piece) {
            return Ok(piece);
        }
    }
}

fn refusal(error: &io::Error) -> Refusal {
    match error.kind() {
        io::ErrorKind::TimedOut => Refusal::late(),
        _ => Refusal::bad_request(format!("cannot inflate the body: {error}")),
    }
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if Instant::now() >= self.deadline {
            return Err(io::ErrorKind::TimedOut.into());
        }
        self.bytes.read(buffer)
    }
}
