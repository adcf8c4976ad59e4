//! The items of a list as the rows of one buffer.
//!
//! Views of written rows share the buffer, and so do duplicates of the list. A row is written in
//! place only where none of them can see it: if the buffer has no other reference, or if the row is
//! unwritten and this list alone has the right to fill such rows. So a loop that reads one item and
//! appends the next copies nothing.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::mem::{self, offset_of};
use std::ops::Range;

use tenon_element::ElementType;

use crate::exec::Result;
use crate::exec::heap::{Block, BlockVec, Heap};
use crate::exec::shape::Shape;
use crate::exec::view::{OwnedView, View, checked_size};

/// Rows of up to this many bytes in all are copied whenever they are shared, however often that is.
const ALWAYS_COPIED_BYTES: usize = 1024;

/// Compiled code writes the next unwritten row itself, as [`crate::exec::layout`] describes.
#[repr(C)]
pub(in crate::exec) struct Rows<'r> {
    /// The first of `capacity` rows, which `owner` keeps alive. The written ones are initialised.
    data: *mut u8,
    owner: Block<'r>,
    /// Slots beyond it are unwritten.
    capacity: usize,
    row_size: usize,
    /// How many rows are written. Without `marks`, they are the first ones.
    written: usize,
    /// For each row, whether it is written. Empty while rows have been written in order.
    marks: BlockVec<'r, bool>,
    /// With `marks`: it starts at the first written row, and holds all the others.
    marked: Range<usize>,
    /// Whether no view and no other list can see the unwritten rows, even if the buffer is shared.
    owns_unwritten: Cell<bool>,
    /// Whether sharing has forced a copy of the buffer before.
    was_copied: bool,
    element: ElementType,
    item_shape: Shape,
}

impl<'r> Rows<'r> {
    pub const DATA_OFFSET: usize = offset_of!(Self, data);
    pub const CAPACITY_OFFSET: usize = offset_of!(Self, capacity);
    pub const ROW_SIZE_OFFSET: usize = offset_of!(Self, row_size);
    pub const WRITTEN_OFFSET: usize = offset_of!(Self, written);
    pub const MARKS_OFFSET: usize = offset_of!(Self, marks) + BlockVec::<bool>::BLOCK_OFFSET;
    pub const OWNS_UNWRITTEN_OFFSET: usize = offset_of!(Self, owns_unwritten);

    /// Unwritten rows for `capacity` items like `model`.
    pub fn with_capacity(heap: &mut Heap<'r>, capacity: usize, model: &View) -> Result<Self> {
        let item_shape = Shape::new(model.shape())?;
        let owner = heap.allocate(capacity.saturating_mul(model.size()))?;
        Ok(Self {
            data: owner.payload(),
            owner,
            capacity,
            row_size: model.size(),
            written: 0,
            marks: BlockVec::default(),
            marked: 0..0,
            owns_unwritten: Cell::new(true),
            was_copied: false,
            element: model.element(),
            item_shape,
        })
    }

    /// The slices of a tensor along its first axis, whose extent must not be zero.
    pub fn from_tensor(heap: &mut Heap<'r>, tensor: &View<'_, 'r>) -> Result<Self> {
        let len = tensor.shape()[0] as usize;
        let item_shape = Shape::new(&tensor.shape()[1..])?;
        let kept = tensor.keep(heap)?;
        Ok(Self {
            data: kept.view().data(),
            owner: kept.into_owner(),
            capacity: len,
            row_size: tensor.size() / len,
            written: len,
            marks: BlockVec::default(),
            marked: 0..0,
            // There are none.
            owns_unwritten: Cell::new(true),
            was_copied: false,
            element: tensor.element(),
            item_shape,
        })
    }

    /// The same rows for a second list, which takes over the right to fill the unwritten ones.
    pub fn duplicate(&self, heap: &mut Heap<'r>) -> Result<Self> {
        Ok(Self {
            marks: self.copy_marks(heap, self.marks.len())?,
            marked: self.marked.clone(),
            owner: self.owner.retain(),
            owns_unwritten: Cell::new(self.owns_unwritten.replace(false)),
            ..*self
        })
    }

    pub fn release(self, heap: &mut Heap<'r>) {
        heap.release(self.owner);
        self.marks.release(heap);
    }

    /// How many rows are written.
    pub fn written(&self) -> usize {
        self.written
    }

    /// The position of the first written row, if there is one.
    pub fn first_written(&self) -> usize {
        if self.has_marks() { self.marked.start } else { 0 }
    }

    /// A position that all written rows are below.
    pub fn end(&self) -> usize {
        if self.has_marks() { self.marked.end } else { self.written }
    }

    #[inline]
    pub fn item(&self, position: usize) -> Option<View<'_, 'r>> {
        if !self.is_written(position) {
            return None;
        }
        // SAFETY: the row is initialised, and is overwritten only through the buffer's one
        // reference.
        Some(unsafe { View::new(self.element, &self.item_shape, self.row(position), &self.owner) })
    }

