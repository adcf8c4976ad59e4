//! Finds the floats that a decision depends on.
//!
//! A fused multiply-add or a reciprocal moves a result by an ULP or so. That is harmless until the
//! result is compared, rounded or made an index: then it moves a coordinate across an edge, or
//! turns 3 into 2. Every float that reaches such an op, by any path, is *decisive*, and is computed
//! exactly as it is written.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use tenon_ir::ops::Control;
use tenon_ir::{Elementwise, Func, Op, OpId, Value};

use crate::legalize::SPECIALIZED;

/// Follows floats backwards through ops and through the edges of regions.
pub(super) struct FloatSources<'f> {
    func: &'f Func,
    /// What each result and argument may be, of the branches and loops that have been met so far.
    edges: FxHashMap<Value, SmallVec<[Value; 2]>>,
}

impl<'f> FloatSources<'f> {
    pub(super) fn new(func: &'f Func) -> Self {
        Self { func, edges: FxHashMap::default() }
    }

    /// The values that may hold floats and that `value` is directly made from.
    pub(super) fn behind(&mut self, value: Value) -> impl Iterator<Item = Value> {
        let func = self.func;
        let owner = func.def(value).or_else(|| func.parent_op(func.defining_region(value)));
        let sources = match owner {
            Some(id) if func.op(id).definition().control == Control::Flows => {
                self.edges_into(id, value)
            }
            Some(id) => func.operands(id),
            None => &[],
        };
        sources.iter().copied().filter(move |&source| may_hold_floats(func, source))
    }

    fn edges_into(&mut self, id: OpId, value: Value) -> &[Value] {
        if !self.edges.contains_key(&value) {
            for flow in self.func.flows(id).expect("values flow through the op") {
                let sources = flow.sources.iter().map(|&source| self.func.used(source));
                let sources: SmallVec<_> = sources.collect();
                self.edges.extend(flow.targets.iter().map(|&target| (target, sources.clone())));
            }
        }
        &self.edges[&value]
    }

    /// The values of the function that a decision depends on.
    pub(super) fn decisive_values(&mut self) -> FxHashSet<Value> {
        let func = self.func;
        let mut pending = Vec::new();
        for id in func.walk(func.body()) {
            if decides(func, id) {
                let operands = func.operands(id).iter();
                pending.extend(operands.filter(|&&operand| may_hold_floats(func, operand)));
            }
        }
        let mut decisive = FxHashSet::default();
        while let Some(value) = pending.pop() {
            if decisive.insert(value) {
                pending.extend(self.behind(value));
            }
        }
        decisive
    }
}

/// Whether a function is the body of a `core.dispatch`, which cannot see the code around it.
pub(super) fn is_dispatched(func: &Func) -> bool {
    func.attrs().contains_key(SPECIALIZED)
}

/// Whether the least change to a float operand may change the op's result by much more.
fn decides(func: &Func, id: OpId) -> bool {
    use Elementwise::{Ceil, Floor, Rem, Round};
    let operands = func.operands(id);
    match func.op(id) {
        // Comparing a value with itself only tests for NaN.
        Op::Map(function) if function.is_comparison() => operands[0] != operands[1],
        Op::Map(Floor | Ceil | Round | Rem) | Op::Bitcast { .. } => true,
        // Such as the positions that sort a tensor.
        Op::Library(_) => !may_hold_floats(func, func.results(id)[0]),
        Op::Cast { to } => {
            let narrows =
                func.ty(operands[0]).element().is_some_and(|from| to.bits() < from.bits());
            narrows || !to.is_float()
        }
        // What becomes of a value on the other side of a dispatch is unknown.
        Op::Dispatch { .. } => true,
        Op::Return => is_dispatched(func),
        _ => false,
    }
}

fn may_hold_floats(func: &Func, value: Value) -> bool {
    func.ty(value).element().is_none_or(|element| element.is_float())
}
