//! Removes the ops, branch results and loop-carried values that no effect and no result depends on.
//!
//! Everything starts out dead, and becomes live only once something live reads it. So a value that
//! a loop carries only to compute its own next version goes too.

use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;
use tenon_ir::{Flow, Func, Op, OpId, Region, Value};

/// Removes what is unused and has no effect, and returns how many ops it erased. Source ops and
/// calls count as having effects.
pub fn remove_dead_code(func: &mut Func) -> usize {
    remove_dead_code_among(func, &|_| false)
}

/// As [`remove_dead_code`], where `is_harmless` names further ops that are known to have no effect.
pub(crate) fn remove_dead_code_among(func: &mut Func, is_harmless: &dyn Fn(OpId) -> bool) -> usize {
    let Liveness { ops: live_ops, values: live_values, .. } = Liveness::of(func, is_harmless);
    let mut dead = Vec::new();
    for id in func.walk(func.body()) {
        if !live_ops.contains(id) {
            dead.push(id);
        } else if let Some(flows) = func.flows(id) {
            let is_live = |position: usize| live_values.contains(flows[position].targets[0]);
            if !(0..flows.len()).all(is_live) {
                func.retain_flows(id, is_live);
            }
        }
    }
    // Backwards, so that an op goes before the op that holds it.
    for &id in dead.iter().rev() {
        func.erase(id);
    }
    dead.len()
}

struct Liveness<'f> {
    func: &'f Func,
    is_harmless: &'f dyn Fn(OpId) -> bool,
    ops: EntitySet<OpId>,
    values: EntitySet<Value>,
    /// The flow that each result or argument of a live control-flow op belongs to.
    flows: FxHashMap<Value, Flow>,
    /// Values that are live, but whose definitions may not be yet.
    worklist: Vec<Value>,
}

/// Which operands of a region's terminator are needed.
#[derive(Clone, Copy, PartialEq)]
enum Yielded {
    All,
    /// Each is needed only if the flow that it supplies is.
    ByFlow,
}

impl<'f> Liveness<'f> {
    fn of(func: &'f Func, is_harmless: &'f dyn Fn(OpId) -> bool) -> Self {
        let mut live = Self {
            func,
            is_harmless,
            ops: EntitySet::with_capacity(func.ops_created()),
            values: EntitySet::new(),
            flows: FxHashMap::default(),
            worklist: Vec::new(),
        };
        live.keep_region(func.body(), Yielded::All);
        while let Some(value) = live.worklist.pop() {
            live.keep_value(value);
        }
        live
    }

    fn keep_value(&mut self, value: Value) {
        if !self.values.insert(value) {
            return;
        }
        if let Some(id) = self.func.def(value) {
            self.keep_op(id);
        }
        // The values of one flow live and die together.
        if let Some(flow) = self.flows.get(&value) {
            self.worklist.extend(flow.sources.iter().map(|&source| self.func.used(source)));
            self.worklist.extend(&flow.targets);
        }
    }

    fn keep_op(&mut self, id: OpId) {
        if !self.ops.insert(id) {
            return;
        }
        let func = self.func;
        // A loop's operands are the starts of its flows.
        let is_loop = matches!(func.op(id), Op::While);
        if !is_loop {
            self.worklist.extend(func.operands(id));
        }

        let flows = func.flows(id);
        for (position, &region) in func.regions(id).iter().enumerate() {
            let is_condition = is_loop && position == 0;
            let supplies_flows = flows.is_some() && !is_condition;
            self.keep_region(region, if supplies_flows { Yielded::ByFlow } else { Yielded::All });
        }
        for flow in flows.into_iter().flatten() {
            for &target in &flow.targets {
                self.flows.insert(target, flow.clone());
            }
        }
    }

    /// Keeps the effects and the terminator of a region that runs.
    fn keep_region(&mut self, region: Region, yielded: Yielded) {
        let func = self.func;
        for id in func.ops(region) {
            if func.has_effects(id) && !(self.is_harmless)(id) {
                self.keep_op(id);
            } else if func.op(id).is_terminator() {
                match yielded {
                    Yielded::All => self.keep_op(id),
                    Yielded::ByFlow => {
                        self.ops.insert(id);
                    }
                }
            }
        }
    }
}
