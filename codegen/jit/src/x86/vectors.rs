//! Instruction selection for vectors that each fit one register.
//!
//! All vectors of a loop have the same lanes, so one of narrower elements fills only the lower part
//! of its register, and a cast is mostly one instruction. The rest of a register holds anything. A
//! float scalar is a vector of one lane.
//!
//! Booleans are masks. Those of AVX-512 have a bit for each lane. Those of AVX2 are vectors, whose
//! lanes are all ones or all zeros.

mod arithmetic;
mod casts;
mod masks;
mod memory;
mod strides;
mod tables;

use tenon_ir::ops::loops::WideIsa;
use tenon_ir::{ElementType, Number};

use super::builder::{Builder, Constant};
use super::instruction::{Class, Inst, Reg, VectorInst, XMM_BYTES};
use super::opcodes::{self, Opcode, avx2, avx512, sized};
use super::words::Word;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Vector {
    pub element: ElementType,
    pub register: Reg,
    /// Whether no lane can be NaN.
    pub is_number: bool,
    origin: Origin,
}

/// The last step that made a vector, where a cast can do without it.
#[derive(Clone, Copy, Debug)]
enum Origin {
    Other,
    /// It is these floats, rounded to the nearest whole numbers.
    Rounded(Reg),
    /// It is these `i32`s, each of which its own type can hold.
    Narrowed(Reg),
}

impl Vector {
    pub fn new(element: ElementType, register: Reg) -> Self {
        Self { element, register, is_number: false, origin: Origin::Other }
    }

    /// The same bits as a type of the same size.
    pub fn reinterpreted(self, element: ElementType) -> Self {
        Self::new(element, self.register)
    }
}

/// What all the vectors at one place in the code have in common.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub lanes: usize,
    /// The size of the widest element, which is also that of a lane of a mask of AVX2.
    pub widest_bytes: usize,
}

impl Shape {
    pub const SCALAR: Self = Self { lanes: 1, widest_bytes: 8 };
}

/// Builds instructions on vectors of one shape.
pub(crate) struct Simd<'a> {
    code: &'a mut Builder,
    shape: Shape,
}

impl Builder {
    pub fn simd(&mut self, shape: Shape) -> Simd<'_> {
        Simd { code: self, shape }
    }

    /// The float scalar at an offset in the environment, which the function must not write.
    pub fn float_argument(&mut self, element: ElementType, offset: usize) -> Vector {
        Vector::new(element, self.argument(Class::Vector, offset, element.size().max(4)))
    }
}

