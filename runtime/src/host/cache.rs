//! A tensor that lasts from run to run, and that a run changes in place.
//!
//! - **Growth takes amortised constant time for each element.** There is spare room along one axis,
//!   and a cache that outgrows it moves to memory half as large again.
//! - **A run's changes count only once they are committed.** Until then a journal holds what they
//!   have overwritten. So a run that fails is rolled back, and other threads and the child of a
//!   fork see the last commit throughout.
//! - **The first value is never written.** It is shared until a run changes it.
//!
//! One run at a time may use a cache.

mod journal;
mod memory;
mod storage;

use std::ops::Range;
use std::sync::Mutex;

use smallvec::SmallVec;
use tenon_element::ElementType;

use self::journal::Journal;
pub use self::storage::Storage;
use super::{RunError, Tensor};
use crate::process::{lock, without_fork};

type Result<T> = std::result::Result<T, RunError>;
type Shape = SmallVec<[usize; 5]>;

/// The most bytes that are written in one go, without a poll and perhaps under the lock.
const MAX_PIECE_BYTES: usize = 1 << 20;
/// Finding a piece takes about as long as copying this many bytes.
const WORK_PER_PIECE: usize = 256;

/// The limits of the run that changes a cache.
pub(crate) trait Account {
    /// Counts memory as the run's until that ends, and fails if it may not have so much.
    fn charge(&mut self, bytes: usize) -> Result<()>;

    /// Records work that takes about as long as copying `bytes`, and fails if the run must stop.
    fn spend(&self, bytes: usize) -> Result<()>;
}

/// Blocks of one shape, and where each goes in a cache.
pub(crate) struct Blocks<'a> {
    pub element: ElementType,
    /// That of all the blocks together. It ends in the shape of one.
    pub shape: &'a [i64],
    pub bytes: &'a [u8],
    /// For each block, the index of its first element.
    pub origins: &'a [i64],
    /// Whether a negative index counts from the end.
    pub wrap: bool,
}

/// A tensor of rank 1 or more that changes in place.
#[derive(Debug)]
pub struct Cache {
    growth_axis: Option<usize>,
    /// Locked only within `without_fork`, and never across a poll, which may run the caller's code.
    versions: Mutex<Versions>,
}

#[derive(Debug)]
struct Versions {
    committed: Storage,
    /// As the run that is under way has left it. It has the same memory, unless it has moved.
    working: Storage,
    /// What that run has overwritten in the committed memory.
    journal: Journal,
    /// The committed elements, if they have been asked for since the last run.
    snapshot: Option<Tensor<'static>>,
}

impl Cache {
    /// A cache that starts as `tensor`, without a copy.
    ///
    /// # Panics
    /// If the tensor is a scalar, or lacks that axis.
    pub fn new(tensor: Tensor<'static>, growth_axis: Option<usize>) -> Self {
        // Any axis will do for a cache that is never resized.
        let committed = Storage::sharing(tensor, growth_axis.unwrap_or(0));
        let working = committed.clone();
        let versions = Versions { committed, working, journal: Journal::default(), snapshot: None };
        Self { growth_axis, versions: versions.into() }
    }

    /// The axis along which it has spare room.
    pub fn growth_axis(&self) -> Option<usize> {
        self.growth_axis
    }

    /// The cache as the run that is under way has left it.
    pub fn storage(&self) -> Storage {
        self.locked(|versions| versions.working.clone())
    }

