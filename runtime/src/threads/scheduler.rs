//! Shares loops between their callers and a pool's threads, by work stealing.
//!
//! A loop is a [`Job`] on its caller's stack. Helpers join it only while it is in the queue, and
//! the caller returns only when all of them have left.
#![allow(unsafe_code)]

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use std::{hint, mem, ptr};

use super::{Pool, part};
use crate::process::{PerProcess, lock};
use crate::target::Target;

/// How long a thread with nothing to do stays awake.
const SPIN_TIME: Duration = Duration::from_micros(100);
/// From here on it lets others have its core between looks.
const YIELD_TIME: Duration = Duration::from_micros(20);
/// How often it looks for work between two readings of the clock.
const SPINS_PER_CLOCK_READ: usize = 64;
/// The most runs of consecutive tasks that a loop is cut into.
const MAX_PARTITIONS: usize = 16;
/// The number under which the caller of a loop works on it.
const CALLER: usize = 0;

pub(super) struct Scheduler {
    /// How many threads may help a caller.
    helpers: usize,
    pool: Arc<dyn Pool>,
    queue: PerProcess<Arc<JobQueue>>,
    min_nanos_per_worker: u64,
    min_nanos_to_wake: u64,
}

/// The loops that have room for another helper, oldest first.
#[derive(Default)]
struct JobQueue {
    entries: Mutex<Vec<QueueEntry>>,
    /// The length of `entries`, which helpers watch without the lock.
    len: PaddedCounter,
    /// Helpers that the pool was asked for and that have not finished.
    awake_helpers: AtomicUsize,
    streak: Mutex<Option<Streak>>,
}

/// Loops that have followed one another so closely that a helper would have stayed awake for all.
#[derive(Clone, Copy)]
struct Streak {
    nanos: u64,
    last_end: Instant,
}

struct QueueEntry {
    /// Not truly static: see [`Enqueued`].
    job: &'static Job<'static>,
    next_worker: usize,
}

/// A counter on a cache line of its own.
#[derive(Default)]
#[repr(align(64))]
struct PaddedCounter(AtomicUsize);

/// One parallel loop.
struct Job<'a> {
    body: &'a (dyn Fn(usize, usize) + Sync),
    tasks: usize,
    workers: usize,
    /// For each partition, how many of its tasks have been claimed.
    claimed: [PaddedCounter; MAX_PARTITIONS],
    /// Helpers that have joined and not yet left.
    active_helpers: AtomicUsize,
    caller: Thread,
    /// What a helper panicked with.
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Scheduler {
    pub fn new(helpers: usize, pool: Arc<dyn Pool>) -> Self {
        let Target { min_nanos_per_worker, min_nanos_to_wake, .. } = Target::host();
        let queue = PerProcess::default();
        Self { helpers, pool, queue, min_nanos_per_worker, min_nanos_to_wake }
    }

    /// The helpers and the caller.
    #[inline]
    pub fn max_workers(&self) -> usize {
        self.helpers + 1
    }

    #[inline]
    pub fn workers_for(&self, nanos: u64) -> usize {
        // Most loops are short, and are spared the division.
        if nanos < 2 * self.min_nanos_per_worker {
            return 1;
        }
        (nanos / self.min_nanos_per_worker).min(self.max_workers() as u64) as usize
    }

    /// Runs a loop on two or more `workers`.
    pub fn run(
        &self,
        tasks: usize,
        workers: usize,
        nanos: u64,
        body: &(dyn Fn(usize, usize) + Sync),
    ) {
        let job = Job {
            body,
            tasks,
            workers,
            claimed: Default::default(),
            active_helpers: AtomicUsize::new(0),
            caller: thread::current(),
            panic: Mutex::default(),
        };
        let queue = self.queue.get();
        let enqueued = Enqueued::new(queue, &job);
        // A short loop wakes nobody, though helpers that are still spinning join it. Many in a row,
        // such as the products of a decoder's step, count as one long loop.
        let streak_nanos = queue.streak_nanos().saturating_add(nanos);
        let worth_waking = (streak_nanos / self.min_nanos_to_wake).min(workers as u64 - 1);
        self.wake(worth_waking as usize);
        job.work(CALLER);
        drop(enqueued);
        *lock(&queue.streak) = Some(Streak { nanos: streak_nanos, last_end: Instant::now() });
        if let Some(panic) = lock(&job.panic).take() {
            resume_unwind(panic);
        }
    }

    /// Asks the pool for helpers until each caller could have `wanted` of them, or all are awake.
    fn wake(&self, wanted: usize) {
        let queue = self.queue.get();
        let limit = self.helpers.min(wanted * queue.len.0.load(Relaxed));
        for _ in 0..wanted {
            let Some(helper) = Helper::new(queue, limit) else { break };
            self.pool.spawn(Box::new(move || helper.serve()));
        }
    }
}

