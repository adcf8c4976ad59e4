//! The elementwise functions on scalars, and the instructions that scalars and vectors share. None
//! of them traps, given that an integer divisor is not zero.

use std::cmp::Ordering;

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self, InstBuilder, Value, types};
use smallvec::SmallVec;
use tenon_ir::{ElementType, Elementwise, Number, Numerics};
use tenon_runtime::exec::routines;

use super::ClifBuilder;
use super::hoisting::Hoistable;
use super::operands::{Scalar, result_element, scalar_type};
use crate::image::Symbol;

impl ClifBuilder {
    pub(super) fn map_scalar(
        &mut self,
        function: Elementwise,
        element: ElementType,
        operands: &[Scalar],
    ) -> Scalar {
        if let Some(folded) = fold(function, element, operands) {
            return folded;
        }
        if function.is_routine(element) {
            return self.call_on_scalars(function, element, operands).into();
        }
        let &[a, b] = operands else {
            let x = self.materialize(operands[0], element);
            return self.unary_instruction(function, element, x).into();
        };
        match (function, element) {
            // Any of these may be part of an address.
            (Elementwise::Add, ElementType::I64) => self.add_scaled(a, b, 1),
            (Elementwise::Sub, ElementType::I64) => self.add_scaled(a, b, -1),
            (Elementwise::Mul, ElementType::I64) => self.multiply(a, b),
            _ => self.binary_scalar(function, element, a, b).into(),
        }
    }

    /// Whether the operands of a commutative function may trade places. Their order picks among
    /// zeros and among NaNs, and strict numerics must give an element the same bits whether it
    /// falls in a vector or in the scalar tail.
    pub(super) fn may_commute(&self, element: ElementType) -> bool {
        !element.is_float() || self.numerics == Numerics::Default
    }

    /// A function of one operand that is no routine, on a scalar or a vector register.
    pub(super) fn unary_instruction(
        &mut self,
        function: Elementwise,
        element: ElementType,
        x: Value,
    ) -> Value {
        use Elementwise::{Abs, Ceil, Floor, Neg, Not, Round, Sqrt};

        if matches!(function, Floor | Ceil | Round) && self.machine.lacks_sse41() {
            return self.round_by_addition(function, x);
        }
        let ins = self.ins();
        match function {
            Neg if element.is_float() => ins.fneg(x),
            Neg => ins.ineg(x),
            Abs if element.is_float() => ins.fabs(x),
            Abs if element.is_signed() => ins.iabs(x),
            Abs => x,
            Not if element == ElementType::Bool => ins.bxor_imm_u(x, 1),
            Not => ins.bnot(x),
            Sqrt => ins.sqrt(x),
            Floor => ins.floor(x),
            Ceil => ins.ceil(x),
            Round => ins.nearest(x),
            _ => unreachable!("{function:?} is a routine, or takes two operands"),
        }
    }

    /// A function of two operands that is one instruction, on scalar or vector registers.
    pub(super) fn binary_instruction(
        &mut self,
        function: Elementwise,
        element: ElementType,
        a: Value,
        b: Value,
    ) -> Value {
        use Elementwise::*;

        let ins = self.ins();
        if element.is_float() {
            return match function {
                Add => ins.fadd(a, b),
                Sub => ins.fsub(a, b),
                Mul | MulContract => ins.fmul(a, b),
                Div => ins.fdiv(a, b),
                Eq => ins.fcmp(FloatCC::Equal, a, b),
                Ne => ins.fcmp(FloatCC::NotEqual, a, b),
                Lt => ins.fcmp(FloatCC::LessThan, a, b),
                Le => ins.fcmp(FloatCC::LessThanOrEqual, a, b),
                _ => unreachable!("{function:?} of floats is more than one instruction"),
            };
        }
        let is_signed = element.is_signed();
        match function {
            Add => ins.iadd(a, b),
            Sub => ins.isub(a, b),
            Mul => ins.imul(a, b),
            And => ins.band(a, b),
            Or => ins.bor(a, b),
            Xor => ins.bxor(a, b),
            Shl => ins.ishl(a, b),
            Shr if is_signed => ins.sshr(a, b),
            Shr => ins.ushr(a, b),
            Min if is_signed => ins.smin(a, b),
            Min => ins.umin(a, b),
            Max if is_signed => ins.smax(a, b),
            Max => ins.umax(a, b),
            Eq => ins.icmp(IntCC::Equal, a, b),
            Ne => ins.icmp(IntCC::NotEqual, a, b),
            Lt if is_signed => ins.icmp(IntCC::SignedLessThan, a, b),
            Lt => ins.icmp(IntCC::UnsignedLessThan, a, b),
            Le if is_signed => ins.icmp(IntCC::SignedLessThanOrEqual, a, b),
            Le => ins.icmp(IntCC::UnsignedLessThanOrEqual, a, b),
            _ => unreachable!("{function:?} of integers is more than one instruction"),
        }
    }

