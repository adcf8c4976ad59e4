//! How much memory weights take, and that a model does not depend on its files once it is loaded.
//!
//! These tests measure the process, so they take turns.

mod common;
mod protobuf;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tenon::{Model, Options, Specialize, Tensor};

use common::text_model;
use protobuf::{field, number};

const WIDTH: usize = 1024;
const MATRIX_BYTES: usize = WIDTH * WIDTH * 4;

fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

fn resident() -> usize {
    memory_stats::memory_stats().unwrap().physical_mem
}

fn eager() -> Options {
    Options::new().threads(1).specialize(Specialize::Eager)
}

fn output(model: &Model, shape: &[usize]) -> Vec<f32> {
    let ones = vec![1.0_f32; shape.iter().product()];
    let outputs = model.run([("x", Tensor::from_slice(shape, &ones).unwrap())]).unwrap();
    outputs.tensor("y").unwrap().as_slice().unwrap().to_vec()
}

/// Writes an ONNX model that applies `op` to `x` and to each of `layers` matrices, whose elements
/// are all 2^-10. One element in each differs a little, so that no two are the same constant.
fn write_model(folder: &Path, op: &str, layers: usize, is_external: bool) -> PathBuf {
    let name = |layer| {
        if layer == layers { "y".into() } else { format!("x{}", "'".repeat(layer)) }
    };
    let mut graph = Vec::new();
    let mut external = Vec::new();
    for layer in 0..layers {
        let mut matrix = (1.0 / WIDTH as f32).to_le_bytes().repeat(WIDTH * WIDTH);
        matrix[0] = layer as u8 + 1;
        let weight = format!("w{layer}");
        let mut tensor =
            [number(1, WIDTH), number(1, WIDTH), number(2, 1), field(8, &weight)].concat();
        if is_external {
            let entry = |key, value: &str| field(13, [field(1, key), field(2, value)].concat());
            tensor.extend(
                [entry("location", "data"), entry("offset", &external.len().to_string())].concat(),
            );
            tensor.extend(number(14, 1));
            external.extend(matrix);
        } else {
            tensor.extend(field(9, matrix));
        }
        let node =
            [field(1, name(layer)), field(1, weight), field(2, name(layer + 1)), field(4, op)];
        graph.extend([field(1, node.concat()), field(5, tensor)].concat());
    }
    let shape = [field(1, field(2, "rows")), field(1, number(1, WIDTH))].concat();
    let ty = field(2, field(1, [number(1, 1), field(2, shape)].concat()));
    graph.extend([field(11, [field(1, "x"), ty].concat()), field(12, field(1, "y"))].concat());
    fs::write(folder.join("data"), external).unwrap();
    fs::write(
        folder.join("model.onnx"),
        [number(1, 10), field(7, graph), field(8, number(2, 21))].concat(),
    )
    .unwrap();
    folder.join("model.onnx")
}

#[test]
fn packed_weights_are_all_that_stays_of_a_file() {
    const LAYERS: usize = 12;
    let _turn = turn();
    for is_external in [false, true] {
        let folder = tempfile::tempdir().unwrap();
        let path = write_model(folder.path(), "MatMul", LAYERS, is_external);
        // The compiler's own code is no weight.
        output(&eager().load(&path).unwrap(), &[1, WIDTH]);
        let before = resident();
        let model = eager().load(&path).unwrap();
        for rows in 1..=3 {
            assert!(output(&model, &[rows, WIDTH]).iter().all(|y| (y - 1.0).abs() < 1e-4));
        }
        let taken = resident().saturating_sub(before);
        assert!(taken < LAYERS * MATRIX_BYTES * 3 / 2, "{taken} bytes, external: {is_external}");
    }
}

#[test]
fn a_loaded_model_outlasts_its_files() {
    let _turn = turn();
    for (op, is_external) in [("MatMul", false), ("MatMul", true), ("Add", false), ("Add", true)] {
        let folder = tempfile::tempdir().unwrap();
        let path = write_model(folder.path(), op, 1, is_external);
        let model = eager().load(&path).unwrap();
        let expected = if op == "Add" { 1.0 + 1.0 / WIDTH as f32 } else { 1.0 };
        for len in [MATRIX_BYTES + 1000, 0] {
            for file in [&path, &folder.path().join("data")] {
                fs::write(file, vec![0xff; len]).unwrap();
            }
            assert!(
                output(&model, &[1, WIDTH]).iter().all(|y| (y - expected).abs() < 1e-4),
                "{op} {is_external}"
            );
        }
    }
}

#[test]
#[allow(unsafe_code)]
fn a_file_can_be_mapped() {
    let _turn = turn();
    let folder = tempfile::tempdir().unwrap();
    let path = write_model(folder.path(), "MatMul", 1, false);
    // SAFETY: nothing else knows of the folder.
    let model = unsafe { eager().map_files() }.load(path).unwrap();
    assert!(output(&model, &[2, WIDTH]).iter().all(|y| (y - 1.0).abs() < 1e-4));
}

#[test]
fn converted_weights_serve_every_shape_and_rank() {
    let _turn = turn();
    let ty = format!("tensor<{WIDTH}x{WIDTH}xi8>");
    let body = |input: &str| {
        format!(
            r#"%q = "onnx.Constant"() {{value = dense<"0x{}"> : {ty}}} : () -> {ty}
            %scale = "onnx.Constant"() {{value = dense<0.5> : tensor<f32>}} : () -> tensor<f32>
            %w = "onnx.DequantizeLinear"(%q, %scale) : ({ty}, tensor<f32>) -> tensor<*xf32>
            %y = "onnx.MatMul"(%x, %w) : ({input}, tensor<*xf32>) -> tensor<*xf32>"#,
            "0204".repeat(WIDTH * WIDTH / 2)
        )
    };
    for (input, is_ranked) in [(&*format!("tensor<?x{WIDTH}xf32>"), true), ("tensor<*xf32>", false)]
    {
        let model = text_model(eager(), input, &body(input));
        output(&model, &[1, WIDTH]);
        let before = resident();
        for count in 2..=7 {
            let shape =
                if is_ranked { vec![count, WIDTH] } else { [vec![1; count], vec![WIDTH]].concat() };
            assert_eq!(output(&model, &shape)[..2], [WIDTH as f32, 2.0 * WIDTH as f32]);
        }
        let taken = resident().saturating_sub(before);
        assert!(taken < 2 * MATRIX_BYTES, "{taken} bytes for {input}");
    }
}

#[test]
fn a_broadcast_is_not_packed_at_the_size_of_a_request() {
    const LEN: usize = 3000;
    let _turn = turn();
    let model = text_model(
        eager(),
        "tensor<?xf32>",
        r#"%w = "onnx.Constant"() {value = dense<3.0> : tensor<1x1xf32>} : () -> tensor<1x1xf32>
        %n = "onnx.Shape"(%x) : (tensor<?xf32>) -> tensor<1xi64>
        %square = "onnx.Concat"(%n, %n) {axis = 0} : (tensor<1xi64>, tensor<1xi64>) -> tensor<2xi64>
        %matrix = "onnx.Expand"(%w, %square) : (tensor<1x1xf32>, tensor<2xi64>) -> tensor<*xf32>
        %y = "onnx.MatMul"(%x, %matrix) : (tensor<?xf32>, tensor<*xf32>) -> tensor<*xf32>"#,
    );
    output(&model, &[100]);
    let before = resident();
    assert_eq!(output(&model, &[LEN]), [3.0 * LEN as f32; LEN]);
    let taken = resident().saturating_sub(before);
    assert!(taken < LEN * LEN, "{taken} bytes");
}
