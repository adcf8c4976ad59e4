//! The `tenon` executable, as a user calls it.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

/// A folder to work in, which holds the test models.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        for model in
            fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../embed/testdata"))
                .unwrap()
        {
            let model = model.unwrap();
            fs::copy(model.path(), folder.0.path().join(model.file_name())).unwrap();
        }
        folder
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    fn write_npz(&self, name: &str, arrays: &[(&str, Vec<u8>)]) {
        let mut archive = zip::ZipWriter::new(File::create(self.0.path().join(name)).unwrap());
        for (name, npy) in arrays {
            let options = zip::write::SimpleFileOptions::default()
                .compression_method(zip::CompressionMethod::Deflated);
            archive.start_file(format!("{name}.npy"), options).unwrap();
            archive.write_all(npy).unwrap();
        }
        archive.finish().unwrap();
    }

    fn array_names(&self, archive: &str) -> Vec<String> {
        let mut archive =
            zip::ZipArchive::new(File::open(self.0.path().join(archive)).unwrap()).unwrap();
        (0..archive.len())
            .map(|index| archive.by_index(index).unwrap().name().unwrap().replace(".npy", ""))
            .collect()
    }

    /// Standard output and then standard error of a command that exits with `status`.
    #[track_caller]
    fn run(&self, status: i32, arguments: &str) -> String {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tenon"));
        let output = command.args(arguments.split(' ')).current_dir(&self.0).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(status), "{arguments}: {text}");
        text
    }

    #[track_caller]
    fn says(&self, status: i32, arguments: &str, expected: &str) {
        let text = self.run(status, arguments);
        assert!(text.contains(expected), "{arguments}: {text:?} lacks {expected:?}");
    }
}

fn npy(dtype: &str, order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let fortran = if order == "F" { "True" } else { "False" };
    npy_of(
        &format!("{{'descr': '{dtype}', 'fortran_order': {fortran}, 'shape': ({shape}), }}\n"),
        data,
    )
}

fn npy_of(header: &str, data: &[u8]) -> Vec<u8> {
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data]
        .concat()
}

fn length(count: i64) -> Vec<u8> {
    npy("<i8", "C", "", &count.to_le_bytes())
}

fn one_float(value: f32) -> Vec<u8> {
    npy("<f4", "C", "1,", &value.to_le_bytes())
}

/// Returns a list and an optional as they are, under the names that they came by.
const SAME: &str = r#"
    func.func @main(%l: !core.list<tensor<?xf32>>, %o: !core.optional<tensor<?xf32>>)
        -> (!core.list<tensor<?xf32>>, !core.optional<tensor<?xf32>>)
        attributes {inputs = ["l", "o"], outputs = ["l", "o"]} {
      return %l, %o : !core.list<tensor<?xf32>>, !core.optional<tensor<?xf32>>
    }"#;

#[test]
#[cfg(unix)]
fn compile_fills_a_cache_and_fails_if_it_cannot() {
    let folder = Folder::new();
    let entries = || fs::read_dir(folder.0.path().join("cache")).unwrap().count();
    let plain = folder.run(0, "run dice.mlir --input x=[0]");
    folder.run(0, "compile dice.mlir --cache cache");
    let filled = entries();
    assert_eq!(folder.run(0, "run dice.mlir --input x=[0] --cache cache"), plain);
    assert_eq!(entries(), filled);

    assert!(
        folder.run(1, "compile dice.mlir --cache dice.mlir/cache").contains("cannot be written")
    );
    let limited = Command::new(env!("CARGO_BIN_EXE_tenon"))
        .args(["compile", "dice.mlir", "--cache", "small"])
        .env("TENON_CACHE_LIMIT", "100B")
        .current_dir(&folder.0)
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&limited.stderr).contains("more than the limit of 100 B"));
}

