//! Applies a vector function to a block of any length, without touching memory outside it.
#![allow(unsafe_code)]

use super::vector;
use super::{BinaryRoutine, SummingRoutine, Unary, UnaryRoutine};
use crate::simd::{Floats, Isa, Mask, select};

/// A function of `N` vectors.
trait VectorFunction<const N: usize>: Copy {
    /// Whether a block's results are summed.
    const SUMS: bool = false;

    fn evaluate<S: Isa>(self, arguments: [Floats<S>; N]) -> Floats<S>;
}

/// The host's routine for a function of [`vector`], given its arguments and their number.
macro_rules! routine {
    ($function:ident($($argument:ident),*; $count:literal) as $routine:ty) => {{
        #[derive(Clone, Copy)]
        struct Named;
        impl VectorFunction<$count> for Named {
            #[inline(always)]
            fn evaluate<S: Isa>(self, [$($argument),*]: [Floats<S>; $count]) -> Floats<S> {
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
        fn evaluate<S: Isa>(self, [x]: [Floats<S>; 1]) -> Floats<S> {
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
    // SAFETY: the caller's promise; each arm is for such a block.
    unsafe {
        let simd = S::assume();
        simd.vectorize(
            #[inline(always)]
            move || match len {
                0 => 0.0,
                _ if len < S::LANES => map_few(simd, function, to, from, len),
                _ => map(simd, function, to, from, len),
            },
        )
    }
}

/// Maps whole vectors. The last ends with the block, and so needs no mask.
///
/// # Safety
/// The terms of a routine, for a block of at least one vector.
#[inline(always)]
unsafe fn map<S: Isa, F: VectorFunction<N>, const N: usize>(
    simd: S,
    function: F,
    to: *mut f32,
    from: [*const f32; N],
    len: usize,
) -> f32 {
    let last_start = len - S::LANES;
    // The last vector may overlap the one before it, so it is read before that is overwritten.
    // SAFETY: it ends with the block.
    let last_arguments = unsafe { load(simd, from, last_start) };
    let mut sum = Floats::splat(simd, 0.0);
    for index in 0..last_start.div_ceil(S::LANES) {
        let start = index * S::LANES;
        // SAFETY: the vector starts before the last one, and so ends within the block.
        let results = function.evaluate(unsafe { load(simd, from, start) });
        // SAFETY: as above.
        unsafe { results.store(to.add(start).cast()) };
        if F::SUMS {
            sum += results;
        }
    }
    let results = function.evaluate(last_arguments);
    // SAFETY: the vector ends with the block.
    unsafe { results.store(to.add(last_start).cast()) };
    if !F::SUMS {
        return 0.0;
    }
    // The lanes that overlap have been summed already.
    let overlap = last_start.wrapping_neg() % S::LANES;
    (sum + Mask::first(simd, overlap).select(0.0, results)).reduce_sum()
}

/// One vector of each argument.
///
/// # Safety
/// The vector from `start` on must lie within the block.
#[inline(always)]
unsafe fn load<S: Isa, const N: usize>(
    simd: S,
    from: [*const f32; N],
    start: usize,
) -> [Floats<S>; N] {
    let mut vectors = [Floats::splat(simd, 0.0); N];
    for (vector, from) in vectors.iter_mut().zip(from) {
        // SAFETY: the caller's promise.
        *vector = unsafe { Floats::load(simd, from.add(start).cast()) };
    }
    vectors
}

/// Maps less than a vector, and at least one element.
///
/// # Safety
/// The terms of a routine, for a block of that length.
#[inline(always)]
unsafe fn map_few<S: Isa, F: VectorFunction<N>, const N: usize>(
    simd: S,
    function: F,
    to: *mut f32,
    from: [*const f32; N],
    len: usize,
) -> f32 {
    let is_element = Mask::first(simd, len);
    let mut vectors = [Floats::splat(simd, 0.0); N];
    for (vector, from) in vectors.iter_mut().zip(from) {
        // SAFETY: the caller's promise.
        unsafe {
            // Spare lanes repeat the first, since zeros would take some functions' slow path.
            *vector = Floats::splat(simd, from.read());
            // A wide load of what was just stored singly stalls, so one element is spared it.
            if len > 1 {
                *vector = is_element.select(Floats::load_first(simd, from.cast(), len), *vector);
            }
        }
    }
    let results = function.evaluate(vectors);
    let lanes = results.to_array();
    // SAFETY: the caller's promise.
    unsafe {
        if len > 1 {
            results.store_first(to.cast(), len);
        } else {
            to.write(lanes[0]);
        }
    }
    if F::SUMS { is_element.select(results, 0.0).reduce_sum() } else { 0.0 }
}
