//! Shares loops between their callers and a pool's threads. A loop lives on its caller's stack:
//! helpers enter it only while it is posted, and the caller returns only when all of them have
//! left.
#![allow(unsafe_code)]

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use std::{hint, mem, ptr};

use super::{Pool, part};
use crate::process::PerProcess;

/// How long a thread with nothing to do stays awake.
const LINGER: Duration = Duration::from_micros(100);
/// The least work that pays for waking a helper.
const NANOS_TO_WAKE: u64 = 30_000;
/// The most runs of consecutive tasks that a loop is cut into.
const LANES: usize = 16;

pub(super) struct Crew {
    helpers: usize,
    pool: Arc<dyn Pool>,
    board: PerProcess<Arc<Board>>,
}

#[derive(Default)]
struct Board {
    posted: Mutex<Vec<Posting>>,
    /// The length of `posted`, which helpers watch without the lock.
    open: Counter,
    /// Helpers that the pool was asked for and that have not finished.
    awake: AtomicUsize,
}

/// A loop that has room for another helper.
struct Posting {
    job: &'static Job<'static>,
    next_worker: usize,
}

/// A counter on a cache line of its own.
#[derive(Default)]
#[repr(align(64))]
struct Counter(AtomicUsize);

struct Job<'a> {
    body: &'a (dyn Fn(usize, usize) + Sync),
    tasks: usize,
    workers: usize,
    /// For each lane, how many of its tasks have been claimed.
    claimed: [Counter; LANES],
    /// Helpers that have entered and not yet left.
    inside: AtomicUsize,
    caller: Thread,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Crew {
    pub fn new(helpers: usize, pool: Arc<dyn Pool>) -> Self {
        Self { helpers, pool, board: PerProcess::default() }
    }

    pub fn helpers(&self) -> usize {
        self.helpers
    }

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
            inside: AtomicUsize::new(0),
            caller: thread::current(),
            panic: Mutex::default(),
        };
        let posted = Posted::new(self.board.get(), &job);
        self.wake((nanos / NANOS_TO_WAKE).min(workers as u64 - 1) as usize);
        job.work(0);
        drop(posted);
        if let Some(panic) = lock(&job.panic).take() {
            resume_unwind(panic);
        }
    }

    /// Asks the pool for helpers until each caller could have `wanted` of them, or all are awake.
    fn wake(&self, wanted: usize) {
        let board = self.board.get();
        let limit = self.helpers.min(wanted * board.open.0.load(Relaxed));
        for _ in 0..wanted {
            if board
                .awake
                .fetch_update(Relaxed, Relaxed, |awake| (awake < limit).then_some(awake + 1))
                .is_err()
            {
                break;
            }
            let helper = Helper(Arc::clone(board));
            self.pool.spawn(Box::new(move || helper.serve()));
        }
    }
}

impl Job<'_> {
    /// Drains the worker's own lane, then the others.
    fn work(&self, worker: usize) {
        let lanes = self.workers.min(LANES);
        let size = self.tasks.div_ceil(lanes);
        for lane in (worker..worker + lanes).map(|lane| lane % lanes) {
            let tasks = part(self.tasks, size, lane);
            while let Some(task) = tasks.clone().nth(self.claimed[lane].0.fetch_add(1, Relaxed)) {
                (self.body)(worker, task);
            }
        }
    }
}

/// Keeps a loop on the board. Dropping it, also in a panic, waits until no helper can touch the
/// loop.
struct Posted<'a> {
    board: &'a Board,
    job: &'a Job<'a>,
}

impl<'a> Posted<'a> {
    fn new(board: &'a Board, job: &'a Job<'a>) -> Self {
        // SAFETY: `drop` takes the reference off the board, and waits for each helper that copied
        // it.
        let shared = unsafe { mem::transmute::<&Job<'_>, &'static Job<'static>>(job) };
        board.edit(|posted| posted.push(Posting { job: shared, next_worker: 1 }));
        Self { board, job }
    }
}

impl Drop for Posted<'_> {
    fn drop(&mut self) {
        self.board.edit(|posted| posted.retain(|posting| !ptr::addr_eq(posting.job, self.job)));
        let all_left = || self.job.inside.load(Acquire) == 0;
        if !linger(all_left) {
            while !all_left() {
                thread::park();
            }
        }
    }
}

impl Board {
    fn edit<R>(&self, change: impl FnOnce(&mut Vec<Posting>) -> R) -> R {
        let mut posted = lock(&self.posted);
        let result = change(&mut posted);
        self.open.0.store(posted.len(), Relaxed);
        result
    }

    /// Enters the oldest loop that has room, under a worker index of its own.
    fn enter(&self) -> Option<(*const Job<'static>, usize)> {
        self.edit(|posted| {
            let posting = posted.first_mut()?;
            let job = posting.job;
            let worker = posting.next_worker;
            job.inside.fetch_add(1, Relaxed);
            posting.next_worker += 1;
            if posting.next_worker == job.workers {
                posted.remove(0);
            }
            Some((ptr::from_ref(job), worker))
        })
    }
}

/// Counts as awake until it is dropped, whether or not the pool ran it.
struct Helper(Arc<Board>);

impl Helper {
    fn serve(self) {
        while linger(|| self.0.open.0.load(Relaxed) > 0) {
            let Some((job, worker)) = self.0.enter() else {
                continue;
            };
            // SAFETY: the caller keeps the loop alive until `inside` falls, which is its last use
            // here.
            let job = unsafe { &*job };
            if let Err(panic) = catch_unwind(AssertUnwindSafe(|| job.work(worker))) {
                *lock(&job.panic) = Some(panic);
            }
            let caller = job.caller.clone();
            if job.inside.fetch_sub(1, Release) == 1 {
                caller.unpark();
            }
        }
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        self.0.awake.fetch_sub(1, Relaxed);
    }
}

/// Waits awake for `ready`, and gives up after [`LINGER`].
fn linger(ready: impl Fn() -> bool) -> bool {
    let mut start = None;
    loop {
        for _ in 0..64 {
            if ready() {
                return true;
            }
            hint::spin_loop();
        }
        let waited = start.get_or_insert_with(Instant::now).elapsed();
        if waited > LINGER {
            return false;
        }
        if waited > LINGER / 5 {
            // The thread that this one waits for may need its core.
            thread::yield_now();
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