    /// The minimum or maximum of floats, in scalar or vector registers. It is NaN if either is.
    pub(super) fn extreme(
        &mut self,
        function: Elementwise,
        a: Value,
        b: Value,
        b_may_be_nan: bool,
    ) -> Value {
        if !self.machine.is_x86() {
            let is_max = function == Elementwise::Max;
            return if is_max { self.ins().fmax(a, b) } else { self.ins().fmin(a, b) };
        }
        let extreme = self.extreme_or_first(function, a, b);
        if !b_may_be_nan {
            return extreme;
        }
        let ty = self.type_of(a);
        if !ty.is_vector() {
            let is_nan = self.ins().fcmp(FloatCC::Unordered, b, b);
            return self.ins().select(is_nan, b, extreme);
        }
        let is_nan = self.hoisted(Hoistable::IsNan(b));
        let mask = self.bitcast(is_nan, ty);
        match self.numerics {
            // All ones are a NaN, if not the one that the scalar form gives.
            Numerics::Default => self.ins().bor(extreme, mask),
            _ => self.ins().bitselect(mask, b, extreme),
        }
    }

    /// The minimum or maximum of floats, or `a` if either is NaN. On x86, Cranelift makes one
    /// instruction of this.
    pub(super) fn extreme_or_first(&mut self, function: Elementwise, a: Value, b: Value) -> Value {
        let takes_b_if_less = if function == Elementwise::Max { [a, b] } else { [b, a] };
        self.select_if_less(takes_b_if_less, b, a)
    }

    /// Picks by a comparison of floats, in scalar or vector registers.
    pub(super) fn select_if_less(
        &mut self,
        [a, b]: [Value; 2],
        if_less: Value,
        otherwise: Value,
    ) -> Value {
        let ty = self.type_of(a);
        let is_less = self.ins().fcmp(FloatCC::LessThan, a, b);
        if ty.is_vector() {
            let mask = self.bitcast(is_less, ty);
            self.ins().bitselect(mask, if_less, otherwise)
        } else {
            self.ins().select(is_less, if_less, otherwise)
        }
    }

    /// An integer at another width, extended with its sign if `is_signed`.
    pub(super) fn resize(&mut self, value: Value, to: ir::Type, is_signed: bool) -> Value {
        match self.type_of(value).bits().cmp(&to.bits()) {
            Ordering::Equal => value,
            Ordering::Greater => self.ins().ireduce(to, value),
            Ordering::Less if is_signed => self.ins().sextend(to, value),
            Ordering::Less => self.ins().uextend(to, value),
        }
    }

    fn binary_scalar(
        &mut self,
        function: Elementwise,
        element: ElementType,
        a: Scalar,
        b: Scalar,
    ) -> Value {
        // Instructions take an immediate as their second operand.
        let commutes =
            function.is_commutative() && a.as_immediate().is_some() && self.may_commute(element);
        let [a, b] = if commutes { [b, a] } else { [a, b] };
        let known_b = b.as_number(element);
        let a = self.materialize(a, element);
        let b = self.materialize(b, element);
        match function {
            Elementwise::Min | Elementwise::Max if element.is_float() => {
                let b_may_be_nan = known_b.is_none_or(|number| number.to_f64().is_nan());
                self.extreme(function, a, b, b_may_be_nan)
            }
            Elementwise::Div | Elementwise::Rem if element.is_integer() => {
                self.divide(function, element, a, b, known_b.and_then(Number::to_i64))
            }
            Elementwise::Shl | Elementwise::Shr => {
                self.shift(function, element, a, b, known_b.and_then(Number::to_i64))
            }
            _ => self.binary_instruction(function, element, a, b),
        }
    }

    /// The instruction takes its count modulo the width, where the IR shifts every bit out.
    fn shift(
        &mut self,
        function: Elementwise,
        element: ElementType,
        x: Value,
        count: Value,
        known_count: Option<i64>,
    ) -> Value {
        let last_bit = i64::from(element.bits()) - 1;
        if known_count.is_some_and(|count| (0..=last_bit).contains(&count)) {
            return self.binary_instruction(function, element, x, count);
        }
        let all_shifted_out = if function == Elementwise::Shr && element.is_signed() {
            self.ins().sshr_imm_u(x, last_bit)
        } else {
            self.ins().iconst(scalar_type(element), 0)
        };
        let shifted = self.binary_instruction(function, element, x, count);
        let is_too_far = self.ins().icmp_imm_u(IntCC::UnsignedGreaterThan, count, last_bit);
        self.ins().select(is_too_far, all_shifted_out, shifted)
    }

