//! Tensors as compiled code hands them to routines.
#![allow(unsafe_code)]

use std::fmt;
use std::ops::{Deref, DerefMut};

use tenon_element::ElementType;
pub(super) use tenon_element::shape::MAX_RANK;

use super::heap::{Block, Heap, Kind};
use super::{Result, fail};
use crate::host::RunError;

/// Extents that need no allocation. In a partial shape, a negative one is unknown.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    rank: usize,
    extents: [i64; MAX_RANK],
}

impl Shape {
    pub fn new(extents: impl IntoIterator<Item = i64>) -> Result<Self> {
        let mut shape = Self { rank: 0, extents: [0; MAX_RANK] };
        for extent in extents {
            let Some(place) = shape.extents.get_mut(shape.rank) else {
                fail!("a tensor may have at most {MAX_RANK} axes")
            };
            *place = extent;
            shape.rank += 1;
        }
        Ok(shape)
    }
}

impl Deref for Shape {
    type Target = [i64];

    #[inline]
    fn deref(&self) -> &[i64] {
        &self.extents[..self.rank]
    }
}

impl DerefMut for Shape {
    fn deref_mut(&mut self) -> &mut [i64] {
        &mut self.extents[..self.rank]
    }
}

/// Whether a shape is one of those that a partial shape stands for.
#[inline]
pub(super) fn fits(shape: &[i64], partial: &[i64]) -> bool {
    shape.len() == partial.len()
        && shape.iter().zip(partial).all(|(&extent, &known)| known < 0 || extent == known)
}

/// Shows a partial shape, as in `[?, 4]`.
pub(super) fn show(partial: &[i64]) -> String {
    let extents =
        partial.iter().map(|&extent| if extent < 0 { "?".to_owned() } else { extent.to_string() });
    format!("[{}]", extents.collect::<Vec<_>>().join(", "))
}

/// A tensor in memory that stays valid while the view is used. Whether it holds a reference to
/// `owner` is said by whatever passes it on; its extents are always borrowed.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct View {
    pub data: *mut u8,
    /// Without one, the memory may be a frame's, and must be copied to be kept.
    pub owner: Option<Block>,
    pub extents: *const i64,
    pub rank: usize,
    pub element: ElementType,
}

impl View {
    #[inline]
    pub fn new(element: ElementType, shape: &[i64], data: *mut u8, owner: Option<Block>) -> Self {
        Self { data, owner, extents: shape.as_ptr(), rank: shape.len(), element }
    }

    #[inline]
    pub fn shape(&self) -> &[i64] {
        // SAFETY: the extents outlive the view.
        unsafe { std::slice::from_raw_parts(self.extents, self.rank) }
    }

    #[inline]
    pub fn count(&self) -> usize {
        // Only extents beside a zero can overflow.
        self.shape().iter().fold(1, |count, &extent| count.wrapping_mul(extent as usize))
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.count() * self.element.size()
    }

    /// The elements as `T`, which must be as wide as they are, or bytes.
    #[inline]
    pub fn elements<'a, T>(&self) -> &'a [T] {
        match self.size() / size_of::<T>() {
            0 => &[],
            // SAFETY: a view's memory is valid and aligned, and no routine writes to what it reads.
            len => unsafe { std::slice::from_raw_parts(self.data.cast(), len) },
        }
    }

    /// The elements of a view that was just allocated.
    pub fn elements_mut<'a, T>(&mut self) -> &'a mut [T] {
        // SAFETY: a new block is aligned, and nothing else refers to it.
        unsafe { std::slice::from_raw_parts_mut(self.data.cast(), self.size() / size_of::<T>()) }
    }

    /// The same view, holding one more reference.
    #[inline]
    pub fn retained(&self) -> Self {
        Self { owner: self.owner.map(Block::retain), ..*self }
    }
}

impl fmt::Display for View {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?}", self.element.numpy_name(), self.shape())
    }
}

impl Heap {
    /// A view, which holds a reference, of new memory with unspecified contents.
    #[inline]
    pub fn allocate_view(&mut self, element: ElementType, shape: &[i64]) -> Result<View> {
        let size =
            shape.iter().fold(element.size(), |size, &extent| size.saturating_mul(extent as usize));
        if shape.iter().any(|&extent| extent < 0) {
            fail!("shape {shape:?} has a negative extent");
        }
        if size > isize::MAX as usize
            || tenon_element::shape::volume(shape.iter().copied()).is_none()
        {
            return Err(
                RunError::allocation(None).map_message(|cause| format!("{cause}: {shape:?}"))
            );
        }
        let block = self.allocate(size, Kind::Bytes)?;
        Ok(View::new(element, shape, block.payload(), Some(block)))
    }

    /// A copy, which holds a reference.
    pub fn copy(&mut self, view: &View) -> Result<View> {
        let mut copy = self.allocate_view(view.element, view.shape())?;
        self.copy_slice(copy.elements_mut(), view.elements())?;
        Ok(copy)
    }

    /// The same elements in memory that lasts as long as the reference which the result holds.
    pub fn keep(&mut self, view: &View) -> Result<View> {
        let lasts = view.owner.is_some_and(|owner| owner != self.body_constants());
        if lasts { Ok(view.retained()) } else { self.copy(view) }
    }
}
