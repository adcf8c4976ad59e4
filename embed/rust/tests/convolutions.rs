//! Convolutions under strict numerics, and under a run's limits.

mod common;

use std::time::Duration;

use tenon::{Controls, ErrorKind, Numerics, Options, Tensor};

use common::text_model;

fn tensor_type(shape: &[usize]) -> String {
    let extents: Vec<_> = shape.iter().map(usize::to_string).collect();
    format!("tensor<{}xf32>", extents.join("x"))
}

/// A sum of products gives an output the same bits wherever its window lies. Winograd's method does
/// not.
fn check_that_only_the_default_takes_winograd(
    channels: usize,
    extents: &[usize],
    window: &[usize],
) {
    let mut rng = fastrand::Rng::with_seed(1);
    let input_shape = [&[1, channels], extents].concat();
    let weights_shape = [&[channels, channels], window].concat();
    let weights =
        (0..weights_shape.iter().product()).flat_map(|_: usize| (rng.f32() - 0.5).to_le_bytes());
    let weights: String = weights.map(|byte| format!("{byte:02X}")).collect();
    let input = tensor_type(&input_shape);
    let ty = tensor_type(&weights_shape);
    let body = format!(
        r#"%w = "onnx.Constant"() {{value = dense<"0x{weights}"> : {ty}}} : () -> {ty}
        %y = "onnx.Conv"(%x, %w) : ({input}, {ty}) -> tensor<*xf32>"#
    );
    // Every window is the same.
    let x: Vec<f32> =
        (0..channels).flat_map(|_| vec![rng.f32(); extents.iter().product()]).collect();
    let run = |numerics, threads| {
        let model = text_model(Options::new().numerics(numerics).threads(threads), &input, &body);
        let outputs = model.run([("x", Tensor::from_slice(&input_shape, &x).unwrap())]).unwrap();
        outputs.tensor("y").unwrap().as_slice::<f32>().unwrap().to_vec()
    };
    let is_level = |y: &[f32]| {
        y.chunks(y.len() / channels)
            .all(|channel| channel.iter().all(|&output| output == channel[0]))
    };

    let strict = run(Numerics::Strict, 1);
    assert!(is_level(&strict));
    assert_eq!(run(Numerics::Strict, 5), strict);
    let default = run(Numerics::Default, 1);
    assert!(!is_level(&default), "the method is not used, so this test shows nothing");
    assert!(default.iter().zip(&strict).all(|(a, b)| (a - b).abs() < 1e-3));
}

#[test]
fn strict_numerics_sum_each_window_directly_on_any_number_of_threads() {
    check_that_only_the_default_takes_winograd(64, &[120], &[5]);
}

#[test]
fn a_volume_takes_winograds_method_unless_numerics_are_strict() {
    check_that_only_the_default_takes_winograd(32, &[4, 18, 18], &[3, 3, 3]);
}

#[test]
fn a_kernel_as_long_as_its_input_keeps_to_the_limits_of_the_run() {
    const LEN: usize = 1_000_000;
    let model = text_model(
        Options::new().threads(1),
        "tensor<1x1x?xf32>",
        r#"%y = "onnx.Conv"(%x, %x) {auto_pad = "SAME_UPPER"}
            : (tensor<1x1x?xf32>, tensor<1x1x?xf32>) -> tensor<*xf32>"#,
    );
    let x = vec![0.0_f32; LEN];
    let failure = |controls| {
        model
            .run_with([("x", Tensor::from_slice(&[1, 1, LEN], &x).unwrap())], &controls)
            .unwrap_err()
            .kind()
    };
    let within = Controls::new().timeout(Duration::from_secs(60));
    // That is room for the output and the packed weights, but not for a description of every
    // distance from the edge.
    assert_eq!(failure(within.memory_limit(40 * LEN)), ErrorKind::OutOfMemory);
    assert_eq!(failure(Controls::new().timeout(Duration::from_millis(50))), ErrorKind::Deadline);
}
