//! Tensors that keep their own extents: those in a box, and those of the host.
#![allow(unsafe_code)]

use std::slice;

use smallvec::SmallVec;
use tenon_element::ElementType;

use super::Result;
use super::heap::{Block, Heap, Kind};
use super::view::{OwnedView, View};
use crate::host::Tensor;

/// Boxing a tensor takes about as long as copying this many bytes.
const BOXING_WORK: usize = 512;

/// A reference to a block whose payload is a view and then its extents. The block holds a reference
/// to the view's owner, which is durable.
#[repr(transparent)]
pub(super) struct BoxedTensor<'r>(Block<'r>);

impl<'r> BoxedTensor<'r> {
    /// Shares the elements if it can, and otherwise copies them.
    pub fn new(heap: &mut Heap<'r>, view: &View<'_, 'r>) -> Result<Self> {
        heap.spend(BOXING_WORK)?;
        let kept = view.keep(heap)?;
        let data = kept.view().data();
        let owner = kept.into_owner();
        let shape = view.shape();
        // SAFETY: the payload has room for the view and, after it, for the extents. From here on
        // the reference in `owner` is the block's.
        unsafe {
            let block = heap.allocate_as(size_of::<View>() + size_of_val(shape), Kind::Tensor)?;
            let extents = block.payload::<View>().add(1).cast::<i64>();
            extents.copy_from_nonoverlapping(shape.as_ptr(), shape.len());
            let shape = slice::from_raw_parts(extents, shape.len());
            block.payload::<View>().write(View::new(view.element(), shape, data, &owner));
            Ok(Self(block))
        }
    }

    /// # Safety
    /// The block must be of the kind [`Kind::Tensor`].
    #[inline]
    pub unsafe fn from_block(block: Block<'r>) -> Self {
        Self(block)
    }

    pub fn into_block(self) -> Block<'r> {
        self.0
    }

    #[inline]
    pub fn view(&self) -> &View<'_, 'r> {
        // SAFETY: that is the payload, and it does not change while the block is live.
        unsafe { &*self.0.payload() }
    }

    pub fn retain(&self) -> Self {
        Self(self.0.retain())
    }

    #[inline]
    pub fn release(self, heap: &mut Heap<'r>) {
        if self.0.is_shared() {
            heap.release(self.0);
        } else {
            self.unbox(heap, |heap, view| view.release(heap));
        }
    }

    /// Exchanges this reference for one to the elements, which `consume` gets. If nothing else has
    /// the box, that is the box's own reference, so the elements may turn out to be writable.
    #[inline]
    pub fn unbox<T>(
        self,
        heap: &mut Heap<'r>,
        consume: impl FnOnce(&mut Heap<'r>, OwnedView<'_, 'r>) -> T,
    ) -> T {
        let view = if self.0.is_shared() {
            self.view().retain()
        } else {
            // SAFETY: the box holds a reference, and is freed without another look at its view.
            unsafe { self.view().assume_owned() }
        };
        let outcome = consume(heap, view);
        // `consume` may have given up the other references to the box. The elements then wait for
        // the end of the run.
        heap.release(self.0);
        outcome
    }
}

/// A tensor of the host, with an owner that keeps its elements alive.
pub(super) struct HostTensor<'r> {
    element: ElementType,
    shape: SmallVec<[i64; 8]>,
    data: *const u8,
    owner: Block<'r>,
}

impl<'r> HostTensor<'r> {
    /// An input, which outlives the run.
    #[inline]
    pub fn borrow(heap: &Heap<'r>, tensor: &'r Tensor<'r>) -> Self {
        Self {
            element: tensor.element_type(),
            shape: signed_shape(tensor),
            data: tensor.bytes().as_ptr(),
            owner: heap.static_owner().retain(),
        }
    }

    /// A tensor that the run keeps alive itself. Borrowed elements are copied.
    pub fn adopt(heap: &mut Heap<'r>, tensor: &Tensor) -> Result<Self> {
        let kept = tensor.clone().into_owned();
        Ok(Self {
            element: kept.element_type(),
            shape: signed_shape(&kept),
            // Shared bytes stay where they are when their tensor moves.
            data: kept.bytes().as_ptr(),
            owner: heap.adopt(kept)?,
        })
    }

    #[inline]
    pub fn view(&self) -> View<'_, 'r> {
        // SAFETY: a host tensor's bytes fill its shape. They last as long as the run or as the
        // owner, whose kind lets nothing write to them.
        unsafe { View::new(self.element, &self.shape, self.data.cast_mut(), &self.owner) }
    }

    #[inline]
    pub fn release(self, heap: &mut Heap<'r>) {
        heap.release(self.owner);
    }
}

#[inline]
fn signed_shape(tensor: &Tensor) -> SmallVec<[i64; 8]> {
    tensor.shape().iter().map(|&extent| extent as i64).collect()
}
