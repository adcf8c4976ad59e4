//! Pooled, reference-counted blocks of memory.
//!
//! A [`BlockPool`] keeps memory from run to run. For one call of compiled code it is lent to a
//! [`Heap`], which counts what is in use against the run's limit. A [`Block`] is one reference to a
//! block. Giving it up takes the heap, so it has no destructor: one that is just dropped, as on the
//! way out of a run that fails, is taken back by [`BlockPool::end_run`].
//!
//! ```
//! # use tenon_runtime::{exec::heap::*, host::Controls};
//! # let controls = Controls::new();
//! # let budget = Budget::new(&controls);
//! # let mut pool = BlockPool::default();
//! Heap::scope(&mut pool, budget, |mut heap, _| {
//!     let block = heap.allocate(64).unwrap();
//!     let second = block.retain();
//!     heap.release(block);
//!     heap.release(second);
//! });
//! pool.end_run();
//! ```
//!
//! The lifetime `'r` of a heap and its blocks is a *brand*: it is invariant, and no other heap has
//! the same. So a reference cannot be given up twice:
//!
//! ```compile_fail,E0382
//! # use tenon_runtime::{exec::heap::*, host::Controls};
//! # let controls = Controls::new();
//! # let budget = Budget::new(&controls);
//! # let mut pool = BlockPool::default();
//! Heap::scope(&mut pool, budget, |mut heap, _| {
//!     let block = heap.allocate(64).unwrap();
//!     heap.release(block);
//!     heap.release(block);
//! });
//! ```
//!
//! nor outlive its run:
//!
//! ```compile_fail
//! # use tenon_runtime::{exec::heap::*, host::Controls};
//! # let controls = Controls::new();
//! # let budget = Budget::new(&controls);
//! # let mut pool = BlockPool::default();
//! let block = Heap::scope(&mut pool, budget, |mut heap, _| heap.allocate(64).unwrap());
//! ```
//!
//! nor go back to another heap:
//!
//! ```compile_fail,E0521
//! # use tenon_runtime::{exec::heap::*, host::Controls};
//! # let controls = Controls::new();
//! # let budget = Budget::new(&controls);
//! # let mut pool = BlockPool::default();
//! Heap::scope(&mut pool, budget, |mut heap, _| {
//!     let block = heap.allocate(64).unwrap();
//!     Heap::scope(&mut BlockPool::default(), budget, |mut other, _| other.release(block));
//! });
//! ```
#![allow(unsafe_code)]

mod allocation;
mod block;
mod pacing;
mod pool;
mod returns;
#[cfg(test)]
mod tests;
mod vec;

use std::cell::Cell;
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering};

pub(super) use allocation::{HEADER_BYTES, KIND_OFFSET, Kind, REFERENCES_OFFSET};
use allocation::{Header, MAX_BLOCK_BYTES};
pub use block::Block;
pub use pool::BlockPool;
pub(super) use returns::{Loan, ReturnPool};
pub(super) use vec::BlockVec;

use super::Result;
use crate::host::{Controls, RunError, Tensor};

/// Makes a type invariant in `'r`.
type Brand<'r> = PhantomData<fn(&'r ()) -> &'r ()>;

/// Tells the borrow checker that what is borrowed for `'outer` lasts as long as the heap `'r`.
pub struct Outlives<'outer, 'r>(PhantomData<&'r &'outer ()>);

/// What a heap may use, and when its run must stop.
#[derive(Clone, Copy)]
pub struct Budget<'a> {
    pub controls: &'a Controls,
    /// For a worker of a parallel region under a memory limit: the bytes that all the run's threads
    /// hold together.
    pub shared_use: Option<&'a AtomicUsize>,
    /// What the code around the call holds already.
    pub used: usize,
}

impl<'a> Budget<'a> {
    /// That of a run which holds nothing yet.
    pub fn new(controls: &'a Controls) -> Self {
        Self { controls, shared_use: None, used: 0 }
    }
}

/// The allocator of one thread, for one call of compiled code.
pub struct Heap<'r> {
    pool: &'r mut BlockPool,
    budget: Budget<'r>,
    /// Up to here `budget.used` may grow without a further look. For a worker that shares a limit,
    /// it is what the worker has claimed of that.
    limit: usize,
    /// The bytes that routines have gone through since the last poll.
    unpolled_work: Cell<usize>,
    brand: Brand<'r>,
}

