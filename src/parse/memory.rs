//! Memory operands: `(volatile load (s32) from %ir.p + 4, align 8, addrspace 1)`.

use nom::Parser;
use nom::bytes::complete::{tag, take_till};
use nom::character::complete::{self as character, char};
use nom::sequence::delimited;

use super::cursor::{Cursor, Parsed, fail, unknown};
use super::ir::{IrValue, address_space_of, address_space_of_type};
use super::reader::Reader;
use super::symbol::{self, may_be_unnamed};
use super::token::{self, parenthesized};
use crate::diagnostic::Span;
use crate::mir::{AtomicOrdering, LowLevelType, MemBase, MemFlags, MemOperand, address_space};

const ATTRIBUTES: [&str; 8] =
    ["align", "basealign", "addrspace", "!tbaa", "!alias.scope", "!noalias", "!noalias.addrspace", "!range"];

fn flags(cursor: &mut Cursor) -> Parsed<MemFlags> {
    let mut flags = MemFlags::empty();
    while !matches!(cursor.peek(), b'l' | b's') {
        let start = *cursor;
        match MemFlags::QUALIFIERS.iter().find(|qualifier| cursor.eat_keyword(qualifier.1)) {
            Some((flag, _)) if flags.contains(*flag) => {
                return fail(cursor.span_since(start.at), "this flag is given twice");
            }
            Some((flag, _)) => flags |= *flag,
            None => break,
        }
    }
    flags.set(MemFlags::LOAD, cursor.eat_keyword("load"));
    flags.set(MemFlags::STORE, cursor.eat_keyword("store"));
    if flags.intersects(MemFlags::LOAD | MemFlags::STORE) { Ok(flags) } else { cursor.expected("`load` or `store`") }
}

fn ordering(cursor: &mut Cursor) -> AtomicOrdering {
    let mut names = AtomicOrdering::NAMES.iter();
    names.find(|name| cursor.eat_keyword(name.1)).map(|name| name.0).unwrap_or_default()
}

fn memory_type(cursor: &mut Cursor) -> Parsed<LowLevelType> {
    let bytes = character::u32.map_opt(|bytes: u32| bytes.checked_mul(8)).map(LowLevelType::scalar);
    let unknown_size = tag("unknown-size").map(|_| LowLevelType::NONE);
    cursor.parse(
        "a type, such as `(s32)`, or `unknown-size`",
        parenthesized(token::low_level_type).or(bytes).or(unknown_size),
    )
}

