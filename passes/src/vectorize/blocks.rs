//! Splits a loop into phases at its calls of maths routines. Each phase is a vector loop over one block, and values
//! pass from phase to phase through memory that stays in the first-level cache.

use rustc_hash::{FxHashMap, FxHashSet};
use tenon_ir::build::{Builder, Error, Hoisting, Poly, Result, Val};
use tenon_ir::{Op, OpId, TensorType, Type, Value};

use super::lanes::{Lanes, Spread};
use super::widen::Widener;
use crate::bufferize::{Frames, underlying};
use crate::loops::{advance, for_loop, in_blocks};

const BLOCK: i64 = 256;

/// The ops of one vector loop, and the routines that run after it.
#[derive(Default)]
struct Phase {
    ops: Vec<OpId>,
    /// Values that earlier phases left in memory.
    reloaded: Vec<Value>,
    /// Values that it leaves in memory.
    spilled: Vec<Value>,
    calls: Vec<OpId>,
}

struct Schedule {
    phases: Vec<Phase>,
    /// Routines read and write the loop's own buffers where those are walked in order.
    in_place: FxHashMap<Value, Value>,
}

/// Emits the vector form of a loop, with slots from `frame_end` on, and gives its results.
pub(super) fn rewrite(b: &Builder, lanes: &Lanes, mut frame_end: usize) -> Result<Vec<Value>> {
    let (func, schedule) = (lanes.func, Schedule::of(lanes));
    let (Op::For { combine, .. }, &[begin, end]) = (func.op(lanes.id), &b.vals(func.operands(lanes.id))[..]) else {
        return Err(Error::unsupported("only a plain loop can be vectorized"));
    };
    let (strides, wide) = strides(b, lanes);
    let mut slots = FxHashMap::default();
    for value in schedule.passed_values(lanes).filter(|value| !schedule.in_place.contains_key(value)) {
        let ty = Type::Buffer(TensorType::fixed(b.val(value).element()?, &[BLOCK]));
        slots.extend(Frames::slot(&mut frame_end, &ty).map(|slot| (value, b.emit_value(slot, &[], ty))));
    }
    let block = |[first, end]: [Val<'_>; 2]| {
        let (first, end, one) = (b.val(first.value()), b.val(end.value()), b.index(1));
        // Memory in which a value's element for index `i` is at position `i`.
        let home = |value: &Value| {
            schedule.in_place.get(value).map_or_else(|| advance(slots[value], -first), |&memory| b.val(memory))
        };
        let mut results = Vec::new();
        for (number, phase) in schedule.phases.iter().enumerate() {
            let yielded =
                if number + 1 == schedule.phases.len() { func.yielded(lanes.body).unwrap_or_default() } else { &[] };
            let (reloaded, spilled): (Vec<_>, Vec<_>) =
                (phase.reloaded.iter().map(home).collect(), phase.spilled.iter().map(home).collect());
            let op = Op::For { combine: combine[..yielded.len()].into(), vector: true };
            results = for_loop(b, op, &[&[first, end], wide.as_slice()].concat(), Hoisting::Off, |index| {
                let mut widener = Widener::new(lanes, index, &strides);
                for (&value, memory) in phase.reloaded.iter().zip(reloaded) {
                    widener.bind(value, b.emit_value(Op::Load, &[memory, index, one], Type::Vector(memory.element()?)));
                }
                phase.ops.iter().try_for_each(|&id| widener.op(id))?;
                for (&value, memory) in phase.spilled.iter().zip(spilled) {
                    b.emit(Op::Store, &[widener.vector(value)?, memory, index, one], vec![], &[]);
                }
                yielded.iter().map(|&value| widener.vector(value)).collect()
            })?;
            for (&id, function) in phase.calls.iter().filter_map(|id| Some((id, lanes.routine(*id)?))) {
                let start = |value: &Value| slots.get(value).copied().unwrap_or_else(|| advance(home(value), first));
                let operands: Vec<_> =
                    func.results(id).iter().chain(func.operands(id)).map(start).chain([end - first]).collect();
                b.emit(Op::Apply { function }, &operands, vec![], &[]);
            }
        }
        Ok(results)
    };
    let results =
        if schedule.phases.len() == 1 { block([begin, end]) } else { in_blocks(combine, [begin, end], BLOCK, block) };
    Ok(Val::values(&results?))
}

/// Each stride of the loop as a value, and the condition under which those that may be 0 or 1 are all 1.
fn strides<'b>(b: &'b Builder, lanes: &Lanes) -> (FxHashMap<Poly, Val<'b>>, Option<Val<'b>>) {
    let (mut strides, mut wide) = (FxHashMap::default(), None);
    for stride in lanes.func.walk(lanes.body).into_iter().filter_map(|id| lanes.stride(lanes.address(id)?)) {
        let flag = lanes.stride_flag(&stride).map(|flag| b.val(flag));
        wide = flag.into_iter().chain(wide).reduce(|a, b| a & b);
        strides.insert(stride.clone(), if flag.is_some() { b.index(1) } else { b.evaluate_poly(&stride) });
    }
    (strides, wide)
}

