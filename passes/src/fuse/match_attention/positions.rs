//! Integer tensors that are affine in the position of the key, as the operands of a causal or a
//! sliding mask are. No sum in one wraps, so a term may move across a comparison.

use tenon_ir::Elementwise::{Add, Sub};
use tenon_ir::build::{Range, Val};
use tenon_ir::{Dense, ElementType, Elementwise, Op};

use super::views::{Kind, View, smallest, uniform, varies};
use crate::indexing::is_unit;

/// No value that depends on the key may be further from zero than this.
const MAX_POSITION: i128 = 1 << 58;
/// Beyond every position, and yet small enough to compute with.
pub(super) const FAR: i64 = 1 << 60;
/// The most positions that are counted in 32 bits. It leaves room to add and subtract them.
const MAX_NARROW_COUNT: i64 = 1 << 30;

/// `slope * key + offset`.
#[derive(Clone, Copy)]
pub(super) struct Affine<'b> {
    pub slope: i64,
    /// A part of the tensor in `i64`, which does not vary along the keys.
    pub offset: Val<'b>,
    /// Of the whole sum.
    range: Range,
    /// If the elements are just those of an iota, its extent.
    count: Option<Val<'b>>,
}

impl<'b> Affine<'b> {
    /// `axis` is that of the keys, unless the tensor is repeated along them.
    pub(super) fn of(x: Val<'b>, axis: Option<usize>, depth: usize) -> Option<Self> {
        let element =
            x.element().ok().filter(|it| matches!(it, ElementType::I32 | ElementType::I64))?;
        let known = Self::by_producer(x, axis, depth.checked_sub(1)?);
        let is_exact = |sum: &Self| {
            let limit = Range::between(-MAX_POSITION, MAX_POSITION);
            sum.range.fits(element) && (sum.slope == 0 || sum.range.is_within(limit))
        };
        known.filter(is_exact).or_else(|| Self::opaque(x, axis))
    }

    /// A tensor of which it is only known that it does not vary along the keys.
    fn opaque(x: Val<'b>, axis: Option<usize>) -> Option<Self> {
        let part = smallest(x);
        if axis.is_some_and(|axis| varies(part, axis)) {
            return None;
        }
        let is_scalar = part.ty().is_scalar();
        let range =
            if is_scalar { x.builder().range(part) } else { Range::of_type(x.element().ok()?) };
        Some(Self { slope: 0, offset: part.cast(ElementType::I64), range, count: None })
    }

    fn by_producer(x: Val<'b>, axis: Option<usize>, depth: usize) -> Option<Self> {
        if x.as_uniform().is_some() || x.ty().is_scalar() {
            return None;
        }
        if let Some((source, view)) = View::behind(x) {
            return Self::through(&view, source, axis, depth);
        }
        let (op, operands) = x.producer()?;
        match (op, &operands[..]) {
            (Op::Iota, _) => Self::counting(x, 0, axis),
            (Op::Scan { combine: Add, axis: along }, &[ones]) if uniform(ones) == Some(1.0) => {
                let positions = Self::counting(x, along, axis)?.narrowed(x.element().ok()?)?;
                positions.combine(Add, Self::opaque(ones, axis)?)
            }
            (Op::Constant { value }, _) => Self::constant(x, &value, axis),
            (Op::Cast { to }, &[wide]) => Self::of(wide, axis, depth)?.narrowed(to),
            (Op::Map(function @ (Add | Sub)), &[left, right]) => {
                // A sum has two operands, so it takes half of the depth to bound the work.
                let left = Self::of(left, axis, depth / 2)?;
                left.combine(function, Self::of(right, axis, depth / 2)?)
            }
            _ => None,
        }
    }

    fn through(
        view: &View<'b>,
        source: Val<'b>,
        axis: Option<usize>,
        depth: usize,
    ) -> Option<Self> {
        if axis.is_some_and(|axis| view.regroups(axis)) {
            return None;
        }
        let mut sum = Self::of(source, axis.and_then(|axis| view.source_axis(axis)), depth)?;
        sum.offset = view.apply(sum.offset);
        if sum.slope != 0 && !view.keeps(axis?) {
            // A broadcast that only the run decides may take the slope away.
            let Kind::Slice { start, .. } = view.kind else {
                return None;
            };
            sum.offset = sum.offset + start * sum.slope;
        }
        Some(sum)
    }

    /// The position of each element of `x` along the axis `along`.
    fn counting(x: Val<'b>, along: usize, axis: Option<usize>) -> Option<Self> {
        let b = x.builder();
        let count = x.dim(along);
        let range = Range::between(0, b.range(count).intersect(Range::EXTENT).most);
        let (slope, offset) = if axis == Some(along) {
            (1, b.index(0))
        } else {
            (0, b.iota(count).along(along, x.rank().ok()?))
        };
        Some(Self { slope, offset, range, count: Some(count) })
    }

    /// Positions of a static length may have been folded.
    fn constant(x: Val<'b>, value: &Dense, axis: Option<usize>) -> Option<Self> {
        let numbers: Vec<_> = value.numbers().map(|it| it.to_i64()).collect::<Option<_>>()?;
        let range = numbers.iter().map(|&number| Range::exactly(number)).reduce(Range::hull)?;
        let Some(axis) = axis.filter(|&axis| !is_unit(x.dim(axis))) else {
            return Some(Self { slope: 0, offset: x.cast(ElementType::I64), range, count: None });
        };
        let counts_up = value.shape()[axis] == numbers.len() as i64
            && numbers.is_sorted_by(|&this, &next| this.checked_add(1) == Some(next));
        counts_up.then(|| Self {
            slope: 1,
            offset: x.builder().index(numbers[0]),
            range,
            count: None,
        })
    }

    /// As a tensor of `element`. JAX and Keras count positions in 32 bits, which takes a check.
    fn narrowed(mut self, element: ElementType) -> Option<Self> {
        let narrow = Range::between(0, (MAX_NARROW_COUNT - 1).into());
        if let Some(count) = self.count
            && element == ElementType::I32
            && !self.range.is_within(narrow)
        {
            let message = "attention cannot count {} positions in 32 bits";
            count.builder().check(count.less_equal(MAX_NARROW_COUNT), message, &[count]).ok()?;
            self.range = narrow;
        }
        Some(self)
    }

    fn combine(self, function: Elementwise, other: Self) -> Option<Self> {
        let range = self.range.combine(function, other.range)?;
        let slope =
            if function == Add { self.slope + other.slope } else { self.slope - other.slope };
        Some(Self { slope, offset: self.offset.map2(function, other.offset), range, count: None })
    }

    /// `None` if that may wrap in `element`.
    pub(super) fn negated(self, element: ElementType) -> Option<Self> {
        let range = Range::between(-self.range.most, -self.range.least);
        let negated = Self { slope: -self.slope, offset: -self.offset, range, count: None };
        range.fits(element).then_some(negated)
    }

    /// The offset, brought within [`FAR`] of zero. That changes no comparison with a position.
    pub(super) fn bounded_offset(&self) -> Val<'b> {
        let is_near = self.range.is_within(Range::between(-MAX_POSITION, MAX_POSITION));
        if is_near { self.offset } else { self.offset.clamp(-FAR, FAR) }
    }
}
