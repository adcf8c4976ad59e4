//! Triton's `config.pbtxt` and its layouts.

use std::fs;

use serde_json::json;

use crate::harness::{
    Reply, Server, assert_does_not_start, command, constant, folder, input, testdata, write,
};

#[test]
fn the_version_policy_chooses_what_is_served() {
    let table: [(_, _, &[u32]); 6] = [
        ("none", "", &[10]),
        ("latest", "version_policy: { latest: { num_versions: 2 } }", &[2, 10]),
        ("all", "version_policy { all {} }", &[1, 2, 10]),
        ("pinned", "version_policy { specific { versions: [1] } }", &[1]),
        ("several", "version_policy: < specific < versions: 0x2; versions: 1 > >", &[1, 2]),
        ("comment", "# version_policy { all {} }\nname: 'version_policy { all {} }'", &[10]),
    ];
    let mut files = Vec::new();
    for (name, config, _) in table {
        files.push((format!("{name}/config.pbtxt"), config.to_owned()));
        files.extend(
            [1, 2, 10].map(|version| (format!("{name}/{version}/model.mlir"), constant(version))),
        );
    }
    let files: Vec<_> = files.iter().map(|(path, text)| (path.as_str(), text.as_str())).collect();
    let server = Server::start(&files, &[]);
    for (name, _, served) in table {
        let versions: Vec<_> = served.iter().map(u32::to_string).collect();
        assert_eq!(server.get(&format!("/v2/models/{name}")).json()["versions"], json!(versions));
        assert_eq!(server.number(name), json!(served.last()), "{name}");
        for version in [1, 2, 10] {
            let model = format!("{name}/versions/{version}");
            if served.contains(&version) {
                assert_eq!(server.number(&model), version);
            } else {
                server.infer(&model, "{}").assert_refused(404, "is served in version");
            }
        }
    }
}

#[test]
fn the_configured_file_is_served_whatever_else_the_configuration_says() {
    let config = "\u{feff}name: \"m\" backend: \"onnxruntime\"\r\n".to_owned()
        + r#"
        max_batch_size : 8
        input [ { name: "a" data_type: TYPE_FP32 format: FORMAT_NCHW dims: [ 3, -1 ] }, { name: "b" dims: 1 } ]
        output [ ]
        dynamic_batching { preferred_batch_size: [4, 8] max_queue_delay_microseconds: 100 }
        instance_group [{ count: 2, kind: KIND_CPU }]
        optimization { execution_accelerators { cpu_execution_accelerator: [ { name: "}\" #" } ] } }
        parameters { key: "intra_op_thread_count" value: { string_value: "1" } }
        model_metrics { metric_control [{ histogram_options { buckets: [1, .5, -2.5e-3f, inf] } }] }
        default_model_filename: "b\145" 'tt\x65r.mlir'  # not model.mlir
    "#;
    let files = [
        ("m/config.pbtxt", &*config),
        ("m/1/model.mlir", &constant(1)),
        ("m/1/better.mlir", &constant(2)),
    ];
    assert_eq!(Server::start(&files, &[]).number("m"), 2);
}

#[test]
fn an_onnx_model_may_be_a_folder() {
    let field = |number: u8, bytes: &[u8]| [&[number << 3 | 2, bytes.len() as u8], bytes].concat();
    let int8 = field(2, &field(1, &[0x08, 3]));
    let port = |number, name| field(number, &[field(1, name), int8.clone()].concat());
    let node = field(1, &[field(1, b"x"), field(2, b"y"), field(4, b"Neg")].concat());
    let graph = field(7, &[node, port(11, b"x"), port(12, b"y")].concat());
    let model = [vec![0x08, 8], graph, field(8, &[0x10, 17])].concat();

    let files = [
        ("neg/config.pbtxt", "platform: 'onnxruntime_onnx'"),
        ("neg/1/model.graphdef", "not this one"),
        ("neg/1/model.onnx/weights.bin", ""),
    ];
    let root = folder(&files);
    fs::write(root.path().join("neg/1/model.onnx/model.onnx"), model).unwrap();
    let reply = Server::spawn(&mut command(root.path()))
        .infer("neg", json!({"inputs": [input("x", "INT8", &[], json!(5))]}));
    assert_eq!(reply.json()["outputs"][0]["data"], json!([-5]));
}

