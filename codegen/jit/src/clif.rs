//! Builds one Cranelift function out of operations on scalars, vectors and addresses. It knows no
//! ops of the IR.
//!
//! Instructions stay where they are put, but for the few that this module invents (parts of
//! addresses, splats and their NaN masks): those are shared, and are placed outside the loops in
//! which they do not change.

mod cast;
mod data;
mod index;
mod memory;
mod packed;
mod scalar;
mod sse2;

use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::{
    self, AbiParam, Block, BlockArg, DataFlowGraph, Inst, InstBuilder, InstBuilderBase,
    InstructionData, MemFlagsData, SigRef, Signature, StackSlot, StackSlotData, StackSlotKind,
    Value, types,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tenon_ir::{ElementType, Numerics};
use tenon_runtime::exec::routines::Routine;

pub(crate) use data::{Data, Registers};
use index::Linear;
pub(crate) use packed::has_instruction;
pub(crate) use scalar::block_routine;

use crate::code::Target;

/// The context, the words, and four bounds.
const PARAMETERS: usize = 6;

/// A scalar, an address or an extent. A known one is made again at each use, and so holds no
/// register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Word {
    /// The bits, extended with zeros.
    Known(i64),
    Held(Value),
}

impl Word {
    pub fn known(self) -> Option<i64> {
        if let Self::Known(bits) = self { Some(bits) } else { None }
    }
}

impl From<Value> for Word {
    fn from(value: Value) -> Self {
        Self::Held(value)
    }
}

impl From<usize> for Word {
    fn from(value: usize) -> Self {
        Self::Known(value as i64)
    }
}

/// An instruction that may be shared and hoisted.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Pure {
    Constant(i64),
    Add(Value, Value),
    Scale(Value, i64),
    Splat(ir::Type, Value),
    IsNan(Value),
    /// The same bits in a register of their own.
    Copy(Value),
}

/// A part of the function that the code before it dominates.
#[derive(Default)]
struct Scope {
    /// For a counted loop, the branch that enters it.
    hoist_before: Option<Inst>,
    shared: FxHashMap<Pure, Value>,
}

pub(crate) struct Builder {
    pub target: &'static Target,
    pub numerics: Numerics,
    /// How many lanes a vector has here. With one, it is a scalar.
    pub lanes: usize,
    /// Scalars that are no NaN wherever there is more than one lane.
    pub numbers: Vec<Word>,
    function: ir::Function,
    block: Block,
    /// Where instructions go while they are being hoisted.
    before: Option<Inst>,
    scopes: Vec<Scope>,
    depths: SecondaryMap<Block, usize>,
    linear: FxHashMap<Value, Linear>,
    signatures: FxHashMap<usize, SigRef>,
    parameters: [Value; PARAMETERS],
    scratch: StackSlot,
    scratch_used: usize,
    frames: Vec<StackSlot>,
}

impl Builder {
    pub fn new(target: &'static Target, numerics: Numerics) -> Self {
        let mut function =
            ir::Function::with_name_signature(Default::default(), signature(target, PARAMETERS));
        let block = function.dfg.make_block();
        function.layout.append_block(block);
        Self {
            target,
            numerics,
            lanes: 1,
            numbers: Vec::new(),
            block,
            before: None,
            scopes: vec![Scope::default()],
            depths: SecondaryMap::new(),
            linear: FxHashMap::default(),
            signatures: FxHashMap::default(),
            parameters: std::array::from_fn(|_| function.dfg.append_block_param(block, types::I64)),
            scratch: function.create_sized_stack_slot(empty_slot()),
            scratch_used: 0,
            frames: Vec::new(),
            function,
        }
    }

    pub fn finish(self) -> ir::Function {
        self.function
    }

    pub fn context(&self) -> Value {
        self.parameters[0]
    }

    /// The address of the arguments or captures.
    pub fn words(&self) -> Value {
        self.parameters[1]
    }

    pub fn bounds(&self) -> &[Value] {
        &self.parameters[2..]
    }

