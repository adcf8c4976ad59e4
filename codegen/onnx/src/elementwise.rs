//! Elementwise ops. A narrow integer is computed in its carrier, and wrapped afterwards.

use tenon_ir::ElementType::{self, Bool, F32, I32, U64};
use tenon_ir::Elementwise::{self, *};
use tenon_ir::{Op, OpId};

use crate::graph::{Name, int, string};
use crate::types::carrier;
use crate::{Exporter, Result, refuse};

impl Exporter<'_> {
    pub(crate) fn elementwise(&self, id: OpId, operands: &[Name]) -> Result<Name> {
        let (g, element) = (&self.g, self.element(id, operands.len() - 1)?);
        match (self.func.op(id), operands) {
            (&Op::Map(function), [a, ..]) => self.map(function, element, a, &operands[operands.len() - 1]),
            (Op::Select, [condition, a, b]) if element == Bool => {
                Ok(g.cast(&g.node("Where", &[condition, &g.cast(a, I32), &g.cast(b, I32)]), Bool))
            }
            (Op::Select, [condition, a, b]) => Ok(g.node("Where", &[condition, a, b])),
            (&Op::Bitcast { to }, _) if element.is_float() || to.is_float() => refuse("reading a float's bits"),
            (&Op::Cast { to }, [x]) if element.is_float() && to.is_integer() => self.saturated(x, element, to),
            (&Op::Cast { to } | &Op::Bitcast { to }, [x]) => {
                let exact = if element == U64 { g.cast(x, U64) } else { x.clone() };
                Ok(g.cast_if_other(&g.cast(&exact, to), to, carrier(to)?))
            }
            (op, _) => refuse(op.name()),
        }
    }

    /// Brings a result that was computed in a carrier back into its type's range.
    pub(crate) fn wrapped(&self, x: &Name, element: ElementType) -> Result<Name> {
        let wide = carrier(element)?;
        Ok(if wide == element || element == U64 { x.clone() } else { self.g.cast(&self.g.cast(x, element), wide) })
    }

    /// A cast of a float that saturates, and gives 0 for NaN. ONNX's own leaves both open.
    fn saturated(&self, x: &Name, from: ElementType, to: ElementType) -> Result<Name> {
        let (g, float, wide) = (&self.g, carrier(from)?, carrier(to)?);
        let (least, most) = to.integer_range().unwrap_or_default();
        let is_low = g.node("LessOrEqual", &[x, &g.scalar(float, least)]);
        let is_high = g.node("GreaterOrEqual", &[x, &g.scalar(float, most)]);
        let number = g.node("Where", &[&g.node("Equal", &[x, x]), x, &g.scalar(float, 0)]);
        let whole = if to == U64 { g.cast(&g.cast(&number, U64), wide) } else { g.cast(&number, wide) };
        let raised = g.node("Where", &[&is_low, &g.scalar(wide, least), &whole]);
        Ok(g.node("Where", &[&is_high, &g.scalar(wide, most), &raised]))
    }

    /// A unary function takes `a`.
    fn map(&self, function: Elementwise, element: ElementType, a: &Name, b: &Name) -> Result<Name> {
        let (g, wide) = (&self.g, carrier(element)?);
        let apply = |operator: &str| g.node(operator, &[a, b][..function.arity()]);
        let result = match function {
            Eq => return Ok(apply("Equal")),
            Ne => return Ok(g.node("Not", &[&apply("Equal")])),
            Lt | Le | Min | Max | Div | Rem | Abs | Pow if element == U64 => {
                return refuse(format!("{} of ui64", function.mnemonic()));
            }
            Lt | Le if element == Bool => return self.map(function, I32, &g.cast(a, I32), &g.cast(b, I32)),
            Lt => return Ok(apply("Less")),
            Le => return Ok(apply("LessOrEqual")),
            Min | And if element == Bool => apply("And"),
            Max | Or if element == Bool => apply("Or"),
            Not | Xor if element == Bool => apply(&capitalized(function)),
            Not | And | Or | Xor => apply(&format!("Bitwise{}", capitalized(function))),
            Min if element.is_integer() => g.node("Where", &[&apply("Less"), a, b]),
            Max if element.is_integer() => g.node("Where", &[&apply("Less"), b, a]),
            Rem if element.is_integer() => g.node("Sub", &[a, &g.node("Mul", &[&apply("Div"), b])]),
            Rem => g.with("Mod", &[a, b], vec![int("fmod", 1)]),
            Shl | Shr if function == Shl || !element.is_signed() => self.shifted(function, wide, a, b),
            Neg | Abs | Sqrt | Floor | Ceil | Round | Exp | Log | Tanh | Sigmoid | Sin | Cos => {
                apply(&capitalized(function))
            }
            Add | Sub | Mul | Div | Min | Max | Pow => apply(&capitalized(function)),
            Erf | Tan | Asin | Acos | Atan | Sinh | Cosh | Asinh | Acosh | Atanh if element == F32 => {
                apply(&capitalized(function))
            }
            Erfc if element == F32 => g.node("Sub", &[&g.scalar(F32, 1), &apply("Erf")]),
            // Unlike `exp(x) - 1`, this keeps its precision near zero.
            Expm1 => {
                let half = g.node("Tanh", &[&g.node("Mul", &[a, &g.scalar(wide, 0.5)])]);
                g.node("Mul", &[&half, &g.node("Add", &[&apply("Exp"), &g.scalar(wide, 1)])])
            }
            Log1p => self.log1p(a, wide),
            _ => return refuse(format!("{} of {element}", function.mnemonic())),
        };
        self.wrapped(&result, element)
    }

    /// The logarithm of the rounded sum, less the error of that rounding.
    fn log1p(&self, x: &Name, element: ElementType) -> Name {
        let (g, one) = (&self.g, self.g.scalar(element, 1));
        let sum = g.node("Add", &[x, &one]);
        let error = g.node("Div", &[&g.node("Sub", &[&g.node("Sub", &[&sum, &one]), x]), &sum]);
        let error = g.node("Where", &[&g.node("Equal", &[&error, &error]), &error, &g.scalar(element, 0)]);
        g.node("Sub", &[&g.node("Log", &[&sum]), &error])
    }

    fn shifted(&self, function: Elementwise, wide: ElementType, x: &Name, count: &Name) -> Name {
        let (g, long) = (&self.g, self.g.cast(count, ElementType::I64));
        let direction = string("direction", if function == Shl { "LEFT" } else { "RIGHT" });
        let shifted = g.cast(&g.with("BitShift", &[&g.cast(x, U64), &g.cast(count, U64)], vec![direction]), wide);
        let is_in_range = g.node("Equal", &[&g.node("BitwiseAnd", &[&long, &g.index(63)]), &long]);
        g.node("Where", &[&is_in_range, &shifted, &g.scalar(wide, 0)])
    }
}

/// The ONNX operator of a function whose name is the same but for its capital.
fn capitalized(function: Elementwise) -> String {
    let (initial, rest) = function.mnemonic().split_at(1);
    initial.to_uppercase() + rest
}
