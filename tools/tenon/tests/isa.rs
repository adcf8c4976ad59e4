//! `TENON_ISA`, which is read once in a process, so that each case starts one of its own.

use std::fs;
use std::process::{Command, Output};

use tempfile::TempDir;
use tenon_runtime::target::Isa;

/// Each of these ops has an instruction above SSE2 that Cranelift would choose if it were let.
const MODEL: &str = r#"
func.func @main(%x: tensor<?xf32>) -> tensor<?xi8> attributes {inputs = ["x"]} {
  %floor = core.floor %x : tensor<?xf32>
  %product = core.mul %floor, %x : tensor<?xf32>
  %sum = core.add %product, %x : tensor<?xf32>
  %is_less = core.lt %sum, %x : tensor<?xi1>
  %chosen = core.select %is_less, %floor, %sum : tensor<?xf32>
  %whole = core.cast %chosen {to = i32} : tensor<?xi32>
  %square = core.mul %whole, %whole : tensor<?xi32>
  %narrow = core.cast %square {to = i8} : tensor<?xi8>
  return %narrow : tensor<?xi8>
}
"#;

/// Runs a subcommand on the model. An empty `cap` is none.
fn tenon(cap: &str, subcommand: &str, flags: &[&str]) -> Output {
    let folder = TempDir::new().unwrap();
    let model = folder.path().join("model.mlir");
    fs::write(&model, MODEL).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_tenon"));
    command.env("TENON_ISA", cap).arg(subcommand).arg(model).args(flags).output().unwrap()
}

#[track_caller]
fn stdout(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// What `bench` says that generated code and the library kernels used.
fn used_under(cap: &str) -> Isa {
    let text = stdout(tenon(cap, "bench", &["--input", "x=[1.5]", "--json"]));
    let figures: serde_json::Value = serde_json::from_str(&text).unwrap();
    *Isa::ALL.iter().find(|isa| figures["isa"] == isa.name()).unwrap()
}

#[test]
fn bench_reports_the_lower_of_the_cap_and_what_the_machine_has() {
    let uncapped = used_under("");
    for &cap in Isa::NATIVE {
        assert_eq!(used_under(cap.name()), uncapped.min(cap));
    }
}

#[test]
fn a_value_that_names_no_instructions_of_this_architecture_refuses_the_model() {
    let foreign = Isa::ALL.iter().find(|isa| !Isa::NATIVE.contains(isa)).unwrap();
    for cap in ["avx3", foreign.name()] {
        let output = tenon(cap, "run", &["--input", "x=[1.5]", "--backend", "interp"]);
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success());
        assert!(message.contains(&format!("TENON_ISA is \"{cap}\", but on ")), "{message}");
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn generated_code_has_nothing_above_sse2_under_that_cap() {
    /// How the mnemonics begin: `v` is that of every VEX and EVEX instruction on vectors.
    const LATER: &[&str] = &[
        "v", "round", "pshufb", "palignr", "pblend", "blendv", "pmulld", "pmovsx", "pmovzx",
        "pinsrd", "pinsrb", "pextrd", "pextrb", "insertps", "shlx", "shrx", "sarx", "andnq",
    ];
    let later_instructions = |cap| {
        let listing = stdout(tenon(cap, "explain", &["--code", "assembly"]));
        assert!(listing.contains("mulps"), "{listing}");
        let lines = listing.lines().map(str::trim_start);
        let later = lines.filter(|line| LATER.iter().any(|start| line.starts_with(start)));
        later.map(str::to_owned).collect::<Vec<_>>()
    };
    assert_eq!(later_instructions("sse2"), [""; 0]);
    if std::arch::is_x86_feature_detected!("avx") {
        assert_ne!(later_instructions(""), [""; 0]);
    }
}
