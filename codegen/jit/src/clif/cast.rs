//! `core.cast` and `core.bitcast`, with the results that `ElementType::encode` gives.
//!
//! The 16-bit floats are converted by integer arithmetic, written once for scalars and vectors. The
//! 8- and 4-bit floats, and what would otherwise be rounded twice, go through a routine.

use cranelift_codegen::ir::{InstBuilder, Value, types};
use tenon_ir::ElementType::{self, BF16, Bool, F16, F32, F64, I8, I16, I32, I64, U16, U32, U64};
use tenon_ir::Elementwise::{Add, And, Le, Lt, Max, Min, Ne, Or, Shl, Shr, Sub};
use tenon_runtime::exec::routines;

use super::data::{integer_vector, vector_type};
use super::packed::Overflow;
use super::{Builder, Data, Registers, Word, integer_type, scalar_type};

/// The bits of an `f32` that differ between its exponent and the same exponent in an `f16`.
const REBIAS: i64 = (127 - 15) << 23;
/// The bits of the least normal `f16`, as an `f32`.
const LEAST_NORMAL: i64 = REBIAS + (1 << 23);
const INFINITY: i64 = 0x7f80_0000;

impl Builder {
    pub fn cast(&mut self, x: Data, to: ElementType) -> Data {
        let from = x.element;
        if let Some(known) = x.known() {
            return Data::constant(to, known);
        }
        let x = self.settle(x);
        let is_tiny_float = |element: ElementType| element.is_float() && element.size() == 1;
        match (from, to) {
            _ if from == to => x,
            (Bool, _) => self.select(&x, &Data::constant(to, 1), &Data::constant(to, 0)),
            (F64, F16 | BF16) | (I32 | U32 | I64 | U64, BF16) => self.cast_by_routine(&x, to),
            _ if is_tiny_float(from) || is_tiny_float(to) => self.cast_by_routine(&x, to),
            _ if from.compute_type() != from => {
                let exact = self.unpack(x);
                self.cast(exact, to)
            }
            (_, Bool) => self.map_with(Ne, &x, 0),
            (_, F16 | BF16) => {
                let single = self.cast(x, F32);
                let bits = if to == F16 { self.f16_bits(single) } else { self.bf16_bits(single) };
                let bits = self.cast(bits, I16);
                self.reinterpret(bits, to)
            }
            (F32, _)
                if to.is_integer() && matches!(to.bits(), 8 | 16) && x.as_uniform().is_none() =>
            {
                let whole = self.cast(x, I32);
                let overflow = if to.is_signed() {
                    Overflow::SaturatesSigned
                } else {
                    Overflow::SaturatesUnsigned
                };
                let registers = self.registers(&whole, 4);
                Data::packed(to, self.narrow(registers, to.size(), overflow))
            }
            (F32 | F64, _)
                if let Some((least, most)) = to.integer_range().filter(|_| to.bits() < 32) =>
            {
                let whole = self.cast(x, I32);
                let whole = self.map_with(Max, &whole, least);
                let whole = self.map_with(Min, &whole, most);
                self.cast(whole, to)
            }
            _ if to.bits() < 8 => {
                let byte = self.cast(x, I8);
                let bits = self.map_with(And, &byte, (1 << to.bits()) - 1);
                self.reinterpret(bits, to)
            }
            _ => self.cast_packed(&x, to).unwrap_or_else(|| {
                self.by_lane(to, &[&x], |builder, words| {
                    let value = builder.hold(words[0], from);
                    builder.cast_scalar(value, from, to).into()
                })
            }),
        }
    }

