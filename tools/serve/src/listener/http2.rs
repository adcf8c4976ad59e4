//! Serves one connection of HTTP/2, which carries gRPC.
//!
//! Each call sees to its own deadline until it has a response. Only the connection's end takes back
//! a response that the client does not read.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use axum::body::Body;
use hyper::server::conn::http2::Builder;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::time::{Instant, sleep};

use crate::Server;
use crate::progress::{FAREWELL, Timeouts};
use crate::protocol::GrpcService;
use crate::watched::WatchedStream;

const MAX_CALLS: u32 = 100;
const MAX_HEADER_BYTES: u32 = 16 << 10;
/// What a client may send ahead of the server's reading. One call may use half, so that a stream
/// which the server holds back does not stop the others.
const WINDOW_BYTES: u32 = 256 << 10;
/// The window, and as much again for buffers and the tasks of the calls.
pub const CONNECTION_BYTES: usize = 2 * WINDOW_BYTES as usize;
/// Calls run as tasks of their own, so their deadlines are looked up by the clock.
const CHECK_PERIOD: Duration = Duration::from_millis(250);

pub async fn serve(stream: WatchedStream, grpc: GrpcService, server: &Server, timeouts: Timeouts) {
    let connection = stream.connection.clone();
    let service = service_fn(|request: hyper::Request<_>| {
        let response = grpc.clone().call(connection.clone(), request.map(Body::new));
        async move { Ok::<_, Infallible>(response.await) }
    });
    let mut builder = Builder::new(TokioExecutor::new());
    builder
        .max_concurrent_streams(MAX_CALLS)
        .max_header_list_size(MAX_HEADER_BYTES)
        .initial_connection_window_size(WINDOW_BYTES)
        .initial_stream_window_size(WINDOW_BYTES / 2);
    let mut serving = pin!(builder.serve_connection(TokioIo::new(stream), service));

    // The client is told to go first, so that no call is lost that was on its way.
    let mut closes_by = None;
    loop {
        let is_to_close = tokio::select! {
            biased;
            _ = &mut serving => return,
            () = connection.evicted() => return,
            () = server.draining(), if closes_by.is_none() => true,
            () = sleep(CHECK_PERIOD) => {
                let now = Instant::now();
                let deadline = connection.call_deadline(timeouts);
                let is_overdue = deadline.into_iter().chain(closes_by).any(|end| end <= now);
                let is_done = closes_by.is_some() && deadline.is_none();
                if is_overdue || is_done {
                    return;
                }
                !connection.has_calls() && connection.progress.deadline(timeouts) <= now
            }
        };
        if is_to_close {
            serving.as_mut().graceful_shutdown();
            closes_by = Some(Instant::now() + timeouts.request + FAREWELL);
        }
    }
}
