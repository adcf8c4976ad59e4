//! One allocation: a header with a count of references, and a payload whose capacity is that of a
//! size class.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ptr::NonNull;

use crate::exec::Result;
use crate::host::{self, RunError};
use crate::pages::{HUGE, Pages};

/// The bytes before a block's payload, and the alignment of both.
pub(in crate::exec) const HEADER: usize = 64;
pub(in crate::exec) const REFERENCES: usize = std::mem::offset_of!(Header, references);
pub(in crate::exec) const KIND: usize = std::mem::offset_of!(Header, kind);
pub(super) const LARGEST: usize = 1 << 46;
pub(super) const CLASSES: usize = class_of(LARGEST) + 1;

/// What a block's payload is.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(in crate::exec) enum Kind {
    Bytes = 0,
    /// Nothing: the block stands for inputs and constants, and is never freed.
    Lasting,
    /// A host tensor, whose elements are what the block's views see.
    Foreign,
    /// A view and its extents.
    Tensor,
    List,
    Optional,
}

#[repr(C, align(64))]
pub(super) struct Header {
    pub references: Cell<usize>,
    pub next_free: Cell<Option<Block>>,
    /// What was asked for.
    pub size: Cell<usize>,
    /// Its place among its heap's blocks.
    pub index: Cell<usize>,
    pub last_run: Cell<u64>,
    pub class: usize,
    pub kind: Cell<Kind>,
    /// The memory of a large block, this header included.
    pages: Option<Box<Pages>>,
}

const _: () = assert!(size_of::<Header>() == HEADER);

/// A handle on a block that has not gone back to the system.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(in crate::exec) struct Block(NonNull<Header>);

// SAFETY: a block moves between threads only with the heap, loan or depot that has it.
unsafe impl Send for Block {}

impl Block {
    pub(super) fn create(class: usize) -> Result<Self> {
        let capacity = capacity_of(class);
        host::take(capacity)?;
        Self::allocate(class).ok_or_else(|| {
            host::give_back(capacity);
            RunError::allocation(Some(capacity))
        })
    }

    /// A block that stands for memory elsewhere, and whose count never falls to zero.
    pub(super) fn create_lasting() -> Self {
        let block = Self::allocate(0).unwrap_or_else(|| alloc::handle_alloc_error(layout(0)));
        block.header().kind.set(Kind::Lasting);
        block.header().references.set(usize::MAX / 2);
        block
    }

    fn allocate(class: usize) -> Option<Self> {
        let (start, pages) = if capacity_of(class) >= HUGE {
            let mut pages = Box::new(Pages::new(layout(class).size()).ok()?);
            (pages.bytes_mut().as_mut_ptr(), Some(pages))
        } else {
            // SAFETY: the layout is not empty.
            (unsafe { alloc::alloc(layout(class)) }, None)
        };
        let place = NonNull::new(start)?.cast::<Header>();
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

    pub(super) fn destroy(self) {
        if self.kind() != Kind::Lasting {
            host::give_back(self.capacity());
        }
        // SAFETY: the block's holder forgets it. Without pages, which are dropped here, it has this
        // layout.
        unsafe {
            if let Header { class, pages: None, .. } = self.0.read() {
                alloc::dealloc(self.0.as_ptr().cast(), layout(class));
            }
        }
    }

    #[inline]
    pub(super) fn header(&self) -> &Header {
        // SAFETY: the block is allocated, and its header is only changed through cells.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    pub fn payload<T>(self) -> *mut T {
        self.0.as_ptr().wrapping_add(1).cast()
    }

    #[inline]
    pub fn address(self) -> usize {
        self.0.as_ptr().expose_provenance()
    }

    #[inline]
    pub fn kind(self) -> Kind {
        self.header().kind.get()
    }

    #[inline]
    pub fn retain(self) -> Self {
        self.header().references.update(|count| count + 1);
        self
    }

    /// Gives up a reference, and tells whether it was the last, in which case the block must be
    /// freed.
    #[inline]
    pub fn forget(self) -> bool {
        self.header().references.update(|count| count - 1);
        self.header().references.get() == 0
    }

    #[inline]
    pub fn is_shared(self) -> bool {
        self.header().references.get() > 1
    }

    /// Whether the holder of one reference may overwrite the elements.
    #[inline]
    pub fn is_writable(self) -> bool {
        !self.is_shared() && self.kind() == Kind::Bytes
    }

    pub fn size(self) -> usize {
        self.header().size.get()
    }

    pub(super) fn capacity(self) -> usize {
        capacity_of(self.header().class)
    }
}

/// Classes step by 64 bytes up to 256, and then four times in each doubling.
#[inline]
pub(super) const fn class_of(size: usize) -> usize {
    let lines = size.saturating_sub(1) / 64;
    let shift = (lines | 4).ilog2() as usize - 2;
    4 * shift + (lines >> shift)
}

pub(super) fn capacity_of(class: usize) -> usize {
    let shift = (class / 4).saturating_sub(1);
    (class - 4 * shift + 1) << shift << 6
}

fn layout(class: usize) -> Layout {
    Layout::from_size_align(HEADER + capacity_of(class), HEADER).expect("every class fits an isize")
}
