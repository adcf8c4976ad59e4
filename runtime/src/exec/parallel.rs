//! Running an outlined region on several threads, each with a context of its own.
#![allow(unsafe_code)]

use std::mem;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use super::context::{Callees, Context, Environment, Fault, Workspace};
use super::heap::Budget;
use super::{Function, SUCCESS};
use crate::host::RunError;
use crate::kernels::Staged;
use crate::threads::{Threads, part};

/// What a routine that runs a region returns when it fails by itself. The region's own sites count
/// from the next.
pub(super) const OWN_SITE: usize = 1;
/// How many scalar operations vector code does in a nanosecond, roughly.
const WORK_PER_NANO: u64 = 5;
/// The longest that a range should take, so that a run notices soon that it must stop.
const MAX_RANGE_NANOS: u64 = 500_000;
/// The longest loop that needs no poll of its own. Its length is only an estimate, so this is well
/// below that of a range.
const MAX_UNPOLLED_NANOS: u64 = MAX_RANGE_NANOS / 16;
/// The most ranges of one loop. Even after the run has been stopped, each takes a moment to skip.
const MAX_RANGES: u64 = 1 << 20;
/// Each helper adds this many ranges, so that one which starts late does not hold up the others.
const RANGES_PER_HELPER: usize = 4;
/// Ranges are multiples of this where they can be, so that they leave no tails to vector loops.
const RANGE_ALIGNMENT: usize = 64;

/// An outlined region, ready to be called by each worker.
pub(super) struct Fork<'a> {
    function: Function,
    captures: *const u64,
    environment: Environment<'a>,
    callees: Callees<'a>,
    budget: Budget<'a>,
    /// One for each of the run's threads.
    workspaces: *mut Workspace,
    /// Where the first call to fail did so, and why.
    failure: OnceLock<(usize, Fault)>,
}

// SAFETY: captures are only read, and `call` demands that each workspace is used by one thread.
unsafe impl Sync for Fork<'_> {}

impl Fork<'_> {
    /// Calls the region, unless it has failed already.
    ///
    /// # Safety
    /// `worker` must be below the count of the run's threads, and no other call with it may be
    /// under way. The bounds must be a part of the region's work that no other call is given,
    /// and `staged` must hold that part if the region reads it from there.
    #[inline]
    pub unsafe fn call(&self, worker: usize, bounds: [usize; 4], staged: Staged) {
        if self.failure.get().is_some() {
            return;
        }
        // SAFETY: the caller's promise.
        let workspace = unsafe { &mut *self.workspaces.add(worker) };
        workspace.enter(self.environment, self.callees, self.budget, |context, _| {
            context.staged = staged;
            // SAFETY: the caller's promise, and that made to `fork`.
            let site = unsafe { context.call(self.function, self.captures, bounds) };
            if site != SUCCESS {
                self.failure.get_or_init(|| (site, mem::take(&mut context.fault)));
            }
        });
    }
}

