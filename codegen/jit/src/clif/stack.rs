//! Stack memory: the frame that holds `loop.slot`s, and scratch for what is passed to a routine.

use cranelift_codegen::ir::{self, InstBuilder, StackSlot, StackSlotData, StackSlotKind, Value};

use super::ClifBuilder;
use super::operands::{Scalar, WORD_BYTES};

/// The most that Cranelift aligns a stack slot to.
const STACK_ALIGNMENT: usize = 16;
/// What `loop.frame` promises.
const FRAME_ALIGNMENT: usize = 64;

pub(super) struct Stack {
    /// One slot, as large as the most that any op needs.
    scratch: StackSlot,
    scratch_used: usize,
}

impl Stack {
    pub fn new(function: &mut ir::Function) -> Self {
        Self { scratch: new_slot(function, 0), scratch_used: 0 }
    }
}

impl ClifBuilder {
    /// The address of a frame that lasts until the function returns.
    pub fn stack_frame(&mut self, bytes: usize) -> Value {
        // Rounding down from this far into the slot stays within it.
        let slack = FRAME_ALIGNMENT - STACK_ALIGNMENT;
        let slot = new_slot(&mut self.function, bytes + slack);
        let inside = self.ins().stack_addr(ir::types::I64, slot, slack as i32);
        self.ins().band_imm_s(inside, -(FRAME_ALIGNMENT as i64))
    }

    /// The address of memory that lasts until [`Self::free_scratch`].
    pub fn scratch(&mut self, bytes: usize) -> Value {
        let slot = self.stack.scratch;
        let offset = self.stack.scratch_used;
        self.stack.scratch_used += bytes.next_multiple_of(WORD_BYTES);
        let size = &mut self.function.sized_stack_slots[slot].size;
        *size = (self.stack.scratch_used as u32).max(*size);
        self.ins().stack_addr(ir::types::I64, slot, offset as i32)
    }

    /// The address of scratch memory with one scalar at the start of each word. An immediate fills
    /// its word, and a register writes only its own bytes.
    pub fn scratch_array(&mut self, scalars: &[Scalar]) -> Value {
        let address = self.scratch(WORD_BYTES * scalars.len());
        for (position, &scalar) in scalars.iter().enumerate() {
            let value = self.word(scalar);
            self.write(value, address, WORD_BYTES * position);
        }
        address
    }

    pub fn free_scratch(&mut self) {
        self.stack.scratch_used = 0;
    }
}

fn new_slot(function: &mut ir::Function, bytes: usize) -> StackSlot {
    let alignment = STACK_ALIGNMENT.ilog2() as u8;
    let data = StackSlotData::new(StackSlotKind::ExplicitSlot, bytes as u32, alignment);
    function.create_sized_stack_slot(data)
}
