//! Decides which filters may use Winograd's method.
//!
//! The [guard](super::guard) judges a window by its largest input, which is fair only if that input
//! matters to every output. So each weight is compared with its *envelope*: the scale of its input
//! channel times the scale of its output channel. Channels may differ in scale by any factor, and
//! may be zero throughout. Otherwise a filter is declined if
//!
//! - a weight is zero, as in masked, causal, pruned and identity kernels: an output might then be
//!   exactly zero;
//! - a whole line of weights, along the taps, the inputs or the outputs, is negligible beside its
//!   envelope;
//! - negligible weights are more common than chance makes them in a trained filter;
//! - all weights are whole numbers. Such a filter counts things, and the direct sum gives those
//!   counts exactly.
#![allow(unsafe_code)]

use super::transform::MAX_TAPS;
use crate::kernels::conv::filter::Filter;
use crate::kernels::conv::packing::FilterLayout;
use crate::simd::{Floats, Isa, Real, select};

/// A weight below this share of its envelope is negligible.
const NEGLIGIBLE: f32 = 1.0 / 2048.0;
/// In trained filters, fewer than one weight in a hundred is.
const WEIGHTS_PER_NEGLIGIBLE: f64 = 32.0;

/// The scale of each input channel, from 0 to 1, unless the filter is declined.
///
/// The filter must be of finite `f32` weights, with one group, at most [`MAX_TAPS`] taps, and
/// panels of whole vectors.
pub(super) fn input_scales(filter: &Filter) -> Option<Vec<f32>> {
    select!(S => {
        // SAFETY: `select!` names an instruction set that the machine has.
        let simd = unsafe { S::assume() };
        simd.vectorize(
            #[inline(always)]
            || Survey::new(simd, filter).input_scales(),
        )
    })
}

/// A filter as a matrix with a row for each tap and input channel. Its methods are all inlined into
/// the one place that enables the instruction set.
struct Survey<S: Isa> {
    simd: S,
    taps: usize,
    inputs: usize,
    outputs: usize,
    /// The bytes between rows.
    row_step: usize,
    vectors: Vec<ChannelVector<S>>,
}

/// A vector's worth of output channels. Zeros fill the last.
struct ChannelVector<S: Isa> {
    first_row: *const u8,
    /// One over the scale of each channel, which is its largest weight; 0 if that is 0.
    inverse_scale: Floats<S>,
}

impl<S: Isa> Survey<S> {
    #[inline(always)]
    fn new(simd: S, filter: &Filter) -> Self {
        let layout = filter.layout();
        let mut vectors = Vec::new();
        for column in (0..layout.outputs).step_by(S::LANES) {
            let first_row = filter.panels().wrapping_add(layout.matrix.unit_offset(0, column));
            vectors.push(ChannelVector { first_row, inverse_scale: Floats::splat(simd, 0.0) });
        }
        let FilterLayout { taps, inputs, outputs, .. } = *layout;
        Self { simd, taps, inputs, outputs, row_step: layout.matrix.row_step(), vectors }
    }

    #[inline(always)]
    fn input_scales(mut self) -> Option<Vec<f32>> {
        if !self.scale_outputs() {
            return None;
        }
        let scales = self.scale_inputs()?;
        self.is_even(&scales).then_some(scales)
    }

    /// The absolute values of some weights of a row.
    #[inline(always)]
    fn magnitudes(&self, channels: &ChannelVector<S>, row: usize) -> Floats<S> {
        // SAFETY: every caller names a row of the filter, whose panels hold whole vectors.
        let weights =
            unsafe { Floats::load(self.simd, channels.first_row.add(row * self.row_step)) };
        weights.abs()
    }

    /// Finds the scale of each output channel. False declines the filter, for whole numbers or for
    /// scales too small to invert.
    #[inline(always)]
    fn scale_outputs(&mut self) -> bool {
        let zero = Floats::splat(self.simd, 0.0);
        let mut largest_fraction = zero;
        for index in 0..self.vectors.len() {
            let mut scale = zero;
            for row in 0..self.taps * self.inputs {
                let magnitudes = self.magnitudes(&self.vectors[index], row);
                scale = scale.max(magnitudes);
                largest_fraction = largest_fraction.max(magnitudes - magnitudes.trunc());
            }
            if (scale.greater(0.0) & scale.less(f32::MIN_POSITIVE)).any() {
                return false;
            }
            self.vectors[index].inverse_scale =
                scale.equal(zero).select(zero, Floats::splat(self.simd, 1.0) / scale);
        }
        largest_fraction.reduce_max() > 0.0
    }

    /// The scale of each input channel. Declines a negligible line along the outputs, and scales
    /// too small to invert.
    #[inline(always)]
    fn scale_inputs(&self) -> Option<Vec<f32>> {
        let mut scales = Vec::with_capacity(self.inputs);
        for input in 0..self.inputs {
            let mut scale = 0.0_f32;
            let mut weakest_tap = f32::INFINITY;
            for tap in 0..self.taps {
                let mut largest = Floats::splat(self.simd, 0.0);
                for channels in &self.vectors {
                    let magnitudes = self.magnitudes(channels, tap * self.inputs + input);
                    largest = largest.max(magnitudes * channels.inverse_scale);
                }
                let largest = largest.reduce_max();
                scale = scale.max(largest);
                weakest_tap = weakest_tap.min(largest);
            }
            if scale.is_subnormal() || weakest_tap < NEGLIGIBLE * scale {
                return None;
            }
            scales.push(scale);
        }
        Some(scales)
    }

    /// Declines zeros, negligible lines along the taps and the inputs, and too many negligible
    /// weights.
    #[inline(always)]
    fn is_even(&self, input_scales: &[f32]) -> bool {
        let zero = Floats::splat(self.simd, 0.0);
        let one = Floats::splat(self.simd, 1.0);
        let mut negligible = 0.0;
        for channels in &self.vectors {
            // An output channel that is zero throughout is computed exactly, so its weights count
            // as full.
            let unused = channels.inverse_scale.equal(zero).select(one, zero);
            let mut along_inputs = [zero; MAX_TAPS];
            let mut weakest_line = one;
            let mut weakest = one;
            let mut negligible_count = zero;
            for (input, &scale) in input_scales.iter().enumerate() {
                if scale == 0.0 {
                    continue;
                }
                let inverse_scale = scale.recip();
                let mut along_taps = zero;
                for (tap, along_inputs) in along_inputs[..self.taps].iter_mut().enumerate() {
                    let scaled = self.magnitudes(channels, tap * self.inputs + input)
                        * channels.inverse_scale;
                    // The weight as a share of its envelope.
                    let share = scaled.mul_add(inverse_scale, unused);
                    *along_inputs = along_inputs.max(share);
                    along_taps = along_taps.max(share);
                    weakest = weakest.min(share);
                    negligible_count += share.less(NEGLIGIBLE).select(one, zero);
                }
                weakest_line = weakest_line.min(along_taps);
            }
            for &line in &along_inputs[..self.taps] {
                weakest_line = weakest_line.min(line);
            }
            if weakest.reduce_min() == 0.0 || weakest_line.reduce_min() < NEGLIGIBLE {
                return false;
            }
            negligible += f64::from(negligible_count.reduce_sum());
        }
        negligible * WEIGHTS_PER_NEGLIGIBLE <= (self.taps * self.inputs * self.outputs) as f64
    }
}
