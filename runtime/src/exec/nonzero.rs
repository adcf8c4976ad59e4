//! `core.nonzero`. The size of its result depends on the mask's elements, so it is no library call,
//! whose destination is allocated first.

use tenon_element::ElementType;

use super::Result;
use super::heap::Heap;
use super::shape::Shape;
use super::view::{OwnedView, View};

/// Writing the coordinates of a true element takes about as long as copying this many bytes.
const WORK_PER_FLAG: usize = 16;
/// So many elements become the bits of one word, which spares a branch for each.
const GROUP_LEN: usize = 64;

/// The shape of the result: a row for each true element, and a column for each axis.
pub(super) fn shape(heap: &Heap, mask: &View) -> Result<[i64; 2]> {
    let flags = mask.bytes();
    let mut count = 0;
    heap.in_chunks::<u8>(flags.len(), |chunk| {
        count += flags[chunk].chunks(GROUP_LEN).map(count_in_group).sum::<i64>();
    })?;
    Ok([count, mask.shape().len() as i64])
}

/// The coordinates of the true elements, in row-major order.
pub(super) fn coordinates<'s, 'r>(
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
        for (index, group) in row.chunks(GROUP_LEN).enumerate() {
            heap.spend(group.len() * WORK_PER_FLAG)?;
            let mut pending = true_bits(group);
            while pending != 0 {
                let offset = pending.trailing_zeros() as usize;
                pending &= pending - 1;
                let slot = slots.next().expect("the true elements were counted");
                let column = (index * GROUP_LEN + offset) as i64;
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

/// The sum fits a byte, and so is taken in whole vectors.
fn count_in_group(group: &[u8]) -> i64 {
    group.iter().map(|&flag| flag & 1).sum::<u8>().into()
}

/// A bit for each element of a group, from the lowest on.
fn true_bits(group: &[u8]) -> u64 {
    const LOW_BITS: u64 = u64::from_le_bytes([1; 8]);
    /// Multiplying by it moves the low bit of each byte into the top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;

    let (words, rest) = group.as_chunks::<8>();
    let mut bits = rest.iter().rev().fold(0, |bits, &flag| bits << 1 | u64::from(flag & 1));
    for &word in words.iter().rev() {
        bits = bits << 8 | (u64::from_le_bytes(word) & LOW_BITS).wrapping_mul(GATHER) >> 56;
    }
    bits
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
