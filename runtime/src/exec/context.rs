//! What one thread works with during one call of compiled code, and what it keeps between calls.
#![allow(unsafe_code)]

use std::mem::{self, offset_of};
use std::ptr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::boundary::{export_object, export_tensor};
use super::heap::{Block, BlockPool, Budget, Heap, Outlives, ReturnPool};
use super::object::Object;
use super::tensor::BoxedTensor;
use super::view::OwnedView;
use super::words::{Objects, Words};
use super::{Dispatcher, Function, Result};
use crate::host::{Controls, Random, RunError, RunStrings, SeededRuns, Transaction, Value};
use crate::kernels::Staged;
use crate::threads::Threads;

/// Back edges are polled less often while they come faster than this.
const POLL_INTERVAL: Duration = Duration::from_micros(50);
/// The most back edges between two polls, which bounds the delay when iterations suddenly become
/// slow.
const MAX_FUEL: usize = 64;

/// What the caller lends to all the threads of a run.
#[derive(Clone, Copy)]
pub(super) struct Environment<'a> {
    pub controls: &'a Controls,
    pub threads: &'a Threads,
    pub seeded_runs: Option<&'a SeededRuns>,
    pub caches: &'a [Transaction],
}

/// What the running code can call: that of the model, or of a dispatch's body.
#[derive(Clone, Copy)]
pub(super) struct Callees<'a> {
    pub functions: &'a [Function],
    pub dispatcher: &'a dyn Dispatcher,
}

/// Why code has failed.
#[derive(Default)]
pub(super) struct Fault {
    /// What a routine failed with.
    pub error: Option<RunError>,
    /// The bits of the scalars that a failed check of the code's own shows.
    pub details: Vec<u64>,
}

/// What one thread keeps from call to call, so that a steady run allocates nothing.
pub(super) struct Workspace {
    pub blocks: BlockPool,
    pub random: Random,
    words: Words,
    /// One for each thread of a parallel region.
    workers: Vec<Workspace>,
}

impl Workspace {
    pub fn new(returns: Arc<ReturnPool>) -> Self {
        Self {
            blocks: BlockPool::new(returns),
            random: Random::default(),
            words: Words::default(),
            workers: Vec::new(),
        }
    }

    /// Lends `work` a context for calling compiled code.
    #[inline(always)]
    pub fn enter<'outer, T>(
        &'outer mut self,
        environment: Environment<'outer>,
        callees: Callees<'outer>,
        budget: Budget<'outer>,
        work: impl for<'r> FnOnce(&mut Context<'r>, Outlives<'outer, 'r>) -> T,
    ) -> T {
        let Self { blocks, random, words, workers } = self;
        Heap::scope(blocks, budget, move |heap, outlives| {
            let mut context = Context {
                // A run that nothing can stop never polls.
                fuel: if environment.controls.can_stop() { 1 } else { usize::MAX },
                static_owner: heap.static_owner(),
                staged: Staged::NONE,
                heap,
                words,
                random,
                workers,
                environment,
                callees,
                strings: RunStrings::default(),
                results: Vec::new(),
                passed: Objects::new(),
                is_in_body: false,
                fault: Fault::default(),
                last_poll: None,
            };
            work(&mut context, outlives)
        })
    }

    /// Takes back all that the run still has.
    #[inline]
    pub fn end_run(&mut self) {
        self.blocks.end_run();
        for worker in &mut self.workers {
            worker.end_run();
        }
    }

    /// The memory that is kept for later runs.
    pub fn bytes_held(&self) -> usize {
        self.blocks.bytes_held() + self.workers.iter().map(Self::bytes_held).sum::<usize>()
    }
}

/// The first argument of compiled code, and of the routines that it calls.
#[repr(C)]
pub(super) struct Context<'r> {
    /// How many back edges may be taken before the next poll.
    fuel: usize,
    /// The owner that compiled code gives its constants.
    static_owner: Block<'r>,
    /// The block that an epilogue is called for, if its kernel stages that.
    pub staged: Staged,
    pub heap: Heap<'r>,
    /// The values that a routine hands to compiled code.
    pub words: &'r mut Words,
    pub random: &'r mut Random,
    pub workers: &'r mut Vec<Workspace>,
    environment: Environment<'r>,
    /// Within [`Self::call_body`] these do not last for `'r`, so they are only ever lent out.
    callees: Callees<'r>,
    /// Only the thread that runs the entry function looks into strings.
    pub strings: RunStrings,
    /// What the entry function has returned so far.
    pub results: Vec<Value<'static>>,
    /// The operands of a dispatch, or the results of its body.
    pub passed: Objects<'r>,
    /// Whether the code that runs is the body of a dispatch.
    is_in_body: bool,
    pub fault: Fault,
    last_poll: Option<Poll>,
}

