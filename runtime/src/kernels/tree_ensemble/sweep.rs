//! Takes a tile of rows down the first nodes of a tree, with a row in each lane of some vectors.
//!
//! Every node is tested on every row, and those rows that are at it move on. Children lie after
//! their parents, so one pass in order is enough. That is far more tests than a walk makes, but
//! they need no gather: a node's column of keys is contiguous, and so is all else.
#![allow(unsafe_code)]

use super::tables::{Key, Node, NodeRow};
use crate::simd::{Isa, select};

/// The size of one column of a tile. The rows' positions take as much, which is half of AVX2's
/// registers.
pub(super) const TILE_BYTES: usize = 256;
/// A position must fit a lane of any size.
pub(super) const MAX_NODES: usize = 1 << u8::BITS;
/// One step of one row's walk takes as long as a sweep takes over this many nodes, leaves
/// included, on one vector.
const NODES_PER_STEP: usize = 3;

/// With fewer rows of keys of this size, so many lanes would be idle that walks are quicker.
pub(super) fn min_rows(key_size: usize) -> usize {
    if key_size == 1 { 32 } else { 16 }
}

type Routine<K, const ROWS: usize> =
    unsafe fn(&[NodeRow<K>], &[u8], &[[K; ROWS]]) -> Option<[u32; ROWS]>;

pub(super) struct Sweep<K: Key, const ROWS: usize> {
    routine: Routine<K, ROWS>,
    /// The keys in a vector.
    lanes: usize,
    /// The positions of the nodes to test: the first `fork_count`.
    forks: [u8; MAX_NODES],
    fork_count: usize,
}

impl<K: Key, const ROWS: usize> Sweep<K, ROWS> {
    pub fn new() -> Self {
        let (routine, words) = select!(I => (sweep::<I, K, ROWS> as Routine<K, ROWS>, I::LANES));
        let lanes = words * size_of::<u32>() / size_of::<K>();
        Self { routine, lanes, forks: [0; _], fork_count: 0 }
    }

    /// Chooses the nodes of a tree to sweep, and tells how many steps a walk may have left then.
    pub fn prepare(&mut self, nodes: &[NodeRow<K>], depth: usize) -> usize {
        if nodes.len() <= (NODES_PER_STEP * self.lanes * depth).min(MAX_NODES) {
            self.list_forks(nodes);
            return 0;
        }
        // Each level has twice the nodes of the one before, and saves one step. The last that pays
        // has as many nodes as a vector has lanes.
        let levels = self.lanes.ilog2() as usize + 1;
        let top = &nodes[..nodes.len().min((1 << levels) - 1)];
        // Only then does `top` hold those levels whole, with children whose positions fit a lane.
        let is_breadth_first = (top.iter().enumerate())
            .all(|(position, node)| Node::<K>::read(node).next <= 2 * position + 1);
        if is_breadth_first {
            self.list_forks(top);
            depth.saturating_sub(levels)
        } else {
            self.list_forks(&[]);
            depth
        }
    }

    fn list_forks(&mut self, nodes: &[NodeRow<K>]) {
        // Leaves lie anywhere among the forks, so a branch on that would be mispredicted.
        let mut count = 0;
        for (position, node) in nodes.iter().enumerate() {
            self.forks[count % MAX_NODES] = position as u8;
            count += usize::from(Node::<K>::read(node).next != position);
        }
        self.fork_count = count;
    }

    /// Where each row of a tile is after the sweep of the tree that was prepared.
    #[inline]
    pub fn run(&self, nodes: &[NodeRow<K>], tile: &[[K; ROWS]]) -> Option<[u32; ROWS]> {
        // SAFETY: the routine was selected for this machine.
        unsafe { (self.routine)(nodes, &self.forks[..self.fork_count], tile) }
    }
}

/// # Safety
/// The machine must have the instruction set.
unsafe fn sweep<I: Isa, K: Key, const ROWS: usize>(
    nodes: &[NodeRow<K>],
    forks: &[u8],
    tile: &[[K; ROWS]],
) -> Option<[u32; ROWS]> {
    // SAFETY: the caller's promise.
    let isa = unsafe { I::assume() };
    isa.vectorize(
        #[inline(always)]
        || {
            let mut positions = [K::zeroed(); ROWS];
            for &fork in forks {
                let Node::<K> { column, first, span, next, .. } =
                    Node::read(nodes.get(usize::from(fork))?);
                let keys = tile.get(column)?;
                let here = K::truncate(fork.into());
                let next = K::truncate(next as u64);
                // The compiler turns this loop into whole vectors, and keeps them in registers.
                for row in 0..ROWS {
                    let moved = keys[row].step_in_lane(first, span, next);
                    positions[row] = if positions[row] == here { moved } else { positions[row] };
                }
            }
            let mut widened = [0; ROWS];
            for row in 0..ROWS {
                widened[row] = positions[row].widen() as u32;
            }
            Some(widened)
        },
    )
}
