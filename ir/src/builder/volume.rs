//! Bounds on products of extents.
//!
//! Each extent of a `tensor<?x?x384xf32>` may be 2^56, but not both at once: the tensor's volume,
//! the product of its extents other than 0, is at most 2^62. So `batch * length * 384` cannot wrap,
//! which the ranges of its factors alone do not show. Each region remembers the shapes that it
//! knows to be valid, to bound such products.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Builder, Val};
use crate::limits::MAX_VOLUME;
use crate::{Elementwise, Value};

/// How many of the latest shapes that hold a factor are tried. One extent, such as the batch, may
/// be in thousands.
const MAX_CANDIDATES: usize = 6;
/// How deep a product of products is taken apart.
const MAX_DEPTH: usize = 6;

type Extents = SmallVec<[Value; 4]>;

/// The dynamic extents of a valid shape, and the greatest volume that its static ones leave them.
#[derive(Clone)]
struct Shape {
    extents: Extents,
    room: i64,
}

/// The shapes that one region knows to be valid.
#[derive(Default)]
pub(super) struct Shapes {
    known: Vec<Shape>,
    /// Positions in `known`. Those that a rollback has left stale lead to some other true fact, or
    /// to none.
    by_extent: FxHashMap<Value, SmallVec<[usize; 2]>>,
}

impl Shapes {
    pub fn len(&self) -> usize {
        self.known.len()
    }

    pub fn truncate(&mut self, len: usize) {
        self.known.truncate(len);
    }

    fn push(&mut self, shape: Shape) {
        for &extent in &shape.extents {
            self.by_extent.entry(extent).or_default().push(self.known.len());
        }
        self.known.push(shape);
    }

    fn holding(&self, extent: Value) -> impl Iterator<Item = &Shape> {
        let positions = self.by_extent.get(&extent).into_iter().flatten();
        positions.rev().take(MAX_CANDIDATES).filter_map(|&position| self.known.get(position))
    }
}

impl Builder {
    /// Records that these extents, which the caller knows to be those of a tensor, are within the
    /// limits.
    pub(crate) fn assume_shape(&self, extents: &[Val]) {
        if self.has_valid_volume(extents) {
            return;
        }
        let mut shape = Shape { extents: Extents::new(), room: MAX_VOLUME };
        for extent in extents {
            match extent.as_int() {
                Some(known) => shape.room /= known.max(1),
                None => shape.extents.push(extent.resolved().value()),
            }
        }
        self.with_shapes(|shapes| shapes.push(shape));
    }

    /// Lets the shapes that hold `replaced` be found through `kept`, which equals it from here on.
    pub(super) fn rename_extent(&self, replaced: Value, kept: Value) {
        for mut shape in self.shapes_holding(&[replaced]) {
            for extent in shape.extents.iter_mut().filter(|extent| **extent == replaced) {
                *extent = kept;
            }
            self.with_shapes(|shapes| shapes.push(shape));
        }
    }

    /// An upper bound on the exact product of scalars that are not negative, with each 0 counted
    /// as 1.
    pub(super) fn volume_bound(&self, factors: &[Val]) -> i128 {
        let mut bound: i128 = 1;
        let mut dynamic = Extents::new();
        for &factor in factors {
            bound = bound.saturating_mul(self.range(factor).most.max(1));
            self.collect_factors(factor, MAX_DEPTH, &mut dynamic);
        }
        // Each known shape that shares a factor gives another bound: its room for the factors that
        // are its extents, times the bounds of the others.
        for Shape { mut extents, room } in self.shapes_holding(&dynamic) {
            let mut with_shape = i128::from(room);
            for &factor in factors {
                with_shape =
                    with_shape.saturating_mul(self.bound_beyond(factor, MAX_DEPTH, &mut extents));
            }
            bound = bound.min(with_shape);
        }
        bound
    }

    /// Whether scalars that are not negative are proved to multiply to at most [`MAX_VOLUME`].
    pub(crate) fn has_valid_volume(&self, extents: &[Val]) -> bool {
        // Most shapes have one dynamic extent or none, and need no search of the known ones.
        let by_ranges = extents
            .iter()
            .map(|&extent| self.range(extent).most.max(1))
            .fold(1, i128::saturating_mul);
        by_ranges <= MAX_VOLUME.into() || self.volume_bound(extents) <= MAX_VOLUME.into()
    }

    /// Strikes the parts of `factor` off a shape's `extents`, and bounds the product of the parts
    /// that are left.
    fn bound_beyond(&self, factor: Val, depth: usize, extents: &mut Extents) -> i128 {
        let factor = factor.resolved();
        if let Some(position) = extents.iter().position(|&extent| extent == factor.value()) {
            extents.swap_remove(position);
            return 1;
        }
        if depth > 0
            && let Some([a, b]) = self.natural_factors(factor)
        {
            let before = extents.len();
            let left = self.bound_beyond(a, depth - 1, extents);
            let right = self.bound_beyond(b, depth - 1, extents);
            // If nothing was struck off, the product's own range is the better bound.
            if extents.len() < before {
                return left.saturating_mul(right);
            }
        }
        self.range(factor).most.max(1)
    }

    /// Adds a scalar, unless it is constant, and all that it is a product of.
    fn collect_factors(&self, scalar: Val, depth: usize, found: &mut Extents) {
        let scalar = scalar.resolved();
        if scalar.as_int().is_some() || found.contains(&scalar.value()) {
            return;
        }
        found.push(scalar.value());
        if depth > 0
            && let Some([a, b]) = self.natural_factors(scalar)
        {
            self.collect_factors(a, depth - 1, found);
            self.collect_factors(b, depth - 1, found);
        }
    }

    /// The operands of a multiplication, if neither is negative. Wrapping can only make such a
    /// product smaller.
    fn natural_factors<'b>(&self, product: Val<'b>) -> Option<[Val<'b>; 2]> {
        let (Elementwise::Mul, factors) = product.as_binary()? else {
            return None;
        };
        factors.iter().all(|&factor| self.range(factor).least >= 0).then_some(factors)
    }

    fn shapes_holding(&self, extents: &[Value]) -> SmallVec<[Shape; 4]> {
        let mut found = SmallVec::new();
        for scope in self.scopes.borrow().iter() {
            for &extent in extents {
                found.extend(scope.shapes.holding(extent).cloned());
            }
        }
        found
    }

    fn with_shapes(&self, edit: impl FnOnce(&mut Shapes)) {
        self.with_scope(|scope| edit(&mut scope.shapes));
    }
}
