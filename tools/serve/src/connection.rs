//! The open connections, and which of them to close when something runs short.
//!
//! HTTP/1 has one exchange at a time, which is the connection's own [`Progress`]. gRPC has many
//! [`Call`]s at once, and its own progress stays idle, from the end of the last of them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;

use crate::lock;
use crate::progress::{Phase, Progress, Timeouts};

/// How often to look for lagging clients while something is short.
pub const SHORTAGE_POLL: Duration = Duration::from_millis(25);

#[derive(Clone, Copy, PartialEq)]
pub enum Transport {
    Http,
    Grpc,
}

pub struct Connection {
    transport: Transport,
    pub progress: Arc<Progress>,
    calls: Mutex<Vec<Arc<Progress>>>,
    eviction: Notify,
}

/// A gRPC call or one request of a stream, until this is dropped. A stream itself is an idle call,
/// which has no deadline.
pub struct Call {
    connection: Arc<Connection>,
    pub progress: Arc<Progress>,
}

#[derive(Default)]
pub struct Connections(Mutex<HashMap<usize, Arc<Connection>>>);

impl Connection {
    pub fn new(transport: Transport) -> Self {
        let progress = Progress::new().into();
        Self { transport, progress, calls: Mutex::default(), eviction: Notify::new() }
    }

    /// Ends once the connection is to make room for others.
    pub async fn evicted(&self) {
        self.eviction.notified().await;
    }

    pub fn begin_call(self: &Arc<Self>, phase: Phase) -> Arc<Call> {
        let progress = Arc::new(Progress::new());
        progress.enter(phase);
        lock(&self.calls).push(progress.clone());
        Call { connection: self.clone(), progress }.into()
    }

    pub fn has_calls(&self) -> bool {
        !lock(&self.calls).is_empty()
    }

    /// The earliest deadline of its calls, unless they are all idle.
    pub fn call_deadline(&self, timeouts: Timeouts) -> Option<Instant> {
        let calls = lock(&self.calls);
        let busy = calls.iter().filter(|call| call.phase() != Phase::Idle);
        busy.map(|call| call.deadline(timeouts)).min()
    }

    pub fn is_sending(&self) -> bool {
        self.any_exchange(|exchange| exchange.phase() == Phase::Sending)
    }

    pub fn note_read(&self, bytes: usize) {
        if self.transport == Transport::Http && bytes > 0 {
            self.progress.note_head();
        }
        self.credit(Phase::Receiving, bytes);
    }

    /// Calls share the connection's rate, so none lags while another keeps the connection busy.
    pub fn credit(&self, phase: Phase, bytes: usize) {
        self.progress.credit(phase, bytes);
        for call in &*lock(&self.calls) {
            call.credit(phase, bytes);
        }
    }

    /// Since when the client has been lagging in all that it does.
    fn lagging_since(&self) -> Option<Instant> {
        let own = self.progress.lagging_since()?;
        lock(&self.calls).iter().try_fold(own, |since, call| Some(since.max(call.lagging_since()?)))
    }

    fn any_exchange(&self, holds: impl Fn(&Progress) -> bool) -> bool {
        holds(&self.progress) || lock(&self.calls).iter().any(|call| holds(call))
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.connection.progress.become_idle();
        lock(&self.connection.calls).retain(|call| !Arc::ptr_eq(call, &self.progress));
    }
}

impl Connections {
    pub fn insert(&self, connection: &Arc<Connection>) {
        lock(&self.0).insert(Arc::as_ptr(connection).addr(), connection.clone());
    }

    pub fn remove(&self, connection: &Arc<Connection>) {
        lock(&self.0).remove(&Arc::as_ptr(connection).addr());
    }

    pub fn count(&self) -> usize {
        lock(&self.0).len()
    }

    /// Makes room for one more connection, if any client is lagging.
    pub fn evict_longest_lagging(&self) {
        let open = lock(&self.0);
        let lagging =
            open.values().filter_map(|connection| Some((connection.lagging_since()?, connection)));
        if let Some((_, connection)) = lagging.min_by_key(|&(since, _)| since) {
            connection.eviction.notify_one();
        }
    }

    /// Frees the memory that the bodies and responses of lagging clients hold.
    pub fn evict_lagging_transfers(&self) {
        let holds_memory_in_vain = |exchange: &Progress| {
            matches!(exchange.phase(), Phase::Receiving | Phase::Sending)
                && exchange.lagging_since().is_some()
        };
        for connection in lock(&self.0).values() {
            if connection.any_exchange(holds_memory_in_vain) {
                connection.eviction.notify_one();
            }
        }
    }
}
