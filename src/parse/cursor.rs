//! A position in the input. The common tokens are read here, byte by byte; the others by the nom parsers of `token`.

use nom::Parser;

use crate::diagnostic::{Diagnostic, Misspelling, Span};

/// The error is boxed so that results stay in registers.
pub(super) type Parsed<T> = Result<T, Box<Diagnostic>>;

#[cold]
pub(super) fn fail<T>(span: Span, message: impl Into<String>) -> Parsed<T> {
    Err(Box::new(Diagnostic::at(span, message)))
}

#[cold]
pub(super) fn defined_twice<T>(what: &str, span: Span, first: Span) -> Parsed<T> {
    Err(Box::new(Diagnostic::at(span, format!("{what} is defined twice")).with_label(first, "first defined here")))
}

/// The error for a name that is not one of the `known`.
#[cold]
pub(super) fn unknown<'k, T>(what: &str, name: Word, known: impl IntoIterator<Item = &'k str>) -> Parsed<T> {
    let message = format!("unknown {what} `{}`", excerpt(name.text));
    Err(Box::new(Diagnostic::at(name.span(), message).suggesting(name.text, known)))
}

/// Like [`unknown`], for the target's tables. Searching one takes milliseconds, and a file from another version of
/// LLVM may have thousands of unknown names, so that is left until the error is shown.
#[cold]
pub(super) fn not_in_table<T>(what: &str, name: Word, known: fn() -> Vec<&'static str>) -> Parsed<T> {
    let misspelling = Some(Box::new(Misspelling { written: excerpt(name.text), known }));
    unknown(what, name, []).map_err(|error| Box::new(Diagnostic { misspelling, ..*error }))
}

/// The start of a text that may be too long to quote.
pub(super) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

/// A piece of the input and where it starts.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Word<'a> {
    pub text: &'a str,
    pub start: usize,
}

impl Word<'_> {
    pub fn span(self) -> Span {
        Span::new(self.start, self.text.len())
    }
}

const REGISTER_BYTE: u8 = 1;
const NAME_BYTE: u8 = 2;

static BYTE_CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0;
    while byte < 128 {
        classes[byte as usize] = match byte {
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'-' | b'$' => REGISTER_BYTE | NAME_BYTE,
            b'.' => NAME_BYTE,
            _ => 0u8,
        };
        byte += 1u8;
    }
    classes
};

