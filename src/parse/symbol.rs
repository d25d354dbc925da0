//! Operands that are kept as text. Each reader appends the form in which llc prints what it reads.

use std::borrow::Cow;
use std::fmt::Write;

use nom::Parser;
use nom::bytes::complete::tag;
use nom::character::complete::{self as character, char};
use nom::multi::separated_list1;

use super::constants;
use super::cursor::{Cursor, Parsed, Word, excerpt, fail, not_in_table, unknown};
use super::ir::{IrBody, IrValue};
use super::operand::register_list;
use super::reader::Reader;
use super::register::{FLAG_WORDS, physical_register};
use super::token::{self, mark, parenthesized};
use crate::diagnostic::Diagnostic;
use crate::mir::{Global, Operand, Symbol, SymbolKind, push_symbol_name};
use crate::target::{self, Intrinsic, RegMask};

/// With more globals than this, looking for the nearest name at every error would take too long.
const MAX_SUGGESTED_GLOBALS: usize = 500;

const INTEGER_PREDICATES: [&str; 10] = ["eq", "ne", "sgt", "sge", "slt", "sle", "ugt", "uge", "ult", "ule"];
const FLOAT_PREDICATES: [&str; 16] =
    ["false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult", "ule", "une", "true"];

/// Each CFI directive with its operands: `r` for a register, `n` for a number.
const CFI_DIRECTIVES: [(&str, &str); 14] = [
    ("same_value", "r"),
    ("offset", "rn"),
    ("rel_offset", "rn"),
    ("def_cfa_register", "r"),
    ("def_cfa_offset", "n"),
    ("adjust_cfa_offset", "n"),
    ("def_cfa", "rn"),
    ("llvm_def_aspace_cfa", "rnn"),
    ("register", "rr"),
    ("remember_state", ""),
    ("restore", "r"),
    ("restore_state", ""),
    ("undefined", "r"),
    ("window_save", ""),
];

/// Appends formatted text to a `String`, which cannot fail.
macro_rules! append {
    ($text:expr, $($format:tt)*) => { _ = write!($text, $($format)*) };
}

/// Reads the name after a sigil. Returns it without quotes and escapes.
pub(super) fn name<'a>(cursor: &mut Cursor<'a>, text: &mut String) -> Parsed<Cow<'a, str>> {
    if let Some(quoted) = cursor.try_parse(token::quoted) {
        push_symbol_name(text, &token::unescape_bytes(quoted));
        return Ok(token::unescape(quoted));
    }
    let bare = cursor.name().text;
    if bare.is_empty() {
        return cursor.expected("a name");
    } else if bare.bytes().all(|byte| byte.is_ascii_digit()) {
        text.push_str(bare);
    } else {
        push_symbol_name(text, bare.as_bytes());
    }
    Ok(bare.into())
}

/// Whether `name` may be the number of a value or block that the IR leaves unnamed.
pub(super) fn may_be_unnamed(body: &IrBody, name: &str) -> bool {
    name.parse().is_ok_and(|number: usize| number < body.slot_bound)
}

fn offset(cursor: &mut Cursor, text: &mut String) -> Parsed<()> {
    match cursor.parse("an offset", token::offset)? {
        0 => {}
        offset => append!(text, " {} {}", if offset < 0 { '-' } else { '+' }, offset.unsigned_abs()),
    }
    Ok(())
}

/// `(WORD)`, for one of the `known` words.
fn choice<'k>(
    cursor: &mut Cursor,
    text: &mut String,
    what: &str,
    known: impl Iterator<Item = &'k str> + Clone,
) -> Parsed<()> {
    cursor.expect_mark(b'(')?;
    let word = cursor.name();
    if !known.clone().any(|name| name == word.text) {
        return unknown(what, word, known);
    }
    append!(text, "({})", word.text);
    cursor.expect_mark(b')')
}

pub(super) fn machine_code_symbol(cursor: &mut Cursor, text: &mut String) -> Parsed<()> {
    let (_, name, _) = cursor.parse("`<mcsymbol NAME>`", (tag("<mcsymbol "), token::symbol_name, char('>')))?;
    text.push_str("<mcsymbol ");
    match token::bare_name(&name) {
        Ok(("", _)) => text.push_str(&name),
        _ => push_symbol_name(text, name.as_bytes()),
    }
    text.push('>');
    Ok(())
}

fn intrinsic(cursor: &mut Cursor, text: &mut String) -> Parsed<()> {
    cursor.parse("`(@llvm.NAME)`", (mark('('), char('@')))?;
    let word = cursor.name();
    let mut stems = word.text.rmatch_indices('.').map(|(dot, _)| &word.text[..dot]);
    let overloaded = || stems.find_map(Intrinsic::named).filter(|intrinsic| intrinsic.is_overloaded());
    match Intrinsic::named(word.text).or_else(overloaded) {
        Some(intrinsic) => append!(text, "(@{})", intrinsic.name()),
        None => return not_in_table("intrinsic", word, || Intrinsic::all().map(Intrinsic::name).collect()),
    }
    cursor.expect_mark(b')')
}

