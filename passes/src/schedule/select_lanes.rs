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
//! machine's pipelines. In a `loop.wide`, one step under a mask takes what fills no register, if
//! the loop's loads and stores allow that, and it is not a row that is updated in place. A loop
//! that has its lanes already keeps them.

use tenon_ir::ops::loops::Schedule;
use tenon_ir::{Func, Level};
use tenon_runtime::target::Target;

use super::cost::{self, ACCUMULATOR_REGISTERS, BodyCost, NARROW_LANES, Registers};
use super::loops::Loop;
use crate::Pass;

/// The registers per vector that hide the latency of a chain of elementwise ops.
const REGISTERS_PER_VECTOR: usize = 4;
/// Left free for constants and for the intermediate results of an op.
const TEMPORARY_REGISTERS: usize = 2;
/// A longer step takes more time to compile than it saves.
const MAX_STEP_INSTRUCTIONS: usize = 256;
/// So many ops that each wait for the one before, as in `exp`, bound a step by their latency.
const LONG_CHAIN: usize = 12;
/// So many ops of such a chain hide the store and the load of one spilled register.
const CHAIN_OPS_PER_SPILL: usize = 3;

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
        let (mut stages, masked_tail) =
            stages(func, candidate, Registers::of(func, candidate, target));
        stages.push(1);
        stages.dedup();
        candidate.edit_schedule(func, |schedule| {
            schedule.lanes = stages.into();
            schedule.masked_tail = masked_tail;
        });
        selected += 1;
    }
    selected
}

/// The lanes of the stages before the last, and those of the masked tail.
fn stages(func: &Func, vector_loop: Loop, registers: Registers) -> (Vec<usize>, Option<usize>) {
    let register_lanes =
        registers.widest_lane.map_or(NARROW_LANES, |bytes| registers.bytes / bytes);
    let widest = widest_stage(func, vector_loop, registers, register_lanes);
    let can_mask = vector_loop.wide_isa(func).is_some_and(|isa| isa.can_mask(func, vector_loop.id))
        && !updates_rows_in_place(func, vector_loop);

    let Some(trips) = vector_loop.trip_count(func) else {
        let mut stages = vec![widest, register_lanes];
        if can_mask {
            return (stages, Some(register_lanes));
        }
        // Each takes at most three steps.
        while let Some(&last) = stages.last().filter(|&&last| last > NARROW_LANES) {
            stages.push(NARROW_LANES.max(last / 4));
        }
        return (stages, None);
    };

    // A narrower register is better than a mask, where it fits exactly.
    let left = trips as usize % register_lanes;
    if can_mask && left.count_ones() > 1 {
        (exact_stages(trips - left as i64, widest), Some(left.next_power_of_two()))
    } else {
        (exact_stages(trips, widest), None)
    }
}

/// Such a loop takes no mask. The lanes that its last store left out would lie over the next row,
/// whose first load then waits until that store is done: so no two rows would overlap.
fn updates_rows_in_place(func: &Func, vector_loop: Loop) -> bool {
    let is_row = func.ancestors(vector_loop.id).any(|id| Loop::of(func, id).is_some());
    is_row && vector_loop.reads_what_it_writes(func)
}

/// The most lanes that the registers hold, and that are worth compiling, but at least `least`.
fn widest_stage(func: &Func, vector_loop: Loop, registers: Registers, least: usize) -> usize {
    let body = vector_loop.body;
    let cost = BodyCost::of(func, body, registers);
    if cost.is_scalarized {
        return least;
    }

    let registers_per_vector =
        if cost.has_vector_reduction { ACCUMULATOR_REGISTERS } else { REGISTERS_PER_VECTOR };
    let narrowest = registers.widest_lane.or(cost.narrowest_element).unwrap_or(1);
    let useful_lanes = registers_per_vector * registers.bytes / narrowest;

    let is_wide = registers.widest_lane.is_some();
    let chain = cost::longest_chain(func, body);
    let mut live_bytes = cost::peak_live_bytes(func, body, registers);
    let (free_registers, max_instructions) =
        if is_wide && !cost.has_vector_reduction && chain >= LONG_CHAIN {
            // The processor looks too little ahead to overlap such steps, so more lanes are worth
            // spilling for: constants and accumulators first, and then values that wait long.
            (registers.count + chain / CHAIN_OPS_PER_SPILL, 2 * MAX_STEP_INSTRUCTIONS)
        } else {
            live_bytes += cost::accumulator_bytes(func, body, registers);
            // Invariants may be spilled: reading one back is part of the instruction that uses it.
            // But a multiply-add takes only one operand from memory, and has to copy the other.
            let constants = if is_wide && !cost.has_vector_reduction {
                cost::constants_of_multiply_adds(func, body)
            } else {
                0
            };
            let invariants = cost.invariant_splats + constants;
            let unreserved = (registers.count - TEMPORARY_REGISTERS).saturating_sub(invariants);
            (unreserved.max(registers.count / 2), MAX_STEP_INSTRUCTIONS)
        };
    let free_bytes = free_registers * registers.bytes;

    let mut lanes = if is_wide { Schedule::MAX_WIDE_LANES } else { Schedule::MAX_COUNT };
    while lanes > least {
        let fits_registers = lanes * live_bytes <= free_bytes;
        let is_short = cost.instructions(lanes) <= max_instructions;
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
