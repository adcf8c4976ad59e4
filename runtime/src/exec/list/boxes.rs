//! The items of a list as an array of boxed tensors.
#![allow(unsafe_code)]

use std::cell::RefCell;

use super::witnesses::Witnesses;
use crate::exec::Result;
use crate::exec::heap::{Block, Heap, Kind};
use crate::exec::view::View;

type Slot = Option<Block>;

/// The first slots of a list; any beyond them are unwritten. Each box here holds one reference.
#[derive(Default)]
pub(in crate::exec) struct Boxes {
    array: Option<Block>,
    len: usize,
    /// Found when they are first asked for, and then kept up to date until one of them is moved or
    /// replaced.
    witnesses: RefCell<Option<Witnesses>>,
}

impl Boxes {
    pub fn slots(&self) -> &[Slot] {
        // SAFETY: the first `len` slots of the array are initialised.
        self.array
            .map_or(&[], |array| unsafe { std::slice::from_raw_parts(array.payload(), self.len) })
    }

    fn slots_mut(&mut self) -> &mut [Slot] {
        // SAFETY: as above, and only this list has the array.
        self.array.map_or(&mut [], |array| unsafe {
            std::slice::from_raw_parts_mut(array.payload(), self.len)
        })
    }

    pub fn get(&self, position: usize) -> Slot {
        *self.slots().get(position)?
    }

    /// A few items that stand for all.
    pub fn witnesses(&self) -> impl Iterator<Item = View> {
        let scan = || {
            let mut witnesses = Witnesses::default();
            for position in (0..self.len).filter(|&position| self.get(position).is_some()) {
                witnesses.note(position, |at| self.written(at).shape());
            }
            witnesses
        };
        let witnesses = self.witnesses.borrow_mut().get_or_insert_with(scan).clone();
        (0..witnesses.positions().len())
            .map(move |index| *self.written(witnesses.positions()[index]))
    }

    fn written(&self, position: usize) -> &View {
        self.get(position).expect("a witness is written").view()
    }

    /// Forgets the witnesses if one of them is at a position that is about to change.
    fn disturb(&mut self, changes: impl Fn(usize) -> bool) {
        self.witnesses
            .get_mut()
            .take_if(|witnesses| witnesses.positions().iter().any(|&position| changes(position)));
    }

    pub fn fork(&self, heap: &mut Heap) -> Result<Self> {
        let mut fork = Self { witnesses: self.witnesses.clone(), ..Self::default() };
        fork.extend_to(heap, self.len)?;
        fork.slots_mut()
            .iter_mut()
            .zip(self.slots())
            .for_each(|(copy, slot)| *copy = slot.map(Block::retain));
        Ok(fork)
    }

    pub fn release(&self, heap: &mut Heap) {
        self.slots().iter().for_each(|&slot| heap.release(slot));
        heap.release(self.array);
    }

    /// Takes over a reference to `item`.
    pub fn set(&mut self, heap: &mut Heap, position: usize, item: Block) -> Result<()> {
        self.extend_to(heap, position + 1)?;
        if self.get(position).is_some_and(|old| old.view().shape() != item.view().shape()) {
            self.disturb(|witness| witness == position);
        }
        heap.release(self.slots_mut()[position].replace(item));
        if let Some(witnesses) = self.witnesses.borrow_mut().as_mut() {
            witnesses.note(position, |at| self.written(at).shape());
        }
        Ok(())
    }

    pub fn open_gap(&mut self, heap: &mut Heap, position: usize) -> Result<()> {
        if position < self.len {
            self.extend_to(heap, self.len + 1)?;
            heap.spend(size_of_val(&self.slots()[position..]))?;
            self.disturb(|witness| witness >= position);
            self.slots_mut()[position..].rotate_right(1);
        }
        Ok(())
    }

    pub fn remove(&mut self, heap: &mut Heap, position: usize) -> Result<()> {
        if position < self.len {
            heap.spend(size_of_val(&self.slots()[position..]))?;
            self.disturb(|witness| witness >= position);
            self.slots_mut()[position..].rotate_left(1);
            self.truncate(heap, self.len - 1);
        }
        Ok(())
    }

    pub fn truncate(&mut self, heap: &mut Heap, len: usize) {
        self.disturb(|witness| witness >= len);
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
                unsafe {
                    heap.copy_bytes(
                        array.payload(),
                        self.slots().as_ptr().cast(),
                        size_of_val(self.slots()),
                    )
                }?;
                heap.release(old);
                array
            }
        };
        self.array = Some(array);
        let added = array.payload::<Slot>().wrapping_add(self.len).cast::<u8>();
        // SAFETY: the array has room for `len` slots, and zero bits are `None`.
        let clear = |start, length| unsafe { added.add(start).write_bytes(0, length) };
        heap.in_pieces((len - self.len) * size_of::<Slot>(), clear)?;
        self.len = len;
        Ok(())
    }
}
