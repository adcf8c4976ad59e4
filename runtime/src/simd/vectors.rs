//! The vector types. Each holds the token of its instruction set, which makes its operators safe.
//! Wherever one takes a vector as its second operand, a scalar stands for that in every lane.

use std::ops::{Add, AddAssign, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Shl, Shr, Sub};

use super::{Isa, MAX_LANES};

const SIGN: u32 = 1 << 31;

/// A vector `V`, or a scalar of its element type.
pub(crate) trait Operand<V>: Copy {
    fn to_vector(self, like: V) -> V;
}

/// What [`Floats`] and [`Doubles`] share, for code that works on either.
pub(crate) trait Real: Operand<Self> {
    type Element: Operand<Self>;

    /// `self * factor + term`, which rounds once or twice as [`Isa::FUSES`] says.
    fn mul_add(self, factor: impl Operand<Self>, term: impl Operand<Self>) -> Self;
}

/// Runs a primitive. The token in `$vector` proves that the machine has it.
macro_rules! primitive {
    ($vector:expr, $name:ident($($argument:expr),*)) => {{
        let _proof: S = $vector.1;
        // SAFETY: a token exists, and the primitive touches no memory.
        unsafe { S::$name($($argument),*) }
    }};
}

macro_rules! vector {
    (
        $(#[$doc:meta])*
        $name:ident of $element:ty, in $register:ident, by $splat:ident;
        $($operator:ident $method:ident $primitive:ident,)*
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub(crate) struct $name<S: Isa>(pub(super) S::$register, pub(super) S);

        impl<S: Isa> $name<S> {
            #[inline(always)]
            pub fn splat(simd: S, element: $element) -> Self {
                // SAFETY: the token proves that the machine has the instructions.
                Self(unsafe { S::$splat(element) }, simd)
            }

            /// # Safety
            /// A vector's worth of initialised bytes must be readable, at any alignment.
            #[inline(always)]
            pub unsafe fn load(simd: S, from: *const u8) -> Self {
                // SAFETY: the caller's promise; any bits are numbers.
                Self(unsafe { from.cast::<S::$register>().read_unaligned() }, simd)
            }

            /// # Safety
            /// A vector's worth of bytes must be writable, at any alignment.
            #[inline(always)]
            pub unsafe fn store(self, to: *mut u8) {
                // SAFETY: the caller's promise.
                unsafe { to.cast::<S::$register>().write_unaligned(self.0) }
            }
        }

        impl<S: Isa> Operand<Self> for $name<S> {
            #[inline(always)]
            fn to_vector(self, _: Self) -> Self {
                self
            }
        }

        impl<S: Isa> Operand<$name<S>> for $element {
            #[inline(always)]
            fn to_vector(self, like: $name<S>) -> $name<S> {
                $name::splat(like.1, self)
            }
        }

        impl<S: Isa> AddAssign for $name<S> {
            #[inline(always)]
            fn add_assign(&mut self, other: Self) {
                *self = *self + other;
            }
        }

        $(impl<S: Isa, T: Operand<Self>> $operator<T> for $name<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: T) -> Self {
                Self(primitive!(self, $primitive(self.0, other.to_vector(self).0)), self.1)
            }
        })*
    };
}

vector! {
    /// [`Isa::LANES`] of `f32`.
    Floats of f32, in F32, by splat_f32;
    Add add add_f32, Sub sub sub_f32, Mul mul mul_f32, Div div div_f32,
}
vector! {
    /// Half as many of `f64`.
    Doubles of f64, in F64, by splat_f64;
    Add add add_f64, Sub sub sub_f64, Mul mul mul_f64, Div div div_f64,
}
vector! {
    /// [`Isa::LANES`] of 32 bits, whose arithmetic wraps.
    Words of u32, in Words, by splat_words;
    Add add add_words, Sub sub sub_words, BitAnd bitand and, BitOr bitor or, BitXor bitxor xor,
}

