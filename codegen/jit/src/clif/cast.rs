//! `core.cast` and `core.bitcast`, with the results that `ElementType::encode` gives.
//!
//! A cast that the machine lacks is a chain of others that rounds only once. Where there is no such
//! chain, and for the floats of 8 bits or fewer, it is a call of the runtime for each lane.

use cranelift_codegen::ir::{InstBuilder, Value, types};
use tenon_ir::ElementType::{self, BF16, Bool, F16, F32, F64, I8, I32, I64, U32, U64};
use tenon_ir::Elementwise::{And, Max, Min, Ne, Shl, Shr};
use tenon_runtime::exec::routines;

use super::ClifBuilder;
use super::lane_widths::Overflow;
use super::operands::{
    Numeric, Registers, Scalar, VECTOR_BYTES, integer_type, integer_vector_type, scalar_type,
    vector_type,
};

impl ClifBuilder {
    pub fn cast(&mut self, x: Numeric, to: ElementType) -> Numeric {
        if let Some(constant) = x.as_constant() {
            return Numeric::constant(to, constant);
        }
        let x = self.finish_load(x);
        let from = x.element;
        if from == to {
            return x;
        }
        if from == Bool {
            return self.select(&x, &Numeric::constant(to, 1), &Numeric::constant(to, 0));
        }
        if needs_routine(from, to) {
            return self.cast_by_routine(&x, to);
        }
        if from.compute_type() != from {
            let exact = self.widen_to_compute_type(x);
            return self.cast(exact, to);
        }

        if to == Bool {
            return self.map_with(Ne, &x, 0);
        }
        if matches!(to, F16 | BF16) {
            let single = self.cast(x, F32);
            return self.round_to_half(single, to);
        }
        if from.is_float() && to.is_integer() && to.bits() < 32 {
            return self.float_to_small_integer(x, to);
        }
        if to.bits() < 8 {
            let byte = self.cast(x, I8);
            let low_bits = self.map_with(And, &byte, (1 << to.bits()) - 1);
            return self.reinterpret(low_bits, to);
        }
        if casts_whole_registers(&x, to) {
            return self.cast_packed(&x, to);
        }
        self.by_lane(to, &[&x], |clif, scalars| {
            let value = clif.materialize(scalars[0], from);
            clif.cast_scalar(value, from, to).into()
        })
    }

    /// The same bits as a type of the same size.
    pub fn reinterpret(&mut self, x: Numeric, to: ElementType) -> Numeric {
        if scalar_type(x.element) == scalar_type(to) {
            return Numeric::new(to, x.storage);
        }
        if !x.is_uniform() && !x.is_scalarized() {
            return self.by_register(to, [&x], to.size(), |clif, [register]| {
                clif.bitcast(register, vector_type(to))
            });
        }
        self.by_lane(to, &[&x], |clif, scalars| match scalars[0] {
            Scalar::Register(value) => clif.bitcast(value, scalar_type(to)).into(),
            immediate => immediate,
        })
    }

    /// A scalar's bits, extended with zeros to a word.
    pub fn bits_of(&mut self, scalar: Scalar, element: ElementType) -> Scalar {
        let Scalar::Register(value) = scalar else {
            return scalar;
        };
        let bits = self.bitcast(value, integer_type(element.size()));
        self.resize(bits, types::I64, false).into()
    }

    /// The scalar whose bits are the low ones of a word.
    pub fn with_bits(&mut self, word: Value, element: ElementType) -> Scalar {
        let bits = self.resize(word, integer_type(element.size()), false);
        self.bitcast(bits, scalar_type(element)).into()
    }

    /// A 16-bit float, or an integer of less than a byte, in the type that it is computed in.
    fn widen_to_compute_type(&mut self, x: Numeric) -> Numeric {
        let from = x.element;
        if from.is_float() {
            return self.half_to_single(x);
        }
        // Shifting up and down again extends the sign, if the type has one.
        let unused_bits = 8 - from.bits() as i32;
        let byte = self.reinterpret(x, from.compute_type());
        let at_the_top = self.map_with(Shl, &byte, unused_bits);
        self.map_with(Shr, &at_the_top, unused_bits)
    }

    /// Floats convert only to 32 bits or more, from which the result must saturate further.
    fn float_to_small_integer(&mut self, x: Numeric, to: ElementType) -> Numeric {
        let narrows_registers = x.element == F32 && to.bits() >= 8 && !x.is_uniform();
        let whole = self.cast(x, I32);
        if narrows_registers {
            let overflow = if to.is_signed() {
                Overflow::SaturatesToSigned
            } else {
                Overflow::SaturatesToUnsigned
            };
            let registers = self.registers(&whole, I32.size());
            return Numeric::packed(to, self.narrow(registers, to.size(), overflow));
        }
        let (least, most) = to.integer_range().expect("the target is an integer");
        let raised = self.map_with(Max, &whole, least);
        let clamped = self.map_with(Min, &raised, most);
        self.cast(clamped, to)
    }

