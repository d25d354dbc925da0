//! Registers, and register operands with their flags, classes and types.

use super::cursor::{Cursor, Parsed, Word, fail, is_name_byte, not_in_table};
use super::reader::{Reader, Tie};
use super::token;
use super::yaml::Node;
use crate::diagnostic::{Diagnostic, Span};
use crate::mir::{Bank, Reg, RegFlags, RegOperand, VirtReg, VirtRegInfo};
use crate::target::{PhysReg, RegClass, SubIndex};

pub(super) const FLAG_WORDS: [&str; 10] = [
    "implicit",
    "implicit-def",
    "def",
    "dead",
    "killed",
    "undef",
    "internal",
    "early-clobber",
    "debug-use",
    "renamable",
];

/// Reads one flag and the blanks after it, if one is next.
#[inline(always)]
fn flag(cursor: &mut Cursor) -> Option<RegFlags> {
    Some(match cursor.peek() {
        b'i' if cursor.eat_keyword("implicit") => RegFlags::IMPLICIT,
        b'i' if cursor.eat_keyword("implicit-def") => RegFlags::IMPLICIT | RegFlags::DEF,
        b'i' if cursor.eat_keyword("internal") => RegFlags::INTERNAL,
        b'k' if cursor.eat_keyword("killed") => RegFlags::KILL,
        b'r' if cursor.eat_keyword("renamable") => RegFlags::RENAMABLE,
        b'u' if cursor.eat_keyword("undef") => RegFlags::UNDEF,
        b'd' if cursor.eat_keyword("dead") => RegFlags::DEAD,
        b'd' if cursor.eat_keyword("def") => RegFlags::DEF,
        b'd' if cursor.eat_keyword("debug-use") => RegFlags::DEBUG,
        b'e' if cursor.eat_keyword("early-clobber") => RegFlags::EARLY_CLOBBER,
        _ => return None,
    })
}

/// Adds the written flags to `flags`.
fn register_flags(cursor: &mut Cursor, mut flags: RegFlags) -> Parsed<RegFlags> {
    let start = cursor.at;
    while let Some(flag) = flag(cursor) {
        if flags.contains(flag) {
            return fail(cursor.span_since(start), "this operand has the same flag twice");
        }
        flags |= flag;
    }
    if flags.contains(RegFlags::DEF | RegFlags::KILL) {
        fail(cursor.span_since(start), "a def cannot be `killed`; it can be `dead`")
    } else if flags & (RegFlags::DEF | RegFlags::DEAD) == RegFlags::DEAD {
        fail(cursor.span_since(start), "a use cannot be `dead`; it can be `killed`")
    } else {
        Ok(flags)
    }
}

/// `reg` starts at `start`, and is followed by `what`.
#[inline]
fn only_virtual(reg: Reg, cursor: &Cursor, start: usize, what: &str) -> Parsed<VirtReg> {
    reg.virt().map_or_else(|| fail(cursor.span_since(start), format!("only a virtual register can have {what}")), Ok)
}

/// Whether a register operand starts here. A `%` is taken to start one.
#[inline(always)]
pub(super) fn sees_register(cursor: &Cursor) -> bool {
    match cursor.peek() {
        b'%' | b'$' => true,
        b'_' => !is_name_byte(cursor.peek_ahead(1)),
        b'a'..=b'z' => flag(&mut cursor.clone()).is_some(),
        _ => false,
    }
}

#[inline(always)]
pub(super) fn physical_register(cursor: &mut Cursor) -> Parsed<PhysReg> {
    if !cursor.eat(b'$') {
        return cursor.expected("a physical register, such as `$vgpr0`");
    }
    let name = cursor.register_name();
    PhysReg::named(name.text)
        .map_or_else(|| not_in_table("register", name, || PhysReg::all().map(PhysReg::name).collect()), Ok)
}

