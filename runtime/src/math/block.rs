//! Applies a vector function to a block of any length, without touching memory outside it.
#![allow(unsafe_code)]

use fearless_simd::prelude::*;

use super::{BinaryRoutine, Unary, UnaryRoutine, vector};
use crate::simd::{self, Isa, select};

macro_rules! routine {
    ($function:ident($($argument:ident),*) as $routine:ty) => {{
        unsafe extern "C" fn routine<S: Isa>(to: *mut u8, $($argument: *const u8,)* len: usize) {
            // SAFETY: the terms of a routine, which is only handed out for the machine's instruction set.
            unsafe {
                let simd = S::assume();
                simd.vectorize(#[inline(always)] move || {
                    map(simd, to, [$($argument),*], len, #[inline(always)] |[$($argument),*]| vector::$function::<S>($($argument),*))
                })
            }
        }
        select!(S => routine::<S> as $routine)
    }};
}

/// The vector routine for a function of `f32`, if it has one.
pub(super) fn unary(function: Unary) -> Option<UnaryRoutine> {
    Some(match function {
        Unary::Exp => routine!(exp(x) as UnaryRoutine),
        Unary::Log => routine!(log(x) as UnaryRoutine),
        Unary::Tanh => routine!(tanh(x) as UnaryRoutine),
        Unary::Sigmoid => routine!(sigmoid(x) as UnaryRoutine),
        Unary::Erf => routine!(erf(x) as UnaryRoutine),
        Unary::Erfc => routine!(erfc(x) as UnaryRoutine),
        Unary::Sin => routine!(sin(x) as UnaryRoutine),
        Unary::Cos => routine!(cos(x) as UnaryRoutine),
        _ => return None,
    })
}

pub(super) fn pow() -> BinaryRoutine {
    routine!(pow(x, y) as BinaryRoutine)
}

#[inline(always)]
unsafe fn map<S: Isa, const N: usize>(
    simd: S,
    to: *mut u8,
    from: [*const u8; N],
    len: usize,
    function: impl Fn([S::f32s; N]) -> S::f32s,
) {
    let lanes = S::f32s::LEN;
    // SAFETY: the terms of a routine; each access is below `len`.
    unsafe {
        if len < lanes {
            if len > 0 {
                let results = function(load_few(simd, from, len)).to_array();
                for (lane, result) in results.into_iter().enumerate().take(lanes - 1) {
                    if lane >= len {
                        break;
                    }
                    to.cast::<f32>().add(lane).write(result);
                }
            }
            return;
        }
        // The last vector may overlap the one before it, so it is read before that is overwritten.
        let last = load(simd, from, len - lanes);
        for at in (0..(len - 1) / lanes).map(|vector| vector * lanes) {
            simd::store(to.add(at * 4), function(load(simd, from, at)));
        }
        simd::store(to.add((len - lanes) * 4), function(last));
    }
}

#[inline(always)]
unsafe fn load<S: Isa, const N: usize>(simd: S, from: [*const u8; N], at: usize) -> [S::f32s; N] {
    let mut vectors = [S::f32s::splat(simd, 0.0); N];
    for (vector, from) in vectors.iter_mut().zip(from) {
        // SAFETY: the caller names a vector within the block.
        *vector = unsafe { simd::load(simd, from.add(at * 4)) };
    }
    vectors
}

/// Builds vectors in registers, since reading back a buffer of single stores would stall. Spare lanes repeat the first.
#[inline(always)]
unsafe fn load_few<S: Isa, const N: usize>(simd: S, from: [*const u8; N], len: usize) -> [S::f32s; N] {
    let (mut vectors, lanes) = ([S::f32s::splat(simd, 0.0); N], S::i32s::from_fn(simd, |lane| lane as i32));
    for (vector, from) in vectors.iter_mut().zip(from) {
        // SAFETY: the block has `len` elements, and at least one.
        unsafe {
            *vector = S::f32s::splat(simd, from.cast::<f32>().read());
            for lane in 1..len {
                *vector = lanes
                    .simd_eq(lane as i32)
                    .select(S::f32s::splat(simd, from.cast::<f32>().add(lane).read()), *vector);
            }
        }
    }
    vectors
}
