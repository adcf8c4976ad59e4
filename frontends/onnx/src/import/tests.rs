//! Models are built as wire messages, encoded, and imported.

use bytes::Bytes;
use prost::Message;
use tenon_ir::{Attr, Dense, Dim, ElementType, Func, ListType, Module, Op, TensorType, Type};
use tenon_model_files::{Folder, ModelFile, Reading};
use tenon_onnx_format::wire::{self, attribute::Kind};

use super::{Datum, read_datum};

const FLOAT: i32 = 1;

fn import_bytes(bytes: Bytes, fetch: &[String]) -> Result<Module, tenon_ir::Diagnostic> {
    super::import(bytes, &Folder::none(), fetch, &[])
}

fn names(list: &[&str]) -> Vec<String> {
    list.iter().map(|&name| name.into()).collect()
}

fn node(operator: &str, inputs: &[&str], outputs: &[&str]) -> wire::Node {
    wire::Node {
        operator: operator.into(),
        inputs: names(inputs),
        outputs: names(outputs),
        ..Default::default()
    }
}

fn graph(inputs: &[&str], nodes: Vec<wire::Node>, outputs: &[&str]) -> wire::Graph {
    let declare = |name: &&str| wire::Declaration { name: (*name).into(), ty: None };
    let inputs = inputs.iter().map(declare).collect();
    let outputs = outputs.iter().map(declare).collect();
    wire::Graph { nodes, inputs, outputs, ..Default::default() }
}

fn model(graph: wire::Graph) -> wire::Model {
    let opsets = vec![wire::Opset { domain: String::new(), version: 17 }];
    wire::Model { ir_version: 8, graph: Some(graph), opsets, functions: vec![] }
}

fn floats(name: &str, values: &[f32]) -> wire::Tensor {
    let shape = vec![values.len() as i64];
    wire::Tensor {
        name: name.into(),
        element: FLOAT,
        shape,
        floats: values.into(),
        ..Default::default()
    }
}

fn with_weight(weight: wire::Tensor) -> wire::Model {
    model(wire::Graph { initializers: vec![weight], ..graph(&[], vec![], &["w"]) })
}

fn import(model: &wire::Model, fetch: &[&str]) -> Result<Module, String> {
    import_bytes(model.encode_to_vec().into(), &names(fetch)).map_err(|error| error.to_string())
}

fn entry(module: &Module) -> &Func {
    module.func(Module::ENTRY).unwrap()
}

fn op_names(func: &Func) -> Vec<&str> {
    func.walk(func.body()).into_iter().map(|id| func.op(id).name()).collect()
}

fn first_attr(func: &Func, name: &str) -> Option<Attr> {
    func.op(func.walk(func.body())[0]).attrs().get(name).cloned()
}

fn weight(module: Result<Module, String>) -> Dense {
    first_attr(entry(&module.unwrap()), "value").unwrap().as_dense().unwrap().clone()
}

#[track_caller]
fn assert_refused(result: Result<Module, String>, cause: &str) {
    let message = result.expect_err("the model was accepted");
    assert!(message.contains(cause), "{message}");
}

#[test]
fn nodes_are_sorted_by_what_they_and_their_subgraphs_read() {
    let branch = |name: &str, read| wire::Attribute {
        name: name.into(),
        graph: Some(graph(&[], vec![node(read, &["late"], &["t"])], &["t"])),
        ..Default::default()
    };
    let attributes = vec![branch("else_branch", "Cos"), branch("then_branch", "Sin")];
    let nodes = vec![
        wire::Node { attributes, ..node("If", &["x"], &["y"]) },
        node("Neg", &["x"], &["late"]),
    ];
    let module = import(&model(graph(&["x"], nodes, &["y"])), &[]).unwrap();
    let expected =
        ["onnx.Neg", "onnx.If", "onnx.Sin", "onnx.Yield", "onnx.Cos", "onnx.Yield", "func.return"];
    assert_eq!(op_names(entry(&module)), expected);
}

