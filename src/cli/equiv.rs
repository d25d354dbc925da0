//! `mirc equiv`: does the second file compute what the first does?

use std::path::PathBuf;

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;

use super::Command;
use super::console::{Console, Reported};
use super::files;
use super::input::{Input, TargetFlags};
use super::render::{Severity, SourceFile};
use crate::diagnostic::Diagnostic;
use crate::equiv::{self, AFTER, BEFORE, Finding, Pair, Verdict};
use crate::mir::Function;
use crate::parse::{self, Document};
use crate::verify;

const DIFFERENT: u8 = 1;
const UNDECIDED: u8 = 3;

const EXAMPLES: &str = "\
Exit status:
  0 proved   1 different   2 bad usage or input   3 undecided

Examples:
  mirc equiv before.mir after.mir
  llc -run-pass=greedy,virtregrewriter in.mir -o - | mirc equiv in.mir -";

/// Proves that each function of AFTER computes what the one of that name in BEFORE does
#[derive(clap::Parser)]
#[command(name = "mirc equiv", after_help = EXAMPLES)]
pub struct Equiv {
    /// The original; - is standard input
    before: PathBuf,
    /// What a pass made of it
    after: PathBuf,
    #[command(flatten)]
    target: TargetFlags,
}

#[derive(Default)]
struct Tally {
    proved: usize,
    by_placement: usize,
    different: usize,
    undecided: usize,
}

impl Command for Equiv {
    const BAD_USAGE: u8 = 2;
    const FAILED: u8 = 2;

    fn run(self, console: &mut Console) -> Result<u8> {
        let both_piped = files::is_standard_stream(&self.before) && files::is_standard_stream(&self.after);
        ensure!(!both_piped, "only one of the two files can be standard input");
        let before = Input::load(&self.before, &self.target, console)?;
        let after = Input::load(&self.after, &TargetFlags::of(&before), console)?;
        let verdicts = compare_files([&before, &after]);
        let files =
            std::cell::LazyCell::new(|| [&before, &after].map(|it| SourceFile::new(&it.name, it.module.source())));
        for (side, input) in [(BEFORE, &before), (AFTER, &after)] {
            let failures = verdicts.iter().filter_map(|(_, verdict)| verdict.as_ref().err());
            let mut errors = failures.filter(|failure| failure.0 == side).flat_map(|failure| &failure.1).peekable();
            if errors.peek().is_some() {
                console.report_errors(&input.name, input.module.source(), errors);
            }
        }
        let verdicts = verdicts.into_iter().map(|(name, verdict)| Ok((name, verdict.map_err(|_| Reported)?)));
        let mut tally = Tally::default();
        for (name, verdict) in verdicts.collect::<Result<Vec<_>>>()? {
            match verdict {
                Verdict::Proved(proof) => {
                    tally.proved += 1;
                    tally.by_placement += usize::from(proof.uses_placement_rules);
                }
                Verdict::Different(finding) => {
                    tally.different += 1;
                    report(console, &files, &format!("`{name}` is different"), &finding);
                }
                Verdict::Undecided(finding) => {
                    tally.undecided += 1;
                    report(console, &files, &format!("`{name}` is undecided"), &finding);
                }
            }
        }
        writeln!(console.output, "{tally}")?;
        Ok(if tally.different > 0 { DIFFERENT } else { UNDECIDED * u8::from(tally.undecided > 0) })
    }
}

/// A verdict, or the errors in the function of one side.
type Outcome = Result<Verdict, (usize, Vec<Diagnostic>)>;

fn compare_files(inputs: Pair<&Input>) -> Vec<(String, Outcome)> {
    let by_name =
        inputs.map(|input| input.documents.iter().map(|it| (it.name.as_str(), it)).collect::<FxHashMap<_, _>>());
    let only_in = |side: usize| Finding { message: format!("only {} has it", inputs[side].name), ..Finding::default() };
    let read = |side: usize, document: &Document| {
        parse::function(&inputs[side].module, document).map_err(|errors| (side, errors))
    };
    let compare = |document: &Document| match by_name[AFTER].get(document.name.as_str()) {
        Some(other) => judge(&read(BEFORE, document)?, &read(AFTER, other)?),
        None => Ok(Verdict::Different(only_in(BEFORE))),
    };
    let mut outcomes = inputs[BEFORE].map(|document| (document.name.clone(), compare(document)));
    let added = inputs[AFTER].documents.iter().filter(|document| !by_name[BEFORE].contains_key(document.name.as_str()));
    outcomes.extend(added.map(|document| (document.name.clone(), Ok(Verdict::Different(only_in(AFTER))))));
    outcomes
}

/// A result that has become ill formed means nothing, even where its values line up.
fn judge(before: &Function, after: &Function) -> Outcome {
    let verdict = equiv::compare(before, after);
    let fault = (!matches!(verdict, Verdict::Different(_))).then(|| verify::function(after).into_iter().next());
    let Some(fault) = fault.flatten() else { return Ok(verdict) };
    let earlier_faults = verify::function(before);
    if !earlier_faults.is_empty() {
        return Err((BEFORE, earlier_faults));
    }
    let message = format!("it is no longer valid: {}", fault.message);
    Ok(Verdict::Different(Finding { message, spans: [None, fault.span], ..Finding::default() }))
}

fn report(console: &mut Console, files: &Pair<SourceFile>, heading: &str, finding: &Finding) {
    let first = if finding.spans[BEFORE].is_none() && finding.spans[AFTER].is_some() { AFTER } else { BEFORE };
    console.report(Severity::Error, &files[first], &finding.in_file(first, format!("{heading}: {}", finding.message)));
    if first == BEFORE && finding.spans[AFTER].is_some() {
        console.report(Severity::Note, &files[AFTER], &finding.in_file(AFTER, "this is what it has become".to_owned()));
    }
}

impl std::fmt::Display for Tally {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{} proved", self.proved)?;
        if self.by_placement > 0 {
            write!(out, " ({} by the exec placement rules)", self.by_placement)?;
        }
        write!(out, ", {} different, {} undecided", self.different, self.undecided)
    }
}
