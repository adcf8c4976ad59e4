//! Takes one block of rows through its tiles of keys.
//!
//! All `unsafe` here rests on the plan's scratch having room for a block, on the block's queries
//! and sums being written from its start, and on no other block having its rows of the output.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::atomic::AtomicU64;

use arrayvec::ArrayVec;
use tenon_element::ElementType;

use super::lookahead::Lookahead;
use super::operands::{LastLine, Problem, RowInputs};
use super::plan::{Attention, FLOAT, GROUP_ROWS, MAX_BLOCK_ROWS, SCALE, SOFT_CAP, VALUES};
use super::products::{MAX_DOT_ROWS, Rows, Tile};
use super::scoring::{MaskSummary, Scoring, is_zero};
use super::skipping::{Survey, greatest, is_negligible};
use super::softmax::{Running, headroom, hide_padding};
use super::vectors::{for_each_vector, part_of, store, update, visit};
use crate::kernels::Error;
use crate::kernels::layout::parts;
use crate::kernels::pacer::Pacer;
use crate::math::{self, Unary};
use crate::simd::{Floats, Isa, Real};
use crate::threads::part;

/// Some keys for each group of a block. Each range starts a panel.
type KeysByGroup = ArrayVec<Range<usize>, { MAX_BLOCK_ROWS.div_ceil(GROUP_ROWS) }>;

struct Row<'a> {
    scoring: Scoring<'a>,
    running: Running,
    output_row: usize,
}

pub(super) struct Block<'a, S> {
    simd: S,
    problem: Problem<'a>,
    pacer: Pacer<'a>,
    rows: ArrayVec<Row<'a>, MAX_BLOCK_ROWS>,
    next_block: Option<Lookahead<'a>>,
    /// The part of the scale that the copies of the queries lack.
    score_scale: f32,
    soft_cap: f32,
    /// The parts of the worker's scratch.
    queries: Rows,
    scores: Rows,
    sums: Rows,
    panels: [*mut u8; 2],
}

impl<'a, S: Isa> Block<'a, S> {
    /// A block with no rows yet, in a worker's scratch, which nothing else may use meanwhile.
    #[inline(always)]
    pub fn new(simd: S, problem: Problem<'a>, worker: usize) -> Self {
        let plan @ &Attention { ref scratch, size, value_size, score_step, .. } = problem.plan;
        let at = |offset| problem.run.worker_scratch(worker).wrapping_add(offset);
        Self {
            simd,
            problem,
            pacer: problem.run.pacer(),
            rows: ArrayVec::new(),
            next_block: None,
            score_scale: 1.0,
            soft_cap: problem.scalar(SOFT_CAP),
            queries: Rows { start: at(0), step: plan.padded(size) * FLOAT },
            scores: Rows { start: at(scratch.scores), step: score_step },
            sums: Rows { start: at(scratch.sums), step: plan.padded(value_size) * FLOAT },
            panels: [at(scratch.keys), at(scratch.values)],
        }
    }

    /// Takes the rows of the problem's block with this number.
    pub fn start(&mut self, number: usize) -> Result<(), Error> {
        let problem = self.problem;
        let rows = problem.plan.rows_of(number);
        self.next_block = Lookahead::next_block(problem, number);
        // SAFETY: the scratch has the sums of a block.
        unsafe { self.sums.start.write_bytes(0, rows.len() * self.sums.step) };
        // A scale that shrinks goes first and one that grows last, so that neither overflows early.
        let mut query_scale = problem.scalar(SCALE);
        if query_scale.abs() > 1.0 || query_scale.is_nan() {
            std::mem::swap(&mut query_scale, &mut self.score_scale);
        }
        self.simd.vectorize(
            #[inline(always)]
            || {
                let mut last_mask = LastLine::NONE;
                let mut last_bias = LastLine::NONE;
                problem.for_each_row(
                    rows,
                    #[inline(always)]
                    |inputs @ RowInputs { mask, bias, .. }| {
                        let summary =
                            last_mask.about(&mask, &mut self.pacer, || MaskSummary::of(&mask))?;
                        let &lacks_bias = last_bias.about(
                            &bias,
                            &mut self.pacer,
                            #[inline(always)]
                            || is_zero(self.simd, &bias),
                        )?;
                        let scoring = Scoring::new(&inputs, summary, !lacks_bias);
                        self.add_row(&inputs, scoring, query_scale);
                        Ok(())
                    },
                )
            },
        )
    }

