//! The targets reach past the readers, and so do the mutators' changes.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use tenon_fuzz::{
    Outcome, checkpoint, example, graph_def, ir_text, mutate, onnx, regex, vhlo, vocabulary,
};

type Target = fn(&[u8]) -> Outcome;

fn read(path: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)).unwrap()
}

#[track_caller]
fn survives(target: Target, change: mutate::Change, path: &str) {
    let data = read(path);
    let rng = &mut Rng::with_seed(0);
    target(&data).unwrap();
    let changed = (0..40).map(|_| change(&data, rng).unwrap()).filter(|changed| *changed != data);
    let (accepted, refused): (Vec<_>, Vec<_>) =
        changed.partition(|changed| target(changed).is_ok());
    assert!(
        !accepted.is_empty() && !refused.is_empty(),
        "{} accepted, {} refused",
        accepted.len(),
        refused.len()
    );
}

#[test]
fn some_changed_models_are_lowered_and_some_refused() {
    survives(graph_def, mutate::protobuf, "frontends/tf/tests/cases/first_versions/model.pb");
    survives(ir_text, mutate::text, "embed/testdata/lookup.mlir");
    survives(onnx, mutate::protobuf, "frontends/onnx/tests/cases/loops/model.onnx");
    survives(vhlo, mutate::bytecode, "frontends/stablehlo/tests/cases/products/model.mlirbc");
}

#[test]
fn saved_models_find_their_checkpoints() {
    graph_def(&read("frontends/tf/tests/cases/saved_objects/model/saved_model.pb")).unwrap();
    graph_def(&read("frontends/tf/tests/cases/saved_session/model/saved_model.pbtxt")).unwrap();
    let index = read("frontends/tf/tests/cases/saved_session/model/variables/variables.index");
    checkpoint(&[b"w\n3 5 -:1,3\n", &index[..]].concat()).unwrap();
}

#[test]
fn some_changed_records_patterns_and_vocabularies_are_read_and_some_refused() {
    // The feature "id" with the integer 300, and the list "marks" of one step with the string "a".
    let record = b"\x0a\x0d\x0a\x0b\x0a\x02id\x12\x05\x1a\x03\x08\xac\x02\
                   \x12\x12\x0a\x10\x0a\x05marks\x12\x07\x0a\x05\x0a\x03\x0a\x01a";
    let table: [(Target, &[u8]); 3] = [
        (example, record),
        (regex, b"(\\w+)[^,\\d]{1,2}|\\b\n<\\1>\nab, c\xff"),
        (vocabulary, b"\x08\x0f\x00a,1.5\nb,-2\n"),
    ];
    let rng = &mut Rng::with_seed(0);
    for (target, seed) in table {
        target(seed).unwrap();
        let is_accepted = |_: &usize| {
            let mut changed = seed.to_vec();
            changed[rng.usize(..seed.len())] = seed[rng.usize(..seed.len())];
            target(&changed).is_ok()
        };
        let accepted = (0..200).filter(is_accepted).count();
        assert!((1..200).contains(&accepted), "{accepted} of 200 were accepted");
    }
}