    /// The committed elements, as a tensor that nothing changes. They are copied once between two
    /// runs, and not at all if no run has changed them.
    pub fn snapshot(&self) -> Result<Tensor<'static>> {
        self.locked(|versions| {
            if let Some(snapshot) = &versions.snapshot {
                return Ok(snapshot.clone());
            }
            let snapshot = versions.committed.to_tensor(&versions.journal)?;
            Ok(versions.snapshot.insert(snapshot).clone())
        })
    }

    /// Keeps the changes of the run that has ended.
    pub fn commit(&self) {
        self.locked(|versions| {
            versions.committed = versions.working.clone();
            versions.journal.clear();
            versions.snapshot = None;
        });
    }

    /// Undoes all that has changed since the last commit.
    pub fn roll_back(&self) {
        self.locked(|versions| {
            for (start, old) in versions.journal.last_first() {
                versions.committed.memory().edit(start..start + old.len(), |bytes| {
                    bytes.copy_from_slice(old);
                });
            }
            versions.working = versions.committed.clone();
            versions.journal.clear();
            versions.snapshot = None;
        });
    }

    /// Cuts it down to a length along its axis, or extends it with zeros.
    pub(crate) fn resize(&self, length: i64, account: &mut impl Account) -> Result<()> {
        let Ok(length) = usize::try_from(length) else {
            return Err(RunError::Failed(format!("a cache cannot have the length {length}")));
        };
        let mut edit = self.edit(account);
        if length == edit.storage.length() {
            return Ok(());
        }
        if length > edit.storage.capacity() || edit.storage.memory().is_shared() {
            edit.relocate(length)?;
        }
        // Spare room is all zeros, so only to cut off elements takes any work.
        for range in edit.storage.resize(length) {
            edit.overwrite(range, |bytes, _| bytes.fill(0))?;
        }
        edit.finish();
        Ok(())
    }

    /// Writes the blocks in order.
    pub(crate) fn write(&self, blocks: &Blocks, account: &mut impl Account) -> Result<()> {
        if blocks.bytes.is_empty() {
            return Ok(());
        }
        let mut edit = self.edit(account);
        let block = edit.storage.block_shape(blocks)?;
        if edit.storage.memory().is_shared() {
            edit.relocate(edit.storage.length())?;
        }
        let mut unwritten = blocks.bytes;
        for origin in blocks.origins.chunks_exact(block.len()) {
            for range in edit.storage.place(origin, &block, blocks.wrap)? {
                let source =
                    unwritten.split_off(..range.len()).expect("the blocks fill their shape");
                edit.overwrite(range, |bytes, part| bytes.copy_from_slice(&source[part]))?;
            }
        }
        edit.finish();
        Ok(())
    }

    fn edit<'e, A>(&'e self, account: &'e mut A) -> Edit<'e, A> {
        self.locked(|versions| Edit {
            cache: self,
            storage: versions.working.clone(),
            is_committed_memory: versions.working.shares_memory_with(&versions.committed),
            account,
        })
    }

    fn locked<T>(&self, work: impl FnOnce(&mut Versions) -> T) -> T {
        without_fork(|| work(&mut lock(&self.versions)))
    }
}

/// One change to the working version. If it fails half way, so does its run.
struct Edit<'e, A> {
    cache: &'e Cache,
    storage: Storage,
    /// Any other memory is the run's alone, and needs neither the lock nor the journal.
    is_committed_memory: bool,
    account: &'e mut A,
}

impl<A: Account> Edit<'_, A> {
    /// Moves to new memory, which has room for this length.
    fn relocate(&mut self, length: usize) -> Result<()> {
        self.storage = self.storage.relocated(length, self.account)?;
        self.is_committed_memory = false;
        Ok(())
    }

    /// Has `fill` write a range of the memory piece by piece. It is told which part each is.
    fn overwrite(
        &mut self,
        range: Range<usize>,
        fill: impl Fn(&mut [u8], Range<usize>),
    ) -> Result<()> {
        let memory = self.storage.memory();
        for part in pieces(range.len()) {
            self.account.spend(part.len() + WORK_PER_PIECE)?;
            let piece = range.start + part.start..range.start + part.end;
            if !self.is_committed_memory {
                memory.edit(piece, |bytes| fill(bytes, part));
                continue;
            }
            self.account.charge(Journal::bytes_for(piece.len()))?;
            self.cache.locked(|versions| {
                versions.journal.record(piece.start, memory.bytes(piece.clone()))?;
                memory.edit(piece, |bytes| fill(bytes, part));
                Ok(())
            })?;
        }
        Ok(())
    }

    fn finish(self) {
        self.cache.locked(|versions| versions.working = self.storage);
    }
}

/// Consecutive parts of `0..len`, of which none is too long to go without a poll.
fn pieces(len: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len).step_by(MAX_PIECE_BYTES).map(move |start| start..len.min(start + MAX_PIECE_BYTES))
}
