//! Polls for a stop by the amount of work done, where the size of one step is a request's choice.

use super::error::Error;

/// Asked, from any worker, whether the caller has given up.
pub type ShouldStop<'a> = &'a (dyn Fn() -> bool + Sync);

/// The multiply-adds, or elements moved, between two polls: from ten microseconds to a few
/// milliseconds.
pub(crate) const WORK_PER_POLL: usize = 1 << 20;

/// Counts one thread's work since its last poll. The default never stops.
#[derive(Default)]
pub(crate) struct Pacer<'a> {
    should_stop: Option<ShouldStop<'a>>,
    work: usize,
}

impl<'a> Pacer<'a> {
    #[inline]
    pub fn new(should_stop: Option<ShouldStop<'a>>) -> Self {
        Self { should_stop, work: 0 }
    }

    /// Records work, and fails if a poll is due and says to stop.
    #[inline]
    pub fn spend(&mut self, work: usize) -> Result<(), Error> {
        self.work = self.work.saturating_add(work);
        if self.work < WORK_PER_POLL {
            return Ok(());
        }
        self.work = 0;
        self.poll()
    }

    /// Whether a poll can ever fail.
    pub fn can_stop(&self) -> bool {
        self.should_stop.is_some()
    }

    /// Fails if the caller has given up.
    #[inline]
    pub fn poll(&self) -> Result<(), Error> {
        if self.should_stop.is_some_and(|should_stop| should_stop()) {
            Err(Error::Stopped)
        } else {
            Ok(())
        }
    }
}
