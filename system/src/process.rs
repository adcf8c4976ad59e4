//! State that survives `fork`.
//!
//! The child of a fork has only the thread that called it. Locks that other threads held stay held,
//! their edits stay half done, and counts of running threads are wrong. So whatever threads share
//! is either a [`PerProcess`], which the child makes anew, or is touched only inside
//! [`without_fork`], for which a fork waits.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{mem, thread};

use once_cell::race::OnceBox;

/// How many forks lie between the first process and this one.
static GENERATION: AtomicUsize = AtomicUsize::new(0);
/// How many threads are in [`without_fork`].
static FORK_BLOCKERS: AtomicUsize = AtomicUsize::new(0);
/// How many threads are about to fork.
static FORKING_THREADS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// Whether this thread is one of the [`FORK_BLOCKERS`].
    static IS_BLOCKING_FORKS: Cell<bool> = const { Cell::new(false) };
}

/// Forks are rare, so both sides wait by sleeping, which needs no lock that the fork could break in
/// turn.
const PAUSE: Duration = Duration::from_micros(100);

/// A value of which each process has its own. A child never uses or drops that of its parent.
pub struct PerProcess<T: Default> {
    generation: usize,
    value: T,
    /// The value of a descendant of the process that made this one.
    successor: OnceBox<Self>,
}

impl<T: Default> PerProcess<T> {
    /// For a `static`.
    pub const fn initially(value: T) -> Self {
        Self { generation: 0, value, successor: OnceBox::new() }
    }

    /// This process's value, which in a child starts as the default.
    #[inline]
    pub fn get(&self) -> &T {
        self.get_or_inherit(|_| T::default())
    }

    /// This process's value, which a child makes from what the fork left of its parent's. `inherit`
    /// must not block.
    #[inline]
    pub fn get_or_inherit(&self, inherit: impl Fn(&T) -> T) -> &T {
        let generation = GENERATION.load(Relaxed);
        // Each process that has used the value has added a link to the chain. Replacing the value
        // in place would take a lock.
        let mut own = self;
        while own.generation != generation {
            own = own.successor.get_or_init(|| {
                Box::new(Self { generation, value: inherit(&own.value), successor: OnceBox::new() })
            });
        }
        &own.value
    }
}

impl<T: Default> PerProcess<Mutex<T>> {
    /// Locks this process's value.
    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        lock(self.get())
    }
}

/// Locks a mutex whose value stays valid if a thread panics with it.
#[inline]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<T: Default> Default for PerProcess<T> {
    fn default() -> Self {
        watch_for_forks();
        Self {
            generation: GENERATION.load(Relaxed),
            value: T::default(),
            successor: OnceBox::new(),
        }
    }
}

impl<T: Default> Drop for PerProcess<T> {
    fn drop(&mut self) {
        if self.generation != GENERATION.load(Relaxed) {
            // It may be half edited. Left alone, its pages stay shared with the parent.
            mem::forget(mem::take(&mut self.value));
        }
    }
}

/// Runs `work`, which may hold locks or fill lazy statics. A fork by another thread waits until it
/// has returned.
pub fn without_fork<T>(work: impl FnOnce() -> T) -> T {
    // A nested call must not wait for a fork that is waiting for this thread.
    let _blocker = (!IS_BLOCKING_FORKS.get()).then(ForkBlocker::new);
    work()
}

/// Counts this thread among the [`FORK_BLOCKERS`] until it is dropped, also in a panic.
struct ForkBlocker;

impl ForkBlocker {
    fn new() -> Self {
        watch_for_forks();
        // Each side announces itself before it looks for the other, so they cannot both go ahead.
        // This side is the one that backs off.
        FORK_BLOCKERS.fetch_add(1, SeqCst);
        while FORKING_THREADS.load(SeqCst) > 0 {
            FORK_BLOCKERS.fetch_sub(1, SeqCst);
            thread::sleep(PAUSE);
            FORK_BLOCKERS.fetch_add(1, SeqCst);
        }
        IS_BLOCKING_FORKS.set(true);
        Self
    }
}

impl Drop for ForkBlocker {
    fn drop(&mut self) {
        IS_BLOCKING_FORKS.set(false);
        FORK_BLOCKERS.fetch_sub(1, SeqCst);
    }
}

fn watch_for_forks() {
    // Not a `Once`, which a fork could leave locked.
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    if !IS_WATCHING.swap(true, SeqCst) {
        #[cfg(unix)]
        handlers::register();
    }
}

#[cfg(unix)]
#[allow(unsafe_code)]
mod handlers {
    use super::*;

    pub fn register() {
        // SAFETY: the handlers use only atomics and sleep, which a child may do.
        let status =
            unsafe { libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child)) };
        assert_eq!(status, 0, "the C library has no room for fork handlers");
    }

    extern "C" fn before_fork() {
        FORKING_THREADS.fetch_add(1, SeqCst);
        // A thread that forks from within `without_fork` does not wait for itself.
        let own_count = usize::from(IS_BLOCKING_FORKS.get());
        while FORK_BLOCKERS.load(SeqCst) > own_count {
            thread::sleep(PAUSE);
        }
    }

    extern "C" fn in_parent() {
        FORKING_THREADS.fetch_sub(1, SeqCst);
    }

    extern "C" fn in_child() {
        GENERATION.fetch_add(1, SeqCst);
        // The threads that these counted are gone, but for this one.
        FORKING_THREADS.store(0, SeqCst);
        FORK_BLOCKERS.store(IS_BLOCKING_FORKS.get().into(), SeqCst);
    }
}
