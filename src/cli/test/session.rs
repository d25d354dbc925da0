//! Executes the RUN lines of one test. mirc's own tools run in this process; other programs are started.

use std::ffi::OsString;
use std::fs::OpenOptions;
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::case::TestSettings;
use super::real_llc::{self, Judgement};
use super::{process, whole_shell};
use crate::cli::check::Check;
use crate::cli::crash::Crash;
use crate::cli::{Captured, Tool, arguments, files};
use crate::diagnostic::Span;
use crate::golden::script::{Paths, Script};
use crate::golden::shell::{self, Line, Pipeline, Redirection, Stage, quote};
use crate::golden::update::Recording;
use crate::passes::driver::UNDECIDED_NOTE;

/// Why a test did not reach its end.
pub enum Stop {
    /// The RUN line, and what it printed.
    Failed(Span, String),
    Lacking(String),
    Error(anyhow::Error),
}

impl From<anyhow::Error> for Stop {
    fn from(error: anyhow::Error) -> Stop {
        Stop::Error(error)
    }
}

/// Where a stream of a command goes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sink<'a> {
    Pipe,
    Log,
    File(&'a str),
}

pub struct Session<'a> {
    settings: &'a TestSettings,
    paths: Paths,
    scratch: Option<TempDir>,
    /// What the current RUN line has printed, and why it fails.
    log: String,
    pub deadline: Instant,
    pub outputs: Vec<(String, Captured)>,
    /// When updating, what would have been checked.
    pub recordings: Vec<Recording>,
    /// When updating, the other text that was checked against this file, and must still pass.
    pub other_checks: Vec<Recording>,
    /// What the user should know even though the test passes.
    pub remarks: String,
}

