//! Winograd's transforms along one axis, for vectors of channels.
//!
//! A tile of `2 * PAIRS + 2` inputs is evaluated at zero, at `PAIRS` pairs of opposite points, and at infinity, in that
//! order. Opposite points share the sums of their even and of their odd terms.
#![allow(unsafe_code)]

use fearless_simd::prelude::*;

use crate::simd::{self, Isa, select};

pub(super) const MAX_POINTS: usize = 10;
const MAX_PAIRS: usize = 4;
const MAX_OUTPUTS: usize = 6;

/// The positive points: of all sets of short binary fractions, those that amplify rounding errors the least.
const fn points(pairs: usize) -> &'static [f64] {
    match pairs {
        2 => &[0.75, 1.375],
        3 => &[0.5, 1.0, 2.0],
        _ => &[0.375, 0.875, 1.25, 2.0],
    }
}

/// Row `skip` holds the coefficients in `y`, lowest first, of the product of `y - p²` over all points but that one.
const fn polynomials(pairs: usize) -> [[f32; MAX_PAIRS + 1]; MAX_PAIRS + 1] {
    let mut rows = [[0.0; MAX_PAIRS + 1]; MAX_PAIRS + 1];
    let mut skip = 0;
    while skip <= pairs {
        let (row, mut pair) = (&mut rows[skip], 0);
        row[0] = 1.0;
        while pair < pairs {
            let (square, mut degree) = (points(pairs)[pair] * points(pairs)[pair], pairs + 1);
            while pair != skip && degree > 0 {
                degree -= 1;
                let lower = if degree > 0 { row[degree - 1] as f64 } else { 0.0 };
                row[degree] = (lower - square * row[degree] as f64) as f32;
            }
            pair += 1;
        }
        skip += 1;
    }
    rows
}

/// `count` runs of `len` floats, at least a vector's worth, at each of several addresses. Steps are in bytes.
#[derive(Clone, Copy)]
pub(super) struct Lines {
    pub from: [*const u8; MAX_POINTS],
    pub from_step: usize,
    pub to: [*mut u8; MAX_POINTS],
    pub to_step: usize,
    pub count: usize,
    pub len: usize,
}

/// The transforms for a kernel of some length.
#[derive(Clone, Copy, Debug)]
pub(super) struct Transform {
    pub taps: usize,
    pub points: usize,
    pub outputs: usize,
    forward: unsafe fn(&Lines),
    backward: unsafe fn(&Lines, usize, usize) -> bool,
}

impl Transform {
    /// With two to four `pairs`, and so many `taps` that a tile has two to six outputs.
    pub fn new(pairs: usize, taps: usize) -> Self {
        select!(S => match pairs {
            2 => Self::with::<S, 2>(taps),
            3 => Self::with::<S, 3>(taps),
            _ => Self::with::<S, 4>(taps),
        })
    }

    fn with<S: Isa, const PAIRS: usize>(taps: usize) -> Self {
        let points = 2 * PAIRS + 2;
        Self { taps, points, outputs: points + 1 - taps, forward: forward::<S, PAIRS>, backward: backward::<S, PAIRS> }
    }

    /// The share of weight `tap` in the transformed weight at `point`.
    pub fn weight(&self, point: usize, tap: usize) -> f64 {
        let finite = || [0.0].into_iter().chain(points(self.points / 2 - 1).iter().flat_map(|&point| [point, -point]));
        match finite().nth(point) {
            Some(at) => {
                at.powi(tap as i32) / finite().filter(|&other| other != at).map(|other| at - other).product::<f64>()
            }
            None => f64::from(tap + 1 == self.taps),
        }
    }

    /// Turns `points` inputs into `points` factors.
    ///
    /// # Safety
    /// The lines must be valid, and those written apart from those read.
    pub unsafe fn forward(&self, lines: &Lines) {
        // SAFETY: the caller's promise.
        unsafe { (self.forward)(lines) }
    }

    /// Turns `points` products into `outputs` results, writes at most `wanted`, and tells whether they are surely all finite.
    ///
    /// # Safety
    /// As for [`Self::forward`].
    pub unsafe fn backward(&self, lines: &Lines, wanted: usize) -> bool {
        // SAFETY: the caller's promise.
        unsafe { (self.backward)(lines, self.outputs, wanted.min(self.outputs)) }
    }
}

