//! The command line: flags, files, threads and exit codes. All input and output happens here.

mod arguments;
mod check;
mod compile;
mod console;
mod crash;
mod diff;
mod equiv;
mod files;
mod input;
mod manual;
mod plan;
mod render;
mod report;
mod test;

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::ExitCode;

use console::Console;
pub use test::{TestResult, TestSettings, Update, Verdict, run_test};

/// Threads get as much stack as the main thread usually has.
const STACK_BYTES: usize = 8 << 20;

static SUBCOMMANDS: [Subcommand; 6] = [
    Subcommand::of::<check::Check>("check"),
    Subcommand::of::<test::Test>("test"),
    Subcommand::of::<equiv::Equiv>("equiv"),
    Subcommand::of::<report::Report>("report"),
    Subcommand::of::<manual::Completions>("completions"),
    Subcommand::of::<manual::Manual>("manual"),
];

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    crash::silence_panics();
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    let program = arguments.drain(..1.min(arguments.len())).next().unwrap_or_default();
    let (mut input, mut output, mut errors) = (io::stdin(), io::stdout(), io::stderr());
    #[cfg(target_os = "linux")]
    widen_pipes();
    let mut console = Console::new(&mut input, &mut output, &mut errors, io::stderr().is_terminal());
    let tool = Tool::named(&Path::new(&program).file_stem().unwrap_or_default().to_string_lossy());
    tool.unwrap_or(Tool::Mirc).run(&arguments, &mut console).into()
}

/// A pipe of the usual size fills so often that a large file takes twice as long to pass through.
#[cfg(target_os = "linux")]
fn widen_pipes() {
    use std::os::fd::AsFd;
    for stream in [io::stdin().as_fd(), io::stdout().as_fd()] {
        // This fails for any other kind of stream.
        let _ = rustix::pipe::fcntl_setpipe_size(stream, 1 << 19);
    }
}

/// What a command printed, and how it ended.
#[derive(Clone, Debug, Default)]
pub struct Captured {
    pub status: u8,
    pub output: Vec<u8>,
    pub errors: Vec<u8>,
    /// The pass or flag that the command was refused for, if mirc lacks it.
    pub lacking: Option<String>,
}

/// Runs `mirc ARGUMENTS` in this process, with `input` as its standard input.
pub fn capture(arguments: &[&str], input: &[u8]) -> Captured {
    Tool::Mirc.capture(&arguments.iter().map(Into::into).collect::<Vec<_>>(), input)
}

/// A name that mirc answers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Tool {
    Mirc,
    Llc,
    FileCheck,
}

impl Tool {
    /// Accepts a version after the name, as in `llc-22`.
    fn named(name: &str) -> Option<Tool> {
        let versioned = name.rsplit_once('-').filter(|(_, version)| version.parse::<u32>().is_ok());
        match versioned.map_or(name, |(name, _)| name) {
            "mirc" => Some(Tool::Mirc),
            "llc" => Some(Tool::Llc),
            "FileCheck" => Some(Tool::FileCheck),
            _ => None,
        }
    }

    fn run(self, arguments: &[OsString], console: &mut Console) -> u8 {
        match (self, Subcommand::named_first_in(arguments)) {
            (Tool::Mirc, Some(subcommand)) => (subcommand.execute)(&arguments[1..], console),
            (Tool::Mirc, None) => execute::<compile::Compile>(arguments, console),
            (Tool::Llc, _) => execute::<compile::Llc>(arguments, console),
            (Tool::FileCheck, _) => execute::<check::Check>(arguments, console),
        }
    }

    fn runs_passes(self, arguments: &[OsString]) -> bool {
        self == Tool::Llc || self == Tool::Mirc && Subcommand::named_first_in(arguments).is_none()
    }

    fn capture(self, arguments: &[OsString], mut input: &[u8]) -> Captured {
        let (mut output, mut errors) = (Vec::new(), Vec::new());
        let mut console = Console::new(&mut input, &mut output, &mut errors, false);
        let (status, lacking) = (self.run(arguments, &mut console), console.lacking);
        Captured { status, output, errors, lacking }
    }
}

struct Subcommand {
    name: &'static str,
    definition: fn() -> clap::Command,
    execute: fn(&[OsString], &mut Console) -> u8,
}

impl Subcommand {
    const fn of<C: Command>(name: &'static str) -> Subcommand {
        Subcommand { name, definition: C::command, execute: execute::<C> }
    }

    fn named_first_in(arguments: &[OsString]) -> Option<&'static Subcommand> {
        SUBCOMMANDS.iter().find(|subcommand| arguments.first().is_some_and(|word| word == subcommand.name))
    }
}

/// A command's flags, and what it does with them.
trait Command: clap::Parser {
    /// The exit status for flags that cannot be read.
    const BAD_USAGE: u8 = 1;
    /// The exit status when `run` fails.
    const FAILED: u8 = 1;
    /// The exit status when the reader of the output has gone. It must not read as a verdict, so it is SIGPIPE's.
    const CLOSED_PIPE: u8 = 141;

    /// The definition that `--help` describes.
    fn for_help(own: clap::Command) -> clap::Command {
        own
    }

    fn run(self, console: &mut Console) -> anyhow::Result<u8>;
}

fn execute<C: Command>(arguments: &[OsString], console: &mut Console) -> u8 {
    let (outcome, status) = match arguments::parse::<C>(arguments, console) {
        Ok(Some(command)) => {
            (crash::contain(|| command.run(console)).unwrap_or_else(|crash| Err(crash.into())), C::FAILED)
        }
        Ok(None) => (Ok(0), 0),
        Err(error) => (Err(error), C::BAD_USAGE),
    };
    match outcome.and_then(|status| Ok(console.output.flush().map(|()| status)?)) {
        Ok(status) => status,
        Err(error)
            if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            C::CLOSED_PIPE
        }
        Err(error) => console.fail(&error).unwrap_or(status),
    }
}
