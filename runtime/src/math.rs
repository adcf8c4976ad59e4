//! Mathematical functions over blocks of elements, as routines that compiled code calls directly.
//!
//! A routine gives an element the same result wherever it is in a block of any length, one
//! included. NaN, infinities, signed zeros, subnormals and overflow are as in C. The common `f32`
//! functions run at the machine's full vector width, within the bounds that [`Unary`] and
//! [`Binary`] state; the other `f32` functions round an `f64` result.

mod block;
pub mod fits;
mod scalar;
mod vector;

use tenon_element::ElementType;

pub use block::sum_exp;

/// Called as `(to, from, len)`. Both must be aligned and valid for `len` elements; they may be
/// equal, but must not otherwise overlap.
pub type UnaryRoutine = unsafe extern "C" fn(*mut u8, *const u8, usize);

/// Called as `(to, first, second, len)`, on the terms of [`UnaryRoutine`].
pub type BinaryRoutine = unsafe extern "C" fn(*mut u8, *const u8, *const u8, usize);

/// Called as `(to, from, len, shift)`, on the terms of [`UnaryRoutine`]. The shift and the sum are
/// the bits of `f32`s.
pub type SummingRoutine = unsafe extern "C" fn(*mut u8, *const u8, usize, u64) -> u64;

/// A function of one argument. Bounds are for `f32`, in units in the last place of the exact
/// result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    /// Within 1.5 ULPs.
    Exp,
    Expm1,
    /// Within 1.5 ULPs.
    Log,
    Log1p,
    /// Within 6 ULPs, and never beyond one in magnitude.
    Tanh,
    /// Within 3 ULPs.
    Sigmoid,
    /// Within 7 ULPs, and never beyond one in magnitude.
    Erf,
    /// Within 8 ULPs.
    Erfc,
    /// Within 2 ULPs.
    Sin,
    /// Within 2 ULPs.
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Asinh,
    Acosh,
    Atanh,
    Lgamma,
    /// NaN at its poles, the integers up to zero.
    Digamma,
}

/// A function of two arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    /// Within 0.6 ULPs for `f32`, so exact where the result can be.
    Pow,
    Atan2,
    /// C's `fmod`.
    Rem,
}

/// The routine for a function of `f32` or `f64`.
pub fn unary(function: Unary, element: ElementType) -> Option<UnaryRoutine> {
    match element {
        ElementType::F32 => {
            Some(block::unary(function).unwrap_or_else(|| scalar::unary::<f32>(function)))
        }
        ElementType::F64 => Some(scalar::unary::<f64>(function)),
        _ => None,
    }
}

/// The routine for a function of `f32` or `f64`.
pub fn binary(function: Binary, element: ElementType) -> Option<BinaryRoutine> {
    match element {
        ElementType::F32 if function == Binary::Pow => Some(block::pow()),
        ElementType::F32 => Some(scalar::binary::<f32>(function)),
        ElementType::F64 => Some(scalar::binary::<f64>(function)),
        _ => None,
    }
}
