//! The bytes of a cache, which compiled code reads while the cache's routines write them.
//!
//! No Rust reference could allow that, so they are reached through a pointer. The cache keeps the
//! accesses apart: only its one run writes, between the kernels that read, and it does so under the
//! lock wherever a snapshot on another thread may read.
#![allow(unsafe_code)]

use std::ops::Range;
use std::ptr::NonNull;
use std::slice;

use super::Result;
use crate::host::{Reservation, RunError, Tensor};
use crate::pages::{HUGE, Pages};

#[derive(Debug)]
pub(super) struct Memory {
    start: NonNull<u8>,
    len: usize,
    owner: Owner,
}

#[derive(Debug)]
enum Owner {
    /// Others may have it too, so it is never written.
    Tensor(Tensor<'static>),
    Pages {
        _pages: Pages,
        _reservation: Reservation,
    },
}

// SAFETY: the pointer is into what the owner holds, which any thread may drop.
unsafe impl Send for Memory {}
// SAFETY: no thread reads what another is writing, as the module says.
unsafe impl Sync for Memory {}

impl Memory {
    /// The elements of a tensor that does not borrow them, and so keeps them where they are.
    pub(super) fn sharing(tensor: Tensor<'static>) -> Self {
        let start = NonNull::from(tensor.bytes()).cast();
        Self { start, len: tensor.bytes().len(), owner: Owner::Tensor(tensor) }
    }

    pub(super) fn zeroed(len: usize) -> Result<Self> {
        let reservation = Reservation::new(len)?;
        // Small pages come quicker all at once. Huge ones are left to come between polls.
        let pages = if len < HUGE { Pages::populated(len) } else { Pages::new(len) };
        let mut pages = pages.map_err(|_| RunError::allocation(Some(len)))?;
        let start = NonNull::from(pages.bytes_mut()).cast();
        Ok(Self { start, len, owner: Owner::Pages { _pages: pages, _reservation: reservation } })
    }

    /// The tensor whose elements these are, if they are not the cache's own.
    pub(super) fn shared_tensor(&self) -> Option<&Tensor<'static>> {
        match &self.owner {
            Owner::Tensor(tensor) => Some(tensor),
            Owner::Pages { .. } => None,
        }
    }

    pub(super) fn is_shared(&self) -> bool {
        self.shared_tensor().is_some()
    }

    pub(super) fn start(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// They must not be edited while they are borrowed.
    pub(super) fn bytes(&self, range: Range<usize>) -> &[u8] {
        assert!(range.start <= range.end && range.end <= self.len);
        // SAFETY: the bytes are initialised and in range, and nothing writes them meanwhile.
        unsafe { slice::from_raw_parts(self.start().add(range.start), range.len()) }
    }

    /// Lends some bytes to `change`. They must not be borrowed otherwise.
    pub(super) fn edit(&self, range: Range<usize>, change: impl FnOnce(&mut [u8])) {
        assert!(!self.is_shared() && range.start <= range.end && range.end <= self.len);
        // SAFETY: the bytes are initialised, in range and the cache's own, and nothing else reaches
        // them meanwhile.
        change(unsafe { slice::from_raw_parts_mut(self.start().add(range.start), range.len()) });
    }
}
