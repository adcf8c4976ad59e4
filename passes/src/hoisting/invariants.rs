//! Which ops may leave a loop.
//!
//! An op is *invariant* if all that it reads comes from outside the loop, or from ops that leave
//! with it. Some invariant ops stay even so:
//!
//! - a view costs nothing where it is, so it moves only for an op that reads it;
//! - once tensors are buffers, a result that holds a reference is released in each iteration;
//! - a vector has lanes only inside its loop.

use std::cell::OnceCell;

use rustc_hash::FxHashSet;
use tenon_ir::ops::{Effects, Mapping};
use tenon_ir::{Func, Op, OpId, Region, Type, Value};

use crate::ownership::owning_results;

/// The region that a `core.while` or a `loop.for` repeats.
pub(crate) fn body_of(func: &Func, id: OpId) -> Region {
    *func.regions(id).last().expect("a loop has a body")
}

/// The invariant ops of a loop that may run even where the loop would not have run them.
pub(super) fn speculatable_invariants(func: &Func, loop_op: OpId) -> Vec<OpId> {
    let mut invariants = Invariants::new(func, loop_op);
    for id in func.regions(loop_op).iter().flat_map(|&region| func.ops(region)) {
        if matches!(func.op(id), Op::If | Op::Switch) {
            // An arm may never run, so only what is cheap leaves it.
            for nested in func.regions(id).iter().flat_map(|&arm| func.walk(arm)) {
                if invariants.may_speculate(nested) && is_cheap(func, nested) {
                    invariants.add(nested);
                }
            }
        } else if invariants.may_speculate(id) {
            invariants.add(id);
        }
    }
    invariants.finish()
}

/// The invariant ops that run whenever this region of a loop does. They may leave the loop if the
/// region surely runs.
pub(crate) fn unconditional_invariants(func: &Func, loop_op: OpId, region: Region) -> Vec<OpId> {
    let mut invariants = Invariants::new(func, loop_op);
    for id in func.ops(region).filter(|&id| !func.op(id).is_terminator()) {
        if invariants.may_run_once(id) {
            invariants.add(id);
        } else if is_barrier(func, id) {
            break;
        }
    }
    invariants.finish()
}

/// The ops that are to leave one loop, each after those that it reads.
struct Invariants<'f> {
    func: &'f Func,
    loop_op: OpId,
    ops: Vec<OpId>,
    results: FxHashSet<Value>,
    /// The buffers that the loop stores to; `None` if it may write others too.
    written: OnceCell<Option<FxHashSet<Value>>>,
}

impl<'f> Invariants<'f> {
    fn new(func: &'f Func, loop_op: OpId) -> Self {
        Self {
            func,
            loop_op,
            ops: Vec::new(),
            results: FxHashSet::default(),
            written: OnceCell::new(),
        }
    }

    fn add(&mut self, id: OpId) {
        self.ops.push(id);
        self.results.extend(self.func.results(id));
    }

    /// The ops, less the views that no other of them needs.
    fn finish(self) -> Vec<OpId> {
        let func = self.func;
        let mut read = FxHashSet::default();
        let mut moving = Vec::new();
        for id in self.ops.into_iter().rev() {
            if !is_view(func, id) || func.results(id).iter().any(|result| read.contains(result)) {
                read.extend(func.inputs(id));
                moving.push(id);
            }
        }
        moving.reverse();
        moving
    }

    fn may_speculate(&self, id: OpId) -> bool {
        self.func.regions(id).is_empty()
            && self.reads_only_invariants(id, id)
            && self.func.is_speculatable(id)
            && !is_tied_to_its_iteration(self.func, id)
    }

    /// Whether running an op once gives what every iteration would get.
    fn may_run_once(&self, id: OpId) -> bool {
        self.reads_only_invariants(id, id)
            && self.is_repeatable_here(id)
            && !is_tied_to_its_iteration(self.func, id)
            && !makes_a_list(self.func, id)
    }

