//! Convolutions that are large enough for Winograd's method, each output of which is held to its
//! own window.
//!
//! A grade has one error for a whole tensor, so it cannot tell whether a large input has spoilt the
//! small outputs beside it. Here the program itself divides each output by the sum of its terms'
//! magnitudes.

use tenon_ir::Elementwise::{Abs, Div, Max, Mul};
use tenon_ir::{Dense, ElementType, Op};

use super::{Generator, Grade, Tensor};
use crate::TOLERANCE;
use crate::case::PERIOD;

/// The error that an output may have, as a share of the magnitudes of its terms.
const RELATIVE_ERROR: f64 = 2e-5;
/// Stands for the magnitude of a window of zeros, whose output must then be zero too.
const TINY: f64 = 1e-30;
/// The factors by which stretches of an input differ. 15 is about the most that Winograd's method
/// is trusted with.
const GAINS: [f64; 7] = [0.0, 0.0, 1e-6, 15.0, 30.0, 1e4, 1e9];

impl Generator {
    /// Makes its own input. It is slow to interpret, so only a program's first step may be one.
    pub(super) fn uneven_convolution(&mut self, _: &Tensor) -> Option<Tensor> {
        if self.pool.len() > 1 || self.depth > 0 {
            return None;
        }
        let (space, window) = if self.rng.bool() {
            (vec![self.rng.usize(80..130)], vec![self.one_of(&[3, 4, 5, 7])])
        } else {
            (vec![self.rng.usize(14..=16), self.rng.usize(14..=16)], vec![3, 3])
        };
        let channels = [self.rng.usize(56..=66), self.rng.usize(56..=66)];
        let x = self.uneven_input(&space, channels[0]);
        let weights = self.uneven_weights(&window, channels);

        let mut pads = Vec::new();
        for &taps in &window {
            let low = self.rng.usize(..taps);
            pads.extend([self.size(low), self.size(taps - 1 - low)]);
        }
        let ones = vec![1; space.len()];
        let op = Op::Conv { strides: ones[..].into(), dilations: ones[..].into(), groups: 1 };
        let shape = x.shape_with(x.rank() - 1, channels[1]);
        let sums = self.view(op.clone(), &x, &[&[weights.value], &pads[..]].concat(), &shape);
        let magnitudes = [&x, &weights].map(|factor| self.map(Abs, &[factor]));
        let bounds =
            self.view(op, &magnitudes[0], &[&[magnitudes[1].value], &pads[..]].concat(), &shape);

        let tiny = self.full(&bounds, TINY);
        let bounds = self.map(Max, &[&bounds, &tiny]);
        let shares = self.map(Div, &[&sums, &bounds]);
        let shares = self.map(Abs, &[&shares]);
        // The result must be small, to fit any program.
        let largest = self.reduce(&shares, Max, &[shape.len() - 1]);
        let factor = TOLERANCE / RELATIVE_ERROR;
        let factors = self.full(&largest, factor);
        Some(self.map(Mul, &[&largest, &factors]).graded(Grade {
            bound: factor,
            error: TOLERANCE,
            is_finite: true,
        }))
    }

    /// Small whole numbers, with a few boxes of pixels that are zero, or far smaller or larger.
    fn uneven_input(&mut self, space: &[usize], channels: usize) -> Tensor {
        let width = space[space.len() - 1];
        let mut gains = vec![1.0; space.iter().product()];
        let height = gains.len() / width;
        for _ in 0..self.rng.usize(1..=3) {
            let gain = self.one_of(&GAINS);
            let top = self.rng.usize(..height);
            let left = self.rng.usize(..width);
            let rows = top..height.min(top + self.rng.usize(1..=4));
            let columns = left..width.min(left + self.rng.usize(1..=width / 4));
            for row in rows {
                gains[row * width..][columns.clone()].fill(gain);
            }
        }
        let shape = [&[1], space, &[channels]].concat();
        let numbers: Vec<_> = (0..PERIOD).map(|_| self.rng.i64(-4..=4)).collect();
        let x = self.leaf_of(&shape, Dense::vector(ElementType::F32, numbers));
        let gains = self.floats(&x.shape_with(shape.len() - 1, 1), gains);
        let gains = self.broadcast(&gains, &shape, &x);
        self.map(Mul, &[&x, &gains])
    }

    /// Fractions, now and then with a tap masked out or with channels of other scales.
    fn uneven_weights(&mut self, window: &[usize], [inputs, outputs]: [usize; 2]) -> Tensor {
        let taps: usize = window.iter().product();
        let masked_tap =
            self.one_in(4).then(|| (self.rng.usize(..taps), self.one_of(&[0.0, 1e-9])));
        let scaled_input =
            self.one_in(4).then(|| (self.rng.usize(..inputs), self.one_of(&[0.0, 1e-6])));
        let scaled_output =
            self.one_in(4).then(|| (self.rng.usize(..outputs), self.one_of(&[0.0, 1e-6, 1e6])));
        let gain = |odd_one: Option<(usize, f64)>, index| match odd_one {
            Some((chosen, gain)) if chosen == index => gain,
            _ => 1.0,
        };
        let mut weights: Vec<f64> = Vec::new();
        for row in 0..taps * inputs {
            let row_gain = gain(masked_tap, row / inputs) * gain(scaled_input, row % inputs);
            weights.extend(
                (0..outputs)
                    .map(|output| (self.rng.f64() - 0.5) * row_gain * gain(scaled_output, output)),
            );
        }
        self.floats(&[window, &[inputs, outputs]].concat(), weights)
    }

    fn floats(&mut self, shape: &[usize], numbers: Vec<f64>) -> Tensor {
        let extents: Vec<_> = shape.iter().map(|&extent| extent as i64).collect();
        let dense = Dense::vector(ElementType::F32, numbers)
            .reshaped(&extents)
            .expect("there is a number for each");
        Tensor {
            value: self.constant(dense),
            element: ElementType::F32,
            shape: shape.to_vec(),
            grade: Grade::INTEGER,
        }
    }
}
