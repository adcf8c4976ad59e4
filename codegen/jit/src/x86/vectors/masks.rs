//! Comparisons, which make masks, and what is done with those.

use tenon_ir::{ElementType, Elementwise};

use super::{Simd, Vector, signed};
use crate::x86::instruction::{Class, Reg, VectorInst, XMM_BYTES};
use crate::x86::opcodes::{self, Opcode, avx2, avx512, sized};
use crate::x86::words::Word;

/// The predicate that holds where either float is NaN.
const UNORDERED: u8 = 3;

/// The immediate of a comparison, of floats and of integers alike.
fn predicate(function: Elementwise) -> u8 {
    match function {
        Elementwise::Eq => 0,
        Elementwise::Lt => 1,
        Elementwise::Le => 2,
        Elementwise::Ne => 4,
        _ => unreachable!("{function:?} is no comparison"),
    }
}

impl Simd<'_> {
    /// The mask of the first `count` lanes. It is clear beyond the lanes of this shape too.
    pub fn first_lanes(&mut self, count: &Word) -> Vector {
        let element = self.widest_integer();
        let numbers = self.lane_numbers(element, 0);
        let count = self.splat_word(element, count);
        self.compare(Elementwise::Lt, numbers, count)
    }

    pub fn select(&mut self, mask: Vector, if_true: Vector, if_false: Vector) -> Vector {
        let element = if_true.element;
        if element == ElementType::Bool {
            let difference = self.map_masks(Elementwise::Xor, &[if_true, if_false]);
            let flipped = self.map_masks(Elementwise::And, &[mask, difference]);
            return self.map_masks(Elementwise::Xor, &[if_false, flipped]);
        }
        let opcodes = if self.has_mask_registers() { avx512::BLEND } else { avx2::BLEND };
        let opcode = sized(opcodes, element.size());
        let mask = Some(self.mask_for(mask, element));
        let bytes = self.bytes(element);
        let register = self.pure(Class::Vector, |to| VectorInst {
            mask,
            ..VectorInst::binary(opcode, bytes, to, if_false.register, if_true.register)
        });
        Vector::new(element, register)
    }

    /// `x`, but NaN in each lane where `a` or `b` is.
    pub fn nan_where_either_is(&mut self, x: Vector, a: Vector, b: Vector) -> Vector {
        let opcode = sized(opcodes::FLOAT_COMPARE, a.element.size());
        let is_nan = self.compare_by(opcode, UNORDERED, a, b);
        if self.has_mask_registers() {
            let nan = self.constant(x.element, f64::NAN);
            return self.select(Vector::new(ElementType::Bool, is_nan), nan, x);
        }
        // All ones are a NaN.
        self.binary(opcodes::OR, x, Vector::new(x.element, is_nan))
    }

    /// A word that is not zero if any lane is NaN. The lanes must fill their register.
    pub fn any_nan(&mut self, x: Vector) -> Word {
        let is_nan =
            self.compare_by(sized(opcodes::FLOAT_COMPARE, x.element.size()), UNORDERED, x, x);
        let (opcode, bytes, word_bytes) = if self.has_mask_registers() {
            (avx512::MASK_TO_BITS, 8, 8)
        } else {
            (avx2::MASK_TO_BITS, self.bytes(x.element), 4)
        };
        let make =
            |to: Reg| VectorInst::new(opcode, (to.into(), word_bytes), (is_nan.into(), bytes));
        self.pure(Class::General, make).into()
    }

    /// The first lane of `x`, or NaN if `flag` is not zero.
    pub fn nan_if(&mut self, flag: &Word, x: Vector) -> Vector {
        let bits = self.code.select_word(flag, &(-1).into(), &0.into());
        let all_ones_if = self.splat_word(signed(x.element.size()), &bits);
        self.binary(opcodes::OR, x, all_ones_if)
    }

    pub(super) fn compare(&mut self, function: Elementwise, a: Vector, b: Vector) -> Vector {
        let element = a.element;
        let size = element.size();
        let opcode = if element.is_float() {
            sized(opcodes::FLOAT_COMPARE, size)
        } else if !self.has_mask_registers() {
            let lanes = self.compare_integers_of_avx2(function, a, b);
            return self.mask_of_lanes(lanes.register, size);
        } else if element.is_signed() {
            sized(avx512::SIGNED_COMPARE, size)
        } else {
            sized(avx512::UNSIGNED_COMPARE, size)
        };
        let register = self.compare_by(opcode, predicate(function), a, b);
        self.mask_of_lanes(register, size)
    }

    /// The mask of the lanes of signed integers that are 1, where the others are 0.
    pub(super) fn mask_of_flags(&mut self, flags: Vector) -> Vector {
        // Widening the flags can be part of their load, which widening their mask cannot.
        let flags =
            if self.has_mask_registers() { flags } else { self.cast(flags, self.widest_integer()) };
        let zero = self.constant(flags.element, 0);
        self.compare(Elementwise::Lt, zero, flags)
    }

    /// A mask as an instruction on these elements takes it.
    pub(super) fn mask_for(&mut self, mask: Vector, element: ElementType) -> Reg {
        if self.has_mask_registers() {
            return mask.register;
        }
        self.cast(mask.reinterpreted(self.widest_integer()), signed(element.size())).register
    }

    pub(super) fn map_masks(&mut self, function: Elementwise, operands: &[Vector]) -> Vector {
        use Elementwise::{And, Eq, Le, Lt, Max, Min, Ne, Or, Xor};

        let &[a, b] = operands else {
            // `Not` is the one function of a single boolean.
            return self.invert(operands[0]);
        };
        // Each comparison is another function of the first operand's negation.
        let a = if matches!(function, Eq | Lt | Le) { self.invert(a) } else { a };
        let (on_vectors, on_masks) = match function {
            And | Min | Lt => (opcodes::AND, avx512::MASK_AND),
            Or | Max | Le => (opcodes::OR, avx512::MASK_OR),
            Xor | Ne | Eq => (opcodes::XOR, avx512::MASK_XOR),
            _ => unreachable!("the verifier refuses {function:?} of booleans"),
        };
        if !self.has_mask_registers() {
            return self.binary(on_vectors, a, b);
        }
        // Their encoding has the length of two `xmm` registers, which means nothing here.
        let make = |to| VectorInst::binary(on_masks, 2 * XMM_BYTES, to, a.register, b.register);
        Vector::new(ElementType::Bool, self.pure(Class::Mask, make))
    }

    fn invert(&mut self, mask: Vector) -> Vector {
        if !self.has_mask_registers() {
            let lanes = mask.reinterpreted(self.widest_integer());
            return self.map(Elementwise::Not, &[lanes]).reinterpreted(ElementType::Bool);
        }
        let from = (mask.register.into(), 8);
        let make = |to: Reg| VectorInst::new(avx512::MASK_NOT, (to.into(), 8), from);
        Vector::new(ElementType::Bool, self.pure(Class::Mask, make))
    }

    /// A mask register or, on AVX2, lanes of the size of the operands'.
    fn compare_by(&mut self, opcode: Opcode, predicate: u8, a: Vector, b: Vector) -> Reg {
        let class = if self.has_mask_registers() { Class::Mask } else { Class::Vector };
        let bytes = self.bytes(a.element);
        self.pure(class, |to| {
            VectorInst::binary(opcode, bytes, to, a.register, b.register).with_immediate(predicate)
        })
    }

    /// The mask that a comparison of elements of this size has given.
    fn mask_of_lanes(&mut self, register: Reg, size: usize) -> Vector {
        if self.has_mask_registers() {
            return Vector::new(ElementType::Bool, register);
        }
        let lanes = Vector::new(signed(size), register);
        self.cast(lanes, self.widest_integer()).reinterpreted(ElementType::Bool)
    }

    /// AVX2 tests only for equality, and for the order of signed integers.
    fn compare_integers_of_avx2(&mut self, function: Elementwise, a: Vector, b: Vector) -> Vector {
        let size = a.element.size();
        let opposite = match function {
            Elementwise::Eq => return self.binary(sized(avx2::EQUAL, size), a, b),
            Elementwise::Lt => {
                let [a, b] = [a, b].map(|operand| self.in_signed_order(operand));
                return self.binary(sized(avx2::SIGNED_GREATER, size), b, a);
            }
            Elementwise::Ne => self.compare_integers_of_avx2(Elementwise::Eq, a, b),
            Elementwise::Le => self.compare_integers_of_avx2(Elementwise::Lt, b, a),
            _ => unreachable!("{function:?} is no comparison"),
        };
        self.map(Elementwise::Not, &[opposite])
    }

    /// Flipping their top bits gives unsigned integers the order of signed ones.
    fn in_signed_order(&mut self, x: Vector) -> Vector {
        if x.element.is_signed() {
            return x;
        }
        self.map_with(Elementwise::Xor, x, 1 << (x.element.bits() - 1))
    }
}
