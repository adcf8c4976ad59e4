//! Bounds on integer scalars, which decide comparisons and so remove checks.

use rustc_hash::FxHashMap;

use super::{Builder, Val};
use crate::{ElementType, Elementwise, Op, Value};

pub(super) type Table = FxHashMap<Value, Range>;

/// An extent has no useful upper bound, yet arithmetic on a few of them cannot wrap, since tensors fit in memory. So
/// arithmetic is taken not to wrap if, for extents of this size, it stays below [`MODEST`].
const TYPICAL_EXTENT: f64 = 256.0;
const MODEST: f64 = (1u64 << 44) as f64;

/// The inclusive bounds of an integer or boolean scalar.
#[derive(Clone, Copy, Debug)]
pub(super) struct Range {
    pub least: i128,
    pub most: i128,
    /// How large the value is if every extent that went into it is [`TYPICAL_EXTENT`], and all else at its worst.
    typical: f64,
}

impl Range {
    pub fn between(least: i128, most: i128) -> Self {
        Self { least, most, typical: least.unsigned_abs().max(most.unsigned_abs()) as f64 }
    }

    pub fn is_modest(self) -> bool {
        self.typical <= MODEST
    }

    fn of_type(element: ElementType) -> Self {
        let (least, most) = element.integer_range().unwrap_or((i64::MIN.into(), u64::MAX.into()));
        Self::between(least, most)
    }

    pub fn intersect(self, other: Self) -> Self {
        let (least, most) = (self.least.max(other.least), self.most.min(other.most));
        Self { least, most, typical: self.typical.min(other.typical) }
    }

    pub fn fits(self, element: ElementType) -> bool {
        element.integer_range().is_some_and(|(least, most)| least <= self.least && self.most <= most)
    }

    /// The bounds of a result in exact arithmetic.
    pub fn combine(self, function: Elementwise, other: Self) -> Option<Self> {
        let corners = |apply: fn(i128, i128) -> i128| {
            let values = [self.least, self.most].map(|a| [other.least, other.most].map(|b| apply(a, b)));
            let values = values.as_flattened().iter().copied();
            values.clone().min().zip(values.max())
        };
        let (least, most) = match function {
            Elementwise::Add => corners(i128::saturating_add),
            Elementwise::Sub => corners(i128::saturating_sub),
            Elementwise::Mul => corners(i128::saturating_mul),
            Elementwise::Min => corners(i128::min),
            Elementwise::Max => corners(i128::max),
            Elementwise::Div if other.least > 0 => corners(i128::saturating_div),
            Elementwise::Div | Elementwise::Rem if self.least >= 0 && other.least >= 0 => Some((0, self.most)),
            _ => None,
        }?;
        let typical = match function {
            Elementwise::Mul => self.typical * other.typical,
            Elementwise::Add | Elementwise::Sub => self.typical + other.typical,
            _ => self.typical.max(other.typical),
        };
        Some(Self { least, most, typical }.intersect(Self::between(least, most)))
    }
}

impl Builder {
    pub(super) fn range(&self, scalar: Val) -> Range {
        let value = scalar.resolved().value();
        if let Some(known) = scalar.as_int() {
            return Range::between(known.into(), known.into());
        }
        self.known_bounds(value).or_else(|| self.ranges.borrow().get(&value).copied()).unwrap_or_else(|| {
            match self.func().producer(value) {
                Some((Op::Dim { .. } | Op::ListLength, _)) => {
                    Range { least: 0, most: i64::MAX.into(), typical: TYPICAL_EXTENT }
                }
                _ => Range::of_type(self.func().ty(value).element().unwrap_or(ElementType::F64)),
            }
        })
    }

    /// The bounds of an elementwise op on scalars, where they are tighter than its type's.
    pub(super) fn range_of_op(&self, op: &Op, operands: &[Val], element: ElementType) -> Option<Range> {
        let exact = match (op, operands) {
            _ if !element.is_integer() => return None,
            (Op::Map(function), &[a, b]) => self.range(a).combine(*function, self.range(b))?,
            (Op::Cast { .. }, &[x]) if !x.element().ok()?.is_float() => self.range(x),
            (Op::Select, &[_, a, b]) => {
                let (a, b) = (self.range(a), self.range(b));
                Range { least: a.least.min(b.least), most: a.most.max(b.most), typical: a.typical.max(b.typical) }
            }
            _ => return None,
        };
        (exact.fits(element) || exact.is_modest() && element == ElementType::I64)
            .then(|| exact.intersect(Range::of_type(element)))
    }
}
