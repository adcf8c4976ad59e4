//! The ops whose results are positions: `core.argsort` and `core.nonzero`.

use tenon_element::ElementType;

use super::Result;
use super::context::Context;
use super::view::{Shape, View};
use crate::host::Controls;

/// How many elements are sorted between two polls.
const POLLED_ELEMENTS: usize = 1 << 12;
/// The longest run of keys that is sorted without a poll.
const SORTED_AT_ONCE: usize = 1 << 18;

impl Context {
    /// A view, which holds a reference, of the positions that sort the last axis.
    pub(super) fn argsort(&mut self, x: &View, descending: bool) -> Result<View> {
        let mut order = self.heap.allocate_view(ElementType::I64, x.shape())?;
        if x.count() == 0 {
            return Ok(order);
        }
        let len = x.shape().last().map_or(1, |&len| len as usize);
        let pairs_shape = [len as i64, 2];
        let mut pairs = self.heap.allocate_view(ElementType::U64, &pairs_shape)?;
        let (flip, controls) = (if descending { u64::MAX } else { 0 }, self.environment().controls);
        let rows = x.elements::<u8>().chunks_exact(len * x.element.size());
        for (index, (row, positions)) in rows.zip(order.elements_mut::<u64>().chunks_exact_mut(len)).enumerate() {
            if (index + 1) % POLLED_ELEMENTS.div_ceil(len) == 0 {
                controls.poll()?;
            }
            // With the position in the key, equal elements keep their order under a sort that needs no memory.
            match x.element.size() {
                ..=4 if len <= u32::MAX as usize => {
                    for_each_key(x.element, row, |at, key| positions[at] = (key ^ flip) & !0xffff_ffff | at as u64);
                    sort(positions, controls)?;
                    positions.iter_mut().for_each(|position| *position &= 0xffff_ffff);
                }
                _ => {
                    let pairs = pairs.elements_mut::<u128>();
                    for_each_key(x.element, row, |at, key| pairs[at] = u128::from(key ^ flip) << 64 | at as u128);
                    sort(pairs, controls)?;
                    positions.iter_mut().zip(pairs).for_each(|(position, pair)| *position = *pair as u64);
                }
            }
        }
        self.heap.release(pairs.owner);
        Ok(order)
    }

    /// A view, which holds a reference, of the positions of the true elements. Its extents are put in `shape`.
    pub(super) fn nonzero(&mut self, mask: &View, shape: &mut [i64; 2]) -> Result<View> {
        let flags = mask.elements::<u8>();
        *shape = [flags.iter().map(|&flag| i64::from(flag)).sum(), mask.rank as i64];
        let mut found = self.heap.allocate_view(ElementType::I64, shape)?;
        let Some((&len, outer)) = mask.shape().split_last().filter(|_| shape[0] > 0) else { return Ok(found) };
        let mut position = Shape::new(outer.iter().map(|_| 0))?;
        let mut slots = found.elements_mut::<i64>().chunks_exact_mut(mask.rank);
        for row in flags.chunks_exact(len as usize) {
            for ((at, _), slot) in row.iter().enumerate().filter(|&(_, &flag)| flag != 0).zip(&mut slots) {
                slot.iter_mut().zip(position.iter().copied().chain([at as i64])).for_each(|(to, from)| *to = from);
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

/// Sorts. If the run can be stopped, a long row is first halved around its median, with a poll before each step.
fn sort<T: Ord>(keys: &mut [T], controls: &Controls) -> Result<()> {
    if keys.len() <= SORTED_AT_ONCE || !controls.can_stop() {
        keys.sort_unstable();
        return Ok(());
    }
    controls.poll()?;
    let (low, _, high) = keys.select_nth_unstable(keys.len() / 2);
    sort(low, controls)?;
    sort(high, controls)
}

/// Calls `note(position, key)` with keys that order as the elements do. Up to 32 bits use only a key's upper half.
fn for_each_key(element: ElementType, row: &[u8], mut note: impl FnMut(usize, u64)) {
    let positions = 0..row.len() / element.size();
    let bits = |position| element.read_bits(row, position);
    match element {
        ElementType::F32 => {
            bytemuck::cast_slice(row).iter().enumerate().for_each(|(at, &value)| note(at, narrow_float_key(value)));
        }
        ElementType::F64 => positions.for_each(|at| note(at, float_key(f64::from_bits(bits(at))))),
        _ if element.is_float() => {
            positions.for_each(|at| note(at, narrow_float_key(element.decode(bits(at)).to_f64() as f32)));
        }
        _ => {
            positions.for_each(|at| note(at, bits(at) << (64 - element.bits()) ^ u64::from(element.is_signed()) << 63))
        }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::{CancelHandle, RunError};

    #[test]
    fn a_long_sort_can_be_stopped() {
        let (count, handle) = (SORTED_AT_ONCE as u64 + 1, CancelHandle::new());
        let (controls, mut keys) = (Controls::new().cancel_handle(handle.clone()), Vec::from_iter((0..count).rev()));
        assert_eq!(sort(&mut keys, &controls), Ok(()));
        assert!(keys.iter().copied().eq(0..count));
        handle.cancel();
        assert_eq!(sort(&mut keys, &controls), Err(RunError::Cancelled));
    }
}
