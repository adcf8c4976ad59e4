//! Short-lived lists of values.
//!
//! Each op that is built reads its operands' extents several times, and a function is built anew by
//! several passes, so these lists led the profile of loading a model. They come from the builder's
//! bump arena. Nearly all die in the reverse order of their making, which gives their memory back
//! at once, and the rest go with the builder.

use super::{Builder, Val};

/// A list in a builder's arena.
pub(crate) type Vals<'b> = bumpalo::collections::Vec<'b, Val<'b>>;

impl Builder {
    pub(crate) fn collect<'b>(&'b self, values: impl IntoIterator<Item = Val<'b>>) -> Vals<'b> {
        Vals::from_iter_in(values, &self.arena)
    }

    /// One list after another.
    pub(crate) fn joined<'b>(&'b self, first: &[Val<'b>], rest: &[Val<'b>]) -> Vals<'b> {
        let mut joined = Vals::with_capacity_in(first.len() + rest.len(), &self.arena);
        joined.extend_from_slice_copy(first);
        joined.extend_from_slice_copy(rest);
        joined
    }

    /// The extents of a scalar.
    pub(crate) fn no_extents(&self) -> Vals<'_> {
        Vals::new_in(&self.arena)
    }
}