pub(super) fn subregister_index(cursor: &mut Cursor) -> Parsed<SubIndex> {
    let name = cursor.name();
    match SubIndex::named(name.text) {
        Some(index) if index.is_some() => Ok(index),
        _ => not_in_table("subregister index", name, || SubIndex::all().skip(1).map(SubIndex::name).collect()),
    }
}

impl<'a> Reader<'a> {
    pub(super) fn physical_in(&mut self, node: &Node) -> Parsed<PhysReg> {
        self.within(node, |_, cursor| physical_register(cursor))
    }

    fn add_register(&mut self, info: VirtRegInfo) -> VirtReg {
        self.declarations.push(Span::default());
        self.function.add_virt_reg(info)
    }

    /// Registers are renumbered in the order in which they are first met.
    #[inline(always)]
    pub(super) fn numbered_register(&mut self, number: u32, written: Span) -> VirtReg {
        self.numbered_regs.get(number).unwrap_or_else(|| self.add_numbered_register(number, written))
    }

    fn add_numbered_register(&mut self, number: u32, written: Span) -> VirtReg {
        let reg = self.add_register(VirtRegInfo { written, ..VirtRegInfo::default() });
        self.numbered_regs.insert(number, reg);
        reg
    }

    #[inline(always)]
    pub(super) fn virtual_register(&mut self, cursor: &mut Cursor<'a>) -> Parsed<VirtReg> {
        let start = cursor.at;
        if !cursor.eat(b'%') {
            return cursor.expected("a virtual register");
        }
        if !cursor.peek().is_ascii_digit() {
            return self.named_register(cursor, start);
        }
        let number = cursor.number()?;
        Ok(self.numbered_register(number, Span::new(start, cursor.at - start)))
    }

    fn named_register(&mut self, cursor: &mut Cursor<'a>, start: usize) -> Parsed<VirtReg> {
        let name = cursor.register_name();
        if name.text.is_empty() {
            return cursor.expected("a number, or a name of ASCII letters and digits, after `%`");
        }
        if let Some(&reg) = self.named_regs.get(name.text) {
            return Ok(reg);
        }
        let info = VirtRegInfo { name: name.span().into(), written: cursor.span_since(start), ..Default::default() };
        let reg = self.add_register(info);
        self.named_regs.insert(name.text, reg);
        Ok(reg)
    }

