use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Barrier, Mutex};
use std::thread;

use tenon_runtime::threads::{Pool, Threads};

const LONG: u64 = 1_000_000_000;

#[test]
fn many_callers_each_get_every_task_once_and_unique_workers() {
    let threads = Threads::new(3);
    let call = |tasks: usize| {
        let runs = Vec::from_iter((0..tasks).map(|_| AtomicUsize::new(0)));
        let owners = Mutex::new([None; 3]);
        threads.for_each(tasks, LONG, &|worker, task| {
            let me = thread::current().id();
            assert_eq!(*owners.lock().unwrap()[worker].get_or_insert(me), me);
            runs[task].fetch_add(1, Relaxed);
        });
        assert!(runs.iter().all(|runs| runs.load(Relaxed) == 1));
    };
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..300).for_each(call));
        }
    });
}

#[test]
fn helpers_take_part_and_their_panics_reach_the_caller() {
    let threads = Threads::new(3);
    let all_in = Barrier::new(3);
    let body = |worker, _| {
        all_in.wait();
        assert_ne!(worker, 2);
    };
    assert!(catch_unwind(AssertUnwindSafe(|| threads.for_each(3, LONG, &body))).is_err());
}

/// Counts requests and drops them.
#[derive(Default)]
struct Refusing(AtomicUsize);

impl Pool for Refusing {
    fn spawn(&self, _: Box<dyn FnOnce() + Send>) {
        self.0.fetch_add(1, Relaxed);
    }
}

#[test]
fn a_pool_is_asked_only_for_long_loops_and_need_not_help() {
    let pool = Arc::new(Refusing::default());
    let done = AtomicUsize::new(0);
    let threads = Threads::with_pool(4, pool.clone());
    let count = |nanos| {
        threads.for_each(10, nanos, &|_, _| _ = done.fetch_add(1, Relaxed));
        (done.load(Relaxed), pool.0.load(Relaxed))
    };
    assert_eq!([count(1000), count(LONG), count(LONG)], [(10, 0), (20, 3), (30, 6)]);
}

#[test]
fn a_pool_is_asked_for_many_short_loops_in_a_row() {
    const SHORT: u64 = 10_000;
    let pool = Arc::new(Refusing::default());
    let threads = Threads::with_pool(2, pool.clone());
    threads.for_each(2, SHORT, &|_, _| {});
    assert_eq!(pool.0.load(Relaxed), 0);
    for _ in 0..1000 {
        threads.for_each(2, SHORT, &|_, _| {});
    }
    assert!(pool.0.load(Relaxed) > 0);
}
