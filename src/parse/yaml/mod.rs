//! The part of YAML that MIR uses: block and flow collections, quoted and plain scalars, `|` blocks and comments.

mod fields;
mod scalar;

use std::borrow::Cow;

pub(super) use fields::{Fields, FromNode};

use super::cursor::{Cursor, Parsed, Word, fail};
use super::limits::MAX_NESTING;
use crate::diagnostic::Span;

#[derive(Debug, Default)]
pub(super) struct Node<'a> {
    /// Of a quoted scalar, without the quotes. Of a collection, its first character.
    pub span: Span,
    pub value: Value<'a>,
}

#[derive(Debug, Default)]
pub(super) enum Value<'a> {
    #[default]
    Null,
    Scalar(Cow<'a, str>),
    /// A `|` scalar. The node's span covers its lines, with their indentation.
    Lines,
    List(Vec<Node<'a>>),
    Map(Vec<Entry<'a>>),
}

#[derive(Debug)]
pub(super) struct Entry<'a> {
    pub key: Word<'a>,
    pub node: Node<'a>,
}

/// Reads block collections. Between entries it stands at the first character of a line's content.
pub(super) struct Reader<'a> {
    pub cursor: Cursor<'a>,
    /// The column of that character.
    column: usize,
    depth: usize,
}

impl<'a> Reader<'a> {
    pub fn new(source: &'a str, span: Span) -> Reader<'a> {
        let mut reader = Reader { cursor: Cursor::new(source, span), column: 0, depth: 0 };
        reader.find_content();
        reader
    }

    pub fn column(&self) -> usize {
        self.column
    }

    /// From the start of a line, skips blank lines, comments and indentation. As in llc, a tab is one column.
    fn find_content(&mut self) {
        loop {
            let start = self.cursor.at;
            self.cursor.skip_blanks();
            self.column = self.cursor.at - start;
            if self.cursor.is_at_end() || !matches!(self.cursor.peek(), b'#' | b'\n') {
                return;
            }
            self.cursor.next_line();
        }
    }

    /// The error for a line whose indentation matches no open collection.
    pub fn misindented<T>(&self, expected: usize) -> Parsed<T> {
        let message = match self.cursor.since(self.cursor.at - self.column).text.contains('\t') {
            true => "this line is indented with a tab, unlike the lines before it; use spaces".to_owned(),
            false => format!("this line is indented by {}, but the entries before it by {expected}", self.column),
        };
        fail(self.cursor.here(), message)
    }

    fn is_at_line_end(&mut self) -> bool {
        self.cursor.skip_blanks();
        matches!(self.cursor.peek(), b'#' | b'\n')
    }

    /// Moves from the end of a value to the next line's content.
    pub fn finish_line(&mut self) -> Parsed<()> {
        if !self.is_at_line_end() {
            return self.cursor.expected("the end of the line");
        }
        self.cursor.next_line();
        self.find_content();
        Ok(())
    }

    /// Whether another entry of the collection at `column` follows.
    fn continues(&self, column: usize) -> Parsed<bool> {
        if self.cursor.is_at_end() || self.column < column {
            return Ok(false);
        }
        if self.column > column { self.misindented(column) } else { Ok(true) }
    }

    fn sees_dash(&self) -> bool {
        self.cursor.peek() == b'-' && self.cursor.peek_ahead(1).is_ascii_whitespace()
    }

    /// The next key of the block mapping at `column`.
    pub fn key(&mut self, column: usize) -> Parsed<Option<Word<'a>>> {
        if !self.continues(column)? {
            return Ok(None);
        }
        match scalar::key(&mut self.cursor) {
            Some(key) => Ok(Some(key)),
            None => self.cursor.expected("`key: value`"),
        }
    }

