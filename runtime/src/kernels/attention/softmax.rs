//! The online softmax of a block, which turns its products into weights a tile at a time.
#![allow(unsafe_code)]

use std::ops::Range;
use std::slice::from_raw_parts_mut;

use tenon_element::ElementType;

use crate::math::{self, Unary};
use crate::simd::{Floats, Isa, select};

const FLOAT: isize = size_of::<f32>() as isize;

/// What one row sees, and what it has seen so far.
pub(super) struct RowState {
    /// It sees no keys but these.
    pub window: Range<usize>,
    /// Its bias and its mask for the first of all keys.
    pub bias: *const u8,
    pub mask: *const u8,
    /// Where its result goes.
    pub output: *mut u8,
    /// The greatest score so far.
    pub most: f32,
    /// The sum of `exp(score - most)`.
    pub total: f32,
}

impl RowState {
    /// The part of a tile that is within the window, counted from the tile's first key.
    #[inline(always)]
    fn part_of(&self, tile: &Range<usize>) -> Range<usize> {
        let start = self.window.start.clamp(tile.start, tile.end);
        start - tile.start..self.window.end.clamp(start, tile.end) - tile.start
    }
}

/// What the rows of a block share.
pub(super) struct Softmax {
    pub scale: f32,
    pub soft_cap: f32,
    /// The bytes from one key to the next.
    pub bias_step: isize,
    pub mask_step: isize,
    /// The aligned scores of a tile, with rows that are `score_step` bytes apart.
    pub scores: *mut u8,
    pub score_step: usize,
    /// The aligned, contiguous rows of weighted sums of the values.
    pub sums: *mut u8,
    pub value_size: usize,
}

impl Softmax {
    /// Turns the products with a tile's keys into weights, and brings the sums so far to their
    /// scale.
    ///
    /// # Safety
    /// Each row's products and sums must be written, and its bias and mask be valid in its window.
    pub unsafe fn weigh(&self, rows: &mut [RowState], tile: &Range<usize>) {
        // SAFETY: the caller's promise; the instruction set is the machine's.
        unsafe {
            select!(S => S::assume().vectorize(
                #[inline(always)]
                || self.score_rows(S::assume(), rows, tile)
            ));
        }
        // In a loop of their own, the exponentials need not wait for the maximum of their row.
        let sum_exp = math::sum_exp();
        for (row, state) in rows.iter_mut().enumerate() {
            let shift = if state.most == f32::NEG_INFINITY { 0.0 } else { state.most };
            // SAFETY: the caller's promise; a routine may work in place.
            let sum = unsafe {
                let scores = &mut self.scores_of(row, tile)[state.part_of(tile)];
                let start = scores.as_mut_ptr().cast();
                sum_exp(start, start, scores.len(), shift.to_bits().into())
            };
            state.total += f32::from_bits(sum as u32);
        }
    }

    /// Divides each row's sums by the total of its weights, into its output.
    ///
    /// # Safety
    /// Each row's sums must be written, and its output be valid.
    pub unsafe fn finish(&self, rows: &[RowState], zeroes_masked_rows: bool) {
        // SAFETY: the caller's promise; the instruction set is the machine's.
        unsafe {
            select!(S => S::assume().vectorize(
                #[inline(always)]
                || self.finish_rows(rows, zeroes_masked_rows)
            ));
        }
    }

    #[inline(always)]
    unsafe fn finish_rows(&self, rows: &[RowState], zeroes_masked_rows: bool) {
        for (row, state) in rows.iter().enumerate() {
            // Otherwise a masked row is 0 / 0.
            let gives_zeros = state.total == 0.0 && zeroes_masked_rows;
            let factor = if gives_zeros { 0.0 } else { 1.0 / state.total };
            let output = state.output.cast::<f32>();
            // SAFETY: that of `finish`.
            unsafe {
                for (column, sum) in self.sums_of(row).iter().enumerate() {
                    output.add(column).write_unaligned(sum * factor);
                }
            }
        }
    }

    /// Leaves scores within each row's window, and weights of zero outside it.
    #[inline(always)]
    unsafe fn score_rows<S: Isa>(&self, simd: S, rows: &mut [RowState], tile: &Range<usize>) {
        for (row, state) in rows.iter_mut().enumerate() {
            // SAFETY: that of `weigh`.
            let (products, sums) = unsafe { (self.scores_of(row, tile), self.sums_of(row)) };
            let seen = state.part_of(tile);
            if seen.len() < tile.len() {
                products[..seen.start].fill(0.0);
                products[seen.end..].fill(0.0);
            }
            if seen.is_empty() {
                continue;
            }
            let first_key = tile.start + seen.start;
            let scores = &mut products[seen];
            // SAFETY: that of `weigh`.
            unsafe { self.score(simd, state, first_key, scores) };
            let most = greatest(simd, scores, state.most);
            // Until a key has been seen, the sums hold only zeros and NaN.
            if state.most > f32::NEG_INFINITY && most > state.most {
                let factor = (state.most - most).exp();
                state.total *= factor;
                multiply(simd, sums, factor);
            }
            state.most = most;
        }
    }

