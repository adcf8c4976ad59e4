//! The `tenon` command. It exits with 0 on success, 1 for a refused model or input, and 2 for wrong
//! usage.
//!
//! As a library it is internal to Tenon.

mod bench;
mod check;
mod compare;
mod compile;
mod explain;
mod export;
mod flags;
mod import;
mod inputs;
mod inspect;
mod literal;
mod mlir;
mod print;
mod run;
mod timing;

use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use flags::ModelFlags;

/// Compiles ONNX, TensorFlow and JAX models to native code, and runs them.
#[derive(Parser)]
#[command(name = "tenon", version)]
enum Command {
    /// Runs a model once, and prints or saves its outputs.
    Run(run::Run),
    /// Times a model: from its file to its first result, and a steady run.
    Bench(bench::Bench),
    /// Compiles a model into a compilation cache, so that later loads take it from there.
    Compile(compile::Compile),
    /// Runs the test cases below some folders, and compares their results.
    Check(check::Check),
    /// Holds an ONNX model's results, times and memory against the installed ONNX Runtime's.
    Compare(compare::Compare),
    /// Shows a model's inputs, outputs and signatures, and every op that Tenon lacks.
    Inspect(ModelFlags),
    /// Prints a model as IR text, with the file's ops one to one.
    Import(import::Import),
    /// Shows a model's kernels, what fused, what did not and why, and its memory plan.
    Explain(explain::Explain),
    /// Writes a model in another format.
    Export(export::Export),
}

/// Does what the process's arguments ask.
pub fn main() -> ExitCode {
    run(std::env::args_os(), Path::new("python3")).into()
}

/// Does what these arguments ask, of which the first is the program's name, and returns the exit
/// status. `python` is the interpreter that `compare` uses by default.
pub fn run(arguments: impl IntoIterator<Item = OsString>, python: &Path) -> u8 {
    let command = Command::parse_from(arguments);
    let outcome = tenon_driver::guarded(|| Ok(command.execute(python)))
        .unwrap_or_else(|panic| Err(panic.into()));
    match outcome {
        Ok(()) => 0,
        Err(error) => {
            if error
                .downcast_ref::<io::Error>()
                .is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe)
            {
                eprintln!("error: {error:#}");
            }
            1
        }
    }
}

impl Command {
    fn execute(self, python: &Path) -> Result<()> {
        let out = &mut BufWriter::new(io::stdout().lock());
        match self {
            Self::Run(run) => run.execute(out),
            Self::Bench(bench) => bench.execute(out),
            Self::Compile(compile) => compile.execute(),
            Self::Check(check) => check.execute(out),
            Self::Compare(compare) => compare.execute(python, out),
            Self::Inspect(model) => inspect::execute(&model, out),
            Self::Explain(explain) => explain.execute(out),
            Self::Export(export) => export.execute(),
            Self::Import(import) => import.execute(out),
        }?;
        Ok(out.flush()?)
    }
}

/// A name as the user would type it, but on one line and without codes for the terminal.
fn printable(name: &str) -> String {
    name.chars()
        .map(|c| if c.is_control() { c.escape_debug().to_string() } else { c.into() })
        .collect()
}