    pub fn ins(&mut self) -> Inserter<'_> {
        Inserter(self)
    }

    pub fn type_of(&self, value: Value) -> ir::Type {
        self.function.dfg.value_type(value)
    }

    pub fn new_block(&mut self) -> Block {
        self.function.dfg.make_block()
    }

    pub fn new_cold_block(&mut self) -> Block {
        let block = self.new_block();
        self.function.layout.set_cold(block);
        block
    }

    pub fn add_parameter(&mut self, block: Block, ty: ir::Type) -> Value {
        self.function.dfg.append_block_param(block, ty)
    }

    /// Goes on in a block that is still empty.
    pub fn switch_to(&mut self, block: Block) {
        self.function.layout.append_block(block);
        self.depths[block] = self.scopes.len() - 1;
        self.block = block;
    }

    /// Starts code that runs conditionally. Its invariants go before `hoist_before`, if that is
    /// given.
    pub fn enter_scope(&mut self, block: Block, hoist_before: Option<Inst>) {
        self.scopes.push(Scope { hoist_before, ..Scope::default() });
        self.switch_to(block);
    }

    pub fn leave_scope(&mut self) {
        self.scopes.pop();
    }

    pub fn jump(&mut self, block: Block, values: &[Value]) -> Inst {
        self.ins().jump(block, &arguments(values))
    }

    pub fn branch(
        &mut self,
        condition: Value,
        then: (Block, &[Value]),
        otherwise: (Block, &[Value]),
    ) -> Inst {
        self.ins().brif(condition, then.0, &arguments(then.1), otherwise.0, &arguments(otherwise.1))
    }

    /// Goes to the block that the 32-bit `index` numbers, or to `default`.
    pub fn branch_table(&mut self, index: Value, cases: &[Block], default: Block) {
        let mut call = |block| self.function.dfg.block_call(block, &[]);
        let default = call(default);
        let cases = cases.iter().copied().map(call).collect::<Vec<_>>();
        let table = self.function.create_jump_table(ir::JumpTableData::new(default, &cases));
        self.ins().br_table(index, table);
    }

    /// A register that holds a word as a scalar of this type.
    pub fn hold(&mut self, word: Word, element: ElementType) -> Value {
        match (word, element) {
            (Word::Held(value), _) => value,
            (Word::Known(bits), ElementType::F32) => {
                self.ins().f32const(f32::from_bits(bits as u32))
            }
            (Word::Known(bits), ElementType::F64) => {
                self.ins().f64const(f64::from_bits(bits as u64))
            }
            (Word::Known(bits), _) => self.ins().iconst(scalar_type(element), bits),
        }
    }

    /// A register that holds an index or an address.
    pub fn index(&mut self, word: impl Into<Word>) -> Value {
        self.hold(word.into(), ElementType::I64)
    }

    /// Calls a routine of the runtime's table.
    pub fn call(&mut self, routine: Routine, words: &[Word]) -> Value {
        assert_eq!(routine.parameters, words.len());
        let context = routine.takes_context.then(|| Word::Held(self.context()));
        self.call_address(
            routine.address,
            &context.into_iter().chain(words.iter().copied()).collect::<Vec<_>>(),
        )
    }

    /// Calls a C function whose parameters are words. The result means nothing if the function has
    /// none.
    pub fn call_address(&mut self, address: usize, words: &[Word]) -> Value {
        let import = || self.function.import_signature(signature(self.target, words.len()));
        let signature = *self.signatures.entry(words.len()).or_insert_with(import);
        let values: SmallVec<[Value; 6]> = words.iter().map(|&word| self.index(word)).collect();
        let callee = self.index(address);
        let call = self.ins().call_indirect(signature, callee, &values);
        self.function.dfg.first_result(call)
    }

    pub fn read(&mut self, ty: ir::Type, address: Value, offset: usize) -> Value {
        self.ins().load(ty, MemFlagsData::trusted(), address, offset as i32)
    }

    pub fn write(&mut self, value: Value, address: Value, offset: usize) {
        self.ins().store(MemFlagsData::trusted(), value, address, offset as i32);
    }

    /// The address of stack memory that is the caller's until [`Self::free_scratch`].
    pub fn scratch(&mut self, size: usize) -> Value {
        let slot = self.scratch;
        let offset = self.scratch_used;
        self.scratch_used += size.next_multiple_of(8);
        self.reserve(slot, self.scratch_used);
        self.ins().stack_addr(types::I64, slot, offset as i32)
    }

    /// The address of scratch memory with one value in each word.
    pub fn spill(&mut self, values: &[Value]) -> Value {
        let address = self.scratch(8 * values.len());
        values.iter().enumerate().for_each(|(index, &value)| self.write(value, address, 8 * index));
        address
    }

    pub fn spill_words(&mut self, words: &[Word]) -> Value {
        let address = self.scratch(8 * words.len());
        for (index, &word) in words.iter().enumerate() {
            let value = self.index(word);
            self.write(value, address, 8 * index);
        }
        address
    }

    pub fn free_scratch(&mut self) {
        self.scratch_used = 0;
    }

    /// The address of stack memory that starts on a cache line. Frames of one `level` of nesting
    /// share their memory.
    pub fn stack_frame(&mut self, level: usize, size: usize) -> Value {
        /// The stack is aligned to 16 bytes.
        const SLACK: u32 = 64 - 16;
        while self.frames.len() <= level {
            self.frames.push(self.function.create_sized_stack_slot(empty_slot()));
        }
        let slot = self.frames[level];
        self.reserve(slot, size + SLACK as usize);
        let address = self.ins().stack_addr(types::I64, slot, SLACK as i32);
        self.ins().band_imm_s(address, -64)
    }

    fn reserve(&mut self, slot: StackSlot, size: usize) {
        let reserved = &mut self.function.sized_stack_slots[slot].size;
        *reserved = (size as u32).max(*reserved);
    }

    /// The same bits as another type.
    fn bitcast(&mut self, value: Value, ty: ir::Type) -> Value {
        let flags = MemFlagsData::new().with_endianness(ir::Endianness::Little);
        if self.type_of(value) == ty { value } else { self.ins().bitcast(ty, flags, value) }
    }

    /// The number of scopes around the definition of a value.
    fn depth_of(&self, value: Value) -> usize {
        let depth = match self.function.dfg.value_def(value) {
            ir::ValueDef::Param(block, _) => self.depths[block],
            definition => self
                .function
                .layout
                .inst_block(definition.unwrap_inst())
                .map_or(0, |block| self.depths[block]),
        };
        // The results of a loop are defined inside it, and outlive its scope.
        depth.min(self.scopes.len() - 1)
    }

    /// A value that is only used in the counted loops around here, if there are any, and otherwise
    /// the value itself.
    ///
    /// One that outlives a loop may be spilled for a later call, and Cranelift then spills it
    /// inside the loop.
    fn local_copy(&mut self, value: Value) -> Value {
        let is_invariant = self.scopes[self.depth_of(value) + 1..]
            .last()
            .is_some_and(|scope| scope.hoist_before.is_some());
        if is_invariant { self.pure(Pure::Copy(value)) } else { value }
    }

    fn pure(&mut self, pure: Pure) -> Value {
        let needed = match pure {
            Pure::Constant(_) => 0,
            Pure::Add(a, b) => self.depth_of(a).max(self.depth_of(b)),
            Pure::Scale(value, _)
            | Pure::Splat(_, value)
            | Pure::IsNan(value)
            | Pure::Copy(value) => self.depth_of(value),
        };
        // A while's results are defined inside it, but are used after its scope has closed.
        let needed = needed.min(self.scopes.len() - 1);
        let depth = (needed..self.scopes.len())
            .rfind(|&depth| self.scopes[depth].hoist_before.is_none())
            .unwrap_or(needed);
        // What is hoisted out of a loop is shared only within that, so it holds no register
        // afterwards.
        let sharing = (depth + 1).min(self.scopes.len() - 1);
        if let Some(&value) = self.scopes[sharing].shared.get(&pure) {
            return value;
        }
        self.before = self.scopes.get(depth + 1).and_then(|inner| inner.hoist_before);
        let value = match pure {
            Pure::Constant(value) => self.ins().iconst(types::I64, value),
            Pure::Copy(value) => self.ins().bor(value, value),
            Pure::Add(a, b) => self.ins().iadd(a, b),
            Pure::Scale(value, factor) => self.multiply_by(value, factor),
            Pure::Splat(ty, value) => self.ins().splat(ty, value),
            Pure::IsNan(value) => self.ins().fcmp(ir::condcodes::FloatCC::Unordered, value, value),
        };
        self.before = None;
        self.scopes[sharing].shared.insert(pure, value);
        value
    }
}

