//! The online softmax of a row, which turns its scores into weights a tile at a time.

use std::f32::consts::{LN_2, LOG2_E};

use super::vectors::{padded, part_of, update};
use crate::simd::{Floats, Isa, Real};

/// A score that is further than this below the greatest has a weight of zero, in place of less than
/// 2^-99. So no weight is subnormal, which would be slow.
pub(super) const NEGLIGIBLE: f32 = -69.0;
/// The most that weights can be scaled down by, as a power of two, and stay normal numbers.
const MAX_HEADROOM: u32 = 25;

/// What a row has seen so far. Its weighted sums of the values are in the scale of `total`.
#[derive(Clone, Copy)]
pub(super) struct Running {
    /// The greatest score.
    pub most: f32,
    /// The sum of the weights.
    pub total: f32,
}

impl Running {
    pub const START: Self = Self { most: f32::NEG_INFINITY, total: 0.0 };

    /// Takes in the greatest of some whole vectors of scores. With a NaN among them, `most` is
    /// arbitrary, since the total will be NaN anyway.
    #[inline(always)]
    pub fn see<S: Isa>(&mut self, simd: S, scores: &[f32], sums: &mut [f32]) {
        let mut most = Floats::splat(simd, f32::NEG_INFINITY);
        for vector in scores.chunks_exact(S::LANES) {
            most = most.max(Floats::from_slice(simd, vector));
        }
        self.raise(simd, most.reduce_max(), sums);
    }

    /// Turns scores that it has [seen](Self::see) into weights, of at most `2^-headroom`.
    #[inline(always)]
    pub fn weigh<S: Isa>(&mut self, simd: S, scores: &mut [f32], headroom: u32) {
        let shift = if self.most == f32::NEG_INFINITY { 0.0 } else { self.most };
        let mut total = Floats::splat(simd, 0.0);
        for vector in scores.chunks_exact_mut(S::LANES) {
            let weight = weight(Floats::from_slice(simd, vector) - shift, headroom);
            total += weight;
            weight.store_slice(vector);
        }
        self.total += total.reduce_sum();
    }

    /// Takes in what the same row has made of other keys.
    #[inline(always)]
    pub fn merge<S: Isa>(
        &mut self,
        simd: S,
        sums: &mut [f32],
        mut other: Self,
        others: &mut [f32],
    ) {
        self.raise(simd, other.most, sums);
        other.raise(simd, self.most, others);
        self.total += other.total;
        update(
            simd,
            sums,
            #[inline(always)]
            |sum, at, len| sum + part_of(simd, others, at, len),
        );
    }

    /// Brings the total and the sums to the scale of a score, if that is the greatest.
    #[inline(always)]
    fn raise<S: Isa>(&mut self, simd: S, score: f32, sums: &mut [f32]) {
        let most = if score > self.most { score } else { self.most };
        // Until a score has been finite, the total and the sums hold only zeros and NaN. After
        // that, a factor of one costs less than a branch that cannot be foreseen.
        if self.most > f32::NEG_INFINITY {
            let factor = weight(Floats::splat(simd, self.most - most), 0);
            self.total *= factor.to_array()[0];
            update(
                simd,
                sums,
                #[inline(always)]
                |sum, _, _| sum * factor,
            );
        }
        self.most = most;
    }
}

/// Gives the lanes after the first `len` of some whole vectors a score that has no weight.
#[inline(always)]
pub(super) fn hide_padding<S: Isa>(simd: S, scores: &mut [f32], len: usize) {
    let last = &mut scores[len - len % S::LANES..];
    if !last.is_empty() {
        padded(Floats::from_slice(simd, last), len % S::LANES, f32::NEG_INFINITY).store_slice(last);
    }
}

/// Weights that are scaled down by this power of two add up to one at most. So a weighted sum
/// overflows no sooner than it would with weights that are divided by their total.
pub(super) fn headroom(keys: usize) -> u32 {
    keys.next_power_of_two().ilog2().min(MAX_HEADROOM)
}

/// `exp(x) / 2^headroom` for `x <= 0`. It is exact at 0, and elsewhere errs by less than rounding
/// `x` did, plus 2 ULPs. That takes two thirds of the instructions of the general routine.
#[inline(always)]
fn weight<S: Isa>(x: Floats<S>, headroom: u32) -> Floats<S> {
    /// Adding this rounds to an integer, and leaves its biased exponent in the low bits of the sum.
    const ROUNDER: f32 = 12_582_912.0 + 127.0;
    /// A minimax fit of `exp(r)` on `|r| <= ln 2 / 2`, highest first.
    const COEFFICIENTS: [f32; 6] =
        [0.008_290_283, 0.041_898_098, 0.166_676_37, 0.499_991_48, 0.999_999_7, 1.0];

    let rounder = ROUNDER - headroom as f32;
    let rounded = x.mul_add(LOG2_E, rounder);
    let remainder = (rounded - rounder).mul_add(-LN_2, x);
    let mut near_one = Floats::splat(x.simd(), COEFFICIENTS[0]);
    for coefficient in &COEFFICIENTS[1..] {
        near_one = near_one.mul_add(remainder, *coefficient);
    }
    let power = Floats::from_bits(rounded.to_bits() << (f32::MANTISSA_DIGITS - 1));
    x.less(NEGLIGIBLE).select(0.0, near_one * power)
}
