//! Tensors in a run's memory: a [`View`] borrows its elements, and an [`OwnedView`] holds a
//! reference to them.
//!
//! ```
//! # use tenon_runtime::{exec::{heap::*, view::*}, host::Controls};
//! # use tenon_element::ElementType::I64;
//! # Heap::scope(&mut BlockPool::default(), Budget::new(&Controls::new()), |mut heap, _| {
//! let mut tensor = OwnedView::zeros(&mut heap, I64, &[3]).unwrap();
//! tensor.elements_mut::<i64>()[1] = 7;
//! let elements = tensor.view().elements::<i64>();
//! assert_eq!(elements, [0, 7, 0]);
//! tensor.release(&mut heap);
//! # });
//! ```
//!
//! Elements cannot be read once their reference is given up:
//!
//! ```compile_fail,E0505
//! # use tenon_runtime::{exec::{heap::*, view::*}, host::Controls};
//! # use tenon_element::ElementType::I64;
//! # Heap::scope(&mut BlockPool::default(), Budget::new(&Controls::new()), |mut heap, _| {
//! let tensor = OwnedView::zeros(&mut heap, I64, &[3]).unwrap();
//! let elements = tensor.view().elements::<i64>();
//! tensor.release(&mut heap);
//! assert_eq!(elements, [0, 0, 0]);
//! # });
//! ```
//!
//! nor be written while they are read:
//!
//! ```compile_fail,E0502
//! # use tenon_runtime::{exec::{heap::*, view::*}, host::Controls};
//! # use tenon_element::ElementType::I64;
//! # Heap::scope(&mut BlockPool::default(), Budget::new(&Controls::new()), |mut heap, _| {
//! let mut tensor = OwnedView::zeros(&mut heap, I64, &[3]).unwrap();
//! let elements = tensor.view().elements::<i64>();
//! tensor.elements_mut::<i64>()[1] = 7;
//! assert_eq!(elements, [0, 7, 0]);
//! # });
//! ```
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::mem::offset_of;
use std::{fmt, slice};

use bytemuck::Pod;
use tenon_element::ElementType;
use tenon_element::shape::volume;

use super::heap::{Block, Heap, Kind, Loan};
use super::{Result, fail};
use crate::host::RunError;

/// Finding one row of a [`Piece`] takes about as long as copying this many bytes.
const WORK_PER_PIECE_ROW: usize = 64;

/// A tensor whose extents and elements are initialised, and stay as they are, for `'a`.
///
/// If it has a [durable owner](Self::is_durable), any reference to that keeps the elements so too.
/// Compiled code builds views itself, as [`super::layout`] describes.
#[repr(C)]
pub struct View<'a, 'r> {
    data: *mut u8,
    /// Not counted. Without an owner, the memory may be a frame's.
    owner: Option<Block<'r>>,
    extents: *const i64,
    rank: usize,
    element: ElementType,
    borrowed: PhantomData<&'a [u8]>,
}

impl<'a, 'r> View<'a, 'r> {
    pub(super) const DATA_OFFSET: usize = offset_of!(Self, data);
    pub(super) const OWNER_OFFSET: usize = offset_of!(Self, owner);
    pub(super) const EXTENTS_OFFSET: usize = offset_of!(Self, extents);
    pub(super) const RANK_OFFSET: usize = offset_of!(Self, rank);
    pub(super) const ELEMENT_OFFSET: usize = offset_of!(Self, element);

    /// # Safety
    /// The elements at `data` must be as the type's description says. For `'a`, some counted
    /// reference to `owner` must be held that nothing writes through.
    #[inline]
    pub(super) unsafe fn new(
        element: ElementType,
        shape: &'a [i64],
        data: *mut u8,
        owner: &Block<'r>,
    ) -> Self {
        Self {
            data,
            // SAFETY: the caller's promise; a view only reads through its owner.
            owner: Some(unsafe { owner.alias() }),
            extents: shape.as_ptr(),
            rank: shape.len(),
            element,
            borrowed: PhantomData,
        }
    }

