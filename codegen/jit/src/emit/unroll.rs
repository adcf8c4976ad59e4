//! How many lanes and how many copies of its body a loop gets: enough independent work to fill the
//! machine's pipelines, but no more than its registers hold or than is worth compiling.

use rustc_hash::FxHashMap;
use tenon_ir::{ElementType, Elementwise, Func, Op, OpId, Region, Type, Value};

use crate::clif::has_instruction;

const REGISTER_BYTES: usize = 16;
/// The instructions that writing a loop out may cost.
const UNROLLED_INSTRUCTIONS: usize = 160;
/// The instructions that the body of a vector loop should stay within.
const BODY_INSTRUCTIONS: usize = 256;
/// The registers of partial sums that keep two pipelines busy when an addition takes four cycles.
const ACCUMULATORS: usize = 8;
/// A loop of loops polls for a reason to stop, unless its innermost bodies are known to run no more
/// often than this.
const UNPOLLED_ITERATIONS: i64 = 1 << 16;

/// What the body of a loop holds.
#[derive(Default)]
pub(super) struct Body {
    scalar_ops: usize,
    /// The bytes that one lane of each vector op's result takes, summed.
    vector_bytes: usize,
    /// The most bytes that one lane of the vectors which live at once takes.
    live_bytes: usize,
    /// The same for what it yields, and whether it is all floats.
    yielded_bytes: usize,
    yields_floats: bool,
    narrowest: Option<usize>,
    /// Splats that keep a register for the whole loop.
    invariants: usize,
    has_regions: bool,
    /// The most iterations that the loops inside make in all, if that is known.
    inner_iterations: Option<i64>,
    has_inner_sums: bool,
    has_calls: bool,
    goes_lane_by_lane: bool,
}

impl Body {
    pub fn of(func: &Func, region: Region) -> Self {
        let ops = func.walk(region);
        let yielded = func.yielded(region).unwrap_or_default();
        let elements = || yielded.iter().filter_map(|&value| func.ty(value).element());
        let mut body = Self {
            yielded_bytes: elements().map(ElementType::size).sum(),
            yields_floats: !yielded.is_empty() && elements().all(ElementType::is_float),
            inner_iterations: inner_iterations(func, region),
            ..Self::default()
        };
        ops.iter().for_each(|&id| body.count(func, region, id));
        body.live_bytes = body.yielded_bytes + peak_bytes(func, &ops);
        body
    }

    /// The lanes of the widest stage of a vector loop.
    pub fn lanes(&self, registers: usize) -> usize {
        let per_value = if self.has_inner_sums { ACCUMULATORS } else { 4 };
        let most = (per_value * REGISTER_BYTES / self.narrowest.unwrap_or(1)).min(32);
        let free = (registers - 2).saturating_sub(self.invariants).max(registers / 2);
        let fits = |&lanes: &usize| {
            lanes <= most
                && lanes * self.live_bytes <= free * REGISTER_BYTES
                && self.instructions(lanes) <= BODY_INSTRUCTIONS
                && !self.goes_lane_by_lane
        };
        [32, 16, 8].into_iter().find(fits).unwrap_or(4)
    }

    /// The most iterations that are written out instead of looped over.
    pub fn unrolled(&self, lanes: usize) -> usize {
        if self.has_regions || self.has_calls {
            1
        } else {
            (UNROLLED_INSTRUCTIONS / self.instructions(lanes)).min(16)
        }
    }

    /// How many partial results a serial loop keeps, so that it does not wait for each addition. A
    /// power of two.
    pub fn ways(&self, lanes: usize, count: Option<i64>) -> usize {
        let registers = (lanes * self.yielded_bytes).div_ceil(REGISTER_BYTES);
        let pays = |&ways: &usize| {
            self.yields_floats
                && ways * registers <= ACCUMULATORS
                && 2 * ways <= self.unrolled(lanes)
                && count.is_some_and(|count| count >= 4 * ways as i64)
        };
        [4, 2].into_iter().find(pays).unwrap_or(1)
    }

    pub fn may_run_long(&self, count: Option<i64>) -> bool {
        let iterations = count
            .zip(self.inner_iterations)
            .map(|(outer, inner)| outer.saturating_mul(inner.max(1)));
        self.has_regions && iterations.is_none_or(|iterations| iterations > UNPOLLED_ITERATIONS)
    }

    fn instructions(&self, lanes: usize) -> usize {
        1 + self.scalar_ops + (lanes.max(4) * self.vector_bytes).div_ceil(REGISTER_BYTES)
    }

