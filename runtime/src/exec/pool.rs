//! The contexts that no run is using, and how much of their memory is kept.
//!
//! A run takes the context that was used last, whose heap then shrinks to what runs need. The
//! others, which only concurrent runs reach, never get that chance, so they are dropped here.

use std::sync::{Arc, Mutex};

use super::context::Context;
use super::heap::Depot;
use crate::process::PerProcess;

/// A context that this many runs in a row have not needed is dropped.
const UNUSED_RUNS: usize = 256;
/// What a model keeps while nothing runs, besides the context that was used last.
const SPARE_BYTES: usize = 64 << 20;

/// The contexts that no run is using, with their memory. Executables that stand in for each other
/// share them.
#[derive(Default)]
pub struct ContextPool {
    idle: PerProcess<Mutex<Idle>>,
    depot: Arc<Depot>,
}

#[derive(Default)]
struct Idle {
    /// The one that was used last is at the end.
    #[expect(clippy::vec_box, reason = "a context is too large to move for each run")]
    stack: Vec<Box<Context>>,
    running: usize,
    /// The runs since unused contexts were last dropped, and the lowest that the stack has been
    /// since.
    runs: usize,
    low_water: usize,
}

impl ContextPool {
    #[inline]
    pub(super) fn take(&self) -> Box<Context> {
        let mut idle = self.idle.lock();
        let context = idle.stack.pop();
        idle.running += 1;
        idle.low_water = idle.low_water.min(idle.stack.len());
        drop(idle);
        context.unwrap_or_else(|| Box::new(Context::new(self.depot.clone())))
    }

    #[inline]
    pub(super) fn put_back(&self, context: Box<Context>) {
        let mut idle = self.idle.lock();
        idle.stack.push(context);
        // The child of a fork may end a run that it did not count.
        idle.running = idle.running.saturating_sub(1);
        if idle.stack.len() == 1 {
            return;
        }
        let surplus = idle.surplus();
        if surplus > 0 {
            let dropped = Vec::from_iter(idle.stack.drain(..surplus));
            idle.low_water = idle.low_water.saturating_sub(surplus);
            // Unmapping takes long, and other runs need not wait for it.
            drop(idle);
            drop(dropped);
            self.depot.shrink();
        }
    }
}

impl Idle {
    /// Counts a run that has ended, and tells how many contexts to drop from the bottom of the
    /// stack.
    fn surplus(&mut self) -> usize {
        let mut unused = 0;
        self.runs += 1;
        if self.runs == UNUSED_RUNS {
            unused = std::mem::replace(&mut self.low_water, self.stack.len());
            self.runs = 0;
        }
        if self.running > 0 {
            return unused;
        }
        let mut spare_bytes = 0;
        for (position, context) in self.stack.iter().enumerate().rev().skip(1) {
            spare_bytes += context.bytes_held();
            if spare_bytes > SPARE_BYTES {
                return unused.max(position + 1);
            }
        }
        unused
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::exec::heap::Kind;

    /// Runs that overlap, each of which needs `size` bytes.
    fn burst(contexts: &ContextPool, runs: usize, size: usize) {
        for mut context in Vec::from_iter((0..runs).map(|_| contexts.take())) {
            context.heap.allocate(size, Kind::Bytes).unwrap();
            context.end();
            contexts.put_back(context);
        }
    }

    fn bytes_held(contexts: &ContextPool) -> usize {
        contexts.idle.lock().stack.iter().map(|context| context.bytes_held()).sum()
    }

    #[test]
    fn a_burst_leaves_little_behind_and_small_runs_free_the_rest() {
        let contexts = ContextPool::default();
        let size = 16 << 20;
        for _ in 0..3 {
            burst(&contexts, 12, size);
        }
        assert!((size..=size + SPARE_BYTES).contains(&bytes_held(&contexts)));
        for _ in 0..2 * UNUSED_RUNS {
            burst(&contexts, 1, 64);
        }
        assert_eq!(bytes_held(&contexts), 64);
    }

    #[test]
    fn steady_concurrent_runs_keep_their_contexts() {
        let contexts = ContextPool::default();
        for _ in 0..2 * UNUSED_RUNS {
            burst(&contexts, 4, 4096);
            assert_eq!(bytes_held(&contexts), 4 * 4096);
        }
    }
}
