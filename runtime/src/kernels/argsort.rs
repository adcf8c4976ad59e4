//! `core.argsort`: the positions that sort the last axis.
//!
//! Each element becomes an integer key with its position in the low bits. No two keys are then
//! equal, so an unstable sort, which needs no memory, keeps equal elements in their order.

use tenon_element::ElementType;

use super::layout::{CACHE_LINE, checked_size};
use super::linking::{Kernel, Linker};
use super::pacer::Pacer;
use super::plan::{Needs, Plan, Run};
use super::sizes::Sizes;
use super::{Error, ShouldStop};
use crate::host::sort_distinct;

/// Sorting takes about as long for each element as this many multiply-adds.
const WORK_PER_KEY: usize = 256;
/// The most elements that are gone through without a poll.
const CHUNK_LEN: usize = 1 << 16;
/// The part of a 64-bit key that holds the element's position.
const POSITION_BITS: u64 = 0xffff_ffff;
const SIGN_BIT: u64 = 1 << 63;
/// NaN sorts after all numbers.
const NAN_KEY: u64 = u64::MAX;

#[derive(Clone, Copy, Debug)]
pub(super) struct Argsort {
    element: ElementType,
    /// All ones to reverse the order of the keys.
    flip: u64,
}

#[derive(Debug)]
pub(super) struct ArgsortPlan {
    kernel: Argsort,
    needs: Needs,
    row_len: usize,
    /// Whether a key and a position together take 128 bits, and so are sorted in scratch. Otherwise
    /// they are sorted where the positions will be.
    has_wide_keys: bool,
}

impl Kernel for Argsort {
    type Plan = ArgsortPlan;

    fn link(linker: &mut Linker) -> Result<Self, Error> {
        let call = linker.description();
        let flip = if call.flag("descending") { u64::MAX } else { 0 };
        Ok(Self { element: call.inputs[0].element, flip })
    }

    fn plan_bytes(&self, _: &Sizes) -> usize {
        0
    }

    fn plan(&self, sizes: &Sizes, _: Option<ShouldStop>) -> Result<ArgsortPlan, Error> {
        let count = checked_size(sizes.destination().iter().copied())?;
        let row_len = *sizes.destination().last().expect("it is verified");
        let has_wide_keys = self.element.bits() > 32 || row_len as u64 > POSITION_BITS;
        let mut needs =
            Needs { output: checked_size([count, size_of::<i64>()])?, ..Needs::default() };
        needs.inputs.push(0..(count * self.element.size()) as isize);
        if has_wide_keys {
            needs.shared_scratch = (row_len * size_of::<u128>()).next_multiple_of(CACHE_LINE);
        }
        Ok(ArgsortPlan { kernel: *self, needs, row_len, has_wide_keys })
    }
}

impl Plan for ArgsortPlan {
    fn needs(&self) -> &Needs {
        &self.needs
    }

    fn execute(&self, run: &mut Run) -> Result<(), Error> {
        let pacer = &mut run.pacer();
        let x = run.input_bytes(0);
        let (order, scratch) = run.zeroed_output_and_scratch::<u64, u128>(pacer)?;
        let rows = x.chunks_exact(self.row_len * self.kernel.element.size());
        for (row, positions) in rows.zip(order.chunks_exact_mut(self.row_len)) {
            if self.has_wide_keys {
                self.kernel.sort_wide(row, positions, &mut scratch[..self.row_len], pacer)?;
            } else {
                self.kernel.sort_in_place(row, positions, pacer)?;
            }
        }
        Ok(())
    }
}

impl Argsort {
    fn sort_in_place(self, row: &[u8], keys: &mut [u64], pacer: &mut Pacer) -> Result<(), Error> {
        self.make_keys(row, keys, pacer, |position, key| key & !POSITION_BITS | position as u64)?;
        sort(keys, pacer)?;
        for chunk in keys.chunks_mut(CHUNK_LEN) {
            pacer.spend(chunk.len())?;
            for key in chunk {
                *key &= POSITION_BITS;
            }
        }
        Ok(())
    }

    fn sort_wide(
        self,
        row: &[u8],
        positions: &mut [u64],
        keys: &mut [u128],
        pacer: &mut Pacer,
    ) -> Result<(), Error> {
        self.make_keys(row, keys, pacer, |position, key| u128::from(key) << 64 | position as u128)?;
        sort(keys, pacer)?;
        for (positions, keys) in positions.chunks_mut(CHUNK_LEN).zip(keys.chunks(CHUNK_LEN)) {
            pacer.spend(keys.len())?;
            for (position, &key) in positions.iter_mut().zip(keys) {
                *position = key as u64;
            }
        }
        Ok(())
    }

    /// Fills `keys` with what `combine` makes of each position in a row and of its element's key.
    #[inline]
    fn make_keys<K>(
        self,
        row: &[u8],
        keys: &mut [K],
        pacer: &mut Pacer,
        combine: impl Fn(usize, u64) -> K,
    ) -> Result<(), Error> {
        let chunks = row.chunks(CHUNK_LEN * self.element.size()).zip(keys.chunks_mut(CHUNK_LEN));
        for (index, (elements, keys)) in chunks.enumerate() {
            pacer.spend(keys.len() * WORK_PER_KEY)?;
            visit_keys(self.element, elements, |offset, key| {
                keys[offset] = combine(index * CHUNK_LEN + offset, key ^ self.flip);
            });
        }
        Ok(())
    }
}

fn sort<K: Copy + Ord>(keys: &mut [K], pacer: &Pacer) -> Result<(), Error> {
    sort_distinct(keys, pacer.can_stop().then_some(&|| pacer.poll()), &K::cmp)
}

/// Calls `visit(position, key)` with keys that order as the elements do. An element of up to 32
/// bits uses only the upper half of its key. The element type is tested outside the loops.
fn visit_keys(element: ElementType, row: &[u8], mut visit: impl FnMut(usize, u64)) {
    let len = row.len() / element.size();
    if element == ElementType::F32 {
        for (position, &bytes) in row.as_chunks().0.iter().enumerate() {
            visit(position, f32_key(f32::from_ne_bytes(bytes)));
        }
    } else if element == ElementType::F64 {
        for (position, &bytes) in row.as_chunks().0.iter().enumerate() {
            visit(position, f64_key(f64::from_ne_bytes(bytes)));
        }
    } else if element.is_float() {
        for position in 0..len {
            let value = element.decode(element.read_bits(row, position)).to_f64();
            visit(position, f32_key(value as f32));
        }
    } else {
        // Flipping the sign bit puts negative integers below the others.
        let bias = if element.is_signed() { SIGN_BIT } else { 0 };
        for position in 0..len {
            visit(position, (element.read_bits(row, position) << (64 - element.bits())) ^ bias);
        }
    }
}

fn f32_key(value: f32) -> u64 {
    // Adding zero turns -0 into 0, which it must equal.
    if value.is_nan() { NAN_KEY } else { ordered(u64::from((value + 0.0).to_bits()) << 32) }
}

fn f64_key(value: f64) -> u64 {
    if value.is_nan() { NAN_KEY } else { ordered((value + 0.0).to_bits()) }
}

/// Turns sign and magnitude into an unsigned number of the same order.
fn ordered(bits: u64) -> u64 {
    let ones_if_negative = (bits as i64 >> 63) as u64;
    bits ^ (ones_if_negative | SIGN_BIT)
}
