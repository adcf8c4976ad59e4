//! The public API, on both backends and with each kind of specialisation.

use std::sync::{Arc, Barrier};
use std::thread;
use std::time::Duration;

use tenon::{
    Backend, CancelHandle, Controls, ElementType, Error, ErrorKind, List, Model, Options,
    Specialize, Tensor, TensorMut, Value,
};

fn path(name: &str) -> String {
    format!("{}/../testdata/{name}.mlir", env!("CARGO_MANIFEST_DIR"))
}

fn each_way(name: &str) -> impl Iterator<Item = Model> {
    let modes = [Specialize::Off, Specialize::Background, Specialize::Eager];
    let ways = [Backend::Jit, Backend::Interp]
        .into_iter()
        .flat_map(move |backend| modes.map(|mode| (backend, mode)));
    ways.map(move |(backend, mode)| {
        Options::new().backend(backend).specialize(mode).load(path(name)).unwrap()
    })
}

fn vector<T: tenon::Element>(elements: &[T]) -> Tensor<'_> {
    Tensor::from_slice(&[elements.len()], elements).unwrap()
}

fn look_up(model: &Model, ids: &[i64]) -> Result<Vec<f32>, Error> {
    Ok(model.run([("ids", vector(ids))])?.tensor("rows")?.as_slice()?.to_vec())
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(outcome: Result<T, Error>, kind: ErrorKind, cause: &str) {
    let error = outcome.unwrap_err();
    assert!(
        error.kind() == kind && error.to_string().contains(cause),
        "{error:?} is not {kind:?} with {cause:?}"
    );
}

#[test]
fn ports_describe_the_model() {
    let model = Model::load(path("lookup")).unwrap();
    let ([ids, scale], [rows]) = (model.inputs(), model.outputs()) else { panic!("{model:?}") };
    assert_eq!(
        (ids.name(), ids.element_type(), ids.is_optional()),
        ("ids", Some(ElementType::I64), false)
    );
    assert_eq!((scale.shape(), scale.is_optional()), (Some(vec![]), true));
    assert_eq!((rows.shape(), &*rows.to_string()), (Some(vec![None, Some(2)]), "float32[?, 2]"));
}

#[test]
fn each_bad_input_is_named() {
    let model = Model::load(path("lookup")).unwrap();
    let ids = || ("ids", Value::from(vector(&[0i64])));
    let table = [
        (vec![], "input \"ids\" is missing"),
        (vec![ids(), ids()], "given twice"),
        (
            vec![ids(), ("idz", Tensor::scalar(1).into())],
            "no input \"idz\"; its inputs are [\"ids\", \"scale\"]",
        ),
        (
            vec![("ids", vector(&[0i32]).into())],
            "expected int64[?], but got int32[1]: the element type differs",
        ),
        (vec![("ids", Tensor::scalar(0i64).into())], "the rank differs"),
        (vec![("ids", List::default().into())], "but got a list"),
    ];
    table
        .into_iter()
        .for_each(|(inputs, cause)| assert_fails(model.run(inputs), ErrorKind::Input, cause));
}

#[test]
fn each_file_that_is_no_model_gets_its_cause() {
    let table: [(&[u8], _); 6] = [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\r\n", "Git LFS pointer"),
        (b"\n<!DOCTYPE html>", "web page"),
        (b"\x08\x08\x3a\x40\x0a", "truncated"),
        (b"func.func @other() { return }", "no function @main"),
        (b"func.func @main() { %0 = kernel.empty : tensor<f32>\n return }", "only for debugging"),
    ];
    table
        .into_iter()
        .for_each(|(bytes, cause)| assert_fails(Model::from_bytes(bytes), ErrorKind::Model, cause));
}

#[test]
fn text_loads_as_an_editor_saves_it_and_as_a_model_prints_it() {
    let text = Model::load(path("lookup")).unwrap().to_text().unwrap();
    let model = Model::from_bytes(format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
    assert_eq!(look_up(&model, &[2]).unwrap(), [8.0, 10.0]);
}

#[test]
fn a_failed_run_names_its_node_and_costs_only_itself() {
    for model in each_way("lookup") {
        for _ in 0..5 {
            assert_fails(
                look_up(&model, &[0, 3]),
                ErrorKind::Failed,
                "node \"pick\" (onnx.Gather): index 3 is out of",
            );
            assert_eq!(look_up(&model, &[0, -1]).unwrap(), [0.0, 2.0, 8.0, 10.0]);
            model.wait_for_specialization();
        }
    }
}

#[test]
fn a_default_may_be_overridden_from_run_to_run() {
    for model in each_way("lookup") {
        for scale in [1.0f32, 3.0, 5.0, 7.0] {
            let outputs =
                model.run([("scale", Tensor::scalar(scale)), ("ids", vector(&[0i64]))]).unwrap();
            assert_eq!(outputs.tensor("rows").unwrap().as_slice::<f32>().unwrap(), [0.0, scale]);
            assert_eq!(look_up(&model, &[0]).unwrap(), [0.0, 2.0]);
            model.wait_for_specialization();
        }
    }
}

#[test]
fn ranks_and_axes_may_change_from_run_to_run() {
    for model in each_way("sum") {
        let sum = |shape: &[usize], axes: &[i64]| {
            let x = Tensor::from_slice(shape, &[1, 2, 3, 4, 5, 6])?;
            model.run([("x", x), ("axes", vector(axes))])?.tensor("sum").cloned()
        };
        for _ in 0..2 {
            assert_eq!(sum(&[2, 3], &[0]).unwrap(), vector(&[5, 7, 9]));
            assert_eq!(sum(&[2, 3], &[1]).unwrap(), vector(&[6, 15]));
            assert_fails(sum(&[6], &[1]), ErrorKind::Failed, "\"total\"");
            assert_eq!(sum(&[6], &[0]).unwrap(), Tensor::scalar(21));
            assert_eq!(sum(&[3, 1, 2], &[0, 1]).unwrap(), vector(&[9, 12]));
        }
    }
}

#[test]
fn threads_share_a_model_while_its_variants_are_evicted() {
    for model in each_way("lookup") {
        thread::scope(|scope| {
            for worker in 0..4 {
                let model = model.clone();
                scope.spawn(move || {
                    for length in (0..12).flat_map(|length| [length; 4]) {
                        let row = [4.0 * (worker % 3) as f32, 4.0 * (worker % 3) as f32 + 2.0];
                        assert_eq!(
                            look_up(&model, &vec![worker % 3; length]).unwrap(),
                            row.repeat(length)
                        );
                    }
                });
            }
        });
    }
}

#[test]
fn a_run_that_was_cancelled_before_it_began_fails_however_short() {
    let handle = CancelHandle::new();
    handle.cancel();
    let controls = Controls::new().cancel_handle(handle);
    for model in each_way("endless") {
        let error = model.run_with([("go", Tensor::scalar(false))], &controls).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Cancelled);
    }
}

#[test]
fn an_endless_loop_stops_at_its_deadline_or_when_cancelled() {
    for model in each_way("endless") {
        let run = |go, controls: Controls| model.run_with([("go", Tensor::scalar(go))], &controls);
        assert_fails(
            run(true, Controls::new().timeout(Duration::from_millis(5))),
            ErrorKind::Deadline,
            "deadline",
        );
        let handle = CancelHandle::new();
        let start = Barrier::new(2);
        thread::scope(|scope| {
            scope
                .spawn(|| (start.wait(), thread::sleep(Duration::from_millis(5)), handle.cancel()));
            start.wait();
            assert_fails(
                run(true, Controls::new().cancel_handle(handle.clone())),
                ErrorKind::Cancelled,
                "cancelled",
            );
        });
        assert_eq!(
            run(false, Controls::new()).unwrap().tensor("count").unwrap(),
            &Tensor::scalar(0i64)
        );
    }
}

#[test]
fn a_list_that_grows_for_ever_stops_at_the_memory_limit() {
    for model in each_way("append") {
        let first = vector(&[1.0f32, 2.0]);
        let x = vector(&[7.0f32]);
        let append = |items: List, length: i64| {
            let inputs = [
                ("items", Value::from(items)),
                ("x", x.view().into()),
                ("length", Tensor::scalar(length).into()),
            ];
            model.run_with(inputs, &Controls::new().memory_limit(1 << 20))
        };
        assert_fails(append(List::default(), i64::MAX), ErrorKind::OutOfMemory, "memory limit");
        assert_fails(
            append(List::from_iter([vector(&[1])]), 1),
            ErrorKind::Input,
            "item 0: expected float32[?]",
        );
        let longer = append(List::from_iter([first.view()]), 3).unwrap();
        assert_eq!(
            longer.get("longer"),
            Some(&List::from_iter([first.view(), x.view(), x.view()]).into())
        );
    }
}

#[test]
fn a_seeded_draw_advances_from_run_to_run_and_repeats_in_each_loaded_model() {
    let sequence = |model: Model| {
        let mut drawn = Vec::new();
        for _ in 0..6 {
            let outputs = model.run([("x", vector(&[0u64]))]).unwrap();
            drawn.push(outputs.tensor("y").unwrap().as_slice::<u64>().unwrap()[0]);
            model.wait_for_specialization();
        }
        drawn
    };
    let sequences: Vec<_> = each_way("dice").map(sequence).collect();
    assert!(sequences.iter().all(|other| *other == sequences[0]), "{sequences:?}");
    assert_eq!(std::collections::BTreeSet::from_iter(&sequences[0]).len(), 6);
}

#[test]
fn outputs_outlive_their_inputs_and_their_model() {
    for model in each_way("identity") {
        let mut x = vec![3u8; 4096];
        let outputs = model.run([("x", vector(&x))]).unwrap();
        x.fill(0);
        drop(model);
        assert_eq!(outputs.tensor("z").unwrap(), &vector(&[3u8; 4096]));
    }
}

#[test]
fn an_optional_input_may_be_bare_wrapped_or_left_out() {
    let text = "func.func @main(%x: !core.optional<tensor<f32>>) -> tensor<i1> {
        %some = core.optional_is_some %x : tensor<i1>
        return %some : tensor<i1>
    }";
    for backend in [Backend::Jit, Backend::Interp] {
        let model = Options::new().backend(backend).load_bytes(text).unwrap();
        let is_some = |x: Option<Value>| model.run(x.map(|x| ("input0", x))).unwrap().into_values();
        let x = || Value::from(Tensor::scalar(1.0f32));
        assert_eq!(is_some(Some(x())), [Tensor::scalar(true).into()]);
        assert_eq!(is_some(Some(Value::Optional(Some(x().into())))), [Tensor::scalar(true).into()]);
        assert_eq!(is_some(None), [Tensor::scalar(false).into()]);
    }
}

