//! The counted objects: boxed tensors, lists and optionals. Each is the payload of a block, whose
//! kind says which.
#![allow(unsafe_code)]

use std::ops::Deref;

use super::Result;
use super::heap::{Block, Heap, Kind};
use super::list::List;
use super::tensor::BoxedTensor;
use super::view::View;

/// A reference to an object of any kind.
#[repr(transparent)]
pub(super) struct Object<'r>(Block<'r>);

/// What an object holds, borrowed from it.
pub(super) enum Contents<'a, 'r> {
    Tensor(&'a View<'a, 'r>),
    List(&'a List<'r>),
    Optional(Option<&'a Object<'r>>),
}

/// What an object holds, in exchange for the reference to it.
pub(super) enum OwnedContents<'r> {
    Tensor(BoxedTensor<'r>),
    List(BoxedList<'r>),
    Optional(Option<Object<'r>>),
}

impl<'r> Object<'r> {
    pub fn optional(heap: &mut Heap<'r>, inner: Option<Self>) -> Result<Self> {
        // SAFETY: that is the payload of this kind.
        unsafe { heap.place(inner, Kind::Optional) }.map(Self)
    }

    /// The word by which compiled code knows the object.
    #[inline]
    pub fn address(&self) -> usize {
        self.0.address()
    }

    #[inline]
    pub fn contents(&self) -> Contents<'_, 'r> {
        // SAFETY: the kind says what the payload is. Only the holder of the one reference changes
        // a payload, which it cannot while that is borrowed.
        unsafe {
            match self.0.kind() {
                Kind::Tensor => Contents::Tensor(&*self.0.payload()),
                Kind::List => Contents::List(&*self.0.payload()),
                Kind::Optional => Contents::Optional((*self.0.payload::<Option<Self>>()).as_ref()),
                Kind::Bytes | Kind::Static | Kind::BodyConstants | Kind::Foreign => {
                    unreachable!("plain memory is no object")
                }
            }
        }
    }

    pub fn into_contents(self, heap: &mut Heap<'r>) -> OwnedContents<'r> {
        match self.contents() {
            Contents::Tensor(_) => {
                // SAFETY: the block is of that kind.
                OwnedContents::Tensor(unsafe { BoxedTensor::from_block(self.0) })
            }
            Contents::List(_) => OwnedContents::List(BoxedList(self.0)),
            Contents::Optional(inner) => {
                let inner = if self.0.is_shared() {
                    inner.map(Self::retain)
                } else {
                    // SAFETY: the optional is freed next, so its own reference moves out.
                    unsafe { self.0.payload::<Option<Self>>().read() }
                };
                heap.release(self.0);
                OwnedContents::Optional(inner)
            }
        }
    }

    #[inline]
    pub fn retain(&self) -> Self {
        Self(self.0.retain())
    }

    /// Gives up the reference, and with the last one all that the object holds.
    pub fn release(self, heap: &mut Heap<'r>) {
        match self.into_contents(heap) {
            OwnedContents::Tensor(tensor) => tensor.release(heap),
            OwnedContents::List(list) => list.release(heap),
            OwnedContents::Optional(Some(inner)) => inner.release(heap),
            OwnedContents::Optional(None) => {}
        }
    }
}

impl<'r> From<BoxedTensor<'r>> for Object<'r> {
    fn from(tensor: BoxedTensor<'r>) -> Self {
        Self(tensor.into_block())
    }
}

impl<'r> From<BoxedList<'r>> for Object<'r> {
    #[inline]
    fn from(list: BoxedList<'r>) -> Self {
        Self(list.0)
    }
}

/// Gives up a reference to a block that may be an object or plain memory.
#[inline]
pub(super) fn release_any<'r>(heap: &mut Heap<'r>, block: Block<'r>) {
    let is_object = matches!(block.kind(), Kind::Tensor | Kind::List | Kind::Optional);
    if is_object && !block.is_shared() {
        Object(block).release(heap);
    } else {
        heap.release(block);
    }
}

/// A reference to a list, which is copied on write.
#[repr(transparent)]
pub(super) struct BoxedList<'r>(Block<'r>);

impl<'r> BoxedList<'r> {
    pub fn new(heap: &mut Heap<'r>, list: List<'r>) -> Result<Self> {
        // SAFETY: that is the payload of this kind.
        unsafe { heap.place(list, Kind::List) }.map(Self)
    }

    pub fn retain(&self) -> Self {
        Self(self.0.retain())
    }

    /// The list, if this is the only reference to it.
    #[inline]
    pub fn get_mut(&mut self) -> Option<&mut List<'r>> {
        // SAFETY: the payload is a list, and this borrows the only way to it.
        (!self.0.is_shared()).then(|| unsafe { &mut *self.0.payload() })
    }

    /// The list after a change, which no other holder of it sees.
    #[inline(always)]
    pub fn edit(
        self,
        heap: &mut Heap<'r>,
        change: impl FnOnce(&mut List<'r>, &mut Heap<'r>) -> Result<()>,
    ) -> Result<Self> {
        let unique = if self.0.is_shared() { self.unshare(heap)? } else { self };
        // SAFETY: the payload is a list, and this is the only reference to it.
        change(unsafe { &mut *unique.0.payload() }, heap)?;
        Ok(unique)
    }

    pub fn release(mut self, heap: &mut Heap<'r>) {
        if let Some(list) = self.get_mut() {
            list.clear(heap);
        }
        heap.release(self.0);
    }

    #[inline(never)]
    fn unshare(self, heap: &mut Heap<'r>) -> Result<Self> {
        let copy = self.duplicate(heap)?;
        self.release(heap);
        Self::new(heap, copy)
    }
}

impl<'r> Deref for BoxedList<'r> {
    type Target = List<'r>;

    #[inline]
    fn deref(&self) -> &List<'r> {
        // SAFETY: the payload is a list, which only the holder of the one reference changes.
        unsafe { &*self.0.payload() }
    }
}