    /// The value after a key at `column`.
    pub fn value(&mut self, column: usize) -> Parsed<Node<'a>> {
        let span = Span::new(self.cursor.at, 0);
        if !self.is_at_line_end() {
            return self.inline_value(column);
        }
        if self.starts_block_list(column)? {
            self.block_list()
        } else if !self.cursor.is_at_end() && self.column > column {
            self.item(column)
        } else {
            Ok(Node { span, value: Value::Null })
        }
    }

    /// Like [`Reader::value`], but offers each item of a block list to `shortcut` first, which may read it to the end
    /// of its last line. Those items are left out of the result.
    pub fn value_with_shortcut(
        &mut self,
        column: usize,
        mut shortcut: impl FnMut(&mut Cursor<'a>) -> bool,
    ) -> Parsed<Node<'a>> {
        let (cursor, span) = (self.cursor, Span::new(self.cursor.at, 0));
        if !self.is_at_line_end() || !self.starts_block_list(column)? {
            self.cursor = cursor;
            return self.value(column);
        }
        let (list_column, mut items) = (self.column, Vec::new());
        while self.continues(list_column)? && self.sees_dash() {
            let mut ahead = self.cursor;
            if items.is_empty() && shortcut(&mut ahead) {
                self.cursor = ahead;
                self.finish_line()?;
            } else {
                items.push(self.list_item()?);
            }
        }
        Ok(Node { span, value: Value::List(items) })
    }

    /// Moves on from the end of a key's line. A list's dashes may stand in the key's own column.
    fn starts_block_list(&mut self, column: usize) -> Parsed<bool> {
        self.finish_line()?;
        Ok(self.column >= column && self.sees_dash())
    }

    fn nested(&mut self, read: impl FnOnce(&mut Self) -> Parsed<Value<'a>>) -> Parsed<Node<'a>> {
        let span = self.cursor.here();
        if self.depth == MAX_NESTING {
            return fail(span, format!("YAML is nested more than {MAX_NESTING} levels deep"));
        }
        self.depth += 1;
        let value = read(self)?;
        self.depth -= 1;
        Ok(Node { span, value })
    }

    fn block_list(&mut self) -> Parsed<Node<'a>> {
        self.nested(|reader| {
            let (column, mut items) = (reader.column, Vec::new());
            while reader.continues(column)? && reader.sees_dash() {
                items.push(reader.list_item()?);
            }
            Ok(Value::List(items))
        })
    }

    fn list_item(&mut self) -> Parsed<Node<'a>> {
        let (column, dash) = (self.column, self.cursor.at);
        self.cursor.at += 1;
        if self.is_at_line_end() {
            return self.value(column + 1);
        }
        self.column += self.cursor.at - dash;
        self.item(column)
    }

    /// A value that starts its line, or follows a dash, inside the collection at `outer`.
    fn item(&mut self, outer: usize) -> Parsed<Node<'a>> {
        if self.sees_dash() {
            return self.block_list();
        }
        if scalar::key(&mut self.cursor.clone()).is_none() {
            return self.inline_value(outer);
        }
        self.nested(|reader| {
            let (column, mut entries) = (reader.column, Vec::with_capacity(16));
            while let Some(key) = reader.key(column)? {
                entries.push(Entry { key, node: reader.value(column)? });
            }
            Ok(Value::Map(entries))
        })
    }

    fn inline_value(&mut self, column: usize) -> Parsed<Node<'a>> {
        if self.cursor.peek() == b'|' {
            let span = scalar::lines(&mut self.cursor, column)?;
            self.find_content();
            return Ok(Node { span, value: Value::Lines });
        }
        let node = self.flow_value(false)?;
        self.finish_line()?;
        Ok(node)
    }

    fn flow_value(&mut self, in_flow: bool) -> Parsed<Node<'a>> {
        match self.cursor.peek() {
            b'[' => self.nested(|reader| reader.flow_items(b']', |reader| reader.flow_value(true)).map(Value::List)),
            b'{' => self.nested(|reader| reader.flow_items(b'}', Self::flow_entry).map(Value::Map)),
            _ => scalar::scalar(&mut self.cursor, in_flow),
        }
    }

    fn flow_entry(&mut self) -> Parsed<Entry<'a>> {
        let Some(key) = scalar::key(&mut self.cursor) else { return self.cursor.expected("`key: value` or `}`") };
        self.skip_flow_blanks();
        Ok(Entry { key, node: self.flow_value(true)? })
    }

    fn flow_items<T>(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let (open, mut items) = (self.cursor.here(), Vec::new());
        self.cursor.at += 1;
        loop {
            self.skip_flow_blanks();
            if self.cursor.eat(close) {
                return Ok(items);
            }
            items.push(item(self)?);
            self.skip_flow_blanks();
            if !self.cursor.eat(b',') && self.cursor.peek() != close {
                let error = self.cursor.expected(&format!("`,` or `{}`", close as char));
                return error.map_err(|error| Box::new(error.with_label(open, "opened here")));
            }
        }
    }

    fn skip_flow_blanks(&mut self) {
        while self.is_at_line_end() && !self.cursor.is_at_end() {
            self.cursor.next_line();
        }
    }
}
