//! Sessions, reached through Triton's sequence parameters.

use serde_json::{Value, json};

use crate::harness::{Reply, Server, command, folder, input, testdata, write};

/// Adds the entry of a table that `x` picks to a running total.
const TOTAL: &str = r#"func.func @main(%x: tensor<1xi64>, %total: tensor<1xi64>) -> (tensor<1xi64>, tensor<1xi64>)
    attributes {inputs = ["x", "total"], outputs = ["shown", "next"]} {
  %table = core.constant dense<[0, 10, 20]> : tensor<3xi64>
  %picked = "onnx.Gather"(%table, %x) : (tensor<3xi64>, tensor<1xi64>) -> tensor<1xi64>
  %next = core.add %total, %picked : tensor<1xi64>
  return %next, %next : tensor<1xi64>, tensor<1xi64>
}"#;

fn config(settings: &str) -> String {
    let state = "input_name: 'total' output_name: 'next' data_type: TYPE_INT64 dims: 1";
    format!("sequence_batching {{ state {{ {state} }} {settings} }}")
}

fn serve(settings: &str, flags: &[&str]) -> Server {
    Server::start(&[("m/config.pbtxt", &config(settings)), ("m/model.mlir", TOTAL)], flags)
}

/// `marks` holds "start", "end", both or neither.
fn parameters(id: impl Into<Value>, marks: &str) -> Value {
    let [start, end] = ["start", "end"].map(|mark| marks.contains(mark));
    json!({"sequence_id": id.into(), "sequence_start": start, "sequence_end": end})
}

fn step(server: &Server, id: impl Into<Value>, marks: &str, x: i64) -> Reply {
    let inputs = [input("x", "INT64", &[1], json!([x]))];
    server.infer("m", json!({"inputs": inputs, "parameters": parameters(id, marks)}))
}

