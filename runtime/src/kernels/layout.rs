//! Checked arithmetic on shapes and strides. Once an operand's [`span`] is known, no offset inside
//! it can overflow.

use std::ops::Range;

use smallvec::SmallVec;

use super::error::Error;

/// The product of `factors`, if it can be the size of an allocation, with room left for rounding.
pub(crate) fn product(factors: impl IntoIterator<Item = usize>) -> Result<usize, Error> {
    let product = factors.into_iter().fold(1, usize::saturating_mul);
    if product < 1 << (usize::BITS - 8) { Ok(product) } else { Err(Error::TooLarge) }
}

/// The bytes, counted from the first element, that a view of `size`-byte elements reaches.
pub(crate) fn span(shape: &[usize], strides: &[isize], size: usize) -> Result<Range<isize>, Error> {
    if shape.len() != strides.len() {
        return Err(Error::Invalid("an operand needs one stride for each axis"));
    }
    let mut span = 0..size as isize;
    for (&extent, &stride) in shape.iter().zip(strides) {
        product([extent])?;
        product([stride.unsigned_abs(), size])?;
        let reach = product([extent.saturating_sub(1), stride.unsigned_abs(), size])? as isize;
        span = if stride < 0 { span.start - reach..span.end } else { span.start..span.end + reach };
        product([span.len()])?;
    }
    Ok(if shape.contains(&0) { 0..0 } else { span })
}

/// The size of the parts when `len` is cut as evenly as can be into multiples of `unit` of about
/// `limit` at most.
pub(crate) fn even_size(len: usize, limit: usize, unit: usize) -> usize {
    if len <= limit {
        len.max(1)
    } else {
        len.div_ceil(len.div_ceil(limit.max(1))).next_multiple_of(unit)
    }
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

/// Maps a row-major index to a byte offset. Neighbouring axes are merged where their strides allow
/// it.
#[derive(Clone, Debug)]
pub(crate) struct Axes {
    /// Extents and strides, outermost first.
    outer: SmallVec<[(usize, isize); 3]>,
    inner: (usize, isize),
}

impl Axes {
    pub fn new(axes: impl IntoIterator<Item = (usize, isize)>) -> Self {
        let mut merged = Self { outer: SmallVec::new(), inner: (1, 0) };
        for (extent, stride) in axes.into_iter().filter(|axis| axis.0 > 1) {
            if merged.inner.0 == 1 || Some(merged.inner.1) == stride.checked_mul(extent as isize) {
                merged.inner = (merged.inner.0.saturating_mul(extent), stride);
            } else {
                merged.outer.push(std::mem::replace(&mut merged.inner, (extent, stride)));
            }
        }
        merged
    }

    /// The stride of the innermost axis.
    pub fn step(&self) -> isize {
        self.inner.1
    }

    #[inline]
    pub fn offset(&self, mut index: usize) -> isize {
        if self.outer.is_empty() {
            return index as isize * self.inner.1;
        }
        let mut offset = 0;
        for &(extent, stride) in self.outer.iter().chain([&self.inner]).rev() {
            offset += (index % extent) as isize * stride;
            index /= extent;
        }
        offset
    }

    /// Cuts `range` into runs within which offsets are [`Self::step`] apart, and gives each run's
    /// first offset.
    #[inline]
    pub fn runs(&self, mut range: Range<usize>) -> impl Iterator<Item = (Range<usize>, isize)> {
        std::iter::from_fn(move || {
            let start = Some(range.start).filter(|&start| start < range.end)?;
            range.start = if self.outer.is_empty() {
                range.end
            } else {
                (start + 1).next_multiple_of(self.inner.0)
            };
            Some((start..range.start.min(range.end), self.offset(start)))
        })
    }
}
