//! Winograd's transforms along one axis, for vectors of channels.
//!
//! A tile of `2 * PAIRS + 2` inputs is evaluated at zero, at `PAIRS` pairs of opposite points, and
//! at infinity, in that order. Opposite points share the sums of their even and of their odd terms.
#![allow(unsafe_code)]

use super::FLOAT;
use crate::simd::{Floats, Isa, Real, select};

pub(super) const MAX_POINTS: usize = 10;
/// The most taps of a filter: five by five.
pub(super) const MAX_TAPS: usize = 25;
const MAX_PAIRS: usize = 4;

/// The positive points: of all sets of short binary fractions, those that amplify rounding errors
/// the least.
const fn points(pairs: usize) -> &'static [f64] {
    match pairs {
        2 => &[0.75, 1.375],
        3 => &[0.5, 1.0, 2.0],
        _ => &[0.375, 0.875, 1.25, 2.0],
    }
}

/// Row `skip` holds the coefficients in `y`, lowest first, of the product of `y - p²` over all
/// points but that one.
const fn polynomials(pairs: usize) -> [[f32; MAX_PAIRS + 1]; MAX_PAIRS + 1] {
    let mut rows = [[0.0; MAX_PAIRS + 1]; MAX_PAIRS + 1];
    let mut skip = 0;
    while skip <= pairs {
        let row = &mut rows[skip];
        let mut pair = 0;
        row[0] = 1.0;
        while pair < pairs {
            let square = points(pairs)[pair] * points(pairs)[pair];
            // Multiplies the row by `y - square`, from the top so that it can do so in place.
            let mut degree = pairs + 1;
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

/// Row `index` holds each point to the power of `index`.
const fn powers<const PAIRS: usize, const OUTPUTS: usize>() -> [[f32; PAIRS]; OUTPUTS] {
    let mut rows = [[1.0; PAIRS]; OUTPUTS];
    let mut entry = PAIRS;
    while entry < PAIRS * OUTPUTS {
        let index = entry / PAIRS;
        let pair = entry % PAIRS;
        rows[index][pair] = rows[index - 1][pair] * points(PAIRS)[pair] as f32;
        entry += 1;
    }
    rows
}

/// What a transform reads and writes: at each of several addresses, `count` runs of `len` floats,
/// at least a vector's worth. Steps are in bytes, from one run to the next.
pub(super) struct Streams {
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
    inputs_to_factors: unsafe fn(&Streams),
    products_to_outputs: unsafe fn(&Streams) -> bool,
}

impl Transform {
    /// The transforms with this many points, if there are any for this many taps.
    pub fn new(points: usize, taps: usize) -> Option<Self> {
        select!(S => Some(match (points, taps) {
            (6, 2) => Self::with::<S, 2, 5>(),
            (6, 3) => Self::with::<S, 2, 4>(),
            (6, 5) => Self::with::<S, 2, 2>(),
            (8, 3) => Self::with::<S, 3, 6>(),
            (8, 4) => Self::with::<S, 3, 5>(),
            (10, 5) => Self::with::<S, 4, 6>(),
            (10, 7) => Self::with::<S, 4, 4>(),
            _ => return None,
        }))
    }

    fn with<S: Isa, const PAIRS: usize, const OUTPUTS: usize>() -> Self {
        let points = 2 * PAIRS + 2;
        let inputs_to_factors = inputs_to_factors::<S, PAIRS>;
        let products_to_outputs = products_to_outputs::<S, PAIRS, OUTPUTS>;
        Self {
            taps: points + 1 - OUTPUTS,
            points,
            outputs: OUTPUTS,
            inputs_to_factors,
            products_to_outputs,
        }
    }

    /// The share of weight `tap` in the transformed weight at `point`: the kernel's polynomial at
    /// that point, over the denominator of its Lagrange polynomial.
    pub fn tap_share(&self, point: usize, tap: usize) -> f64 {
        let pairs = points(self.points / 2 - 1).iter().flat_map(|&point| [point, -point]);
        let finite_points = [0.0].into_iter().chain(pairs);
        let Some(at) = finite_points.clone().nth(point) else {
            // At infinity, a polynomial is its leading coefficient.
            return f64::from(tap + 1 == self.taps);
        };
        let others = finite_points.filter(|&other| other != at);
        at.powi(tap as i32) / others.map(|other| at - other).product::<f64>()
    }

    /// Turns `points` inputs into `points` factors.
    ///
    /// # Safety
    /// The streams must be valid, and those written apart from those read.
    pub unsafe fn inputs_to_factors(&self, streams: &Streams) {
        // SAFETY: the caller's promise.
        unsafe { (self.inputs_to_factors)(streams) }
    }

    /// Turns `points` products into `outputs` results, writes at most `wanted`, and tells whether
    /// they are surely all finite.
    ///
    /// # Safety
    /// As for [`Self::inputs_to_factors`].
    #[inline]
    pub unsafe fn products_to_outputs(&self, streams: &mut Streams, wanted: usize) -> bool {
        // Results are written from the last to the first, so the first covers those that are not
        // wanted.
        for index in wanted..self.outputs {
            streams.to[index] = streams.to[0];
        }
        // SAFETY: the caller's promise.
        wanted == 0 || unsafe { (self.products_to_outputs)(streams) }
    }
}

/// Calls `body` with the offsets of each vector, as read and as written. The last of a run is moved
/// back to fit.
#[inline(always)]
fn for_each_vector<S: Isa>(streams: &Streams, mut body: impl FnMut(usize, usize)) {
    let Streams { from_step, to_step, count, len, .. } = *streams;
    let run_bytes = len * FLOAT;
    let vector_bytes = S::LANES * FLOAT;
    for run in 0..count {
        let mut next = 0;
        while next < run_bytes {
            let at = next.min(run_bytes - vector_bytes);
            body(run * from_step + at, run * to_step + at);
            next += vector_bytes;
        }
    }
}

#[inline(always)]
unsafe fn load_tile<S: Isa>(simd: S, from: &[*const u8], at: usize) -> [Floats<S>; MAX_POINTS] {
    let mut tile = [Floats::splat(simd, 0.0); MAX_POINTS];
    for (vector, from) in tile.iter_mut().zip(from) {
        // SAFETY: the caller names a vector of valid streams.
        *vector = unsafe { Floats::load(simd, from.add(at)) };
    }
    tile
}

unsafe fn inputs_to_factors<S: Isa, const PAIRS: usize>(streams: &Streams) {
    // SAFETY: `Transform::new` selected `S`, and the caller vouches for the streams.
    unsafe {
        let simd = S::assume();
        simd.vectorize(
            #[inline(always)]
            move || {
                for_each_vector::<S>(
                    streams,
                    #[inline(always)]
                    |read, written| {
                        let inputs = load_tile(simd, &streams.from[..2 * PAIRS + 2], read);
                        let factors = evaluate::<S, PAIRS>(inputs);
                        for (to, &factor) in streams.to[..2 * PAIRS + 2].iter().zip(&factors) {
                            factor.store(to.add(written));
                        }
                    },
                )
            },
        )
    }
}

unsafe fn products_to_outputs<S: Isa, const PAIRS: usize, const OUTPUTS: usize>(
    streams: &Streams,
) -> bool {
    // SAFETY: `Transform::new` selected `S`, and the caller vouches for the streams.
    unsafe {
        let simd = S::assume();
        simd.vectorize(
            #[inline(always)]
            move || {
                let mut total = Floats::splat(simd, 0.0);
                for_each_vector::<S>(
                    streams,
                    #[inline(always)]
                    |read, written| {
                        let products = load_tile(simd, &streams.from[..2 * PAIRS + 2], read);
                        let results = interpolate::<S, PAIRS, OUTPUTS>(products);
                        for (to, &result) in streams.to[..OUTPUTS].iter().zip(&results).rev() {
                            result.store(to.add(written));
                        }
                        // Every product has a part in the first result or the last.
                        total += results[0] + results[OUTPUTS - 1];
                    },
                );
                total.is_finite().all()
            },
        )
    }
}

/// The input transform. The factor at a point weighs the inputs by the coefficients of the
/// polynomial whose roots are all the other points.
#[inline(always)]
fn evaluate<S: Isa, const PAIRS: usize>(
    inputs: [Floats<S>; MAX_POINTS],
) -> [Floats<S>; MAX_POINTS] {
    let polynomials = const { polynomials(PAIRS) };
    let mut factors = inputs;
    factors[0] = sum_alternate::<S>(&inputs, &polynomials[PAIRS][..PAIRS]);
    factors[2 * PAIRS + 1] = sum_alternate::<S>(&inputs[1..], &polynomials[PAIRS][..PAIRS]);
    for pair in 0..PAIRS {
        let others = &polynomials[pair][..PAIRS - 1];
        let point = points(PAIRS)[pair] as f32;
        let odd = sum_alternate::<S>(&inputs[1..], others);
        let even = sum_alternate::<S>(&inputs[2..], others);
        factors[2 * pair + 1] = odd.mul_add(point, even);
        factors[2 * pair + 2] = odd.mul_add(-point, even);
    }
    factors
}

/// Weighs every other input by a coefficient, and the one after the last of those by one.
#[inline(always)]
fn sum_alternate<S: Isa>(inputs: &[Floats<S>], coefficients: &[f32]) -> Floats<S> {
    let mut sum = inputs[2 * coefficients.len()];
    for (index, &coefficient) in coefficients.iter().enumerate() {
        sum = inputs[2 * index].mul_add(coefficient, sum);
    }
    sum
}

/// The output transform. Result `i` sums each product times its point to the power of `i`, so zero
/// counts only in the first result, and infinity only in the last.
#[inline(always)]
fn interpolate<S: Isa, const PAIRS: usize, const OUTPUTS: usize>(
    products: [Floats<S>; MAX_POINTS],
) -> [Floats<S>; OUTPUTS] {
    let powers = const { powers::<PAIRS, OUTPUTS>() };
    let mut results = [products[0]; OUTPUTS];
    results[OUTPUTS - 1] = products[2 * PAIRS + 1];
    for pair in 0..PAIRS {
        let positive = products[2 * pair + 1];
        let negative = products[2 * pair + 2];
        // Even powers see the sum of a pair, and odd ones its difference.
        let parts = [positive + negative, positive - negative];
        results[0] += parts[0];
        for index in 1..OUTPUTS {
            let part = parts[index % 2];
            let power = powers[index][pair];
            // The inner results start with the first pair, in place of their placeholder.
            results[index] = if pair == 0 && index + 1 < OUTPUTS {
                part * power
            } else {
                part.mul_add(power, results[index])
            };
        }
    }
    results
}