    /// The elements, as a type that is as wide as they are.
    #[inline]
    pub fn elements<T: Pod>(&self) -> &'a [T] {
        match self.bytes() {
            // The address of no elements need not be aligned.
            [] => &[],
            bytes => bytemuck::cast_slice(bytes),
        }
    }

    #[inline]
    pub(super) fn bytes(&self) -> &'a [u8] {
        match self.size() {
            // The address of no elements may be null.
            0 => &[],
            // SAFETY: the type's invariant.
            size => unsafe { slice::from_raw_parts(self.data, size) },
        }
    }

    #[inline]
    pub(super) fn shape(&self) -> &'a [i64] {
        // SAFETY: the type's invariant.
        unsafe { slice::from_raw_parts(self.extents, self.rank) }
    }

    #[inline]
    pub(super) fn element(&self) -> ElementType {
        self.element
    }

    #[inline]
    pub(super) fn data(&self) -> *mut u8 {
        self.data
    }

    #[inline]
    pub(super) fn owner(&self) -> Option<&Block<'r>> {
        self.owner.as_ref()
    }

    /// The number of elements.
    #[inline]
    pub(super) fn count(&self) -> usize {
        // Only extents beside a zero can overflow.
        self.shape().iter().fold(1, |count, &extent| count.wrapping_mul(extent as usize))
    }

    /// The number of bytes.
    #[inline]
    pub(super) fn size(&self) -> usize {
        self.count() * self.element.size()
    }

    /// A second view of the same tensor.
    #[inline]
    pub(super) fn reborrow(&self) -> Self {
        // SAFETY: what keeps this view's owner alive for `'a` does so for the other too.
        Self { owner: self.owner().map(|owner| unsafe { owner.alias() }), ..*self }
    }

    /// The same tensor, with a reference to its owner if it has one.
    #[inline]
    pub(super) fn retain(&self) -> OwnedView<'a, 'r> {
        OwnedView(Self { owner: self.owner().map(Block::retain), ..*self })
    }

    /// Takes over the reference that compiled code gives up with this view.
    ///
    /// # Safety
    /// There must be such a reference, and the view must not be used again.
    #[inline]
    pub(super) unsafe fn assume_owned(&self) -> OwnedView<'a, 'r> {
        OwnedView(self.reborrow())
    }

    /// The same elements with a durable owner, which takes a copy unless they have one.
    pub(super) fn keep(&self, heap: &mut Heap<'r>) -> Result<OwnedView<'a, 'r>> {
        if self.is_durable() { Ok(self.retain()) } else { self.copy(heap) }
    }

    /// The same elements in a new block.
    pub(super) fn copy(&self, heap: &mut Heap<'r>) -> Result<OwnedView<'a, 'r>> {
        let mut block = allocate_elements(heap, self.element, self.shape())?;
        heap.copy_bytes(block.bytes_mut(), self.bytes())?;
        // SAFETY: the block was made for this shape, and is filled.
        Ok(unsafe { OwnedView::of_block(self.element, self.shape(), block) })
    }

    /// Whether a reference to the owner keeps the elements alive. A frame has no owner, and the
    /// code of a dispatch's body may be evicted with its constants.
    fn is_durable(&self) -> bool {
        self.owner().is_some_and(|owner| owner.kind() != Kind::BodyConstants)
    }
}

impl fmt::Display for View<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?}", self.element.numpy_name(), self.shape())
    }
}

/// A view that holds a reference to its owner. It borrows its extents for `'a`, and its elements
/// too unless the owner is durable.
#[must_use = "a reference that is not released holds its block until the run ends"]
pub struct OwnedView<'a, 'r>(View<'a, 'r>);

/// Some columns of the matrix that [`OwnedView::concatenate`] fills.
pub(super) enum Piece<'a> {
    /// Their bytes, row after row.
    Bytes(&'a [u8]),
    /// This many zero bytes in each row.
    Zeros(usize),
}

impl<'a, 'r> OwnedView<'a, 'r> {
    pub fn zeros(heap: &mut Heap<'r>, element: ElementType, shape: &'a [i64]) -> Result<Self> {
        let mut block = allocate_elements(heap, element, shape)?;
        heap.zero_bytes(block.bytes_mut())?;
        // SAFETY: the block was made for this shape, and is filled.
        Ok(unsafe { Self::of_block(element, shape, block) })
    }

