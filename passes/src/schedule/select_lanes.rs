//! Chooses how many lanes a vector loop runs at once, and the narrower stages that finish it.
//!
//! ```text
//! loop.for %i = 0 to %n {vector = true} { .. }
//! loop.for %i = 0 to 26 {vector = true} { .. }
//! ```
//! becomes
//! ```text
//! loop.for %i = 0 to %n {schedule = {lanes = [16, 4, 1]}, vector = true} { .. }
//! loop.for %i = 0 to 26 {schedule = {lanes = [16, 8, 2, 1]}, vector = true} { .. }
//! ```
//!
//! The widest stage spans several registers, whose instructions are independent and so fill the
//! machine's pipelines. A loop that has its lanes already keeps them.

use tenon_ir::ops::loops::Schedule;
use tenon_ir::{Func, Level};
use tenon_runtime::target::Target;

use super::cost::{self, ACCUMULATOR_REGISTERS, BodyCost, NARROW_LANES};
use super::loops::Loop;
use crate::Pass;

/// The registers per vector that hide the latency of a chain of elementwise ops.
const REGISTERS_PER_VECTOR: usize = 4;
/// Left free for constants and for the intermediate results of an op.
const TEMPORARY_REGISTERS: usize = 2;
/// A longer step takes more time to compile than it saves.
const MAX_STEP_INSTRUCTIONS: usize = 256;

pub(super) fn pass() -> Pass {
    let summary = "Chooses the lanes of each vector loop, and of the stages that finish it";
    Pass::on_functions("select-lanes", summary, |func, context| {
        let selected = select_lanes(func, &context.target());
        context.count("loops-given-lanes", selected);
        Ok(())
    })
    .at(Level::Loop..=Level::Loop)
    .with_target()
}

fn select_lanes(func: &mut Func, target: &Target) -> usize {
    let mut selected = 0;
    for candidate in Loop::all(func) {
        if !candidate.is_vector || !candidate.schedule(func).lanes.is_empty() {
            continue;
        }
        let widest = widest_stage(func, candidate, target);
        // A condition may leave every index to the last stage.
        let is_conditional = candidate.wide_condition(func).is_some();
        let mut stages = match candidate.trip_count(func) {
            Some(trips) if !is_conditional => exact_stages(trips, widest),
            _ => vec![widest, NARROW_LANES],
        };
        stages.push(1);
        stages.dedup();
        candidate.edit_schedule(func, |schedule| schedule.lanes = stages.into());
        selected += 1;
    }
    selected
}

/// The most lanes that the registers hold, and that are worth compiling.
fn widest_stage(func: &Func, vector_loop: Loop, target: &Target) -> usize {
    let body = vector_loop.body;
    let cost = BodyCost::of(func, body, target);
    if cost.is_scalarized {
        return NARROW_LANES;
    }

    let registers_per_vector =
        if cost.has_vector_reduction { ACCUMULATOR_REGISTERS } else { REGISTERS_PER_VECTOR };
    let useful_lanes =
        registers_per_vector * target.loop_vector_bytes / cost.narrowest_element.unwrap_or(1);

    // Invariants may be spilled: reading one back is part of the instruction that uses it.
    let registers = target.loop_vector_registers;
    let unreserved = (registers - TEMPORARY_REGISTERS).saturating_sub(cost.invariant_splats);
    let free_bytes = unreserved.max(registers / 2) * target.loop_vector_bytes;
    let live_bytes = cost::accumulator_bytes(func, body) + cost::peak_live_bytes(func, body);

    let mut lanes = Schedule::MAX_COUNT;
    while lanes > NARROW_LANES {
        let fits_registers = lanes * live_bytes <= free_bytes;
        let is_short = cost.instructions(lanes) <= MAX_STEP_INSTRUCTIONS;
        if lanes <= useful_lanes && fits_registers && is_short {
            break;
        }
        lanes /= 2;
    }
    lanes
}

/// The stages of more than one lane that a known number of indices fills. Each but the widest takes
/// one step, so it is no loop at all.
fn exact_stages(trips: i64, widest: usize) -> Vec<usize> {
    let mut stages = Vec::new();
    let mut left = trips;
    let mut lanes = widest;
    while lanes > 1 {
        if left >= lanes as i64 {
            stages.push(lanes);
            left %= lanes as i64;
        }
        lanes /= 2;
    }
    stages
}