    #[inline(always)]
    fn add_row(&mut self, inputs: &RowInputs<'a>, scoring: Scoring<'a>, query_scale: f32) {
        let copy = self.queries.from(self.rows.len()).start;
        for_each_vector::<S>(
            inputs.query.len(),
            #[inline(always)]
            |at, len| {
                let scaled = inputs.query.load(self.simd, at, len) * query_scale;
                // SAFETY: the scratch has room for the query of each row, in whole vectors.
                unsafe { scaled.store(copy.add(at * FLOAT)) };
            },
        );
        self.rows.push(Row { scoring, running: Running::START, output_row: inputs.output_row });
    }

    /// For each group, the whole panels that hold the keys that any of its rows sees.
    fn windows(&self) -> KeysByGroup {
        let Attention { ref kernels, keys, .. } = *self.problem.plan;
        let width = kernels.panel_width();
        let window = |group: &[Row]| {
            let seen = hull(group.iter().map(|row| &row.scoring.window));
            seen.start / width * width..seen.end.next_multiple_of(width).min(keys)
        };
        self.rows.chunks(GROUP_ROWS).map(window).collect()
    }

    /// Attends to one of the plan's shares of the keys that the rows see.
    pub fn sweep_share(&mut self, share: usize) -> Result<(), Error> {
        let Attention { ref kernels, shares, .. } = *self.problem.plan;
        let mut windows = self.windows();
        for window in &mut windows {
            let size = window.len().div_ceil(shares).next_multiple_of(kernels.panel_width());
            let own = part(window.len(), size, share);
            *window = window.start + own.start..window.start + own.end;
        }
        self.sweep(&windows)
    }

    fn sweep(&mut self, keys_by_group: &[Range<usize>]) -> Result<(), Error> {
        let plan = self.problem.plan;
        let count = self.rows.len();
        let all_keys = hull(keys_by_group.iter());
        for tile_keys in parts(all_keys.clone(), plan.tile_keys) {
            let mut lookahead = if count <= MAX_DOT_ROWS {
                // Dot products stream through their keys, and look ahead by themselves.
                None
            } else if tile_keys.end < all_keys.end {
                Some(Lookahead::tile(self.problem, tile_keys.end..all_keys.end))
            } else {
                self.next_block.take()
            };
            // SAFETY: these are the plan's areas, and the keys are those of one tile.
            let tile = unsafe { Tile::new(self.problem, tile_keys.clone(), count, self.panels)? };
            for (rows, keys) in parts(0..count, GROUP_ROWS).zip(keys_by_group) {
                let keys = keys.start.max(tile_keys.start)..keys.end.min(tile_keys.end);
                if keys.is_empty() {
                    continue;
                }
                self.pacer.spend(rows.len() * keys.len() * (plan.size + plan.value_size))?;
                let queries = self.queries.from(rows.start);
                // SAFETY: a group's keys start a panel, and each step writes what the next reads.
                unsafe {
                    tile.multiply_keys(self.simd, &keys, rows.len(), queries, self.scores);
                    self.simd.vectorize(
                        #[inline(always)]
                        || self.weigh(rows.clone(), &keys, &mut lookahead),
                    );
                    tile.add_values(&keys, rows.len(), self.scores, self.sums.from(rows.start));
                }
            }
        }
        Ok(())
    }

