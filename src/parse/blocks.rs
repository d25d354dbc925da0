//! The body: block labels, successors, live-ins and the lines of instructions.

use memchr::memmem;

use super::cursor::{Cursor, Parsed, Word, fail, is_name_byte, unknown};
use super::ir::IrValue;
use super::limits::MAX_SUCCESSOR_LISTS;
use super::reader::Reader;
use super::register::physical_register;
use super::symbol::ir_block;
use super::token;
use crate::diagnostic::{Diagnostic, Span};
use crate::mir::{BlockId, InstFlags, InstId, LiveIn, Probability, Properties};
use crate::target::LaneMask;

/// What can stand between the parentheses after a label, in printing order.
const ATTRIBUTES: [&str; 10] = [
    "%ir-block",
    "machine-block-address-taken",
    "ir-block-address-taken",
    "landing-pad",
    "inlineasm-br-indirect-target",
    "ehfunclet-entry",
    "align",
    "bbsections",
    "bb_id",
    "call-frame-size",
];

/// The state of reading one block's lines.
struct Lines {
    block: BlockId,
    successor_lists: usize,
    last: Option<InstId>,
    /// The `{` of the bundle that is open.
    bundle: Option<Span>,
}

/// Skips blank lines and comments. False at the end.
#[inline]
fn find_content(cursor: &mut Cursor) -> bool {
    loop {
        match cursor.peek() {
            b' ' | b'\t' | b'\r' => cursor.at += 1,
            b'\n' if cursor.is_at_end() => return false,
            b'\n' => cursor.at += 1,
            b';' | b'#' => cursor.skip_to_line_end(),
            _ => return true,
        }
    }
}

impl<'a> Reader<'a> {
    /// Makes a block for each label, so that all can be referred to. Returns the text after each label.
    pub(super) fn declare_blocks(&mut self, body: Span) -> Vec<Span> {
        let (source, range) = (self.module.source(), body.range());
        let starts_line = |&at: &usize| {
            let before = source.as_bytes()[range.start..at].iter().rfind(|byte| !matches!(byte, b' ' | b'\t'));
            before.is_none_or(|&byte| byte == b'\n')
        };
        let labels = memmem::find_iter(&source.as_bytes()[range.clone()], "bb.").map(|at| at + range.start);
        let mut starts: Vec<usize> = labels.filter(starts_line).collect();
        starts.push(range.end);
        let mut preamble = Cursor::new(source, Span::new(range.start, starts[0] - range.start));
        if find_content(&mut preamble) {
            self.check(preamble.expected::<()>("a block label, such as `bb.0:`"));
        }
        self.function.reserve_room(range.len() / 60, range.len() / 14);
        let declare = |pair: &[usize]| {
            let mut cursor = Cursor::new(source, Span::new(pair[0], pair[1] - pair[0]));
            let block = self.function.add_block(None);
            let label = if self.has_given_up() { Ok(()) } else { self.label(&mut cursor, block) };
            if self.check(label).is_none() {
                cursor.skip_to_line_end();
            }
            Span::new(cursor.at, pair[1] - cursor.at)
        };
        starts.windows(2).map(declare).collect()
    }

    fn label(&mut self, cursor: &mut Cursor<'a>, block: BlockId) -> Parsed<()> {
        let start = cursor.at;
        cursor.at += "bb.".len();
        let number = cursor.number()?;
        self.blocks.define(number, cursor.span_since(start), block)?;
        let name = if cursor.eat(b'.') { cursor.name() } else { Default::default() };
        self.function.block_mut(block).span = cursor.span_since(start);
        if !name.text.is_empty() {
            self.function.block_mut(block).name = name.span().into();
            if self.ir_body().value(name.text) != Some(IrValue::Block) {
                return fail(name.span(), format!("the function's IR has no block `{}`", name.text));
            }
        }
        if cursor.eat_mark(b'(') {
            self.block_attributes(cursor, block)?;
        }
        cursor.expect_mark(b':')
    }

