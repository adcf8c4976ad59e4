//! `opt-tool` reads IR text, runs passes on it and prints the result, with the flags of `mlir-opt`.
//!
//! Another crate gets the same tool, with passes of its own, in a few lines:
//!
//! ```no_run
//! use tenon_passes::Pass;
//!
//! fn main() -> std::process::ExitCode {
//!     let mut registry = tenon_opt_tool::registry();
//!     registry.add(Pass::on_functions("nothing", "Leaves each function as it is", |_, _| Ok(())));
//!     tenon_opt_tool::main(&registry)
//! }
//! ```

mod expectations;
mod files;
mod flags;
mod reproducer;
mod semantics;
mod session;

use std::process::ExitCode;

use tenon_passes::Registry;

use self::flags::Flags;
use self::session::{SOURCE_DIALECTS, Session};

/// Every pass that Tenon has.
pub fn registry() -> Registry {
    tenon_driver::registry()
}

/// Runs the tool on the process's arguments. The status is 1 for input that is refused, and 2 for
/// wrong usage.
pub fn main(registry: &Registry) -> ExitCode {
    match Flags::from_process(registry).and_then(|flags| run(&flags, registry)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(Failure::Refused(message)) => complain(&message, 1),
        Err(Failure::Usage(message)) => complain(&message, 2),
    }
}

/// Why the tool stops, as it is shown.
enum Failure {
    Refused(String),
    Usage(String),
}

fn complain(message: &str, status: u8) -> ExitCode {
    files::note(message);
    status.into()
}

fn run(flags: &Flags, registry: &Registry) -> Result<(), Failure> {
    if flags.list_passes {
        return files::write(
            &flags.output,
            &registry.passes().map(|pass| format!("{pass}\n")).collect::<String>(),
        );
    }
    if flags.show_dialects {
        let mut dialects = [&["builtin"], tenon_ir::Op::OWN_DIALECTS, SOURCE_DIALECTS].concat();
        dialects.sort_unstable();
        return files::write(
            &flags.output,
            &format!("Available Dialects: {}\n", dialects.join(",")),
        );
    }
    let mut pipeline = flags.pipeline(registry)?;
    let (file, text) = files::read(&flags.input)?;
    if flags.run_reproducer {
        pipeline = reproducer::pipeline(&file, &text, registry)?;
    }
    if flags.dump_pass_pipeline {
        files::note(&pipeline.to_string());
    }
    let session = Session { flags, pipeline: &pipeline, file: &file };
    let (output, complaints) = session.process(&text);
    if complaints.is_empty() {
        return files::write(&flags.output, &output);
    }
    // The parts of a split input that went well are still shown, but a file is written whole or not
    // at all.
    if files::is_standard(&flags.output) {
        files::write(&flags.output, &output)?;
    }
    Err(Failure::Refused(complaints.join("\n")))
}
