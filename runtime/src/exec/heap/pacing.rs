//! Lets routines that go through much memory notice in time that their run must stop.
//!
//! The work adds up from one routine to the next, so that many short ones are polled as well as one
//! long one.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::ops::Range;

use super::Heap;
use crate::exec::Result;

/// How many bytes are gone through between two polls: about a millisecond's worth.
pub(super) const BYTES_PER_POLL: usize = 4 << 20;

impl Heap<'_> {
    /// Records work that takes about as long as copying `bytes`, and fails if the run must stop.
    #[inline]
    pub(in crate::exec) fn spend(&self, bytes: usize) -> Result<()> {
        self.unpolled_work.update(|work| work.saturating_add(bytes));
        if self.unpolled_work.get() < BYTES_PER_POLL {
            return Ok(());
        }
        self.unpolled_work.set(0);
        self.controls().poll()
    }

    /// Calls `work` on consecutive parts of `0..len`, with polls between them. Each position stands
    /// for a `T` that is gone through.
    #[inline]
    pub(in crate::exec) fn in_chunks<T>(
        &self,
        len: usize,
        mut work: impl FnMut(Range<usize>),
    ) -> Result<()> {
        let mut start = 0;
        while start < len {
            let chunk_len = (BYTES_PER_POLL / size_of::<T>()).min(len - start);
            self.spend(chunk_len * size_of::<T>())?;
            work(start..start + chunk_len);
            start += chunk_len;
        }
        Ok(())
    }

    /// # Safety
    /// Both pointers must be valid for `size` bytes, and be equal or not overlap.
    #[inline]
    pub(in crate::exec) unsafe fn copy_raw(
        &self,
        to: *mut u8,
        from: *const u8,
        size: usize,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        self.in_chunks::<u8>(size, |chunk| unsafe {
            to.add(chunk.start).copy_from(from.add(chunk.start), chunk.len());
        })
    }

    /// Copies between slices of equal length. On success all of `to` is initialised.
    #[inline]
    pub(in crate::exec) fn copy_bytes(
        &self,
        to: &mut [MaybeUninit<u8>],
        from: &[u8],
    ) -> Result<()> {
        assert_eq!(to.len(), from.len());
        // SAFETY: both have that many bytes, and one is borrowed exclusively.
        unsafe { self.copy_raw(to.as_mut_ptr().cast(), from.as_ptr(), to.len()) }
    }

    /// On success all of `to` is initialised.
    pub(in crate::exec) fn zero_bytes(&self, to: &mut [MaybeUninit<u8>]) -> Result<()> {
        // SAFETY: each chunk lies within the slice.
        self.in_chunks::<u8>(to.len(), |chunk| unsafe {
            to.as_mut_ptr().add(chunk.start).write_bytes(0, chunk.len());
        })
    }
}
