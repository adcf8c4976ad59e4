//! Special functions that `core` lacks, from series and continued fractions in `f64`.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, PI, SQRT_2};

use ElementType::F64;
use Elementwise::{Digamma, Erfc, Lgamma, Or};

use super::prelude::*;

/// Iterations stop once no term changes by more than this, or after so many.
const TOLERANCE: f64 = 1e-15;
const MAX_TERMS: i64 = 20_000;

/// From this shape on, a gamma variable's cube root is normal to eight digits, and the continued
/// fractions are slow.
const LARGE_SHAPE: f64 = 1e7;
/// Up to this shape, the upper incomplete gamma function is in proportion to the shape to six
/// digits.
const SMALL_SHAPE: f64 = 1e-8;

pub(super) fn rows() -> Vec<Row> {
    vec![
        in_f64("Ndtri", |[p]| Ok(normal_quantile(p))),
        in_f64("Erfinv", |[y]| Ok(inverse_erf(y))),
        in_f64("Igamma", |[a, x]| Ok(incomplete_gammas(a, x)?[0])),
        in_f64("Igammac", |[a, x]| Ok(incomplete_gammas(a, x)?[1])),
        in_f64("Betainc", |[a, b, x]| incomplete_beta(a, b, x)),
        in_f64("Zeta", |[s, q]| hurwitz_zeta(s, q)),
        in_f64("Polygamma", |[n, x]| polygamma(n, x)),
        in_f64("BesselI0e", |[x]| Ok(scaled_bessel(0.0, x))),
        in_f64("BesselI1e", |[x]| Ok(scaled_bessel(1.0, x))),
        in_f64("BesselI0", |[x]| Ok(scaled_bessel(0.0, x) * x.abs().exp())),
        in_f64("BesselI1", |[x]| Ok(scaled_bessel(1.0, x) * x.abs().exp())),
    ]
}

/// A function of `N` operands, which it is given as `f64` tensors of one shape.
fn in_f64<const N: usize>(name: &'static str, function: fn([Val; N]) -> Result<Val>) -> Row {
    op(name, move |node| {
        let operands = node.first::<N>()?;
        let wide = node.builder().broadcast_together(&operands.map(|x| x.cast(F64)))?;
        Ok(function(std::array::from_fn(|position| wide[position]))?.cast(operands[0].element()?))
    })
}

fn normal_quantile(p: Val) -> Val {
    let size = erf_root((p * 2 - 1).abs(), p.min(1.0 - p) * 2) * SQRT_2;
    p.less(0.5).select(-size, size)
}

pub(super) fn inverse_erf(y: Val) -> Val {
    let size = erf_root(y.abs(), 1.0 - y.abs());
    y.equal(0).select(y, y.less(0).select(-size, size))
}

/// The `x` at which `erf(x)` is `inner` and `erfc(x)` is `outer`. They add up to 1, but only the
/// lesser has all its digits, so that one is solved for.
fn erf_root<'b>(inner: Val<'b>, outer: Val<'b>) -> Val<'b> {
    // Hastings' rational approximation of the normal quantile is good to three digits, and near 0
    // the tangent is better.
    let t = ((outer * 0.5).log() * -2).sqrt();
    let quantile = t
        - ((t * 0.010328 + 0.802853) * t + 2.515517)
            / (((t * 0.001308 + 0.189269) * t + 1.432788) * t + 1);
    let mut x = inner.less(0.05).select(inner / FRAC_2_SQRT_PI, quantile * FRAC_1_SQRT_2);
    // Each of Halley's steps triples the digits.
    for _ in 0..2 {
        let excess = inner.less(0.5).select(x.erf() - inner, outer - x.map(Erfc));
        // The whole of `exp(x^2)` would overflow far out in the tail.
        let half_growth = (x * x * 0.5).exp();
        let step = excess * half_growth * half_growth / FRAC_2_SQRT_PI;
        x = x - step / (x * step + 1);
    }
    outer.equal(0).select(f64::INFINITY, x)
}

