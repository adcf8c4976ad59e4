//! The elementwise functions on whole vector registers.

use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::{InstBuilder, Value};
use tenon_ir::{ElementType, Elementwise};

use super::ClifBuilder;
use super::operands::{Numeric, Registers, Scalar, Storage, integer_vector_type, result_element};

impl ClifBuilder {
    /// `None` where the machine has no instruction for it.
    pub(super) fn map_packed(
        &mut self,
        function: Elementwise,
        operands: &[&Numeric],
    ) -> Option<Numeric> {
        let element = operands[0].element;
        if element == ElementType::Bool {
            return Some(self.map_masks(function, operands));
        }
        if !function.has_vector_instruction(element) {
            return None;
        }
        let result = result_element(function, element);
        let lane_bytes = element.size();
        Some(match (function, operands) {
            (Elementwise::Abs | Elementwise::Neg, &[x]) if element.is_float() => {
                self.edit_sign(function, x)
            }
            (Elementwise::Min | Elementwise::Max, &[a, b]) if element.is_float() => {
                self.extreme_packed(function, a, b)
            }
            (Elementwise::Shl | Elementwise::Shr, &[x, count]) => {
                self.shift_packed(function, x, count)?
            }
            (_, &[a, b]) => self.by_register(result, [a, b], lane_bytes, |clif, [a, b]| {
                clif.binary_instruction(function, element, a, b)
            }),
            _ => self.by_register(result, [operands[0]], lane_bytes, |clif, [x]| {
                clif.unary_instruction(function, element, x)
            }),
        })
    }

    /// A step of a float minimum or maximum in which a NaN may land in any lane. One comparison
    /// then finds the NaNs of two registers.
    pub(super) fn extreme_of_mixing_lanes(
        &mut self,
        function: Elementwise,
        partial: &Numeric,
        term: &Numeric,
    ) -> Numeric {
        let lane_bytes = partial.element.size();
        if !self.machine.is_x86() || self.register_count(lane_bytes) < 2 {
            return self.map(function, &[partial, term]);
        }
        let partials = self.registers(partial, lane_bytes);
        let terms = self.registers(term, lane_bytes);
        let mut extremes = Registers::new();
        for (&partial, &term) in partials.iter().zip(&terms) {
            extremes.push(self.extreme_or_first(function, partial, term));
        }
        for (terms, extremes) in terms.chunks(2).zip(extremes.chunks_mut(2)) {
            // All ones are a NaN.
            let is_either_nan = self.ins().fcmp(FloatCC::Unordered, terms[0], terms[1]);
            let nans = self.bitcast(is_either_nan, self.type_of(terms[0]));
            extremes[0] = self.ins().bor(extremes[0], nans);
        }
        Numeric::packed(partial.element, extremes)
    }

    pub(super) fn select_packed(
        &mut self,
        condition: &Numeric,
        if_true: &Numeric,
        if_false: &Numeric,
    ) -> Numeric {
        let element = if_true.element;
        let operands = [condition, if_true, if_false];
        let lane_bytes =
            if element == ElementType::Bool { self.mask_bytes(&operands) } else { element.size() };
        let true_is_zero = if_true.as_uniform() == Some(Scalar::ZERO);
        let false_is_zero = if_false.as_uniform() == Some(Scalar::ZERO);
        let has_blend = self.machine.is_x86() && !self.machine.lacks_sse41();
        self.by_register(element, operands, lane_bytes, |clif, [condition, if_true, if_false]| {
            let mask = clif.bitcast(condition, clif.type_of(if_true));
            if false_is_zero {
                clif.ins().band(if_true, mask)
            } else if true_is_zero {
                clif.ins().band_not(if_false, mask)
            } else if has_blend {
                clif.blend(condition, if_true, if_false)
            } else {
                clif.ins().bitselect(mask, if_true, if_false)
            }
        })
    }

