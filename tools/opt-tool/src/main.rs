//! `opt-tool`, with Tenon's own passes.

fn main() -> std::process::ExitCode {
    tenon_opt_tool::main(&tenon_opt_tool::registry())
}
