//! Divides the body of a loop into phases at its calls, and finds what passes between them.
//!
//! Each call follows the first phase in which its arguments can be had. Any other op goes into the
//! first phase that needs it, and stores go into the last. A varying value that a later phase needs
//! again is spilled to a slot. Loads, and arithmetic that stays scalar, are cheaper to repeat.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tenon_ir::{Elementwise, Func, Op, OpId, Value};

use super::calls::Call;
use crate::vectorize::marks::combiners;
use crate::vectorize::uniformity::{Access, LaneAnalysis};

/// One loop over a block, and the calls that follow it.
#[derive(Default)]
pub(super) struct Phase {
    /// The values that it loads from where earlier phases and calls left them.
    pub reloads: Vec<Value>,
    /// The ops of the body that it runs, in their order.
    pub ops: Vec<OpId>,
    /// The values that it leaves in slots.
    pub spills: Vec<Value>,
    /// The positions of the loop's results that it gives.
    pub results: Vec<usize>,
    pub calls: Vec<Call>,
}

impl Phase {
    pub fn needs_a_loop(&self) -> bool {
        !(self.ops.is_empty() && self.spills.is_empty() && self.results.is_empty())
    }
}

/// How one loop is split. Its values are those of that loop.
pub(super) struct Plan {
    pub phases: Vec<Phase>,
    /// The arguments and results of calls that need no slot, because the loop loads them from a
    /// buffer in order, or stores them there.
    pub in_place: FxHashMap<Value, Value>,
    pub induction_variable: Value,
    /// What the body yields, and how the loop combines each.
    pub terms: Vec<Value>,
    pub combiners: Arc<[Elementwise]>,
}

impl Plan {
    /// `None` if the loop calls no routine in each lane, or cannot be split.
    pub fn of(func: &Func, for_loop: OpId) -> Option<Self> {
        let lanes = LaneAnalysis::of(func, for_loop)?;
        let phases = phases_with_calls(func, for_loop, &lanes);
        if phases.len() == 1 || !stores_may_come_last(func, &lanes) {
            return None;
        }
        let plan = Self {
            phases,
            in_place: FxHashMap::default(),
            induction_variable: lanes.induction_variable,
            terms: func.yielded(lanes.body)?.to_vec(),
            combiners: combiners(func, for_loop).clone(),
        };
        let planner = Planner {
            func,
            lanes: &lanes,
            plan,
            absorbed_stores: FxHashSet::default(),
            computed_in: FxHashMap::default(),
        };
        Some(planner.complete())
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.phases.iter().flat_map(|phase| &phase.calls)
    }

    /// Every value that needs a slot.
    pub fn values_in_slots(&self) -> impl Iterator<Item = Value> {
        let spills = self.phases.iter().flat_map(|phase| phase.spills.iter().copied());
        let results = self.calls().map(|call| call.result);
        spills.chain(results.filter(|result| !self.in_place.contains_key(result)))
    }
}

/// Phases that have only their calls so far. The last has none.
fn phases_with_calls(func: &Func, for_loop: OpId, lanes: &LaneAnalysis) -> Vec<Phase> {
    let mut phases = vec![Phase::default()];
    // The first phase that can have each value.
    let mut earliest = FxHashMap::<Value, usize>::default();
    for id in func.ops(lanes.body) {
        let inputs = func.inputs(id);
        let mut phase = inputs.iter().filter_map(|it| earliest.get(it).copied()).max().unwrap_or(0);
        if let Some(call) = Call::of(func, for_loop, lanes, id) {
            phases[phase].calls.push(call);
            phase += 1;
            if phase == phases.len() {
                phases.push(Phase::default());
            }
        }
        earliest.extend(func.results(id).iter().map(|&result| (result, phase)));
    }
    phases
}

/// Whether all stores may wait for the last phase, while loads run in any.
fn stores_may_come_last(func: &Func, lanes: &LaneAnalysis) -> bool {
    for (position, store) in lanes.accesses.iter().enumerate().filter(|(_, it)| it.is_store) {
        // An inner loop that gives a result runs as soon as that is needed, with its stores.
        let holder = func.ancestor_in(lanes.body, store.id).expect("the store is in the loop");
        if !func.results(holder).is_empty() {
            return false;
        }
        // A load in the same inner loop moves with the store. Any other must not see what it wrote.
        for later in &lanes.accesses[position + 1..] {
            let reads_it = !later.is_store && later.may_alias(func, store);
            if reads_it && func.ancestor_in(lanes.body, later.id) != Some(holder) {
                return false;
            }
        }
    }
    true
}

struct Planner<'a> {
    func: &'a Func,
    lanes: &'a LaneAnalysis,
    plan: Plan,
    /// The stores that a call makes by writing its result in place.
    absorbed_stores: FxHashSet<OpId>,
    /// The phase that computes each value which is worth a spill.
    computed_in: FxHashMap<Value, usize>,
}

