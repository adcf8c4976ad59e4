//! Splits the body of a loop into phases at its calls of maths routines, and finds what passes
//! between them.

use rustc_hash::{FxHashMap, FxHashSet};
use tenon_ir::{ElementType, Elementwise, Op, OpId, Value};

use super::lanes::{Lanes, Spread};

/// A routine that runs on a whole block.
pub(super) struct Call {
    pub function: Elementwise,
    pub arguments: Vec<Value>,
    pub result: Value,
    /// An exponential can subtract a scalar from its argument, and give one of the loop's results
    /// as its own sum.
    pub shift: Option<Value>,
    pub summed: Option<usize>,
}

/// The ops of one vector loop, and the routines that run after it.
#[derive(Default)]
pub(super) struct Phase {
    pub ops: Vec<OpId>,
    /// Values that earlier phases left in memory.
    pub reloaded: Vec<Value>,
    /// Values that it leaves in memory.
    pub spilled: Vec<Value>,
    /// Which of the loop's results it gives.
    pub results: Vec<usize>,
    pub calls: Vec<Call>,
}

pub(super) struct Schedule {
    pub phases: Vec<Phase>,
    /// Routines read and write the loop's own buffers where those are walked in order.
    pub in_place: FxHashMap<Value, Value>,
}

impl Call {
    fn of(lanes: &Lanes, id: OpId) -> Option<Self> {
        let func = lanes.func;
        let function = lanes.routine(id)?;
        let arguments = func.operands(id).to_vec();
        let result = func.results(id)[0];
        let mut call = Self { function, arguments, result, shift: None, summed: None };
        if function == Elementwise::Exp && func.ty(result).element() == Some(ElementType::F32) {
            if let Some((Op::Map(Elementwise::Sub), &[x, shift])) = func.producer(call.arguments[0])
                && !func.is_defined_within(lanes.body, shift)
            {
                (call.arguments, call.shift) = (vec![x], Some(shift));
            }
            call.summed = lanes.yields().position(|yielded| yielded == (result, Elementwise::Add));
        }
        Some(call)
    }
}

impl Schedule {
    pub(super) fn of(lanes: &Lanes) -> Self {
        let func = lanes.func;
        let mut schedule = Self { phases: vec![Phase::default()], in_place: FxHashMap::default() };
        let mut ready = FxHashMap::<Value, usize>::default();
        for id in func.ops(lanes.body) {
            let mut phase = func
                .inputs(id)
                .iter()
                .filter_map(|input| ready.get(input).copied())
                .max()
                .unwrap_or(0);
            if let Some(call) = Call::of(lanes, id) {
                schedule.phases[phase].calls.push(call);
                phase += 1;
                schedule.phases.resize_with(schedule.phases.len().max(phase + 1), Phase::default);
            }
            ready.extend(func.results(id).iter().map(|&result| (result, phase)));
        }
        let absorbed = schedule.use_own_buffers(lanes);
        let last = schedule.phases.len() - 1;
        let is_left = |&result: &usize| schedule.calls().all(|call| call.summed != Some(result));
        schedule.phases[last].results = (0..func.results(lanes.id).len()).filter(is_left).collect();

        let mut computed = FxHashMap::default();
        for number in 0..=last {
            // A check of the body depends on no lane, and an inner loop that has run has made its
            // own.
            let must_run = |&id: &OpId| match func.op(id) {
                Op::Check { .. } => number == 0,
                _ if func.results(id).iter().any(|result| computed.contains_key(result)) => false,
                _ => number == last && func.has_effects(id) && !absorbed.contains(&id),
            };
            let roots = func.ops(lanes.body).filter(must_run).collect();
            schedule.fill(lanes, number, roots, &mut computed);
        }
        schedule
    }

    /// Every value that passes through memory other than the loop's own.
    pub(super) fn passed_values(&self) -> impl Iterator<Item = Value> {
        let spilled = self.phases.iter().flat_map(|phase| phase.spilled.iter().copied());
        spilled
            .chain(self.calls().map(|call| call.result))
            .filter(|value| !self.in_place.contains_key(value))
    }

    fn calls(&self) -> impl Iterator<Item = &Call> {
        self.phases.iter().flat_map(|phase| &phase.calls)
    }

    /// Lets routines read straight from loads and write straight to stores; gives the stores that
    /// this saves.
    fn use_own_buffers(&mut self, lanes: &Lanes) -> FxHashSet<OpId> {
        let func = lanes.func;
        let mut absorbed = FxHashSet::default();
        let in_order = |id: OpId| {
            let [memory, position] =
                lanes.address(id).filter(|_| func.parent_region(id) == lanes.body)?;
            (position == lanes.index() && !func.is_defined_within(lanes.body, memory))
                .then_some(memory)
        };
        let loads = func.walk(lanes.body).into_iter().filter(|&id| *func.op(id) == Op::Load);
        let loaded: Vec<_> = loads.map(|id| func.underlying(func.operands(id)[0])).collect();
        for call in self.phases.iter().flat_map(|phase| &phase.calls) {
            for &argument in &call.arguments {
                self.in_place
                    .extend(func.def(argument).and_then(in_order).map(|memory| (argument, memory)));
            }
            let mut stores = func
                .uses(call.result)
                .iter()
                .filter_map(|found| Some((found.op, in_order(found.op)?)));
            if let Some((store, memory)) =
                stores.find(|&(_, memory)| !loaded.contains(&func.underlying(memory)))
            {
                self.in_place.insert(call.result, memory);
                absorbed.insert(store);
            }
        }
        absorbed
    }

    /// Finds the ops that one phase needs. `computed` tells which phase first had each varying
    /// value.
    fn fill(
        &mut self,
        lanes: &Lanes,
        number: usize,
        roots: Vec<OpId>,
        computed: &mut FxHashMap<Value, usize>,
    ) {
        let func = lanes.func;
        let is_call = |value: Value| {
            func.def(value).is_some_and(|id| {
                func.parent_region(id) == lanes.body && lanes.routine(id).is_some()
            })
        };
        let arguments = self.phases[number].calls.iter().flat_map(|call| &call.arguments).copied();
        let arguments: Vec<_> = arguments
            .filter(|&value| !is_call(value) && !self.in_place.contains_key(&value))
            .collect();
        let yielded = func.yielded(lanes.body).expect("a loop of a kernel ends in a yield");
        let mut pending: Vec<_> = roots.iter().flat_map(|&id| func.inputs(id)).collect();
        pending.extend(self.phases[number].results.iter().map(|&result| yielded[result]));
        for argument in arguments {
            if !self.phases.iter().any(|phase| phase.spilled.contains(&argument)) {
                self.phases[number].spilled.push(argument);
                pending.push(argument);
            }
        }
        let mut needed = FxHashSet::from_iter(roots);
        let mut seen = FxHashSet::default();
        while let Some(value) = pending.pop() {
            let Some(id) = func
                .def(value)
                .filter(|&id| func.parent_region(id) == lanes.body && seen.insert(value))
            else {
                continue;
            };
            let is_worth_keeping =
                *lanes.spread(value) == Spread::Varying && *func.op(id) != Op::Load;
            let first =
                if is_worth_keeping { *computed.entry(value).or_insert(number) } else { number };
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
        self.phases[number].ops = func.ops(lanes.body).filter(|id| needed.contains(id)).collect();
    }
}
