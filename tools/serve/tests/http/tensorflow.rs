//! TensorFlow Serving's REST API.

use serde_json::{Value, json};

use crate::harness::{FILL, Reply, Server, command, folder, input, testdata, write};

const PAIR: &str = r#"func.func @main(%a: tensor<?x?xf32>, %b: tensor<?xi64>) -> (tensor<?x?xf32>, tensor<?xi64>)
    attributes {inputs = ["a", "b"], outputs = ["c", "d"]} {
  return %a, %b : tensor<?x?xf32>, tensor<?xi64>
}"#;

fn predict(server: &Server, model: &str, body: impl ToString) -> Reply {
    server.post(&format!("/v1/models/{model}:predict"), body)
}

/// A SavedModel with a signature from `x` to `y` for each pair of a key and a unary op.
fn saved_model(signatures: &[(&str, &str)]) -> String {
    let float = "value { type: DT_FLOAT }";
    let mut nodes =
        format!("node {{ name: 'x' op: 'Placeholder' attr {{ key: 'dtype' {float} }} }}");
    for (_, op) in signatures {
        nodes +=
            &format!("node {{ name: '{op}' op: '{op}' input: 'x' attr {{ key: 'T' {float} }} }}");
    }
    meta_graph(&nodes, signatures, "")
}

/// Each of `signatures` is a key, and the node that gives its output.
fn meta_graph(nodes: &str, signatures: &[(&str, &str)], more: &str) -> String {
    let mut fields = format!("meta_info_def {{ tags: 'serve' }} graph_def {{ {nodes} }} {more}");
    for (key, node) in signatures {
        fields += &format!(
            "signature_def {{ key: '{key}' value {{
               inputs {{ key: 'x' value {{ name: 'x:0' dtype: DT_FLOAT }} }}
               outputs {{ key: 'y' value {{ name: '{node}:0' dtype: DT_FLOAT }} }} }} }}"
        );
    }
    format!("meta_graphs {{ {fields} }}")
}

