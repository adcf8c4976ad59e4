//! The items of a list as an array of boxed tensors, which may differ in shape.

use std::cell::RefCell;
use std::ops::RangeBounds;

use super::witnesses::{Positions, Witnesses};
use crate::exec::Result;
use crate::exec::heap::{BlockVec, Heap};
use crate::exec::tensor::BoxedTensor;
use crate::exec::view::View;

/// The first slots of a list. Any beyond them are unwritten.
#[derive(Default)]
pub(super) struct Boxes<'r> {
    slots: BlockVec<'r, Option<BoxedTensor<'r>>>,
    /// Found when they are first asked for, and then kept up to date until one of them is moved or
    /// replaced.
    witnesses: RefCell<Option<Witnesses>>,
}

impl<'r> Boxes<'r> {
    #[inline]
    pub fn item(&self, position: usize) -> Option<View<'_, 'r>> {
        let boxed = self.slots.get(position)?.as_ref()?;
        Some(boxed.view().reborrow())
    }

    /// The shapes of the written items.
    pub fn shapes(&self) -> impl Iterator<Item = &[i64]> {
        self.slots.iter().flatten().map(|boxed| boxed.view().shape())
    }

    /// The positions of a few items that stand for all.
    pub fn witnesses(&self) -> Positions {
        let mut cached = self.witnesses.borrow_mut();
        cached.get_or_insert_with(|| self.find_witnesses()).positions().clone()
    }

    /// The same items for a second list.
    pub fn duplicate(&self, heap: &mut Heap<'r>) -> Result<Self> {
        let slots = BlockVec::from_fn(heap, self.slots.len(), |position| {
            self.slots[position].as_ref().map(BoxedTensor::retain)
        })?;
        Ok(Self { slots, witnesses: self.witnesses.clone() })
    }

    pub fn release(mut self, heap: &mut Heap<'r>) {
        self.truncate(heap, 0);
        self.slots.release(heap);
    }

    pub fn set(
        &mut self,
        heap: &mut Heap<'r>,
        position: usize,
        item: BoxedTensor<'r>,
    ) -> Result<()> {
        self.slots.grow_with(heap, position + 1, |_| None)?;
        if let Some(old) = self.slots[position].replace(item) {
            if old.view().shape() != self.shape_at(position) {
                self.invalidate_witnesses(position..=position);
            }
            old.release(heap);
        }
        if let Some(witnesses) = self.witnesses.borrow_mut().as_mut() {
            witnesses.note(position, |at| self.shape_at(at));
        }
        Ok(())
    }

    /// Leaves the slot unwritten.
    pub fn take(&mut self, position: usize) -> Option<BoxedTensor<'r>> {
        self.invalidate_witnesses(position..=position);
        self.slots.get_mut(position)?.take()
    }

    /// Moves the slots from `position` on up by one, and leaves that one unwritten.
    pub fn open_gap(&mut self, heap: &mut Heap<'r>, position: usize) -> Result<()> {
        let len = self.slots.len();
        if position < len {
            self.slots.grow_with(heap, len + 1, |_| None)?;
            heap.spend(size_of_val(&self.slots[position..]))?;
            self.invalidate_witnesses(position..);
            self.slots[position..].rotate_right(1);
        }
        Ok(())
    }

    /// Drops a slot, and moves those after it down by one.
    pub fn remove(&mut self, heap: &mut Heap<'r>, position: usize) -> Result<()> {
        let len = self.slots.len();
        if position < len {
            heap.spend(size_of_val(&self.slots[position..]))?;
            self.invalidate_witnesses(position..);
            self.slots[position..].rotate_left(1);
            self.truncate(heap, len - 1);
        }
        Ok(())
    }

    pub fn truncate(&mut self, heap: &mut Heap<'r>, len: usize) {
        self.invalidate_witnesses(len..);
        for slot in self.slots.iter_mut().skip(len) {
            if let Some(item) = slot.take() {
                item.release(heap);
            }
        }
        self.slots.truncate(len);
    }

    fn shape_at(&self, position: usize) -> &[i64] {
        self.item(position).expect("the slot is written").shape()
    }

    fn find_witnesses(&self) -> Witnesses {
        let mut witnesses = Witnesses::default();
        for (position, slot) in self.slots.iter().enumerate() {
            if slot.is_some() {
                witnesses.note(position, |at| self.shape_at(at));
            }
        }
        witnesses
    }

    /// Forgets the witnesses if one of them is at a position that changes.
    fn invalidate_witnesses(&mut self, changed: impl RangeBounds<usize>) {
        let cached = self.witnesses.get_mut();
        if let Some(witnesses) = cached
            && witnesses.positions().iter().any(|position| changed.contains(position))
        {
            *cached = None;
        }
    }
}
