//! Has an innermost loop of a few steps written out in full.
//!
//! ```text
//! loop.for %i = 0 to 9 { .. }
//! ```
//! becomes
//! ```text
//! loop.for %i = 0 to 9 {schedule = {unroll = [9]}} { .. }
//! ```
//!
//! That saves the branches, and makes each index a constant. A step is as many indices as the loop
//! has lanes or partial results, so this runs after the passes that choose those.

use tenon_ir::{Func, Level};
use tenon_runtime::target::Target;

use super::cost::{BodyCost, Registers};
use super::loops::Loop;
use crate::Pass;

/// A step of a vector loop is several registers wide, so more of them hide the loop's own cost.
const MAX_VECTOR_STEPS: usize = 4;

pub(super) fn pass() -> Pass {
    let summary = "Has innermost loops of a few steps written out in full";
    Pass::on_functions("unroll-loops", summary, |func, context| {
        let unrolled = unroll(func, &context.target());
        context.count("loops-unrolled", unrolled);
        Ok(())
    })
    .at(Level::Loop..=Level::Loop)
    .with_target()
}

fn unroll(func: &mut Func, target: &Target) -> usize {
    let mut unrolled = 0;
    for candidate in Loop::all(func) {
        // Under a condition, nobody knows how many steps a stage takes.
        if candidate.wide_condition(func).is_some() || !candidate.is_innermost(func) {
            continue;
        }
        let Some(trips @ 2..) = candidate.trip_count(func) else {
            continue;
        };
        let cost = BodyCost::of(func, candidate.body, Registers::of(func, candidate, target));
        let counts = if candidate.is_vector {
            vector_counts(func, candidate, trips as usize, &cost)
        } else {
            serial_counts(func, candidate, trips as usize, &cost)
        };
        if counts.iter().any(|&count| count > 1) {
            candidate.edit_schedule(func, |schedule| schedule.unroll = counts.into());
            unrolled += 1;
        }
    }
    unrolled
}

/// Each stage takes what the one before it has left.
fn vector_counts(func: &Func, vector_loop: Loop, trips: usize, cost: &BodyCost) -> Vec<usize> {
    let mut counts = Vec::new();
    let mut left = trips;
    for &lanes in vector_loop.stages(func) {
        if lanes == 1 && vector_loop.schedule(func).masked_tail.is_some() {
            // The stages before it have left at most one step.
            counts.push(1);
            break;
        }
        let affordable = cost.affordable_copies(lanes).min(MAX_VECTOR_STEPS);
        counts.push(all_or_one(left / lanes, affordable));
        left %= lanes;
    }
    counts
}

/// The whole loop runs in each stage of the vector loop around it.
fn serial_counts(func: &Func, serial_loop: Loop, trips: usize, cost: &BodyCost) -> Vec<usize> {
    let mut counts = Vec::new();
    for (stage, &lanes) in serial_loop.stages(func).iter().enumerate() {
        let copies_per_step = serial_loop.schedule(func).interleave_in(stage);
        let affordable = cost.affordable_copies(lanes) / copies_per_step;
        counts.push(all_or_one(trips / copies_per_step, affordable));
    }
    counts
}

/// A loop is unrolled in full or not at all.
fn all_or_one(steps: usize, affordable_steps: usize) -> usize {
    if (1..=affordable_steps).contains(&steps) { steps } else { 1 }
}
