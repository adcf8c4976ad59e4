//! `opt-tool`, with the crate's operator and its pass.

use std::process::ExitCode;

fn main() -> ExitCode {
    tenon_opt_tool::main(tenon_extension::compiler().registry())
}