    fn block_attributes(&mut self, cursor: &mut Cursor<'a>, block: BlockId) -> Parsed<()> {
        let (start, mut printed) = (cursor.at, [const { String::new() }; ATTRIBUTES.len()]);
        while cursor.peek() != b')' {
            let word = if cursor.sees("%ir-block.") { Word::default() } else { cursor.name() };
            let key = if word.text.is_empty() && cursor.peek() == b'%' { "%ir-block" } else { word.text };
            let Some(position) = ATTRIBUTES.iter().position(|&known| known == key) else {
                return unknown("block attribute", word, ATTRIBUTES);
            };
            cursor.skip_blanks();
            printed[position] = self.block_attribute(cursor, block, key)?;
            if !cursor.eat_mark(b',') {
                break;
            }
        }
        let span = cursor.span_since(start);
        cursor.expect_mark(b')')?;
        if !self.function.block(block).name.is_empty() {
            printed[0].clear();
        }
        let printed: Vec<String> = printed.into_iter().filter(|text| !text.is_empty()).collect();
        self.function.block_mut(block).attributes = self.keep(&printed.join(", "), span);
        Ok(())
    }

    /// Reads what follows `key`. Returns the attribute as it is printed: empty if it only restates a default.
    fn block_attribute(&mut self, cursor: &mut Cursor<'a>, block: BlockId, key: &str) -> Parsed<String> {
        let unless = |is_default: bool, value: &dyn std::fmt::Display| match is_default {
            true => String::new(),
            false => format!("{key} {value}"),
        };
        let data = self.function.block_mut(block);
        data.is_address_taken |= key.ends_with("address-taken");
        data.is_landing_pad |= key == "landing-pad";
        data.is_asm_branch_target |= key == "inlineasm-br-indirect-target";
        Ok(match key {
            "%ir-block" => {
                let name = ir_block(cursor, self.ir_body())?;
                let is_bare = name.bytes().all(is_name_byte) && !name.starts_with(|c: char| c.is_ascii_digit());
                if is_bare && self.function.block(block).name.is_empty() {
                    self.function.block_mut(block).name = self.function.pool.add(&name);
                }
                format!("%ir-block.{name}")
            }
            "ir-block-address-taken" => format!("{key} %ir-block.{}", ir_block(cursor, self.ir_body())?),
            "align" => cursor.parse("a power of two", token::power_of_two).map(|align| unless(align == 1, &align))?,
            "call-frame-size" => cursor.number().map(|size| unless(size == 0, &size))?,
            "bbsections" => cursor.parse("a section", token::bare_name).map(|name| unless(name == "0", &name))?,
            "bb_id" => {
                let base = cursor.number()?;
                cursor.skip_blanks();
                let clone = cursor.digits().filter(|&clone| clone != 0);
                clone.map_or(format!("{key} {base}"), |clone| format!("{key} {base} {clone}"))
            }
            _ => key.to_owned(),
        })
    }

    /// `%bb.N`, with or without its name.
    pub(super) fn block_reference(&self, cursor: &mut Cursor) -> Parsed<BlockId> {
        let block = self.blocks.reference(cursor)?;
        if cursor.eat(b'.') {
            let (name, data) = (cursor.name(), self.function.block(block));
            if name.text != self.function.text(data.name) && !name.text.is_empty() {
                let error = Diagnostic::at(name.span(), format!("this block is not named `{}`", name.text));
                return Err(error.with_label(data.span, "its label").into());
            }
        }
        Ok(block)
    }

    pub(super) fn fill_blocks(&mut self, texts: &[Span]) {
        self.function.header.properties |= Properties::TIED_OPERANDS_REWRITTEN;
        for (index, &text) in texts.iter().enumerate() {
            let mut lines = Lines { block: BlockId::new(index), successor_lists: 0, last: None, bundle: None };
            let mut cursor = Cursor::new(self.module.source(), text);
            while find_content(&mut cursor) {
                if self.has_given_up() {
                    return;
                }
                let start = cursor;
                if let Err(error) = self.line(&mut cursor, &mut lines) {
                    self.errors.push(*error);
                    cursor = self.skip_bad_line(start, &mut lines);
                }
            }
            self.finish_block(lines);
        }
        if !self.has_ties {
            self.function.header.properties -= Properties::TIED_OPERANDS_REWRITTEN;
        }
    }

