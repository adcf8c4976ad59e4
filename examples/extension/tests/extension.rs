//! The example, and what the manual says of it.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};

use tenon::{Compiler, ErrorKind, ExtensionPoint, Model, Options, Specialize, Tensor};
use tenon_ir::lower::{Dialect, Lowering};
use tenon_ir::{Diagnostic, Func, Level, Op};
use tenon_passes::Pass;

const HERE: &str = env!("CARGO_MANIFEST_DIR");

/// Sums the cubes along axes that only a run tells, so the power waits in a dispatch.
const CUBE_OF_SUM: &str = r#"
func.func @main(%x: tensor<?x2xf32>, %axes: tensor<1xi64>) -> tensor<*xf32>
    attributes {inputs = ["x", "axes"], outputs = ["y"]} {
  %sum = "onnx.ReduceSum"(%x, %axes) : (tensor<?x2xf32>, tensor<1xi64>) -> tensor<*xf32>
  %y = "onnx.com.example::LeakyCube"(%sum) : (tensor<*xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}"#;

/// A short field of a protocol buffer that holds bytes or a message.
fn field(number: u8, parts: &[&[u8]]) -> Vec<u8> {
    let contents = parts.concat();
    assert!(number < 16 && contents.len() < 128, "the tag and the length take a byte each");
    [&[number << 3 | 2, contents.len() as u8], &contents[..]].concat()
}

/// An ONNX model that applies `com.example::LeakyCube` to floats of any shape.
fn onnx_model() -> Vec<u8> {
    let text = |number, text: &str| field(number, &[text.as_bytes()]);
    let floats = field(2, &[&field(1, &[&[0x08, 1]])]);
    let node =
        field(1, &[&text(1, "x"), &text(2, "y"), &text(4, "LeakyCube"), &text(7, "com.example")]);
    let input = field(11, &[&text(1, "x"), &floats]);
    let output = field(12, &[&text(1, "y"), &floats]);
    let ir_version = vec![0x08, 8];
    let default_opset = field(8, &[&[0x10, 18]]);
    let own_opset = field(8, &[&text(1, "com.example"), &[0x10, 1]]);
    [ir_version, field(7, &[&node, &input, &output]), default_opset, own_opset].concat()
}

fn run_on_pair(model: &Model, output: &str) -> Vec<f32> {
    let outputs = model.run([("x", Tensor::from_slice(&[2], &[2.0f32, -2.0]).unwrap())]).unwrap();
    outputs.tensor(output).unwrap().as_slice().unwrap().to_vec()
}

#[test]
fn an_onnx_file_with_the_operator_loads_only_with_the_extension() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.onnx");
    fs::write(&path, onnx_model()).unwrap();
    assert_eq!(run_on_pair(&tenon_extension::load(&path).unwrap(), "y"), [8.0, -1.0]);

    let refusal = Model::load(&path).unwrap_err().to_string();
    assert!(refusal.contains("com.example::LeakyCube is not supported"), "{refusal}");
}

#[test]
fn a_tensorflow_op_can_be_added_and_one_of_tenons_overridden() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.pbtxt");
    let graph = r#"
        node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
        node { name: "more" op: "AddOne" input: "x" attr { key: "T" value { type: DT_FLOAT } } }
        node { name: "y" op: "Relu" input: "more" attr { key: "T" value { type: DT_FLOAT } } }"#;
    fs::write(&path, graph).unwrap();
    let lowerings = [
        Lowering::new("AddOne", |node| Ok(node.operand(0)? + 1)),
        Lowering::new("Relu", |node| Ok(node.operand(0)?.max(0.5))),
    ];
    let compiler = Compiler::new().with_dialect(Dialect::new("tf", None, lowerings));
    let model = Options::new().compiler(compiler).load(&path).unwrap();
    assert_eq!(run_on_pair(&model, model.outputs()[0].name()), [3.0, 0.5]);
}

