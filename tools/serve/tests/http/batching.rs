//! Requests share a run only where the configuration asks, and never share a failure.

use std::net::TcpStream;

use serde_json::{Value, json};

use crate::harness::{Reply, Server, input, testdata};

/// A batch starts only when it is full.
fn config(max_batch_size: usize) -> String {
    format!(
        "max_batch_size: {max_batch_size}
         dynamic_batching {{ max_queue_delay_microseconds: 3600000000 }}"
    )
}

fn serve(model: &str, config: &str) -> Server {
    Server::start(&[("m/config.pbtxt", config), ("m/model.mlir", model)], &["--timeout", "1h"])
}

fn send(server: &Server, request: Value) -> TcpStream {
    server.send("m", "", request.to_string().as_bytes())
}

fn ids(ids: &[i64]) -> Value {
    json!({"inputs": [input("ids", "INT64", &[ids.len()], json!(ids))]})
}

/// How many runs there have been of each size.
fn batches(server: &Server) -> Value {
    let statistics = server.get("/v2/models/m/stats").json();
    let sizes = statistics["model_stats"][0]["batch_stats"].as_array().unwrap().iter();
    sizes.map(|it| json!([it["batch_size"], it["compute_infer"]["count"]])).collect()
}

#[test]
fn requests_of_each_protocol_share_one_run_and_get_their_own_rows() {
    let server = serve(&testdata("lookup"), &config(5));
    let one = send(&server, ids(&[2]));
    let two = send(&server, ids(&[0, 1]));
    let rows = server.send_to("/v1/models/m:predict", "", br#"{"instances": [1]}"#);
    let raw = server.send("m", "Inference-Header-Content-Length: 0\r\n", &0i64.to_le_bytes());
    assert_eq!(Reply::read(one).data(), json!([8.0, 10.0]));
    assert_eq!(
        Reply::read(two).json()["outputs"][0],
        input("rows", "FP32", &[2, 2], json!([0.0, 2.0, 4.0, 6.0]))
    );
    assert_eq!(Reply::read(rows).json(), json!({"predictions": [[4.0, 6.0]]}));
    assert_eq!(Reply::read(raw).binary, [0f32, 2.0].map(f32::to_le_bytes).concat());
    assert_eq!(batches(&server), json!([[5, 1]]));

    let statistics = server.get("/v2/models/stats").json()["model_stats"][0].take();
    assert_eq!([&statistics["inference_count"], &statistics["execution_count"]], [5, 1]);
    assert_eq!(statistics["inference_stats"]["success"]["count"], 4);
    server.wait_for_metric(r#"tenon_batch_size_sum{model="m"} 5"#);
    server.wait_for_metric(r#"tenon_queue_duration_seconds_count{model="m"} 4"#);
    server.wait_for_metric(r#"tenon_memory_reserved_bytes{pool="runs"} 0"#);
}

#[test]
fn without_dynamic_batching_each_request_has_its_own_run() {
    let server = serve(&testdata("lookup"), "max_batch_size: 4");
    for stream in [0, 1, 2].map(|id| send(&server, ids(&[id]))) {
        assert_eq!(Reply::read(stream).status, 200);
    }
    assert_eq!(batches(&server), json!([[1, 3]]));
}

#[test]
fn a_batch_starts_at_a_preferred_size_or_after_its_delay() {
    let preferred = config(8).replace("{ max", "{ preferred_batch_size: 2 max");
    let server = serve(&testdata("lookup"), &preferred);
    for stream in [0, 1].map(|id| send(&server, ids(&[id]))) {
        assert_eq!(Reply::read(stream).status, 200);
    }
    assert_eq!(batches(&server), json!([[2, 1]]));
    let server = serve(&testdata("lookup"), &config(8).replace("3600000000", "1000"));
    assert_eq!(server.infer("m", ids(&[1])).data(), json!([4.0, 6.0]));
}

#[test]
fn a_request_that_fails_fails_alone() {
    let server = serve(&testdata("lookup"), &config(4));
    let undecodable = json!({"inputs": [input("ids", "INT64", &[1], json!([1.5]))]});
    let streams = [ids(&[1]), ids(&[7]), undecodable, ids(&[2])].map(|it| send(&server, it));
    let [first, out_of_range, undecodable, last] = streams.map(Reply::read);
    assert_eq!([first.data(), last.data()], [json!([4.0, 6.0]), json!([8.0, 10.0])]);
    out_of_range.assert_refused(400, "index 7 is out of");
    undecodable.assert_refused(400, "1.5 is no INT64");
}

#[test]
fn requests_of_other_shapes_make_runs_of_their_own() {
    let server = serve(&testdata("identity"), &config(4));
    let rows = [json!(["a"]), json!(["b", ""]), json!(["c"]), json!(["d", "é"])];
    let request = |row: &Value| json!({"inputs": [input("x", "BYTES", &[1, row.as_array().unwrap().len()], row.clone())]});
    let streams = rows.each_ref().map(|row| send(&server, request(row)));
    assert_eq!(streams.map(|stream| Reply::read(stream).data()), rows);
    assert_eq!(batches(&server), json!([[2, 2]]));
}

#[test]
fn an_output_without_a_batch_axis_is_not_shared() {
    let doubled = r#"func.func @main(%ids: tensor<?xi64>) -> tensor<?xi64> attributes {inputs = ["ids"]} {
      %twice = "onnx.Concat"(%ids, %ids) {axis = 0} : (tensor<?xi64>, tensor<?xi64>) -> tensor<?xi64>
      return %twice : tensor<?xi64>
    }"#;
    // As many elements as the batch has rows, but only by chance.
    let fixed = r#"func.func @main(%ids: tensor<?xi64>) -> tensor<2xi64> attributes {inputs = ["ids"]} {
      %sum = "onnx.ReduceSum"(%ids) : (tensor<?xi64>) -> tensor<1xi64>
      %twice = "onnx.Concat"(%sum, %sum) {axis = 0} : (tensor<1xi64>, tensor<1xi64>) -> tensor<2xi64>
      return %twice : tensor<2xi64>
    }"#;
    for model in [doubled, fixed] {
        let server = serve(model, &config(2));
        let streams = [3, 4].map(|id| send(&server, ids(&[id])));
        assert_eq!(
            streams.map(|stream| Reply::read(stream).data()),
            [json!([3, 3]), json!([4, 4])]
        );
    }
}

#[test]
fn an_output_that_has_once_had_other_rows_ends_the_batching() {
    // Each id is repeated as often as the least id says.
    let model = r#"func.func @main(%ids: tensor<?xi64>) -> tensor<?xi64> attributes {inputs = ["ids"]} {
      %least = "onnx.ReduceMin"(%ids) : (tensor<?xi64>) -> tensor<1xi64>
      %tiled = "onnx.Tile"(%ids, %least) : (tensor<?xi64>, tensor<1xi64>) -> tensor<?xi64>
      return %tiled : tensor<?xi64>
    }"#;
    let server = serve(model, &config(2));
    let answers = |pair: [i64; 2]| {
        pair.map(|id| send(&server, ids(&[id]))).map(|stream| Reply::read(stream).data())
    };
    assert_eq!(answers([2, 3]), [json!([2, 2]), json!([3, 3, 3])]);
    assert!(server.wait_for_log("not batched").contains("for a batch of 1"));
    // Together, these would give as many rows as they have.
    assert_eq!(answers([1, 2]), [json!([1]), json!([2, 2])]);
}

#[test]
fn samples_that_lack_their_batch_axis_are_not_joined() {
    let model = r#"func.func @main(%x: tensor<*xf32>) -> tensor<*xf32> attributes {inputs = ["x"]} {
      %y = "onnx.Softmax"(%x) {axis = -1} : (tensor<*xf32>) -> tensor<*xf32>
      return %y : tensor<*xf32>
    }"#;
    let server = serve(model, &(config(4) + " input { name: 'x' dims: [2] }"));
    let request = json!({"inputs": [input("x", "FP32", &[2], json!([0, 0]))]});
    for stream in [request.clone(), request].map(|it| send(&server, it)) {
        assert_eq!(Reply::read(stream).data(), json!([0.5, 0.5]));
    }
}

