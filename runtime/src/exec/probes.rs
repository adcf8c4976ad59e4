//! The words in which code that was compiled for profiling says what it is doing.

use std::sync::atomic::{AtomicUsize, Ordering};

/// One function's steps, by number. The code writes with plain stores, so runs that overlap
/// miscount.
#[derive(Debug)]
pub struct Probes {
    running: AtomicUsize,
    calls: Box<[AtomicUsize]>,
}

impl Probes {
    /// The step of a function that is not running.
    pub const IDLE: usize = 0;

    pub fn new(steps: usize) -> Self {
        Self { running: Self::IDLE.into(), calls: (0..steps).map(|_| 0.into()).collect() }
    }

    /// The addresses of the running step's number and of one step's count of calls, if there is
    /// such a step.
    pub fn addresses(&self, step: usize) -> Option<[usize; 2]> {
        let calls = self.calls.get(step)?;
        Some([self.running.as_ptr().expose_provenance(), calls.as_ptr().expose_provenance()])
    }

    /// Any thread may ask, at any time.
    pub fn running(&self) -> usize {
        self.running.load(Ordering::Relaxed)
    }

    /// How often each step has begun since this was last asked.
    pub fn take_calls(&self) -> Vec<usize> {
        self.calls.iter().map(|calls| calls.swap(0, Ordering::Relaxed)).collect()
    }
}
