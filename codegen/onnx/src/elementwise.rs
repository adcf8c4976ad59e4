//! Elementwise ops. A narrow integer is computed in its carrier, and wrapped afterwards.

use std::f64::consts::FRAC_2_SQRT_PI;

use tenon_ir::ElementType::{self, Bool, F32, F64, I32, U64};
use tenon_ir::Elementwise::{self, *};
use tenon_ir::{Op, OpId, TensorType};

use crate::graph::{Name, int, string};
use crate::sign_bits::UNREADABLE;
use crate::types::carrier;
use crate::{Exporter, Result, refuse};

impl Exporter<'_> {
    pub(crate) fn elementwise(&self, id: OpId, operands: &[Name]) -> Result<Name> {
        let g = &self.g;
        let element = self.element(id, operands.len() - 1)?;
        match (self.func.op(id), operands) {
            (&Op::Map(function), [a, ..]) => {
                self.map(function, element, a, &operands[operands.len() - 1])
            }
            (Op::Select, [condition, a, b]) if element == Bool => {
                Ok(g.cast(&g.node("Where", &[condition, &g.cast(a, I32), &g.cast(b, I32)]), Bool))
            }
            (Op::Select, [condition, a, b]) => Ok(g.node("Where", &[condition, a, b])),
            (&Op::Bitcast { to }, _) if element.is_float() || to.is_float() => refuse(UNREADABLE),
            (&Op::Cast { to }, [x]) if element.is_float() && to.is_integer() => {
                self.saturated(x, element, to)
            }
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
        Ok(if wide == element || element == U64 {
            x.clone()
        } else {
            self.g.cast(&self.g.cast(x, element), wide)
        })
    }

    /// A cast of a float that saturates, and gives 0 for NaN. ONNX's own leaves both open.
    fn saturated(&self, x: &Name, from: ElementType, to: ElementType) -> Result<Name> {
        let g = &self.g;
        let float = carrier(from)?;
        let wide = carrier(to)?;
        let (least, most) = to.integer_range().expect("the target is an integer type");
        let is_low = g.node("LessOrEqual", &[x, &g.scalar(float, least)]);
        let is_high = g.node("GreaterOrEqual", &[x, &g.scalar(float, most)]);
        let number = g.node("Where", &[&g.node("Equal", &[x, x]), x, &g.scalar(float, 0)]);
        let whole =
            if to == U64 { g.cast(&g.cast(&number, U64), wide) } else { g.cast(&number, wide) };
        let raised = g.node("Where", &[&is_low, &g.scalar(wide, least), &whole]);
        Ok(g.node("Where", &[&is_high, &g.scalar(wide, most), &raised]))
    }

    /// A unary function takes `a`.
    fn map(&self, function: Elementwise, element: ElementType, a: &Name, b: &Name) -> Result<Name> {
        let g = &self.g;
        let wide = carrier(element)?;
        let apply = |operator: &str| g.node(operator, &[a, b][..function.arity()]);
        let result = match function {
            Eq => return Ok(apply("Equal")),
            Ne => return Ok(g.node("Not", &[&apply("Equal")])),
            Pow if element == U64 => return refuse("pow of ui64"),
            Abs if element == U64 => a.clone(),
            Lt | Le if element == U64 => {
                // Flipping the top bit turns the unsigned order into the signed one.
                let flipped = |x: &Name| g.node("BitwiseXor", &[x, &g.index(i64::MIN)]);
                return self.map(function, wide, &flipped(a), &flipped(b));
            }
            Lt | Le if element == Bool => {
                return self.map(function, I32, &g.cast(a, I32), &g.cast(b, I32));
            }
            Lt => return Ok(apply("Less")),
            Le => return Ok(apply("LessOrEqual")),
            Min | And if element == Bool => apply("And"),
            Max | Or if element == Bool => apply("Or"),
            Not | Xor if element == Bool => apply(&capitalized(function)),
            Not | And | Or | Xor => apply(&format!("Bitwise{}", capitalized(function))),
            Min if element.is_integer() => g.node("Where", &[&self.map(Lt, element, a, b)?, a, b]),
            Max if element.is_integer() => g.node("Where", &[&self.map(Lt, element, a, b)?, b, a]),
            Pow if element.is_integer() => self.integer_power(wide, a, b)?,
            Div if element.is_integer() => self.quotient(element, a, b)?,
            Rem if element.is_integer() => {
                g.node("Sub", &[a, &g.node("Mul", &[&self.quotient(element, a, b)?, b])])
            }
            Rem => g.with("Mod", &[a, b], vec![int("fmod", 1)]),
            Shl | Shr if function == Shl || !element.is_signed() => {
                self.shifted(function, wide, a, b)
            }
            Neg | Abs | Sqrt | Floor | Ceil | Round | Exp | Log | Tanh | Sin | Cos => {
                apply(&capitalized(function))
            }
            Add | Sub | Mul | Div | Min | Max | Pow => apply(&capitalized(function)),
            Erf | Tan | Asin | Acos | Atan | Sinh | Cosh | Asinh | Acosh | Atanh
                if element == F32 =>
            {
                apply(&capitalized(function))
            }
            // ONNX Runtime's own Sigmoid is 0 from -18 down.
            Sigmoid => {
                let one = g.scalar(wide, 1);
                g.node(
                    "Div",
                    &[&one, &g.node("Add", &[&one, &g.node("Exp", &[&g.node("Neg", &[a])])])],
                )
            }
            Erfc if element == F32 => self.erfc(a),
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

    /// Of integers. Dividing the least one by -1 must wrap, and would end a runtime's process
    /// instead.
    fn quotient(&self, element: ElementType, dividend: &Name, divisor: &Name) -> Result<Name> {
        let g = &self.g;
        let wide = carrier(element)?;
        if element == U64 {
            return Ok(
                g.cast(&g.node("Div", &[&g.cast(dividend, U64), &g.cast(divisor, U64)]), wide)
            );
        }
        let negates = g.node("Equal", &[divisor, &g.scalar(wide, -1)]);
        let safe_divisor = g.node("Where", &[&negates, &g.scalar(wide, 1), divisor]);
        Ok(g.node(
            "Where",
            &[&negates, &g.node("Neg", &[dividend]), &g.node("Div", &[dividend, &safe_divisor])],
        ))
    }

    /// By repeated squaring. Runtimes take powers of integers in `f64`, which loses low bits and
    /// does not wrap.
    fn integer_power(&self, wide: ElementType, base: &Name, exponent: &Name) -> Result<Name> {
        let g = &self.g;
        let [zero, one, two] = [0, 1, 2].map(|value| g.scalar(wide, value));
        // The arguments are the iteration, its condition, the product so far, the square, and the
        // bits that are left.
        let take_bit = |args: &[Name]| {
            let [.., product, square, bits] = args else {
                unreachable!("the loop carries three values")
            };
            let higher_bits = g.node("Div", &[bits, &two]);
            let is_even = g.node("Equal", &[&g.node("Mul", &[&higher_bits, &two]), bits]);
            let product = g.node("Where", &[&is_even, product, &g.node("Mul", &[product, square])]);
            let is_done = g.none_of(&g.cast(&higher_bits, Bool));
            Ok(vec![
                g.node("Not", &[&is_done]),
                product,
                g.node("Mul", &[square, square]),
                higher_bits,
            ])
        };
        let initial =
            [g.node("Expand", &[&one, &g.node("Shape", &[base])]), base.clone(), exponent.clone()];
        let types = vec![TensorType::unranked(wide).into(); initial.len()];
        let power =
            g.repeat([&Name::new(), &g.scalar(Bool, true)], &initial, &types, &take_bit)?.remove(0);
        // That was the power of the exponent's magnitude, which is its own reciprocal only for a
        // base of 1 or -1.
        let is_unit = g.node("Equal", &[&g.node("Abs", &[base]), &one]);
        let vanishes =
            g.node("And", &[&g.node("Less", &[exponent, &zero]), &g.node("Not", &[&is_unit])]);
        Ok(g.node("Where", &[&vanishes, &zero, &power]))
    }

    /// `erfc` of an `f32`, with a relative error below 1e-5. `1 - erf(x)` cancels as `x` grows, so
    /// the tail is the continued fraction `x exp(-x²) / √π / (x² + 1/2 - (1·2/4) / (x² + 5/2 -
    /// (3·4/4) / (x² + 9/2 - ...)))`, in `f64`.
    fn erfc(&self, x: &Name) -> Name {
        const TAIL_START: f64 = 1.0;
        /// From here on the result underflows to 0. Stopping here keeps an infinity out of the
        /// fraction.
        const TAIL_END: f64 = 11.0;
        /// Enough for `f32` at the start of the tail, where the fraction converges most slowly.
        const LEVELS: u32 = 20;
        let g = &self.g;
        let number = |value: f64| g.scalar(F64, value);
        let wide = g.node("Min", &[&g.cast(x, F64), &number(TAIL_END)]);
        let square = g.node("Mul", &[&wide, &wide]);
        let partial_denominator =
            |level: f64| g.node("Add", &[&square, &number(2.0 * level + 0.5)]);
        let mut fraction = partial_denominator(LEVELS.into());
        for level in (1..=LEVELS).rev().map(f64::from) {
            let quotient = g.node("Div", &[&number(level * (level - 0.5)), &fraction]);
            fraction = g.node("Sub", &[&partial_denominator(level - 1.0), &quotient]);
        }
        let decay = g.node("Exp", &[&g.node("Neg", &[&square])]);
        let numerator =
            g.node("Mul", &[&g.node("Mul", &[&wide, &number(FRAC_2_SQRT_PI / 2.0)]), &decay]);
        let tail = g.cast(&g.node("Div", &[&numerator, &fraction]), F32);
        let head = g.node("Sub", &[&g.scalar(F32, 1), &g.node("Erf", &[x])]);
        g.node("Where", &[&g.node("Greater", &[x, &g.scalar(F32, TAIL_START)]), &tail, &head])
    }

    /// The logarithm of the rounded sum, less the error of that rounding.
    fn log1p(&self, x: &Name, element: ElementType) -> Name {
        let g = &self.g;
        let one = self.g.scalar(element, 1);
        let sum = g.node("Add", &[x, &one]);
        let error = g.node("Div", &[&g.node("Sub", &[&g.node("Sub", &[&sum, &one]), x]), &sum]);
        let error =
            g.node("Where", &[&g.node("Equal", &[&error, &error]), &error, &g.scalar(element, 0)]);
        g.node("Sub", &[&g.node("Log", &[&sum]), &error])
    }

    fn shifted(&self, function: Elementwise, wide: ElementType, x: &Name, count: &Name) -> Name {
        let g = &self.g;
        let long = self.g.cast(count, ElementType::I64);
        let direction = string("direction", if function == Shl { "LEFT" } else { "RIGHT" });
        let shifted = g.cast(
            &g.with("BitShift", &[&g.cast(x, U64), &g.cast(count, U64)], vec![direction]),
            wide,
        );
        let is_in_range = g.node("Equal", &[&g.node("BitwiseAnd", &[&long, &g.index(63)]), &long]);
        g.node("Where", &[&is_in_range, &shifted, &g.scalar(wide, 0)])
    }
}

/// The ONNX operator of a function whose name is the same but for its capital.
fn capitalized(function: Elementwise) -> String {
    let (initial, rest) = function.mnemonic().split_at(1);
    initial.to_uppercase() + rest
}