#[test]
fn a_map_is_two_inputs_that_only_the_operators_on_maps_read() {
    use wire::r#type::Kind::{Map, Tensor};
    const STRING: i32 = 8;
    let float = wire::Type { kind: Some(Tensor(wire::TensorType { element: FLOAT, shape: None })) };
    let map =
        wire::Type { kind: Some(Map(wire::Map { key: STRING, value: Some(float.into()) }.into())) };
    let reading = |nodes, output| {
        let mut graph = graph(&["x"], nodes, &[output]);
        graph.inputs[0].ty = Some(map.clone());
        import(&model(graph), &[])
    };

    let vectorizer =
        wire::Node { domain: "ai.onnx.ml".into(), ..node("DictVectorizer", &["x"], &["y"]) };
    let module = reading(vec![vectorizer], "y").unwrap();
    let func = entry(&module);
    assert_eq!(func.attrs()["inputs"], Attr::array(["x.keys", "x.values"]));
    let arguments = func.args(func.body());
    assert_eq!(func.operands(func.walk(func.body())[0]), arguments);
    assert_eq!(func.ty(arguments[0]).element(), Some(ElementType::Str));
    assert_eq!(func.ty(arguments[1]).element(), Some(ElementType::F32));

    let identity = node("Identity", &["x"], &["y"]);
    assert_refused(reading(vec![identity], "y"), "can read the map \"x\"");
    assert_refused(reading(vec![], "x"), "the map \"x\" cannot be an output");
}

#[test]
fn a_long_reversed_chain_needs_no_recursion() {
    let link = |at: usize| node("Neg", &[&at.to_string()], &[&(at + 1).to_string()]);
    let module =
        import(&model(graph(&["0"], (0..30_000).rev().map(link).collect(), &["30000"])), &[])
            .unwrap();
    assert_eq!(op_names(entry(&module)).len(), 30_001);
}

#[test]
fn a_fetch_drops_the_nodes_and_inputs_that_it_does_not_need() {
    let nodes = vec![node("Neg", &["x"], &["inner"]), node("Fancy", &["inner", "other"], &["y"])];
    let model = model(graph(&["x", "other"], nodes, &["y"]));
    let module = import(&model, &["inner"]).unwrap();
    assert_eq!(op_names(entry(&module)), ["onnx.Neg", "func.return"]);
    assert_eq!(entry(&module).attrs()["inputs"], Attr::array(["x"]));
    assert_refused(import(&model, &["missing"]), "\"missing\"");
}

#[test]
fn a_fed_tensor_replaces_one_result_or_a_weight_and_prunes_what_led_to_it() {
    let nodes = vec![
        node("Fancy", &["file"], &["image"]),
        node("Split", &["image"], &["left", "right"]),
        node("Sum", &["left", "right", "w"], &["y"]),
    ];
    let initializers = vec![floats("w", &[1.0])];
    let bytes = model(wire::Graph { initializers, ..graph(&["file"], nodes, &["y"]) });
    let feed = |feed: &[&str]| {
        super::import(bytes.encode_to_vec().into(), &Folder::none(), &[], &names(feed))
            .map_err(|error| error.to_string())
    };
    let module = feed(&["image", "right", "w"]).unwrap();
    let func = entry(&module);
    assert_eq!(op_names(func), ["onnx.Split", "onnx.Sum", "func.return"]);
    assert_eq!(func.attrs()["inputs"], Attr::array(["image", "right", "w"]));
    assert_eq!(func.attrs()["pruned_inputs"], Attr::array(["file"]));
    let sum = func.ops(func.body()).nth(1).unwrap();
    assert_eq!(func.operands(sum)[1..], func.args(func.body())[1..]);
    assert_refused(feed(&["missing"]), "cannot feed \"missing\"");
}

#[test]
fn only_gaps_between_operands_get_a_placeholder() {
    let nodes = vec![node("Clip", &["x", "", "x"], &["a"]), node("Clip", &["a", "", ""], &["y"])];
    let module = import(&model(graph(&["x"], nodes, &["y"])), &[]).unwrap();
    assert_eq!(op_names(entry(&module)), ["onnx.NoValue", "onnx.Clip", "onnx.Clip", "func.return"]);
}

#[test]
fn no_operator_passes_for_one_of_another_domain() {
    let foreign = wire::Node { domain: "core".into(), ..node("add", &["x"], &["a"]) };
    let module =
        import(&model(graph(&["x"], vec![foreign, node("Yield", &["a"], &["y"])], &["y"])), &[])
            .unwrap();
    assert_eq!(op_names(entry(&module)), ["onnx.core::add", "onnx.::Yield", "func.return"]);
}

