//! Serves one connection of HTTP/1.

use std::convert::Infallible;
use std::future::poll_fn;
use std::pin::pin;

use axum::Router;
use hyper::server::conn::http1::Builder;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::time::sleep_until;

use crate::Server;
use crate::progress::{Phase, Timeouts};
use crate::watched::{WatchedBody, WatchedStream};

/// The size of the read buffer, which also bounds the head of a request.
const BUFFER_BYTES: usize = 64 << 10;
/// The read buffer, a copy of the headers and an error message.
pub const CONNECTION_BYTES: usize = 2 * BUFFER_BYTES;

pub async fn serve(stream: WatchedStream, router: Router, server: &Server, timeouts: Timeouts) {
    let connection = stream.connection.clone();
    let router = TowerToHyperService::new(router);
    let service = service_fn(|mut request: hyper::Request<_>| {
        let progress = connection.progress.clone();
        progress.begin_request();
        request.extensions_mut().insert(progress.clone());
        let response = router.call(request);
        async move {
            let response = response.await?;
            progress.enter(Phase::Sending);
            Ok::<_, Infallible>(response.map(|body| WatchedBody { body, progress }))
        }
    });
    let mut builder = Builder::new();
    // The library's own timer knows nothing of the phases after the head.
    builder.header_read_timeout(None).max_buf_size(BUFFER_BYTES);
    let mut serving = pin!(builder.serve_connection(TokioIo::new(stream), service));

    // Serving moves the deadline, so it is looked up again after each poll of that.
    let mut timer = pin!(sleep_until(connection.progress.deadline(timeouts)));
    let mut overdue = poll_fn(|context| {
        let deadline = connection.progress.deadline(timeouts);
        if timer.deadline() != deadline {
            timer.as_mut().reset(deadline);
        }
        timer.as_mut().poll(context)
    });
    let mut is_draining = false;
    loop {
        tokio::select! {
            biased;
            // An error is the client's, and it has been told if that was possible.
            _ = &mut serving => return,
            () = &mut overdue => return,
            () = connection.evicted() => return,
            () = server.draining(), if !is_draining => {
                is_draining = true;
                serving.as_mut().graceful_shutdown();
            }
        }
    }
}
