//! Shares and hoists the instructions that stand for no op of the IR.
//!
//! Passes merge and hoist ops. But the parts of an address in bytes, the register that a splat
//! fills and its mask of NaNs exist only once lanes are spread over registers and loops are
//! unrolled. Each is made once, outside the counted loops in which it does not change.

use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::{self, Block, Inst, InstBuilder, Value};
use rustc_hash::FxHashMap;

use super::ClifBuilder;
use crate::image::ConstantId;

/// An instruction that may be shared and hoisted.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Hoistable {
    Immediate(i64),
    StartOf(ConstantId),
    Add(Value, Value),
    Scale(Value, i64),
    Splat(ir::Type, Value),
    IsNan(Value),
    /// The same bits in a register of their own.
    Copy(Value),
}

/// A part of the function that runs conditionally or repeatedly.
#[derive(Default)]
pub(super) struct Scope {
    /// The branch that enters it, if it is a loop whose invariants go before that.
    preheader_end: Option<Inst>,
    available: FxHashMap<Hoistable, Value>,
}

impl ClifBuilder {
    /// Goes on in `block`, which starts code that nothing is hoisted out of.
    pub fn enter_scope(&mut self, block: Block) {
        self.scopes.push(Scope::default());
        self.switch_to(block);
    }

    /// Goes on in the header of a loop, whose invariants go before the branch `entry`.
    pub fn enter_loop(&mut self, header: Block, entry: Inst) {
        self.scopes.push(Scope { preheader_end: Some(entry), ..Scope::default() });
        self.switch_to(header);
    }

    pub fn leave_scope(&mut self) {
        self.scopes.pop();
    }

    /// The index of the innermost open scope.
    pub(super) fn depth(&self) -> usize {
        self.scopes.len() - 1
    }

    /// The index of the outermost open scope in which a value can be used.
    pub(super) fn depth_of(&self, value: Value) -> usize {
        let block = match self.function.dfg.value_def(value) {
            ir::ValueDef::Param(block, _) => block,
            result => {
                let block = self.function.layout.inst_block(result.unwrap_inst());
                block.expect("each instruction is inserted as it is made")
            }
        };
        // The results of a loop are defined inside it, and outlive its scope.
        self.block_depths[block].min(self.depth())
    }

    /// The result of an instruction, made as early as its operands and the scopes allow.
    pub(super) fn hoisted(&mut self, instruction: Hoistable) -> Value {
        let operands_depth = match instruction {
            Hoistable::Immediate(_) | Hoistable::StartOf(_) => 0,
            Hoistable::Add(a, b) => self.depth_of(a).max(self.depth_of(b)),
            Hoistable::Scale(value, _)
            | Hoistable::Splat(_, value)
            | Hoistable::IsNan(value)
            | Hoistable::Copy(value) => self.depth_of(value),
        };
        let mut depth = self.depth();
        while depth > operands_depth && self.scopes[depth].preheader_end.is_some() {
            depth -= 1;
        }

        // What is hoisted out of a loop is shared only within that loop, so that it holds no
        // register afterwards.
        let sharing_depth = self.depth().min(depth + 1);
        if let Some(&value) = self.scopes[sharing_depth].available.get(&instruction) {
            return value;
        }
        self.insert_before = self.scopes.get(depth + 1).and_then(|left| left.preheader_end);
        let value = self.insert_hoistable(instruction);
        self.insert_before = None;
        self.scopes[sharing_depth].available.insert(instruction, value);
        value
    }

    /// A copy of a value for the counted loops around here, or the value itself if it changes in
    /// the innermost.
    ///
    /// A value that outlives a loop may have to be saved over a later call, and Cranelift then
    /// keeps it on the stack during the loop too. The copy dies with the loop.
    pub(super) fn split_live_range(&mut self, value: Value) -> Value {
        let is_invariant = self.depth_of(value) < self.depth()
            && self.scopes[self.depth()].preheader_end.is_some();
        if is_invariant { self.hoisted(Hoistable::Copy(value)) } else { value }
    }

    fn insert_hoistable(&mut self, instruction: Hoistable) -> Value {
        match instruction {
            Hoistable::Immediate(bits) => self.ins().iconst(ir::types::I64, bits),
            Hoistable::StartOf(constant) => self.constant_address(constant, 0),
            Hoistable::Add(a, b) => self.ins().iadd(a, b),
            Hoistable::Scale(value, factor) => self.multiply_by(value, factor),
            Hoistable::Splat(ty, value) => self.ins().splat(ty, value),
            Hoistable::IsNan(value) => self.ins().fcmp(FloatCC::Unordered, value, value),
            // Cranelift has no instruction that copies.
            Hoistable::Copy(value) => self.ins().bor(value, value),
        }
    }
}
