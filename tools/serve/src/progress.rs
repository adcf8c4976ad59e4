//! Where an exchange with a client stands, how long it may go on, and whether the client keeps up.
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

use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;

use crate::lock;

/// How long past its deadline a request's answer may take to leave. It may be the news of that very
/// deadline.
pub const FAREWELL: Duration = Duration::from_secs(1);
/// A client that has a request to make sends its head at once.
const HEAD_PATIENCE: Duration = Duration::from_millis(250);
/// How far a body or a response may fall behind [`MIN_BYTES_PER_SECOND`].
pub const TRANSFER_PATIENCE: Duration = Duration::from_secs(2);
const MIN_BYTES_PER_SECOND: f64 = 65_536.0;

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

pub struct Progress(Mutex<State>);

struct State {
    phase: Phase,
    /// When the request's first byte came or, between requests, when the last one ended.
    start: Instant,
    /// When the client begins to lag, unless it moves more bytes by then.
    lags_from: Instant,
    /// The HTTP library has the whole response, so its next flush ends the request.
    is_handed_over: bool,
}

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
}

impl Progress {
    pub fn new() -> Self {
        Self(Mutex::new(State::idle()))
    }

    pub fn phase(&self) -> Phase {
        lock(&self.0).phase
    }

    /// When to close the connection, unless this moves on.
    pub fn deadline(&self, timeouts: Timeouts) -> Instant {
        let state = lock(&self.0);
        match state.phase {
            Phase::Idle => state.start + timeouts.idle,
            Phase::Head => state.start + timeouts.request,
            _ => state.start + timeouts.request + FAREWELL,
        }
    }

    /// When the first byte of the present request came.
    pub fn arrival(&self) -> Instant {
        lock(&self.0).start
    }

    /// Since when the client has been lagging, if it is.
    pub fn lagging_since(&self) -> Option<Instant> {
        let state = lock(&self.0);
        (state.phase != Phase::Working && state.lags_from <= Instant::now())
            .then_some(state.lags_from)
    }

    pub fn become_idle(&self) {
        *lock(&self.0) = State::idle();
    }

    /// A request's head is complete.
    pub fn begin_request(&self) {
        let mut state = lock(&self.0);
        // The head of a pipelined request may have been read along with the one before.
        if state.phase != Phase::Head {
            *state = State::idle();
        }
        state.phase = Phase::Working;
    }

    pub fn enter(&self, phase: Phase) {
        let mut state = lock(&self.0);
        state.phase = phase;
        state.lags_from = Instant::now() + TRANSFER_PATIENCE;
    }

    /// Bytes have come. Between requests, they are the beginning of the next.
    pub fn note_head(&self) {
        let mut state = lock(&self.0);
        if state.phase == Phase::Idle {
            *state = State { phase: Phase::Head, ..State::idle() };
        }
    }

    /// Bytes have moved in the direction of `phase`. A burst earns no more than the patience that a
    /// transfer starts with.
    pub fn credit(&self, phase: Phase, bytes: usize) {
        let mut state = lock(&self.0);
        if state.phase == phase {
            let earned = Duration::from_secs_f64(bytes as f64 / MIN_BYTES_PER_SECOND);
            state.lags_from = (state.lags_from + earned).min(Instant::now() + TRANSFER_PATIENCE);
        }
    }

    /// What was read after the last response was the rest of that request's body, and not a new
    /// head.
    pub fn note_body_discarded(&self) {
        let mut state = lock(&self.0);
        if state.phase == Phase::Head {
            *state = State::idle();
        }
    }

    pub fn note_handed_over(&self) {
        lock(&self.0).is_handed_over = true;
    }

    pub fn note_flushed(&self) {
        let mut state = lock(&self.0);
        if state.is_handed_over {
            *state = State::idle();
        }
    }
}
