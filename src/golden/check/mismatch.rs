//! Describes a failed directive: what it wanted, and what the input has in its place.

use std::ops::Range;

use super::directive::{Directive, Kind};
use super::variables::Variables;
use crate::diagnostic::{Diagnostic, Span};
use crate::golden::regex::Search;

/// How far to look for a similar line, and how much of each line to compare.
const NEARBY_LINES: usize = 2000;
const COMPARED_BYTES: usize = 1000;

/// A directive that the input does not satisfy.
#[derive(Clone, Debug)]
pub struct Mismatch {
    /// Points into the check file.
    pub directive: Diagnostic,
    /// Points into the input.
    pub input: Option<Diagnostic>,
}

impl Mismatch {
    pub(super) fn unusable(directive: &Directive, why: &str) -> Box<Mismatch> {
        let diagnostic =
            Diagnostic { span: directive.span, ..Diagnostic::unlocated(format!("{}: {why}", directive.name)) };
        Box::new(Mismatch { directive: diagnostic, input: None })
    }

    pub(super) fn forbidden(directive: &Directive, input: &str, found: Range<usize>) -> Box<Mismatch> {
        let mut mismatch = Mismatch::unusable(directive, &format!("the input has `{}`", directive.text));
        mismatch.input = Some(Diagnostic::at(span_in(input, found), "it is here"));
        mismatch
    }

    pub(super) fn missing(
        directive: &Directive,
        input: &str,
        region: Range<usize>,
        variables: &Variables,
    ) -> Box<Mismatch> {
        let mut lines = lines_in(input, region.clone());
        let (why, line) = match directive.kind {
            Kind::Next => ("the next line does not match", lines.nth(1)),
            Kind::Empty => ("the next line is not empty", lines.nth(1)),
            Kind::Same => ("the rest of the line does not match", lines.next()),
            Kind::Plain(2..) => ("the input has too few matches", most_similar(directive.text, input, lines)),
            _ => ("no line matches", most_similar(directive.text, input, lines)),
        };
        let mut mismatch = Mismatch::unusable(directive, why);
        let values = directive.pattern.describe_variables(variables);
        mismatch.directive.help = (!values.is_empty()).then(|| values.join(", "));
        mismatch.input = Some(match line {
            Some(line) => mark_difference(directive, input, line, variables),
            None => {
                Diagnostic::at(span_in(input, region.start..region.start), "nothing is left to match after this point")
            }
        });
        mismatch
    }

    /// Adds that the pattern does match, on the wrong line.
    pub(super) fn found_at(mut self: Box<Self>, input: &str, found: Range<usize>) -> Box<Mismatch> {
        self.input = self.input.map(|nearest| nearest.with_label(span_in(input, found), "its first match is here"));
        self
    }
}

/// Matching works on bytes, so a range may begin or end inside a character.
fn span_in(input: &str, mut range: Range<usize>) -> Span {
    while !input.is_char_boundary(range.start) {
        range.start -= 1;
    }
    while !input.is_char_boundary(range.end) {
        range.end += 1;
    }
    Span::new(range.start, range.len())
}

fn lines_in(input: &str, region: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let mut start = region.start;
    input.as_bytes()[region].split_inclusive(|&byte| byte == b'\n').map(move |line| {
        let length = line.strip_suffix(b"\n").unwrap_or(line).len().min(COMPARED_BYTES);
        start += line.len();
        start - line.len()..start - line.len() + length
    })
}

fn most_similar(pattern: &str, input: &str, lines: impl Iterator<Item = Range<usize>>) -> Option<Range<usize>> {
    let likeness = |line: &Range<usize>| strsim::sorensen_dice(pattern, &input[span_in(input, line.clone()).range()]);
    let rated = lines.take(NEARBY_LINES).filter(|line| !line.is_empty()).map(|line| (likeness(&line), line));
    rated.reduce(|best, next| if next.0 > best.0 { next } else { best }).map(|(_, line)| line)
}

fn mark_difference(directive: &Directive, input: &str, line: Range<usize>, variables: &Variables) -> Diagnostic {
    let arguments = directive.pattern.arguments(variables).unwrap_or_default();
    let text = &input.as_bytes()[line.clone()];
    let (offset, wanted) = Search::new(&directive.pattern.regex, &arguments, text).divergence();
    let offset = offset + text[offset..].iter().take_while(|&&byte| byte == b' ').count();
    let word = text[offset..].iter().take_while(|&&byte| byte != b' ').count();
    let span = span_in(input, line.start + offset..line.start + offset + word);
    let label = match wanted.filter(|_| directive.kind != Kind::Empty) {
        Some(wanted) => format!("expected `{}`", String::from_utf8_lossy(wanted).trim()),
        None => "differs from here on".to_owned(),
    };
    Diagnostic::at(span, "the nearest line of the input").with_label(span, label)
}
