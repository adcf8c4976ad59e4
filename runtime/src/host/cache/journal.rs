//! What a run has overwritten, so that it can be put back.

use std::ops::Range;

use super::Result;
use crate::host::{Reservation, RunError};

/// A journal of up to this size keeps its memory for the next run.
const MAX_KEPT_BYTES: usize = 16 << 10;

#[derive(Debug, Default)]
pub(super) struct Journal {
    entries: Vec<Entry>,
    old_bytes: Vec<u8>,
    reservation: Reservation,
}

#[derive(Debug)]
struct Entry {
    /// Where they were in the cache's memory.
    start: usize,
    /// Where they are among the old bytes.
    saved: Range<usize>,
}

impl Journal {
    /// The memory that it takes to record this many bytes.
    pub(super) fn bytes_for(len: usize) -> usize {
        size_of::<Entry>() + len
    }

    /// Saves the bytes from `start` on, which are about to be overwritten.
    pub(super) fn record(&mut self, start: usize, old: &[u8]) -> Result<()> {
        let size = self.size() + Self::bytes_for(old.len());
        self.reservation.grow_to(size)?;
        if self.entries.try_reserve(1).is_err() || self.old_bytes.try_reserve(old.len()).is_err() {
            return Err(RunError::allocation(Some(size)));
        }
        let first = self.old_bytes.len();
        self.old_bytes.extend_from_slice(old);
        self.entries.push(Entry { start, saved: first..self.old_bytes.len() });
        Ok(())
    }

    /// Each place with its old bytes, in the order in which to put them back.
    pub(super) fn last_first(&self) -> impl Iterator<Item = (usize, &[u8])> {
        self.entries.iter().rev().map(|entry| (entry.start, &self.old_bytes[entry.saved.clone()]))
    }

    pub(super) fn clear(&mut self) {
        if self.size() > MAX_KEPT_BYTES {
            *self = Self::default();
        }
        self.entries.clear();
        self.old_bytes.clear();
    }

    fn size(&self) -> usize {
        size_of_val(&self.entries[..]) + self.old_bytes.len()
    }
}