/// Appends one instruction.
pub(crate) struct Inserter<'a>(&'a mut Builder);

impl<'a> InstBuilderBase<'a> for Inserter<'a> {
    fn data_flow_graph(&self) -> &DataFlowGraph {
        &self.0.function.dfg
    }

    fn data_flow_graph_mut(&mut self) -> &mut DataFlowGraph {
        &mut self.0.function.dfg
    }

    fn build(
        mut self,
        data: InstructionData,
        controlling: ir::Type,
    ) -> (Inst, &'a mut DataFlowGraph) {
        (self.build_aux_inst(data, controlling), &mut self.0.function.dfg)
    }

    fn build_aux_inst(&mut self, data: InstructionData, controlling: ir::Type) -> Inst {
        let Builder { function, block, before, .. } = self.0;
        let inst = function.dfg.make_inst(data);
        function.dfg.make_inst_results(inst, controlling);
        match *before {
            Some(next) => function.layout.insert_inst(inst, next),
            None => function.layout.append_inst(inst, *block),
        }
        inst
    }
}

/// The type of the register that holds an element. A type that is only stored and cast is held as
/// its bits.
pub(crate) fn scalar_type(element: ElementType) -> ir::Type {
    match element {
        ElementType::F32 => types::F32,
        ElementType::F64 => types::F64,
        _ => integer_type(element.size()),
    }
}

fn integer_type(size: usize) -> ir::Type {
    [types::I8, types::I16, types::I32, types::I64][size.ilog2() as usize]
}

fn empty_slot() -> StackSlotData {
    StackSlotData::new(StackSlotKind::ExplicitSlot, 0, 4)
}

fn signature(target: &Target, parameters: usize) -> Signature {
    let word = AbiParam::new(types::I64);
    Signature { params: vec![word; parameters], returns: vec![word], call_conv: target.call_conv() }
}

fn arguments(values: &[Value]) -> SmallVec<[BlockArg; 8]> {
    values.iter().map(|&value| value.into()).collect()
}
