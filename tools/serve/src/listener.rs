//! Accepts a bounded number of connections, and serves each until it ends, passes a deadline or is
//! evicted.

use std::convert::Infallible;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::{sleep_until, timeout};

use crate::connection::{Connection, Connections, Phase, SHORTAGE_POLL, Timeouts};
use crate::watched::{WatchedBody, WatchedStream};

/// The size of a connection's read buffer, which also bounds the head of a request.
pub const BUFFER_BYTES: usize = 64 << 10;

pub struct Acceptor {
    pub router: Router,
    pub connections: Arc<Connections>,
    pub max_connections: u32,
    pub timeouts: Timeouts,
}

/// One of the connections that may be open.
struct Slot {
    id: u64,
    connections: Arc<Connections>,
    _permit: OwnedSemaphorePermit,
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.connections.remove(self.id);
    }
}

impl Acceptor {
    /// Serves until `stop` ends. Then it closes the port, and finishes the requests that have
    /// begun.
    pub async fn serve(self, listener: TcpListener, stop: impl Future<Output = ()>) {
        let slots = Arc::new(Semaphore::new(self.max_connections as usize));
        let (drain, draining) = watch::channel(());
        tokio::select! {
            () = self.accept(listener, &slots, draining) => {}
            () = stop => {}
        }
        crate::log("draining");
        drain.send_replace(());
        // Each connection has a deadline, so this ends.
        _ = slots.acquire_many(self.max_connections).await;
    }

    async fn accept(
        &self,
        mut listener: TcpListener,
        slots: &Arc<Semaphore>,
        draining: watch::Receiver<()>,
    ) {
        for id in 0.. {
            // Accepting comes first, so that nobody is evicted unless a client is in fact waiting.
            let (stream, _) = Listener::accept(&mut listener).await;
            let slot = Slot {
                id,
                connections: self.connections.clone(),
                _permit: self.make_room(slots).await,
            };
            let connection = Arc::new(Connection::new());
            self.connections.insert(id, connection.clone());
            let serving = serve_connection(
                stream,
                connection,
                self.router.clone(),
                self.timeouts,
                draining.clone(),
            );
            tokio::spawn(async move {
                serving.await;
                drop(slot);
            });
        }
    }

    async fn make_room(&self, slots: &Arc<Semaphore>) -> OwnedSemaphorePermit {
        loop {
            if slots.available_permits() == 0 {
                self.connections.evict_longest_lagging();
            }
            if let Ok(permit) = timeout(SHORTAGE_POLL, slots.clone().acquire_owned()).await {
                return permit.expect("the semaphore is never closed");
            }
        }
    }
}

async fn serve_connection(
    stream: TcpStream,
    connection: Arc<Connection>,
    router: Router,
    timeouts: Timeouts,
    mut draining: watch::Receiver<()>,
) {
    _ = stream.set_nodelay(true);
    let router = TowerToHyperService::new(router);
    let service = service_fn(|mut request: hyper::Request<_>| {
        let connection = connection.clone();
        connection.begin_request();
        request.extensions_mut().insert(connection.clone());
        let response = router.call(request);
        async move {
            let response = response.await?;
            connection.enter(Phase::Sending);
            Ok::<_, Infallible>(response.map(|body| WatchedBody { body, connection }))
        }
    });
    let stream = TokioIo::new(WatchedStream { stream, connection: connection.clone() });
    let mut builder = http1::Builder::new();
    // The library's own timer knows nothing of the phases after the head.
    builder.header_read_timeout(None).max_buf_size(BUFFER_BYTES);
    let mut serving = pin!(builder.serve_connection(stream, service));

    // Serving moves the deadline, so it is looked up again after each poll of that.
    let mut timer = pin!(sleep_until(connection.deadline(timeouts)));
    let mut overdue = poll_fn(|context| {
        let deadline = connection.deadline(timeouts);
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
            _ = draining.changed(), if !is_draining => {
                is_draining = true;
                serving.as_mut().graceful_shutdown();
            }
        }
    }
}
