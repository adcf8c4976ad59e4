//! Loop-invariant code motion: what does not change between the iterations of a `core.while` runs
//! once, before it.
//!
//! No failure is added. An op that is speculatable moves freely, though out of a branch only if it
//! is a scalar. Any other op moves only if the loop would surely run it, which may take a [`guard`]
//! around the loop, and never past a check that stays, since it may rely on that. A view costs
//! nothing where it is, so it moves only for an op that reads it. A product that changes only by
//! walking a sequence is computed for all of its [`steps`] at once.

mod guard;
mod steps;

use rustc_hash::FxHashSet;
use tenon_ir::ops::Mapping;
use tenon_ir::{Func, Op, OpId, Point, Region, Type, Value};

use crate::{Context, Pass};

pub(crate) fn pass() -> Pass {
    Pass::on_functions("licm", "Moves what does not change out of loops", |func, context| {
        let is_bufferized = func.level().has_buffers();
        let loops: Vec<_> =
            func.walk(func.body()).into_iter().filter(|&id| *func.op(id) == Op::While).collect();
        // Inner loops come first, so that what leaves one may go on to leave the next.
        for id in loops.into_iter().rev() {
            let speculatable = Selector::new(func, id).speculatable();
            hoist(func, &speculatable, id, context);
            if !is_bufferized {
                hoist_certain(func, id, context);
                context.count("products-batched", steps::batch_products(func, id));
            }
        }
        Ok(())
    })
}

/// Hoists the ops that the loop is sure to run: those of its condition and, if it runs at all,
/// those of its body.
fn hoist_certain(func: &mut Func, id: OpId, context: &mut Context<'_>) {
    let condition = func.regions(id)[0];
    let body = func.regions(id)[1];
    let ops = Selector::new(func, id).certain(condition);
    hoist(func, &ops, id, context);

    let ops = Selector::new(func, id).certain(body);
    if !guard::surely_runs(func, id) {
        if !ops.iter().any(|&op| is_costly(func, op)) || !guard::wrap(func, id) {
            return;
        }
        context.count("loops-guarded", 1);
    }
    hoist(func, &ops, id, context);
}

fn hoist(func: &mut Func, ops: &[OpId], out_of: OpId, context: &mut Context<'_>) {
    ops.iter().for_each(|&op| func.move_op(op, Point::Before(out_of)));
    context.count("ops-hoisted", ops.len());
}

/// Gathers ops that may leave a loop, each after those that it reads.
struct Selector<'a> {
    func: &'a Func,
    regions: &'a [Region],
    chosen: Vec<OpId>,
    invariant: FxHashSet<Value>,
}

impl<'a> Selector<'a> {
    fn new(func: &'a Func, id: OpId) -> Self {
        Self {
            func,
            regions: func.regions(id),
            chosen: Vec::new(),
            invariant: FxHashSet::default(),
        }
    }

    fn speculatable(mut self) -> Vec<OpId> {
        let func = self.func;
        for id in self.regions.iter().flat_map(|&region| func.ops(region)) {
            if func.is_speculatable(id) {
                self.choose_if_invariant(id);
            } else if matches!(func.op(id), Op::If | Op::Switch) {
                for nested in func.regions(id).iter().flat_map(|&region| func.walk(region)) {
                    if func.is_speculatable(nested) && is_cheap(func, nested) {
                        self.choose_if_invariant(nested);
                    }
                }
            }
        }
        self.worthwhile()
    }

    /// The invariant ops of a region, up to the first effect that stays.
    fn certain(mut self, region: Region) -> Vec<OpId> {
        let func = self.func;
        for id in func.ops(region).filter(|&id| !func.op(id).is_terminator()) {
            // A list that was made outside would be shared, and so be copied by the first write of
            // each iteration.
            let makes_a_list =
                func.results(id).iter().any(|&result| matches!(func.ty(result), Type::List(_)));
            let leaves = func.is_repeatable(id) && !makes_a_list && self.choose_if_invariant(id);
            if !leaves && func.has_effects(id) {
                break;
            }
        }
        self.worthwhile()
    }

    fn choose_if_invariant(&mut self, id: OpId) -> bool {
        let is_outside =
            |value| !self.regions.iter().any(|&region| self.func.is_defined_within(region, value));
        let is_invariant = self
            .func
            .inputs(id)
            .into_iter()
            .all(|input| self.invariant.contains(&input) || is_outside(input));
        if is_invariant {
            self.chosen.push(id);
            self.invariant.extend(self.func.results(id));
        }
        is_invariant
    }

    /// The chosen ops, less the views that no other of them needs.
    fn worthwhile(self) -> Vec<OpId> {
        let func = self.func;
        let mut read = FxHashSet::default();
        let mut moving = Vec::new();
        for id in self.chosen.into_iter().rev() {
            if !is_view(func, id) || func.results(id).iter().any(|result| read.contains(result)) {
                read.extend(func.inputs(id));
                moving.push(id);
            }
        }
        moving.reverse();
        moving
    }
}

fn is_view(func: &Func, id: OpId) -> bool {
    let mapping = func.op(id).definition().mapping;
    matches!(mapping, Mapping::View | Mapping::Generated) && !is_cheap(func, id)
}

fn is_cheap(func: &Func, id: OpId) -> bool {
    let are_scalars = |values: &[Value]| values.iter().all(|&value| func.ty(value).is_scalar());
    match func.op(id) {
        Op::Constant { .. } => true,
        Op::Reduce { .. } | Op::If | Op::Switch | Op::While => false,
        _ => are_scalars(func.results(id)),
    }
}

/// Whether running it only once pays for a guard.
fn is_costly(func: &Func, id: OpId) -> bool {
    !is_cheap(func, id) && !is_view(func, id)
}
