//! The blocks that one thread's runs allocate from.
//!
//! A pool knows every block that it has, so it can take them all back at once. Freed blocks wait in
//! lists by size class. Between runs it keeps only about what recent runs have needed.
#![allow(unsafe_code)]

use std::mem;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use super::allocation::{
    Allocation, CLASSES, CLASSES_PER_DOUBLING, Header, Kind, class_of, payload,
};
use super::returns::{ALWAYS_KEPT_BYTES, Loan, ReturnPool};
use crate::exec::Result;
use crate::host::Tensor;

/// From this size on, a free block up to four times as large is better than a new one.
const LARGE_BLOCK_BYTES: usize = 32 << 10;
/// The `last_run` of a block that no run of this pool has used.
const NEVER: u64 = u64::MAX;

/// Memory that is kept from run to run.
pub struct BlockPool {
    /// Every block, free or live. Each header has its index here.
    blocks: Vec<Allocation>,
    /// For each size class, a linked list of those `blocks` that have no references.
    free_lists: [Option<NonNull<Header>>; CLASSES],
    live_blocks: usize,
    /// The capacity of `blocks`.
    held_bytes: usize,
    /// The capacity of the blocks that have left as outputs of this run.
    lent_bytes: usize,
    /// The most that earlier runs have needed, fading with each run.
    recent_need: usize,
    /// The number of the run that is under way.
    run: u64,
    /// What this thread, as a worker of a parallel region, has added to the shared count of bytes.
    pub(super) claimed: usize,
    returns: Arc<ReturnPool>,
    static_owner: Allocation,
    body_constants: Allocation,
}

// SAFETY: the lists point only to blocks that the pool owns. A payload that the pool may drop is a
// host tensor, which is `Send`.
unsafe impl Send for BlockPool {}

impl Default for BlockPool {
    fn default() -> Self {
        Self::new(Arc::default())
    }
}

impl BlockPool {
    /// The outputs that this pool lends come back through `returns`.
    pub(in crate::exec) fn new(returns: Arc<ReturnPool>) -> Self {
        Self {
            blocks: Vec::new(),
            free_lists: [None; CLASSES],
            live_blocks: 0,
            held_bytes: 0,
            lent_bytes: 0,
            recent_need: 0,
            run: 0,
            claimed: 0,
            returns,
            static_owner: Allocation::immortal(Kind::Static),
            body_constants: Allocation::immortal(Kind::BodyConstants),
        }
    }

    /// Frees every block that is still live, and shrinks if far more is held than runs have been
    /// needing.
    #[inline]
    pub fn end_run(&mut self) {
        if !self.is_idle() {
            self.free_all();
        }
        if self.held_bytes + self.lent_bytes > ALWAYS_KEPT_BYTES || self.recent_need > 0 {
            self.shrink();
        }
        self.claimed = 0;
        self.lent_bytes = 0;
        self.run += 1;
    }

    /// The capacity of all blocks, free or not.
    pub(in crate::exec) fn bytes_held(&self) -> usize {
        self.held_bytes
    }

    /// Ends a worker's part in a parallel region, and tells how many bytes it had added to the
    /// shared count.
    pub(in crate::exec) fn take_claim(&mut self) -> usize {
        mem::take(&mut self.claimed)
    }

    #[inline]
    pub(super) fn is_idle(&self) -> bool {
        self.live_blocks == 0
    }

    #[inline]
    pub(super) fn static_owner(&self) -> NonNull<Header> {
        self.static_owner.as_ptr()
    }

    pub(super) fn body_constants(&self) -> NonNull<Header> {
        self.body_constants.as_ptr()
    }

    /// A block with one reference, if one of just the right class is free.
    #[inline]
    pub(super) fn reuse(&mut self, size: usize, kind: Kind) -> Option<NonNull<Header>> {
        self.hand_out(class_of(size), size, kind)
    }

    /// A block with one reference: a returned output, a larger free block, or new memory. Free
    /// blocks make way if the pool would otherwise hold more than `max_held` bytes.
    pub(super) fn obtain(
        &mut self,
        size: usize,
        kind: Kind,
        max_held: usize,
    ) -> Result<NonNull<Header>> {
        let returns = Arc::clone(&self.returns);
        returns.drain(|block| self.add_free(block));

        let class = class_of(size);
        let larger_classes = if size >= LARGE_BLOCK_BYTES { 2 * CLASSES_PER_DOUBLING } else { 0 };
        for candidate in class..=class + larger_classes {
            if let Some(block) = self.hand_out(candidate, size, kind) {
                return Ok(block);
            }
        }

        if self.held_bytes.saturating_add(size) > max_held {
            self.destroy_free(0, |_| true);
        }
        let block = Allocation::new(class).or_else(|_| {
            // What the system lacks may be lying in the free lists.
            self.destroy_free(0, |_| true);
            Allocation::new(class)
        })?;
        self.add_free(block);
        Ok(self.hand_out(class, size, kind).expect("a block of this class was just added"))
    }

