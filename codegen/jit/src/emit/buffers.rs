//! Buffers: their memory, their references, and access to their elements.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, InstBuilder, types};
use tenon_ir::{ElementType, Elementwise, Op, OpId, Region, Value};
use tenon_runtime::exec::{layout, routines};
use tenon_runtime::math;

use super::binding::{Binding, Buffer, Owner, static_extents};
use super::loops::Steps;
use super::{Emitter, Result};
use crate::clif::{Data, Word, block_routine};

/// A larger frame is taken from the pool, since the caller's stack may be small.
const STACK_FRAME_BYTES: usize = 32 << 10;

impl Emitter<'_> {
    /// Emits a region that has a frame of its own.
    pub(super) fn framed_region(&mut self, region: Region) -> Result<()> {
        let size = self.func.frame_bytes(region);
        let loc = self.func.parent_op(region).map_or(self.func.own_loc(), |id| self.func.loc(id));
        let block = (size > STACK_FRAME_BYTES)
            .then(|| self.call_at(loc, routines::allocate(), &[size.into()]));
        let frame = match block {
            Some(block) => self.payload(block),
            None => self.builder.stack_frame(self.frames.len(), size).into(),
        };
        self.frames.push(frame);
        self.region(region)?;
        self.frames.pop();
        if let Some(block) = block {
            self.builder.call(routines::release(), &[block.into()]);
        }
        Ok(())
    }

    pub(super) fn slot_op(&mut self, id: OpId, offset: Option<usize>) -> Result<()> {
        let offset = offset.ok_or_else(|| self.unsupported(id, "run 'layout-frames' first"))?;
        let shaped = self.func.ty(self.func.results(id)[0]).as_shaped();
        let found = shaped.and_then(|shaped| {
            Some((shaped.element(), static_extents(shaped).collect::<Option<_>>()?))
        });
        let (element, extents) =
            found.ok_or_else(|| self.unsupported(id, "its shape is not static"))?;
        let address = self.builder.offset(self.frames[self.frames.len() - 1], offset as i64);
        self.define(id, Buffer { element, address, owner: Owner::Nobody, extents })
    }

    pub(super) fn alloc_op(&mut self, id: OpId) -> Result<()> {
        let result = self.func.results(id)[0];
        let element = self.func.ty(result).element().ok_or_else(|| self.misplaced(result))?;
        let extents = self.words(self.func.operands(id))?;
        let grow = |size: usize, extent: &Word| size.checked_mul(extent.known()?.try_into().ok()?);
        let block = match extents.iter().try_fold(element.size(), grow) {
            Some(size) => self.call(id, routines::allocate(), &[size.into()]),
            None => {
                let shape = self.builder.spill_words(&extents);
                self.call(
                    id,
                    routines::allocate_tensor(),
                    &[(element as usize).into(), shape.into(), extents.len().into()],
                )
            }
        };
        let address = self.payload(block);
        self.define_shaped(id, Buffer { element, address, owner: Owner::Held(block), extents })
    }

    pub(super) fn dim_op(&mut self, id: OpId, axis: usize) -> Result<()> {
        let extent = self.extents(self.func.operands(id)[0])?[axis];
        self.bind_index(self.func.results(id)[0], extent);
        Ok(())
    }

    /// The extents of a buffer. Those that are static are had without touching it, so a constant is
    /// not kept for them.
    pub(super) fn extents(&mut self, buffer: Value) -> Result<Vec<Word>> {
        match self.func.ty(buffer).as_shaped().and_then(|shaped| shaped.static_shape()) {
            Some(shape) => Ok(shape.into_iter().map(Word::Known).collect()),
            None => Ok(self.buffer(buffer)?.extents.to_vec()),
        }
    }

    pub(super) fn view_op(&mut self, id: OpId) -> Result<()> {
        if self.views_a_constant(id) {
            return Ok(());
        }
        let view = self.view_of(self.func.operands(id))?;
        self.define_shaped(id, view)
    }

    /// Such a view is made where it is used, so weights that are only packed need not be kept.
    pub(super) fn views_a_constant(&self, id: OpId) -> bool {
        *self.func.op(id) == Op::View
            && self.func.operands(id)[..2].iter().all(|&it| self.func.constant(it).is_some())
    }

    pub(super) fn advance_op(&mut self, id: OpId) -> Result<()> {
        let advanced = self.view_of(self.func.operands(id))?;
        self.define(id, advanced)
    }

    /// The buffer that `(buffer, offset, sizes..)` describe.
    pub(super) fn view_of(&mut self, operands: &[Value]) -> Result<Buffer> {
        let buffer = self.buffer(operands[0])?;
        let offset = self.word(operands[1])?;
        let extents = self.words(&operands[2..])?;
        let address = self.builder.add_scaled(buffer.address, offset, buffer.element.size() as i64);
        Ok(Buffer { address, extents, ..buffer })
    }

    pub(super) fn retain_op(&mut self, id: OpId) -> Result<()> {
        self.binding(self.func.operands(id)[0]).map(|binding| self.retain(&binding))
    }

    pub(super) fn retain(&mut self, binding: &Binding) {
        let block = match *binding {
            Binding::Object(block) => block,
            Binding::Buffer(Buffer { owner: Owner::Held(block), .. }) => {
                self.block_or_lasting(block)
            }
            _ => return,
        };
        let references = self.builder.read(types::I64, block, layout::BLOCK_REFERENCES);
        let references = self.builder.ins().iadd_imm_s(references, 1);
        self.builder.write(references, block, layout::BLOCK_REFERENCES);
    }

    pub(super) fn release_op(&mut self, id: OpId) -> Result<()> {
        if let Binding::Object(block) | Binding::Buffer(Buffer { owner: Owner::Held(block), .. }) =
            self.binding(self.func.operands(id)[0])?
        {
            self.builder.call(routines::release(), &[block.into()]);
        }
        Ok(())
    }

    pub(super) fn unique_op(&mut self, id: OpId) -> Result<()> {
        let buffer = self.buffer(self.func.operands(id)[0])?;
        let address = self.builder.index(buffer.address);
        let owner = self.owner_word(buffer.owner);
        let owner = self.builder.index(owner);
        let block = self.block_or_lasting(owner);
        let references = self.builder.read(types::I64, block, layout::BLOCK_REFERENCES);
        let kind = self.builder.read(types::I8, block, layout::BLOCK_KIND);
        let is_shared = self.builder.ins().icmp_imm_u(IntCC::NotEqual, references, 1);
        let needs_copy = self.builder.ins().bor(is_shared, kind);
        let copying = self.builder.new_block();
        let next = self.builder.new_block();
        self.builder.branch(needs_copy, (copying, &[]), (next, &[address, owner]));

        self.builder.enter_scope(copying, None);
        let view = self.describe(&buffer);
        let copy = self.call(id, routines::detach(), &[view]);
        let address = self.payload(copy);
        let address = self.builder.index(address);
        self.builder.jump(next, &[address, copy]);
        self.builder.leave_scope();

        let [address, owner] = [(); 2].map(|()| self.builder.add_parameter(next, types::I64));
        self.builder.switch_to(next);
        self.define(id, Buffer { address: address.into(), owner: Owner::Held(owner), ..buffer })
    }

    pub(super) fn load_op(&mut self, id: OpId) -> Result<()> {
        let (buffer, position, stride) =
            self.place(self.func.operands(id), self.func.results(id)[0])?;
        let data = self.builder.load(buffer.element, buffer.address, &position, stride);
        if self.is_vector(self.func.results(id)[0]) {
            self.builder.prepare_splat(&data);
        }
        let data = if self.can_wait(id) { data } else { self.builder.settle(data) };
        self.define(id, data)
    }

    pub(super) fn store_op(&mut self, id: OpId) -> Result<()> {
        let value = self.func.operands(id)[0];
        let place = &self.func.operands(id)[1..];
        let data = self.data(value)?;
        let (buffer, position, stride) = self.place(place, value)?;
        self.builder.store(data, buffer.address, &position, stride);
        Ok(())
    }

    pub(super) fn copy_op(&mut self, id: OpId) -> Result<()> {
        let operands = self.func.operands(id);
        let to = self.buffer(operands[0])?;
        let from = self.buffer(operands[1])?;
        let count = self.word(operands[2])?;
        let bytes = self.builder.multiply(count, to.element.size().into());
        /// The longest copy that is not worth a look at the run's deadline.
        const MAX_UNPOLLED: i64 = 1 << 16;
        if matches!(bytes, Word::Known(..=MAX_UNPOLLED)) {
            self.builder.copy(to.address, from.address, bytes);
        } else {
            self.call(id, routines::copy_polled(), &[to.address, from.address, bytes]);
        }
        Ok(())
    }

    pub(super) fn apply_op(&mut self, id: OpId, function: Elementwise) -> Result<()> {
        let operands = self.func.operands(id);
        let element = self.buffer(operands[0])?.element;
        let count = self.word(operands[operands.len() - 1])?;
        let addresses =
            operands[..operands.len() - 1].iter().map(|&buffer| Ok(self.buffer(buffer)?.address));
        let mut words = addresses.collect::<Result<Vec<_>>>()?;
        if let Some(routine) = block_routine(function, element) {
            words.push(count);
            self.builder.call_address(routine, &words);
            return Ok(());
        }
        if !function.is_routine(element) {
            return Err(self.unsupported(id, "its function is not a routine"));
        }
        let steps = Steps::plain(Word::Known(0), count);
        self.repeat(steps, &mut [], &[], |Emitter { builder, .. }, index, _| {
            let position = Data::uniform(ElementType::I64, index);
            let stride = Word::Known(0);
            let sources: Vec<_> = words[1..]
                .iter()
                .map(|&from| builder.load(element, from, &position, stride))
                .collect();
            let result = builder.map(function, &sources.iter().collect::<Vec<_>>());
            builder.store(result, words[0], &position, stride);
            Ok(())
        })
        .map(drop)
    }

    pub(super) fn sum_exp_op(&mut self, id: OpId) -> Result<()> {
        let operands = self.func.operands(id);
        let to = self.buffer(operands[0])?;
        let from = self.buffer(operands[1])?;
        let shift = self.data(operands[3])?;
        if [to.element, from.element, shift.element] != [ElementType::F32; 3] {
            return Err(self.unsupported(id, "it takes only f32"));
        }
        let bits = self.builder.reinterpret(shift, ElementType::U32);
        let bits = self
            .builder
            .cast(bits, ElementType::U64)
            .as_uniform()
            .ok_or_else(|| self.misplaced(operands[3]))?;
        let words = [to.address, from.address, self.word(operands[2])?, bits];
        let sum = self.builder.call_address(math::sum_exp() as usize, &words);
        let sum = self.builder.cast(Data::uniform(ElementType::U64, sum), ElementType::U32);
        let sum = self.builder.reinterpret(sum, ElementType::F32);
        self.define(id, sum)
    }

    /// The buffer, position and stride of an access to `value`. A scalar is at one place for all
    /// lanes.
    fn place(&mut self, operands: &[Value], value: Value) -> Result<(Buffer, Data, Word)> {
        let stride = match operands.get(2) {
            _ if !self.is_vector(value) => Word::Known(0),
            Some(&stride) => self.word(stride)?,
            None => Word::Known((!self.is_vector(operands[1])).into()),
        };
        Ok((self.buffer(operands[0])?, self.data(operands[1])?, stride))
    }

    /// Binds a buffer, with the extents that its type knows to be static.
    pub(super) fn define_shaped(&mut self, id: OpId, mut buffer: Buffer) -> Result<()> {
        let known =
            self.func.ty(self.func.results(id)[0]).as_shaped().into_iter().flat_map(static_extents);
        buffer
            .extents
            .iter_mut()
            .zip(known)
            .for_each(|(extent, known)| *extent = known.unwrap_or(*extent));
        self.define(id, buffer)
    }

    pub(super) fn payload(&mut self, block: ir::Value) -> Word {
        self.builder.offset(block.into(), layout::BLOCK_PAYLOAD as i64)
    }

    /// A block whose count may be read and changed without a branch, in place of a null owner.
    fn block_or_lasting(&mut self, owner: ir::Value) -> ir::Value {
        let lasting = self.owner_word(Owner::Lasting);
        let lasting = self.builder.index(lasting);
        self.builder.ins().select(owner, owner, lasting)
    }
}
