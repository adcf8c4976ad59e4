//! All that a run causes counts against its bounds.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use tenon::{Backend, Controls, ErrorKind, List, Model, Options, Specialize, Tensor, Value};

const BACKENDS: [Backend; 2] = [Backend::Jit, Backend::Interp];

fn options(backend: Backend) -> Options {
    Options::new().backend(backend).specialize(Specialize::Off).threads(1)
}

/// A function from `%x` to `%y`.
fn function(backend: Backend, input: &str, body: &str, output: &str) -> Model {
    let text = format!(
        "func.func @main(%x: {input}) -> {output} {{\n{body} : {output}\nreturn %y : {output}\n}}"
    );
    options(backend).load_bytes(text).unwrap()
}

fn vector<T: tenon::Element>(elements: Vec<T>) -> Tensor<'static> {
    Tensor::from_vec(&[elements.len()], elements).unwrap()
}

/// Cancels a run at its poll of this number, so that an op which never polls runs to its end.
fn cancelled_at_poll(number: usize) -> Controls {
    let polls = AtomicUsize::new(0);
    Controls::new().interrupt(Arc::new(move || polls.fetch_add(1, Ordering::Relaxed) + 1 >= number))
}

#[test]
fn a_timeout_counts_from_the_start_of_each_run() {
    let timeout = Duration::from_millis(50);
    let controls = Controls::new().timeout(timeout);
    let endless = Model::from_bytes(include_str!("../../testdata/endless.mlir")).unwrap();
    thread::sleep(timeout);
    for _ in 0..2 {
        let start = std::time::Instant::now();
        let error = endless.run_with([("go", Tensor::scalar(true))], &controls).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Deadline);
        assert!(start.elapsed() >= timeout);
    }
}

#[test]
fn one_long_op_can_be_stopped() {
    let large = vector(vec![1u8; 32 << 20]);
    let rows = "%list = core.list_from_tensor %x : !core.list<tensor<?x?xf32>>
        %y = core.list_concat %list {axis = 1, element = f32}";
    let zeros = "%one = core.constant {value = dense<1> : tensor<i64>} : tensor<i64>
        %list = core.list_new %one, %x {element = ui8} : !core.list<ui8>
        %y = core.list_stack %list {element = ui8}";
    let table: [(&str, &str, &str, Value); 7] = [
        (
            "tensor<?xf32>",
            "%y = core.argsort %x {descending = false}",
            "tensor<?xi64>",
            vector(vec![0f32; 1 << 19]).into(),
        ),
        (
            "tensor<?xi1>",
            "%y = core.nonzero %x",
            "tensor<?x1xi64>",
            vector(vec![true; 4 << 20]).into(),
        ),
        (
            "tensor<?xui8>",
            "%y = core.concat %x, %x {axis = 0}",
            "tensor<?xui8>",
            large.view().into(),
        ),
        (
            "tensor<?x?x?xf32>",
            rows,
            "tensor<?x?xf32>",
            Tensor::from_vec(&[2, 1 << 19, 1], vec![0f32; 1 << 20]).unwrap().into(),
        ),
        ("tensor<1xi64>", zeros, "tensor<1x?xui8>", vector(vec![32i64 << 20]).into()),
        (
            "!core.list<tensor<?xui8>>",
            "%y = core.list_stack %x {element = ui8}",
            "tensor<?x?xui8>",
            List::from_iter([large.view()]).into(),
        ),
        (
            "tensor<?xui8>",
            "%y = core.optional_some %x",
            "!core.optional<tensor<?xui8>>",
            large.view().into(),
        ),
    ];
    for backend in BACKENDS {
        for (input, body, output, x) in &table {
            let outcome = function(backend, input, body, output)
                .run_with([("input0", x.view())], &cancelled_at_poll(5));
            assert_eq!(
                outcome.map(drop).map_err(|error| error.kind()),
                Err(ErrorKind::Cancelled),
                "{backend:?} {body}"
            );
        }
    }
}

#[test]
fn linear_algebra_can_be_stopped() {
    const SIDE: usize = 400;
    let mut identity = vec![0f32; SIDE * SIDE];
    for diagonal in identity.iter_mut().step_by(SIDE + 1) {
        *diagonal = 1.0;
    }
    let x = Tensor::from_vec(&[SIDE, SIDE], identity).unwrap();
    for backend in BACKENDS {
        for body in ["%y = core.cholesky %x", "%y = core.triangular_solve %x, %x"] {
            let model = function(backend, "tensor<?x?xf32>", body, "tensor<?x?xf32>");
            let outcome = model.run_with([("input0", x.view())], &cancelled_at_poll(5));
            assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Cancelled, "{backend:?} {body}");
        }
    }
}

/// Causal self-attention over `[1, 1, steps, 1]`.
fn causal_attention(backend: Backend) -> Model {
    let ty = "tensor<1x1x?x1xf32>";
    let text = format!(
        r#"module attributes {{onnx.opset = 23}} {{
          func.func @main(%x: {ty}) -> !core.any {{
            %y = "onnx.Attention"(%x, %x, %x) {{is_causal = 1}} : ({ty}, {ty}, {ty}) -> !core.any
            return %y : !core.any
          }}
        }}"#
    );
    options(backend).load_bytes(text).unwrap()
}