    #[inline(always)]
    pub(super) fn any_register(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Reg> {
        match cursor.peek() {
            b'%' => self.virtual_register(cursor).map(Reg::from),
            b'$' => physical_register(cursor).map(Reg::physical),
            b'_' if cursor.eat_keyword("_") => Ok(Reg::NONE),
            _ => cursor.expected("a register"),
        }
    }

    /// Gives a register the class or bank that `word` names, or makes it generic if that is `_`.
    #[inline]
    pub(super) fn declare(&mut self, reg: VirtReg, word: Word) -> Parsed<()> {
        let first = self.declarations[reg];
        if first.len == 0 {
            self.declarations[reg] = word.span();
        } else if self.function.virt_reg(reg).class.is_some_and(|class| class.name() == word.text) {
            return Ok(());
        }
        let class = RegClass::named(word.text);
        let bank = || Bank::ALL.into_iter().find(|bank| bank.name() == word.text);
        if class.is_none() && bank().is_none() && word.text != "_" {
            self.declarations[reg] = if first.len == 0 { Span::new(word.start, 0) } else { first };
            let known = || RegClass::all().map(RegClass::name).chain(Bank::ALL.map(Bank::name)).collect();
            return not_in_table("register class", word, known);
        }
        if first.len > 0 && &self.module.source()[first.range()] != word.text {
            let message = format!("`{}` already has another class or bank", self.function.spelling(reg));
            return Err(Diagnostic::at(word.span(), message).with_label(first, "first given here").into());
        }
        let info = self.function.virt_reg_mut(reg);
        (info.class, info.bank) = (class, if class.is_none() { bank() } else { None });
        match class {
            Some(class) if !class.is_allocatable() => {
                fail(word.span(), format!("a virtual register cannot have the unallocatable class `{}`", word.text))
            }
            _ => Ok(()),
        }
    }

    /// Adds a register to the instruction being read. `flags` is [`RegFlags::DEF`] before the `=`.
    pub(super) fn register_operand(&mut self, cursor: &mut Cursor<'a>, mut flags: RegFlags) -> Parsed<()> {
        let start = cursor.at;
        if cursor.peek().is_ascii_lowercase() {
            flags = register_flags(cursor, flags)?;
        }
        let (reg, mut sub) = (self.any_register(cursor)?, SubIndex::NONE);
        let is_def = flags.contains(RegFlags::DEF);
        if is_def || !matches!(cursor.peek(), b',' | b'\n') {
            if cursor.eat_mark(b'.') {
                only_virtual(reg, cursor, start, "a subregister index")?;
                sub = subregister_index(cursor)?;
                cursor.skip_blanks();
            }
            if cursor.peek_ahead(1) != b':' && cursor.eat_mark(b':') {
                self.declare(only_virtual(reg, cursor, start, "a class")?, cursor.name())?;
                cursor.skip_blanks();
            }
            let is_generic = |reg| self.function.virt_reg(reg).class.is_none() && self.declarations[reg].len > 0;
            let needs_type = is_def && reg.virt().is_some_and(is_generic);
            if needs_type || cursor.peek() == b'(' {
                self.tie_and_type(cursor, RegOperand::new(reg, flags), start, needs_type)?;
            }
        }
        self.operands.push((RegOperand::new(reg, flags).part(sub).into(), start as u32));
        Ok(())
    }

    /// `(tied-def 0)` and `(s32)`.
    fn tie_and_type(
        &mut self,
        cursor: &mut Cursor,
        operand: RegOperand,
        start: usize,
        mut needs_type: bool,
    ) -> Parsed<()> {
        while cursor.eat_mark(b'(') {
            if operand.is_use() && cursor.eat_keyword("tied-def") {
                let def = cursor.number()? as usize;
                self.ties.push(Tie { def, read: self.operands.len(), span: cursor.span_since(start) });
            } else {
                self.register_type(cursor, only_virtual(operand.reg, cursor, start, "a type")?)?;
                needs_type = false;
            }
            cursor.expect_mark(b')')?;
        }
        if needs_type {
            return fail(cursor.span_since(start), "the def of a generic register needs a type, such as `(s32)`");
        }
        Ok(())
    }

    fn register_type(&mut self, cursor: &mut Cursor, reg: VirtReg) -> Parsed<()> {
        let start = cursor.at;
        let ty = cursor.parse("a type, such as `s32`, `p1` or `<2 x s16>`", token::low_level_type)?;
        let known = self.function.virt_reg(reg).ty;
        if known.is_valid() && known != ty {
            let message = format!("`{}` already has the type `{known}`", self.function.spelling(reg));
            return fail(cursor.span_since(start), message);
        }
        self.function.virt_reg_mut(reg).ty = ty;
        Ok(())
    }

    /// Spares a register on a line with an error the further error that it has no class.
    pub(super) fn excuse(&mut self, reg: VirtReg) {
        self.declarations[reg].start |= u32::from(self.declarations[reg].len == 0);
    }

    /// Reports the registers that never got a class.
    pub(super) fn check_classes(&mut self) {
        for reg in self.function.virt_regs().filter(|&reg| self.declarations[reg] == Span::default()) {
            if self.errors.len() >= super::MAX_ERRORS_PER_FUNCTION {
                return;
            }
            let name = self.function.spelling(reg);
            let error = match self.function.defs(reg).next() {
                Some(_) => Diagnostic::at(self.function.virt_reg(reg).written, format!("`{name}` has no class"))
                    .with_help(format!("give it one where it is defined, as in `{name}:vgpr_32`")),
                None => Diagnostic::at(self.function.virt_reg(reg).written, format!("`{name}` is never defined"))
                    .with_help(format!("if any value will do, write `undef {name}:CLASS`")),
            };
            self.errors.push(error);
        }
    }
}
