//! The instruction that moves a flag, a half, a dword or a pair between two banks.

use super::{Expanded, Expansion};
use crate::diagnostic::Diagnostic;
use crate::mir::{InstId, NewInst, Operand, RegFlags, RegOperand};
use crate::target::{
    Feature, Generation, Opcode, PhysReg, RegClass, SDWA_PRESERVE, SDWA_WORDS, SELECT_FOR_HIGH, SELECT_FOR_LOW,
    SubIndex,
};

#[derive(Clone, Copy)]
pub(super) struct Move {
    pub to: PhysReg,
    pub from: PhysReg,
    pub kills: bool,
}

impl Move {
    pub fn source(self) -> RegOperand {
        RegOperand::read(self.from).with_if(RegFlags::KILL, self.kills)
    }

    fn by(self, opcode: Opcode) -> NewInst {
        NewInst::new(opcode).def(self.to).operand(self.source())
    }

    /// Whether it makes a lane mask of a boolean that each thread holds.
    fn gathers_booleans(self) -> bool {
        matches!(self.to, PhysReg::VCC | PhysReg::VCC_LO) && RegClass::VGPR_32.contains(self.from)
    }
}

/// `V_PK_MOV_B32`, with the dwords of `source` that `second_modifiers` select.
pub(super) fn packed_move(to: PhysReg, source: Operand, second_modifiers: i64) -> NewInst {
    let new = NewInst::new(Opcode::V_PK_MOV_B32).def(to).imm(SELECT_FOR_HIGH).operand(source);
    (0..5).fold(new.imm(second_modifiers).operand(source), |new, _| new.imm(0))
}

fn dword_of(half: PhysReg) -> PhysReg {
    half.supers().find(|whole| whole.size_bits() == 32).unwrap_or(half)
}