/// Whether the byte can be part of a keyword or of an unquoted name.
pub(super) fn is_name_byte(byte: u8) -> bool {
    BYTE_CLASSES[byte as usize] & NAME_BYTE != 0
}

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    /// The file from its first byte to the end of the part being read, so that offsets are the file's.
    text: &'a str,
    pub at: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(source: &'a str, span: Span) -> Cursor<'a> {
        Cursor { text: &source[..span.range().end], at: span.start as usize }
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    #[inline]
    pub fn rest_bytes(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    pub fn is_at_end(&self) -> bool {
        self.at >= self.text.len()
    }

    /// The next byte. The end reads as a line break.
    #[inline]
    pub fn peek(&self) -> u8 {
        self.peek_ahead(0)
    }

    #[inline]
    pub fn peek_ahead(&self, distance: usize) -> u8 {
        self.text.as_bytes().get(self.at + distance).copied().unwrap_or(b'\n')
    }

    /// Steps over `byte`, which must not be a line break, if it is next.
    #[inline]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        self.at += usize::from(found);
        found
    }

    #[inline(always)]
    pub fn sees(&self, text: &str) -> bool {
        self.rest_bytes().starts_with(text.as_bytes())
    }

    #[inline(always)]
    pub fn eat_text(&mut self, text: &str) -> bool {
        let found = self.sees(text);
        if found {
            self.at += text.len();
        }
        found
    }

    /// Steps over `keyword` and the blanks after it, unless it only starts a longer name.
    #[inline(always)]
    pub fn eat_keyword(&mut self, keyword: &str) -> bool {
        let found = self.sees(keyword) && !is_name_byte(self.peek_ahead(keyword.len()));
        if found {
            self.at += keyword.len();
            self.skip_blanks();
        }
        found
    }

    /// Steps over `byte` and the blanks around it.
    #[inline]
    pub fn eat_mark(&mut self, byte: u8) -> bool {
        self.skip_blanks();
        let found = self.eat(byte);
        if found {
            self.skip_blanks();
        }
        found
    }

    #[inline]
    pub fn expect_mark(&mut self, byte: u8) -> Parsed<()> {
        if self.eat_mark(byte) { Ok(()) } else { self.expected_mark(byte) }
    }

    #[cold]
    fn expected_mark(&self, byte: u8) -> Parsed<()> {
        self.expected(&format!("`{}`", byte as char))
    }

    #[inline]
    pub fn take_while(&mut self, accepts: impl Fn(u8) -> bool) -> Word<'a> {
        let start = self.at;
        let rest = self.rest_bytes();
        self.at += rest.iter().position(|&byte| !accepts(byte)).unwrap_or(rest.len());
        self.since(start)
    }

    #[inline]
    pub fn since(&self, start: usize) -> Word<'a> {
        Word { text: &self.text[start..self.at], start }
    }

    /// The span of the next character.
    pub fn here(&self) -> Span {
        Span::new(self.at, self.rest().chars().next().map_or(0, char::len_utf8))
    }

    /// The span from `start` to here, without the blanks at its end.
    #[inline]
    pub fn span_since(&self, start: usize) -> Span {
        Span::new(start, self.text.as_bytes()[start..self.at].trim_ascii_end().len())
    }

    /// A keyword or unquoted name; empty if there is none.
    #[inline]
    pub fn name(&mut self) -> Word<'a> {
        self.take_while(is_name_byte)
    }

    /// A name that stops at a dot.
    #[inline]
    pub fn register_name(&mut self) -> Word<'a> {
        self.take_while(|byte| BYTE_CLASSES[byte as usize] & REGISTER_BYTE != 0)
    }

    #[inline]
    pub fn skip_blanks(&mut self) {
        while matches!(self.peek(), b' ' | b'\t' | b'\r') {
            self.at += 1;
        }
    }

    /// Moves to the line's break.
    pub fn skip_to_line_end(&mut self) {
        let rest = self.rest_bytes();
        self.at += memchr::memchr(b'\n', rest).unwrap_or(rest.len());
    }

    /// Moves to the start of the next line.
    #[inline]
    pub fn next_line(&mut self) {
        if self.peek() != b'\n' {
            self.skip_to_line_end();
        }
        self.at = (self.at + 1).min(self.text.len());
    }

    /// A run of decimal digits, if there is one and it fits.
    #[inline]
    pub fn digits(&mut self) -> Option<u64> {
        let (mut value, mut count) = (0u64, 0);
        while let digit @ b'0'..=b'9' = self.peek_ahead(count) {
            value = value.checked_mul(10)?.checked_add(u64::from(digit - b'0'))?;
            count += 1;
        }
        self.at += count;
        (count > 0).then_some(value)
    }

    /// A decimal number that fits in 32 bits.
    #[inline]
    pub fn number(&mut self) -> Parsed<u32> {
        let start = *self;
        match self.digits().map(u32::try_from) {
            Some(Ok(number)) => Ok(number),
            _ => start.expected("a number that fits in 32 bits"),
        }
    }

    /// Runs a nom parser, and moves on only if it matches.
    #[inline]
    pub fn try_parse<T>(&mut self, mut parser: impl Parser<&'a str, Output = T, Error = ()>) -> Option<T> {
        let (rest, value) = parser.parse_complete(self.rest()).ok()?;
        self.at = self.text.len() - rest.len();
        Some(value)
    }

    /// Runs a nom parser that must match. `what` describes what it reads.
    #[inline]
    pub fn parse<T>(&mut self, what: &str, parser: impl Parser<&'a str, Output = T, Error = ()>) -> Parsed<T> {
        match self.try_parse(parser) {
            Some(value) => Ok(value),
            None => self.expected(what),
        }
    }

    #[cold]
    pub fn expected<T>(&self, what: &str) -> Parsed<T> {
        let mut ahead = *self;
        ahead.skip_blanks();
        let start = ahead.at;
        let Some(first) = ahead.rest().chars().next().filter(|&first| first != '\n') else {
            return fail(Span::new(self.at, 0), format!("expected {what}, but the line ends"));
        };
        ahead.at += first.len_utf8();
        if first.is_ascii_alphanumeric() || "%$@!-_.".contains(first) {
            ahead.name();
        }
        let found = ahead.since(start);
        let shown = match first {
            _ if first.is_ascii_graphic() || first.is_alphanumeric() => format!("`{}`", excerpt(found.text)),
            '\x1b' => "a terminal's colour code".to_owned(),
            _ => format!("the character U+{:04X}", first as u32),
        };
        fail(found.span(), format!("expected {what}, found {shown}"))
    }
}
