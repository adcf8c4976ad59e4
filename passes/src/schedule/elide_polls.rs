//! Marks the loops that need not poll for the deadline and the cancellation of their run.
//!
//! ```text
//! loop.for %row = 0 to %rows {
//!   loop.for %column = 0 to 256 { .. }
//! }
//! ```
//! becomes
//! ```text
//! loop.for %row = 0 to %rows {
//!   loop.for %column = 0 to 256 {schedule = {no_poll = true}} { .. }
//! }
//! ```
//!
//! A loop polls unless it is marked, so leaving this pass out costs speed and never safety. A
//! `core.while` always polls.

use tenon_ir::ops::Control;
use tenon_ir::{Func, Level, Op, Region};

use super::loops::Loop;
use crate::Pass;

/// The most times that the innermost bodies of a nest may run between two polls.
const MAX_UNPOLLED_ITERATIONS: i64 = 1 << 16;

pub(super) fn pass() -> Pass {
    let summary = "Marks the loops that need not look at the deadline of their run";
    Pass::on_functions("elide-polls", summary, |func, context| {
        let mut elided = 0;
        for candidate in Loop::all(func) {
            if !needs_polls(func, candidate) {
                candidate.edit_schedule(func, |schedule| schedule.no_poll = true);
                elided += 1;
            }
        }
        context.count("polls-elided", elided);
        Ok(())
    })
    .at(Level::Loop..=Level::Loop)
}

fn needs_polls(func: &Func, candidate: Loop) -> bool {
    // An innermost loop passes once over memory that the run has paid for. Where it could be longer
    // than any buffer, lowering has cut it into blocks.
    if candidate.is_innermost(func) {
        return false;
    }
    // The runtime polls between the ranges that it hands to an outlined region.
    let holder = func.parent_op(func.parent_region(candidate.id));
    if holder.is_some_and(|id| func.op(id).definition().control == Control::Outlined) {
        return false;
    }
    let Some(trips) = candidate.trip_count(func) else {
        return true;
    };
    most_iterations(func, candidate.body)
        .is_none_or(|inner| trips.saturating_mul(inner) > MAX_UNPOLLED_ITERATIONS)
}

/// A bound on how often the innermost bodies in a region run when it runs once.
fn most_iterations(func: &Func, region: Region) -> Option<i64> {
    let mut total: i64 = 0;
    for id in func.ops(region) {
        for &inner in func.regions(id) {
            let entries = match func.op(id) {
                Op::For { .. } => func.max_trip_count(id)?,
                Op::If | Op::Switch | Op::Chunk | Op::Wide { .. } => 1,
                // Of any other op, nobody knows how often it enters its regions.
                _ => return None,
            };
            total = total.saturating_add(entries.saturating_mul(most_iterations(func, inner)?));
        }
    }
    Some(total.max(1))
}
