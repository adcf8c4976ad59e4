//! Which models are served, and what each route says of them.

use serde_json::json;

use crate::harness::{Server, assert_does_not_start, folder, input, testdata};

#[test]
fn health_and_metadata() {
    let server = Server::of("lookup", &[]);
    assert_eq!(server.get("/v2/health/live").json(), json!({"live": true}));
    assert_eq!(server.get("/v2/health/ready").json(), json!({"ready": true}));
    assert_eq!(server.get("/v2").json()["extensions"][0], "binary_tensor_data");
    let metadata = json!({
        "name": "lookup", "versions": ["1"], "platform": "tenon",
        "inputs": [{"name": "ids", "datatype": "INT64", "shape": [-1]}],
        "outputs": [{"name": "rows", "datatype": "FP32", "shape": [-1, 2]}],
    });
    for model in ["/v2/models/lookup", "/v2/models/lookup/versions/1"] {
        assert_eq!(server.get(model).json(), metadata);
        assert_eq!(
            server.get(&format!("{model}/ready")).json(),
            json!({"name": "lookup", "ready": true})
        );
    }
}

#[test]
fn inference_answers_with_the_id_and_is_counted() {
    let server = Server::of("lookup", &[]);
    let ids = |id: i64| input("ids", "INT64", &[2], json!([0, id]));
    let expected = json!({
        "model_name": "lookup", "model_version": "1", "id": "a\"b",
        "outputs": [input("rows", "FP32", &[2, 2], json!([0.0, 2.0, 8.0, 10.0]))],
    });
    for model in ["lookup", "lookup/versions/1"] {
        let request = json!({"id": "a\"b", "inputs": [ids(2)], "outputs": null, "parameters": {"priority": 1}});
        assert_eq!(server.infer(model, request).json(), expected);
    }
    server.infer("lookup", json!({"inputs": [ids(3)]})).assert_refused(400, "node \"pick\"");
    let scaled = json!({"inputs": [ids(1), input("scale", "FP32", &[], json!([10]))]});
    let as_an_editor_saves_it = format!("\u{feff}{scaled:#}\n").replace('\n', "\r\n");
    assert_eq!(server.infer("lookup", as_an_editor_saves_it).json()["outputs"][0]["data"][3], 30.0);
    server.wait_for_metric(r#"tenon_requests_total{code="200",model="lookup"} 3"#);
    server.wait_for_metric(r#"tenon_requests_total{code="400",model="lookup"} 1"#);
    server.wait_for_metric(r#"tenon_request_duration_seconds_count{model="lookup"} 4"#);
}

#[test]
fn what_is_not_there_is_named_and_adds_no_metric() {
    let server = Server::of("lookup", &[]);
    server.get("/v2/models/other/ready").assert_refused(404, "no model \"other\"");
    server.infer("other", "{}").assert_refused(404, "no model \"other\"");
    server.get("/v2/models/lookup/versions/2").assert_refused(404, "version 1, not \"2\"");
    server.get("/v2/models/%FF").assert_refused(400, "UTF-8");
    server.get("/v1/models").assert_refused(404, "no route /v1/models");
    server.get("/v2/models/lookup/infer").assert_refused(405, "does not take GET");
    assert!(!server.get("/metrics").text.contains("other"));
}

#[cfg(unix)]
#[test]
fn names_stay_text() {
    let name = "é\"} 1\r\nx-injected: \\";
    let in_path: String = name.bytes().map(|byte| format!("%{byte:02X}")).collect();
    let model = testdata("identity").replace(r#"["y", "z"]"#, r#"["y\",\n", "z"]"#);
    let server = Server::start(&[(&format!("{name}/model.mlir"), &model)], &[]);
    assert_eq!(server.get(&format!("/v2/models/{in_path}")).json()["name"], name);
    let request = json!({"inputs": [input("x", "INT8", &[], json!(1))], "parameters": {"binary_data_output": true}});
    let reply = server.infer(&in_path, request);
    assert_eq!(
        (&reply.json()["model_name"], &reply.json()["outputs"][0]["name"]),
        (&json!(name), &json!("y\",\n"))
    );
    assert!(!reply.head.contains("injected"));
    server.wait_for_metric(
        "tenon_requests_total{code=\"200\",model=\"é\\\"} 1\r\\nx-injected: \\\\\"} 1",
    );
}

#[test]
fn the_layouts_of_other_servers_load() {
    let graph = r#"node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
                   node { name: "y" op: "Neg" input: "x" attr { key: "T" value { type: DT_FLOAT } } }"#;
    let endless = testdata("endless");
    let files = [
        ("triton/config.pbtxt", "max_batch_size: 0"),
        ("triton/9/model.mlir", "broken"),
        ("triton/10/model.mlir", &endless),
        ("graph/frozen.pbtxt", graph),
        ("graph/config.pbtxt", "max_batch_size: 0"),
        ("with-data/model.mlir", &endless),
        ("with-data/input_0.pb", ""),
        (".git/HEAD", ""),
        ("README.md", ""),
    ];
    let server = Server::start(&files, &[]);
    assert_eq!(server.get("/v2/models/triton").json()["versions"], json!(["10"]));
    assert_eq!(server.get("/v2/models/with-data/ready").json()["ready"], true);
    let name = server.get("/v2/models/graph").json()["inputs"][0]["name"].take();
    let request = json!({"inputs": [input(name.as_str().unwrap(), "FP32", &[1], json!([2]))]});
    assert_eq!(server.infer("graph", request).json()["outputs"][0]["data"], json!([-2.0]));
}

#[test]
fn a_folder_that_cannot_be_served_stops_the_start() {
    let table: [(&[_], _); 4] = [
        (&[("model.onnx", "")], "has no subfolders"),
        (&[("a/notes.txt", "")], "holds no SavedModel"),
        (&[("a/one.onnx", ""), ("a/two.onnx", "")], "could be the model"),
        (&[("a/model.onnx", "")], "model \"a\": the model is empty"),
    ];
    for (files, cause) in table {
        assert_does_not_start(folder(files).path(), cause);
    }
}
