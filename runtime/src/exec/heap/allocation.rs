//! The memory of one block: a header, and a payload whose capacity is that of a size class.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::mem::offset_of;
use std::ops::{Deref, Range};
use std::ptr::NonNull;

use crate::exec::Result;
use crate::host::{RunError, ceiling};
use crate::pages::{HUGE, Pages, populate};
use crate::target::CACHE_LINE;

/// The bytes before a block's payload, and the alignment of both.
pub(in crate::exec) const HEADER_BYTES: usize = 64;
pub(in crate::exec) const REFERENCES_OFFSET: usize = offset_of!(Header, references);
pub(in crate::exec) const KIND_OFFSET: usize = offset_of!(Header, kind);

pub(super) const MAX_BLOCK_BYTES: usize = 1 << 46;
pub(super) const CLASSES: usize = class_of(MAX_BLOCK_BYTES) + 1;
/// How many size classes lie between a size and its double.
pub(super) const CLASSES_PER_DOUBLING: usize = 4;
/// Every capacity is a multiple of this.
const LINE_BYTES: usize = CACHE_LINE;

/// A count of references that neither falls to zero nor overflows.
const IMMORTAL: usize = usize::MAX / 2;

/// What a block's payload is.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(in crate::exec) enum Kind {
    /// Elements, or anything else that only the block's holder gives a meaning.
    Bytes = 0,
    /// Nothing. The block stands for inputs and constants, which outlive the run.
    Static,
    /// Nothing. The block stands for the constants of a dispatch's body, which may be gone once
    /// that has returned.
    BodyConstants,
    /// A host tensor, whose elements are what the block's views see.
    Foreign,
    /// A view and its extents.
    Tensor,
    List,
    /// An object, or null.
    Optional,
}

#[repr(C, align(64))]
pub(super) struct Header {
    pub references: Cell<usize>,
    /// The next block in the pool's list of free ones.
    pub next_free: Cell<Option<NonNull<Header>>>,
    /// What the block counts for against the memory limit.
    pub size: Cell<usize>,
    /// Its place among its pool's blocks.
    pub index: Cell<usize>,
    /// The number of the last run that used it.
    pub last_run: Cell<u64>,
    pub class: usize,
    pub kind: Cell<Kind>,
    /// The memory of a large block, this header included.
    pages: Option<Box<Pages>>,
}

const _: () = assert!(size_of::<Header>() == HEADER_BYTES);

impl Header {
    pub fn capacity(&self) -> usize {
        capacity_of(self.class)
    }
}

/// The start of the payload that follows a header.
#[inline]
pub(super) fn payload<T>(header: NonNull<Header>) -> *mut T {
    header.as_ptr().wrapping_add(1).cast()
}

/// A smaller block is likely to reuse pages, and a larger one has huge ones.
const POPULATED_CAPACITIES: Range<usize> = 64 << 10..HUGE;

/// Owns a block's memory, and gives it back to the system when it is dropped. It does not drop the
/// payload.
pub(super) struct Allocation(NonNull<Header>);

// SAFETY: other pointers to a block exist only in its pool, which moves with it, and while a heap
// borrows that pool.
unsafe impl Send for Allocation {}

impl Allocation {
    /// A block without references.
    pub fn new(class: usize) -> Result<Self> {
        let capacity = capacity_of(class);
        ceiling::reserve(capacity)?;
        Self::from_system(class).ok_or_else(|| {
            ceiling::release(capacity);
            RunError::allocation(Some(capacity))
        })
    }

    /// A block that stands for memory elsewhere, and is never freed by counting.
    pub fn immortal(kind: Kind) -> Self {
        let block = Self::from_system(0).unwrap_or_else(|| alloc::handle_alloc_error(layout(0)));
        block.kind.set(kind);
        block.references.set(IMMORTAL);
        block
    }

    #[inline]
    pub fn as_ptr(&self) -> NonNull<Header> {
        self.0
    }

    fn from_system(class: usize) -> Option<Self> {
        let mut pages = None;
        let start = if capacity_of(class) >= HUGE {
            let mapped = Box::new(Pages::new(layout(class).size()).ok()?);
            pages.insert(mapped).bytes_mut().as_mut_ptr()
        } else {
            // SAFETY: the layout is not empty.
            unsafe { alloc::alloc(layout(class)) }
        };
        let place = NonNull::new(start)?.cast::<Header>();
        if POPULATED_CAPACITIES.contains(&capacity_of(class)) {
            // SAFETY: the memory has just been allocated, with this size.
            populate(unsafe { std::slice::from_raw_parts_mut(start.cast(), layout(class).size()) });
        }
        let header = Header {
            references: Cell::new(0),
            next_free: Cell::new(None),
            size: Cell::new(0),
            index: Cell::new(0),
            last_run: Cell::new(0),
            class,
            kind: Cell::new(Kind::Bytes),
            pages,
        };
        // SAFETY: the memory is aligned for a header, and at least as large.
        unsafe { place.write(header) };
        Some(Self(place))
    }
}

impl Deref for Allocation {
    type Target = Header;

    #[inline]
    fn deref(&self) -> &Header {
        // SAFETY: the memory is this value's, and a header is only changed through its cells.
        unsafe { self.0.as_ref() }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: nothing uses the header after this. It is moved out first, as it lies in the
        // pages that dropping it unmaps.
        let header = unsafe { self.0.read() };
        if !matches!(header.kind.get(), Kind::Static | Kind::BodyConstants) {
            ceiling::release(header.capacity());
        }
        if header.pages.is_none() {
            // SAFETY: the memory came from the global allocator, with this layout.
            unsafe { alloc::dealloc(self.0.as_ptr().cast(), layout(header.class)) };
        }
    }
}

/// The smallest class that holds `size` bytes.
///
/// A class is a tiny float: an exponent, and two bits of fraction. So capacities step by one line
/// up to eight lines, and from there on by a quarter of the power of two below.
#[inline]
pub(super) const fn class_of(size: usize) -> usize {
    let last_line = size.saturating_sub(1) / LINE_BYTES;
    let exponent =
        ((last_line | CLASSES_PER_DOUBLING).ilog2() - CLASSES_PER_DOUBLING.ilog2()) as usize;
    CLASSES_PER_DOUBLING * exponent + (last_line >> exponent)
}

pub(super) fn capacity_of(class: usize) -> usize {
    let exponent = (class / CLASSES_PER_DOUBLING).saturating_sub(1);
    let significand = class - CLASSES_PER_DOUBLING * exponent;
    ((significand + 1) << exponent) * LINE_BYTES
}

fn layout(class: usize) -> Layout {
    Layout::from_size_align(HEADER_BYTES + capacity_of(class), HEADER_BYTES)
        .expect("every class fits an isize")
}
