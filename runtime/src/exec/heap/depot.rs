//! The memory of outputs: lent to the caller, and given back for later runs when that drops it.
#![allow(unsafe_code)]

use std::sync::{Arc, Mutex, Weak};

use super::ALWAYS_KEPT;
use super::block::Block;
use crate::process::PerProcess;

/// Where the memory of dropped outputs waits for the next run, from any thread.
#[derive(Default)]
pub(in crate::exec) struct Depot(PerProcess<Mutex<Returned>>);

struct Returned {
    blocks: Vec<Block>,
    room: usize,
}

impl Depot {
    /// More blocks than this are not worth keeping, and would make each return slow.
    const MOST_BLOCKS: usize = 256;

    /// Keeps no more than a new depot would, until a heap makes room again.
    pub fn shrink(&self) {
        self.set_room(ALWAYS_KEPT);
    }

    /// Hands over all that has been returned.
    pub(super) fn drain(&self, take: impl FnMut(Block)) {
        self.0.lock().blocks.drain(..).for_each(take);
    }

    /// Lends `len` bytes at `data`, which lie in a block that nothing else has.
    pub(super) fn lend(self: &Arc<Self>, block: Block, data: *const u8, len: usize) -> Loan {
        Loan {
            block,
            offset: data.addr() - block.payload::<u8>().addr(),
            len,
            depot: Arc::downgrade(self),
        }
    }

    pub(super) fn set_room(&self, room: usize) {
        let mut returned = self.0.lock();
        returned.room = room;
        returned.trim();
    }
}

impl Default for Returned {
    fn default() -> Self {
        Self { blocks: Vec::new(), room: ALWAYS_KEPT }
    }
}

impl Returned {
    fn trim(&mut self) {
        let mut held: usize = self.blocks.iter().map(|block| block.capacity()).sum();
        while (held > self.room || self.blocks.len() > Depot::MOST_BLOCKS)
            && let Some(block) = self.blocks.pop()
        {
            held -= block.capacity();
            block.destroy();
        }
    }
}

impl Drop for Returned {
    fn drop(&mut self) {
        self.blocks.drain(..).for_each(Block::destroy);
    }
}

/// The elements of an output, in a block that goes back to its depot when it is dropped.
pub(in crate::exec) struct Loan {
    block: Block,
    offset: usize,
    len: usize,
    depot: Weak<Depot>,
}

impl AsRef<[u8]> for Loan {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: these are the elements of a result, and nothing else has the block.
        unsafe { std::slice::from_raw_parts(self.block.payload::<u8>().add(self.offset), self.len) }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let Some(depot) = self.depot.upgrade() else {
            return self.block.destroy();
        };
        let mut returned = depot.0.lock();
        returned.blocks.push(self.block);
        returned.trim();
    }
}
