//! `loop.chunk`, as a call of a function of its own.
//!
//! The chunks of one region share a *spill area*: a block of words from the run's memory. Each
//! reads its inputs from there, and leaves its results there. So does the code between them, at
//! each use, and no function has many values in registers at once.

use cranelift_codegen::ir::{self, types};
use rustc_hash::FxHashMap;
use tenon_ir::{Func, Op, OpId, Region, Value};

use super::bindings::{Binding, Owner};
use super::edges::word_count;
use super::{Emitter, Result};
use crate::assemble::Body;
use crate::clif::{ClifBuilder, Numeric, Scalar, WORD_BYTES, scalar_type};
use crate::image::Symbol;
use crate::limits::MAX_RESULTS_PER_FUNCTION;
use crate::machine::{FUNCTION_PARAMETERS, RegisterAllocation};

/// Where an area has the address of the frame, which chunks share with the code around them.
const FRAME_OFFSET: usize = 0;
/// Where its values start.
const VALUES_OFFSET: usize = FRAME_OFFSET + WORD_BYTES;

/// A spill area, as one function sees it.
pub(super) struct SpillArea {
    /// The register that holds its address in this function.
    address: ir::Value,
    contents: Contents,
    /// `None` inside a chunk, which is only lent the area.
    allocation: Option<Allocation>,
}

struct Allocation {
    /// The region whose chunks it serves, and at whose end it is released.
    region: Region,
    block: ir::Value,
    /// What each chunk that is still to come reads from outside itself.
    inputs: FxHashMap<OpId, Vec<Value>>,
}

/// Which value is where in an area.
#[derive(Default)]
struct Contents {
    /// Each value's offset, and its binding in the function that stored it. Only the registers of
    /// that are in the area, so what was an immediate stays one.
    places: FxHashMap<Value, (usize, Binding)>,
    used_bytes: usize,
}

impl SpillArea {
    fn store(&mut self, clif: &mut ClifBuilder, value: Value, binding: Binding) {
        let Contents { places, used_bytes } = &mut self.contents;
        let offset = VALUES_OFFSET + *used_bytes;
        let binding = map_registers(binding, |register, _| {
            clif.write(register, self.address, VALUES_OFFSET + *used_bytes);
            *used_bytes += WORD_BYTES;
            register
        });
        places.insert(value, (offset, binding));
    }

    fn load(&self, clif: &mut ClifBuilder, value: Value) -> Option<Binding> {
        let (mut offset, binding) = self.contents.places.get(&value)?.clone();
        Some(map_registers(binding, |_, ty| {
            let register = clif.read(ty, self.address, offset);
            offset += WORD_BYTES;
            register
        }))
    }

    fn holds(&self, value: Value) -> bool {
        self.contents.places.contains_key(&value)
    }
}

