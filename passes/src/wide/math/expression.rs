//! Formulas in Rust's own notation, each operator of which inserts one op.
//!
//! Unlike the builder's `Val`, an [`Expr`] may be a vector, and nothing is folded or reordered.

use std::cell::RefCell;
use std::ops;

use tenon_ir::ops::loops::WideIsa;
use tenon_ir::{
    Dense, ElementType, Elementwise, Func, NewOp, Number, Op, OpId, Point, Type, Value,
};

/// Inserts ops before the one that they replace.
pub(super) struct Writer<'f> {
    func: RefCell<&'f mut Func>,
    replaced: OpId,
    isa: WideIsa,
    has_lanes: bool,
}

impl<'f> Writer<'f> {
    pub fn before(func: &'f mut Func, replaced: OpId, isa: WideIsa) -> Self {
        let has_lanes = matches!(func.ty(func.results(replaced)[0]), Type::Vector(_));
        Self { func: RefCell::new(func), replaced, isa, has_lanes }
    }

    pub fn expr(&self, value: Value) -> Expr<'_> {
        let element = self.func.borrow().ty(value).element().expect("it is a number");
        Expr { writer: self, value, element }
    }
}

/// What an expression needs of its [`Writer`], without the lifetime of the function.
trait Insert {
    fn insert(&self, op: Op, operands: &[Value], ty: Type) -> Value;
    fn isa(&self) -> WideIsa;
    fn has_lanes(&self) -> bool;
}

impl Insert for Writer<'_> {
    fn insert(&self, op: Op, operands: &[Value], ty: Type) -> Value {
        let mut func = self.func.borrow_mut();
        let op = NewOp::new(op, operands, func.loc(self.replaced));
        func.insert_value(Point::Before(self.replaced), op, ty)
    }

    fn isa(&self) -> WideIsa {
        self.isa
    }

    fn has_lanes(&self) -> bool {
        self.has_lanes
    }
}

/// A scalar or a vector.
#[derive(Clone, Copy)]
pub(super) struct Expr<'a> {
    writer: &'a dyn Insert,
    value: Value,
    pub element: ElementType,
}

/// An expression, or a number that takes the type of the one that it meets.
pub(super) trait Operand<'a> {
    fn beside(self, other: Expr<'a>) -> Expr<'a>;
}

impl<'a> Operand<'a> for Expr<'a> {
    fn beside(self, _: Self) -> Self {
        self
    }
}

impl<'a, N: Into<Number>> Operand<'a> for N {
    fn beside(self, other: Expr<'a>) -> Expr<'a> {
        other.constant(self)
    }
}

impl<'a> Expr<'a> {
    pub fn value(self) -> Value {
        self.value
    }

    pub fn isa(self) -> WideIsa {
        self.writer.isa()
    }

    /// A constant of the same type.
    pub fn constant(self, number: impl Into<Number>) -> Self {
        let op = Op::Constant { value: Dense::scalar(self.element, number) };
        let value = self.writer.insert(op, &[], Type::scalar(self.element));
        let scalar = Self { value, ..self };
        if self.writer.has_lanes() {
            self.apply(Op::Splat, &[scalar], self.element)
        } else {
            scalar
        }
    }

    /// `self * factor + addend`, rounded once.
    pub fn mul_add(self, factor: impl Operand<'a>, addend: impl Operand<'a>) -> Self {
        self.apply(Op::Fma, &[self, factor.beside(self), addend.beside(self)], self.element)
    }

    /// By Horner's rule, with the lowest coefficient first.
    pub fn polynomial<N: Into<Number> + Copy>(self, coefficients: &[N]) -> Self {
        let (&highest, lower) = coefficients.split_last().expect("a polynomial has a term");
        let mut sum = self.constant(highest);
        for &coefficient in lower.iter().rev() {
            sum = sum.mul_add(self, coefficient);
        }
        sum
    }

    pub fn ldexp(self, exponent: Self) -> Self {
        self.apply(Op::Ldexp, &[self, exponent], self.element)
    }

    pub fn abs(self) -> Self {
        self.apply(Op::Map(Elementwise::Abs), &[self], self.element)
    }

    pub fn at_least(self, bound: impl Operand<'a>) -> Self {
        self.binary(Elementwise::Max, bound)
    }

    pub fn at_most(self, bound: f64) -> Self {
        self.binary(Elementwise::Min, bound)
    }

    /// A number without a sign, given that of another.
    pub fn with_sign_of(self, other: Self) -> Self {
        let sign = other.to_bits() & (1_u64 << (self.element.bits() - 1));
        (self.to_bits() | sign).bitcast(self.element)
    }

    pub fn is_less(self, other: impl Operand<'a>) -> Self {
        self.binary(Elementwise::Lt, other)
    }

    pub fn is_greater(self, other: impl Operand<'a>) -> Self {
        other.beside(self).is_less(self)
    }

    pub fn is_equal(self, other: impl Operand<'a>) -> Self {
        self.binary(Elementwise::Eq, other)
    }

    /// Of a boolean.
    pub fn select(self, if_true: Self, if_false: impl Operand<'a>) -> Self {
        self.apply(Op::Select, &[self, if_true, if_false.beside(if_true)], if_true.element)
    }

    pub fn cast(self, to: ElementType) -> Self {
        self.apply(Op::Cast { to }, &[self], to)
    }

    pub fn bitcast(self, to: ElementType) -> Self {
        self.apply(Op::Bitcast { to }, &[self], to)
    }

    /// The bits of a float, as an unsigned integer.
    pub fn to_bits(self) -> Self {
        self.bitcast(if self.element == ElementType::F32 {
            ElementType::U32
        } else {
            ElementType::U64
        })
    }

    fn binary(self, function: Elementwise, other: impl Operand<'a>) -> Self {
        let element = if function.is_comparison() { ElementType::Bool } else { self.element };
        self.apply(Op::Map(function), &[self, other.beside(self)], element)
    }

    fn apply(self, op: Op, operands: &[Self], element: ElementType) -> Self {
        let operands: Vec<_> = operands.iter().map(|operand| operand.value).collect();
        let ty =
            if self.writer.has_lanes() { Type::Vector(element) } else { Type::scalar(element) };
        Self { value: self.writer.insert(op, &operands, ty), element, ..self }
    }
}

impl ops::Neg for Expr<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.apply(Op::Map(Elementwise::Neg), &[self], self.element)
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $function:ident,)*) => {$(
        impl<'a, T: Operand<'a>> ops::$operator<T> for Expr<'a> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(Elementwise::$function, other)
            }
        }
    )*};
}

operators! {
    Add add Add,
    Sub sub Sub,
    Mul mul Mul,
    Div div Div,
    BitAnd bitand And,
    BitOr bitor Or,
    Shl shl Shl,
    Shr shr Shr,
}
