//! `core.argsort`: the positions that sort the last axis, or the first few of those.
//!
//! Each element becomes an integer key with its position in the low bits. No two keys are then
//! equal, so an unstable sort, which needs no memory, keeps equal elements in their order.
//!
//! For a few positions of a long row, only *candidates* are kept. Whenever their buffer is full, the
//! worse half is dropped, and the worst that stays becomes the bound for later elements.

use bytemuck::Pod;
use tenon_element::ElementType;

use super::layout::checked_size;
use super::linking::{Kernel, Linker};
use super::pacer::Pacer;
use super::plan::{Needs, Plan, Run};
use super::sizes::Sizes;
use super::{Error, ShouldStop};
use crate::host::sort_distinct;
use crate::target::CACHE_LINE;

/// Sorting takes about as long for each element as this many multiply-adds, or nanoseconds.
const WORK_PER_KEY: usize = 256;
const NANOS_PER_KEY: u64 = 12;
/// The most keys that are gone through without a poll.
const CHUNK_LEN: usize = 1 << 16;
/// A task takes rows until it has this many elements.
const ELEMENTS_PER_TASK: usize = 1 << 12;
/// So many elements are compared with the bound at once, and then become candidates at once.
const GROUP_LEN: usize = 16;
const SIGN_BIT: u64 = 1 << 63;
/// NaN sorts after all numbers.
const NAN_KEY: u64 = u64::MAX;

#[derive(Clone, Copy, Debug)]
pub(super) struct Argsort {
    element: ElementType,
    descending: bool,
}

#[derive(Debug)]
pub(super) struct ArgsortPlan {
    kernel: Argsort,
    needs: Needs,
    row_len: usize,
    /// The positions that each row gives.
    count: usize,
    /// The most candidates. With room for a whole row, none is ever dropped.
    capacity: usize,
    /// Whether an element's key and its position together take 128 bits.
    has_wide_keys: bool,
}

/// An element's key in the upper half, and its position in the lower.
trait Key: Pod + Ord {
    const MAX: Self;

    fn new(element_key: u64, position: usize) -> Self;

    fn position(self) -> usize;
}

impl Key for u64 {
    const MAX: Self = Self::MAX;

    fn new(element_key: u64, position: usize) -> Self {
        element_key & !Self::from(u32::MAX) | position as Self
    }

    fn position(self) -> usize {
        self as u32 as usize
    }
}

impl Key for u128 {
    const MAX: Self = Self::MAX;

    fn new(element_key: u64, position: usize) -> Self {
        Self::from(element_key) << 64 | position as Self
    }

    fn position(self) -> usize {
        self as u64 as usize
    }
}

impl Kernel for Argsort {
    type Plan = ArgsortPlan;

    fn link(linker: &mut Linker) -> Result<Self, Error> {
        let call = linker.description();
        Ok(Self { element: call.inputs[0].element, descending: call.flag("descending") })
    }

    fn plan_bytes(&self, _: &Sizes) -> usize {
        0
    }

    fn plan(&self, sizes: &Sizes, _: Option<ShouldStop>) -> Result<ArgsortPlan, Error> {
        let (&count, batch) = sizes.destination().split_last().expect("it is verified");
        let row_len = *sizes.extents(0).last().expect("it is verified");
        if count > row_len {
            return Err(Error::Invalid("more positions are asked for than a row has"));
        }
        let rows = checked_size(batch.iter().copied())?;
        // Dropping candidates is a step without a poll, and pays only if most elements are spared.
        let selects = count <= (row_len / 4).min(CHUNK_LEN);
        let capacity = if selects { 2 * (count + GROUP_LEN) } else { row_len + GROUP_LEN };
        // No position may be all ones, so that each key is below `Key::MAX`.
        let has_wide_keys = self.element.bits() > 32 || row_len > u32::MAX as usize;
        let key_size = if has_wide_keys { size_of::<u128>() } else { size_of::<u64>() };

        let mut needs =
            Needs { output: checked_size([rows, count, size_of::<i64>()])?, ..Needs::default() };
        needs.inputs.push(0..checked_size([rows, row_len, self.element.size()])? as isize);
        if needs.output > 0 {
            needs.worker_scratch = checked_size([capacity, key_size])?.next_multiple_of(CACHE_LINE);
        }
        // One row is never shared, and so needs one worker's scratch.
        if rows > 1 {
            let per_row = row_len as u64 / 4 + capacity as u64 * NANOS_PER_KEY;
            needs.nanos = per_row.saturating_mul(rows as u64);
        }
        Ok(ArgsortPlan { kernel: *self, needs, row_len, count, capacity, has_wide_keys })
    }
}