    /// Takes back a live block.
    ///
    /// # Safety
    /// The block must be this pool's, and its count of references must just have fallen to zero.
    #[inline]
    pub(super) unsafe fn free(&mut self, block: NonNull<Header>) {
        self.live_blocks -= 1;
        // SAFETY: the caller's promise. A foreign block holds a tensor, which nothing sees any
        // more.
        unsafe {
            if block.as_ref().kind.get() == Kind::Foreign {
                payload::<Tensor<'static>>(block).drop_in_place();
            }
            self.push_free(block);
        }
    }

    /// Lets a live block leave the pool, as the memory of an output.
    ///
    /// # Safety
    /// The block must be this pool's, the caller must give up its only reference, and the `bytes`
    /// of its payload must be initialised.
    pub(super) unsafe fn lend(&mut self, block: NonNull<Header>, bytes: Range<usize>) -> Loan {
        // SAFETY: the caller's promise.
        let block = self.remove(unsafe { block.as_ref() }.index.get());
        self.lent_bytes += block.capacity();
        self.live_blocks -= 1;
        // SAFETY: the caller's promise.
        unsafe { Loan::new(block, bytes, &self.returns) }
    }

    /// Makes the first free block of a class live.
    #[inline]
    fn hand_out(&mut self, class: usize, size: usize, kind: Kind) -> Option<NonNull<Header>> {
        let list = self.free_lists.get_mut(class)?;
        let block = (*list)?;
        // SAFETY: the lists hold only blocks of this pool.
        let header = unsafe { block.as_ref() };
        *list = header.next_free.get();
        header.references.set(1);
        header.size.set(size);
        header.kind.set(kind);
        header.last_run.set(self.run);
        self.live_blocks += 1;
        Some(block)
    }

    /// # Safety
    /// The block must be this pool's, have no references, and be in no list.
    #[inline]
    unsafe fn push_free(&mut self, block: NonNull<Header>) {
        // SAFETY: the caller's promise.
        let header = unsafe { block.as_ref() };
        header.next_free.set(self.free_lists[header.class].replace(block));
    }

    fn add_free(&mut self, block: Allocation) {
        block.index.set(self.blocks.len());
        block.last_run.set(NEVER);
        block.references.set(0);
        self.held_bytes += block.capacity();
        let header = block.as_ptr();
        self.blocks.push(block);
        // SAFETY: the block has just become this pool's.
        unsafe { self.push_free(header) };
    }

    /// The block must be in no free list.
    fn remove(&mut self, index: usize) -> Allocation {
        let block = self.blocks.swap_remove(index);
        if let Some(moved) = self.blocks.get(index) {
            moved.index.set(index);
        }
        self.held_bytes -= block.capacity();
        block
    }

    #[cold]
    fn free_all(&mut self) {
        for index in 0..self.blocks.len() {
            let block = &self.blocks[index];
            if block.references.replace(0) > 0 {
                let header = block.as_ptr();
                // SAFETY: no heap borrows the pool, so no reference to the block can be used.
                unsafe { self.free(header) };
            }
        }
    }

    /// One large run is no reason to keep its memory; a second one is.
    fn shrink(&mut self) {
        let run = self.run;
        let was_used = |block: &Header| block.last_run.get() == run;
        let used_blocks = self.blocks.iter().filter(|block| was_used(block));
        let need = self.lent_bytes + used_blocks.map(|block| block.capacity()).sum::<usize>();

        let allowed = ALWAYS_KEPT_BYTES + self.recent_need + self.recent_need / 2;
        // What this run used is the likeliest to serve the next, so it goes last.
        self.destroy_free(allowed, |block| !was_used(block));
        self.destroy_free(allowed, was_used);
        self.returns.set_capacity(allowed);
        self.recent_need = need.max(self.recent_need / 4 * 3);
    }

    /// Gives the free blocks that `may_go` accepts back to the system, largest first, until at most
    /// `max_held` bytes are held.
    fn destroy_free(&mut self, max_held: usize, may_go: impl Fn(&Header) -> bool) {
        for class in (0..CLASSES).rev() {
            if self.held_bytes <= max_held {
                return;
            }
            let mut next = self.free_lists[class].take();
            while let Some(block) = next {
                // SAFETY: the lists hold only blocks of this pool.
                let header = unsafe { block.as_ref() };
                next = header.next_free.get();
                if self.held_bytes > max_held && may_go(header) {
                    drop(self.remove(header.index.get()));
                } else {
                    // SAFETY: the block was free, and has just been taken out of its list.
                    unsafe { self.push_free(block) };
                }
            }
        }
    }
}

impl Drop for BlockPool {
    fn drop(&mut self) {
        // Live blocks may hold host tensors.
        self.free_all();
    }
}