fn shuffle_mask(cursor: &mut Cursor, text: &mut String) -> Parsed<()> {
    let lanes = parenthesized(separated_list1(mark(','), character::i32.or(tag("undef").map(|_| -1))));
    let lanes = cursor.parse("lanes, such as `(0, undef)`", lanes)?;
    let lanes: Vec<_> = lanes.iter().map(|&lane| if lane == -1 { "undef".into() } else { lane.to_string() }).collect();
    append!(text, "({})", lanes.join(", "));
    Ok(())
}

fn instruction_reference(cursor: &mut Cursor, text: &mut String) -> Parsed<()> {
    let pair = parenthesized((character::u32, mark(','), character::u32));
    let (inst, _, operand) = cursor.parse("`(INSTRUCTION, OPERAND)`", pair)?;
    append!(text, "({inst}, {operand})");
    Ok(())
}

fn live_out(cursor: &mut Cursor, text: &mut String) -> Parsed<()> {
    let names: Vec<_> = register_list(cursor)?.iter().map(|reg| format!("${}", reg.name())).collect();
    append!(text, "({})", names.join(", "));
    Ok(())
}

fn cfi_operands(cursor: &mut Cursor, text: &mut String, shape: &str) -> Parsed<()> {
    for (index, kind) in shape.chars().enumerate() {
        if index > 0 {
            cursor.expect_mark(b',')?;
            text.push(',');
        }
        cursor.skip_blanks();
        let start = cursor.at;
        if kind == 'n' {
            append!(text, " {}", cursor.parse("a 32-bit integer", character::i32)?);
        } else if physical_register(cursor)?.has_dwarf_number() {
            append!(text, " {}", cursor.since(start).text);
        } else {
            return fail(cursor.span_since(start), "this register has no DWARF number");
        }
    }
    Ok(())
}

fn cfi_escape(cursor: &mut Cursor, text: &mut String) -> Parsed<()> {
    cursor.skip_blanks();
    let bytes = separated_list1(mark(','), token::hexadecimal.map_res(u8::try_from));
    let bytes: Vec<_> = cursor.parse("bytes, such as `0x0f`", bytes)?.iter().map(|b| format!("{b:#04x}")).collect();
    append!(text, " {}", bytes.join(", "));
    Ok(())
}

