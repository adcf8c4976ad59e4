//! Converts between `f32` and the 16-bit floats by integer arithmetic, written once for scalars and
//! vectors. In between, every value is an `i32` that holds the bits of a float.

use tenon_ir::ElementType::{self, BF16, F32, I16, I32, U16};
use tenon_ir::Elementwise::{self, Add, And, Le, Lt, Min, Or, Shl, Shr, Sub};

use super::ClifBuilder;
use super::operands::{Numeric, Scalar};

const F32_FRACTION_BITS: i32 = 23;
const F32_INFINITY: i64 = f32::INFINITY.to_bits() as i64;
const F32_ONE_HALF: i64 = 0.5f32.to_bits() as i64;

/// The sign of either 16-bit float.
const HALF_SIGN: i32 = 0x8000;
const BF16_NAN: i32 = 0x7fc0;
const F16_NAN: i32 = 0x7e00;
const F16_INFINITY: i32 = 0x7c00;
const F16_LEAST_NORMAL: i32 = 0x0400;

/// How many more bits of fraction an `f32` has than an `f16`.
const F16_DROPPED_BITS: i32 = F32_FRACTION_BITS - 10;
/// What turns the exponent of an `f16` into that of an `f32`, once it is in its place.
const REBIAS: i64 = (127 - 15) << F32_FRACTION_BITS;
/// The least normal `f16`, as an `f32`.
const LEAST_NORMAL: i64 = REBIAS + ((F16_LEAST_NORMAL as i64) << F16_DROPPED_BITS);
/// The `f32` whose exponent is that of infinity in an `f16`.
const OVERFLOW: i64 = REBIAS + ((F16_INFINITY as i64) << F16_DROPPED_BITS);

impl ClifBuilder {
    /// The `f32` that equals an `f16` or a `bf16`.
    pub(super) fn half_to_single(&mut self, x: Numeric) -> Numeric {
        let from = x.element;
        let bits = self.reinterpret(x, U16);
        let bits = self.cast(bits, I32);
        // A `bf16` is the upper half of an `f32`.
        let upper = self.map_with(Shl, &bits, 16);
        let single = if from == BF16 { upper } else { self.f16_to_f32_bits(&bits, &upper) };
        self.reinterpret(single, F32)
    }

    /// The `f16` or `bf16` that is nearest to an `f32`.
    pub(super) fn round_to_half(&mut self, single: Numeric, to: ElementType) -> Numeric {
        let bits = self.reinterpret(single, I32);
        let magnitude = self.map_with(And, &bits, i32::MAX);
        let (rounded, nan) = if to == BF16 {
            (self.round_off(&magnitude, 16, 0), BF16_NAN)
        } else {
            (self.round_to_f16_bits(&magnitude), F16_NAN)
        };

        let is_number = self.map_with(Le, &magnitude, F32_INFINITY);
        let unsigned = self.select(&is_number, &rounded, &Numeric::constant(I32, nan));
        let upper = self.map_with(Shr, &bits, 16);
        let sign = self.map_with(And, &upper, HALF_SIGN);
        let signed = self.map(Or, &[&unsigned, &sign]);
        let half = self.cast(signed, I16);
        self.reinterpret(half, to)
    }

    /// `upper` has the same bits in its upper half.
    fn f16_to_f32_bits(&mut self, bits: &Numeric, upper: &Numeric) -> Numeric {
        let magnitude = self.map_with(And, bits, HALF_SIGN - 1);
        let aligned = self.map_with(Shl, &magnitude, F16_DROPPED_BITS);
        let normal = self.map_with(Add, &aligned, REBIAS);
        let infinity_or_nan = self.map_with(Or, &aligned, F32_INFINITY);
        // A subnormal is read with a leading one, which is then taken away.
        let with_leading_one = self.map_with(Add, &aligned, LEAST_NORMAL);
        let subnormal = self.map_as_floats(Sub, with_leading_one, LEAST_NORMAL);

        let is_finite = self.map_with(Lt, &magnitude, F16_INFINITY);
        let large = self.select(&is_finite, &normal, &infinity_or_nan);
        let is_subnormal = self.map_with(Lt, &magnitude, F16_LEAST_NORMAL);
        let unsigned = self.select(&is_subnormal, &subnormal, &large);
        let sign = self.map_with(And, upper, i32::MIN);
        self.map(Or, &[&unsigned, &sign])
    }

    /// The nearest `f16` to an `f32` that has no sign and is no NaN.
    fn round_to_f16_bits(&mut self, magnitude: &Numeric) -> Numeric {
        let clamped = self.map_with(Min, magnitude, OVERFLOW);
        let normal = self.round_off(&clamped, F16_DROPPED_BITS, -REBIAS);
        // Above one half, `f32`s are as far apart as subnormal `f16`s, so adding it rounds to
        // those.
        let above_one_half = self.map_as_floats(Add, clamped, F32_ONE_HALF);
        let subnormal = self.map_with(Sub, &above_one_half, F32_ONE_HALF);
        let is_subnormal = self.map_with(Lt, magnitude, LEAST_NORMAL);
        self.select(&is_subnormal, &subnormal, &normal)
    }

    /// Adds `bias`, and drops low bits, rounding ties to even.
    fn round_off(&mut self, bits: &Numeric, dropped_bits: i32, bias: i64) -> Numeric {
        let kept = self.map_with(Shr, bits, dropped_bits);
        let is_odd = self.map_with(And, &kept, 1);
        // A tie carries into the kept bits only if they are odd.
        let just_below_half = (1 << (dropped_bits - 1)) - 1;
        let biased = self.map_with(Add, bits, bias + just_below_half);
        let rounded = self.map(Add, &[&biased, &is_odd]);
        self.map_with(Shr, &rounded, dropped_bits)
    }

    /// A function of `f32`s whose operands and result are given as bits.
    fn map_as_floats(&mut self, function: Elementwise, bits: Numeric, other_bits: i64) -> Numeric {
        let float = self.reinterpret(bits, F32);
        let other = Numeric::uniform(F32, Scalar::Immediate(other_bits));
        let result = self.map(function, &[&float, &other]);
        self.reinterpret(result, I32)
    }
}
