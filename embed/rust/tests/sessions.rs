//! Sessions, on both backends.

use std::fmt::Debug;
use std::thread;
use std::time::Duration;

use tenon::{
    Backend, CancelHandle, Controls, Error, ErrorKind, Model, Options, Session, Tensor, Value,
};

const DECODER: &str = include_str!("../../testdata/decoder.mlir");
const TALLY: &str = include_str!("../../testdata/tally.mlir");
/// The elements of one step of the decoder's cache.
const STEP: usize = 2 * 32;

fn on_each_backend(text: &str) -> [Model; 2] {
    [Backend::Jit, Backend::Interp]
        .map(|backend| Options::new().backend(backend).load_bytes(text).unwrap())
}

/// A model that returns its input `x` as `y`.
fn identity(ty: &str) -> Model {
    let text = format!(
        r#"func.func @main(%x: {ty}) -> {ty} attributes {{inputs = ["x"], outputs = ["y"]}} {{
          return %x : {ty}
        }}"#
    );
    Model::from_bytes(text).unwrap()
}

fn ones(batch: usize, steps: usize) -> Tensor<'static> {
    Tensor::from_vec(&[batch, 2, steps, 32], vec![1.0f32; batch * steps * STEP]).unwrap()
}

/// Appends one step of ones, and tells the sum over the cache.
fn step(session: &Session) -> f32 {
    let outputs = session.run([("x", ones(1, 1))]).unwrap();
    assert_eq!(Vec::from_iter(outputs.iter().map(|(name, _)| name)), ["sum"]);
    outputs.tensor("sum").unwrap().as_slice().unwrap()[0]
}

fn count(session: &Session, stall: bool, controls: &Controls) -> Result<i64, Error> {
    let outputs = session.run_with([("stall", Tensor::scalar(stall))], controls)?;
    Ok(outputs.tensor("shown")?.as_slice()?[0])
}

#[track_caller]
fn assert_fails<T: Debug>(outcome: Result<T, Error>, kind: ErrorKind, cause: &str) {
    let error = outcome.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(cause), "{error:?}");
}

#[test]
fn sessions_have_their_own_state_and_outlive_their_model() {
    for model in on_each_backend(DECODER) {
        let mut elements = [10.0f32; STEP];
        let past = Tensor::from_slice(&[1, 2, 1, 32], &elements).unwrap();
        let given = model.session(&[("past", "present")], &[("past", past.into())]).unwrap();
        let empty = model.session(&[("past", "present")], &[]).unwrap();
        elements.fill(-1.0);
        drop(model);

        assert_eq!([step(&given), step(&empty), step(&given), step(&empty)], [11., 1., 12., 2.]);
        let before_reset = given.state().unwrap();
        given.reset();
        assert_eq!([step(&given), step(&empty)], [11.0, 3.0]);
        assert_eq!(before_reset.tensor("past").unwrap().shape(), [1, 2, 3, 32]);
    }
}

#[test]
fn a_session_without_state_runs_as_its_model_does() {
    let model = Model::from_bytes(DECODER).unwrap();
    let inputs = || [("x", ones(1, 1)), ("past", ones(1, 2))];
    assert_eq!(model.session(&[], &[]).unwrap().run(inputs()), model.run(inputs()));
}

#[test]
fn state_is_held_where_it_lies_and_counts_against_the_memory_limit() {
    let past = ones(1, 4096);
    let size = past.bytes().len();
    let address =
        |session: &Session| session.state().unwrap().tensor("past").unwrap().bytes().as_ptr();
    let model = Options::new().threads(1).load_bytes(DECODER).unwrap();
    let session = model.session(&[("past", "present")], &[("past", past.clone().into())]).unwrap();
    let run_within =
        |bytes| session.run_with([("x", ones(1, 1))], &Controls::new().memory_limit(bytes));

    assert_fails(run_within(size / 2), ErrorKind::OutOfMemory, "state is too large");
    let room_for_one = Controls::new().memory_limit(size * 3 / 2);
    model.run_with([("x", ones(1, 1)), ("past", past.clone())], &room_for_one).unwrap();
    assert_fails(run_within(size * 3 / 2), ErrorKind::OutOfMemory, "limit");
    assert_eq!(address(&session), past.bytes().as_ptr());

    // There is room for a cache half as large again, and for no copy of it.
    run_within(size * 7 / 4).unwrap();
    run_within(size * 7 / 4).unwrap();
}

#[test]
fn a_run_that_is_stopped_or_refused_leaves_the_state() {
    for model in on_each_backend(TALLY) {
        let session = model.session(&[("count", "next")], &[]).unwrap();
        assert_eq!(count(&session, false, &Controls::new()), Ok(1));

        let brief = Controls::new().timeout(Duration::from_millis(5));
        assert_fails(count(&session, true, &brief), ErrorKind::Deadline, "deadline");
        let handle = CancelHandle::new();
        handle.cancel();
        let cancelled = Controls::new().cancel_handle(handle);
        assert_fails(count(&session, true, &cancelled), ErrorKind::Cancelled, "cancelled");
        let state = session.state().unwrap().tensor("count").unwrap().clone();
        let with_state = session.run([("stall", Tensor::scalar(false)), ("count", state)]);
        assert_fails(with_state, ErrorKind::Input, "\"count\" is the session's state");
        let nothing: [(&str, Value); 0] = [];
        assert_fails(session.run(nothing), ErrorKind::Input, "input \"stall\" is missing");

        assert_eq!(count(&session, false, &Controls::new()), Ok(2));
    }
}