    /// Whether `id`, which is `candidate` or lies in it, reads nothing that the loop changes.
    fn reads_only_invariants(&self, candidate: OpId, id: OpId) -> bool {
        let func = self.func;
        let operands_are_invariant = func.operands(id).iter().all(|&operand| {
            !is_defined_inside(func, self.loop_op, operand)
                || self.results.contains(&operand)
                || is_defined_inside(func, candidate, operand)
        });
        operands_are_invariant
            && children(func, id).all(|child| self.reads_only_invariants(candidate, child))
    }

    /// As [`Func::is_repeatable`], given that memory changes only as this loop changes it.
    fn is_repeatable_here(&self, id: OpId) -> bool {
        let func = self.func;
        if *func.op(id) == Op::Load {
            let buffer = func.underlying(func.operands(id)[0]);
            let written = self.written.get_or_init(|| written_buffers(func, self.loop_op));
            return written.as_ref().is_some_and(|written| !written.contains(&buffer));
        }
        if matches!(func.op(id), Op::For { .. }) {
            return children(func, id).all(|child| self.is_repeatable_here(child));
        }
        func.is_repeatable(id)
    }
}

/// The buffers that a `loop.for` stores to, if nothing else in it writes memory.
///
/// What a kernel writes is a fresh or unique buffer, so no other value refers to its memory. That
/// does not hold across the iterations of a `core.while`, which passes buffers on.
fn written_buffers(func: &Func, loop_op: OpId) -> Option<FxHashSet<Value>> {
    if *func.op(loop_op) == Op::While {
        return None;
    }
    let mut written = FxHashSet::default();
    for id in func.walk(body_of(func, loop_op)) {
        let effects = func.op(id).definition().effects;
        if *func.op(id) == Op::Store {
            written.insert(func.underlying(func.operands(id)[1]));
        } else if matches!(effects, Effects::FillsDestinations(_) | Effects::Arbitrary) {
            return None;
        }
    }
    Some(written)
}

/// Whether the ops after this one may rely on its having run, as on a check. A store is no barrier:
/// only a load can tell that it ran, and a load from the same buffer is not invariant.
fn is_barrier(func: &Func, id: OpId) -> bool {
    if matches!(func.op(id), Op::For { .. } | Op::If) {
        return children(func, id).any(|child| is_barrier(func, child));
    }
    *func.op(id) != Op::Store && func.has_effects(id)
}

fn is_tied_to_its_iteration(func: &Func, id: OpId) -> bool {
    let holds_a_reference = func.level().has_buffers() && owning_results(func, id).next().is_some();
    let mut results = func.results(id).iter();
    holds_a_reference || results.any(|&result| matches!(func.ty(result), Type::Vector(_)))
}

/// A list that was made outside would be shared, and so be copied by the first write of each
/// iteration.
fn makes_a_list(func: &Func, id: OpId) -> bool {
    func.results(id).iter().any(|&result| matches!(func.ty(result), Type::List(_)))
}

/// Whether an op gives a tensor that its readers compute from their indices, and nobody stores.
pub(crate) fn is_view(func: &Func, id: OpId) -> bool {
    let mapping = func.op(id).definition().mapping;
    matches!(mapping, Mapping::View | Mapping::Generated) && !is_cheap(func, id)
}

/// Whether an op is a constant, or takes only a few instructions.
pub(crate) fn is_cheap(func: &Func, id: OpId) -> bool {
    if matches!(func.op(id), Op::Constant { .. }) {
        return true;
    }
    let iterates = matches!(func.op(id), Op::Reduce { .. }) || !func.regions(id).is_empty();
    !iterates && func.results(id).iter().all(|&result| func.ty(result).is_scalar())
}

fn is_defined_inside(func: &Func, id: OpId, value: Value) -> bool {
    func.regions(id).iter().any(|&region| func.is_defined_within(region, value))
}

fn children(func: &Func, id: OpId) -> impl Iterator<Item = OpId> {
    func.regions(id).iter().flat_map(|&region| func.ops(region))
}
