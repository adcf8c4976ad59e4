//! What one thread of one run works with.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::heap::{Block, Depot, Heap};
use super::{Function, Result};
use crate::host::{Controls, Dispatcher, Random, RunError, Value};
use crate::threads::Threads;

/// Back edges are polled less often while they come faster than this.
const POLL_INTERVAL: Duration = Duration::from_micros(50);
/// The most back edges between two polls, which bounds the delay when iterations suddenly become slow.
const MOST_FUEL: usize = 64;

/// What the caller lends to all the threads of a run.
#[derive(Clone, Copy)]
pub(super) struct Environment<'a> {
    pub controls: &'a Controls,
    pub threads: &'a Threads,
    pub dispatcher: &'a dyn Dispatcher,
    pub functions: &'a [Function],
}

#[repr(C)]
pub(super) struct Context {
    pub fuel: usize,
    pub lasting: Block,
    /// Valid from [`Self::begin`] until the code that was then called returns.
    environment: *const Environment<'static>,
    /// The values that a routine hands to compiled code.
    pub words: Vec<u64>,
    /// The values that compiled code hands out: results, or the arguments of a dispatch.
    pub values: Vec<Value<'static>>,
    /// Why a routine failed, or the bits of the scalars that a failed check shows.
    pub error: Option<RunError>,
    pub details: Vec<u64>,
    pub random: Random,
    /// One for each thread of a parallel region.
    pub workers: Vec<Context>,
    last_poll: Option<(Instant, usize)>,
    pub heap: Heap,
}

// SAFETY: the environment is `Sync`, and is only read while its run lasts.
unsafe impl Send for Context {}

impl Context {
    pub fn new(depot: Arc<Depot>) -> Self {
        let heap = Heap::new(depot);
        let (words, values, error, details, random, workers, last_poll) = Default::default();
        let (lasting, environment) = (heap.lasting(), std::ptr::null());
        Self { fuel: 0, lasting, environment, words, values, error, details, random, workers, last_poll, heap }
    }

    /// Prepares for a call of compiled code, while the code around that holds `used` bytes.
    #[inline]
    pub fn begin(&mut self, environment: &Environment, used: usize) {
        self.environment = std::ptr::from_ref(environment).cast();
        self.fuel = if environment.controls.can_stop() { 1 } else { usize::MAX };
        self.last_poll = None;
        self.heap.controls = environment.controls;
        self.heap.used = used;
        self.heap.limit = environment.controls.most_bytes();
    }

    /// Takes back all that the run still has.
    #[inline]
    pub fn end(&mut self) {
        self.heap.end_run();
        self.workers.iter_mut().for_each(|worker| worker.heap.end_run());
    }

    #[inline]
    pub fn environment<'a>(&self) -> &'a Environment<'a> {
        // SAFETY: only routines call this, and they run within the call that `begin` prepared.
        unsafe { &*self.environment.cast() }
    }

    /// Fails if the run must stop, and otherwise refuels.
    pub fn poll(&mut self) -> Result<()> {
        self.environment().controls.poll()?;
        let now = Instant::now();
        self.fuel = match self.last_poll {
            Some((then, fuel)) if now - then < POLL_INTERVAL => (2 * fuel).min(MOST_FUEL),
            _ => 1,
        };
        self.last_poll = Some((now, self.fuel));
        Ok(())
    }
}
