//! Look-ups in a table of 256 bytes, by shuffles. That takes a quarter of the time of a load for
//! each lane.
//!
//! `vpshufb` looks in a *row* of 16 bytes by the low four bits of a position, and gives zero if the
//! top bit is set. So two of them and an `or` look in two rows that are 128 apart. The other three
//! bits then choose among eight such pairs.

use smallvec::SmallVec;
use tenon_ir::ops::loops::WideIsa;
use tenon_ir::{ElementType, Elementwise};

use super::{Shape, Simd, Vector};
use crate::x86::instruction::{Class, Inst, VectorInst, XMM_BYTES};
use crate::x86::opcodes::{self, avx2, avx512};
use crate::x86::words::Word;

const TOP_BIT: u8 = 0x80;
const ROW_BYTES: u8 = XMM_BYTES as u8;

impl Simd<'_> {
    /// Whether so many vectors of positions are enough for [`Self::look_up`].
    pub fn can_look_up(&self, vectors: usize) -> bool {
        let lanes = self.shape.lanes;
        let fills_a_register_with_floats = 4 * lanes >= self.code.isa.register_bytes();
        fills_a_register_with_floats && vectors.is_power_of_two() && vectors * lanes >= XMM_BYTES
    }

    /// The bytes of a table at each vector of unsigned positions. A shuffle takes no longer on a
    /// full register, so the vectors are first joined into such.
    pub fn look_up(&mut self, table: &Word, positions: &[Vector]) -> SmallVec<[Vector; 4]> {
        let lanes = self.shape.lanes;
        if positions.len() == 1 || lanes == self.code.isa.register_bytes() {
            let mut bytes = self.code.simd(Shape { lanes, widest_bytes: 1 });
            return positions.iter().map(|&x| bytes.look_in_rows(table, x, 0, TOP_BIT)).collect();
        }
        let joined: Vec<_> =
            positions.chunks(2).map(|pair| self.join_bytes(pair[0], pair[1])).collect();
        let mut doubled = self.code.simd(Shape { lanes: 2 * lanes, widest_bytes: 1 });
        let found = doubled.look_up(table, &joined);
        found.into_iter().flat_map(|both| [both, doubled.upper_half(both)]).collect()
    }

    fn join_bytes(&mut self, lower: Vector, upper: Vector) -> Vector {
        let bytes = self.shape.lanes;
        if bytes < XMM_BYTES {
            let [.., quadwords] = avx2::INTERLEAVE_LOW;
            return self.binary(quadwords, lower, upper);
        }
        Vector::new(lower.element, self.join(lower.register, upper.register, bytes))
    }

    /// Looks in the `len` bytes from `first` on, and in those 128 further.
    fn look_in_rows(&mut self, table: &Word, positions: Vector, first: u8, len: u8) -> Vector {
        if len == ROW_BYTES {
            let flipped = self.map_with(Elementwise::Xor, positions, TOP_BIT.into());
            let low = self.shuffle_row(table, first, positions);
            let high = self.shuffle_row(table, first + TOP_BIT, flipped);
            return self.map(Elementwise::Or, &[low, high]);
        }
        let half = len / 2;
        let lower = self.look_in_rows(table, positions, first, half);
        let upper = self.look_in_rows(table, positions, first + half, half);
        let bit = self.map_with(Elementwise::And, positions, half.into());
        let is_lower = self.map_with(Elementwise::Eq, bit, 0);
        self.select(is_lower, lower, upper)
    }

    /// The row is read where it is used, since all sixteen would not stay in registers.
    fn shuffle_row(&mut self, table: &Word, first: u8, positions: Vector) -> Vector {
        let bytes = self.bytes(ElementType::U8);
        let address = self.code.address(&table.plus(first.into()));
        let broadcast = match self.code.isa {
            WideIsa::Avx2 => avx2::BROADCAST_HALF,
            WideIsa::Avx512 => avx512::BROADCAST_QUARTER,
        };
        let row = self.code.in_place(Class::Vector, |to| match bytes {
            XMM_BYTES => Inst::Load { to, address, bytes },
            _ => Inst::Vector(VectorInst::new(
                broadcast,
                (to.into(), bytes),
                (address.into(), XMM_BYTES),
            )),
        });
        self.binary(opcodes::SHUFFLE_BYTES, Vector::new(ElementType::U8, row), positions)
    }
}
