//! Loops over rows of any length, a vector at a time.
#![allow(unsafe_code)]

use crate::simd::{Floats, Isa, Mask, prefetch};
use crate::target::CACHE_LINE;

/// Calls `body(at, len)` for each vector of `0..len`. Only the last may be short, so in the loop
/// over the others `len` is a constant.
#[inline(always)]
pub(super) fn for_each_vector<S: Isa>(len: usize, mut body: impl FnMut(usize, usize)) {
    let whole = len / S::LANES;
    for vector in 0..whole {
        body(vector * S::LANES, S::LANES);
    }
    if !len.is_multiple_of(S::LANES) {
        body(whole * S::LANES, len % S::LANES);
    }
}

/// Replaces each vector `x` of a row by `change(x, at, len)`. Lanes beyond `len` are zero.
#[inline(always)]
pub(super) fn update<S: Isa>(
    simd: S,
    row: &mut [f32],
    mut change: impl FnMut(Floats<S>, usize, usize) -> Floats<S>,
) {
    let start = row.as_mut_ptr();
    for_each_vector::<S>(
        row.len(),
        #[inline(always)]
        // SAFETY: the lanes are within the row.
        |at, len| unsafe {
            let address = start.add(at).cast();
            store(change(load(simd, address, len), at, len), address, len);
        },
    );
}

/// Calls `body` for each vector of a row. Lanes beyond the row's end are zero.
#[inline(always)]
pub(super) fn visit<S: Isa>(simd: S, row: &[f32], mut body: impl FnMut(Floats<S>)) {
    for_each_vector::<S>(
        row.len(),
        #[inline(always)]
        // SAFETY: the lanes are within the row.
        |at, len| body(unsafe { load(simd, row.as_ptr().add(at).cast(), len) }),
    );
}

/// The vector of a row from `at` on. Lanes beyond `len` are zero.
#[inline(always)]
pub(super) fn part_of<S: Isa>(simd: S, row: &[f32], at: usize, len: usize) -> Floats<S> {
    // SAFETY: the lanes are within the row.
    unsafe { load(simd, row[at..at + len].as_ptr().cast(), len) }
}

/// The first `len` lanes of `x`, and `padding` in the others.
#[inline(always)]
pub(super) fn padded<S: Isa>(x: Floats<S>, len: usize, padding: f32) -> Floats<S> {
    if len == S::LANES { x } else { Mask::first(x.simd(), len).select(x, padding) }
}

/// Starts to fetch `len` floats, which need not exist.
#[inline(always)]
pub(super) fn prefetch_floats(start: *const u8, len: usize) {
    let end = start.addr().wrapping_add(len * size_of::<f32>());
    let mut line = start.map_addr(|address| address / CACHE_LINE * CACHE_LINE);
    while line.addr() < end {
        prefetch(line);
        line = line.wrapping_add(CACHE_LINE);
    }
}

/// # Safety
/// `len` floats, from one to a vector's worth, must be readable.
#[inline(always)]
pub(super) unsafe fn load<S: Isa>(simd: S, from: *const u8, len: usize) -> Floats<S> {
    // SAFETY: the caller's promise.
    unsafe {
        if len == S::LANES { Floats::load(simd, from) } else { Floats::load_first(simd, from, len) }
    }
}

/// # Safety
/// `len` floats, from one to a vector's worth, must be writable.
#[inline(always)]
pub(super) unsafe fn store<S: Isa>(x: Floats<S>, to: *mut u8, len: usize) {
    // SAFETY: the caller's promise.
    unsafe { if len == S::LANES { x.store(to) } else { x.store_first(to, len) } }
}
