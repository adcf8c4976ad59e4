//! Vectors as wide as the machine's, for the library kernels and the maths routines.
//!
//! A kernel is written once, generic over [`Isa`]. [`select!`] names the copy for the host's
//! [`Target`](crate::target::Target), so that a caller holds a plain function pointer and pays for
//! no dispatch.
//!
//! | module | what it has |
//! | --- | --- |
//! | [`instructions`] | each primitive, with its instructions in every set |
//! | [`vectors`] | [`Floats`], [`Doubles`], [`Words`] and [`Mask`], whose operators are safe |
//! | [`bytes`] | sums of products of bytes, which take further instructions where there are any |
//!
//! These are Tenon's own because the crates for it grant AVX-512 only from Ice Lake on, or lack the
//! products of bytes.
//!
//! Instructions are enabled only within [`Isa::vectorize`]. So all that a kernel calls from there,
//! closures included, must be `#[inline(always)]`: otherwise it is still right, but very slow.
#![allow(unsafe_code)]

pub(crate) mod bytes;
mod instructions;
mod vectors;

pub(crate) use bytes::{Dot, Headroom, select_dot};
use instructions::Instructions;
pub(crate) use vectors::{Doubles, Floats, Mask, Operand, Real, Words};

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
compile_error!("Tenon has kernels for x86-64 and AArch64 only");

/// The 32-bit lanes in the widest vector.
pub(crate) const MAX_LANES: usize = 16;

/// An instruction set. A value of it proves that the machine has that.
pub(crate) trait Isa: Instructions + Copy + Send + Sync + 'static {
    /// The 32-bit lanes in a vector.
    const LANES: usize = size_of::<Self::F32>() / size_of::<f32>();
    /// How many vector registers there are.
    const REGISTERS: usize;
    /// Whether [`Real::mul_add`] rounds once.
    const FUSES: bool;
    /// Whether [`Floats::store_first`] costs no more than a whole vector does. AVX2 has an
    /// instruction for it too, but some CPUs take tens of cycles over that.
    const HAS_MASK_REGISTERS: bool = size_of::<Self::Mask>() < size_of::<Self::F32>();

    /// # Safety
    /// The machine must have this instruction set, as it has for any that [`select!`] names.
    unsafe fn assume() -> Self;

    /// Runs `body` with the instructions enabled.
    fn vectorize<R>(self, body: impl FnOnce() -> R) -> R;
}

/// Declares the token of an instruction set, which is compiled with these features.
macro_rules! isa {
    (
        $(#[$doc:meta])*
        $name:ident on $arch:literal, registers: $registers:literal, fuses: $fuses:literal,
        $features:literal
    ) => {
        $(#[$doc])*
        #[cfg(target_arch = $arch)]
        #[derive(Clone, Copy, Debug)]
        pub(crate) struct $name(());

        #[cfg(target_arch = $arch)]
        impl Isa for $name {
            const REGISTERS: usize = $registers;
            const FUSES: bool = $fuses;

            #[inline(always)]
            unsafe fn assume() -> Self {
                Self(())
            }

            #[inline(always)]
            fn vectorize<R>(self, body: impl FnOnce() -> R) -> R {
                #[target_feature(enable = $features)]
                unsafe fn enabled<R>(body: impl FnOnce() -> R) -> R {
                    body()
                }
                // SAFETY: the token exists only on a machine with these features.
                unsafe { enabled(body) }
            }
        }
    };
}

isa!(
    /// What every x86-64 has.
    Sse2 on "x86_64", registers: 16, fuses: false, "sse2"
);
isa!(
    /// The level x86-64-v3.
    Avx2 on "x86_64", registers: 16, fuses: true, "avx2,fma,f16c,bmi1,bmi2,lzcnt"
);
isa!(
    /// The level x86-64-v4, which Skylake's servers began.
    Avx512 on "x86_64", registers: 32, fuses: true,
    "avx512f,avx512bw,avx512dq,avx512vl,bmi1,bmi2,lzcnt"
);
isa!(
    /// What every AArch64 has.
    Neon on "aarch64", registers: 32, fuses: true, "neon"
);

/// The set that every machine of this architecture has. Its vectors have four lanes.
#[cfg(target_arch = "x86_64")]
pub(crate) const BASELINE: Sse2 = Sse2(());
#[cfg(target_arch = "aarch64")]
pub(crate) const BASELINE: Neon = Neon(());

/// Evaluates an expression with `$isa` naming the host's [`Isa`]. The second form gives one
/// expression for sets with 32 vector registers, one for those with 16, and one for the oldest
/// machines, which get little code.
macro_rules! select {
    ($isa:ident => $any:expr) => {
        $crate::simd::select!($isa => $any, $any, $any)
    };
    ($isa:ident => $large:expr, $medium:expr, $small:expr) => {{
        #[cfg(target_arch = "x86_64")]
        let selected = match $crate::target::Target::host().isa {
            $crate::target::Isa::Avx512 => { type $isa = $crate::simd::Avx512; $large }
            $crate::target::Isa::Avx2 => { type $isa = $crate::simd::Avx2; $medium }
            $crate::target::Isa::Sse2 => { type $isa = $crate::simd::Sse2; $small }
            $crate::target::Isa::Neon => unreachable!("an x86-64 has no NEON"),
        };
        #[cfg(target_arch = "aarch64")]
        let selected = { type $isa = $crate::simd::Neon; $large };
        selected
    }};
}
pub(crate) use select;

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