#[test]
fn attention_never_holds_all_its_scores_and_can_be_stopped() {
    const STEPS: usize = 1024;
    let x = Tensor::from_vec(&[1, 1, STEPS, 1], vec![1f32; STEPS]).unwrap();
    let an_eighth_of_the_scores = STEPS * STEPS * size_of::<f32>() / 8;
    for backend in BACKENDS {
        let model = causal_attention(backend);
        let limited = Controls::new().memory_limit(an_eighth_of_the_scores);
        model.run_with([("input0", x.view())], &limited).unwrap();
        let outcome = model.run_with([("input0", x.view())], &cancelled_at_poll(5));
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Cancelled, "{backend:?}");
    }
}

#[test]
fn the_items_of_a_list_output_count_however_small_they_are() {
    for backend in BACKENDS {
        let model = function(
            backend,
            "tensor<?x?xf32>",
            "%y = core.list_from_tensor %x",
            "!core.list<tensor<?xf32>>",
        );
        let split = |rows: usize, controls: &Controls| {
            let outcome = model.run_with(
                [("input0", Tensor::from_slice::<f32>(&[rows, 0], &[]).unwrap())],
                controls,
            );
            outcome.map(drop).map_err(|error| error.kind())
        };
        let limited = Controls::new().memory_limit(1 << 20);
        assert_eq!(split(1000, &limited), Ok(()));
        assert_eq!(split(100_000, &limited), Err(ErrorKind::OutOfMemory));
        assert_eq!(split(100_000, &cancelled_at_poll(5)), Err(ErrorKind::Cancelled));
        assert_eq!(split(1 << 40, &Controls::new()), Err(ErrorKind::OutOfMemory));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn without_a_limit_a_run_gets_no_more_than_the_machine_has() {
    for backend in BACKENDS {
        let model = function(backend, "tensor<i64>", "%y = core.iota %x", "tensor<?xi64>");
        let error = model.run([("input0", Tensor::scalar(1i64 << 42))]).unwrap_err();
        assert!(
            error.kind() == ErrorKind::OutOfMemory && error.to_string().contains("to spare"),
            "{error}"
        );
    }
}

#[test]
fn a_large_dispatch_key_counts_against_the_limit() {
    for backend in BACKENDS {
        let model = options(backend).load_bytes(include_str!("../../testdata/sum.mlir")).unwrap();
        let inputs = [("x", vector(vec![1, 2])), ("axes", vector(vec![0i64; 100_000]))];
        let error = model.run_with(inputs, &Controls::new().memory_limit(1 << 20)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::OutOfMemory, "{error}");
    }
}

#[test]
fn a_run_that_must_stop_does_not_sit_through_a_compilation() {
    let dispatching = options(Backend::Jit);
    let eager = options(Backend::Jit).specialize(Specialize::Eager);
    for options in [dispatching, eager] {
        let model = options.load_bytes(include_str!("../../testdata/sum.mlir")).unwrap();
        let sum = |controls: &Controls| {
            model.run_with([("x", vector(vec![1, 2])), ("axes", vector(vec![0i64]))], controls)
        };
        assert_eq!(
            sum(&Controls::new().timeout(Duration::ZERO)).unwrap_err().kind(),
            ErrorKind::Deadline
        );
        let outputs = sum(&Controls::new().timeout(Duration::from_secs(600))).unwrap();
        assert_eq!(outputs.tensor("sum").unwrap(), &Tensor::scalar(3));
    }
}

#[test]
fn a_list_crosses_a_dispatch_in_constant_time() {
    let model = options(Backend::Jit).load_bytes(include_str!("../../testdata/sums.mlir")).unwrap();
    // An item of another shape keeps the list from being one buffer. To copy or scan it at each
    // step would take too long.
    let first = vector(vec![9]);
    let length = 200_000;
    let inputs: [(_, Value); 4] = [
        ("items", List::from_iter([first.view()]).into()),
        ("x", Tensor::from_vec(&[2, 2], vec![1, 2, 3, 4]).unwrap().into()),
        ("axes", vector(vec![0i64]).into()),
        ("length", Tensor::scalar(length as i64).into()),
    ];
    let outputs =
        model.run_with(inputs, &Controls::new().timeout(Duration::from_secs(120))).unwrap();
    let expected =
        std::iter::once(first.view()).chain(std::iter::repeat_n(vector(vec![4, 6]), length - 1));
    assert!(outputs.get("longer") == Some(&List::from_iter(expected).into()));
}

#[test]
fn an_error_is_short_whatever_it_quotes() {
    let model = function(Backend::Jit, "tensor<f32>", "%y = core.neg %x", "tensor<f32>");
    let unknown = model.run([("x".repeat(100_000), Tensor::scalar(1f32))]).unwrap_err().to_string();
    assert!(unknown.len() < 1024 && unknown.ends_with(r#"its inputs are ["input0"]"#), "{unknown}");
    let misfit = Tensor::from_slice(&[2; 100_000], &[1f32]).unwrap_err().to_string();
    assert!(misfit.len() < 1024, "{misfit}");
}
