//! Lists, with the meaning that the `core.list_*` ops give them.
//!
//! A list is one buffer of [`Rows`] until an item of another shape arrives, or until that would
//! mean copying it again and again; from then on it is [`Boxes`]. Either way, reading shares
//! memory, and setting or appending an item takes amortised constant time in the length.

mod boxes;
mod join;
mod rows;
mod witnesses;

use tenon_element::ElementType;

use super::heap::{Block, Heap};
use super::view::{Shape, View, fits, show};
use super::{Result, fail};
use boxes::Boxes;
pub(super) use rows::Rows;

pub(super) const ROWS_TAG: usize = 1;

#[repr(C)]
pub(super) struct List {
    pub len: usize,
    element: Option<ElementType>,
    pub items: Items,
    declared: Option<Shape>,
}

#[repr(C, usize)]
pub(super) enum Items {
    Unwritten,
    /// At least one slot is written.
    Rows(Rows) = ROWS_TAG,
    Boxes(Boxes),
}

impl List {
    pub fn new(element: Option<ElementType>, len: i64, declared: Option<&[i64]>) -> Result<Self> {
        let declared = declared.map(|declared| Shape::new(declared.iter().copied())).transpose()?;
        Ok(Self { len: length(len)?, element, items: Items::Unwritten, declared })
    }

    /// The slices of a tensor along its first axis.
    pub fn from_tensor(heap: &mut Heap, tensor: &View, declared: Option<&[i64]>) -> Result<Self> {
        let Some((&len, item)) = tensor.shape().split_first() else {
            fail!("a scalar cannot be split into a list")
        };
        let mut list = Self::new(Some(tensor.element), len, declared)?;
        list.admit(&View::new(tensor.element, item, tensor.data, None))?;
        if len > 0 {
            list.items = Items::Rows(Rows::from_tensor(heap.keep(tensor)?)?);
        }
        Ok(list)
    }

    /// A list with the same items, which is the one that will be changed.
    pub fn fork(&mut self, heap: &mut Heap) -> Result<Self> {
        let items = match &mut self.items {
            Items::Unwritten => Items::Unwritten,
            Items::Rows(rows) => Items::Rows(rows.fork(heap)?),
            Items::Boxes(boxes) => Items::Boxes(boxes.fork(heap)?),
        };
        Ok(Self { items, ..*self })
    }

    pub fn release_items(&self, heap: &mut Heap) {
        match &self.items {
            Items::Unwritten => {}
            Items::Rows(rows) => rows.release(heap),
            Items::Boxes(boxes) => boxes.release(heap),
        }
    }

    pub fn element(&self) -> Option<ElementType> {
        self.element
    }

    pub fn declared(&self) -> Option<&[i64]> {
        self.declared.as_deref()
    }

    /// The item of a written slot, borrowed from the list.
    #[inline]
    pub fn item(&self, position: usize) -> Option<View> {
        match &self.items {
            Items::Unwritten => None,
            Items::Rows(rows) => rows.item(position),
            Items::Boxes(boxes) => boxes.get(position).map(|item| *item.view()),
        }
    }

    /// The box that holds an item, if it has one.
    pub fn boxed(&self, position: usize) -> Option<Block> {
        if let Items::Boxes(boxes) = &self.items { boxes.get(position) } else { None }
    }

    pub fn holds_only(&self, element: Option<ElementType>, partial: Option<&[i64]>) -> bool {
        self.element.zip(element).is_none_or(|(own, wanted)| own == wanted)
            && partial
                .is_none_or(|partial| self.witnesses().all(|item| fits(item.shape(), partial)))
    }

    #[inline]
    pub fn position(&self, position: i64) -> Result<usize> {
        if position as usize >= self.len {
            fail!("position {position} is out of range for a list of {} items", self.len);
        }
        Ok(position as usize)
    }

    /// What is known of the item shape; `None` if not even its rank is.
    pub fn item_shape(&self, fallback: Option<&[i64]>) -> Result<Option<Shape>> {
        let fallback = fallback.map(|fallback| Shape::new(fallback.iter().copied())).transpose()?;
        Ok([self.declared, self.agreed_shape()?, fallback].into_iter().flatten().reduce(
            |mut known, next| {
                if known.len() == next.len() {
                    known
                        .iter_mut()
                        .zip(&*next)
                        .filter(|(known, _)| **known < 0)
                        .for_each(|(known, &next)| *known = next);
                }
                known
            },
        ))
    }

    /// The shape of the zeros that an unwritten slot reads as.
    pub fn complete_item_shape(&self, fallback: Option<&[i64]>) -> Result<Shape> {
        match self.item_shape(fallback)? {
            Some(shape) if shape.iter().all(|&extent| extent >= 0) => Ok(shape),
            Some(shape) => fail!("the shape of the list's items is known only as {}", show(&shape)),
            None => fail!("the shape of the list's items is unknown"),
        }
    }

    #[inline]
    pub fn expect_element(&self, element: ElementType) -> Result<()> {
        match self.element {
            Some(own) if own != element => {
                fail!("the list holds {}, not {}", own.numpy_name(), element.numpy_name())
            }
            _ => Ok(()),
        }
    }

