//! Simplifies integer and boolean scalars, and turns what cannot be proved about them into checks.

use super::range::Range;
use super::scope::Key;
use super::{Builder, Error, Poly, Result, Val};
use crate::Elementwise::{self, *};
use crate::{ElementType, Op, Type, ensure, format_message};

impl Builder {
    /// Fails the run unless a boolean scalar holds, with each `{}` of the message standing for one
    /// of `shown`.
    ///
    /// What is known to hold costs nothing, and what is known not to is an error now.
    pub fn check<'b>(&'b self, condition: Val<'b>, message: &str, shown: &[Val<'b>]) -> Result<()> {
        ensure!(
            condition.element()? == ElementType::Bool && condition.rank()? == 0,
            "a check takes a boolean scalar"
        );
        for scalar in shown {
            ensure!(scalar.rank()? == 0, "a message can show only scalars");
        }
        match condition.as_int() {
            Some(0) => Err(self.failure(message, shown)),
            Some(_) => Ok(()),
            None => {
                let operands = [&[condition], shown].concat();
                self.emit(Op::Check { message: message.into() }, &operands, vec![], &[]);
                self.assume(condition, 0);
                Ok(())
            }
        }
    }

    fn failure(&self, message: &str, shown: &[Val]) -> Error {
        let spell =
            |scalar: &Val| scalar.as_uniform().map_or("?".to_owned(), |number| number.to_string());
        Error::invalid(format_message(message, shown.iter().map(spell)))
    }

    /// Learns from a condition that holds for the rest of the current region.
    fn assume(&self, condition: Val, depth: usize) {
        let is_integer = |scalar: Val| scalar.element().is_ok_and(ElementType::is_integer);
        if let Some((Op::Map(function), operands)) = condition.producer().filter(|_| depth < 8) {
            match (function, &operands[..]) {
                (And, &[a, b]) => [a, b].into_iter().for_each(|part| self.assume(part, depth + 1)),
                (Eq, &[a, b]) if is_integer(a) => self.unify(a, b),
                (Lt | Le, &[a, b]) if is_integer(a) => {
                    let gap = i128::from(function == Lt);
                    let low = self.range(a);
                    let high = self.range(b);
                    self.bound(a, Range::between(low.least, high.most - gap));
                    self.bound(b, Range::between(low.least + gap, high.most));
                }
                _ => {}
            }
        }
        self.unify(condition, self.boolean(true));
    }

    /// Builds an elementwise op on scalars whose rule has accepted them.
    pub(super) fn scalar_op<'b>(
        &'b self,
        op: Op,
        operands: &[Val<'b>],
        element: ElementType,
    ) -> Val<'b> {
        let ty = Type::scalar(element);
        let range = self.range_of_op(&op, operands, element);
        let known = range
            .filter(|range| range.least == range.most)
            .map(|range| self.scalar(element, range.least));
        let simpler = known.or_else(|| self.simplify(&op, operands));
        if let Some(simpler) =
            simpler.or_else(|| self.fold_constants(&op, operands, ty.as_tensor()?))
        {
            return simpler;
        }
        let poly = match (&op, operands) {
            (&Op::Map(function), &[a, b])
                if element == ElementType::I64 && Poly::is_ring_op(function) =>
            {
                self.poly(a).combine(function, &self.poly(b))
            }
            _ => None,
        };
        let result = match poly {
            Some(poly) => match (poly.as_constant(), poly.as_atom()) {
                (Some(value), _) => return self.index(value),
                (_, Some(atom)) => return self.val(atom),
                _ => self.intern_as(Key::Poly(poly), op, operands, ty),
            },
            None => self.intern(op, operands, ty),
        };
        match range {
            Some(range) if self.is_newest(result) => {
                _ = self.ranges.borrow_mut().insert(result.value(), range)
            }
            // A value that is found again also stands where the facts behind this range do not
            // hold.
            Some(range) if !self.range(result).is_within(range) => self.bound(result, range),
            _ => {}
        }
        result
    }

    fn is_newest(&self, value: Val) -> bool {
        let func = self.func();
        func.def(value.value()).is_some_and(|id| id.as_u32() as usize + 1 == func.ops_created())
    }

    fn simplify<'b>(&'b self, op: &Op, operands: &[Val<'b>]) -> Option<Val<'b>> {
        match (op, operands) {
            (&Op::Cast { to }, &[x]) => self.simplify_cast(x, to),
            (Op::Select, &[condition, a, b]) => simplify_select(condition, a, b),
            (Op::Map(Not), &[x]) if x.element().ok()? == ElementType::Bool => {
                Some(self.boolean(x.as_int()? == 0))
            }
            (&Op::Map(function), &[a, b]) if !a.element().ok()?.is_float() => {
                self.simplify_binary(function, a, b)
            }
            _ => None,
        }
    }

    fn simplify_cast<'b>(&'b self, x: Val<'b>, to: ElementType) -> Option<Val<'b>> {
        if let Some(number) = x.as_uniform() {
            return Some(self.scalar(to, number));
        }
        let through = x.element().ok().filter(|element| element.is_integer())?;
        let origin = x.made_by(&Op::Cast { to: through })?[0];
        (!origin.element().ok()?.is_float() && self.range(origin).fits(through))
            .then(|| origin.cast(to))
    }

    fn simplify_binary<'b>(
        &'b self,
        function: Elementwise,
        a: Val<'b>,
        b: Val<'b>,
    ) -> Option<Val<'b>> {
        let is_bool = a.element().ok()? == ElementType::Bool;
        match (function, a.as_int(), b.as_int()) {
            (Eq | Ne | Lt | Le, ..) => self.decide(function, a, b).map(|holds| self.boolean(holds)),
            (Min | Max, ..) => {
                let a_is_least =
                    self.decide(Le, a, b).or_else(|| self.decide(Le, b, a).map(|holds| !holds))?;
                Some(if a_is_least == (function == Min) { a } else { b })
            }
            (And | Or, ..) if a == b => Some(a),
            (And | Or, Some(known), _) if is_bool => {
                Some(if (known == 0) == (function == And) { a } else { b })
            }
            (And | Or, _, Some(_)) if is_bool => self.simplify_binary(function, b, a),
            (Add | Sub, _, Some(0)) | (Mul | Div, _, Some(1)) => Some(a),
            (Add, Some(0), _) | (Mul, Some(1), _) => Some(b),
            (Rem, _, Some(1)) => Some(a.like(0)),
            (Rem, Some(a), Some(b_value)) => Some(b.like(a.checked_rem(b_value)?)),
            (Div, _, Some(2..)) if a.is_index() => self.exact_quotient(a, b),
            _ => None,
        }
    }

    /// `(6 * x) / 2` is `3 * x`, provided that `6 * x` has not wrapped.
    fn exact_quotient<'b>(&'b self, dividend: Val<'b>, divisor: Val<'b>) -> Option<Val<'b>> {
        let quotient = self.evaluate_poly(&self.poly(dividend).over(&self.poly(divisor))?);
        self.range_of_product(quotient, divisor).fits(ElementType::I64).then_some(quotient)
    }

    /// The outcome of comparing two integers, if it is certain.
    fn decide(&self, comparison: Elementwise, a: Val, b: Val) -> Option<bool> {
        let left = self.range(a);
        let right = self.range(b);
        let mut difference = left.combine(Sub, right)?;
        // Polynomials give the difference modulo 2^64. That settles equality, but the order only if
        // nothing wraps.
        if let Some(gap) = self.poly(a).minus(&self.poly(b)).as_constant().map(Range::exactly) {
            let is_exact = right.combine(Add, gap)?.fits(ElementType::I64)
                || left.combine(Sub, gap)?.fits(ElementType::I64);
            if is_exact || a == b || matches!(comparison, Eq | Ne) {
                difference = gap;
            }
        }
        let Range { least, most } = difference;
        let (always, never) = match comparison {
            Lt => (most < 0, least >= 0),
            Le => (most <= 0, least > 0),
            _ => (least == 0 && most == 0, least > 0 || most < 0),
        };
        (always || never).then_some(always != (comparison == Ne))
    }
}

/// `x == y ? y : x` is `x`, which is how ONNX's "0 copies the extent" and "-1 keeps it" idioms
/// vanish.
fn simplify_select<'b>(condition: Val<'b>, a: Val<'b>, b: Val<'b>) -> Option<Val<'b>> {
    let compared: Vec<_> =
        condition.made_by(&Op::Map(Eq))?.into_iter().map(Val::resolved).collect();
    (!a.element().ok()?.is_float() && (compared == [a, b] || compared == [b, a])).then_some(b)
}