    /// A new tensor whose bytes, seen as a matrix of `rows`, are the `pieces` side by side.
    ///
    /// # Panics
    /// If the pieces do not fill it exactly.
    pub(super) fn concatenate<'p>(
        heap: &mut Heap<'r>,
        element: ElementType,
        shape: &'a [i64],
        rows: usize,
        pieces: impl Iterator<Item = Piece<'p>>,
    ) -> Result<Self> {
        let mut block = allocate_elements(heap, element, shape)?;
        let bytes = block.bytes_mut();
        // An empty tensor may have any number of empty pieces, which would take long.
        if !bytes.is_empty() {
            let row_size = bytes.len() / rows;
            let mut filled = 0;
            for piece in pieces {
                let width = match piece {
                    Piece::Bytes(from) => from.len() / rows,
                    Piece::Zeros(width) => width,
                };
                for (index, row) in bytes.chunks_exact_mut(row_size).enumerate() {
                    heap.spend(WORK_PER_PIECE_ROW)?;
                    let to = &mut row[filled..][..width];
                    match piece {
                        Piece::Bytes(from) => {
                            heap.copy_bytes(to, &from[index * width..][..width])?
                        }
                        Piece::Zeros(_) => heap.zero_bytes(to)?,
                    }
                }
                filled += width;
            }
            assert_eq!(filled * rows, bytes.len(), "the pieces fill the tensor");
        }
        // SAFETY: the block was made for this shape, and is filled.
        Ok(unsafe { Self::of_block(element, shape, block) })
    }

    /// # Safety
    /// A reference to `owner` must keep the elements at `data` initialised and unchanged.
    #[inline]
    pub(super) unsafe fn new(
        element: ElementType,
        shape: &'a [i64],
        data: *mut u8,
        owner: Block<'r>,
    ) -> Self {
        // SAFETY: the caller's promise; the result holds the reference, in place of `owner`.
        Self(unsafe { View::new(element, shape, data, &owner) })
    }

    #[inline]
    pub fn view(&self) -> &View<'_, 'r> {
        &self.0
    }

    /// The elements, as a type that is as wide as they are.
    ///
    /// # Panics
    /// If anything else can see them.
    pub fn elements_mut<T: Pod>(&mut self) -> &mut [T] {
        assert!(self.is_writable(), "only the sole holder of a tensor may write it");
        // SAFETY: the elements are an initialised part of a block, and this borrows the only way
        // to it.
        bytemuck::cast_slice_mut(unsafe { slice::from_raw_parts_mut(self.0.data, self.0.size()) })
    }

    #[inline]
    pub fn release(self, heap: &mut Heap<'r>) {
        if let Some(owner) = self.0.owner {
            heap.release(owner);
        }
    }

    /// The reference alone.
    ///
    /// # Panics
    /// If there is no owner, which [`View::keep`] and [`View::copy`] rule out.
    #[inline]
    pub(super) fn into_owner(self) -> Block<'r> {
        self.0.owner.expect("the elements have an owner")
    }

    /// Whether nothing else can see the elements, and they lie in the run's own memory.
    #[inline]
    pub(super) fn is_writable(&self) -> bool {
        self.0.owner().is_some_and(Block::is_writable)
    }

    /// Hands the elements over to the caller of the run, without a copy.
    ///
    /// # Panics
    /// If they are not [writable](Self::is_writable).
    #[inline]
    pub(super) fn lend(self, heap: &mut Heap<'r>) -> Loan {
        assert!(self.is_writable(), "only the sole holder of a tensor may lend it");
        let data = self.0.data;
        let size = self.0.size();
        // SAFETY: the elements of a view whose owner is plain bytes lie in that block.
        unsafe { heap.lend(self.into_owner(), data, size) }
    }

    /// # Safety
    /// The block must start with the initialised elements of such a tensor.
    #[inline]
    unsafe fn of_block(element: ElementType, shape: &'a [i64], block: Block<'r>) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::new(element, shape, block.payload(), block) }
    }
}

/// The bytes that a tensor takes, if its shape is within the limits.
#[inline]
pub(super) fn checked_size(element: ElementType, shape: &[i64]) -> Option<usize> {
    volume(shape.iter().copied())?;
    let size =
        shape.iter().fold(element.size(), |size, &extent| size.saturating_mul(extent as usize));
    (size <= isize::MAX as usize).then_some(size)
}

/// Uninitialised memory for a tensor, whose extents are checked first.
#[inline]
pub(super) fn allocate_elements<'r>(
    heap: &mut Heap<'r>,
    element: ElementType,
    shape: &[i64],
) -> Result<Block<'r>> {
    match checked_size(element, shape) {
        Some(size) => heap.allocate(size),
        None if shape.iter().any(|&extent| extent < 0) => {
            fail!("shape {shape:?} has a negative extent")
        }
        None => Err(RunError::allocation(None).map_message(|cause| format!("{cause}: {shape:?}"))),
    }
}
