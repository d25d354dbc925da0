//! The streams of one command. Tests that run inside this process get buffers in their place.

use std::io::{Read, Write};

use super::crash::Crash;
use super::render::{ErrorFormat, Severity, SourceFile};
use crate::diagnostic::Diagnostic;
use crate::passes::pipeline::Refusal;

const MAX_SHOWN_ERRORS: usize = 100;

pub struct Console<'a> {
    pub input: &'a mut dyn Read,
    pub output: &'a mut (dyn Write + Send),
    pub errors: &'a mut (dyn Write + Send),
    /// Whether `errors` is a terminal.
    pub is_terminal: bool,
    /// Whether `errors` may carry colour.
    pub colour: bool,
    pub error_format: ErrorFormat,
    /// The pass or flag that the command was refused for, if mirc lacks it.
    pub lacking: Option<String>,
}

/// A failure whose diagnostics have already been printed.
#[derive(Debug)]
pub struct Reported;

impl std::fmt::Display for Reported {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("the input has errors")
    }
}

impl std::error::Error for Reported {}

impl<'a> Console<'a> {
    pub fn new(
        input: &'a mut dyn Read,
        output: &'a mut (dyn Write + Send),
        errors: &'a mut (dyn Write + Send),
        is_terminal: bool,
    ) -> Console<'a> {
        let colour = is_terminal && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        Console { input, output, errors, is_terminal, colour, error_format: ErrorFormat::Human, lacking: None }
    }

    /// Writes to standard error. If that fails there is nowhere left to say so.
    pub fn log(&mut self, text: impl AsRef<[u8]>) {
        let _ = self.errors.write_all(text.as_ref());
    }

    pub fn report(&mut self, severity: Severity, file: &SourceFile, diagnostic: &Diagnostic) {
        if let Some(what) = &diagnostic.lacking {
            self.lacking = Some(what.to_string());
        }
        self.log(file.render(severity, diagnostic, self.error_format, self.colour));
    }

    /// Prints errors that point into `text`, the contents of the file `name`.
    pub fn report_errors<'d>(&mut self, name: &str, text: &str, diagnostics: impl IntoIterator<Item = &'d Diagnostic>) {
        let (file, mut diagnostics) = (SourceFile::new(name, text), diagnostics.into_iter());
        diagnostics
            .by_ref()
            .take(MAX_SHOWN_ERRORS)
            .for_each(|diagnostic| self.report(Severity::Error, &file, diagnostic));
        if let more @ 1.. = diagnostics.count() {
            self.report(Severity::Note, &file, &Diagnostic::unlocated(format!("{more} more errors are not shown")));
        }
    }

    /// Prints the error that ended a command, and returns its exit status if it has one of its own.
    pub fn fail(&mut self, error: &anyhow::Error) -> Option<u8> {
        if error.is::<Reported>() {
            return None;
        }
        let mut diagnostic = Diagnostic::unlocated(format!("{error:#}"));
        if let Some(refusal) = error.downcast_ref::<Box<Refusal>>() {
            diagnostic.help.clone_from(&refusal.diagnostic.help);
            diagnostic.lacking.clone_from(&refusal.diagnostic.lacking);
        }
        if error.is::<Crash>() {
            diagnostic = diagnostic.with_help("this is a bug in mirc; please report it with the command and its input");
        }
        self.report_errors("", "", [&diagnostic]);
        error.is::<Crash>().then_some(Crash::STATUS)
    }
}
