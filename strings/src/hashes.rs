//! The hash functions that models use to put strings into buckets. Trained weights depend on every
//! bit of them.

mod farm;

use std::hash::Hasher;

use siphasher::sip::SipHasher24;
use tenon_runtime::host::Tally;

use crate::Result;
use crate::call::Call;

pub fn farmhash(call: &mut Call) -> Result {
    call.number_for_each(|string, _, tally| farm::fingerprint(tally, string))
}

pub fn siphash(call: &mut Call) -> Result {
    let first_keys = call.numbers(1)?;
    let second_keys = call.numbers(2)?;
    call.number_for_each(|string, offset, tally| {
        let mut hasher =
            SipHasher24::new_with_keys(first_keys.get(offset), second_keys.get(offset));
        for stride in string.chunks(Tally::STRIDE) {
            tally.spend(stride.len())?;
            hasher.write(stride);
        }
        Ok(hasher.finish())
    })
}

pub fn murmurhash(call: &mut Call) -> Result {
    const MULTIPLIER: u64 = 0xc6a4_a793_5bd1_e995;
    let scramble = |bits: u64| bits ^ bits >> 47;

    let seeds = call.numbers::<u64>(1)?;
    call.number_for_each(|string, offset, tally| {
        let mut hash = seeds.get(offset) ^ (string.len() as u64).wrapping_mul(MULTIPLIER);
        let (words, tail) = string.as_chunks();
        for &word in words {
            tally.spend(word.len())?;
            let mixed = scramble(u64::from_le_bytes(word).wrapping_mul(MULTIPLIER));
            hash = (hash ^ mixed.wrapping_mul(MULTIPLIER)).wrapping_mul(MULTIPLIER);
        }
        if !tail.is_empty() {
            let last = tail.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
            hash = (hash ^ last).wrapping_mul(MULTIPLIER);
        }
        Ok(scramble(scramble(hash).wrapping_mul(MULTIPLIER)))
    })
}

pub fn murmurhash3(call: &mut Call) -> Result {
    let mix = |word: u32| word.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593);

    let seeds = call.numbers::<u32>(1)?;
    call.number_for_each(|string, offset, tally| {
        let mut hash = seeds.get(offset);
        let (words, tail) = string.as_chunks();
        for &word in words {
            tally.spend(word.len())?;
            hash ^= mix(u32::from_le_bytes(word));
            hash = hash.rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64);
        }
        hash ^= mix(tail.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte)));
        hash ^= string.len() as u32;
        hash = (hash ^ hash >> 16).wrapping_mul(0x85eb_ca6b);
        hash = (hash ^ hash >> 13).wrapping_mul(0xc2b2_ae35);
        Ok(hash ^ hash >> 16)
    })
}
