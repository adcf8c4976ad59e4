//! Instruction selection: builds one Cranelift function out of operations on scalars, vectors and
//! addresses. It knows no ops of the IR.
//!
//! Cranelift's optimiser is off, because it would undo the interleaving of vector loops. So each
//! instruction stays where it is put, and is put where its op stands. The one exception is what
//! this module makes up by itself, which no pass could have moved: see [`hoisting`].

mod addressing;
mod calls;
mod cast;
mod elementwise;
mod half_floats;
mod hoisting;
mod lane_widths;
mod lanes;
mod memory;
mod operands;
mod scalar_ops;
mod sse2;
mod stack;
mod vector_ops;

use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::{
    self, Block, BlockArg, DataFlowGraph, Inst, InstBuilder, InstBuilderBase, InstructionData,
    MemFlagsData, Value, types,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tenon_ir::{ElementType, Numerics};

use self::addressing::LinearForm;
use self::calls::Imports;
pub(crate) use self::elementwise::ReductionFacts;
use self::hoisting::Scope;
pub(crate) use self::memory::Place;
pub(crate) use self::operands::{Numeric, Registers, Scalar, WORD_BYTES, scalar_type};
use self::stack::Stack;
use crate::image::Symbol;
use crate::machine::{FUNCTION_PARAMETERS, Machine, RegisterAllocation};

/// A finished function, and what the numbers of its external names stand for.
#[derive(PartialEq, Hash)]
pub(crate) struct ClifFunction {
    pub stencil: ir::function::FunctionStencil,
    pub imports: Vec<Symbol>,
    pub registers: RegisterAllocation,
}

/// A function under construction, and the place where its next instruction goes.
pub(crate) struct ClifBuilder {
    pub machine: Machine,
    pub numerics: Numerics,
    pub registers: RegisterAllocation,
    /// How many lanes a vector has here. With one, it is a scalar.
    pub lanes: usize,
    function: ir::Function,
    parameters: [Value; FUNCTION_PARAMETERS],
    block: Block,
    /// Where instructions go instead of the end of `block`, while one is being hoisted.
    insert_before: Option<Inst>,
    scopes: Vec<Scope>,
    /// The index in `scopes` that was the last when each block was begun.
    block_depths: SecondaryMap<Block, usize>,
    linear_forms: FxHashMap<Value, LinearForm>,
    imports: Imports,
    stack: Stack,
}

impl ClifBuilder {
    pub fn new(machine: Machine, numerics: Numerics) -> Self {
        let signature = machine.signature(FUNCTION_PARAMETERS);
        let mut function = ir::Function::with_name_signature(Default::default(), signature);
        let block = function.dfg.make_block();
        function.layout.append_block(block);
        Self {
            machine,
            numerics,
            registers: RegisterAllocation::SinglePass,
            lanes: 1,
            parameters: std::array::from_fn(|_| function.dfg.append_block_param(block, types::I64)),
            block,
            insert_before: None,
            scopes: vec![Scope::default()],
            block_depths: SecondaryMap::new(),
            linear_forms: FxHashMap::default(),
            imports: Imports::default(),
            stack: Stack::new(&mut function),
            function,
        }
    }

    pub fn finish(self) -> ClifFunction {
        ClifFunction {
            stencil: self.function.stencil,
            imports: self.imports.into_symbols(),
            registers: self.registers,
        }
    }

    /// The parameter that points to the run's context.
    pub fn context(&self) -> Value {
        self.parameters[0]
    }

    /// The parameter that points to the arguments, the captures or the spill area.
    pub fn environment(&self) -> Value {
        self.parameters[1]
    }

    /// The parameters that bound the range or the block of an outlined region.
    pub fn bounds(&self) -> [Value; 4] {
        let [_, _, bounds @ ..] = self.parameters;
        bounds
    }

    pub fn ins(&mut self) -> Inserter<'_> {
        Inserter(self)
    }

    pub fn new_block(&mut self) -> Block {
        self.function.dfg.make_block()
    }

    /// A block that is laid out after all others.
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
        self.block_depths[block] = self.depth();
        self.block = block;
    }

    pub fn jump(&mut self, block: Block, values: &[Value]) -> Inst {
        self.ins().jump(block, &block_arguments(values))
    }

    /// Goes to `then` unless the condition is 0.
    pub fn branch(
        &mut self,
        condition: Value,
        (then, then_values): (Block, &[Value]),
        (otherwise, other_values): (Block, &[Value]),
    ) -> Inst {
        let then_values = block_arguments(then_values);
        let other_values = block_arguments(other_values);
        self.ins().brif(condition, then, &then_values, otherwise, &other_values)
    }

    /// Goes to the case that a 64-bit index numbers, or to `default` if there is none.
    pub fn switch(&mut self, index: Value, cases: &[Block], default: Block) {
        if cases.len() <= self.machine.target.max_compared_cases {
            for (&case, number) in cases.iter().zip(0..) {
                let is_taken = self.ins().icmp_imm_u(ir::condcodes::IntCC::Equal, index, number);
                let next = self.new_block();
                self.branch(is_taken, (case, &[]), (next, &[]));
                self.switch_to(next);
            }
            self.jump(default, &[]);
            return;
        }

        // A table takes an index of 32 bits, to which a large one must not wrap.
        let past_the_end = self.word(cases.len());
        let clamped = self.ins().umin(index, past_the_end);
        let clamped = self.ins().ireduce(types::I32, clamped);
        let dfg = &mut self.function.dfg;
        let default = dfg.block_call(default, &[]);
        let cases: Vec<_> = cases.iter().map(|&case| dfg.block_call(case, &[])).collect();
        let table = self.function.create_jump_table(ir::JumpTableData::new(default, &cases));
        self.ins().br_table(clamped, table);
    }

    /// A register that holds a scalar of this element type.
    pub fn materialize(&mut self, scalar: Scalar, element: ElementType) -> Value {
        match scalar {
            Scalar::Register(value) => value,
            Scalar::InConstant { constant, offset } => self.constant_address(constant, offset),
            Scalar::Immediate(bits) => match scalar_type(element) {
                types::F32 => self.ins().f32const(f32::from_bits(bits as u32)),
                types::F64 => self.ins().f64const(f64::from_bits(bits as u64)),
                integer => self.ins().iconst(integer, bits),
            },
        }
    }

    /// A register that holds an index or an address.
    pub fn word(&mut self, scalar: impl Into<Scalar>) -> Value {
        self.materialize(scalar.into(), ElementType::I64)
    }

    /// Reads an aligned field of one of the runtime's structures.
    pub fn read(&mut self, ty: ir::Type, address: Value, offset: usize) -> Value {
        self.ins().load(ty, MemFlagsData::trusted(), address, offset as i32)
    }

    pub fn read_word(&mut self, address: Value, offset: usize) -> Value {
        self.read(types::I64, address, offset)
    }

    /// Writes an aligned field of one of the runtime's structures.
    pub fn write(&mut self, value: Value, address: Value, offset: usize) {
        self.ins().store(MemFlagsData::trusted(), value, address, offset as i32);
    }

    /// Adds to a field that is a word, and gives its new value. It is not atomic.
    pub fn add_to_field(&mut self, address: Value, offset: usize, amount: i64) -> Value {
        let old = self.read_word(address, offset);
        let new = self.ins().iadd_imm_s(old, amount);
        self.write(new, address, offset);
        new
    }

    fn type_of(&self, value: Value) -> ir::Type {
        self.function.dfg.value_type(value)
    }

    /// The same bits as another type.
    fn bitcast(&mut self, value: Value, ty: ir::Type) -> Value {
        let flags = MemFlagsData::new().with_endianness(ir::Endianness::Little);
        if self.type_of(value) == ty { value } else { self.ins().bitcast(ty, flags, value) }
    }
}

/// Inserts one instruction at the builder's place.
pub(crate) struct Inserter<'a>(&'a mut ClifBuilder);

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
        let inst = self.build_aux_inst(data, controlling);
        (inst, &mut self.0.function.dfg)
    }

    fn build_aux_inst(&mut self, data: InstructionData, controlling: ir::Type) -> Inst {
        let ClifBuilder { function, block, insert_before, .. } = self.0;
        let inst = function.dfg.make_inst(data);
        function.dfg.make_inst_results(inst, controlling);
        match *insert_before {
            Some(next) => function.layout.insert_inst(inst, next),
            None => function.layout.append_inst(inst, *block),
        }
        inst
    }
}

fn block_arguments(values: &[Value]) -> SmallVec<[BlockArg; 8]> {
    values.iter().map(|&value| value.into()).collect()
}
