//! Elementwise operations. They broadcast, and compute a storage-only type in its compute type.

use std::ops;

use crate::Elementwise::{self, *};
use crate::builder::{Operand, Val};
use crate::{ElementType, Op, ensure};

macro_rules! unary {
    ($($method:ident $function:ident)*) => {$(
        pub fn $method(self) -> Self {
            self.map($function)
        }
    )*};
}

macro_rules! binary {
    ($($method:ident $function:ident)*) => {$(
        pub fn $method(self, other: impl Operand<'b>) -> Self {
            self.map2($function, other)
        }
    )*};
}

impl<'b> Val<'b> {
    unary!(abs Abs sqrt Sqrt floor Floor ceil Ceil round Round exp Exp expm1 Expm1 log Log log1p Log1p);
    unary!(tanh Tanh sigmoid Sigmoid erf Erf sin Sin cos Cos);
    binary!(min Min max Max pow Pow equal Eq not_equal Ne less Lt less_equal Le);

    pub fn greater(self, other: impl Operand<'b>) -> Self {
        self.like(other).less(self)
    }

    pub fn greater_equal(self, other: impl Operand<'b>) -> Self {
        self.like(other).less_equal(self)
    }

    pub fn is_nan(self) -> Self {
        self.not_equal(self)
    }

    pub fn clamp(self, least: impl Operand<'b>, most: impl Operand<'b>) -> Self {
        self.max(least).min(most)
    }

    /// A literal as a scalar of this value's element type; a value as it is.
    pub fn like(self, operand: impl Operand<'b>) -> Self {
        self.then(|b| Ok(operand.to_val(b, self.element()?)))
    }

    pub fn map(self, function: Elementwise) -> Self {
        self.apply(function, &[self])
    }

    pub fn map2(self, function: Elementwise, other: impl Operand<'b>) -> Self {
        let other = self.like(other);
        self.index_arithmetic(function, other)
            .unwrap_or_else(|| self.apply(function, &[self, other]))
    }

    /// Most of what lowerings and guards compute is on constant indices, which need no rule.
    fn index_arithmetic(self, function: Elementwise, other: Self) -> Option<Self> {
        let left = self.as_int().filter(|_| self.is_index())?;
        let right = other.as_int().filter(|_| other.is_index())?;
        let b = self.builder();
        Some(match function {
            Add => b.index(left.wrapping_add(right)),
            Sub => b.index(left.wrapping_sub(right)),
            Mul => b.index(left.wrapping_mul(right)),
            Eq => b.boolean(left == right),
            Lt => b.boolean(left < right),
            Le => b.boolean(left <= right),
            _ => return None,
        })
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
            if element.compute_type() == element && self.rank()? == 0 && last.rank()? == 0 {
                return Ok(b.op(Op::Map(function), operands));
            }
            let computed: Vec<_> = operands.iter().map(|operand| operand.promoted()).collect();
            let result = b.op(Op::Map(function), &b.broadcast_together(&computed)?);
            Ok(if function.is_comparison() { result } else { result.cast(element) })
        })
    }

    pub fn cast(self, to: ElementType) -> Self {
        self.then(|b| {
            if self.element()? == to {
                return Ok(self);
            }
            let unrounded = if to == ElementType::F32 { b.unrounded(self) } else { None };
            Ok(unrounded.unwrap_or_else(|| b.op(Op::Cast { to }, &[self])))
        })
    }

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
            let element = if_true
                .as_val()
                .or(if_false.as_val())
                .map_or(Ok(ElementType::I64), Self::element)?;
            let operands = [self, if_true.to_val(b, element), if_false.to_val(b, element)];
            Ok(b.op(Op::Select, &b.broadcast_together(&operands)?))
        })
    }

    /// The remainder with the divisor's sign.
    pub fn floor_mod(self, divisor: impl Operand<'b>) -> Self {
        let remainder = self % divisor;
        let divisor = self.like(divisor);
        (remainder.not_equal(0) & (remainder.less(0) ^ divisor.less(0)))
            .select(remainder + divisor, remainder)
    }

    /// The quotient, rounded toward negative infinity.
    pub fn floor_div(self, divisor: impl Operand<'b>) -> Self {
        self.then(|_| {
            let quotient = self / divisor;
            let divisor = self.like(divisor);
            if self.element()?.is_float() {
                return Ok(quotient.floor());
            }
            let signs_differ = self.less(0).not_equal(divisor.less(0));
            Ok((signs_differ & (self % divisor).not_equal(0)).select(quotient - 1, quotient))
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