/// `first + a(1) / (b(1) + a(2) / (b(2) + ..))` by Lentz's method, where `term(n)` gives
/// `[a(n), b(n)]`.
fn continued_fraction<'b>(
    first: Val<'b>,
    term: impl Fn(Val<'b>) -> [Val<'b>; 2],
) -> Result<Val<'b>> {
    let b = first.builder();
    let nonzero = |x: Val<'b>| x.equal(0).select(1e-300, x);
    let step = |state: &[Val<'b>]| {
        let [numerator, denominator] = term(state[0].cast(F64));
        let c = nonzero(denominator + numerator / state[3]);
        let d = 1.0 / nonzero(denominator + numerator * state[4]);
        let goes_on =
            reduce_all((c * d - 1).abs().greater(TOLERANCE), Or) & state[0].less(MAX_TERMS);
        Ok(vec![state[0] + 1, goes_on, state[2] * c * d, c, d])
    };
    let initial = [b.index(1), b.boolean(true), nonzero(first), nonzero(first), first.full_like(0)];
    Ok(b.while_loop(&initial, |state| Ok(state[1]), step)?[2])
}

/// The regularised lower and upper incomplete gamma functions.
fn incomplete_gammas<'b>(a: Val<'b>, x: Val<'b>) -> Result<[Val<'b>; 2]> {
    let is_large = a.greater(LARGE_SHAPE) & a.less(f64::INFINITY) & x.greater(0);
    let is_small = a.greater(0) & a.less(SMALL_SHAPE) & x.greater(0);
    let [lower, upper] =
        gammas_by_fraction(is_large.select(1, is_small.select(SMALL_SHAPE, a)), x)?;
    let scaled_upper = upper * (a / SMALL_SHAPE);
    // Wilson and Hilferty's approximation.
    let cube_root_excess = (((x - a) / a).log1p() / 3).expm1();
    let deviations = (cube_root_excess + 1.0 / (a * 9)) * (a * 4.5).sqrt();
    Ok([
        is_large.select((-deviations).map(Erfc) * 0.5, is_small.select(1.0 - scaled_upper, lower)),
        is_large.select(deviations.map(Erfc) * 0.5, is_small.select(scaled_upper, upper)),
    ])
}

/// The one on the side of the mean where `x` lies is computed directly, and the other is the rest.
fn gammas_by_fraction<'b>(a: Val<'b>, x: Val<'b>) -> Result<[Val<'b>; 2]> {
    let is_lower = x.less(a + 1);
    let fraction = continued_fraction(is_lower.select(a, x - a + 1), |n| {
        let half = (n / 2).floor();
        let lower = (n % 2).equal(1).select(-(a + half), half) * x;
        [is_lower.select(lower, n * (a - n)), is_lower.select(a + n, x - a + n * 2 + 1)]
    })?;
    let part =
        x.max(a).equal(f64::INFINITY).select(0, (a * x.log() - x - a.map(Lgamma)).exp() / fraction);
    let part = (a.greater(0) & x.greater_equal(0)).select(part, f64::NAN);
    Ok([x.equal(0).select(0, is_lower.select(part, 1.0 - part)), is_lower.select(1.0 - part, part)])
}

fn incomplete_beta<'b>(a: Val<'b>, b: Val<'b>, x: Val<'b>) -> Result<Val<'b>> {
    let are_large =
        a.min(b).greater(LARGE_SHAPE) & (a + b).less(f64::INFINITY) & x.greater(0) & x.less(1);
    let by_fraction = beta_by_fraction(are_large.select(1, a), are_large.select(1, b), x)?;
    // Paulson's approximation: the cube root of a ratio of two gamma variables is close to a ratio
    // of normal ones.
    let root_excess = (((x * b - (1.0 - x) * a) / ((1.0 - x) * a)).log1p() / 3).expm1();
    let root = root_excess + 1;
    let [variance_a, variance_b] = [a, b].map(|shape| 1.0 / (shape * 9));
    let deviations = (root_excess + variance_a - variance_b * root)
        / (variance_a + variance_b * root * root).sqrt();
    Ok(are_large.select((deviations * -FRAC_1_SQRT_2).map(Erfc) * 0.5, by_fraction))
}

