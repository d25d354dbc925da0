//! Splits a file into its YAML documents.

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
    for marker in markers(source, start).into_iter().chain([source.len()]) {
        documents.add(source, Span::new(start, marker - start));
        start = (marker + 3).min(source.len());
    }
    documents
}

/// Where each line starts that opens with `---` or `...`.
fn markers(source: &str, first_line: usize) -> Vec<usize> {
    let bytes = source.as_bytes();
    let mut found = vec![first_line];
    for marker in ["\n---", "\n..."] {
        found.extend(memmem::find_iter(bytes, marker).map(|position| position + 1));
    }
    found.retain(|&start| {
        matches!(bytes.get(start..start + 3), Some(b"---" | b"..."))
            && bytes.get(start + 3).is_none_or(|byte| !byte.is_ascii_alphanumeric() && *byte != bytes[start])
    });
    found.sort_unstable();
    found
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
        } else if self.ir.is_some() || !self.functions.is_empty() {
            self.functions.push(fail(Span::new(cursor.at, 1), "only the first document of a file can hold LLVM IR"));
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
        return fail(Span::new(first.at, 1), kind);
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
    fail(Span::new(first.at, 1), "this machine function has no `name`")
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