#[test]
fn each_domain_has_its_own_version_and_signatures() {
    let gelu = wire::Node { domain: "com.microsoft".into(), ..node("Gelu", &["x"], &["y"]) };
    let mut model = model(graph(&["x"], vec![gelu], &["y"]));
    model.opsets.push(wire::Opset { domain: "com.microsoft".into(), version: 1 });
    let module = import(&model, &[]).unwrap();
    assert_eq!(crate::DIALECT.version(&module), 17);
    assert_eq!(crate::MICROSOFT_DIALECT.version(&module), 1);

    // The default domain's Gelu has this attribute.
    model.graph.as_mut().unwrap().nodes[0].attributes.push(int_attribute("approximate"));
    assert_refused(import(&model, &[]), "no attribute \"approximate\" in opset 1");
}

#[test]
fn an_extent_without_a_valid_number_is_dynamic() {
    let extents = [Some(-1), None, Some(0), Some(3)].map(|value| wire::Extent { value }).into();
    let tensor = wire::TensorType { element: FLOAT, shape: Some(wire::Shape { extents }) };
    let ty =
        super::types::convert(Some(&wire::Type { kind: Some(wire::r#type::Kind::Tensor(tensor)) }));
    let dims = [Dim::Dynamic, Dim::Dynamic, Dim::Static(0), Dim::Static(3)];
    assert_eq!(ty, TensorType::ranked(ElementType::F32, dims).into());
}

#[test]
fn an_initializer_that_is_an_input_is_a_default_from_ir_version_4() {
    let mut model = model(wire::Graph {
        initializers: vec![floats("w", &[2.0])],
        ..graph(&["w"], vec![], &["w"])
    });
    let module = import(&model, &[]).unwrap();
    let default = &entry(&module).attrs()["defaults"].as_dict().unwrap()["w"];
    assert_eq!(*default, Dense::vector(ElementType::F32, [2.0]).into());
    model.ir_version = 3;
    let module = import(&model, &[]).unwrap();
    assert_eq!(op_names(entry(&module)), ["onnx.Constant", "func.return"]);
    assert!(entry(&module).args(entry(&module).body()).is_empty());
}

#[test]
fn packed_elements_are_spread_out_in_either_encoding() {
    let int4 = wire::Tensor { name: "w".into(), element: 22, shape: vec![3], ..Default::default() };
    for stored in [
        wire::Tensor { raw: vec![0xf1, 0x07].into(), ..int4.clone() },
        wire::Tensor { int32s: vec![0xf1, 0x07], ..int4 },
    ] {
        assert_eq!(
            weight(import(&with_weight(stored), &[])),
            Dense::vector(ElementType::I4, [1, -1, 7])
        );
    }
}

#[test]
fn a_sparse_initializer_is_filled_with_zeros() {
    let sparse = |shape: &[i64], int64s: &[i64]| {
        let indices = wire::Tensor {
            element: 7,
            shape: shape.into(),
            int64s: int64s.into(),
            ..Default::default()
        };
        let values = Some(floats("w", &[5.0, 6.0]));
        let sparse_initializers =
            vec![wire::SparseTensor { values, indices: Some(indices), shape: vec![2, 2] }];
        import(&model(wire::Graph { sparse_initializers, ..graph(&[], vec![], &["w"]) }), &[])
    };
    let expected = Dense::vector(ElementType::F32, [0, 5, 6, 0]).reshaped(&[2, 2]).unwrap();
    assert_eq!(weight(sparse(&[2], &[1, 2])), expected);
    assert_eq!(weight(sparse(&[2, 2], &[0, 1, 1, 0])), expected);
    assert_refused(sparse(&[2, 2], &[0, 1, 0, 2]), "out of range");
}

fn calling(body: wire::Node, calls: Vec<wire::Node>) -> wire::Model {
    let default = wire::Attribute {
        name: "slope".into(),
        kind: Kind::Float.into(),
        float: 0.5,
        ..Default::default()
    };
    let inputs = names(&["a"]);
    let outputs = names(&["b"]);
    let nodes = vec![body];
    let defaults = vec![default];
    let function = wire::Function {
        name: "Local".into(),
        inputs,
        outputs,
        nodes,
        defaults,
        ..Default::default()
    };
    wire::Model { functions: vec![function], ..model(graph(&["x"], calls, &["y"])) }
}

#[test]
fn a_function_is_instantiated_once_per_set_of_attributes() {
    let alpha =
        wire::Attribute { name: "alpha".into(), reference: "slope".into(), ..Default::default() };
    let slope = wire::Attribute {
        name: "slope".into(),
        kind: Kind::Float.into(),
        float: 2.0,
        ..Default::default()
    };
    let body = wire::Node { attributes: vec![alpha], ..node("LeakyRelu", &["a"], &["b"]) };
    let steep = wire::Node { attributes: vec![slope], ..node("Local", &["q"], &["y"]) };
    let calls = vec![node("Local", &["x"], &["p"]), node("Local", &["p"], &["q"]), steep];
    let module = import(&calling(body, calls), &[]).unwrap();
    let alpha_of = |id| match entry(&module).op(id) {
        Op::Call { callee } => first_attr(module.func(callee)?, "alpha")?.as_float(),
        _ => None,
    };
    let alphas: Vec<_> = entry(&module).ops(entry(&module).body()).filter_map(alpha_of).collect();
    assert_eq!((alphas, module.funcs().len()), (vec![0.5, 0.5, 2.0], 3));
}

#[test]
fn malformed_models_are_refused_with_their_cause() {
    let of_nodes = |nodes| model(graph(&["x"], nodes, &["y"]));
    let future = wire::Model {
        opsets: vec![wire::Opset { domain: String::new(), version: 99 }],
        ..of_nodes(vec![])
    };
    for (model, cause) in [
        (of_nodes(vec![node("Neg", &["y"], &["z"]), node("Neg", &["z"], &["y"])]), "cycle"),
        (of_nodes(vec![node("Neg", &["gone"], &["y"])]), "node \"y\": it reads \"gone\""),
        (of_nodes(vec![node("Neg", &["x"], &["y"]), node("Abs", &["x"], &["y"])]), "defined twice"),
        (
            calling(node("Local", &["a"], &["b"]), vec![node("Local", &["x"], &["y"])]),
            "calls itself",
        ),
        (with_weight(wire::Tensor { shape: vec![3], ..floats("w", &[1.0]) }), "initializer \"w\""),
        (
            with_weight(wire::Tensor { shape: vec![1 << 40; 2], ..floats("w", &[]) }),
            "too many elements",
        ),
        (future, "opset 99"),
        (wire::Model::default(), "no graph"),
    ] {
        assert_refused(import(&model, &[]), cause);
    }
}

fn int_attribute(name: &str) -> wire::Attribute {
    wire::Attribute { name: name.into(), kind: Kind::Int.into(), int: 1, ..Default::default() }
}

fn with_attribute(operator: &str, attribute: wire::Attribute) -> wire::Model {
    model(graph(
        &["x"],
        vec![wire::Node { attributes: vec![attribute], ..node(operator, &["x"], &["y"]) }],
        &["y"],
    ))
}

#[test]
fn what_an_operator_does_not_have_is_refused() {
    let of_node = |node| model(graph(&["x"], vec![node], &["y"]));
    let holding_graph = wire::Attribute {
        name: "alpha".into(),
        graph: Some(Default::default()),
        ..Default::default()
    };
    let misplaced = wire::Attribute { kind: Kind::Float.into(), ..int_attribute("alpha") };
    let dangling =
        wire::Attribute { name: "alpha".into(), reference: "slope".into(), ..Default::default() };
    for (model, cause) in [
        (
            with_attribute("Relu", int_attribute("alpha")),
            "node \"y\": Relu has no attribute \"alpha\" in opset 17",
        ),
        // An operand since opset 13, and an attribute only from opset 19.
        (with_attribute("ReduceSum", int_attribute("axes")), "no attribute \"axes\""),
        (with_attribute("AveragePool", int_attribute("dilations")), "no attribute \"dilations\""),
        (with_attribute("LeakyRelu", holding_graph), "cannot be a graph"),
        (with_attribute("LeakyRelu", misplaced), "not of its stated type"),
        (with_attribute("LeakyRelu", dangling), "outside any function"),
        (of_node(node("Add", &["x", "x", "x"], &["y"])), "at most 2 operands"),
        (of_node(node("ReduceMean", &["x", "x"], &["y"])), "at most 1 operand"),
        (of_node(node("Relu", &["x"], &["y", "z"])), "at most 1 result"),
    ] {
        assert_refused(import(&model, &[]), cause);
    }
}

#[test]
fn what_onnx_leaves_unchecked_is_accepted() {
    import(&with_attribute("Relu", int_attribute("__origin")), &[]).unwrap();
    import(&with_attribute("LayerNormalization", int_attribute("stray")), &[]).unwrap();
}

#[test]
fn a_function_is_held_to_its_own_opset() {
    let body =
        wire::Node { attributes: vec![int_attribute("axes")], ..node("ReduceSum", &["a"], &["b"]) };
    let mut model = calling(body, vec![node("Local", &["x"], &["y"])]);
    assert_refused(import(&model, &[]), "no attribute \"axes\"");
    model.functions[0].opsets = vec![wire::Opset { domain: String::new(), version: 11 }];
    import(&model, &[]).unwrap();
}

#[test]
fn omitted_results_at_the_end_count_only_where_there_may_be_any_number() {
    for (operator, count) in [("BatchNormalization", 1), ("Split", 3)] {
        let module = import(
            &model(graph(&["x"], vec![node(operator, &["x"], &["y", "", ""])], &["y"])),
            &[],
        )
        .unwrap();
        let func = entry(&module);
        assert_eq!(func.results(func.walk(func.body())[0]).len(), count, "{operator}");
    }
}

#[test]
fn subgraphs_nested_too_deep_are_not_called_corrupt() {
    let enclose = |inner: wire::Graph, _| {
        let attributes = vec![wire::Attribute { graph: Some(inner), ..Default::default() }];
        graph(&[], vec![wire::Node { attributes, ..node("If", &["c"], &["y"]) }], &["y"])
    };
    assert_refused(
        import(&model((0..40).fold(wire::Graph::default(), enclose)), &[]),
        "nest deeper than the limit",
    );
}

#[test]
fn every_truncation_of_a_file_is_refused() {
    let bytes = with_weight(floats("w", &[1.0, 2.0])).encode_to_vec();
    assert!(
        (0..bytes.len()).all(|length| import_bytes(bytes[..length].to_vec().into(), &[]).is_err())
    );
}

/// Imports `inner/model.onnx`, whose one weight is four bytes into the file at `location`.
fn import_external(root: &tempfile::TempDir, location: &str) -> Result<Module, String> {
    let entry = |key: &str, value: &str| wire::Entry { key: key.into(), value: value.into() };
    let external = vec![entry("location", location), entry("offset", "4")];
    let model = with_weight(wire::Tensor { is_external: true, external, ..floats("w", &[0.0]) });
    let path = root.path().join("inner/model.onnx");
    std::fs::write(&path, model.encode_to_vec()).unwrap();
    let file = ModelFile::open(&path, Reading::Copied)?;
    super::import(file.bytes, &file.folder, &[], &[]).map_err(|error| error.to_string())
}

#[test]
fn external_data_is_read_only_from_the_models_folder() {
    let root = tempfile::tempdir().unwrap();
    let data = [1f32, 2.0].map(f32::to_le_bytes).concat();
    let outside = root.path().join("outside.bin");
    std::fs::create_dir(root.path().join("inner")).unwrap();
    std::fs::write(root.path().join("inner/w.bin"), &data).unwrap();
    std::fs::write(root.path().join("inner/short.bin"), &data[..7]).unwrap();
    std::fs::write(&outside, &data).unwrap();

    assert_eq!(weight(import_external(&root, "./w.bin")), Dense::vector(ElementType::F32, [2.0]));
    assert_refused(import_external(&root, "short.bin"), "truncated");
    assert_refused(import_external(&root, "absent.bin"), "absent.bin");
    assert_refused(import_external(&root, "../outside.bin"), "outside the model's folder");
    assert_refused(import_external(&root, outside.to_str().unwrap()), "outside the model's folder");
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(&outside, root.path().join("inner/link.bin")).unwrap();
        assert_refused(import_external(&root, "link.bin"), "outside the model's folder");
    }
}

#[test]
fn a_datum_is_read_as_its_type_says() {
    let stored = floats("", &[1.0]);
    let dense = Dense::vector(ElementType::F32, [1.0]);
    let list = Type::List(ListType::Of(dense.ty()));
    let sequence = wire::Sequence { tensors: vec![stored.clone()] };
    let read = |bytes: Vec<u8>, ty: &Type| read_datum(bytes.into(), ty).unwrap();
    assert_eq!(read(stored.encode_to_vec(), &dense.ty().into()), Datum::Tensor(dense.clone()));
    assert_eq!(read(sequence.encode_to_vec(), &list), Datum::Sequence(vec![dense]));
    assert_eq!(read(vec![], &Type::Optional(list.into())), Datum::Optional(None));
}
