//! The models in `cases` give the results that JAX gave.

use tenon::Backend;
use tenon_cases::assert_cases_pass;

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases");

#[test]
fn the_interpreter_agrees_with_jax() {
    assert_cases_pass(CASES, Backend::Interp);
}

#[test]
fn compiled_code_agrees_with_jax() {
    assert_cases_pass(CASES, Backend::Jit);
}
