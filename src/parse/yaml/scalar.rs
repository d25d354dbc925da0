//! YAML's keys and scalars.

use std::borrow::Cow;

use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::{is_not, tag, take};
use nom::character::complete::{anychar, char, one_of};
use nom::combinator::recognize;
use nom::multi::{fold_many0, many0_count};
use nom::sequence::{delimited, preceded};

use super::{Node, Value};
use crate::diagnostic::Span;
use crate::mir::YAML_ESCAPES;
use crate::parse::cursor::{Cursor, Parsed, Word, fail};
use crate::parse::token::Token;

/// Reads `key:`, and moves only if it is there.
pub(super) fn key<'a>(cursor: &mut Cursor<'a>) -> Option<Word<'a>> {
    let mut ahead = *cursor;
    let quote = ahead.peek();
    let is_quoted = ahead.eat(b'\'') || ahead.eat(b'"');
    let key = ahead.name();
    if key.text.is_empty() || is_quoted && !ahead.eat(quote) {
        return None;
    }
    ahead.skip_blanks();
    if !ahead.eat(b':') || !(is_quoted || matches!(ahead.peek(), b' ' | b'\t' | b'\r' | b'\n' | b'\'' | b'"')) {
        return None;
    }
    *cursor = ahead;
    Some(key)
}

pub(super) fn scalar<'a>(cursor: &mut Cursor<'a>, in_flow: bool) -> Parsed<Node<'a>> {
    let start = cursor.at;
    let text = match cursor.peek() {
        b'\'' => cursor.try_parse(single_quoted),
        b'"' => cursor.try_parse(double_quoted),
        b'&' | b'*' | b'>' => {
            return fail(Span::new(start, 1), "YAML's anchors, aliases and folded text (`&`, `*`, `>`) are not read");
        }
        _ => return Ok(plain(cursor, in_flow)),
    };
    match text {
        Some(text) => Ok(Node { span: Span::new(start + 1, cursor.at - start - 2), value: Value::Scalar(text) }),
        None => fail(Span::new(start, 1), "this quoted text has a bad escape, or does not end on its line"),
    }
}

fn plain<'a>(cursor: &mut Cursor<'a>, in_flow: bool) -> Node<'a> {
    let start = cursor.at;
    loop {
        let piece = cursor.take_while(|byte| match byte {
            b'\n' | b'#' => false,
            b',' | b']' | b'}' => !in_flow,
            _ => true,
        });
        if piece.text.ends_with([' ', '\t']) || !cursor.eat(b'#') {
            break;
        }
    }
    let text = cursor.since(start).text.trim_ascii_end();
    let value = if text.is_empty() { Value::Null } else { Value::Scalar(text.into()) };
    Node { span: Span::new(start, text.len()), value }
}

fn single_quoted(input: &str) -> Token<'_, Cow<'_, str>> {
    let inside = recognize(many0_count(alt((is_not("'\n"), tag("''")))));
    delimited(char('\''), inside, char('\''))
        .map(|text: &str| if text.contains('\'') { text.replace("''", "'").into() } else { text.into() })
        .parse(input)
}

fn double_quoted(input: &str) -> Token<'_, Cow<'_, str>> {
    let character = alt((preceded(char('\\'), escape), anychar.map_opt(|c| (!"\"\\\n".contains(c)).then_some(c))));
    let text = fold_many0(character, String::new, |mut text, character| {
        text.push(character);
        text
    });
    delimited(char('"'), text, char('"')).map(Cow::Owned).parse(input)
}

fn escape(input: &str) -> Token<'_, char> {
    let code = |letter, digits: usize| {
        preceded(char(letter), take(digits)).map_opt(|digits| char::from_u32(u32::from_str_radix(digits, 16).ok()?))
    };
    let named = anychar.map_opt(|letter| Some(YAML_ESCAPES.iter().find(|named| named.1 == letter)?.0));
    alt((one_of("/ "), code('x', 2), code('u', 4), code('U', 8), named)).parse(input)
}

/// Reads a `|` scalar that belongs to a key at `column`, and stops at the start of the line after it.
///
/// Only another key ends it. A line that has merely lost its indentation is kept, so that nothing is dropped.
pub(super) fn lines(cursor: &mut Cursor, column: usize) -> Parsed<Span> {
    cursor.at += 1;
    cursor.take_while(|byte| matches!(byte, b'+' | b'-' | b'1'..=b'9'));
    cursor.skip_blanks();
    if !matches!(cursor.peek(), b'#' | b'\n') {
        return cursor.expected("a line break after `|`");
    }
    cursor.next_line();
    let start = cursor.at;
    while !cursor.is_at_end() && (column == 0 && cursor.peek() == b' ' || !starts_entry(*cursor, column)) {
        cursor.next_line();
    }
    Ok(Span::new(start, cursor.at - start))
}

fn starts_entry(mut line: Cursor, column: usize) -> bool {
    if line.take_while(|byte| byte == b' ' || byte == b'\t').text.len() > column {
        return false;
    }
    let Some(key) = key(&mut line) else { return false };
    line.skip_blanks();
    !(key.text.starts_with("bb.") || key.text == "successors" || key.text == "liveins" && line.peek() == b'$')
}
