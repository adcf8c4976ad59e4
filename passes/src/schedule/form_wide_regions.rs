//! Puts vector loops in `loop.wide` regions, which run on the whole width of AVX2 or AVX-512, and
//! writes their maths out as arithmetic.
//!
//! ```text
//! loop.for %row = 0 to %n {
//!   loop.for %i = 0 to 64 {vector = true} { .. %y = core.exp %x .. }
//! }
//! ```
//! becomes
//! ```text
//! loop.wide {isa = "avx512"} {
//!   loop.for %row = 0 to %n {
//!     loop.for %i = 0 to 64 {vector = true} { .. loop.fma .. %y = loop.ldexp %p, %k .. }
//!   }
//! }
//! ```
//!
//! Entering a region is a call. So each takes in as much as it can: the loops around its vector
//! loops, and the ops between them. A remark says why a vector loop is left out.

use rustc_hash::FxHashSet;
use tenon_ir::ops::loops::WideIsa;
use tenon_ir::{Diagnostic, Func, Level, Op, OpId, Point, Region, Type};

use super::outlining::outline;
use crate::wide::{self, with_nested};
use crate::{Context, Pass};

const DEFAULT_MIN_WORK: i64 = 256;
/// The work of a loop of unknown length, and of a call for each lane.
const MUCH_WORK: i64 = i64::MAX;

pub(super) fn pass() -> Pass {
    let summary = "Gives vector loops the whole width of AVX2 or AVX-512";
    Pass::on_functions("form-wide-regions", summary, |func, context| {
        if let Some(isa) = wide::isa_of(&context.target()) {
            let body = func.body();
            let min_work = context.option("min-work")?;
            Former { func, context, isa, min_work }.visit(body);
        }
        Ok(())
    })
    .with_option(
        "min-work",
        DEFAULT_MIN_WORK,
        "Fewer operations on single lanes than this do not repay a call",
    )
    .at(Level::Loop..=Level::Loop)
    .with_target()
}

struct Former<'a, 'c> {
    func: &'a mut Func,
    context: &'a mut Context<'c>,
    isa: WideIsa,
    min_work: i64,
}

/// Ops that follow each other and may share a region, the last one first.
#[derive(Default)]
struct Run {
    ops: Vec<OpId>,
    /// Those and all that they hold.
    members: FxHashSet<OpId>,
    size: usize,
}

impl Former<'_, '_> {
    /// Goes backwards, so that it knows where a run ends when it meets the ops that the run reads.
    fn visit(&mut self, region: Region) {
        let mut run = Run::default();
        let ops: Vec<_> = self.func.ops(region).collect();
        for id in ops.into_iter().rev() {
            if stays_outside(self.func, id) {
                continue;
            }
            let size = wide::expanded_size(self.func, id);
            let is_small = size < WideIsa::MAX_OPS;
            let obstacle = wide::first_obstacle(self.func, id, self.isa);
            if obstacle.is_some() || !is_small {
                self.form(std::mem::take(&mut run));
                if !is_vector_loop(self.func, id) {
                    self.visit_regions_of(id);
                } else if let Some(obstacle) = obstacle {
                    self.decline(id, &obstacle);
                } else {
                    self.decline(id, &"its body is too long");
                }
                continue;
            }

            if run.size + size >= WideIsa::MAX_OPS || self.has_address_needed_after(id, &run) {
                self.form(std::mem::take(&mut run));
            }
            // A run ends with a vector loop. What follows that is as well done outside.
            if !run.ops.is_empty() || holds_vector_loop(self.func, id) {
                run.ops.push(id);
                run.members.extend(with_nested(self.func, id));
                run.size += size;
            }
        }
        self.form(run);
    }

    fn visit_regions_of(&mut self, id: OpId) {
        if !matches!(self.func.op(id), Op::Wide { .. }) {
            for region in self.func.regions(id).to_vec() {
                self.visit(region);
            }
        }
    }

    /// Whether an op gives a buffer that an op after the run reads. A region gives only scalars.
    fn has_address_needed_after(&self, id: OpId, run: &Run) -> bool {
        let func = &*self.func;
        let buffers = func.results(id).iter().filter(|&&result| !func.ty(result).is_scalar());
        buffers.flat_map(|&buffer| func.uses(buffer)).any(|used| !run.members.contains(&used.op))
    }

    fn form(&mut self, run: Run) {
        let mut ops = run.ops;
        // It starts with a vector loop too.
        while ops.pop_if(|&mut id| !holds_vector_loop(self.func, id)).is_some() {}
        ops.reverse();
        let Some(&first) = ops.first() else {
            return;
        };
        let members: Vec<_> = ops.iter().flat_map(|&id| with_nested(self.func, id)).collect();
        if total_work(self.func, ops.iter().copied()) < self.min_work {
            for id in members {
                if is_vector_loop(self.func, id) {
                    self.decline(id, &"it is too short to repay a call");
                }
            }
            return;
        }

        let last = ops[ops.len() - 1];
        let between = std::iter::successors(Some(first), |&id| self.func.next_op(id));
        let mut skipped: Vec<_> = between.take_while(|&id| id != last).collect();
        skipped.retain(|&id| stays_outside(self.func, id));
        for id in skipped {
            self.func.move_op(id, Point::Before(first));
        }
        outline(self.func, &ops, Op::Wide { isa: self.isa });
        self.context.count("regions-formed", 1);

        for id in members.into_iter().rev() {
            if wide::has_expansion(self.func, id) {
                wide::expand(self.func, id, self.isa);
                self.context.count("functions-expanded", 1);
            }
        }
    }

    fn decline(&mut self, vector_loop: OpId, reason: &dyn std::fmt::Display) {
        self.context.count("loops-declined", 1);
        if self.context.wants_remarks() {
            let message = format!("a loop keeps to 128 bits: {reason}");
            self.context.remark(Diagnostic::new(self.func.loc(vector_loop), message));
        }
    }
}

/// Whether an op needs nothing and costs no code, so that it can stand before any region.
fn stays_outside(func: &Func, id: OpId) -> bool {
    matches!(func.op(id), Op::Constant { .. } | Op::Slot { .. } | Op::Frame { .. })
}

fn is_vector_loop(func: &Func, id: OpId) -> bool {
    matches!(func.op(id), Op::For { vector: true, .. })
}

fn holds_vector_loop(func: &Func, id: OpId) -> bool {
    with_nested(func, id).into_iter().any(|id| is_vector_loop(func, id))
}

fn total_work(func: &Func, ops: impl Iterator<Item = OpId>) -> i64 {
    ops.map(|id| work(func, id)).fold(0, i64::saturating_add)
}

/// How many operations on single lanes of vectors an op comes to.
fn work(func: &Func, id: OpId) -> i64 {
    let nested = total_work(func, func.regions(id).iter().flat_map(|&region| func.ops(region)));
    let mut values = func.results(id).iter().chain(func.operands(id));
    let is_on_vectors = values.any(|&value| matches!(func.ty(value), Type::Vector(_)));
    match func.op(id) {
        Op::For { .. } => nested.saturating_mul(func.max_trip_count(id).unwrap_or(MUCH_WORK)),
        Op::Splat => 0,
        _ if !is_on_vectors => nested,
        _ if wide::has_expansion(func, id) => MUCH_WORK,
        _ => 1,
    }
}
