//! Applies a vector function to a block of any length, without touching memory outside it.
#![allow(unsafe_code)]

use fearless_simd::prelude::*;
use fearless_simd::{f32x4, f32x16};

use super::{BinaryRoutine, Unary, UnaryRoutine, vector};
use crate::simd::{self, Isa, select};

macro_rules! routine {
    ($function:ident($($argument:ident),*) as $routine:ty) => {{
        unsafe extern "C" fn routine<S: Isa>(to: *mut u8, $($argument: *const u8,)* len: usize) {
            // SAFETY: the terms of a routine, which is only handed out for the machine's instruction set.
            unsafe {
                let simd = S::assume();
                simd.vectorize(#[inline(always)] move || {
                    let from = [$($argument),*];
                    // Long vectors span several registers, whose chains of dependent operations then overlap.
                    if len >= f32x16::<S>::LEN {
                        map::<S, f32x16<S>, _>(simd, to, from, len, #[inline(always)] |[$($argument),*]| vector::$function($($argument),*))
                    } else {
                        map_few(simd, to, from, len, #[inline(always)] |[$($argument),*]| vector::$function($($argument),*))
                    }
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

/// The block must hold at least one vector.
#[inline(always)]
unsafe fn map<S: Isa, V: SimdBase<S, Element = f32>, const N: usize>(
    simd: S,
    to: *mut u8,
    from: [*const u8; N],
    len: usize,
    function: impl Fn([V; N]) -> V,
) {
    // SAFETY: the terms of a routine; each vector ends within `len`.
    unsafe {
        // The last vector may overlap the one before it, so it is read before that is overwritten.
        let last = load(simd, from, len - V::LEN);
        for at in (0..(len - 1) / V::LEN).map(|vector| vector * V::LEN) {
            simd::store(to.add(at * 4), function(load(simd, from, at)));
        }
        simd::store(to.add((len - V::LEN) * 4), function(last));
    }
}

#[inline(always)]
unsafe fn load<S: Isa, V: SimdBase<S, Element = f32>, const N: usize>(
    simd: S,
    from: [*const u8; N],
    at: usize,
) -> [V; N] {
    let mut vectors = [V::splat(simd, 0.0); N];
    for (vector, from) in vectors.iter_mut().zip(from) {
        // SAFETY: the caller names a vector within the block.
        *vector = unsafe { simd::load(simd, from.add(at * 4)) };
    }
    vectors
}

/// Maps a short block in short vectors, and elements that do not fill one singly: reading back a buffer of single
/// stores would stall.
#[inline(always)]
unsafe fn map_few<S: Isa, const N: usize>(
    simd: S,
    to: *mut u8,
    from: [*const u8; N],
    len: usize,
    function: impl Fn([f32x4<S>; N]) -> f32x4<S>,
) {
    // SAFETY: the terms of a routine; each access is below `len`.
    unsafe {
        if len >= f32x4::<S>::LEN {
            return map(simd, to, from, len, function);
        }
        for index in 0..len {
            let mut vectors = [f32x4::splat(simd, 0.0); N];
            for (vector, from) in vectors.iter_mut().zip(from) {
                *vector = f32x4::splat(simd, from.cast::<f32>().add(index).read());
            }
            to.cast::<f32>().add(index).write(function(vectors)[0]);
        }
    }
}
