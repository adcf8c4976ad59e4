//! Lists, with the meaning that the `core.list_*` ops give them.
//!
//! A list is one buffer of [`Rows`] until an item of another shape arrives, or until that would
//! mean copying it again and again; from then on it is [`Boxes`]. Either way, reading shares
//! memory, and setting or appending an item takes amortised constant time in the length.
//!
//! A slot may be *unwritten*, as in a TensorFlow list that was made with a length. It reads as
//! zeros.
//!
//! A list whose first item is a list is [`Nested`]. Types bound how deep that goes.

mod boxes;
mod join;
mod nested;
mod rows;
#[cfg(test)]
mod tests;
mod witnesses;

use std::mem::{self, offset_of};

use boxes::Boxes;
use nested::Nested;
pub(super) use rows::Rows;
use tenon_element::ElementType;

use super::heap::Heap;
use super::object::BoxedList;
use super::shape::{Shape, UNKNOWN, fits, is_known, show};
use super::tensor::BoxedTensor;
use super::view::View;
use super::{Result, fail};

/// The tag of [`Items::Rows`], which compiled code tests for.
pub(super) const ROWS_TAG: usize = 1;

#[repr(C)]
pub(super) struct List<'r> {
    len: usize,
    /// Unknown until an item is written, if the list was made without one.
    element: Option<ElementType>,
    items: Items<'r>,
    /// The partial shape that every item must fit.
    declared: Option<Shape>,
}

