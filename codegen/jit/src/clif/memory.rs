//! Loads, stores and copies. No access reaches beyond its own elements, and none needs more than
//! their alignment.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData, Value, types};
use tenon_ir::ElementType;
use tenon_runtime::exec::routines;

use super::data::{Form, REGISTER, vector_type};
use super::index::Address;
use super::{Builder, Data, Word, integer_type, scalar_type};

const ELEMENTS: MemFlagsData = MemFlagsData::new().with_notrap();
/// A copy of up to this many bytes is not worth a call.
const INLINE_COPY: i64 = 128;

impl Builder {
    /// Lane `l` is the element at `l * stride` from its position. Contiguous lanes are left in
    /// memory until used.
    pub fn load(
        &mut self,
        element: ElementType,
        start: Word,
        position: &Data,
        stride: Word,
    ) -> Data {
        match (position.as_uniform(), stride) {
            (Some(position), Word::Known(1)) if self.lanes > 1 => {
                let address = self.address(start, position, element.size());
                if element == ElementType::Bool {
                    self.load_masks(address)
                } else {
                    Data { element, form: Form::Memory(address) }
                }
            }
            (Some(position), Word::Known(0)) => {
                let address = self.address(start, position, element.size());
                Data::uniform(element, self.load_lane(element, address, 0))
            }
            _ => {
                let words = (0..self.lanes).map(|lane| {
                    let address = self.lane_address(element, start, position, stride, lane);
                    self.load_lane(element, address, 0).into()
                });
                let words = words.collect();
                self.gather_lanes(element, words)
            }
        }
    }

    /// Writes where [`Self::load`] reads, in the order of the lanes.
    pub fn store(&mut self, x: Data, start: Word, position: &Data, stride: Word) {
        let element = x.element;
        let x = self.settle(x);
        let position = self.settle(position.clone());
        if let (Some(position), Word::Known(1), true) =
            (position.as_uniform(), stride, self.lanes > 1 && !x.is_scattered())
        {
            let address = self.address(start, position, element.size());
            return self.store_contiguous(&x, address);
        }
        let is_one_place = position.as_uniform().is_some() && stride == Word::Known(0);
        for lane in (0..self.lanes).skip(if is_one_place { self.lanes - 1 } else { 0 }) {
            let Address { base, offset } =
                self.lane_address(element, start, &position, stride, lane);
            let word = self.lane(&x, lane);
            let value = self.hold(word, element);
            self.ins().store(ELEMENTS, value, base, offset);
        }
    }

    /// Copies between memory that does not overlap.
    pub fn copy(&mut self, to: Word, from: Word, bytes: Word) {
        let Word::Known(bytes @ ..=INLINE_COPY) = bytes else {
            self.call(routines::copy(), &[to, from, bytes]);
            return;
        };
        let Some(power) = bytes.min(REGISTER as i64).checked_ilog2() else {
            return;
        };
        let size = 1 << power;
        let bytes = bytes as i32;
        let ty = if size as usize == REGISTER { types::I8X16 } else { integer_type(size as usize) };
        let [to, from] = [to, from].map(|start| self.address(start, Word::Known(0), 1));
        // The last piece may overlap the one before it.
        for offset in (0..bytes).step_by(size as usize).map(|offset| offset.min(bytes - size)) {
            let piece = self.ins().load(ty, ELEMENTS, from.base, from.offset + offset);
            self.ins().store(ELEMENTS, piece, to.base, to.offset + offset);
        }
    }

    pub(super) fn load_lane(
        &mut self,
        element: ElementType,
        address: Address,
        lane: usize,
    ) -> Value {
        self.ins().load(
            scalar_type(element),
            ELEMENTS,
            address.base,
            address.offset + (lane * element.size()) as i32,
        )
    }

    pub(super) fn load_register(
        &mut self,
        element: ElementType,
        address: Address,
        index: usize,
    ) -> Value {
        let ty = vector_type(element);
        let offset = address.offset + (index * REGISTER) as i32;
        let Some(part) = self.partial_type(element) else {
            return self.ins().load(ty, ELEMENTS, address.base, offset);
        };
        let bits = self.ins().load(part.lane_type(), ELEMENTS, address.base, offset);
        let register = self.ins().scalar_to_vector(part, bits);
        self.bitcast(register, ty)
    }

    fn load_masks(&mut self, address: Address) -> Data {
        let bytes = Data { element: ElementType::I8, form: Form::Memory(address) };
        let zero = Data::constant(ElementType::I8, 0);
        self.by_register(ElementType::Bool, &[&zero, &bytes], 1, |builder, x| {
            builder.ins().icmp(IntCC::SignedGreaterThan, x[1], x[0])
        })
    }

    fn store_contiguous(&mut self, x: &Data, address: Address) {
        let part = self.partial_type(x.element);
        for (index, mut register) in self.registers(x, x.element.size()).into_iter().enumerate() {
            if x.element == ElementType::Bool {
                register = self.ins().iabs(register);
            }
            if let Some(part) = part {
                let lanes = self.bitcast(register, part);
                register = self.ins().extractlane(lanes, 0);
            }
            self.ins().store(
                ELEMENTS,
                register,
                address.base,
                address.offset + (index * REGISTER) as i32,
            );
        }
    }

    /// Where the lanes do not fill a register, the vector type whose first lane holds them all.
    fn partial_type(&self, element: ElementType) -> Option<ir::Type> {
        match self.lanes * element.size() {
            2 => Some(types::I16X8),
            4 => Some(types::I32X4),
            8 => Some(types::F64X2),
            _ => None,
        }
    }

    fn lane_address(
        &mut self,
        element: ElementType,
        start: Word,
        position: &Data,
        stride: Word,
        lane: usize,
    ) -> Address {
        let position = match position.as_uniform() {
            Some(first) => self.add_scaled(first, stride, lane as i64),
            None => self.lane(position, lane),
        };
        self.address(start, position, element.size())
    }
}
