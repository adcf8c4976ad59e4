//! What the importer makes of whole files, and how it refuses them. The results of ops are checked
//! by `cases`.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use tenon_ir::{Diagnostic, Module, Op};
use tenon_model_files::{ModelFile, Reading};
use tenon_tf::Selection;

/// Imports a text GraphDef with one node per line, written `name Op input.. | attributes`. `T` and
/// `dtype` are float.
fn graph(nodes: &str, fetch: &[&str]) -> Result<Module, Diagnostic> {
    let node = |line: &str| {
        let (words, attrs) = line.split_once('|').unwrap_or((line, ""));
        let words: Vec<_> = words.split_whitespace().collect();
        let floats = ["T", "dtype"].map(|key| attr(key, "type: DT_FLOAT")).concat();
        format!(
            "node {{ name: {:?} op: {:?} input: {:?} {floats} {attrs} }}\n",
            words[0],
            words[1],
            &words[2..]
        )
    };
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("model.pbtxt");
    fs::write(
        &path,
        nodes.lines().filter(|line| !line.trim().is_empty()).map(node).collect::<String>(),
    )
    .unwrap();
    import(&path, fetch, None)
}

fn attr(key: &str, value: &str) -> String {
    format!("attr {{ key: {key:?} value {{ {value} }} }} ")
}

fn open(path: &Path) -> ModelFile {
    ModelFile::open(path, Reading::Copied).unwrap()
}

fn import(path: &Path, fetch: &[&str], signature: Option<&str>) -> Result<Module, Diagnostic> {
    let fetch: Vec<_> = fetch.iter().map(|name| name.to_string()).collect();
    let module = tenon_tf::import(&open(path), &Selection { fetch: &fetch, feed: &[], signature })?;
    tenon_ir::verify(&module).unwrap();
    Ok(module)
}

fn case(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases").join(name)
}

fn ops(module: &Module) -> Vec<&str> {
    let all = module.funcs().flat_map(|func| func.ops(func.body()).map(|id| func.op(id).name()));
    all.filter_map(|name| name.strip_prefix("tf.")).collect()
}

fn entry_attr(module: &Module, name: &str) -> String {
    module.func(Module::ENTRY).unwrap().attrs()[name].to_string()
}

fn objections(module: &Module) -> String {
    tenon_tf::unsupported(module).iter().map(|found| format!("{found}\n")).collect()
}

#[track_caller]
fn refused(result: Result<Module, Diagnostic>, cause: &str) {
    let message = result.expect_err("the model was accepted").to_string();
    assert!(message.contains(cause), "{message}");
}

