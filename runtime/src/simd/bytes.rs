//! Sums of products of unsigned and signed bytes, in each way that some machine is quickest at.
//! None of them saturates, given the [`Headroom`] that it asks for.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

#[cfg(target_arch = "aarch64")]
use super::Neon;
#[cfg(target_arch = "x86_64")]
use super::{Avx2, Avx512};
use super::{Isa, Words};
use crate::target::{self, Feature, Target};

/// How many products of a lane are known to fit an `i16` together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Headroom {
    /// Any bytes have that much.
    One,
    /// Those of each half of a word.
    Pair,
    /// Those of the same halves of both words.
    Quad,
}

impl Headroom {
    /// Whether more of it makes the host's products quicker.
    pub fn matters() -> bool {
        let target = Target::host();
        match target.isa {
            target::Isa::Avx512 => !target.has(Feature::Avx512Vnni),
            target::Isa::Avx2 => !target.has(Feature::AvxVnni),
            target::Isa::Sse2 | target::Isa::Neon => false,
        }
    }
}

/// A way to multiply bytes. A value of it proves that the machine has the instructions.
pub(crate) trait Dot: Copy {
    type Isa: Isa;
    /// The unsigned bytes are to be given less this much, which may make them signed.
    const OFFSET: u8 = 0;
    /// How many registers a pair of operands takes beyond their own, roughly.
    const SPARE_REGISTERS: usize = 0;

    /// # Safety
    /// The machine must have the instructions, as it has for any type that [`select_dot!`] names.
    unsafe fn assume() -> Self;

    fn simd(self) -> Self::Isa;

    /// Runs `body` with the instructions enabled.
    fn vectorize<R>(self, body: impl FnOnce() -> R) -> R;

    /// Adds to each lane the eight products of its bytes in two words of each operand.
    fn add_products(
        self,
        sums: Words<Self::Isa>,
        unsigned: [Words<Self::Isa>; 2],
        signed: [Words<Self::Isa>; 2],
    ) -> Words<Self::Isa>;
}

/// Evaluates an expression with `$dot` naming the host's quickest [`Dot`] for some [`Headroom`].
macro_rules! select_dot {
    ($dot:ident for One => $any:expr) => { $crate::simd::select_dot!($dot or Widening => $any) };
    ($dot:ident for Pair => $any:expr) => { $crate::simd::select_dot!($dot or PairSums => $any) };
    ($dot:ident for Quad => $any:expr) => { $crate::simd::select_dot!($dot or QuadSums => $any) };
    ($dot:ident or $without_vnni:ident => $any:expr) => {{
        use $crate::simd::{self, bytes};
        use $crate::target::{self, Feature};

        let target = target::Target::host();
        #[cfg(target_arch = "x86_64")]
        let selected = match target.isa {
            target::Isa::Avx512 if target.has(Feature::Avx512Vnni) => {
                type $dot = bytes::Vnni512;
                $any
            }
            target::Isa::Avx512 => { type $dot = bytes::$without_vnni<simd::Avx512>; $any }
            target::Isa::Avx2 if target.has(Feature::AvxVnni) => { type $dot = bytes::Vnni256; $any }
            target::Isa::Avx2 => { type $dot = bytes::$without_vnni<simd::Avx2>; $any }
            target::Isa::Sse2 => { type $dot = bytes::Widening<simd::Sse2>; $any }
            target::Isa::Neon => unreachable!("an x86-64 has no NEON"),
        };
        #[cfg(target_arch = "aarch64")]
        let selected = if target.has(Feature::DotProd) {
            type $dot = bytes::SignedDot;
            $any
        } else {
            type $dot = bytes::Widening<simd::Neon>;
            $any
        };
        selected
    }};
}
pub(crate) use select_dot;

/// The methods of a [`Dot`] that holds the token of `$isa`, and may need further features.
macro_rules! token {
    ($isa:ty $(, $features:literal)?) => {
        type Isa = $isa;

        #[inline(always)]
        unsafe fn assume() -> Self {
            // SAFETY: the caller's promise.
            Self(unsafe { <$isa>::assume() })
        }

        #[inline(always)]
        fn simd(self) -> $isa {
            self.0
        }

        #[inline(always)]
        fn vectorize<R>(self, body: impl FnOnce() -> R) -> R {
            token!(@run self, body $(, $features)?)
        }
    };
    (@run $dot:ident, $body:ident) => { $dot.0.vectorize($body) };
    (@run $dot:ident, $body:ident, $features:literal) => {{
        #[target_feature(enable = $features)]
        unsafe fn enabled<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        // SAFETY: the token exists only on a machine with these features.
        unsafe { enabled($body) }
    }};
}

/// Widens the bytes to 16 bits, which any machine can.
#[derive(Clone, Copy)]
pub(crate) struct Widening<S>(S);

impl<S: Isa> Dot for Widening<S> {
    token!(S);
    const SPARE_REGISTERS: usize = 4;

    #[inline(always)]
    fn add_products(
        self,
        mut sums: Words<S>,
        unsigned: [Words<S>; 2],
        signed: [Words<S>; 2],
    ) -> Words<S> {
        const EVEN_BYTES: u32 = 0x00ff_00ff;
        for word in 0..2 {
            let [even, odd] = signed[word].signed_bytes();
            sums += even.half_products(unsigned[word] & EVEN_BYTES);
            sums += odd.half_products((unsigned[word] >> 8) & EVEN_BYTES);
        }
        sums
    }
}

