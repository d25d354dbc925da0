//! Diagnostics as text: for people, for editors and for scripts.

use std::borrow::Cow;
use std::fmt::Write;

use miette::{
    GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteDiagnostic, MietteError, MietteSpanContents, SourceCode,
    SourceSpan, SpanContents,
};
use serde_json::json;

use crate::diagnostic::{Diagnostic, Span};

/// A diagnostic on a longer line is shown without the line.
const LONGEST_SHOWN_LINE: usize = 4000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum ErrorFormat {
    /// With the source line
    #[default]
    Human,
    /// FILE:LINE:COLUMN: error: MESSAGE
    Short,
    /// One object on each line
    Json,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Note,
}

impl Severity {
    fn name(self) -> &'static str {
        if self == Severity::Error { "error" } else { "note" }
    }
}

/// A file's text with an index of its lines.
pub struct SourceFile<'a> {
    name: &'a str,
    text: Cow<'a, str>,
    line_starts: Vec<u32>,
}

impl<'a> SourceFile<'a> {
    pub fn new(name: &'a str, text: &'a str) -> SourceFile<'a> {
        let breaks = memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at as u32 + 1);
        SourceFile { name, text: printable(text), line_starts: std::iter::once(0).chain(breaks).collect() }
    }

    /// The line and the column in characters, both counted from 1.
    pub fn position(&self, offset: usize) -> (usize, usize) {
        let line = self.line_of(offset);
        let before = self.text.get(self.line_start(line)..offset).unwrap_or_default();
        (line + 1, before.trim_start_matches('\u{feff}').chars().count() + 1)
    }

    /// `FILE:LINE:COLUMN`, or the program's name for no place at all.
    pub fn location(&self, span: Option<Span>) -> String {
        let position = span.map(|span| self.position(span.start as usize));
        position.map_or("mirc".to_owned(), |(line, column)| format!("{}:{line}:{column}", self.name))
    }

    pub fn render(&self, severity: Severity, diagnostic: &Diagnostic, format: ErrorFormat, colour: bool) -> String {
        match format {
            ErrorFormat::Json => self.json(severity, diagnostic),
            ErrorFormat::Human => {
                self.excerpt(severity, diagnostic, colour).unwrap_or_else(|| self.short(severity, diagnostic))
            }
            ErrorFormat::Short => self.short(severity, diagnostic),
        }
    }

    fn short(&self, severity: Severity, diagnostic: &Diagnostic) -> String {
        let mut text = String::new();
        let mut line = |span, kind: &str, message: &str| {
            let _ = writeln!(text, "{}: {kind}: {}", self.location(span), printable(message));
        };
        line(diagnostic.span, severity.name(), &diagnostic.message);
        diagnostic.labels.iter().for_each(|(span, label)| line(Some(*span), "note", label));
        diagnostic.advice().iter().for_each(|help| line(diagnostic.span, "help", help));
        text
    }

    fn json(&self, severity: Severity, diagnostic: &Diagnostic) -> String {
        let place = |span: Option<Span>, message: &str| {
            let (line, column) = span.map(|span| self.position(span.start as usize)).unzip();
            let (file, length) = span.map(|span| (self.name, span.len)).unzip();
            json!({ "message": message, "file": file, "line": line, "column": column, "length": length })
        };
        let mut object = place(diagnostic.span, &diagnostic.message);
        object["severity"] = severity.name().into();
        object["help"] = diagnostic.advice().into();
        object["labels"] = diagnostic.labels.iter().map(|(span, label)| place(Some(*span), label)).collect();
        format!("{object}\n")
    }

    fn excerpt(&self, severity: Severity, diagnostic: &Diagnostic, colour: bool) -> Option<String> {
        let span = diagnostic.span?;
        let label_of =
            |span| diagnostic.labels.iter().find(|(other, _)| *other == span).map(|(_, label)| printable(label).into());
        let mut labels = vec![LabeledSpan::new_primary_with_span(label_of(span), self.first_line(span)?)];
        for &(other, _) in diagnostic.labels.iter().filter(|(other, _)| *other != span) {
            labels.push(LabeledSpan::new_with_span(label_of(other), self.first_line(other)?));
        }
        let mut details = MietteDiagnostic::new(printable(&diagnostic.message)).with_labels(labels);
        details.help = diagnostic.advice().map(|help| printable(&help).into());
        details.severity = (severity == Severity::Note).then_some(miette::Severity::Advice);
        let mut theme = if colour { GraphicalTheme::unicode() } else { GraphicalTheme::unicode_nocolor() };
        (theme.characters.error, theme.characters.advice) = ("error:".into(), "note:".into());
        let handler = GraphicalReportHandler::new_themed(theme).with_wrap_lines(false).with_context_lines(0);
        let mut text = String::new();
        handler.render_report(&mut text, &Excerpt { details, file: self }).ok()?;
        Some(text.trim_start_matches(' ').to_owned())
    }

    /// The part of `span` that is on its first line, if that line can be shown.
    fn first_line(&self, span: Span) -> Option<SourceSpan> {
        let line = self.line_of(span.start as usize);
        let marked = self.text.get(span.range())?.lines().next().unwrap_or_default();
        let fits = self.line_start(line + 1) - self.line_start(line) <= LONGEST_SHOWN_LINE;
        fits.then(|| (span.start as usize, marked.len()).into())
    }

    /// Counted from 0.
    pub fn line_of(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start as usize <= offset) - 1
    }

    fn line_start(&self, line: usize) -> usize {
        self.line_starts.get(line).map_or(self.text.len(), |&start| start as usize)
    }
}

/// Keeps escape sequences in the user's text from reaching the terminal. Offsets stay as they are.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| c.is_ascii_control() && !matches!(c, '\n' | '\r' | '\t');
    if text.bytes().any(|byte| is_unsafe(byte.into())) { text.replace(is_unsafe, "?").into() } else { text.into() }
}

/// miette's own implementation for strings scans the file from its start for every label.
impl SourceCode for SourceFile<'_> {
    fn read_span<'a>(
        &'a self,
        span: &SourceSpan,
        _: usize,
        _: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        let (first, last) = (self.line_of(span.offset()), self.line_of(span.offset() + span.len().saturating_sub(1)));
        let range = self.line_start(first)..self.line_start(last + 1);
        let (data, column) = (&self.text.as_bytes()[range.clone()], self.position(span.offset()).1 - 1);
        Ok(Box::new(MietteSpanContents::new_named(
            self.name.to_owned(),
            data,
            range.into(),
            first,
            column,
            last + 1 - first,
        )))
    }
}

struct Excerpt<'a> {
    details: MietteDiagnostic,
    file: &'a SourceFile<'a>,
}

impl std::fmt::Display for Excerpt<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.details.message)
    }
}

impl std::fmt::Debug for Excerpt<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.details.fmt(out)
    }
}

impl std::error::Error for Excerpt<'_> {}

impl miette::Diagnostic for Excerpt<'_> {
    fn severity(&self) -> Option<miette::Severity> {
        self.details.severity
    }

    fn help(&self) -> Option<Box<dyn std::fmt::Display + '_>> {
        self.details.help()
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        self.details.labels()
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(self.file)
    }
}
