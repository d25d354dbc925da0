//! What the main command can show on standard error: dumps, differences, explanations, times and counts.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::cli::arguments::Switch;
use crate::cli::console::Console;
use crate::cli::diff;
use crate::cli::input::Input;
use crate::cli::render::{ErrorFormat, Severity, SourceFile, printable};
use crate::diagnostic::Diagnostic;
use crate::mir::Function;
use crate::passes::Context;
use crate::passes::driver::{Plan, Selection, Watcher};
use crate::passes::pipeline::{Step, find_pass};
use crate::print;

#[derive(clap::Args)]
#[command(next_help_heading = "Showing the work, on standard error")]
pub struct InspectFlags {
    /// Print each function before these passes
    #[arg(long, value_name = "PASS,...", value_delimiter = ',')]
    print_before: Vec<String>,
    /// Print each function after these passes
    #[arg(long, value_name = "PASS,...", value_delimiter = ',')]
    print_after: Vec<String>,
    /// Print each function before every pass
    #[arg(long, switch = false)]
    print_before_all: bool,
    /// Print each function after every pass
    #[arg(long, switch = false)]
    print_after_all: bool,
    /// Print what each pass changes, as a diff
    #[arg(long, value_name = "STYLE", num_args = 0..=1, require_equals = true, default_missing_value = "diff")]
    #[arg(value_parser = ["diff", "diff-quiet", "quiet"])]
    print_changed: Option<String>,
    /// Limit dumps and explanations to these functions
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    pub filter_print_funcs: Vec<String>,
    /// Give a line for each decision of these passes, or of all
    #[arg(long, value_name = "PASS,...", value_delimiter = ',', num_args = 0..=1, require_equals = true, default_missing_value = "all")]
    explain: Vec<String>,
    /// Print the time that each pass takes
    #[arg(long, switch = false)]
    time_passes: bool,
    /// Print counts of what the passes did
    #[arg(long, switch = false)]
    stats: bool,
}

impl InspectFlags {
    /// Looks the named passes up, and tells `plan` which of them must explain themselves.
    pub fn resolve(&self, plan: &mut Plan, printing: print::Options) -> Result<Inspection<'_>> {
        let select = |all: bool, names: &[String]| -> Result<Selection> {
            let named =
                names.iter().filter(|name| *name != "all").map(|name| find_pass(name)).collect::<Result<_, _>>()?;
            Ok(Selection { all: all || names.iter().any(|name| name == "all"), named })
        };
        plan.explained = select(false, &self.explain)?;
        let (before, after) =
            (select(self.print_before_all, &self.print_before)?, select(self.print_after_all, &self.print_after)?);
        Ok(Inspection { flags: self, before, after, printing })
    }
}

pub struct Inspection<'a> {
    flags: &'a InspectFlags,
    before: Selection,
    after: Selection,
    printing: print::Options,
}

impl Inspection<'_> {
    /// Prints what was gathered, in the file's order.
    pub fn report(&self, logs: &[Log], input: &Input, console: &mut Console) {
        let file = LazyCell::new(|| SourceFile::new(&input.name, input.module.source()));
        let format = if console.error_format == ErrorFormat::Json { ErrorFormat::Json } else { ErrorFormat::Short };
        for entry in logs.iter().flat_map(|log| &log.entries) {
            match entry {
                Entry::Text(text) => console.log(&*printable(text)),
                Entry::Explanation(note) => console.log(file.render(Severity::Note, note, format, false)),
            }
        }
        if self.flags.stats {
            console.log(statistics(logs));
        }
        if self.flags.time_passes {
            console.log(timings(logs));
        }
    }
}

enum Entry {
    Text(String),
    Explanation(Diagnostic),
}

/// What is gathered while one function is worked on.
pub struct Log<'a> {
    inspection: &'a Inspection<'a>,
    is_shown: bool,
    running: Option<&'static str>,
    /// The body before the running pass, for `-print-changed`.
    previous: String,
    entries: Vec<Entry>,
    times: Vec<(String, Duration)>,
    counts: Vec<((&'static str, &'static str), u64)>,
}

