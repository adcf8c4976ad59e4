//! FarmHash's `Fingerprint64`, which has a formula for each of several ranges of lengths.
//!
//! The crate `farmhash` is of no use here: it takes one block too many of a string of 128 bytes, or
//! of any larger multiple of 64.

use std::num::Wrapping;

use tenon_runtime::host::Tally;

use crate::Result;

type Word = Wrapping<u64>;

/// Primes between 2^63 and 2^64.
const PRIMES: [Word; 3] = [
    Wrapping(0xc3a5_c85c_97cb_3127),
    Wrapping(0xb492_b66f_be98_f273),
    Wrapping(0x9ae1_6a3b_2f90_404f),
];
const BLOCK_BYTES: usize = 64;

pub fn fingerprint(tally: &mut Tally, bytes: &[u8]) -> Result<u64> {
    let len = bytes.len();
    let length = Wrapping(len as u64);
    let multiplier = PRIMES[2] + length + length;
    let hash = match len {
        0 => PRIMES[2],
        1..4 => {
            let byte = |at: usize| Wrapping(u64::from(bytes[at]));
            let front = byte(0) + (byte(len / 2) << 8);
            let back = length + (byte(len - 1) << 2);
            scramble((front * PRIMES[2]) ^ (back * PRIMES[0])) * PRIMES[2]
        }
        4..8 => combine(length + (half_word(bytes, 0) << 3), half_word(bytes, len - 4), multiplier),
        8..=16 => {
            let first = word(bytes, 0) + PRIMES[2];
            let last = word(bytes, len - 8);
            let left = rotate(last, 37) * multiplier + first;
            let right = (rotate(first, 25) + last) * multiplier;
            combine(left, right, multiplier)
        }
        17..=32 => mix_ends(bytes, PRIMES[1], multiplier).1,
        33..=64 => {
            let (partial, outer) = mix_ends(bytes, PRIMES[2], multiplier);
            let inner = [
                word(bytes, 16) * multiplier,
                word(bytes, 24),
                (partial + word(bytes, len - 32)) * multiplier,
                (outer + word(bytes, len - 24)) * multiplier,
            ];
            mix_four(inner, word(bytes, 0) * PRIMES[2], multiplier).1
        }
        _ => of_blocks(tally, bytes)?,
    };
    Ok(hash.0)
}

/// Mixes the first and the last 16 bytes, as [`mix_four`] does.
fn mix_ends(bytes: &[u8], first_factor: Word, multiplier: Word) -> (Word, Word) {
    let words = [
        word(bytes, 0) * first_factor,
        word(bytes, 8),
        word(bytes, bytes.len() - 8) * multiplier,
        word(bytes, bytes.len() - 16) * PRIMES[2],
    ];
    mix_four(words, PRIMES[2], multiplier)
}

/// A partial sum of the words, and their hash.
fn mix_four([a, b, c, d]: [Word; 4], bias: Word, multiplier: Word) -> (Word, Word) {
    let partial = rotate(a + b, 43) + rotate(c, 30) + d;
    (partial, combine(partial, a + rotate(b + bias, 18) + c, multiplier))
}

/// The seven words that are carried from block to block.
struct State {
    x: Word,
    y: Word,
    z: Word,
    /// What the first half of the last block came to.
    front: [Word; 2],
    back: [Word; 2],
}

impl State {
    /// `weight` is 1 for every block but the last.
    fn absorb(&mut self, block: &[u8; BLOCK_BYTES], multiplier: Word, weight: Word) {
        let Self { x, y, z, front, back } = *self;
        let x = (rotate(x + y + front[0] + word(block, 8), 37) * multiplier) ^ (back[1] * weight);
        let y = rotate(y + front[1] + word(block, 48), 42) * multiplier;
        let y = y + front[0] * weight + word(block, 40);
        let z = rotate(z + back[0], 33) * multiplier;
        *self = Self {
            x: z,
            y,
            z: x,
            front: mix_half(&block[..32], front[1] * multiplier, x + back[0]),
            back: mix_half(&block[32..], z + back[1], y + word(block, 16)),
        };
    }
}

fn of_blocks(tally: &mut Tally, bytes: &[u8]) -> Result<Word> {
    const SEED: Word = Wrapping(81);
    const OFFSET: Word = Wrapping(113);
    const LAST_WEIGHT: Word = Wrapping(9);

    let y = SEED * PRIMES[1] + OFFSET;
    let mut state = State {
        x: SEED * PRIMES[2] + word(bytes, 0),
        y,
        z: scramble(y * PRIMES[2] + OFFSET) * PRIMES[2],
        front: Default::default(),
        back: Default::default(),
    };
    // At least one byte is left for the last block, which overlaps the one before it.
    let (blocks, tail) = bytes[..bytes.len() - 1].as_chunks();
    for block in blocks {
        tally.spend(BLOCK_BYTES)?;
        state.absorb(block, PRIMES[1], Wrapping(1));
    }
    let multiplier = PRIMES[1] + ((state.z & Wrapping(0xff)) << 1);
    state.back[0] += tail.len() as u64;
    state.front[0] += state.back[0];
    state.back[0] += state.front[0];
    state.absorb(bytes.last_chunk().expect("it is longer than a block"), multiplier, LAST_WEIGHT);

    let State { x, y, z, front, back } = state;
    let left = combine(front[0], back[0], multiplier) + scramble(y) * PRIMES[0] + z;
    let right = combine(front[1], back[1], multiplier) + x;
    Ok(combine(left, right, multiplier))
}

/// Two words for 32 bytes and two seeds.
fn mix_half(bytes: &[u8], first_seed: Word, second_seed: Word) -> [Word; 2] {
    let start = first_seed + word(bytes, 0);
    let sum = start + word(bytes, 8) + word(bytes, 16);
    let last = word(bytes, 24);
    [sum + last, rotate(second_seed + start + last, 21) + rotate(sum, 44) + start]
}

fn combine(left: Word, right: Word, multiplier: Word) -> Word {
    let mixed = scramble((left ^ right) * multiplier);
    scramble((right ^ mixed) * multiplier) * multiplier
}

fn scramble(bits: Word) -> Word {
    bits ^ (bits >> 47)
}

fn rotate(bits: Word, by: u32) -> Word {
    Wrapping(bits.0.rotate_right(by))
}

fn word(bytes: &[u8], at: usize) -> Word {
    Wrapping(u64::from_le_bytes(*bytes[at..].first_chunk().expect("the length was matched")))
}

fn half_word(bytes: &[u8], at: usize) -> Word {
    Wrapping(u32::from_le_bytes(*bytes[at..].first_chunk().expect("the length was matched")).into())
}
