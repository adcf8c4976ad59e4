use std::path::Path;
use std::process::Command;

#[test]
fn the_right_pass_is_accepted_and_the_wrong_one_named() {
    let tools =
        |name: &str| (name == "custom-opt").then(|| Command::new(env!("CARGO_BIN_EXE_custom-opt")));
    let test = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/distance.mlir");
    tenon_lit_tests::run_file(&test, &tools).unwrap_or_else(|failure| panic!("{failure}"));
}
