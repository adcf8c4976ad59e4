//! Takes one block of rows through its tiles of keys.
//!
//! All `unsafe` here rests on two facts: the run's memory meets the plan's needs, and every row,
//! key and tile is within the plan's extents.
#![allow(unsafe_code)]

use std::ops::Range;

use arrayvec::ArrayVec;

use super::plan::{
    Attention, BIAS, ENDS, FLOAT, KEYS, MASK, QUERY, SCALE, SOFT_CAP, STARTS, VALUES,
};
use super::softmax::{RowState, Softmax};
use crate::kernels::Error;
use crate::kernels::layout::parts;
use crate::kernels::micro::{
    Job, MAX_ROWS, PanelLayout, Panels, Prefetch, Row, Rows, Segment, StridedMatrix,
};
use crate::kernels::plan::Run;
use crate::target::Target;
use crate::threads::part;

/// Up to this many rows do not repay a copy of the values.
const FEW_ROWS: usize = 12;
/// Up to this many rows are quicker as dot products than with a transposed copy of the keys.
const MAX_DOT_ROWS: usize = 6;
/// The keys that stay in the first cache while each of those rows meets them.
const DOT_KEYS: usize = 32;

struct Block<'a> {
    plan: &'a Attention,
    run: &'a Run<'a>,
    batch: usize,
    key_head: usize,
    /// The heads of a query are neighbours, so that a block's rows have similar windows.
    rows: Range<usize>,
    /// The parts of the worker's scratch.
    queries: *mut u8,
    scores: *mut u8,
    sums: *mut u8,
    panels: *mut u8,
}

/// Computes the block of one of the plan's tasks. The run must be for this plan.
pub(super) fn attend(plan: &Attention, run: &Run, worker: usize, task: usize) -> Result<(), Error> {
    let problem = task / plan.blocks();
    let scratch = run.worker_scratch(worker);
    let block = Block {
        plan,
        run,
        batch: problem / plan.key_heads,
        key_head: problem % plan.key_heads,
        rows: part(plan.rows, plan.block_rows, task % plan.blocks()),
        queries: scratch,
        scores: scratch.wrapping_add(plan.scratch.scores),
        sums: scratch.wrapping_add(plan.scratch.sums),
        panels: scratch.wrapping_add(plan.scratch.panels),
    };
    block.attend()
}

