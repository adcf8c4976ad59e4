//! The ops whose results are positions: `core.argsort` and `core.nonzero`.

use tenon_element::ElementType;

use super::Result;
use super::heap::Heap;
use super::shape::Shape;
use super::view::{OwnedView, View};
use crate::host::sort_distinct;

/// Sorting takes about as long for each element as copying this many bytes.
const WORK_PER_KEY: usize = 256;
/// Writing the coordinates of a true element takes about as long as copying this many bytes.
const WORK_PER_FLAG: usize = 16;
/// The most elements that are gone through without a poll.
const CHUNK_LEN: usize = 1 << 16;
/// The part of a 64-bit key that holds the element's position.
const POSITION_BITS: u64 = 0xffff_ffff;
const SIGN_BIT: u64 = 1 << 63;
/// NaN sorts after all numbers.
const NAN_KEY: u64 = u64::MAX;

/// The positions that sort the last axis. Equal elements keep their order.
///
/// Each element becomes an integer key with its position in the low bits. No two keys are then
/// equal, so an unstable sort serves, which needs no memory.
pub(super) fn argsort<'a, 'r>(
    heap: &mut Heap<'r>,
    x: &View<'a, 'r>,
    descending: bool,
) -> Result<OwnedView<'a, 'r>> {
    let mut order = OwnedView::zeros(heap, ElementType::I64, x.shape())?;
    if x.count() == 0 {
        return Ok(order);
    }
    let len = x.shape().last().map_or(1, |&len| len as usize);
    let keys = Keys { element: x.element(), flip: if descending { u64::MAX } else { 0 } };
    let rows = x.bytes().chunks_exact(len * x.element().size());
    let rows = rows.zip(order.elements_mut::<u64>().chunks_exact_mut(len));

    let keys_fit_64_bits = x.element().size() <= 4 && len as u64 <= POSITION_BITS;
    if keys_fit_64_bits {
        for (row, positions) in rows {
            sort_in_place(heap, keys, row, positions)?;
        }
    } else {
        let scratch_shape = [len as i64, 2];
        let mut scratch = OwnedView::zeros(heap, ElementType::U64, &scratch_shape)?;
        for (row, positions) in rows {
            sort_in_scratch(heap, keys, row, positions, scratch.elements_mut())?;
        }
        scratch.release(heap);
    }
    Ok(order)
}

/// Sorts keys of 64 bits where the positions will be.
fn sort_in_place(heap: &Heap, keys: Keys, row: &[u8], positions: &mut [u64]) -> Result<()> {
    keys.fill(heap, row, positions, |position, key| key & !POSITION_BITS | position as u64)?;
    sort_distinct(positions, heap.controls(), &u64::cmp)?;
    heap.in_chunks::<u64>(positions.len(), |chunk| {
        for key in &mut positions[chunk] {
            *key &= POSITION_BITS;
        }
    })
}

/// Sorts keys of 128 bits, whose low halves are the positions.
fn sort_in_scratch(
    heap: &Heap,
    keys: Keys,
    row: &[u8],
    positions: &mut [u64],
    scratch: &mut [u128],
) -> Result<()> {
    keys.fill(heap, row, scratch, |position, key| u128::from(key) << 64 | position as u128)?;
    sort_distinct(scratch, heap.controls(), &u128::cmp)?;
    heap.in_chunks::<u128>(positions.len(), |chunk| {
        for (position, &key) in positions[chunk.clone()].iter_mut().zip(&scratch[chunk]) {
            *position = key as u64;
        }
    })
}

/// Makes unsigned integers that order as elements are to be sorted. An element of up to 32 bits
/// uses only the upper half of its key.
#[derive(Clone, Copy)]
struct Keys {
    element: ElementType,
    /// All ones to reverse the order.
    flip: u64,
}

impl Keys {
    /// Fills `to` with what `combine` makes of each position in a row and of its element's key.
    #[inline]
    fn fill<K>(
        self,
        heap: &Heap,
        row: &[u8],
        to: &mut [K],
        combine: impl Fn(usize, u64) -> K,
    ) -> Result<()> {
        let chunks = row.chunks(CHUNK_LEN * self.element.size()).zip(to.chunks_mut(CHUNK_LEN));
        for (index, (elements, to)) in chunks.enumerate() {
            heap.spend(to.len() * WORK_PER_KEY)?;
            visit_keys(self.element, elements, |offset, key| {
                to[offset] = combine(index * CHUNK_LEN + offset, key ^ self.flip);
            });
        }
        Ok(())
    }
}

/// Calls `visit(position, key)` with ascending keys. The element type is tested outside the loops.
fn visit_keys(element: ElementType, row: &[u8], mut visit: impl FnMut(usize, u64)) {
    let len = row.len() / element.size();
    if element == ElementType::F32 {
        for (position, &value) in bytemuck::cast_slice(row).iter().enumerate() {
            visit(position, f32_key(value));
        }
    } else if element == ElementType::F64 {
        for position in 0..len {
            visit(position, f64_key(f64::from_bits(element.read_bits(row, position))));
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

/// The shape of [`nonzero`]'s result: a row for each true element, and a column for each axis.
pub(super) fn nonzero_shape(heap: &Heap, mask: &View) -> Result<[i64; 2]> {
    let flags = mask.bytes();
    let mut count = 0;
    heap.in_chunks::<u8>(flags.len(), |chunk| {
        count += flags[chunk].iter().map(|&flag| i64::from(flag)).sum::<i64>();
    })?;
    Ok([count, mask.shape().len() as i64])
}

/// The coordinates of the true elements, in row-major order.
pub(super) fn nonzero<'s, 'r>(
    heap: &mut Heap<'r>,
    mask: &View,
    shape: &'s [i64; 2],
) -> Result<OwnedView<'s, 'r>> {
    let mut found = OwnedView::zeros(heap, ElementType::I64, shape)?;
    if found.view().count() == 0 {
        return Ok(found);
    }
    let (&row_len, outer_shape) = mask.shape().split_last().expect("the result has columns");
    let mut outer_index = Shape::from_extents(outer_shape.iter().map(|_| 0))?;
    let mut slots = found.elements_mut::<i64>().chunks_exact_mut(mask.shape().len());
    for row in mask.bytes().chunks_exact(row_len as usize) {
        for (index, chunk) in row.chunks(CHUNK_LEN).enumerate() {
            heap.spend(chunk.len() * WORK_PER_FLAG)?;
            for (offset, &flag) in chunk.iter().enumerate() {
                if flag == 0 {
                    continue;
                }
                let slot = slots.next().expect("the true elements were counted");
                let column = (index * CHUNK_LEN + offset) as i64;
                // One by one, as copying a slice would call `memcpy` for a word or two.
                for (axis, coordinate) in slot.iter_mut().enumerate() {
                    *coordinate = outer_index.get(axis).copied().unwrap_or(column);
                }
            }
        }
        advance(&mut outer_index, outer_shape);
    }
    Ok(found)
}

/// Steps to the next index of a shape, in row-major order.
fn advance(index: &mut [i64], shape: &[i64]) {
    for (coordinate, &extent) in index.iter_mut().zip(shape).rev() {
        *coordinate += 1;
        if *coordinate < extent {
            return;
        }
        *coordinate = 0;
    }
}
