//! Unroll-and-jam: has a loop over short rows take several at once, with their instructions in
//! turn.
//!
//! ```text
//! loop.for %row = 0 to %n {                    // in a loop.wide
//!   %sum = loop.for %i = 0 to 24 {combine = ["add"], vector = true} { .. }
//!   loop.store %sum, %sums, %row
//! }
//! ```
//! becomes
//! ```text
//! loop.for %row = 0 to %n {schedule = {jam = 4}} { .. }
//! ```
//!
//! A row of a few registers is one long chain of instructions that wait for each other, above all
//! where its lanes are combined. The processor looks too little ahead to overlap many such chains
//! by itself. This runs last, since it needs the vector loops to be written out in full.

use tenon_ir::build::Poly;
use tenon_ir::{Func, Level, Op, OpId, Value};
use tenon_runtime::target::Target;

use super::cost::Registers;
use super::loops::Loop;
use crate::Pass;

/// The counts to try, best first.
const COUNTS: [usize; 2] = [4, 2];
/// The rows in flight may take up to this part of the registers for one vector each.
const REGISTER_SHARE: usize = 2;
/// A shorter body that combines no lanes has no chain to speak of.
const MIN_CHAIN_OPS: usize = 32;
/// A longer body has enough work of its own to overlap, and is not worth compiling again.
const MAX_BODY_OPS: usize = 200;

pub(super) fn pass() -> Pass {
    let summary = "Interleaves the instructions of several short rows";
    Pass::on_functions("jam-rows", summary, |func, context| {
        let mut jammed = 0;
        for candidate in Loop::all(func) {
            if let Some(count) = jam_count(func, candidate, &context.target()) {
                candidate.edit_schedule(func, |schedule| schedule.jam = Some(count));
                jammed += 1;
            }
        }
        context.count("loops-jammed", jammed);
        Ok(())
    })
    .at(Level::Loop..=Level::Loop)
    .with_target()
}

fn jam_count(func: &Func, rows: Loop, target: &Target) -> Option<usize> {
    let isa = rows.wide_isa(func)?;
    if rows.vector_loop(func).is_some() || !func.results(rows.id).is_empty() {
        return None;
    }
    let mut longest_row = 0;
    let mut combines_lanes = false;
    for id in func.ops(rows.body).filter(|&id| !func.regions(id).is_empty()) {
        let row = Loop::of(func, id).filter(|row| row.is_vector && row.is_innermost(func))?;
        longest_row = longest_row.max(registers_if_unrolled(func, row, target)?);
        combines_lanes |= !func.results(id).is_empty();
    }
    let ops = func.walk(rows.body);
    let has_long_chain = combines_lanes || (longest_row > 0 && ops.len() >= MIN_CHAIN_OPS);
    if !has_long_chain || ops.len() > MAX_BODY_OPS || !has_independent_steps(func, rows, &ops) {
        return None;
    }
    let trips = func.max_trip_count(rows.id).unwrap_or(i64::MAX);
    let room = isa.register_count() / REGISTER_SHARE;
    COUNTS.into_iter().find(|&count| count * longest_row <= room && count as i64 <= trips)
}

/// How many registers one vector of the whole row would fill, if the loop has no branch left.
fn registers_if_unrolled(func: &Func, row: Loop, target: &Target) -> Option<usize> {
    let trips = row.trip_count(func).filter(|_| row.wide_condition(func).is_none())? as usize;
    let schedule = row.schedule(func);
    let mut left = trips;
    for (stage, &lanes) in schedule.stages().iter().enumerate() {
        let lanes = schedule.masked_tail.filter(|_| lanes == 1).unwrap_or(lanes);
        if left / lanes > schedule.unroll_in(stage) {
            return None;
        }
        left %= lanes;
    }
    let registers = Registers::of(func, row, target);
    Some(trips.saturating_mul(registers.widest_lane?).div_ceil(registers.bytes))
}

/// Whether no step reads what the loop writes, each writes a place of its own, and none may fail.
fn has_independent_steps(func: &Func, rows: Loop, ops: &[OpId]) -> bool {
    let is_independent = |&id: &OpId| match (func.op(id), func.operands(id)) {
        (Op::Store, &[_, buffer, position, ..]) => moves_with(func, rows, buffer, position),
        // The slots of one step may share their memory.
        (Op::Check { .. } | Op::Slot { .. }, _) => false,
        _ => true,
    };
    ops.iter().all(is_independent) && !rows.reads_what_it_writes(func)
}

/// Whether a place differs from row to row. A kernel then writes each row to memory of its own.
fn moves_with(func: &Func, rows: Loop, buffer: Value, position: Value) -> bool {
    let mut offset = Poly::of(func, position);
    if let Some((Op::Advance, &[_, start])) = func.producer(buffer) {
        offset = offset.plus(&Poly::of(func, start));
    }
    let stride = offset.split(func.args(rows.body)[0]).and_then(|(stride, _)| stride.as_constant());
    stride.is_some_and(|stride| stride != 0)
}
