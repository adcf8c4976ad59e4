//! TensorFlow's generator of random bits, Philox-4x32-10, and the floats that it makes of them.
//!
//! The generator is a function of a key and a 128-bit counter, so each block of four words is
//! computed independently.

use std::f64::consts::TAU;

use ElementType::{BF16, F16, F32, F64, I32, I64, U32, U64};

use super::prelude::*;

const ROUNDS: usize = 10;
const MULTIPLIERS: [u64; 2] = [0xd251_1f53, 0xcd9e_8d57];
/// What is added to the two words of the key after each round.
const KEY_STEPS: [u64; 2] = [0x9e37_79b9, 0xbb67_ae85];
/// The key with which a stateless op's seed is scrambled.
const SEED_KEY: u64 = 0x0246_1e29_3ec8_f720;
/// The least uniform number whose logarithm is taken.
const LEAST_UNIFORM: f64 = 1e-7;

/// How many words TensorFlow sets aside for a sample, of which it may need any number. A generator
/// with state moves on by as many blocks.
pub(super) const WORDS_RESERVED_PER_SAMPLE: usize = 256;

/// A place in a stream. All three are `ui64` scalars.
#[derive(Clone, Copy)]
pub(super) struct Philox<'b> {
    pub key: Val<'b>,
    /// The low half, and the high one.
    pub counter: [Val<'b>; 2],
}

impl<'b> Philox<'b> {
    /// The stream for a stateless op's `seed`.
    pub fn from_seed(seed: Val<'b>) -> Result<Self> {
        let halves = seed.unpack_counted(2, "numbers in the seed")?;
        let zero = seed.builder().scalar(U64, 0);
        let scrambler =
            Self { key: zero.like(SEED_KEY), counter: [halves[0].cast(U64), halves[1].cast(U64)] };
        let [a, b, c, d] = scrambler.block(zero);
        Ok(Self { key: joined(a, b), counter: [zero, joined(c, d)] })
    }

    /// The counter after a `ui64` number of blocks.
    pub fn counter_after(self, blocks: Val<'b>) -> [Val<'b>; 2] {
        let low = self.counter[0] + blocks;
        [low, self.counter[1] + low.less(blocks).cast(U64)]
    }

    /// The four `ui32` words of the block at each of these `ui64` offsets.
    pub fn block(self, offsets: Val<'b>) -> [Val<'b>; 4] {
        let [[a, b], [c, d]] = self.counter_after(offsets).map(halves);
        let mut words = [a, b, c, d];
        let mut key = halves(self.key);
        for _ in 0..ROUNDS {
            let [low_0, high_0] = halves(words[0].cast(U64) * MULTIPLIERS[0]);
            let [low_1, high_1] = halves(words[2].cast(U64) * MULTIPLIERS[1]);
            words = [high_1 ^ words[1] ^ key[0], low_1, high_0 ^ words[3] ^ key[1], low_0];
            key = [key[0] + KEY_STEPS[0], key[1] + KEY_STEPS[1]];
        }
        words
    }

    /// A tensor of the stream's first samples. `samples` makes a few of each block.
    pub fn fill(
        self,
        shape: &[Val<'b>],
        element: ElementType,
        samples: impl FnOnce([Val<'b>; 4]) -> Vec<Val<'b>>,
    ) -> Val<'b> {
        let b = self.key.builder();
        let count = element_count(b, shape);
        let blocks = b.iota(count.ceil_div(samples_per_block(element)));
        let rows = b.stack(&samples(self.block(blocks.cast(U64))), 1);
        rows.flatten().slice(0, 0, count, 1).reshape(shape)
    }
}

/// The product of a shape, which is first checked.
pub(super) fn element_count<'b>(b: &'b Builder, shape: &[Val<'b>]) -> Val<'b> {
    b.boolean(false).broadcast(shape).count()
}

pub(super) fn samples_per_block(element: ElementType) -> usize {
    if element.bits() == 64 { 2 } else { 4 }
}

/// The low and the high word of a `ui64`.
fn halves(x: Val) -> [Val; 2] {
    [x.cast(U32), (x >> 32).cast(U32)]
}

pub(super) fn joined<'b>(low: Val<'b>, high: Val<'b>) -> Val<'b> {
    low.cast(U64) | (high.cast(U64) << 32)
}

/// Floats in [0, 1), whose fractions are the low bits of one word or, for `f64`, of two.
pub(super) fn uniform(words: [Val; 4], element: ElementType) -> Vec<Val> {
    let bits = match element {
        F64 => {
            let fraction = |low, high| (joined(low, high) & ((1u64 << 52) - 1)).cast(I64).cast(F64);
            let fractions = [fraction(words[1], words[0]), fraction(words[3], words[2])];
            return fractions.map(|fraction| fraction * 0.5f64.powi(52)).into();
        }
        F16 => 10,
        BF16 => 7,
        _ => 23,
    };
    let fractions = words.map(|word| (word & ((1u64 << bits) - 1)).cast(I32).cast(F32));
    fractions.map(|fraction| (fraction * 0.5f64.powi(bits)).cast(element)).into()
}

/// Normal floats of the compute type of `element`, by Box and Muller's transform.
pub(super) fn normal(words: [Val; 4], element: ElementType) -> Vec<Val> {
    let mut samples = Vec::new();
    for pair in uniform(words, element.compute_type()).chunks(2) {
        let radius = (pair[0].max(LEAST_UNIFORM).log() * -2.0).sqrt();
        let angle = (pair[1].cast(F64) * TAU).cast(element.compute_type());
        samples.extend([angle.sin() * radius, angle.cos() * radius]);
    }
    samples
}
