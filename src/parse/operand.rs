//! Tells the kinds of operand apart, and reads those that passes look into.

use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::tag;
use nom::combinator::success;
use nom::sequence::preceded;

use super::cursor::{Cursor, Parsed, fail};
use super::reader::Reader;
use super::register::{physical_register, sees_register, subregister_index};
use super::token::{self, Token};
use crate::mir::{DELAY_DEPENDENCIES, DELAY_SKIPS, Operand, RegFlags, RegOperand};
use crate::target::{LaneMask, Opcode, PhysReg, RegMask};

impl<'a> Reader<'a> {
    /// Adds the operand to the instruction being read. Returning it instead would stall the processor on every one.
    #[inline(always)]
    pub(super) fn operand(&mut self, cursor: &mut Cursor<'a>, opcode: Opcode) -> Parsed<()> {
        let position = cursor.at as u32;
        match cursor.peek() {
            b'0'..=b'9' | b'-' => {
                let value = immediate(cursor)?;
                self.operands.push((Operand::Imm(value), position));
            }
            b'i' if cursor.eat_keyword("implicit $exec") => {
                if cursor.peek() == b'(' {
                    cursor.at = position as usize;
                    return self.other_operand(cursor, opcode);
                }
                self.operands.push((RegOperand::read(PhysReg::EXEC).implicit().into(), position));
            }
            b'%' if cursor.peek_ahead(1).is_ascii_digit() => self.register_operand(cursor, RegFlags::empty())?,
            b'$' => self.register_operand(cursor, RegFlags::empty())?,
            _ => self.other_operand(cursor, opcode)?,
        }
        Ok(())
    }

    fn other_operand(&mut self, cursor: &mut Cursor<'a>, opcode: Opcode) -> Parsed<()> {
        let position = cursor.at as u32;
        let operand = match cursor.peek() {
            b'%' if cursor.sees("%bb.") => Operand::Block(self.block_reference(cursor)?),
            b'%' if cursor.eat_text("%subreg.") => Operand::Imm(subregister_index(cursor)?.index() as i64),
            b'%' if cursor.sees("%stack.") || cursor.sees("%fixed-stack.") => {
                Operand::Frame(self.stack_reference(cursor)?)
            }
            b'%' if cursor.sees("%const.") || cursor.sees("%jump-table.") => self.symbol_operand(cursor)?,
            _ if sees_register(cursor) => return self.register_operand(cursor, RegFlags::empty()),
            _ => self.uncommon_operand(cursor, opcode)?,
        };
        self.operands.push((operand, position));
        Ok(())
    }

    fn uncommon_operand(&mut self, cursor: &mut Cursor<'a>, opcode: Opcode) -> Parsed<Operand> {
        let mut ahead = *cursor;
        if cursor.peek() == b'.' && opcode == Opcode::S_DELAY_ALU {
            cursor.parse("a delay, such as `.id0_VALU_DEP_1`", delay).map(Operand::Imm)
        } else if cursor.eat_keyword("lanemask") {
            cursor.parse("`(0xMASK)`", token::parenthesized(token::unsigned)).map(|mask| Operand::Lanes(LaneMask(mask)))
        } else if cursor.eat_keyword("CustomRegMask") {
            self.custom_mask(cursor)
        } else if let Some(mask) = RegMask::named(ahead.name().text) {
            *cursor = ahead;
            Ok(Operand::Mask(mask))
        } else {
            self.symbol_operand(cursor)
        }
    }

    fn custom_mask(&mut self, cursor: &mut Cursor) -> Parsed<Operand> {
        let mut mask = vec![0u64; PhysReg::count().div_ceil(64)].into_boxed_slice();
        for reg in register_list(cursor)? {
            mask[reg.index() / 64] |= 1 << (reg.index() % 64);
        }
        // Calls near one another mostly share a mask, and each one takes kilobytes.
        let masks = &mut self.function.custom_masks;
        if let Some(index) = (masks.len().saturating_sub(16)..masks.len()).find(|&index| masks[index] == mask) {
            return Ok(Operand::CustomMask(index as u32));
        }
        masks.push(mask);
        Ok(Operand::CustomMask(masks.len() as u32 - 1))
    }
}

/// `($a, $b)`, sorted and without repeats.
pub(super) fn register_list(cursor: &mut Cursor) -> Parsed<Vec<PhysReg>> {
    let mut regs = Vec::new();
    cursor.expect_mark(b'(')?;
    while cursor.peek() != b')' {
        regs.push(physical_register(cursor)?);
        if !cursor.eat_mark(b',') {
            break;
        }
    }
    cursor.expect_mark(b')')?;
    regs.sort_unstable();
    regs.dedup();
    Ok(regs)
}

/// A number above `i64::MAX` stands for its bits.
#[inline(always)]
fn immediate(cursor: &mut Cursor) -> Parsed<i64> {
    let start = *cursor;
    let is_negative = cursor.eat(b'-');
    match cursor.digits() {
        Some(_) if matches!(cursor.peek(), b'x' | b'X' | b'.') => {
            *cursor = start;
            fail(cursor.name().span(), "an immediate is a decimal integer; write a float as the integer of its bits")
        }
        Some(size) if !is_negative => Ok(size as i64),
        Some(size) if size <= 1 << 63 => Ok((size as i64).wrapping_neg()),
        _ => start.expected("an integer that fits in 64 bits"),
    }
}

/// The operand of `S_DELAY_ALU`: `.id0_A` or `.id0_A_skip_B_id1_C`.
fn delay(input: &str) -> Token<'_, i64> {
    let field = |prefix: &'static str, names: &'static [&str]| {
        preceded(tag(prefix), move |input| -> Token<'_, i64> {
            let rest = |name: &&str| str::strip_prefix(input, name);
            let found = names.iter().zip(0..).find_map(|(name, value)| Some((rest(name)?, value)));
            found.ok_or(nom::Err::Error(()))
        })
    };
    let second = (field("_skip_", &DELAY_SKIPS), field("_id1_", &DELAY_DEPENDENCIES));
    (field(".id0_", &DELAY_DEPENDENCIES), alt((second, success((0, 0)))))
        .map(|(first, (skip, second))| first | skip << 4 | second << 7)
        .parse(input)
}
