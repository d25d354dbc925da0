//! The local names of an IR function.

use std::borrow::Cow;
use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::scan;
use crate::diagnostic::Span;
use crate::mir::{IrFunction, Module};
use crate::parse::cursor::Cursor;
use crate::parse::token;

/// What a local name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IrValue<'a> {
    /// The type and attributes, such as `ptr addrspace(1) noalias`.
    Argument(&'a str),
    /// The text after the `=`, such as `getelementptr i8, ptr %p, i64 4`.
    Instruction(&'a str),
    Block,
}

/// The arguments, instructions and blocks of an IR function.
#[derive(Debug, Default)]
pub struct IrBody<'a> {
    /// The file up to the end of the body.
    text: &'a str,
    /// The names that the body's text does not define.
    given: FxHashMap<Cow<'a, str>, IrValue<'a>>,
    /// Where each definition starts. Few are ever looked up, so they are read again then.
    definitions: HashTable<u32>,
    /// A value or block that is written with no name at all has a number below this.
    pub(in crate::parse) slot_bound: usize,
}

impl<'a> IrBody<'a> {
    /// This reads the whole function, so keep the result.
    pub fn of(module: &'a Module, function: &IrFunction) -> IrBody<'a> {
        let mut body = IrBody::default();
        body.add_arguments(&module.source()[function.parameters.range()]);
        let Some(span) = function.body else { return body };
        if module.ir.is_none() {
            body.given.insert("entry".into(), IrValue::Block);
            body.slot_bound = 0;
        }
        body.text = &module.source()[..span.range().end];
        body.add_definitions(span);
        body
    }

    /// Looks up a name or number that has no `%`, quotes or escapes.
    pub fn value(&self, name: &str) -> Option<IrValue<'a>> {
        let Some(&start) = self.definitions.find(hash(name), |&start| name_at(self.text, start) == name) else {
            return self.given.get(name).copied();
        };
        definition(&mut cursor_at(self.text, start)).map(|found| found.1)
    }

    fn add_arguments(&mut self, parameters: &'a str) {
        let mut unnamed = 0;
        for parameter in scan::comma_separated(parameters) {
            let (ty, name) = match parameter.rfind('%').map(|at| (at, token::symbol_name(&parameter[at + 1..]))) {
                Some((at @ 1.., Ok(("", name)))) => (parameter[..at].trim_ascii_end(), name),
                _ if parameter == "..." => continue,
                _ => (parameter, unnamed.to_string().into()),
            };
            unnamed += usize::from(name.starts_with(|c: char| c.is_ascii_digit()));
            self.given.insert(name, IrValue::Argument(ty));
        }
        self.slot_bound = self.given.len() + 1;
    }

    fn add_definitions(&mut self, span: Span) {
        let (text, mut cursor) = (self.text, Cursor::new(self.text, span));
        self.definitions = HashTable::with_capacity(span.len as usize / 48);
        while scan::skip_trivia(&mut cursor) {
            self.slot_bound += 2;
            let start = cursor.at as u32;
            match definition(&mut cursor) {
                Some((name, _)) => {
                    let is_same = |&other: &u32| name_at(text, other) == name;
                    self.definitions.entry(hash(&name), is_same, |&other| hash(&name_at(text, other))).insert(start);
                }
                None => {
                    cursor.at = start as usize;
                    cursor.next_line();
                }
            }
        }
    }
}

fn hash(name: &str) -> u64 {
    FxBuildHasher.hash_one(name.as_bytes())
}

fn cursor_at(text: &str, start: u32) -> Cursor<'_> {
    Cursor::new(text, Span::new(start as usize, text.len() - start as usize))
}

fn name_at(text: &str, start: u32) -> Cow<'_, str> {
    let mut cursor = cursor_at(text, start);
    cursor.eat(b'%');
    name(&mut cursor).unwrap_or_default()
}

#[inline]
fn name<'a>(cursor: &mut Cursor<'a>) -> Option<Cow<'a, str>> {
    match cursor.name().text {
        "" => cursor.try_parse(token::symbol_name),
        bare => Some(bare.into()),
    }
}

/// Reads `%name = ...` to its end, or `name:`.
#[inline]
fn definition<'a>(cursor: &mut Cursor<'a>) -> Option<(Cow<'a, str>, IrValue<'a>)> {
    let (is_instruction, name) = (cursor.eat(b'%'), name(cursor)?);
    if !is_instruction {
        return cursor.eat(b':').then_some((name, IrValue::Block));
    }
    cursor.eat_mark(b'=').then_some(())?;
    let start = cursor.at;
    cursor.skip_to_line_end();
    while cursor.since(start).text.trim_ascii_end().ends_with(',') && scan::skip_trivia(cursor) {
        cursor.skip_to_line_end();
    }
    Some((name, IrValue::Instruction(cursor.since(start).text.trim_ascii_end())))
}
