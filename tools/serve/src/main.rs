//! `tenon-serve`: a folder of models behind the HTTP form of the Open Inference Protocol. See
//! `docs/serving.md`.
//!
//! It uses nothing but the public `tenon` API. A request pays for all that it causes, from the
//! first byte read to the last one sent, and whatever is wrong with it is answered as
//! `{"error": ..}` and costs only that request.
//!
//! | While a request | it holds | which is bounded in |
//! | --- | --- | --- |
//! | is on the wire at all | a connection | `listener`, `connection` |
//! | arrives | memory for its body | `upload` |
//! | waits | a place in the queue as well | `queue` |
//! | is decoded, run and encoded | a worker and its memory as well | `queue`, `allowance` |
//! | is answered | memory for its response | `protocol::response` |
//!
//! `limits` sizes them all, so that together they fit the machine.

mod allowance;
mod config;
mod connection;
mod flags;
mod heap;
mod infer;
mod limits;
mod listener;
mod metrics;
mod pool;
mod protocol;
mod queue;
mod refusal;
mod repository;
mod routes;
mod upload;
mod watched;

use std::io::{self, Write};
use std::net::SocketAddr;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use tokio::net::TcpListener;

use connection::Connections;
use flags::Flags;
use limits::Limits;
use listener::Acceptor;
use metrics::Metrics;
use pool::Pool;
use queue::Queue;
use repository::Repository;

/// What the requests share.
struct Server {
    models: Repository,
    timeout: Duration,
    limits: Limits,
    bodies: Pool,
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
    // After the models, since what they hold is not available to requests.
    let limits = Limits::new(&flags)?;
    heap::trim_in_background()?;
    let connections = Arc::new(Connections::default());
    let bodies = Pool::new(limits.all_bodies, connections.clone());
    let runs = Pool::new(limits.all_runs, connections.clone());
    let queue = Queue::new(flags.workers(), flags.queue.into(), &limits, runs);
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .max_blocking_threads(queue.threads())
        .build()?;

    let timeouts = flags.timeouts();
    let max_connections = limits.connections;
    let server = Server {
        models,
        timeout: timeouts.request,
        limits,
        bodies,
        queue,
        metrics: Metrics::new()?,
    };
    let acceptor =
        Acceptor { router: routes::router(server), connections, max_connections, timeouts };
    let outcome = runtime.block_on(listen((flags.host, flags.port).into(), acceptor));
    // What is left has no client any more.
    runtime.shutdown_background();
    outcome
}

async fn listen(address: SocketAddr, acceptor: Acceptor) -> Result<()> {
    let listener =
        TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    let stop = stop_signal()?;
    log(&format!("listening on http://{}", listener.local_addr()?));
    acceptor.serve(listener, stop).await;
    Ok(())
}

/// The handlers are in place once this returns.
#[cfg(unix)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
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
