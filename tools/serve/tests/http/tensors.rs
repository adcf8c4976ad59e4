//! Tensors in JSON and in binary, right and wrong.

use bytemuck::{NoUninit, cast_slice};
use serde_json::{Value, json};

use crate::harness::{Reply, Server, input, testdata};

fn binary_input(name: &str, datatype: &str, shape: &[usize], size: usize) -> Value {
    json!({"name": name, "datatype": datatype, "shape": shape, "parameters": {"binary_data_size": size}})
}

fn bytes<T: NoUninit>(elements: [T; 3]) -> Vec<u8> {
    cast_slice(&elements).to_vec()
}

#[test]
fn each_datatype_goes_from_either_encoding_to_both() {
    let table = [
        ("BOOL", "[true,false,true]", bytes([1u8, 0, 1])),
        ("UINT8", "[0,1,255]", bytes([0, 1, u8::MAX])),
        ("UINT16", "[0,1,65535]", bytes([0, 1, u16::MAX])),
        ("UINT32", "[0,1,4294967295]", bytes([0, 1, u32::MAX])),
        ("UINT64", "[0,1,18446744073709551615]", bytes([0, 1, u64::MAX])),
        ("INT8", "[-128,1,127]", bytes([i8::MIN, 1, i8::MAX])),
        ("INT16", "[-32768,1,32767]", bytes([i16::MIN, 1, i16::MAX])),
        ("INT32", "[-2147483648,1,2147483647]", bytes([i32::MIN, 1, i32::MAX])),
        ("INT64", "[-9223372036854775808,1,9223372036854775807]", bytes([i64::MIN, 1, i64::MAX])),
        ("FP16", r#"[1.5,-65504.0,"Infinity"]"#, bytes([0x3e00u16, 0xfbff, 0x7c00])),
        ("BF16", r#"[1.5,-0.0,"-Infinity"]"#, bytes([0x3fc0u16, 0x8000, 0xff80])),
        ("FP32", r#"[0.1,1e-45,"NaN"]"#, bytes([0.1, 1e-45, f32::NAN])),
        ("BYTES", r#"["é","","\"\u0000"]"#, b"\x02\0\0\0\xc3\xa9\0\0\0\0\x02\0\0\0\"\0".to_vec()),
        ("FP64", "[0.30000000000000004,5e-324,-0.0]", bytes([0.1f64 + 0.2, 5e-324, -0.0])),
    ];
    let server = Server::of("identity", &[]);
    let outputs = json!([{"name": "z", "parameters": {"binary_data": true}}, {"name": "y"}]);
    for (datatype, data, binary) in table {
        let as_json = format!(
            r#"{{"name": "x", "datatype": "{datatype}", "shape": [1, 3], "data": {data}}}"#
        );
        let as_binary = binary_input("x", datatype, &[1, 3], binary.len());
        for reply in [
            server.infer("identity", format!(r#"{{"inputs": [{as_json}], "outputs": {outputs}}}"#)),
            server.infer_binary(
                "identity",
                json!({"inputs": [as_binary], "outputs": outputs}),
                &binary,
            ),
        ] {
            assert_eq!(
                reply.json()["outputs"][0],
                binary_input("z", datatype, &[1, 3], binary.len())
            );
            assert!(
                reply.text.ends_with(&format!(r#""shape":[1,3],"data":{data}}}]}}"#)),
                "{}",
                reply.text
            );
            assert_eq!(reply.binary, binary, "{datatype}");
        }
    }
}

#[test]
fn data_may_be_flat_nested_scalar_or_empty() {
    let server = Server::of("identity", &[]);
    let table: [(&[usize], _, _); 5] = [
        (&[2, 1, 2], json!([[[1, 2]], [[3, 4]]]), json!([1, 2, 3, 4])),
        (&[], json!([7]), json!([7])),
        (&[], json!(7), json!([7])),
        (&[0, 3], json!([]), json!([])),
        (&[2, 0], json!([[], []]), json!([])),
    ];
    for (shape, data, flat) in table {
        let reply = server.infer("identity", json!({"inputs": [input("x", "INT32", shape, data)]}));
        assert_eq!(
            reply.json()["outputs"],
            json!(["y", "z"].map(|name| input(name, "INT32", shape, flat.clone())))
        );
    }
}

#[test]
fn binary_tensors_follow_in_the_order_of_the_json() {
    let server = Server::of("sum", &[]);
    let inputs = [binary_input("axes", "INT64", &[1], 8), binary_input("x", "INT32", &[1, 3], 12)];
    let binary = [&1i64.to_le_bytes()[..], &bytes([1, 2, 3])].concat();
    let mut request = json!({"inputs": inputs, "parameters": {"binary_data_output": true}});
    assert_eq!(server.infer_binary("sum", &request, &binary).binary, 6i32.to_le_bytes());
    request["outputs"] = json!([{"name": "sum", "parameters": {"binary_data": false}}]);
    assert_eq!(
        server.infer_binary("sum", &request, &binary).json()["outputs"][0]["data"],
        json!([6])
    );
}

#[test]
fn strings_may_be_any_bytes_but_json_carries_only_text() {
    let server = Server::of("greet", &[]);
    let send = |binary: &[u8], is_binary: bool| {
        let inputs = [binary_input("names", "BYTES", &[1], binary.len())];
        let outputs = [json!({"name": "greetings", "parameters": {"binary_data": is_binary}})];
        server.infer_binary("greet", json!({"inputs": inputs, "outputs": outputs}), binary)
    };
    assert_eq!(send(b"\x01\0\0\0\xff", true).binary, b"\x08\0\0\0hello, \xff");
    send(b"\x01\0\0\0\xff", false).assert_refused(400, "is not UTF-8; ask for it as binary data");
    send(b"\x02\0\0\0a", true).assert_refused(400, "string 0, of 2 bytes, runs past its end");
    send(b"\x01\0\0\0ab", true).assert_refused(400, "1 bytes follow its last string");
    // A raw request is one string, with no length before it.
    assert!(server.infer_binary("greet", "", b"Ann").binary.starts_with(b"\x0a\0\0\0hello, Ann"));
}

#[test]
fn each_bad_tensor_is_named() {
    let server = Server::of("identity", &[]);
    let table = [
        (input("x", "TEXT", &[1], json!(["a"])), "input \"x\": the datatype \"TEXT\""),
        (input("x", "BYTES", &[1], json!([7])), "7 is no BYTES"),
        (binary_input("x", "BYTES", &[1 << 62, 4], 0), "it is too short"),
        (input("x", "INT8", &[1], json!([128])), "128 is no INT8"),
        (input("x", "INT32", &[1], json!([1.5])), "1.5 is no INT32"),
        (input("x", "BOOL", &[1], json!([1])), "1 is no BOOL"),
        (input("x", "FP16", &[1], json!([70000])), "70000 is no FP16"),
        (input("x", "FP32", &[1], json!([null])), "null is no FP32"),
        (input("x", "FP32", &[1], json!(["1"])), "\"1\" is no FP32"),
        (input("x", "FP32", &[1], json!([1, 2])), "expected 1 items, but got more"),
        (input("x", "FP32", &[1 << 40, 1 << 40], json!([1])), "but got 1"),
        (input("x", "FP32", &[3, 2], json!([[1, 2, 3], [4, 5, 6]])), "expected 2 items"),
        (input("x", "FP32", &[1; 40], json!([1])), "the rank is above the limit"),
        (json!({"name": "x", "datatype": "FP32", "shape": [-1], "data": [1]}), "`-1`"),
        (json!({"name": "x", "datatype": "FP32", "shape": [1]}), "it needs either"),
        (binary_input("x", "FP32", &[1], 4), "0 bytes of the body are left"),
        (binary_input("x", "FP32", &[1 << 62, 4], 0), "too large"),
        (input("w", "FP32", &[1], json!([1])), "no input \"w\""),
    ];
    for (tensor, cause) in table {
        server.infer("identity", json!({"inputs": [tensor]})).assert_refused(400, cause);
    }
}

#[test]
fn each_bad_body_is_explained() {
    let server = Server::of("identity", &[]);
    let with_data = |shape: &[usize], data: &str| {
        format!(
            r#"{{"inputs": [{{"name": "x", "datatype": "FP32", "shape": {shape:?}, "data": {data}}}]}}"#
        )
    };
    let asking = |outputs| {
        json!({"inputs": [input("x", "FP32", &[], json!(1))], "outputs": outputs}).to_string()
    };
    let table = [
        (String::new(), "EOF"),
        ("{}".to_owned(), "missing field `inputs`"),
        (r#"{"inputs": []}"#.to_owned(), "input \"x\" is missing"),
        (with_data(&[1], "[NaN]"), "as strings"),
        (with_data(&[1], "[-Infinity]"), "as strings"),
        (
            with_data(&[1; 100_000], &("[".repeat(100_000) + &"]".repeat(100_000))),
            "nests deeper than the limit",
        ),
        (asking(json!([{"name": "w"}])), "no output \"w\""),
        (asking(json!([{"name": "y"}, {"name": "y"}])), "twice"),
        (asking(json!([{"name": "y", "parameters": {"classification": 2}}])), "classification"),
        (
            asking(json!([{"name": "y", "parameters": {"shared_memory_region": "a"}}])),
            "shared memory",
        ),
    ];
    table
        .into_iter()
        .for_each(|(body, cause)| server.infer("identity", body).assert_refused(400, cause));

    let request = |size| json!({"inputs": [binary_input("x", "FP32", &[1], size)]});
    server
        .infer_binary("identity", request(3), &[0; 3])
        .assert_refused(400, "takes 4 bytes, but 3 were given");
    server
        .infer_binary("identity", request(4), &[0; 6])
        .assert_refused(400, "2 bytes that belong to no input");
    for (length, cause) in
        [("3", "the body has 2 bytes"), ("-1", "must be a number"), ("two", "must be a number")]
    {
        let header = format!("Inference-Header-Content-Length: {length}\r\n");
        Reply::read(server.send("identity", &header, b"{}")).assert_refused(400, cause);
    }
}

#[test]
fn binary_tensors_may_begin_at_any_offset() {
    let types = "tensor<3xi1>, tensor<f64>, tensor<3xi16>";
    let model = format!(
        "func.func @main(%a: tensor<3xi1>, %b: tensor<f64>, %c: tensor<3xi16>) -> ({types}) {{
           return %a, %b, %c : {types}
         }}"
    );
    let server = Server::start(&[("three/model.mlir", &model)], &[]);
    let inputs = [
        binary_input("input0", "BOOL", &[3], 3),
        binary_input("input1", "FP64", &[], 8),
        binary_input("input2", "INT16", &[3], 6),
    ];
    let binary = [&[0, 1, 9][..], &0.1f64.to_le_bytes(), &bytes([-1i16, 2, 3])].concat();
    for padding in 0..8 {
        let request = format!("{}{:padding$}", json!({"inputs": inputs}), "");
        let reply = server.infer_binary("three", request, &binary).json();
        let data = [0, 1, 2].map(|position| &reply["outputs"][position]["data"]);
        assert_eq!(json!(data), json!([[false, true, true], [0.1], [-1, 2, 3]]));
    }
}

#[test]
fn a_raw_body_is_the_one_required_input() {
    let models =
        ["lookup", "sum", "identity"].map(|name| (format!("{name}/model.mlir"), testdata(name)));
    let server =
        Server::start(&models.each_ref().map(|(path, text)| (path.as_str(), text.as_str())), &[]);
    let send = |model, body: &[u8]| {
        Reply::read(server.send(model, "Inference-Header-Content-Length: 0\r\n", body))
    };
    let reply = send("lookup", &bytes([0i64, 2, 0]));
    assert_eq!(reply.json()["outputs"][0], binary_input("rows", "FP32", &[3, 2], 24));
    assert_eq!(reply.binary, [0f32, 2.0, 8.0, 10.0, 0.0, 2.0].map(f32::to_le_bytes).concat());
    send("lookup", &[0; 9]).assert_refused(400, "takes 8 bytes, but 9 were given");
    send("sum", &[0; 8]).assert_refused(400, "needs a model of one input, but this has 2");
    send("identity", &[0; 8]).assert_refused(400, "known datatype and rank");
}

#[test]
fn an_output_that_the_protocol_lacks_can_be_left_out() {
    let model = r#"func.func @main(%x: tensor<f32>) -> (!core.list<tensor<f32>>, tensor<f32>) {
        %list = "onnx.SequenceConstruct"(%x) : (tensor<f32>) -> !core.list<tensor<f32>>
        return %list, %x : !core.list<tensor<f32>>, tensor<f32>
    }"#;
    let server = Server::start(&[("both/model.mlir", model)], &[]);
    assert_eq!(server.get("/v2/models/both").json()["outputs"][0]["datatype"], "UNKNOWN");
    let mut request = json!({"inputs": [input("input0", "FP32", &[], json!(1))]});
    server.infer("both", &request).assert_refused(400, "output \"output0\", a list");
    request["outputs"] = json!([{"name": "output1"}]);
    assert_eq!(server.infer("both", &request).json()["outputs"][0]["data"], json!([1.0]));
}

#[test]
fn a_string_in_json_is_bounded_only_by_memory() {
    let server = Server::of("identity", &["--memory-limit", "4MB"]);
    let request = |data: &Value| json!({"inputs": [input("x", "BYTES", &[2], data.clone())]});
    let strings = json!(["]\n".repeat(100_000), "é".repeat(100_000)]);
    assert_eq!(server.infer("identity", request(&strings)).data(), strings);
    let strings = json!(["\n".repeat(500_000), ""]);
    server.infer("identity", request(&strings)).assert_refused(507, "its data would pass");
}