impl<'a> Reader<'a> {
    pub(super) fn symbol_operand(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Operand> {
        let (start, mut text) = (cursor.at, std::mem::take(&mut self.scratch));
        text.clear();
        if cursor.eat_keyword("target-flags") {
            text.push_str("target-flags");
            choice(cursor, &mut text, "target flag", target::operand_flags().map(|flag| flag.0))?;
            text.push(' ');
        }
        let kind = self.symbol(cursor, &mut text)?;
        let id = self.symbols.get(text.as_str()).copied().unwrap_or_else(|| {
            let span = cursor.span_since(start);
            let (written, kept) = (&self.module.source()[span.range()], self.keep(&text, span));
            let id = self.function.symbols.push(Symbol { text: kept });
            self.symbols.insert(if written == text { written.into() } else { text.clone().into() }, id);
            id
        });
        self.scratch = text;
        Ok(Operand::Symbol(kind, id))
    }

    fn symbol(&mut self, cursor: &mut Cursor<'a>, text: &mut String) -> Parsed<SymbolKind> {
        let kind = match cursor.peek() {
            b'@' => self.global(cursor, text).map(|_| SymbolKind::Global)?,
            b'&' => external(cursor, text).map(|_| SymbolKind::External)?,
            b'<' if cursor.sees("<mc") => machine_code_symbol(cursor, text).map(|_| SymbolKind::McSymbol)?,
            b'!' => return self.metadata(cursor, text).map(|_| SymbolKind::Metadata),
            b'%' if cursor.sees("%jump-table.") => {
                append!(text, "%jump-table.{}", self.jump_tables.reference(cursor)?);
                return Ok(SymbolKind::JumpTableIndex);
            }
            b'%' if cursor.sees("%const.") => {
                append!(text, "%const.{}", self.constants.reference(cursor)?);
                SymbolKind::ConstantPoolIndex
            }
            // An immediate with target flags is a relocation, not a number that passes may compute with.
            b'0'..=b'9' | b'-' => {
                append!(text, "{}", cursor.parse("an integer", character::i64)?);
                return Ok(SymbolKind::External);
            }
            byte if byte.is_ascii_alphabetic() => return self.keyword_symbol(cursor, text),
            _ => return cursor.expected("an operand"),
        };
        offset(cursor, text).map(|_| kind)
    }

    fn keyword_symbol(&mut self, cursor: &mut Cursor<'a>, text: &mut String) -> Parsed<SymbolKind> {
        let word = cursor.name();
        text.push_str(word.text);
        let (kind, read) = match word.text {
            "intrinsic" => (SymbolKind::Intrinsic, intrinsic(cursor, text)),
            "intpred" => {
                (SymbolKind::IntegerPredicate, choice(cursor, text, "predicate", INTEGER_PREDICATES.into_iter()))
            }
            "floatpred" => {
                (SymbolKind::FloatPredicate, choice(cursor, text, "predicate", FLOAT_PREDICATES.into_iter()))
            }
            "shufflemask" => (SymbolKind::ShuffleMask, shuffle_mask(cursor, text)),
            "half" | "bfloat" | "float" | "double" | "fp128" => {
                (SymbolKind::Float, constants::float(cursor, word.text, text))
            }
            "escape" => (SymbolKind::Cfi, cfi_escape(cursor, text)),
            "blockaddress" => (SymbolKind::BlockAddress, self.block_address(cursor, text)),
            "target-index" => {
                choice(cursor, text, "target index", target::target_indices().map(|index| index.0))?;
                (SymbolKind::TargetIndex, offset(cursor, text))
            }
            "dbg-instr-ref" => (SymbolKind::DebugInstructionReference, instruction_reference(cursor, text)),
            "liveout" => (SymbolKind::LiveOut, live_out(cursor, text)),
            _ => return other_keyword_symbol(cursor, word, text),
        };
        read.map(|_| kind)
    }

    /// `@name`.
    pub(super) fn global(&self, cursor: &mut Cursor<'a>, text: &mut String) -> Parsed<Global> {
        let start = cursor.at;
        cursor.expect_mark(b'@')?;
        text.push('@');
        let name = name(cursor, text)?;
        if let Some(&global) = self.module.globals.get(&*name) {
            return Ok(global);
        }
        let written = cursor.since(start);
        let error = Diagnostic::at(written.span(), format!("the file's LLVM IR has no `{}`", excerpt(written.text)));
        let is_worth_searching = self.module.globals.len() <= MAX_SUGGESTED_GLOBALS;
        let mut known: Vec<&str> =
            self.module.globals.keys().take_while(|_| is_worth_searching).map(|name| &**name).collect();
        known.sort_unstable();
        Err(error.suggesting(&name, known).into())
    }

    fn block_address(&mut self, cursor: &mut Cursor<'a>, text: &mut String) -> Parsed<()> {
        cursor.expect_mark(b'(')?;
        text.push('(');
        let start = *cursor;
        let Some(function) = self.global(cursor, text)?.function else { return start.expected("a function") };
        cursor.expect_mark(b',')?;
        let module = self.module;
        let body =
            self.other_ir_bodies.entry(function).or_insert_with(|| IrBody::of(module, &module.functions[function]));
        let block = ir_block(cursor, body)?;
        append!(text, ", %ir-block.{block})");
        cursor.expect_mark(b')')?;
        offset(cursor, text)
    }
}

/// `%ir-block.NAME`. Returns the name as it is printed.
pub(super) fn ir_block(cursor: &mut Cursor, body: &IrBody) -> Parsed<String> {
    let (start, mut text) = (cursor.at, String::new());
    cursor.parse("`%ir-block.NAME`", tag("%ir-block."))?;
    let name = name(cursor, &mut text)?;
    match body.value(&name) {
        Some(IrValue::Block) => Ok(text),
        None if may_be_unnamed(body, &name) => Ok(text),
        _ => fail(cursor.span_since(start), format!("the function's IR has no block `{text}`")),
    }
}

/// `&name`.
pub(super) fn external(cursor: &mut Cursor, text: &mut String) -> Parsed<()> {
    cursor.expect_mark(b'&')?;
    text.push('&');
    let Some(bare) = cursor.try_parse(token::bare_name) else { return name(cursor, text).map(drop) };
    push_symbol_name(text, bare.as_bytes());
    Ok(())
}

/// A typed integer or a CFI directive, whose first word has been read.
fn other_keyword_symbol(cursor: &mut Cursor, word: Word, text: &mut String) -> Parsed<SymbolKind> {
    if let Some(bits) = word.text.strip_prefix('i').and_then(|bits| bits.parse().ok()) {
        return constants::integer(cursor, bits, text).map(|_| SymbolKind::TypedInteger);
    }
    match CFI_DIRECTIVES.iter().find(|directive| directive.0 == word.text) {
        Some((_, shape)) => cfi_operands(cursor, text, shape).map(|_| SymbolKind::Cfi),
        None if target::PhysReg::named(word.text).is_some() => {
            fail(word.span(), format!("a physical register starts with `$`: `${}`", word.text))
        }
        None => {
            let keywords = ["intrinsic", "intpred", "floatpred", "shufflemask", "lanemask", "debug-location"];
            unknown("operand", word, FLAG_WORDS.into_iter().chain(keywords).chain(RegMask::all().map(RegMask::name)))
        }
    }
}
