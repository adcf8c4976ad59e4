//! `core.nonzero`. The size of its result depends on the mask's elements, so it is no library call,
//! whose destination is allocated first.

use tenon_element::ElementType;

use super::Result;
use super::heap::Heap;
use super::shape::Shape;
use super::view::{OwnedView, View};

/// Writing the coordinates of a true element takes about as long as copying this many bytes.
const WORK_PER_FLAG: usize = 16;
/// The most elements that are gone through without a poll.
const CHUNK_LEN: usize = 1 << 16;

/// The shape of the result: a row for each true element, and a column for each axis.
pub(super) fn shape(heap: &Heap, mask: &View) -> Result<[i64; 2]> {
    let flags = mask.bytes();
    let mut count = 0;
    heap.in_chunks::<u8>(flags.len(), |chunk| {
        count += flags[chunk].iter().map(|&flag| i64::from(flag)).sum::<i64>();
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
