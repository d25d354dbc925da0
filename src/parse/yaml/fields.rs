//! Takes typed values out of a YAML mapping, and reports the keys that nobody asked for.

use std::mem;

use smallvec::SmallVec;

use super::{Entry, Node, Value};
use crate::diagnostic::{Diagnostic, Span};
use crate::mir::prefixed_number;
use crate::parse::MAX_ERRORS_PER_FUNCTION;
use crate::parse::cursor::{Parsed, excerpt, fail, unknown};

pub(in crate::parse) trait FromNode: Sized {
    fn from_node(node: &Node) -> Parsed<Self>;
}

impl FromNode for bool {
    fn from_node(node: &Node) -> Parsed<bool> {
        match node.text()? {
            "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "y" | "Y" | "on" | "On" | "ON" => Ok(true),
            "false" | "False" | "FALSE" | "no" | "No" | "NO" | "n" | "N" | "off" | "Off" | "OFF" => Ok(false),
            _ => node.expected("`true` or `false`"),
        }
    }
}

fn integer(text: &str) -> Option<i128> {
    let (digits, sign) = text.strip_prefix('-').map_or((text, 1), |digits| (digits, -1));
    prefixed_number(digits).map(|size| sign * i128::from(size))
}

macro_rules! integers_from_nodes {
    ($($integer:ty),*) => {$(
        impl FromNode for $integer {
            fn from_node(node: &Node) -> Parsed<$integer> {
                match integer(node.text()?).map(TryInto::try_into) {
                    Some(Ok(number)) => Ok(number),
                    _ => node.expected(&format!("a number from {} to {}", <$integer>::MIN, <$integer>::MAX)),
                }
            }
        }
    )*};
}

integers_from_nodes!(u32, u64, i32, i64);

impl<'a> Node<'a> {
    /// A scalar's text; empty if the value is left out.
    pub fn text(&self) -> Parsed<&str> {
        match &self.value {
            Value::Scalar(text) => Ok(text),
            Value::Null => Ok(""),
            _ => self.expected("a single value"),
        }
    }

    pub fn is_blank(&self) -> bool {
        matches!(self.text(), Ok("" | "<none>"))
    }

    /// A power of two. Zero, which stands for no alignment, gives one.
    pub fn alignment(&self) -> Parsed<u64> {
        match u64::from_node(self)?.max(1) {
            align if align.is_power_of_two() => Ok(align),
            _ => self.expected("a power of two"),
        }
    }

    /// The value whose name this is.
    pub fn one_of<T: Copy>(&self, what: &str, names: &[(T, &str)]) -> Parsed<T> {
        let text = self.text()?;
        match names.iter().find(|entry| entry.1 == text) {
            Some(entry) => Ok(entry.0),
            None => {
                let error = Diagnostic::at(self.span, format!("unknown {what} `{}`", excerpt(text)));
                Err(error.suggesting(text, names.iter().map(|entry| entry.1)).into())
            }
        }
    }

    pub fn into_items(self) -> Parsed<Vec<Node<'a>>> {
        match self.value {
            Value::List(items) => Ok(items),
            Value::Null => Ok(Vec::new()),
            Value::Scalar(ref word) if ["~", "null", "Null", "NULL"].contains(&word.as_ref()) => Ok(Vec::new()),
            _ => self.expected("a list"),
        }
    }

    pub fn expected<T>(&self, what: &str) -> Parsed<T> {
        let found = match &self.value {
            Value::Null => "nothing".to_owned(),
            Value::Scalar(text) => format!("`{}`", excerpt(text)),
            Value::Lines => "a `|` block".to_owned(),
            Value::List(_) => "a list".to_owned(),
            Value::Map(_) => "a mapping".to_owned(),
        };
        fail(self.span, format!("expected {what}, found {found}"))
    }
}

/// A mapping being read. A bad value is recorded and reads as absent, so that one run finds every mistake.
pub(in crate::parse) struct Fields<'a> {
    span: Span,
    /// An entry that has been taken has an empty key.
    entries: Vec<Entry<'a>>,
    /// Keys mostly come in the order in which they are asked for, so a search starts after the last find.
    next: usize,
    asked: SmallVec<[&'static str; 48]>,
    errors: Vec<Diagnostic>,
}