#[test]
fn each_sequence_has_its_own_state_from_its_start_to_its_end() {
    let server = serve("", &[]);
    let metadata = server.get("/v2/models/m").json();
    assert_eq!([&metadata["inputs"][1], &metadata["outputs"][1]], [&Value::Null; 2]);
    assert_eq!(step(&server, 1, "start", 1).data(), json!([10]));
    assert_eq!(step(&server, "1", "start", 2).data(), json!([20]));
    assert_eq!(step(&server, 1, "", 1).data(), json!([20]));
    server.wait_for_metric("tenon_sequences 2");
    assert_eq!(step(&server, "1", "end", 2).data(), json!([40]));
    step(&server, "1", "", 0).assert_refused(400, "sequence \"1\" has not begun, has ended");
    assert_eq!(step(&server, 1, "start end", 1).data(), json!([10]));
    server.wait_for_metric("tenon_sequences 0");
    server.wait_for_metric(r#"tenon_memory_reserved_bytes{pool="sequences"} 0"#);

    step(&server, 0, "start", 0).assert_refused(400, "needs a sequence_id");
    step(&server, -1, "start", 0).assert_refused(400, "sequence_id: invalid value");
    step(&server, "x".repeat(300), "start", 0).assert_refused(400, "limit of 256 bytes");
}

#[test]
fn a_request_that_fails_leaves_the_state_as_it_was() {
    let server = serve("", &[]);
    step(&server, 1, "start", 9).assert_refused(400, "index 9");
    step(&server, 1, "", 0).assert_refused(400, "has not begun");
    assert_eq!(step(&server, 1, "start", 1).data(), json!([10]));
    for marks in ["", "start", "end"] {
        step(&server, 1, marks, 9).assert_refused(400, "index 9");
    }
    let state =
        json!({"inputs": [], "outputs": [{"name": "next"}], "parameters": parameters(1, "")});
    server.infer("m", state).assert_refused(400, "is the state of a sequence");
    assert_eq!(step(&server, 1, "", 2).data(), json!([30]));
}

#[test]
fn sequences_are_bounded_in_number_and_in_idle_time() {
    let limited = [
        (serve("", &["--sequences", "1"]), "--sequences"),
        (serve("oldest { max_candidate_sequences: 1 }", &[]), "max_candidate_sequences"),
    ];
    for (server, limit) in limited {
        assert_eq!(step(&server, 1, "start", 0).status, 200);
        step(&server, 2, "start", 0).assert_refused(429, limit);
        assert_eq!(step(&server, 1, "end", 0).status, 200);
        assert_eq!(step(&server, 2, "start", 0).status, 200);
    }
    let server = serve("max_sequence_idle_microseconds: 1000", &[]);
    assert_eq!(step(&server, 1, "start", 0).status, 200);
    server.wait_for_metric("tenon_sequences 0");
    step(&server, 1, "", 0).assert_refused(400, "idle for too long");
}

#[test]
fn a_cache_grows_until_the_memory_for_state_is_full() {
    let config = "sequence_batching { state { input_name: 'past' output_name: 'present' } }";
    let files = [("m/config.pbtxt", config), ("m/model.mlir", &testdata("decoder"))];
    // An eighth of that is for state.
    let server = Server::start(&files, &["--total-memory", "32MiB", "--workers", "1"]);
    let append = |marks, steps: usize| {
        let data = 1f32.to_le_bytes().repeat(steps * 64);
        let mut x = input("x", "FP32", &[1, 2, steps, 32], Value::Null);
        x["parameters"] = json!({"binary_data_size": data.len()});
        server.infer_binary("m", json!({"inputs": [x], "parameters": parameters(1, marks)}), &data)
    };
    assert_eq!(append("start", 3).data()[0], 3.0);
    append("", 17_000).assert_refused(429, "the memory for the state of sequences");
    assert_eq!(append("", 1).data()[0], 4.0);
}

#[test]
fn the_model_is_told_where_in_its_sequence_a_request_is() {
    let types = "tensor<?x1xi32>, tensor<?xf32>, tensor<?xi1>, tensor<?xi64>";
    let model = format!(
        "func.func @main(%a: tensor<?x1xi32>, %b: tensor<?xf32>, %c: tensor<?xi1>, %d: tensor<?xi64>)
           -> ({types}) {{ return %a, %b, %c, %d : {types} }}"
    );
    let config = "sequence_batching { control_input [
        { name: 'input0' control { kind: CONTROL_SEQUENCE_START int32_false_true: [5, 6] } },
        { name: 'input1' control { kind: CONTROL_SEQUENCE_END fp32_false_true: [0, 0.5] } },
        { name: 'input2' control { kind: CONTROL_SEQUENCE_READY bool_false_true: [false, true] } },
        { name: 'input3' control { kind: CONTROL_SEQUENCE_CORRID data_type: TYPE_INT64 } }] }";
    let server = Server::start(&[("m/config.pbtxt", config), ("m/model.mlir", &model)], &[]);
    let ask = |id: Value, marks| {
        server.infer("m", json!({"inputs": [], "parameters": parameters(id, marks)}))
    };
    let told = |marks| {
        let reply = ask(json!(42), marks).json();
        json!([0, 1, 2, 3].map(|position| &reply["outputs"][position]["data"][0]))
    };
    assert_eq!(told("start"), json!([6, 0.0, true, 42]));
    assert_eq!(told("end"), json!([5, 0.5, true, 42]));
    ask(json!("text"), "start").assert_refused(400, "takes a sequence_id of type INT64");
}

#[cfg(unix)]
#[test]
fn a_sequence_outlasts_a_roll_out() {
    let initial = "dims: 1 initial_state { data_type: TYPE_INT64 dims: 1 data_file: 'first' }";
    let config = config("").replace("dims: 1", initial);
    let root = folder(&[("m/config.pbtxt", &config), ("m/1/model.mlir", TOTAL)]);
    write(&root, "m/initial_state/first", 5i64.to_le_bytes());
    let server = Server::spawn(&mut command(root.path()));
    assert_eq!(step(&server, 1, "start", 1).data(), json!([15]));
    write(&root, "m/2/model.mlir", TOTAL.replace("10, 20", "100, 200"));
    server.rescan();
    assert_eq!(step(&server, 2, "start", 1).data(), json!([105]));
    let old = step(&server, 1, "", 1);
    assert_eq!((old.data(), &old.json()["model_version"]), (json!([25]), &json!("1")));
}

#[test]
fn one_id_at_two_versions_is_two_sequences() {
    let files = [
        ("m/config.pbtxt", &*(config("") + " version_policy { all {} }")),
        ("m/1/model.mlir", TOTAL),
        ("m/2/model.mlir", &TOTAL.replace("10, 20", "100, 200")),
    ];
    let server = Server::start(&files, &[]);
    let inputs = [input("x", "INT64", &[1], json!([1]))];
    let totals = |marks| {
        let request = json!({"inputs": inputs, "parameters": parameters(7, marks)});
        ["m/versions/1", "m/versions/2"].map(|model| server.infer(model, &request).data()[0].take())
    };
    assert_eq!(totals("start"), [10, 100]);
    assert_eq!(totals("end"), [20, 200]);
}