#[test]
fn a_fetch_prunes_nodes_and_inputs() {
    let nodes = "x Placeholder \n label Placeholder \n y Neg x \n loss Mystery y label nowhere";
    let module = graph(nodes, &["y:0"]).unwrap();
    assert_eq!(ops(&module), ["Neg"]);
    assert_eq!(entry_attr(&module, "inputs"), r#"["x"]"#);
    assert_eq!(entry_attr(&module, "pruned_inputs"), r#"["label"]"#);
    refused(
        graph(nodes, &["loss"]),
        r#"node "loss" (tf.Mystery): there is no node named "nowhere""#,
    );
    refused(graph(nodes, &["y:1"]), r#"there is no tensor named "y:1""#);
}

#[test]
fn without_a_fetch_the_outputs_are_what_nothing_reads() {
    let module =
        graph("x Placeholder \n y Neg x \n a Exp y \n b Log y \n init NoOp ^x", &[]).unwrap();
    assert_eq!(entry_attr(&module, "outputs"), r#"["a", "b"]"#);
}

#[test]
fn a_control_edge_keeps_an_assertion_and_puts_it_first() {
    let text = attr("dtype", "type: DT_STRING")
        + &attr("value", "tensor { dtype: DT_STRING string_val: 'no NaN' }");
    let nodes = format!(
        "x Placeholder \n y Neg x ^guard \n guard NoOp ^check \n check Assert ok text \n ok IsFinite x
         text Const | {text} \n stray Assert x"
    );
    let module = graph(&nodes, &["y"]).unwrap();
    assert_eq!(ops(&module), ["IsFinite", "Assert", "Neg"]);
    assert!(module.to_string().contains(r#"message = ["no NaN"]"#), "{module}");
}

#[test]
fn a_long_chain_needs_no_stack() {
    let chain: String = (0..5_000).rev().map(|n| format!("n{} Neg n{n}\n", n + 1)).collect();
    let small_stack = std::thread::Builder::new().stack_size(256 << 10);
    let count =
        small_stack.spawn(move || ops(&graph(&(chain + "n0 Placeholder"), &[]).unwrap()).len());
    assert_eq!(count.unwrap().join().unwrap(), 5_000);
}

#[test]
fn malformed_graphs_are_refused() {
    let switches =
        "x Placeholder \n p Placeholder \n q Placeholder \n s Switch x p \n t Switch x q \n";
    for (nodes, cause) in [
        ("y Neg z \n z Neg y".into(), "cycle"),
        ("y Placeholder \n y Placeholder".into(), "same name"),
        (format!("{switches} y Neg s:1"), "inside a loop or a branch"),
        (format!("{switches} z Add s s:1 \n y Merge z s"), "do not nest"),
        (format!("{switches} y Merge s t:1"), "not the arms of one conditional"),
        (format!("{switches} y Merge s s"), "not the arms of one conditional"),
        (format!("{switches} m Merge s s:1 \n y Neg m:1"), "value_index"),
        ("x Placeholder \n y Exit x".into(), "not directly inside a loop"),
        ("x Placeholder \n e Enter x \n y Exit e".into(), "LoopCond"),
        (
            format!(
                "y PartitionedCall | {}",
                attr("f", "func { name: 'f' }") + &attr("Tout", "type: 1")
            ),
            "no function",
        ),
    ] {
        refused(graph(&nodes, &["y"]), cause);
    }
}

#[test]
fn dataflow_becomes_functional_control_flow() {
    let module = import(&case("frozen_function/model.pb"), &["Identity"], None).unwrap();
    let count = |name| ops(&module).into_iter().filter(|&op| op == name).count();
    assert_eq!(["While", "Case", "If", "Switch", "Merge"].map(count), [1, 1, 1, 0, 0]);
}

#[test]
fn all_that_cannot_run_is_listed_at_once() {
    let model = case("saved_objects/model");
    assert_eq!(tenon_tf::signatures(&open(&model)).unwrap(), ["count", "label", "serving_default"]);
    let found = objections(&import(&model, &[], Some("count")).unwrap());
    assert!(found.contains("(tf.MatrixSquareRoot): this op is not supported"), "{found}");
    assert!(
        objections(&graph("v VariableV2 \n y Neg v", &[]).unwrap()).contains("freeze the graph")
    );
    refused(import(&model, &[], Some("other")), r#"only "count", "label", "serving_default""#);
}

#[test]
fn an_init_op_is_refused_only_where_an_output_needs_what_it_cannot_give() {
    let model = case("init_op_with_resources/model");
    assert_eq!(objections(&import(&model, &[], None).unwrap()), "");
    refused(import(&model, &[], Some("noisy")), "the init op gives a variable random values");
    assert_eq!(objections(&import(&model, &[], Some("patched")).unwrap()), "");
}

#[test]
fn only_a_variable_that_a_later_run_reads_is_state() {
    let module = import(&case("unseen_writes/model"), &[], None).unwrap();
    assert_eq!(entry_attr(&module, "inputs"), r#"["x", "Variable"]"#);
    assert_eq!(objections(&module), "");
}

#[test]
fn an_unknown_write_is_refused_if_an_output_can_see_it() {
    let nodes = "x Placeholder \n v VariableV2 \n step ApplyGradientDescent v x x
                 seen Neg v ^step \n unseen Neg x ^step";
    let found = objections(&graph(nodes, &["seen"]).unwrap());
    assert!(found.contains("(tf.ApplyGradientDescent): this way to write a variable"), "{found}");
    assert_eq!(ops(&graph(nodes, &["unseen"]).unwrap()), ["Neg"]);
}

#[test]
fn only_a_tensor_outside_loops_and_branches_can_be_fed() {
    let model = open(&case("dataflow_array_gradients/model.pb"));
    for (name, cause) in [
        ("scan/while/Tanh", "inside a loop or a branch"),
        ("scan/TensorArray", "a handle"),
        ("nowhere", "no node named"),
    ] {
        let selection = Selection { feed: &[name.to_owned()], ..Selection::default() };
        refused(tenon_tf::import(&model, &selection), cause);
    }
}

#[test]
fn a_write_to_a_tensor_array_that_cannot_be_followed_is_refused() {
    let frame = attr("frame_name", "s: 'loop'");
    let invariant = frame.clone() + &attr("is_constant", "b: true");
    let handle = attr("T", "type: DT_RESOURCE");
    let array = "x Placeholder \n i Placeholder \n array TensorArrayV3 i \n";
    let in_condition = format!(
        "{array} start Enter x | {frame} \n h Enter array | {invariant} \n flow Enter array:1 | {invariant}
         m Merge start next \n write TensorArrayWriteV3 h m m flow \n more IsFinite m ^write \n test LoopCond more
         s Switch m test \n next NextIteration s:1 \n y Exit s"
    );
    refused(graph(&in_condition, &["y"]), "the condition of its loop writes a resource");
    let chosen = format!(
        "{array} h SelectV2 i array array | {handle} \n y TensorArrayWriteV3 h i x array:1"
    );
    refused(graph(&chosen, &["y"]), "its handle cannot be traced");
}

#[test]
fn a_graph_for_a_later_reader_is_refused() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("model.pbtxt");
    fs::write(&path, "node { name: 'x' op: 'NoOp' } versions { min_consumer: 1000000 }").unwrap();
    refused(import(&path, &[], None), "GraphDef version 1000000");
}

#[test]
fn a_fetch_prunes_inside_functions() {
    let label =
        |fetch| objections(&import(&case("saved_objects/model"), fetch, Some("label")).unwrap());
    let found = label(&[]);
    assert!(found.contains("(tf.StringFormat): this op is not supported"), "{found}");
    assert_eq!(label(&["score"]), "");
}

#[test]
fn a_damaged_checkpoint_is_refused() {
    let source = case("saved_session/model");
    let copy = TempDir::new().unwrap();
    let index = "variables/variables.index";
    let data = "variables/variables.data-00000-of-00001";
    fs::create_dir(copy.path().join("variables")).unwrap();
    let import_with = |damaged: &str, damage: fn(&mut Vec<u8>)| {
        for name in ["saved_model.pbtxt", index, data] {
            let mut bytes = fs::read(source.join(name)).unwrap();
            if name == damaged {
                damage(&mut bytes);
            }
            fs::write(copy.path().join(name), bytes).unwrap();
        }
        import(copy.path(), &[], None)
    };
    refused(import_with(data, |bytes| bytes[3] ^= 1), "checksum");
    refused(import_with(data, |bytes| bytes.truncate(30)), "truncated");
    refused(import_with(index, |bytes| bytes[9] ^= 1), "corrupt");
    refused(import_with(index, |bytes| bytes.truncate(20)), "corrupt");
    fs::remove_file(copy.path().join(index)).unwrap();
    refused(import(copy.path(), &[], None), "variables.index");
}

#[test]
fn the_types_of_a_loop_are_pruned_with_its_operands() {
    let module = import(&case("functional_control_flow/model.pb"), &[], None).unwrap();
    let mut loops = 0;
    for func in module.funcs() {
        for id in func.ops(func.body()) {
            if let Op::Source { name, attrs } = func.op(id)
                && name.ends_with("While")
                && let Some(types) = attrs.get("T")
            {
                assert_eq!(types.as_array().unwrap().len(), func.operands(id).len());
                loops += 1;
            }
        }
    }
    assert!(loops > 0);
}

#[test]
fn an_attribute_that_is_no_text_keeps_its_bytes() {
    let nodes = format!("x Placeholder\ny Neg x | {}", attr("config_proto", r"s: '\n\202\001'"));
    let text = graph(&nodes, &[]).unwrap().to_string();
    assert!(text.contains("config_proto = dense<[10, 130, 1]> : tensor<3xui8>"), "{text}");
}

/// A copy of the case whose tables are filled from `words.txt` and one more asset.
fn with_assets() -> TempDir {
    let source = case("tables_from_assets/model");
    let copy = TempDir::new().unwrap();
    fs::copy(source.join("saved_model.pb"), copy.path().join("saved_model.pb")).unwrap();
    for folder in ["assets", "variables"] {
        fs::create_dir(copy.path().join(folder)).unwrap();
        for file in fs::read_dir(source.join(folder)).unwrap().map(Result::unwrap) {
            fs::copy(file.path(), copy.path().join(folder).join(file.file_name())).unwrap();
        }
    }
    copy
}

#[test]
fn only_the_assets_that_the_outputs_need_are_read() {
    let model = with_assets();
    fs::write(model.path().join("assets/words.txt"), "pear\n\nfig\n").unwrap();
    refused(import(model.path(), &["ids"], None), "\"assets/words.txt\": line 2: it is empty");
    fs::remove_file(model.path().join("assets/words.txt")).unwrap();
    refused(import(model.path(), &["ids"], None), "cannot read \"assets/words.txt\"");
    import(model.path(), &["weights"], None).unwrap();
}

#[test]
fn an_asset_lies_in_the_models_folder() {
    let outside = TempDir::new().unwrap();
    fs::write(outside.path().join("words.txt"), "secret\n").unwrap();
    let model = with_assets();
    #[cfg(unix)]
    {
        let asset = model.path().join("assets/words.txt");
        fs::remove_file(&asset).unwrap();
        std::os::unix::fs::symlink(outside.path().join("words.txt"), asset).unwrap();
        refused(import(model.path(), &[], None), "leads outside the model's folder");
    }

    // A name of the same length keeps the file well formed.
    let graph = model.path().join("saved_model.pb");
    let mut bytes = fs::read(&graph).unwrap();
    while let Some(at) = bytes.windows(9).position(|window| window == b"words.txt") {
        bytes[at..at + 9].copy_from_slice(b"../../w.t");
    }
    fs::write(graph, bytes).unwrap();
    refused(import(model.path(), &[], None), "leads outside the model's folder");
}

#[test]
fn a_table_is_filled_by_its_graph_but_never_from_a_path() {
    let types = attr("key_dtype", "type: DT_STRING") + &attr("value_dtype", "type: DT_FLOAT");
    let word = attr(
        "value",
        "tensor { dtype: DT_STRING tensor_shape { dim { size: 1 } } string_val: 'a' }",
    );
    let one =
        attr("value", "tensor { dtype: DT_FLOAT tensor_shape { dim { size: 1 } } float_val: 1 }");
    let with = |filling: &str| {
        let nodes = format!(
            "x Placeholder \n t HashTableV2 | {types} \n word Const | {word} \n one Const | {one}
             y LookupTableFindV2 t word x ^fill \n fill {filling}"
        );
        graph(&nodes, &["y"])
    };
    assert_eq!(objections(&with("LookupTableImportV2 t word one").unwrap()), "");
    refused(with("InitializeTableFromTextFileV2 t word"), "its file is not an asset");
    refused(with("NoOp"), "nothing in the model fills the table");
}