impl<'a> Fields<'a> {
    pub fn new(node: Node<'a>) -> Fields<'a> {
        let (span, mut errors) = (node.span, Vec::new());
        let entries = match node.value {
            Value::Map(entries) => entries,
            Value::Null => Vec::new(),
            _ => {
                errors.extend(node.expected::<()>("a mapping").err().map(|error| *error));
                Vec::new()
            }
        };
        Fields { span, entries, next: 0, asked: SmallVec::new(), errors }
    }

    pub fn take(&mut self, key: &'static str) -> Option<Node<'a>> {
        self.asked.push(key);
        let mut positions = (self.next..self.entries.len()).chain(0..self.next);
        let position = positions.find(|&position| self.entries[position].key.text == key)?;
        self.next = position + 1;
        self.entries[position].key.text = "";
        Some(mem::take(&mut self.entries[position].node))
    }

    fn has_room(&self) -> bool {
        self.errors.len() < MAX_ERRORS_PER_FUNCTION
    }

    /// Records the error, if there is one.
    pub fn check<T>(&mut self, result: Parsed<T>) -> Option<T> {
        result.map_err(|error| self.errors.push(*error)).ok()
    }

    /// Converts a value, unless it is absent or blank.
    pub fn read<T>(&mut self, key: &'static str, convert: impl FnOnce(&Node<'a>) -> Parsed<T>) -> Option<T> {
        let node = self.take(key).filter(|node| !node.is_blank())?;
        self.check(convert(&node))
    }

    pub fn require<T>(&mut self, key: &'static str, convert: impl FnOnce(&Node<'a>) -> Parsed<T>) -> Option<T> {
        let result = self.take(key).map_or_else(|| fail(self.span, format!("`{key}` is missing")), |n| convert(&n));
        self.check(result)
    }

    pub fn optional<T: FromNode>(&mut self, key: &'static str) -> Option<T> {
        let node = self.take(key).filter(|node| !matches!(node.text(), Ok("<none>")))?;
        self.check(T::from_node(&node))
    }

    /// The value, or zero or false.
    pub fn get<T: FromNode + Default>(&mut self, key: &'static str) -> T {
        self.optional(key).unwrap_or_default()
    }

    pub fn alignment(&mut self, key: &'static str) -> u64 {
        self.read(key, Node::alignment).unwrap_or(1)
    }

    /// Converts each item of a list of scalars. `None` if the list is absent.
    pub fn scalars<T>(&mut self, key: &'static str, mut convert: impl FnMut(&Node<'a>) -> Parsed<T>) -> Option<Vec<T>> {
        let items = self.take(key)?.into_items();
        let items = self.check(items)?;
        Some(items.iter().map_while(|item| self.has_room().then(|| self.check(convert(item)))).flatten().collect())
    }

    /// Reads each item of a list of mappings.
    pub fn mappings<T>(&mut self, key: &'static str, mut read: impl FnMut(&mut Fields<'a>) -> Option<T>) -> Vec<T> {
        let items = self.take(key).unwrap_or_default().into_items();
        let items = self.check(items).into_iter().flatten();
        items.map_while(|item| self.has_room().then(|| self.within(item, &mut read))).flatten().collect()
    }

    /// Reads a mapping. An absent one reads as empty.
    pub fn mapping<T>(&mut self, key: &'static str, read: impl FnOnce(&mut Fields<'a>) -> T) -> T {
        let node = self.take(key).unwrap_or_default();
        self.within(node, read)
    }

    pub fn within<T>(&mut self, node: Node<'a>, read: impl FnOnce(&mut Fields<'a>) -> T) -> T {
        let mut inner = Fields::new(node);
        let value = read(&mut inner);
        self.errors.append(&mut inner.finish());
        value
    }

    /// The mistakes that were found, and one for each key that is left.
    pub fn finish(mut self) -> Vec<Diagnostic> {
        let left = self.entries.iter().map(|entry| entry.key).filter(|key| !key.text.is_empty());
        for key in left.take(MAX_ERRORS_PER_FUNCTION) {
            let error: Parsed<()> = match self.asked.contains(&key.text) {
                true => fail(key.span(), format!("the key `{}` is given twice", key.text)),
                false => unknown("key", key, self.asked.iter().copied()),
            };
            self.errors.extend(error.err().map(|error| *error));
        }
        self.errors
    }
}
