//! Finds the floats that a decision depends on.
//!
//! A fused multiply-add or a reciprocal moves a result by an ULP or so. That is harmless until the
//! result is compared, rounded or made an index: then it moves a coordinate across an edge, or
//! turns 3 into 2. Every float that reaches such an op, by any path, is *decisive*, and is computed
//! exactly as it is written.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use tenon_ir::{Elementwise, Func, Op, OpId, Value};

use crate::legalize::SPECIALIZED;

/// Follows floats backwards through ops and through the edges of regions.
pub(super) struct FloatSources<'f> {
    func: &'f Func,
    /// What each result and argument of a branch or a loop may be.
    edges: FxHashMap<Value, SmallVec<[Value; 2]>>,
}

impl<'f> FloatSources<'f> {
    pub(super) fn of(func: &'f Func, order: &[OpId]) -> Self {
        let mut edges = FxHashMap::default();
        for flow in order.iter().filter_map(|&id| func.flows(id)).flatten() {
            for &target in &flow.targets {
                edges
                    .insert(target, flow.sources.iter().map(|&source| func.used(source)).collect());
            }
        }
        Self { func, edges }
    }

    /// The values that may hold floats and that `value` is directly made from.
    pub(super) fn behind(&self, value: Value) -> impl Iterator<Item = Value> {
        let sources = match (self.edges.get(&value), self.func.producer(value)) {
            (Some(sources), _) => &sources[..],
            (None, Some((_, operands))) => operands,
            (None, None) => &[],
        };
        sources.iter().copied().filter(|&source| may_hold_floats(self.func, source))
    }
}

/// The values of a function, whose ops `order` lists, that a decision depends on.
pub(super) fn decisive_values(func: &Func, order: &[OpId]) -> FxHashSet<Value> {
    let mut pending = Vec::new();
    for &id in order.iter().filter(|&&id| decides(func, id)) {
        pending.extend(func.operands(id).iter().filter(|&&operand| may_hold_floats(func, operand)));
    }
    let sources = FloatSources::of(func, order);
    let mut decisive = FxHashSet::default();
    while let Some(value) = pending.pop() {
        if decisive.insert(value) {
            pending.extend(sources.behind(value));
        }
    }
    decisive
}

/// Whether a function is the body of a `core.dispatch`, which cannot see the code around it.
pub(super) fn is_dispatched(func: &Func) -> bool {
    func.attrs().contains_key(SPECIALIZED)
}

/// Whether the least change to a float operand may change the op's result by much more.
fn decides(func: &Func, id: OpId) -> bool {
    let operands = func.operands(id);
    match func.op(id) {
        // Comparing a value with itself only tests for NaN.
        Op::Map(function) if function.is_comparison() => operands[0] != operands[1],
        Op::Map(Elementwise::Floor | Elementwise::Ceil | Elementwise::Round | Elementwise::Rem) => {
            true
        }
        Op::Cast { to } => {
            !to.is_float()
                || func.ty(operands[0]).element().is_some_and(|from| to.bits() < from.bits())
        }
        Op::Bitcast { .. } => true,
        // Such as the positions that sort a tensor.
        Op::Library(_) => !may_hold_floats(func, func.results(id)[0]),
        // What becomes of a value on the other side of a dispatch is unknown.
        Op::Dispatch { .. } => true,
        Op::Return => is_dispatched(func),
        _ => false,
    }
}

fn may_hold_floats(func: &Func, value: Value) -> bool {
    func.ty(value).element().is_none_or(|element| element.is_float())
}
