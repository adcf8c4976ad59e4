//! Searches for programs that Tenon gets wrong. Cases run in child processes, since a fault may be
//! a crash.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Output};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use clap::Parser;
use tenon_random::{Case, ExtremeCase, compare, generate, shrink};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// How many seeds one child process takes.
const BATCH: u64 = 200;
/// A seed that takes longer than this has outrun every deadline.
const PATIENCE: Duration = Duration::from_secs(90);
/// Follows the number of a seed whose program on extreme extents is being tried.
const EXTREME: &str = " extreme";

/// Holds the compiler against the interpreter on random programs
#[derive(Parser)]
enum Task {
    /// Tries the seeds from FIRST up to END, and writes each failure, shrunk, into FOLDER
    Search { first: u64, end: u64, folder: PathBuf },
    /// Tries the seeds from FIRST up to END in this process, printing each, until one fails
    Seeds { first: u64, end: u64 },
    /// Prints the two programs of a seed
    Show { seed: u64 },
    /// Runs a case from a file
    Replay { file: PathBuf },
}

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::Search { first, end, folder } => search(first, end, &folder),
        Task::Seeds { first, end } => seeds(first, end),
        Task::Show { seed } => {
            print!("{}\n// -----\n{}", generate(seed), ExtremeCase::generate(seed));
            Ok(())
        }
        Task::Replay { file } => replay(&file),
    };
    outcome
        .inspect_err(|error| eprintln!("{error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn seeds(first: u64, end: u64) -> Result<()> {
    let (progress, watched) = mpsc::channel();
    std::thread::spawn(move || {
        loop {
            match watched.recv_timeout(PATIENCE) {
                Ok(()) => {}
                Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) => break,
            }
        }
        eprintln!("hangs: no end in {PATIENCE:?}");
        std::process::exit(1);
    });
    for seed in first..end {
        progress.send(())?;
        println!("{seed}");
        compare(&generate(seed))?;
        println!("{seed}{EXTREME}");
        ExtremeCase::generate(seed).compare()?;
    }
    Ok(())
}

fn replay(file: &Path) -> Result<()> {
    Ok(compare(&Case::parse(&file.to_string_lossy(), &std::fs::read_to_string(file)?)?)?)
}

fn search(first: u64, end: u64, folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder)?;
    let mut next = first;
    let mut failures = 0;
    while next < end {
        let output = child()?
            .arg("seeds")
            .args([next, end.min(next + BATCH)].map(|seed| seed.to_string()))
            .output()?;
        let progress = String::from_utf8_lossy(&output.stdout);
        let stage = progress.lines().last().ok_or("no seed was tried")?;
        let last: u64 = stage.trim_end_matches(EXTREME).parse()?;
        if !output.status.success() {
            failures += 1;
            let file = folder.join(format!("{last}.mlir"));
            let message = if stage.ends_with(EXTREME) {
                // These programs are short as they are.
                std::fs::write(&file, ExtremeCase::generate(last).to_string())?;
                describe(&output)
            } else {
                record(generate(last), &output, &file)?
            };
            println!("{}: {message}", file.display());
        }
        next = last + 1;
        println!("{} seeds, {failures} failures", next - first);
    }
    if failures == 0 { Ok(()) } else { Err(format!("{failures} programs failed").into()) }
}

/// Writes the smallest case that fails in the same way of running, and tells how it fails.
fn record(case: Case, failure: &Output, file: &Path) -> Result<String> {
    let mut message = describe(failure);
    let small = shrink(case, |candidate| {
        let output = std::fs::write(file, candidate.to_string())
            .and_then(|()| child()?.arg("replay").arg(file).output());
        let found =
            output.ok().filter(|output| !output.status.success()).map(|output| describe(&output));
        found
            .filter(|found| found.split(':').next() == message.split(':').next())
            .map(|found| message = found)
            .is_some()
    });
    std::fs::write(file, format!("// {message}\n{small}"))?;
    Ok(message)
}

fn describe(failure: &Output) -> String {
    match failure.status.code() {
        Some(1) => String::from_utf8_lossy(&failure.stderr).trim().replace('\n', " "),
        _ => format!(
            "{}: {}",
            failure.status,
            String::from_utf8_lossy(&failure.stderr).trim().replace('\n', " ")
        ),
    }
}

fn child() -> std::io::Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.env("RUST_BACKTRACE", "0");
    Ok(command)
}