impl Job<'_> {
    /// Drains the worker's own partition, and then steals from the others.
    fn work(&self, worker: usize) {
        let partitions = self.workers.min(MAX_PARTITIONS);
        let partition_len = self.tasks.div_ceil(partitions);
        for step in 0..partitions {
            let partition = (worker + step) % partitions;
            let tasks = part(self.tasks, partition_len, partition);
            loop {
                let claimed = self.claimed[partition].0.fetch_add(1, Relaxed);
                if claimed >= tasks.len() {
                    break;
                }
                (self.body)(worker, tasks.start + claimed);
            }
        }
    }
}

/// Keeps a job in the queue. Dropping it, also in a panic, waits until no helper can touch the job.
struct Enqueued<'a> {
    queue: &'a JobQueue,
    job: &'a Job<'a>,
}

impl<'a> Enqueued<'a> {
    fn new(queue: &'a JobQueue, job: &'a Job<'a>) -> Self {
        // SAFETY: `drop` takes the reference out of the queue, and waits for each helper that
        // copied it.
        let shared = unsafe { mem::transmute::<&Job<'_>, &'static Job<'static>>(job) };
        queue.edit(|entries| entries.push(QueueEntry { job: shared, next_worker: CALLER + 1 }));
        Self { queue, job }
    }
}

impl Drop for Enqueued<'_> {
    fn drop(&mut self) {
        self.queue.edit(|entries| entries.retain(|entry| !ptr::addr_eq(entry.job, self.job)));
        let all_have_left = || self.job.active_helpers.load(Acquire) == 0;
        if !spin_until(all_have_left) {
            while !all_have_left() {
                thread::park();
            }
        }
    }
}

impl JobQueue {
    /// The work of the streak that a loop joins if it starts now.
    fn streak_nanos(&self) -> u64 {
        let streak = *lock(&self.streak);
        streak.filter(|streak| streak.last_end.elapsed() < SPIN_TIME).map_or(0, |it| it.nanos)
    }

    fn edit<R>(&self, change: impl FnOnce(&mut Vec<QueueEntry>) -> R) -> R {
        let mut entries = lock(&self.entries);
        let result = change(&mut entries);
        self.len.0.store(entries.len(), Relaxed);
        result
    }

    /// Joins the oldest job, under a worker's number of its own.
    fn join(&self) -> Option<(*const Job<'static>, usize)> {
        self.edit(|entries| {
            let entry = entries.first_mut()?;
            let job = entry.job;
            let worker = entry.next_worker;
            // Under the lock, so that a caller which has taken its job out sees every helper.
            job.active_helpers.fetch_add(1, Relaxed);
            entry.next_worker += 1;
            if entry.next_worker == job.workers {
                entries.remove(0);
            }
            Some((ptr::from_ref(job), worker))
        })
    }
}

/// Counts as awake until it is dropped, whether or not the pool ran it.
struct Helper(Arc<JobQueue>);

impl Helper {
    /// `None` if `limit` helpers are awake already.
    fn new(queue: &Arc<JobQueue>, limit: usize) -> Option<Self> {
        let count_one = |awake| (awake < limit).then_some(awake + 1);
        queue.awake_helpers.fetch_update(Relaxed, Relaxed, count_one).ok()?;
        Some(Self(Arc::clone(queue)))
    }

    /// Works on jobs until none has come for a while.
    fn serve(self) {
        while spin_until(|| self.0.len.0.load(Relaxed) > 0) {
            let Some((job, worker)) = self.0.join() else {
                continue;
            };
            // SAFETY: the caller keeps the job alive until `active_helpers` falls, which is its
            // last use here.
            let job = unsafe { &*job };
            if let Err(panic) = catch_unwind(AssertUnwindSafe(|| job.work(worker))) {
                *lock(&job.panic) = Some(panic);
            }
            let caller = job.caller.clone();
            if job.active_helpers.fetch_sub(1, Release) == 1 {
                caller.unpark();
            }
        }
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        self.0.awake_helpers.fetch_sub(1, Relaxed);
    }
}

/// Waits awake until `is_ready`, and tells whether that came within [`SPIN_TIME`].
fn spin_until(is_ready: impl Fn() -> bool) -> bool {
    // Most waits are over before the clock is worth reading.
    let mut start = None;
    loop {
        for _ in 0..SPINS_PER_CLOCK_READ {
            if is_ready() {
                return true;
            }
            hint::spin_loop();
        }
        let waited = start.get_or_insert_with(Instant::now).elapsed();
        if waited > SPIN_TIME {
            return false;
        }
        if waited > YIELD_TIME {
            // The thread that this one waits for may need its core.
            thread::yield_now();
        }
    }
}
