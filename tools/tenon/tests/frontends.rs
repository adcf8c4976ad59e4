//! The cases of the frontends give the results that ONNX Runtime, TensorFlow and JAX gave.
//!
//! Compiling them again for each run's extents is slow without optimisation, so `.ci/checks/cases`
//! does that.

use std::path::Path;
use std::process::Command;

#[track_caller]
fn check(frontend: &str, backend: &str) {
    let cases = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../frontends")
        .join(frontend)
        .join("tests/cases");
    let mut tenon = Command::new(env!("CARGO_BIN_EXE_tenon"));
    let output = tenon
        .args(["check", "--specialize", "off", "--backend", backend])
        .arg(cases)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
    );
}

#[test]
fn the_interpreter_agrees_with_onnx_runtime() {
    check("onnx", "interp");
}

#[test]
fn compiled_code_agrees_with_onnx_runtime() {
    check("onnx", "jit");
}

#[test]
fn the_interpreter_agrees_with_tensorflow() {
    check("tf", "interp");
}

#[test]
fn compiled_code_agrees_with_tensorflow() {
    check("tf", "jit");
}

#[test]
fn the_interpreter_agrees_with_jax() {
    check("stablehlo", "interp");
}

#[test]
fn compiled_code_agrees_with_jax() {
    check("stablehlo", "jit");
}