impl Expansion<'_> {
    pub(super) fn has_64_bit_move(&self) -> bool {
        self.has(Feature::GFX940_INSTS) || self.has(Feature::GFX1250_INSTS)
    }

    pub(super) fn is_packed_move(&self, copy: Move) -> bool {
        copy.to.size_bits() == 64 && copy.to.is_vgpr() && !self.has_64_bit_move()
    }

    pub(super) fn needs_temporary(&self, copy: Move) -> bool {
        copy.to.is_agpr() && !copy.from.is_vgpr() && !self.has(Feature::GFX90A_INSTS)
    }

    fn refuse(&self, copy: Move, reason: &str) -> Diagnostic {
        let describe = |reg: PhysReg| match reg.base_class() {
            Some(class) => format!("`${reg:?}` ({class:?})"),
            None => format!("`${reg:?}`"),
        };
        self.error(format!("cannot copy {} to {}: {reason}", describe(copy.from), describe(copy.to)))
    }

    pub(super) fn check_copy(&self, copy: Move) -> Expanded {
        let Move { to, from, .. } = copy;
        let (to_bits, from_bits) = (to.size_bits(), from.size_bits());
        let is_mask = |reg: PhysReg| reg.is_sgpr() && matches!(reg.size_bits(), 32 | 64);
        let has_bank = |reg: PhysReg| reg.is_sgpr() || reg.is_vgpr() || reg.is_agpr();
        let reason = if copy.gathers_booleans() {
            return Ok(());
        } else if to == PhysReg::SCC || from == PhysReg::SCC {
            let compares_pairs = self.function.subtarget.generation >= Generation::Gfx8;
            match is_mask(to) || is_mask(from) {
                true if from_bits == 64 && !compares_pairs => "this processor compares at most 32 bits of SGPRs",
                true => return Ok(()),
                false => "SCC moves only to and from one or two SGPRs",
            }
        } else if !has_bank(to) || !has_bank(from) {
            "no move reaches that register"
        } else if to.is_sgpr() && !from.is_sgpr() {
            let error = self.refuse(copy, "the source has a value for each thread, and an SGPR holds only one");
            return Err(error.with_help("if all threads agree, use `V_READFIRSTLANE_B32` on a VGPR"));
        } else if to_bits != from_bits && to_bits.max(from_bits) > 32 {
            return Err(self.refuse(copy, &format!("it has {from_bits} bits, not {to_bits}")));
        } else {
            return Ok(());
        };
        Err(self.refuse(copy, reason))
    }

    /// For a checked copy that is not a tuple. Returns the last instruction.
    pub(super) fn emit_move(&mut self, copy: Move) -> Result<InstId, Diagnostic> {
        if copy.to.size_bits() == 16 || copy.from.size_bits() == 16 {
            return self.move_half(copy);
        }
        if self.needs_temporary(copy) {
            return self.copy_to_accumulator(copy, true, None, None);
        }
        let new = if copy.from == PhysReg::SCC {
            let select = if copy.to.size_bits() == 64 { Opcode::S_CSELECT_B64 } else { Opcode::S_CSELECT_B32 };
            NewInst::new(select).def(copy.to).imm(1).imm(0)
        } else if copy.to == PhysReg::SCC {
            let compare = if copy.from.size_bits() == 64 { Opcode::S_CMP_LG_U64 } else { Opcode::S_CMP_LG_U32 };
            NewInst::new(compare).operand(copy.source()).imm(0)
        } else if copy.gathers_booleans() {
            NewInst::new(Opcode::named("V_CMP_NE_U32_e32").expect("a known opcode")).imm(0).operand(copy.source())
        } else if self.is_packed_move(copy) {
            self.direct_move(copy).operand(copy.source().implicit())
        } else {
            self.direct_move(copy)
        };
        Ok(self.emit(new))
    }

    /// For a dword or a pair that needs no temporary.
    pub(super) fn direct_move(&self, copy: Move) -> NewInst {
        let (Move { to, from, .. }, is_pair) = (copy, copy.to.size_bits() == 64);
        if self.is_packed_move(copy) {
            return packed_move(to, RegOperand::read(from).into(), SELECT_FOR_LOW | SELECT_FOR_HIGH);
        }
        copy.by(match (to.is_agpr(), from.is_agpr()) {
            _ if to.is_sgpr() && is_pair => Opcode::S_MOV_B64,
            _ if to.is_sgpr() => Opcode::S_MOV_B32,
            (true, true) => Opcode::V_ACCVGPR_MOV_B32,
            (true, false) => Opcode::V_ACCVGPR_WRITE_B32_e64,
            (false, true) => Opcode::V_ACCVGPR_READ_B32_e64,
            (false, false) if is_pair => Opcode::V_MOV_B64_e32,
            (false, false) => Opcode::V_MOV_B32_e32,
        })
    }

    /// A dword on either side stands for its low half.
    fn move_half(&mut self, copy: Move) -> Result<InstId, Diagnostic> {
        let low_half = |reg: PhysReg| reg.part(SubIndex::LO16).unwrap_or(reg);
        let (to, from) = (low_half(copy.to), low_half(copy.from));
        if to == from {
            return Ok(self.emit(NewInst::new(Opcode::BUNDLE)));
        }
        let dwords = Move { to: dword_of(to), from: dword_of(from), ..copy };
        let has_halves = self.has(Feature::TRUE16) && self.has(Feature::REAL_TRUE16);
        let lacks_selects = from.is_sgpr() && !has_halves && !self.has(Feature::SDWA_SCALAR);
        if to.is_sgpr() || to.is_agpr() || from.is_agpr() || lacks_selects {
            if to.is_high_half() || from.is_high_half() {
                return Err(self.refuse(copy, "between these banks, this processor moves only the low half"));
            }
            return self.emit_move(dwords);
        }
        if has_halves {
            let is_near = |half: PhysReg| half.is_sgpr() || RegClass::VGPR_16_LO128.contains(half);
            let source = if from.is_sgpr() { dwords.from } else { from };
            return Ok(self.emit(match is_near(to) && is_near(from) {
                true => NewInst::new(Opcode::V_MOV_B16_t16_e32).def(to).read(source),
                false => NewInst::new(Opcode::V_MOV_B16_t16_e64).def(to).imm(0).read(source).imm(0),
            }));
        }
        let word = |half: PhysReg| SDWA_WORDS[usize::from(half.is_high_half())];
        let new = NewInst::new(Opcode::named("V_MOV_B32_sdwa").expect("a known opcode")).def(dwords.to);
        let new = new.imm(0).read(dwords.from).imm(0).imm(word(to)).imm(SDWA_PRESERVE).imm(word(from));
        let inst = self.emit(new.operand(RegOperand::read(dwords.to).implicit().with(RegFlags::UNDEF)));
        self.function.tie(inst, 0, self.function.inst(inst).operands().len() - 1);
        Ok(inst)
    }
}