/// A pass that notes the level and the first argument's type of each function, and if it has a
/// power.
fn observer(name: &'static str, log: &Arc<Mutex<Vec<String>>>) -> Pass {
    let log = log.clone();
    Pass::on_functions(name, "Notes what it sees", move |func, _| {
        let first = func.ty(func.args(func.body())[0]).without_symbols();
        let has = |name| func.walk(func.body()).iter().any(|&id| func.op(id).name() == name);
        assert!(!has("core.pow"), "expand-powers has run before");
        log.lock().unwrap().push(format!("{} {first} {}", func.level(), has("core.select")));
        Ok(())
    })
}

#[test]
fn passes_run_in_every_compilation() {
    let log = Arc::default();
    let compiler = tenon_extension::compiler()
        .with_pass(ExtensionPoint::Core, observer("late", &log))
        .with_pass(ExtensionPoint::Source, observer("early", &log));
    let options = Options::new().compiler(compiler).specialize(Specialize::Eager);
    let model = options.load_bytes(CUBE_OF_SUM).unwrap();
    let seen = || std::mem::take(&mut *log.lock().unwrap());
    assert_eq!(seen(), ["source tensor<?x2xf32> false", "core tensor<?x2xf32> false"]);

    let x = Tensor::from_slice(&[1, 2], &[1.0f32, 2.0]).unwrap();
    let outputs = model.run([("x", x), ("axes", Tensor::from_slice(&[1], &[1i64]).unwrap())]);
    assert_eq!(outputs.unwrap().tensor("y").unwrap().as_slice::<f32>().unwrap(), [27.0]);
    let specialization = ["source tensor<1x2xf32> false", "core tensor<1x2xf32> false"];
    let dispatch = ["source tensor<1x2xf32> false", "core tensor<1x2xf32> true"];
    assert_eq!(seen(), [specialization, dispatch].concat());
}

#[test]
fn a_pass_that_fails_or_breaks_the_ir_refuses_the_model() {
    let refusal = |edit: fn(&mut Func) -> Result<(), Diagnostic>| {
        let pass = Pass::on_functions("mine", "Goes wrong", move |func, _| edit(func));
        let compiler = tenon_extension::compiler()
            .with_pass(ExtensionPoint::Core, pass.at(Level::Core..=Level::Core));
        let error = Options::new().compiler(compiler).load_bytes(CUBE_OF_SUM).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Model);
        error.to_string()
    };
    assert!(
        refusal(|func| Err(Diagnostic::new(func.own_loc(), "not today"))).contains("not today")
    );
    let broken = refusal(|func| {
        func.set_op(func.last_op(func.body()).unwrap(), Op::Yield);
        Ok(())
    });
    assert!(broken.contains("pass 'mine' left invalid IR"), "{broken}");
}

#[test]
fn the_tool_has_the_operator_and_the_pass() {
    let tools = |name: &str| {
        (name == "extended-opt").then(|| Command::new(env!("CARGO_BIN_EXE_extended-opt")))
    };
    let test = Path::new(HERE).join("tests/cube.mlir");
    tenon_lit_tests::run_file(&test, &tools).unwrap_or_else(|failure| panic!("{failure}"));
}

#[test]
fn the_listings_of_the_manual_are_excerpts_of_the_examples() {
    let read =
        |path: &str| fs::read_to_string(Path::new(HERE).join(path)).unwrap().replace('\r', "");
    let examples = ["src/lib.rs", "src/main.rs", "../custom-pass/src/main.rs"].map(read);
    let embedding = read("../../docs/embedding.md");
    let (_, extending) = embedding.split_once("\n## Extending").unwrap();
    for page in [&*read("../../docs/writing-a-pass.md"), extending] {
        let listings: Vec<_> = page.split("```rust\n").skip(1).collect();
        assert!(!listings.is_empty());
        for rest in listings {
            let (listing, _) = rest.split_once("```").unwrap();
            assert!(examples.iter().any(|example| example.contains(listing)), "{listing}");
        }
    }
}
