//! The arithmetic of each kind of product, one vector at a time. Microkernels are written once over
//! [`Lanes`].
#![allow(unsafe_code)]

use std::array;
use std::marker::PhantomData;
use std::num::Wrapping;
use std::ops::{Add, Mul};

use crate::simd::{self, Isa, Real};

/// A vector of units.
///
/// Each method needs the machine to have the implementation's instruction set, and its pointer to
/// be valid for the units that it touches; none needs alignment.
pub(crate) trait Lanes: Sized {
    type Vector: Copy;
    /// The bytes in a unit.
    const UNIT: usize;
    /// Whether unrolling leaves the sums in registers. The compiler reorders integer sums until it
    /// does not.
    const UNROLLS: bool;
    /// The bytes in a vector.
    const BYTES: usize = size_of::<Self::Vector>();
    /// The units in a vector.
    const LEN: usize = Self::BYTES / Self::UNIT;

    /// Runs `body` with the instruction set enabled.
    unsafe fn enter(body: impl FnOnce());
    unsafe fn zero() -> Self::Vector;
    /// Reads a unit into every lane.
    unsafe fn splat(unit: *const u8) -> Self::Vector;
    unsafe fn load(from: *const u8) -> Self::Vector;
    unsafe fn store(to: *mut u8, vector: Self::Vector);
    unsafe fn add(a: Self::Vector, b: Self::Vector) -> Self::Vector;
    unsafe fn mul_add(a: Self::Vector, b: Self::Vector, sum: Self::Vector) -> Self::Vector;

    /// Reads the first `len` units, which are less than a vector. The other lanes are zero.
    #[inline(always)]
    unsafe fn load_first(from: *const u8, len: usize) -> Self::Vector {
        // SAFETY: the trait's contract; the vector has room for the units.
        unsafe {
            let mut vector = Self::zero();
            copy_short::<Self>((&raw mut vector).cast(), from, len);
            vector
        }
    }

    /// Writes the first `len` units, which are less than a vector.
    #[inline(always)]
    unsafe fn store_first(to: *mut u8, vector: Self::Vector, len: usize) {
        // SAFETY: the trait's contract; the vector has the units.
        unsafe { copy_short::<Self>(to, (&raw const vector).cast(), len) }
    }
}

/// Copies less than a vector in pieces of fixed sizes, which is quicker than a call to `memcpy`.
#[inline(always)]
unsafe fn copy_short<L: Lanes>(to: *mut u8, from: *const u8, units: usize) {
    let bytes = units * L::UNIT;
    let mut done = 0;
    for piece in [32, 16, 8, 4, 2, 1] {
        if (L::UNIT..L::BYTES).contains(&piece) && bytes & piece != 0 {
            // SAFETY: the pieces add up to `bytes`.
            unsafe { to.add(done).copy_from_nonoverlapping(from.add(done), piece) };
            done += piece;
        }
    }
}

/// Implements [`Lanes`] on the vector type of this name.
macro_rules! simd_lanes {
    (
        $(#[$doc:meta])*
        $name:ident of $unit:ty;
        $($method:item)*
    ) => {
        $(#[$doc])*
        pub(crate) struct $name<S>(PhantomData<S>);

        impl<S: Isa> Lanes for $name<S> {
            type Vector = simd::$name<S>;
            const UNIT: usize = size_of::<$unit>();
            const UNROLLS: bool = true;

            #[inline(always)]
            unsafe fn enter(body: impl FnOnce()) {
                // SAFETY: the trait's contract.
                unsafe { S::assume() }.vectorize(body)
            }

            #[inline(always)]
            unsafe fn zero() -> Self::Vector {
                // SAFETY: the trait's contract.
                simd::$name::splat(unsafe { S::assume() }, <$unit>::default())
            }

            #[inline(always)]
            unsafe fn splat(unit: *const u8) -> Self::Vector {
                // SAFETY: the trait's contract.
                unsafe { simd::$name::splat(S::assume(), unit.cast::<$unit>().read_unaligned()) }
            }

            #[inline(always)]
            unsafe fn load(from: *const u8) -> Self::Vector {
                // SAFETY: the trait's contract.
                unsafe { simd::$name::load(S::assume(), from) }
            }

            #[inline(always)]
            unsafe fn store(to: *mut u8, vector: Self::Vector) {
                // SAFETY: the trait's contract.
                unsafe { vector.store(to) }
            }

            #[inline(always)]
            unsafe fn add(a: Self::Vector, b: Self::Vector) -> Self::Vector {
                a + b
            }

            #[inline(always)]
            unsafe fn mul_add(a: Self::Vector, b: Self::Vector, sum: Self::Vector) -> Self::Vector {
                a.mul_add(b, sum)
            }

            $($method)*
        }
    };
}

simd_lanes!(
    /// A unit is an `f32`.
    Floats of f32;

    #[inline(always)]
    unsafe fn load_first(from: *const u8, len: usize) -> Self::Vector {
        // SAFETY: the trait's contract.
        unsafe { simd::Floats::load_first(S::assume(), from, len) }
    }

    #[inline(always)]
    unsafe fn store_first(to: *mut u8, vector: Self::Vector, len: usize) {
        // SAFETY: the trait's contract; the vector has the units.
        unsafe {
            if S::HAS_MASK_REGISTERS {
                vector.store_first(to, len)
            } else {
                copy_short::<Self>(to, (&raw const vector).cast(), len)
            }
        }
    }
);
simd_lanes!(
    /// A unit is an `f64`.
    Doubles of f64;
);

/// Wrapping integers, whose sign makes no difference to a product. The compiler vectorises what it
/// can.
pub(crate) struct Integers<T>(PhantomData<T>);

impl<T: Copy + Default> Lanes for Integers<T>
where
    Wrapping<T>: Add<Output = Wrapping<T>> + Mul<Output = Wrapping<T>>,
{
    type Vector = [Wrapping<T>; 4];
    const UNIT: usize = size_of::<T>();
    const UNROLLS: bool = false;

    #[inline(always)]
    unsafe fn enter(body: impl FnOnce()) {
        body()
    }

    #[inline(always)]
    unsafe fn zero() -> Self::Vector {
        Default::default()
    }

    #[inline(always)]
    unsafe fn splat(unit: *const u8) -> Self::Vector {
        // SAFETY: the trait's contract.
        [unsafe { unit.cast::<Wrapping<T>>().read_unaligned() }; 4]
    }

    #[inline(always)]
    unsafe fn load(from: *const u8) -> Self::Vector {
        // SAFETY: the trait's contract.
        unsafe { from.cast::<Self::Vector>().read_unaligned() }
    }

    #[inline(always)]
    unsafe fn store(to: *mut u8, vector: Self::Vector) {
        // SAFETY: the trait's contract.
        unsafe { to.cast::<Self::Vector>().write_unaligned(vector) }
    }

    #[inline(always)]
    unsafe fn add(a: Self::Vector, b: Self::Vector) -> Self::Vector {
        array::from_fn(|lane| a[lane] + b[lane])
    }

    #[inline(always)]
    unsafe fn mul_add(a: Self::Vector, b: Self::Vector, sum: Self::Vector) -> Self::Vector {
        array::from_fn(|lane| sum[lane] + a[lane] * b[lane])
    }
}