macro_rules! real {
    ($name:ident of $element:ty: $mul_add:ident, $max:ident, $min:ident) => {
        impl<S: Isa> Real for $name<S> {
            type Element = $element;

            #[inline(always)]
            fn mul_add(self, factor: impl Operand<Self>, term: impl Operand<Self>) -> Self {
                let factor = factor.to_vector(self);
                let term = term.to_vector(self);
                Self(primitive!(self, $mul_add(self.0, factor.0, term.0)), self.1)
            }
        }

        impl<S: Isa> $name<S> {
            /// NaN if `other` is. If only `self` is, the result depends on the machine.
            #[inline(always)]
            pub fn max(self, other: impl Operand<Self>) -> Self {
                Self(primitive!(self, $max(self.0, other.to_vector(self).0)), self.1)
            }

            /// NaN as in [`Self::max`].
            #[inline(always)]
            pub fn min(self, other: impl Operand<Self>) -> Self {
                Self(primitive!(self, $min(self.0, other.to_vector(self).0)), self.1)
            }
        }
    };
}

real!(Floats of f32: mul_add_f32, max_f32, min_f32);
real!(Doubles of f64: mul_add_f64, max_f64, min_f64);

/// A method that combines all lanes, half of them with the other half at a time.
macro_rules! reduction {
    ($name:ident by $combine:ident) => {
        #[inline(always)]
        pub fn $name(mut self) -> f32 {
            for round in 0..S::LANES.ilog2() {
                let swapped = primitive!(self, swap_runs(self.0, S::LANES >> (round + 1)));
                self = self.$combine(Self(swapped, self.1));
            }
            self.to_array()[0]
        }
    };
}

impl<S: Isa> Floats<S> {
    /// 0, 1, 2 and so on.
    #[inline(always)]
    pub fn lane_numbers(simd: S) -> Self {
        Self::from_slice(simd, &std::array::from_fn::<_, MAX_LANES, _>(|lane| lane as f32))
    }

    /// The start of a slice that is at least a vector long.
    #[inline(always)]
    pub fn from_slice(simd: S, elements: &[f32]) -> Self {
        // SAFETY: the slice is as long as the vector.
        unsafe { Self::load(simd, elements[..S::LANES].as_ptr().cast()) }
    }

    /// Overwrites the start of a slice that is at least a vector long.
    #[inline(always)]
    pub fn store_slice(self, elements: &mut [f32]) {
        // SAFETY: the slice is as long as the vector.
        unsafe { self.store(elements[..S::LANES].as_mut_ptr().cast()) }
    }

    /// The lanes, and zeros after them.
    #[inline(always)]
    pub fn to_array(self) -> [f32; MAX_LANES] {
        let mut lanes = [0.0; MAX_LANES];
        self.store_slice(&mut lanes);
        lanes
    }

    /// Reads two floats into each pair of lanes.
    ///
    /// # Safety
    /// They must be readable, at any alignment.
    #[inline(always)]
    pub unsafe fn splat_pair_at(simd: S, from: *const u8) -> Self {
        // SAFETY: the caller's promise, and the token.
        Self(unsafe { S::splat_pair_at(from) }, simd)
    }

    /// Reads the first `len` lanes, from one to all. The others are zero.
    ///
    /// # Safety
    /// That many floats must be readable, at any alignment.
    #[inline(always)]
    pub unsafe fn load_first(simd: S, from: *const u8, len: usize) -> Self {
        // SAFETY: the caller's promise, and the token.
        Self(unsafe { S::load_first(from, len) }, simd)
    }

    /// Writes the first `len` lanes, from one to all.
    ///
    /// # Safety
    /// That many floats must be writable, at any alignment.
    #[inline(always)]
    pub unsafe fn store_first(self, to: *mut u8, len: usize) {
        // SAFETY: the caller's promise, and the token.
        unsafe { S::store_first(to, self.0, len) }
    }

    /// Reads an `f16` into each lane.
    ///
    /// # Safety
    /// That many must be readable, at any alignment.
    #[inline(always)]
    pub unsafe fn load_f16(simd: S, from: *const u8) -> Self {
        // SAFETY: the caller's promise, and the token.
        Self(unsafe { S::load_f16(from) }, simd)
    }

    #[inline(always)]
    pub fn simd(self) -> S {
        self.1
    }

    #[inline(always)]
    pub fn to_bits(self) -> Words<S> {
        Words(primitive!(self, to_bits(self.0)), self.1)
    }

    #[inline(always)]
    pub fn from_bits(bits: Words<S>) -> Self {
        Self(primitive!(bits, from_bits(bits.0)), bits.1)
    }

    /// The nearest floats to signed integers.
    #[inline(always)]
    pub fn from_signed(integers: Words<S>) -> Self {
        Self(primitive!(integers, from_signed(integers.0)), integers.1)
    }