#[test]
fn a_buffer_of_the_wrong_shape_is_left_alone() {
    let model = Model::load(path("lookup")).unwrap();
    let mut rows = [9.0f32; 2];
    let buffer = TensorMut::from_slice(&[2], &mut rows).unwrap();
    let outcome = model.run_into([("ids", vector(&[0i64]))], [("rows", buffer)], &Controls::new());
    assert_fails(outcome, ErrorKind::Input, "is float32[1, 2], but its buffer is float32[2]");
    assert_eq!(rows, [9.0; 2]);
}

#[test]
fn a_dropped_model_lets_go_of_its_pool() {
    struct Idle;
    impl tenon::Pool for Idle {
        fn spawn(&self, _: Box<dyn FnOnce() + Send>) {}
    }
    let pool = Arc::new(Idle);
    let model = Options::new().pool(4, pool.clone()).load(path("lookup")).unwrap();
    assert_eq!(look_up(&model, &vec![1; 100_000]).unwrap(), [4.0, 6.0].repeat(100_000));
    drop(model);
    assert_eq!(Arc::strong_count(&pool), 1);
}

#[test]
fn deep_nesting_needs_little_of_the_callers_stack() {
    let nested = |depth: usize| {
        let open = (0..depth).map(|level| format!("%r{level} = core.if %c : tensor<f32> {{\n"));
        let close = (0..depth).rev().map(|level| match level {
            0 => "} { core.yield %x }\n".to_owned(),
            _ => {
                format!("}} {{ core.yield %x }}\n%n{level} = core.neg %r{level} : tensor<f32>\ncore.yield %n{level}\n")
            }
        });
        let body: String = open.chain(["core.yield %x\n".to_owned()]).chain(close).collect();
        format!(
            "func.func @main(%c: tensor<i1>, %x: tensor<f32>) -> tensor<f32> {{\n{body}return %r0 : tensor<f32> }}"
        )
    };
    let on_a_small_stack = thread::Builder::new().stack_size(128 << 10).spawn(move || {
        for backend in [Backend::Jit, Backend::Interp] {
            let model = Options::new().backend(backend).load_bytes(nested(120)).unwrap();
            let outputs = model
                .run([("input0", Tensor::scalar(true)), ("input1", Tensor::scalar(2.0f32))])
                .unwrap();
            assert_eq!(outputs.tensor("output0").unwrap(), &Tensor::scalar(-2.0f32));
        }
        assert_fails(Model::from_bytes(nested(5000)), ErrorKind::Model, "nest");
    });
    on_a_small_stack.unwrap().join().unwrap();
}