fn beta_by_fraction<'b>(a: Val<'b>, b: Val<'b>, x: Val<'b>) -> Result<Val<'b>> {
    // The fraction converges fast on the near side of the mean, and the function is symmetric.
    let is_near = x.less((a + 1) / (a + b + 2));
    let [a, b] = [is_near.select(a, b), is_near.select(b, a)];
    let x = is_near.select(x, 1.0 - x);
    let fraction = continued_fraction(x.full_like(1), |n| {
        let m = (n / 2).floor();
        let is_odd = (n % 2).equal(1);
        // In this order a tiny `a` is neither absorbed by `n` nor multiplied by itself.
        let first = is_odd.select(-(a + m), m) / (a + (n - 1));
        let second = is_odd.select(a + b + m, b - m) / (a + n);
        [first * second * x, n.like(1)]
    })?;
    let log_beta = a.map(Lgamma) + b.map(Lgamma) - (a + b).map(Lgamma);
    let part = (a * x.log() + b * (-x).log1p() - log_beta).exp() / (a * fraction);
    Ok((a.greater(0) & b.greater(0)).select(is_near.select(part, 1.0 - part), f64::NAN))
}

/// Sums terms until `q` is large, and the rest by Euler and Maclaurin's formula.
fn hurwitz_zeta<'b>(s: Val<'b>, q: Val<'b>) -> Result<Val<'b>> {
    /// `(2k)! / B(2k)` for the Bernoulli numbers `B`.
    const DIVISORS: [f64; 6] =
        [12.0, -720.0, 30240.0, -1_209_600.0, 47_900_160.0, -1_307_674_368_000.0 / 691.0];
    let b = s.builder();
    let is_pole = q.less_equal(0) & q.equal(q.floor());
    let depth = reduce_all((q.less(0) & !is_pole).select(-q, 0), Elementwise::Max);
    let count = depth.cast(ElementType::I64) + 16;
    let head = b.for_loop(count, &[q.full_like(0)], |k, sum| {
        Ok(vec![sum[0] + (q + k.cast(F64)).pow(-s)])
    })?[0];
    let w = q + count.cast(F64);
    let mut correction = w.like(0.5);
    let mut term = s / w;
    for (k, divisor) in (1..).zip(DIVISORS) {
        correction = correction + term / divisor;
        term = term * (s + (2 * k - 1)) * (s + 2 * k) / (w * w);
    }
    // Where the power is 0, the correction may have overflowed.
    let power = w.pow(-s);
    let tail = w.pow(1.0 - s) / (s - 1) + power.equal(0).select(0, correction * power);
    let at_pole = (s % 2).equal(0).select(s.like(f64::INFINITY), f64::NAN);
    let value = is_pole.select(at_pole, head + tail);
    Ok(s.equal(1).select(f64::INFINITY, s.less(1).select(f64::NAN, value)))
}

fn polygamma<'b>(n: Val<'b>, x: Val<'b>) -> Result<Val<'b>> {
    let size = (n + 1).map(Lgamma).exp() * hurwitz_zeta(n + 1, x)?;
    let value = n.equal(0).select(x.map(Digamma), (n % 2).equal(0).select(-size, size));
    Ok((n.greater_equal(0) & n.equal(n.floor())).select(value, f64::NAN))
}

/// `I(order, x) * exp(-|x|)` for the orders 0 and 1.
fn scaled_bessel(order: f64, x: Val) -> Val {
    let size = x.abs();
    let horner = |terms: i32, ratio: &dyn Fn(f64) -> f64, z| {
        (1..=terms).rev().fold(x.like(1), |sum, k| sum * z * ratio(k.into()) + 1)
    };
    let series =
        horner(40, &|k| 0.25 / (k * (k + order)), x * x) * (size * 0.5).pow(order) * (-size).exp();
    let ratio = |k: f64| ((2.0 * k - 1.0).powi(2) - 4.0 * order) / (8.0 * k);
    let value =
        size.less(20).select(series, horner(20, &ratio, 1.0 / size) / (size * (2.0 * PI)).sqrt());
    if order == 0.0 { value } else { x.less(0).select(-value, value) }
}
