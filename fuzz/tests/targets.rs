//! The targets reach past the readers, and so do the mutators' changes.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use tenon_fuzz::{Outcome, checkpoint, graph_def, ir_text, mutate, onnx, vhlo};

fn read(path: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)).unwrap()
}

#[track_caller]
fn survives(target: fn(&[u8]) -> Outcome, change: mutate::Change, path: &str) {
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
