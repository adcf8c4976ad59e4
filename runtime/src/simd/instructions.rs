//! The table of primitives. Each row has a signature, and its instructions in every set.
//!
//! A count that an instruction could take as an immediate is a plain argument here. It is a
//! constant once the primitive is inlined.

#[cfg(target_arch = "aarch64")]
use std::arch::aarch64::*;
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

macro_rules! primitives {
    ($(
        $(#[$doc:meta])*
        fn $name:ident($($argument:ident: $ty:ty),*) $(-> $result:ty)? {
            sse2: $sse2:expr,
            avx2: $avx2:expr,
            avx512: $avx512:expr,
            neon: $neon:expr,
        }
    )*) => {
        /// The registers and the primitives of an instruction set. Each needs the machine to have
        /// that set, and its pointer to be valid for the lanes that it touches, at any alignment.
        pub(crate) trait Instructions {
            type F32: Copy;
            type F64: Copy;
            /// Lanes of 32 bits, with a sign or without.
            type Words: Copy;
            /// A truth for each lane of 32 bits.
            type Mask: Copy;

            $($(#[$doc])* unsafe fn $name($($argument: $ty),*) $(-> $result)?;)*
        }

        implement!(Sse2 on "x86_64" [__m128, __m128d, __m128i, __m128]
            $($name($($argument: $ty),*) $(-> $result)? { $sse2 })*);
        implement!(Avx2 on "x86_64" [__m256, __m256d, __m256i, __m256]
            $($name($($argument: $ty),*) $(-> $result)? { $avx2 })*);
        implement!(Avx512 on "x86_64" [__m512, __m512d, __m512i, __mmask16]
            $($name($($argument: $ty),*) $(-> $result)? { $avx512 })*);
        implement!(Neon on "aarch64" [float32x4_t, float64x2_t, uint32x4_t, uint32x4_t]
            $($name($($argument: $ty),*) $(-> $result)? { $neon })*);
    };
}

macro_rules! implement {
    (
        $isa:ident on $arch:literal [$f32:ty, $f64:ty, $words:ty, $mask:ty]
        $($name:ident($($argument:ident: $ty:ty),*) $(-> $result:ty)? { $body:expr })*
    ) => {
        #[cfg(target_arch = $arch)]
        #[allow(unused_unsafe, reason = "a few rows need no intrinsic")]
        impl Instructions for super::$isa {
            type F32 = $f32;
            type F64 = $f64;
            type Words = $words;
            type Mask = $mask;

            $(
                #[inline(always)]
                unsafe fn $name($($argument: $ty),*) $(-> $result)? {
                    // SAFETY: the trait's contract.
                    unsafe { $body }
                }
            )*
        }
    };
}

primitives! {
    // Arithmetic on `f32`.

    fn splat_f32(x: f32) -> Self::F32 {
        sse2: _mm_set1_ps(x),
        avx2: _mm256_set1_ps(x),
        avx512: _mm512_set1_ps(x),
        neon: vdupq_n_f32(x),
    }
    fn add_f32(a: Self::F32, b: Self::F32) -> Self::F32 {
        sse2: _mm_add_ps(a, b),
        avx2: _mm256_add_ps(a, b),
        avx512: _mm512_add_ps(a, b),
        neon: vaddq_f32(a, b),
    }
    fn sub_f32(a: Self::F32, b: Self::F32) -> Self::F32 {
        sse2: _mm_sub_ps(a, b),
        avx2: _mm256_sub_ps(a, b),
        avx512: _mm512_sub_ps(a, b),
        neon: vsubq_f32(a, b),
    }
    fn mul_f32(a: Self::F32, b: Self::F32) -> Self::F32 {
        sse2: _mm_mul_ps(a, b),
        avx2: _mm256_mul_ps(a, b),
        avx512: _mm512_mul_ps(a, b),
        neon: vmulq_f32(a, b),
    }
    fn div_f32(a: Self::F32, b: Self::F32) -> Self::F32 {
        sse2: _mm_div_ps(a, b),
        avx2: _mm256_div_ps(a, b),
        avx512: _mm512_div_ps(a, b),
        neon: vdivq_f32(a, b),
    }
    fn mul_add_f32(a: Self::F32, b: Self::F32, c: Self::F32) -> Self::F32 {
        sse2: _mm_add_ps(_mm_mul_ps(a, b), c),
        avx2: _mm256_fmadd_ps(a, b, c),
        avx512: _mm512_fmadd_ps(a, b, c),
        neon: vfmaq_f32(c, a, b),
    }
    fn max_f32(a: Self::F32, b: Self::F32) -> Self::F32 {
        sse2: _mm_max_ps(a, b),
        avx2: _mm256_max_ps(a, b),
        avx512: _mm512_max_ps(a, b),
        neon: vmaxq_f32(a, b),
    }
    fn min_f32(a: Self::F32, b: Self::F32) -> Self::F32 {
        sse2: _mm_min_ps(a, b),
        avx2: _mm256_min_ps(a, b),
        avx512: _mm512_min_ps(a, b),
        neon: vminq_f32(a, b),
    }
    /// A result of zero may have either sign.
    fn trunc(a: Self::F32) -> Self::F32 {
        sse2: {
            // From here on every float is whole, and soon none fits an integer.
            let limit = _mm_set1_ps((1 << 23) as f32);
            let has_fraction = _mm_cmplt_ps(_mm_andnot_ps(_mm_set1_ps(-0.0), a), limit);
            Self::select(has_fraction, _mm_cvtepi32_ps(_mm_cvttps_epi32(a)), a)
        },
        avx2: _mm256_round_ps::<{ _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC }>(a),
        avx512: _mm512_roundscale_ps::<{ _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC }>(a),
        neon: vrndq_f32(a),
    }

    // Arithmetic on `f64`.

    fn splat_f64(x: f64) -> Self::F64 {
        sse2: _mm_set1_pd(x),
        avx2: _mm256_set1_pd(x),
        avx512: _mm512_set1_pd(x),
        neon: vdupq_n_f64(x),
    }
    fn add_f64(a: Self::F64, b: Self::F64) -> Self::F64 {
        sse2: _mm_add_pd(a, b),
        avx2: _mm256_add_pd(a, b),
        avx512: _mm512_add_pd(a, b),
        neon: vaddq_f64(a, b),
    }
    fn sub_f64(a: Self::F64, b: Self::F64) -> Self::F64 {
        sse2: _mm_sub_pd(a, b),
        avx2: _mm256_sub_pd(a, b),
        avx512: _mm512_sub_pd(a, b),
        neon: vsubq_f64(a, b),
    }
    fn mul_f64(a: Self::F64, b: Self::F64) -> Self::F64 {
        sse2: _mm_mul_pd(a, b),
        avx2: _mm256_mul_pd(a, b),
        avx512: _mm512_mul_pd(a, b),
        neon: vmulq_f64(a, b),
    }
    fn div_f64(a: Self::F64, b: Self::F64) -> Self::F64 {
        sse2: _mm_div_pd(a, b),
        avx2: _mm256_div_pd(a, b),
        avx512: _mm512_div_pd(a, b),
        neon: vdivq_f64(a, b),
    }
    fn mul_add_f64(a: Self::F64, b: Self::F64, c: Self::F64) -> Self::F64 {
        sse2: _mm_add_pd(_mm_mul_pd(a, b), c),
        avx2: _mm256_fmadd_pd(a, b, c),
        avx512: _mm512_fmadd_pd(a, b, c),
        neon: vfmaq_f64(c, a, b),
    }
    fn max_f64(a: Self::F64, b: Self::F64) -> Self::F64 {
        sse2: _mm_max_pd(a, b),
        avx2: _mm256_max_pd(a, b),
        avx512: _mm512_max_pd(a, b),
        neon: vmaxq_f64(a, b),
    }
    fn min_f64(a: Self::F64, b: Self::F64) -> Self::F64 {
        sse2: _mm_min_pd(a, b),
        avx2: _mm256_min_pd(a, b),
        avx512: _mm512_min_pd(a, b),
        neon: vminq_f64(a, b),
    }
    /// Moves the lowest 12 bits of each lane to its sign and exponent.
    fn shift_to_exponent(a: Self::F64) -> Self::F64 {
        sse2: _mm_castsi128_pd(_mm_slli_epi64::<52>(_mm_castpd_si128(a))),
        avx2: _mm256_castsi256_pd(_mm256_slli_epi64::<52>(_mm256_castpd_si256(a))),
        avx512: _mm512_castsi512_pd(_mm512_slli_epi64::<52>(_mm512_castpd_si512(a))),
        neon: vreinterpretq_f64_u64(vshlq_n_u64::<52>(vreinterpretq_u64_f64(a))),
    }

    // Arithmetic on words, which wraps.

    fn splat_words(x: u32) -> Self::Words {
        sse2: _mm_set1_epi32(x as i32),
        avx2: _mm256_set1_epi32(x as i32),
        avx512: _mm512_set1_epi32(x as i32),
        neon: vdupq_n_u32(x),
    }
    fn add_words(a: Self::Words, b: Self::Words) -> Self::Words {
        sse2: _mm_add_epi32(a, b),
        avx2: _mm256_add_epi32(a, b),
        avx512: _mm512_add_epi32(a, b),
        neon: vaddq_u32(a, b),
    }
    fn sub_words(a: Self::Words, b: Self::Words) -> Self::Words {
        sse2: _mm_sub_epi32(a, b),
        avx2: _mm256_sub_epi32(a, b),
        avx512: _mm512_sub_epi32(a, b),
        neon: vsubq_u32(a, b),
    }
    fn and(a: Self::Words, b: Self::Words) -> Self::Words {
        sse2: _mm_and_si128(a, b),
        avx2: _mm256_and_si256(a, b),
        avx512: _mm512_and_si512(a, b),
        neon: vandq_u32(a, b),
    }
    fn or(a: Self::Words, b: Self::Words) -> Self::Words {
        sse2: _mm_or_si128(a, b),
        avx2: _mm256_or_si256(a, b),
        avx512: _mm512_or_si512(a, b),
        neon: vorrq_u32(a, b),
    }
    fn xor(a: Self::Words, b: Self::Words) -> Self::Words {
        sse2: _mm_xor_si128(a, b),
        avx2: _mm256_xor_si256(a, b),
        avx512: _mm512_xor_si512(a, b),
        neon: veorq_u32(a, b),
    }
    fn shift_left(a: Self::Words, bits: u32) -> Self::Words {
        sse2: _mm_sll_epi32(a, _mm_cvtsi32_si128(bits as i32)),
        avx2: _mm256_sll_epi32(a, _mm_cvtsi32_si128(bits as i32)),
        avx512: _mm512_sll_epi32(a, _mm_cvtsi32_si128(bits as i32)),
        neon: vshlq_u32(a, vdupq_n_s32(bits as i32)),
    }
    /// Shifts zeros in.
    fn shift_right(a: Self::Words, bits: u32) -> Self::Words {
        sse2: _mm_srl_epi32(a, _mm_cvtsi32_si128(bits as i32)),
        avx2: _mm256_srl_epi32(a, _mm_cvtsi32_si128(bits as i32)),
        avx512: _mm512_srl_epi32(a, _mm_cvtsi32_si128(bits as i32)),
        neon: vshlq_u32(a, vdupq_n_s32(-(bits as i32))),
    }
    /// Takes each word as two `i16`s, and sums their products.
    fn half_products(a: Self::Words, b: Self::Words) -> Self::Words {
        sse2: _mm_madd_epi16(a, b),
        avx2: _mm256_madd_epi16(a, b),
        avx512: _mm512_madd_epi16(a, b),
        neon: {
            let a = vreinterpretq_s16_u32(a);
            let b = vreinterpretq_s16_u32(b);
            let low = vmull_s16(vget_low_s16(a), vget_low_s16(b));
            vreinterpretq_u32_s32(vpaddq_s32(low, vmull_high_s16(a, b)))
        },
    }
    /// The first and third bytes of each word, and the other two, as `i16`s with their signs.
    fn signed_bytes(a: Self::Words) -> [Self::Words; 2] {
        sse2: [_mm_srai_epi16::<8>(_mm_slli_epi16::<8>(a)), _mm_srai_epi16::<8>(a)],
        avx2: [_mm256_srai_epi16::<8>(_mm256_slli_epi16::<8>(a)), _mm256_srai_epi16::<8>(a)],
        avx512: [_mm512_srai_epi16::<8>(_mm512_slli_epi16::<8>(a)), _mm512_srai_epi16::<8>(a)],
        neon: {
            let halves = vreinterpretq_s16_u32(a);
            let even = vshrq_n_s16::<8>(vshlq_n_s16::<8>(halves));
            [vreinterpretq_u32_s16(even), vreinterpretq_u32_s16(vshrq_n_s16::<8>(halves))]
        },
    }

    // Conversions.

    fn to_bits(a: Self::F32) -> Self::Words {
        sse2: _mm_castps_si128(a),
        avx2: _mm256_castps_si256(a),
        avx512: _mm512_castps_si512(a),
        neon: vreinterpretq_u32_f32(a),
    }
    fn from_bits(a: Self::Words) -> Self::F32 {
        sse2: _mm_castsi128_ps(a),
        avx2: _mm256_castsi256_ps(a),
        avx512: _mm512_castsi512_ps(a),
        neon: vreinterpretq_f32_u32(a),
    }
    fn from_signed(a: Self::Words) -> Self::F32 {
        sse2: _mm_cvtepi32_ps(a),
        avx2: _mm256_cvtepi32_ps(a),
        avx512: _mm512_cvtepi32_ps(a),
        neon: vcvtq_f32_s32(vreinterpretq_s32_u32(a)),
    }
    /// The first half of the lanes, and the second.
    fn widen(a: Self::F32) -> [Self::F64; 2] {
        sse2: [_mm_cvtps_pd(a), _mm_cvtps_pd(_mm_movehl_ps(a, a))],
        avx2: [
            _mm256_cvtps_pd(_mm256_castps256_ps128(a)),
            _mm256_cvtps_pd(_mm256_extractf128_ps::<1>(a)),
        ],
        avx512: [
            _mm512_cvtps_pd(_mm512_castps512_ps256(a)),
            _mm512_cvtps_pd(_mm512_extractf32x8_ps::<1>(a)),
        ],
        neon: [vcvt_f64_f32(vget_low_f32(a)), vcvt_high_f64_f32(a)],
    }
    fn narrow(first: Self::F64, second: Self::F64) -> Self::F32 {
        sse2: _mm_movelh_ps(_mm_cvtpd_ps(first), _mm_cvtpd_ps(second)),
        avx2: _mm256_set_m128(_mm256_cvtpd_ps(second), _mm256_cvtpd_ps(first)),
        avx512: _mm512_insertf32x8::<1>(
            _mm512_castps256_ps512(_mm512_cvtpd_ps(first)),
            _mm512_cvtpd_ps(second),
        ),
        neon: vcvt_high_f32_f64(vcvt_f32_f64(first), second),
    }

    // Masks. A comparison with a NaN is false.

    fn equal(a: Self::F32, b: Self::F32) -> Self::Mask {
        sse2: _mm_cmpeq_ps(a, b),
        avx2: _mm256_cmp_ps::<_CMP_EQ_OQ>(a, b),
        avx512: _mm512_cmp_ps_mask::<_CMP_EQ_OQ>(a, b),
        neon: vceqq_f32(a, b),
    }
    fn less(a: Self::F32, b: Self::F32) -> Self::Mask {
        sse2: _mm_cmplt_ps(a, b),
        avx2: _mm256_cmp_ps::<_CMP_LT_OQ>(a, b),
        avx512: _mm512_cmp_ps_mask::<_CMP_LT_OQ>(a, b),
        neon: vcltq_f32(a, b),
    }
    fn less_equal(a: Self::F32, b: Self::F32) -> Self::Mask {
        sse2: _mm_cmple_ps(a, b),
        avx2: _mm256_cmp_ps::<_CMP_LE_OQ>(a, b),
        avx512: _mm512_cmp_ps_mask::<_CMP_LE_OQ>(a, b),
        neon: vcleq_f32(a, b),
    }
    fn equal_words(a: Self::Words, b: Self::Words) -> Self::Mask {
        sse2: _mm_castsi128_ps(_mm_cmpeq_epi32(a, b)),
        avx2: _mm256_castsi256_ps(_mm256_cmpeq_epi32(a, b)),
        avx512: _mm512_cmpeq_epi32_mask(a, b),
        neon: vceqq_u32(a, b),
    }
    fn both(a: Self::Mask, b: Self::Mask) -> Self::Mask {
        sse2: _mm_and_ps(a, b),
        avx2: _mm256_and_ps(a, b),
        avx512: a & b,
        neon: vandq_u32(a, b),
    }
    fn either(a: Self::Mask, b: Self::Mask) -> Self::Mask {
        sse2: _mm_or_ps(a, b),
        avx2: _mm256_or_ps(a, b),
        avx512: a | b,
        neon: vorrq_u32(a, b),
    }
    fn not(a: Self::Mask) -> Self::Mask {
        sse2: _mm_xor_ps(a, _mm_castsi128_ps(_mm_set1_epi32(-1))),
        avx2: _mm256_xor_ps(a, _mm256_castsi256_ps(_mm256_set1_epi32(-1))),
        avx512: !a,
        neon: vmvnq_u32(a),
    }
    fn any(a: Self::Mask) -> bool {
        sse2: _mm_movemask_ps(a) != 0,
        avx2: _mm256_movemask_ps(a) != 0,
        avx512: a != 0,
        neon: vmaxvq_u32(a) != 0,
    }
    fn select(mask: Self::Mask, if_set: Self::F32, otherwise: Self::F32) -> Self::F32 {
        sse2: _mm_or_ps(_mm_and_ps(mask, if_set), _mm_andnot_ps(mask, otherwise)),
        avx2: _mm256_blendv_ps(otherwise, if_set, mask),
        avx512: _mm512_mask_blend_ps(mask, otherwise, if_set),
        neon: vbslq_f32(mask, if_set, otherwise),
    }

    // Moves between lanes.

    /// The lanes of both in turn, over two vectors.
    fn interleave(a: Self::F32, b: Self::F32) -> [Self::F32; 2] {
        sse2: [_mm_unpacklo_ps(a, b), _mm_unpackhi_ps(a, b)],
        avx2: {
            // These work within each half, so the halves are then sorted.
            let low = _mm256_unpacklo_ps(a, b);
            let high = _mm256_unpackhi_ps(a, b);
            [_mm256_permute2f128_ps::<0x20>(low, high), _mm256_permute2f128_ps::<0x31>(low, high)]
        },
        avx512: {
            let first = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
            let second = _mm512_add_epi32(first, _mm512_set1_epi32(8));
            [_mm512_permutex2var_ps(a, first, b), _mm512_permutex2var_ps(a, second, b)]
        },
        neon: [vzip1q_f32(a, b), vzip2q_f32(a, b)],
    }
    /// Exchanges neighbouring runs of `len` lanes, which is a power of two.
    fn swap_runs(a: Self::F32, len: usize) -> Self::F32 {
        sse2: match len {
            1 => _mm_shuffle_ps::<SWAP_ONES>(a, a),
            _ => _mm_shuffle_ps::<SWAP_TWOS>(a, a),
        },
        avx2: match len {
            1 => _mm256_permute_ps::<SWAP_ONES>(a),
            2 => _mm256_permute_ps::<SWAP_TWOS>(a),
            _ => _mm256_permute2f128_ps::<1>(a, a),
        },
        avx512: match len {
            1 => _mm512_permute_ps::<SWAP_ONES>(a),
            2 => _mm512_permute_ps::<SWAP_TWOS>(a),
            4 => _mm512_shuffle_f32x4::<SWAP_ONES>(a, a),
            _ => _mm512_shuffle_f32x4::<SWAP_TWOS>(a, a),
        },
        neon: match len {
            1 => vrev64q_f32(a),
            _ => vextq_f32::<2>(a, a),
        },
    }
    /// The sums of neighbouring lanes, in the first half of the result.
    fn add_pairs(a: Self::F32) -> Self::F32 {
        sse2: _mm_add_ps(_mm_shuffle_ps::<EVENS>(a, a), _mm_shuffle_ps::<ODDS>(a, a)),
        avx2: {
            let sums = _mm256_add_ps(a, Self::swap_runs(a, 1));
            _mm256_permutevar8x32_ps(sums, _mm256_setr_epi32(0, 2, 4, 6, 0, 2, 4, 6))
        },
        avx512: {
            let evens = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 0, 2, 4, 6, 8, 10, 12, 14);
            _mm512_permutexvar_ps(evens, _mm512_add_ps(a, Self::swap_runs(a, 1)))
        },
        neon: vpaddq_f32(a, a),
    }

    // Memory.

    /// Reads two floats into each pair of lanes.
    fn splat_pair_at(from: *const u8) -> Self::F32 {
        sse2: _mm_castpd_ps(_mm_set1_pd(from.cast::<f64>().read_unaligned())),
        avx2: _mm256_castpd_ps(_mm256_set1_pd(from.cast::<f64>().read_unaligned())),
        avx512: _mm512_castpd_ps(_mm512_set1_pd(from.cast::<f64>().read_unaligned())),
        neon: vreinterpretq_f32_f64(vdupq_n_f64(from.cast::<f64>().read_unaligned())),
    }
    /// Reads the first `len` lanes, from one to all. The others are zero.
    fn load_first(from: *const u8, len: usize) -> Self::F32 {
        sse2: _mm_loadu_ps(read_up_to_four(from, len).as_ptr()),
        avx2: _mm256_maskload_ps(from.cast(), first_of_eight(len)),
        avx512: _mm512_maskz_loadu_ps(first_of_sixteen(len), from.cast()),
        neon: vld1q_f32(read_up_to_four(from, len).as_ptr()),
    }
    /// Writes the first `len` lanes, from one to all.
    fn store_first(to: *mut u8, a: Self::F32, len: usize) {
        sse2: write_up_to_four(to, (&raw const a).cast(), len),
        avx2: _mm256_maskstore_ps(to.cast(), first_of_eight(len), a),
        avx512: _mm512_mask_storeu_ps(to.cast(), first_of_sixteen(len), a),
        neon: write_up_to_four(to, (&raw const a).cast(), len),
    }
    /// Reads a `u8` into each lane.
    fn load_bytes(from: *const u8) -> Self::Words {
        sse2: {
            let zero = _mm_setzero_si128();
            _mm_unpacklo_epi16(_mm_unpacklo_epi8(_mm_loadu_si32(from), zero), zero)
        },
        avx2: _mm256_cvtepu8_epi32(_mm_loadu_si64(from)),
        avx512: _mm512_cvtepu8_epi32(_mm_loadu_si128(from.cast())),
        neon: {
            let bytes = vcreate_u8(from.cast::<u32>().read_unaligned().into());
            vmovl_u16(vget_low_u16(vmovl_u8(bytes)))
        },
    }
    /// Writes the lowest byte of each lane.
    fn store_bytes(to: *mut u8, a: Self::Words) {
        sse2: {
            let low = _mm_and_si128(a, _mm_set1_epi32(0xff));
            let halves = _mm_packs_epi32(low, low);
            _mm_storeu_si32(to, _mm_packus_epi16(halves, halves))
        },
        avx2: {
            let low = _mm256_and_si256(a, _mm256_set1_epi32(0xff));
            let upper = _mm256_extracti128_si256::<1>(low);
            let halves = _mm_packs_epi32(_mm256_castsi256_si128(low), upper);
            _mm_storeu_si64(to, _mm_packus_epi16(halves, halves))
        },
        avx512: _mm_storeu_si128(to.cast(), _mm512_cvtepi32_epi8(a)),
        neon: {
            let halves = vmovn_u32(a);
            let bytes = vreinterpret_u32_u8(vmovn_u16(vcombine_u16(halves, halves)));
            to.cast::<u32>().write_unaligned(vget_lane_u32::<0>(bytes))
        },
    }
    /// Reads a `u16` into each lane.
    fn load_halves(from: *const u8) -> Self::Words {
        sse2: _mm_unpacklo_epi16(_mm_loadu_si64(from), _mm_setzero_si128()),
        avx2: _mm256_cvtepu16_epi32(_mm_loadu_si128(from.cast())),
        avx512: _mm512_cvtepu16_epi32(_mm256_loadu_si256(from.cast())),
        neon: vmovl_u16(from.cast::<uint16x4_t>().read_unaligned()),
    }
    /// Reads an `f16` into each lane.
    fn load_f16(from: *const u8) -> Self::F32 {
        sse2: {
            // With its fields in their new places, the magnitude is too small by the difference
            // of the biases. Scaling it also normalises a subnormal.
            let bits = Self::load_halves(from);
            let magnitude = _mm_and_si128(bits, _mm_set1_epi32(0x7fff));
            let sign = _mm_slli_epi32::<16>(_mm_xor_si128(bits, magnitude));
            let moved = _mm_castsi128_ps(_mm_slli_epi32::<13>(magnitude));
            let scaled = _mm_mul_ps(moved, _mm_set1_ps((1_u128 << 112) as f32));
            let is_special = _mm_cmpgt_epi32(magnitude, _mm_set1_epi32(0x7bff));
            let exponent = _mm_and_si128(is_special, _mm_set1_epi32(0x7f80_0000));
            _mm_or_ps(scaled, _mm_castsi128_ps(_mm_or_si128(sign, exponent)))
        },
        avx2: _mm256_cvtph_ps(_mm_loadu_si128(from.cast())),
        avx512: _mm512_cvtph_ps(_mm256_loadu_si256(from.cast())),
        neon: vcvt_f32_f16(from.cast::<float16x4_t>().read_unaligned()),
    }
}

/// The selectors of x86's shuffles of four things.
#[cfg(target_arch = "x86_64")]
const SWAP_ONES: i32 = 0b10_11_00_01;
#[cfg(target_arch = "x86_64")]
const SWAP_TWOS: i32 = 0b01_00_11_10;
#[cfg(target_arch = "x86_64")]
const EVENS: i32 = 0b10_00_10_00;
#[cfg(target_arch = "x86_64")]
const ODDS: i32 = 0b11_01_11_01;

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn first_of_sixteen(len: usize) -> __mmask16 {
    ((1_u32 << len) - 1) as __mmask16
}

/// # Safety
/// The machine must have AVX2.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
unsafe fn first_of_eight(len: usize) -> __m256i {
    // SAFETY: the caller's promise.
    unsafe {
        _mm256_cmpgt_epi32(_mm256_set1_epi32(len as i32), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7))
    }
}

/// # Safety
/// `len` floats must be readable.
#[inline(always)]
unsafe fn read_up_to_four(from: *const u8, len: usize) -> [f32; 4] {
    let mut lanes = [0.0; 4];
    for (index, lane) in lanes.iter_mut().enumerate() {
        if index < len {
            // SAFETY: the caller's promise.
            *lane = unsafe { from.cast::<f32>().add(index).read_unaligned() };
        }
    }
    lanes
}

/// # Safety
/// `len` floats must be readable at `lanes`, and writable at `to`.
#[inline(always)]
unsafe fn write_up_to_four(to: *mut u8, lanes: *const f32, len: usize) {
    for index in 0..4 {
        if index < len {
            // SAFETY: the caller's promise.
            unsafe { to.cast::<f32>().add(index).write_unaligned(lanes.add(index).read()) };
        }
    }
}
