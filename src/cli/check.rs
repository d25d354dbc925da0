//! `mirc check`: FileCheck's command line.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::arguments::Switch;
use super::console::Console;
use super::render::{Severity, SourceFile, printable};
use super::{Command, files};
use crate::golden::check::{Checks, Mismatch, Options};

const EXAMPLE: &str = "Example:\n  mirc -run-pass=register-coalescer test.mir | mirc check test.mir";

/// Match text against the CHECK lines of a file, as FileCheck does
///
/// Exits with 0 if the text matches, 1 if it does not, and 2 if the check file is at fault.
#[derive(clap::Parser)]
#[command(name = "mirc check", version, after_help = EXAMPLE)]
pub struct Check {
    /// The file with the directives
    pub check_file: PathBuf,
    /// The text to check
    #[arg(long, value_name = "FILE", default_value = "-")]
    pub input_file: PathBuf,
    /// Prefixes of the directives [default: CHECK]
    #[arg(long, visible_alias = "check-prefix", value_name = "PREFIX,...", value_delimiter = ',')]
    check_prefixes: Vec<String>,
    /// Prefixes that disable the rest of their line [default: COM,RUN]
    #[arg(long, value_name = "PREFIX,...", value_delimiter = ',')]
    comment_prefixes: Vec<String>,
    /// Forbid a pattern everywhere but in the matches
    #[arg(long, value_name = "PATTERN")]
    implicit_check_not: Vec<String>,
    /// Define a variable: NAME=TEXT or #NAME=EXPRESSION
    #[arg(short = 'D', value_name = "DEFINITION")]
    definitions: Vec<String>,
    /// Make each positive directive match a whole line
    #[arg(long, switch = false)]
    match_full_lines: bool,
    /// Do not treat all runs of blanks as equal
    #[arg(long, switch = false)]
    strict_whitespace: bool,
    /// Treat capital and small ASCII letters as equal
    #[arg(long, switch = false)]
    ignore_case: bool,
    /// Forget variables at each label, except those named $NAME
    #[arg(long, switch = false)]
    enable_var_scope: bool,
    /// Accept an empty input
    #[arg(long, switch = false)]
    allow_empty: bool,
    /// Accept a prefix that has no directive, if another has
    #[arg(long, switch = false)]
    allow_unused_prefixes: bool,
    /// Let DAG directives match the same text
    #[arg(long, switch = false)]
    allow_deprecated_dag_overlap: bool,
    /// When to list the input
    #[arg(long, value_name = "WHEN", default_value = "fail")]
    dump_input: Dump,
    /// Lines to list around each failure
    #[arg(long, value_name = "LINES", default_value_t = 5)]
    dump_input_context: usize,
    /// Which lines to list: all, or those near a failure
    #[arg(long, value_name = "LINES", value_parser = ["all", "error", "annotation", "annotation-full"])]
    dump_input_filter: Option<String>,
    /// List the whole input on a failure
    #[arg(short = 'v', long = "vv")]
    verbose: bool,
    /// Use colour even if standard error is no terminal
    #[arg(long)]
    color: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Dump {
    Never,
    Fail,
    Always,
}

impl Command for Check {
    const FAILED: u8 = 2;

    fn run(self, console: &mut Console) -> Result<u8> {
        console.colour |= self.color;
        let (check_name, input_name) = (files::display_name(&self.check_file), files::display_name(&self.input_file));
        let (source, options) = (files::read_bytes(&self.check_file, console)?, self.options());
        let source = String::from_utf8_lossy(&source);
        let checks = match Checks::parse(&source, &options) {
            Ok(checks) => checks,
            Err(diagnostic) => {
                console.report_errors(&check_name, &source, [&diagnostic]);
                return Ok(Self::FAILED);
            }
        };
        let input = files::read_bytes(&self.input_file, console)?;
        ensure!(!input.is_empty() || self.allow_empty, "{input_name} is empty; --allow-empty accepts that");
        let input = String::from_utf8_lossy(&input);
        let input = options.normalize(&input);
        let mismatches = checks.run(&input);
        if mismatches.is_empty() && self.dump_input != Dump::Always {
            return Ok(0);
        }
        let (check_file, input_file) = (SourceFile::new(&check_name, &source), SourceFile::new(&input_name, &input));
        for mismatch in &mismatches {
            console.report(Severity::Error, &check_file, &mismatch.directive);
            mismatch.input.iter().for_each(|note| console.report(Severity::Note, &input_file, note));
        }
        if self.dump_input != Dump::Never && console.error_format == Default::default() {
            console.log(self.listing(&input, &input_file, &mismatches));
        }
        Ok(u8::from(!mismatches.is_empty()))
    }
}

impl Check {
    pub fn options(&self) -> Options {
        Options {
            check_prefixes: self.check_prefixes.clone(),
            comment_prefixes: self.comment_prefixes.clone(),
            implicit_check_not: self.implicit_check_not.clone(),
            definitions: self.definitions.clone(),
            match_full_lines: self.match_full_lines,
            strict_whitespace: self.strict_whitespace,
            ignore_case: self.ignore_case,
            scope_variables: self.enable_var_scope,
            allow_unused_prefixes: self.allow_unused_prefixes,
            allow_dag_overlap: self.allow_deprecated_dag_overlap,
        }
    }

    /// The numbered lines of the input, with `>` on those that the failures point at.
    fn listing(&self, input: &str, file: &SourceFile, mismatches: &[Mismatch]) -> String {
        let spans = mismatches.iter().filter_map(|mismatch| mismatch.input.as_ref()?.span);
        let failed: std::collections::BTreeSet<usize> =
            spans.map(|span| file.position(span.start as usize).0).collect();
        let lists_all = self
            .dump_input_filter
            .as_ref()
            .map_or(self.verbose || self.dump_input == Dump::Always, |lines| lines == "all");
        let (mut text, mut previous, context) = (String::new(), None, self.dump_input_context);
        for (number, line) in (1usize..).zip(input.lines()) {
            if lists_all
                || failed.range(number.saturating_sub(context)..=number.saturating_add(context)).next().is_some()
            {
                match previous.replace(number) {
                    None => text.push_str("The input was:\n"),
                    Some(previous) if previous + 1 < number => text.push_str("     ...\n"),
                    Some(_) => {}
                }
                let _ = writeln!(
                    text,
                    "{} {number:6}  {}",
                    if failed.contains(&number) { '>' } else { ' ' },
                    printable(line)
                );
            }
        }
        text
    }
}
