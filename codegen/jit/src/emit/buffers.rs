//! Views of buffers, and access to their elements.

use tenon_ir::{ElementType, Elementwise, OpId, Value};
use tenon_runtime::exec::routines;

use super::bindings::{Buffer, Scalars, static_extents};
use super::loops::Steps;
use super::{Emitter, Result};
use crate::clif::{Numeric, Place, Scalar};
use crate::image::Symbol;
use crate::limits::MAX_UNPOLLED_COPY_BYTES;

impl Emitter<'_> {
    pub(super) fn dim_op(&mut self, id: OpId, axis: usize) -> Result<()> {
        let [buffer] = self.operands(id);
        let extents = self.extents(buffer)?;
        let &extent = extents.get(axis).ok_or_else(|| self.misused(buffer))?;
        self.define(id, Numeric::index(extent))
    }

    /// The extents of a buffer. If all are static, it need not be at hand.
    pub(super) fn extents(&mut self, buffer: Value) -> Result<Scalars> {
        match self.func.ty(buffer).as_shaped().and_then(|shaped| shaped.static_shape()) {
            Some(shape) => Ok(shape.into_iter().map(Scalar::Immediate).collect()),
            None => Ok(self.buffer(buffer)?.extents),
        }
    }

    /// The extents that `sizes` give to the result of an op, as immediates where its type knows
    /// them.
    pub(super) fn result_extents(&mut self, id: OpId, sizes: &[Value]) -> Result<Scalars> {
        let shaped = self.func.ty(self.result(id)).as_shaped().expect("the result is a buffer");
        let mut extents = Scalars::new();
        for (&size, known) in sizes.iter().zip(static_extents(shaped)) {
            extents.push(match known {
                Some(extent) => extent,
                None => self.scalar(size)?,
            });
        }
        Ok(extents)
    }

    pub(super) fn view_op(&mut self, id: OpId) -> Result<()> {
        if self.is_view_of_constant(id) {
            return Ok(());
        }
        let view = self.view(id)?;
        self.define(id, view)
    }

    /// The result of a `kernel.view`.
    pub(super) fn view(&mut self, id: OpId) -> Result<Buffer> {
        let [source, offset] = self.operands(id);
        let advanced = self.advance(source, offset)?;
        let extents = self.result_extents(id, &self.func.operands(id)[2..])?;
        Ok(Buffer { extents, ..advanced })
    }

    pub(super) fn advance_op(&mut self, id: OpId) -> Result<()> {
        let [source, offset] = self.operands(id);
        let advanced = self.advance(source, offset)?;
        // Its extents mean nothing, but there must be as many as its type has.
        let shaped = self.func.ty(self.result(id)).as_shaped().expect("the result is a buffer");
        let extents = static_extents(shaped).map(|known| known.unwrap_or(Scalar::ZERO)).collect();
        self.define(id, Buffer { extents, ..advanced })
    }

    pub(super) fn load_op(&mut self, id: OpId) -> Result<()> {
        let result = self.result(id);
        let place = self.place(self.func.operands(id))?;
        let mut loaded = self.clif.load(self.element_of(result), &place);
        if self.is_vector(result) {
            self.clif.splat_early(&loaded);
            if !self.may_sink(id) {
                loaded = self.clif.finish_load(loaded);
            }
        }
        self.define(id, loaded)
    }

    pub(super) fn store_op(&mut self, id: OpId) -> Result<()> {
        let [x] = self.operands(id);
        let x = self.numeric(x)?;
        let place = self.place(&self.func.operands(id)[1..])?;
        self.clif.store(x, place);
        Ok(())
    }

    pub(super) fn copy_op(&mut self, id: OpId) -> Result<()> {
        let [to, from, count] = self.operands(id);
        let to = self.buffer(to)?;
        let from = self.buffer(from)?;
        let count = self.scalar(count)?;
        let bytes = self.clif.multiply(count, to.element.size().into());
        if bytes.as_immediate().is_some_and(|bytes| bytes <= MAX_UNPOLLED_COPY_BYTES) {
            self.clif.copy(to.address, from.address, bytes);
        } else {
            self.call_checked(id, routines::copy_polled(), &[to.address, from.address, bytes]);
        }
        Ok(())
    }

    pub(super) fn apply_op(&mut self, id: OpId, function: Elementwise) -> Result<()> {
        let (&count, buffers) = self.func.operands(id).split_last().expect("the op is verified");
        let element = self.element_of(buffers[0]);
        let count = self.scalar(count)?;
        let mut addresses = Scalars::new();
        for &buffer in buffers {
            addresses.push(self.buffer(buffer)?.address);
        }
        if element.is_float() {
            addresses.push(count);
            self.clif.call(Symbol::Math(function, element), &addresses);
            return Ok(());
        }

        // The runtime has the power of integers only for one element at a time. That is one pass
        // over memory, like any innermost loop.
        let steps = Steps::unpolled(Scalar::ZERO, count);
        self.counted_loop(steps, &mut [], |Emitter { clif, .. }, index, _| {
            let base = clif.load(element, &Place::of_element(addresses[1], index));
            let exponent = clif.load(element, &Place::of_element(addresses[2], index));
            let power = clif.map(function, &[&base, &exponent]);
            clif.store(power, Place::of_element(addresses[0], index));
            Ok(())
        })?;
        Ok(())
    }

    pub(super) fn sum_exp_op(&mut self, id: OpId) -> Result<()> {
        let [to, from, count, shift] = self.operands(id);
        let to = self.buffer(to)?.address;
        let from = self.buffer(from)?.address;
        let shift = self.scalar(shift)?;
        // Floats travel as bits, so that every call has a signature of words.
        let shift = self.clif.bits_of(shift, ElementType::F32);
        let count = self.scalar(count)?;
        let sum = self.clif.call(Symbol::SumExp, &[to, from, count, shift]);
        let sum = self.clif.with_bits(sum, ElementType::F32);
        self.define(id, Numeric::uniform(ElementType::F32, sum))
    }

    fn advance(&mut self, source: Value, offset: Value) -> Result<Buffer> {
        let source = self.buffer(source)?;
        let offset = self.scalar(offset)?;
        let address = self.clif.add_scaled(source.address, offset, source.element.size() as i64);
        Ok(Buffer { address, ..source })
    }

    /// The place that the operands `(buffer, position, [stride])` stand for.
    fn place(&mut self, operands: &[Value]) -> Result<Place> {
        // Without a stride, the position is that of all lanes, or each lane has its own.
        let stride = match operands.get(2) {
            Some(&stride) => self.scalar(stride)?,
            None => Scalar::ZERO,
        };
        let start = self.buffer(operands[0])?.address;
        Ok(Place { start, position: self.numeric(operands[1])?, stride })
    }
}
