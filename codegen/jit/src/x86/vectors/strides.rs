//! Lanes that are a few elements apart, as whole registers of neighbours that are then permuted.
//!
//! The elements from the lowest lane's to the highest's are cut into *windows*, each as long as a
//! vector. The last one overlaps the one before it, rather than reach past the end.

use tenon_ir::ElementType::{self, U8, U32};

use super::memory::stored_type;
use super::{Simd, Vector};
use crate::x86::instruction::XMM_BYTES;
use crate::x86::opcodes;
use crate::x86::words::Word;

/// A window takes two instructions, where a lane by itself takes one.
const MIN_LANES_PER_WINDOW: usize = 2;

/// Neighbouring elements, by their distance from the first lane's.
#[derive(Clone, Copy)]
struct Window {
    start: i64,
    len: i64,
    stride: i64,
}

impl Window {
    /// Where in it the element of a lane is.
    fn position_of(self, lane: usize) -> Option<usize> {
        let position = lane as i64 * self.stride - self.start;
        (0..self.len).contains(&position).then_some(position as usize)
    }

    /// The lane whose element is at a position.
    fn lane_at(self, position: usize) -> Option<usize> {
        (0..self.len as usize).find(|&lane| self.position_of(lane) == Some(position))
    }
}

impl Simd<'_> {
    /// Whether [`Self::load_strided`] takes lanes that are `stride` elements apart.
    pub fn loads_by_windows(&self, element: ElementType, stride: i64) -> bool {
        // Smaller elements cannot leave their 16 bytes.
        let can_permute =
            element.size() >= U32.size() || self.shape.lanes * element.size() <= XMM_BYTES;
        let most = (self.shape.lanes / MIN_LANES_PER_WINDOW) as u64;
        can_permute && (1..=most).contains(&stride.unsigned_abs())
    }

    /// The same for [`Self::store_strided`], whose masked stores are slow on AVX2.
    pub fn stores_by_windows(&self, element: ElementType, stride: i64) -> bool {
        self.has_mask_registers() && self.loads_by_windows(element, stride)
    }

    pub fn load_strided(&mut self, element: ElementType, first: &Word, stride: i64) -> Vector {
        let stored = stored_type(element);
        let mut merged = None;
        for window in self.windows(stride) {
            let neighbours =
                self.load(stored, &first.plus(window.start * stored.size() as i64), None);
            let lanes = self.permute(neighbours, |lane| window.position_of(lane));
            merged = Some(match merged {
                Some(earlier) => {
                    let is_here = self.constant_mask(|lane| window.position_of(lane).is_some());
                    self.select(is_here, lanes, earlier)
                }
                None => lanes,
            });
        }
        self.loaded(element, merged.expect("there is a window").register)
    }

    pub fn store_strided(&mut self, x: Vector, first: &Word, stride: i64) {
        let x = self.cast(x, stored_type(x.element));
        for window in self.windows(stride) {
            let neighbours = self.permute(x, |position| window.lane_at(position));
            let is_own = self.constant_mask(|position| window.lane_at(position).is_some());
            self.store(
                neighbours,
                &first.plus(window.start * x.element.size() as i64),
                Some(is_own),
            );
        }
    }

    fn windows(&self, stride: i64) -> impl Iterator<Item = Window> + use<> {
        let len = self.shape.lanes as i64;
        let last = (len - 1) * stride;
        let last_start = last.max(0) + 1 - len;
        let starts = (last.min(0)..=last.max(0)).step_by(self.shape.lanes);
        starts.map(move |start| Window { start: start.min(last_start), len, stride })
    }

    /// Gives each lane the one that `source_of` names, or anything if it names none.
    fn permute(&mut self, x: Vector, source_of: impl Fn(usize) -> Option<usize>) -> Vector {
        let is_one_part = self.bytes(x.element) == XMM_BYTES;
        let unit = if is_one_part { U8 } else { U32 };
        let units_per_lane = x.element.size() / unit.size();
        let pattern = self.constant_lanes(unit, |at| {
            let source = source_of(at / units_per_lane).unwrap_or(0);
            (source * units_per_lane + at % units_per_lane) as u64
        });
        let pattern = pattern.reinterpreted(x.element);
        if is_one_part {
            self.binary(opcodes::SHUFFLE_BYTES, x, pattern)
        } else {
            self.binary(opcodes::PERMUTE, pattern, x)
        }
    }

    fn constant_mask(&mut self, is_set: impl Fn(usize) -> bool) -> Vector {
        let lanes = self.shape.lanes;
        let flags = self
            .constant_lanes(self.widest_integer(), |lane| (lane < lanes && is_set(lane)).into());
        self.mask_of_flags(flags)
    }
}