    #[inline]
    fn line(&mut self, cursor: &mut Cursor<'a>, lines: &mut Lines) -> Parsed<()> {
        let start = cursor.at;
        match cursor.peek() {
            b'}' => {
                cursor.at += 1;
                return lines.bundle.take().map_or_else(|| fail(Span::new(start, 1), "no bundle is open"), |_| Ok(()));
            }
            b's' if cursor.eat_keyword("successors") => self.list(cursor, lines, start, Self::successor)?,
            b'l' if cursor.eat_keyword("liveins") => self.list(cursor, lines, start, Self::block_live_in)?,
            _ => return self.instruction_line(cursor, lines),
        }
        if matches!(cursor.peek(), b'\n' | b';' | b'#') {
            return Ok(());
        }
        cursor.expected("`,` or the end of the line")
    }

    #[inline]
    fn instruction_line(&mut self, cursor: &mut Cursor<'a>, lines: &mut Lines) -> Parsed<()> {
        let inst = self.instruction(cursor, lines.block)?;
        if let Some(last) = lines.last.replace(inst).filter(|_| lines.bundle.is_some()) {
            self.function.details_mut(last).flags |= InstFlags::BUNDLED_WITH_NEXT;
            self.function.details_mut(inst).flags |= InstFlags::BUNDLED_WITH_PREVIOUS;
        }
        if cursor.eat(b'{') && lines.bundle.replace(Span::new(cursor.at - 1, 1)).is_some() {
            return fail(Span::new(cursor.at - 1, 1), "a bundle cannot hold another bundle");
        }
        Ok(())
    }

    fn list(
        &mut self,
        cursor: &mut Cursor<'a>,
        lines: &mut Lines,
        start: usize,
        item: fn(&mut Self, &mut Cursor<'a>, BlockId) -> Parsed<()>,
    ) -> Parsed<()> {
        let keyword = cursor.span_since(start);
        if lines.last.is_some() {
            return fail(keyword, "this list must come before the block's first instruction");
        }
        cursor.expect_mark(b':')?;
        let mut has_more = !matches!(cursor.peek(), b'\n' | b';' | b'#');
        while has_more {
            item(self, cursor, lines.block)?;
            has_more = cursor.eat_mark(b',');
        }
        if cursor.since(start).text.starts_with('s') {
            lines.successor_lists += 1;
            if lines.successor_lists > MAX_SUCCESSOR_LISTS {
                return fail(keyword, format!("a block can have at most {MAX_SUCCESSOR_LISTS} lists of successors"));
            }
            Probability::normalize(self.function.probabilities_mut(lines.block));
        }
        Ok(())
    }

    fn successor(&mut self, cursor: &mut Cursor<'a>, block: BlockId) -> Parsed<()> {
        let successor = self.block_reference(cursor)?;
        let mut weight = 0;
        if cursor.eat_mark(b'(') {
            weight = cursor.parse("a 32-bit weight", nom::combinator::map_res(token::unsigned, u32::try_from))?;
            cursor.expect_mark(b')')?;
        }
        self.function.add_edge(block, successor, Probability(weight));
        Ok(())
    }

    fn block_live_in(&mut self, cursor: &mut Cursor<'a>, block: BlockId) -> Parsed<()> {
        let mut live_in = LiveIn { reg: physical_register(cursor)?, lanes: LaneMask::ALL };
        if cursor.eat_mark(b':') {
            live_in.lanes = LaneMask(cursor.parse("a lane mask", token::unsigned)?);
        }
        self.function.block_mut(block).live_ins.push(live_in);
        Ok(())
    }

    /// Moves past a line with an error, so that the error causes no others.
    #[cold]
    fn skip_bad_line(&mut self, start: Cursor<'a>, lines: &mut Lines) -> Cursor<'a> {
        let mut cursor = start;
        while !matches!(cursor.peek(), b'\n' | b';') {
            let mut ahead = cursor;
            match cursor.peek() {
                b'%' if !cursor.sees("%bb.") => _ = self.virtual_register(&mut ahead).map(|reg| self.excuse(reg)),
                b'{' => lines.bundle = Some(cursor.here()),
                _ => {}
            }
            cursor.at += 1;
        }
        cursor.skip_to_line_end();
        cursor
    }

    fn finish_block(&mut self, lines: Lines) {
        if let Some(brace) = lines.bundle {
            self.errors.push(Diagnostic::at(brace, "this bundle has no `}` before its block ends"));
        }
        if lines.successor_lists == 0 {
            for successor in self.function.implied_successors(lines.block) {
                self.function.add_edge(lines.block, successor, Probability::UNKNOWN);
            }
            Probability::normalize(self.function.probabilities_mut(lines.block));
        }
    }
}
