//! The elementwise functions on scalars. None of them traps, given that an integer divisor is not
//! zero.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{InstBuilder, Value, types};
use tenon_ir::{ElementType, Elementwise, Number, Numerics};
use tenon_runtime::exec::routines;
use tenon_runtime::math::{self, Binary, Unary};

use super::{Builder, Pure, Word, scalar_type};

impl Builder {
    pub(super) fn map_scalar(
        &mut self,
        function: Elementwise,
        element: ElementType,
        words: &[Word],
    ) -> Word {
        use Elementwise::*;
        match (function, words) {
            (Add, &[a, b]) if element == ElementType::I64 => return self.add_scaled(a, b, 1),
            (Sub, &[a, b]) if element == ElementType::I64 => return self.add_scaled(a, b, -1),
            (Mul, &[a, b]) if element == ElementType::I64 => return self.multiply(a, b),
            (_, &[Word::Known(a), Word::Known(b)]) if element == ElementType::I64 => {
                if let Some(folded) = fold_indices(function, a, b) {
                    return Word::Known(folded);
                }
            }
            _ => {}
        }
        let known = |word: Word| word.known().map(|bits| element.decode(bits as u64));
        let first = words[0];
        let last = words[words.len() - 1];
        let swaps = function.is_commutative() && known(first).is_some() && self.may_swap(element);
        let (first, last) = if swaps { (last, first) } else { (first, last) };
        let a = self.hold(first, element);
        let b = if words.len() == 1 { a } else { self.hold(last, element) };
        let value = match function {
            _ if function.is_routine(element) => self.call_on_scalars(function, element, a, b),
            Min | Max if element.is_float() => self.extreme(function, a, b, is_number(known(last))),
            Div | Rem if element.is_integer() => self.divide(function, element, a, b, known(last)),
            Shl | Shr => self.shift(function, element, a, b, last.known()),
            Not if element == ElementType::Bool => self.ins().bxor_imm_u(a, 1),
            _ => self.instruction(function, element, a, b),
        };
        value.into()
    }

    /// Whether the operands of a commutative function may trade places. Their order picks among
    /// zeros and among NaNs, and strict numerics must give an element the same bits whether it
    /// falls in a vector or in the scalar tail.
    pub(super) fn may_swap(&self, element: ElementType) -> bool {
        !element.is_float() || self.numerics == Numerics::Default
    }

    /// A function that is one instruction, on scalars as on vectors. One of a single operand
    /// ignores `b`.
    pub(super) fn instruction(
        &mut self,
        function: Elementwise,
        element: ElementType,
        a: Value,
        b: Value,
    ) -> Value {
        use Elementwise::*;
        if matches!(function, Floor | Ceil | Round) && self.target.lacks_sse41 {
            return self.round_by_addition(function, a);
        }
        let is_float = element.is_float();
        let is_signed = element.is_signed();
        let ins = self.ins();
        match function {
            Neg if is_float => ins.fneg(a),
            Abs if is_float => ins.fabs(a),
            Add if is_float => ins.fadd(a, b),
            Sub if is_float => ins.fsub(a, b),
            Mul | MulContract if is_float => ins.fmul(a, b),
            Div if is_float => ins.fdiv(a, b),
            Eq if is_float => ins.fcmp(FloatCC::Equal, a, b),
            Ne if is_float => ins.fcmp(FloatCC::NotEqual, a, b),
            Lt if is_float => ins.fcmp(FloatCC::LessThan, a, b),
            Le if is_float => ins.fcmp(FloatCC::LessThanOrEqual, a, b),
            Sqrt => ins.sqrt(a),
            Floor => ins.floor(a),
            Ceil => ins.ceil(a),
            Round => ins.nearest(a),
            Abs if is_signed => ins.iabs(a),
            Min if is_signed => ins.smin(a, b),
            Max if is_signed => ins.smax(a, b),
            Lt if is_signed => ins.icmp(IntCC::SignedLessThan, a, b),
            Le if is_signed => ins.icmp(IntCC::SignedLessThanOrEqual, a, b),
            Shr if is_signed => ins.sshr(a, b),
            Neg => ins.ineg(a),
            Abs => a,
            Not => ins.bnot(a),
            Add => ins.iadd(a, b),
            Sub => ins.isub(a, b),
            Mul => ins.imul(a, b),
            Min => ins.umin(a, b),
            Max => ins.umax(a, b),
            And => ins.band(a, b),
            Or => ins.bor(a, b),
            Xor => ins.bxor(a, b),
            Shl => ins.ishl(a, b),
            Shr => ins.ushr(a, b),
            Eq => ins.icmp(IntCC::Equal, a, b),
            Ne => ins.icmp(IntCC::NotEqual, a, b),
            Lt => ins.icmp(IntCC::UnsignedLessThan, a, b),
            Le => ins.icmp(IntCC::UnsignedLessThanOrEqual, a, b),
            _ => unreachable!("{function:?} of {element} is more than an instruction"),
        }
    }

