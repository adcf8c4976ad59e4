//! Pooled, reference-counted blocks of memory.
//!
//! A heap belongs to one thread at a time and knows every block that it has, so it can take them
//! all back at once. Freed blocks wait in lists by size class; between runs, the heap keeps only
//! about what recent runs have needed.
#![allow(unsafe_code)]

mod block;
mod depot;
mod pacing;

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{mem, ptr};

use super::Result;
use crate::host::{Controls, RunError, Tensor};
pub(super) use block::{Block, HEADER, KIND, Kind, REFERENCES};
use block::{CLASSES, LARGEST, class_of};
pub(super) use depot::{Depot, Loan};

/// From this size on, a free block up to four times as large is better than a new one.
const LARGE: usize = 32 << 10;
/// What a heap keeps between runs even if none of them needs it.
const ALWAYS_KEPT: usize = 4 << 20;

pub(super) struct Heap {
    /// The bytes that count against `limit`.
    pub used: usize,
    limit: usize,
    /// Those of the run that is under way, and null between runs.
    controls: *const Controls,
    /// For a worker under a memory limit, the bytes that all the run's threads hold together;
    /// otherwise null.
    shared_use: *const AtomicUsize,
    /// What such a worker has added to them, which is its `limit` until it adds more.
    share: usize,
    /// The bytes that routines have gone through since the last poll.
    work: Cell<usize>,
    run: u64,
    free: [Option<Block>; CLASSES],
    blocks: Vec<Block>,
    /// The capacity of `blocks`, and of the blocks that this run has lent.
    held: usize,
    lent: usize,
    live: usize,
    /// The most that earlier runs have needed, fading with each run.
    recent_need: usize,
    depot: Arc<Depot>,
    lasting: Block,
    body_constants: Block,
}

impl Heap {
    pub fn new(depot: Arc<Depot>) -> Self {
        Self {
            used: 0,
            limit: usize::MAX,
            controls: ptr::null(),
            shared_use: ptr::null(),
            share: 0,
            work: Cell::new(0),
            run: 0,
            free: [None; CLASSES],
            blocks: Vec::new(),
            held: 0,
            lent: 0,
            live: 0,
            recent_need: 0,
            depot,
            lasting: Block::create_lasting(),
            body_constants: Block::create_lasting(),
        }
    }

    /// Puts the heap under a run's controls, while the code around holds `used` bytes. The
    /// references must stay valid for as long as the heap is used without another call of this or
    /// of [`Self::end_run`].
    #[inline]
    pub fn begin(&mut self, controls: &Controls, shared_use: Option<&AtomicUsize>, used: usize) {
        self.controls = controls;
        self.shared_use = shared_use.map_or(ptr::null(), ptr::from_ref);
        self.used = used;
        self.limit = if shared_use.is_some() { self.share } else { controls.most_bytes() };
    }

    /// Ends a worker's part in a parallel region, and tells how many bytes it had added to the
    /// shared count.
    pub fn give_up_share(&mut self) -> usize {
        mem::take(&mut self.share)
    }

    /// The owner of inputs and of the entry function's constants.
    pub fn lasting(&self) -> Block {
        self.lasting
    }

    /// The owner of the constants of a dispatch's body, which last only until that returns.
    pub fn body_constants(&self) -> Block {
        self.body_constants
    }

    /// The capacity of all blocks, free or not.
    pub fn bytes_held(&self) -> usize {
        self.held
    }

    /// Whether every block that was allocated has been freed or lent.
    pub fn is_idle(&self) -> bool {
        self.live == 0
    }

    /// A block with one reference, and a payload of `size` unspecified bytes.
    #[inline(always)]
    pub fn allocate(&mut self, size: usize, kind: Kind) -> Result<Block> {
        let fits = size <= LARGEST && self.used.saturating_add(size) <= self.limit;
        let block = match fits.then(|| self.take_free(class_of(size))).flatten() {
            Some(block) => block,
            None => self.obtain(size)?,
        };
        let header = block.header();
        header.references.set(1);
        header.size.set(size);
        header.kind.set(kind);
        header.last_run.set(self.run);
        self.used += size;
        self.live += 1;
        Ok(block)
    }

    /// Counts memory that a result takes outside any block, until the run ends.
    pub fn charge_result(&mut self, size: usize) -> Result<()> {
        self.admit(size)?;
        self.used = self.used.saturating_add(size);
        Ok(())
    }

    /// Counts memory that a block keeps alive elsewhere as its own.
    pub fn charge(&mut self, block: Block, size: usize) {
        block.header().size.update(|own| own + size);
        self.used += size;
    }