#[test]
fn literals_take_the_declared_type_and_lose_nothing() {
    let folder = Folder::new();
    let printed = folder.run(0, "run lookup.mlir --input ids=[2,0] --input scale=0.1");
    assert_eq!(printed, "rows: float32[2, 2] =\n[[0.4, 0.5],\n [0.0, 0.1]]\n");
    folder.says(1, "run lookup.mlir --input ids=[1.5]", "input \"ids\": 1.5 is no int64");
    folder.says(1, "run sum.mlir --input x=[[1],[2,3]] --input axes=[0]", "rows differ");
    folder.says(1, "run sum.mlir --input x=4294967296 --input axes=[]", "out of range for int32");
    folder.says(1, "run lookup.mlir --input ids=[0] --input idz=1", "no input \"idz\"");
    folder.says(2, "run lookup.mlir --input ids", "NAME=");
}

#[test]
fn long_outputs_are_abridged() {
    let text =
        Folder::new().run(0, &format!("run lookup.mlir --input ids=[{}0]", "1,".repeat(600)));
    assert!(
        text.ends_with(" [4.0, 6.0],\n ...,\n [4.0, 6.0],\n [4.0, 6.0],\n [0.0, 2.0]]\n")
            && text.len() < 200,
        "{text}"
    );
}

#[test]
fn arrays_are_read_in_any_layout() {
    let folder = Folder::new();
    let columns = npy(">i2", "F", "2, 3", &[0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 1, 0]);
    folder.write("x.npy", &columns);
    folder.write_npz("in.npz", &[("x", columns)]);
    let expected = "y: int16[2, 3] =\n[[1, 2, 3],\n [4, 5, 256]]\n";
    assert_eq!(folder.run(0, "run identity.mlir --fetch y --input x=x.npy"), expected);
    assert_eq!(folder.run(0, "run identity.mlir --fetch y --inputs in.npz"), expected);
}

#[test]
fn headers_are_read_however_numpy_lets_them_be_spelled() {
    let folder = Folder::new();
    let floats = [1f32, 2.0].map(f32::to_le_bytes).concat();
    let table = [
        (npy("<f4", "C", "2L,", &floats), "float32[2] = [1.0, 2.0]"),
        (npy("f4", "C", "2,", &floats), "float32[2] = [1.0, 2.0]"),
        (npy("=f4", "C", "2,", &floats), "float32[2] = [1.0, 2.0]"),
        (npy("float32", "C", "2,", &floats), "float32[2] = [1.0, 2.0]"),
        (npy(">h", "C", "", &[1, 2]), "int16[] = 258"),
        (npy("b", "C", "", &[255]), "int8[] = -1"),
        (npy("?", "C", "2,", &[0, 7]), "bool[2] = [false, true]"),
        (
            npy_of("{ \"shape\":(2 ,),\n'fortran_order':True,u'descr':u'f'} # saved\n", &floats),
            "float32[2] = [1.0, 2.0]",
        ),
    ];
    for (bytes, expected) in table {
        folder.write("x.npy", bytes);
        assert_eq!(
            folder.run(0, "run identity.mlir --fetch y --input x=x.npy"),
            format!("y: {expected}\n")
        );
    }
}

#[test]
fn lists_and_optionals_come_back_from_an_archive_as_they_were() {
    let folder = Folder::new();
    folder.write("same.mlir", SAME);
    let table: [(_, &[_], _); 4] = [
        (
            "l=[[1]] --input o=[2]",
            &["l/0", "o"],
            "l/0: float32[1] = [1.0]\no: float32[1] = [2.0]\n",
        ),
        (
            "l=[] --input o=null",
            &["l/length", "l/element_type", "o/absent"],
            "l: empty\no: empty\n",
        ),
        (
            "l=[null,[1],null]",
            &["l/1", "l/length", "o/absent"],
            "l: a list of 3, with 2 unwritten\nl/1: float32[1] = [1.0]\no: empty\n",
        ),
        (
            "l=[null]",
            &["l/length", "l/element_type", "o/absent"],
            "l: a list of 1, with 1 unwritten\no: empty\n",
        ),
    ];
    for (inputs, names, printed) in table {
        folder.run(0, &format!("run same.mlir --input {inputs} --output out.npz"));
        assert_eq!(folder.array_names("out.npz"), names);
        assert_eq!(folder.run(0, "run same.mlir --inputs out.npz"), printed);
    }
}