impl Planner<'_> {
    fn complete(mut self) -> Plan {
        self.use_buffers_in_place();

        let last = self.plan.phases.len() - 1;
        for position in 0..self.plan.terms.len() {
            if !self.plan.calls().any(|call| call.gives_result(position)) {
                self.plan.phases[last].results.push(position);
            }
        }
        for phase in 0..=last {
            self.fill_phase(phase);
        }
        self.plan
    }

    /// Lets calls read straight from the buffers of loads, and write straight to those of stores.
    fn use_buffers_in_place(&mut self) {
        let func = self.func;
        let lanes = self.lanes;
        let mut in_place = FxHashMap::default();
        for access in &lanes.accesses {
            if !self.walks_a_buffer(access) {
                continue;
            }
            if !access.is_store {
                let loaded = func.results(access.id)[0];
                if self.plan.calls().any(|call| call.arguments.contains(&loaded)) {
                    in_place.insert(loaded, access.buffer);
                }
                continue;
            }
            // The call writes earlier than the store did, which nothing else must notice.
            let stored = func.operands(access.id)[0];
            let is_alone =
                lanes.accesses.iter().filter(|it| it.may_alias(func, access)).count() == 1;
            if is_alone && self.is_call_result(stored) && !in_place.contains_key(&stored) {
                in_place.insert(stored, access.buffer);
                self.absorbed_stores.insert(access.id);
            }
        }
        self.plan.in_place = in_place;
    }

    /// Whether an access runs once for each index, at that position of a buffer from outside.
    fn walks_a_buffer(&self, access: &Access) -> bool {
        let body = self.lanes.body;
        self.func.parent_region(access.id) == body
            && access.position == self.lanes.induction_variable
            && !self.func.is_defined_within(body, access.buffer)
    }

    /// Finds the ops, reloads and spills of one phase. Those of the earlier phases are known, but
    /// for the spills that this one adds to them.
    fn fill_phase(&mut self, phase: usize) {
        let func = self.func;
        let body = self.lanes.body;
        let mut ops = FxHashSet::default();
        let mut worklist = Vec::new();
        for id in func.ops(body).filter(|&id| self.must_run_in(id, phase)) {
            ops.insert(id);
            worklist.extend(func.inputs(id));
        }
        let results = &self.plan.phases[phase].results;
        worklist.extend(results.iter().map(|&position| self.plan.terms[position]));
        worklist.extend(self.spill_arguments(phase));

        let mut seen = FxHashSet::default();
        while let Some(value) = worklist.pop() {
            let Some(producer) = func.def(value).filter(|&id| func.parent_region(id) == body)
            else {
                continue;
            };
            if !seen.insert(value) {
                continue;
            }
            if self.is_call_result(value) {
                self.plan.phases[phase].reloads.push(value);
            } else if let Some(&earlier) = self.computed_in.get(&value) {
                self.spill(value, earlier);
                self.plan.phases[phase].reloads.push(value);
            } else {
                if self.lanes.is_varying(value) && *func.op(producer) != Op::Load {
                    self.computed_in.insert(value, phase);
                }
                ops.insert(producer);
                worklist.extend(func.inputs(producer));
            }
        }
        self.plan.phases[phase].ops = func.ops(body).filter(|id| ops.contains(id)).collect();
    }

    /// Whether an op of the body runs in this phase for its effects.
    fn must_run_in(&self, id: OpId, phase: usize) -> bool {
        let func = self.func;
        // A check depends on no lane, and so on no call. The loads of any phase may rely on it.
        if matches!(func.op(id), Op::Check { .. }) {
            return phase == 0;
        }
        // An inner loop that has run for its results has made its checks then.
        let has_run = func.results(id).iter().any(|result| self.computed_in.contains_key(result));
        let is_last = phase + 1 == self.plan.phases.len();
        is_last && !has_run && func.has_effects(id) && !self.absorbed_stores.contains(&id)
    }

    /// Sees to it that the arguments of a phase's calls are in memory, and gives those that the
    /// phase itself must compute for that.
    fn spill_arguments(&mut self, phase: usize) -> Vec<Value> {
        let calls = &self.plan.phases[phase].calls;
        let arguments: Vec<_> = calls.iter().flat_map(|call| call.arguments.clone()).collect();
        let mut to_compute = Vec::new();
        for argument in arguments {
            if self.is_call_result(argument) || self.plan.in_place.contains_key(&argument) {
                continue;
            }
            if let Some(&earlier) = self.computed_in.get(&argument) {
                self.spill(argument, earlier);
            } else if !self.is_spilled(argument) {
                self.spill(argument, phase);
                to_compute.push(argument);
            }
        }
        to_compute
    }

    fn spill(&mut self, value: Value, phase: usize) {
        if !self.is_spilled(value) {
            self.plan.phases[phase].spills.push(value);
        }
    }

    fn is_spilled(&self, value: Value) -> bool {
        self.plan.phases.iter().any(|phase| phase.spills.contains(&value))
    }

    fn is_call_result(&self, value: Value) -> bool {
        self.func.def(value).is_some_and(|id| self.lanes.routine(self.func, id).is_some())
    }
}