impl<'a> Log<'a> {
    pub fn new(inspection: &'a Inspection, function: &str) -> Log<'a> {
        let filter = &inspection.flags.filter_print_funcs;
        let is_shown = filter.is_empty() || filter.iter().any(|name| name == function);
        Log {
            inspection,
            is_shown,
            running: None,
            previous: String::new(),
            entries: Vec::new(),
            times: Vec::new(),
            counts: Vec::new(),
        }
    }

    /// What was going on last, to be followed by the function's name.
    pub fn activity(&self) -> String {
        self.running.map_or("in".to_owned(), |pass| format!("while running {pass} on"))
    }

    pub fn time<T>(&mut self, phase: &str, work: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        let result = work();
        self.add_time(phase, started.elapsed());
        result
    }

    fn add_time(&mut self, phase: &str, time: Duration) {
        if self.inspection.flags.time_passes {
            self.times.push((phase.to_owned(), time));
        }
    }

    fn body(&self, function: &Function) -> String {
        let mut text = Vec::new();
        print::body(function, &self.inspection.printing, &mut text);
        String::from_utf8_lossy(&text).trim_end().to_owned() + "\n"
    }

    fn dump(&mut self, heading: &str, step: &Step, function: &Function, text: &str) {
        self.entries.push(Entry::Text(format!("# *** {heading} {} on {} ***\n{text}", step.label, function.name())));
    }
}

impl Watcher for Log<'_> {
    fn before(&mut self, step: &Step, function: &Function) {
        self.running = Some(step.pass.name);
        if self.is_shown && self.inspection.before.contains(step.pass) {
            self.dump("Before", step, function, &self.body(function));
        }
        if self.is_shown && self.inspection.flags.print_changed.is_some() {
            self.previous = self.body(function);
        }
    }

    fn doubt(&mut self, note: Diagnostic) {
        self.entries.push(Entry::Explanation(note));
    }

    fn after(&mut self, step: &Step, function: &Function, context: &mut Context, time: Duration) {
        let (journal, flags) = (std::mem::take(&mut context.journal), self.inspection.flags);
        self.running = None;
        self.add_time(&step.label, time);
        if flags.stats {
            self.counts.extend(journal.counts.iter().map(|&(what, count)| ((step.pass.name, what), count)));
        }
        self.entries.extend((!journal.listing.is_empty()).then_some(Entry::Text(journal.listing)));
        if !self.is_shown {
            return;
        }
        for explanation in journal.explanations.into_iter().flatten() {
            let span = if explanation.span.len == 0 { function.header.span } else { explanation.span };
            self.entries
                .push(Entry::Explanation(Diagnostic::at(span, format!("{}: {}", step.pass.name, explanation.text))));
        }
        if let Some(style) = &flags.print_changed {
            match diff::unified(&self.previous, &self.body(function)).as_str() {
                "" if style.ends_with("quiet") => {}
                "" => self.dump("No change by", step, function, ""),
                diff => self.dump("Changes by", step, function, diff),
            }
        }
        if self.inspection.after.contains(step.pass) {
            self.dump("After", step, function, &self.body(function));
        }
    }
}

fn statistics(logs: &[Log]) -> String {
    let mut totals = BTreeMap::<_, u64>::new();
    logs.iter().flat_map(|log| &log.counts).for_each(|(key, count)| *totals.entry(key).or_default() += count);
    totals.iter().map(|((pass, what), count)| format!("{count:9} {pass} - {what}\n")).collect()
}

/// Times are summed over the functions, and so over the threads.
fn timings(logs: &[Log]) -> String {
    let mut totals: Vec<(&str, Duration)> = Vec::new();
    for (phase, time) in logs.iter().flat_map(|log| &log.times) {
        match totals.iter_mut().find(|(known, _)| known == phase) {
            Some((_, total)) => *total += *time,
            None => totals.push((phase, *time)),
        }
    }
    let whole: Duration = totals.iter().map(|(_, time)| time).sum();
    let line = |(phase, time): &(&str, Duration)| {
        format!("{:12.3} ms {:5.1}%  {phase}\n", time.as_secs_f64() * 1e3, 100.0 * time.div_duration_f64(whole))
    };
    totals.iter().chain([&("total", whole)]).map(line).collect()
}