impl Simd<'_> {
    /// The same number in every lane.
    pub fn constant(&mut self, element: ElementType, number: impl Into<Number>) -> Vector {
        self.constant_bits(element, element.encode(number.into()))
    }

    pub fn constant_bits(&mut self, element: ElementType, bits: u64) -> Vector {
        if element == ElementType::Bool {
            let flags = self.constant_bits(self.widest_integer(), bits);
            return self.mask_of_flags(flags);
        }
        let is_number = !element.decode(bits).to_f64().is_nan();
        Vector { is_number, ..self.constant_lanes(element, |_| bits) }
    }

    /// `first`, `first + 1` and so on.
    pub fn lane_numbers(&mut self, element: ElementType, first: usize) -> Vector {
        self.constant_lanes(element, |lane| (first + lane) as u64)
    }

    /// The first lane of a vector in every lane.
    pub fn broadcast(&mut self, scalar: Vector) -> Vector {
        if self.shape.lanes == 1 {
            return scalar;
        }
        let size = scalar.element.size();
        let opcode = sized(opcodes::BROADCAST, size);
        let register = self.transfer(opcode, self.bytes(scalar.element), (scalar.register, size));
        Vector { register, origin: Origin::Other, ..scalar }
    }

    /// An integer or a boolean in every lane.
    pub fn splat_word(&mut self, element: ElementType, word: &Word) -> Vector {
        if let Some(bits) = word.as_constant() {
            return self.constant_bits(element, bits as u64);
        }
        if element == ElementType::Bool {
            let flags = self.splat_word(self.widest_integer(), word);
            return self.mask_of_flags(flags);
        }
        let from = self.code.register(word);
        let bytes = element.size().max(4);
        let first = self.transfer(sized(opcodes::INTO_FIRST_LANE, bytes), bytes, (from, bytes));
        self.broadcast(Vector::new(element, first))
    }

    /// The first lane of integers or booleans, or the bits of that of floats.
    pub fn first_lane(&mut self, x: Vector) -> Word {
        if x.element == ElementType::Bool {
            let flags = self.cast(x, self.widest_integer());
            return self.first_lane(flags);
        }
        let bytes = x.element.size().max(4);
        let opcode = sized(opcodes::FROM_FIRST_LANE, bytes);
        let from = (x.register.into(), bytes);
        let word = self.code.pure(Class::General, |to| {
            Inst::Vector(VectorInst::new(opcode, (to.into(), bytes), from))
        });
        let integer = if x.element.is_float() { unsigned(x.element.size()) } else { x.element };
        self.code.wrap(word.into(), integer)
    }

    /// The upper half of the lanes, as a vector of half as many.
    pub fn upper_half(&mut self, x: Vector) -> Vector {
        let half = self.shape.lanes * x.element.size() / 2;
        let register = if half >= XMM_BYTES {
            self.extract_part(x.register, 2 * half, half, 1)
        } else {
            let source = x.register;
            self.pure(Class::Vector, |to| {
                VectorInst::binary(opcodes::ROTATE_BYTES, XMM_BYTES, to, source, source)
                    .with_immediate(half as u8)
            })
        };
        Vector { register, origin: Origin::Other, ..x }
    }

    fn has_mask_registers(&self) -> bool {
        self.code.isa == WideIsa::Avx512
    }

    /// The size of the register that holds a vector.
    fn bytes(&self, element: ElementType) -> usize {
        let size =
            if element == ElementType::Bool { self.shape.widest_bytes } else { element.size() };
        (self.shape.lanes * size).max(XMM_BYTES)
    }

    fn widest_integer(&self) -> ElementType {
        signed(self.shape.widest_bytes)
    }

    fn constant_lanes(&mut self, element: ElementType, bits_of: impl Fn(usize) -> u64) -> Vector {
        let mut constant: Constant = [0; _];
        for (lane, bytes) in constant.chunks_exact_mut(element.size()).enumerate() {
            bytes.copy_from_slice(&bits_of(lane).to_le_bytes()[..element.size()]);
        }
        Vector::new(element, self.code.pooled(constant))
    }

    fn pure(&mut self, class: Class, make: impl Fn(Reg) -> VectorInst) -> Reg {
        self.code.pure(class, |to| Inst::Vector(make(to)))
    }

    /// An instruction with one source, given with its size.
    fn transfer(&mut self, opcode: Opcode, to_bytes: usize, (from, bytes): (Reg, usize)) -> Reg {
        self.pure(Class::Vector, |to| {
            VectorInst::new(opcode, (to.into(), to_bytes), (from.into(), bytes))
        })
    }

    fn unary(&mut self, opcode: Opcode, x: Vector) -> Vector {
        let bytes = self.bytes(x.element);
        Vector::new(x.element, self.transfer(opcode, bytes, (x.register, bytes)))
    }

    fn binary(&mut self, opcode: Opcode, a: Vector, b: Vector) -> Vector {
        let bytes = self.bytes(a.element);
        let make = |to| VectorInst::binary(opcode, bytes, to, a.register, b.register);
        Vector::new(a.element, self.pure(Class::Vector, make))
    }

    /// The part of `part_bytes` with this number, of a register of `bytes`.
    fn extract_part(&mut self, from: Reg, bytes: usize, part_bytes: usize, number: usize) -> Reg {
        if number == 0 {
            return from;
        }
        let opcode = match self.code.isa {
            WideIsa::Avx2 => avx2::EXTRACT_HALF,
            WideIsa::Avx512 => avx512::EXTRACT_PART[usize::from(part_bytes > XMM_BYTES)],
        };
        self.pure(Class::Vector, |to| {
            VectorInst::new(opcode, (to.into(), part_bytes), (from.into(), bytes))
                .with_immediate(number as u8)
        })
    }

    /// One register from two of `half_bytes`.
    fn join(&mut self, lower: Reg, upper: Reg, half_bytes: usize) -> Reg {
        let opcode = match self.code.isa {
            WideIsa::Avx2 => avx2::INSERT_HALF,
            WideIsa::Avx512 => avx512::INSERT_PART[usize::from(half_bytes > XMM_BYTES)],
        };
        self.pure(Class::Vector, |to| VectorInst {
            rm_bytes: half_bytes,
            ..VectorInst::binary(opcode, 2 * half_bytes, to, lower, upper).with_immediate(1)
        })
    }
}

fn signed(bytes: usize) -> ElementType {
    use ElementType::{I8, I16, I32, I64};
    [I8, I16, I32, I64][bytes.ilog2() as usize]
}

fn unsigned(bytes: usize) -> ElementType {
    use ElementType::{U8, U16, U32, U64};
    [U8, U16, U32, U64][bytes.ilog2() as usize]
}