impl Plan for ArgsortPlan {
    fn needs(&self) -> &Needs {
        &self.needs
    }

    fn execute(&self, run: &mut Run) -> Result<(), Error> {
        if self.has_wide_keys { self.sort_rows::<u128>(run) } else { self.sort_rows::<u64>(run) }
    }
}

impl ArgsortPlan {
    fn sort_rows<K: Key>(&self, run: &mut Run) -> Result<(), Error> {
        let x = run.input_bytes(0);
        let row_bytes = self.row_len * self.kernel.element.size();
        let rows_per_task = ELEMENTS_PER_TASK.div_ceil(self.row_len);
        run.for_each_part::<u64, K>(rows_per_task * self.count, |task, order, scratch, pacer| {
            let rows = x[task * rows_per_task * row_bytes..].chunks_exact(row_bytes);
            for (row, positions) in rows.zip(order.chunks_exact_mut(self.count)) {
                let keys = self.candidates(row, &mut scratch[..self.capacity], pacer)?;
                sort_distinct(keys, pacer.can_stop().then_some(&|| pacer.poll()), &K::cmp)?;
                write_positions(keys, positions, pacer)?;
            }
            Ok(())
        })
    }

    /// Keys of a row, among which are its `count` least. They are a part of `buffer`.
    fn candidates<'k, K: Key>(
        &self,
        row: &[u8],
        buffer: &'k mut [K],
        pacer: &mut Pacer,
    ) -> Result<&'k mut [K], Error> {
        let Argsort { element, descending } = self.kernel;
        let flip = if descending { u64::MAX } else { 0 };
        let mut len = 0;
        let mut bound = K::MAX;
        for (index, group) in row.chunks(GROUP_LEN * element.size()).enumerate() {
            pacer.spend(GROUP_LEN * WORK_PER_KEY)?;
            if len + GROUP_LEN > buffer.len() {
                bound = *buffer[..len].select_nth_unstable(self.count - 1).1;
                len = self.count;
            }
            if bound != K::MAX && self.kernel.none_precedes(group, row, bound.position()) {
                continue;
            }
            // Each key is written, and only a candidate counts: a branch would be mispredicted.
            visit_keys(element, group, |offset, key| {
                let key = K::new(key ^ flip, index * GROUP_LEN + offset);
                buffer[len] = key;
                len += usize::from(key < bound);
            });
        }
        Ok(&mut buffer[..len])
    }
}

impl Argsort {
    /// Whether a quick look shows that a whole group sorts after an earlier element of its row.
    #[inline]
    fn none_precedes(self, group: &[u8], row: &[u8], earlier: usize) -> bool {
        let (ElementType::F32, Ok(group)) =
            (self.element, <&[[u8; 4]; GROUP_LEN]>::try_from(group.as_chunks().0))
        else {
            return false;
        };
        let sign = if self.descending { -1.0 } else { 1.0 };
        let signed = |bytes: [u8; 4]| f32::from_ne_bytes(bytes) * sign;
        let bound = signed(row.as_chunks().0[earlier]);
        // With no early exit, this is a few vector instructions. NaN on either side fails it.
        group.iter().fold(true, |all, &bytes| all & (signed(bytes) >= bound))
    }
}

fn write_positions<K: Key>(
    keys: &[K],
    positions: &mut [u64],
    pacer: &mut Pacer,
) -> Result<(), Error> {
    for (positions, keys) in positions.chunks_mut(CHUNK_LEN).zip(keys.chunks(CHUNK_LEN)) {
        pacer.spend(positions.len())?;
        for (position, key) in positions.iter_mut().zip(keys) {
            *position = key.position() as u64;
        }
    }
    Ok(())
}

/// Calls `visit(position, key)` with keys that order as the elements do. An element of up to 32
/// bits uses only the upper half of its key. The element type is tested outside the loops.
#[inline(always)]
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
