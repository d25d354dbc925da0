//! One instruction: `DEFS = FLAGS OPCODE OPERANDS, ANNOTATIONS :: MEMORY`.

use super::cursor::{Cursor, Parsed, fail, not_in_table};
use super::limits::MAX_OPERANDS;
use super::reader::Reader;
use super::register::{FLAG_WORDS, sees_register};
use crate::diagnostic::{Diagnostic, Span};
use crate::mir::{BlockId, Details, InstFlags, InstId, Operand, Place, Properties, Reg, RegFlags};
use crate::target::{Opcode, PhysReg, Property};

/// What may follow the operands, in printing order. `debug-instr-number` and `debug-location` come after these.
const ANNOTATIONS: [&str; 7] = [
    "pre-instr-symbol",
    "post-instr-symbol",
    "heap-alloc-marker",
    "pcsections",
    "mmra",
    "cfi-type",
    "deactivation-symbol",
];

/// Skips blanks and `/* ... */`.
#[inline(always)]
fn skip_remarks(cursor: &mut Cursor) {
    cursor.skip_blanks();
    if cursor.peek() == b'/' {
        skip_comments(cursor);
    }
}

#[cold]
fn skip_comments(cursor: &mut Cursor) {
    while cursor.peek() == b'/' && cursor.peek_ahead(1) == b'*' {
        let line = cursor.rest_bytes().iter().take_while(|&&byte| byte != b'\n');
        let Some(length) = line.clone().zip(line.skip(1)).skip(2).position(|pair| pair == (&b'*', &b'/')) else {
            return;
        };
        cursor.at += length + 4;
        cursor.skip_blanks();
    }
}

#[inline]
fn ends_instruction(cursor: &Cursor) -> bool {
    matches!(cursor.peek(), b'\n' | b';' | b'{' | b'#')
}

#[inline(always)]
fn sees_annotation(cursor: &Cursor) -> bool {
    matches!(cursor.peek(), b'p' | b'h' | b'm' | b'c' | b'd') && {
        let word = cursor.clone().name().text;
        matches!(word, "debug-location" | "debug-instr-number") || ANNOTATIONS.contains(&word)
    }
}

#[inline]
fn flags_and_opcode(cursor: &mut Cursor) -> Parsed<(InstFlags, Opcode)> {
    let mut flags = InstFlags::empty();
    loop {
        if cursor.eat_keyword("nofpexcept") {
            flags |= InstFlags::NO_FP_EXCEPT;
        }
        let is_lowercase = cursor.peek().is_ascii_lowercase();
        let word = cursor.name();
        let flag = InstFlags::WORDS.iter().take_while(|_| is_lowercase).find(|flag| flag.1 == word.text);
        if let Some(flag) = flag {
            flags |= flag.0;
            cursor.skip_blanks();
        } else if let Some(opcode) = Opcode::named(word.text) {
            return Ok((flags, opcode));
        } else if word.text.is_empty() {
            return cursor.expected("an opcode");
        } else {
            return not_in_table(if is_lowercase { "word" } else { "opcode" }, word, words_before_operands);
        }
    }
}

fn words_before_operands() -> Vec<&'static str> {
    let keywords = InstFlags::WORDS.map(|flag| flag.1).into_iter().chain(FLAG_WORDS).chain(["successors", "liveins"]);
    keywords.chain(Opcode::all().map(Opcode::name)).collect()
}

impl<'a> Reader<'a> {
    /// Reads an instruction and adds it to the end of `block`. Stops at the line's end, a comment or a `{`.
    #[inline]
    pub(super) fn instruction(&mut self, cursor: &mut Cursor<'a>, block: BlockId) -> Parsed<InstId> {
        skip_remarks(cursor);
        let start = cursor.at;
        self.operands.clear();
        self.ties.clear();
        self.memory.clear();
        self.defs(cursor)?;
        skip_remarks(cursor);
        let (flags, opcode) = flags_and_opcode(cursor)?;
        let mut details = Details { flags, ..Details::default() };
        self.operand_list(cursor, opcode, &mut details)?;
        if cursor.eat_text("::") {
            self.memory_operands(cursor)?;
        }
        if !ends_instruction(cursor) {
            return cursor.expected("`,` or the end of the line");
        }
        details.origin.span = cursor.span_since(start);
        self.complete_operands(opcode, details.origin.span)?;
        let inst = self.function.create_verbatim(opcode, details, &self.operands);
        self.tie_operands(inst, opcode)?;
        if !self.memory.is_empty() {
            self.function.set_memory(inst, &self.memory);
        }
        if flags.contains(InstFlags::LIVE_RANGE_SPLIT) {
            self.function.header.properties |= Properties::SPELLS_LR_SPLIT;
        }
        self.function.place(inst, Place::End(block));
        Ok(inst)
    }

