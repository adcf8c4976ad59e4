//! Proves that the keys outside a row's window change nothing, so that they need no products.
//!
//! That takes two things. Their weights must be zero, though a finite fill gives them a score. And
//! their values must be finite, since zero times anything else is NaN.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::operands::{Line, Problem};
use super::plan::{KEYS, VALUES};
use super::softmax::NEGLIGIBLE;
use super::vectors::{for_each_vector, padded};
use crate::kernels::Error;
use crate::kernels::pacer::Pacer;
use crate::simd::{Floats, Isa, Real};

/// Room for the rounding of a product and of its bound.
const SAFETY_FACTOR: f32 = 2.0;
/// A survey has no magnitudes with these bits.
pub(super) const NOT_SURVEYED: u64 = u64::MAX;

/// The greatest magnitudes among some keys and their values. Each is infinite if it has met a NaN.
#[derive(Clone, Copy)]
pub(super) struct Survey {
    /// Zero unless the products of unseen keys count.
    keys: f32,
    values: f32,
}

impl Survey {
    /// Of all keys, once for all the blocks of a problem. Two workers may both make it.
    pub fn shared<S: Isa>(
        simd: S,
        problem: &Problem,
        slot: &AtomicU64,
        pacer: &mut Pacer,
    ) -> Result<Self, Error> {
        let known = slot.load(Relaxed);
        if known != NOT_SURVEYED {
            let [keys, values] = bytemuck::cast(known);
            return Ok(Self { keys, values });
        }
        let survey = Self::outside(simd, problem, 0..0, pacer)?;
        slot.store(bytemuck::cast([survey.keys, survey.values]), Relaxed);
        Ok(survey)
    }

    /// Of the keys before and after `covered`.
    pub fn outside<S: Isa>(
        simd: S,
        problem: &Problem,
        covered: Range<usize>,
        pacer: &mut Pacer,
    ) -> Result<Self, Error> {
        let keys = (0..covered.start).chain(covered.end.max(covered.start)..problem.plan.keys);
        let mut magnitude = |input| greatest_magnitude(simd, problem, input, keys.clone(), pacer);
        let products_count = problem.plan.masking.adds_fill;
        Ok(Self {
            keys: if products_count { magnitude(KEYS)? } else { 0.0 },
            values: magnitude(VALUES)?,
        })
    }

    pub fn has_finite_values(&self) -> bool {
        self.values.is_finite()
    }

    /// A bound on what the products of a query add to the fill, given the sum of its magnitudes.
    pub fn product_bound(&self, query_norm: f32) -> f32 {
        query_norm * self.keys * SAFETY_FACTOR
    }
}

/// Whether scores of at most `highest` have no weight beside one of `most`. Not if either is NaN.
pub(super) fn is_negligible(highest: f32, most: f32) -> bool {
    highest == f32::NEG_INFINITY || highest - most < NEGLIGIBLE
}

/// The greatest element, or NaN if there is one.
#[inline(always)]
pub(super) fn greatest<S: Isa>(simd: S, line: &Line<f32>) -> f32 {
    if let Some(value) = line.uniform() {
        return value;
    }
    let mut most = Floats::splat(simd, f32::NEG_INFINITY);
    let mut has_nan = false;
    for_each_vector::<S>(
        line.len(),
        #[inline(always)]
        |at, len| {
            let elements = padded(line.load(simd, at, len), len, f32::NEG_INFINITY);
            most = most.max(elements);
            has_nan |= !elements.equal(elements).all();
        },
    );
    if has_nan { f32::NAN } else { most.reduce_max() }
}

fn greatest_magnitude<S: Isa>(
    simd: S,
    problem: &Problem,
    input: usize,
    keys: impl Iterator<Item = usize>,
    pacer: &mut Pacer,
) -> Result<f32, Error> {
    simd.vectorize(
        #[inline(always)]
        || {
            let zero = Floats::splat(simd, 0.0);
            let mut most = zero;
            // Zero times each element, which stays zero while they are finite.
            let mut probe = zero;
            for key in keys {
                let line = problem.entry(input, key);
                pacer.spend(line.len() + 1)?;
                // Each key has sums of its own, so that it need not wait for the one before.
                let mut own_most = zero;
                let mut own_probe = zero;
                for_each_vector::<S>(
                    line.len(),
                    #[inline(always)]
                    |at, len| {
                        let elements = line.load(simd, at, len);
                        own_most = own_most.max(elements.abs());
                        own_probe = elements.mul_add(zero, own_probe);
                    },
                );
                most = most.max(own_most);
                probe += own_probe;
            }
            Ok(if probe.reduce_sum() == 0.0 { most.reduce_max() } else { f32::INFINITY })
        },
    )
}
