//! A tensor that lasts from run to run, and that a run changes in place through a [`Transaction`].
//!
//! - **Growth takes amortised constant time for each element.** There is spare room along one axis,
//!   and a cache that outgrows it moves to memory half as large again.
//! - **A run's changes count only once they are committed.** Until then a journal holds what they
//!   have overwritten. So a run that fails is rolled back, and other threads and the child of a
//!   fork see the last commit throughout.
//! - **The first value is never written.** It is shared until a run changes it.

mod journal;
mod memory;
mod storage;
mod transaction;

use std::ops::Range;
use std::sync::Mutex;

use smallvec::SmallVec;
use tenon_element::ElementType;

use self::journal::Journal;
use self::storage::Storage;
pub use self::transaction::Transaction;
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
    committed: Mutex<Committed>,
}

#[derive(Debug)]
struct Committed {
    storage: Storage,
    /// Which of its elements the open transaction has overwritten.
    journal: Journal,
    has_open_transaction: bool,
    /// The elements, if they have been asked for since the last run began or ended.
    snapshot: Option<Tensor<'static>>,
}

impl Cache {
    /// A cache that starts as `tensor`, without a copy.
    ///
    /// # Panics
    /// If the tensor is a scalar, or lacks that axis.
    pub fn new(tensor: Tensor<'static>, growth_axis: Option<usize>) -> Self {
        let committed = Committed {
            // Any axis will do for a cache that is never resized.
            storage: Storage::sharing(tensor, growth_axis.unwrap_or(0)),
            journal: Journal::default(),
            has_open_transaction: false,
            snapshot: None,
        };
        Self { growth_axis, committed: committed.into() }
    }

    /// The axis along which it has spare room.
    pub fn growth_axis(&self) -> Option<usize> {
        self.growth_axis
    }

    /// The committed elements, as a tensor that nothing changes. They are copied once between two
    /// runs, and not at all if no run has changed them.
    pub fn snapshot(&self) -> Result<Tensor<'static>> {
        self.locked(|committed| {
            if let Some(snapshot) = &committed.snapshot {
                return Ok(snapshot.clone());
            }
            let snapshot = committed.storage.to_tensor(&committed.journal)?;
            Ok(committed.snapshot.insert(snapshot).clone())
        })
    }

    fn locked<T>(&self, work: impl FnOnce(&mut Committed) -> T) -> T {
        without_fork(|| work(&mut lock(&self.committed)))
    }
}

impl Committed {
    /// Undoes the open transaction, which has written nothing from the position `reach` on.
    fn roll_back(&mut self, reach: usize) {
        let memory = self.storage.memory();
        for (start, old) in self.journal.last_first() {
            memory.edit(start..start + old.len(), |bytes| bytes.copy_from_slice(old));
        }
        // What it wrote past the filled part is in no journal, since that was all zeros.
        for range in self.storage.positions(self.storage.filled()..reach) {
            memory.edit(range, |bytes| bytes.fill(0));
        }
        self.journal.clear();
        self.has_open_transaction = false;
    }
}

/// Consecutive parts of `0..len`, of which none is too long to go without a poll.
fn pieces(len: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len).step_by(MAX_PIECE_BYTES).map(move |start| start..len.min(start + MAX_PIECE_BYTES))
}
