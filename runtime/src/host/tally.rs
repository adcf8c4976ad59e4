//! Holds one routine that works in ordinary vectors to its run's deadline and memory limit.

use super::{Controls, Reservation, RunError};

type Result<T> = std::result::Result<T, RunError>;

/// The work between two polls, in bytes that are looked at one by one: a millisecond or less.
const WORK_PER_POLL: usize = 1 << 16;
/// Less memory than this needs no room under the machine's ceiling.
pub(super) const RESERVED_AT_ONCE: usize = 1 << 20;

/// The work that a routine has done, and the memory that it has taken.
pub struct Tally<'a> {
    controls: &'a Controls,
    /// What the run held when the routine began.
    held: usize,
    taken: usize,
    under_ceiling: Reservation,
    unpolled_work: usize,
}

impl<'a> Tally<'a> {
    /// The longest piece of a string that is worth going through between two calls of
    /// [`Self::spend`].
    pub const STRIDE: usize = WORK_PER_POLL;

    /// For a routine of a run that holds `held` bytes.
    pub fn new(controls: &'a Controls, held: usize) -> Self {
        Self { controls, held, taken: 0, under_ceiling: Reservation::default(), unpolled_work: 0 }
    }

    /// Records work on so many bytes, and fails if the run must stop.
    #[inline]
    pub fn spend(&mut self, bytes: usize) -> Result<()> {
        self.unpolled_work = self.unpolled_work.saturating_add(bytes);
        if self.unpolled_work < WORK_PER_POLL {
            return Ok(());
        }
        self.unpolled_work = 0;
        self.controls.poll()
    }

    /// Counts memory that the caller is about to allocate.
    pub fn take(&mut self, bytes: usize) -> Result<()> {
        self.controls.admit(self.held.saturating_add(self.taken), bytes)?;
        self.taken = self.taken.checked_add(bytes).ok_or_else(|| RunError::allocation(None))?;
        self.under_ceiling.grow_to(self.taken - self.taken % RESERVED_AT_ONCE)
    }

    /// An empty vector with room for `count` items.
    pub fn vector<T>(&mut self, count: usize) -> Result<Vec<T>> {
        let mut items = Vec::new();
        self.reserve(&mut items, count)?;
        Ok(items)
    }

    /// Makes room for `more` items.
    #[inline]
    pub fn reserve<T>(&mut self, items: &mut Vec<T>, more: usize) -> Result<()> {
        if items.capacity() - items.len() >= more { Ok(()) } else { self.grow(items, more) }
    }

    #[cold]
    fn grow<T>(&mut self, items: &mut Vec<T>, more: usize) -> Result<()> {
        // Doubling makes appending take amortised constant time.
        let capacity = items.len().saturating_add(more).max(2 * items.capacity());
        let added = (capacity - items.capacity()).saturating_mul(size_of::<T>());
        self.take(added)?;
        let spare = capacity - items.len();
        items.try_reserve_exact(spare).map_err(|_| RunError::allocation(Some(added)))
    }
}
