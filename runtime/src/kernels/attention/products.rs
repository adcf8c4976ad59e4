//! The two products of a tile, for one group of rows at a time.
#![allow(unsafe_code)]

use std::ops::Range;

use arrayvec::ArrayVec;

use super::operands::Problem;
use super::plan::{Attention, FLOAT, GROUP_ROWS, KEYS, VALUES};
use super::vectors::{for_each_vector, load, prefetch_floats};
use crate::kernels::Error;
use crate::kernels::micro::{Job, PanelLayout, Panels, Prefetch, Row, Segment, StridedMatrix};
use crate::simd::{Floats, Isa, MAX_LANES, Real};
use crate::target::Target;

/// Up to this many rows are quicker as dot products than with a transposed copy of the keys.
pub(super) const MAX_DOT_ROWS: usize = 8;
/// Up to this many rows do not repay a copy of the values.
const MAX_IN_PLACE_ROWS: usize = 12;
/// How many keys ahead of the dot products memory is asked for.
const PREFETCHED_KEYS: usize = 32;

/// Rows of floats in scratch memory.
#[derive(Clone, Copy)]
pub(super) struct Rows {
    pub start: *mut u8,
    /// The bytes from one to the next.
    pub step: usize,
}

impl Rows {
    #[inline(always)]
    pub fn from(self, row: usize) -> Self {
        Self { start: self.start.wrapping_add(row * self.step), ..self }
    }

    /// # Safety
    /// That much of the row must be written, and be used by nothing else for `'m`.
    #[inline(always)]
    pub unsafe fn row<'m>(self, row: usize, len: usize) -> &'m mut [f32] {
        // SAFETY: the caller's promise; scratch is aligned.
        unsafe { std::slice::from_raw_parts_mut(self.from(row).start.cast(), len) }
    }
}

/// Some keys and their values, in the form in which the products read them.
pub(super) struct Tile<'a> {
    problem: Problem<'a>,
    keys: Range<usize>,
    /// `None` for dot products, which read the keys in place.
    key_panels: Option<PanelLayout>,
    key_scratch: *mut u8,
    values: Panels,
}

impl<'a> Tile<'a> {
    /// Packs what is worth it for so many rows.
    ///
    /// # Safety
    /// The plan must have reserved the two areas for a tile, and `keys` must be no longer than one.
    pub unsafe fn new(
        problem: Problem<'a>,
        keys: Range<usize>,
        rows: usize,
        [key_scratch, value_scratch]: [*mut u8; 2],
    ) -> Result<Self, Error> {
        let plan = problem.plan;
        let kernels = &plan.kernels;
        let key_rows = problem.matrix(KEYS, &keys);
        let mut key_panels = None;
        if rows > MAX_DOT_ROWS || key_rows.column_step != FLOAT as isize {
            let layout = plan.key_panels(keys.len())?;
            // SAFETY: the caller's promise.
            unsafe { layout.pack(kernels, transposed(key_rows), 0..keys.len(), 0, key_scratch) };
            key_panels = Some(layout);
        }

        let value_rows = problem.matrix(VALUES, &keys);
        let has_whole_vectors = value_rows.column_step == FLOAT as isize
            && plan.value_size.is_multiple_of(kernels.lanes());
        // Rows that are far apart fall into a few sets of the cache, and evict each other.
        let reach = keys.len() * value_rows.row_step.unsigned_abs();
        let repays_a_copy = rows > MAX_IN_PLACE_ROWS && reach > Target::host().l1_block_bytes;
        let values = if has_whole_vectors && !repays_a_copy {
            let panel_step = (kernels.panel_width() * FLOAT) as isize;
            Panels { start: value_rows.start, row_step: value_rows.row_step, panel_step }
        } else {
            let layout = plan.value_panels(keys.len())?;
            // SAFETY: the caller's promise.
            unsafe { layout.pack(kernels, value_rows, 0..plan.value_size, 0, value_scratch) };
            layout.panels(value_scratch, 0)
        };
        Ok(Self { problem, keys, key_panels, key_scratch, values })
    }

    /// Writes the product of each of `count` queries with each of `keys`, in whole vectors.
    ///
    /// # Safety
    /// `keys` must be of this tile, and start a panel. The queries must be written, and the scores
    /// have room.
    pub unsafe fn multiply_keys<S: Isa>(
        &self,
        simd: S,
        keys: &Range<usize>,
        count: usize,
        queries: Rows,
        scores: Rows,
    ) {
        let plan @ &Attention { ref kernels, size, .. } = self.problem.plan;
        let Some(layout) = &self.key_panels else {
            // SAFETY: the caller's promise; the keys are contiguous.
            return simd.vectorize(
                #[inline(always)]
                || unsafe { self.dot_keys(simd, keys, count, queries, scores) },
            );
        };
        let job = Job {
            lhs: queries.start,
            rhs: layout.panels(self.key_scratch, keys.start - self.keys.start),
            output: scores.start,
            segments: &[Segment::leading(size)],
            columns: plan.padded(keys.len()),
            accumulate: false,
        };
        // SAFETY: the caller's promise; the panels are written, and padded to whole vectors.
        unsafe { kernels.multiply(&job, &offsets(count, queries, scores), Prefetch::Nothing) };
    }

