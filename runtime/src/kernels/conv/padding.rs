//! Zero times an infinity or a NaN is a NaN. The microkernels skip the padding, so those NaNs are
//! put in afterwards.
#![allow(unsafe_code)]

use std::ops::Range;

use tenon_element::ElementType;

use super::packing::FilterLayout;
use crate::kernels::Error;
use crate::kernels::pacer::{Pacer, WORK_PER_POLL};

/// Whether no weight is an infinity or a NaN, so that skipping the padding gives what multiplying
/// it would.
///
/// # Safety
/// `weights` must be packed as `layout` says.
pub(super) unsafe fn are_all_finite(
    layout: &FilterLayout,
    weights: *const u8,
    pacer: &mut Pacer,
) -> Result<bool, Error> {
    let element = layout.element();
    if !element.is_float() || layout.bytes == 0 {
        return Ok(true);
    }
    let matrix = &layout.matrix;
    // The bytes that round a matrix up to a cache line are never written.
    let written = matrix.offset(0, matrix.columns.next_multiple_of(matrix.width));
    for index in 0..layout.matrix_count() {
        // SAFETY: packing has written every panel of the matrix.
        let bytes =
            unsafe { std::slice::from_raw_parts(weights.add(index * matrix.bytes), written) };
        for piece in bytes.chunks(WORK_PER_POLL) {
            pacer.spend(piece.len())?;
            if !are_finite(element, piece) {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

/// Whether one of these rows of the weights makes a NaN of the padding, for an output channel.
///
/// # Safety
/// `weights` must be packed as `layout` says, and have these rows and this channel.
pub(super) unsafe fn makes_nan(
    layout: &FilterLayout,
    weights: *const u8,
    mut rows: Range<usize>,
    channel: usize,
) -> bool {
    let element = layout.element();
    let matrix = &layout.matrix;
    let start = weights.wrapping_add(channel / matrix.columns * matrix.bytes);
    rows.any(|row| {
        let offset = matrix.unit_offset(row, channel % matrix.columns);
        // SAFETY: the caller's promise.
        let weight = unsafe { std::slice::from_raw_parts(start.add(offset), element.size()) };
        !are_finite(element, weight)
    })
}

/// # Safety
/// An element of this float type must be writable at `to`.
pub(super) unsafe fn write_nan(element: ElementType, to: *mut u8) {
    // SAFETY: the caller's promise.
    unsafe {
        if element == ElementType::F32 {
            to.cast::<f32>().write_unaligned(f32::NAN);
        } else {
            to.cast::<f64>().write_unaligned(f64::NAN);
        }
    }
}

/// Has no early exit, so that it runs on vectors.
fn are_finite(element: ElementType, bytes: &[u8]) -> bool {
    let mut all = true;
    if element == ElementType::F32 {
        for &bits in bytes.as_chunks().0 {
            all &= f32::from_ne_bytes(bits).is_finite();
        }
    } else {
        for &bits in bytes.as_chunks().0 {
            all &= f64::from_ne_bytes(bits).is_finite();
        }
    }
    all
}
