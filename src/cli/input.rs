//! Loads a MIR file for the target that the flags choose, and works through its functions.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::console::{Console, Reported};
use super::crash::Crash;
use super::{arguments, files};
use crate::diagnostic::{Diagnostic, Span};
use crate::golden::{script, shell};
use crate::mir::{IrFunction, Module, Source, TargetName};
use crate::parse::{self, Document, TargetOptions};
use crate::passes::pipeline::Refusal;

/// Below this, starting threads costs more than they save.
const PARALLEL_FROM_BYTES: usize = 200_000;

#[derive(clap::Args)]
#[command(
    next_help_heading = "Target [default: that of the IR, else of the first RUN line, else amdgcn-amd-amdhsa and gfx906]"
)]
pub struct TargetFlags {
    /// Such as amdgcn-amd-amdhsa
    #[arg(long, value_name = "TRIPLE")]
    mtriple: Option<String>,
    /// Only amdgcn
    #[arg(long, value_name = "ARCH")]
    march: Option<String>,
    /// Such as gfx90a; see --list-cpus
    #[arg(long, value_name = "CPU")]
    pub mcpu: Option<String>,
    /// Such as +wavefrontsize64,-xnack
    #[arg(long, value_name = "FEATURES")]
    mattr: Vec<String>,
}

impl TargetFlags {
    /// The flags that name the target which a file was read for.
    pub fn of(input: &Input) -> TargetFlags {
        let TargetName { triple, cpu, features } = input.module.target.clone();
        let given = |text: String| (!text.is_empty()).then_some(text);
        TargetFlags { mtriple: Some(triple), march: None, mcpu: given(cpu), mattr: Vec::from_iter(given(features)) }
    }

    /// The target where neither the flags nor the IR name one.
    fn fallback(&self, source: &str) -> TargetName {
        let line = self.mtriple.is_none().then(|| shell::parse(&script::first_run_line(source)?).ok()).flatten();
        let words =
            line.as_ref().and_then(|line| line.pipelines.first()).map_or(&[][..], |pipeline| &pipeline.stages[0].words);
        let value = |flag| arguments::value_of(words, flag);
        let triple = self.march.as_deref().or(value("mtriple")).or(value("march"));
        TargetName {
            triple: triple.unwrap_or("amdgcn-amd-amdhsa").to_owned(),
            cpu: value("mcpu").unwrap_or(if triple.is_some() { "" } else { "gfx906" }).to_owned(),
            features: arguments::values_of(words, "mattr").collect::<Vec<_>>().join(","),
        }
    }
}

fn read_source(path: &Path, name: &str, console: &mut Console) -> Result<Source> {
    if let Some(Ok(source)) = files::map_if_large(path).map(Source::try_from) {
        return Ok(source);
    }
    let text = String::from_utf8(files::read_bytes(path, console)?).map_err(|error| {
        let diagnostic = Diagnostic::at(Span::new(error.utf8_error().valid_up_to(), 0), "the file is not UTF-8 text");
        console.report_errors(name, &String::from_utf8_lossy(error.as_bytes()), [&diagnostic]);
        Reported
    })?;
    Ok(text.into())
}

/// A file that has been split into its functions' documents.
pub struct Input {
    /// What diagnostics call it.
    pub name: String,
    pub module: Arc<Module>,
    pub documents: Vec<Document>,
}

impl Input {
    /// Prints the file's own errors before it fails.
    pub fn load(path: &Path, target: &TargetFlags, console: &mut Console) -> Result<Input> {
        ensure!(target.march.as_ref().is_none_or(|arch| arch == "amdgcn"), "mirc has only the architecture amdgcn");
        let name = files::display_name(path);
        let source = read_source(path, &name, console)?;
        // The IR takes a feature only with its sign.
        let signed = |name: &str| if name.starts_with(['+', '-']) { name.to_owned() } else { format!("+{name}") };
        let names = target.mattr.iter().flat_map(|list| list.split(',')).map(str::trim).filter(|name| !name.is_empty());
        let features = (!target.mattr.is_empty()).then(|| names.map(signed).collect::<Vec<_>>().join(","));
        let options = TargetOptions { triple: target.mtriple.clone(), cpu: target.mcpu.clone(), features };
        let fallback = target.fallback(&source);
        let (module, documents) = parse::split(source, &options, &fallback).map_err(|rejected| {
            console.report_errors(&name, &rejected.source, &rejected.diagnostics);
            Reported
        })?;
        // Checks the flags once, and even if every function names a processor of its own.
        module.subtarget_of(&IrFunction::default()).map_err(Refusal::invalid)?;
        Ok(Input { name, module, documents })
    }

    pub fn require_functions(&self, names: &[String]) -> Result<()> {
        let known = || self.documents.iter().map(|document| document.name.as_str());
        let Some(name) = names.iter().find(|name| !known().any(|other| other == *name)) else { return Ok(()) };
        Err(Refusal::invalid(
            Diagnostic::unlocated(format!("{} has no function `{name}`", self.name)).suggesting(name, known()),
        )
        .into())
    }

    /// Each function's result, unless any has errors, which are then printed.
    pub fn require_success<T>(
        &self,
        results: Vec<Result<Result<T, Vec<Diagnostic>>, Crash>>,
        console: &mut Console,
    ) -> Result<Vec<T>> {
        let (mut values, mut errors) = (Vec::new(), Vec::new());
        for result in results {
            result?.map_or_else(|diagnostics| errors.extend(diagnostics), |value| values.push(value));
        }
        if errors.is_empty() {
            return Ok(values);
        }
        console.report_errors(&self.name, self.module.source(), &errors);
        Err(Reported.into())
    }

    /// The results of `work`, in the file's order. Each thread holds one function at a time.
    pub fn map<T: Send>(&self, work: impl Fn(&Document) -> T + Sync) -> Vec<T> {
        let is_large = self.documents.len() > 1 && self.module.source().len() >= PARALLEL_FROM_BYTES;
        match is_large.then(|| rayon::ThreadPoolBuilder::new().stack_size(super::STACK_BYTES).build()) {
            Some(Ok(pool)) => pool.install(|| self.documents.par_iter().with_max_len(1).map(&work).collect()),
            _ => self.documents.iter().map(work).collect(),
        }
    }
}
