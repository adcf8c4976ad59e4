//! The ops whose results are positions: `core.argsort` and `core.nonzero`.

use tenon_element::ElementType;

use super::Result;
use super::context::Context;
use super::view::{Shape, View};
use crate::host::sort_distinct;

/// Sorting takes about as long for each element as copying this many bytes.
const WORK_PER_KEY: usize = 256;
/// Writing the coordinates of a true element takes about as long as copying this many bytes.
const WORK_PER_FLAG: usize = 16;
/// The most elements that are gone through without a poll.
const PIECE: usize = 1 << 16;
/// The part of a narrow key that holds the element's position.
const POSITION_BITS: u64 = 0xffff_ffff;

impl Context {
    /// A view, which holds a reference, of the positions that sort the last axis.
    pub(super) fn argsort(&mut self, x: &View, descending: bool) -> Result<View> {
        let mut order = self.heap.allocate_view(ElementType::I64, x.shape())?;
        if x.count() == 0 {
            return Ok(order);
        }
        let len = x.shape().last().map_or(1, |&len| len as usize);
        // With the position in the key, equal elements keep their order under a sort that needs no
        // memory.
        let is_narrow = x.element.size() <= 4 && len as u64 <= POSITION_BITS;
        let wide_shape = [if is_narrow { 0 } else { len as i64 }, 2];
        let mut wide_keys = self.heap.allocate_view(ElementType::U64, &wide_shape)?;
        let flip = if descending { u64::MAX } else { 0 };
        let controls = self.environment().controls;

        let rows = x.elements::<u8>().chunks_exact(len * x.element.size());
        for (row, positions) in rows.zip(order.elements_mut::<u64>().chunks_exact_mut(len)) {
            if is_narrow {
                self.make_keys(x.element, row, positions, |at, key| {
                    (key ^ flip) & !POSITION_BITS | at as u64
                })?;
                sort_distinct(positions, controls, &u64::cmp)?;
                for piece in positions.chunks_mut(PIECE) {
                    self.heap.spend(size_of_val(piece))?;
                    for position in piece {
                        *position &= POSITION_BITS;
                    }
                }
            } else {
                let keys = wide_keys.elements_mut::<u128>();
                self.make_keys(x.element, row, keys, |at, key| {
                    u128::from(key ^ flip) << 64 | at as u128
                })?;
                sort_distinct(keys, controls, &u128::cmp)?;
                for (piece, keys) in positions.chunks_mut(PIECE).zip(keys.chunks(PIECE)) {
                    self.heap.spend(size_of_val(keys))?;
                    for (position, &key) in piece.iter_mut().zip(keys) {
                        *position = key as u64;
                    }
                }
            }
        }
        self.heap.release(wide_keys.owner);
        Ok(order)
    }

    /// Fills `keys` with what `combine` makes of each position in a row and of the key of its
    /// element.
    #[inline]
    fn make_keys<K>(
        &self,
        element: ElementType,
        row: &[u8],
        keys: &mut [K],
        combine: impl Fn(usize, u64) -> K,
    ) -> Result<()> {
        for (index, (piece, keys)) in
            row.chunks(PIECE * element.size()).zip(keys.chunks_mut(PIECE)).enumerate()
        {
            self.heap.spend(keys.len() * WORK_PER_KEY)?;
            for_each_key(element, piece, |at, key| keys[at] = combine(index * PIECE + at, key));
        }
        Ok(())
    }

    /// A view, which holds a reference, of the positions of the true elements. Its extents are put
    /// in `shape`.
    pub(super) fn nonzero(&mut self, mask: &View, shape: &mut [i64; 2]) -> Result<View> {
        let flags = mask.elements::<u8>();
        let mut count = 0;
        self.heap.in_pieces(flags.len(), |start, length| {
            count += flags[start..][..length].iter().map(|&flag| i64::from(flag)).sum::<i64>();
        })?;
        *shape = [count, mask.rank as i64];
        let mut found = self.heap.allocate_view(ElementType::I64, shape)?;
        let Some((&len, outer)) = mask.shape().split_last().filter(|_| count > 0) else {
            return Ok(found);
        };

        let mut position = Shape::new(outer.iter().map(|_| 0))?;
        let mut slots = found.elements_mut::<i64>().chunks_exact_mut(mask.rank);
        for row in flags.chunks_exact(len as usize) {
            for (index, piece) in row.chunks(PIECE).enumerate() {
                self.heap.spend(piece.len() * WORK_PER_FLAG)?;
                for ((at, _), slot) in
                    piece.iter().enumerate().filter(|&(_, &flag)| flag != 0).zip(&mut slots)
                {
                    let coordinates = position.iter().copied().chain([(index * PIECE + at) as i64]);
                    for (to, from) in slot.iter_mut().zip(coordinates) {
                        *to = from;
                    }
                }
            }
            for (coordinate, &extent) in position.iter_mut().zip(outer).rev() {
                *coordinate = if *coordinate + 1 < extent { *coordinate + 1 } else { 0 };
                if *coordinate > 0 {
                    break;
                }
            }
        }
        Ok(found)
    }
}

/// Calls `note(position, key)` with keys that order as the elements do. Up to 32 bits use only a
/// key's upper half.
fn for_each_key(element: ElementType, row: &[u8], mut note: impl FnMut(usize, u64)) {
    let positions = 0..row.len() / element.size();
    let bits = |position| element.read_bits(row, position);
    match element {
        ElementType::F32 => {
            bytemuck::cast_slice(row)
                .iter()
                .enumerate()
                .for_each(|(at, &value)| note(at, narrow_float_key(value)));
        }
        ElementType::F64 => positions.for_each(|at| note(at, float_key(f64::from_bits(bits(at))))),
        _ if element.is_float() => {
            positions.for_each(|at| {
                note(at, narrow_float_key(element.decode(bits(at)).to_f64() as f32))
            });
        }
        _ => positions.for_each(|at| {
            note(at, bits(at) << (64 - element.bits()) ^ u64::from(element.is_signed()) << 63)
        }),
    }
}

fn narrow_float_key(value: f32) -> u64 {
    if value.is_nan() { u64::MAX } else { ordered(u64::from((value + 0.0).to_bits()) << 32) }
}

fn float_key(value: f64) -> u64 {
    if value.is_nan() { u64::MAX } else { ordered((value + 0.0).to_bits()) }
}

/// Turns sign and magnitude into an unsigned number of the same order.
fn ordered(bits: u64) -> u64 {
    bits ^ ((bits as i64 >> 63) as u64 | 1 << 63)
}
