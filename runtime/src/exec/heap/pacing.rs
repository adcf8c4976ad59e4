//! Lets routines that go through much memory notice in time that their run must stop.
//!
//! The work adds up from one routine to the next, so that many short ones are polled as well as one
//! long one.
#![allow(unsafe_code)]

use super::Heap;
use crate::exec::Result;

/// How many bytes are gone through between two polls: about a millisecond's worth.
pub(super) const BYTES_PER_POLL: usize = 4 << 20;

impl Heap {
    /// Records work that takes about as long as copying `bytes`, and fails if the run must stop.
    #[inline]
    pub fn spend(&self, bytes: usize) -> Result<()> {
        self.work.update(|work| work.saturating_add(bytes));
        if self.work.get() < BYTES_PER_POLL {
            return Ok(());
        }
        self.work.set(0);
        self.controls().poll()
    }

    /// Copies between slices of equal length.
    #[inline]
    pub fn copy_slice(&self, to: &mut [u8], from: &[u8]) -> Result<()> {
        assert_eq!(to.len(), from.len());
        // SAFETY: both have that many bytes, and one is borrowed exclusively.
        unsafe { self.copy_bytes(to.as_mut_ptr(), from.as_ptr(), to.len()) }
    }

    /// # Safety
    /// Both pointers must be valid for `size` bytes, and be equal or not overlap.
    #[inline]
    pub unsafe fn copy_bytes(&self, to: *mut u8, from: *const u8, size: usize) -> Result<()> {
        // SAFETY: the caller vouches for the bytes.
        self.in_pieces(size, |start, length| unsafe {
            to.add(start).copy_from(from.add(start), length)
        })
    }

    /// Fills a slice with one byte.
    pub fn fill(&self, bytes: &mut [u8], value: u8) -> Result<()> {
        self.in_pieces(bytes.len(), |start, length| bytes[start..][..length].fill(value))
    }

    /// Calls `work(start, length)` on consecutive pieces of `size` bytes.
    #[inline]
    pub fn in_pieces(&self, size: usize, mut work: impl FnMut(usize, usize)) -> Result<()> {
        let mut start = 0;
        while start < size {
            let length = BYTES_PER_POLL.min(size - start);
            self.spend(length)?;
            work(start, length);
            start += length;
        }
        Ok(())
    }
}
