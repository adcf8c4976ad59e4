//! Applies a vector function to a block of any length, without touching memory outside it.
#![allow(unsafe_code)]

use fearless_simd::prelude::*;
use fearless_simd::{f32x4, f32x16};

use super::vector::{self, Floats};
use super::{BinaryRoutine, SummingRoutine, Unary, UnaryRoutine};
use crate::simd::{self, Isa, select};

/// A function of `N` vectors of any length.
trait VectorFunction<const N: usize>: Copy {
    /// Whether a block's results are summed.
    const SUMS: bool = false;

    fn evaluate<S: Simd, V: Floats<S>>(self, arguments: [V; N]) -> V;
}

/// The host's routine for a function of [`vector`], given its arguments and their number.
macro_rules! routine {
    ($function:ident($($argument:ident),*; $count:literal) as $routine:ty) => {{
        #[derive(Clone, Copy)]
        struct Named;
        impl VectorFunction<$count> for Named {
            #[inline(always)]
            fn evaluate<S: Simd, V: Floats<S>>(self, [$($argument),*]: [V; $count]) -> V {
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
        Unary::Expm1
        | Unary::Log1p
        | Unary::Tan
        | Unary::Asin
        | Unary::Acos
        | Unary::Atan
        | Unary::Sinh
        | Unary::Cosh
        | Unary::Asinh
        | Unary::Acosh
        | Unary::Atanh
        | Unary::Lgamma
        | Unary::Digamma => return None,
    })
}

pub(super) fn pow() -> BinaryRoutine {
    routine!(pow(x, y; 2) as BinaryRoutine)
}

/// The routine that stores `exp(x - shift)` for each `f32` of a block, and gives their sum.
pub fn sum_exp() -> SummingRoutine {
    #[derive(Clone, Copy)]
    struct Shifted(f32);
    impl VectorFunction<1> for Shifted {
        const SUMS: bool = true;

        #[inline(always)]
        fn evaluate<S: Simd, V: Floats<S>>(self, [x]: [V; 1]) -> V {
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

/// Stores the function of each element, and gives the sum of the results if the function asks for
/// it.
///
/// # Safety
/// The terms of a routine, on a machine that has the instruction set.
#[inline(always)]
unsafe fn apply<S: Isa, const N: usize>(
    function: impl VectorFunction<N>,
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

/// Maps whole vectors. The last ends with the block, and so needs no mask.
///
/// # Safety
/// The terms of a routine, for a block of at least one vector.
#[inline(always)]
unsafe fn map<S: Isa, V: Floats<S>, F: VectorFunction<N>, const N: usize>(
    simd: S,
    function: F,
    to: *mut f32,
    from: [*const f32; N],
    len: usize,
) -> f32 {
    let last_start = len - V::LEN;
    // The last vector may overlap the one before it, so it is read before that is overwritten.
    // SAFETY: it ends with the block.
    let last_arguments = unsafe { load(simd, from, last_start) };
    let mut sum = V::splat(simd, 0.0);
    for index in 0..last_start.div_ceil(V::LEN) {
        let start = index * V::LEN;
        // SAFETY: the vector starts before the last one, and so ends within the block.
        let results = function.evaluate::<S, V>(unsafe { load(simd, from, start) });
        // SAFETY: as above.
        unsafe { simd::store(to.add(start).cast(), results) };
        if F::SUMS {
            sum += results;
        }
    }
    let results = function.evaluate::<S, V>(last_arguments);
    // SAFETY: the vector ends with the block.
    unsafe { simd::store(to.add(last_start).cast(), results) };
    if !F::SUMS {
        return 0.0;
    }
    // The lanes that overlap have been summed already.
    let overlap = last_start.wrapping_neg() % V::LEN;
    let is_new = V::from_fn(simd, |lane| lane as f32).simd_ge(overlap as f32);
    (sum + vector::choose(is_new, results, V::splat(simd, 0.0))).reduce_sum()
}

/// One vector of each argument.
///
/// # Safety
/// The vector from `start` on must lie within the block.
#[inline(always)]
unsafe fn load<S: Isa, V: Floats<S>, const N: usize>(
    simd: S,
    from: [*const f32; N],
    start: usize,
) -> [V; N] {
    let mut vectors = [V::splat(simd, 0.0); N];
    for (vector, from) in vectors.iter_mut().zip(from) {
        // SAFETY: the caller's promise.
        *vector = unsafe { simd::load(simd, from.add(start).cast()) };
    }
    vectors
}

/// Maps one to three elements. They are read singly, since a wider load of single stores would
/// stall.
///
/// # Safety
/// The terms of a routine, for a block of that length.
#[inline(always)]
unsafe fn map_few<S: Isa, const N: usize>(
    simd: S,
    function: impl VectorFunction<N>,
    to: *mut f32,
    from: [*const f32; N],
    len: usize,
) -> f32 {
    // For each of the three lengths, the first `len` lanes are the elements and the others repeat
    // some, so that nothing branches on it.
    let positions = [0, len / 2, len - 1, 0];
    let mut vectors = [f32x4::splat(simd, 0.0); N];
    for (vector, from) in vectors.iter_mut().zip(from) {
        // SAFETY: each position is below `len`.
        *vector = f32x4::from_fn(simd, |lane| unsafe { from.add(positions[lane]).read() });
    }
    let results = function.evaluate(vectors);
    for lane in 0..3 {
        // SAFETY: as above.
        unsafe { to.add(positions[lane]).write(results[lane]) };
    }
    let second = if len > 1 { results[1] } else { 0.0 };
    let third = if len > 2 { results[2] } else { 0.0 };
    results[0] + second + third
}
