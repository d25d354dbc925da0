//! Matches text against the CHECK directives of a file, with the verdicts of LLVM's FileCheck.

pub(super) mod directive;
mod matcher;
mod mismatch;
mod numeric;
mod pattern;
mod variables;

use std::borrow::Cow;

use crate::diagnostic::Diagnostic;
use directive::{Directive, Kind};
pub use mismatch::Mismatch;
use pattern::Pattern;
use variables::{Declarations, Variables};

/// How directives are found and matched.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// `CHECK` if empty.
    pub check_prefixes: Vec<String>,
    /// `COM` and `RUN` if empty.
    pub comment_prefixes: Vec<String>,
    /// Patterns that must not occur between any two matches.
    pub implicit_check_not: Vec<String>,
    /// `NAME=text` or `#NAME=expression`.
    pub definitions: Vec<String>,
    pub match_full_lines: bool,
    pub strict_whitespace: bool,
    pub ignore_case: bool,
    /// Forget variables at each label, except those whose names start with `$`.
    pub scope_variables: bool,
    pub allow_unused_prefixes: bool,
    pub allow_dag_overlap: bool,
}

impl Options {
    /// The check prefixes in force.
    pub fn prefixes(&self) -> Vec<&str> {
        given_or(&self.check_prefixes, &["CHECK"])
    }

    fn comment_prefixes(&self) -> Vec<&str> {
        given_or(&self.comment_prefixes, &["COM", "RUN"])
    }

    /// The text as it is matched: with LF line ends and, unless whitespace is strict, one space for each run of blanks.
    pub fn normalize<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let squeezes = !self.strict_whitespace;
        if !(text.contains('\r') || squeezes && (text.contains('\t') || text.contains("  "))) {
            return text.into();
        }
        let (bytes, mut normal, mut copied) = (text.as_bytes(), String::with_capacity(text.len()), 0);
        for (at, &byte) in bytes.iter().enumerate() {
            let replacement = match (byte, bytes.get(at + 1)) {
                (b'\r', Some(b'\n')) => "",
                (b' ' | b'\t', Some(b' ' | b'\t')) if squeezes => "",
                (b'\t', _) if squeezes => " ",
                _ => continue,
            };
            normal.extend([&text[copied..at], replacement]);
            copied = at + 1;
        }
        (normal + &text[copied..]).into()
    }
}

fn given_or<'a>(given: &'a [String], default: &[&'a str]) -> Vec<&'a str> {
    if given.is_empty() { default.to_vec() } else { given.iter().map(String::as_str).collect() }
}

/// The directives of a check file, ready to be matched.
pub struct Checks<'a> {
    directives: Vec<Directive<'a>>,
    /// The implicit NOT directives.
    forbidden: Vec<Directive<'a>>,
    predefined: Variables,
    options: &'a Options,
}

impl<'a> Checks<'a> {
    pub fn parse(source: &'a str, options: &'a Options) -> Result<Checks<'a>, Diagnostic> {
        let (mut declarations, mut predefined) = (Declarations::default(), Variables::default());
        for definition in &options.definitions {
            let outcome = predefined.define(definition, &mut declarations);
            outcome.map_err(|why| Diagnostic::unlocated(format!("-D{definition}: {why}")))?;
        }
        let mut forbidden = Vec::new();
        for text in options.implicit_check_not.iter().map(|text| text.trim_end_matches([' ', '\t'])) {
            let name = "--implicit-check-not";
            let pattern = Pattern::parse(text, false, None, options, &mut declarations);
            let pattern = pattern.map_err(|why| Diagnostic::unlocated(format!("{name}: {why}")))?;
            forbidden.push(Directive { kind: Kind::Not, name, text, span: None, pattern });
        }
        let directives = directive::parse_all(source, options, &mut declarations)?;
        Ok(Checks { directives, forbidden, predefined, options })
    }

    /// The first failure under each label. `input` must come from [`Options::normalize`].
    pub fn run(&self, input: &str) -> Vec<Mismatch> {
        matcher::run(self, input)
    }
}
