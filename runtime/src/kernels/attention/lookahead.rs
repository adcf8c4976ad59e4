//! Asks memory for what a block will read next, a little with each row that it weighs.
//!
//! One head is a short piece of each row of a projection, which the hardware does not foresee.

use std::ops::Range;

use super::operands::Problem;
use super::plan::{KEYS, VALUES};

pub(super) struct Lookahead<'a> {
    problem: Problem<'a>,
    keys: Range<usize>,
    /// The rows whose queries are wanted.
    rows: Range<usize>,
    keys_per_step: usize,
}

impl<'a> Lookahead<'a> {
    /// The first tile and the queries of the plan's task after this one. A worker mostly takes
    /// consecutive tasks.
    pub fn next_block(problem: Problem<'a>, block: usize) -> Option<Self> {
        let plan = problem.plan;
        let (problem, block) =
            if block + 1 < plan.blocks() { (problem, block + 1) } else { (problem.next()?, 0) };
        Some(Self { rows: plan.rows_of(block), ..Self::tile(problem, 0..plan.keys) })
    }

    /// The first tile of these keys.
    pub fn tile(problem: Problem<'a>, keys: Range<usize>) -> Self {
        let plan = problem.plan;
        let keys = keys.start..keys.end.min(keys.start + plan.tile_keys);
        Self { problem, keys_per_step: keys.len().div_ceil(plan.block_rows), keys, rows: 0..0 }
    }

    #[inline(always)]
    pub fn step(&mut self) {
        for key in self.keys.by_ref().take(self.keys_per_step) {
            self.problem.entry(KEYS, key).prefetch();
            self.problem.entry(VALUES, key).prefetch();
        }
        if let Some(row) = self.rows.next() {
            self.problem.query(row).prefetch();
        }
    }
}
