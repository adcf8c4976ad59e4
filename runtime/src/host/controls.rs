//! The bounds that a caller puts on one run.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::RunError;

/// Stops runs from another thread. Clones share one flag, which stays set.
#[derive(Clone, Debug, Default)]
pub struct CancelHandle(Arc<AtomicBool>);

impl CancelHandle {
    /// A handle that is not cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Stops every run that was given this handle, now or later.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether [`Self::cancel`] has been called.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// When a run must stop. The default sets no bounds. One value may serve any number of runs.
#[derive(Clone, Default)]
pub struct Controls {
    deadline: Option<Instant>,
    /// [`Self::started`] turns it into a deadline.
    timeout: Option<Duration>,
    cancel: Option<CancelHandle>,
    interrupt: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
    memory_limit: Option<usize>,
}

impl Controls {
    /// No bounds.
    pub const fn new() -> Self {
        Self { deadline: None, timeout: None, cancel: None, interrupt: None, memory_limit: None }
    }

    /// Fails the run if it has not ended by the instant `deadline`, which is the same for every
    /// run.
    #[must_use]
    pub fn deadline(self, deadline: Instant) -> Self {
        Self { deadline: Some(deadline), ..self }
    }

    /// Fails each run that takes longer than `timeout` from its own start. With a deadline too, the
    /// earlier one holds.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Fails the run once `handle` is cancelled.
    #[must_use]
    pub fn cancel_handle(self, handle: CancelHandle) -> Self {
        Self { cancel: Some(handle), ..self }
    }

    /// Fails the run if its outputs and working memory would pass `bytes`. Inputs, weights and code
    /// do not count.
    ///
    /// With or without a limit, a run fails if it asks for more than the machine or its cgroup has
    /// left.
    #[must_use]
    pub fn memory_limit(self, bytes: usize) -> Self {
        Self { memory_limit: Some(bytes), ..self }
    }

    /// Cancels the run once `interrupt` returns true. Any of the run's threads may call it, at
    /// every poll.
    #[doc(hidden)]
    #[must_use]
    pub fn interrupt(self, interrupt: Arc<dyn Fn() -> bool + Send + Sync>) -> Self {
        Self { interrupt: Some(interrupt), ..self }
    }

    /// The controls of a run that starts now. Only these can be polled for a timeout.
    #[doc(hidden)]
    #[inline]
    pub fn started(&self) -> Cow<'_, Self> {
        let Some(timeout) = self.timeout else {
            return Cow::Borrowed(self);
        };
        // A timeout beyond the end of the clock never passes.
        let timeout_ends = Instant::now().checked_add(timeout);
        let deadline = [timeout_ends, self.deadline].into_iter().flatten().min();
        Cow::Owned(Self { deadline, timeout: None, ..self.clone() })
    }

    /// Whether [`Self::poll`] can fail at all.
    #[doc(hidden)]
    #[inline]
    pub fn can_stop(&self) -> bool {
        self.deadline.is_some() || self.cancel.is_some() || self.interrupt.is_some()
    }

    /// Whether its handle has been cancelled. Unlike [`Self::poll`], it reads no clock.
    #[doc(hidden)]
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.cancel.as_ref().is_some_and(CancelHandle::is_cancelled)
    }

    /// Fails if the run must stop. It may read the clock, so call it every few microseconds at
    /// most.
    #[doc(hidden)]
    #[inline]
    pub fn poll(&self) -> Result<(), RunError> {
        if self.is_cancelled() || self.interrupt.as_ref().is_some_and(|interrupt| interrupt()) {
            return Err(RunError::Cancelled);
        }
        if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return Err(RunError::Deadline);
        }
        Ok(())
    }

    /// The most bytes that a run may hold.
    #[inline]
    pub(crate) fn max_bytes(&self) -> usize {
        self.memory_limit.unwrap_or(usize::MAX)
    }

    /// Fails unless a run that holds `held` bytes may take `more`.
    #[doc(hidden)]
    #[inline]
    pub fn admit(&self, held: usize, more: usize) -> Result<(), RunError> {
        let limit = self.max_bytes();
        if held.saturating_add(more) > limit {
            return Err(over_limit(limit, held, more));
        }
        Ok(())
    }
}

#[cold]
fn over_limit(limit: usize, held: usize, more: usize) -> RunError {
    RunError::OutOfMemory(format!(
        "{more} more bytes, with {held} in use, would pass the memory limit of {limit} bytes"
    ))
}

impl fmt::Debug for Controls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Controls")
            .field("deadline", &self.deadline)
            .field("timeout", &self.timeout)
            .field("cancel", &self.cancel)
            .field("memory_limit", &self.memory_limit)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_bound_fails_with_its_own_error() {
        let handle = CancelHandle::new();
        let controls =
            Controls::new().cancel_handle(handle.clone()).timeout(Duration::MAX).memory_limit(10);
        assert_eq!(controls.poll(), Ok(()));
        assert_eq!(controls.admit(4, 6), Ok(()));
        assert!(matches!(controls.admit(4, usize::MAX), Err(RunError::OutOfMemory(_))));
        handle.cancel();
        assert_eq!(controls.poll(), Err(RunError::Cancelled));
        assert_eq!(
            Controls::new().timeout(Duration::ZERO).started().poll(),
            Err(RunError::Deadline)
        );
    }

    #[test]
    fn a_timeout_counts_from_each_start_and_yields_to_an_earlier_deadline() {
        let hour = Duration::from_secs(3600);
        let controls = Controls::new().timeout(hour);
        std::thread::sleep(Duration::from_millis(1));
        let start = Instant::now();
        assert!(controls.started().deadline.unwrap() >= start + hour);
        assert_eq!(controls.deadline(start).started().deadline, Some(start));
    }
}
