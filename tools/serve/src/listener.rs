//! Accepts a bounded number of connections on both ports, and serves each until it ends, passes a
//! deadline or is evicted.

mod http1;
mod http2;

use std::future::pending;
use std::sync::Arc;

use axum::Router;
use axum::serve::Listener;
use tokio::net::TcpListener;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::Server;
use crate::connection::{Connection, Connections, SHORTAGE_POLL, Transport};
use crate::progress::Timeouts;
use crate::protocol::{self, GrpcService};
use crate::watched::WatchedStream;

/// The memory of connections is counted in units of this.
pub const CONNECTION_BYTES: usize = http1::CONNECTION_BYTES;
/// How many of them a gRPC connection takes.
pub const GRPC_UNITS: u32 = http2::CONNECTION_BYTES.div_ceil(CONNECTION_BYTES) as u32;

pub struct Acceptor {
    server: Arc<Server>,
    router: Router,
    grpc: GrpcService,
    timeouts: Timeouts,
    free_slots: Arc<Semaphore>,
    free_memory: Arc<Semaphore>,
}

/// One of the connections that may be open.
struct Slot {
    connection: Arc<Connection>,
    connections: Arc<Connections>,
    _permits: [OwnedSemaphorePermit; 2],
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.connections.remove(&self.connection);
    }
}

impl Acceptor {
    pub fn new(server: Arc<Server>, timeouts: Timeouts) -> Self {
        Self {
            router: protocol::router(server.clone()),
            grpc: GrpcService::new(server.clone()),
            timeouts,
            free_slots: Semaphore::new(server.limits.connections as usize).into(),
            free_memory: Semaphore::new(server.limits.connection_units).into(),
            server,
        }
    }

    /// Serves until `stop` ends. Then it closes the ports, and finishes the requests that have
    /// begun.
    pub async fn serve(
        self,
        http: TcpListener,
        grpc: Option<TcpListener>,
        stop: impl Future<Output = ()>,
    ) {
        let accept_grpc = async {
            let Some(grpc) = grpc else {
                return pending().await;
            };
            self.grpc.report_health(true).await;
            self.accept(grpc, Transport::Grpc).await;
        };
        tokio::select! {
            () = self.accept(http, Transport::Http) => {}
            () = accept_grpc => {}
            () = stop => {}
        }
        tracing::info!("draining");
        self.grpc.report_health(false).await;
        self.server.is_draining.send_replace(true);
        // Each connection has a deadline, so this ends.
        _ = self.free_slots.acquire_many(self.server.limits.connections).await;
    }

    async fn accept(&self, mut listener: TcpListener, transport: Transport) {
        loop {
            // Accepting comes first, so that nobody is evicted unless a client is in fact waiting.
            let (stream, _) = Listener::accept(&mut listener).await;
            _ = stream.set_nodelay(true);
            let slot = self.admit(transport).await;
            let stream = WatchedStream { stream, connection: slot.connection.clone() };
            let server = self.server.clone();
            let router = self.router.clone();
            let grpc = self.grpc.clone();
            let timeouts = self.timeouts;
            tokio::spawn(async move {
                match transport {
                    Transport::Http => http1::serve(stream, router, &server, timeouts).await,
                    Transport::Grpc => http2::serve(stream, grpc, &server, timeouts).await,
                }
                drop(slot);
            });
        }
    }

    async fn admit(&self, transport: Transport) -> Slot {
        let units = if transport == Transport::Grpc { GRPC_UNITS } else { 1 };
        let permits = [
            self.make_room(&self.free_slots, 1).await,
            self.make_room(&self.free_memory, units).await,
        ];
        let connection = Arc::new(Connection::new(transport));
        let connections = self.server.connections.clone();
        connections.insert(&connection);
        Slot { connection, connections, _permits: permits }
    }

    async fn make_room(&self, free: &Arc<Semaphore>, count: u32) -> OwnedSemaphorePermit {
        loop {
            if free.available_permits() < count as usize {
                self.server.connections.evict_longest_lagging();
            }
            if let Ok(permit) = timeout(SHORTAGE_POLL, free.clone().acquire_many_owned(count)).await
            {
                return permit.expect("the semaphore is never closed");
            }
        }
    }
}