    /// The same bits as a type of the same size.
    pub fn reinterpret(&mut self, x: Data, to: ElementType) -> Data {
        if scalar_type(x.element) == scalar_type(to) {
            return Data { element: to, ..x };
        }
        if x.as_uniform().is_none() && !x.is_scattered() {
            return self.by_register(to, &[&x], to.size(), |builder, x| {
                builder.bitcast(x[0], vector_type(to))
            });
        }
        self.by_lane(to, &[&x], |builder, words| match words[0] {
            Word::Held(value) => builder.bitcast(value, scalar_type(to)).into(),
            known => known,
        })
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

    /// As [`Self::cast_scalar`]; `None` where lane by lane is as good.
    fn cast_packed(&mut self, x: &Data, to: ElementType) -> Option<Data> {
        let from = x.element;
        let ty = vector_type(to);
        let is_wide_and_mixed =
            |a: ElementType, b: ElementType| a.is_integer() && b.is_float() && a.size() == 8;
        let lacks_instruction =
            is_wide_and_mixed(from, to) || is_wide_and_mixed(to, from) || from == F64 && to != F32;
        if x.as_uniform().is_some() || x.is_scattered() && to.is_integer() || lacks_instruction {
            return None;
        }
        let registers = self.registers(x, from.size());
        let converted = match (from, to) {
            (F32, F64) => {
                (0..self.register_count(8)).map(|index| self.promote(&registers, index)).collect()
            }
            (F64, F32) => registers.chunks(2).map(|pair| self.demote(pair)).collect(),
            (F32, I32) => registers.iter().map(|&x| self.ins().fcvt_to_sint_sat(ty, x)).collect(),
            (F32, _) => registers.iter().map(|&x| self.ins().fcvt_to_uint_sat(ty, x)).collect(),
            (U32, F32) => registers.iter().map(|&x| self.ins().fcvt_from_uint(ty, x)).collect(),
            (_, F32 | F64) => {
                let wide = self.widen(registers, to.size(), from.is_signed());
                wide.iter().map(|&x| self.ins().fcvt_from_sint(ty, x)).collect()
            }
            _ => {
                let wide = self.widen(registers, to.size(), from.is_signed());
                self.narrow(wide, to.size(), Overflow::Wraps)
            }
        };
        Some(Data::packed(to, converted))
    }

    fn promote(&mut self, singles: &Registers, index: usize) -> Value {
        let register = singles[index / 2];
        let pair = if index.is_multiple_of(2) { register } else { self.move_down(register, 8) };
        self.ins().fvpromote_low(pair)
    }

    fn demote(&mut self, doubles: &[Value]) -> Value {
        let low = self.ins().fvdemote(doubles[0]);
        let Some(&high) = doubles.get(1) else {
            return low;
        };
        let high = self.ins().fvdemote(high);
        let both = self.shuffle(integer_vector(8), [low, high], |byte| byte / 8 * 16 + byte % 8);
        self.bitcast(both, types::F32X4)
    }

    fn cast_by_routine(&mut self, x: &Data, to: ElementType) -> Data {
        let from = x.element;
        self.by_lane(to, &[x], |builder, words| {
            let bits = builder.bits_of(words[0], from);
            let cast = builder
                .call(routines::cast(), &[bits, (from as usize).into(), (to as usize).into()]);
            let bits = builder.resize(cast, integer_type(to.size()), false);
            builder.bitcast(bits, scalar_type(to)).into()
        })
    }

    /// A scalar's bits, extended with zeros to a word.
    pub fn bits_of(&mut self, word: Word, element: ElementType) -> Word {
        let Word::Held(value) = word else { return word };
        let bits = self.bitcast(value, integer_type(element.size()));
        self.resize(bits, types::I64, false).into()
    }

    /// A 16-bit float or an integer of less than a byte, in its compute type.
    fn unpack(&mut self, x: Data) -> Data {
        let from = x.element;
        if from.is_integer() {
            let byte = self.reinterpret(x, from.compute_type());
            let unused = 8 - from.bits() as i32;
            let raised = self.map_with(Shl, &byte, unused);
            return self.map_with(Shr, &raised, unused);
        }
        let bits = self.reinterpret(x, U16);
        let bits = self.cast(bits, I32);
        let raised = self.map_with(Shl, &bits, 16);
        let single = if from == BF16 { raised } else { self.f16_as_f32_bits(&bits, &raised) };
        self.reinterpret(single, F32)
    }

    fn f16_as_f32_bits(&mut self, bits: &Data, raised: &Data) -> Data {
        let magnitude = self.map_with(And, bits, 0x7fff);
        let aligned = self.map_with(Shl, &magnitude, 13);
        let normal = self.map_with(Add, &aligned, REBIAS);
        let special = self.map_with(Or, &aligned, INFINITY);
        // A subnormal is read with a leading one, which is then taken away.
        let led = self.map_with(Add, &aligned, LEAST_NORMAL);
        let subnormal = self.float_on_bits(Sub, led, LEAST_NORMAL);
        let is_finite = self.map_with(Lt, &magnitude, 0x7c00);
        let large = self.select(&is_finite, &normal, &special);
        let is_subnormal = self.map_with(Lt, &magnitude, 0x400);
        let unsigned = self.select(&is_subnormal, &subnormal, &large);
        let sign = self.map_with(And, raised, i32::MIN);
        self.map(Or, &[&unsigned, &sign])
    }

    /// The nearest `f16`, in the low bits of an `i32`.
    fn f16_bits(&mut self, single: Data) -> Data {
        const HALF: i64 = 126 << 23;
        let bits = self.reinterpret(single, I32);
        let magnitude = self.map_with(And, &bits, i32::MAX);
        let finite = self.map_with(Min, &magnitude, REBIAS + (31 << 23));
        let normal = self.round_off(&finite, 13, -REBIAS);
        // One half has the spacing of subnormal `f16`s, so adding it rounds to them.
        let rounded = self.float_on_bits(Add, finite, HALF);
        let subnormal = self.map_with(Sub, &rounded, HALF);
        let is_subnormal = self.map_with(Lt, &magnitude, LEAST_NORMAL);
        let number = self.select(&is_subnormal, &subnormal, &normal);
        self.signed_or_nan(&bits, &magnitude, &number, 0x7e00)
    }

    /// The nearest `bf16`, in the low bits of an `i32`.
    fn bf16_bits(&mut self, single: Data) -> Data {
        let bits = self.reinterpret(single, I32);
        let magnitude = self.map_with(And, &bits, i32::MAX);
        let number = self.round_off(&magnitude, 16, 0);
        self.signed_or_nan(&bits, &magnitude, &number, 0x7fc0)
    }

    /// Adds `bias`, and drops low bits, rounding to even.
    fn round_off(&mut self, bits: &Data, dropped: i32, bias: i64) -> Data {
        let kept = self.map_with(Shr, bits, dropped);
        let odd = self.map_with(And, &kept, 1);
        let biased = self.map_with(Add, bits, bias + (1 << (dropped - 1)) - 1);
        let rounded = self.map(Add, &[&biased, &odd]);
        self.map_with(Shr, &rounded, dropped)
    }

    fn signed_or_nan(&mut self, bits: &Data, magnitude: &Data, number: &Data, nan: i32) -> Data {
        let is_number = self.map_with(Le, magnitude, INFINITY);
        let unsigned = self.select(&is_number, number, &Data::constant(I32, nan));
        let top = self.map_with(Shr, bits, 16);
        let sign = self.map_with(And, &top, 0x8000);
        self.map(Or, &[&unsigned, &sign])
    }

    /// An `f32` function of operands and a result that are given as bits.
    fn float_on_bits(
        &mut self,
        function: tenon_ir::Elementwise,
        bits: Data,
        constant: i64,
    ) -> Data {
        let float = self.reinterpret(bits, F32);
        let result = self.map(function, &[&float, &Data::uniform(F32, Word::Known(constant))]);
        self.reinterpret(result, I32)
    }
}