impl Emitter<'_> {
    pub(super) fn chunk_op(&mut self, id: OpId) -> Result<()> {
        let func = self.func;
        self.spill_inputs(id)?;
        self.call_in_own_function(id, |inner| {
            let yielded = inner.region(func.regions(id)[0])?.expect("a chunk ends in a yield");
            for (&value, &result) in yielded.iter().zip(func.results(id)) {
                let binding = inner.binding(value)?;
                inner.spill(result, binding);
            }
            Ok(())
        })
    }

    /// Each result takes a call of the runtime, and there may be any number of them. No pass can
    /// cut one op into chunks, so a long `func.return` is cut here.
    pub(super) fn return_op(&mut self, id: OpId) -> Result<()> {
        let count = self.func.operands(id).len();
        if !is_long_return(self.func, id) {
            return self.hand_over_results(id, 0..count);
        }
        self.spill_inputs(id)?;
        for first in (0..count).step_by(MAX_RESULTS_PER_FUNCTION) {
            let end = count.min(first + MAX_RESULTS_PER_FUNCTION);
            self.call_in_own_function(id, |inner| inner.hand_over_results(id, first..end))?;
        }
        Ok(())
    }

    /// Makes a function of what `emit_body` emits, and calls it with the innermost spill area.
    fn call_in_own_function(
        &mut self,
        id: OpId,
        emit_body: impl FnOnce(&mut Emitter) -> Result<()>,
    ) -> Result<()> {
        let area = self.spill_areas.last_mut().expect("the op's inputs have been spilled");
        let mut inner = Emitter::new(self.func, self.program);
        let is_loop = |around| matches!(self.func.op(around), Op::While | Op::For { .. });
        if self.func.ancestors(id).any(is_loop) {
            inner.clif.registers = RegisterAllocation::Backtracking;
        }
        let address = inner.clif.environment();
        let contents = std::mem::take(&mut area.contents);
        inner.spill_areas.push(SpillArea { address, contents, allocation: None });
        inner.frame = Some(inner.clif.read_word(address, FRAME_OFFSET).into());
        emit_body(&mut inner)?;
        area.contents = inner.spill_areas.pop().expect("it was lent the area").contents;
        let (clif, sites) = inner.finish();

        let mut arguments = [Scalar::ZERO; FUNCTION_PARAMETERS];
        arguments[0] = self.clif.context().into();
        arguments[1] = area.address.into();
        let function = self.program.add_function(self.func.name(), Body::Clif(clif.into()));
        let status = self.clif.call(Symbol::Function(function), &arguments);
        self.propagate_failure(id, status, sites);
        Ok(())
    }

    /// Loads a value from the spill area that holds it, if one does.
    pub(super) fn load_spilled(&mut self, value: Value) -> Option<Binding> {
        self.spill_areas.iter().rev().find_map(|area| area.load(&mut self.clif, value))
    }

    /// Emits a loop with the spilled values that it reads loaded before it, and not at each step.
    pub(super) fn with_spills_loaded(
        &mut self,
        id: OpId,
        emit_loop: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        // A loop that holds chunks may read any number of values, and only hands them on.
        if self.spill_areas.is_empty() || self.holds_chunks(id) {
            return emit_loop(self);
        }
        let mut loaded = Vec::new();
        for value in self.bound_sources(&self.func.inputs(id)) {
            if !self.bindings.contains_key(&value)
                && let Some(binding) = self.load_spilled(value)
            {
                self.bind(value, binding);
                loaded.push(value);
            }
        }
        emit_loop(self)?;
        for value in loaded {
            self.bindings.remove(&value);
        }
        Ok(())
    }

    /// Releases the spill area of a region that has ended, if it has one.
    pub(super) fn close_spill_area(&mut self, region: Region) -> Result<()> {
        if !self.has_spill_area(region) {
            return Ok(());
        }
        // The op around the region has yet to read what it yields.
        let terminator = self.func.last_op(region).expect("a region has a terminator");
        if *self.func.op(terminator) == Op::Yield {
            for value in self.bound_sources(self.func.operands(terminator)) {
                if self.func.defining_region(value) == region {
                    let binding = self.binding(value)?;
                    self.bind(value, binding);
                }
            }
        }
        let area = self.spill_areas.pop().expect("the region has an area");
        self.release(area.allocation.expect("the area is this function's own").block);
        Ok(())
    }

    fn has_spill_area(&self, region: Region) -> bool {
        let allocation = self.spill_areas.last().and_then(|area| area.allocation.as_ref());
        allocation.is_some_and(|allocation| allocation.region == region)
    }

    /// Allocates an area with room for the inputs and the results of all the chunks of a region.
    fn open_spill_area(&mut self, region: Region) {
        let func = self.func;
        let mut inputs = FxHashMap::default();
        let mut words_by_value = FxHashMap::default();
        let is_called = |&id: &OpId| *func.op(id) == Op::Chunk || is_long_return(func, id);
        for chunk in func.ops(region).filter(is_called) {
            let read = self.bound_sources(&func.inputs(chunk));
            for &value in read.iter().chain(func.results(chunk)) {
                words_by_value.insert(value, word_count(func.ty(value)));
            }
            inputs.insert(chunk, read);
        }

        let bytes = VALUES_OFFSET + WORD_BYTES * words_by_value.values().sum::<usize>();
        let block = self.allocate(self.loc_of_region(region), bytes);
        let address = self.payload(block);
        let address = self.clif.word(address);
        let frame = self.clif.word(self.frame());
        self.clif.write(frame, address, FRAME_OFFSET);
        let allocation = Some(Allocation { region, block, inputs });
        self.spill_areas.push(SpillArea { address, contents: Contents::default(), allocation });
    }

    /// Stores those of a chunk's inputs that are not in the area of its region yet. The region's
    /// first chunk opens that.
    fn spill_inputs(&mut self, chunk: OpId) -> Result<()> {
        let region = self.func.parent_region(chunk);
        if !self.has_spill_area(region) {
            self.open_spill_area(region);
        }
        let allocation = self.innermost_area().allocation.as_mut();
        let inputs = allocation.and_then(|allocation| allocation.inputs.remove(&chunk));
        for value in inputs.expect("the area was made for this chunk, which is emitted once") {
            if !self.innermost_area().holds(value) {
                let binding = self.binding(value)?;
                self.spill(value, binding);
            }
        }
        Ok(())
    }

    fn spill(&mut self, value: Value, binding: Binding) {
        let area = self.spill_areas.last_mut().expect("there is an area");
        area.store(&mut self.clif, value, binding);
    }

    fn innermost_area(&mut self) -> &mut SpillArea {
        self.spill_areas.last_mut().expect("there is an area")
    }

    fn holds_chunks(&self, id: OpId) -> bool {
        let mut nested = self.func.regions(id).iter().flat_map(|&region| self.func.walk(region));
        nested.any(|id| *self.func.op(id) == Op::Chunk)
    }
}

fn is_long_return(func: &Func, id: OpId) -> bool {
    *func.op(id) == Op::Return && func.operands(id).len() > MAX_RESULTS_PER_FUNCTION
}

/// Replaces each register of a scalar, a buffer or an object, always in the same order.
fn map_registers(
    binding: Binding,
    mut replace: impl FnMut(ir::Value, ir::Type) -> ir::Value,
) -> Binding {
    match binding {
        Binding::Numeric(numeric) => match numeric.as_uniform().expect("no vector is spilled") {
            Scalar::Register(register) => {
                let element = numeric.element;
                Numeric::uniform(element, replace(register, scalar_type(element))).into()
            }
            Scalar::Immediate(_) | Scalar::InConstant { .. } => numeric.into(),
        },
        Binding::Buffer(mut buffer) => {
            for scalar in std::iter::once(&mut buffer.address).chain(&mut buffer.extents) {
                if let Scalar::Register(register) = scalar {
                    *register = replace(*register, types::I64);
                }
            }
            if let Owner::Block(block) = &mut buffer.owner {
                *block = replace(*block, types::I64);
            }
            buffer.into()
        }
        Binding::Object(object) => Binding::Object(replace(object, types::I64)),
        Binding::PendingMultiply(_) => unreachable!("`Emitter::binding` has multiplied it out"),
    }
}
