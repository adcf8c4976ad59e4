//! The elementwise functions. [`WideIsa::obstacle`] keeps out those that are not here.

use tenon_ir::ops::loops::WideIsa;
use tenon_ir::{ElementType, Elementwise};

use super::{Origin, Simd, Vector};
use crate::x86::instruction::{Class, Inst, VectorInst};
use crate::x86::opcodes::{self, avx2, avx512, sized};

/// The immediates of the rounding instructions. None of them signals that it was inexact.
const TO_NEAREST: u8 = 0b1000;
const DOWNWARDS: u8 = 0b1001;
const UPWARDS: u8 = 0b1010;

impl Simd<'_> {
    pub fn map(&mut self, function: Elementwise, operands: &[Vector]) -> Vector {
        let element = operands[0].element;
        match *operands {
            _ if element == ElementType::Bool => self.map_masks(function, operands),
            [a, b] if function.is_comparison() => self.compare(function, a, b),
            [x] if element.is_float() => self.float_unary(function, x),
            [x] => self.integer_unary(function, x),
            [a, b] if element.is_float() => self.float_binary(function, a, b),
            [a, b] => self.integer_binary(function, a, b),
            _ => unreachable!("a function has one or two operands"),
        }
    }

    /// `a * b + c`, rounded once.
    pub fn multiply_add(&mut self, a: Vector, b: Vector, c: Vector) -> Vector {
        let element = a.element;
        let bytes = self.bytes(element);
        let register = self.code.pure(Class::Vector, |to| Inst::MultiplyAdd {
            to,
            a: a.register,
            b: b.register.into(),
            c: c.register.into(),
            element_bytes: element.size(),
            bytes,
        });
        Vector::new(element, register)
    }

    /// `x * 2^exponent`, on AVX-512.
    pub fn ldexp(&mut self, x: Vector, exponent: Vector) -> Vector {
        self.binary(sized(avx512::LDEXP, x.element.size()), x, exponent)
    }

    /// The minimum or the maximum of floats, or `first` where either is NaN.
    pub fn extreme_or_first(
        &mut self,
        function: Elementwise,
        first: Vector,
        other: Vector,
    ) -> Vector {
        let opcodes =
            if function == Elementwise::Min { opcodes::FLOAT_MIN } else { opcodes::FLOAT_MAX };
        self.binary(sized(opcodes, first.element.size()), other, first)
    }

    /// Applies a function to a vector and the constant with these bits.
    pub(super) fn map_with(&mut self, function: Elementwise, x: Vector, bits: u64) -> Vector {
        let constant = self.constant_bits(x.element, bits);
        self.map(function, &[x, constant])
    }

    fn float_unary(&mut self, function: Elementwise, x: Vector) -> Vector {
        let size = x.element.size();
        let sign = 1 << (x.element.bits() - 1);
        let (opcode, mask) = match function {
            Elementwise::Neg => (opcodes::XOR, sign),
            Elementwise::Abs => (opcodes::AND, sign - 1),
            Elementwise::Sqrt => return self.unary(sized(opcodes::SQRT, size), x),
            Elementwise::Round => {
                return Vector { origin: Origin::Rounded(x.register), ..self.round(x, TO_NEAREST) };
            }
            Elementwise::Floor => return self.round(x, DOWNWARDS),
            Elementwise::Ceil => return self.round(x, UPWARDS),
            _ => unreachable!("the verifier keeps {function:?} of floats out of a wide region"),
        };
        let mask = self.constant_bits(x.element, mask);
        self.binary(opcode, x, mask)
    }

    fn round(&mut self, x: Vector, direction: u8) -> Vector {
        let opcodes = match self.code.isa {
            WideIsa::Avx2 => avx2::ROUND,
            WideIsa::Avx512 => avx512::ROUND,
        };
        let opcode = sized(opcodes, x.element.size());
        let bytes = self.bytes(x.element);
        let register = self.pure(Class::Vector, |to| {
            VectorInst::new(opcode, (to.into(), bytes), (x.register.into(), bytes))
                .with_immediate(direction)
        });
        Vector::new(x.element, register)
    }

    fn float_binary(&mut self, function: Elementwise, a: Vector, b: Vector) -> Vector {
        let opcodes = match function {
            Elementwise::Add => opcodes::FLOAT_ADD,
            Elementwise::Sub => opcodes::FLOAT_SUB,
            Elementwise::Mul | Elementwise::MulContract => opcodes::FLOAT_MUL,
            Elementwise::Div => opcodes::FLOAT_DIV,
            Elementwise::Min | Elementwise::Max => {
                let extreme = self.extreme_or_first(function, a, b);
                return if b.is_number { extreme } else { self.nan_where_either_is(extreme, b, b) };
            }
            _ => unreachable!("the verifier keeps {function:?} of floats out of a wide region"),
        };
        self.binary(sized(opcodes, a.element.size()), a, b)
    }

    fn integer_unary(&mut self, function: Elementwise, x: Vector) -> Vector {
        match function {
            Elementwise::Not => self.map_with(Elementwise::Xor, x, u64::MAX),
            Elementwise::Neg => {
                let zero = self.constant(x.element, 0);
                self.map(Elementwise::Sub, &[zero, x])
            }
            Elementwise::Abs if !x.element.is_signed() => x,
            Elementwise::Abs if self.is_beyond_avx2(x.element) => {
                let negated = self.map(Elementwise::Neg, &[x]);
                self.map(Elementwise::Max, &[x, negated])
            }
            Elementwise::Abs => self.unary(sized(opcodes::ABS, x.element.size()), x),
            _ => unreachable!("the verifier refuses {function:?} of integers"),
        }
    }

    fn integer_binary(&mut self, function: Elementwise, a: Vector, b: Vector) -> Vector {
        use Elementwise::{Add, And, Lt, Max, Min, Mul, Or, Shl, Shr, Sub, Xor};

        let size = a.element.size();
        let is_signed = a.element.is_signed();
        let opcode = match function {
            Mul if self.is_beyond_avx2(a.element) => return self.multiply_by_halves(a, b),
            Min | Max if self.is_beyond_avx2(a.element) => {
                let is_less = self.compare(Lt, a, b);
                let [if_less, otherwise] = if function == Min { [a, b] } else { [b, a] };
                return self.select(is_less, if_less, otherwise);
            }
            Add => sized(opcodes::ADD, size),
            Sub => sized(opcodes::SUB, size),
            Mul => sized(opcodes::MUL, size),
            Min if is_signed => sized(opcodes::SIGNED_MIN, size),
            Min => sized(opcodes::UNSIGNED_MIN, size),
            Max if is_signed => sized(opcodes::SIGNED_MAX, size),
            Max => sized(opcodes::UNSIGNED_MAX, size),
            And => opcodes::AND,
            Or => opcodes::OR,
            Xor => opcodes::XOR,
            Shl => sized(opcodes::SHIFT_LEFT, size),
            Shr if is_signed => sized(opcodes::SHIFT_RIGHT_SIGNED, size),
            Shr => sized(opcodes::SHIFT_RIGHT, size),
            _ => unreachable!("the verifier keeps {function:?} of integers out of a wide region"),
        };
        self.binary(opcode, a, b)
    }

    /// Whether these are the 64-bit integers of AVX2, which has few instructions for them.
    fn is_beyond_avx2(&self, element: ElementType) -> bool {
        self.code.isa == WideIsa::Avx2 && element.size() == 8
    }

    /// The product of 64-bit integers, from three of their halves.
    fn multiply_by_halves(&mut self, a: Vector, b: Vector) -> Vector {
        let element = a.element;
        let [a, b] = [a, b].map(|factor| factor.reinterpreted(ElementType::U64));
        let upper_a = self.map_with(Elementwise::Shr, a, 32);
        let upper_b = self.map_with(Elementwise::Shr, b, 32);
        let [lower, first, second] = [[a, b], [upper_a, b], [a, upper_b]]
            .map(|[x, y]| self.binary(opcodes::MUL_LOWER_HALVES, x, y));
        let cross = self.map(Elementwise::Add, &[first, second]);
        let upper = self.map_with(Elementwise::Shl, cross, 32);
        self.map(Elementwise::Add, &[lower, upper]).reinterpreted(element)
    }
}
