//! `alternate-sweeps`: has a kernel in a loop read its weights forwards and backwards in turn.
//!
//! ```mlir
//! core.while .. {                            core.while .., %false { .. (.., %is_odd)
//!   kernel.fused 3, 64 (%i, %j) {              kernel.fused 3, 64 (%step, %j) {
//!                                       =>       %i = core.select %is_odd, (2 - %step), %step
//!     .. reads %weights at %i ..                 .. reads %weights at %i ..
//!   }                                          }
//!   core.yield ..                              core.yield .., (not %is_odd)
//! }                                          }
//! ```
//!
//! A cache evicts what was read longest ago. So of weights that overflow it, a sweep in the same
//! direction finds none, and one that turns round finds all that it holds. The points of a kernel
//! are independent, so the results keep their bits.

use tenon_ir::{Diagnostic, ElementType, Func, Level, Op, OpId, Type, Value};

use super::kernels::outermost_kernels;
use crate::fuse::recurrent_products::{MAX_BYTES, MIN_BYTES};
use crate::in_place::{build_before, carry, feed_carried, with_builder};
use crate::{Context, Pass};

/// The processor prefetches well only forwards. So the steps of a sweep must be long enough for this
/// many to fill the cache.
const MAX_STEPS_IN_CACHE: i64 = 32;

pub(super) fn pass() -> Pass {
    let summary = "Has a kernel in a loop read its weights in both directions in turn";
    Pass::on_functions("alternate-sweeps", summary, run)
        .at(Level::Buffer..=Level::Buffer)
        .with_option(
            "min-bytes",
            MIN_BYTES,
            "No more weights than this stay in the cache in any order",
        )
}

fn run(func: &mut Func, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let min_bytes = context.option("min-bytes")?;
    let kernels = outermost_kernels(func);
    let sweeps: Vec<_> =
        kernels.into_iter().filter_map(|id| Sweep::of(func, id, min_bytes)).collect();
    context.count("sweeps-alternated", sweeps.len());
    for sweep in sweeps {
        sweep.alternate(func)?;
    }
    Ok(())
}

/// A kernel in the body of a loop, whose first axis runs through a constant that overflows the
/// first-level cache.
struct Sweep {
    kernel: OpId,
    while_loop: OpId,
    index: Value,
    steps: i64,
}

impl Sweep {
    fn of(func: &Func, kernel: OpId, min_bytes: i64) -> Option<Self> {
        let Op::Fused { rank: 1.., ordered: false, .. } = func.op(kernel) else {
            return None;
        };
        let body = func.parent_region(kernel);
        let while_loop = func.parent_op(body).filter(|&id| *func.op(id) == Op::While)?;
        if func.regions(while_loop)[1] != body || func.yielded(body).is_none() {
            return None;
        }
        let steps = func.constant_int(func.operands(kernel)[0])?;
        let index = func.args(func.regions(kernel)[0])[0];

        let sweeps_weights = |read: OpId| {
            let (Op::Read, &[memory, first, ..]) = (func.op(read), func.operands(read)) else {
                return false;
            };
            func.constant(memory).is_some_and(|weights| {
                let bytes = weights.ty().static_bytes().unwrap_or(i64::MAX);
                let overflows = min_bytes < bytes && bytes <= MAX_BYTES;
                let has_long_steps = steps > 0 && bytes / steps >= min_bytes / MAX_STEPS_IN_CACHE;
                first == index && weights.shape()[0] == steps && overflows && has_long_steps
            })
        };
        let is_sweep = func.uses(index).iter().any(|used| sweeps_weights(used.op));
        is_sweep.then_some(Self { kernel, while_loop, index, steps })
    }

    fn alternate(&self, func: &mut Func) -> Result<(), Diagnostic> {
        // Another core would have to fetch its share of the weights, and takes longer to wake.
        let rank = func.operands(self.kernel).len();
        func.set_op(self.kernel, Op::Fused { rank, ordered: false, parallel: None });

        let is_odd = carry_parity(func, self.while_loop)?;
        let uses = func.uses(self.index).to_vec();
        let region = func.regions(self.kernel)[0];
        let first = func.ops(region).next().expect("a region ends in a terminator");
        let index = with_builder(func, |b| {
            build_before(b, first, || {
                let step = b.val(self.index);
                Ok(b.val(is_odd).select(b.index(self.steps - 1) - step, step).value())
            })
        })?;
        for used in uses {
            func.set_operand(used.op, used.operand, index);
        }
        Ok(())
    }
}

/// Adds a flag to what a loop carries, which is true in every other iteration.
fn carry_parity(func: &mut Func, while_loop: OpId) -> Result<Value, Diagnostic> {
    let body = func.regions(while_loop)[1];
    let terminator = func.last_op(body).expect("a region ends in a terminator");
    let is_odd = carry(func, while_loop, Type::scalar(ElementType::Bool));
    with_builder(func, |b| {
        build_before(b, terminator, || {
            let initial = b.boolean(false);
            let next = !b.val(is_odd);
            feed_carried(&mut b.func_mut(), while_loop, initial.value(), next.value());
            Ok(())
        })
    })?;
    Ok(is_odd)
}
