//! Picks the instruction set of the library kernels at run time.
//!
//! A kernel is written once, generic over [`Isa`]. [`select!`] names the copy for the host's
//! [`library_isa`](crate::target::Target::library_isa), so that a caller holds a plain function
//! pointer and pays for no dispatch.
#![allow(unsafe_code)]

use fearless_simd::prelude::*;

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
compile_error!("Tenon has kernels for x86-64 and AArch64 only");

/// A token that stands for an instruction set that Tenon has kernels for.
pub(crate) trait Isa: Simd {
    /// # Safety
    /// The machine must have this instruction set, as it has for any that [`select!`] names.
    unsafe fn assume() -> Self;
}

macro_rules! isa {
    ($($cfg:meta => $isa:ident),*) => {$(
        #[cfg($cfg)]
        impl Isa for fearless_simd::$isa {
            #[inline(always)]
            unsafe fn assume() -> Self {
                // SAFETY: the caller's promise.
                #[allow(unused_unsafe)]
                unsafe { Self::assume_supported() }
            }
        }
    )*};
}

isa!(
    target_arch = "x86_64" => Avx512,
    target_arch = "x86_64" => Avx2,
    target_arch = "x86_64" => Sse2,
    target_arch = "aarch64" => Neon
);

/// Evaluates an expression with `$isa` naming the host's [`Isa`]. The second form gives one
/// expression for sets with 32 vector registers, one for those with 16, and one for the oldest
/// machines, which get little code.
macro_rules! select {
    ($isa:ident => $any:expr) => {
        $crate::simd::select!($isa => $any, $any, $any)
    };
    ($isa:ident => $large:expr, $medium:expr, $small:expr) => {{
        #[cfg(target_arch = "x86_64")]
        let selected = match $crate::target::Target::host().library_isa {
            $crate::target::Isa::Avx512 => { type $isa = fearless_simd::Avx512; $large }
            $crate::target::Isa::Avx2 => { type $isa = fearless_simd::Avx2; $medium }
            $crate::target::Isa::Sse2 => { type $isa = fearless_simd::Sse2; $small }
            $crate::target::Isa::Neon => unreachable!("an x86-64 has no NEON"),
        };
        #[cfg(target_arch = "aarch64")]
        let selected = { type $isa = fearless_simd::Neon; $large };
        selected
    }};
}
pub(crate) use select;

/// Reads a vector from memory of any alignment.
///
/// # Safety
/// A vector's worth of initialised bytes must be readable at `from`.
#[inline(always)]
pub(crate) unsafe fn load<S: Simd, V: SimdBase<S>>(simd: S, from: *const u8) -> V {
    // SAFETY: the caller's promise; any bits are numbers.
    V::load_array(simd, unsafe { from.cast::<V::Array>().read_unaligned() })
}

/// Writes a vector to memory of any alignment.
///
/// # Safety
/// A vector's worth of bytes must be writable at `to`.
#[inline(always)]
pub(crate) unsafe fn store<S: Simd, V: SimdBase<S>>(to: *mut u8, vector: V) {
    // SAFETY: the caller's promise.
    unsafe { to.cast::<V::Array>().write_unaligned(vector.to_array()) }
}

/// Starts to fetch the line at `address`, which need not be valid, into the second-level cache.
#[inline(always)]
pub(crate) fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 has the instruction.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults, and changes nothing that a program can see.
    unsafe {
        std::arch::asm!(
            "prfm pldl2keep, [{}]",
            in(reg) address,
            options(nostack, readonly, preserves_flags)
        );
    }
}
