//! The items of a list as the rows of one buffer.
#![allow(unsafe_code)]

use tenon_element::ElementType;

use crate::exec::Result;
use crate::exec::heap::{Block, Heap, Kind};
use crate::exec::view::{Shape, View};

/// Rows of up to this many bytes in all are copied whenever they are shared, however often that is.
const ALWAYS_COPIED: usize = 1024;

/// Compiled code writes the next unwritten row itself, as [`crate::exec::layout`] describes.
#[repr(C)]
pub(in crate::exec) struct Rows {
    pub data: *mut u8,
    owner: Block,
    /// How many rows the buffer has. Slots beyond them are unwritten.
    pub capacity: usize,
    pub row_size: usize,
    /// How many slots are written. Without `marks`, they are the first ones.
    pub written: usize,
    /// For each row, whether it is written.
    pub marks: Option<Block>,
    /// Whether no view and no other list can see the unwritten rows, even though the buffer is
    /// shared.
    pub owns_unwritten: bool,
    was_copied: bool,
    element: ElementType,
    shape: Shape,
}

impl Rows {
    /// Room for at least `len` items like this one.
    pub fn new(heap: &mut Heap, len: usize, item: &View) -> Result<Self> {
        let owner = heap.allocate(len.saturating_mul(item.size()), Kind::Bytes)?;
        let rows = Self::over(owner.payload(), owner, len, item)?;
        Ok(Self { written: 0, ..rows })
    }

    /// Takes over the reference of a view that has an owner and at least one row.
    pub fn from_tensor(tensor: View) -> Result<Self> {
        let owner = tensor.owner.expect("the view is kept");
        let item = &tensor.shape()[1..];
        Self::over(
            tensor.data,
            owner,
            tensor.shape()[0] as usize,
            &View::new(tensor.element, item, tensor.data, None),
        )
    }

    fn over(data: *mut u8, owner: Block, len: usize, item: &View) -> Result<Self> {
        Ok(Self {
            data,
            owner,
            capacity: len,
            row_size: item.size(),
            written: len,
            marks: None,
            owns_unwritten: true,
            was_copied: false,
            element: item.element,
            shape: Shape::new(item.shape().iter().copied())?,
        })
    }

    /// The same rows for a second list, which takes over the right to fill the unwritten ones.
    pub fn fork(&mut self, heap: &mut Heap) -> Result<Self> {
        let marks = self.marks.map(|_| self.new_marks(heap, self.capacity)).transpose()?;
        let fork = Self { owner: self.owner.retain(), marks, ..*self };
        self.owns_unwritten = false;
        Ok(fork)
    }

    pub fn release(&self, heap: &mut Heap) {
        heap.release(Some(self.owner));
        heap.release(self.marks);
    }

    /// A position that all written slots are below.
    pub fn end(&self) -> usize {
        if self.marks.is_some() { self.capacity } else { self.written }
    }

    pub fn written(&self) -> usize {
        self.written
    }

    #[inline]
    pub fn item(&self, position: usize) -> Option<View> {
        self.is_written(position).then(|| self.row(position))
    }

    #[inline]
    pub fn row(&self, position: usize) -> View {
        View::new(
            self.element,
            &self.shape,
            self.data.wrapping_add(position * self.row_size),
            Some(self.owner),
        )
    }

    /// Writes a slot of a list of `len`, unless the item is of another shape or the list is better
    /// off as boxes.
    #[inline(always)]
    pub fn write(
        &mut self,
        heap: &mut Heap,
        len: usize,
        position: usize,
        item: &View,
    ) -> Result<bool> {
        if item.element != self.element || !item.shape().iter().eq(self.shape.iter()) {
            return Ok(false);
        }
        let is_written = self.is_written(position);
        let is_private = self.owner.is_writable();
        self.owns_unwritten |= is_private;
        let is_hidden = is_private || !is_written && self.owns_unwritten;
        let has_room = is_hidden && position < self.capacity;
        if !has_room && !self.make_room(heap, len, position, is_hidden)? {
            return Ok(false);
        }
        if !is_written {
            self.mark(heap, position)?;
        }
        // SAFETY: the row is within the buffer, nothing else can see it, and the item is as large.
        unsafe { heap.copy_bytes(self.row(position).data, item.data, self.row_size) }?;
        Ok(true)
    }

    /// Forgets the slots from `len` on.
    pub fn truncate(&mut self, heap: &Heap, len: usize, old_len: usize) -> Result<()> {
        self.owns_unwritten = false;
        let Some(marks) = self.marks_mut() else {
            self.written = self.written.min(len);
            return Ok(());
        };
        let end = old_len.min(marks.len());
        let forgotten = &mut marks[len.min(end)..end];
        let mut dropped = 0;
        heap.in_pieces(forgotten.len(), |start, length| {
            dropped += forgotten[start..][..length]
                .iter_mut()
                .map(std::mem::take)
                .filter(|&was| was)
                .count();
        })?;
        self.written -= dropped;
        Ok(())
    }

    #[inline]
    fn is_written(&self, position: usize) -> bool {
        match self.marks {
            None => position < self.written,
            Some(marks) => {
                // SAFETY: there is a mark for each row.
                position < self.capacity && unsafe { *marks.payload::<bool>().add(position) }
            }
        }
    }

    fn marks_mut(&mut self) -> Option<&mut [bool]> {
        // SAFETY: there is a mark for each row, and only this list has them.
        self.marks
            .map(|marks| unsafe { std::slice::from_raw_parts_mut(marks.payload(), self.capacity) })
    }

    #[inline]
    fn mark(&mut self, heap: &mut Heap, position: usize) -> Result<()> {
        if self.marks.is_none() && position != self.written {
            self.marks = Some(self.new_marks(heap, self.capacity)?);
        }
        if let Some(marks) = self.marks_mut() {
            marks[position] = true;
        }
        self.written += 1;
        Ok(())
    }

    #[inline(never)]
    fn new_marks(&self, heap: &mut Heap, capacity: usize) -> Result<Block> {
        let marks = heap.allocate(capacity, Kind::Bytes)?;
        heap.in_pieces(capacity, |start, length| {
            for row in start..start + length {
                // SAFETY: the block has a byte for each row.
                unsafe { marks.payload::<bool>().add(row).write(self.is_written(row)) };
            }
        })?;
        Ok(marks)
    }

    /// Moves to a private buffer that has a row for `position`, unless sharing has forced such a
    /// move before.
    #[inline(never)]
    fn make_room(
        &mut self,
        heap: &mut Heap,
        len: usize,
        position: usize,
        is_hidden: bool,
    ) -> Result<bool> {
        let size = self.end() * self.row_size;
        if !is_hidden && std::mem::replace(&mut self.was_copied, true) && size > ALWAYS_COPIED {
            return Ok(false);
        }
        let capacity = if position < self.capacity {
            self.capacity
        } else {
            len.max(self.capacity.saturating_mul(2))
        };
        let Ok(owner) = heap.allocate(capacity.saturating_mul(self.row_size), Kind::Bytes) else {
            return Ok(false);
        };
        let marks = self.marks.map(|_| self.new_marks(heap, capacity)).transpose()?;
        // SAFETY: both buffers have that many rows.
        unsafe { heap.copy_bytes(owner.payload(), self.data, size) }?;
        self.release(heap);
        self.data = owner.payload();
        self.owner = owner;
        self.capacity = capacity;
        self.marks = marks;
        self.owns_unwritten = true;
        Ok(true)
    }
}
