//! Zero times an infinity or a NaN is a NaN. The kernels skip the padding, so those NaNs are put in
//! afterwards.
#![allow(unsafe_code)]

use std::ops::Range;

use tenon_element::ElementType;

use super::filter::{Packing, Start};
use crate::kernels::Error;
use crate::kernels::pacer::{Pacer, WORK_PER_POLL};

/// Whether no weight is an infinity or a NaN, so that skipping the padding gives what multiplying
/// it would.
///
/// # Safety
/// `weights` must be packed as `packing` says.
pub(super) unsafe fn are_all_finite(
    packing: &Packing,
    weights: Start,
    pacer: &mut Pacer,
) -> Result<bool, Error> {
    let element = packing.element();
    if !element.is_float() || packing.bytes == 0 {
        return Ok(true);
    }
    let format = &packing.format;
    let filled = format.offset(0, format.columns.next_multiple_of(format.width));
    for matrix in 0..packing.matrices() {
        // SAFETY: packing has written every panel of the matrix.
        let bytes =
            unsafe { std::slice::from_raw_parts(weights.0.add(matrix * format.bytes), filled) };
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
/// `weights` must be packed as `packing` says, and have these rows and this channel.
pub(super) unsafe fn makes_nan(
    packing: &Packing,
    weights: Start,
    mut rows: Range<usize>,
    channel: usize,
) -> bool {
    let element = packing.element();
    let format = &packing.format;
    let matrix = channel / format.columns;
    let column = channel % format.columns;
    let lane = column % format.width;
    rows.any(|row| {
        let offset =
            matrix * format.bytes + format.offset(row, column - lane) + lane * element.size();
        // SAFETY: the caller's promise.
        let weight = unsafe { std::slice::from_raw_parts(weights.0.add(offset), element.size()) };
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
    if element == ElementType::F32 {
        bytes
            .as_chunks()
            .0
            .iter()
            .fold(true, |all, &bits| all & f32::from_ne_bytes(bits).is_finite())
    } else {
        bytes
            .as_chunks()
            .0
            .iter()
            .fold(true, |all, &bits| all & f64::from_ne_bytes(bits).is_finite())
    }
}
