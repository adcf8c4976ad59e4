//! Block conversions between `f32` and the 16-bit floats, which round to nearest, ties to even.
#![allow(unsafe_code)]

use std::slice;

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use tenon_element::ElementType;

use super::UnaryRoutine;

/// The routine that converts `f16` or `bf16` to `f32`, or back. Its blocks must not overlap.
pub fn convert(from: ElementType, to: ElementType) -> Option<UnaryRoutine> {
    match (from, to) {
        (ElementType::F16, ElementType::F32) => Some(widen::<f16>),
        (ElementType::BF16, ElementType::F32) => Some(widen::<bf16>),
        (ElementType::F32, ElementType::F16) => Some(narrow::<f16>),
        (ElementType::F32, ElementType::BF16) => Some(narrow::<bf16>),
        _ => None,
    }
}

unsafe extern "C" fn widen<T>(to: *mut u8, from: *const u8, len: usize)
where
    [T]: HalfFloatSliceExt,
{
    // SAFETY: the terms of `convert`.
    unsafe {
        slice::from_raw_parts(from.cast::<T>(), len).convert_to_f32_slice(slice::from_raw_parts_mut(to.cast(), len))
    }
}

unsafe extern "C" fn narrow<T>(to: *mut u8, from: *const u8, len: usize)
where
    [T]: HalfFloatSliceExt,
{
    // SAFETY: the terms of `convert`.
    unsafe {
        slice::from_raw_parts_mut(to.cast::<T>(), len).convert_from_f32_slice(slice::from_raw_parts(from.cast(), len))
    }
}
