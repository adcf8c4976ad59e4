//! Loads, stores and copies. No access reaches beyond its own elements, and none needs more than
//! their alignment.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData, Value, types};
use tenon_ir::ElementType;
use tenon_runtime::exec::routines;

use super::ClifBuilder;
use super::operands::{
    Address, Numeric, Scalar, Storage, VECTOR_BYTES, integer_type, scalar_type, vector_type,
};

/// Elements are in range, but a vector of them need not be aligned.
const ELEMENT_ACCESS: MemFlagsData = MemFlagsData::new().with_notrap();

/// Where the lanes of a value are in a buffer.
pub(crate) struct Place {
    /// The address of the buffer.
    pub start: Scalar,
    /// The position of the first lane or, if it is not uniform, of each.
    pub position: Numeric,
    /// The elements from one lane to the next, where the position is uniform.
    pub stride: Scalar,
}

impl Place {
    /// The place of a scalar.
    pub fn of_element(start: Scalar, position: Scalar) -> Self {
        Self { start, position: Numeric::index(position), stride: Scalar::ZERO }
    }

    /// The position of the first lane, if the lanes are this many elements apart.
    fn strided_by(&self, stride: Scalar) -> Option<Scalar> {
        self.position.as_uniform().filter(|_| self.stride == stride)
    }
}

impl ClifBuilder {
    /// Lanes that lie side by side are left [in memory](Storage::InMemory) for their user.
    pub fn load(&mut self, element: ElementType, place: &Place) -> Numeric {
        if let Some(position) = place.strided_by(Scalar::ZERO) {
            let address = self.address(place.start, position, element.size());
            return Numeric::uniform(element, self.load_at(scalar_type(element), address));
        }
        if let Some(position) = place.strided_by(Scalar::ONE)
            && self.lanes > 1
        {
            let address = self.address(place.start, position, element.size());
            if element == ElementType::Bool {
                return self.load_masks(address);
            }
            return Numeric::new(element, Storage::InMemory(address));
        }

        let mut lanes = Vec::with_capacity(self.lanes);
        for lane in 0..self.lanes {
            let address = self.lane_address(element, place, lane);
            lanes.push(self.load_at(scalar_type(element), address).into());
        }
        Numeric::from_lanes(element, &lanes)
    }

    /// Writes where [`Self::load`] reads, in the order of the lanes.
    pub fn store(&mut self, x: Numeric, mut place: Place) {
        // What is still in memory must be read before any lane is written.
        let x = self.finish_load(x);
        place.position = self.finish_load(place.position);

        if let Some(position) = place.strided_by(Scalar::ONE)
            && self.lanes > 1
            && !x.is_scalarized()
        {
            let address = self.address(place.start, position, x.element.size());
            self.store_packed(&x, address);
            return;
        }
        // Of the lanes that share one place, the last would overwrite the others.
        let is_one_place = place.strided_by(Scalar::ZERO).is_some();
        let first_lane = if is_one_place { self.lanes - 1 } else { 0 };
        for lane in first_lane..self.lanes {
            let address = self.lane_address(x.element, &place, lane);
            let scalar = self.lane(&x, lane);
            let value = self.materialize(scalar, x.element);
            self.store_at(value, address);
        }
    }

    /// Copies between memory that does not overlap. It does not poll.
    pub fn copy(&mut self, to: Scalar, from: Scalar, bytes: Scalar) {
        match bytes.as_immediate() {
            Some(..=0) => {}
            Some(bytes) if bytes as usize <= self.machine.target.max_inline_copy_bytes => {
                self.copy_inline(to, from, bytes as usize);
            }
            _ => {
                self.call_routine(routines::copy(), &[to, from, bytes]);
            }
        }
    }

    pub(super) fn load_at(&mut self, ty: ir::Type, address: Address) -> Value {
        // Cranelift folds a load into `cmpps` or `cmppd` whatever its alignment, and without AVX
        // those fault unless it is that of a register. It folds no load through a bitcast, which
        // costs no instruction.
        let must_not_fold = self.machine.lacks_avx() && ty.is_vector() && ty.lane_type().is_float();
        let loaded_type = if must_not_fold { ty.as_int() } else { ty };
        let loaded =
            self.ins().load(loaded_type, ELEMENT_ACCESS, address.base, address.displacement);
        self.bitcast(loaded, ty)
    }

    /// The register numbered `index` of the lanes that start at an address.
    pub(super) fn load_register(
        &mut self,
        element: ElementType,
        address: Address,
        index: usize,
    ) -> Value {
        let ty = vector_type(element);
        let address = address.plus(index * VECTOR_BYTES);
        let Some(partial) = self.partial_register_type(element) else {
            return self.load_at(ty, address);
        };
        let bits = self.load_at(partial.lane_type(), address);
        let register = self.ins().scalar_to_vector(partial, bits);
        self.bitcast(register, ty)
    }

    fn store_at(&mut self, value: Value, address: Address) {
        self.ins().store(ELEMENT_ACCESS, value, address.base, address.displacement);
    }

    fn copy_inline(&mut self, to: Scalar, from: Scalar, bytes: usize) {
        let piece_bytes = 1 << bytes.min(VECTOR_BYTES).ilog2();
        let ty = if piece_bytes == VECTOR_BYTES { types::I8X16 } else { integer_type(piece_bytes) };
        let to = self.address(to, Scalar::ZERO, 1);
        let from = self.address(from, Scalar::ZERO, 1);
        for offset in (0..bytes).step_by(piece_bytes) {
            // The last piece overlaps the one before it, rather than reach past the end.
            let offset = offset.min(bytes - piece_bytes);
            let piece = self.load_at(ty, from.plus(offset));
            self.store_at(piece, to.plus(offset));
        }
    }

    /// Booleans are bytes of 0 or 1 in memory, and masks in registers.
    fn load_masks(&mut self, address: Address) -> Numeric {
        let bytes = Numeric::new(ElementType::I8, Storage::InMemory(address));
        let zero = Numeric::constant(ElementType::I8, 0);
        self.by_register(ElementType::Bool, [&zero, &bytes], 1, |clif, [zero, bytes]| {
            clif.ins().icmp(IntCC::SignedGreaterThan, bytes, zero)
        })
    }

    fn store_packed(&mut self, x: &Numeric, address: Address) {
        let partial = self.partial_register_type(x.element);
        for (index, mut register) in self.registers(x, x.element.size()).into_iter().enumerate() {
            if x.element == ElementType::Bool {
                // A mask of all ones is -1.
                register = self.ins().iabs(register);
            }
            if let Some(partial) = partial {
                let as_one_lane = self.bitcast(register, partial);
                register = self.ins().extractlane(as_one_lane, 0);
            }
            self.store_at(register, address.plus(index * VECTOR_BYTES));
        }
    }

    /// Where the lanes do not fill a register, the vector type whose first lane holds them all.
    fn partial_register_type(&self, element: ElementType) -> Option<ir::Type> {
        match self.lanes * element.size() {
            2 => Some(types::I16X8),
            4 => Some(types::I32X4),
            8 => Some(types::F64X2),
            _ => None,
        }
    }

    fn lane_address(&mut self, element: ElementType, place: &Place, lane: usize) -> Address {
        let position = match place.position.as_uniform() {
            Some(first) => self.add_scaled(first, place.stride, lane as i64),
            None => self.lane(&place.position, lane),
        };
        self.address(place.start, position, element.size())
    }
}