#[test]
fn inputs_and_outputs_are_reshaped_as_configured() {
    let config = r#"
        max_batch_size: 4
        input { name: "x" dims: [-1, 4] reshape { shape: [2, -1, 2] } }
        output { name: "z" dims: [4, -1] reshape { shape: [2, -1, 2] } }"#;
    let server =
        Server::start(&[("m/config.pbtxt", config), ("m/model.mlir", &testdata("identity"))], &[]);
    assert_eq!(server.get("/v2/models/m").json()["inputs"][0]["shape"], json!([-1, -1, 4]));
    let request = |shape| json!({"inputs": [input("x", "INT8", shape, json!(vec![0; 12]))]});
    let reply = server.infer("m", request(&[1, 3, 4])).json();
    assert_eq!(reply["outputs"][0]["shape"], json!([1, 2, 3, 2]));
    assert_eq!(reply["outputs"][1]["shape"], json!([1, 4, 3]));
    server
        .infer("m", request(&[2, 6]))
        .assert_refused(400, "output \"z\" is int8[2, 6], which does not fit");
    server.infer("m", request(&[12])).assert_refused(400, "a batch of 12, but max_batch_size is 4");
}

#[test]
fn a_raw_request_is_a_batch_of_one() {
    let model =
        "func.func @main(%x: tensor<?x?xi8>) -> tensor<?x?xi8> { return %x : tensor<?x?xi8> }";
    let files = [
        ("batched/config.pbtxt", "max_batch_size: 4"),
        ("batched/model.mlir", model),
        ("bare/model.mlir", model),
    ];
    let server = Server::start(&files, &[]);
    let send = |model| {
        Reply::read(server.send(model, "Inference-Header-Content-Length: 0\r\n", &[1, 2, 3]))
    };
    assert_eq!(send("batched").json()["outputs"][0]["shape"], json!([1, 3]));
    send("bare").assert_refused(400, "several variable extents");
}

#[test]
fn a_configuration_that_is_malformed_or_cannot_be_honoured_stops_the_start() {
    let nested = "a {".repeat(100_000);
    let table = [
        ("version_policy { specific { versions: [3] } }", "names version 3, which has no folder"),
        ("version_policy { specific {} }", "specific names no versions"),
        ("version_policy { specific { version: 1 } }", "version is no field of specific"),
        ("version_policy { specific { versions: 1.5 } }", "versions must be an integer"),
        ("version_policy { latest {} }", "num_versions of 1 or more"),
        ("version_policy { all {} latest { num_versions: 1 } }", "a second version policy"),
        (
            "version_policy { all {} }\nversion_policy { all {} }",
            "line 2: version_policy is given twice",
        ),
        ("\n\nversion_polcy { all {} }", "line 3: version_polcy is no field"),
        ("version_policy { all {}", "unexpected end of input"),
        ("name 'm'", "name needs a colon"),
        ("name: 'm", "unterminated string"),
        (r"backend: '\q'", "invalid escape"),
        (&nested, "recursion limit"),
        ("default_model_filename: 'other.onnx'", "default_model_filename \"other.onnx\""),
        ("backend: 'python'", "backend is not supported"),
        ("platform: 'ensemble'", "platform is not supported"),
        ("default_model_filename: '../1/model.mlir'", "leads outside"),
        ("sequence_batching { state [{ input_name: 'h' }] }", "the model has no input \"h\""),
        ("sequence_batching { iterative_sequence: true }", "iterative_sequence is not supported"),
        ("sequence_batching { control_input { name: 's' control {} } }", "needs two values"),
        ("sequence_batching {} dynamic_batching {}", "cannot go with dynamic_batching"),
        ("max_batch_size: 2 dynamic_batching { preferred_batch_size: 4 }", "from 1 to max_batch"),
        ("dynamic_batching { max_queue_delay: 1 }", "is no field of dynamic_batching"),
        ("input { name: 'x' allow_ragged_batch: true }", "allow_ragged_batch is not supported"),
        ("model_warmup { batch_size: 2 }", "batch_size above max_batch_size"),
        ("model_warmup { inputs { value { zero_data: true } } }", "needs a data_type"),
        ("batch_input [{ kind: BATCH_ELEMENT_COUNT }]", "batch_input is not supported"),
        ("parameters { key: 'TF_INIT_OPS_FILE' value { string_value: 'a' } }", "TF_INIT_OPS_FILE"),
        ("parameters { key: 'TF_SIGNATURE_DEF' value { string_value: 'a' } }", "signature"),
        ("input { dims: [2] reshape { shape: [3] } }", "as many elements"),
    ];
    for (config, cause) in table {
        let root = folder(&[("m/config.pbtxt", config), ("m/1/model.mlir", &constant(1))]);
        assert_does_not_start(root.path(), cause);
    }
}

