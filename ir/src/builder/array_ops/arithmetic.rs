//! Elementwise operations. They broadcast, and compute a storage-only type in its compute type.

use std::ops;

use crate::Elementwise::{self, *};
use crate::builder::{Operand, Val};
use crate::{ElementType, Op, StringOp, ensure};

macro_rules! unary {
    ($($method:ident $function:ident)*) => {$(
        #[doc = concat!("[`Elementwise::", stringify!($function), "`] of each element.")]
        pub fn $method(self) -> Self {
            self.map($function)
        }
    )*};
}

macro_rules! binary {
    ($($method:ident $function:ident)*) => {$(
        #[doc = concat!("[`Elementwise::", stringify!($function), "`] of each pair of elements.")]
        pub fn $method(self, other: impl Operand<'b>) -> Self {
            self.map2($function, other)
        }
    )*};
}

impl<'b> Val<'b> {
    unary!(abs Abs sqrt Sqrt floor Floor ceil Ceil round Round);
    unary!(exp Exp expm1 Expm1 log Log log1p Log1p);
    unary!(tanh Tanh sigmoid Sigmoid erf Erf sin Sin cos Cos);
    binary!(min Min max Max pow Pow equal Eq not_equal Ne less Lt less_equal Le);

    /// Whether each element is greater than its counterpart.
    pub fn greater(self, other: impl Operand<'b>) -> Self {
        self.like(other).less(self)
    }

    /// Whether each element is at least its counterpart.
    pub fn greater_equal(self, other: impl Operand<'b>) -> Self {
        self.like(other).less_equal(self)
    }

    /// Whether each element is NaN.
    pub fn is_nan(self) -> Self {
        self.not_equal(self)
    }

    /// Each element, raised to `least` and then lowered to `most`.
    pub fn clamp(self, least: impl Operand<'b>, most: impl Operand<'b>) -> Self {
        self.max(least).min(most)
    }

    /// A literal as a scalar of this value's element type; a value as it is.
    pub fn like(self, operand: impl Operand<'b>) -> Self {
        self.then(|b| Ok(operand.to_val(b, self.element()?)))
    }

    /// A function of one operand.
    pub fn map(self, function: Elementwise) -> Self {
        self.apply(function, &[self])
    }

    /// A function of this value and another.
    pub fn map2(self, function: Elementwise, other: impl Operand<'b>) -> Self {
        let other = self.like(other);
        // Most of what lowerings and guards compute is on constant indices, which need no rule.
        match self.builder().fold_integers(function, self, other) {
            Some(folded) => folded,
            None => self.apply(function, &[self, other]),
        }
    }

    fn apply(self, function: Elementwise, operands: &[Self]) -> Self {
        self.then(|b| {
            let element = self.element()?;
            let last = operands[operands.len() - 1];
            ensure!(
                last.element()? == element,
                "the element types of {} and {} differ",
                self.ty(),
                last.ty()
            );
            if element == ElementType::Str && matches!(function, Eq | Ne) {
                let are_equal = self.map_strings(StringOp::Equal, &[last]);
                return Ok(if function == Eq { are_equal } else { !are_equal });
            }
            if element == ElementType::Str && function == Add {
                return Ok(b.concat_strings(operands, b.string("")));
            }
            let are_scalars = self.rank()? == 0 && last.rank()? == 0;
            if are_scalars && element.compute_type() == element {
                return Ok(b.op(Op::Map(function), operands));
            }
            let mut operands = b.collect(operands.iter().map(|operand| operand.promoted()));
            b.broadcast_in_place(&mut operands)?;
            let result = b.op(Op::Map(function), &operands);
            Ok(if function.is_comparison() { result } else { result.cast(element) })
        })
    }

    /// Each element converted to another type.
    pub fn cast(self, to: ElementType) -> Self {
        self.then(|b| {
            if self.element()? == to {
                return Ok(self);
            }
            if to == ElementType::F32
                && let Some(unrounded) = b.unrounded(self)
            {
                return Ok(unrounded);
            }
            Ok(b.op(Op::Cast { to }, &[self]))
        })
    }

    /// The same bits as another type of the same width.
    pub fn bitcast(self, to: ElementType) -> Self {
        self.builder().op(Op::Bitcast { to }, &[self])
    }

    /// The tensor in the type in which its arithmetic is done.
    pub fn promoted(self) -> Self {
        self.then(|_| Ok(self.cast(self.element()?.compute_type())))
    }

    /// Chooses by this condition. A literal takes the other arm's element type, and two literals
    /// are indices.
    pub fn select(self, if_true: impl Operand<'b>, if_false: impl Operand<'b>) -> Self {
        self.then(|b| {
            let element = match if_true.as_val().or(if_false.as_val()) {
                Some(arm) => arm.element()?,
                None => ElementType::I64,
            };
            let mut operands = [self, if_true.to_val(b, element), if_false.to_val(b, element)];
            b.broadcast_in_place(&mut operands)?;
            Ok(b.op(Op::Select, &operands))
        })
    }

    /// The remainder with the divisor's sign.
    pub fn floor_mod(self, divisor: impl Operand<'b>) -> Self {
        let divisor = self.like(divisor);
        let remainder = self % divisor;
        let has_other_sign = remainder.not_equal(0) & (remainder.less(0) ^ divisor.less(0));
        has_other_sign.select(remainder + divisor, remainder)
    }

    /// The quotient, rounded toward negative infinity.
    pub fn floor_div(self, divisor: impl Operand<'b>) -> Self {
        self.then(|_| {
            let divisor = self.like(divisor);
            let quotient = self / divisor;
            if self.element()?.is_float() {
                return Ok(quotient.floor());
            }
            // Truncation has rounded a negative quotient up, unless it is exact.
            let is_negative = self.less(0).not_equal(divisor.less(0));
            let was_rounded_up = is_negative & (self % divisor).not_equal(0);
            Ok(was_rounded_up.select(quotient - 1, quotient))
        })
    }

    /// The quotient of a non-negative integer by a positive one, rounded up.
    pub fn ceil_div(self, divisor: impl Operand<'b>) -> Self {
        (self + (self.like(divisor) - 1)) / divisor
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $function:ident)*) => {$(
        impl<'b, R: Operand<'b>> ops::$trait<R> for Val<'b> {
            type Output = Self;

            fn $method(self, other: R) -> Self {
                self.map2($function, other)
            }
        }
    )*};
}
operators!(Add add Add Sub sub Sub Mul mul Mul Div div Div Rem rem Rem);
operators!(BitAnd bitand And BitOr bitor Or BitXor bitxor Xor Shl shl Shl Shr shr Shr);

macro_rules! literal_on_the_left {
    ($($trait:ident $method:ident $function:ident)*) => {$(
        impl<'b> ops::$trait<Val<'b>> for f64 {
            type Output = Val<'b>;

            fn $method(self, other: Val<'b>) -> Val<'b> {
                other.like(self).map2($function, other)
            }
        }
    )*};
}
literal_on_the_left!(Add add Add Sub sub Sub Mul mul Mul Div div Div);

impl ops::Neg for Val<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        // As a difference, a negated index stays in reach of polynomials and ranges.
        if self.is_index() { self.like(0) - self } else { self.map(Neg) }
    }
}

impl ops::Not for Val<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.map(Not)
    }
}
