//! Turns the products of a row into its scores: caps them, and adds the bias or the fill.

use std::ops::Range;

use super::operands::{Line, RowInputs};
use super::plan::Masking;
use super::vectors::update;
use crate::kernels::layout::parts;
use crate::simd::{Floats, Isa};

/// The booleans that are compared with zero at once.
const MASK_CHUNK: usize = 32;

/// What a line of the mask says of all keys at once.
#[derive(Clone)]
pub(super) struct MaskSummary {
    /// No key outside these is seen.
    span: Range<usize>,
    /// Whether a key among those may be hidden too.
    has_gaps: bool,
}

impl MaskSummary {
    pub fn of(mask: &Line<u8>) -> Self {
        if let Some(is_seen) = mask.uniform() {
            return Self { span: 0..if is_seen == 0 { 0 } else { mask.len() }, has_gaps: false };
        }
        let Some(bytes) = mask.as_slice() else {
            return Self { span: 0..mask.len(), has_gaps: true };
        };
        // Whole chunks go first, since the search for one byte does not run on vectors.
        let is_blank = |chunk: &&[u8; MASK_CHUNK]| **chunk == [0; MASK_CHUNK];
        let mut end = bytes.len();
        end -= bytes.as_rchunks().1.iter().rev().take_while(is_blank).count() * MASK_CHUNK;
        end -= bytes[..end].iter().rev().take_while(|&&byte| byte == 0).count();
        let mut start = bytes[..end].as_chunks().0.iter().take_while(is_blank).count() * MASK_CHUNK;
        start += bytes[start..end].iter().take_while(|&&byte| byte == 0).count();
        Self { span: start..end, has_gaps: bytes[start..end].contains(&0) }
    }
}

/// Whether a bias is all zeros, as that of a sequence with no padding is.
#[inline(always)]
pub(super) fn is_zero<S: Isa>(simd: S, bias: &Line<f32>) -> bool {
    if let Some(value) = bias.uniform() {
        return value == 0.0;
    }
    for vector in parts(0..bias.len(), S::LANES) {
        if !bias.load(simd, vector.start, vector.len()).equal(0.0).all() {
            return false;
        }
    }
    true
}

/// Which keys one row sees, and what it adds to their products.
pub(super) struct Scoring<'a> {
    /// It sees no keys but these.
    pub window: Range<usize>,
    pub fill: Line<'a, f32>,
    /// `None` if it is all zeros.
    bias: Option<Line<'a, f32>>,
    /// `None` if it hides no key of the window.
    mask: Option<Line<'a, u8>>,
}

impl<'a> Scoring<'a> {
    #[inline(always)]
    pub fn new(inputs: &RowInputs<'a>, summary: &MaskSummary, has_bias: bool) -> Self {
        let start = inputs.window.start.max(summary.span.start);
        let end = inputs.window.end.min(summary.span.end).max(start);
        let mask = summary.has_gaps.then_some(inputs.mask);
        Self { window: start..end, fill: inputs.fill, bias: has_bias.then_some(inputs.bias), mask }
    }

    pub fn sees_any_key(&self) -> bool {
        self.window.clone().any(|key| self.mask.is_none_or(|mask| mask.get(key) != 0))
    }

    /// `row` has the capped product with each key from `first` on.
    #[inline(always)]
    pub fn score<S: Isa>(&self, simd: S, row: &mut [f32], first: usize, masking: Masking) {
        let sees_all = self.window.start <= first && first + row.len() <= self.window.end;
        if sees_all && self.mask.is_none() && self.bias.is_none() {
            return;
        }
        let (seen, unseen) = self.split(row, first);
        for (run, first) in unseen {
            update(
                simd,
                run,
                #[inline(always)]
                |product, at, len| self.filled(product, first + at, len, masking),
            );
        }
        let (run, first) = seen;
        if let Some(mask) = self.mask {
            update(
                simd,
                run,
                #[inline(always)]
                |product, at, len| {
                    let is_hidden = mask.are_false(simd, first + at, len);
                    let mut biased = product;
                    if let Some(bias) = self.bias {
                        biased += bias.load(simd, first + at, len);
                    }
                    is_hidden.select(self.filled(product, first + at, len, masking), biased)
                },
            );
        } else if let Some(bias) = self.bias {
            update(
                simd,
                run,
                #[inline(always)]
                |product, at, len| product + bias.load(simd, first + at, len),
            );
        }
    }

    /// `row` has the weight of each key from `first` on.
    #[inline(always)]
    pub fn zero_unseen<S: Isa>(&self, simd: S, row: &mut [f32], first: usize) {
        let ((run, first), unseen) = self.split(row, first);
        for (run, _) in unseen {
            run.fill(0.0);
        }
        if let Some(mask) = self.mask {
            update(
                simd,
                run,
                #[inline(always)]
                |weight, at, len| mask.are_false(simd, first + at, len).select(0.0, weight),
            );
        }
    }

    /// The scores of unseen keys.
    #[inline(always)]
    fn filled<S: Isa>(
        &self,
        products: Floats<S>,
        at: usize,
        len: usize,
        masking: Masking,
    ) -> Floats<S> {
        let fill = self.fill.load(products.simd(), at, len);
        if masking.adds_fill { products + fill } else { fill }
    }

    /// The run of a row within the window, and those before and after it.
    #[inline(always)]
    fn split<'r>(&self, row: &'r mut [f32], first: usize) -> (KeyRun<'r>, [KeyRun<'r>; 2]) {
        let start = self.window.start.saturating_sub(first).min(row.len());
        let end = self.window.end.saturating_sub(first).min(row.len());
        let (row, after) = row.split_at_mut(end);
        let (before, within) = row.split_at_mut(start);
        ((within, first + start), [(before, first), (after, first + end)])
    }
}

/// A part of a row, and the position of its first key.
type KeyRun<'r> = (&'r mut [f32], usize);
