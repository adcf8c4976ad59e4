//! Models that write variables, and inner tensors as inputs.

use std::thread;

use tenon::{Controls, ErrorKind, Model, Options, Outputs, Tensor, TensorMut, Value};

/// Adds twice `x` to `total`, unless that would become negative. Only a branch that never runs
/// writes `scale`.
const ACCUMULATOR: &str = r#"
func.func @main(%x: tensor<i32>, %scale: tensor<i32>, %total: tensor<i32>)
    -> (tensor<i32>, tensor<i32>, tensor<i32>)
    attributes {inputs = ["x", "scale", "total"], outputs = ["y", "scale", "total"], variables = 2} {
  %step = "tf.Mul"(%x, %scale) : (tensor<i32>, tensor<i32>) -> tensor<i32> loc("step")
  %sum = core.add %total, %step : tensor<i32>
  %zero = core.constant dense<0> : tensor<i32>
  %fits = core.le %zero, %sum : tensor<i1>
  core.check %fits {message = "the total is negative"}
  %never = core.lt %zero, %zero : tensor<i1>
  %next_scale = core.select %never, %zero, %scale : tensor<i32>
  return %sum, %next_scale, %sum : tensor<i32>, tensor<i32>, tensor<i32>
}
func.func @variables() -> (tensor<i32>, tensor<i32>) attributes {outputs = ["total", "scale"]} {
  %total = core.constant dense<10> : tensor<i32>
  %scale = core.constant dense<2> : tensor<i32>
  return %total, %scale : tensor<i32>, tensor<i32>
}"#;

fn x(value: i32) -> [(&'static str, Tensor<'static>); 1] {
    [("x", Tensor::scalar(value))]
}

fn number(outputs: Result<Outputs, tenon::Error>, name: &str) -> i32 {
    outputs.unwrap().tensor(name).unwrap().as_slice::<i32>().unwrap()[0]
}

#[test]
fn only_a_variable_that_may_change_is_state_and_none_is_an_input_or_an_output() {
    let model = Model::from_bytes(ACCUMULATOR).unwrap();
    for model in [Model::from_bytes(model.to_text().unwrap()).unwrap(), model] {
        let names = [model.inputs(), model.outputs(), model.variables()]
            .map(|ports| ports.iter().map(|port| port.name()).collect::<Vec<_>>());
        assert_eq!(names, [["x"], ["y"], ["total"]]);
        let given = [("x", Tensor::scalar(1)), ("total", Tensor::scalar(1))];
        assert_eq!(model.run(given).unwrap_err().kind(), ErrorKind::Input);
        assert_eq!(number(model.run(x(1)), "y"), 12);
    }
}

#[test]
fn writes_last_unless_the_run_fails() {
    let model = Model::from_bytes(ACCUMULATOR).unwrap();
    assert_eq!(number(model.run(x(1)), "y"), 12);
    assert_eq!(model.run(x(-7)).unwrap_err().kind(), ErrorKind::Failed);
    let mut misfit = [0; 2];
    let buffers = [("y", TensorMut::from_slice(&[2], &mut misfit).unwrap())];
    assert!(model.run_into(x(5), buffers, &Controls::new()).is_err());
    assert_eq!(number(model.clone().run(x(1)), "y"), 14);
}

#[test]
fn no_write_is_lost_between_threads() {
    let model = Model::from_bytes(ACCUMULATOR).unwrap();
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for _ in 0..50 {
                    model.run(x(1)).unwrap();
                }
            });
        }
    });
    assert_eq!(number(model.run(x(0)), "y"), 410);
}

#[test]
fn a_session_has_its_own_copy() {
    let model = Model::from_bytes(ACCUMULATOR).unwrap();
    model.run(x(100)).unwrap();
    let session = model.session(&[], &[]).unwrap();
    assert_eq!(number(session.run(x(1)), "y"), 12);
    assert_eq!(number(session.state(), "total"), 12);
    session.reset();
    assert_eq!(number(session.state(), "total"), 10);
    assert_eq!(number(model.run(x(0)), "y"), 210);

    let resumed = model.session(&[], &[("total", Value::from(Tensor::scalar(3)))]).unwrap();
    assert_eq!(number(resumed.run(x(1)), "y"), 5);
}

#[test]
fn a_node_of_ir_text_can_be_fed() {
    let load = |name| Options::new().feed([name]).fetch(["y"]).load_bytes(ACCUMULATOR);
    let model = load("step").unwrap();
    assert_eq!(model.inputs().iter().map(|port| port.name()).collect::<Vec<_>>(), ["step"]);
    // A value for the pruned input is ignored.
    let given = [("step", Tensor::scalar(5)), ("x", Tensor::scalar(9))];
    assert_eq!(number(model.run(given), "y"), 15);
    assert!(load("step:1").unwrap_err().to_string().contains("cannot feed \"step:1\""));
}
