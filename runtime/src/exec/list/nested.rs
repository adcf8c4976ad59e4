//! The items of a list that are lists themselves.

use crate::exec::Result;
use crate::exec::heap::{BlockVec, Heap};
use crate::exec::object::BoxedList;

/// The first slots of a list. Any beyond them are unwritten.
#[derive(Default)]
pub(super) struct Nested<'r>(BlockVec<'r, Option<BoxedList<'r>>>);

impl<'r> Nested<'r> {
    pub fn item(&self, position: usize) -> Option<&BoxedList<'r>> {
        self.0.get(position)?.as_ref()
    }

    /// The same items for a second list.
    pub fn duplicate(&self, heap: &mut Heap<'r>) -> Result<Self> {
        let retained = |position| self.item(position).map(BoxedList::retain);
        BlockVec::from_fn(heap, self.0.len(), retained).map(Self)
    }

    pub fn release(mut self, heap: &mut Heap<'r>) {
        self.truncate(heap, 0);
        self.0.release(heap);
    }

    pub fn set(&mut self, heap: &mut Heap<'r>, position: usize, item: BoxedList<'r>) -> Result<()> {
        self.0.grow_with(heap, position + 1, |_| None)?;
        if let Some(old) = self.0[position].replace(item) {
            old.release(heap);
        }
        Ok(())
    }

    /// Moves the slots from `position` on up by one, and leaves that one unwritten.
    pub fn open_gap(&mut self, heap: &mut Heap<'r>, position: usize) -> Result<()> {
        let len = self.0.len();
        if position < len {
            self.0.grow_with(heap, len + 1, |_| None)?;
            heap.spend(size_of_val(&self.0[position..]))?;
            self.0[position..].rotate_right(1);
        }
        Ok(())
    }

    /// Drops a slot, and moves those after it down by one.
    pub fn remove(&mut self, heap: &mut Heap<'r>, position: usize) -> Result<()> {
        let len = self.0.len();
        if position < len {
            heap.spend(size_of_val(&self.0[position..]))?;
            self.0[position..].rotate_left(1);
            self.truncate(heap, len - 1);
        }
        Ok(())
    }

    pub fn truncate(&mut self, heap: &mut Heap<'r>, len: usize) {
        for item in self.0.iter_mut().skip(len).filter_map(Option::take) {
            item.release(heap);
        }
        self.0.truncate(len);
    }
}