#[test]
fn a_list_keeps_its_declared_shape_even_where_a_model_takes_any_value() {
    let folder = Folder::new();
    let shape = |extent: i64| npy("<i8", "C", "1,", &extent.to_le_bytes());
    folder.write_npz(
        "in.npz",
        &[("x/1", one_float(1.0)), ("x/length", length(2)), ("x/item_shape", shape(1))],
    );
    folder.run(0, "run identity.mlir --fetch y --inputs in.npz --output out.npz");
    assert_eq!(folder.array_names("out.npz"), ["y/1", "y/length", "y/item_shape"]);
    folder.write_npz("in.npz", &[("x/0", one_float(1.0)), ("x/item_shape", shape(2))]);
    folder.says(1, "run identity.mlir --inputs in.npz", "float32[1] does not fit");
}

#[test]
fn the_arrays_of_an_archive_are_bounded_together() {
    let folder = Folder::new();
    folder.write("same.mlir", SAME);
    folder.write_npz(
        "in.npz",
        &[("o", one_float(1.0)), ("l/0", npy("|u1", "C", "17179869183,", &[]))],
    );
    folder.says(1, "run same.mlir --inputs in.npz", "with 4 read before, pass the limit");
    folder.write_npz("in.npz", &[("l/length", length(1 << 56))]);
    folder.says(1, "run same.mlir --inputs in.npz", "pass the limit");
    folder.write_npz("in.npz", &[("l/length", length(-1))]);
    folder.says(1, "run same.mlir --inputs in.npz", "not negative");
    folder.write_npz("in.npz", &[("l/length", length(1)), ("l/1", one_float(1.0))]);
    folder.says(1, "run same.mlir --inputs in.npz", "no input \"l/1\"");
}

#[cfg(target_os = "linux")]
#[test]
fn an_array_that_the_system_has_no_memory_for_is_an_error() {
    let folder = Folder::new();
    folder.write("x.npy", npy("|u1", "C", "600000000,", &[]));
    let script = r#"ulimit -v 500000 && exec "$0" run identity.mlir --threads 1 --input x=x.npy"#;
    let mut shell = Command::new("sh");
    let output = shell
        .args(["-c", script, env!("CARGO_BIN_EXE_tenon")])
        .current_dir(&folder.0)
        .output()
        .unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && message.contains("600000000 bytes"), "{message}");
}

#[test]
fn no_bit_of_an_input_is_lost() {
    let folder = Folder::new();
    let types = "tensor<f8E5M2>, tensor<f64>";
    let signature = format!("(%a: tensor<f8E5M2>, %b: tensor<f64>) -> ({types})");
    folder.write("m.mlir", format!("func.func @main{signature} {{ return %a, %b : {types} }}"));
    folder.write("a.npy", npy("<f1", "C", "", &[0x3e]));
    let printed = folder.run(0, "run m.mlir --input input0=a.npy --input input1=938371.9283719237");
    assert_eq!(printed, "output0: float8_e5m2[] = 1.5\noutput1: float64[] = 938371.9283719237\n");
}

