//! A growable array in a block, so that it counts against the memory limit and ends with its run.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::mem::offset_of;
use std::ops::{Deref, DerefMut};
use std::slice;

use super::allocation::HEADER_BYTES;
use super::{Block, Heap};
use crate::exec::Result;

/// Its items are never dropped: what they refer to is the holder's to release.
#[repr(C)]
pub(in crate::exec) struct BlockVec<'r, T> {
    /// The only reference to a block whose first `len` items are initialised.
    block: Option<Block<'r>>,
    len: usize,
    items: PhantomData<T>,
}

impl<T> Default for BlockVec<'_, T> {
    fn default() -> Self {
        const { assert!(align_of::<T>() <= HEADER_BYTES && size_of::<T>() > 0) };
        Self { block: None, len: 0, items: PhantomData }
    }
}

impl<'r, T> BlockVec<'r, T> {
    /// Of a word that is 0 if no item was ever added.
    pub const BLOCK_OFFSET: usize = offset_of!(Self, block);

    /// An array of `len` items, each made from its position.
    pub fn from_fn(heap: &mut Heap<'r>, len: usize, item: impl FnMut(usize) -> T) -> Result<Self> {
        let mut items = Self::default();
        items.grow_with(heap, len, item)?;
        Ok(items)
    }

    /// Appends items, each made from its position, until there are at least `len`.
    pub fn grow_with(
        &mut self,
        heap: &mut Heap<'r>,
        len: usize,
        mut item: impl FnMut(usize) -> T,
    ) -> Result<()> {
        let old_len = self.len;
        if len <= old_len {
            return Ok(());
        }
        let items = self.reserve(heap, len)?;
        heap.in_chunks::<T>(len - old_len, |chunk| {
            for position in old_len + chunk.start..old_len + chunk.end {
                // SAFETY: the block has room for `len` items.
                unsafe { items.add(position).write(item(position)) };
            }
        })?;
        self.len = len;
        Ok(())
    }

    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    pub fn release(self, heap: &mut Heap<'r>) {
        if let Some(block) = self.block {
            heap.release(block);
        }
    }

    /// Makes room for `len` items, and gives the address of the first.
    fn reserve(&mut self, heap: &mut Heap<'r>, len: usize) -> Result<*mut T> {
        let size = len.saturating_mul(size_of::<T>());
        let old_size = match &self.block {
            Some(block) if block.size() >= size => return Ok(block.payload()),
            Some(block) => block.size(),
            None => 0,
        };
        // Doubling makes appending take amortised constant time.
        let larger = heap.allocate(size.max(2 * old_size))?;
        let items = larger.payload::<T>();
        // SAFETY: the new block is larger than the old one, whose items are not used again.
        unsafe { heap.copy_raw(items.cast(), self.as_ptr().cast(), size_of_val(&**self)) }?;
        if let Some(old) = self.block.replace(larger) {
            heap.release(old);
        }
        Ok(items)
    }
}

impl<T> Deref for BlockVec<'_, T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        match &self.block {
            // SAFETY: the first `len` items are initialised.
            Some(block) => unsafe { slice::from_raw_parts(block.payload(), self.len) },
            None => &[],
        }
    }
}

impl<T> DerefMut for BlockVec<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        match &self.block {
            // SAFETY: the first `len` items are initialised, and only this value has the block.
            Some(block) => unsafe { slice::from_raw_parts_mut(block.payload(), self.len) },
            None => &mut [],
        }
    }
}