impl Context<'_> {
    /// Lets `body` call a region from the run's threads, and returns the site at which the region
    /// failed, or 0.
    ///
    /// # Safety
    /// The running code's function of that number must have been compiled for these captures.
    #[inline]
    pub(super) unsafe fn fork(
        &mut self,
        function: usize,
        captures: *const u64,
        body: impl FnOnce(&Fork),
    ) -> usize {
        let environment = self.environment();
        while self.workers.len() < environment.threads.count() {
            self.workers.push(Workspace::new(Arc::default()));
        }
        // The scratch of all workers counts together. A region within a region adds to the same
        // sum.
        let own_use = AtomicUsize::new(self.heap.bytes_used());
        let is_limited = environment.controls.max_bytes() < usize::MAX;
        let shared_use = self.heap.shared_use().or(is_limited.then_some(&own_use));

        let failure = self.with_callees(|context, callees| {
            // Loops within the region stay on their worker's thread.
            let one_thread = Threads::default();
            let fork = Fork {
                function: callees.functions[function],
                captures,
                environment: Environment { threads: &one_thread, ..environment },
                callees,
                budget: Budget { shared_use, ..Budget::new(environment.controls) },
                workspaces: context.workers.as_mut_ptr(),
                failure: OnceLock::new(),
            };
            body(&fork);
            fork.failure.into_inner()
        });

        if let Some(shared_use) = shared_use {
            for worker in self.workers.iter_mut() {
                shared_use.fetch_sub(worker.blocks.take_claim(), Relaxed);
            }
        }
        let Some((site, fault)) = failure else {
            return SUCCESS;
        };
        self.fault = fault;
        site
    }

    /// Runs `loop.parallel` over `count` iterations, which take about `work` scalar operations in
    /// all. Returns the site at which it failed, or 0.
    ///
    /// # Safety
    /// The running code's function of that number must have been compiled for these captures, as
    /// the body of a loop with that many independent iterations.
    #[inline]
    pub(super) unsafe fn parallel(
        &mut self,
        function: usize,
        captures: *const u64,
        count: i64,
        work: i64,
    ) -> usize {
        if count <= 0 {
            return SUCCESS;
        }
        let count = count as usize;
        let Environment { controls, threads, .. } = self.environment();
        // An estimate that has overflowed is a large one.
        let nanos = work as u64 / WORK_PER_NANO;
        let needs_polls = nanos > MAX_UNPOLLED_NANOS && controls.can_stop();
        if needs_polls || threads.workers_for(nanos) > 1 {
            // SAFETY: the caller's promise.
            return unsafe { self.run_ranges(function, captures, count, nanos) };
        }
        // SAFETY: the caller's promise.
        self.with_callees(|context, callees| unsafe {
            context.call(callees.functions[function], captures, [0, count, 0, 0])
        })
    }

    /// The site of a region's failure if there is one, else that of the routine's `own` error.
    #[inline]
    pub(super) fn first_failure(&mut self, site: usize, own: Option<RunError>) -> usize {
        if site != SUCCESS || own.is_none() {
            return site;
        }
        self.fault.error = own;
        OWN_SITE
    }

    /// Cuts a loop into ranges, which the run's threads share, with a poll before each.
    ///
    /// # Safety
    /// As for [`Self::parallel`].
    unsafe fn run_ranges(
        &mut self,
        function: usize,
        captures: *const u64,
        count: usize,
        nanos: u64,
    ) -> usize {
        let Environment { controls, threads, .. } = self.environment();
        let range_len = range_len(count, nanos, threads.workers_for(nanos));
        let stop = OnceLock::new();
        let share_out = |fork: &Fork| {
            threads.for_each(count.div_ceil(range_len), nanos, &|worker, task| {
                if stop.get().is_some() {
                    return;
                }
                if let Err(error) = controls.poll() {
                    stop.get_or_init(|| error);
                    return;
                }
                let range = part(count, range_len, task);
                // SAFETY: `for_each` gives each worker to one thread, and each task to one call.
                unsafe { fork.call(worker, [range.start, range.end, 0, 0], Staged::NONE) };
            });
        };
        // SAFETY: the caller's promise.
        let site = unsafe { self.fork(function, captures, share_out) };
        self.first_failure(site, stop.into_inner())
    }
}

/// How many of a loop's `count` iterations make one task.
fn range_len(count: usize, nanos: u64, workers: usize) -> usize {
    let ranges_for_balance = (1 + RANGES_PER_HELPER * (workers - 1)).next_power_of_two();
    let ranges_for_polls = (nanos / MAX_RANGE_NANOS).min(MAX_RANGES) as usize;
    let len = count.div_ceil(ranges_for_balance.max(ranges_for_polls));
    // Rounding a short range up would upset the balance.
    if len >= 4 * RANGE_ALIGNMENT { len.next_multiple_of(RANGE_ALIGNMENT) } else { len }
}
