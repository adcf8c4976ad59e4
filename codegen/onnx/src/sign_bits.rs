//! Bit operations that only read and set the signs of floats, as a maximum that tells -0 from +0
//! does.
//!
//! ONNX cannot read a float's bits, but arithmetic can find its sign and flip it. So the bits of a
//! float get no name in the model. They are followed as a [`FloatBits`] until they become a float
//! again, and any other use is refused.

use tenon_ir::{ElementType, Elementwise, Number, Op, OpId, Value};

use crate::graph::Name;
use crate::types::carrier;
use crate::{Exporter, Result, refuse};

pub(crate) const UNREADABLE: &str = "reading a float's bits";

#[derive(Clone)]
pub(crate) struct FloatBits {
    /// A mask of the elements whose top bit is set.
    sign: Name,
    rest: Rest,
}

/// What is known of all bits but the top one.
#[derive(Clone)]
enum Rest {
    /// They are those of this tensor of floats.
    Of(Name, ElementType),
    Zeros,
    Ones,
    Unknown,
}

impl Exporter<'_> {
    /// Whether an op makes or reads the bits of a float.
    pub(crate) fn touches_float_bits(&self, id: OpId) -> bool {
        let operands = self.func.operands(id);
        let is_float =
            |value: Value| self.func.ty(value).element().is_some_and(ElementType::is_float);
        let reveals_bits = matches!(self.func.op(id), Op::Bitcast { to } if !to.is_float())
            && is_float(operands[0]);
        reveals_bits
            || operands.iter().any(|operand| self.float_bits.borrow().contains_key(operand))
    }

    pub(crate) fn follow_float_bits(&self, id: OpId) -> Result<()> {
        let g = &self.g;
        let bits = match (self.func.op(id), self.func.operands(id)) {
            (&Op::Bitcast { to }, &[bits]) if to.is_float() => {
                self.bind(self.func.results(id), &[self.rebuilt_float(&self.bits_of(bits)?, to)?]);
                return Ok(());
            }
            (Op::Bitcast { .. }, &[x]) if self.element(id, 0)?.is_float() => {
                let element = self.element(id, 0)?;
                let x = self.lookup(&[x])?.remove(0);
                FloatBits { sign: self.float_sign(&x, element)?, rest: Rest::Of(x, element) }
            }
            (&Op::Map(function @ (Elementwise::And | Elementwise::Or)), &[a, b]) => {
                let a = self.bits_of(a)?;
                let b = self.bits_of(b)?;
                let operator = if function == Elementwise::And { "And" } else { "Or" };
                FloatBits {
                    sign: g.node(operator, &[&a.sign, &b.sign]),
                    rest: a.rest.combined(function, b.rest),
                }
            }
            (
                Op::Reduce { combine: combine @ (Elementwise::And | Elementwise::Or), axes },
                &[x],
            ) => {
                let sign =
                    self.reduce(&self.bits_of(x)?.sign, ElementType::Bool, *combine, axes)?;
                FloatBits { sign, rest: Rest::Unknown }
            }
            (
                Op::Reshape | Op::Broadcast | Op::Transpose { .. } | Op::Slice { .. },
                &[x, ref settings @ ..],
            ) => {
                let settings = self.lookup(settings)?;
                let viewed = |x: Name| self.view(id, &[vec![x], settings.clone()].concat());
                let FloatBits { sign, rest } = self.bits_of(x)?;
                let rest = match rest {
                    Rest::Of(floats, element) => Rest::Of(viewed(floats)?, element),
                    uniform => uniform,
                };
                FloatBits { sign: viewed(sign)?, rest }
            }
            _ => return refuse(UNREADABLE),
        };
        self.float_bits.borrow_mut().insert(self.func.results(id)[0], bits);
        Ok(())
    }

    /// The bits of a float, or those of an ordinary integer that meets them.
    fn bits_of(&self, value: Value) -> Result<FloatBits> {
        if let Some(bits) = self.float_bits.borrow().get(&value) {
            return Ok(bits.clone());
        }
        let g = &self.g;
        let element = self.func.ty(value).element().expect("bit operations take tensors");
        let wide = carrier(element)?;
        let x = self.lookup(&[value])?.remove(0);
        let top_bit = 1i128 << (element.bits() - 1);
        let sign = if element.is_signed() || element == ElementType::U64 {
            g.node("Less", &[&x, &g.scalar(wide, 0)])
        } else {
            g.node("GreaterOrEqual", &[&x, &g.scalar(wide, top_bit)])
        };
        let rest = match self.func.uniform_constant(value) {
            Some(Number::Int(mask)) if mask & (top_bit - 1) == 0 => Rest::Zeros,
            Some(Number::Int(mask)) if !mask & (top_bit - 1) == 0 => Rest::Ones,
            _ => Rest::Unknown,
        };
        Ok(FloatBits { sign, rest })
    }

    /// Whether each float is negative or -0, which its reciprocal tells.
    fn float_sign(&self, x: &Name, element: ElementType) -> Result<Name> {
        let g = &self.g;
        let wide = carrier(element)?;
        let reciprocal = g.node("Div", &[&g.scalar(wide, 1), x]);
        Ok(g.node("Less", &[&g.node("Add", &[x, &reciprocal]), &g.scalar(wide, 0)]))
    }

    fn rebuilt_float(&self, bits: &FloatBits, to: ElementType) -> Result<Name> {
        let g = &self.g;
        let wide = carrier(to)?;
        let x = match &bits.rest {
            Rest::Of(x, element) if *element == to => x,
            _ => return refuse(UNREADABLE),
        };
        let flips = g.node("Xor", &[&bits.sign, &self.float_sign(x, to)?]);
        Ok(g.node(
            "Mul",
            &[x, &g.node("Where", &[&flips, &g.scalar(wide, -1), &g.scalar(wide, 1)])],
        ))
    }
}

impl Rest {
    /// By `And` or `Or`.
    fn combined(self, function: Elementwise, other: Self) -> Self {
        use Elementwise::{And, Or};
        match (function, self, other) {
            (And, Self::Zeros, _) | (And, _, Self::Zeros) => Self::Zeros,
            (Or, Self::Ones, _) | (Or, _, Self::Ones) => Self::Ones,
            (And, Self::Ones, kept) | (And, kept, Self::Ones) => kept,
            (Or, Self::Zeros, kept) | (Or, kept, Self::Zeros) => kept,
            _ => Self::Unknown,
        }
    }
}
