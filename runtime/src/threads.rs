//! The parallel loop that every kernel uses.
//!
//! The caller always takes part, and never waits for a helper that has not begun, so a loop
//! finishes even if the pool is busy, and any number of callers may share one [`Threads`]. A helper
//! looks for more work for a tenth of a millisecond after its last task, which bridges the gap
//! between two kernels of a run, and then sleeps. The child of a fork starts helpers of its own.

mod builtin;
mod scheduler;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use builtin::BuiltinPool;
use scheduler::Scheduler;

/// Threads that the embedding program lends.
pub trait Pool: Send + Sync {
    /// Runs `work` on another thread, soon. Work that is late or dropped costs speed only.
    fn spawn(&self, work: Box<dyn FnOnce() + Send>);
}

/// A handle on the threads that a run may use. The default is the calling thread alone.
#[derive(Clone, Default)]
pub struct Threads {
    /// `None` for one thread.
    scheduler: Option<Arc<Scheduler>>,
}

impl Threads {
    /// Uses `count` threads, the caller included. The others start when first needed, and end with
    /// the last handle.
    pub fn new(count: usize) -> Self {
        Self::with_pool(count, Arc::new(BuiltinPool::default()))
    }

    /// Uses the caller and up to `count - 1` threads of `pool`.
    pub fn with_pool(count: usize, pool: Arc<dyn Pool>) -> Self {
        Self { scheduler: (count > 1).then(|| Arc::new(Scheduler::new(count - 1, pool))) }
    }

    /// The most threads that work on one loop.
    #[inline]
    pub fn count(&self) -> usize {
        self.scheduler.as_ref().map_or(1, |scheduler| scheduler.max_workers())
    }

    /// The most threads that work on a loop that would take one thread `nanos` nanoseconds.
    #[inline]
    pub fn workers_for(&self, nanos: u64) -> usize {
        self.scheduler.as_ref().map_or(1, |scheduler| scheduler.workers_for(nanos))
    }

    /// Calls `body(worker, task)` once for each task below `tasks`, which would take one thread
    /// about `nanos`.
    ///
    /// `worker` is below both `tasks` and [`Self::workers_for`], and belongs to one thread for the
    /// whole call. Each worker runs consecutive tasks for as long as it can. A panic in `body`
    /// resumes on the caller.
    #[inline]
    pub fn for_each(&self, tasks: usize, nanos: u64, body: &(dyn Fn(usize, usize) + Sync)) {
        let workers = self.workers_for(nanos).min(tasks);
        if let Some(scheduler) = &self.scheduler
            && workers > 1
        {
            scheduler.run(tasks, workers, nanos, body);
        } else {
            for task in 0..tasks {
                body(0, task);
            }
        }
    }
}

impl fmt::Debug for Threads {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Threads").field(&self.count()).finish()
    }
}

/// The part numbered `index` when `0..len` is cut into parts of `size`.
#[inline]
pub(crate) fn part(len: usize, size: usize, index: usize) -> Range<usize> {
    let start = index * size;
    len.min(start)..len.min(start.saturating_add(size))
}
