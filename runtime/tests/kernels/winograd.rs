//! Winograd's method keeps each output's error in proportion to its own window, or is not used.

use fastrand::Rng;
use tenon_element::ElementType::F32;
use tenon_runtime::kernels::Plan;
use tenon_runtime::kernels::conv::{Filter, Weights};
use tenon_runtime::threads::Threads;

use crate::conv::Problem;
use crate::harness::{View, floats};

/// As a share of the sum of the magnitudes of an output's terms.
const RELATIVE_ERROR: f64 = 1e-5;

fn image() -> Problem {
    Problem::same(&[15, 22], &[3, 3], 1, [40, 50])
}

fn signal() -> Problem {
    Problem { low: vec![6], ..Problem::same(&[200], &[7], 1, [48, 40]) }
}

/// Fractions, each times `gain(row, channel)`, where the tensor is a matrix with a column for each
/// channel.
fn fractions(rng: &mut Rng, shape: &[usize], gain: impl Fn(usize, usize) -> f64) -> View {
    let channels = shape[shape.len() - 1];
    let mut indices = 0..;
    View::contiguous(F32, shape, || {
        let index = indices.next().unwrap();
        f64::from(((rng.f64() - 0.4) * gain(index / channels, index % channels)) as f32)
    })
}

/// Only this method needs scratch for packed weights.
fn is_planned(problem: &Problem, w: &View) -> bool {
    let filter = Filter::new(&problem.filter(), &w.strides, &w.bytes).unwrap();
    problem.plan(Weights::Packed(&filter)).unwrap().needs().scratch_bytes(&Threads::default()) > 0
}

/// Holds each output to its window, and gives the share of the outputs that differ from those of
/// the direct sum.
#[track_caller]
fn check(problem: &Problem, x: &View, w: &View) -> f64 {
    let bounds = problem.reference(&x.map(F32, f64::abs), &w.map(F32, f64::abs));
    let found = floats(&problem.run(x, w, true));
    for (at, expected) in problem.reference(x, w).into_iter().enumerate() {
        let found = f64::from(found[at]);
        let is_close =
            expected.is_finite() && (found - expected).abs() <= RELATIVE_ERROR * bounds[at];
        let agrees = is_close || found == expected || (found.is_nan() && expected.is_nan());
        assert!(agrees, "output {at} is {found}, not {expected} of {}, in {problem:?}", bounds[at]);
    }
    let direct = floats(&problem.run(x, w, false));
    direct.iter().zip(&found).filter(|(a, b)| a.to_bits() != b.to_bits()).count() as f64
        / found.len() as f64
}

#[test]
fn ordinary_data_takes_the_method_and_one_large_pixel_spoils_nothing() {
    let mut rng = Rng::with_seed(3);
    let problems = [
        Problem { batch: 2, ..Problem::same(&[15, 14], &[3, 3], 1, [67, 141]) },
        Problem {
            low: vec![0, 2],
            output: vec![21, 42],
            ..Problem::same(&[25, 41], &[3, 3], 1, [40, 43])
        },
        Problem { low: vec![-1, 1], ..Problem::same(&[12, 13], &[5, 2], 1, [64, 64]) },
        Problem::same(&[601], &[3], 1, [65, 70]),
        Problem { row_pitch: Some(75), ..Problem::same(&[300], &[3], 1, [65, 70]) },
        Problem { row_pitch: Some(99), batch: 2, ..Problem::same(&[15, 14], &[3, 3], 1, [40, 43]) },
        Problem { batch: 2, ..Problem::same(&[1, 97], &[1, 5], 2, [48, 50]) },
        Problem::same(&[403], &[7], 12, [64, 57]),
    ];
    for problem in problems {
        let large = rng.usize(..problem.input.iter().product::<usize>());
        let x = fractions(
            &mut rng,
            &problem.input_shape(),
            |pixel, _| {
                if pixel == large { 1e9 } else { 1.0 }
            },
        );
        let w = fractions(&mut rng, &problem.weight_shape(), |_, _| 1.0);
        assert!(check(&problem, &x, &w) > 0.4, "{problem:?}");
    }
}

