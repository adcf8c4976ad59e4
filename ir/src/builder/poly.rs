//! Index arithmetic in normal form, so that equal sums and products are seen to be equal.

use smallvec::{SmallVec, smallvec};

use super::{Builder, Val};
use crate::{Elementwise, Func, Op, Value};

/// How many ops one expansion looks through, and how many terms it may give.
const MAX_STEPS: usize = 256;
const MAX_TERMS: usize = 64;
/// A sum of more values than this, such as an offset into a long concatenation, is not taken apart.
const MAX_SUMMANDS: usize = 16;

/// A product of values, in ascending order.
type Factors = SmallVec<[Value; 3]>;
type Terms = SmallVec<[(Factors, i64); 2]>;

/// A polynomial over `i64` scalars, modulo 2^64.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Poly(Terms);

impl Poly {
    pub fn constant(value: i64) -> Self {
        Self::from_terms([(Factors::new(), value)])
    }

    pub fn atom(value: Value) -> Self {
        Self(smallvec![(smallvec![value], 1)])
    }

    /// Expands an index through the additions, subtractions and multiplications that made it.
    pub fn of(func: &Func, index: Value) -> Self {
        Self::expand(func, index, &|value| value, &mut { MAX_STEPS })
    }

    fn expand(
        func: &Func,
        index: Value,
        resolve: &dyn Fn(Value) -> Value,
        steps: &mut usize,
    ) -> Self {
        let index = resolve(index);
        if let Some(value) = func.constant_int(index) {
            return Self::constant(value);
        }
        let expanded = match func.producer(index) {
            Some((&Op::Map(function), &[a, b])) if *steps > 0 && Self::is_ring_op(function) => {
                *steps -= 1;
                let mut operand = |value| match is_long_sum(func, resolve(value)) {
                    true => Self::atom(resolve(value)),
                    false => Self::expand(func, value, resolve, steps),
                };
                let left = operand(a);
                let right = operand(b);
                left.combine(function, &right)
            }
            _ => None,
        };
        expanded.unwrap_or_else(|| Self::atom(index))
    }

    pub(super) fn is_ring_op(function: Elementwise) -> bool {
        matches!(function, Elementwise::Add | Elementwise::Sub | Elementwise::Mul)
    }

    /// The sum, difference or product, unless it is unwieldy.
    pub(super) fn combine(&self, function: Elementwise, other: &Self) -> Option<Self> {
        let combined = match function {
            Elementwise::Add => self.plus(other),
            Elementwise::Sub => self.minus(other),
            _ => self.times(other),
        };
        let is_small = combined.0.len() <= MAX_TERMS
            && combined.0.iter().all(|(factors, _)| factors.len() <= MAX_TERMS);
        is_small.then_some(combined)
    }

    pub fn plus(&self, other: &Self) -> Self {
        Self::from_terms(self.0.iter().chain(&other.0).cloned())
    }

    pub fn minus(&self, other: &Self) -> Self {
        let negated = other
            .0
            .iter()
            .map(|(factors, coefficient)| (factors.clone(), coefficient.wrapping_neg()));
        Self::from_terms(self.0.iter().cloned().chain(negated))
    }

    pub fn times(&self, other: &Self) -> Self {
        Self::from_terms(self.terms().flat_map(|(left, a)| {
            other.terms().map(move |(right, b)| {
                let mut factors: Factors = left.iter().chain(right).copied().collect();
                factors.sort();
                (factors, a.wrapping_mul(b))
            })
        }))
    }

    /// The quotient by a single term that divides every term.
    pub fn over(&self, divisor: &Self) -> Option<Self> {
        let [(removed, scale)] = &divisor.0[..] else {
            return None;
        };
        let divide = |(factors, coefficient): (&[Value], i64)| {
            let mut left = Factors::from_slice(factors);
            for factor in removed {
                left.remove(left.iter().position(|found| found == factor)?);
            }
            (coefficient.checked_rem(*scale)? == 0).then(|| (left, coefficient / scale))
        };
        self.terms().map(divide).collect::<Option<Vec<_>>>().map(Self::from_terms)
    }

    /// `(slope, rest)` such that this is `slope * variable + rest`; `None` if the variable is
    /// squared.
    pub fn split(&self, variable: Value) -> Option<(Self, Self)> {
        let (with, without) =
            self.0.iter().cloned().partition(|(factors, _)| factors.contains(&variable));
        let slope = Self(with).over(&Self::atom(variable))?;
        let is_linear = slope.atoms().all(|atom| atom != variable);
        is_linear.then_some((slope, Self(without)))
    }

    /// The terms all of whose factors `keep` accepts.
    pub fn filter(&self, keep: impl Fn(Value) -> bool) -> Self {
        Self(
            self.0
                .iter()
                .filter(|(factors, _)| factors.iter().all(|&factor| keep(factor)))
                .cloned()
                .collect(),
        )
    }

    /// Each product of values with its coefficient, which is not zero.
    pub fn terms(&self) -> impl Iterator<Item = (&[Value], i64)> {
        self.0.iter().map(|(factors, coefficient)| (&factors[..], *coefficient))
    }

    /// The values that it is built from, with repeats.
    pub fn atoms(&self) -> impl Iterator<Item = Value> {
        self.terms().flat_map(|(factors, _)| factors).copied()
    }

    pub fn as_constant(&self) -> Option<i64> {
        match &self.0[..] {
            [] => Some(0),
            [(factors, value)] if factors.is_empty() => Some(*value),
            _ => None,
        }
    }

    pub fn as_atom(&self) -> Option<Value> {
        match &self.0[..] {
            [(factors, 1)] if factors.len() == 1 => Some(factors[0]),
            _ => None,
        }
    }

    fn from_terms(terms: impl IntoIterator<Item = (Factors, i64)>) -> Self {
        let mut terms: Terms = terms.into_iter().collect();
        terms.sort();
        terms.dedup_by(|later, first| {
            let alike = later.0 == first.0;
            first.1 = first.1.wrapping_add(if alike { later.1 } else { 0 });
            alike
        });
        terms.retain(|(_, coefficient)| *coefficient != 0);
        Self(terms)
    }
}

/// Whether a value ends a chain of more than [`MAX_SUMMANDS`] additions of values that are not
/// constant.
fn is_long_sum(func: &Func, mut sum: Value) -> bool {
    for _ in 0..MAX_SUMMANDS {
        match func.producer(sum) {
            Some((Op::Map(Elementwise::Add), &[rest, last])) if func.constant(last).is_none() => {
                sum = rest
            }
            _ => return false,
        }
    }
    true
}

impl Builder {
    /// An index as a polynomial, with all that checks have shown by now.
    pub fn poly(&self, index: Val) -> Poly {
        let func = self.func();
        match func.ty(index.value()).is_index() {
            true => {
                Poly::expand(&func, index.value(), &|value| self.resolve(value), &mut { MAX_STEPS })
            }
            false => Poly::atom(index.value()),
        }
    }

    /// Computes a polynomial. Older values combine first, so that what a loop does not change can
    /// leave it.
    pub fn evaluate_poly(&self, poly: &Poly) -> Val<'_> {
        let mut terms: Vec<_> = poly.terms().collect();
        terms.sort_by_key(|(factors, _)| factors.last().copied());
        let product = |(factors, scale): (&[Value], i64)| {
            factors.iter().fold(self.index(scale), |product, &factor| product * self.val(factor))
        };
        terms.into_iter().map(product).fold(self.index(0), |sum, term| sum + term)
    }
}