    #[inline]
    fn defs(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()> {
        while sees_register(cursor) {
            self.register_operand(cursor, RegFlags::DEF)?;
            if !cursor.eat_mark(b',') {
                break;
            }
        }
        if self.operands.is_empty() { Ok(()) } else { cursor.expect_mark(b'=') }
    }

    #[inline]
    fn operand_list(&mut self, cursor: &mut Cursor<'a>, opcode: Opcode, details: &mut Details) -> Parsed<()> {
        loop {
            skip_remarks(cursor);
            if ends_instruction(cursor) || cursor.peek() == b':' {
                return Ok(());
            }
            if sees_annotation(cursor) {
                return self.annotations(cursor, details);
            }
            self.operand(cursor, opcode)?;
            if !cursor.eat(b',') {
                skip_remarks(cursor);
                if !cursor.eat(b',') {
                    return Ok(());
                }
            }
        }
    }

    fn annotations(&mut self, cursor: &mut Cursor<'a>, details: &mut Details) -> Parsed<()> {
        let mut printed = Vec::new();
        while sees_annotation(cursor) {
            let key = cursor.name().text;
            cursor.skip_blanks();
            let mut value = String::new();
            match key {
                "debug-location" => details.origin.debug_location = self.debug_location(cursor)?,
                "debug-instr-number" => details.debug_number = cursor.number()?,
                "cfi-type" => value = cursor.number()?.to_string(),
                "deactivation-symbol" => _ = self.global(cursor, &mut value)?,
                "pre-instr-symbol" | "post-instr-symbol" => super::symbol::machine_code_symbol(cursor, &mut value)?,
                _ => self.metadata(cursor, &mut value)?,
            }
            if let Some(order) = ANNOTATIONS.iter().position(|&known| known == key) {
                printed.push((order, format!("{key} {value}")));
            }
            cursor.eat_mark(b',');
        }
        if !printed.is_empty() {
            printed.sort();
            let texts: Vec<String> = printed.into_iter().map(|entry| entry.1).collect();
            details.annotations = self.function.pool.add(&texts.join(", "));
        }
        Ok(())
    }

    /// Checks that the opcode's implicit operands are there, and puts the operands in llc's order.
    #[inline]
    fn complete_operands(&mut self, opcode: Opcode, span: Span) -> Parsed<()> {
        if self.operands.len() > MAX_OPERANDS {
            return fail(span, format!("this instruction has more than {MAX_OPERANDS} operands"));
        }
        if matches!(opcode, Opcode::INLINEASM | Opcode::INLINEASM_BR) {
            self.function.header.properties |= Properties::HAS_INLINE_ASM;
            return Ok(());
        }
        if !self.operands.is_sorted_by_key(|operand| operand.0.is_implicit()) {
            self.operands.sort_by_key(|operand| operand.0.is_implicit());
        }
        let is_wave32 = self.function.subtarget.is_wave32();
        if is_wave32 {
            self.narrow_implicit_vcc(opcode);
        }
        if opcode.has(Property::VARIADIC | Property::CALL) {
            return Ok(());
        }
        for (regs, is_def) in [(opcode.implicit_defs(), true), (opcode.implicit_uses(), false)] {
            for &reg in regs {
                let named = |reg: PhysReg| {
                    let mut written = self.operands.iter().rev().filter_map(|operand| operand.0.as_reg());
                    written.any(|operand| operand.reg == Reg::physical(reg) && operand.is_def() == is_def)
                };
                if !(named(reg) || is_wave32 && reg == PhysReg::VCC && named(PhysReg::VCC_LO)) {
                    return Err(missing_implicit(opcode, reg, is_def, span));
                }
            }
        }
        Ok(())
    }

    /// The tables name `$vcc` for either wave size.
    fn narrow_implicit_vcc(&mut self, opcode: Opcode) {
        for (operand, _) in self.operands.iter_mut().skip(opcode.operands().len()) {
            if let Operand::Reg(operand) = operand
                && operand.reg == Reg::physical(PhysReg::VCC)
                && (operand.is_implicit() || !opcode.has(Property::VARIADIC))
            {
                operand.reg = Reg::physical(PhysReg::VCC_LO);
                operand.flags -= RegFlags::RENAMABLE;
            }
        }
    }

    /// Applies the ties and flags that the opcode implies, then the written ties.
    #[inline]
    fn tie_operands(&mut self, inst: InstId, opcode: Opcode) -> Parsed<()> {
        let is_constrained = opcode.operands().iter().any(|info| info.tied_to().is_some() || info.is_early_clobber());
        if !is_constrained && !opcode.is_debug() && self.ties.is_empty() {
            return Ok(());
        }
        (0..self.operands.len()).for_each(|index| self.function.apply_constraints(inst, index));
        for tie in &self.ties {
            let view = self.function.inst(inst);
            match view.reg(tie.def).filter(|def| def.is_def()) {
                None => return fail(tie.span, format!("operand {} is not a register def", tie.def)),
                Some(def) if def.tied_to().is_some_and(|read| read != tie.read) => {
                    return fail(tie.span, format!("operand {} is already tied to another", tie.def));
                }
                Some(_) if view.reg(tie.read).is_none_or(|read| read.is_def()) => {
                    return fail(tie.span, "a tied operand cannot come before an explicit one");
                }
                Some(_) => {
                    self.function.untie(inst, tie.read);
                    self.function.tie(inst, tie.def, tie.read);
                }
            }
        }
        let view = self.function.inst(inst);
        let mut is_rewritten = true;
        for (read, def) in view.uses().filter_map(|read| Some((read, view.reg(read.tied_to()?)?))) {
            self.has_ties = true;
            is_rewritten &= read.reg == def.reg;
        }
        if !is_rewritten {
            self.function.header.properties -= Properties::TIED_OPERANDS_REWRITTEN;
        }
        Ok(())
    }
}

#[cold]
fn missing_implicit(opcode: Opcode, reg: PhysReg, is_def: bool, span: Span) -> Box<Diagnostic> {
    let operand = format!("implicit{} ${}", if is_def { "-def" } else { "" }, reg.name());
    Diagnostic::at(span, format!("{} needs the operand `{operand}`", opcode.name())).into()
}
