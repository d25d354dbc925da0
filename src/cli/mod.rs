//! The command line: flags, files, threads and exit codes. All input and output happens here.

mod arguments;
mod check;
mod console;
mod crash;
mod files;
mod render;

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::ExitCode;

use console::Console;

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    crash::silence_panics();
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    let program = arguments.drain(..1.min(arguments.len())).next().unwrap_or_default();
    let colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let (mut input, mut output, mut errors) = (io::stdin(), io::stdout(), io::stderr());
    let mut console = Console::new(&mut input, &mut output, &mut errors, colour);
    let tool = Tool::named(&Path::new(&program).file_stem().unwrap_or_default().to_string_lossy());
    tool.unwrap_or(Tool::Mirc).run(&arguments, &mut console).into()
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
        let subcommand = arguments.first().and_then(|word| word.to_str());
        match (self, subcommand) {
            (Tool::FileCheck, _) => execute::<check::Check>(arguments, console),
            (Tool::Mirc, Some("check")) => execute::<check::Check>(&arguments[1..], console),
            _ => 1,
        }
    }
}

/// A command's flags, and what it does with them.
trait Command: clap::Parser {
    /// The exit status for flags that cannot be read.
    const BAD_USAGE: u8 = 1;
    /// The exit status when `run` fails.
    const FAILED: u8 = 1;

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
            0
        }
        Err(error) => console.fail(&error).unwrap_or(status),
    }
}