#[test]
fn an_encoding_is_named_only_if_it_spoils_the_configuration() {
    let root = folder(&[("m/model.mlir", &constant(1))]);
    write(&root, "m/config.pbtxt", b"# \xa9 in Latin-1\nmax_batch_size: 0");
    assert_eq!(Server::spawn(&mut command(root.path())).number("m"), 1);
    let utf16 = "\u{feff}max_batch_size: 0".encode_utf16().flat_map(u16::to_le_bytes);
    write(&root, "m/config.pbtxt", Vec::from_iter(utf16));
    assert_does_not_start(root.path(), "UTF-16");
}

#[test]
fn metadata_fills_its_gaps_from_the_configuration_and_then_from_the_file() {
    let model = r#"func.func @main(%x: tensor<?x?xf32>, %shape: tensor<?xi64>) -> tensor<?x2xf32>
        attributes {inputs = ["x", "shape"], outputs = ["y"]} {
      %y = "onnx.Reshape"(%x, %shape) : (tensor<?x?xf32>, tensor<?xi64>) -> tensor<?x2xf32>
      return %y : tensor<?x2xf32>
    }"#;
    let config = "input { name: 'x' dims: [-1, 6] } output { name: 'y' dims: [3, -1] }";
    let files = [("bare/model.mlir", model), ("m/model.mlir", model), ("m/config.pbtxt", config)];
    let server = Server::start(&files, &[]);
    let shapes = |name: &str| {
        let metadata = server.get(&format!("/v2/models/{name}")).json();
        json!([metadata["inputs"][0]["shape"], metadata["outputs"][0]["shape"]])
    };
    assert_eq!(shapes("bare"), json!([[-1, -1], [-1, 2]]));
    assert_eq!(shapes("m"), json!([[-1, 6], [3, -1]]));
}

#[test]
fn the_config_route_tells_what_is_in_effect() {
    let config = r#"backend: "onnxruntime" max_batch_size: 8
        input { name: "names" dims: [1] reshape { shape: [] } format: FORMAT_NONE }
        dynamic_batching { preferred_batch_size: [4] max_queue_delay_microseconds: 100 }
        parameters { key: "owner" value { string_value: "search" } }"#;
    let server =
        Server::start(&[("m/config.pbtxt", config), ("m/3/model.mlir", &testdata("greet"))], &[]);
    let expected = json!({
        "name": "m", "platform": "tenon", "backend": "onnxruntime", "max_batch_size": 8,
        "version_policy": {"latest": {"num_versions": 1}},
        "input": [{
            "name": "names", "data_type": "TYPE_STRING", "format": "FORMAT_NONE", "dims": [1],
            "reshape": {"shape": []}, "optional": false,
        }],
        "output": [
            {"name": "greetings", "data_type": "TYPE_STRING", "dims": []},
            {"name": "lengths", "data_type": "TYPE_INT64", "dims": []},
        ],
        "default_model_filename": "",
        "dynamic_batching": {"preferred_batch_size": [4], "max_queue_delay_microseconds": 100},
        "parameters": {"owner": {"string_value": "search"}},
        "model_warmup": [],
    });
    assert_eq!(server.get("/v2/models/m/config").json(), expected);
    assert_eq!(server.get("/v2/models/m/versions/3/config").json(), expected);
}

#[test]
fn a_version_is_served_only_after_its_warm_up() {
    let root = folder(&[("m/1/model.mlir", &testdata("lookup"))]);
    let configure = |data: &str| {
        let ids = format!("inputs {{ key: 'ids' value {{ data_type: TYPE_INT64 {data} }} }}");
        let config = format!("max_batch_size: 4 model_warmup {{ name: 'w' batch_size: 3 {ids} }}");
        write(&root, "m/config.pbtxt", config);
    };
    write(&root, "m/warmup/good", 2i64.to_le_bytes());
    write(&root, "m/warmup/bad", 7i64.to_le_bytes());
    for data in ["zero_data: true", "random_data: true", "input_data_file: 'good'"] {
        configure(data);
        let server = Server::spawn(&mut command(root.path()));
        // The code for any shapes, and that for the sample's.
        server.wait_for_metric("tenon_compilations_total 2");
        assert_eq!(server.get("/v2/models/m/stats").json()["model_stats"][0]["execution_count"], 0);
    }
    let table = [
        ("input_data_file: 'bad'", "model_warmup \"w\": node \"pick\""),
        ("input_data_file: 'absent'", "cannot read"),
        ("input_data_file: '../config.pbtxt'", "leads outside"),
        ("dims: 1000000000000 zero_data: true", "would pass the memory limit"),
    ];
    for (data, cause) in table {
        configure(data);
        assert_does_not_start(root.path(), cause);
    }
}
