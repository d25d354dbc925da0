//! `mirc test`: finds tests, runs them in parallel and reports.

mod case;
mod junit;
mod pool;
mod process;
mod progress;
mod real_llc;
mod session;
mod whole_shell;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};

use super::console::Console;
use super::render::printable;
use super::{Command, files};
use crate::golden::Regex;
pub use case::{TestResult, TestSettings, Update, Verdict, run_test};

const EXAMPLES: &str = "\
Examples:
  mirc test tests/                       run every .mir file under tests/
  mirc test --update tests/new.mir       write its CHECK lines
  mirc test --shard 2/4 --junit out.xml tests/
  mirc test --llc build/bin/llc --verify-equiv tests/";

/// Run the RUN lines of .mir files, as lit does
///
/// Exits with 0 if a test ran and none failed, 1 otherwise, and 2 for bad usage.
#[derive(clap::Parser)]
#[command(name = "mirc test", after_help = EXAMPLES)]
pub struct Test {
    /// Test files, and folders to search for .mir files
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Rewrite the CHECK lines from the present output
    #[arg(long)]
    update: bool,
    /// With --update: show the changes, write nothing, and fail if there are any
    #[arg(long, requires = "update")]
    check: bool,
    /// Run this program wherever a RUN line says llc
    #[arg(long, value_name = "PATH")]
    llc: Option<PathBuf>,
    /// Also fail a test if a pass changes what a function computes
    #[arg(long)]
    verify_equiv: bool,
    /// Run only the tests whose path matches
    #[arg(long, value_name = "REGEX", value_parser = Regex::parse)]
    filter: Option<Regex>,
    /// Run only part I of N, counted from 1
    #[arg(long, value_name = "I/N", value_parser = parse_shard, default_value = "1/1", hide_default_value = true)]
    shard: (usize, usize),
    /// The time that each test may take
    #[arg(long, value_name = "SECONDS", value_parser = parse_timeout, default_value = "60")]
    timeout: Duration,
    /// How many tests run at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// List the tests that pass, too
    #[arg(short, long)]
    verbose: bool,
}

fn parse_shard(text: &str) -> Result<(usize, usize), &'static str> {
    let numbers = text.split_once('/').and_then(|(part, parts)| part.parse().ok().zip(parts.parse().ok()));
    numbers.filter(|(part, parts)| (1..=*parts).contains(part)).ok_or("expected I/N with I from 1 to N")
}

fn parse_timeout(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|&seconds| seconds > 0.0 && seconds <= 1e6);
    seconds.map(Duration::from_secs_f64).ok_or("expected a number above 0, up to a million")
}

impl Command for Test {
    const BAD_USAGE: u8 = 2;

    fn run(self, console: &mut Console) -> Result<u8> {
        let (started, tests) = (Instant::now(), self.discover()?);
        let update = if self.check { Update::Show } else { Update::Write };
        let settings = TestSettings {
            llc: self.llc.clone(),
            verify_equiv: self.verify_equiv,
            update: self.update.then_some(update),
            timeout: self.timeout,
        };
        progress::show(console, 0, tests.len());
        let jobs = self.jobs.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
        let mut results = Vec::new();
        for (path, result) in tests.iter().zip(pool::InOrder::start(&tests, settings, jobs)) {
            if self.verbose
                || !result.details.is_empty()
                || !matches!(result.verdict, Verdict::Passed | Verdict::FailedAsExpected)
            {
                let text = describe(&path.display().to_string(), &result);
                progress::clear(console);
                // The exit status must tell the results even if nobody reads the listing.
                let _ = console.output.write_all(printable(&text).as_bytes());
            }
            results.push(TestResult { outputs: Vec::new(), ..result });
            progress::show(console, results.len(), tests.len());
        }
        progress::clear(console);
        if let Some(path) = &self.junit {
            files::replace(path, &[junit::document(&tests, &results)])?;
        }
        let _ = writeln!(console.output, "{} in {:.2} s", summary(&results), started.elapsed().as_secs_f64());
        let has_run = results.iter().any(|result| result.verdict != Verdict::Unsupported);
        ensure!(has_run || self.shard.1 > 1, "no test could run");
        Ok(results.iter().any(|result| result.verdict.is_failure()).into())
    }
}

impl Test {
    fn discover(&self) -> Result<Vec<PathBuf>> {
        let mut found = Vec::new();
        for root in &self.paths {
            // By lit's convention, a folder named Inputs holds what tests read.
            let is_searched = |entry: &walkdir::DirEntry| entry.depth() == 0 || entry.file_name() != "Inputs";
            for entry in walkdir::WalkDir::new(root).into_iter().filter_entry(is_searched) {
                let entry = entry.map_err(|error| anyhow!("cannot search for tests: {error}"))?;
                if (entry.depth() == 0 || entry.path().extension().is_some_and(|ending| ending == "mir"))
                    && entry.path().is_file()
                {
                    found.push(entry.into_path());
                }
            }
        }
        found.sort();
        found.dedup();
        ensure!(!found.is_empty(), "found no .mir file");
        found.retain(|path| self.filter.as_ref().is_none_or(|filter| filter.is_match(&path.to_string_lossy())));
        ensure!(!found.is_empty(), "no test matches the filter");
        Ok(found.into_iter().skip(self.shard.0 - 1).step_by(self.shard.1).collect())
    }
}

fn describe(path: &str, result: &TestResult) -> String {
    let label = result.verdict.label();
    match result.verdict {
        Verdict::Unsupported => format!("{label}: {path}: {}\n", result.details),
        _ => result.details.lines().fold(format!("{label}: {path}\n"), |text, line| text + "    " + line + "\n"),
    }
}

fn summary(results: &[TestResult]) -> String {
    let mut counts = BTreeMap::<Verdict, usize>::new();
    results.iter().for_each(|result| *counts.entry(result.verdict).or_default() += 1);
    let parts: Vec<_> = counts.iter().map(|(verdict, count)| format!("{count} {}", verdict.phrase())).collect();
    if parts.is_empty() { "no test falls in this shard".to_owned() } else { parts.join(", ") }
}
