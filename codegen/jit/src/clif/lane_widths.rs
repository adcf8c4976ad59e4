//! Widens and narrows the lanes of integers and masks, which changes how many registers they take.

use cranelift_codegen::ir::{InstBuilder, Value};

use super::ClifBuilder;
use super::operands::{Registers, VECTOR_BYTES, integer_vector_type};

/// What becomes of a signed value that a narrower lane cannot hold.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Overflow {
    Wraps,
    SaturatesToSigned,
    SaturatesToUnsigned,
}

impl ClifBuilder {
    /// Makes the lanes of masks `to` bytes wide.
    pub(super) fn resize_masks(&mut self, masks: &Registers, to: usize) -> Registers {
        let from = self.lane_bytes(masks[0]);
        if from >= to {
            // Saturation keeps 0 and -1, in one instruction.
            return self.narrow(masks.clone(), to, Overflow::SaturatesToSigned);
        }
        let mut wider = Registers::new();
        for index in 0..self.register_count(to) {
            // Each lane repeats the bytes of its narrow self.
            let first_lane = index * VECTOR_BYTES / to;
            let source = masks[first_lane * from / VECTOR_BYTES];
            let first_byte = first_lane * from % VECTOR_BYTES;
            let pick = |byte| first_byte + byte / to * from + byte % from;
            wider.push(self.shuffle(integer_vector_type(to), [source; 2], pick));
        }
        wider
    }

    /// Makes the lanes of integers at least `to` bytes wide.
    pub(super) fn widen(
        &mut self,
        mut registers: Registers,
        to: usize,
        is_signed: bool,
    ) -> Registers {
        while self.lane_bytes(registers[0]) < to {
            let mut wider = Registers::new();
            for index in 0..self.register_count(2 * self.lane_bytes(registers[0])) {
                let source = registers[index / 2];
                let is_low_half = index.is_multiple_of(2);
                wider.push(match (is_signed, is_low_half) {
                    (true, true) => self.ins().swiden_low(source),
                    (true, false) => self.ins().swiden_high(source),
                    (false, true) => self.ins().uwiden_low(source),
                    (false, false) => self.ins().uwiden_high(source),
                });
            }
            registers = wider;
        }
        registers
    }

    /// Makes the lanes of integers at most `to` bytes wide. Lanes of 8 bytes always wrap.
    pub(super) fn narrow(
        &mut self,
        mut registers: Registers,
        to: usize,
        overflow: Overflow,
    ) -> Registers {
        while self.lane_bytes(registers[0]) > to {
            let mut narrower = Registers::new();
            for pair in registers.chunks(2) {
                // A single register is paired with itself, and leaves the upper half unspecified.
                narrower.push(self.halve_lanes([pair[0], pair[pair.len() - 1]], to, overflow));
            }
            registers = narrower;
        }
        registers
    }

    /// One step of narrowing to lanes of `to` bytes, which makes one register of two.
    fn halve_lanes(&mut self, [low, high]: [Value; 2], to: usize, overflow: Overflow) -> Value {
        let from = self.lane_bytes(low);
        let half = from / 2;
        if overflow == Overflow::Wraps || from == 8 {
            let pick = |byte| byte / half * from + byte % half;
            return self.shuffle(integer_vector_type(half), [low, high], pick);
        }
        // Both instructions read their lanes as signed, so only the last step may make them
        // unsigned.
        if overflow == Overflow::SaturatesToUnsigned && half == to {
            self.ins().unarrow(low, high)
        } else {
            self.ins().snarrow(low, high)
        }
    }
}