    fn count(&mut self, func: &Func, region: Region, id: OpId) {
        let op = func.op(id);
        let operands = func.operands(id);
        let vector =
            func.results(id).iter().chain(operands).find_map(|&value| vector_element(func, value));
        self.has_regions |= !func.regions(id).is_empty();
        self.has_inner_sums |= matches!(op, Op::For { .. }) && vector.is_some();
        self.has_calls |= match op {
            Op::Map(function) => {
                func.ty(operands[0]).element().is_some_and(|element| function.is_routine(element))
            }
            _ => matches!(
                op,
                Op::Apply { .. } | Op::SumExp | Op::Copy | Op::Alloc | Op::LibraryCall { .. }
            ),
        };
        match (op, vector) {
            (Op::Constant { .. } | Op::Yield | Op::Lanes, _) => {}
            (Op::Splat, _) if func.constant(operands[0]).is_some() => {}
            (Op::Splat, _) if !func.is_defined_within(region, operands[0]) => self.invariants += 1,
            (Op::Splat, _) | (_, None) => self.scalar_ops += 1,
            (_, Some(element)) => {
                self.vector_bytes += lane_bytes(element);
                self.goes_lane_by_lane |= goes_lane_by_lane(func, id, element);
                if element != ElementType::Bool {
                    self.narrowest = Some(
                        self.narrowest.map_or(element.size(), |size| size.min(element.size())),
                    );
                }
            }
        }
    }
}

fn inner_iterations(func: &Func, region: Region) -> Option<i64> {
    let mut total: i64 = 0;
    for id in func.ops(region) {
        for &inner in func.regions(id) {
            let trips = match func.op(id) {
                Op::For { .. } => func.max_trip_count(id)?,
                Op::If | Op::Switch => 1,
                _ => return None,
            };
            total =
                total.saturating_add(trips.saturating_mul(inner_iterations(func, inner)?.max(1)));
        }
    }
    Some(total)
}

/// The floats from outside a loop, other than constants, that it takes minima or maxima with.
pub(super) fn invariant_bounds(func: &Func, region: Region) -> Vec<Value> {
    let extremes = func
        .ops(region)
        .filter(|&id| matches!(func.op(id), Op::Map(Elementwise::Min | Elementwise::Max)));
    let splats = extremes.flat_map(|id| func.operands(id)).filter_map(|&operand| {
        match func.producer(operand)? {
            (Op::Splat, &[scalar]) if func.ty(scalar).element()?.is_float() => Some(scalar),
            _ => None,
        }
    });
    splats
        .filter(|&scalar| {
            func.constant(scalar).is_none() && !func.is_defined_within(region, scalar)
        })
        .collect()
}

fn goes_lane_by_lane(func: &Func, id: OpId, element: ElementType) -> bool {
    let is_scattered = |place: &[Value]| {
        vector_element(func, place[0]).is_some()
            || place.get(1).is_some_and(|&stride| !matches!(func.constant_int(stride), Some(0 | 1)))
    };
    match func.op(id) {
        Op::Load => is_scattered(&func.operands(id)[1..]),
        Op::Store => is_scattered(&func.operands(id)[2..]),
        Op::Map(function) => !has_instruction(*function, element),
        Op::Cast { .. } => {
            let mut both = [element].into_iter().chain(func.ty(func.operands(id)[0]).element());
            both.any(|element| element.is_float() && element.size() == 1)
        }
        _ => false,
    }
}

/// The most bytes that one lane of the vectors which are in registers at once takes.
fn peak_bytes(func: &Func, ops: &[OpId]) -> usize {
    let mut live = FxHashMap::default();
    let mut total = 0;
    let mut peak = 0;
    for &id in ops.iter().rev() {
        // The sums of an inner loop are in registers from its start, so they end at the op rather
        // than at its yield.
        total -= func.results(id).iter().filter_map(|result| live.remove(result)).sum::<usize>();
        for &operand in func.operands(id) {
            let Some(element) =
                vector_element(func, operand).filter(|_| takes_registers(func, operand))
            else {
                continue;
            };
            if live.insert(operand, lane_bytes(element)).is_none() {
                total += lane_bytes(element);
            }
        }
        peak = peak.max(total);
    }
    peak
}

/// Whether a vector takes a register for each few lanes. A splat takes one in all, and a load or a
/// product that is used once is mostly part of its user.
fn takes_registers(func: &Func, vector: Value) -> bool {
    let uses = func.uses(vector);
    match func.producer(vector) {
        Some((Op::Splat, _)) => false,
        Some((Op::Load, _)) => uses.len() > 1,
        Some((Op::Map(Elementwise::MulContract), _)) => {
            uses.len() > 1 || *func.op(uses[0].op) != Op::Yield
        }
        _ => true,
    }
}

fn vector_element(func: &Func, value: Value) -> Option<ElementType> {
    if let Type::Vector(element) = func.ty(value) { Some(*element) } else { None }
}

/// A mask is as wide as what it selects, which is mostly `f32`.
fn lane_bytes(element: ElementType) -> usize {
    if element == ElementType::Bool { 4 } else { element.size() }
}