    /// Takes back a block whose last reference is gone.
    #[inline]
    pub fn free(&mut self, block: Block) {
        if block.kind() == Kind::Foreign {
            // SAFETY: that is the payload of this kind, and nothing refers to it any more.
            unsafe { block.payload::<Tensor<'static>>().drop_in_place() };
        }
        self.used = self.used.saturating_sub(block.size());
        self.live -= 1;
        self.put_free(block);
    }

    /// Hands a block of bytes over to the caller of the run, given its only reference. It still
    /// counts as used.
    pub fn lend(&mut self, block: Block, data: *const u8, len: usize) -> Loan {
        self.detach(block);
        self.lent += block.capacity();
        self.live -= 1;
        self.depot.lend(block, data, len)
    }

    /// Frees every block that is still live, and shrinks if far more is held than runs have been
    /// needing.
    #[inline]
    pub fn end_run(&mut self) {
        if self.live > 0 {
            self.free_all();
        }
        if self.held + self.lent > ALWAYS_KEPT || self.recent_need > 0 {
            self.shrink();
        }
        self.controls = ptr::null();
        self.shared_use = ptr::null();
        self.share = 0;
        self.lent = 0;
        self.run += 1;
    }

    #[inline]
    fn take_free(&mut self, class: usize) -> Option<Block> {
        let block = (*self.free.get(class)?)?;
        self.free[class] = block.header().next_free.get();
        Some(block)
    }

    #[inline]
    fn put_free(&mut self, block: Block) {
        block.header().next_free.set(self.free[block.header().class].replace(block));
    }

    #[cold]
    fn obtain(&mut self, size: usize) -> Result<Block> {
        self.admit(size)?;
        if size > LARGEST {
            return Err(RunError::allocation(Some(size)));
        }
        let class = class_of(size);
        let mut fitting = class..=class + if size >= LARGE { 8 } else { 0 };
        self.depot.clone().drain(|block| {
            self.attach(block);
            self.put_free(block);
        });
        if let Some(block) = fitting.find_map(|class| self.take_free(class)) {
            return Ok(block);
        }
        if self.controls().admit(self.held, size).is_err() {
            self.destroy_free(0, |_| true);
        }
        let block = Block::create(class).or_else(|_| {
            self.destroy_free(0, |_| true);
            Block::create(class)
        })?;
        self.attach(block);
        Ok(block)
    }

    /// Fails unless the run may hold `size` more bytes.
    fn admit(&mut self, size: usize) -> Result<()> {
        // SAFETY: the count outlives the parallel region, and only code within that allocates here.
        let Some(shared_use) = (unsafe { self.shared_use.as_ref() }) else {
            return self.controls().admit(self.used, size);
        };
        let more = self.used.saturating_add(size).saturating_sub(self.share);
        let controls = self.controls();
        let add = |held: usize| held.checked_add(more).filter(|&sum| sum <= controls.most_bytes());
        if let Err(held) = shared_use.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add) {
            return controls.admit(held, more);
        }
        self.share += more;
        self.limit = self.share;
        Ok(())
    }

    fn controls(&self) -> &Controls {
        static NO_BOUNDS: Controls = Controls::new();
        // SAFETY: a run's controls outlive it.
        unsafe { self.controls.as_ref() }.unwrap_or(&NO_BOUNDS)
    }

    fn attach(&mut self, block: Block) {
        block.header().index.set(self.blocks.len());
        block.header().last_run.set(u64::MAX);
        block.header().references.set(0);
        self.blocks.push(block);
        self.held += block.capacity();
    }

    fn detach(&mut self, block: Block) {
        let index = block.header().index.get();
        self.blocks.swap_remove(index);
        self.blocks.get(index).inspect(|moved| moved.header().index.set(index));
        self.held -= block.capacity();
    }

    #[cold]
    fn free_all(&mut self) {
        for index in 0..self.blocks.len() {
            if self.blocks[index].header().references.replace(0) > 0 {
                self.free(self.blocks[index]);
            }
        }
    }

    /// One large run is no reason to keep its memory; a second one is.
    fn shrink(&mut self) {
        let run = self.run;
        let was_used = move |block: &Block| block.header().last_run.get() == run;
        let need = self.lent
            + self.blocks.iter().copied().filter(was_used).map(Block::capacity).sum::<usize>();
        let allowed = ALWAYS_KEPT + self.recent_need + self.recent_need / 2;
        self.destroy_free(allowed, |block| !was_used(block));
        self.destroy_free(allowed, was_used);
        self.depot.set_room(allowed);
        self.recent_need = need.max(self.recent_need / 4 * 3);
    }

    /// Gives the free blocks that `chosen` accepts back to the system, largest first, until at most
    /// `target` is held.
    fn destroy_free(&mut self, target: usize, chosen: impl Fn(&Block) -> bool) {
        for class in (0..CLASSES).rev() {
            if self.held <= target {
                return;
            }
            let mut next = self.free[class].take();
            while let Some(block) = next {
                next = block.header().next_free.get();
                if self.held > target && chosen(&block) {
                    self.detach(block);
                    block.destroy();
                } else {
                    self.put_free(block);
                }
            }
        }
    }
}

impl Drop for Heap {
    fn drop(&mut self) {
        self.free_all();
        self.blocks.drain(..).chain([self.lasting, self.body_constants]).for_each(Block::destroy);
    }
}

#[cfg(test)]
mod tests;
