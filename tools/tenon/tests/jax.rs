//! The programs that `frontends/stablehlo/tests/generate.py` exports give the results that JAX gives.

use std::process::Command;

fn check(backend: &str) {
    let cases = concat!(env!("CARGO_MANIFEST_DIR"), "/../../frontends/stablehlo/tests/cases");
    let mut tenon = Command::new(env!("CARGO_BIN_EXE_tenon"));
    let output = tenon.args(["check", "--specialize", "off", "--backend", backend]).arg(cases).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
}

#[test]
fn the_interpreter_agrees_with_jax() {
    check("interp");
}

#[test]
fn compiled_code_agrees_with_jax() {
    check("jit");
}
