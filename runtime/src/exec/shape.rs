//! Shapes that need no allocation, and *partial* shapes, in which a negative extent is unknown.

use std::ops::{Deref, DerefMut};

use tenon_element::shape::MAX_RANK;

use super::{Result, fail};

/// An extent of a partial shape that may be any.
pub(super) const UNKNOWN: i64 = -1;

/// The extents of a shape, or of a partial one.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    rank: usize,
    extents: [i64; MAX_RANK],
}

impl Shape {
    pub fn new(extents: &[i64]) -> Result<Self> {
        Self::from_extents(extents.iter().copied())
    }

    pub fn from_extents(extents: impl IntoIterator<Item = i64>) -> Result<Self> {
        let mut shape = Self { rank: 0, extents: [0; MAX_RANK] };
        for extent in extents {
            if shape.rank == MAX_RANK {
                fail!("a tensor may have at most {MAX_RANK} axes");
            }
            shape.extents[shape.rank] = extent;
            shape.rank += 1;
        }
        Ok(shape)
    }

    /// Takes the extents that are unknown from another partial shape, if that has the same rank.
    pub fn complete_from(&mut self, other: &[i64]) {
        if self.rank != other.len() {
            return;
        }
        for (extent, &other_extent) in self.iter_mut().zip(other) {
            if !is_known(*extent) {
                *extent = other_extent;
            }
        }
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

#[inline]
pub(super) fn is_known(extent: i64) -> bool {
    extent >= 0
}

/// Whether a shape is one of those that a partial shape stands for.
#[inline]
pub(super) fn fits(shape: &[i64], partial: &[i64]) -> bool {
    shape.len() == partial.len()
        && shape.iter().zip(partial).all(|(&extent, &due)| !is_known(due) || extent == due)
}

/// Shows a partial shape, as in `[?, 4]`.
pub(super) fn show(partial: &[i64]) -> String {
    let extents: Vec<_> = partial
        .iter()
        .map(|&extent| if is_known(extent) { extent.to_string() } else { "?".to_owned() })
        .collect();
    format!("[{}]", extents.join(", "))
}
