//! `tenon-serve`: a folder of models behind the HTTP form of the Open Inference Protocol. See `docs/serving.md`.
//!
//! It uses nothing but the public `tenon` API. A request holds a bounded share of time and memory, and whatever is
//! wrong with it is answered as `{"error": ..}` and costs only that request.

mod flags;
mod infer;
mod metrics;
mod protocol;
mod queue;
mod refusal;
mod repository;
mod routes;
mod upload;

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::serve::ListenerExt;
use clap::Parser;
use tokio::net::TcpListener;
use tokio::sync::oneshot;

use flags::Flags;
use metrics::Metrics;
use queue::Queue;
use repository::Repository;

/// How long clients have to read their answers, once every request has met its deadline.
const FAREWELL: Duration = Duration::from_secs(5);

/// What the requests share.
struct Server {
    flags: Flags,
    models: Repository,
    queue: Queue,
    metrics: Metrics,
}

fn main() -> ExitCode {
    match run(Flags::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            log(&format!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}

fn run(flags: Flags) -> Result<()> {
    let models = Repository::load(&flags.models_dir, &flags.options())?;
    let queue = Queue::new(flags.workers(), flags.queue.into());
    let runtime =
        tokio::runtime::Builder::new_multi_thread().enable_all().max_blocking_threads(queue.places()).build()?;
    let outcome = runtime.block_on(serve(Server { flags, models, queue, metrics: Metrics::new()? }));
    // What is left has no client any more.
    runtime.shutdown_background();
    outcome
}

/// Serves until told to stop, then finishes the requests that have begun.
async fn serve(server: Server) -> Result<()> {
    let Flags { host, port, timeout, .. } = server.flags;
    let listener = TcpListener::bind((host, port)).await.with_context(|| format!("cannot listen on {host}:{port}"))?;
    let stop = stop_signal()?;
    log(&format!("listening on http://{}", listener.local_addr()?));

    let (drain, draining) = oneshot::channel();
    let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
    let serving = axum::serve(listener, routes::router(server)).with_graceful_shutdown(async { _ = draining.await });
    let patience = async {
        stop.await;
        log("draining");
        _ = drain.send(());
        tokio::time::sleep(timeout.saturating_add(FAREWELL)).await;
    };
    tokio::select! {
        outcome = serving => outcome?,
        () = patience => log("closing the connections that are still open"),
    }
    Ok(())
}

/// The handlers are in place once this returns.
#[cfg(unix)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    Ok(async { _ = tokio::signal::ctrl_c().await })
}

/// Unlike `eprintln!`, it outlives whoever reads the log.
fn log(line: &str) {
    _ = writeln!(io::stderr(), "{line}");
}
