//! Fourier transforms, windows and mel filters. A signal's last axis holds its real and perhaps its
//! imaginary part.

use std::f64::consts::TAU;

use tenon_frontend_common::compose::{self};
use tenon_frontend_common::operands::{dims_of, shaped};
use tenon_ir::ElementType::{F32, F64};
use tenon_ir::build::{Error, Result, Val, axis_in};
use tenon_ir::ensure;
use tenon_ir::lower::{Lowering, Node};

use super::op;
use super::operands::{Settings, required};

pub(super) fn rows() -> Vec<Lowering> {
    let hamming = |node: &Node| {
        Ok([node.attr_or("alpha", f64::from(0.54f32))?, -node.attr_or("beta", f64::from(0.46f32))?])
    };
    vec![
        op("BlackmanWindow", 17, |node| window(node, &[0.42, -0.5, 0.08])),
        op("DFT", 17, |node| dft(node, node.attr_or("axis", 1)?)).in_compute_type(),
        op("DFT", 20, |node| dft(node, node.optional_operand(2).map_or(Ok(-2), Val::int)?))
            .in_compute_type(),
        op("HammingWindow", 17, |node| window(node, &[25.0 / 46.0, -21.0 / 46.0])),
        op("HammingWindow", 29, move |node| window(node, &hamming(node)?)),
        op("HannWindow", 17, |node| window(node, &[0.5, -0.5])),
        op("MelWeightMatrix", 17, mel_weights),
        op("STFT", 17, stft).in_compute_type(),
    ]
}

fn as_output<'b>(node: &Node<'b>, x: Val<'b>) -> Result<Val<'b>> {
    Ok(x.cast(node.element_attr("output_datatype")?.unwrap_or(F32)))
}

/// A sum of cosines, with the weight of each multiple of the base frequency.
fn window<'b>(node: &Node<'b>, weights: &[f64]) -> Result<Val<'b>> {
    let size = required(node.index(0), "size")?;
    let period = if node.attr_or("periodic", true)? { size } else { size - 1 };
    let angles = node.builder().iota(size).cast(F64) * TAU / period.cast(F64);
    let harmonics = weights
        .iter()
        .enumerate()
        .skip(1)
        .map(|(multiple, &weight)| (angles * multiple).cos() * weight);
    as_output(node, harmonics.fold(angles.like(weights[0]), |sum, harmonic| sum + harmonic))
}

/// The numbers of a signal, in `f64`. In `f32`, a term that should vanish would be further from zero
/// than ONNX's tests allow.
fn numbers(signal: Val) -> Result<Val> {
    let last = axis_in(-1, signal.rank()?)?;
    ensure!(signal.element()?.is_float(), "cannot transform {}", signal.ty());
    let part_count = match signal.dim(last).as_int() {
        Some(count) => count,
        None => signal.static_shape()?[last],
    };
    match part_count {
        1 => Ok(signal.cast(F64).squeeze(&[last])),
        2 => Ok(signal.cast(F64).pairs_to_complex()),
        count => Err(Error::invalid(format!("a signal's last extent must be 1 or 2, not {count}"))),
    }
}

/// The transform of length `n` along the last axis, as pairs. If it is one-sided, only the terms up
/// to the middle are given.
fn spectrum<'b>(signal: Val<'b>, n: Val<'b>, inverse: bool, is_one_sided: bool) -> Result<Val<'b>> {
    let all = compose::dft(signal, &[positive(n)?], inverse)?;
    let kept = if is_one_sided { n / 2 + 1 } else { n };
    Ok(all.slice(all.rank()? - 1, 0, kept, 1).complex_to_pairs())
}

fn positive(n: Val) -> Result<Val> {
    n.builder().check(n.greater(0), "the length of a transform must be positive, not {}", &[n])?;
    Ok(n)
}

fn dft<'b>(node: &Node<'b>, axis: i64) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let rank = x.rank()?;
    let axis = axis_in(axis, x.rank()?)?;
    ensure!(axis + 1 < rank, "the last axis holds the parts of numbers, and cannot be transformed");
    let inverse = node.attr_or("inverse", false)?;
    let is_one_sided = node.attr_or("onesided", false)?;
    let signal = numbers(x.move_axis(axis, rank - 2))?;
    let extent = x.dim(axis);
    let y = if inverse && is_one_sided {
        let n = positive(node.index(1)?.unwrap_or(extent * 2 - 2))?;
        compose::inverse_real_dft(signal, &[n])?.unsqueeze(&[rank - 1])
    } else {
        spectrum(signal, node.index(1)?.unwrap_or(extent), inverse, is_one_sided)?
    };
    Ok(y.move_axis(rank - 2, axis).cast(x.element()?))
}

fn stft<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let given = node.operand(0)?;
    let window = node.optional_operand(2);
    // PyTorch exports a real signal without its last axis.
    let signal = if given.rank()? == 2 { given.unsqueeze(&[2]) } else { given };
    let [_, length, _] = dims_of(signal, "the signal")?;
    let step = required(node.index(1), "frame_step")?;
    let n = node.index(3)?.or(window.map(|window| window.dim(0))).unwrap_or(length);
    b.check(n.less_equal(length), "a frame of {} is longer than the signal of {}", &[n, length])?;
    let mut frames = signal.windows(1, n, step, 1);
    if let Some(window) = window {
        frames = frames * shaped(window, &[n], "the window")?.unsqueeze(&[1]);
    }
    let is_one_sided = node.attr_or("onesided", true)?;
    Ok(spectrum(numbers(frames)?, n, false, is_one_sided)?.cast(given.element()?))
}

fn mel_weights<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let bands = required(node.index(0), "num_mel_bins")?;
    let n = required(node.index(1), "dft_length")?;
    b.check(n.greater_equal(0), "'dft_length' is negative: {}", &[n])?;
    let hertz =
        |position| required(node.scalar(position), "a frequency").map(|hertz| hertz.cast(F64));
    // Mels up to a constant factor, which cancels.
    let rate = hertz(2)?;
    let lowest = (hertz(3)? / 700).log1p();
    let highest = (hertz(4)? / 700).log1p();
    let mels = b.iota(bands + 2).cast(F64) * ((highest - lowest) / (bands + 2).cast(F64)) + lowest;
    let edges = (mels.expm1() * 700 * (n + 1).cast(F64) / rate).floor();
    let [low, peak, high] = [0, 1, 2].map(|offset| edges.slice(0, offset, bands, 1));
    let bins = b.iota(n / 2 + 1).cast(F64).unsqueeze(&[1]);
    let slope = bins.less(peak).select((bins - low) / (peak - low), (high - bins) / (high - peak));
    as_output(node, bins.equal(peak).select(1, slope.max(0)))
}
