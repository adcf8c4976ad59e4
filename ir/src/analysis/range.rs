//! Interval arithmetic on integers, wide enough that no result wraps.

use crate::limits::MAX_EXTENT;
use crate::{ElementType, Elementwise};

/// The inclusive bounds of an integer or boolean scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    /// The lower bound.
    pub least: i128,
    /// The upper bound.
    pub most: i128,
}

impl Range {
    /// What the limits allow one extent of a tensor to be.
    pub const EXTENT: Self = Self::between(0, MAX_EXTENT as i128);

    /// From `least` up to and including `most`.
    pub const fn between(least: i128, most: i128) -> Self {
        Self { least, most }
    }

    /// One value.
    pub fn exactly(value: i64) -> Self {
        Self::between(value.into(), value.into())
    }

    /// All the values of a type. For a float, those of every integer type, which proves nothing.
    pub fn of_type(element: ElementType) -> Self {
        let (least, most) = element.integer_range().unwrap_or((i64::MIN.into(), u64::MAX.into()));
        Self::between(least, most)
    }

    /// What both hold.
    pub fn intersect(self, other: Self) -> Self {
        Self::between(self.least.max(other.least), self.most.min(other.most))
    }

    /// The least range that holds both.
    pub fn hull(self, other: Self) -> Self {
        Self::between(self.least.min(other.least), self.most.max(other.most))
    }

    /// Whether `outer` holds all of it.
    pub fn is_within(self, outer: Self) -> bool {
        outer.least <= self.least && self.most <= outer.most
    }

    /// Whether an integer type holds all of it.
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
    pub(crate) fn at_corners(self, other: Self, apply: fn(i128, i128) -> i128) -> Self {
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
