//! `mirc report`.

use std::path::PathBuf;

use anyhow::Result;

use super::console::Console;
use super::input::{Input, TargetFlags};
use super::plan::PlanFlags;
use super::render::SourceFile;
use super::{Command, crash, files};
use crate::diagnostic::Span;
use crate::passes::driver::{Plan, Selection};
use crate::report::Recorder;
use crate::{parse, report};

const EXAMPLE: &str = "Example:\n  mirc report -run-pass=register-coalescer,machine-scheduler in.mir -o report.html";

/// Write one HTML page that shows what each pass did, and why
#[derive(clap::Parser)]
#[command(name = "mirc report", after_help = EXAMPLE)]
pub struct Report {
    /// The MIR file, or - for standard input
    #[arg(default_value = "-")]
    input: PathBuf,
    /// Where to write the page
    #[arg(short, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// Include only these functions
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    filter_print_funcs: Vec<String>,
    #[command(flatten)]
    passes: PlanFlags,
    #[command(flatten)]
    target: TargetFlags,
}

impl Command for Report {
    const CLOSED_PIPE: u8 = 0;

    fn run(self, console: &mut Console) -> Result<u8> {
        let plan = Plan { explained: Selection::ALL, ..self.passes.plan()? };
        let mut input = Input::load(&self.input, &self.target, console)?;
        input.require_functions(&self.filter_print_funcs)?;
        input
            .documents
            .retain(|document| self.filter_print_funcs.is_empty() || self.filter_print_funcs.contains(&document.name));
        let file = SourceFile::new(&input.name, input.module.source());
        let line_of = |span: Span| if span.len == 0 { 0 } else { file.line_of(span.start as usize) + 1 };
        let results = input.map(|document| {
            let record = || {
                let mut function = parse::function(&input.module, document)?;
                let mut recorder = Recorder::new(&function, &line_of);
                plan.run(&mut function, &mut recorder).map(|()| recorder.finish())
            };
            crash::contain(record).map_err(|crash| crash.during(&format!("in `{}`", document.name)))
        });
        let names = input.documents.iter().map(|document| document.name.as_str());
        let functions: Vec<_> = names.zip(input.require_success(results, console)?).collect();
        files::write(&self.output, &[report::page(&input.name, &functions)], console).map(|()| 0)
    }
}
