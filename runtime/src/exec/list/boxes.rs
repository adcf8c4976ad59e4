//! The items of a list as an array of boxed tensors.
#![allow(unsafe_code)]

use crate::exec::Result;
use crate::exec::heap::{Block, Heap, Kind};

type Slot = Option<Block>;

/// The first slots of a list; any beyond them are unwritten. Each box here holds one reference.
#[derive(Default)]
pub(in crate::exec) struct Boxes {
    array: Option<Block>,
    len: usize,
}

impl Boxes {
    pub fn slots(&self) -> &[Slot] {
        // SAFETY: the first `len` slots of the array are initialised.
        self.array.map_or(&[], |array| unsafe { std::slice::from_raw_parts(array.payload(), self.len) })
    }

    fn slots_mut(&mut self) -> &mut [Slot] {
        // SAFETY: as above, and only this list has the array.
        self.array.map_or(&mut [], |array| unsafe { std::slice::from_raw_parts_mut(array.payload(), self.len) })
    }

    pub fn get(&self, position: usize) -> Slot {
        *self.slots().get(position)?
    }

    pub fn fork(&self, heap: &mut Heap) -> Result<Self> {
        let mut fork = Self::default();
        fork.extend_to(heap, self.len)?;
        fork.slots_mut().iter_mut().zip(self.slots()).for_each(|(copy, slot)| *copy = slot.map(Block::retain));
        Ok(fork)
    }

    pub fn release(&self, heap: &mut Heap) {
        self.slots().iter().for_each(|&slot| heap.release(slot));
        heap.release(self.array);
    }

    /// Takes over a reference to `item`.
    pub fn set(&mut self, heap: &mut Heap, position: usize, item: Block) -> Result<()> {
        self.extend_to(heap, position + 1)?;
        heap.release(self.slots_mut()[position].replace(item));
        Ok(())
    }

    pub fn open_gap(&mut self, heap: &mut Heap, position: usize) -> Result<()> {
        if position < self.len {
            self.extend_to(heap, self.len + 1)?;
            self.slots_mut()[position..].rotate_right(1);
        }
        Ok(())
    }

    pub fn remove(&mut self, heap: &mut Heap, position: usize) {
        if position < self.len {
            self.slots_mut()[position..].rotate_left(1);
            self.truncate(heap, self.len - 1);
        }
    }

    pub fn truncate(&mut self, heap: &mut Heap, len: usize) {
        self.slots().iter().skip(len).for_each(|&slot| heap.release(slot));
        self.len = self.len.min(len);
    }

    fn extend_to(&mut self, heap: &mut Heap, len: usize) -> Result<()> {
        if len <= self.len {
            return Ok(());
        }
        let size = len.saturating_mul(size_of::<Slot>());
        let array = match self.array {
            Some(array) if array.size() >= size => array,
            old => {
                let array = heap.allocate(size.max(2 * old.map_or(0, Block::size)), Kind::Bytes)?;
                // SAFETY: the new array is longer than the old one.
                unsafe { array.payload::<Slot>().copy_from_nonoverlapping(self.slots().as_ptr(), self.len) };
                heap.release(old);
                array
            }
        };
        // SAFETY: the array has room for `len` slots, and zero bits are `None`.
        unsafe { array.payload::<Slot>().add(self.len).write_bytes(0, len - self.len) };
        (self.array, self.len) = (Some(array), len);
        Ok(())
    }
}
