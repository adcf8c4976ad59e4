//! Whether a loop runs its body at least once.

use rustc_hash::FxHashMap;
use tenon_ir::{Dense, Func, Number, Op, OpId, Value};

/// A longer condition is neither evaluated nor copied.
const MAX_CONDITION_OPS: usize = 64;

/// Whether a `core.while` or a `loop.for` is known to run its body.
pub(crate) fn surely_iterates(func: &Func, id: OpId) -> bool {
    if *func.op(id) == Op::While {
        SimpleCondition::of(func, id).is_some_and(|condition| condition.holds_at_first(func, id))
    } else {
        func.trip_count(id) > Some(0) || covers_a_parallel_range(func, id)
    }
}

/// Whether a `loop.for` runs over the range that a `loop.parallel` gives it, which is never empty.
fn covers_a_parallel_range(func: &Func, id: OpId) -> bool {
    let region = func.parent_region(id);
    let is_parallel = func.parent_op(region).is_some_and(|holder| *func.op(holder) == Op::Parallel);
    is_parallel && func.args(region) == func.loop_bounds(id)
}

/// The condition of a `core.while` that is short and flat, and may be computed twice.
pub(crate) struct SimpleCondition {
    /// Its ops, but for the terminator.
    pub ops: Vec<OpId>,
    /// The boolean that it yields.
    pub result: Value,
}

impl SimpleCondition {
    pub fn of(func: &Func, while_loop: OpId) -> Option<Self> {
        let region = func.regions(while_loop)[0];
        let result = *func.yielded(region)?.first()?;
        let ops: Vec<_> = func.ops(region).filter(|&op| !func.op(op).is_terminator()).collect();
        let is_simple = ops.len() <= MAX_CONDITION_OPS
            && ops.iter().all(|&op| func.regions(op).is_empty() && func.is_repeatable(op));
        is_simple.then_some(Self { ops, result })
    }

    /// Whether it holds for the loop's initial values, as far as scalar constants show.
    fn holds_at_first(&self, func: &Func, while_loop: OpId) -> bool {
        let mut known = KnownScalars { func, computed: FxHashMap::default() };
        let args = func.args(func.regions(while_loop)[0]);
        for (&arg, &initial) in args.iter().zip(func.operands(while_loop)) {
            if let Some(scalar) = known.get(initial) {
                known.computed.insert(arg, scalar);
            }
        }
        for &op in &self.ops {
            // The body may rely on a check here, which nothing may therefore pass.
            if func.has_effects(op) {
                return false;
            }
            if let Some(results) = known.evaluate(op) {
                known.computed.extend(func.results(op).iter().copied().zip(results));
            }
        }
        known.get(self.result).is_some_and(|holds| holds.get(0) == Number::Int(1))
    }
}

/// The scalars whose values are known the first time that a condition runs.
struct KnownScalars<'f> {
    func: &'f Func,
    computed: FxHashMap<Value, Dense>,
}

impl KnownScalars<'_> {
    fn get(&self, value: Value) -> Option<Dense> {
        let constant = self.func.constant(value).filter(|dense| dense.shape().is_empty());
        constant.or(self.computed.get(&value)).cloned()
    }

    fn evaluate(&self, id: OpId) -> Option<Vec<Dense>> {
        let op = self.func.op(id);
        if !op.is_elementwise() {
            return None;
        }
        let operands = self.func.operands(id).iter().map(|&operand| self.get(operand));
        let operands: Vec<_> = operands.collect::<Option<_>>()?;
        tenon_interp::evaluate(op, &operands).ok()
    }
}
