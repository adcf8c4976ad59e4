//! Running an outlined region on several threads, each with a context of its own.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::Function;
use super::context::{Context, Environment};
use crate::host::RunError;
use crate::threads::{Threads, part};

/// What a routine that runs a region returns when it fails by itself. The region's own sites count
/// from the next.
pub(super) const OWN_SITE: usize = 1;
/// How many scalar operations vector code does in a nanosecond, roughly.
const WORK_PER_NANO: u64 = 5;
/// The longest that a range should take, so that a run notices soon that it must stop.
const RANGE_NANOS: u64 = 500_000;
/// The most ranges of one loop. Even after the run has been stopped, each takes a moment to skip.
const MAX_RANGES: u64 = 1 << 20;
/// Ranges are multiples of this where they can be, so that they leave no tails to vector loops.
const RANGE_UNIT: usize = 64;

/// An outlined region, ready to be called by each worker.
pub(super) struct Fork<'a> {
    function: Function,
    captures: *const u64,
    environment: Environment<'a>,
    workers: *mut Context,
    /// The first site that failed, and on which worker.
    site: AtomicUsize,
    failed_worker: AtomicUsize,
}

// SAFETY: captures are only read, and each worker's context is used by one thread.
unsafe impl Sync for Fork<'_> {}

impl Fork<'_> {
    pub fn has_failed(&self) -> bool {
        self.site.load(Relaxed) != 0
    }

    /// Calls the region, unless it has failed already. `worker` must belong to the calling thread.
    #[inline]
    pub fn call(&self, worker: usize, [a, b, c, d]: [usize; 4]) {
        if self.has_failed() {
            return;
        }
        // SAFETY: there is a context for each worker, and the function was compiled for these
        // captures.
        let site = unsafe {
            let context = self.workers.add(worker);
            (*context).begin(&self.environment, 0);
            (self.function)(context.cast(), self.captures, a, b, c, d)
        };
        if site != 0 && self.site.compare_exchange(0, site, Relaxed, Relaxed).is_ok() {
            self.failed_worker.store(worker, Relaxed);
        }
    }
}

impl Context {
    /// Lets `body` call a region from the run's threads, and returns the site at which the region
    /// failed, or 0.
    #[inline]
    pub(super) fn fork(
        &mut self,
        function: usize,
        captures: *const u64,
        body: impl FnOnce(&Fork),
    ) -> usize {
        let environment = self.environment();
        while self.workers.len() < environment.threads.count() {
            self.workers.push(Context::new(Arc::default()));
        }
        // The scratch of all workers counts together. A region within a region adds to the same
        // sum.
        let own_use = AtomicUsize::new(self.heap.used);
        let is_limited = environment.controls.most_bytes() < usize::MAX;
        let shared_use = environment.shared_use.or(is_limited.then_some(&own_use));
        let fork = Fork {
            function: environment.functions[function],
            captures,
            environment: Environment { threads: &Threads::default(), shared_use, ..*environment },
            workers: self.workers.as_mut_ptr(),
            site: AtomicUsize::new(0),
            failed_worker: AtomicUsize::new(0),
        };
        body(&fork);
        if let Some(shared_use) = shared_use {
            for worker in &mut self.workers {
                shared_use.fetch_sub(worker.heap.give_up_share(), Relaxed);
            }
        }
        if fork.has_failed() {
            self.take_failure(fork.failed_worker.load(Relaxed));
        }
        fork.site.load(Relaxed)
    }

    /// Runs `loop.parallel`, and returns the site at which it failed, or 0.
    #[inline]
    pub(super) fn parallel(
        &mut self,
        function: usize,
        captures: *const u64,
        count: i64,
        work: i64,
    ) -> usize {
        let Environment { controls, threads, functions, .. } = *self.environment();
        // An estimate that has overflowed is a large one.
        let nanos = work as u64 / WORK_PER_NANO;
        let workers = threads.workers_for(nanos);
        if count <= 0 {
            0
        } else if workers == 1 && (nanos <= RANGE_NANOS / 16 || !controls.can_stop()) {
            // SAFETY: the function was compiled for these captures.
            unsafe {
                functions[function](
                    std::ptr::from_mut(self).cast(),
                    captures,
                    0,
                    count as usize,
                    0,
                    0,
                )
            }
        } else {
            self.run_ranges(function, captures, count as usize, nanos)
        }
    }

    fn run_ranges(
        &mut self,
        function: usize,
        captures: *const u64,
        count: usize,
        nanos: u64,
    ) -> usize {
        let Environment { controls, threads, .. } = *self.environment();
        let for_balance = 4 * threads.workers_for(nanos) - 3;
        let size = count.div_ceil(
            for_balance.next_power_of_two().max((nanos / RANGE_NANOS).min(MAX_RANGES) as usize),
        );
        let size = if size >= 4 * RANGE_UNIT { size.next_multiple_of(RANGE_UNIT) } else { size };
        let stop = std::sync::OnceLock::new();
        let site = self.fork(function, captures, |fork| {
            threads.for_each(count.div_ceil(size), nanos, &|worker, task| {
                if stop.get().is_some() {
                    return;
                }
                match controls.poll() {
                    Ok(()) => {
                        let range = part(count, size, task);
                        fork.call(worker, [range.start, range.end, 0, 0]);
                    }
                    Err(error) => _ = stop.set(error),
                }
            });
        });
        self.first_failure(site, stop.into_inner())
    }

    /// The site of a region's failure if there is one, else that of the routine's own.
    #[inline]
    pub(super) fn first_failure(&mut self, site: usize, own: Option<RunError>) -> usize {
        if site != 0 || own.is_none() {
            return site;
        }
        self.error = own;
        OWN_SITE
    }

    #[cold]
    fn take_failure(&mut self, worker: usize) {
        self.error = self.workers[worker].error.take();
        self.details = std::mem::take(&mut self.workers[worker].details);
        self.workers.iter_mut().for_each(|worker| worker.error = None);
    }
}