impl Block<'_> {
    fn attend(&self) -> Result<(), Error> {
        let plan = self.plan;
        let pacer = &mut self.run.pacer();
        let mut states = ArrayVec::<RowState, MAX_ROWS>::new();
        let mut queries = Rows::new();
        for (row, index) in self.indices().enumerate() {
            let output = (row * plan.score_step) as isize;
            queries.push(Row { lhs: self.locate_query(row, index), output });
            states.push(self.initial_state(index));
        }
        let windows = states.iter().map(|state| state.window.clone());
        let seen = windows
            .filter(|window| !window.is_empty())
            .reduce(|all, window| all.start.min(window.start)..all.end.max(window.end))
            .unwrap_or(0..0);
        self.start_sums(&seen)?;

        let softmax = self.softmax();
        for tile in parts(seen, plan.tile_keys) {
            pacer.spend(states.len() * tile.len() * (plan.size + plan.value_size))?;
            self.multiply_keys(&queries, &tile)?;
            // SAFETY: the products and the sums of these rows are written.
            unsafe { softmax.weigh(&mut states, &tile) };
            self.add_values(&tile, states.len())?;
        }
        // With no keys there is no weight that could be NaN.
        let zeroes_masked_rows = plan.zeroes_masked_rows || plan.keys == 0;
        // SAFETY: the sums are written, and no other task has these rows of the output.
        unsafe { softmax.finish(&states, zeroes_masked_rows) };
        Ok(())
    }

    fn softmax(&self) -> Softmax {
        let plan = self.plan;
        // SAFETY: it is asked only of inputs that have one element.
        let scalar = |input| unsafe { self.run.input(input).cast::<f32>().read_unaligned() };
        Softmax {
            scale: scalar(SCALE),
            soft_cap: scalar(SOFT_CAP),
            bias_step: plan.steps[BIAS][3],
            mask_step: plan.steps[MASK][3],
            scores: self.scores,
            score_step: plan.score_step,
            sums: self.sums,
            value_size: plan.value_size,
        }
    }

    /// The batch, the head and the query of each row.
    #[inline]
    fn indices(&self) -> impl Iterator<Item = [usize; 3]> {
        let group = self.plan.heads / self.plan.key_heads;
        let mut query = self.rows.start / group;
        let mut member = self.rows.start % group;
        // Counting spares each row a division.
        self.rows.clone().map(move |_| {
            let index = [self.batch, self.key_head * group + member, query];
            member += 1;
            if member == group {
                member = 0;
                query += 1;
            }
            index
        })
    }

    /// The bytes from the first element of an input to one of its rows.
    #[inline]
    fn offset(&self, input: usize, [batch, head, row]: [usize; 3]) -> isize {
        let [batch_step, head_step, row_step, _] = self.plan.steps[input];
        batch as isize * batch_step + head as isize * head_step + row as isize * row_step
    }

    #[inline]
    fn address(&self, input: usize, index: [usize; 3]) -> *const u8 {
        self.run.input(input).wrapping_offset(self.offset(input, index))
    }

    /// `rows` rows of an input, from that at `index` on.
    fn matrix(
        &self,
        input: usize,
        index: [usize; 3],
        rows: usize,
        columns: usize,
    ) -> StridedMatrix {
        let [_, _, row_step, column_step] = self.plan.steps[input];
        let start = self.address(input, index);
        StridedMatrix { start, rows, columns, row_step, column_step, zero_point: 0 }
    }

    /// What the offsets of the queries are counted from.
    fn query_base(&self) -> *const u8 {
        if self.plan.copies_queries() { self.queries } else { self.run.input(QUERY) }
    }

    /// The offset of a row's query, which is copied to scratch if need be.
    #[inline]
    fn locate_query(&self, row: usize, index: [usize; 3]) -> isize {
        if !self.plan.copies_queries() {
            return self.offset(QUERY, index);
        }
        let bytes = self.plan.size * FLOAT;
        let query = self.matrix(QUERY, index, 1, self.plan.size);
        // SAFETY: the plan has reserved room for each row of the block.
        unsafe { (self.plan.kernels.copy_lhs)(query, self.queries.add(row * bytes), bytes) };
        (row * bytes) as isize
    }

    #[inline]
    fn initial_state(&self, index @ [batch, head, query]: [usize; 3]) -> RowState {
        let plan = self.plan;
        let bound = |input| {
            // SAFETY: the input has an element for each row.
            let key = unsafe { self.address(input, index).cast::<i64>().read_unaligned() };
            key.clamp(0, plan.keys as i64) as usize
        };
        let position = (batch * plan.heads + head) * plan.queries + query;
        RowState {
            window: bound(STARTS)..bound(ENDS),
            bias: self.address(BIAS, index),
            mask: self.address(MASK, index),
            output: self.run.output.wrapping_add(position * plan.value_size * FLOAT),
            most: f32::NEG_INFINITY,
            total: 0.0,
        }
    }

    /// Starts each row's sums with the share of the keys that no row sees. Their weights are zero,
    /// which leaves NaN where a value is not finite. One row finds that out for all.
    fn start_sums(&self, seen: &Range<usize>) -> Result<(), Error> {
        let plan = self.plan;
        let pacer = &mut self.run.pacer();
        let bytes = plan.value_size * FLOAT;
        // SAFETY: the scratch has the sums of all rows.
        unsafe { self.sums.write_bytes(0, self.rows.len() * bytes) };
        if seen.len() == plan.keys {
            return Ok(());
        }
        // SAFETY: this is the first row of the scores.
        unsafe { self.scores.write_bytes(0, plan.score_step) };
        for unseen in [0..seen.start, seen.end..plan.keys] {
            for tile in parts(unseen, plan.tile_keys) {
                pacer.spend(tile.len() * plan.value_size)?;
                self.add_values(&tile, 1)?;
            }
        }
        for row in 1..self.rows.len() {
            // SAFETY: these are two rows of the sums.
            unsafe { self.sums.add(row * bytes).copy_from_nonoverlapping(self.sums, bytes) };
        }
        Ok(())
    }

    /// Writes the product of each row with each key of the tile to the scores.
    fn multiply_keys(&self, queries: &[Row], tile: &Range<usize>) -> Result<(), Error> {
        let Attention { ref kernels, size, .. } = *self.plan;
        let keys = self.matrix(KEYS, [self.batch, self.key_head, tile.start], tile.len(), size);
        let is_contiguous = keys.column_step == FLOAT as isize;
        if self.rows.len() <= MAX_DOT_ROWS && is_contiguous && kernels.has_dot(size) {
            self.dot_keys(queries, keys);
            return Ok(());
        }
        let transposed = StridedMatrix {
            rows: keys.columns,
            columns: keys.rows,
            row_step: keys.column_step,
            column_step: keys.row_step,
            ..keys
        };
        let job = Job {
            lhs: self.query_base(),
            rhs: self.pack(transposed)?,
            output: self.scores,
            segments: &[Segment::leading(size)],
            columns: tile.len(),
            accumulate: false,
        };
        // SAFETY: the queries and the panels are written, and the scores have room for a tile.
        unsafe { kernels.multiply(&job, queries, Prefetch::Nothing) };
        Ok(())
    }

    /// As [`Self::multiply_keys`] for very few rows, as in a step of decoding. It reads contiguous
    /// keys in place, as the left operand, so that many sums are in flight.
    fn dot_keys(&self, queries: &[Row], keys: StridedMatrix) {
        let Attention { ref kernels, size, .. } = *self.plan;
        let as_row =
            |key: usize| Row { lhs: key as isize * keys.row_step, output: (key * FLOAT) as isize };
        let key_rows: [Row; DOT_KEYS] = std::array::from_fn(as_row);
        for chunk in parts(0..keys.rows, DOT_KEYS) {
            for row in queries {
                let query = self.query_base().wrapping_offset(row.lhs);
                let job = Job {
                    lhs: keys.at(chunk.start, 0),
                    rhs: Panels { start: query, row_step: FLOAT as isize, panel_step: 0 },
                    output: self
                        .scores
                        .wrapping_offset(row.output)
                        .wrapping_add(chunk.start * FLOAT),
                    segments: &[Segment::leading(size)],
                    columns: 1,
                    accumulate: false,
                };
                // SAFETY: the query is contiguous, and the scores have room for a tile.
                unsafe { kernels.dot(&job, &key_rows[..chunk.len()]) };
            }
        }
    }

    /// Adds the tile's values, times the weights in the scores, to the sums of the first `rows`.
    fn add_values(&self, tile: &Range<usize>, rows: usize) -> Result<(), Error> {
        let Attention { ref kernels, value_size, score_step, .. } = *self.plan;
        let first = [self.batch, self.key_head, tile.start];
        let values = self.matrix(VALUES, first, tile.len(), value_size);
        let has_whole_vectors =
            values.column_step == FLOAT as isize && value_size.is_multiple_of(kernels.lanes());
        let reach = tile.len() * values.row_step.unsigned_abs();
        let repays_a_copy = rows > FEW_ROWS && reach > Target::host().l1_block_bytes;
        let rhs = if has_whole_vectors && !repays_a_copy {
            let panel_step = (kernels.panel_width() * FLOAT) as isize;
            Panels { start: values.start, row_step: values.row_step, panel_step }
        } else {
            self.pack(values)?
        };
        let job = Job {
            lhs: self.scores,
            rhs,
            output: self.sums,
            segments: &[Segment::leading(tile.len())],
            columns: value_size,
            accumulate: true,
        };
        let as_row = |row: usize| Row {
            lhs: (row * score_step) as isize,
            output: (row * value_size * FLOAT) as isize,
        };
        let rows: Rows = (0..rows).map(as_row).collect();
        // SAFETY: the weights and the sums of these rows are written, as are the panels.
        unsafe { kernels.multiply(&job, &rows, Prefetch::Nothing) };
        Ok(())
    }

    /// Packs the transposed keys or the values of a tile, over what was packed before.
    fn pack(&self, matrix: StridedMatrix) -> Result<Panels, Error> {
        let kernels = &self.plan.kernels;
        let layout = PanelLayout::new(kernels, matrix.rows, matrix.columns, 0)?;
        // SAFETY: the plan has reserved room for either of a whole tile.
        unsafe { layout.pack(kernels, matrix, 0..matrix.columns, 0, self.panels) };
        Ok(layout.panels(self.panels, 0))
    }
}
