//! The operands of inline assembly: its text, a word of effects, then groups that each begin with a flag word.

use super::Inst;
use crate::target::{Opcode, RegClass};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct AsmEffects: u32 {
        const SIDE_EFFECTS = 1;
        const ALIGNS_STACK = 1 << 1;
        const INTEL_DIALECT = 1 << 2;
        const MAY_LOAD = 1 << 3;
        const MAY_STORE = 1 << 4;
        const CONVERGENT = 1 << 5;
        const MAY_UNWIND = 1 << 6;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AsmRole {
    Use,
    Def,
    EarlyClobberDef,
    Clobber,
    Immediate,
    Memory,
    Function,
}

/// A flag word, and where it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AsmGroup {
    pub index: usize,
    pub word: u32,
}

impl AsmGroup {
    pub fn role(self) -> Option<AsmRole> {
        use AsmRole::*;
        let roles = [Use, Def, EarlyClobberDef, Clobber, Immediate, Memory, Function];
        roles.get((self.word as usize & 7).checked_sub(1)?).copied()
    }

    /// The indices of the operands that the word describes.
    pub fn operands(self) -> std::ops::Range<usize> {
        self.index + 1..self.index + 1 + (self.word >> 3 & 0x1fff) as usize
    }

    /// The position, among the groups, of the def that this use shares registers with.
    pub fn tied_group(self) -> Option<usize> {
        (self.word >> 31 != 0).then_some((self.word >> 16 & 0x7fff) as usize)
    }

    pub fn class(self) -> Option<RegClass> {
        let has_registers = !matches!(self.role()?, AsmRole::Immediate | AsmRole::Memory | AsmRole::Function);
        let number = ((self.word >> 16 & 0x3fff) as usize).checked_sub(1);
        RegClass::from_index(number.filter(|_| has_registers && self.tied_group().is_none())?)
    }
}

impl Inst<'_> {
    #[inline]
    pub fn is_inline_asm(self) -> bool {
        matches!(self.opcode(), Opcode::INLINEASM | Opcode::INLINEASM_BR)
    }

    /// Empty for any other instruction.
    pub fn asm_effects(self) -> AsmEffects {
        AsmEffects::from_bits_retain(if self.is_inline_asm() { self.imm(1).unwrap_or(0) as u32 } else { 0 })
    }

    /// None for any other instruction.
    pub fn asm_groups(self) -> impl Iterator<Item = AsmGroup> + Clone {
        let group_at = move |index| Some(AsmGroup { index, word: self.imm(index)? as u32 });
        std::iter::successors(group_at(2).filter(|_| self.is_inline_asm()), move |group| group_at(group.operands().end))
    }

    pub fn asm_group_of(self, index: usize) -> Option<AsmGroup> {
        self.asm_groups().find(|group| (group.index..group.operands().end).contains(&index))
    }
}