#[test]
fn broken_arrays_are_refused() {
    let folder = Folder::new();
    let table = [
        (npy("<f4", "C", "3,", &[0; 8]), "truncated"),
        (npy("<f4", "C", "1000000000, 100000000", &[]), "pass the limit of"),
        (npy("<c8", "C", "", &[0; 8]), "only an input that is declared complex"),
        (npy("<M8", "C", "", &[0; 8]), "dtype <M8"),
        (npy("|O", "C", "", &[]), "dtype |O"),
        (b"1,2,3\n".to_vec(), "not a .npy"),
        (npy("<f4", "C", &"[".repeat(100), &[]), "unexpected [ at byte"),
        (npy("<f4", "C", "-1,", &[]), "unexpected - at byte"),
        (npy("<f4", "C", &"1,".repeat(1000), &[0; 4]), "rank 1000"),
        (
            npy_of("{'descr': [('a', '<f4')], 'fortran_order': False, 'shape': ()}", &[0; 4]),
            "structured",
        ),
        (npy_of("{'descr': '<f4', 'shape': ()}", &[0; 4]), "no 'fortran_order'"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff".to_vec(), "limit of 10000"),
    ];
    for (bytes, cause) in table {
        folder.write("x.npy", bytes);
        folder.says(1, "run identity.mlir --input x=x.npy", cause);
    }
    folder.says(1, "run identity.mlir --inputs x.npy", "not an .npz");
}

#[test]
fn odd_names_lists_and_bfloat16_come_back_from_an_archive() {
    let folder = Folder::new();
    let model = |output: &str| {
        let types = "tensor<bf16>, !core.list<tensor<?xi8>>";
        format!(
            r#"func.func @main(%x: tensor<bf16>, %l: !core.list<tensor<?xi8>>) -> ({types})
                 attributes {{inputs = ["../é:0", "l"], outputs = ["{output}", "l"]}} {{ return %x, %l : {types} }}"#
        )
    };
    folder.write("same.mlir", model("../é:0"));
    folder.run(0, "run same.mlir --input ../é:0=1.5 --input l=[[1],[2,3]] --output out.npz");
    let printed = folder.run(0, "run same.mlir --inputs out.npz");
    assert_eq!(printed, "../é:0: bfloat16[] = 1.5\nl/0: int8[1] = [1]\nl/1: int8[2] = [2, 3]\n");

    // The second output fails once the first has been written.
    let before = fs::read(folder.0.path().join("out.npz")).unwrap();
    folder.write("clash.mlir", model("l/1"));
    let entries = fs::read_dir(&folder.0).unwrap().count();
    folder.says(1, "run clash.mlir --inputs out.npz --output out.npz", "cannot write out.npz");
    assert_eq!(fs::read(folder.0.path().join("out.npz")).unwrap(), before);
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), entries);
}

const NEGATION: &str = r#"
    node { name: "é\"x\"" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }  # the input
    node { name: "l'été \"y\" \\" op: "Neg" input: "é\"x\"" attr { key: "T" value { type: DT_FLOAT } } }"#;

