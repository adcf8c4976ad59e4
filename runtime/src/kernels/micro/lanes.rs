//! The arithmetic of each kind of product, one vector at a time. Microkernels are written once over
//! [`Lanes`].
#![allow(unsafe_code)]

use std::array;
use std::marker::PhantomData;
use std::num::Wrapping;
use std::ops::{Add, Mul};

#[cfg(target_arch = "x86_64")]
use crate::simd::Avx2;
use crate::simd::{self, Isa, Real};

/// A vector of units. A unit of either operand is as large as an element of the result.
///
/// Each method needs the machine to have the implementation's instruction set, and its pointer to
/// be valid for a unit or a vector, as the case may be; none needs alignment.
pub(crate) trait Lanes {
    /// A vector of sums.
    type Vector: Copy;
    /// What [`Self::STEP`] consecutive units of either operand become.
    type Factor: Copy;
    /// The units that one multiplication takes. It divides the length of each segment.
    const STEP: usize = 1;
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
    /// Reads a step of the left operand, into every lane.
    unsafe fn splat(unit: *const u8) -> Self::Factor;
    /// Reads a step of the right operand.
    unsafe fn factor(from: *const u8, row_step: isize) -> Self::Factor;
    unsafe fn load(from: *const u8) -> Self::Vector;
    unsafe fn store(to: *mut u8, vector: Self::Vector);
    unsafe fn add(a: Self::Vector, b: Self::Vector) -> Self::Vector;
    unsafe fn mul_add(a: Self::Factor, b: Self::Factor, sum: Self::Vector) -> Self::Vector;
}

/// Implements [`Lanes`] on one of an instruction set's native vector types.
macro_rules! simd_lanes {
    (
        $(#[$doc:meta])*
        $name:ident { vector: $vector:ident, unit: $unit:ty, unrolls: $unrolls:literal },
        |$a:ident, $b:ident, $sum:ident| $mul_add:expr
    ) => {
        $(#[$doc])*
        pub(crate) struct $name<S>(PhantomData<S>);

        impl<S: Isa> Lanes for $name<S> {
            type Vector = simd::$vector<S>;
            type Factor = simd::$vector<S>;
            const UNIT: usize = size_of::<$unit>();
            const UNROLLS: bool = $unrolls;

            #[inline(always)]
            unsafe fn enter(body: impl FnOnce()) {
                // SAFETY: the trait's contract.
                unsafe { S::assume() }.vectorize(body)
            }

            #[inline(always)]
            unsafe fn zero() -> Self::Vector {
                // SAFETY: the trait's contract.
                simd::$vector::splat(unsafe { S::assume() }, <$unit>::default())
            }

            #[inline(always)]
            unsafe fn splat(unit: *const u8) -> Self::Vector {
                // SAFETY: the trait's contract.
                unsafe { simd::$vector::splat(S::assume(), unit.cast::<$unit>().read_unaligned()) }
            }

            #[inline(always)]
            unsafe fn factor(from: *const u8, _: isize) -> Self::Factor {
                // SAFETY: the trait's contract.
                unsafe { Self::load(from) }
            }

            #[inline(always)]
            unsafe fn load(from: *const u8) -> Self::Vector {
                // SAFETY: the trait's contract.
                unsafe { simd::$vector::load(S::assume(), from) }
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
            unsafe fn mul_add($a: Self::Vector, $b: Self::Vector, $sum: Self::Vector) -> Self::Vector {
                $mul_add
            }
        }
    };
}

simd_lanes!(
    /// A unit is an `f32`.
    Singles { vector: Floats, unit: f32, unrolls: true },
    |a, b, sum| a.mul_add(b, sum)
);
simd_lanes!(
    /// A unit is an `f64`.
    Doubles { vector: Doubles, unit: f64, unrolls: true },
    |a, b, sum| a.mul_add(b, sum)
);
simd_lanes!(
    /// A unit is two consecutive 8-bit elements, less their zero point, as `i16`. Their products
    /// cannot saturate.
    Pairs { vector: Words, unit: u32, unrolls: false },
    |a, b, sum| sum + a.half_products(b)
);

/// A unit is four consecutive bytes: unsigned on the left, signed on the right. Products are summed
/// in 16 bits, which is exact for the weights that are packed for it, and half as fast
/// again as [`Pairs`] on AVX2.
#[cfg(target_arch = "x86_64")]
pub(crate) struct Quads;

#[cfg(target_arch = "x86_64")]
impl Lanes for Quads {
    type Vector = simd::Words<Avx2>;
    type Factor = [simd::Words<Avx2>; 2];
    const STEP: usize = 2;
    const UNIT: usize = 4;
    const UNROLLS: bool = false;

    #[inline(always)]
    unsafe fn enter(body: impl FnOnce()) {
        // SAFETY: the trait's contract.
        unsafe { Pairs::<Avx2>::enter(body) }
    }

    #[inline(always)]
    unsafe fn zero() -> Self::Vector {
        // SAFETY: the trait's contract.
        unsafe { Pairs::<Avx2>::zero() }
    }

    #[inline(always)]
    unsafe fn splat(unit: *const u8) -> Self::Factor {
        // SAFETY: the trait's contract.
        unsafe { [Pairs::<Avx2>::splat(unit), Pairs::<Avx2>::splat(unit.add(Self::UNIT))] }
    }

    #[inline(always)]
    unsafe fn factor(from: *const u8, row_step: isize) -> Self::Factor {
        // SAFETY: the trait's contract.
        unsafe { [Self::load(from), Self::load(from.offset(row_step))] }
    }

    #[inline(always)]
    unsafe fn load(from: *const u8) -> Self::Vector {
        // SAFETY: the trait's contract.
        unsafe { Pairs::<Avx2>::load(from) }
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
    unsafe fn mul_add(a: Self::Factor, b: Self::Factor, sum: Self::Vector) -> Self::Vector {
        sum + simd::Words::quad_sums(a, b)
    }
}

/// Wrapping integers, whose sign makes no difference to a product. The compiler vectorises what it
/// can.
pub(crate) struct Integers<T>(PhantomData<T>);

impl<T: Copy + Default> Lanes for Integers<T>
where
    Wrapping<T>: Add<Output = Wrapping<T>> + Mul<Output = Wrapping<T>>,
{
    type Vector = [Wrapping<T>; 4];
    type Factor = Self::Vector;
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
    unsafe fn factor(from: *const u8, _: isize) -> Self::Factor {
        // SAFETY: the trait's contract.
        unsafe { Self::load(from) }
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
