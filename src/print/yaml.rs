//! YAML, laid out as LLVM lays it out.

use super::output::Output;
use crate::mir::YAML_ESCAPES;

/// A flow collection moves to a new line once it has passed this column.
const WRAP_COLUMN: usize = 70;
/// A key and its colon are padded to this width.
const KEY_WIDTH: usize = 17;

pub(super) trait Scalar: PartialEq {
    fn write(&self, out: &mut Vec<u8>);
}

macro_rules! integer_scalars {
    ($($integer:ty),*) => {$(
        impl Scalar for $integer {
            fn write(&self, out: &mut Vec<u8>) {
                out.number(*self);
            }
        }
    )*};
}

integer_scalars!(u32, u64, usize, i32, i64);

impl Scalar for bool {
    fn write(&self, out: &mut Vec<u8>) {
        out.text(if *self { "true" } else { "false" });
    }
}

impl Scalar for String {
    fn write(&self, out: &mut Vec<u8>) {
        self.as_str().write(out);
    }
}

impl Scalar for &str {
    fn write(&self, out: &mut Vec<u8>) {
        if self.bytes().any(|byte| !matches!(byte, b'\t' | b' '..=b'~')) {
            double_quoted(self, out);
        } else if is_plain(self) {
            out.text(self);
        } else if self.contains('\'') {
            out.text("'").text(&self.replace('\'', "''")).text("'");
        } else {
            out.text("'").text(self).text("'");
        }
    }
}

/// Whether the text, unquoted, reads back as the same string.
fn is_plain(text: &str) -> bool {
    let is_special =
        matches!(text, "" | "null" | "Null" | "NULL" | "true" | "True" | "TRUE" | "false" | "False" | "FALSE");
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-^., \t".contains(&byte))
        && !is_special
        && !text.starts_with(['-', ',', ' ', '\t'])
        && !text.ends_with([' ', '\t'])
        && !is_number(text)
}

fn is_number(text: &str) -> bool {
    let has_radix = |prefix, radix| {
        text.strip_prefix(prefix)
            .is_some_and(|digits: &str| !digits.is_empty() && digits.chars().all(|c| c.is_digit(radix)))
    };
    text.starts_with(|first: char| first.is_ascii_digit() || first == '.')
        && (text.parse::<f64>().is_ok()
            || has_radix("0x", 16)
            || has_radix("0o", 8)
            || matches!(text, ".nan" | ".NaN" | ".NAN" | ".inf" | ".Inf" | ".INF"))
}

fn double_quoted(text: &str, out: &mut Vec<u8>) {
    out.push(b'"');
    for character in text.chars() {
        match YAML_ESCAPES.iter().find(|named| named.0 == character) {
            Some(named) => out.text(&format!("\\{}", named.1)),
            None if character.is_control() && character != '\x7f' => out.text(&format!("\\x{:02X}", character as u32)),
            None => out.text(character.encode_utf8(&mut [0; 4])),
        };
    }
    out.push(b'"');
}

fn column(out: &[u8]) -> usize {
    out.len() - memchr::memrchr(b'\n', out).map_or(0, |newline| newline + 1)
}

/// The entries of a mapping, in block style or in `{ }`.
pub(super) struct Mapping<'a> {
    out: &'a mut Vec<u8>,
    /// Whether values that equal their default are left out.
    simplify: bool,
    /// The column of the keys; in flow style, of those that start a line.
    indent: usize,
    is_flow: bool,
    /// The first key of a flow mapping or of a list item needs nothing before it.
    is_fresh: bool,
}

impl<'a> Mapping<'a> {
    pub fn top_level(out: &'a mut Vec<u8>, simplify: bool) -> Mapping<'a> {
        Mapping { out, simplify, indent: 0, is_flow: false, is_fresh: false }
    }

    fn inner(&mut self, indent: usize, is_flow: bool, is_fresh: bool) -> Mapping<'_> {
        Mapping { out: self.out, simplify: self.simplify, indent, is_flow, is_fresh }
    }

