//! A counted reference to a block.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::slice;

use super::Brand;
use super::allocation::{Header, Kind, payload};
use crate::host::Tensor;

/// One reference to a block of the heap `'r`, which stays allocated for as long as this exists.
///
/// Compiled code knows it as the address of the block's header.
#[must_use = "a reference that is not released holds its block until the run ends"]
#[repr(transparent)]
pub struct Block<'r> {
    header: NonNull<Header>,
    brand: Brand<'r>,
}

impl<'r> Block<'r> {
    /// Another reference to the same block.
    #[inline]
    pub fn retain(&self) -> Self {
        self.header().references.update(|count| count + 1);
        Self { header: self.header, brand: PhantomData }
    }

    /// All the bytes that were asked for.
    ///
    /// # Panics
    /// If the block has another reference, or is not one of plain bytes.
    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [MaybeUninit<u8>] {
        assert!(self.is_writable(), "only the sole holder of plain bytes may write them");
        // SAFETY: the payload is that large, and this borrows the only way to it.
        unsafe { slice::from_raw_parts_mut(self.payload(), self.size()) }
    }

    /// A handle that is not counted.
    ///
    /// # Safety
    /// Either the handle is only read through, while some counted reference is borrowed; or `self`
    /// is never used again.
    #[inline]
    pub(in crate::exec) unsafe fn alias(&self) -> Self {
        Self { header: self.header, brand: PhantomData }
    }

    #[inline]
    pub(in crate::exec) fn payload<T>(&self) -> *mut T {
        payload(self.header)
    }

    /// The word by which compiled code knows the block.
    #[inline]
    pub(in crate::exec) fn address(&self) -> usize {
        self.header.as_ptr().expose_provenance()
    }

    #[inline]
    pub(in crate::exec) fn kind(&self) -> Kind {
        self.header().kind.get()
    }

    /// What the block counts for against the memory limit. For plain bytes, what was asked for.
    #[inline]
    pub(in crate::exec) fn size(&self) -> usize {
        self.header().size.get()
    }

    #[inline]
    pub(in crate::exec) fn is_shared(&self) -> bool {
        self.header().references.get() > 1
    }

    /// Whether the holder of this reference may overwrite the elements.
    #[inline]
    pub(in crate::exec) fn is_writable(&self) -> bool {
        !self.is_shared() && self.kind() == Kind::Bytes
    }

    /// The host tensor that the block keeps alive, if it was made for that.
    pub(in crate::exec) fn as_foreign(&self) -> Option<&Tensor<'static>> {
        // SAFETY: that is the payload of this kind, and it does not change while the block is live.
        (self.kind() == Kind::Foreign).then(|| unsafe { &*self.payload() })
    }

    /// # Safety
    /// The block must belong to the heap `'r`, and its count must include this reference.
    #[inline]
    pub(super) unsafe fn from_raw(header: NonNull<Header>) -> Self {
        Self { header, brand: PhantomData }
    }

    pub(super) fn into_raw(self) -> NonNull<Header> {
        self.header
    }

    /// Gives up the reference. If it was the last, the result is the block, which must be freed.
    #[inline]
    pub(super) fn into_unreferenced(self) -> Option<NonNull<Header>> {
        let remaining = self.header().references.get() - 1;
        self.header().references.set(remaining);
        (remaining == 0).then_some(self.header)
    }

    #[inline]
    pub(super) fn header(&self) -> &Header {
        // SAFETY: the block is allocated, and a header is only changed through its cells.
        unsafe { self.header.as_ref() }
    }
}
