//! One test for each `.mlir` file below this crate.
//!
//! Cargo builds no other package's programs for a test, so this program links the tools, and runs
//! itself as each.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs, io};

use libtest_mimic::{Arguments, Trial};

/// The environment variable that says which tool this process is.
const ROLE: &str = "TENON_LIT_TOOL";

type Main = fn() -> ExitCode;

const TOOLS: &[(&str, Main)] = &[
    ("tenon", tenon_cli::main),
    ("opt-tool", || tenon_opt_tool::main(&tenon_opt_tool::registry())),
];

fn main() -> io::Result<ExitCode> {
    if let Some((_, main)) =
        TOOLS.iter().find(|(name, _)| env::var_os(ROLE).is_some_and(|role| role == *name))
    {
        return Ok(main());
    }
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let trial = |path: PathBuf| {
        let name = path.strip_prefix(root).unwrap_or(&path).display().to_string();
        Trial::test(name, move || Ok(tenon_lit_tests::run_file(&path, &tool)?))
    };
    let trials = files_below(root)?.into_iter().map(trial).collect();
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}

fn tool(name: &str) -> Option<Command> {
    let mut command = Command::new(env::current_exe().ok()?);
    command.env(ROLE, name);
    TOOLS.iter().any(|(known, _)| *known == name).then_some(command)
}

fn files_below(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        match entry?.path() {
            path if path.is_dir() => files.extend(files_below(&path)?),
            path if path.extension().is_some_and(|extension| extension == "mlir") => {
                files.push(path)
            }
            _ => {}
        }
    }
    files.sort();
    Ok(files)
}