    /// Adds the values of `keys`, times each of `count` rows of weights, to the sums.
    ///
    /// # Safety
    /// `keys` must be of this tile. The weights and the sums must be written.
    pub unsafe fn add_values(&self, keys: &Range<usize>, count: usize, weights: Rows, sums: Rows) {
        let plan @ &Attention { ref kernels, value_size, .. } = self.problem.plan;
        let job = Job {
            lhs: weights.start,
            rhs: self.values,
            output: sums.start,
            segments: &[Segment { lhs: 0, depth: keys.start - self.keys.start, len: keys.len() }],
            columns: plan.padded(value_size),
            accumulate: true,
        };
        // SAFETY: the caller's promise; the values are whole vectors in place, or packed into such.
        unsafe { kernels.multiply(&job, &offsets(count, weights, sums), Prefetch::Nothing) };
    }

    /// As [`Self::multiply_keys`] for very few rows, as in a step of decoding. That waits for
    /// memory, so it asks early for the next keys. To ask for the values too is slower.
    #[inline(always)]
    unsafe fn dot_keys<S: Isa>(
        &self,
        simd: S,
        keys: &Range<usize>,
        count: usize,
        queries: Rows,
        scores: Rows,
    ) {
        let key_rows = self.problem.matrix(KEYS, keys);
        for_each_vector::<S>(
            keys.len(),
            #[inline(always)]
            |first, len| {
                prefetch_rows(&key_rows, first + PREFETCHED_KEYS, len);
                let some_keys =
                    StridedMatrix { start: key_rows.at(first, 0), rows: len, ..key_rows };
                for row in 0..count {
                    // SAFETY: the caller's promise.
                    unsafe {
                        let products = dots(simd, queries.from(row).start, some_keys);
                        products.store(scores.from(row).start.add(first * FLOAT));
                    }
                }
            },
        );
    }
}

/// The products of a query with up to a vector's worth of keys, one in each lane.
///
/// # Safety
/// The query and each key must be valid and contiguous.
#[inline(always)]
unsafe fn dots<S: Isa>(simd: S, query: *const u8, keys: StridedMatrix) -> Floats<S> {
    let mut sums = [Floats::splat(simd, 0.0); MAX_LANES];
    for_each_vector::<S>(
        keys.columns,
        #[inline(always)]
        // SAFETY: the caller's promise.
        |at, len| unsafe {
            let factor = load(simd, query.add(at * FLOAT), len);
            for (key, sum) in sums[..S::LANES].iter_mut().enumerate() {
                if key < keys.rows {
                    *sum = load(simd, keys.at(key, 0).add(at * FLOAT), len).mul_add(factor, *sum);
                }
            }
        },
    );
    // The rounds are spelled out, since only then do the sums stay in registers.
    halve::<S, 8>(&mut sums);
    halve::<S, 4>(&mut sums);
    halve::<S, 2>(&mut sums);
    halve::<S, 1>(&mut sums);
    sums[0]
}

/// One round of a transpose that adds as it goes, which leaves `HALF` of the vectors.
#[inline(always)]
fn halve<S: Isa, const HALF: usize>(sums: &mut [Floats<S>; MAX_LANES]) {
    if HALF < S::LANES {
        for key in 0..HALF {
            let [low, high] = sums[key].interleave(sums[key + HALF]);
            sums[key] = low + high;
        }
    }
}

/// The rows need not exist.
#[inline(always)]
fn prefetch_rows(matrix: &StridedMatrix, first: usize, count: usize) {
    if matrix.row_step == (matrix.columns * FLOAT) as isize {
        return prefetch_floats(matrix.at(first, 0), count * matrix.columns);
    }
    for row in first..first + count {
        prefetch_floats(matrix.at(row, 0), matrix.columns);
    }
}

fn transposed(matrix: StridedMatrix) -> StridedMatrix {
    StridedMatrix {
        rows: matrix.columns,
        columns: matrix.rows,
        row_step: matrix.column_step,
        column_step: matrix.row_step,
        ..matrix
    }
}

fn offsets(count: usize, lhs: Rows, output: Rows) -> ArrayVec<Row, GROUP_ROWS> {
    let as_row = |row| Row { lhs: (row * lhs.step) as isize, output: (row * output.step) as isize };
    (0..count).map(as_row).collect()
}