    /// The first half of the lanes, and the second.
    #[inline(always)]
    pub fn widen(self) -> [Doubles<S>; 2] {
        let [first, second] = primitive!(self, widen(self.0));
        [Doubles(first, self.1), Doubles(second, self.1)]
    }

    /// Undoes [`Self::widen`], with rounding.
    #[inline(always)]
    pub fn narrow([first, second]: [Doubles<S>; 2]) -> Self {
        Self(primitive!(first, narrow(first.0, second.0)), first.1)
    }

    /// `self * factor + term`, whose product is not rounded on any machine.
    #[inline(always)]
    pub fn mul_add_precise(self, factor: impl Operand<Self>, term: impl Operand<Self>) -> Self {
        if S::FUSES {
            return self.mul_add(factor, term);
        }
        let [low, high] = self.widen();
        let factors = factor.to_vector(self).widen();
        let terms = term.to_vector(self).widen();
        Self::narrow([low.mul_add(factors[0], terms[0]), high.mul_add(factors[1], terms[1])])
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        Self::from_bits(self.to_bits() & !SIGN)
    }

    /// Negates the lanes in which `other` has its sign set.
    #[inline(always)]
    pub fn times_sign_of(self, other: Self) -> Self {
        Self::from_bits(self.to_bits() ^ (other.to_bits() & SIGN))
    }

    /// Rounds towards zero. A result of zero may have either sign.
    #[inline(always)]
    pub fn trunc(self) -> Self {
        Self(primitive!(self, trunc(self.0)), self.1)
    }

    #[inline(always)]
    pub fn equal(self, other: impl Operand<Self>) -> Mask<S> {
        Mask(primitive!(self, equal(self.0, other.to_vector(self).0)), self.1)
    }

    #[inline(always)]
    pub fn less(self, other: impl Operand<Self>) -> Mask<S> {
        Mask(primitive!(self, less(self.0, other.to_vector(self).0)), self.1)
    }

    #[inline(always)]
    pub fn less_equal(self, other: impl Operand<Self>) -> Mask<S> {
        Mask(primitive!(self, less_equal(self.0, other.to_vector(self).0)), self.1)
    }

    #[inline(always)]
    pub fn greater(self, other: impl Operand<Self>) -> Mask<S> {
        other.to_vector(self).less(self)
    }

    #[inline(always)]
    pub fn greater_equal(self, other: impl Operand<Self>) -> Mask<S> {
        other.to_vector(self).less_equal(self)
    }

    #[inline(always)]
    pub fn is_finite(self) -> Mask<S> {
        self.abs().less_equal(f32::MAX)
    }

    /// The lanes of both in turn, over two vectors.
    #[inline(always)]
    pub fn interleave(self, other: Self) -> [Self; 2] {
        let [first, second] = primitive!(self, interleave(self.0, other.0));
        [Self(first, self.1), Self(second, self.1)]
    }

    /// The lanes of the first half and of the second in turn.
    #[inline(always)]
    pub fn interleave_halves(self) -> Self {
        let swapped = primitive!(self, swap_runs(self.0, S::LANES / 2));
        self.interleave(Self(swapped, self.1))[0]
    }

    /// The sums of neighbouring lanes, in the first half of the result.
    #[inline(always)]
    pub fn add_pairs(self) -> Self {
        Self(primitive!(self, add_pairs(self.0)), self.1)
    }

    /// Transposes the square of the first [`Isa::LANES`] vectors.
    #[inline(always)]
    pub fn transpose(rows: &mut [Self; MAX_LANES]) {
        // Each round moves one bit of a row's number into that of its lane, and one out.
        let half = S::LANES / 2;
        for _ in 0..S::LANES.ilog2() {
            let before = *rows;
            for row in 0..half {
                [rows[2 * row], rows[2 * row + 1]] = before[row].interleave(before[row + half]);
            }
        }
    }

    reduction!(reduce_sum by add);
    reduction!(reduce_max by max);
    reduction!(reduce_min by min);
}

impl<S: Isa> Neg for Floats<S> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self::from_bits(self.to_bits() ^ SIGN)
    }
}

impl<S: Isa> Doubles<S> {
    /// The power of two whose biased exponent is in the lowest bits of each lane.
    #[inline(always)]
    pub fn shift_to_exponent(self) -> Self {
        Self(primitive!(self, shift_to_exponent(self.0)), self.1)
    }
}

