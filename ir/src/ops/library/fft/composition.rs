//! `core.fft` in other `core` ops, in `f64` and in O(n log n) time for every length. This serves the
//! exports, and transforms that are too long for the kernel.
//!
//! A short transform is one matrix product. A static length is split into small factors, as Cooley
//! and Tukey do. What is left, a long length that is dynamic or has no small factor, becomes a
//! convolution by Bluestein's algorithm.
//!
//! In each function, `turn` is the angle of a whole turn: negative for the forward transform,
//! positive for the inverse.

use std::f64::consts::TAU;

use crate::ElementType::{C128, F64};
use crate::builder::{Result, Val, axis_in};

/// The largest factor that is split off a length. Its matrices are small enough to be folded.
const MAX_RADIX: i64 = 64;

/// The longest transform that is one product if it cannot be split. Up to here, that beats
/// Bluestein's three transforms.
const MAX_DIRECT: i64 = 512;

/// The longest transform. Bluestein's algorithm squares numbers of up to twice this, which must not
/// wrap.
const MAX_LENGTH: i64 = 1 << 30;

/// The transform of a complex tensor along its last axis.
pub fn transform(signal: Val, inverse: bool) -> Result<Val> {
    let n = signal.dim(axis_in(-1, signal.rank()?)?);
    let message = "the length of a transform is too large: {}";
    n.builder().check(n.less_equal(MAX_LENGTH), message, &[n])?;
    let turn = if inverse { TAU } else { -TAU };
    Ok(any_length(signal.cast(C128), n, turn)?.cast(signal.element()?))
}

/// The points of the unit circle at the angles `turn * steps / period`.
fn roots<'b>(steps: Val<'b>, period: Val<'b>, turn: f64) -> Val<'b> {
    let angles = steps.cast(F64) * turn / period.cast(F64);
    steps.builder().complex(angles.cos(), angles.sin())
}

/// The points of the unit circle at the angles `turn * positions² / 2n`.
fn chirp<'b>(positions: Val<'b>, n: Val<'b>, turn: f64) -> Val<'b> {
    // The angle is reduced while it is still an integer, since a large one has no digits left for
    // its phase.
    roots(positions * positions % (n * 2), n * 2, turn)
}

/// The matrix whose element `j, k` is at the angle `turn * j * k / n`.
fn matrix_of_roots<'b>(shape: [Val<'b>; 2], n: Val<'b>, turn: f64) -> Val<'b> {
    let b = n.builder();
    let phases = b.positions(&shape, 0) * b.positions(&shape, 1) % n.max(1);
    roots(b.iota(n), n, turn).take(0, phases, false)
}

/// `n` is the extent of the last axis.
fn any_length<'b>(signal: Val<'b>, n: Val<'b>, turn: f64) -> Result<Val<'b>> {
    if let Some(radix) = n.as_int().and_then(radix_of) {
        return cooley_tukey(signal, n, n.like(radix), turn);
    }
    let spectrum = n.builder().if_else(
        n.less_equal(MAX_DIRECT),
        || Ok(vec![signal.matmul(matrix_of_roots([n, n], n, turn))]),
        || Ok(vec![bluestein(signal, n, turn)?]),
    )?;
    Ok(spectrum[0])
}

/// Views the signal as a matrix of `radix` rows, and transforms its columns and then its rows.
fn cooley_tukey<'b>(signal: Val<'b>, n: Val<'b>, radix: Val<'b>, turn: f64) -> Result<Val<'b>> {
    let rest = n / radix;
    let extents = signal.dims()?;
    let batch = n.builder().product(&extents[..extents.len() - 1]);
    let swapped = |x: Val<'b>| x.transpose(&[0, 2, 1]);
    let columns = any_length(swapped(signal.reshape(&[batch, radix, rest])), radix, turn)?;
    let twiddled = swapped(columns) * matrix_of_roots([radix, rest], n, turn);
    Ok(swapped(any_length(twiddled, rest, turn)?).reshape(&extents))
}

/// Since `2jk = j² + k² - (k - j)²`, a transform is a convolution with a chirp, between two products
/// with its conjugate. The convolution may be padded to a power of two.
fn bluestein<'b>(signal: Val<'b>, n: Val<'b>, turn: f64) -> Result<Val<'b>> {
    let b = n.builder();
    let last = signal.rank()? - 1;

    // The convolution is circular, so `k - j` needs room for all its values, from `1 - n` to
    // `n - 1`.
    let size = power_of_two_from(n * 2 - 1)?;
    let distances = b.iota(size).min(size - b.iota(size));
    let kernel = stockham(chirp(distances, n, -turn), size, -TAU)?;
    let mut padding = vec![(b.index(0), b.index(0)); last + 1];
    padding[last].1 = size - n;
    let factors = chirp(b.iota(n), n, turn);
    let chirped = stockham((signal * factors).pad(0, &padding), size, -TAU)?;
    let convolved = stockham(chirped * kernel, size, TAU)?;
    Ok(convolved.slice(last, 0, n, 1).map_parts(|part| part / size.cast(F64)) * factors)
}

/// The transform of the last axis, whose extent `size` is a power of two, as a loop of radix-2
/// passes. In Stockham's order no pass reverses bits.
///
/// Before a pass, the axis is a matrix of `2 * half` columns, each the transform of the samples that
/// lie that far apart. The pass merges columns `j` and `j + half`, which gives twice the rows.
fn stockham<'b>(signal: Val<'b>, size: Val<'b>, turn: f64) -> Result<Val<'b>> {
    let b = size.builder();
    let last = signal.rank()? - 1;
    let roots = roots(b.iota(size), size, turn);
    let pass = |half: Val<'b>, x: Val<'b>| {
        // `half` and `size` are powers of two, so masks round down and take remainders.
        let row_starts = b.iota(size) & -half;
        let sources = (b.iota(size) + row_starts) & (size - 1);
        let twiddles = roots.take(0, row_starts, false);
        x.take(last, sources, false) + x.take(last, sources + half, false) * twiddles
    };
    let end = b.while_loop(
        &[size / 2, signal],
        |carried| Ok(carried[0].greater(0)),
        |carried| Ok(vec![carried[0] / 2, pass(carried[0], carried[1])]),
    )?;
    Ok(end[1])
}

/// The largest small factor of a length that is worth splitting.
fn radix_of(length: i64) -> Option<i64> {
    if length <= MAX_RADIX {
        return None;
    }
    (2..=MAX_RADIX).rfind(|radix| length % radix == 0)
}

/// The least power of two that is no less than a positive index.
fn power_of_two_from(least: Val) -> Result<Val> {
    let b = least.builder();
    if let Some(least) = least.as_int() {
        return Ok(b.index(least.unsigned_abs().next_power_of_two() as i64));
    }
    let last = b.while_loop(
        &[b.index(1)],
        |power| Ok(power[0].less(least)),
        |power| Ok(vec![power[0] * 2]),
    )?;
    Ok(last[0])
}