#[repr(C, usize)]
enum Items<'r> {
    Unwritten,
    /// At least one slot is written.
    Rows(Rows<'r>) = ROWS_TAG,
    Boxes(Boxes<'r>),
    Nested(Nested<'r>),
}

impl<'r> List<'r> {
    pub const LEN_OFFSET: usize = offset_of!(Self, len);
    pub const ITEMS_OFFSET: usize = offset_of!(Self, items);

    /// A list of `len` unwritten slots.
    pub fn new(element: Option<ElementType>, len: i64, declared: Option<&[i64]>) -> Result<Self> {
        let declared = declared.map(Shape::new).transpose()?;
        Ok(Self { len: checked_len(len)?, element, items: Items::Unwritten, declared })
    }

    /// The slices of a tensor along its first axis.
    pub fn from_tensor(
        heap: &mut Heap<'r>,
        tensor: &View<'_, 'r>,
        declared: Option<&[i64]>,
    ) -> Result<Self> {
        let Some((&len, item_shape)) = tensor.shape().split_first() else {
            fail!("a scalar cannot be split into a list")
        };
        let mut list = Self::new(Some(tensor.element()), len, declared)?;
        list.admit(tensor.element(), item_shape)?;
        if len > 0 {
            list.items = Items::Rows(Rows::from_tensor(heap, tensor)?);
        }
        Ok(list)
    }

    /// A list that shares the items. Of the two, it is the one that is quick to change.
    pub fn duplicate(&self, heap: &mut Heap<'r>) -> Result<Self> {
        let items = match &self.items {
            Items::Unwritten => Items::Unwritten,
            Items::Rows(rows) => Items::Rows(rows.duplicate(heap)?),
            Items::Boxes(boxes) => Items::Boxes(boxes.duplicate(heap)?),
            Items::Nested(lists) => Items::Nested(lists.duplicate(heap)?),
        };
        Ok(Self { items, ..*self })
    }

    /// Gives up all items, which leaves every slot unwritten.
    pub fn clear(&mut self, heap: &mut Heap<'r>) {
        match mem::replace(&mut self.items, Items::Unwritten) {
            Items::Unwritten => {}
            Items::Rows(rows) => rows.release(heap),
            Items::Boxes(boxes) => boxes.release(heap),
            Items::Nested(lists) => lists.release(heap),
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn element(&self) -> Option<ElementType> {
        self.element
    }

    pub fn declared(&self) -> Option<&[i64]> {
        self.declared.as_deref()
    }

    /// The item of a written slot.
    #[inline]
    pub fn item(&self, position: usize) -> Option<View<'_, 'r>> {
        match &self.items {
            Items::Unwritten | Items::Nested(_) => None,
            Items::Rows(rows) => rows.item(position),
            Items::Boxes(boxes) => boxes.item(position),
        }
    }

    pub fn is_nested(&self) -> bool {
        matches!(self.items, Items::Nested(_))
    }

    /// The item of a written slot, if that is a list.
    pub fn nested_item(&self, position: usize) -> Option<&BoxedList<'r>> {
        match &self.items {
            Items::Nested(lists) => lists.item(position),
            Items::Unwritten | Items::Rows(_) | Items::Boxes(_) => None,
        }
    }

    /// Takes an item out of its slot, if it has a box of its own.
    pub fn take_boxed(&mut self, position: usize) -> Option<BoxedTensor<'r>> {
        match &mut self.items {
            Items::Boxes(boxes) => boxes.take(position),
            Items::Unwritten | Items::Rows(_) | Items::Nested(_) => None,
        }
    }

    /// A few written items that stand for all: if any two differ in rank or in an extent, two of
    /// these do.
    pub fn witnesses(&self) -> impl Iterator<Item = View<'_, 'r>> {
        let positions = match &self.items {
            Items::Unwritten | Items::Nested(_) => witnesses::Positions::new(),
            Items::Rows(rows) => [rows.first_written()].into_iter().collect(),
            Items::Boxes(boxes) => boxes.witnesses(),
        };
        positions.into_iter().map(|position| self.item(position).expect("a witness is written"))
    }

    /// Whether every item has that element type and fits that partial shape, where they are given.
    pub fn holds_only(&self, element: Option<ElementType>, partial: Option<&[i64]>) -> bool {
        let has_element = self.element.zip(element).is_none_or(|(own, due)| own == due);
        has_element
            && partial
                .is_none_or(|partial| self.witnesses().all(|item| fits(item.shape(), partial)))
    }

    #[inline]
    pub fn checked_position(&self, position: i64) -> Result<usize> {
        // A negative position becomes a huge one.
        if position as usize >= self.len {
            fail!("position {position} is out of range for a list of {} items", self.len);
        }
        Ok(position as usize)
    }

    #[inline]
    pub fn check_element(&self, element: ElementType) -> Result<()> {
        if self.is_nested() {
            fail!("the list holds lists, not {}", element.numpy_name());
        }
        if let Some(own) = self.element
            && own != element
        {
            fail!("the list holds {}, not {}", own.numpy_name(), element.numpy_name());
        }
        Ok(())
    }

    /// What is known of the items' shape: from its declaration, else from the written items, else
    /// from `fallback`. `None` if not even the rank is known.
    pub fn item_shape(&self, fallback: Option<&[i64]>) -> Result<Option<Shape>> {
        let fallback = fallback.map(Shape::new).transpose()?;
        let mut sources = [self.declared, self.common_shape()?, fallback].into_iter().flatten();
        let Some(mut shape) = sources.next() else {
            return Ok(None);
        };
        for source in sources {
            shape.complete_from(&source);
        }
        Ok(Some(shape))
    }

    /// The shape of the zeros that an unwritten slot reads as.
    pub fn complete_item_shape(&self, fallback: Option<&[i64]>) -> Result<Shape> {
        match self.item_shape(fallback)? {
            Some(shape) if shape.iter().copied().all(is_known) => Ok(shape),
            Some(shape) => fail!("the shape of the list's items is known only as {}", show(&shape)),
            None => fail!("the shape of the list's items is unknown"),
        }
    }

    #[inline(always)]
    pub fn set(&mut self, heap: &mut Heap<'r>, position: i64, item: &View<'_, 'r>) -> Result<()> {
        let position = self.checked_position(position)?;
        // An item of the shape that the rows have is known to be admitted.
        if let Items::Rows(rows) = &mut self.items
            && rows.try_write(heap, self.len, position, item)?
        {
            return Ok(());
        }
        self.set_slowly(heap, position, item)
    }

    /// Sets an item without copying it.
    pub fn set_shared(
        &mut self,
        heap: &mut Heap<'r>,
        position: usize,
        item: &View<'_, 'r>,
    ) -> Result<()> {
        self.admit(item.element(), item.shape())?;
        let boxed = BoxedTensor::new(heap, item)?;
        self.make_boxes(heap)?.set(heap, position, boxed)
    }

    #[inline(always)]
    pub fn insert(
        &mut self,
        heap: &mut Heap<'r>,
        position: i64,
        item: &View<'_, 'r>,
    ) -> Result<()> {
        self.open_slot(heap, position)?;
        self.set(heap, position, item)
    }

    pub fn set_nested(
        &mut self,
        heap: &mut Heap<'r>,
        position: i64,
        item: BoxedList<'r>,
    ) -> Result<()> {
        let position = self.checked_position(position)?;
        self.make_nested()?.set(heap, position, item)
    }

    pub fn insert_nested(
        &mut self,
        heap: &mut Heap<'r>,
        position: i64,
        item: BoxedList<'r>,
    ) -> Result<()> {
        self.make_nested()?;
        self.open_slot(heap, position)?;
        self.set_nested(heap, position, item)
    }

    /// Adds an unwritten slot before the one at a position, or at the end.
    #[inline(always)]
    fn open_slot(&mut self, heap: &mut Heap<'r>, position: i64) -> Result<()> {
        let old_len = self.len;
        if position as usize > old_len {
            fail!(
                "position {position} is out of range for inserting into a list of {old_len} items"
            );
        }
        self.len = checked_len((old_len as i64).wrapping_add(1))?;
        match &mut self.items {
            _ if position as usize == old_len => Ok(()),
            Items::Nested(lists) => lists.open_gap(heap, position as usize),
            _ => self.make_boxes(heap)?.open_gap(heap, position as usize),
        }
    }

    pub fn erase(&mut self, heap: &mut Heap<'r>, position: i64) -> Result<()> {
        let position = self.checked_position(position)?;
        match &mut self.items {
            _ if position + 1 == self.len => {}
            Items::Unwritten => {}
            Items::Nested(lists) => lists.remove(heap, position)?,
            Items::Rows(_) | Items::Boxes(_) => self.make_boxes(heap)?.remove(heap, position)?,
        }
        self.resize(heap, self.len as i64 - 1)
    }

    /// Drops the last slots, or adds unwritten ones.
    pub fn resize(&mut self, heap: &mut Heap<'r>, len: i64) -> Result<()> {
        let len = checked_len(len)?;
        let old_len = mem::replace(&mut self.len, len);
        if len >= old_len {
            return Ok(());
        }
        match &mut self.items {
            Items::Unwritten => {}
            Items::Rows(rows) => {
                rows.truncate(heap, len)?;
                if rows.written() == 0 {
                    self.clear(heap);
                }
            }
            Items::Boxes(boxes) => boxes.truncate(heap, len),
            Items::Nested(lists) => lists.truncate(heap, len),
        }
        Ok(())
    }

    /// Sets an item that the list's rows, if it has any, cannot take.
    #[inline(never)]
    fn set_slowly(
        &mut self,
        heap: &mut Heap<'r>,
        position: usize,
        item: &View<'_, 'r>,
    ) -> Result<()> {
        self.admit(item.element(), item.shape())?;
        // Items may turn out to differ, so being refused room for a whole list of this one is not
        // yet a failure.
        if matches!(self.items, Items::Unwritten)
            && let Ok(mut rows) = Rows::with_capacity(heap, self.len, item)
        {
            let is_written = rows.try_write(heap, self.len, position, item)?;
            assert!(is_written, "new rows have room for an item like their model");
            self.items = Items::Rows(rows);
            return Ok(());
        }
        self.set_shared(heap, position, item)
    }

    /// Fails unless the list may hold such an item. The first one fixes the element type.
    fn admit(&mut self, element: ElementType, shape: &[i64]) -> Result<()> {
        self.check_element(element)?;
        self.element = Some(element);
        if let Some(declared) = &self.declared
            && !fits(shape, declared)
        {
            let declared = show(declared);
            fail!("an item of shape {shape:?} does not fit the list's declared shape {declared}");
        }
        Ok(())
    }

    /// The items as lists, which they become if there are none yet.
    fn make_nested(&mut self) -> Result<&mut Nested<'r>> {
        if matches!(self.items, Items::Unwritten) && self.element.is_none() {
            self.items = Items::Nested(Nested::default());
        }
        let Items::Nested(lists) = &mut self.items else {
            fail!("the list holds tensors, not lists")
        };
        Ok(lists)
    }

    /// The items as boxes, which they become if they are not.
    fn make_boxes(&mut self, heap: &mut Heap<'r>) -> Result<&mut Boxes<'r>> {
        if !matches!(self.items, Items::Boxes(_)) {
            let mut boxes = Boxes::default();
            if let Items::Rows(rows) = &self.items {
                // From the last one down, so that the array is allocated once.
                for position in (0..rows.end()).rev() {
                    heap.spend(size_of::<BoxedTensor>())?;
                    if let Some(item) = rows.item(position) {
                        let boxed = BoxedTensor::new(heap, &item)?;
                        boxes.set(heap, position, boxed)?;
                    }
                }
            }
            self.clear(heap);
            self.items = Items::Boxes(boxes);
        }
        let Items::Boxes(boxes) = &mut self.items else {
            unreachable!("the items were just boxed")
        };
        Ok(boxes)
    }

    /// The extents on which all written items agree, if there are any and they agree on a rank.
    fn common_shape(&self) -> Result<Option<Shape>> {
        let mut items = self.witnesses();
        let Some(first) = items.next() else {
            return Ok(None);
        };
        let mut common = Shape::new(first.shape())?;
        for item in items {
            if item.shape().len() != common.len() {
                return Ok(None);
            }
            for (common_extent, extent) in common.iter_mut().zip(item.shape()) {
                if common_extent != extent {
                    *common_extent = UNKNOWN;
                }
            }
        }
        Ok(Some(common))
    }
}

#[inline]
fn checked_len(len: i64) -> Result<usize> {
    if len < 0 {
        fail!("a list cannot have length {len}");
    }
    Ok(len as usize)
}