/// Calls `body` with the offsets of each vector, as read and as written. The last of a run is moved back to fit.
#[inline(always)]
fn for_each_vector<S: Isa>(simd: S, lines: &Lines, mut body: impl FnMut(usize, usize)) {
    simd.vectorize(
        #[inline(always)]
        move || {
            let (Lines { from_step, to_step, count, len, .. }, lanes) = (*lines, S::f32s::LEN);
            for run in 0..count {
                for at in (0..len.div_ceil(lanes)).map(|vector| (vector * lanes).min(len - lanes) * 4) {
                    body(run * from_step + at, run * to_step + at);
                }
            }
        },
    )
}

unsafe fn forward<S: Isa, const PAIRS: usize>(lines: &Lines) {
    // SAFETY: `Transform::new` selected `S`, and the caller vouches for the lines.
    unsafe {
        let (simd, Lines { from, to, .. }) = (S::assume(), *lines);
        for_each_vector(
            simd,
            lines,
            #[inline(always)]
            move |read, written| {
                let polynomials = const { polynomials(PAIRS) };
                let mut inputs = [S::f32s::splat(simd, 0.0); MAX_POINTS];
                for (input, from) in inputs.iter_mut().zip(&from).take(2 * PAIRS + 2) {
                    *input = simd::load(simd, from.add(read));
                }
                let all = &polynomials[PAIRS][..PAIRS];
                simd::store(to[0].add(written), alternate::<S>(&inputs, all));
                simd::store(to[2 * PAIRS + 1].add(written), alternate::<S>(&inputs[1..], all));
                for pair in 0..PAIRS {
                    let (others, point) = (&polynomials[pair][..PAIRS - 1], points(PAIRS)[pair] as f32);
                    let (odd, even) = (alternate::<S>(&inputs[1..], others), alternate::<S>(&inputs[2..], others));
                    simd::store(to[2 * pair + 1].add(written), odd.mul_add(point, even));
                    simd::store(to[2 * pair + 2].add(written), odd.mul_add(-point, even));
                }
            },
        )
    }
}

/// Weighs every other input by a coefficient, and the one after the last of those by one.
#[inline(always)]
fn alternate<S: Isa>(inputs: &[S::f32s], coefficients: &[f32]) -> S::f32s {
    let mut sum = inputs[2 * coefficients.len()];
    for (index, &coefficient) in coefficients.iter().enumerate() {
        sum = inputs[2 * index].mul_add(coefficient, sum);
    }
    sum
}

unsafe fn backward<S: Isa, const PAIRS: usize>(lines: &Lines, outputs: usize, wanted: usize) -> bool {
    // SAFETY: `Transform::new` selected `S`, and the caller vouches for the lines.
    unsafe {
        let (simd, Lines { from, to, .. }) = (S::assume(), *lines);
        let mut is_finite = false;
        simd.vectorize(
            #[inline(always)]
            || {
                let zero = S::f32s::splat(simd, 0.0);
                let mut check = zero;
                for_each_vector(
                    simd,
                    lines,
                    #[inline(always)]
                    |read, written| {
                        let mut products = [zero; MAX_POINTS];
                        for (product, from) in products.iter_mut().zip(&from).take(2 * PAIRS + 2) {
                            *product = simd::load(simd, from.add(read));
                        }
                        let mut total = zero;
                        for (index, to) in to.iter().enumerate().take(MAX_OUTPUTS) {
                            if index < wanted {
                                let result = result::<S, PAIRS>(&products, index, index + 1 == outputs);
                                simd::store(to.add(written), result);
                                total = if index == 0 { result } else { total + result };
                            }
                        }
                        check = total.mul_add(zero, check);
                    },
                );
                is_finite = !check.is_nan().any_true();
            },
        );
        is_finite
    }
}

#[inline(always)]
fn result<S: Isa, const PAIRS: usize>(products: &[S::f32s; MAX_POINTS], index: usize, is_last: bool) -> S::f32s {
    let mut sum = products[0];
    for pair in 0..PAIRS {
        let (positive, negative) = (products[2 * pair + 1], products[2 * pair + 2]);
        let both = if index.is_multiple_of(2) { positive + negative } else { positive - negative };
        let power = (0..index).fold(1.0, |power, _| power * points(PAIRS)[pair]) as f32;
        sum = if index > 0 && pair == 0 { both * power } else { both.mul_add(power, sum) };
    }
    if is_last { sum + products[2 * PAIRS + 1] } else { sum }
}