impl<'a> Reader<'a> {
    /// Reads what follows `::`.
    pub(super) fn memory_operands(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()> {
        cursor.skip_blanks();
        while !matches!(cursor.peek(), b'\n' | b';') {
            let access = self.memory_operand(cursor)?;
            self.memory.push(access);
            if !cursor.eat_mark(b',') {
                break;
            }
        }
        Ok(())
    }

    fn memory_operand(&mut self, cursor: &mut Cursor<'a>) -> Parsed<MemOperand> {
        cursor.expect_mark(b'(')?;
        let mut access = MemOperand { flags: flags(cursor)?, ..MemOperand::default() };
        if cursor.eat_keyword("syncscope") {
            let scope = cursor.parse("`(\"SCOPE\")`", parenthesized(token::quoted))?;
            access.sync_scope = self.keep(scope, Span::new(cursor.at - scope.len() - 2, scope.len()));
            cursor.skip_blanks();
        }
        if cursor.peek() != b'(' {
            (access.ordering, access.failure_ordering) = (ordering(cursor), ordering(cursor));
        }
        access.ty = memory_type(cursor)?;
        access.base_align_log2 = access.size().unwrap_or(1).next_power_of_two().trailing_zeros() as u8;
        cursor.skip_blanks();
        let mut local = None;
        if cursor.peek().is_ascii_alphabetic() {
            if !cursor.eat_keyword(access.preposition()) {
                return cursor.expected(&format!("`{}`", access.preposition()));
            }
            local = self.memory_base(cursor, &mut access)?;
            access.offset = cursor.parse("an offset", token::offset)?;
        }
        while cursor.eat_mark(b',') {
            local = local.filter(|_| !cursor.sees("addrspace"));
            self.memory_attribute(cursor, &mut access)?;
        }
        if let Some((value, span)) = local {
            access.address_space = address_space_of(value).map_or_else(|| fail(span, "this is not a pointer"), Ok)?;
        }
        cursor.expect_mark(b')').map(|_| access)
    }

    /// Returns the IR value, if the base is a local one: its address space is only worked out if none is written.
    fn memory_base(&mut self, cursor: &mut Cursor<'a>, access: &mut MemOperand) -> Parsed<Option<(IrValue<'a>, Span)>> {
        let (start, mut text) = (cursor.at, std::mem::take(&mut self.scratch));
        text.clear();
        let mut local = None;
        (access.base, access.address_space) = match cursor.peek() {
            b'%' if cursor.eat_text("%ir.") => {
                let name = symbol::name(cursor, &mut text)?;
                local = self.ir_body().value(&name).map(|value| (value, cursor.span_since(start)));
                if local.is_none() && !may_be_unnamed(self.ir_body(), &name) {
                    return fail(cursor.span_since(start), format!("the function's IR has no value `%{text}`"));
                }
                (MemBase::Local(self.keep(&text, cursor.span_since(start + "%ir.".len()))), address_space::FLAT)
            }
            b'%' => (MemBase::Frame(self.stack_reference(cursor)?), address_space::PRIVATE),
            b'@' => {
                let global = self.global(cursor, &mut text)?;
                (MemBase::Global(self.keep(&text[1..], cursor.span_since(start + 1))), global.address_space)
            }
            b'`' => self.constant_base(cursor)?,
            _ if cursor.eat_keyword("call-entry") => {
                match cursor.peek() {
                    b'@' => self.global(cursor, &mut text).map(drop)?,
                    _ => symbol::external(cursor, &mut text)?,
                }
                (MemBase::CallEntry(self.function.pool.add(&text)), address_space::CONSTANT)
            }
            _ => {
                let known = MemBase::NAMES.iter().find(|known| cursor.eat_keyword(known.1));
                known.map_or_else(|| cursor.expected("an address, such as `%ir.p`"), |known| Ok((known.0, known.2)))?
            }
        };
        self.scratch = text;
        Ok(local)
    }

    fn constant_base(&mut self, cursor: &mut Cursor<'a>) -> Parsed<(MemBase, u32)> {
        let start = cursor.at;
        let quoted = delimited(char('`'), take_till(|c| c == '`' || c == '\n'), char('`'));
        let written = cursor.parse("a constant between backquotes", quoted)?;
        let Some(space) = address_space_of_type(written) else {
            return fail(cursor.span_since(start), "this is not a pointer");
        };
        let span = Span::new(start + 1, written.len());
        let value = match written.rsplit_once(' ') {
            Some((_, value @ ("undef" | "poison" | "null"))) => value,
            Some((ty, global)) if global.starts_with('@') && !ty.contains(['@', ',']) && !global.ends_with(')') => {
                return Ok((MemBase::Global(self.function.pool.add(&global[1..])), space));
            }
            _ => return Ok((MemBase::Constant(span.into()), space)),
        };
        let text = if space == 0 { format!("ptr {value}") } else { format!("ptr addrspace({space}) {value}") };
        Ok((MemBase::Constant(self.keep(&text, span)), space))
    }

    fn memory_attribute(&mut self, cursor: &mut Cursor<'a>, access: &mut MemOperand) -> Parsed<()> {
        let start = cursor.at;
        cursor.eat(b'!');
        cursor.name();
        let key = cursor.since(start);
        cursor.skip_blanks();
        let node = match key.text {
            "addrspace" => return cursor.number().map(|space| access.address_space = space),
            "align" | "basealign" => {
                let align = cursor.parse("a power of two", token::power_of_two)?;
                if key.text == "align" && access.offset as u64 & (align - 1) != 0 {
                    return fail(cursor.span_since(start), format!("the offset {} is not so aligned", access.offset));
                }
                access.base_align_log2 = align.trailing_zeros() as u8;
                return Ok(());
            }
            "!tbaa" => &mut access.alias.tbaa,
            "!alias.scope" => &mut access.alias.scope,
            "!noalias" => &mut access.alias.no_alias,
            "!noalias.addrspace" => &mut access.alias.no_alias_address_space,
            "!range" => &mut access.range,
            _ => return unknown("attribute of a memory operand", key, ATTRIBUTES),
        };
        *node = Some(self.metadata_id(cursor)?);
        Ok(())
    }
}
