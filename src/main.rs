fn main() -> std::process::ExitCode {
    mirc::cli::main()
}