#[test]
fn rows_and_columns_are_answered_in_their_own_form() {
    let files = [("lookup/model.mlir", &*testdata("lookup")), ("pair/7/model.mlir", PAIR)];
    let server = Server::start(&files, &[]);
    let rows = json!([[0.0, 2.0], [8.0, 10.0]]);
    let table = [
        ("lookup", json!({"instances": [0, 2]}), json!({"predictions": rows})),
        ("lookup", json!({"instances": [{"ids": 0}, {"ids": 2}]}), json!({"predictions": rows})),
        ("lookup", json!({"inputs": [0, 2], "signature_name": ""}), json!({"outputs": rows})),
        ("lookup", json!({"inputs": {"ids": [2], "scale": 1}}), json!({"outputs": [[4.0, 5.0]]})),
        ("lookup", json!({"inputs": [], "other": {"x": ["]"]}}), json!({"outputs": []})),
        (
            "pair/versions/7",
            json!({"instances": [{"a": [1, 2.5], "b": i64::MAX}, {"b": -1, "a": [3, 4]}]}),
            json!({"predictions": [{"c": [1.0, 2.5], "d": i64::MAX}, {"c": [3.0, 4.0], "d": -1}]}),
        ),
        (
            "pair",
            json!({"inputs": {"a": [[], []], "b": [5]}, "signature_name": "serving_default"}),
            json!({"outputs": {"c": [[], []], "d": [5]}}),
        ),
    ];
    for (model, request, expected) in table {
        assert_eq!(predict(&server, model, format!("\u{feff}{request:#}\r\n")).json(), expected);
    }
    let special =
        predict(&server, "pair", r#"{"inputs": {"a": [[NaN, -Infinity, 1e2]], "b": []}}"#);
    assert_eq!(special.text, r#"{"outputs":{"c":[[NaN,-Infinity,100.0]],"d":[]}}"#);
    server.wait_for_metric(r#"tenon_requests_total{code="200",model="pair"} 3"#);
}

#[test]
fn strings_are_text_or_base64() {
    let binary = testdata("greet").replace("\"greetings\"", "\"greetings_bytes\"");
    let echo = "func.func @main(%x: tensor<*x!core.string>) -> tensor<*x!core.string> {
        return %x : tensor<*x!core.string> }";
    let server = Server::start(&[("binary/model.mlir", &binary), ("echo/model.mlir", echo)], &[]);
    let greeted = predict(&server, "binary", json!({"instances": ["a"]})).json();
    assert_eq!(greeted["predictions"][0]["greetings_bytes"], json!({"b64": "aGVsbG8sIGE="}));

    let echoed =
        |value: Value| predict(&server, "echo", json!({"inputs": value})).json()["outputs"].take();
    let sent = json!(["é\"\n", {"b64": "YQ=="}, {"b64": "YW\nI"}, {"b64": "/wA="}]);
    assert_eq!(echoed(sent), json!(["é\"\n", "a", "ab", {"b64": "/wA="}]));
    // As large as an image.
    let large = json!({"b64": "////".repeat(100_000)});
    assert_eq!(echoed(large.clone()), large);
    predict(&server, "echo", json!({"instances": [{"b64": "!"}]}))
        .assert_refused(400, "b64 is malformed");
    predict(&server, "echo", json!({"instances": [1]})).assert_refused(400, "1 is no BYTES");
}

#[test]
fn each_bad_request_is_explained() {
    let server = Server::start(&[("pair/model.mlir", PAIR)], &[]);
    let deep = format!(r#"{{"inputs": {{"a": {}{}}}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    let table = [
        ("", "expected '{' at byte 0"),
        ("{}", "either \"instances\" or \"inputs\""),
        (r#"{"instances": [], "inputs": []}"#, "either \"instances\" or \"inputs\""),
        (r#"{"instances": []}"#, "a list of one or more"),
        (r#"{"instances": [1]} 2"#, "expected the end"),
        (r#"{"instances": [1"#, "expected a value"),
        (r#"{"instances": ["é\"#, "a string that ends"),
        (r#"{"instances": [[1]]}"#, "expected an object with the inputs [\"a\", \"b\"]"),
        (r#"{"instances": [{"z": 1}]}"#, "instance 0: the model has no input \"z\""),
        (r#"{"instances": [{"a": [1], "b": 1}, {"a": [1]}]}"#, "instance 1: it lacks \"b\""),
        (r#"{"instances": [{"a": [1]}, {"a": [1], "b": 1}]}"#, "given here, but not before"),
        (r#"{"instances": [{"b": 1, "b": 1}]}"#, "input \"b\" is given twice"),
        (r#"{"instances": [{"a": [1]}, {"a": [1, 2]}]}"#, "has 2 items, where the first has 1"),
        (r#"{"inputs": {"a": [[1], 2]}}"#, "not all nested equally deep"),
        (r#"{"inputs": {"a": [1, []]}}"#, "not all nested equally deep"),
        (r#"{"inputs": {"a": [[1 2]]}}"#, "expected ',' or ']'"),
        (r#"{"inputs": {"b": [1.5]}}"#, "input \"b\": 1.5 is no INT64"),
        (r#"{"inputs": {"b": [1]}}"#, "input \"a\" is missing"),
        (r#"{"inputs": {}, "signature_name": "other"}"#, "there is no signature \"other\""),
        (&deep, "nests deeper than 64"),
    ];
    for (body, cause) in table {
        predict(&server, "pair", body).assert_refused(400, cause);
    }
    predict(&server, "absent", "{}").assert_refused(404, "no model \"absent\"");
    server.post("/v1/models/pair:classify", "{}").assert_refused(501, ":classify is not supported");
    server.post("/v1/models/pair", "{}").assert_refused(404, "must end in :predict");
}

#[test]
fn the_limits_of_a_request_hold() {
    let nested = FILL.replace("1xi64", "2xi64").replace("?xi1", "?x?xi1");
    let files = [
        ("fill/model.mlir", &*nested),
        ("pair/model.mlir", PAIR),
        ("endless/model.mlir", &testdata("endless")),
    ];
    let server = Server::start(
        &files,
        &["--memory-limit", "100kB", "--body-limit", "50kB", "--timeout", "3s"],
    );
    // An empty tensor, whose brackets alone are terabytes.
    predict(&server, "fill", json!({"inputs": [1u64 << 40, 0]}))
        .assert_refused(507, "the response would pass");
    predict(&server, "pair", json!({"inputs": {"b": vec![0; 20_000]}}))
        .assert_refused(507, "its data would pass");
    predict(&server, "pair", " ".repeat(60_000)).assert_refused(413, "limit");
    predict(&server, "endless", json!({"inputs": true})).assert_refused(504, "deadline");
}

#[test]
fn every_signature_is_served() {
    let all = saved_model(&[("serving_default", "Neg"), ("square", "Square"), ("odd", "NoSuchOp")]);
    let no_default = saved_model(&[("negate", "Neg"), ("square", "Square")]);
    let files = [("m/00012/saved_model.pbtxt", &*all), ("bare/saved_model.pbtxt", &no_default)];
    let server = Server::start(&files, &[]);
    let ask = |model, key: &str| {
        predict(&server, model, json!({"instances": [3], "signature_name": key}))
    };
    assert_eq!(ask("m", "").json(), json!({"predictions": [-3.0]}));
    assert_eq!(ask("m", "square").json(), json!({"predictions": [9.0]}));
    ask("m", "odd").assert_refused(400, "signature \"odd\" is not served");
    assert_eq!(ask("bare", "negate").json(), json!({"predictions": [-3.0]}));
    ask("bare", "").assert_refused(400, "only [\"negate\", \"square\"]");
    let request = json!({"inputs": [input("x", "FP32", &[], json!(3))]});
    assert_eq!(server.infer("m", request).data(), json!([-3.0]));

    let metadata = server.get("/v1/models/m/metadata").json();
    assert_eq!(metadata["model_spec"], json!({"name": "m", "signature_name": "", "version": "12"}));
    let signatures = metadata["metadata"]["signature_def"]["signature_def"].as_object().unwrap();
    assert!(signatures.keys().eq(["serving_default", "square"]));
}

#[test]
fn signatures_that_would_share_a_written_variable_are_refused() {
    let float = "value { type: DT_FLOAT }";
    let graph = format!(
        "node {{ name: 'x' op: 'Placeholder' attr {{ key: 'dtype' {float} }} }}
         node {{ name: 'v' op: 'VariableV2' attr {{ key: 'dtype' {float} }} attr {{ key: 'shape' value {{ shape {{}} }} }} }}
         node {{ name: 'one' op: 'Const' attr {{ key: 'dtype' {float} }}
                 attr {{ key: 'value' value {{ tensor {{ dtype: DT_FLOAT float_val: 1 }} }} }} }}
         node {{ name: 'init' op: 'Assign' input: ['v', 'one'] attr {{ key: 'T' {float} }} }}
         node {{ name: 'set' op: 'Assign' input: ['v', 'x'] attr {{ key: 'T' {float} }} }}
         node {{ name: 'scale' op: 'Mul' input: ['v', 'x'] attr {{ key: 'T' {float} }} }}
         node {{ name: 'negate' op: 'Neg' input: 'x' attr {{ key: 'T' {float} }} }}"
    );
    let signatures = [("serving_default", "scale"), ("set", "set"), ("negate", "negate")];
    let init = "collection_def { key: 'legacy_init_op' value { node_list { value: 'init' } } }";
    let model = meta_graph(&graph, &signatures, init);
    let server = Server::start(&[("m/saved_model.pbtxt", &model)], &[]);
    let ask = |key: &str| predict(&server, "m", json!({"inputs": 3, "signature_name": key}));
    ask("set")
        .assert_refused(400, r#""set" writes the variable "v" and "serving_default" reads it"#);
    assert_eq!(
        [ask("").json(), ask("negate").json()],
        [json!({"outputs": 3.0}), json!({"outputs": -3.0})]
    );

    // Two that are the same function are one model, and so do share it.
    let add = format!(
        "{graph} node {{ name: 'add' op: 'AssignAdd' input: ['v', 'x'] attr {{ key: 'T' {float} }} }}"
    );
    let model = meta_graph(&add, &[("serving_default", "add"), ("again", "add")], init);
    let server = Server::start(&[("m/saved_model.pbtxt", &model)], &[]);
    let ask = |key| predict(&server, "m", json!({"inputs": 3, "signature_name": key}));
    assert_eq!(["", "again", ""].map(|key| ask(key).json()["outputs"].take()), [4.0, 7.0, 10.0]);
}

#[test]
fn signatures_share_a_model_only_if_they_are_the_same_function() {
    let float = "value { type: DT_FLOAT }";
    let mut graph =
        format!("node {{ name: 'x' op: 'Placeholder' attr {{ key: 'dtype' {float} }} }}");
    let mut library = String::new();
    // As in a Keras export, each signature calls a function of its own.
    let table = [
        ("serving_default", "x", "k", 2),
        ("serve", "x", "k", 2),
        ("swapped", "k", "x", 2),
        ("other", "x", "k", 5),
    ];
    for (key, left, right, weight) in table {
        graph += &format!(
            "node {{ name: '{key}' op: 'PartitionedCall' input: 'x'
               attr {{ key: 'Tin' value {{ list {{ type: DT_FLOAT }} }} }}
               attr {{ key: 'Tout' value {{ list {{ type: DT_FLOAT }} }} }}
               attr {{ key: 'f' value {{ func {{ name: 'f_{key}' }} }} }} }}"
        );
        let operands = format!("['{left}', '{right}']").replace('k', "k:output:0");
        library += &format!(
            "function {{
               signature {{ name: 'f_{key}' input_arg {{ name: 'x' type: DT_FLOAT }}
                            output_arg {{ name: 'y' type: DT_FLOAT }} }}
               node_def {{ name: 'k' op: 'Const' attr {{ key: 'dtype' {float} }}
                 attr {{ key: 'value' value {{ tensor {{ dtype: DT_FLOAT float_val: {weight} }} }} }} }}
               node_def {{ name: 'less' op: 'Sub' input: {operands} attr {{ key: 'T' {float} }} }}
               ret {{ key: 'y' value: 'less:z:0' }} }}"
        );
    }
    let signatures = table.map(|(key, ..)| (key, key));
    let model = meta_graph(&format!("{graph} library {{ {library} }}"), &signatures, "");
    let server = Server::start(&[("m/saved_model.pbtxt", &model)], &[]);
    // Before any request, since the input's rank calls for a compilation of its own.
    server.wait_for_metric("tenon_compilations_total 3");
    let ask = |(key, _)| predict(&server, "m", json!({"inputs": 3, "signature_name": key}));
    assert_eq!(signatures.map(|it| ask(it).json()["outputs"].take()), [1.0, 1.0, -1.0, -2.0]);
}

#[cfg(unix)]
#[test]
fn a_version_in_which_a_served_signature_is_broken_does_not_take_over() {
    let model = |op| saved_model(&[("serving_default", "Neg"), ("other", op), ("odd", "NoSuchOp")]);
    let root = folder(&[("m/1/saved_model.pbtxt", &model("Square"))]);
    let server = Server::spawn(&mut command(root.path()));
    let ask = || predict(&server, "m", json!({"inputs": -3, "signature_name": "other"})).json();
    write(&root, "m/2/saved_model.pbtxt", model("Unheard"));
    server.rescan();
    assert!(server.wait_for_log("load failed").contains("which is served now"));
    assert_eq!(ask(), json!({"outputs": 9.0}));
    write(&root, "m/2/saved_model.pbtxt", model("Abs"));
    server.rescan();
    assert_eq!(ask(), json!({"outputs": 3.0}));
}

#[test]
fn a_cache_that_was_filled_without_naming_a_signature_serves_the_default_one() {
    let root = folder(&[("m/saved_model.pbtxt", &saved_model(&[("serving_default", "Neg")]))]);
    let cache = root.path().join(".cache");
    tenon::Options::new().cache(&cache).load(root.path().join("m")).unwrap();
    let server = Server::spawn(command(root.path()).arg("--cache").arg(cache));
    // Before any request, since the input's rank calls for a compilation of its own.
    server.wait_for_metric("tenon_compilations_total 0");
    assert_eq!(predict(&server, "m", json!({"inputs": 3})).json(), json!({"outputs": -3.0}));
}

#[test]
fn status_and_metadata() {
    let server = Server::of("lookup", &[]);
    let status = json!({"model_version_status": [
        {"version": "1", "state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}},
    ]});
    assert_eq!(server.get("/v1/models/lookup").json(), status);
    assert_eq!(server.get("/v1/models/lookup/versions/1").json(), status);
    server.get("/v1/models/lookup/versions/2").assert_refused(404, "is served in version 1");
    let metadata = server.get("/v1/models/lookup/versions/1/metadata").json();
    let dim = json!([{"size": "-1", "name": ""}, {"size": "2", "name": ""}]);
    assert_eq!(
        metadata["metadata"]["signature_def"]["signature_def"]["serving_default"]["outputs"]["rows"],
        json!({"dtype": "DT_FLOAT", "tensor_shape": {"dim": dim, "unknown_rank": false}, "name": "rows"})
    );
}