impl<'a> Session<'a> {
    pub fn new(path: &Path, script: &Script, settings: &'a TestSettings) -> Result<Session<'a>> {
        let needs_scratch =
            script.runs.iter().any(|run| ["%t", "%T", "%/t", "%/T"].iter().any(|name| run.text.contains(name)));
        let scratch = needs_scratch.then(|| TempDir::with_prefix("mirc-test-")).transpose()?;
        let scratch_folder = scratch.as_ref().map_or(Path::new(""), TempDir::path);
        // The path must stay right after a `cd`, and must not read as a flag.
        let is_movable =
            script.runs.iter().any(|run| run.text.contains("cd ")) || path.to_string_lossy().starts_with('-');
        let path = if is_movable { std::path::absolute(path)? } else { path.to_owned() };
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let paths = Paths {
            file: path.to_str().context("the path is not UTF-8")?.to_owned(),
            folder: folder.display().to_string(),
            scratch_file: scratch_folder.join("test.tmp").display().to_string(),
            scratch_folder: scratch_folder.display().to_string(),
        };
        let (log, outputs, recordings, other_checks, remarks) = Default::default();
        let deadline = Instant::now() + settings.timeout;
        Ok(Session { settings, paths, scratch, log, deadline, outputs, recordings, other_checks, remarks })
    }

    /// The command that reproduces a failure may read them.
    pub fn keep_scratch_files(&mut self) {
        self.scratch.take().map(TempDir::keep);
    }

    pub fn run(&mut self, script: &Script) -> Result<(), Stop> {
        if script.runs.iter().any(|run| run.text.contains("%if ")) {
            return Err(Stop::Lacking("lit's %if".to_owned()));
        }
        let texts: Vec<_> = script.runs.iter().map(|run| self.paths.substitute(&run.text)).collect();
        let parse = |text: &String| shell::parse(text).map_err(|why| anyhow::anyhow!("cannot read `{text}`: {why}"));
        let lines = texts.iter().map(parse).collect::<Result<Vec<_>>>()?;
        if lines.iter().any(|line| line.needs_shell) {
            return self.run_in_shell(script, &texts, &lines);
        }
        for (run, line) in script.runs.iter().zip(&lines) {
            let mut succeeded = true;
            for pipeline in &line.pipelines {
                if pipeline.condition.is_none_or(|wanted| wanted == succeeded) {
                    succeeded = self.run_pipeline(pipeline)?;
                }
            }
            let log = std::mem::take(&mut self.log);
            if !succeeded {
                return Err(Stop::Failed(run.span, log));
            }
        }
        Ok(())
    }

    fn run_in_shell(&mut self, script: &Script, texts: &[String], lines: &[Line]) -> Result<(), Stop> {
        if self.settings.update.is_some() {
            return Err(Stop::Lacking("--update for RUN lines that need a whole shell".to_owned()));
        }
        if self.settings.verify_equiv {
            self.remarks += "equivalence is not checked, since the RUN lines need a whole shell\n";
        }
        if let Some(what) = self.settings.llc.is_none().then(|| whole_shell::lacking(lines)).flatten() {
            return Err(Stop::Lacking(what));
        }
        let done = whole_shell::run(texts, self.settings.llc.as_deref(), self.deadline)?;
        let Some(index) = usize::from(done.status).checked_sub(1) else { return Ok(()) };
        let log =
            format!("{}to reproduce: mirc test {}", String::from_utf8_lossy(&done.errors), quote(&self.paths.file));
        Err(Stop::Failed(script.runs.get(index).unwrap_or(&script.runs[0]).span, log))
    }

    /// A pipeline fails if any of its commands does.
    fn run_pipeline(&mut self, pipeline: &Pipeline) -> Result<bool, Stop> {
        let mut piped = Vec::new();
        for (index, stage) in pipeline.stages.iter().enumerate() {
            let status;
            (status, piped) = match Tool::named(&stage.words[0]) {
                Some(tool) => self.run_tool(tool, stage, piped)?,
                None => self.run_other(stage, &piped)?,
            };
            let has_crashed = status == Crash::STATUS && !stage.negations.contains(&true);
            if has_crashed || (status == 0) == (stage.negations.len() % 2 == 1) {
                let commands: Vec<_> = pipeline.stages[..=index].iter().map(|stage| self.reproduction(stage)).collect();
                let expectation = if status == 0 { ", but must fail" } else { "" };
                self.log += &format!(
                    "{} exits with {status}{expectation}\nto reproduce: {}\n",
                    stage.words[0],
                    commands.join(" | ")
                );
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn reproduction(&self, stage: &Stage) -> String {
        let arguments = stage.text.split_once(' ').map_or("", |(_, arguments)| arguments);
        match (Tool::named(&stage.words[0]), &self.settings.llc) {
            (Some(Tool::Llc), Some(llc)) => format!("{} {arguments}", quote(&llc.to_string_lossy())),
            (Some(Tool::Llc), None) if self.settings.verify_equiv => format!("mirc --verify-equiv {arguments}"),
            (Some(Tool::Llc), None) => format!("mirc {arguments}"),
            (Some(Tool::FileCheck), _) => format!("mirc check {arguments}"),
            _ => stage.text.clone(),
        }
    }

    fn run_other(&mut self, stage: &Stage, input: &[u8]) -> Result<(u8, Vec<u8>), Stop> {
        let input = redirected_input(stage, input)?;
        let done = process::run(Command::new(&stage.words[0]).args(&stage.words[1..]), &input, self.deadline)?;
        Ok((done.status, self.distribute(stage, &done)?))
    }

    fn run_tool(&mut self, tool: Tool, stage: &Stage, input: Vec<u8>) -> Result<(u8, Vec<u8>), Stop> {
        let arguments: Vec<OsString> = stage.words[1..].iter().map(Into::into).collect();
        let (tool, mut arguments) = match (tool, arguments.split_first()) {
            (Tool::Mirc, Some((first, rest))) if first == "check" => (Tool::FileCheck, rest.to_vec()),
            _ => (tool, arguments),
        };
        let input = redirected_input(stage, &input)?;
        if tool == Tool::FileCheck && stage.negations.is_empty() && self.record(&arguments, &input) {
            return Ok((0, Vec::new()));
        }
        let mut done = match &self.settings.llc {
            Some(llc) if tool == Tool::Llc => self.run_real_llc(llc, stage, &input)?,
            _ => {
                if self.settings.verify_equiv && tool.runs_passes(&arguments) {
                    arguments.insert(0, "--verify-equiv".into());
                }
                tool.capture(&arguments, &input)
            }
        };
        // A test of that very refusal says `mirc`. A flag that `mirc check` lacks is a slip, since it has all of FileCheck's.
        let may_lack = tool == Tool::Llc || tool == Tool::Mirc && stage.negations.is_empty();
        if let Some(what) = done.lacking.take().filter(|_| may_lack) {
            return Err(Stop::Lacking(what));
        }
        let errors = String::from_utf8_lossy(&done.errors);
        if self.settings.verify_equiv && done.status == 0 && errors.contains(UNDECIDED_NOTE) {
            self.remarks += &errors;
        }
        let result = (done.status, self.distribute(stage, &done)?);
        if tool != Tool::FileCheck {
            self.outputs.push((stage.text.clone(), done));
        }
        Ok(result)
    }

    fn run_real_llc(&mut self, llc: &Path, stage: &Stage, input: &[u8]) -> Result<Captured> {
        let mut done = process::run(Command::new(llc).args(&stage.words[1..]), input, self.deadline)?;
        if self.settings.verify_equiv && done.status == 0 && stage.negations.is_empty() {
            match real_llc::judge(&stage.words[1..], input, &done.output)? {
                Judgement::Sound => {}
                Judgement::Doubtful(why) => self.remarks += &why,
                Judgement::Wrong(why) => (done.status, self.log) = (1, format!("{}{why}", self.log)),
            }
        }
        Ok(done)
    }

    /// When updating, keeps the text that a FileCheck command would match against this file. Returns whether it is MIR.
    fn record(&mut self, arguments: &[OsString], input: &[u8]) -> bool {
        let Some(check) = self.settings.update.and_then(|_| arguments::parse_quietly::<Check>(arguments)) else {
            return false;
        };
        let text = if files::is_standard_stream(&check.input_file) {
            Ok(input.to_vec())
        } else {
            files::read_file(&check.input_file)
        };
        let output = text.ok().and_then(|bytes| String::from_utf8(bytes).ok());
        let Some(output) = output.filter(|_| check.check_file == Path::new(&self.paths.file)) else { return false };
        let is_mir = output.starts_with("---");
        let list = if is_mir { &mut self.recordings } else { &mut self.other_checks };
        list.push(Recording { options: check.options(), output });
        is_mir
    }

    /// Sends both streams where the redirections say, and returns what reaches the pipe.
    fn distribute(&mut self, stage: &Stage, done: &Captured) -> Result<Vec<u8>> {
        let (mut sinks, mut piped) = ([Sink::Pipe, Sink::Log], Vec::new());
        let open = |path: &str, append: bool| {
            let file = OpenOptions::new().create(true).write(true).append(append).truncate(!append).open(path);
            file.with_context(|| format!("cannot write {path}"))
        };
        for redirection in &stage.redirections {
            match redirection {
                Redirection::Output { stream, path, append } => {
                    sinks[stream - 1] = open(path, *append).map(|_| Sink::File(path))?
                }
                Redirection::Duplicate { stream, of } => sinks[stream - 1] = sinks[of - 1],
                Redirection::Input(_) => {}
            }
        }
        for (sink, bytes) in [(sinks[1], &done.errors), (sinks[0], &done.output)] {
            match sink {
                Sink::Pipe => piped.extend_from_slice(bytes),
                Sink::Log => self.log += &String::from_utf8_lossy(bytes),
                Sink::File(path) => open(path, true)?.write_all(bytes)?,
            }
        }
        if done.status != 0 && sinks[1] != Sink::Log && stage.negations.is_empty() {
            self.log += &String::from_utf8_lossy(&done.errors);
        }
        Ok(piped)
    }
}

fn redirected_input<'i>(stage: &Stage, piped: &'i [u8]) -> Result<std::borrow::Cow<'i, [u8]>> {
    let file = stage.redirections.iter().rev().find_map(|redirection| match redirection {
        Redirection::Input(path) => Some(Path::new(path)),
        _ => None,
    });
    file.map_or(Ok(piped.into()), |path| files::read_file(path).map(Into::into))
}