    /// The written rows as one tensor, if they are the first ones and fill that shape.
    pub fn as_tensor<'s>(&self, shape: &'s [i64]) -> Option<OwnedView<'s, 'r>> {
        let has_gaps = self.written < self.end();
        if has_gaps || checked_size(self.element, shape)? != self.written * self.row_size {
            return None;
        }
        // SAFETY: as for one row.
        Some(unsafe { OwnedView::new(self.element, shape, self.data, self.owner.retain()) })
    }

    /// Writes a slot of a list of `len`, and tells whether it did. It does not if the item is of
    /// another shape, or if the list is better off as boxes.
    #[inline(always)]
    pub fn try_write(
        &mut self,
        heap: &mut Heap<'r>,
        len: usize,
        position: usize,
        item: &View,
    ) -> Result<bool> {
        // Extent by extent, as comparing slices would call `memcmp` for a word or two.
        if item.element() != self.element || !item.shape().iter().eq(self.item_shape.iter()) {
            return Ok(false);
        }
        let was_written = self.is_written(position);
        let is_private = self.owner.is_writable();
        if is_private {
            self.owns_unwritten.set(true);
        }
        let is_hidden = is_private || (!was_written && self.owns_unwritten.get());
        let can_write_in_place = is_hidden && position < self.capacity;
        if !can_write_in_place && !self.try_reallocate(heap, len, position, is_hidden)? {
            return Ok(false);
        }
        // SAFETY: the row is within the buffer, nothing else can see it, and the item is as large.
        unsafe { heap.copy_raw(self.row(position), item.data(), self.row_size) }?;
        // Only now, since a copy that is stopped leaves the row partly uninitialised.
        if !was_written {
            self.mark_written(heap, position)?;
        }
        Ok(true)
    }

    /// Forgets the slots from `len` on.
    pub fn truncate(&mut self, heap: &Heap, len: usize) -> Result<()> {
        // Views of the forgotten rows may still exist.
        self.owns_unwritten.set(false);
        if !self.has_marks() {
            self.written = self.written.min(len);
            return Ok(());
        }
        let end = self.marked.end;
        let forgotten = &mut self.marks[len.min(end)..end];
        heap.in_chunks::<bool>(forgotten.len(), |chunk| {
            self.written -= forgotten[chunk.clone()].iter().filter(|&&mark| mark).count();
            forgotten[chunk].fill(false);
        })?;
        self.marked.end = len.min(end);
        Ok(())
    }

    #[inline]
    fn row(&self, position: usize) -> *mut u8 {
        self.data.wrapping_add(position * self.row_size)
    }

    #[inline]
    fn has_marks(&self) -> bool {
        !self.marks.is_empty()
    }

    #[inline]
    fn is_written(&self, position: usize) -> bool {
        if self.has_marks() {
            self.marks.get(position) == Some(&true)
        } else {
            position < self.written
        }
    }

    /// Counts a row that was unwritten.
    #[inline]
    fn mark_written(&mut self, heap: &mut Heap<'r>, position: usize) -> Result<()> {
        if self.has_marks() || position != self.written {
            self.set_mark(heap, position)?;
        }
        self.written += 1;
        Ok(())
    }

    #[inline]
    fn set_mark(&mut self, heap: &mut Heap<'r>, position: usize) -> Result<()> {
        if !self.has_marks() {
            self.marks = self.copy_marks(heap, self.capacity)?;
            self.marked = 0..self.written;
        }
        self.marks[position] = true;
        let start = if self.written == 0 { position } else { self.marked.start.min(position) };
        self.marked = start..self.marked.end.max(position + 1);
        Ok(())
    }

    /// For each of `len` rows, whether it is written.
    #[inline(never)]
    fn copy_marks(&self, heap: &mut Heap<'r>, len: usize) -> Result<BlockVec<'r, bool>> {
        BlockVec::from_fn(heap, len, |position| self.is_written(position))
    }

    /// Moves to a private buffer that has a row for `position`, and tells whether it did.
    #[inline(never)]
    fn try_reallocate(
        &mut self,
        heap: &mut Heap<'r>,
        len: usize,
        position: usize,
        is_hidden: bool,
    ) -> Result<bool> {
        let size = self.end() * self.row_size;
        // A list that is found shared twice is likely to be so in every step of a loop, and
        // copying it each time would take quadratic time.
        if !is_hidden && mem::replace(&mut self.was_copied, true) && size > ALWAYS_COPIED_BYTES {
            return Ok(false);
        }
        assert!(position < len, "the position is in the list");
        let capacity = if position < self.capacity {
            self.capacity
        } else {
            len.max(self.capacity.saturating_mul(2))
        };
        // Boxes take memory only for what is written, so they may still fit.
        let Ok(owner) = heap.allocate(capacity.saturating_mul(self.row_size)) else {
            return Ok(false);
        };
        let marks = self.copy_marks(heap, if self.has_marks() { capacity } else { 0 })?;
        // SAFETY: both buffers have that many rows.
        unsafe { heap.copy_raw(owner.payload(), self.data, size) }?;

        self.data = owner.payload();
        self.capacity = capacity;
        self.owns_unwritten.set(true);
        heap.release(mem::replace(&mut self.owner, owner));
        mem::replace(&mut self.marks, marks).release(heap);
        Ok(true)
    }
}