#[test]
fn odd_names_and_paths_survive_every_command() {
    let folder = Folder::new();
    folder.write(
        "l'été/é.pbtxt",
        NEGATION.replace("} } }  #", r#"} } attr { key: "shape" value { shape { dim {} } } } } #"#),
    );
    folder.write("l'été/é.mlir", folder.run(0, "import l'été/é.pbtxt"));
    folder.run(0, "export l'été/é.pbtxt --to onnx --output l'été/é.onnx");
    for model in ["l'été/é.pbtxt", "l'été/é.mlir", "l'été/é.onnx"] {
        folder.says(0, &format!("inspect {model}"), r#"l'été "y" \: float32"#);
        folder.says(0, &format!("explain {model} --dot"), r#"label="\"l'été \\\"y\\\" \\\\\"""#);
        folder.run(0, &format!("run {model} --input é\"x\"=[] --output l'été/é.npz"));
        let archive =
            zip::ZipArchive::new(File::open(folder.0.path().join("l'été/é.npz")).unwrap()).unwrap();
        assert!(archive.index_for_name(r#"l'été "y" \.npy"#).is_some(), "{model}");
    }
}

#[test]
fn text_is_read_as_windows_editors_save_it() {
    let folder = Folder::new();
    folder.write("clean.pbtxt", NEGATION);
    let expected = folder.run(0, "run clean.pbtxt --input é\"x\"=2");
    for (name, text) in [("A.PBTXT", NEGATION), ("A.MLIR", &folder.run(0, "import clean.pbtxt"))] {
        let saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        folder.write(name, &saved);
        assert_eq!(folder.run(0, &format!("run {name} --input é\"x\"=2")), expected);
        for name in [name, "a.txt"] {
            folder.write(name, Vec::from_iter(saved.encode_utf16().flat_map(u16::to_le_bytes)));
            folder.says(1, &format!("run {name}"), "saved as UTF-16");
        }
    }
}

#[test]
fn limits_stop_a_run() {
    let folder = Folder::new();
    folder.says(1, "run endless.mlir --input go=true --timeout 10ms", "deadline");
    let grow = "run append.mlir --input items=[] --input x=[1] --input length=1000000000000";
    folder.says(1, &format!("{grow} --memory-limit 1MiB"), "limit of 1048576 bytes");
    folder.says(2, "run endless.mlir --timeout soon", "--timeout");
    folder.says(2, "run endless.mlir --threads 0", "--threads");
}

#[test]
fn models_past_a_limit_are_refused() {
    let function = |name: &str, body: &str| {
        format!(
            "func.func {name}(%x: tensor<f32>) -> tensor<f32> {{\n{body}\nreturn %y : tensor<f32>\n}}\n"
        )
    };
    let call = |result: &str, callee: usize, argument: &str| {
        format!("%{result} = func.call @f{callee}(%{argument}) : (tensor<f32>) -> tensor<f32>\n")
    };
    let level = |number: usize, body: String| function(&format!("private @f{number}"), &body);
    let main = function("@main", &call("y", 0, "x"));
    let last = level(60, "%y = core.neg %x : tensor<f32>".into());
    let doubling: String =
        (0..60).map(|n| level(n, call("t", n + 1, "x") + &call("y", n + 1, "t"))).collect();
    let nested = format!("%c = core.eq %x, %x : tensor<i1>\n{}", "core.if %c {\n".repeat(10_000));
    let huge = "%n = core.constant {value = dense<2147483648> : tensor<i64>} : tensor<i64>
        %all = core.broadcast %x, %n, %n : tensor<?x?xf32>
        %y = core.reduce %all {axes = [0, 1], combine = \"add\"} : tensor<f32>";
    let folder = Folder::new();
    for (model, cause) in [
        (function("@main", &nested), "nest more than 128 deep"),
        (
            format!("{main}{}{}", level(0, call("y", 1, "x")), level(1, call("y", 0, "x"))),
            "calls itself",
        ),
        (format!("{main}{doubling}{last}"), "limit of 2000000 ops"),
        (function("@main", huge), "too large"),
    ] {
        folder.write("model.mlir", model);
        folder.says(1, "run model.mlir", cause);
    }
}

#[test]
fn inspect_lists_every_unsupported_op_and_run_names_the_first() {
    let folder = Folder::new();
    let node = |name: &str, op: &str| {
        format!("%{name} = \"onnx.{op}\"(%x) : (tensor<2xf32>) -> tensor<2xf32> loc(\"{name}\")\n")
    };
    let nodes =
        [node("a", "Fancy"), node("b", "Fancy"), node("c", "Relu"), node("d", "Novel")].concat();
    folder.write(
        "m.mlir",
        format!("func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {{\n{nodes}return %d : tensor<2xf32> }}"),
    );
    let text = folder.run(0, "inspect m.mlir");
    for expected in ["input0: float32[2]", "onnx.Fancy is not supported (and 1 more)", "onnx.Novel"]
    {
        assert!(text.contains(expected) && !text.contains("Relu"), "{text}");
    }
    folder.says(1, "run m.mlir", "node \"a\"");
}

#[test]
fn what_import_prints_is_a_fixed_point_that_runs() {
    let folder = Folder::new();
    folder.write("once.mlir", folder.run(0, "import lookup.mlir"));
    assert_eq!(folder.run(0, "import once.mlir"), folder.run(0, "import lookup.mlir"));
    folder.says(1, "run once.mlir --input ids=[3]", "node \"pick\"");
}

#[test]
fn bench_ends_in_json_and_saves_what_it_timed() {
    let folder = Folder::new();
    let text =
        folder.run(0, "bench lookup.mlir --input ids=[1] --profile --json --output 0.out.npz");
    let figures: serde_json::Value = serde_json::from_str(text.lines().last().unwrap()).unwrap();
    assert!(
        figures["first_result_s"].is_f64()
            && figures["median_s"].is_f64()
            && text.contains("legalize"),
        "{text}"
    );
    folder.write("case.json", r#"{"model": "lookup.mlir"}"#);
    folder.write_npz("0.in.npz", &[("ids", npy("<i8", "C", "1,", &1i64.to_le_bytes()))]);
    folder.says(0, "check .", "1 passed, 0 failed");
}

#[test]
fn a_profile_counts_the_calls_inside_a_loop_by_node() {
    let folder = Folder::new();
    folder.write(
        "recipe.mlir",
        include_str!("../../../examples/recipe.mlir").replace("\"share\"", r#""a\"\0A\1Bb""#),
    );
    let text = folder
        .run(0, "bench recipe.mlir --input steps=[2,0,2,2] --input x=[1,2,3] --profile --json");
    assert!(text.contains(r#""a\"\n\u{1b}b" (tf.RealDiv)"#) && !text.contains('\x1b'), "{text}");
    let figures: serde_json::Value = serde_json::from_str(text.lines().last().unwrap()).unwrap();
    let steps = figures["steps"].as_array().unwrap();
    // A loop also lists the nodes of its scalar code, so a step goes by its first.
    let with_op = |op: &str| steps.iter().find(|step| step["nodes"][0]["op"] == op);
    let division = with_op("tf.RealDiv").unwrap();
    assert!(
        division["nodes"].as_array().unwrap().iter().any(|node| node["name"] == "a\"\n\x1bb"),
        "{division}"
    );
    assert_eq!(
        [0, 1].map(|depth| division["within"][depth]["name"].as_str()),
        [Some("switch"), Some("loop")]
    );
    let calls = ["tf.While", "tf.Case", "tf.RealDiv", "tf.Mul"]
        .map(|op| with_op(op).and_then(|it| it["calls"].as_f64()));
    assert_eq!(calls, [Some(1.0), Some(4.0), Some(3.0), None]);
}

#[test]
#[cfg(not(feature = "mlir"))]
fn without_mlir_the_command_says_how_to_get_it() {
    let folder = Folder::new();
    folder.says(1, "run lookup.mlir --input ids=[1] --backend mlir", "--features mlir");
    folder.says(1, "export lookup.mlir --to mlir --output out.mlir", "--features mlir");
}

#[test]
fn check_judges_results_and_refusals() {
    let folder = Folder::new();
    folder.says(1, "check .", "no case");
    let ids = |id: i64| [("ids", npy("<i8", "C", "1,", &id.to_le_bytes()))];
    let rows = |shape, last: f32| {
        [("rows", npy("<f4", "C", shape, [4.0, last].map(f32::to_le_bytes).as_flattened()))]
    };
    folder.write(
        "case.json",
        "\u{feff}{\"model\": \"lookup.mlir\", \"rtol\": 0.01, \"error\": [\"OUT OF RANGE\"]}\r\n",
    );
    folder.write_npz("0.in.npz", &ids(3));
    folder.write_npz("1.in.npz", &ids(1));
    folder.says(1, "check .", "run 1: it was not refused");
    folder.write_npz("1.out.npz", &rows("1, 2", 6.1));
    folder.says(1, "check .", "differs in 1 of 2 elements");
    folder.write_npz("1.out.npz", &rows("2,", 6.0));
    folder.says(1, "check .", "is float32[1, 2], not float32[2]");
    folder.write_npz("1.out.npz", &rows("1, 2", 6.05));
    folder.says(0, "check . --backend interp", "1 passed, 0 failed");
    folder.write_npz("0.in.npz", &[]);
    folder.says(1, "check .", "run 0: the refusal holds none");
}

#[test]
fn check_accounts_for_every_output() {
    let folder = Folder::new();
    folder.write("same.mlir", SAME);
    folder.write("case.json", r#"{"model": "same.mlir"}"#);
    let item = || ("l/0", one_float(1.0));
    let present = || ("o", one_float(2.0));
    let absent = ("o/absent", npy("|b1", "C", "", &[1]));
    folder.write_npz("0.in.npz", &[item(), present()]);
    let table: [(&[_], _); 7] = [
        (&[], "holds no array"),
        (&[item()], "output \"o\" is not among those expected"),
        (&[present()], "output \"l\" is not among those expected"),
        (&[item(), present(), ("p", one_float(3.0))], "output \"p\" is missing"),
        (&[("l/length", length(0)), present()], "has 1 items, not 0"),
        (&[("l/length", length(1)), present()], "item 0 is written"),
        (&[item(), absent], "is float32[1], not absent"),
    ];
    for (expected, fault) in table {
        folder.write_npz("0.out.npz", expected);
        folder.says(1, "check .", fault);
    }
    folder.write_npz("0.out.npz", &[item(), present()]);
    folder.says(0, "check .", "1 passed");

    folder.write_npz("1.out.npz", &[item()]);
    folder.says(1, "check .", "there is no 1.in.npz");
    folder.write_npz("1.in.npz", &[item()]);
    folder.says(0, "check .", "1 passed");
}

#[test]
fn check_reads_onnx_test_data() {
    let field = |number: u8, bytes: &[u8]| [&[number << 3 | 2, bytes.len() as u8], bytes].concat();
    let int8 = field(2, &field(1, &[0x08, 3]));
    let port = |number, name| field(number, &[field(1, name), int8.clone()].concat());
    let node = field(1, &[field(1, b"x"), field(2, b"y"), field(4, b"Neg")].concat());
    let graph = field(7, &[node, port(11, b"x"), port(12, b"y")].concat());
    let scalar = |value: i8| [vec![0x10, 3], field(9, &[value as u8])].concat();

    let folder = Folder::new();
    folder.write("neg/model.onnx", [vec![0x08, 8], graph, field(8, &[0x10, 17])].concat());
    folder.write("neg/test_data_set_0/input_0.pb", scalar(5));
    folder.write("neg/test_data_set_0/output_0.pb", scalar(-5));
    folder.says(0, "check .", "1 passed");
    folder.write("neg/test_data_set_0/output_0.pb", scalar(5));
    folder.says(1, "check .", "element 0 is -5, not 5");
}

#[test]
fn strings_come_from_json_and_from_either_kind_of_array() {
    let folder = Folder::new();
    let greeted = r#"greetings: string[2] = ["hello, é", "hello, "]"#;
    folder.says(0, r#"run greet.mlir --input names=["é",""]"#, greeted);
    folder.says(1, "run greet.mlir --input names=[1]", "1 is no string");
    for (dtype, data) in [
        ("|S2", &b"\xc3\xa9\0\0"[..]),
        ("<U1", b"\xe9\0\0\0\0\0\0\0"),
        (">U1", b"\0\0\0\xe9\0\0\0\0"),
    ] {
        folder.write("names.npy", npy(dtype, "C", "2,", data));
        folder.says(0, "run greet.mlir --input names=names.npy", greeted);
    }
    folder.write("names.npy", npy("<U1", "C", "1,", b"\0\xd8\0\0"));
    folder.says(1, "run greet.mlir --input names=names.npy", "0xd800, which is no Unicode scalar");
    folder.write("names.npy", npy("|S0", "C", "1000000000000,", b""));
    folder.says(1, "run greet.mlir --input names=names.npy", "pass the limit");
    folder.write("names.npy", npy("|S2", "F", "2, 2", b"a\0\xff\0b\nd\0"));
    folder.says(
        0,
        "run identity.mlir --input x=names.npy",
        "[[\"a\", \"b\\n\"],\n [\"\\xff\", \"d\"]]",
    );
    folder.says(
        1,
        r#"run greet.mlir --input names=["\u0000"] --output out.npz"#,
        "ends with a zero byte",
    );
}

/// `w * x + b`, with the names that JAX gives a tree of parameters.
const AFFINE: &str = r#"
func.func @main(%b: tensor<2xf32>, %w: tensor<2xf32>, %x: tensor<2xf32>) -> tensor<2xf32>
    attributes {inputs = ["params['dense']['b']", "params['dense']['w']", "x"], outputs = ["y"]} {
  %scaled = core.mul %w, %x : tensor<2xf32>
  %y = core.add %scaled, %b : tensor<2xf32>
  return %y : tensor<2xf32>
}"#;

#[test]
fn parameters_are_bound_by_name_from_either_kind_of_file() {
    let folder = Folder::new();
    folder.write("affine.mlir", AFFINE);
    let floats = |values: [f32; 2]| values.map(f32::to_le_bytes).concat();
    let array = |values| npy("<f4", "C", "2,", &floats(values));
    let run = |file: &str| format!("run affine.mlir --parameters {file} --input x=[1,10]");

    let exact = ("params['dense']['b']", array([0.5, 1.0]));
    let unused = ("head/w", npy("|O", "C", "", &[]));
    folder.write_npz("p.npz", &[exact.clone(), ("dense/w", array([2.0, 3.0])), unused]);
    folder.says(0, &run("p.npz"), "[2.5, 31.0]");
    let text = folder.run(0, "import affine.mlir --parameters p.npz");
    assert!(text.contains(r#"inputs = ["x"]"#) && text.contains("dense<[2.0, 3.0]>"), "{text}");

    let header = r#"{"params.dense.w":{"dtype":"F32","shape":[2],"data_offsets":[0,8]},
        "dense.b":{"dtype":"F32","shape":[2],"data_offsets":[8,16]}}"#;
    let length = (header.len() as u64).to_le_bytes();
    let file = [&length[..], header.as_bytes(), &floats([4.0, 5.0]), &floats([0.0, -1.0])].concat();
    folder.write("p.safetensors", &file);
    folder.says(0, &run("p.safetensors"), "[4.0, 49.0]");
    folder.write("cut.safetensors", &file[..file.len() - 1]);
    folder.says(1, &run("cut.safetensors"), "nor a sound safetensors file");

    folder.write_npz("part.npz", std::slice::from_ref(&exact));
    folder.says(1, &run("part.npz"), r#"input "params['dense']['w']" is missing"#);
    folder.write_npz("twice.npz", &[exact, ("dense.b", array([0.0; 2]))]);
    folder.says(1, &run("twice.npz"), "is a second array for input");
    folder.write_npz("double.npz", &[("dense/w", npy("<f8", "C", "2,", &[0; 16]))]);
    folder.says(1, &run("double.npz"), "expected float32[2], but got float64[2]");
    folder.write_npz("other.npz", &[("arr_0", array([0.0; 2]))]);
    folder.says(1, &run("other.npz"), "no array has the name of an input");
}

#[test]
fn complex_tensors_are_read_and_shown() {
    let folder = Folder::new();
    folder.write(
        "square.mlir",
        r#"func.func @main(%z: tensor<?xcomplex<f32>>) -> tensor<?xcomplex<f32>> {
             %y = core.mul %z, %z : tensor<?xcomplex<f32>>
             return %y : tensor<?xcomplex<f32>>
           }"#,
    );
    folder.write("z.npy", npy(">c8", "C", "1,", &[1.0_f32, -2.0].map(f32::to_be_bytes).concat()));
    folder.says(0, "run square.mlir --input input0=z.npy", "complex64[1] = [-3.0-4.0j]");
    folder.write("pairs.npy", npy("<f4", "C", "1, 2", &[0; 8]));
    folder.says(1, "run square.mlir --input input0=pairs.npy", "expected complex64[?]");
}
