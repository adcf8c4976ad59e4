//! Removes ops, branch results and loop-carried values that no effect and no result depends on.

use rustc_hash::{FxHashMap, FxHashSet};
use tenon_ir::{Flow, Func, Op, OpId, Region, Value};

/// Returns how many ops it erased.
pub fn remove_dead_code(func: &mut Func) -> usize {
    let order = func.walk(func.body());
    let Liveness { ops, values, .. } = Liveness::of(func);
    for &id in order.iter().filter(|id| ops.contains(id)) {
        if let Some(flows) = func
            .flows(id)
            .filter(|flows| flows.iter().any(|flow| !values.contains(&flow.targets[0])))
        {
            func.retain_flows(id, |position| values.contains(&flows[position].targets[0]));
        }
    }
    let dead: Vec<_> = order.into_iter().rev().filter(|id| !ops.contains(id)).collect();
    dead.iter().for_each(|&id| func.erase(id));
    dead.len()
}

struct Liveness<'f> {
    func: &'f Func,
    ops: FxHashSet<OpId>,
    values: FxHashSet<Value>,
    /// The flow that each result or argument of a live control-flow op belongs to.
    flows: FxHashMap<Value, Flow>,
    pending: Vec<Value>,
}

impl<'f> Liveness<'f> {
    fn of(func: &'f Func) -> Self {
        let mut live = Self {
            func,
            ops: FxHashSet::default(),
            values: FxHashSet::default(),
            flows: FxHashMap::default(),
            pending: Vec::new(),
        };
        live.enter(func.body(), true);
        while let Some(value) = live.pending.pop() {
            if !live.values.insert(value) {
                continue;
            }
            if let Some(id) = func.def(value) {
                live.keep(id);
            }
            if let Some(flow) = live.flows.get(&value) {
                live.pending.extend(
                    flow.sources
                        .iter()
                        .map(|&source| func.used(source))
                        .chain(flow.targets.iter().copied()),
                );
            }
        }
        live
    }

    /// Keeps the effects and the terminator of a region that runs.
    fn enter(&mut self, region: Region, needs_all_yielded: bool) {
        let func = self.func;
        for id in func.ops(region) {
            if func.has_effects(id) || needs_all_yielded && func.op(id).is_terminator() {
                self.keep(id);
            } else if func.op(id).is_terminator() {
                self.ops.insert(id);
            }
        }
    }

    fn keep(&mut self, id: OpId) {
        if !self.ops.insert(id) {
            return;
        }
        let func = self.func;
        let flows = self.func.flows(id);
        let is_loop = *func.op(id) == Op::While;
        if !is_loop {
            self.pending.extend(func.operands(id));
        }
        for (position, &region) in func.regions(id).iter().enumerate() {
            self.enter(region, flows.is_none() || is_loop && position == 0);
        }
        for flow in flows.into_iter().flatten() {
            self.flows.extend(flow.targets.iter().map(|&target| (target, flow.clone())));
        }
    }
}
