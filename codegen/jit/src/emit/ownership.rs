//! Where memory comes from, and the counting of references to it.
//!
//! A count belongs to one thread, so nothing here is atomic.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, InstBuilder, types};
use tenon_ir::{ElementType, Loc, OpId, Region};
use tenon_runtime::exec::{layout, routines};

use super::bindings::{Binding, Buffer, Owner};
use super::{Emitter, Result};
use crate::clif::Scalar;
use crate::limits::MAX_STACK_FRAME_BYTES;

impl<'a> Emitter<'a> {
    /// Emits the body of a function or of an outlined region, each of which has a frame.
    pub(super) fn region_with_frame(&mut self, region: Region) -> Result<()> {
        let bytes = self.func.frame_bytes(region);
        if bytes <= MAX_STACK_FRAME_BYTES {
            self.frame = Some(self.clif.stack_frame(bytes).into());
            self.region(region)?;
        } else {
            let block = self.allocate(self.loc_of_region(region), bytes);
            self.frame = Some(self.payload(block));
            self.region(region)?;
            self.release(block);
        }
        Ok(())
    }

    pub(super) fn frame(&self) -> Scalar {
        self.frame.expect("a function has its frame before its first op")
    }

    pub(super) fn loc_of_region(&self, region: Region) -> &'a Loc {
        self.func.parent_op(region).map_or(self.func.own_loc(), |id| self.func.loc(id))
    }

    pub(super) fn slot_op(&mut self, id: OpId, offset: Option<usize>) -> Result<()> {
        let offset = offset.ok_or_else(|| self.unsupported(id, "run 'layout-frames' first"))?;
        let result = self.result(id);
        let element = self.element_of(result);
        let extents = self.extents(result)?;
        let address = self.clif.offset(self.frame(), offset as i64);
        self.define(id, Buffer { element, address, owner: Owner::Nobody, extents })
    }

    pub(super) fn alloc_op(&mut self, id: OpId) -> Result<()> {
        let element = self.element_of(self.result(id));
        let sizes = self.func.operands(id);
        let requested = self.scalars(sizes)?;
        let block = match static_bytes(element, &requested) {
            Some(bytes) => self.allocate(self.func.loc(id), bytes),
            // This routine also checks the extents, and words the error.
            None => {
                let shape = self.clif.scratch_array(&requested);
                let arguments = [(element as usize).into(), shape.into(), requested.len().into()];
                self.call_checked(id, routines::allocate_tensor(), &arguments)
            }
        };
        let address = self.payload(block);
        let extents = self.result_extents(id, sizes)?;
        self.define(id, Buffer { element, address, owner: Owner::Block(block), extents })
    }

    pub(super) fn retain_op(&mut self, id: OpId) -> Result<()> {
        let [x] = self.operands(id);
        let binding = self.binding(x)?;
        self.retain(&binding);
        Ok(())
    }

    pub(super) fn release_op(&mut self, id: OpId) -> Result<()> {
        let [x] = self.operands(id);
        if let Binding::Object(block) | Binding::Buffer(Buffer { owner: Owner::Block(block), .. }) =
            self.binding(x)?
        {
            self.release(block);
        }
        Ok(())
    }

    pub(super) fn unique_op(&mut self, id: OpId) -> Result<()> {
        let [buffer] = self.operands(id);
        let buffer = self.buffer(buffer)?;
        let address = self.clif.word(buffer.address);
        let owner = self.owner_address(buffer.owner);
        let owner = self.clif.word(owner);

        // The static owner is of a kind that may not be written, so memory without one is copied.
        let block = self.or_static_owner(owner);
        let references = self.clif.read_word(block, layout::BLOCK_REFERENCES);
        let is_read_only = self.clif.read(types::I8, block, layout::BLOCK_KIND);
        let is_shared = self.clif.ins().icmp_imm_u(IntCC::NotEqual, references, 1);
        let needs_copy = self.clif.ins().bor(is_shared, is_read_only);
        let copying = self.clif.new_block();
        let merge = self.clif.new_block();
        self.clif.branch(needs_copy, (copying, &[]), (merge, &[address, owner]));

        self.clif.enter_scope(copying);
        let view = self.view_of_buffer(&buffer);
        let copy = self.call_checked(id, routines::detach(), &[view]);
        let copy_address = self.payload(copy);
        let copy_address = self.clif.word(copy_address);
        self.clif.jump(merge, &[copy_address, copy]);
        self.clif.leave_scope();

        let address = self.clif.add_parameter(merge, types::I64).into();
        let owner = Owner::Block(self.clif.add_parameter(merge, types::I64));
        self.clif.switch_to(merge);
        self.define(id, Buffer { address, owner, ..buffer })
    }

    /// Takes one more reference to what a binding refers to, if that is counted.
    pub(super) fn retain(&mut self, binding: &Binding) {
        let block = match *binding {
            Binding::Object(block) => block,
            Binding::Buffer(Buffer { owner: Owner::Block(block), .. }) => {
                self.or_static_owner(block)
            }
            Binding::Buffer(_) | Binding::Numeric(_) | Binding::PendingMultiply(_) => return,
        };
        self.clif.add_to_field(block, layout::BLOCK_REFERENCES, 1);
    }

    /// A new counted block with room for this many bytes.
    pub(super) fn allocate(&mut self, loc: &Loc, bytes: usize) -> ir::Value {
        self.call_checked_at(loc, routines::allocate(), &[bytes.into()])
    }

    pub(super) fn release(&mut self, block: ir::Value) {
        self.clif.call_routine(routines::release(), &[block.into()]);
    }

    /// The address of what a block holds.
    pub(super) fn payload(&mut self, block: ir::Value) -> Scalar {
        self.clif.offset(block.into(), layout::BLOCK_PAYLOAD as i64)
    }

    /// An owner as the runtime takes it.
    pub(super) fn owner_address(&mut self, owner: Owner) -> Scalar {
        match owner {
            Owner::Nobody => Scalar::ZERO,
            Owner::Static => self.static_owner().into(),
            Owner::Block(block) => block.into(),
        }
    }

    fn static_owner(&mut self) -> ir::Value {
        self.clif.read_word(self.clif.context(), layout::CONTEXT_STATIC_OWNER)
    }

    /// Replaces a null owner by one whose count may be read and changed, which saves a branch.
    fn or_static_owner(&mut self, owner: ir::Value) -> ir::Value {
        let static_owner = self.static_owner();
        self.clif.ins().select(owner, owner, static_owner)
    }
}

/// The size of a buffer, if its extents are immediates and make sense.
fn static_bytes(element: ElementType, extents: &[Scalar]) -> Option<usize> {
    let mut bytes = element.size();
    for extent in extents {
        bytes = bytes.checked_mul(extent.as_immediate()?.try_into().ok()?)?;
    }
    Some(bytes)
}
