//! Loads and stores of vectors. None touches memory beyond the elements of its lanes, nor needs
//! more than their alignment. Booleans are bytes of 0 or 1 there.
//!
//! Where an access takes an `active` mask, it leaves out the other lanes, and those of a load
//! become zero.

use smallvec::SmallVec;
use tenon_ir::ElementType;

use super::{Simd, Vector, unsigned};
use crate::x86::instruction::{Address, Base, Class, Inst, Reg, VectorInst, XMM_BYTES};
use crate::x86::opcodes::{self, avx2, avx512, sized};
use crate::x86::words::Word;

/// Fewer bytes than this do not move between memory and a whole register.
const MIN_MOVE_BYTES: usize = 4;

impl Simd<'_> {
    /// Lanes that lie side by side.
    pub fn load(&mut self, element: ElementType, place: &Word, active: Option<Vector>) -> Vector {
        let stored = stored_type(element);
        let bytes = self.shape.lanes * stored.size();
        let register = if let Some(active) = active {
            self.load_masked(stored, place, active)
        } else if bytes < MIN_MOVE_BYTES {
            let bits = self.code.load_word(unsigned(bytes), place);
            let bits = self.code.register(&bits);
            let opcode = sized(opcodes::INTO_FIRST_LANE, MIN_MOVE_BYTES);
            self.transfer(opcode, XMM_BYTES, (bits, MIN_MOVE_BYTES))
        } else {
            let address = self.code.address(place);
            self.code.in_place(Class::Vector, |to| Inst::Load { to, address, bytes })
        };
        self.loaded(element, register)
    }

    pub fn store(&mut self, x: Vector, place: &Word, active: Option<Vector>) {
        let x = self.cast(x, stored_type(x.element));
        let bytes = self.shape.lanes * x.element.size();
        let address = self.code.address(place);
        if let Some(active) = active {
            self.store_masked(x, address, active);
        } else if bytes < MIN_MOVE_BYTES {
            self.store_lane(x.register, bytes, 0, address);
        } else {
            self.code.push(Inst::Store { from: x.register, address, bytes });
        }
    }

    /// Loads each lane by itself, from the address that `place_of` gives for its number.
    pub fn load_lanes(
        &mut self,
        element: ElementType,
        mut place_of: impl FnMut(&mut Self, usize) -> Word,
    ) -> Vector {
        let size = element.size();
        let opcode = sized(opcodes::INSERT_LANE, size);
        let lanes_per_part = self.shape.lanes.min(XMM_BYTES / size);
        let mut parts = SmallVec::<[Reg; 4]>::new();
        for first in (0..self.shape.lanes).step_by(lanes_per_part) {
            let mut part = self.constant_bits(ElementType::U8, 0).register;
            for lane in 0..lanes_per_part {
                let place = place_of(self, first + lane);
                let address = self.code.address(&place);
                part = self.code.in_place(Class::Vector, |to| {
                    let insert = VectorInst::binary(opcode, XMM_BYTES, to, part, address);
                    Inst::Vector(VectorInst { rm_bytes: size, ..insert }.with_immediate(lane as u8))
                });
            }
            parts.push(part);
        }

        let mut part_bytes = XMM_BYTES;
        while parts.len() > 1 {
            parts = parts.chunks(2).map(|pair| self.join(pair[0], pair[1], part_bytes)).collect();
            part_bytes *= 2;
        }
        self.loaded(element, parts[0])
    }

    /// Writes where [`Self::load_lanes`] reads, in the order of the lanes.
    pub fn store_lanes(&mut self, x: Vector, mut place_of: impl FnMut(&mut Self, usize) -> Word) {
        let x = self.cast(x, stored_type(x.element));
        for lane in 0..self.shape.lanes {
            let (part, lane_in_part) = self.part_with_lane(x, lane);
            let place = place_of(self, lane);
            let address = self.code.address(&place);
            self.store_lane(part, x.element.size(), lane_in_part, address);
        }
    }

    /// Puts a vector of indices where [`Self::gathered_position`] finds them. A lane that is not
    /// active repeats the first, which always is.
    ///
    /// Loading them back one by one is quicker than extracting them. On AMD, and on Intel with the
    /// microcode against Downfall, it is quicker than the gather instructions too.
    pub fn begin_gather(&mut self, mut positions: Vector, active: Option<Vector>) {
        if let Some(active) = active {
            let first = self.broadcast(positions);
            positions = self.select(active, positions, first);
        }
        let address = self.code.scratch(0);
        let bytes = self.bytes(positions.element);
        self.code.push(Inst::Store { from: positions.register, address, bytes });
    }

    /// The position in one lane of a gather, whose positions are integers of this type.
    pub fn gathered_position(&mut self, element: ElementType, lane: usize) -> Word {
        let address = self.code.scratch(lane * element.size());
        self.code.load_word_at(element, address)
    }

    /// `place + stride`, in a register of its own. A chain of these keeps one register busy, where
    /// the multiples of a stride would keep one each.
    pub fn next_place(&mut self, place: &Word, stride: &Word) -> Word {
        let place = self.code.register(place);
        let stride = self.code.register(stride);
        let address =
            Address { base: Base::Register(place), index: Some((stride, 1)), displacement: 0 };
        self.code.in_place(Class::General, |to| Inst::Lea { to, address }).into()
    }

    fn load_masked(&mut self, element: ElementType, place: &Word, active: Vector) -> Reg {
        let opcode = if self.has_mask_registers() {
            sized(avx512::MASKED_LOAD, element.size())
        } else {
            sized(avx2::MASKED_LOAD, element.size())
        };
        let bytes = self.bytes(element);
        let mask = self.mask_for(active, element);
        let from = (self.code.address(place).into(), bytes);
        self.code.in_place(Class::Vector, |to| {
            Inst::Vector(under_mask(VectorInst::new(opcode, (to.into(), bytes), from), mask))
        })
    }

    fn store_masked(&mut self, x: Vector, address: Address, active: Vector) {
        let opcode = if self.has_mask_registers() {
            sized(avx512::MASKED_STORE, x.element.size())
        } else {
            sized(avx2::MASKED_STORE, x.element.size())
        };
        let bytes = self.bytes(x.element);
        let mask = self.mask_for(active, x.element);
        let store = VectorInst::new(opcode, (address.into(), bytes), (x.register.into(), bytes));
        self.code.push(Inst::Vector(under_mask(store, mask)));
    }

    fn store_lane(&mut self, part: Reg, size: usize, lane: usize, address: Address) {
        let opcode = sized(opcodes::EXTRACT_LANE, size);
        let store = VectorInst::new(opcode, (address.into(), size), (part.into(), XMM_BYTES));
        self.code.push(Inst::Vector(store.with_immediate(lane as u8)));
    }

    /// The 16 bytes of a vector that hold a lane, and the lane's number in them.
    fn part_with_lane(&mut self, x: Vector, lane: usize) -> (Reg, usize) {
        let lanes_per_part = XMM_BYTES / x.element.size();
        let bytes = self.bytes(x.element);
        (
            self.extract_part(x.register, bytes, XMM_BYTES, lane / lanes_per_part),
            lane % lanes_per_part,
        )
    }

    pub(super) fn loaded(&mut self, element: ElementType, register: Reg) -> Vector {
        let stored = Vector::new(stored_type(element), register);
        if element == ElementType::Bool { self.mask_of_flags(stored) } else { stored }
    }
}

pub(super) fn stored_type(element: ElementType) -> ElementType {
    if element == ElementType::Bool { ElementType::I8 } else { element }
}

/// An access of AVX2 takes its mask as one of its sources.
fn under_mask(access: VectorInst, mask: Reg) -> VectorInst {
    if mask.class == Class::Mask {
        VectorInst { mask: Some(mask), ..access }
    } else {
        VectorInst { vvvv: Some(mask), ..access }
    }
}