    /// The float minimum or maximum, of scalars or of vectors.
    ///
    /// x86 has an instruction that gives `a` if either operand is NaN, so only a `b` that may be
    /// NaN costs more.
    pub(super) fn extreme(
        &mut self,
        function: Elementwise,
        a: Value,
        b: Value,
        b_is_number: bool,
    ) -> Value {
        let ty = self.type_of(a);
        let is_max = function == Elementwise::Max;
        if !self.target.is_x86 {
            return if is_max { self.ins().fmax(a, b) } else { self.ins().fmin(a, b) };
        }
        let (less, greater) = if is_max { (a, b) } else { (b, a) };
        let takes_b = self.ins().fcmp(FloatCC::LessThan, less, greater);
        let extreme = if ty.is_vector() {
            let mask = self.bitcast(takes_b, ty);
            self.ins().bitselect(mask, b, a)
        } else {
            self.ins().select(takes_b, b, a)
        };
        if b_is_number {
            return extreme;
        }
        if !ty.is_vector() {
            let is_nan = self.ins().fcmp(FloatCC::Unordered, b, b);
            return self.ins().select(is_nan, b, extreme);
        }
        let is_nan = self.pure(Pure::IsNan(b));
        let mask = self.bitcast(is_nan, ty);
        if self.numerics == Numerics::Default {
            // All ones are a NaN, if not the one that the scalar form gives.
            return self.ins().bor(extreme, mask);
        }
        self.ins().bitselect(mask, b, extreme)
    }

    /// An integer at another width, with its sign if `is_signed`.
    pub(super) fn resize(&mut self, value: Value, to: types::Type, is_signed: bool) -> Value {
        match self.type_of(value).bits().cmp(&to.bits()) {
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.ins().ireduce(to, value),
            std::cmp::Ordering::Less if is_signed => self.ins().sextend(to, value),
            std::cmp::Ordering::Less => self.ins().uextend(to, value),
        }
    }

    fn shift(
        &mut self,
        function: Elementwise,
        element: ElementType,
        a: Value,
        count: Value,
        known: Option<i64>,
    ) -> Value {
        let ty = scalar_type(element);
        let last = i64::from(element.bits()) - 1;
        if known.is_some_and(|count| (0..=last).contains(&count)) {
            return self.instruction(function, element, a, count);
        }
        let fills_with_sign = function == Elementwise::Shr && element.is_signed();
        let emptied =
            if fills_with_sign { self.ins().sshr_imm_u(a, last) } else { self.ins().iconst(ty, 0) };
        let shifted = self.instruction(function, element, a, count);
        let is_too_far = self.ins().icmp_imm_u(IntCC::UnsignedGreaterThan, count, last);
        self.ins().select(is_too_far, emptied, shifted)
    }

