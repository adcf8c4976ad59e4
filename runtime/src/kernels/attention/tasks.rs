//! Shares a run among the workers: by blocks of rows or, where those are too few, by their keys.
#![allow(unsafe_code)]

use std::sync::atomic::AtomicU64;

use super::block::Block;
use super::operands::Problem;
use super::plan::Attention;
use super::products::Rows;
use super::skipping::NOT_SURVEYED;
use crate::kernels::Error;
use crate::kernels::plan::Run;
use crate::simd::{Isa, select};

/// The run must be for this plan.
pub(super) fn attend(plan: &Attention, run: &Run) -> Result<(), Error> {
    // SAFETY: the instruction set is the machine's.
    select!(S => attend_on(unsafe { S::assume() }, plan, run))
}

fn attend_on<S: Isa>(simd: S, plan: &Attention, run: &Run) -> Result<(), Error> {
    if plan.shares > 1 { by_shares(simd, plan, run) } else { by_blocks(simd, plan, run) }
}

fn by_blocks<S: Isa>(simd: S, plan: &Attention, run: &Run) -> Result<(), Error> {
    let blocks = plan.blocks();
    let slots = run.shared_scratch.cast::<AtomicU64>();
    let mut surveys: &[AtomicU64] = &[];
    if plan.surveys() > 0 {
        // SAFETY: the plan has reserved the slots, and each is written before it is read.
        unsafe {
            for slot in 0..plan.surveys() {
                slots.add(slot).write(AtomicU64::new(NOT_SURVEYED));
            }
            surveys = std::slice::from_raw_parts(slots, plan.surveys());
        }
    }
    run.for_each(plan.problems() * blocks, &|worker, task| {
        let problem = task / blocks;
        let mut block = Block::new(simd, Problem::new(plan, run, problem), worker);
        block.start(task % blocks)?;
        block.sweep_share(0)?;
        block.finish(surveys.get(problem))
    })
}

/// Each problem has one block, and few rows: merging the shares takes no time.
fn by_shares<S: Isa>(simd: S, plan: &Attention, run: &Run) -> Result<(), Error> {
    let partial = |task: usize| {
        Rows { start: run.shared_scratch, step: plan.partial_step() }.from(task * plan.rows)
    };
    run.for_each(plan.problems() * plan.shares, &|worker, task| {
        let mut block = Block::new(simd, Problem::new(plan, run, task / plan.shares), worker);
        block.start(0)?;
        block.sweep_share(task % plan.shares)?;
        // SAFETY: the plan has reserved these rows for this task.
        unsafe { block.save(partial(task)) };
        Ok(())
    })?;
    for problem in 0..plan.problems() {
        // The workers have finished, so the scratch of the first is free.
        let mut block = Block::new(simd, Problem::new(plan, run, problem), 0);
        block.start(0)?;
        for share in 0..plan.shares {
            // SAFETY: each task has saved its rows.
            unsafe { block.merge(partial(problem * plan.shares + share)) };
        }
        block.finish(None)?;
    }
    Ok(())
}