    /// Turns the products of a group into weights. Each step has a loop of its own, so that one
    /// row's work overlaps the next one's.
    ///
    /// # Safety
    /// The products with these keys must be written.
    #[inline(always)]
    unsafe fn weigh(
        &mut self,
        group: Range<usize>,
        keys: &Range<usize>,
        lookahead: &mut Option<Lookahead>,
    ) {
        let Self { simd, scores, score_scale, soft_cap, .. } = *self;
        let Attention { masking, value_size, keys: key_count, .. } = *self.problem.plan;
        let sums = self.sums.from(group.start);
        let rows = &mut self.rows[group];
        // SAFETY: the caller's promise; each slice is dropped before the next of its row is made.
        let scores_of = |index| unsafe { scores.row(index, keys.len()) };
        // SAFETY: the same; products are written in whole vectors.
        let padded_scores_of =
            |index| unsafe { scores.row(index, keys.len().next_multiple_of(S::LANES)) };
        for (index, row) in rows.iter().enumerate() {
            if score_scale != 1.0 || soft_cap > 0.0 {
                scale_and_cap(simd, scores_of(index), score_scale, soft_cap);
            }
            row.scoring.score(simd, scores_of(index), keys.start, masking);
            hide_padding(simd, padded_scores_of(index), keys.len());
        }
        for (index, row) in rows.iter_mut().enumerate() {
            // SAFETY: the sums are written.
            row.running.see(simd, padded_scores_of(index), unsafe { sums.row(index, value_size) });
        }
        let headroom = headroom(key_count);
        for (index, row) in rows.iter_mut().enumerate() {
            row.running.weigh(simd, padded_scores_of(index), headroom);
            if let Some(lookahead) = lookahead {
                lookahead.step();
            }
        }
        if masking.zeroes_unseen_weights {
            for (index, row) in rows.iter().enumerate() {
                row.scoring.zero_unseen(simd, scores_of(index), keys.start);
            }
        }
    }

    /// Writes what each row has made of its share of the keys: its [`Running`], and then its sums.
    ///
    /// # Safety
    /// `partial` must have room for that, and be used by nothing else.
    pub unsafe fn save(&self, partial: Rows) {
        let sum_bytes = self.problem.plan.value_size * FLOAT;
        for (index, row) in self.rows.iter().enumerate() {
            let to = partial.from(index).start.cast::<Running>();
            // SAFETY: the caller's promise.
            unsafe {
                to.write(row.running);
                to.add(1).cast::<u8>().copy_from(self.sums.from(index).start, sum_bytes);
            }
        }
    }

    /// # Safety
    /// `partial` must be [saved](Self::save) from the same rows, and be used by nothing else.
    pub unsafe fn merge(&mut self, partial: Rows) {
        let Self { simd, sums, .. } = *self;
        let value_size = self.problem.plan.value_size;
        let others = Rows { start: partial.start.wrapping_add(size_of::<Running>()), ..partial };
        simd.vectorize(
            #[inline(always)]
            || {
                for (index, row) in self.rows.iter_mut().enumerate() {
                    // SAFETY: the caller's promise.
                    unsafe {
                        let other = partial.from(index).start.cast::<Running>().read();
                        let own = sums.row(index, value_size);
                        row.running.merge(simd, own, other, others.row(index, value_size));
                    }
                }
            },
        );
    }

    /// Ends a block that has attended to its windows. `survey` is its problem's, if that has
    /// several blocks.
    pub fn finish(&mut self, survey: Option<&AtomicU64>) -> Result<(), Error> {
        self.sweep_what_matters_outside(survey)?;
        self.simd.vectorize(
            #[inline(always)]
            || {
                for index in 0..self.rows.len() {
                    self.write_result(index)?;
                }
                Ok(())
            },
        )
    }

    /// Attends to the keys outside the window of each group for which they are not proved idle.
    fn sweep_what_matters_outside(&mut self, shared: Option<&AtomicU64>) -> Result<(), Error> {
        let keys = self.problem.plan.keys;
        let windows = self.windows();
        let covered = windows
            .iter()
            .fold(0..keys, |all, window| all.start.max(window.start)..all.end.min(window.end));
        if covered.len() == keys {
            return Ok(());
        }
        let survey = match shared {
            Some(slot) => Survey::shared(self.simd, &self.problem, slot, &mut self.pacer)?,
            None => Survey::outside(self.simd, &self.problem, covered, &mut self.pacer)?,
        };
        let mut before = KeysByGroup::new();
        let mut after = KeysByGroup::new();
        for (group, window) in parts(0..self.rows.len(), GROUP_ROWS).zip(windows) {
            let is_done = window.len() == keys || self.may_skip(group, survey)?;
            before.push(if is_done { 0..0 } else { 0..window.start });
            after.push(if is_done { 0..0 } else { window.end..keys });
        }
        self.sweep(&before)?;
        self.sweep(&after)
    }

