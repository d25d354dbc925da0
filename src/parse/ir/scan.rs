//! Steps over LLVM IR without parsing it.

use memchr::{memchr, memchr_iter, memchr3};

use crate::diagnostic::Span;
use crate::mir::Source;
use crate::parse::cursor::{Cursor, Parsed, Word, fail};

/// Whether a `#` at the start of `text` opens a YAML comment, and not an attribute group or a debug record.
fn is_yaml_comment(text: &[u8]) -> bool {
    text.starts_with(b"#") && !text.get(1).is_some_and(u8::is_ascii_digit) && !text.starts_with(b"#dbg_")
}

/// Overwrites them with blanks, so that nothing in them is read as IR. One with a line to itself keeps its `#`.
pub(super) fn blank_yaml_comments(source: &mut Source, span: Span) {
    let text = &source.as_bytes()[span.range()];
    if !memchr_iter(b'#', text).any(|at| is_yaml_comment(&text[at..])) {
        return;
    }
    let (mut cursor, mut comments) = (Cursor::new(source, span), Vec::new());
    while let Some(distance) = memchr3(b'#', b'"', b';', cursor.rest_bytes()) {
        cursor.at += distance;
        let (start, is_comment) = (cursor.at, is_yaml_comment(cursor.rest_bytes()));
        match cursor.peek() {
            b'"' if skip_string(&mut cursor).is_err() => break,
            b'"' => {}
            b'#' if !is_comment => cursor.at += 1,
            _ => cursor.skip_to_line_end(),
        }
        let is_alone = || source[..start].trim_end_matches([' ', '\t']).ends_with('\n');
        comments.extend(is_comment.then(|| start + usize::from(is_alone())..cursor.at));
    }
    for comment in comments {
        source.to_mut().replace_range(comment.clone(), &" ".repeat(comment.len()));
    }
}

/// Skips blanks, line breaks and comments, YAML's included. False at the end.
pub(super) fn skip_trivia(cursor: &mut Cursor) -> bool {
    loop {
        cursor.skip_blanks();
        match cursor.peek() {
            _ if cursor.is_at_end() => return false,
            b'\n' | b';' => cursor.next_line(),
            b'#' if is_yaml_comment(cursor.rest_bytes()) => cursor.next_line(),
            _ => return true,
        }
    }
}

fn skip_string(cursor: &mut Cursor) -> Parsed<()> {
    match memchr(b'"', &cursor.rest_bytes()[1..]) {
        Some(length) => cursor.at += length + 2,
        None => return fail(cursor.here(), "this string has no closing quote"),
    }
    Ok(())
}

/// One name, string, bracketed group or other character.
pub(super) fn token<'a>(cursor: &mut Cursor<'a>) -> Parsed<Word<'a>> {
    let start = cursor.at;
    match cursor.peek() {
        b'"' => skip_string(cursor)?,
        b'(' => drop(bracketed(cursor, b'(', b')')?),
        b'[' => drop(bracketed(cursor, b'[', b']')?),
        b'{' => drop(bracketed(cursor, b'{', b'}')?),
        b'<' => drop(bracketed(cursor, b'<', b'>')?),
        _ if !cursor.name().text.is_empty() => {}
        _ => cursor.at += cursor.rest().chars().next().map_or(0, char::len_utf8),
    }
    Ok(cursor.since(start))
}

/// The rest of a statement: up to a comment or a line break that is outside brackets and follows no comma.
pub(super) fn statement<'a>(cursor: &mut Cursor<'a>) -> Parsed<Word<'a>> {
    let (start, mut end) = (cursor.at, *cursor);
    while !matches!(cursor.peek(), b'\n' | b';') {
        let is_comma = token(cursor)?.text == ",";
        end = *cursor;
        cursor.skip_blanks();
        if is_comma {
            skip_trivia(cursor);
        }
    }
    Ok(end.since(start))
}

/// From an opening bracket to after its partner. Returns what is between them.
pub(super) fn bracketed(cursor: &mut Cursor, open: u8, close: u8) -> Parsed<Span> {
    let (start, mut depth) = (cursor.at, 0);
    while let Some(distance) = memchr3(close, b'"', b';', cursor.rest_bytes()) {
        depth += memchr_iter(open, &cursor.rest_bytes()[..distance]).count();
        cursor.at += distance;
        match cursor.peek() {
            b'"' => skip_string(cursor)?,
            b';' => cursor.next_line(),
            _ => {
                cursor.at += 1;
                depth -= 1;
                if depth == 0 {
                    return Ok(Span::new(start + 1, cursor.at - start - 2));
                }
            }
        }
    }
    fail(Span::new(start, 1), format!("this `{}` is never closed", open as char))
}

/// Splits at the commas that are outside brackets and strings. The parts are trimmed.
pub fn comma_separated(text: &str) -> impl Iterator<Item = &str> {
    let mut cursor = Cursor::new(text, Span::new(0, text.len()));
    std::iter::from_fn(move || {
        if !skip_trivia(&mut cursor) {
            return None;
        }
        let (start, mut end) = (cursor.at, cursor.at);
        while skip_trivia(&mut cursor) && !cursor.eat(b',') {
            token(&mut cursor).ok()?;
            end = cursor.at;
        }
        Some(&text[start..end])
    })
}
