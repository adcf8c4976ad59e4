//! Holds a run to its controls: counts the bytes that are live, and polls as work gets done.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tenon_runtime::host::{Controls, Reservation, RunError, RunStrings, Tally, Value};

use crate::Result;

/// Roughly how many elements are computed between two polls.
const WORK_PER_POLL: usize = 1 << 13;
/// Computing one element takes about as long as copying this many bytes.
const BYTES_PER_ELEMENT: usize = 64;
/// The step in which room under the machine's ceiling is reserved, so that few leases need any.
const RESERVED_AT_ONCE: usize = 1 << 20;

pub struct Meter<'a> {
    controls: &'a Controls,
    live: Arc<AtomicUsize>,
    work: Cell<usize>,
    /// What the code around holds, for which there is room already.
    held: usize,
    /// For the most that has been live.
    reservation: RefCell<Reservation>,
    /// Those that the run has made stay live until it ends.
    pub strings: RefCell<RunStrings>,
}

impl<'a> Meter<'a> {
    pub fn new(controls: &'a Controls, held: usize) -> Self {
        Self {
            controls,
            live: Arc::new(held.into()),
            work: Cell::new(0),
            held,
            reservation: RefCell::default(),
            strings: RefCell::default(),
        }
    }

    pub fn controls(&self) -> &Controls {
        self.controls
    }

    pub fn live(&self) -> usize {
        self.live.load(Relaxed)
    }

    /// Records work on `elements`, and fails if the run must stop.
    #[inline]
    pub fn spend(&self, elements: usize) -> Result<()> {
        self.work.set(self.work.get().saturating_add(elements));
        if self.work.get() < WORK_PER_POLL {
            return Ok(());
        }
        self.work.set(0);
        self.controls.poll()
    }

    /// Copies between slices of equal length, and fails if the run must stop meanwhile.
    pub fn copy(&self, to: &mut [u8], from: &[u8]) -> Result<()> {
        const PIECE: usize = WORK_PER_POLL * BYTES_PER_ELEMENT;
        assert_eq!(to.len(), from.len());
        self.spend(1)?;
        for (to, from) in to.chunks_mut(PIECE).zip(from.chunks(PIECE)) {
            self.spend(from.len() / BYTES_PER_ELEMENT)?;
            to.copy_from_slice(from);
        }
        Ok(())
    }

    /// Counts `count` things of type `T` as live until the lease is dropped.
    pub fn lease<T>(&self, count: usize) -> Result<Lease> {
        let bytes = count.checked_mul(size_of::<T>()).filter(|&bytes| bytes <= isize::MAX as usize);
        let bytes = bytes.ok_or_else(|| RunError::allocation(None))?;
        self.controls.admit(self.live(), bytes)?;
        let own = self.live() - self.held + bytes;
        // Less than one step needs no room, so folding a small constant takes none.
        self.reservation.borrow_mut().grow_to(own - own % RESERVED_AT_ONCE)?;
        self.live.fetch_add(bytes, Relaxed);
        Ok(Lease { live: self.live.clone(), bytes })
    }

    /// For one op on strings.
    pub fn tally(&self) -> Tally<'a> {
        Tally::new(self.controls, self.live())
    }

    /// Makes the strings of a value the run's.
    pub fn keep_strings(&self, made: &Value) -> Result<()> {
        let bytes = self.strings.borrow_mut().keep(made)?;
        self.controls.admit(self.live(), bytes)?;
        self.live.fetch_add(bytes, Relaxed);
        Ok(())
    }

    /// The same values, with strings that outlive the run.
    pub fn export_strings<'v>(&self, values: Vec<Value<'v>>) -> Result<Vec<Value<'v>>> {
        let mut tally = self.tally();
        values.into_iter().map(|value| self.strings.borrow().export(value, &mut tally)).collect()
    }

    pub fn zeroed<T: bytemuck::Zeroable>(&self, count: usize) -> Result<Block<T>> {
        let lease = self.lease::<T>(count)?;
        let items = bytemuck::try_zeroed_vec(count)
            .map_err(|()| RunError::allocation(Some(lease.bytes)))?;
        Ok(Block { items, _lease: lease })
    }
}

pub struct Lease {
    live: Arc<AtomicUsize>,
    bytes: usize,
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.live.fetch_sub(self.bytes, Relaxed);
    }
}

/// Memory that counts as live for as long as it exists.
pub struct Block<T> {
    pub items: Vec<T>,
    _lease: Lease,
}

impl<T> AsRef<[T]> for Block<T> {
    fn as_ref(&self) -> &[T] {
        &self.items
    }
}
