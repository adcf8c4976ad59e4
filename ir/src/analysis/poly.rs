//! Index arithmetic in normal form, so that equal sums and products are seen to be equal.
//!
//! `(n + 1) * 4 - 4` and `4 * n` are one [`Poly`]. A value that is no sum, difference or product is
//! an *atom*.

use smallvec::{SmallVec, smallvec};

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
    /// A number alone.
    pub fn constant(value: i64) -> Self {
        if value == 0 { Self::default() } else { Self(smallvec![(Factors::new(), value)]) }
    }

    /// One value alone.
    pub fn atom(value: Value) -> Self {
        Self(smallvec![(smallvec![value], 1)])
    }

    /// Expands an index through the additions, subtractions and multiplications that made it.
    pub fn of(func: &Func, index: Value) -> Self {
        Self::of_resolved(func, index, |value| value)
    }

    /// As [`Self::of`], with each value replaced by one that `resolve` knows to equal it.
    pub(crate) fn of_resolved(func: &Func, index: Value, resolve: impl Fn(Value) -> Value) -> Self {
        let index = resolve(index);
        Expander { func, resolve, steps_left: MAX_STEPS }.expand(index)
    }

    /// Whether polynomials are closed under a function.
    pub(crate) fn is_ring_op(function: Elementwise) -> bool {
        matches!(function, Elementwise::Add | Elementwise::Sub | Elementwise::Mul)
    }

    /// The sum, difference or product, unless it is unwieldy. `None` for any other function.
    pub(crate) fn combine(&self, function: Elementwise, other: &Self) -> Option<Self> {
        let combined = match function {
            Elementwise::Add => self.plus(other),
            Elementwise::Sub => self.minus(other),
            Elementwise::Mul => self.times(other),
            _ => return None,
        };
        let has_few_terms = combined.0.len() <= MAX_TERMS;
        let has_low_degree = combined.terms().all(|(factors, _)| factors.len() <= MAX_TERMS);
        (has_few_terms && has_low_degree).then_some(combined)
    }

    /// The sum.
    pub fn plus(&self, other: &Self) -> Self {
        Self::normalized(self.0.iter().chain(&other.0).cloned().collect())
    }

    /// The difference.
    pub fn minus(&self, other: &Self) -> Self {
        let negated = other
            .0
            .iter()
            .map(|(factors, coefficient)| (factors.clone(), coefficient.wrapping_neg()));
        Self::normalized(self.0.iter().cloned().chain(negated).collect())
    }

    /// The product.
    pub fn times(&self, other: &Self) -> Self {
        let mut terms = Terms::new();
        for (left, left_coefficient) in self.terms() {
            for (right, right_coefficient) in other.terms() {
                let mut factors = Factors::from_slice(left);
                factors.extend_from_slice(right);
                factors.sort_unstable();
                terms.push((factors, left_coefficient.wrapping_mul(right_coefficient)));
            }
        }
        Self::normalized(terms)
    }

    /// The quotient by a single term that divides every term.
    pub fn over(&self, divisor: &Self) -> Option<Self> {
        let [(removed, scale)] = &divisor.0[..] else {
            return None;
        };
        let mut terms = self.0.clone();
        for (factors, coefficient) in &mut terms {
            for factor in removed {
                let position = factors.iter().position(|found| found == factor)?;
                factors.remove(position);
            }
            if coefficient.checked_rem(*scale)? != 0 {
                return None;
            }
            *coefficient /= scale;
        }
        Some(Self::normalized(terms))
    }

    /// `(stride, rest)` such that this is `stride * variable + rest`; `None` unless it is affine in
    /// the variable.
    pub fn split(&self, variable: Value) -> Option<(Self, Self)> {
        let (with, without) =
            self.0.iter().cloned().partition(|(factors, _)| factors.contains(&variable));
        let stride = Self(with).over(&Self::atom(variable))?;
        let is_affine = stride.atoms().all(|atom| atom != variable);
        is_affine.then_some((stride, Self(without)))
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

    /// The number that it is, if it has no atom.
    pub fn as_constant(&self) -> Option<i64> {
        match &self.0[..] {
            [] => Some(0),
            [(factors, value)] if factors.is_empty() => Some(*value),
            _ => None,
        }
    }

    /// The value that it is, if it is one atom alone.
    pub fn as_atom(&self) -> Option<Value> {
        match &self.0[..] {
            [(factors, 1)] if factors.len() == 1 => Some(factors[0]),
            _ => None,
        }
    }

    /// Orders the terms, adds up those with the same factors, and drops those that cancel.
    fn normalized(mut terms: Terms) -> Self {
        terms.sort_unstable();
        terms.dedup_by(|(later_factors, later), (factors, sum)| {
            let are_alike = later_factors == factors;
            if are_alike {
                *sum = sum.wrapping_add(*later);
            }
            are_alike
        });
        terms.retain(|(_, coefficient)| *coefficient != 0);
        Self(terms)
    }
}

struct Expander<'f, Resolve> {
    func: &'f Func,
    resolve: Resolve,
    steps_left: usize,
}

impl<Resolve: Fn(Value) -> Value> Expander<'_, Resolve> {
    /// `index` is resolved already.
    fn expand(&mut self, index: Value) -> Poly {
        if let Some(value) = self.func.constant_int(index) {
            return Poly::constant(value);
        }
        if let Some((&Op::Map(function), &[a, b])) = self.func.producer(index)
            && Poly::is_ring_op(function)
            && self.steps_left > 0
        {
            self.steps_left -= 1;
            let left = self.operand(a);
            let right = self.operand(b);
            if let Some(combined) = left.combine(function, &right) {
                return combined;
            }
        }
        Poly::atom(index)
    }

    fn operand(&mut self, value: Value) -> Poly {
        let value = (self.resolve)(value);
        if is_long_sum(self.func, value) { Poly::atom(value) } else { self.expand(value) }
    }
}

/// Whether a value ends a chain of [`MAX_SUMMANDS`] additions of values that are not constant.
fn is_long_sum(func: &Func, mut sum: Value) -> bool {
    for _ in 0..MAX_SUMMANDS {
        let Some((Op::Map(Elementwise::Add), &[rest, last])) = func.producer(sum) else {
            return false;
        };
        if func.constant(last).is_some() {
            return false;
        }
        sum = rest;
    }
    true
}