#[test]
fn a_request_that_never_ends_takes_no_other_with_it() {
    // It never ends if any id is above 0.
    let model = r#"func.func @main(%ids: tensor<?xi64>) -> tensor<?xi64> attributes {inputs = ["ids"]} {
      %most = core.reduce %ids {axes = [0], combine = "max"} : tensor<i64>
      %zero = core.constant dense<0> : tensor<i64>
      %stall = core.lt %zero, %most : tensor<i1>
      %one = core.constant dense<1> : tensor<i64>
      %step = core.while %one : tensor<i64> (%seen: tensor<i64>) {
        core.yield %stall
      } (%seen: tensor<i64>) {
        %more = core.add %seen, %one : tensor<i64>
        core.yield %more
      }
      %next = "onnx.Add"(%ids, %step) : (tensor<?xi64>, tensor<i64>) -> tensor<?xi64>
      return %next : tensor<?xi64>
    }"#;
    let server = serve(model, &config(2));
    let harmless = send(&server, ids(&[-5]));
    server.wait_for_metric("tenon_requests_waiting 1");
    let endless = send(&server, ids(&[1]));
    server.wait_for_metric("tenon_requests_running 1");
    drop(endless);
    assert_eq!(Reply::read(harmless).data(), json!([-4]));

    // Its own deadline holds, though the line would wait for an hour.
    let mut hurried = ids(&[1]);
    hurried["parameters"] = json!({"timeout": 20_000});
    server.infer("m", hurried).assert_refused(504, "deadline");
    server.wait_for_metric("tenon_requests_running 0");
}

#[test]
fn a_request_that_leaves_the_line_frees_its_place() {
    let files = [("m/config.pbtxt", &*config(3)), ("m/model.mlir", &testdata("lookup"))];
    let server = Server::start(&files, &["--workers", "1", "--queue", "0", "--timeout", "1h"]);
    let waiting = send(&server, ids(&[0]));
    server.wait_for_metric("tenon_requests_waiting 1");
    drop(waiting);
    server.wait_for_metric("tenon_requests_waiting 0");
    assert_eq!(server.infer("m", ids(&[0, 1, 2])).status, 200);
    assert_eq!(batches(&server), json!([[3, 1]]));
}
