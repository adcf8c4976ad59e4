//! Unchecked arithmetic on scalars, in `arith`. The element type chooses the float, signed or
//! unsigned op.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Not, Rem, Sub};

use tenon_ir::{ElementType, Number};

use crate::writer::{Val, Writer, scalar, signless};

/// A value, or a number that takes the type of the value beside it.
pub trait Operand<'w> {
    fn beside(self, other: Val<'w>) -> Val<'w>;
}

impl<'w> Operand<'w> for Val<'w> {
    fn beside(self, _: Self) -> Self {
        self
    }
}

impl<'w, N: Into<Number>> Operand<'w> for N {
    fn beside(self, other: Val<'w>) -> Val<'w> {
        other.w.number(other.element(), self)
    }
}

impl Writer {
    pub fn bits(&self, element: ElementType, bits: u64) -> Val<'_> {
        self.op(scalar(element), format_args!("arith.constant {bits:#x} : {}", signless(element)))
    }

    pub fn number(&self, element: ElementType, value: impl Into<Number>) -> Val<'_> {
        self.bits(element, element.encode(value.into()))
    }

    pub fn int(&self, value: impl Into<Number>) -> Val<'_> {
        self.number(ElementType::I64, value)
    }

    pub fn boolean(&self, value: bool) -> Val<'_> {
        self.number(ElementType::Bool, value)
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $spellings:expr,)*) => {$(
        impl<'w, O: Operand<'w>> $trait<O> for Val<'w> {
            type Output = Self;

            fn $method(self, other: O) -> Self {
                self.binary(self.choose($spellings), other)
            }
        }
    )*};
}

operators! {
    Add add ["arith.addf", "arith.addi", "arith.addi"],
    Sub sub ["arith.subf", "arith.subi", "arith.subi"],
    Mul mul ["arith.mulf", "arith.muli", "arith.muli"],
    Div div ["arith.divf", "arith.divsi", "arith.divui"],
    Rem rem ["arith.remf", "arith.remsi", "arith.remui"],
    BitAnd bitand ["arith.andi"; 3],
    BitOr bitor ["arith.ori"; 3],
    BitXor bitxor ["arith.xori"; 3],
}

impl Not for Val<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self ^ -1
    }
}

impl<'w> Val<'w> {
    /// The spelling for floats, for signed integers, or for unsigned ones and booleans.
    pub fn choose(self, [float, signed, unsigned]: [&str; 3]) -> &str {
        match self.element() {
            element if element.is_float() => float,
            element if element.is_signed() => signed,
            _ => unsigned,
        }
    }

    pub fn unary(self, op: &str) -> Self {
        self.w.op(self.ty(), format_args!("{op} {self} : {}", self.spelled_type()))
    }

    pub fn binary(self, op: &str, other: impl Operand<'w>) -> Self {
        self.w.op(
            self.ty(),
            format_args!("{op} {self}, {} : {}", other.beside(self), self.spelled_type()),
        )
    }

    pub fn min(self, other: impl Operand<'w>) -> Self {
        self.binary(self.choose(["arith.minimumf", "arith.minsi", "arith.minui"]), other)
    }

    pub fn max(self, other: impl Operand<'w>) -> Self {
        self.binary(self.choose(["arith.maximumf", "arith.maxsi", "arith.maxui"]), other)
    }

    pub fn equal(self, other: impl Operand<'w>) -> Self {
        self.compare(["oeq", "eq", "eq"], other)
    }

    pub fn differs(self, other: impl Operand<'w>) -> Self {
        self.compare(["une", "ne", "ne"], other)
    }

    pub fn less(self, other: impl Operand<'w>) -> Self {
        self.compare(["olt", "slt", "ult"], other)
    }

    pub fn at_most(self, other: impl Operand<'w>) -> Self {
        self.compare(["ole", "sle", "ule"], other)
    }

    pub fn at_least(self, other: impl Operand<'w>) -> Self {
        self.compare(["oge", "sge", "uge"], other)
    }

    /// Whether an integer is from 0 up to `end`, which is not negative.
    pub fn is_below(self, end: impl Operand<'w>) -> Self {
        self.compare(["ult"; 3], end)
    }

    /// The arm that is not chosen may be poison.
    pub fn select(self, if_true: Self, if_false: impl Operand<'w>) -> Self {
        let if_false = if_false.beside(if_true);
        let ty = if_true.spelled_type();
        self.w.op(if_true.ty(), format_args!("arith.select {self}, {if_true}, {if_false} : {ty}"))
    }

    fn compare(self, predicates: [&str; 3], other: impl Operand<'w>) -> Self {
        let op = self.choose(["arith.cmpf", "arith.cmpi", "arith.cmpi"]);
        let predicate = self.choose(predicates);
        let other = other.beside(self);
        let ty = self.spelled_type();
        self.w
            .op(scalar(ElementType::Bool), format_args!("{op} {predicate}, {self}, {other} : {ty}"))
    }
}
