//! The main command: read MIR, run passes, print MIR.

mod inspect;
mod listings;

use std::borrow::Cow;
use std::path::PathBuf;

use anyhow::Result;

use super::arguments::Switch;
use super::console::Console;
use super::input::{Input, TargetFlags};
use super::plan::{PlanFlags, lacks};
use super::{Command, crash, files};
use crate::diagnostic::Diagnostic;
use crate::parse::{self, Document};
use crate::passes::driver::Plan;
use crate::print;
use inspect::{InspectFlags, Log};

const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), " (follows LLVM version 22.1.8)");

const EXAMPLES: &str = "\
Examples:
  mirc -run-pass=register-coalescer in.mir
  mirc -mcpu=gfx90a -start-before=greedy,0 -stop-after=virtregrewriter,2 in.mir -o out.mir
  mirc -run-pass=machinelicm -print-changed --explain -filetype=null in.mir
  mirc report -run-pass=register-coalescer,machine-scheduler in.mir -o report.html
  mirc test tests/

Flags take one dash or two, and `=` or a space before their value.";

/// Run LLVM's AMDGPU machine passes on textual MIR, as llc does
#[derive(clap::Parser)]
#[command(name = "mirc", version = VERSION, after_help = EXAMPLES)]
pub struct Compile {
    /// The MIR file, or - for standard input
    #[arg(default_value = "-")]
    input: PathBuf,
    /// Where to write the result; a file is replaced only after success
    #[arg(short, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// The input's language, which is always mir
    #[arg(short = 'x', value_name = "LANGUAGE")]
    language: Option<String>,
    /// asm prints MIR, as llc does when it stops early; null prints nothing
    #[arg(long, value_name = "TYPE", value_parser = ["asm", "null", "obj"], hide_possible_values = true)]
    filetype: Option<String>,
    /// Leave out what a reader can infer
    #[arg(long, switch = false)]
    simplify_mir: bool,
    /// Print the lr-split flag of split copies, which llc 22 cannot read, and what a later run needs to resume allocation
    #[arg(long, switch = false)]
    print_lr_split: bool,
    /// List the passes that the command would run
    #[arg(long)]
    print_pipeline: bool,
    /// List all passes with their parameters
    #[arg(long)]
    list_passes: bool,
    /// List the values of -mcpu
    #[arg(long)]
    list_cpus: bool,
    /// It only affects assembly.
    #[arg(long, switch = false, hide = true)]
    asm_verbose: bool,
    #[command(flatten)]
    passes: PlanFlags,
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    inspect: InspectFlags,
}

/// The same command under llc's name, where asking for no pass means compiling all the way.
#[derive(clap::Parser)]
#[command(name = "mirc", version = VERSION)]
pub struct Llc {
    #[command(flatten)]
    compile: Compile,
}

impl Command for Llc {
    const CLOSED_PIPE: u8 = 0;

    fn run(self, console: &mut Console) -> Result<u8> {
        if self.compile.passes.is_empty() && self.compile.listing().is_none() {
            return Err(lacks(
                "instruction selection",
                "name passes with -run-pass, or a range with -start-* and -stop-*",
            ));
        }
        self.compile.run(console)
    }
}

impl Command for Compile {
    const CLOSED_PIPE: u8 = 0;

    fn for_help(_: clap::Command) -> clap::Command {
        super::manual::all_commands()
    }

    fn run(self, console: &mut Console) -> Result<u8> {
        let mut plan = self.plan()?;
        if let Some(listing) = self.listing().or_else(|| self.print_pipeline.then(|| listings::pipeline(&plan))) {
            console.output.write_all(listing.as_bytes())?;
            return Ok(0);
        }
        let inspection = self.inspect.resolve(&mut plan, self.print_options())?;
        let input = Input::load(&self.input, &self.target, console)?;
        input.require_functions(&self.inspect.filter_print_funcs)?;
        let (results, logs): (Vec<_>, Vec<_>) = input
            .map(|document| {
                let mut log = Log::new(&inspection, &document.name);
                let result = crash::contain(|| self.process(&input, document, &plan, &mut log));
                (result.map_err(|crash| crash.during(&format!("{} `{}`", log.activity(), document.name))), log)
            })
            .into_iter()
            .unzip();
        inspection.report(&logs, &input, console);
        let functions = input.require_success(results, console)?;
        if self.prints() {
            let prelude = print::module_prelude(&input.module, &input.name);
            let pieces: Vec<_> = prelude.into_iter().chain(functions.into_iter().map(Cow::Owned)).collect();
            files::write(&self.output, &pieces, console)?;
        }
        Ok(0)
    }
}

impl Compile {
    fn plan(&self) -> Result<Plan> {
        let plan = Plan { records_history: self.print_lr_split, ..self.passes.plan()? };
        if self.language.as_ref().is_some_and(|language| language != "mir") {
            return Err(lacks("a compiler for LLVM IR", "make MIR with llc -stop-before=PASS"));
        }
        if self.filetype.as_deref() == Some("obj") {
            return Err(lacks("the object writer", "llc -start-after=PASS goes on from mirc's output"));
        }
        Ok(plan)
    }

    fn listing(&self) -> Option<String> {
        let lists_cpus = self.list_cpus || self.target.mcpu.as_deref() == Some("help");
        self.list_passes.then(listings::passes).or_else(|| lists_cpus.then(listings::processors))
    }

    fn prints(&self) -> bool {
        self.filetype.as_deref() != Some("null")
    }

    fn print_options(&self) -> print::Options {
        print::Options { simplify: self.simplify_mir, lr_split: self.print_lr_split }
    }

    /// Returns the function's text.
    fn process(
        &self,
        input: &Input,
        document: &Document,
        plan: &Plan,
        log: &mut Log,
    ) -> Result<Vec<u8>, Vec<Diagnostic>> {
        let mut function = log.time("(parsing)", || parse::function(&input.module, document))?;
        plan.run(&mut function, log)?;
        let mut text = Vec::new();
        if self.prints() {
            text.reserve(document.span.len as usize / 8 * 9);
            log.time("(printing)", || print::function(&function, &self.print_options(), &mut text));
            text.shrink_to_fit();
        }
        Ok(text)
    }
}
