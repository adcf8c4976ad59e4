//! The cost model: how many instructions and vector registers the body of a loop takes.
//!
//! A vector of many lanes takes several registers, and each op on it as many instructions. So costs
//! are kept in bytes per lane, and turned into registers once the lanes are chosen.

use rustc_hash::{FxHashMap, FxHashSet};
use tenon_ir::{ElementType, Elementwise, Func, Op, OpId, Region, Type, Value};
use tenon_runtime::target::Target;

use super::loops::Loop;

/// The registers of partial sums that keep two pipelines busy when an addition takes four cycles.
pub(super) const ACCUMULATOR_REGISTERS: usize = 8;
/// The lanes of the narrowest stage that is worth having when the trip count is not known. Fewer
/// take no fewer instructions.
pub(super) const NARROW_LANES: usize = 4;
/// The instructions that the copies of a body may take in all.
const MAX_COPIED_INSTRUCTIONS: usize = 160;
/// More copies than this save nothing that can be measured.
const MAX_COPIES: usize = 16;

/// The vector registers that a loop is compiled for.
#[derive(Clone, Copy, Default)]
pub(super) struct Registers {
    pub bytes: usize,
    pub count: usize,
    /// In a `loop.wide`, each vector takes as many registers as one of the widest element, whose
    /// size this is.
    pub widest_lane: Option<usize>,
}

impl Registers {
    pub fn of(func: &Func, for_loop: Loop, target: &Target) -> Self {
        let Some(isa) = for_loop.wide_isa(func) else {
            let count = target.loop_vector_registers;
            return Self { bytes: target.loop_vector_bytes, count, widest_lane: None };
        };
        let widest_lane = for_loop.vector_loop(func).map(|it| func.widest_lane_bytes(it.id));
        Self { bytes: isa.register_bytes(), count: isa.register_count(), widest_lane }
    }

    /// The room that one lane of a vector takes. A mask is as wide as what it selects, which is
    /// mostly `f32`.
    fn lane_bytes(self, element: ElementType) -> usize {
        let own =
            if element == ElementType::Bool { ElementType::F32.size() } else { element.size() };
        self.widest_lane.unwrap_or(own)
    }
}

/// What the body of a loop holds, nested regions included.
#[derive(Default)]
pub(super) struct BodyCost {
    registers: Registers,
    scalar_ops: usize,
    /// The bytes of one lane of each vector op, summed.
    vector_bytes: usize,
    /// The size of the narrowest element that a vector op works on, masks aside.
    pub narrowest_element: Option<usize>,
    /// Splats of values from outside, which each keep a register for the whole loop.
    pub invariant_splats: usize,
    /// Whether a loop inside it reduces vectors.
    pub has_vector_reduction: bool,
    /// Whether some vector op has no instruction, and so runs once for each lane.
    pub is_scalarized: bool,
    has_calls: bool,
}

impl BodyCost {
    pub fn of(func: &Func, body: Region, registers: Registers) -> Self {
        let mut cost = Self { registers, ..Self::default() };
        for id in func.walk(body) {
            cost.add(func, body, id);
        }
        cost
    }

    /// The instructions of one step.
    pub fn instructions(&self, lanes: usize) -> usize {
        const LOOP_OVERHEAD: usize = 1;
        let vector_bytes = lanes.max(NARROW_LANES) * self.vector_bytes;
        LOOP_OVERHEAD + self.scalar_ops + vector_bytes.div_ceil(self.registers.bytes)
    }

    /// How many copies of an innermost body are worth compiling.
    pub fn affordable_copies(&self, lanes: usize) -> usize {
        // Next to a call, the branch that a copy saves costs nothing.
        if self.has_calls {
            return 1;
        }
        (MAX_COPIED_INSTRUCTIONS / self.instructions(lanes)).min(MAX_COPIES)
    }

    fn add(&mut self, func: &Func, body: Region, id: OpId) {
        let op = func.op(id);
        let operands = func.operands(id);
        self.has_calls |= is_call(func, id);
        if matches!(op, Op::Constant { .. } | Op::Yield | Op::Lanes | Op::AssumeNotNan) {
            return;
        }
        if *op == Op::Splat {
            self.add_splat(func, body, operands[0]);
            return;
        }

        let mut values = func.results(id).iter().chain(operands);
        let Some(element) = values.find_map(|&value| vector_element(func, value)) else {
            self.scalar_ops += 1;
            return;
        };
        let lane_bytes = self.registers.lane_bytes(element);
        self.vector_bytes += lane_bytes;
        self.has_vector_reduction |= matches!(op, Op::For { .. });
        // A wide region holds no other op that lacks an instruction.
        let is_wide = self.registers.widest_lane.is_some();
        self.is_scalarized |= if is_wide {
            is_gather_or_scatter(func, id) && !func.is_byte_look_up(id)
        } else {
            is_gather_or_scatter(func, id) || lacks_instruction(func, id, element)
        };
        let is_narrowest = self.narrowest_element.is_none_or(|size| lane_bytes < size);
        if element != ElementType::Bool && is_narrowest {
            self.narrowest_element = Some(lane_bytes);
        }
    }

