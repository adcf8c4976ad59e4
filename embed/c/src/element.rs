//! Element types as numbers that never change.

use tenon::ElementType;

/// An element type, numbered as in ONNX. One narrower than a byte takes the low bits of a byte.
#[derive(Clone, Copy)]
#[repr(C)]
pub enum TenonType {
    Unknown = 0,
    F32 = 1,
    U8 = 2,
    I8 = 3,
    U16 = 4,
    I16 = 5,
    I32 = 6,
    I64 = 7,
    /// The elements are `TenonString`s.
    String = 8,
    Bool = 9,
    F16 = 10,
    F64 = 11,
    U32 = 12,
    U64 = 13,
    Complex64 = 14,
    Complex128 = 15,
    Bf16 = 16,
    F8e4m3 = 17,
    F8e4m3uz = 18,
    F8e5m2 = 19,
    F8e5m2uz = 20,
    U4 = 21,
    I4 = 22,
    F4e2m1 = 23,
    F8e8m0 = 24,
    U2 = 25,
    I2 = 26,
}

const PAIRS: [(TenonType, ElementType); ElementType::ALL.len()] = [
    (TenonType::F32, ElementType::F32),
    (TenonType::U8, ElementType::U8),
    (TenonType::I8, ElementType::I8),
    (TenonType::U16, ElementType::U16),
    (TenonType::I16, ElementType::I16),
    (TenonType::I32, ElementType::I32),
    (TenonType::I64, ElementType::I64),
    (TenonType::String, ElementType::Str),
    (TenonType::Bool, ElementType::Bool),
    (TenonType::F16, ElementType::F16),
    (TenonType::F64, ElementType::F64),
    (TenonType::U32, ElementType::U32),
    (TenonType::U64, ElementType::U64),
    (TenonType::Complex64, ElementType::C64),
    (TenonType::Complex128, ElementType::C128),
    (TenonType::Bf16, ElementType::BF16),
    (TenonType::F8e4m3, ElementType::F8E4M3),
    (TenonType::F8e4m3uz, ElementType::F8E4M3Uz),
    (TenonType::F8e5m2, ElementType::F8E5M2),
    (TenonType::F8e5m2uz, ElementType::F8E5M2Uz),
    (TenonType::U4, ElementType::U4),
    (TenonType::I4, ElementType::I4),
    (TenonType::F4e2m1, ElementType::F4E2M1),
    (TenonType::F8e8m0, ElementType::F8E8M0),
    (TenonType::U2, ElementType::U2),
    (TenonType::I2, ElementType::I2),
];

pub fn from_number(number: u32) -> Option<ElementType> {
    PAIRS.iter().find(|&&(known, _)| known as u32 == number).map(|&(_, element)| element)
}

pub fn to_number(element: Option<ElementType>) -> u32 {
    PAIRS
        .iter()
        .find(|&&(_, known)| Some(known) == element)
        .map_or(TenonType::Unknown, |&(number, _)| number) as u32
}
