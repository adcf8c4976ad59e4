//! Applies a vector function to a block of any length, without touching memory outside it.
#![allow(unsafe_code)]

use fearless_simd::prelude::*;
use fearless_simd::{f32x4, f32x16};

use super::vector::{self, Floats};
use super::{BinaryRoutine, SummingRoutine, Unary, UnaryRoutine};
use crate::simd::{self, Isa, select};

/// A function of `N` vectors of any length.
trait Function<const N: usize>: Copy {
    /// Whether a block's results are summed.
    const SUMS: bool = false;

    fn at<S: Simd, V: Floats<S>>(self, arguments: [V; N]) -> V;
}

macro_rules! routine {
    ($function:ident($($argument:ident),*; $count:literal) as $routine:ty) => {{
        #[derive(Clone, Copy)]
        struct Named;
        impl Function<$count> for Named {
            #[inline(always)]
            fn at<S: Simd, V: Floats<S>>(self, [$($argument),*]: [V; $count]) -> V {
                vector::$function($($argument),*)
            }
        }
        unsafe extern "C" fn routine<S: Isa>(to: *mut u8, $($argument: *const u8,)* len: usize) {
            // SAFETY: the terms of a routine, which is only handed out for the machine's
            // instruction set.
            unsafe { apply::<S, _>(Named, to.cast(), [$($argument.cast()),*], len) };
        }
        select!(S => routine::<S> as $routine)
    }};
}

/// The vector routine for a function of `f32`, if it has one.
pub(super) fn unary(function: Unary) -> Option<UnaryRoutine> {
    Some(match function {
        Unary::Exp => routine!(exp(x; 1) as UnaryRoutine),
        Unary::Log => routine!(log(x; 1) as UnaryRoutine),
        Unary::Tanh => routine!(tanh(x; 1) as UnaryRoutine),
        Unary::Sigmoid => routine!(sigmoid(x; 1) as UnaryRoutine),
        Unary::Erf => routine!(erf(x; 1) as UnaryRoutine),
        Unary::Erfc => routine!(erfc(x; 1) as UnaryRoutine),
        Unary::Sin => routine!(sin(x; 1) as UnaryRoutine),
        Unary::Cos => routine!(cos(x; 1) as UnaryRoutine),
        _ => return None,
    })
}

pub(super) fn pow() -> BinaryRoutine {
    routine!(pow(x, y; 2) as BinaryRoutine)
}

/// The routine that stores `exp(x - shift)` for each `f32` of a block, and gives their sum.
pub fn sum_exp() -> SummingRoutine {
    #[derive(Clone, Copy)]
    struct Shifted(f32);
    impl Function<1> for Shifted {
        const SUMS: bool = true;

        #[inline(always)]
        fn at<S: Simd, V: Floats<S>>(self, [x]: [V; 1]) -> V {
            vector::exp(x - self.0)
        }
    }
    unsafe extern "C" fn routine<S: Isa>(
        to: *mut u8,
        from: *const u8,
        len: usize,
        shift: u64,
    ) -> u64 {
        // SAFETY: the terms of a routine, which is only handed out for the machine's instruction
        // set.
        let sum = unsafe {
            apply::<S, _>(Shifted(f32::from_bits(shift as u32)), to.cast(), [from.cast()], len)
        };
        sum.to_bits().into()
    }
    select!(S => routine::<S> as SummingRoutine)
}

/// # Safety
/// The terms of a routine, on a machine that has the instruction set.
#[inline(always)]
unsafe fn apply<S: Isa, const N: usize>(
    function: impl Function<N>,
    to: *mut f32,
    from: [*const f32; N],
    len: usize,
) -> f32 {
    // SAFETY: the caller's promise; each arm's vector fits the block.
    unsafe {
        let simd = S::assume();
        simd.vectorize(
            #[inline(always)]
            move || match len {
                0 => 0.0,
                1..4 => map_few(simd, function, to, from, len),
                4..16 => map::<S, f32x4<S>, _, N>(simd, function, to, from, len),
                // Long vectors span several registers, whose chains of dependent operations then
                // overlap.
                _ => map::<S, f32x16<S>, _, N>(simd, function, to, from, len),
            },
        )
    }
}

/// The block must hold at least one vector.
#[inline(always)]
unsafe fn map<S: Isa, V: Floats<S>, F: Function<N>, const N: usize>(
    simd: S,
    function: F,
    to: *mut f32,
    from: [*const f32; N],
    len: usize,
) -> f32 {
    let last = len - V::LEN;
    let mut sum = V::splat(simd, 0.0);
    // SAFETY: the terms of a routine; each vector ends within `len`.
    unsafe {
        // The last vector may overlap the one before it, so it is read before that is overwritten.
        let rest = load(simd, from, last);
        for at in (0..last.div_ceil(V::LEN)).map(|vector| vector * V::LEN) {
            let results = function.at::<S, V>(load(simd, from, at));
            simd::store(to.add(at).cast(), results);
            sum = if F::SUMS { sum + results } else { sum };
        }
        let results = function.at::<S, V>(rest);
        simd::store(to.add(last).cast(), results);
        let is_new =
            V::from_fn(simd, |lane| lane as f32).simd_ge((last.wrapping_neg() % V::LEN) as f32);
        if F::SUMS {
            (sum + vector::choose(is_new, results, V::splat(simd, 0.0))).reduce_sum()
        } else {
            0.0
        }
    }
}

#[inline(always)]
unsafe fn load<S: Isa, V: Floats<S>, const N: usize>(
    simd: S,
    from: [*const f32; N],
    at: usize,
) -> [V; N] {
    let mut vectors = [V::splat(simd, 0.0); N];
    for (vector, from) in vectors.iter_mut().zip(from) {
        // SAFETY: the caller names a vector within the block.
        *vector = unsafe { simd::load(simd, from.add(at).cast()) };
    }
    vectors
}

/// Maps one to three elements. They are read singly, since a wider load of single stores would
/// stall.
#[inline(always)]
unsafe fn map_few<S: Isa, const N: usize>(
    simd: S,
    function: impl Function<N>,
    to: *mut f32,
    from: [*const f32; N],
    len: usize,
) -> f32 {
    let positions = [0, len / 2, len - 1, 0];
    let mut vectors = [f32x4::splat(simd, 0.0); N];
    // SAFETY: the terms of a routine; each position is below `len`.
    unsafe {
        for (vector, from) in vectors.iter_mut().zip(from) {
            *vector = f32x4::from_fn(simd, |lane| from.add(positions[lane]).read());
        }
        let results = function.at(vectors);
        (0..3).for_each(|lane| to.add(positions[lane]).write(results[lane]));
        results[0] + if len > 1 { results[1] } else { 0.0 } + if len > 2 { results[2] } else { 0.0 }
    }
}