impl Schedule {
    fn of(lanes: &Lanes) -> Self {
        let func = lanes.func;
        let ops: Vec<_> = func.ops(lanes.body).collect();
        let mut schedule = Self { phases: vec![Phase::default()], in_place: FxHashMap::default() };
        let mut ready = FxHashMap::<Value, usize>::default();
        for &id in &ops {
            let mut phase = func.inputs(id).iter().filter_map(|input| ready.get(input).copied()).max().unwrap_or(0);
            if lanes.routine(id).is_some() {
                schedule.phases[phase].calls.push(id);
                phase += 1;
                schedule.phases.resize_with(schedule.phases.len().max(phase + 1), Phase::default);
            }
            ready.extend(func.results(id).iter().map(|&result| (result, phase)));
        }
        let absorbed = schedule.use_own_buffers(lanes);
        let mut computed = FxHashMap::default();
        for number in 0..schedule.phases.len() {
            let is_last = number + 1 == schedule.phases.len();
            let must_run = |id: OpId| {
                matches!(func.op(id), Op::Check { .. })
                    || is_last && (func.has_effects(id) || *func.op(id) == Op::Yield)
            };
            let roots = ops.iter().copied().filter(|&id| must_run(id) && !absorbed.contains(&id)).collect();
            schedule.fill(lanes, number, roots, &mut computed);
        }
        schedule
    }

    /// Lets routines read straight from loads and write straight to stores; gives the stores that this saves.
    fn use_own_buffers(&mut self, lanes: &Lanes) -> FxHashSet<OpId> {
        let (func, mut absorbed) = (lanes.func, FxHashSet::default());
        let in_order = |id: OpId| {
            let [memory, position] = lanes.address(id).filter(|_| func.parent_region(id) == lanes.body)?;
            (position == lanes.index() && !func.is_defined_within(lanes.body, memory)).then_some(memory)
        };
        let loads = func.walk(lanes.body).into_iter().filter(|&id| *func.op(id) == Op::Load);
        let loaded: Vec<_> = loads.map(|id| underlying(func, func.operands(id)[0])).collect();
        for &call in self.phases.iter().flat_map(|phase| &phase.calls) {
            for &operand in func.operands(call) {
                self.in_place.extend(func.def(operand).and_then(in_order).map(|memory| (operand, memory)));
            }
            let result = func.results(call)[0];
            let mut stores = func.uses(result).iter().filter_map(|found| Some((found.op, in_order(found.op)?)));
            if let Some((store, memory)) = stores.find(|&(_, memory)| !loaded.contains(&underlying(func, memory))) {
                self.in_place.insert(result, memory);
                absorbed.insert(store);
            }
        }
        absorbed
    }

    /// Finds the ops that one phase needs. `computed` tells which phase first had each varying value.
    fn fill(&mut self, lanes: &Lanes, number: usize, roots: Vec<OpId>, computed: &mut FxHashMap<Value, usize>) {
        let func = lanes.func;
        let is_call = |value: Value| {
            func.def(value).is_some_and(|id| func.parent_region(id) == lanes.body && lanes.routine(id).is_some())
        };
        let arguments = self.phases[number].calls.iter().flat_map(|&id| func.operands(id)).copied();
        let arguments: Vec<_> =
            arguments.filter(|&value| !is_call(value) && !self.in_place.contains_key(&value)).collect();
        let mut pending: Vec<_> = roots.iter().flat_map(|&id| func.inputs(id)).collect();
        for argument in arguments {
            if !self.phases.iter().any(|phase| phase.spilled.contains(&argument)) {
                self.phases[number].spilled.push(argument);
                pending.push(argument);
            }
        }
        let (mut needed, mut seen) = (FxHashSet::from_iter(roots), FxHashSet::default());
        while let Some(value) = pending.pop() {
            let Some(id) = func.def(value).filter(|&id| func.parent_region(id) == lanes.body && seen.insert(value))
            else {
                continue;
            };
            let is_worth_keeping = *lanes.spread(value) == Spread::Varying && *func.op(id) != Op::Load;
            let first = if is_worth_keeping { *computed.entry(value).or_insert(number) } else { number };
            if is_call(value) || first < number {
                self.phases[number].reloaded.push(value);
                if !is_call(value) && !self.phases[first].spilled.contains(&value) {
                    self.phases[number].spilled.retain(|&spilled| spilled != value);
                    self.phases[first].spilled.push(value);
                }
            } else {
                needed.insert(id);
                pending.extend(func.inputs(id));
            }
        }
        self.phases[number].ops =
            func.ops(lanes.body).filter(|id| needed.contains(id) && *func.op(*id) != Op::Yield).collect();
    }

    /// Every value that passes through memory.
    fn passed_values(&self, lanes: &Lanes) -> impl Iterator<Item = Value> {
        self.phases.iter().flat_map(|phase| {
            phase.spilled.iter().copied().chain(phase.calls.iter().map(|&id| lanes.func.results(id)[0]))
        })
    }
}