    /// Between integers of 8 bits or more, `f32` and `f64`; from a float, to an integer of 32 bits
    /// or more.
    fn cast_scalar(&mut self, value: Value, from: ElementType, to: ElementType) -> Value {
        let ty = scalar_type(to);
        match (from, to) {
            (F32, F64) => self.ins().fpromote(ty, value),
            (F64, F32) => self.ins().fdemote(ty, value),
            (F32 | F64, _) if to.is_signed() => self.ins().fcvt_to_sint_sat(ty, value),
            (F32 | F64, _) => self.ins().fcvt_to_uint_sat(ty, value),
            (U64, F32 | F64) => self.ins().fcvt_from_uint(ty, value),
            (_, F32 | F64) => {
                let wide = self.resize(value, types::I64, from.is_signed());
                self.ins().fcvt_from_sint(ty, wide)
            }
            _ => self.resize(value, ty, from.is_signed()),
        }
    }

    /// As [`Self::cast_scalar`], where [`casts_whole_registers`].
    fn cast_packed(&mut self, x: &Numeric, to: ElementType) -> Numeric {
        let from = x.element;
        let ty = vector_type(to);
        let registers = self.registers(x, from.size());
        let converted = match (from, to) {
            (F32, F64) => {
                let count = self.register_count(F64.size());
                (0..count).map(|index| self.promote(&registers, index)).collect()
            }
            (F64, F32) => registers.chunks(2).map(|pair| self.demote(pair)).collect(),
            (F32, I32) => registers.iter().map(|&x| self.ins().fcvt_to_sint_sat(ty, x)).collect(),
            (F32, U32) => registers.iter().map(|&x| self.ins().fcvt_to_uint_sat(ty, x)).collect(),
            (U32, F32) => registers.iter().map(|&x| self.ins().fcvt_from_uint(ty, x)).collect(),
            (_, F32 | F64) => {
                let wide = self.widen(registers, to.size(), from.is_signed());
                wide.iter().map(|&x| self.ins().fcvt_from_sint(ty, x)).collect()
            }
            _ => {
                // Between integers, one of these two has nothing to do.
                let wide = self.widen(registers, to.size(), from.is_signed());
                self.narrow(wide, to.size(), Overflow::Wraps)
            }
        };
        Numeric::packed(to, converted)
    }

    /// The register numbered `index` of the `f64`s that equal some `f32`s.
    fn promote(&mut self, singles: &Registers, index: usize) -> Value {
        let mut register = singles[index / 2];
        if !index.is_multiple_of(2) {
            register = self.move_down(register, VECTOR_BYTES / 2);
        }
        self.ins().fvpromote_low(register)
    }

    /// One register of `f32`s from one or two of `f64`s.
    fn demote(&mut self, doubles: &[Value]) -> Value {
        const HALF: usize = VECTOR_BYTES / 2;
        let low = self.ins().fvdemote(doubles[0]);
        let Some(&high) = doubles.get(1) else {
            return low;
        };
        let high = self.ins().fvdemote(high);
        let lower_halves = |byte| byte / HALF * VECTOR_BYTES + byte % HALF;
        let both = self.shuffle(integer_vector_type(HALF), [low, high], lower_halves);
        self.bitcast(both, types::F32X4)
    }

    fn cast_by_routine(&mut self, x: &Numeric, to: ElementType) -> Numeric {
        let from = x.element;
        self.by_lane(to, &[x], |clif, scalars| {
            let bits = clif.bits_of(scalars[0], from);
            let arguments = [bits, (from as usize).into(), (to as usize).into()];
            let result = clif.call_routine(routines::cast(), &arguments);
            clif.with_bits(result, to)
        })
    }
}

fn needs_routine(from: ElementType, to: ElementType) -> bool {
    let is_tiny_float = |element: ElementType| element.is_float() && element.size() == 1;
    // On the way through `f32`, these would be rounded twice.
    let rounds_twice = matches!((from, to), (F64, F16 | BF16) | (I32 | U32 | I64 | U64, BF16));
    rounds_twice || is_tiny_float(from) || is_tiny_float(to)
}

/// Whether vector instructions do a cast better than one scalar instruction for each lane.
fn casts_whole_registers(x: &Numeric, to: ElementType) -> bool {
    let lacks_instruction = match (x.element, to) {
        (I64 | U64, _) => to.is_float(),
        (F32, I64 | U64) => true,
        (F64, _) => to != F32,
        _ => false,
    };
    let stays_scalarized = x.is_scalarized() && to.is_integer();
    !x.is_uniform() && !stays_scalarized && !lacks_instruction
}
