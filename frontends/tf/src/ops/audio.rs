//! The audio front end of keyword spotters: spectrograms, and cepstra on the mel scale. Both compute
//! in `f64`, as TensorFlow does.

use std::f64::consts::{PI, TAU};

use ElementType::{F32, F64, I64};
use tenon_frontend_common::compose::real_dft;

use super::prelude::*;

/// The least energy whose logarithm is taken.
const ENERGY_FLOOR: f64 = 1e-12;

pub(super) fn rows() -> Vec<Row> {
    vec![op("AudioSpectrogram", spectrogram).returns("f32"), op("Mfcc", cepstrum).returns("f32")]
}

/// A count that TensorFlow holds in 32 bits.
fn count_attr(node: &Node, name: &str, default: Option<i64>, least: i64) -> Result<i64> {
    let count = default.map_or_else(|| node.attr(name), |default| node.attr_or(name, default))?;
    let is_in_range = (least..=i32::MAX.into()).contains(&count);
    ensure!(is_in_range, "{name} must be a 32-bit number of at least {least}, not {count}");
    Ok(count)
}

/// From samples by channels, to channels by frames by frequencies.
fn spectrogram<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let samples = node.operand(0)?;
    dims_of::<2>(samples, "the samples")?;
    let size = count_attr(node, "window_size", None, 2)?;
    let stride = count_attr(node, "stride", None, 1)?;
    let hann = 0.5 - 0.5 * (b.iota(size).cast(F64) * TAU / size as f64).cos();
    let frames = samples.transpose(&[1, 0]).windows(1, size, stride, 1).cast(F64) * hann;
    let length = b.index(size.cast_unsigned().next_power_of_two().cast_signed());
    let [re, im] = real_dft(frames, &[length])?.parts();
    let power = (re * re + im * im).cast(F32);
    Ok(if node.attr_or("magnitude_squared", false)? { power } else { power.sqrt() })
}

/// From a spectrogram of squared magnitudes, to channels by frames by coefficients.
fn cepstrum<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let [power, rate] = node.first()?;
    let [_, _, bins] = dims_of(power, "the spectrogram")?;
    let bands = count_attr(node, "filterbank_channel_count", Some(40), 1)?;
    let count = count_attr(node, "dct_coefficient_count", Some(13), 1)?;
    ensure!(count <= bands, "{bands} bands cannot give {count} coefficients");

    let energies = power.cast(F64).sqrt().matmul(mel_filters(node, bins, index(rate), bands)?);
    let centres = (b.iota(bands).cast(F64) + 0.5).unsqueeze(&[1]);
    let cosines = (centres * b.iota(count).cast(F64) * (PI / bands as f64)).cos();
    let transform = cosines * (2.0 / bands as f64).sqrt();
    Ok(energies.max(ENERGY_FLOOR).log().matmul(transform).cast(F32))
}

/// The weight of each frequency in each band: triangles that are evenly spaced in mels, each of which
/// reaches to the peaks of its neighbours.
fn mel_filters<'b>(node: &Node<'b>, bins: Val<'b>, rate: Val<'b>, bands: i64) -> Result<Val<'b>> {
    let b = node.builder();
    let lowest = node.attr_or("lower_frequency_limit", 20.0)?;
    let highest = node.attr_or("upper_frequency_limit", 4000.0)?;
    ensure!(0.0 <= lowest && lowest < highest, "{lowest} to {highest} is no range of frequencies");
    let message = "a spectrogram of {} frequencies at a sample rate of {} has no cepstrum";
    b.check(bins.greater(1) & rate.greater(0), message, &[bins, rate])?;
    let bin_width = 0.5 * rate.cast(F64) / (bins - 1).cast(F64);
    let first = (1.5 + lowest / bin_width).cast(I64);
    let last = (highest / bin_width).cast(I64);
    let message = "upper_frequency_limit is above half the sample rate of {}";
    b.check(last.less(bins), message, &[rate])?;

    // Mels up to a constant factor, which cancels.
    let mels = |hertz: Val<'b>| (hertz / 700).log1p();
    let [low, high] = [lowest, highest].map(|hertz| mels(b.scalar(F64, hertz)));
    let positions = b.iota(bins).unsqueeze(&[1]);
    let in_bands = (mels(positions.cast(F64) * bin_width) - low) / (high - low) * (bands + 1);
    let weights = (1.0 - (in_bands - (b.iota(bands) + 1).cast(F64)).abs()).max(0);
    Ok((positions.less(first) | positions.greater(last)).select(0, weights))
}
