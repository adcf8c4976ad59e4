//! Bounds on integer scalars, which decide comparisons and so remove checks.
//!
//! A range holds for every run that reaches the value. Integer arithmetic wraps, so a result has a
//! range only where the exact result provably fits its type. The facts to start from are the limits
//! on shapes, and the checks passed.

use rustc_hash::FxHashMap;

use super::{Builder, Val};
use crate::limits::MAX_EXTENT;
use crate::{ElementType, Elementwise, Op, Value};

pub(super) type Table = FxHashMap<Value, Range>;

/// The inclusive bounds of an integer or boolean scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Range {
    pub least: i128,
    pub most: i128,
}

impl Range {
    pub const EXTENT: Self = Self::between(0, MAX_EXTENT as i128);

    pub const fn between(least: i128, most: i128) -> Self {
        Self { least, most }
    }

    pub fn exactly(value: i64) -> Self {
        Self::between(value.into(), value.into())
    }

    fn of_type(element: ElementType) -> Self {
        let (least, most) = element.integer_range().unwrap_or((i64::MIN.into(), u64::MAX.into()));
        Self::between(least, most)
    }

    pub fn intersect(self, other: Self) -> Self {
        Self::between(self.least.max(other.least), self.most.min(other.most))
    }

    fn hull(self, other: Self) -> Self {
        Self::between(self.least.min(other.least), self.most.max(other.most))
    }

    pub fn is_within(self, outer: Self) -> bool {
        outer.least <= self.least && self.most <= outer.most
    }

    pub fn fits(self, element: ElementType) -> bool {
        element
            .integer_range()
            .is_some_and(|(least, most)| self.is_within(Self::between(least, most)))
    }

    /// The bounds of a result in exact arithmetic, which may be past those of the operands' type.
    pub fn combine(self, function: Elementwise, other: Self) -> Option<Self> {
        let are_natural = self.least >= 0 && other.least >= 0;
        match function {
            Elementwise::Add => Some(self.at_corners(other, i128::saturating_add)),
            Elementwise::Sub => Some(self.at_corners(other, i128::saturating_sub)),
            Elementwise::Mul => Some(self.at_corners(other, i128::saturating_mul)),
            Elementwise::Min => Some(self.at_corners(other, i128::min)),
            Elementwise::Max => Some(self.at_corners(other, i128::max)),
            // Checks that contradict each other can leave `most` below `least`, in code that never
            // runs.
            Elementwise::Div if other.least > 0 && other.most > 0 => {
                Some(self.at_corners(other, i128::saturating_div))
            }
            Elementwise::Div | Elementwise::Rem if are_natural => Some(Self::between(0, self.most)),
            _ => None,
        }
    }

    /// The bounds of a function that is monotonic in each operand.
    fn at_corners(self, other: Self, apply: fn(i128, i128) -> i128) -> Self {
        let corner = |a, b| {
            let value = apply(a, b);
            Self::between(value, value)
        };
        corner(self.least, other.least)
            .hull(corner(self.least, other.most))
            .hull(corner(self.most, other.least))
            .hull(corner(self.most, other.most))
    }
}

impl Builder {
    pub(crate) fn range(&self, scalar: Val) -> Range {
        let value = scalar.resolved().value();
        if let Some(known) = self.func().constant_int(value) {
            return Range::exactly(known);
        }
        if let Some(range) =
            self.known_bounds(value).or_else(|| self.ranges.borrow().get(&value).copied())
        {
            return range;
        }
        let func = self.func();
        match func.producer(value) {
            Some((Op::Dim { .. }, _)) => Range::EXTENT,
            Some((Op::ListLength, _)) => Range::between(0, i64::MAX.into()),
            _ => Range::of_type(func.ty(value).element().unwrap_or(ElementType::F64)),
        }
    }

    /// The bounds of an elementwise op on scalars, unless it may wrap.
    pub(super) fn range_of_op(
        &self,
        op: &Op,
        operands: &[Val],
        element: ElementType,
    ) -> Option<Range> {
        let exact = match (op, operands) {
            _ if !element.is_integer() => return None,
            (Op::Map(Elementwise::Mul), &[a, b]) => self.range_of_product(a, b),
            (Op::Map(function), &[a, b]) => self.range(a).combine(*function, self.range(b))?,
            (Op::Cast { .. }, &[x]) if !x.element().ok()?.is_float() => self.range(x),
            (Op::Select, &[_, a, b]) => self.range(a).hull(self.range(b)),
            _ => return None,
        };
        exact.fits(element).then_some(exact)
    }

    /// The bounds of a product in exact arithmetic. Extents of one tensor cannot all be large at
    /// once.
    pub(crate) fn range_of_product(&self, a: Val, b: Val) -> Range {
        let left = self.range(a);
        let right = self.range(b);
        let product = left.at_corners(right, i128::saturating_mul);
        if left.least < 0 || right.least < 0 || product.is_within(Range::EXTENT) {
            return product;
        }
        product.intersect(Range::between(0, self.volume_bound(&[a, b])))
    }
}
