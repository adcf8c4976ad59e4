//! One run's changes to a cache.
//!
//! The usual change is to append, which writes only spare room. No snapshot reads that, so it takes
//! neither the cache's lock nor its journal.

use std::mem;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use tenon_element::ElementType;

use super::journal::Journal;
use super::storage::Storage;
use super::{Account, Blocks, Cache, Result, Shape, WORK_PER_PIECE, pieces};
use crate::host::RunError;
use crate::process::lock;

/// A cache as one run changes it. Dropping it undoes the changes, unless they have been committed.
#[derive(Debug)]
pub struct Transaction {
    cache: Arc<Cache>,
    /// Only its run reaches it, so a fork leaves it locked to nobody who cares.
    working: Mutex<Working>,
    is_committed: bool,
}

#[derive(Debug)]
struct Working {
    storage: Storage,
    /// Before this position along the axis, the memory holds committed elements. That is 0 once the
    /// cache has moved.
    committed_length: usize,
    /// From this position on, nothing of the committed memory has been written.
    reach: usize,
    /// What it has moved out of, which the run may still read.
    vacated: Vec<Storage>,
}

impl Transaction {
    /// No other transaction on the cache may be open in this process.
    pub fn begin(cache: Arc<Cache>) -> Self {
        let storage = cache.locked(|committed| {
            // In the child of a fork, it may have the changes of a run that will never end.
            if committed.has_open_transaction {
                committed.roll_back(committed.storage.capacity());
            }
            committed.has_open_transaction = true;
            committed.snapshot = None;
            committed.storage.clone()
        });
        let working =
            Working { committed_length: storage.filled(), storage, reach: 0, vacated: Vec::new() };
        Self { cache, working: working.into(), is_committed: false }
    }

    /// The cache that it changes.
    pub fn cache(&self) -> &Arc<Cache> {
        &self.cache
    }

    /// The element type and the shape that the cache has by now, and the bytes of its memory.
    pub fn outline(&self) -> (ElementType, Shape, usize) {
        self.with_storage(|storage| (storage.element_type(), storage.shape(), storage.size()))
    }

    /// Keeps the changes.
    pub fn commit(&mut self) {
        let storage = self.with_storage(Storage::clone);
        self.cache.locked(|committed| {
            committed.storage = storage;
            committed.journal.clear();
            committed.has_open_transaction = false;
            committed.snapshot = None;
        });
        self.is_committed = true;
    }

    /// Lends the cache as it is by now. Its memory lasts as long as the transaction.
    pub(crate) fn with_storage<T>(&self, read: impl FnOnce(&Storage) -> T) -> T {
        read(&lock(&self.working).storage)
    }

    /// Cuts the cache down to a length along its axis, or extends it with zeros.
    pub(crate) fn resize(&self, length: i64, account: &mut impl Account) -> Result<()> {
        let Ok(length) = usize::try_from(length) else {
            return Err(RunError::Failed(format!("a cache cannot have the length {length}")));
        };
        let working = &mut *lock(&self.working);
        if length == working.storage.length() {
            return Ok(());
        }
        if length > working.storage.capacity() || working.storage.memory().is_shared() {
            return working.relocate(length, account);
        }
        // Spare room is all zeros, so only to cut off elements takes any work.
        for range in working.storage.resize(length) {
            self.overwrite(working, length, range, account, |bytes, _| bytes.fill(0))?;
        }
        Ok(())
    }

    /// Writes the blocks in order.
    pub(crate) fn write(&self, blocks: &Blocks, account: &mut impl Account) -> Result<()> {
        if blocks.bytes.is_empty() {
            return Ok(());
        }
        let working = &mut *lock(&self.working);
        if working.storage.memory().is_shared() {
            working.relocate(working.storage.length(), account)?;
        }
        let block = working.storage.block(blocks)?;
        let mut unwritten = blocks.bytes;
        for origin in blocks.origins.chunks_exact(block.rank()) {
            let place = working.storage.place(&block, origin, blocks.wrap)?;
            if working.vacated.is_empty() {
                working.reach = working.reach.max(working.storage.filled());
            }
            for number in 0..block.run_count() {
                let range = block.run(place.start, number);
                let source = unwritten.split_off(..range.len()).expect("blocks fill their shape");
                self.overwrite(working, place.position, range, account, |bytes, part| {
                    bytes.copy_from_slice(&source[part]);
                })?;
            }
        }
        Ok(())
    }

    /// Has `fill` write a range of the memory piece by piece, and tells it which part each is. None
    /// lies before `position` along the axis.
    fn overwrite(
        &self,
        working: &Working,
        position: usize,
        range: Range<usize>,
        account: &mut impl Account,
        fill: impl Fn(&mut [u8], Range<usize>),
    ) -> Result<()> {
        let memory = working.storage.memory();
        for part in pieces(range.len()) {
            account.spend(part.len() + WORK_PER_PIECE)?;
            let piece = range.start + part.start..range.start + part.end;
            if position >= working.committed_length {
                memory.edit(piece, |bytes| fill(bytes, part));
                continue;
            }
            account.charge(Journal::bytes_for(piece.len()))?;
            self.cache.locked(|committed| {
                committed.journal.record(piece.start, memory.bytes(piece.clone()))?;
                memory.edit(piece, |bytes| fill(bytes, part));
                Ok(())
            })?;
        }
        Ok(())
    }
}

impl Working {
    /// Moves to new memory, cut down or extended to this length.
    fn relocate(&mut self, length: usize, account: &mut impl Account) -> Result<()> {
        let moved = self.storage.relocated(length, account)?;
        self.vacated.push(mem::replace(&mut self.storage, moved));
        self.committed_length = 0;
        Ok(())
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        if !self.is_committed {
            let reach = lock(&self.working).reach;
            self.cache.locked(|committed| committed.roll_back(reach));
        }
    }
}