    /// # Safety
    /// The row must be written, and be used by nothing else for `'m`.
    #[inline(always)]
    unsafe fn scores_of<'m>(&self, row: usize, tile: &Range<usize>) -> &'m mut [f32] {
        // SAFETY: the caller's promise.
        unsafe { from_raw_parts_mut(self.scores.add(row * self.score_step).cast(), tile.len()) }
    }

    /// # Safety
    /// As for [`Self::scores_of`].
    #[inline(always)]
    unsafe fn sums_of<'m>(&self, row: usize) -> &'m mut [f32] {
        let len = self.value_size;
        // SAFETY: the caller's promise.
        unsafe { from_raw_parts_mut(self.sums.cast::<f32>().add(row * len), len) }
    }

    /// Turns products into scores. There is at least one, and all are within the row's window.
    #[inline(always)]
    unsafe fn score<S: Isa>(&self, simd: S, row: &RowState, first_key: usize, scores: &mut [f32]) {
        multiply(simd, scores, self.scale);
        if self.soft_cap > 0.0 {
            for score in &mut *scores {
                *score /= self.soft_cap;
            }
            let tanh = math::unary(Unary::Tanh, ElementType::F32).expect("f32 has every routine");
            let start = scores.as_mut_ptr().cast();
            // SAFETY: a routine may work in place.
            unsafe { tanh(start, start, scores.len()) };
            multiply(simd, scores, self.soft_cap);
        }

        let bias = row.bias.wrapping_offset(first_key as isize * self.bias_step);
        let mask = row.mask.wrapping_offset(first_key as isize * self.mask_step);
        // SAFETY: the keys are within the window. The arms with a literal step become vector code.
        unsafe {
            match self.bias_step {
                0 if bias.cast::<f32>().read_unaligned() == 0.0 => {}
                FLOAT => add_bias(scores, bias, FLOAT),
                step => add_bias(scores, bias, step),
            }
            match self.mask_step {
                0 if mask.read() != 0 => {}
                1 => apply_mask(scores, mask, 1),
                step => apply_mask(scores, mask, step),
            }
        }
    }
}

/// The greatest of `floor` and the scores. With a NaN among them it is arbitrary, since the row's
/// result is NaN anyway.
#[inline(always)]
fn greatest<S: Isa>(simd: S, scores: &[f32], floor: f32) -> f32 {
    let Some(last) = scores.len().checked_sub(S::LANES) else {
        return scores.iter().copied().fold(floor, f32::max);
    };
    // The last vector may overlap the one before it.
    let mut most = Floats::from_slice(simd, &scores[last..]).max(floor);
    for chunk in scores.chunks_exact(S::LANES) {
        most = most.max(Floats::from_slice(simd, chunk));
    }
    most.reduce_max()
}

#[inline(always)]
fn multiply<S: Isa>(simd: S, elements: &mut [f32], factor: f32) {
    let mut chunks = elements.chunks_exact_mut(S::LANES);
    for chunk in &mut chunks {
        (Floats::from_slice(simd, chunk) * factor).store_slice(chunk);
    }
    for element in chunks.into_remainder() {
        *element *= factor;
    }
}

/// # Safety
/// `bias` must have an `f32` for each score, `step` bytes apart.
#[inline(always)]
unsafe fn add_bias(scores: &mut [f32], bias: *const u8, step: isize) {
    for (key, score) in scores.iter_mut().enumerate() {
        // SAFETY: the caller's promise.
        *score += unsafe { bias.offset(key as isize * step).cast::<f32>().read_unaligned() };
    }
}

/// # Safety
/// `mask` must have a byte for each score, `step` bytes apart.
#[inline(always)]
unsafe fn apply_mask(scores: &mut [f32], mask: *const u8, step: isize) {
    for (key, score) in scores.iter_mut().enumerate() {
        // SAFETY: the caller's promise.
        let is_seen = unsafe { mask.offset(key as isize * step).read() } != 0;
        *score = if is_seen { *score } else { f32::NEG_INFINITY };
    }
}
