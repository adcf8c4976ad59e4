//! Tensors that are empty or never stored, with extents far past any memory.

use std::time::Duration;

use tenon_driver::{ErrorKind, Settings};
use tenon_runtime::host::{Controls, Tensor};

use crate::{compile, run, run_with, tensor};

#[test]
fn a_reshape_whose_sizes_multiply_to_zero_by_wrapping_is_refused() {
    let body = "%n = core.dim %a {axis = 1} : tensor<i64>
                %zero = core.constant {value = dense<0> : tensor<i64>} : tensor<i64>
                %one = core.constant {value = dense<1> : tensor<i64>} : tensor<i64>
                %matrix = core.reshape %empty, %n, %n : tensor<?x?xf32>
                %row = core.slice %matrix, %zero, %one, %one {axis = 0} : tensor<?x?xf32>
                %y = core.slice %row, %zero, %one, %one {axis = 1} : tensor<?x?xf32>
                return %y : tensor<?x?xf32>";
    let program = compile("%a: tensor<?x?xf32>, %empty: tensor<?xf32>", body, Settings::default());
    let inputs = [tensor::<f32>(&[0, 1 << 32], []), tensor::<f32>(&[0], [])];
    let error = run_with::<f32>(&program, &inputs.each_ref(), &Controls::new()).unwrap_err();
    assert!(error.to_string().contains("shape [4294967296, 4294967296] is too large"), "{error}");
}

#[test]
fn no_input_has_a_shape_past_the_limits() {
    assert!(Tensor::from_slice::<f32>(&[0, 1 << 56, 64], &[]).is_ok());
    assert!(Tensor::from_slice::<f32>(&[0, 1 << 56, 65], &[]).is_err());
    assert!(Tensor::from_slice::<f32>(&[0, (1 << 56) + 1], &[]).is_err());
}

#[test]
fn a_sum_of_nothing_ends_however_long_its_other_axes() {
    let body = "%turned = core.transpose %x {perm = [1, 0]} : tensor<?x?xf32>
                %y = core.reduce %turned {axes = [0, 1], combine = \"add\"} : tensor<f32>
                return %y : tensor<f32>";
    let program = compile("%x: tensor<?x?xf32>", body, Settings::default());
    assert_eq!(run::<f32>(&program, &[&tensor::<f32>(&[0, 1 << 56], [])]), [0.0]);
}

#[test]
fn a_softmax_of_empty_rows_ends_however_many_they_are() {
    let body = r#"%y = "onnx.Softmax"(%x) : (tensor<?x?xf32>) -> tensor<?x?xf32>
                  return %y : tensor<?x?xf32>"#;
    let program = compile("%x: tensor<?x?xf32>", body, Settings::default());
    assert_eq!(run::<f32>(&program, &[&tensor::<f32>(&[1 << 56, 0], [])]), [0f32; 0]);
}

#[test]
fn a_tile_of_nothing_ends_however_many_its_repeats() {
    let body = "%y = core.tile %x, %repeats : tensor<?xf32>\nreturn %y : tensor<?xf32>";
    let program = compile("%x: tensor<?xf32>, %repeats: tensor<i64>", body, Settings::default());
    assert_eq!(
        run::<f32>(&program, &[&tensor::<f32>(&[0], []), &tensor(&[], [1i64 << 56])]),
        [0f32; 0]
    );
}

/// Without a poll in the right loop, none of these would end.
#[test]
fn a_deadline_stops_each_loop_over_a_broadcast() {
    const LONG: i64 = 1 << 50;
    let reduce =
        |axes, combine| format!("core.reduce %wide {{axes = {axes}, combine = \"{combine}\"}}");
    let cases = [
        (reduce("[1]", "max"), "?x", [2, 1], [2, LONG]),
        (reduce("[1]", "add"), "?x", [2, 1], [2, LONG]),
        (reduce("[0]", "min"), "?x", [1, 40], [LONG, 40]),
        (reduce("[0, 1]", "max"), "", [1, 40], [LONG, 40]),
        (reduce("[0, 1]", "xor"), "", [40, 1], [40, LONG]),
        (
            "core.scatter %x, %wide, %wide, %wide {follows = [-1, -1], wrap = false}".into(),
            "?x?x",
            [1, 1],
            [1, LONG],
        ),
    ];
    for (op, dims, shape, sizes) in cases {
        let body = format!(
            "%wide = core.broadcast %x, %rows, %columns : tensor<?x?xi64>
             %y = {op} : tensor<{dims}i64>
             return %y : tensor<{dims}i64>"
        );
        let program = compile(
            "%x: tensor<?x?xi64>, %rows: tensor<i64>, %columns: tensor<i64>",
            &body,
            Settings::default(),
        );
        let x = tensor(&shape, vec![0i64; shape[0] * shape[1]]);
        let [rows, columns] = sizes.map(|size| tensor(&[], [size]));
        let controls = Controls::new().timeout(Duration::from_millis(20));
        let error = run_with::<i64>(&program, &[&x, &rows, &columns], &controls).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Deadline, "{op}: {error}");
    }
}