    #[inline(always)]
    pub fn set(&mut self, heap: &mut Heap, position: i64, item: &View) -> Result<()> {
        let position = self.position(position)?;
        // An item of the shape that the rows have is known to be admitted.
        if let Items::Rows(rows) = &mut self.items
            && rows.write(heap, self.len, position, item)?
        {
            return Ok(());
        }
        self.set_otherwise(heap, position, item)
    }

    #[inline(always)]
    pub fn insert(&mut self, heap: &mut Heap, position: i64, item: &View) -> Result<()> {
        if position as usize > self.len {
            fail!(
                "position {position} is out of range for inserting into a list of {} items",
                self.len
            );
        }
        self.len = length((self.len as i64).wrapping_add(1))?;
        if position as usize + 1 < self.len {
            self.boxes(heap)?.open_gap(heap, position as usize)?;
        }
        self.set(heap, position, item)
    }

    pub fn erase(&mut self, heap: &mut Heap, position: i64) -> Result<()> {
        let position = self.position(position)?;
        if position + 1 < self.len {
            self.boxes(heap)?.remove(heap, position)?;
        }
        self.resize(heap, self.len as i64 - 1)
    }

    pub fn resize(&mut self, heap: &mut Heap, len: i64) -> Result<()> {
        let old_len = self.len;
        let len = length(len)?;
        self.len = len;
        match &mut self.items {
            Items::Rows(rows) if len < old_len => {
                rows.truncate(heap, len, old_len)?;
                if rows.written() == 0 {
                    self.replace_items(heap, Items::Unwritten);
                }
            }
            Items::Boxes(boxes) => boxes.truncate(heap, len),
            _ => {}
        }
        Ok(())
    }

    /// Sets an item without copying it.
    pub fn share(&mut self, heap: &mut Heap, position: usize, item: &View) -> Result<()> {
        self.admit(item)?;
        let boxed = heap.box_tensor(item)?;
        self.boxes(heap)?.set(heap, position, boxed)
    }

    #[inline(never)]
    fn set_otherwise(&mut self, heap: &mut Heap, position: usize, item: &View) -> Result<()> {
        self.admit(item)?;
        // Items may turn out to differ, so being refused room for a whole list of this one is not
        // yet a failure.
        if matches!(self.items, Items::Unwritten)
            && let Ok(mut rows) = Rows::new(heap, self.len, item)
        {
            rows.write(heap, self.len, position, item)?;
            self.items = Items::Rows(rows);
            return Ok(());
        }
        self.share(heap, position, item)
    }

    fn admit(&mut self, item: &View) -> Result<()> {
        self.expect_element(item.element)?;
        self.element = Some(item.element);
        match &self.declared {
            Some(declared) if !fits(item.shape(), declared) => {
                fail!(
                    "an item of shape {:?} does not fit the list's declared shape {}",
                    item.shape(),
                    show(declared)
                )
            }
            _ => Ok(()),
        }
    }

    /// The items as boxes, which they become if they are not.
    fn boxes(&mut self, heap: &mut Heap) -> Result<&mut Boxes> {
        if !matches!(self.items, Items::Boxes(_)) {
            let mut boxes = Boxes::default();
            let end =
                if let Items::Rows(rows) = &self.items { rows.end().min(self.len) } else { 0 };
            for position in (0..end).rev() {
                heap.spend(size_of::<Block>())?;
                if let Some(item) = self.item(position) {
                    let boxed = heap.box_tensor(&item)?;
                    boxes.set(heap, position, boxed)?;
                }
            }
            self.replace_items(heap, Items::Boxes(boxes));
        }
        let Items::Boxes(boxes) = &mut self.items else {
            unreachable!("the items were just boxed")
        };
        Ok(boxes)
    }

    fn replace_items(&mut self, heap: &mut Heap, items: Items) {
        self.release_items(heap);
        self.items = items;
    }

    /// A few written items that stand for all: if any two differ in rank or in an extent, two of
    /// these do.
    pub fn witnesses(&self) -> impl Iterator<Item = View> {
        let (row, boxes) = match &self.items {
            Items::Unwritten => (None, None),
            Items::Rows(rows) => (Some(rows.row(0)), None),
            Items::Boxes(boxes) => (None, Some(boxes.witnesses())),
        };
        row.into_iter().chain(boxes.into_iter().flatten())
    }

    /// The extents on which all written items agree, if they agree on a rank.
    fn agreed_shape(&self) -> Result<Option<Shape>> {
        let mut items = self.witnesses();
        let Some(first) = items.next() else {
            return Ok(None);
        };
        let mut agreed = Shape::new(first.shape().iter().copied())?;
        for item in items {
            if item.rank != agreed.len() {
                return Ok(None);
            }
            agreed
                .iter_mut()
                .zip(item.shape())
                .filter(|(known, extent)| *known != *extent)
                .for_each(|(known, _)| *known = -1);
        }
        Ok(Some(agreed))
    }
}

#[inline]
fn length(len: i64) -> Result<usize> {
    if len < 0 {
        fail!("a list cannot have length {len}");
    }
    Ok(len as usize)
}