    /// `Div` or `Rem` of integers.
    fn divide(
        &mut self,
        function: Elementwise,
        element: ElementType,
        dividend: Value,
        divisor: Value,
        known_divisor: Option<i64>,
    ) -> Value {
        let ty = scalar_type(element);
        let wants_remainder = function == Elementwise::Rem;
        // Every type but `u64` fits an `i64`.
        if let Some(divisor @ 2..) = known_divisor
            && element != ElementType::U64
        {
            let dividend = self.resize(dividend, types::I64, element.is_signed());
            let mut result = self.divide_by_constant(dividend, divisor);
            if wants_remainder {
                let whole = self.multiply_by(result, divisor);
                result = self.ins().isub(dividend, whole);
            }
            return self.resize(result, ty, false);
        }

        match (wants_remainder, element.is_signed()) {
            (true, true) => self.ins().srem(dividend, divisor),
            (true, false) => self.ins().urem(dividend, divisor),
            (false, false) => self.ins().udiv(dividend, divisor),
            (false, true) => {
                // The least value over -1 would trap, so -1 negates instead.
                let negates = self.ins().icmp_imm_s(IntCC::Equal, divisor, -1);
                let one = self.ins().iconst(ty, 1);
                let safe_divisor = self.ins().select(negates, one, divisor);
                let quotient = self.ins().sdiv(dividend, safe_divisor);
                let negated = self.ins().ineg(dividend);
                self.ins().select(negates, negated, quotient)
            }
        }
    }

    /// Truncating division of an `i64` by a constant above 1, as a shift or a multiplication by the
    /// reciprocal. Both round down, so a negative dividend needs a correction.
    fn divide_by_constant(&mut self, dividend: Value, divisor: i64) -> Value {
        let minus_one_if_negative = self.ins().sshr_imm_u(dividend, 63);
        if divisor.count_ones() == 1 {
            let shift = i64::from(divisor.ilog2());
            let bias = self.ins().ushr_imm_u(minus_one_if_negative, 64 - shift);
            let biased = self.ins().iadd(dividend, bias);
            return self.ins().sshr_imm_u(biased, shift);
        }
        let shift = (divisor - 1).ilog2();
        let reciprocal = (1u128 << (64 + shift)) / divisor as u128 + 1;
        let reciprocal = self.ins().iconst(types::I64, reciprocal as i64);
        // The reciprocal's top bit reads as a sign, which adding the dividend makes up for.
        let high = self.ins().smulhi(dividend, reciprocal);
        let scaled = self.ins().iadd(high, dividend);
        let floor = self.ins().sshr_imm_u(scaled, i64::from(shift));
        self.ins().isub(floor, minus_one_if_negative)
    }

    fn call_on_scalars(
        &mut self,
        function: Elementwise,
        element: ElementType,
        operands: &[Scalar],
    ) -> Value {
        let ty = scalar_type(element);
        let values: SmallVec<[Value; 2]> =
            operands.iter().map(|&operand| self.materialize(operand, element)).collect();
        // The power is the one routine of integers.
        if element.is_integer() {
            let is_signed = element.is_signed();
            let base = self.resize(values[0], types::I64, is_signed);
            let exponent = self.resize(values[1], types::I64, is_signed);
            let arguments = [base.into(), exponent.into(), usize::from(is_signed).into()];
            let power = self.call_routine(routines::integer_power(), &arguments);
            return self.resize(power, ty, false);
        }

        // A routine of floats takes `(to, from.., count)`. The result overwrites the first operand.
        let sources: SmallVec<[Value; 2]> =
            values.iter().map(|&value| self.scratch_array(&[value.into()])).collect();
        let mut arguments = vec![Scalar::from(sources[0])];
        arguments.extend(sources.iter().map(|&source| Scalar::from(source)));
        arguments.push(Scalar::ONE);
        self.call(Symbol::Math(function, element), &arguments);
        self.read(ty, sources[0], 0)
    }
}

/// Folds a function of integers whose operands have become immediates, as the index of an unrolled
/// loop and the number of a lane do.
fn fold(function: Elementwise, element: ElementType, operands: &[Scalar]) -> Option<Scalar> {
    if !element.is_integer() {
        return None;
    }
    let mut integers = SmallVec::<[i128; 2]>::new();
    for operand in operands {
        let Number::Int(integer) = operand.as_number(element)? else {
            unreachable!("an integer element decodes to an integer");
        };
        integers.push(integer);
    }
    let folded = function.on_integers(element, &integers)?;
    Some(Scalar::from_number(result_element(function, element), Number::Int(folded)))
}
