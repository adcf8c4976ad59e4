//! Pooled, reference-counted blocks of memory.
//!
//! A heap belongs to one thread at a time and knows every block that it has, so it can take them all back at once.
//! Freed blocks wait in lists by size class; between runs, the heap keeps only about what recent runs have needed.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use super::Result;
use crate::host::{Controls, RunError, Tensor};

/// The bytes before a block's payload, and the alignment of both.
pub(super) const HEADER: usize = 64;
pub(super) const REFERENCES: usize = std::mem::offset_of!(Header, references);
pub(super) const KIND: usize = std::mem::offset_of!(Header, kind);
const LARGEST: usize = 1 << 46;
const CLASSES: usize = class_of(LARGEST) + 1;
/// From this size on, a free block up to four times as large is better than a new one.
const LARGE: usize = 32 << 10;
/// What a heap keeps between runs even if none of them needs it.
const ALWAYS_KEPT: usize = 4 << 20;

/// What a block's payload is.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum Kind {
    Bytes = 0,
    /// Nothing: the block stands for inputs and constants, and is never freed.
    Lasting,
    /// A host tensor, whose elements are what the block's views see.
    Foreign,
    /// A view and its extents.
    Tensor,
    List,
    Optional,
}

#[repr(C, align(64))]
struct Header {
    references: Cell<usize>,
    next_free: Cell<Option<Block>>,
    /// What was asked for.
    size: Cell<usize>,
    /// Its place among its heap's blocks.
    index: Cell<usize>,
    last_run: Cell<u64>,
    class: usize,
    kind: Cell<Kind>,
}

/// A handle on a block that has not gone back to the system.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(super) struct Block(NonNull<Header>);

// SAFETY: a block moves between threads only with the heap, loan or depot that has it.
unsafe impl Send for Block {}

impl Block {
    fn create(class: usize) -> Option<Self> {
        // SAFETY: the layout is not empty.
        let header = NonNull::new(unsafe { alloc::alloc(layout(class)) })?.cast::<Header>();
        let (references, size, index, last_run, next_free) = Default::default();
        // SAFETY: the allocation is aligned for a header, and at least as large.
        unsafe {
            header.write(Header { references, next_free, size, index, last_run, class, kind: Kind::Bytes.into() })
        };
        Some(Self(header))
    }

    fn destroy(self) {
        // SAFETY: `create` allocated it with this layout, and its holder forgets it.
        unsafe { alloc::dealloc(self.0.as_ptr().cast(), layout(self.header().class)) }
    }

    #[inline]
    fn header(&self) -> &Header {
        // SAFETY: the block is allocated, and its header is only changed through cells.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    pub fn payload<T>(self) -> *mut T {
        self.0.as_ptr().wrapping_add(1).cast()
    }

    #[inline]
    pub fn address(self) -> usize {
        self.0.as_ptr().expose_provenance()
    }

    #[inline]
    pub fn kind(self) -> Kind {
        self.header().kind.get()
    }

    #[inline]
    pub fn retain(self) -> Self {
        self.header().references.update(|count| count + 1);
        self
    }

    /// Gives up a reference, and tells whether it was the last, in which case the block must be freed.
    #[inline]
    pub fn forget(self) -> bool {
        self.header().references.update(|count| count - 1);
        self.header().references.get() == 0
    }

    #[inline]
    pub fn is_shared(self) -> bool {
        self.header().references.get() > 1
    }

    /// Whether the holder of one reference may overwrite the elements.
    #[inline]
    pub fn is_writable(self) -> bool {
        !self.is_shared() && self.kind() == Kind::Bytes
    }

    pub fn size(self) -> usize {
        self.header().size.get()
    }

    fn capacity(self) -> usize {
        capacity_of(self.header().class)
    }
}

/// Classes step by 64 bytes up to 256, and then four times in each doubling.
#[inline]
const fn class_of(size: usize) -> usize {
    let lines = size.saturating_sub(1) / 64;
    let shift = (lines | 4).ilog2() as usize - 2;
    4 * shift + (lines >> shift)
}

fn capacity_of(class: usize) -> usize {
    let shift = (class / 4).saturating_sub(1);
    (class - 4 * shift + 1) << shift << 6
}

fn layout(class: usize) -> Layout {
    Layout::from_size_align(HEADER + capacity_of(class), HEADER).expect("every class fits an isize")
}