#[derive(Clone, Copy)]
struct Poll {
    time: Instant,
    /// The fuel that was handed out then.
    fuel: usize,
}

impl<'r> Context<'r> {
    pub const FUEL_OFFSET: usize = offset_of!(Self, fuel);
    pub const STATIC_OWNER_OFFSET: usize = offset_of!(Self, static_owner);
    pub const STAGED_START_OFFSET: usize = offset_of!(Self, staged.start);
    pub const STAGED_PITCH_OFFSET: usize = offset_of!(Self, staged.pitch);

    #[inline]
    pub fn environment(&self) -> Environment<'r> {
        self.environment
    }

    /// Lends `work` what the running code can call.
    #[inline]
    pub fn with_callees<T>(&mut self, work: impl FnOnce(&mut Self, Callees<'_>) -> T) -> T {
        let callees = self.callees;
        work(self, callees)
    }

    /// Calls compiled code, and returns what that does.
    ///
    /// # Safety
    /// The function must be one of the callees, and have been compiled for these words and bounds.
    #[inline]
    pub unsafe fn call(
        &mut self,
        function: Function,
        words: *const u64,
        bounds: [usize; 4],
    ) -> usize {
        let [a, b, c, d] = bounds;
        // SAFETY: the caller's promise.
        unsafe { function(ptr::from_mut(self).cast(), words, a, b, c, d) }
    }

    /// Calls the entry of a dispatch's body on the context's words.
    ///
    /// # Safety
    /// `entry` must be one of `callees`, and have been compiled for those words.
    pub unsafe fn call_body(&mut self, entry: Function, callees: Callees<'_>) -> usize {
        // SAFETY: the callees are taken out again below, since compiled code does not unwind. Until
        // then only `with_callees` reads them, for less than the time of this call.
        let callees = unsafe { mem::transmute::<Callees<'_>, Callees<'r>>(callees) };
        let outer_callees = mem::replace(&mut self.callees, callees);
        let outer_owner = mem::replace(&mut self.static_owner, self.heap.body_constants());
        let was_in_body = mem::replace(&mut self.is_in_body, true);
        // SAFETY: the caller's promise.
        let site = unsafe { self.call(entry, self.words.as_ptr(), [0; 4]) };
        self.callees = outer_callees;
        self.static_owner = outer_owner;
        self.is_in_body = was_in_body;
        site
    }

    /// Adds an operand of a dispatch.
    pub fn pass_tensor(&mut self, tensor: OwnedView<'_, 'r>) -> Result<()> {
        let boxed = BoxedTensor::new(&mut self.heap, tensor.view())?;
        tensor.release(&mut self.heap);
        self.passed.push(boxed.into());
        Ok(())
    }

    /// Adds a result of the running function. `remaining` counts it and those that will follow.
    #[inline]
    pub fn return_tensor(&mut self, tensor: OwnedView<'_, 'r>, remaining: usize) -> Result<()> {
        if self.is_in_body {
            return self.pass_tensor(tensor);
        }
        self.results.reserve_exact(remaining);
        self.results.push(export_tensor(&mut self.heap, tensor)?.into());
        Ok(())
    }

    /// As [`Self::return_tensor`].
    pub fn return_object(&mut self, object: Object<'r>, remaining: usize) -> Result<()> {
        if self.is_in_body {
            self.passed.push(object);
            return Ok(());
        }
        self.results.reserve_exact(remaining);
        self.results.push(export_object(&mut self.heap, object)?);
        Ok(())
    }

    /// Fails if the run must stop, and otherwise refuels.
    pub fn poll(&mut self) -> Result<()> {
        self.environment.controls.poll()?;
        let now = Instant::now();
        self.fuel = match self.last_poll {
            Some(last) if now - last.time < POLL_INTERVAL => (2 * last.fuel).min(MAX_FUEL),
            Some(_) | None => 1,
        };
        self.last_poll = Some(Poll { time: now, fuel: self.fuel });
        Ok(())
    }
}
