//! The `registers` list.

use super::cursor::{Cursor, Word};
use super::header::id;
use super::reader::Reader;
use super::yaml::{Fields, Node, Value};
use crate::diagnostic::{Diagnostic, Span};
use crate::mir::VirtReg;

/// An entry in the form that llc prints. These can be half of a file, so they do not go through the YAML reader.
struct Row<'a> {
    number: u32,
    id: Span,
    class: Word<'a>,
    /// Of the preferred register.
    hint: Word<'a>,
}

fn row<'a>(cursor: &mut Cursor<'a>) -> Option<Row<'a>> {
    let eat = |cursor: &mut Cursor, text| cursor.eat_text(text).then_some(());
    eat(cursor, "- { id: ")?;
    let start = cursor.at;
    let number = u32::try_from(cursor.digits()?).ok()?;
    let id = Span::new(start, cursor.at - start);
    eat(cursor, ", class: ")?;
    let mut row = Row { number, id, class: cursor.name(), hint: Word::default() };
    if cursor.eat_text(", preferred-register: '', flags: [  ] }") || cursor.eat_text(" }") {
        return Some(row);
    }
    eat(cursor, ", preferred-register: '")?;
    row.hint = cursor.take_while(|byte| byte.is_ascii_graphic() && byte != b'\'');
    eat(cursor, "', ")?;
    cursor.eat_text("\n      ");
    eat(cursor, "flags: [  ] }").map(|_| row)
}

impl<'a> Reader<'a> {
    /// Reads and declares a [`Row`], if one is next.
    pub(super) fn printed_row(&mut self, cursor: &mut Cursor<'a>) -> bool {
        let Some(row) = row(cursor) else { return false };
        if !self.has_given_up() {
            let reg = self.listed_register(row.number, row.id, Some(row.class));
            if !row.hint.text.is_empty() {
                self.hint(reg, &Node { span: row.hint.span(), value: Value::Scalar(row.hint.text.into()) });
            }
        }
        true
    }

    pub(super) fn table_entry(&mut self, entry: &mut Fields<'a>) -> Option<()> {
        let id = id(entry);
        let class = entry.require("class", |node| self.within(node, |_, cursor| Ok(cursor.name())));
        let hint = entry.take("preferred-register").filter(|node| !node.is_blank());
        let flags = entry.scalars("flags", |node| node.one_of("register flag", &[((), "WWM_REG")]));
        let (number, span) = id.filter(|_| !self.has_given_up())?;
        let reg = self.listed_register(number, span, class);
        self.function.virt_reg_mut(reg).is_whole_wave = flags.is_some_and(|flags| !flags.is_empty());
        hint.map(|node| self.hint(reg, &node))
    }

    #[inline]
    fn listed_register(&mut self, number: u32, id: Span, class: Option<Word>) -> VirtReg {
        let reg = self.numbered_register(number, id);
        if self.declarations[reg].len > 0 {
            let error = Diagnostic::at(id, format!("`%{number}` is listed twice"));
            self.errors.push(error.with_label(self.declarations[reg], "first listed here"));
        } else if let Some(class) = class {
            let declared = self.declare(reg, class);
            self.check(declared);
        }
        reg
    }

    fn hint(&mut self, reg: VirtReg, node: &Node) {
        let hint = super::header::require_number(node).and_then(|()| self.within(node, Self::any_register));
        self.function.virt_reg_mut(reg).hint = self.check(hint).filter(|hint| hint.is_virtual() || hint.is_physical());
        if self.function.virt_reg(reg).class.is_none() && self.errors.is_empty() {
            self.errors.push(Diagnostic::at(node.span, "only a register with a class can have a preferred register"));
        }
    }
}