    /// The blend of x86, which Cranelift picks for a `bitselect` only where it sees that the mask
    /// comes from a comparison.
    fn blend(&mut self, mask: Value, if_true: Value, if_false: Value) -> Value {
        let ty = self.type_of(if_true);
        // There is no blend of 16-bit lanes, but one of bytes does the same with a whole mask.
        let lane_bytes = match self.lane_bytes(if_true) {
            2 => 1,
            bytes => bytes,
        };
        let integers = integer_vector_type(lane_bytes);
        let mask = self.bitcast(mask, integers);
        let if_true = self.bitcast(if_true, integers);
        let if_false = self.bitcast(if_false, integers);
        let blended = self.ins().blendv(mask, if_true, if_false);
        self.bitcast(blended, ty)
    }

    /// `Abs` or `Neg` of floats. Cranelift's own would make the mask again for each register.
    fn edit_sign(&mut self, function: Elementwise, x: &Numeric) -> Numeric {
        let element = x.element;
        if function == Elementwise::Neg {
            let sign = Numeric::constant(element, -0.0);
            return self.by_register(element, [&sign, x], element.size(), |clif, [sign, x]| {
                clif.ins().bxor(sign, x)
            });
        }
        let all_but_sign = Scalar::Immediate(i64::MAX >> (i64::BITS - element.bits()));
        let mask = Numeric::uniform(element, all_but_sign);
        self.by_register(element, [&mask, x], element.size(), |clif, [mask, x]| {
            clif.ins().band(mask, x)
        })
    }

    fn extreme_packed(&mut self, function: Elementwise, a: &Numeric, b: &Numeric) -> Numeric {
        let element = a.element;
        // Only the second operand needs a test for NaN, and that of a uniform one is hoisted.
        let [a, b] = if a.is_uniform() && self.may_commute(element) { [b, a] } else { [a, b] };
        let is_constant_number = b.as_constant().is_some_and(|number| !number.to_f64().is_nan());
        let b_may_be_nan = !is_constant_number && !b.is_assumed_not_nan;
        self.by_register(element, [a, b], element.size(), |clif, [a, b]| {
            clif.extreme(function, a, b, b_may_be_nan)
        })
    }

    /// Vectors shift all lanes by one count, which they take modulo their width. So that count must
    /// be a constant in range.
    fn shift_packed(
        &mut self,
        function: Elementwise,
        x: &Numeric,
        count: &Numeric,
    ) -> Option<Numeric> {
        let element = x.element;
        let count = count.as_uniform()?.as_immediate()?;
        if !(0..i64::from(element.bits())).contains(&count) {
            return None;
        }
        let count = self.word(Scalar::Immediate(count));
        Some(self.by_register(element, [x], element.size(), |clif, [x]| {
            clif.binary_instruction(function, element, x, count)
        }))
    }

    fn map_masks(&mut self, function: Elementwise, operands: &[&Numeric]) -> Numeric {
        use Elementwise::{And, Eq, Le, Lt, Max, Min, Ne, Or, Xor};

        let lane_bytes = self.mask_bytes(operands);
        let &[a, b] = operands else {
            // `Not` is the one function of a single boolean.
            return self.by_register(ElementType::Bool, [operands[0]], lane_bytes, |clif, [x]| {
                clif.ins().bnot(x)
            });
        };
        self.by_register(ElementType::Bool, [a, b], lane_bytes, |clif, [a, b]| {
            // Each comparison is another function of the first operand's negation.
            let a = if matches!(function, Eq | Lt | Le) { clif.ins().bnot(a) } else { a };
            match function {
                And | Min | Lt => clif.ins().band(a, b),
                Or | Max | Le => clif.ins().bor(a, b),
                Xor | Ne | Eq => clif.ins().bxor(a, b),
                _ => unreachable!("the verifier refuses {function:?} of booleans"),
            }
        })
    }

    /// The width at which to combine masks: the narrowest that any of them has in registers.
    fn mask_bytes(&self, masks: &[&Numeric]) -> usize {
        let widths = masks.iter().filter_map(|mask| match &mask.storage {
            Storage::Packed(registers) => Some(self.lane_bytes(registers[0])),
            Storage::Uniform(_) | Storage::PerLane(_) | Storage::InMemory(_) => None,
        });
        widths.min().unwrap_or(1)
    }
}
