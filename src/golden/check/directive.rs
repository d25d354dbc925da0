//! Finds the directives of a check file.

use super::Options;
use super::pattern::Pattern;
use super::variables::Declarations;
use crate::diagnostic::{Diagnostic, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Matches this many times in a row.
    Plain(u32),
    Next,
    Same,
    Empty,
    Not,
    Dag,
    Label,
}

const SUFFIXES: [(&str, Kind); 6] = [
    ("NEXT", Kind::Next),
    ("SAME", Kind::Same),
    ("EMPTY", Kind::Empty),
    ("NOT", Kind::Not),
    ("DAG", Kind::Dag),
    ("LABEL", Kind::Label),
];

#[derive(Clone, Debug)]
pub struct Directive<'a> {
    pub kind: Kind,
    /// Such as `CHECK-NEXT`.
    pub name: &'a str,
    /// The pattern as it is written.
    pub text: &'a str,
    /// `None` for a pattern from the command line.
    pub span: Option<Span>,
    pub pattern: Pattern,
}

/// The head of a directive, up to its colon.
pub struct Head<'a> {
    pub prefix: &'a str,
    /// The offset in the line.
    pub start: usize,
    pub name: &'a str,
    kind: Result<Kind, &'static str>,
    is_literal: bool,
}

/// The first directive in `line`, unless a comment directive precedes it. Both lists must be sorted longest first.
pub fn find_head<'a>(line: &'a str, prefixes: &[&'a str], comment_prefixes: &[&str]) -> Option<Head<'a>> {
    let is_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_';
    let bytes = line.as_bytes();
    for start in (0..bytes.len()).filter(|&at| is_word(bytes[at]) && (at == 0 || !is_word(bytes[at - 1]))) {
        let word = &line[start..];
        if comment_prefixes.iter().any(|prefix| word.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(':'))) {
            return None;
        }
        if let Some(prefix) = prefixes.iter().find(|prefix| word.starts_with(**prefix))
            && let Some((suffix, _)) = word[prefix.len()..].split_once(':')
            && let Some((kind, is_literal)) = parse_suffix(suffix)
        {
            return Some(Head { prefix, start, name: &word[..prefix.len() + suffix.len()], kind, is_literal });
        }
    }
    None
}

fn parse_suffix(suffix: &str) -> Option<(Result<Kind, &'static str>, bool)> {
    let (suffix, modifiers) = suffix.split_once('{').map_or((suffix, None), |(suffix, rest)| (suffix, Some(rest)));
    if let Some(modifiers) = modifiers {
        modifiers.strip_suffix('}')?.split(',').all(|modifier| modifier.trim() == "LITERAL").then_some(())?;
    }
    let named = |name: &str| SUFFIXES.iter().find(|(known, _)| *known == name).map(|&(_, kind)| kind);
    let kind = match suffix.strip_prefix(['-', '_']) {
        None => suffix.is_empty().then_some(Ok(Kind::Plain(1)))?,
        Some(name) => match (name.strip_prefix("COUNT-"), name.strip_prefix("NOT-").or(name.strip_suffix("-NOT"))) {
            (Some(count), _) => count.parse().ok().filter(|&n| n > 0).map(Kind::Plain).ok_or("needs a positive count"),
            (_, Some("DAG" | "NEXT" | "SAME" | "EMPTY")) => Err("combines NOT with another suffix"),
            _ => Ok(named(name)?),
        },
    };
    Some((if suffix.starts_with('_') { Err("has `_` in place of `-`") } else { kind }, modifiers.is_some()))
}

pub fn longest_first<'a>(prefixes: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let mut prefixes: Vec<_> = prefixes.into_iter().collect();
    prefixes.sort_by_key(|prefix| std::cmp::Reverse(prefix.len()));
    prefixes
}

/// Reads all directives of `source`, in order.
pub fn parse_all<'a>(
    source: &'a str,
    options: &'a Options,
    declarations: &mut Declarations,
) -> Result<Vec<Directive<'a>>, Diagnostic> {
    let (prefixes, comment_prefixes) = (longest_first(options.prefixes()), options.comment_prefixes());
    validate(&prefixes, &comment_prefixes).map_err(Diagnostic::unlocated)?;
    let (mut directives, mut unused, mut has_anchor) = (Vec::new(), prefixes.clone(), false);
    let finders: Vec<_> = prefixes.iter().map(memchr::memmem::Finder::new).collect();
    for (index, line) in source.lines().enumerate() {
        let is_candidate = finders.iter().any(|finder| finder.find(line.as_bytes()).is_some());
        let Some(head) = is_candidate.then(|| find_head(line, &prefixes, &comment_prefixes)).flatten() else {
            continue;
        };
        unused.retain(|prefix| *prefix != head.prefix);
        let written = line[head.start..].trim_end();
        let span = Span::new(written.as_ptr().addr() - source.as_ptr().addr(), written.len());
        let fault = |why: &str| Diagnostic::at(span, format!("{}: {why}", head.name));
        let kind = head.kind.map_err(fault)?;
        if matches!(kind, Kind::Next | Kind::Same | Kind::Empty) && !has_anchor {
            return Err(fault(&format!("no `{}:` line comes before it", head.prefix)));
        }
        has_anchor |= !matches!(kind, Kind::Not | Kind::Dag);
        let text = &line[head.start + head.name.len() + 1..];
        let text =
            if options.strict_whitespace && options.match_full_lines { text } else { text.trim_matches([' ', '\t']) };
        let pattern = parse_pattern(text, kind, head.is_literal, index + 1, options, declarations);
        directives.push(Directive {
            kind,
            name: head.name,
            text,
            span: Some(span),
            pattern: pattern.map_err(|why| fault(&why))?,
        });
    }
    let is_missed = directives.is_empty() || !unused.is_empty() && !options.allow_unused_prefixes;
    if is_missed && (options.implicit_check_not.is_empty() || !options.check_prefixes.is_empty()) {
        return Err(Diagnostic::unlocated(format!(
            "the check file has no directive with the prefix `{}`",
            unused.join("` or `")
        )));
    }
    Ok(directives)
}

fn parse_pattern(
    text: &str,
    kind: Kind,
    is_literal: bool,
    line: usize,
    options: &Options,
    declarations: &mut Declarations,
) -> Result<Pattern, String> {
    let text = options.normalize(text);
    let pattern = match (kind, text.is_empty()) {
        (Kind::Empty, true) => Pattern::empty_line(options)?,
        (Kind::Empty, false) => return Err("nothing may follow it".into()),
        (_, true) => return Err("the pattern is empty".into()),
        _ if is_literal => Pattern::literal(&text, options),
        _ => Pattern::parse(&text, options.match_full_lines && kind != Kind::Not, Some(line), options, declarations)?,
    };
    if kind == Kind::Label && pattern.has_variables() {
        return Err("a label cannot define or use a variable".into());
    }
    Ok(pattern)
}

fn validate(prefixes: &[&str], comment_prefixes: &[&str]) -> Result<(), String> {
    let all = [prefixes, comment_prefixes].concat();
    for (index, prefix) in all.iter().enumerate() {
        if prefix.is_empty() || !prefix.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_') {
            return Err(format!("the prefix `{prefix}` must consist of letters, digits, `-` and `_`"));
        }
        if all[..index].contains(prefix) {
            return Err(format!("the prefix `{prefix}` is given twice among the check and comment prefixes"));
        }
    }
    Ok(())
}