impl<'r> Heap<'r> {
    /// Lends `work` a heap with a brand of its own.
    #[inline(always)]
    pub fn scope<'outer, T>(
        pool: &'outer mut BlockPool,
        budget: Budget<'outer>,
        work: impl for<'new> FnOnce(Heap<'new>, Outlives<'outer, 'new>) -> T,
    ) -> T {
        let limit = match budget.shared_use {
            Some(_) => pool.claimed,
            None => budget.controls.max_bytes(),
        };
        let heap = Heap { pool, budget, limit, unpolled_work: Cell::new(0), brand: PhantomData };
        work(heap, Outlives(PhantomData))
    }

    /// A block of `size` uninitialised bytes.
    #[inline(always)]
    pub fn allocate(&mut self, size: usize) -> Result<Block<'r>> {
        // SAFETY: plain bytes may be uninitialised.
        unsafe { self.allocate_as(size, Kind::Bytes) }
    }

    /// Gives up a reference. What the block's payload refers to is its holder's to release first.
    #[inline]
    pub fn release(&mut self, block: Block<'r>) {
        let size = block.size();
        if let Some(header) = block.into_unreferenced() {
            self.budget.used = self.budget.used.saturating_sub(size);
            // SAFETY: by the brand the block is this pool's, and its last reference is gone.
            unsafe { self.pool.free(header) };
        }
    }

    /// A block with an uninitialised payload of `size` bytes.
    ///
    /// # Safety
    /// The caller must write the payload that `kind` stands for, before the block is used or its
    /// run ends.
    #[inline(always)]
    pub(super) unsafe fn allocate_as(&mut self, size: usize, kind: Kind) -> Result<Block<'r>> {
        let fits = size <= MAX_BLOCK_BYTES && self.budget.used.saturating_add(size) <= self.limit;
        let reused = if fits { self.pool.reuse(size, kind) } else { None };
        let header = match reused {
            Some(header) => header,
            None => self.obtain(size, kind)?,
        };
        self.budget.used += size;
        // SAFETY: the pool has counted one reference, and keeps the block while it is borrowed.
        Ok(unsafe { Block::from_raw(header) })
    }

    /// A block that holds `payload`.
    ///
    /// # Safety
    /// `T` must be the type that `kind` stands for.
    pub(super) unsafe fn place<T>(&mut self, payload: T, kind: Kind) -> Result<Block<'r>> {
        const { assert!(align_of::<T>() <= HEADER_BYTES) };
        // SAFETY: the payload is written at once, into memory that is aligned and has room.
        unsafe {
            let block = self.allocate_as(size_of::<T>(), kind)?;
            block.payload::<T>().write(payload);
            Ok(block)
        }
    }

    /// A block that keeps a host tensor alive, whose elements count as memory in use.
    pub(super) fn adopt(&mut self, tensor: Tensor<'static>) -> Result<Block<'r>> {
        let element_bytes = tensor.bytes().len();
        // SAFETY: that is the payload of this kind.
        let block = unsafe { self.place(tensor, Kind::Foreign) }?;
        block.header().size.update(|size| size + element_bytes);
        self.budget.used += element_bytes;
        Ok(block)
    }

    /// Hands `len` bytes at `data` over to the caller of the run. They still count as used.
    ///
    /// # Safety
    /// The block must be [writable](Block::is_writable), and those bytes an initialised part of it.
    pub(super) unsafe fn lend(&mut self, block: Block<'r>, data: *const u8, len: usize) -> Loan {
        let offset = data.addr() - block.payload::<u8>().addr();
        // SAFETY: by the brand the block is this pool's; the rest is the caller's promise.
        unsafe { self.pool.lend(block.into_raw(), offset..offset + len) }
    }

    /// The owner of inputs and of the entry function's constants, which outlive the run.
    #[inline]
    pub(super) fn static_owner(&self) -> Block<'r> {
        // SAFETY: the pool keeps the block, whose count is too high ever to reach zero.
        unsafe { Block::from_raw(self.pool.static_owner()) }
    }

    /// The owner of the constants of a dispatch's body, which last only until that returns.
    pub(super) fn body_constants(&self) -> Block<'r> {
        // SAFETY: as for the static owner.
        unsafe { Block::from_raw(self.pool.body_constants()) }
    }

    /// The bytes that count against the memory limit.
    pub(super) fn bytes_used(&self) -> usize {
        self.budget.used
    }

    pub(super) fn controls(&self) -> &'r Controls {
        self.budget.controls
    }

    pub(super) fn shared_use(&self) -> Option<&'r AtomicUsize> {
        self.budget.shared_use
    }

    /// Whether every block that was allocated has been freed or lent.
    pub(super) fn is_idle(&self) -> bool {
        self.pool.is_idle()
    }

    /// Counts memory that a result takes outside any block, until the run ends.
    pub(super) fn charge_result(&mut self, size: usize) -> Result<()> {
        self.admit(size)?;
        self.budget.used = self.budget.used.saturating_add(size);
        Ok(())
    }

    /// The slow path of an allocation: the limit needs a look, or no block of the size is free.
    #[cold]
    fn obtain(&mut self, size: usize, kind: Kind) -> Result<NonNull<Header>> {
        self.admit(size)?;
        if size > MAX_BLOCK_BYTES {
            return Err(RunError::allocation(Some(size)));
        }
        self.pool.obtain(size, kind, self.budget.controls.max_bytes())
    }

    /// Fails unless the run may hold `size` more bytes.
    fn admit(&mut self, size: usize) -> Result<()> {
        let Budget { controls, shared_use, used } = self.budget;
        let Some(shared_use) = shared_use else {
            return controls.admit(used, size);
        };
        // A worker keeps what it has claimed until the region ends, so that its later tasks do not
        // contend for the shared count.
        let more = used.saturating_add(size).saturating_sub(self.pool.claimed);
        let claim = shared_use.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |held| {
            held.checked_add(more).filter(|&sum| sum <= controls.max_bytes())
        });
        if let Err(held) = claim {
            return controls.admit(held, more);
        }
        self.pool.claimed += more;
        self.limit = self.pool.claimed;
        Ok(())
    }
}
