//! TensorFlow's own results, from `frontends/tf/tests/generate`, on each backend.

use std::process::Command;

#[track_caller]
fn check(flags: &[&str]) {
    let cases = concat!(env!("CARGO_MANIFEST_DIR"), "/../../frontends/tf/tests/cases");
    let output = Command::new(env!("CARGO_BIN_EXE_tenon")).args(["check", cases]).args(flags).output().unwrap();
    // A specialisation that fails to compile shows only on standard error.
    let passed = output.status.success() && output.stderr.is_empty();
    let report = [output.stdout, output.stderr].concat();
    assert!(passed, "{}", String::from_utf8_lossy(&report));
}

#[test]
fn the_interpreter_agrees_with_tensorflow() {
    check(&["--backend", "interp"]);
}

#[test]
fn code_for_any_extents_agrees_with_tensorflow() {
    check(&["--backend", "jit", "--specialize", "off"]);
}

#[test]
fn code_for_known_extents_agrees_with_tensorflow() {
    check(&["--backend", "jit", "--specialize", "eager"]);
}