    fn spaces(&mut self, count: usize) {
        self.out.resize(self.out.len() + count, b' ');
    }

    fn new_line(&mut self, indent: usize) {
        self.out.push(b'\n');
        self.spaces(indent);
    }

    /// Separates two entries of a flow collection.
    fn comma(&mut self, indent: usize) {
        self.out.text(", ");
        if column(self.out) > WRAP_COLUMN {
            self.new_line(indent);
        }
    }

    /// A key whose value follows on later lines.
    fn bare_key(&mut self, key: &str) {
        match (std::mem::take(&mut self.is_fresh), self.is_flow) {
            (true, _) => {}
            (false, true) => self.comma(self.indent),
            (false, false) => self.new_line(self.indent),
        }
        self.out.text(key).push(b':');
    }

    /// Writes a key, and returns the buffer for its value.
    pub fn key(&mut self, key: &str) -> &mut Vec<u8> {
        self.bare_key(key);
        self.spaces(if self.is_flow { 1 } else { KEY_WIDTH.saturating_sub(key.len() + 1).max(1) });
        self.out
    }

    pub fn always(&mut self, key: &str, value: impl Scalar) {
        value.write(self.key(key));
    }

    pub fn field<T: Scalar>(&mut self, key: &str, value: T, default: T) {
        if !self.simplify || value != default {
            self.always(key, value);
        }
    }

    /// A field whose default is false, zero or empty.
    pub fn plain<T: Scalar + Default>(&mut self, key: &str, value: T) {
        self.field(key, value, T::default());
    }

    pub fn block(&mut self, key: &str, fill: impl FnOnce(&mut Mapping)) {
        self.bare_key(key);
        fill(&mut self.inner(self.indent + 2, false, false));
    }

    fn braces(&mut self, fill: impl FnOnce(&mut Mapping)) {
        let indent = column(self.out.text("{ "));
        fill(&mut self.inner(indent, true, true));
        self.out.text(" }");
    }

    pub fn flow(&mut self, key: &str, fill: impl FnOnce(&mut Mapping)) {
        self.key(key);
        self.braces(fill);
    }

    pub fn flow_list(&mut self, key: &str, items: impl IntoIterator<Item = impl Scalar>) {
        let indent = column(self.key(key).text("[ "));
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.comma(indent);
            }
            item.write(self.out);
        }
        self.out.text(" ]");
    }

    /// A block list. `write` gets each item after its dash, with a mapping for its fields.
    pub fn list<T>(&mut self, key: &str, items: impl IntoIterator<Item = T>, mut write: impl FnMut(&mut Mapping, T)) {
        let mut items = items.into_iter().peekable();
        match items.peek() {
            Some(_) => self.bare_key(key),
            None if self.simplify => {}
            None => _ = self.key(key).text("[]"),
        }
        for item in items {
            if self.indent == 0 {
                self.out.text("\n  - ");
            } else {
                self.new_line(self.indent + 2);
                self.out.text("- ");
            }
            write(&mut self.inner(self.indent + 4, false, true), item);
        }
    }

    /// A block list of `{ }` mappings.
    pub fn rows<T>(&mut self, key: &str, items: impl IntoIterator<Item = T>, mut fill: impl FnMut(&mut Mapping, T)) {
        self.list(key, items, |item_start, item| item_start.braces(|row| fill(row, item)));
    }

    /// A block list of scalars, left out if it is empty.
    pub fn scalars(&mut self, key: &str, items: impl ExactSizeIterator<Item = impl Scalar>) {
        if items.len() > 0 {
            self.list(key, items, |item_start, item| item.write(item_start.out));
        }
    }

    /// For a list item that is written in one piece: the buffer, or else the `{ }` mapping of its fields.
    pub fn row(&mut self, shortcut: impl FnOnce(&mut Vec<u8>) -> bool, fill: impl FnOnce(&mut Mapping)) {
        if !shortcut(self.out) {
            self.braces(fill);
        }
    }

    pub fn is_simplified(&self) -> bool {
        self.simplify
    }
}
