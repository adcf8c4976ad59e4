//! Gives a serial reduction of floats several partial results, so that each addition need not wait
//! for the one before.
//!
//! ```text
//! %sum = loop.for %i = 0 to 64 {combine = ["add"]} : tensor<f32> { .. }
//! ```
//! becomes
//! ```text
//! %sum = loop.for %i = 0 to 64 {combine = ["add"], schedule = {interleave = [4]}} .. { .. }
//! ```
//!
//! Inside a vector loop there is a count for each stage, since a wide stage has independent
//! registers already.

use tenon_ir::{ElementType, Func, Level, Numerics};
use tenon_runtime::target::Target;

use super::cost::{self, ACCUMULATOR_REGISTERS, BodyCost, Registers};
use super::loops::Loop;
use crate::Pass;

/// The interleave counts to try, best first.
const COUNTS: [usize; 2] = [4, 2];
/// Fewer steps than this do not repay combining the partial results.
const MIN_STEPS: i64 = 4;

pub(super) fn pass() -> Pass {
    let summary = "Keeps several partial results in a serial reduction of floats";
    Pass::on_functions("interleave-reductions", summary, |func, context| {
        let interleaved = interleave(func, &context.target(), context.numerics());
        context.count("loops-interleaved", interleaved);
        Ok(())
    })
    .at(Level::Loop..=Level::Loop)
    .with_target()
}

fn interleave(func: &mut Func, target: &Target, numerics: Numerics) -> usize {
    let mut interleaved = 0;
    for candidate in Loop::all(func) {
        if candidate.is_vector || !reduces_floats(func, candidate) || !candidate.is_innermost(func)
        {
            continue;
        }
        // The order of a sum would follow the stage that its lane falls in, and that depends on
        // where the threads' ranges end.
        if numerics == Numerics::Strict && candidate.vector_loop(func).is_some() {
            continue;
        }
        let Some(trips) = candidate.trip_count(func) else {
            continue;
        };
        let counts = counts_by_stage(func, candidate, trips, target);
        if counts.iter().any(|&count| count > 1) {
            candidate.edit_schedule(func, |schedule| schedule.interleave = counts);
            interleaved += 1;
        }
    }
    interleaved
}

/// Integers are combined in one cycle, so nothing waits for them.
fn reduces_floats(func: &Func, candidate: Loop) -> bool {
    let results = func.results(candidate.id);
    let is_float = |&result| func.ty(result).element().is_some_and(ElementType::is_float);
    !results.is_empty() && results.iter().all(is_float)
}

fn counts_by_stage(func: &Func, reduction: Loop, trips: i64, target: &Target) -> Box<[usize]> {
    let file = Registers::of(func, reduction, target);
    let cost = BodyCost::of(func, reduction.body, file);
    let accumulator_bytes = cost::accumulator_bytes(func, reduction.body, file);
    let mut counts = Vec::new();
    for &lanes in reduction.stages(func) {
        let registers = (lanes * accumulator_bytes).div_ceil(file.bytes);
        let best = COUNTS.into_iter().find(|&count| {
            let fits_registers = count * registers <= ACCUMULATOR_REGISTERS;
            // The body is copied for the loop, and again for the indices that are left over.
            let is_affordable = 2 * count <= cost.affordable_copies(lanes);
            fits_registers && is_affordable && trips >= MIN_STEPS * count as i64
        });
        counts.push(best.unwrap_or(1));
    }
    counts.into()
}
