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

#![warn(missing_docs)]

mod expectations;
mod failure;
mod files;
mod flags;
mod reproducer;
mod semantics;
mod session;

use std::collections::BTreeSet;
use std::process::ExitCode;

use tenon_driver::Compiler;
use tenon_ir::Op;
use tenon_ir::lower::Dialect;
use tenon_passes::Registry;

use self::failure::Failure;
use self::flags::Flags;
use self::session::Session;

/// Every pass and every source dialect that Tenon has.
pub fn registry() -> Registry {
    Compiler::new().registry().clone()
}

/// Runs the tool on the process's arguments. The status is 1 for input that is refused, and 2 for
/// wrong usage.
pub fn main(registry: &Registry) -> ExitCode {
    match Flags::from_process(registry).and_then(|flags| run(&flags, registry)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            files::note(failure.message());
            failure.status()
        }
    }
}

fn run(flags: &Flags, registry: &Registry) -> Result<(), Failure> {
    if flags.list_passes {
        return files::write(&flags.output, &registry.to_string());
    }
    if flags.show_dialects {
        return files::write(&flags.output, &list_of_dialects(registry));
    }
    let mut pipeline = flags.pipeline(registry)?;
    let (file, text) = files::read(&flags.input)?;
    if flags.run_reproducer {
        pipeline = reproducer::pipeline(&file, &text, registry)?;
    }
    if flags.dump_pass_pipeline {
        files::note(&pipeline.to_string());
    }

    let session = Session { flags, registry, pipeline: &pipeline, file: &file, text: &text };
    let (output, complaints) = session.process();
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

fn list_of_dialects(registry: &Registry) -> String {
    let mut names = BTreeSet::from(["builtin"]);
    names.extend(Op::OWN_DIALECTS);
    names.extend(registry.dialects().iter().map(Dialect::name));
    format!("Available Dialects: {}\n", Vec::from_iter(names).join(","))
}
