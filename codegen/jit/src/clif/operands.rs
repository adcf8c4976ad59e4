//! What instructions work on: scalars, vectors of any number of lanes, and addresses.

use std::rc::Rc;

use cranelift_codegen::ir::{self, Value, types};
use smallvec::SmallVec;
use tenon_ir::{ElementType, Elementwise, Number};

use crate::image::ConstantId;

/// The bytes in an index, an address, and each parameter of a routine.
pub(crate) const WORD_BYTES: usize = 8;
/// The bytes in the one size of vector that Cranelift has.
pub(super) const VECTOR_BYTES: usize = 16;

pub(crate) type Registers = SmallVec<[Value; 4]>;

/// One number or address. Unless it is in a register, it is materialised again at each use, and so
/// takes none in between.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scalar {
    /// The bits, extended with zeros.
    Immediate(i64),
    /// An address in a constant buffer, which the linker fills in.
    InConstant {
        constant: ConstantId,
        offset: i64,
    },
    Register(Value),
}

impl Scalar {
    pub const ZERO: Self = Self::Immediate(0);
    pub const ONE: Self = Self::Immediate(1);

    pub fn as_immediate(self) -> Option<i64> {
        if let Self::Immediate(bits) = self { Some(bits) } else { None }
    }

    /// The number that an immediate stands for.
    pub(super) fn as_number(self, element: ElementType) -> Option<Number> {
        self.as_immediate().map(|bits| element.decode(bits as u64))
    }

    pub(super) fn from_number(element: ElementType, number: Number) -> Self {
        Self::Immediate(element.encode(number) as i64)
    }
}

impl From<Value> for Scalar {
    fn from(value: Value) -> Self {
        Self::Register(value)
    }
}

impl From<usize> for Scalar {
    fn from(value: usize) -> Self {
        Self::Immediate(value as i64)
    }
}

/// A scalar or a vector of the IR. A scalar is a vector that is the same in every lane, so each
/// operation is written once for both.
#[derive(Clone, Debug)]
pub(crate) struct Numeric {
    pub element: ElementType,
    pub(super) storage: Storage,
    /// Whether a `loop.assume_not_nan` vouches for it wherever there is more than one lane.
    pub is_assumed_not_nan: bool,
}

/// Where the lanes of a value are.
#[derive(Clone, Debug)]
pub(super) enum Storage {
    /// One scalar serves all lanes.
    Uniform(Scalar),
    /// Each lane is a scalar of its own.
    PerLane(Rc<[Scalar]>),
    /// In vector registers, in order. Lanes that do not fill one leave its upper part unspecified.
    /// Booleans are masks of all ones or all zeros, as wide as whatever was compared.
    Packed(Registers),
    /// Side by side in memory, so that the instruction of their one user can load them. That user
    /// must come before any store.
    InMemory(Address),
}

impl Numeric {
    pub(super) fn new(element: ElementType, storage: Storage) -> Self {
        Self { element, storage, is_assumed_not_nan: false }
    }

    pub fn uniform(element: ElementType, scalar: impl Into<Scalar>) -> Self {
        Self::new(element, Storage::Uniform(scalar.into()))
    }

    pub fn index(scalar: impl Into<Scalar>) -> Self {
        Self::uniform(ElementType::I64, scalar)
    }

    pub fn constant(element: ElementType, number: impl Into<Number>) -> Self {
        Self::uniform(element, Scalar::from_number(element, number.into()))
    }

    pub(super) fn packed(element: ElementType, registers: Registers) -> Self {
        Self::new(element, Storage::Packed(registers))
    }

    /// A value from one scalar for each lane.
    pub(super) fn from_lanes(element: ElementType, lanes: &[Scalar]) -> Self {
        match *lanes {
            [only] => Self::uniform(element, only),
            _ => Self::new(element, Storage::PerLane(lanes.into())),
        }
    }

    pub fn as_uniform(&self) -> Option<Scalar> {
        if let Storage::Uniform(scalar) = self.storage { Some(scalar) } else { None }
    }

    pub fn is_uniform(&self) -> bool {
        self.as_uniform().is_some()
    }

    /// The number that every lane is known to hold.
    pub fn as_constant(&self) -> Option<Number> {
        self.as_uniform()?.as_number(self.element)
    }

    /// Whether its lanes are in scalar registers, from which packing them would take work.
    pub(super) fn is_scalarized(&self) -> bool {
        let Storage::PerLane(lanes) = &self.storage else {
            return false;
        };
        lanes.iter().any(|lane| lane.as_immediate().is_none())
    }
}

/// A register and a displacement. Cranelift folds the addition that made the register into the
/// access too.
#[derive(Clone, Copy, Debug)]
pub(super) struct Address {
    pub base: Value,
    pub displacement: i32,
}

impl Address {
    /// The address a few bytes on, within one vector.
    pub fn plus(self, bytes: usize) -> Self {
        Self { displacement: self.displacement + bytes as i32, ..self }
    }
}

/// The type of the register that holds an element. A type that is only stored and cast is held as
/// its bits.
pub(crate) fn scalar_type(element: ElementType) -> ir::Type {
    match element {
        ElementType::F32 => types::F32,
        ElementType::F64 => types::F64,
        _ => integer_type(element.size()),
    }
}

pub(super) fn integer_type(bytes: usize) -> ir::Type {
    ir::Type::int_with_byte_size(bytes as u16).expect("an element has 1, 2, 4 or 8 bytes")
}

pub(super) fn vector_type(element: ElementType) -> ir::Type {
    vector_of(scalar_type(element))
}

pub(super) fn integer_vector_type(lane_bytes: usize) -> ir::Type {
    vector_of(integer_type(lane_bytes))
}

fn vector_of(lane: ir::Type) -> ir::Type {
    lane.by(VECTOR_BYTES as u32 / lane.bytes()).expect("every scalar type has a vector")
}

/// The element type of a function's result, given that of its operands.
pub(super) fn result_element(function: Elementwise, element: ElementType) -> ElementType {
    if function.is_comparison() { ElementType::Bool } else { element }
}