    fn divide(
        &mut self,
        function: Elementwise,
        element: ElementType,
        a: Value,
        b: Value,
        known_b: Option<Number>,
    ) -> Value {
        let ty = scalar_type(element);
        let is_rem = function == Elementwise::Rem;
        if let Some(divisor @ 2..) =
            known_b.and_then(Number::to_i64).filter(|_| element != ElementType::U64)
        {
            let dividend = self.resize(a, types::I64, element.is_signed());
            let mut result = self.divide_by(dividend, divisor);
            if is_rem {
                let whole = self.multiply_by(result, divisor);
                result = self.ins().isub(dividend, whole);
            }
            return self.resize(result, ty, false);
        }
        match (is_rem, element.is_signed()) {
            (true, true) => self.ins().srem(a, b),
            (true, false) => self.ins().urem(a, b),
            (false, false) => self.ins().udiv(a, b),
            (false, true) => {
                // The least value over -1 would trap.
                let negates = self.ins().icmp_imm_s(IntCC::Equal, b, -1);
                let one = self.ins().iconst(ty, 1);
                let divisor = self.ins().select(negates, one, b);
                let quotient = self.ins().sdiv(a, divisor);
                let negated = self.ins().ineg(a);
                self.ins().select(negates, negated, quotient)
            }
        }
    }

    /// Truncating division of an `i64` by a constant above 1, as a shift or a multiplication by the
    /// reciprocal.
    fn divide_by(&mut self, dividend: Value, divisor: i64) -> Value {
        let sign = self.ins().sshr_imm_u(dividend, 63);
        if divisor.count_ones() == 1 {
            let rounding = self.ins().ushr_imm_u(sign, i64::from(64 - divisor.ilog2()));
            let rounded = self.ins().iadd(dividend, rounding);
            return self.ins().sshr_imm_u(rounded, i64::from(divisor.ilog2()));
        }
        let shift = (divisor - 1).ilog2();
        let reciprocal =
            self.ins().iconst(types::I64, ((1u128 << (64 + shift)) / divisor as u128 + 1) as i64);
        // The reciprocal's top bit reads as a sign, which adding the dividend makes up for.
        let high = self.ins().smulhi(dividend, reciprocal);
        let scaled = self.ins().iadd(high, dividend);
        let floor = self.ins().sshr_imm_u(scaled, i64::from(shift));
        self.ins().isub(floor, sign)
    }

    fn call_on_scalars(
        &mut self,
        function: Elementwise,
        element: ElementType,
        a: Value,
        b: Value,
    ) -> Value {
        let Some(routine) = block_routine(function, element) else {
            let [base, exponent] =
                [a, b].map(|value| self.resize(value, types::I64, element.is_signed()).into());
            let power = self.call(
                routines::integer_power(),
                &[base, exponent, usize::from(element.is_signed()).into()],
            );
            return self.resize(power, scalar_type(element), false);
        };
        let sources: Vec<_> =
            [a, b][..function.arity()].iter().map(|&value| self.spill(&[value])).collect();
        let words = [sources[0]]
            .into_iter()
            .chain(sources.iter().copied())
            .map(Word::Held)
            .chain([Word::Known(1)]);
        self.call_address(routine, &words.collect::<Vec<_>>());
        self.read(scalar_type(element), sources[0], 0)
    }
}

pub(super) fn is_number(known: Option<Number>) -> bool {
    known.is_some_and(|known| !known.to_f64().is_nan())
}

/// What unrolling a loop leaves to be folded.
fn fold_indices(function: Elementwise, a: i64, b: i64) -> Option<i64> {
    match function {
        Elementwise::Div => a.checked_div(b),
        Elementwise::Rem => a.checked_rem(b),
        Elementwise::Min => Some(a.min(b)),
        Elementwise::Max => Some(a.max(b)),
        Elementwise::Eq => Some((a == b).into()),
        Elementwise::Ne => Some((a != b).into()),
        Elementwise::Lt => Some((a < b).into()),
        Elementwise::Le => Some((a <= b).into()),
        _ => None,
    }
}

/// The address of the routine `(to, from.., count)` that applies a function to a block of floats.
pub(crate) fn block_routine(function: Elementwise, element: ElementType) -> Option<usize> {
    macro_rules! by_name {
        ($find:ident, $kind:ident: $($name:ident)*) => {
            match function {
                $(Elementwise::$name => math::$find($kind::$name, element).map(|routine| routine as usize),)*
                _ => None,
            }
        };
    }
    let unary = by_name!(unary, Unary: Exp Expm1 Log Log1p Tanh Sigmoid Erf Erfc Sin Cos Tan Asin Acos Atan Sinh Cosh
        Asinh Acosh Atanh Lgamma Digamma);
    unary.or(by_name!(binary, Binary: Pow Atan2 Rem))
}