    /// Whether the unseen keys of a survey change nothing for a group.
    fn may_skip(&mut self, group: Range<usize>, survey: Survey) -> Result<bool, Error> {
        if !survey.has_finite_values() {
            return Ok(false);
        }
        let simd = self.simd;
        let Attention { masking, size, .. } = *self.problem.plan;
        simd.vectorize(
            #[inline(always)]
            || {
                let mut last_fill = LastLine::NONE;
                for index in group {
                    let Row { ref scoring, running, .. } = self.rows[index];
                    let mut highest = *last_fill.about(
                        &scoring.fill,
                        &mut self.pacer,
                        #[inline(always)]
                        || greatest(simd, &scoring.fill),
                    )?;
                    if masking.adds_fill {
                        // SAFETY: the query is written.
                        let norm =
                            sum_of_magnitudes(simd, unsafe { self.queries.row(index, size) });
                        // A soft cap only brings a product nearer to zero.
                        highest += survey.product_bound(norm) * self.score_scale.abs();
                    }
                    if !is_negligible(highest, running.most) {
                        return Ok(false);
                    }
                }
                Ok(true)
            },
        )
    }

    /// Divides a row's sums by the total of its weights, into the output.
    #[inline(always)]
    fn write_result(&mut self, index: usize) -> Result<(), Error> {
        let value_size = self.problem.plan.value_size;
        // SAFETY: the sums are written.
        let sums = unsafe { self.sums.row(index, value_size) };
        let mut total = self.rows[index].running.total;
        if (total == 0.0 || total.is_nan()) && self.has_zero_weights(&self.rows[index]) {
            if total.is_nan() {
                self.weigh_by_zero(sums)?;
            }
            total = 1.0;
        }
        let output = Rows { start: self.problem.run.output, step: value_size * FLOAT };
        let output = output.from(self.rows[index].output_row).start;
        for_each_vector::<S>(
            value_size,
            #[inline(always)]
            // SAFETY: the row of the output is this block's.
            |at, len| unsafe {
                store(part_of(self.simd, sums, at, len) / total, output.add(at * FLOAT), len);
            },
        );
        Ok(())
    }

    /// Whether a row whose softmax is NaN has weights of zero instead.
    fn has_zero_weights(&self, row: &Row) -> bool {
        let Attention { masking, keys, .. } = *self.problem.plan;
        // With no keys there is no weight that could be NaN.
        keys == 0
            || masking.zeroes_nan_weights
            || masking.zeroes_masked_rows && row.running.total == 0.0
            || masking.zeroes_unseen_weights && !row.scoring.sees_any_key()
    }

    /// Makes sums anew with weights of zero, which leaves NaN where a value is not finite.
    #[inline(always)]
    fn weigh_by_zero(&mut self, sums: &mut [f32]) -> Result<(), Error> {
        sums.fill(0.0);
        for key in 0..self.problem.plan.keys {
            self.pacer.spend(sums.len())?;
            let value = self.problem.entry(VALUES, key);
            update(
                self.simd,
                sums,
                #[inline(always)]
                |sum, at, len| value.load(sum.simd(), at, len).mul_add(0.0, sum),
            );
        }
        Ok(())
    }
}

/// The least range that holds all that are not empty.
fn hull<'r>(ranges: impl Iterator<Item = &'r Range<usize>>) -> Range<usize> {
    let ranges = ranges.filter(|range| !range.is_empty()).cloned();
    ranges.reduce(|all, range| all.start.min(range.start)..all.end.max(range.end)).unwrap_or(0..0)
}

#[inline(always)]
fn sum_of_magnitudes<S: Isa>(simd: S, row: &[f32]) -> f32 {
    let mut sum = Floats::splat(simd, 0.0);
    visit(
        simd,
        row,
        #[inline(always)]
        |x| sum += x.abs(),
    );
    sum.reduce_sum()
}

#[inline(always)]
fn scale_and_cap<S: Isa>(simd: S, products: &mut [f32], scale: f32, soft_cap: f32) {
    let is_capped = soft_cap > 0.0;
    update(
        simd,
        products,
        #[inline(always)]
        |product, _, _| if is_capped { product * scale / soft_cap } else { product * scale },
    );
    if is_capped {
        let tanh = math::unary(Unary::Tanh, ElementType::F32).expect("f32 has every routine");
        let start = products.as_mut_ptr().cast();
        // SAFETY: a routine may work in place.
        unsafe { tanh(start, start, products.len()) };
        update(
            simd,
            products,
            #[inline(always)]
            |bent, _, _| bent * soft_cap,
        );
    }
}