/// Implements [`Dot`] by x86's instruction that sums the products of a word into a lane.
macro_rules! vnni {
    ($(#[$doc:meta])* $name:ident($isa:ty), $features:literal, $instruction:ident) => {
        $(#[$doc])*
        #[cfg(target_arch = "x86_64")]
        #[derive(Clone, Copy)]
        pub(crate) struct $name($isa);

        #[cfg(target_arch = "x86_64")]
        impl Dot for $name {
            token!($isa, $features);

            #[inline(always)]
            fn add_products(
                self,
                mut sums: Words<$isa>,
                unsigned: [Words<$isa>; 2],
                signed: [Words<$isa>; 2],
            ) -> Words<$isa> {
                for word in 0..2 {
                    // SAFETY: the token proves that the machine has it.
                    sums.0 = unsafe { $instruction(sums.0, unsigned[word].0, signed[word].0) };
                }
                sums
            }
        }
    };
}

vnni!(
    /// From Cascade Lake and Zen 4 on.
    Vnni512(Avx512), "avx512f,avx512bw,avx512dq,avx512vl,avx512vnni", _mm512_dpbusd_epi32
);
vnni!(
    /// From Alder Lake on.
    Vnni256(Avx2), "avx2,fma,f16c,avxvnni", _mm256_dpbusd_avx_epi32
);

/// Sums each pair of products in 16 bits, and so needs [`Headroom::Pair`].
#[cfg(target_arch = "x86_64")]
#[derive(Clone, Copy)]
pub(crate) struct PairSums<S>(S);

/// Adds the pairs of both words in 16 bits too, so that they share one widening to 32. It needs
/// [`Headroom::Quad`].
#[cfg(target_arch = "x86_64")]
#[derive(Clone, Copy)]
pub(crate) struct QuadSums<S>(S);

/// Implements both of those for an instruction set.
#[cfg(target_arch = "x86_64")]
macro_rules! sums_in_halves {
    ($isa:ty, $pair_sums:ident, $add_halves:ident) => {
        impl Dot for PairSums<$isa> {
            token!($isa);
            const SPARE_REGISTERS: usize = 1;

            #[inline(always)]
            fn add_products(
                self,
                mut sums: Words<$isa>,
                unsigned: [Words<$isa>; 2],
                signed: [Words<$isa>; 2],
            ) -> Words<$isa> {
                for word in 0..2 {
                    // SAFETY: the token proves that the machine has it.
                    let halves = unsafe { $pair_sums(unsigned[word].0, signed[word].0) };
                    sums += Words(halves, self.0).sum_halves();
                }
                sums
            }
        }

        impl Dot for QuadSums<$isa> {
            token!($isa);
            const SPARE_REGISTERS: usize = 1;

            #[inline(always)]
            fn add_products(
                self,
                sums: Words<$isa>,
                unsigned: [Words<$isa>; 2],
                signed: [Words<$isa>; 2],
            ) -> Words<$isa> {
                // SAFETY: the token proves that the machine has these.
                let halves = unsafe {
                    let first = $pair_sums(unsigned[0].0, signed[0].0);
                    let second = $pair_sums(unsigned[1].0, signed[1].0);
                    $add_halves(first, second)
                };
                sums + Words(halves, self.0).sum_halves()
            }
        }
    };
}

#[cfg(target_arch = "x86_64")]
sums_in_halves!(Avx2, _mm256_maddubs_epi16, _mm256_add_epi16);
#[cfg(target_arch = "x86_64")]
sums_in_halves!(Avx512, _mm512_maddubs_epi16, _mm512_add_epi16);

/// Arm's dot product, whose factors are both signed.
#[cfg(target_arch = "aarch64")]
#[derive(Clone, Copy)]
pub(crate) struct SignedDot(Neon);

#[cfg(target_arch = "aarch64")]
impl Dot for SignedDot {
    token!(Neon, "neon,dotprod");
    const OFFSET: u8 = 128;

    #[inline(always)]
    fn add_products(
        self,
        mut sums: Words<Neon>,
        unsigned: [Words<Neon>; 2],
        signed: [Words<Neon>; 2],
    ) -> Words<Neon> {
        use std::arch::aarch64::uint32x4_t;

        /// Rust's intrinsic for it is not stable.
        #[inline]
        #[target_feature(enable = "neon,dotprod")]
        fn sdot(mut sums: uint32x4_t, a: uint32x4_t, b: uint32x4_t) -> uint32x4_t {
            // SAFETY: it changes nothing but the one register.
            unsafe {
                std::arch::asm!(
                    "sdot {0:v}.4s, {1:v}.16b, {2:v}.16b",
                    inout(vreg) sums,
                    in(vreg) a,
                    in(vreg) b,
                    options(pure, nomem, nostack, preserves_flags)
                );
            }
            sums
        }

        for word in 0..2 {
            // SAFETY: the token proves that the machine has it.
            sums.0 = unsafe { sdot(sums.0, unsigned[word].0, signed[word].0) };
        }
        sums
    }
}
