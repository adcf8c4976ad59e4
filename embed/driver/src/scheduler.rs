//! Decides on which thread a compilation that a run calls for takes place, and bounds how many do.
//!
//! The compiler cannot be interrupted at any moment. So a run that can be stopped leaves the work
//! to another thread and only waits for it: if it gives up, the compilation goes on for later runs.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use tenon_runtime::host::{Controls, RunError};
use tenon_runtime::process::PerProcess;

use crate::cache::Slot;

/// The most threads that compile for the runs of one model, whether or not those still wait.
const MAX_THREADS: usize = 4;
/// How often a run that waits looks at its controls.
const POLL_INTERVAL: Duration = Duration::from_millis(1);

/// The compilations of one model that are under way on threads of their own. Each gives a `T`.
pub(crate) struct Scheduler<T> {
    threads: PerProcess<Arc<AtomicUsize>>,
    /// The last one that was started in the background. There is one at a time.
    background: PerProcess<Mutex<Option<Arc<Slot<T>>>>>,
    is_abandoned: AtomicBool,
}

/// Counts as one of the [`MAX_THREADS`] until it is dropped.
struct Permit(Arc<AtomicUsize>);

impl Drop for Permit {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Release);
    }
}

impl<T> Default for Scheduler<T> {
    fn default() -> Self {
        Self {
            threads: PerProcess::default(),
            background: PerProcess::default(),
            is_abandoned: AtomicBool::new(false),
        }
    }
}

impl<T: Send + Sync + 'static> Scheduler<T> {
    /// The value of a slot. If that is empty, `prepare` gives the job that fills it, which must not
    /// panic.
    #[inline]
    pub(crate) fn obtain<'s, Job: FnOnce() -> T + Send + 'static>(
        &self,
        slot: &'s Arc<Slot<T>>,
        controls: &Controls,
        prepare: impl Fn() -> Job,
    ) -> Result<&'s T, RunError> {
        loop {
            if let Some(value) = slot.value.get() {
                return Ok(value);
            }
            if !controls.can_stop() {
                break;
            }
            controls.poll()?;
            if let Some(permit) = self.claim(slot) {
                let job = prepare();
                let filled = slot.clone();
                let waiter = thread::current();
                let fill = move || {
                    filled.value.get_or_init(job);
                    drop(permit);
                    waiter.unpark();
                };
                if thread::Builder::new().name("tenon-compile".into()).spawn(fill).is_err() {
                    // A late answer is better than none.
                    break;
                }
            }
            thread::park_timeout(POLL_INTERVAL);
        }
        Ok(slot.value.get_or_init(|| prepare()()))
    }

    /// Starts to fill a slot, unless another is being filled in the background: a later run will
    /// then ask again.
    #[cold]
    pub(crate) fn fill_in_background<Job: FnOnce() -> T + Send + 'static>(
        &self,
        slot: &Arc<Slot<T>>,
        prepare: impl FnOnce() -> Job,
    ) {
        let Ok(mut background) = self.background.get().try_lock() else {
            return;
        };
        if background.as_ref().is_some_and(|last| last.value.get().is_none()) {
            return;
        }
        let job = prepare();
        let filled = slot.clone();
        let fill = move || {
            filled.value.get_or_init(job);
        };
        if thread::Builder::new().name("tenon-specialize".into()).spawn(fill).is_ok() {
            *background = Some(slot.clone());
        }
    }

    /// Returns once the slot that is being filled in the background, if any, is full.
    pub(crate) fn wait_for_background(&self) {
        let last = self.background.lock().clone();
        if let Some(slot) = last {
            slot.value.wait();
        }
    }

    /// Returns once no job is under way.
    pub(crate) fn wait_for_all(&self) {
        self.wait_for_background();
        while self.threads.get().load(Acquire) > 0 {
            thread::sleep(POLL_INTERVAL);
        }
    }

    /// Says that the model is gone, so that the jobs which are under way may stop.
    pub(crate) fn abandon(&self) {
        self.is_abandoned.store(true, Relaxed);
    }

    /// Lets go of the last slot that was filled in the background, whose code refers back to this
    /// scheduler.
    pub(crate) fn forget_background(&self) {
        let last = self.background.lock().take();
        drop(last);
    }

    pub(crate) fn is_abandoned(&self) -> bool {
        self.is_abandoned.load(Relaxed)
    }

    /// The right to start a thread for a slot, if no thread has been started for it and there is
    /// room for one.
    fn claim(&self, slot: &Slot<T>) -> Option<Permit> {
        if slot.is_claimed.load(Relaxed) {
            return None;
        }
        let threads = self.threads.get();
        threads
            .fetch_update(Relaxed, Relaxed, |count| (count < MAX_THREADS).then_some(count + 1))
            .ok()?;
        let permit = Permit(threads.clone());
        let was_claimed = slot.is_claimed.swap(true, Relaxed);
        (!was_claimed).then_some(permit)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::OnceLock;

    use super::*;

    /// Controls that stop a run at its third poll.
    fn impatient() -> Controls {
        let polls = AtomicUsize::new(0);
        Controls::new().interrupt(Arc::new(move || polls.fetch_add(1, Relaxed) >= 2))
    }

    #[test]
    fn runs_that_give_up_leave_a_bounded_number_of_jobs_which_serve_later_runs() {
        let scheduler = Scheduler::default();
        let may_finish = Arc::new(OnceLock::new());
        let started = AtomicUsize::new(0);
        let prepare = || {
            started.fetch_add(1, Relaxed);
            let may_finish = may_finish.clone();
            move || *may_finish.wait()
        };
        let slots = Vec::from_iter((0..3 * MAX_THREADS).map(|_| Arc::<Slot<u8>>::default()));
        for slot in &slots {
            assert_eq!(scheduler.obtain(slot, &impatient(), prepare), Err(RunError::Cancelled));
        }
        assert_eq!(started.load(Relaxed), MAX_THREADS);

        may_finish.set(7).unwrap();
        let patient = Controls::new().timeout(Duration::from_secs(600));
        for slot in &slots {
            assert_eq!(scheduler.obtain(slot, &patient.started(), prepare), Ok(&7));
        }
        assert_eq!(started.load(Relaxed), slots.len());
    }
}
