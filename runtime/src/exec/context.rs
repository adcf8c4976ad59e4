//! What one thread of one run works with.
#![allow(unsafe_code)]

use std::mem;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::{Duration, Instant};

use super::heap::{Block, Depot, Heap};
use super::{Function, Result};
use crate::host::{Controls, Dispatcher, Random, RunError, SeededRuns, Value};
use crate::threads::Threads;

/// Back edges are polled less often while they come faster than this.
const POLL_INTERVAL: Duration = Duration::from_micros(50);
/// The most back edges between two polls, which bounds the delay when iterations suddenly become
/// slow.
const MOST_FUEL: usize = 64;

/// What the caller lends to all the threads of a run.
#[derive(Clone, Copy)]
pub(super) struct Environment<'a> {
    pub controls: &'a Controls,
    pub threads: &'a Threads,
    pub dispatcher: &'a dyn Dispatcher,
    pub functions: &'a [Function],
    pub seeded_runs: Option<&'a SeededRuns>,
    /// Within a parallel region of a run that has a memory limit: the bytes that all its threads
    /// hold together.
    pub shared_use: Option<&'a AtomicUsize>,
}

#[repr(C)]
pub(super) struct Context {
    pub fuel: usize,
    pub lasting: Block,
    /// Valid from [`Self::begin`] until the code that was then called returns.
    environment: *const Environment<'static>,
    /// The values that a routine hands to compiled code.
    pub words: Vec<u64>,
    /// The results that the entry function has handed out.
    pub values: Vec<Value<'static>>,
    /// The operands of a dispatch, or the results of its body. Each holds a reference.
    pub passed: Vec<Block>,
    /// Whether the code that runs is the body of a dispatch.
    pub is_in_body: bool,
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
        Self {
            fuel: 0,
            lasting: heap.lasting(),
            environment: std::ptr::null(),
            words: Vec::new(),
            values: Vec::new(),
            passed: Vec::new(),
            is_in_body: false,
            error: None,
            details: Vec::new(),
            random: Random::default(),
            workers: Vec::new(),
            last_poll: None,
            heap,
        }
    }

    /// Prepares for a call of compiled code, while the code around that holds `used` bytes.
    #[inline]
    pub fn begin(&mut self, environment: &Environment, used: usize) {
        self.environment = std::ptr::from_ref(environment).cast();
        self.fuel = if environment.controls.can_stop() { 1 } else { usize::MAX };
        self.last_poll = None;
        self.heap.begin(environment.controls, environment.shared_use, used);
    }

    /// Lets `call` run the body of a dispatch, in that body's `environment`.
    pub fn in_body<T>(
        &mut self,
        environment: &Environment,
        call: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer_environment =
            mem::replace(&mut self.environment, std::ptr::from_ref(environment).cast());
        let outer_lasting = mem::replace(&mut self.lasting, self.heap.body_constants());
        let was_in_body = mem::replace(&mut self.is_in_body, true);
        let outcome = call(self);
        self.environment = outer_environment;
        self.lasting = outer_lasting;
        self.is_in_body = was_in_body;
        outcome
    }

    /// Takes back all that the run still has.
    #[inline]
    pub fn end(&mut self) {
        self.passed.clear();
        self.heap.end_run();
        for worker in &mut self.workers {
            worker.end();
        }
    }

    /// The memory that is kept for later runs.
    pub fn bytes_held(&self) -> usize {
        self.heap.bytes_held() + self.workers.iter().map(Self::bytes_held).sum::<usize>()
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
