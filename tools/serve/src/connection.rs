//! What each connection is doing, how long it may go on, and whether its client keeps up.
//!
//! ```text
//! Idle --first byte--> Head --> Working <--> Receiving
//!  ^                               |
//!  +------last byte sent------- Sending
//! ```
//!
//! Every phase has a deadline. Before that, a client is *lagging* if the server has been waiting
//! for it and it has sent or taken too little. That costs it nothing until connections or memory
//! run short: then it is closed, so that stalled clients cannot lock the others out.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;

/// How long past its deadline a request's answer may take to leave. It may be the news of that very
/// deadline.
const FAREWELL: Duration = Duration::from_secs(1);
/// A client that has a request to make sends its head at once.
const HEAD_PATIENCE: Duration = Duration::from_millis(250);
/// How far a body or a response may fall behind [`MIN_BYTES_PER_SECOND`].
pub const TRANSFER_PATIENCE: Duration = Duration::from_secs(2);
const MIN_BYTES_PER_SECOND: f64 = 65_536.0;
/// How often to look for lagging clients while something is short.
pub const SHORTAGE_POLL: Duration = Duration::from_millis(25);

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    /// Between requests.
    Idle,
    /// A request's line and headers are arriving.
    Head,
    /// Its body is arriving.
    Receiving,
    /// The client waits for the server.
    Working,
    /// The client is taking the response.
    Sending,
}

#[derive(Clone, Copy)]
pub struct Timeouts {
    /// From a request's first byte to the last one of its response.
    pub request: Duration,
    pub idle: Duration,
}

pub struct Connection {
    state: Mutex<State>,
    eviction: Notify,
}

struct State {
    phase: Phase,
    /// When the request's first byte came or, between requests, when the last one ended.
    start: Instant,
    /// When the client begins to lag, unless it moves more bytes by then.
    lags_from: Instant,
    /// The HTTP library has the whole response, so its next flush ends the request.
    is_handed_over: bool,
}

/// The connections that are open.
#[derive(Default)]
pub struct Connections(Mutex<HashMap<u64, Arc<Connection>>>);

impl State {
    fn idle() -> Self {
        let now = Instant::now();
        Self {
            phase: Phase::Idle,
            start: now,
            lags_from: now + HEAD_PATIENCE,
            is_handed_over: false,
        }
    }

    /// A burst earns no more than the patience that a transfer starts with.
    fn credit(&mut self, bytes: usize) {
        let earned = Duration::from_secs_f64(bytes as f64 / MIN_BYTES_PER_SECOND);
        self.lags_from = (self.lags_from + earned).min(Instant::now() + TRANSFER_PATIENCE);
    }
}

impl Connection {
    pub fn new() -> Self {
        Self { state: Mutex::new(State::idle()), eviction: Notify::new() }
    }

    pub fn phase(&self) -> Phase {
        self.state().phase
    }

    /// When to close it, unless it moves on.
    pub fn deadline(&self, timeouts: Timeouts) -> Instant {
        let state = self.state();
        match state.phase {
            Phase::Idle => state.start + timeouts.idle,
            Phase::Head => state.start + timeouts.request,
            _ => state.start + timeouts.request + FAREWELL,
        }
    }

    /// When the first byte of the present request came.
    pub fn arrival(&self) -> Instant {
        self.state().start
    }

    /// Ends once the connection is to make room for others.
    pub async fn evicted(&self) {
        self.eviction.notified().await;
    }

    /// A request's head is complete.
    pub fn begin_request(&self) {
        let mut state = self.state();
        // The head of a pipelined request may have been read along with the one before.
        if state.phase != Phase::Head {
            *state = State::idle();
        }
        state.phase = Phase::Working;
    }

    pub fn enter(&self, phase: Phase) {
        let mut state = self.state();
        state.phase = phase;
        state.lags_from = Instant::now() + TRANSFER_PATIENCE;
    }

    pub fn note_read(&self, bytes: usize) {
        let mut state = self.state();
        match state.phase {
            Phase::Idle if bytes > 0 => *state = State { phase: Phase::Head, ..State::idle() },
            Phase::Receiving => state.credit(bytes),
            _ => {}
        }
    }

    /// What was read after the last response was the rest of that request's body, and not a new
    /// head.
    pub fn note_body_discarded(&self) {
        let mut state = self.state();
        if state.phase == Phase::Head {
            *state = State::idle();
        }
    }

    pub fn note_written(&self, bytes: usize) {
        let mut state = self.state();
        if state.phase == Phase::Sending {
            state.credit(bytes);
        }
    }

    pub fn note_handed_over(&self) {
        self.state().is_handed_over = true;
    }

    pub fn note_flushed(&self) {
        let mut state = self.state();
        if state.is_handed_over {
            *state = State::idle();
        }
    }

    /// Since when the client has been lagging, if it is.
    fn lagging_since(&self) -> Option<Instant> {
        let state = self.state();
        (state.phase != Phase::Working && state.lags_from <= Instant::now())
            .then_some(state.lags_from)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Connections {
    pub fn insert(&self, id: u64, connection: Arc<Connection>) {
        self.open().insert(id, connection);
    }

    pub fn remove(&self, id: u64) {
        self.open().remove(&id);
    }

    /// Makes room for one more connection, if any client is lagging.
    pub fn evict_longest_lagging(&self) {
        let open = self.open();
        let lagging =
            open.values().filter_map(|connection| Some((connection.lagging_since()?, connection)));
        if let Some((_, connection)) = lagging.min_by_key(|&(since, _)| since) {
            connection.eviction.notify_one();
        }
    }

    /// Frees the memory that the bodies and responses of lagging clients hold.
    pub fn evict_lagging_transfers(&self) {
        for connection in self.open().values() {
            let holds_memory = matches!(connection.phase(), Phase::Receiving | Phase::Sending);
            if holds_memory && connection.lagging_since().is_some() {
                connection.eviction.notify_one();
            }
        }
    }

    fn open(&self) -> MutexGuard<'_, HashMap<u64, Arc<Connection>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
