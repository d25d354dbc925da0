//! One test file, from its text to its verdict.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};

use super::process::TimedOut;
use super::session::{Session, Stop};
use crate::cli::files;
use crate::cli::render::{ErrorFormat, Severity, SourceFile};
use crate::diagnostic::Diagnostic;
use crate::golden::script::Script;
use crate::golden::update;

/// What `mirc test --update` does with the new text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    Write,
    Show,
}

/// The flags of `mirc test` that apply to each file.
#[derive(Clone, Debug)]
pub struct TestSettings {
    /// The program to run in place of mirc where a RUN line says `llc`.
    pub llc: Option<PathBuf>,
    pub verify_equiv: bool,
    pub update: Option<Update>,
    pub timeout: Duration,
}

/// How a test ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Passed,
    Updated,
    FailedAsExpected,
    Unsupported,
    Failed,
    PassedUnexpectedly,
    TimedOut,
    Outdated,
}

impl Verdict {
    pub fn is_failure(self) -> bool {
        self >= Verdict::Failed
    }

    pub(super) fn label(self) -> &'static str {
        self.names().0
    }

    pub(super) fn phrase(self) -> &'static str {
        self.names().1
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Verdict::Passed => ("PASS", "passed"),
            Verdict::Updated => ("UPDATED", "updated"),
            Verdict::FailedAsExpected => ("XFAIL", "failed as expected"),
            Verdict::Unsupported => ("UNSUPPORTED", "unsupported"),
            Verdict::Failed => ("FAIL", "failed"),
            Verdict::PassedUnexpectedly => ("XPASS", "passed unexpectedly"),
            Verdict::TimedOut => ("TIMEOUT", "timed out"),
            Verdict::Outdated => ("OUTDATED", "out of date"),
        }
    }
}

/// A verdict with its evidence.
#[derive(Clone, Debug)]
pub struct TestResult {
    pub verdict: Verdict,
    /// Why, unless it simply passed.
    pub details: String,
    /// Each `llc` or `mirc` command that ran, with what it printed.
    pub outputs: Vec<(String, crate::cli::Captured)>,
    pub time: Duration,
}

impl TestResult {
    pub(super) fn new(verdict: Verdict, details: String) -> TestResult {
        TestResult { verdict, details, outputs: Vec::new(), time: Duration::ZERO }
    }

    pub(super) fn timed_out(timeout: Duration) -> TestResult {
        let details = format!("it did not end within {} s; --timeout sets the limit", timeout.as_secs_f64());
        TestResult { time: timeout, ..TestResult::new(Verdict::TimedOut, details) }
    }
}

/// Runs the RUN lines of the file at `path`.
pub fn run_test(path: &Path, settings: &TestSettings) -> TestResult {
    let started = Instant::now();
    match judge(path, settings) {
        Ok(result) => TestResult { time: started.elapsed(), ..result },
        Err(error) if error.is::<TimedOut>() => TestResult::timed_out(settings.timeout),
        Err(error) => TestResult::new(Verdict::Failed, format!("{error:#}")),
    }
}

fn judge(path: &Path, settings: &TestSettings) -> Result<TestResult> {
    let bytes = files::read_file(path)?;
    let (name, source) = (path.display().to_string(), String::from_utf8_lossy(&bytes));
    let located =
        |diagnostic| SourceFile::new(&name, &source).render(Severity::Error, &diagnostic, ErrorFormat::Short, false);
    let script = Script::parse(&source, &features(settings)).map_err(|diagnostic| anyhow!(located(diagnostic)))?;
    if let Some(condition) = script.excluded_by {
        return Ok(TestResult::new(Verdict::Unsupported, condition));
    }
    anyhow::ensure!(!script.runs.is_empty(), "the file has no RUN line");
    let mut session = Session::new(path, &script, settings)?;
    let (verdict, details) = match (session.run(&script), script.expects_failure) {
        (Err(Stop::Error(error)), _) => return Err(error),
        (Err(Stop::Lacking(what)), _) => (Verdict::Unsupported, format!("mirc lacks {what}")),
        (Err(Stop::Failed(..)), true) => (Verdict::FailedAsExpected, String::new()),
        (Err(Stop::Failed(span, log)), false) => {
            session.keep_scratch_files();
            (Verdict::Failed, located(Diagnostic::at(span, "this RUN line fails")) + &log)
        }
        (Ok(()), true) if settings.update.is_some() => {
            (Verdict::Unsupported, "a test with XFAIL is not updated".to_owned())
        }
        (Ok(()), true) => (Verdict::PassedUnexpectedly, "it passes, but has an XFAIL line".to_owned()),
        (Ok(()), false) => match settings.update.filter(|_| !session.recordings.is_empty()) {
            Some(mode) => update_file(path, &bytes, &session, mode)?,
            None => (Verdict::Passed, std::mem::take(&mut session.remarks)),
        },
    };
    Ok(TestResult { outputs: session.outputs, ..TestResult::new(verdict, details) })
}

/// The names that are true in REQUIRES, UNSUPPORTED and XFAIL lines.
fn features(settings: &TestSettings) -> Vec<&'static str> {
    let system = match std::env::consts::OS {
        "linux" => "system-linux",
        "macos" => "system-darwin",
        "windows" => "system-windows",
        _ => "system-other",
    };
    vec![if settings.llc.is_some() { "llc" } else { "mirc" }, "amdgpu-registered-target", "shell", system]
}

fn update_file(path: &Path, bytes: &[u8], session: &Session, mode: Update) -> Result<(Verdict, String)> {
    let old = str::from_utf8(bytes).context("cannot update a file that is not UTF-8")?;
    let new = update::rewrite(old, &session.recordings).map_err(anyhow::Error::msg)?;
    session.other_checks.iter().try_for_each(|check| update::confirm(&new, check)).map_err(anyhow::Error::msg)?;
    if new == old {
        return Ok((Verdict::Passed, String::new()));
    }
    if mode == Update::Show {
        return Ok((Verdict::Outdated, crate::cli::diff::unified(old, &new)));
    }
    anyhow::ensure!(Instant::now() < session.deadline, TimedOut);
    files::replace(path, &[new]).map(|()| (Verdict::Updated, String::new()))
}
