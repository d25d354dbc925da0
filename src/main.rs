use std::process::ExitCode;

fn main() -> ExitCode {
    mirc::cli::main()
}
