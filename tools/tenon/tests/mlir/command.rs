//! The frameworks' own results through `--backend mlir`, and each export through `mlir-opt`.

use std::path::{Path, PathBuf};
use std::process::Command;

/// Tenon itself refuses the first. The second is thousands of elementwise ops, over which MLIR
/// takes half a minute.
const SKIPPED: [&str; 2] = ["unknown_call", "special_functions"];

/// Whether a command succeeded, and what it printed.
fn outcome(command: &mut Command) -> (bool, String) {
    let output = command.output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn tenon() -> Command {
    Command::new(env!("CARGO_BIN_EXE_tenon"))
}

fn export(case: &Path, file: &Path) -> (bool, String) {
    let about: serde_json::Value =
        serde_json::from_slice(&std::fs::read(case.join("case.json")).unwrap()).unwrap();
    let names = |key: &str, flag: &'static str| {
        about[key].as_array().into_iter().flatten().flat_map(move |it| [flag, it.as_str().unwrap()])
    };
    let fetched = names("outputs", "--fetch").chain(names("feed", "--feed"));
    let signature = about["signature"].as_str().into_iter().flat_map(|key| ["--signature", key]);
    let model = case.join(about["model"].as_str().unwrap());
    outcome(
        tenon()
            .arg("export")
            .arg(model)
            .args(fetched.chain(signature))
            .args(["--to", "mlir", "--output"])
            .arg(file),
    )
}

/// Exactly the `refused` cases are refused. The others export to what `mlir-opt` accepts, and give
/// the right results.
fn check(frontend: &str, refused: &[&str]) {
    let cases = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join(format!("../../frontends/{frontend}/tests/cases"));
    let mlir_opt = PathBuf::from(env!("MLIR_SYS_220_PREFIX")).join("bin/mlir-opt");
    let folder = tempfile::TempDir::new().unwrap();
    let file = folder.path().join("model.mlir");
    let cases = std::fs::read_dir(cases).unwrap().map(|entry| entry.unwrap().path());
    for case in cases.filter(|case| !SKIPPED.iter().any(|name| case.ends_with(name))) {
        let (is_exported, message) = export(&case, &file);
        if refused.iter().any(|name| case.ends_with(name)) {
            let causes = ["cannot be expressed in MLIR", "a model that writes the variable"];
            let names_a_cause = causes.iter().any(|cause| message.contains(cause));
            assert!(!is_exported && names_a_cause, "{case:?}: {message}");
            continue;
        }
        assert!(is_exported, "{case:?}: {message}");
        let (is_accepted, message) = outcome(Command::new(&mlir_opt).arg(&file));
        assert!(is_accepted, "{case:?}: {message}");
        let (is_right, message) =
            outcome(tenon().args(["check", "--backend", "mlir", "--specialize", "off"]).arg(&case));
        assert!(is_right, "{message}");
    }
}

#[test]
fn mlir_agrees_with_jax() {
    let of_library_kernels = ["cholesky_solve", "lapack", "platforms", "serialized", "triangular"];
    check("stablehlo", &of_library_kernels);
}

#[test]
fn mlir_agrees_with_tensorflow() {
    let random = ["distributions", "empty_batches", "seeded_calls", "seeded_draws", "shared_seeds"];
    let of_unknown_rank = [
        "complex_control_flow",
        "dataflow_array_gradients",
        "dataflow_list_settings",
        "dataflow_nested_gradients",
        "extreme_integers",
        "fed_behind_a_queue",
        "functional_list_settings",
        "gradients",
        "image_gradients",
        "indexing",
        "lenient_equality",
        "loop_changes_rank",
        "nan_in_images",
        "ragged_gradients",
        "reductions",
        "refused_operands",
        "resizing",
        "shapes",
        "unwritten_slots",
    ];
    let of_library_kernels = ["general_systems", "singular_inverse", "triangular"];
    let of_strings = [
        "example_faults",
        "feature_columns",
        "feature_crosses",
        "hash_buckets",
        "numbers_and_strings",
        "parsed_examples",
        "parsed_sequence_examples",
        "ragged_strings",
        "regular_expressions",
        "string_faults",
        "string_functions",
        "string_splits",
        "strings_are_moved",
        "tables_from_assets",
        "tables_from_constants",
        "tables_from_the_checkpoint",
        "unicode",
        "wav_files",
    ];
    let of_nested_lists =
        ["dataflow_ragged_variants", "nested_gradients", "ragged_variants", "second_gradients"];
    let stateful = ["written_references", "written_resources"];
    let refused = [
        &random[..],
        &of_unknown_rank,
        &of_library_kernels,
        &of_strings,
        &of_nested_lists,
        &stateful,
    ];
    check("tf", &refused.concat());
}
