//! Keeps all the runs of a process together within the memory that the machine and its cgroups have
//! left.
//!
//! Linux grants memory that it does not have, and kills the process when the pages are touched. So
//! runs announce what they take from the system, and every few megabytes that is held against what
//! the system says is left. Memory that has been granted but not yet touched is missing from the
//! system's figure, and is estimated here.

mod system;

use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::RunError;
use crate::process::PerProcess;
use system::Usage;

/// What runs may take before the system is first asked. Small models never ask.
const FIRST_CREDIT: usize = 8 << 20;
/// The most that runs may take before it is asked again. Touching this much takes far longer than
/// asking.
const MAX_CREDIT: usize = 64 << 20;

static CEILING: Ceiling = Ceiling::new();

/// How many more bytes the machine and the process's cgroups can give it now, on a system that
/// tells.
pub fn available_memory() -> Option<usize> {
    Usage::read(Path::new("/")).map(|usage| usage.spare)
}

/// Announces that a run is about to allocate `bytes`, and fails if the system could not provide
/// them.
pub(crate) fn reserve(bytes: usize) -> Result<(), RunError> {
    CEILING.reserve(bytes, || Usage::read(Path::new("/")))
}

/// Announces that bytes which were reserved have been freed.
pub(crate) fn release(bytes: usize) {
    CEILING.release(bytes);
}

/// Room under the ceiling for memory that a run allocates by ordinary means. Dropping it gives the
/// room back.
#[derive(Debug, Default)]
pub struct Reservation {
    bytes: usize,
}

impl Reservation {
    pub fn new(bytes: usize) -> Result<Self, RunError> {
        reserve(bytes)?;
        Ok(Self { bytes })
    }

    /// Makes sure that there is room for `bytes` in all.
    #[inline]
    pub fn grow_to(&mut self, bytes: usize) -> Result<(), RunError> {
        if bytes > self.bytes {
            reserve(bytes - self.bytes)?;
            self.bytes = bytes;
        }
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        release(self.bytes);
    }
}

struct Ceiling {
    /// What has been reserved and not released.
    held: AtomicUsize,
    /// What may be reserved without asking the system. Releasing adds none, since the host may use
    /// that memory next.
    credit: AtomicUsize,
    last_sample: PerProcess<Mutex<Sample>>,
}

/// How things stood after the system was last asked.
#[derive(Default)]
struct Sample {
    held: usize,
    resident: usize,
    /// How much of `held` had no pages yet.
    untouched: usize,
}

impl Sample {
    /// Estimates how much of what is `held` now has no pages yet: what had none before, plus what
    /// has been reserved since, less what has become resident since.
    fn untouched_now(&self, held: usize, resident: usize) -> usize {
        // Either change may be negative, so all that is added comes first.
        let added = self.untouched + held + self.resident;
        added.saturating_sub(self.held + resident).min(held)
    }
}

impl Ceiling {
    const fn new() -> Self {
        let last_sample =
            PerProcess::initially(Mutex::new(Sample { held: 0, resident: 0, untouched: 0 }));
        Self { held: AtomicUsize::new(0), credit: AtomicUsize::new(FIRST_CREDIT), last_sample }
    }

    /// `ask` gives `None` on a system that does not tell, whose allocator then has the last word.
    fn reserve(&self, bytes: usize, ask: impl FnOnce() -> Option<Usage>) -> Result<(), RunError> {
        let spend = |credit: usize| credit.checked_sub(bytes);
        if self.credit.fetch_update(Relaxed, Relaxed, spend).is_ok() {
            self.held.fetch_add(bytes, Relaxed);
            return Ok(());
        }
        // One thread at a time, so that two runs are not both granted the same memory.
        let mut last = self.last_sample.lock();
        let usage = ask().unwrap_or(Usage { spare: isize::MAX as usize, resident: 0 });
        let held = self.held.load(Relaxed);
        let untouched = last.untouched_now(held, usage.resident);
        *last = Sample { held, resident: usage.resident, untouched };

        let spare = usage.spare.saturating_sub(untouched);
        if bytes > spare {
            let message =
                format!("cannot allocate {bytes} bytes of memory: the system has {spare} to spare");
            return Err(RunError::OutOfMemory(message));
        }
        self.held.fetch_add(bytes, Relaxed);
        // Half of what is left, so that the system is asked more often as it runs low.
        self.credit.store(MAX_CREDIT.min((spare - bytes) / 2), Relaxed);
        last.held += bytes;
        last.untouched += bytes;
        Ok(())
    }

    fn release(&self, bytes: usize) {
        self.held.fetch_sub(bytes, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GIB: usize = 1 << 30;

    /// A machine of 10 GiB, of which the process has touched `resident` GiB.
    fn machine(resident: usize) -> impl FnOnce() -> Option<Usage> {
        move || Some(Usage { spare: (10 - resident) * GIB, resident: resident * GIB })
    }

    #[test]
    fn runs_share_the_ceiling_before_they_touch_their_memory() {
        let ceiling = Ceiling::new();
        assert!(matches!(ceiling.reserve(10 * GIB, machine(1)), Err(RunError::OutOfMemory(_))));
        assert_eq!(ceiling.reserve(6 * GIB, machine(1)), Ok(()));
        assert!(ceiling.reserve(6 * GIB, machine(1)).is_err());
        ceiling.release(6 * GIB);
        assert_eq!(ceiling.reserve(6 * GIB, machine(1)), Ok(()));
    }

    #[test]
    fn memory_that_has_been_touched_counts_once() {
        let ceiling = Ceiling::new();
        for resident in 1..10 {
            assert_eq!(ceiling.reserve(GIB, machine(resident)), Ok(()));
        }
        assert!(ceiling.reserve(GIB, machine(10)).is_err());
    }

    #[test]
    fn many_small_allocations_reach_the_ceiling_but_seldom_ask() {
        let ceiling = Ceiling::new();
        let mut asked = 0;
        let mut ask = || {
            asked += 1;
            machine(9)()
        };
        let granted =
            (0..100_000).take_while(|_| ceiling.reserve(1 << 16, &mut ask).is_ok()).count();
        assert!((GIB..=GIB + FIRST_CREDIT).contains(&(granted << 16)), "{granted}");
        assert!(asked < 40, "{asked}");
    }
}
