//! `tenon-serve`: a folder of models behind the Open Inference Protocol, over HTTP and gRPC, and
//! TensorFlow Serving's REST API. See `docs/serving.md`.
//!
//! A request pays for all that it causes, from the first byte read to the last one sent, and
//! whatever is wrong with it is answered with its cause and costs only that request. A protocol
//! only spells requests and answers (`request`). The way between them is one for all (`infer`).
//!
//! | While a request | it holds | which is bounded in |
//! | --- | --- | --- |
//! | is on the wire at all | a connection | `listener`, `connection` |
//! | arrives | memory for its body | `upload` |
//! | waits | a place in the queue as well | `queue` |
//! | is decoded, run and encoded | a worker and its memory as well | `queue`, `allowance` |
//! | is answered | memory for its response | `request::Answer` |
//!
//! `limits` sizes them all, so that together they fit the machine.

mod allowance;
mod batching;
mod compression;
mod config;
mod connection;
mod execute;
mod flags;
mod heap;
mod infer;
mod limits;
mod listener;
mod logging;
mod metrics;
mod pool;
mod progress;
mod protocol;
mod queue;
mod refusal;
mod repository;
mod request;
mod sequences;
mod served;
mod signals;
mod statistics;
mod tensors;
mod upload;
mod watched;
mod wire;

use std::net::SocketAddr;
use std::process::ExitCode;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tracing::{error, info};

use connection::Connections;
use flags::Flags;
use limits::Limits;
use listener::Acceptor;
use logging::Log;
use metrics::Metrics;
use pool::Pool;
use queue::Queue;
use repository::{Loader, Repository, Rollouts};
use sequences::Sequences;
use signals::Hangups;

/// What the requests share.
struct Server {
    models: Arc<Repository>,
    rollouts: Rollouts,
    timeout: Duration,
    limits: Limits,
    connections: Arc<Connections>,
    bodies: Pool,
    queue: Queue,
    sequences: Sequences,
    metrics: Arc<Metrics>,
    /// Turns true when the server begins to stop.
    is_draining: watch::Sender<bool>,
}

fn main() -> Result<ExitCode> {
    let flags = Flags::parse();
    let metrics = Arc::new(Metrics::new()?);
    let _log = Log::start(flags.log_format, metrics.compilations.clone())?;
    if let Err(error) = run(&flags, metrics) {
        // The log escapes its fields but not its messages, and this one may quote a model.
        error!("error: {}", format!("{error:#}").replace(char::is_control, " "));
        return Ok(ExitCode::FAILURE);
    }
    Ok(ExitCode::SUCCESS)
}

fn run(flags: &Flags, metrics: Arc<Metrics>) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .max_blocking_threads(Queue::threads(flags.workers()))
        .build()?;
    let outcome = runtime.block_on(async {
        // Before the models, or a SIGHUP during a long start would end the process.
        let hangups = Hangups::listen()?;
        serve(flags, Server::start(flags, metrics)?.into(), hangups).await
    });
    // What is left has no client any more.
    runtime.shutdown_background();
    outcome
}

async fn serve(flags: &Flags, server: Arc<Server>, mut hangups: Hangups) -> Result<()> {
    let http = bind((flags.host, flags.port).into()).await?;
    let grpc = match flags.grpc_port {
        Some(port) => Some(bind((flags.host, port).into()).await?),
        None => None,
    };
    let stop = signals::stop()?;
    info!("listening on http://{}", http.local_addr()?);
    if let Some(grpc) = &grpc {
        info!("listening on grpc://{}", grpc.local_addr()?);
    }
    let rescan_on_hangups = async {
        loop {
            hangups.next().await;
            server.rollouts.rescan().await;
        }
    };
    let acceptor = Acceptor::new(server.clone(), flags.timeouts());
    tokio::select! {
        () = acceptor.serve(http, grpc, stop) => {}
        () = rescan_on_hangups => {}
        () = server.rollouts.poll_for_ever(flags.poll) => {}
        () = server.sequences.sweep_for_ever() => {}
    }
    Ok(())
}

async fn bind(address: SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))
}

impl Server {
    /// Loads the models.
    fn start(flags: &Flags, metrics: Arc<Metrics>) -> Result<Self> {
        let models = Arc::new(Repository::new(flags.models_dir.clone()));
        let loader = Loader::new(flags, metrics.clone())?;
        let rollouts = Rollouts::start(models.clone(), loader, flags)?;
        // After the models, since what they hold is not available to requests.
        let limits = Limits::new(flags)?;
        heap::trim_in_background()?;
        let connections = Arc::new(Connections::default());
        let pool = |bytes| Pool::new(bytes, connections.clone());
        Ok(Self {
            models,
            rollouts,
            timeout: flags.timeouts().request,
            bodies: pool(limits.all_bodies),
            queue: Queue::new(flags.workers(), flags.queue.into(), &limits, pool(limits.all_runs)),
            sequences: Sequences::new(flags.sequences, pool(limits.all_state)),
            limits,
            connections,
            metrics,
            is_draining: watch::Sender::new(false),
        })
    }

    /// Ends once the server has begun to stop.
    async fn draining(&self) {
        _ = self.is_draining.subscribe().wait_for(|&is_draining| is_draining).await;
    }
}

/// What the server's locks guard is whole between any two statements, so a panic spoils nothing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