impl<S: Isa> Words<S> {
    /// Reads one word into every lane.
    ///
    /// # Safety
    /// It must be readable, at any alignment.
    #[inline(always)]
    pub unsafe fn splat_at(simd: S, from: *const u8) -> Self {
        // SAFETY: the caller's promise.
        Self::splat(simd, unsafe { from.cast::<u32>().read_unaligned() })
    }

    /// Reads a `u8` into each lane.
    ///
    /// # Safety
    /// That many must be readable.
    #[inline(always)]
    pub unsafe fn load_bytes(simd: S, from: *const u8) -> Self {
        // SAFETY: the caller's promise, and the token.
        Self(unsafe { S::load_bytes(from) }, simd)
    }

    /// Writes the lowest byte of each lane.
    ///
    /// # Safety
    /// That many must be writable.
    #[inline(always)]
    pub unsafe fn store_bytes(self, to: *mut u8) {
        // SAFETY: the caller's promise, and the token.
        unsafe { S::store_bytes(to, self.0) }
    }

    /// Reads a `u16` into each lane.
    ///
    /// # Safety
    /// That many must be readable, at any alignment.
    #[inline(always)]
    pub unsafe fn load_halves(simd: S, from: *const u8) -> Self {
        // SAFETY: the caller's promise, and the token.
        Self(unsafe { S::load_halves(from) }, simd)
    }

    /// The first and third bytes of each word, and the other two, as `i16`s with their signs.
    #[inline(always)]
    pub fn signed_bytes(self) -> [Self; 2] {
        let [even, odd] = primitive!(self, signed_bytes(self.0));
        [Self(even, self.1), Self(odd, self.1)]
    }

    /// Takes each word as two `i16`s, and sums them.
    #[inline(always)]
    pub fn sum_halves(self) -> Self {
        self.half_products(0x0001_0001)
    }

    #[inline(always)]
    pub fn equal(self, other: impl Operand<Self>) -> Mask<S> {
        Mask(primitive!(self, equal_words(self.0, other.to_vector(self).0)), self.1)
    }

    /// Takes each word as two `i16`s, and sums their products.
    #[inline(always)]
    pub fn half_products(self, other: impl Operand<Self>) -> Self {
        Self(primitive!(self, half_products(self.0, other.to_vector(self).0)), self.1)
    }
}

impl<S: Isa> Shl<u32> for Words<S> {
    type Output = Self;

    #[inline(always)]
    fn shl(self, bits: u32) -> Self {
        Self(primitive!(self, shift_left(self.0, bits)), self.1)
    }
}

impl<S: Isa> Shr<u32> for Words<S> {
    type Output = Self;

    /// Shifts zeros in.
    #[inline(always)]
    fn shr(self, bits: u32) -> Self {
        Self(primitive!(self, shift_right(self.0, bits)), self.1)
    }
}

/// A truth for each of [`Isa::LANES`].
#[derive(Clone, Copy)]
pub(crate) struct Mask<S: Isa>(S::Mask, S);

impl<S: Isa> Mask<S> {
    /// True in the first `len` lanes.
    #[inline(always)]
    pub fn first(simd: S, len: usize) -> Self {
        Floats::lane_numbers(simd).less(len as i32 as f32)
    }

    #[inline(always)]
    pub fn any(self) -> bool {
        primitive!(self, any(self.0))
    }

    #[inline(always)]
    pub fn all(self) -> bool {
        !(!self).any()
    }

    #[inline(always)]
    pub fn select(
        self,
        if_set: impl Operand<Floats<S>>,
        otherwise: impl Operand<Floats<S>>,
    ) -> Floats<S> {
        let like = Floats::splat(self.1, 0.0);
        let if_set = if_set.to_vector(like);
        let otherwise = otherwise.to_vector(like);
        Floats(primitive!(self, select(self.0, if_set.0, otherwise.0)), self.1)
    }
}

impl<S: Isa> BitAnd for Mask<S> {
    type Output = Self;

    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        Self(primitive!(self, both(self.0, other.0)), self.1)
    }
}

impl<S: Isa> BitOr for Mask<S> {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self(primitive!(self, either(self.0, other.0)), self.1)
    }
}

impl<S: Isa> Not for Mask<S> {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        Self(primitive!(self, not(self.0)), self.1)
    }
}
