//! Builds elementwise ops on scalars: folded where they can be, and otherwise numbered, so that
//! equal scalars are one value.

use super::scope::Key;
use super::{Builder, Val};
use crate::Elementwise::{self, *};
use crate::analysis::{Poly, Range};
use crate::{ElementType, Number, Op, TensorType};

impl Builder {
    /// An elementwise op on scalars whose rule has accepted them.
    pub(super) fn scalar_op<'b>(
        &'b self,
        op: Op,
        operands: &[Val<'b>],
        element: ElementType,
    ) -> Val<'b> {
        let range = self.range_of_op(&op, operands, element);
        if let Some(Range { least, most }) = range
            && least == most
        {
            return self.scalar(element, least);
        }
        if let Some(simpler) = self.simplify(&op, operands) {
            return simpler;
        }
        let ty = TensorType::fixed(element, &[]);
        if let Some(folded) = self.fold_constants(&op, operands, &ty) {
            return folded;
        }

        let result = match self.normal_form(&op, operands, element) {
            None => self.intern(op, operands, ty.into()),
            Some(poly) if let Some(value) = poly.as_constant() => return self.index(value),
            Some(poly) if let Some(atom) = poly.as_atom() => return self.val(atom),
            Some(poly) => self.intern_as(Key::Poly(poly), op, operands, ty.into()),
        };
        if let Some(range) = range {
            self.record_range(result, range);
        }
        result
    }

    /// The polynomial that a sum, difference or product of indices is.
    fn normal_form(&self, op: &Op, operands: &[Val], element: ElementType) -> Option<Poly> {
        match (op, operands) {
            (&Op::Map(function), &[a, b])
                if element == ElementType::I64 && Poly::is_ring_op(function) =>
            {
                self.poly(a).combine(function, &self.poly(b))
            }
            _ => None,
        }
    }

    fn record_range(&self, result: Val, range: Range) {
        if self.is_newest(result) {
            self.ranges.borrow_mut().insert(result.value(), range);
        } else if !self.range(result).is_within(range) {
            // A value that is found again also stands where the checks behind this range have not
            // run, so the range holds only for the current region.
            self.bound(result, range);
        }
    }

    fn is_newest(&self, value: Val) -> bool {
        let func = self.func();
        func.def(value.value()).is_some_and(|id| id.as_u32() as usize + 1 == func.ops_created())
    }

    /// A function of two constant integers or booleans of one type.
    pub(super) fn fold_integers(&self, function: Elementwise, a: Val, b: Val) -> Option<Val<'_>> {
        let operands = [a.as_int()?.into(), b.as_int()?.into()];
        let element = a.element().ok()?;
        if b.element().ok()? != element || !function.accepts(element) {
            return None;
        }
        let result = function.on_integers(element, &operands)?;
        let result_element = if function.is_comparison() { ElementType::Bool } else { element };
        Some(self.scalar(result_element, Number::Int(result)))
    }

    fn simplify<'b>(&'b self, op: &Op, operands: &[Val<'b>]) -> Option<Val<'b>> {
        match (op, operands) {
            (&Op::Cast { to }, &[x]) => self.simplify_cast(x, to),
            (Op::Select, &[condition, a, b]) => simplify_select(condition, a, b),
            (Op::Map(Not), &[x]) if x.element().ok()? == ElementType::Bool => {
                Some(self.boolean(x.as_int()? == 0))
            }
            (&Op::Map(function), &[a, b]) if !a.element().ok()?.is_float() => {
                self.fold_integers(function, a, b).or_else(|| self.simplify_binary(function, a, b))
            }
            _ => None,
        }
    }

    /// Folds the cast of a constant, and skips an integer type on the way that loses nothing.
    fn simplify_cast<'b>(&'b self, x: Val<'b>, to: ElementType) -> Option<Val<'b>> {
        if let Some(number) = x.as_uniform() {
            return Some(self.scalar(to, number));
        }
        let through = x.element().ok().filter(|element| element.is_integer())?;
        let origin = x.source_of(&Op::Cast { to: through })?;
        let is_lossless = !origin.element().ok()?.is_float() && self.range(origin).fits(through);
        is_lossless.then(|| origin.cast(to))
    }

    /// The identities of integers and booleans.
    fn simplify_binary<'b>(
        &'b self,
        function: Elementwise,
        a: Val<'b>,
        b: Val<'b>,
    ) -> Option<Val<'b>> {
        let is_bool = a.element().ok()? == ElementType::Bool;
        match (function, a.as_int(), b.as_int()) {
            (Eq | Ne | Lt | Le, ..) => Some(self.boolean(self.decide(function, a, b)?)),
            (Min, ..) => Some(self.in_order(a, b)?[0]),
            (Max, ..) => Some(self.in_order(a, b)?[1]),
            (And | Or, ..) if a == b => Some(a),
            // The constant either decides the result, or leaves it to the other operand.
            (And, Some(0), _) | (Or, Some(1), _) | (And, _, Some(1)) | (Or, _, Some(0))
                if is_bool =>
            {
                Some(a)
            }
            (And | Or, Some(_), _) | (And | Or, _, Some(_)) if is_bool => Some(b),
            (Add | Sub, _, Some(0)) | (Mul | Div, _, Some(1)) => Some(a),
            (Add, Some(0), _) | (Mul, Some(1), _) => Some(b),
            (Rem, _, Some(1)) => Some(a.like(0)),
            (Div, _, Some(2..)) if a.is_index() => self.exact_quotient(a, b),
            _ => None,
        }
    }

    /// The lesser and then the greater of two integers, if it is certain which is which.
    fn in_order<'b>(&self, a: Val<'b>, b: Val<'b>) -> Option<[Val<'b>; 2]> {
        let a_is_least = match self.decide(Le, a, b) {
            Some(holds) => holds,
            None => !self.decide(Le, b, a)?,
        };
        Some(if a_is_least { [a, b] } else { [b, a] })
    }

    /// `(6 * x) / 2` is `3 * x`, provided that `6 * x` has not wrapped.
    fn exact_quotient<'b>(&'b self, dividend: Val<'b>, divisor: Val<'b>) -> Option<Val<'b>> {
        let quotient = self.evaluate_poly(&self.poly(dividend).over(&self.poly(divisor))?);
        self.range_of_product(quotient, divisor).fits(ElementType::I64).then_some(quotient)
    }
}

/// `x == y ? y : x` is `x`, which is how ONNX's "0 copies the extent" and "-1 keeps it" idioms
/// vanish. Not for floats, whose two zeros compare equal.
fn simplify_select<'b>(condition: Val<'b>, if_true: Val<'b>, if_false: Val<'b>) -> Option<Val<'b>> {
    let (Eq, compared) = condition.as_binary()? else {
        return None;
    };
    let compared = compared.map(Val::resolved);
    let compares_the_arms = compared == [if_true, if_false] || compared == [if_false, if_true];
    (compares_the_arms && !if_true.element().ok()?.is_float()).then_some(if_false)
}
