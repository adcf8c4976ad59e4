//! Checked arithmetic on shapes and strides. Once an operand's [`span`] is known, no offset inside
//! it can overflow.

use std::ops::Range;

use smallvec::SmallVec;

use super::error::Error;
use crate::target::CACHE_LINE;

/// No size may reach this, which leaves room to round one up or to add a few.
const SIZE_LIMIT: usize = 1 << (usize::BITS - 8);

/// The first address from `pointer` on that starts a cache line.
#[inline]
pub(crate) fn next_cache_line(pointer: *mut u8) -> *mut u8 {
    pointer.wrapping_add(pointer.addr().wrapping_neg() % CACHE_LINE)
}

/// The product of `factors`, if it can be the size of an allocation.
pub(crate) fn checked_size(factors: impl IntoIterator<Item = usize>) -> Result<usize, Error> {
    let size = factors.into_iter().fold(1, usize::saturating_mul);
    if size < SIZE_LIMIT { Ok(size) } else { Err(Error::TooLarge) }
}

/// The bytes, counted from the first element, that a view of `size`-byte elements reaches.
pub(crate) fn span(shape: &[usize], strides: &[isize], size: usize) -> Result<Range<isize>, Error> {
    if shape.len() != strides.len() {
        return Err(Error::Invalid("an operand needs one stride for each axis"));
    }
    let mut span = 0..size as isize;
    for (&extent, &stride) in shape.iter().zip(strides) {
        // Each must be safe to compute with by itself, even where the other makes the reach zero.
        checked_size([extent])?;
        checked_size([stride.unsigned_abs(), size])?;
        let reach = checked_size([extent.saturating_sub(1), stride.unsigned_abs(), size])? as isize;
        if stride < 0 {
            span.start -= reach;
        } else {
            span.end += reach;
        }
        checked_size([span.len()])?;
    }
    Ok(if shape.contains(&0) { 0..0 } else { span })
}

/// The bytes from the start of a matrix to the end of its last row, for rows that are `pitch`
/// elements apart.
pub(crate) fn pitched_bytes(
    rows: usize,
    columns: usize,
    pitch: usize,
    size: usize,
) -> Result<usize, Error> {
    let gap = pitch.checked_sub(columns).ok_or(Error::Invalid("the rows of an output overlap"))?;
    let with_last_gap = checked_size([rows, pitch, size])?;
    Ok(if rows == 0 || columns == 0 { 0 } else { with_last_gap - gap * size })
}

/// The first element of a view, given bytes that start with its lowest one and hold all of it.
pub(crate) fn first_element(
    bytes: &[u8],
    shape: &[usize],
    strides: &[isize],
    size: usize,
) -> Result<*const u8, Error> {
    let span = span(shape, strides, size)?;
    if bytes.len() < span.len() {
        return Err(Error::Invalid("a buffer is smaller than its shape"));
    }
    Ok(bytes.as_ptr().wrapping_offset(-span.start))
}

/// A size of about `limit` at most, and a multiple of `unit`, for blocks that cover `len`.
pub(crate) fn even_block_size(len: usize, limit: usize, unit: usize) -> usize {
    if len <= limit {
        return len.max(1);
    }
    // Blocks of equal size, so that the last one is not a short remainder.
    let blocks = len.div_ceil(limit.max(1));
    len.div_ceil(blocks).next_multiple_of(unit)
}

/// Cuts `range` into consecutive parts of at most `size`.
#[inline]
pub(crate) fn parts(mut range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let part = range.start..range.start + size.min(range.len());
        range.start = part.end;
        (!part.is_empty()).then_some(part)
    })
}

/// Maps a row-major index over some axes to a byte offset.
#[derive(Clone, Debug)]
pub(crate) struct OffsetMap {
    /// Outermost first.
    outer: SmallVec<[StridedAxis; 3]>,
    inner: StridedAxis,
}

#[derive(Clone, Copy, Debug)]
struct StridedAxis {
    extent: usize,
    step: isize,
}

impl OffsetMap {
    /// Takes the extent and the step in bytes of each axis, outermost first. Neighbours are merged
    /// where their steps allow it, so that most maps need no division.
    pub fn new(axes: impl IntoIterator<Item = (usize, isize)>) -> Self {
        let mut outer = SmallVec::new();
        let mut inner = StridedAxis { extent: 1, step: 0 };
        for (extent, step) in axes {
            if extent <= 1 {
                continue;
            }
            let merges = inner.extent == 1 || Some(inner.step) == step.checked_mul(extent as isize);
            if merges {
                inner = StridedAxis { extent: inner.extent.saturating_mul(extent), step };
            } else {
                outer.push(inner);
                inner = StridedAxis { extent, step };
            }
        }
        Self { outer, inner }
    }

    /// The step of the innermost axis.
    pub fn step(&self) -> isize {
        self.inner.step
    }

    #[inline]
    pub fn offset(&self, mut index: usize) -> isize {
        if self.outer.is_empty() {
            return index as isize * self.inner.step;
        }
        let mut offset = 0;
        for axis in self.outer.iter().chain([&self.inner]).rev() {
            offset += (index % axis.extent) as isize * axis.step;
            index /= axis.extent;
        }
        offset
    }

    /// Cuts `range` into runs within which offsets are [`Self::step`] apart, and gives each run's
    /// first offset.
    #[inline]
    pub fn runs(&self, mut range: Range<usize>) -> impl Iterator<Item = (Range<usize>, isize)> {
        std::iter::from_fn(move || {
            if range.is_empty() {
                return None;
            }
            let start = range.start;
            let end = if self.outer.is_empty() {
                range.end
            } else {
                (start + 1).next_multiple_of(self.inner.extent).min(range.end)
            };
            range.start = end;
            Some((start..end, self.offset(start)))
        })
    }
}
