use std::process::ExitCode;

/// It keeps freed memory and asks for huge pages; with the system allocator, page faults take a third of a run.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    mirc::cli::main()
}
