fn main() -> std::process::ExitCode {
    tenon_cli::main()
}
