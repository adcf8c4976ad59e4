//! Casts, with the results that `ElementType::encode` gives. [`WideIsa::obstacle`] keeps out those
//! that are not here.
//!
//! [`WideIsa::obstacle`]: tenon_ir::ops::loops::WideIsa::obstacle

use tenon_ir::ElementType::{self, BF16, Bool, F16, F32, I32, I64, U8, U16, U32, U64};
use tenon_ir::Elementwise::{Add, And, Eq, Le, Max, Min, Ne, Shl, Shr};

use super::{Origin, Simd, Vector};
use crate::x86::instruction::{Class, VectorInst, XMM_BYTES};
use crate::x86::opcodes::{self, Opcode, avx2, avx512, sized};

/// The immediate with which a conversion to `f16` rounds ties to even.
const TO_NEAREST: u8 = 0;
/// In the pattern of a byte shuffle, this gives zero.
const NO_BYTE: u64 = 0x80;
const BF16_NAN: u64 = 0x7fc0;

impl Simd<'_> {
    pub fn cast(&mut self, x: Vector, to: ElementType) -> Vector {
        let from = x.element;
        if from == to {
            return x;
        }
        if from == Bool {
            let [one, zero] = [1, 0].map(|number| self.constant(to, number));
            return self.select(x, one, zero);
        }
        if matches!(from, F16 | BF16) {
            let single = self.half_to_single(x);
            return self.cast(single, to);
        }
        if to == Bool {
            return self.map_with(Ne, x, 0);
        }
        if matches!(to, F16 | BF16) {
            let single = self.cast(x, F32);
            return self.round_to_half(single, to);
        }
        match (from.is_float(), to.is_float()) {
            (false, false) => self.resize(x, to),
            (false, true) => self.integer_to_float(x, to),
            (true, false) => self.float_to_integer(x, to),
            (true, true) => self.convert(sized(opcodes::TO_OTHER_FLOAT, from.size()), x, to, None),
        }
    }

    /// An instruction that gives each lane another type.
    fn convert(
        &mut self,
        opcode: Opcode,
        x: Vector,
        to: ElementType,
        immediate: Option<u8>,
    ) -> Vector {
        // It works on at least one `xmm` register of the wider type.
        let lanes = self.shape.lanes.max(XMM_BYTES / x.element.size().max(to.size()));
        let from = (x.register.into(), lanes * x.element.size());
        let register = self.pure(Class::Vector, |result| VectorInst {
            immediate,
            ..VectorInst::new(opcode, (result.into(), lanes * to.size()), from)
        });
        Vector::new(to, register)
    }

    fn resize(&mut self, x: Vector, to: ElementType) -> Vector {
        let from = x.element;
        let sizes = [from.size().min(to.size()), from.size().max(to.size())];
        let Some(pair) = opcodes::SIZE_PAIRS.iter().position(|&pair| pair == sizes) else {
            return x.reinterpreted(to);
        };
        let opcodes = if from.size() < to.size() {
            if from.is_signed() { opcodes::SIGN_EXTEND } else { opcodes::ZERO_EXTEND }
        } else if self.has_mask_registers() {
            avx512::TRUNCATE
        } else {
            return self.truncate_by_shuffles(x, to);
        };
        self.convert(opcodes[pair], x, to, None)
    }

    /// Each half of the register gathers its lanes' low bytes, and then the halves are joined. The
    /// rest of the result is zero, as that of a mask must be.
    fn truncate_by_shuffles(&mut self, x: Vector, to: ElementType) -> Vector {
        let from_size = x.element.size();
        let kept_bytes = XMM_BYTES / from_size * to.size();
        let pattern = self.constant_lanes(U8, |byte| match byte % XMM_BYTES {
            byte if byte < kept_bytes => (byte / to.size() * from_size + byte % to.size()) as u64,
            _ => NO_BYTE,
        });
        let halves = self.binary(opcodes::SHUFFLE_BYTES, x, pattern).reinterpreted(to);
        let bytes = self.bytes(x.element);
        if bytes == XMM_BYTES {
            return halves;
        }
        let upper = Vector::new(to, self.extract_part(halves.register, bytes, XMM_BYTES, 1));
        self.binary(sized(avx2::INTERLEAVE_LOW, kept_bytes), halves, upper)
    }

    fn integer_to_float(&mut self, x: Vector, to: ElementType) -> Vector {
        let x = match x.origin {
            Origin::Narrowed(whole) => Vector::new(I32, whole),
            _ if x.element.size() < I32.size() => self.resize(x, I32),
            _ => x,
        };
        let opcodes = match x.element {
            I32 => opcodes::FROM_I32,
            I64 => opcodes::FROM_I64,
            U32 => opcodes::FROM_U32,
            U64 => opcodes::FROM_U64,
            other => unreachable!("{other} is no integer of 4 or 8 bytes"),
        };
        self.convert(sized(opcodes, to.size()), x, to, None)
    }

    /// It saturates, and NaN gives 0.
    fn float_to_integer(&mut self, x: Vector, to: ElementType) -> Vector {
        let from = x.element;
        let (least, most) = to.integer_range().expect("the target is an integer");
        // The bounds are whole, so the conversion itself can round what has been clamped.
        let (x, to_i32) = match x.origin {
            Origin::Rounded(unrounded) if to.size() < I32.size() => {
                (Vector::new(from, unrounded), opcodes::TO_NEAREST_I32)
            }
            _ => (x, opcodes::TO_I32),
        };
        let zero = self.constant(from, 0);
        let x = if to.is_signed() {
            let is_number = self.compare(Eq, x, x);
            self.select(is_number, x, zero)
        } else {
            self.extreme_or_first(Max, zero, x)
        };

        let opcodes = match to {
            I32 => opcodes::TO_I32,
            I64 => opcodes::TO_I64,
            U32 => opcodes::TO_U32,
            U64 => opcodes::TO_U64,
            _ => return self.float_to_small_integer(x, to, sized(to_i32, from.size())),
        };
        // Whatever is out of range gives the least signed integer, or the greatest unsigned one.
        let converted = self.convert(sized(opcodes, from.size()), x, to, None);
        if !to.is_signed() {
            return converted;
        }
        let limit = self.constant(from, -least);
        let overflows = self.compare(Le, limit, x);
        let most = self.constant(to, most);
        self.select(overflows, most, converted)
    }

    /// `x` is not NaN, nor negative unless `to` is signed.
    fn float_to_small_integer(&mut self, mut x: Vector, to: ElementType, to_i32: Opcode) -> Vector {
        let (least, most) = to.integer_range().expect("the target is an integer");
        if to.is_signed() {
            let least = self.constant(x.element, least);
            x = self.map(Max, &[x, least]);
        }
        let most = self.constant(x.element, most);
        let clamped = self.map(Min, &[x, most]);
        let whole = self.convert(to_i32, clamped, I32, None);
        Vector { origin: Origin::Narrowed(whole.register), ..self.resize(whole, to) }
    }

    fn half_to_single(&mut self, x: Vector) -> Vector {
        if x.element == F16 {
            return self.convert(opcodes::F16_TO_F32, x, F32, None);
        }
        // A `bf16` is the upper half of an `f32`.
        let bits = self.resize(x.reinterpreted(U16), U32);
        self.map_with(Shl, bits, 16).reinterpreted(F32)
    }

    fn round_to_half(&mut self, single: Vector, to: ElementType) -> Vector {
        if to == F16 {
            return self.convert(opcodes::F32_TO_F16, single, F16, Some(TO_NEAREST));
        }
        // A tie carries into the kept bits only if they are odd.
        let bits = single.reinterpreted(U32);
        let kept = self.map_with(Shr, bits, 16);
        let is_odd = self.map_with(And, kept, 1);
        let biased = self.map_with(Add, bits, 0x7fff);
        let carried = self.map(Add, &[biased, is_odd]);
        let rounded = self.map_with(Shr, carried, 16);

        let is_number = self.compare(Eq, single, single);
        let nan = self.constant_bits(U32, BF16_NAN);
        let half = self.select(is_number, rounded, nan);
        self.resize(half, U16).reinterpreted(BF16)
    }
}