#[test]
fn runs_from_several_threads_take_turns() {
    let session = Model::from_bytes(TALLY).unwrap().session(&[("count", "next")], &[]).unwrap();
    let work = || Vec::from_iter((0..200).map(|_| count(&session, false, &Controls::new())));
    let mut counts: Vec<_> = thread::scope(|scope| {
        let workers = [(); 4].map(|()| scope.spawn(work));
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).map(Result::unwrap).collect()
    });
    counts.sort_unstable();
    assert_eq!(counts, Vec::from_iter(1..=800));
}

#[test]
fn a_bad_session_is_refused_when_it_is_made() {
    let model = Model::from_bytes(DECODER).unwrap();
    let refuses = |state: &[(&str, &str)], initial: &[(&str, Value)], cause| {
        assert_fails(model.session(state, initial), ErrorKind::Input, cause);
    };
    let cache = ("past", "present");
    refuses(&[("post", "present")], &[], "no input \"post\"");
    refuses(&[("past", "future")], &[], "no output \"future\"");
    refuses(&[cache, cache], &[], "\"past\" is named twice");
    refuses(&[("past", "sum")], &[], "but output \"sum\" is float32[?, 2, 32]");
    refuses(&[cache], &[("x", ones(1, 1).into())], "\"x\" has an initial value, but is not state");
    refuses(&[cache], &[("post", ones(1, 1).into())], "no input \"post\"");
    refuses(&[cache], &[("past", Tensor::scalar(1i32).into())], "element type differs");
}

#[test]
fn an_output_that_turns_out_not_to_fit_fails_its_run() {
    let text = r#"func.func @main(%x: tensor<?xi32>, %last: tensor<2xi32>) -> tensor<?xi32>
        attributes {inputs = ["x", "last"], outputs = ["y"]} {
      return %x : tensor<?xi32>
    }"#;
    let session = Model::from_bytes(text).unwrap().session(&[("last", "y")], &[]).unwrap();
    session.run([("x", Tensor::from_slice(&[2], &[1, 2]).unwrap())]).unwrap();
    let misfit = session.run([("x", Tensor::from_slice(&[1], &[3]).unwrap())]);
    assert_fails(misfit, ErrorKind::Failed, "output \"y\" cannot become state \"last\"");
    assert_eq!(session.state().unwrap().tensor("last").unwrap().as_slice::<i32>().unwrap(), [1, 2]);
}

#[test]
fn state_without_an_initial_value_starts_as_its_type_implies() {
    let first = |ty| identity(ty).session(&[("x", "y")], &[]).and_then(|session| session.state());
    let shape = |ty| first(ty).unwrap().tensor("x").unwrap().shape().to_vec();
    let zeros = Tensor::from_slice(&[1, 3], &[0i32; 3]).unwrap();
    assert_eq!(first("tensor<1x3xi32>").unwrap().tensor("x"), Ok(&zeros));
    assert_eq!(shape("tensor<?x4x?x8xf16>"), [1, 4, 0, 8]);
    assert_eq!(shape("tensor<3x4x?x8xf32>"), [3, 4, 0, 8]);
    assert_eq!(shape("tensor<2x?x4x?x8xf32>"), [2, 1, 4, 0, 8]);
    let absent = first("!core.optional<tensor<f32>>").unwrap();
    assert_eq!(absent.get("x"), Some(&Value::Optional(None)));

    for ty in ["tensor<1x?x8xf32>", "tensor<?x4x16x8xf32>", "tensor<*xf32>", "!core.any"] {
        assert_fails(first(ty), ErrorKind::Input, "state \"x\" needs an initial value");
    }
}

#[test]
fn a_default_is_the_first_value_and_a_concatenated_axis_starts_empty() {
    let text = r#"func.func @main(%x: tensor<1xi32>, %seen: tensor<?xi32>) -> (tensor<1xi32>, tensor<?xi32>)
        attributes {inputs = ["x", "seen"], outputs = ["y", "all"], defaults = {x = dense<[3]> : tensor<1xi32>}} {
      %y = core.add %x, %x : tensor<1xi32>
      %all = core.concat %seen, %x {axis = 0} : tensor<?xi32>
      return %y, %all : tensor<1xi32>, tensor<?xi32>
    }"#;
    for model in on_each_backend(text) {
        let session = model.session(&[("seen", "all"), ("x", "y")], &[]).unwrap();
        for _ in 0..3 {
            session.run(Vec::<(&str, Value)>::new()).unwrap();
        }
        assert_eq!(
            session.state().unwrap().tensor("seen").unwrap().as_slice::<i32>().unwrap(),
            [3, 6, 12]
        );
    }
}

#[test]
fn a_failure_tells_which_batch_size_was_assumed() {
    let session = Model::from_bytes(DECODER).unwrap().session(&[("past", "present")], &[]).unwrap();
    let cause = "\"past\" has no initial value, so it began as float32[1, 2, 0, 32]";
    assert_fails(session.run([("x", ones(2, 1))]), ErrorKind::Failed, cause);
    assert_eq!(step(&session), 1.0);
}

#[test]
fn a_list_can_be_state() {
    for model in on_each_backend(include_str!("../../testdata/append.mlir")) {
        let session = model.session(&[("items", "longer")], &[]).unwrap();
        let items = [1.0f32, 2.0].map(|item| Tensor::from_vec(&[1], vec![item]).unwrap());
        for (length, item) in (1i64..).zip(&items) {
            session.run([("x", item.view()), ("length", Tensor::scalar(length))]).unwrap();
        }
        let state = session.state().unwrap();
        assert_eq!(state.get("items").unwrap().as_list().unwrap().slots(), items.map(Some));
    }
}
