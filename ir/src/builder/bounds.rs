//! Bounds on integer scalars, which decide comparisons and so remove checks.
//!
//! A range holds for every run that reaches the value. Integer arithmetic wraps, so a result has a
//! range only where the exact result provably fits its type. The facts to start from are the limits
//! on shapes, and the checks passed.

use super::{Builder, Val};
use crate::analysis::{Poly, Range};
use crate::{ElementType, Elementwise, Op};

impl Builder {
    /// The tightest bounds that are known here.
    #[doc(hidden)]
    pub fn range(&self, scalar: Val) -> Range {
        let value = scalar.resolved().value();
        let func = self.func();
        if let Some(known) = func.constant_int(value) {
            return Range::exactly(known);
        }
        if let Some(checked) = self.checked_bounds(value) {
            return checked;
        }
        if let Some(&derived) = self.ranges.borrow().get(&value) {
            return derived;
        }
        match func.producer(value) {
            Some((Op::Dim { .. }, _)) => Range::EXTENT,
            Some((Op::ListLength, _)) => Range::between(0, i64::MAX.into()),
            // A placeholder has no element type, and is as unknown as a float.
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
        if !element.is_integer() {
            return None;
        }
        let exact = match (op, operands) {
            (Op::Map(Elementwise::Mul), &[a, b]) => self.range_of_product(a, b),
            (Op::Map(function), &[a, b]) => self.range(a).combine(*function, self.range(b))?,
            (Op::Cast { .. }, &[x]) if !x.element().ok()?.is_float() => self.range(x),
            (Op::Select, &[_, a, b]) => self.range(a).hull(self.range(b)),
            _ => return None,
        };
        exact.fits(element).then_some(exact)
    }

    /// The bounds of a product in exact arithmetic.
    pub(crate) fn range_of_product(&self, a: Val, b: Val) -> Range {
        let left = self.range(a);
        let right = self.range(b);
        let product = left.at_corners(right, i128::saturating_mul);
        let may_be_negative = left.least < 0 || right.least < 0;
        if may_be_negative || product.is_within(Range::EXTENT) {
            return product;
        }
        // The extents of one tensor cannot all be large at once.
        product.intersect(Range::between(0, self.volume_bound(&[a, b])))
    }

    /// The outcome of comparing two integers, if it is certain.
    pub(super) fn decide(&self, comparison: Elementwise, a: Val, b: Val) -> Option<bool> {
        let Range { least, most } = self.range_of_difference(comparison, a, b)?;
        let is_zero = least == 0 && most == 0;
        let is_not_zero = least > 0 || most < 0;
        let (always, never) = match comparison {
            Elementwise::Lt => (most < 0, least >= 0),
            Elementwise::Le => (most <= 0, least > 0),
            Elementwise::Eq => (is_zero, is_not_zero),
            Elementwise::Ne => (is_not_zero, is_zero),
            _ => return None,
        };
        (always || never).then_some(always)
    }

    /// Bounds on `a - b` that are good enough to decide a comparison by.
    fn range_of_difference(&self, comparison: Elementwise, a: Val, b: Val) -> Option<Range> {
        let left = self.range(a);
        let right = self.range(b);
        let by_ranges = left.combine(Elementwise::Sub, right)?;
        // Ranges that do not meet settle every comparison, and polynomials cost more.
        if by_ranges.least > 0 || by_ranges.most < 0 {
            return Some(by_ranges);
        }
        let Some(gap) = self.poly(a).minus(&self.poly(b)).as_constant() else {
            return Some(by_ranges);
        };
        // Polynomials give the difference modulo 2^64. That settles equality, but the order only if
        // nothing wraps.
        let gap = Range::exactly(gap);
        let cannot_wrap = right.combine(Elementwise::Add, gap)?.fits(ElementType::I64)
            || left.combine(Elementwise::Sub, gap)?.fits(ElementType::I64);
        let is_equality = matches!(comparison, Elementwise::Eq | Elementwise::Ne);
        Some(if cannot_wrap || a == b || is_equality { gap } else { by_ranges })
    }

    /// An index as a polynomial, with all that checks have shown by now.
    #[doc(hidden)]
    pub fn poly(&self, index: Val) -> Poly {
        if !index.is_index() {
            return Poly::atom(index.value());
        }
        Poly::of_resolved(&self.func(), index.value(), |value| self.resolve(value))
    }

    /// Computes a polynomial. Older values combine first, so that what a loop does not change can
    /// leave it.
    #[doc(hidden)]
    pub fn evaluate_poly(&self, poly: &Poly) -> Val<'_> {
        let mut terms: Vec<_> = poly.terms().collect();
        terms.sort_by_key(|(factors, _)| factors.last().copied());
        let mut sum = self.index(0);
        for (factors, coefficient) in terms {
            let mut product = self.index(coefficient);
            for &factor in factors {
                product = product * self.val(factor);
            }
            sum = sum + product;
        }
        sum
    }
}