    fn add_splat(&mut self, func: &Func, body: Region, scalar: Value) {
        // The instruction that uses a constant reads it from memory.
        if func.constant(scalar).is_some() {
            return;
        }
        if func.is_defined_within(body, scalar) {
            self.scalar_ops += 1;
        } else {
            self.invariant_splats += 1;
        }
    }
}

/// The bytes of one lane of all that a body yields, which its loop accumulates.
pub(super) fn accumulator_bytes(func: &Func, body: Region, registers: Registers) -> usize {
    let Some(yielded) = func.yielded(body) else {
        return 0;
    };
    let elements = yielded.iter().filter_map(|&value| func.ty(value).element());
    elements.map(|element| registers.widest_lane.unwrap_or(element.size())).sum()
}

/// The most bytes of one lane that the vectors of a body hold in registers at once.
pub(super) fn peak_live_bytes(func: &Func, body: Region, registers: Registers) -> usize {
    let mut live = FxHashMap::default();
    let mut total = 0;
    let mut peak = 0;
    // Walking backwards, a value comes alive at its last use and dies at its definition. The walk
    // meets a loop after its body, so the loop's accumulators are live all through that.
    for id in func.walk(body).into_iter().rev() {
        for result in func.results(id) {
            total -= live.remove(result).unwrap_or(0);
        }
        for &operand in func.operands(id) {
            if let Some(element) = vector_element(func, operand)
                && takes_registers(func, operand)
                && live.insert(operand, registers.lane_bytes(element)).is_none()
            {
                total += registers.lane_bytes(element);
            }
        }
        peak = peak.max(total);
    }
    peak
}

/// The most vector ops of a body that each wait for the one before.
pub(super) fn longest_chain(func: &Func, body: Region) -> usize {
    chain_depths(func, body).into_values().max().unwrap_or(0)
}

/// For each vector of a body, the most ops in a chain that ends with it.
pub(super) fn chain_depths(func: &Func, body: Region) -> FxHashMap<Value, usize> {
    let mut depths = FxHashMap::<Value, usize>::default();
    for id in func.ops(body) {
        let deepest = func.operands(id).iter().filter_map(|it| depths.get(it)).max().copied();
        let takes_time = !matches!(func.op(id), Op::Splat | Op::Bitcast { .. } | Op::AssumeNotNan);
        for &result in func.results(id).iter().filter(|&&it| vector_element(func, it).is_some()) {
            depths.insert(result, deepest.unwrap_or(0) + usize::from(takes_time));
        }
    }
    depths
}

/// How many distinct constants the `loop.fma`s of a body read.
pub(super) fn constants_of_multiply_adds(func: &Func, body: Region) -> usize {
    let multiply_adds = func.ops(body).filter(|&id| *func.op(id) == Op::Fma);
    let operands = multiply_adds.flat_map(|id| func.operands(id));
    let constants = operands.filter_map(|&operand| match func.producer(operand)? {
        (Op::Splat, &[scalar]) => func.constant(scalar).map(|constant| constant.bits(0)),
        _ => None,
    });
    constants.collect::<FxHashSet<_>>().len()
}

/// Whether a vector takes more registers as it gets more lanes.
fn takes_registers(func: &Func, vector: Value) -> bool {
    let uses = func.uses(vector);
    match func.producer(vector) {
        // One register serves all the lanes of a splat.
        Some((Op::Splat, _)) => false,
        Some((Op::AssumeNotNan, operands)) => takes_registers(func, operands[0]),
        // These become part of the instruction that uses them, if there is only one.
        Some((Op::Load, _)) => uses.len() > 1,
        Some((Op::Map(Elementwise::MulContract), _)) => {
            !matches!(uses, [only] if *func.op(only.op) == Op::Yield)
        }
        _ => true,
    }
}

fn is_call(func: &Func, id: OpId) -> bool {
    match func.op(id) {
        Op::Map(function) => {
            let element = func.ty(func.operands(id)[0]).element();
            element.is_some_and(|element| function.is_routine(element))
        }
        op => matches!(
            op,
            Op::Apply { .. } | Op::SumExp | Op::Copy | Op::Alloc | Op::LibraryCall { .. }
        ),
    }
}

fn lacks_instruction(func: &Func, id: OpId, element: ElementType) -> bool {
    let operands = func.operands(id);
    match func.op(id) {
        Op::Map(function) => !function.has_vector_instruction(element),
        Op::Cast { .. } => {
            let is_tiny_float = |element: ElementType| element.is_float() && element.size() == 1;
            is_tiny_float(element) || func.ty(operands[0]).element().is_some_and(is_tiny_float)
        }
        _ => false,
    }
}

/// Whether an op loads or stores lanes that are neither neighbours nor all in one place.
fn is_gather_or_scatter(func: &Func, id: OpId) -> bool {
    let ((Op::Load, [_, place @ ..]) | (Op::Store, [_, _, place @ ..])) =
        (func.op(id), func.operands(id))
    else {
        return false;
    };
    match place.get(1) {
        Some(&stride) => !matches!(func.constant_int(stride), Some(0 | 1)),
        None => vector_element(func, place[0]).is_some(),
    }
}

fn vector_element(func: &Func, value: Value) -> Option<ElementType> {
    if let Type::Vector(element) = func.ty(value) { Some(*element) } else { None }
}