#[test]
fn small_windows_beside_large_ones_are_accurate_and_zeros_exact() {
    let mut rng = Rng::with_seed(4);
    let gains: [fn(usize, usize) -> f64; 7] = [
        |pixel, _| if pixel > 101 { 1e30 } else { 1.0 },
        |pixel, _| if pixel > 101 { 1e-20 } else { 1.0 },
        |pixel, _| f64::from(!(70..150).contains(&pixel)),
        |pixel, _| f64::from(pixel % 61 == 0),
        |pixel, channel| {
            if (pixel, channel) == (90, 39) { 1e5 } else { 1.0 }
        },
        |pixel, channel| {
            if (pixel, channel) == (90, 5) { f64::INFINITY } else { 1.0 }
        },
        |pixel, channel| {
            if (pixel, channel) == (199, 0) { f64::NAN } else { 1.0 }
        },
    ];
    // The last has windows that hold only padding.
    for problem in [image(), signal(), Problem { low: vec![4, 5], ..image() }] {
        let w = fractions(&mut rng, &problem.weight_shape(), |_, _| 1.0);
        assert!(is_planned(&problem, &w));
        for gain in gains {
            check(&problem, &fractions(&mut rng, &problem.input_shape(), gain), &w);
        }
    }
}

#[test]
fn an_input_beyond_every_window_spoils_nothing() {
    let mut rng = Rng::with_seed(5);
    let problem = Problem { low: vec![0], output: vec![193], ..signal() };
    let x = fractions(
        &mut rng,
        &problem.input_shape(),
        |pixel, _| {
            if pixel == 199 { 1e20 } else { 1.0 }
        },
    );
    assert!(check(&problem, &x, &fractions(&mut rng, &problem.weight_shape(), |_, _| 1.0)) > 0.4);
}

/// A channel that is large everywhere, but has small weights or none, must not hide a large value
/// in another.
#[test]
fn channels_are_judged_by_their_weights() {
    let mut rng = Rng::with_seed(6);
    for (problem, scale) in [(image(), 1e-12), (signal(), 0.0)] {
        let inputs = problem.channels[0];
        let weight = |row: usize, output| match (row % inputs, output) {
            (0, _) => scale,
            (_, 3) => 0.0,
            _ => 1.0,
        };
        let w = fractions(&mut rng, &problem.weight_shape(), weight);
        let x =
            fractions(&mut rng, &problem.input_shape(), |pixel, channel| match (pixel, channel) {
                (_, 0) => 1e12,
                (90, 7) => 1e8,
                _ => 1.0,
            });
        // Here output 3 depends on the first channel alone, so that no one scale suits that
        // channel.
        check(&problem, &x, &w);
        let w = fractions(&mut rng, &problem.weight_shape(), |row, output| {
            weight(row, output) * f64::from(output != 3)
        });
        assert!(check(&problem, &x, &w) > 0.4, "{problem:?}");
    }
}

#[test]
fn uneven_filters_are_declined() {
    let mut rng = Rng::with_seed(7);
    // Of the tap, the input channel and the output channel.
    let gains: [fn(usize, usize, usize) -> f64; 8] = [
        |tap, _, _| f64::from(tap < 4),
        |tap, input, output| f64::from(tap == 4 && input == output),
        |tap, input, output| f64::from((tap, input, output) != (1, 2, 39)),
        |tap, _, output| if (tap, output) == (5, 39) { 1e-6 } else { 1.0 },
        |tap, input, _| if (tap, input) == (5, 9) { 1e-6 } else { 1.0 },
        |_, input, output| if (input, output) == (5, 9) { 1e-6 } else { 1.0 },
        |tap, input, output| {
            if (tap + input + output) % 3 == 0 { 1e-6 } else { 1.0 }
        },
        |tap, input, output| {
            if (tap, input, output) == (1, 2, 3) { f64::INFINITY } else { 1.0 }
        },
    ];
    for problem in [image(), signal()] {
        let inputs = problem.channels[0];
        for (index, gain) in gains.iter().enumerate() {
            let w = fractions(&mut rng, &problem.weight_shape(), |row, output| {
                gain(row / inputs, row % inputs, output)
            });
            assert!(!is_planned(&problem, &w), "filter {index} of {problem:?}");
        }
        assert!(!is_planned(&problem, &View::contiguous(F32, &problem.weight_shape(), || 1.0)));
        let even = fractions(&mut rng, &problem.weight_shape(), |_, _| 1.0);
        assert!(is_planned(&problem, &even));
        assert!(!is_planned(&Problem { allows_winograd: false, ..problem }, &even));
    }
}