pub(super) struct Heap {
    /// The bytes that count against `limit`.
    pub used: usize,
    pub limit: usize,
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
}

impl Heap {
    pub fn new(depot: Arc<Depot>) -> Self {
        let lasting = Block::create(0).unwrap_or_else(|| alloc::handle_alloc_error(layout(0)));
        lasting.header().kind.set(Kind::Lasting);
        lasting.header().references.set(usize::MAX / 2);
        let (used, run, blocks, held, lent, live, recent_need) = Default::default();
        Self {
            used,
            limit: usize::MAX,
            run,
            free: [None; CLASSES],
            blocks,
            held,
            lent,
            live,
            recent_need,
            depot,
            lasting,
        }
    }

    pub fn depot(&self) -> &Arc<Depot> {
        &self.depot
    }

    pub fn lasting(&self) -> Block {
        self.lasting
    }

    /// Whether every block that was allocated has been freed or lent.
    pub fn is_idle(&self) -> bool {
        self.live == 0
    }

    /// A block with one reference, and a payload of `size` unspecified bytes.
    #[inline]
    pub fn allocate(&mut self, size: usize, kind: Kind) -> Result<Block> {
        let fits = size <= LARGEST && self.used + size <= self.limit;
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

    /// Hands a block of bytes over to the caller of the run, given its only reference. It still counts as used.
    pub fn lend(&mut self, block: Block, data: *const u8, len: usize) -> Loan {
        self.detach(block);
        self.lent += block.capacity();
        self.live -= 1;
        Loan { block, offset: data.addr() - block.payload::<u8>().addr(), len, depot: Arc::downgrade(&self.depot) }
    }

    /// Frees every block that is still live, and shrinks if far more is held than runs have been needing.
    #[inline]
    pub fn end_run(&mut self) {
        if self.live > 0 {
            self.free_all();
        }
        if self.held + self.lent > ALWAYS_KEPT || self.recent_need > 0 {
            self.shrink();
        }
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
        Controls::new().memory_limit(self.limit).admit(self.used, size)?;
        if size > LARGEST {
            return Err(RunError::allocation(Some(size)));
        }
        let class = class_of(size);
        let mut fitting = class..=class + if size >= LARGE { 8 } else { 0 };
        let depot = self.depot.clone();
        for block in depot.lock().blocks.drain(..) {
            self.attach(block);
            self.put_free(block);
        }
        if let Some(block) = fitting.find_map(|class| self.take_free(class)) {
            return Ok(block);
        }
        if self.held.saturating_add(size) > self.limit {
            self.destroy_free(0, |_| true);
        }
        let block = Block::create(class).ok_or_else(|| RunError::allocation(Some(size)))?;
        self.attach(block);
        Ok(block)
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
        let need = self.lent + self.blocks.iter().copied().filter(was_used).map(Block::capacity).sum::<usize>();
        let allowed = ALWAYS_KEPT + self.recent_need + self.recent_need / 2;
        self.destroy_free(allowed, |block| !was_used(block));
        self.destroy_free(allowed, was_used);
        self.depot.set_room(allowed);
        self.recent_need = need.max(self.recent_need / 4 * 3);
    }

    /// Gives the free blocks that `chosen` accepts back to the system, largest first, until at most `target` is held.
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
        self.blocks.drain(..).chain([self.lasting]).for_each(Block::destroy);
    }
}

/// Where the memory of dropped outputs waits for the next run, from any thread.
pub(super) struct Depot(Mutex<Returned>);

struct Returned {
    blocks: Vec<Block>,
    room: usize,
}

impl Depot {
    /// More blocks than this are not worth keeping, and would make each return slow.
    const MOST_BLOCKS: usize = 256;

    pub fn new() -> Arc<Self> {
        Arc::new(Self(Mutex::new(Returned { blocks: Vec::new(), room: ALWAYS_KEPT })))
    }

    fn lock(&self) -> MutexGuard<'_, Returned> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn set_room(&self, room: usize) {
        let mut returned = self.lock();
        returned.room = room;
        returned.trim();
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
pub(super) struct Loan {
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
        let Some(depot) = self.depot.upgrade() else { return self.block.destroy() };
        let mut returned = depot.lock();
        returned.blocks.push(self.block);
        returned.trim();
    }
}

#[cfg(test)]
mod tests;
