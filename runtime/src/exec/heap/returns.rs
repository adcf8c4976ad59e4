//! The memory of outputs: lent to the caller, and returned for later runs when that drops it.
#![allow(unsafe_code)]

use std::ops::Range;
use std::slice;
use std::sync::{Arc, Mutex, Weak};

use super::allocation::{Allocation, payload};
use crate::process::PerProcess;

/// What a pool may keep between runs even if none of them needs it.
pub(super) const ALWAYS_KEPT_BYTES: usize = 4 << 20;
/// More returned blocks than this are not worth keeping, and would make each return slow.
const MAX_RETURNED_BLOCKS: usize = 256;

/// Where the memory of dropped outputs waits for the next run. Any thread may return to it.
#[derive(Default)]
pub(in crate::exec) struct ReturnPool(PerProcess<Mutex<Returned>>);

struct Returned {
    blocks: Vec<Allocation>,
    /// The most bytes that are kept.
    capacity: usize,
}

impl ReturnPool {
    /// Keeps no more than a new pool would, until a run shows that it needs more.
    pub fn shrink(&self) {
        self.set_capacity(ALWAYS_KEPT_BYTES);
    }

    /// Hands over all that has been returned.
    pub(super) fn drain(&self, mut take: impl FnMut(Allocation)) {
        for block in self.0.lock().blocks.drain(..) {
            take(block);
        }
    }

    pub(super) fn set_capacity(&self, capacity: usize) {
        let mut returned = self.0.lock();
        returned.capacity = capacity;
        returned.trim();
    }

    fn put_back(&self, block: Allocation) {
        let mut returned = self.0.lock();
        returned.blocks.push(block);
        returned.trim();
    }
}

impl Default for Returned {
    fn default() -> Self {
        Self { blocks: Vec::new(), capacity: ALWAYS_KEPT_BYTES }
    }
}

impl Returned {
    fn trim(&mut self) {
        let mut held: usize = self.blocks.iter().map(|block| block.capacity()).sum();
        while held > self.capacity || self.blocks.len() > MAX_RETURNED_BLOCKS {
            let block = self.blocks.pop().expect("there are blocks to be over a bound");
            held -= block.capacity();
        }
    }
}

/// The elements of an output, in a block that goes back to its model when it is dropped. It may
/// outlive the model.
pub(in crate::exec) struct Loan {
    /// `None` only while it is dropped.
    block: Option<Allocation>,
    bytes: Range<usize>,
    lender: Weak<ReturnPool>,
}

impl Loan {
    /// # Safety
    /// The `bytes` of the block's payload must be initialised, and nothing else may point to it.
    pub(super) unsafe fn new(
        block: Allocation,
        bytes: Range<usize>,
        lender: &Arc<ReturnPool>,
    ) -> Self {
        Self { block: Some(block), bytes, lender: Arc::downgrade(lender) }
    }
}

impl AsRef<[u8]> for Loan {
    fn as_ref(&self) -> &[u8] {
        let block = self.block.as_ref().expect("a loan has its block until it is dropped");
        let start = payload::<u8>(block.as_ptr());
        // SAFETY: the terms of `new`.
        unsafe { slice::from_raw_parts(start.add(self.bytes.start), self.bytes.len()) }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        if let Some(lender) = self.lender.upgrade()
            && let Some(block) = self.block.take()
        {
            lender.put_back(block);
        }
    }
}
