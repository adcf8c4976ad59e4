//! The workspaces that no run is using, and how much of their memory is kept.
//!
//! A run takes the workspace that was used last, whose blocks then shrink to what runs need. The
//! others, which only concurrent runs reach, never get that chance, so they are dropped here.

use std::mem;
use std::sync::{Arc, Mutex};

use super::context::Workspace;
use super::heap::ReturnPool;
use crate::process::PerProcess;

/// A workspace that this many runs in a row have not needed is dropped.
const MAX_UNUSED_RUNS: usize = 256;
/// What a model keeps while nothing runs, besides the workspace that was used last.
const MAX_SPARE_BYTES: usize = 64 << 20;

/// The memory from which runs make their contexts. Executables that stand in for each other share
/// one pool.
#[derive(Default)]
pub struct ContextPool {
    idle: PerProcess<Mutex<Idle>>,
    returns: Arc<ReturnPool>,
}

#[derive(Default)]
struct Idle {
    /// The one that was used last is at the end.
    #[expect(clippy::vec_box, reason = "a workspace is too large to move for each run")]
    stack: Vec<Box<Workspace>>,
    /// How many runs are under way.
    running: usize,
    /// How many have ended since unused workspaces were last dropped.
    ended_runs: usize,
    /// The lowest that the stack has been since then. No run has needed what lies below.
    low_water: usize,
}

impl ContextPool {
    #[inline]
    pub(super) fn take(&self) -> Box<Workspace> {
        let mut idle = self.idle.lock();
        let workspace = idle.stack.pop();
        idle.running += 1;
        idle.low_water = idle.low_water.min(idle.stack.len());
        drop(idle);
        workspace.unwrap_or_else(|| Box::new(Workspace::new(self.returns.clone())))
    }

    #[inline]
    pub(super) fn put_back(&self, workspace: Box<Workspace>) {
        let mut idle = self.idle.lock();
        idle.stack.push(workspace);
        // The child of a fork may end a run that it did not count.
        idle.running = idle.running.saturating_sub(1);
        if idle.stack.len() == 1 {
            return;
        }
        let surplus = idle.count_ended_run().max(idle.over_budget());
        if surplus > 0 {
            let dropped: Vec<_> = idle.stack.drain(..surplus).collect();
            idle.low_water = idle.low_water.saturating_sub(surplus);
            // Unmapping takes long, and other runs need not wait for it.
            drop(idle);
            drop(dropped);
            self.returns.shrink();
        }
    }
}

impl Idle {
    /// Tells how many workspaces, from the bottom of the stack, have now been unused for too long.
    fn count_ended_run(&mut self) -> usize {
        self.ended_runs += 1;
        if self.ended_runs < MAX_UNUSED_RUNS {
            return 0;
        }
        self.ended_runs = 0;
        mem::replace(&mut self.low_water, self.stack.len())
    }

    /// How many workspaces, from the bottom of the stack, hold more than an idle model may keep.
    fn over_budget(&self) -> usize {
        if self.running > 0 {
            return 0;
        }
        let mut spare_bytes = 0;
        for (position, workspace) in self.stack.iter().enumerate().rev().skip(1) {
            spare_bytes += workspace.bytes_held();
            if spare_bytes > MAX_SPARE_BYTES {
                return position + 1;
            }
        }
        0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::exec::heap::{Budget, Heap};
    use crate::host::Controls;

    /// Runs that overlap, each of which needs `size` bytes.
    fn burst(pool: &ContextPool, runs: usize, size: usize) {
        let workspaces: Vec<_> = (0..runs).map(|_| pool.take()).collect();
        for mut workspace in workspaces {
            Heap::scope(&mut workspace.blocks, Budget::new(&Controls::new()), |mut heap, _| {
                let block = heap.allocate(size).unwrap();
                heap.release(block);
            });
            workspace.end_run();
            pool.put_back(workspace);
        }
    }

    fn bytes_held(pool: &ContextPool) -> usize {
        pool.idle.lock().stack.iter().map(|workspace| workspace.bytes_held()).sum()
    }

    #[test]
    fn a_burst_leaves_little_behind_and_small_runs_free_the_rest() {
        let pool = ContextPool::default();
        let size = 16 << 20;
        for _ in 0..3 {
            burst(&pool, 12, size);
        }
        assert!((size..=size + MAX_SPARE_BYTES).contains(&bytes_held(&pool)));
        for _ in 0..2 * MAX_UNUSED_RUNS {
            burst(&pool, 1, 64);
        }
        assert_eq!(bytes_held(&pool), 64);
    }

    #[test]
    fn steady_concurrent_runs_keep_their_workspaces() {
        let pool = ContextPool::default();
        for _ in 0..2 * MAX_UNUSED_RUNS {
            burst(&pool, 4, 4096);
            assert_eq!(bytes_held(&pool), 4 * 4096);
        }
    }
}
