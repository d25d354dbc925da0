//! Splits a file into its YAML documents.

use std::ops::Range;

use memchr::memmem;

use super::cursor::{Cursor, Parsed, fail};
use super::yaml::Reader;
use crate::diagnostic::Span;

/// The text of one machine function.
#[derive(Clone, Debug)]
pub struct Document {
    pub name: String,
    pub span: Span,
    pub(super) name_span: Span,
    /// Its position in the module's functions.
    pub(super) ir_function: usize,
}

#[derive(Default)]
pub(super) struct Documents {
    /// The lines of the embedded LLVM IR.
    pub ir: Option<Span>,
    pub functions: Vec<Parsed<Document>>,
}

pub(super) fn split(source: &str) -> Documents {
    let mut documents = Documents::default();
    let mut start = if source.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
    let (openings, closings) = (memmem::Finder::new("\n---"), memmem::Finder::new("\n..."));
    // Searching each piece for `...` at once finds it still in the cache.
    for opening in markers(source, start..source.len(), &openings).chain([source.len()]) {
        for end in markers(source, start..opening, &closings).chain([opening]) {
            documents.add(source, Span::new(start, end - start));
            start = (end + 3).min(source.len());
        }
    }
    documents
}

/// Where each line in `range` starts that opens with a marker. `finder` looks for a line break and that marker.
fn markers<'a>(source: &'a str, range: Range<usize>, finder: &'a memmem::Finder) -> impl Iterator<Item = usize> + 'a {
    let (bytes, first, marker) = (source.as_bytes(), range.start, &finder.needle()[1..]);
    let first_line = (!range.is_empty() && matches!(&source[..first], "" | "\u{feff}")).then_some(first);
    let later_lines = finder.find_iter(&bytes[range]).map(move |position| first + position + 1);
    first_line.into_iter().chain(later_lines).filter(move |&start| {
        let rest = bytes[start..].strip_prefix(marker);
        rest.is_some_and(|rest| rest.first().is_none_or(|byte| !byte.is_ascii_alphanumeric() && *byte != marker[0]))
    })
}

impl Documents {
    fn add(&mut self, source: &str, span: Span) {
        let mut cursor = Cursor::new(source, span);
        let mut line = cursor.at;
        loop {
            cursor.skip_blanks();
            if cursor.is_at_end() {
                return;
            }
            if !matches!(cursor.peek(), b'#' | b'\n') && !cursor.sees("%YAML") {
                break;
            }
            cursor.next_line();
            line = cursor.at;
        }
        let end = span.range().end;
        if cursor.peek() != b'|' {
            self.functions.push(function_document(source, Span::new(line, end - line)));
        } else if self.ir.is_some() || self.functions.iter().any(Result::is_ok) {
            self.functions.push(fail(cursor.here(), "only the first document of a file can hold LLVM IR"));
        } else {
            cursor.next_line();
            self.ir = Some(Span::new(cursor.at, end - cursor.at));
        }
    }
}

fn function_document(source: &str, span: Span) -> Parsed<Document> {
    let mut reader = Reader::new(source, span);
    let (column, first) = (reader.column(), reader.cursor);
    if let Some(kind) = other_language(first) {
        return fail(first.here(), kind);
    }
    while let Some(key) = reader.key(column)? {
        let node = reader.value(column)?;
        if key.text == "name" {
            return match node.text()? {
                "" => node.expected("the function's name"),
                name => Ok(Document { name: name.to_owned(), span, name_span: node.span, ir_function: 0 }),
            };
        }
    }
    fail(first.here(), "this machine function has no `name`")
}

/// What to tell a user whose document is evidently not a machine function.
fn other_language(cursor: Cursor) -> Option<&'static str> {
    let starts_with_any = |starts: &[&str]| starts.iter().any(|start| cursor.sees(start));
    if starts_with_any(&[";", "define ", "declare ", "target ", "source_filename", "@", "attributes #"]) {
        Some("this is LLVM IR, not MIR; `llc -stop-before=PASS` makes MIR of it. (Comments in MIR start with `#`.)")
    } else if starts_with_any(&["bb.", "%", "$"]) {
        Some("instructions belong in a function's `body: |`, after `---` and `name:`")
    } else {
        None
    }
}
