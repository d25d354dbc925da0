//! The instructions that only move values between registers, slots and threads.

use super::Lowering;
use super::places::{half, spill_access};
use super::pseudos::converts_condition;
use crate::equiv::program::{Action, Origin, Place, Role, Source, Threads};
use crate::equiv::value::{Constant, Value, View};
use crate::mir::{Inst, Operand, RegOperand};
use crate::target::{
    Opcode, OperandName, PhysReg, SDWA_PRESERVE, SDWA_WORDS, SELECT_FOR_HIGH, SELECT_FOR_LOW, SubIndex,
};

const SELECT_HIGH: [i64; 2] = [SELECT_FOR_LOW, SELECT_FOR_HIGH];

/// Whether it copies between whole dwords of different numbers, which the verifier lets pass for virtual registers.
pub fn is_uneven_copy(inst: Inst) -> bool {
    let dwords = |operand: RegOperand| match operand.sub.is_some() {
        true => operand.sub.size_bits() / 32,
        false => inst.function.class_of(operand.reg).map_or(0, |class| class.size_bits() / 32),
    };
    let Some((to, from)) = inst.copy_operands() else { return false };
    let widths = [to, from].map(dwords);
    widths[0] != widths[1] && !widths.contains(&0) && !converts_condition(to, from)
}

impl Lowering<'_, '_> {
    /// Lowers `inst` if it is a move.
    pub fn as_move(&mut self, inst: Inst) -> bool {
        let is_move = self.spill(inst).or_else(|| self.register_move(inst, inst.reg(0).filter(|to| to.is_def())?));
        if is_move.is_some() {
            self.forget_other_lanes(inst);
            self.forget_unwritten_results(inst);
        }
        is_move.is_some()
    }

    /// A `dead` def beside an implicit one is the coalescer's way to give a register a recomputed value. What of that
    /// register the move does not write is undefined.
    fn forget_unwritten_results(&mut self, inst: Inst) {
        let Some(to) = inst.reg(0).filter(|to| to.is_dead() && to.reg.is_physical() && !inst.is_copy()) else { return };
        let is_result = |def: &RegOperand| def.reg.phys().is_some_and(|reg| !inst.function.is_reserved(reg));
        for result in inst.defs().filter(|def| def.is_implicit() && !def.is_dead()).filter(is_result) {
            let (written, mut places) = (self.places(to), self.places(result));
            places.retain(|place| !written.iter().any(|other| other.location == place.location));
            self.write(&places);
            self.finish_forget(inst);
        }
    }

    fn register_move(&mut self, inst: Inst, to: RegOperand) -> Option<()> {
        use Opcode as O;
        match inst.opcode() {
            // M0 turns a move into an indexed one.
            O::V_MOV_B32_e32 if inst.uses().any(|used| used.is_implicit() && used.reg == PhysReg::M0) => return None,
            O::COPY if converts_condition(to, inst.reg(1)?) => return None,
            O::COPY
            | O::KILL
            | O::S_MOV_B32
            | O::S_MOV_B32_term
            | O::S_MOV_B64
            | O::S_MOV_B64_term
            | O::S_MOV_B64_IMM_PSEUDO
            | O::EXIT_STRICT_WWM
            | O::EXIT_STRICT_WQM
            | O::V_MOV_B32_e32
            | O::V_MOV_B32_e64
            | O::V_MOV_B16_t16_e32
            | O::V_MOV_B64_e32
            | O::V_MOV_B64_PSEUDO
            | O::AV_MOV_B32_IMM_PSEUDO
            | O::AV_MOV_B64_IMM_PSEUDO
            | O::V_ACCVGPR_READ_B32_e64
            | O::V_ACCVGPR_WRITE_B32_e64
            | O::V_ACCVGPR_MOV_B32 => self.plain_move(inst, to, 1, Threads::Each),
            O::V_MOV_B16_t16_e64 if inst.imm(1)? | inst.imm(3)? == 0 => self.plain_move(inst, to, 2, Threads::Each),
            O::WWM_COPY => self.plain_move(inst, to, 1, Threads::Wave),
            O::IMPLICIT_DEF => {
                self.write_register(to);
                self.finish_forget(inst);
            }
            O::PHI | O::G_PHI => {
                self.read_places(&self.phi_places[&inst.id].clone(), Role::Data, None);
                self.write_register(to);
                self.finish_move(inst, Threads::Wave);
            }
            O::COPY_LANEMASK => self.masked_copy(inst, to)?,
            O::REG_SEQUENCE | O::INSERT_SUBREG | O::SUBREG_TO_REG => self.assemble(inst, to)?,
            O::V_PK_MOV_B32 => self.packed_move(inst, to)?,
            O::V_MOV_B32_sdwa => self.half_move(inst, to)?,
            O::SI_SPILL_S32_TO_VGPR | O::V_WRITELANE_B32 => self.write_lane(inst, to)?,
            O::SI_RESTORE_S32_FROM_VGPR | O::V_READLANE_B32 => {
                let thread = self.thread_number(inst).filter(|_| self.is_one_dword(inst, 1))?;
                self.read_operand(inst, 1, Role::Data);
                self.write_register(to);
                self.finish(inst, Action::ReadLane { thread }, Threads::Wave);
            }
            _ => return None,
        }
        Some(())
    }

    fn plain_move(&mut self, inst: Inst, to: RegOperand, from: usize, threads: Threads) {
        let mut targets = self.written_places(to);
        self.read_words(inst, from, targets.len(), Role::Data);
        // Between 16 and 32 bits, the wider side stands for its low half.
        let mut spare = None;
        if let ([Source { origin: Origin::Place(source), .. }], [target]) = (self.open_sources(), &mut targets[..]) {
            if source.half.is_empty() && !target.half.is_empty() {
                source.half = View::LOW;
            } else if target.half.is_empty() && !source.half.is_empty() {
                spare = Some(Place { half: View::HIGH, ..*target });
                target.half = View::LOW;
            }
        }
        self.write(&targets);
        self.finish_move(inst, threads);
        if let Some(spare) = spare {
            self.write(&[spare]);
            self.finish_forget(inst);
        }
    }

    /// A move between different widths, as of a lane mask to a `vreg_1`, is a computation.
    pub fn finish_move(&mut self, inst: Inst, threads: Threads) {
        let is_even = self.open_sources().len() == self.open_targets().len();
        let action = if is_even { Action::Move } else { Action::Compute(Opcode::COPY, None) };
        self.finish(inst, action, if self.writes_vector() { threads } else { Threads::Wave });
    }

    fn spill(&mut self, inst: Inst) -> Option<()> {
        let access = spill_access(inst)
            .filter(|access| !access.slot.is_fixed() && self.names.addressed.binary_search(&access.slot).is_err())?;
        let register = self.places(access.value);
        let slot = self.slot_places(access.slot, &register);
        if access.value.is_def() {
            self.read_places(&slot, Role::Data, None);
            self.write_register(access.value);
        } else {
            self.read_register(access.value, Role::Data, None);
            self.write(&slot);
        }
        self.finish_move(inst, if inst.opcode().is_whole_wave_spill() { Threads::Wave } else { Threads::Each });
        Some(())
    }

    fn masked_copy(&mut self, inst: Inst, to: RegOperand) -> Option<()> {
        let &Operand::Lanes(lanes) = inst.operands().get(2)? else { return None };
        let targets = self.written_places(to);
        self.read_operand(inst, 1, Role::Data);
        self.write(&targets);
        self.finish_move(inst, Threads::Each);
        for (dword, &place) in targets.iter().enumerate().take(32) {
            match lanes.0 >> (2 * dword) & 3 {
                0 => self.write(&[place]),
                3 => {}
                // The high half has the lower bit.
                kept => self.write(&[Place { half: half(kept == 2), ..place }]),
            }
        }
        self.finish_forget(inst);
        Some(())
    }

    /// Builds a tuple from parts. Such a result is never among the sources.
    fn assemble(&mut self, inst: Inst, to: RegOperand) -> Option<()> {
        let index_at = |at: usize| inst.operands().get(at)?.as_sub_index();
        let first = if inst.opcode() == Opcode::REG_SEQUENCE { 1 } else { 2 };
        let parts = (first..inst.explicit_count()).step_by(2).map(|at| Some((at, index_at(at + 1)?)));
        let parts: Vec<(usize, SubIndex)> = parts.collect::<Option<_>>()?;
        if parts.iter().any(|&(at, _)| inst.reg(at).is_some_and(|part| part.reg == to.reg)) {
            return None;
        }
        if inst.opcode() == Opcode::INSERT_SUBREG {
            self.plain_move(inst, to, 1, Threads::Each);
        } else {
            self.write_register(to);
            self.finish_forget(inst);
        }
        parts
            .into_iter()
            .for_each(|(at, index)| self.plain_move(inst, to.part(to.sub.compose(index)), at, Threads::Each));
        Some(())
    }

    fn packed_move(&mut self, inst: Inst, to: RegOperand) -> Option<()> {
        let modifiers = [inst.imm(1)?, inst.imm(3)?];
        let is_plain = (5..10).all(|at| inst.imm(at) == Some(0));
        if !is_plain || modifiers.iter().any(|bits| bits & !(SELECT_HIGH[0] | SELECT_HIGH[1]) != 0) {
            return None;
        }
        for (index, bits) in [2, 4].into_iter().zip(modifiers) {
            let dword = u32::from(bits & SELECT_HIGH[0] != 0);
            match inst.reg(index).zip(SubIndex::of_dwords(dword, 1)) {
                Some((from, part)) => self.read_register(from.part(from.sub.compose(part)), Role::Data, None),
                None if dword == 0 => self.read_words(inst, index, 1, Role::Data),
                None => self.read_operand(inst, index, Role::Data),
            }
        }
        self.write_register(to);
        self.finish_move(inst, Threads::Each);
        Some(())
    }

    fn half_move(&mut self, inst: Inst, to: RegOperand) -> Option<()> {
        let field = |name| inst.named(name)?.as_imm();
        let word = |name| Some(half(SDWA_WORDS.iter().position(|&word| Some(word) == field(name))? == 1));
        let (written, read) = (word(OperandName::DST_SEL)?, word(OperandName::SRC0_SEL)?);
        let is_plain = field(OperandName::SRC0_MODIFIERS)? | field(OperandName::CLAMP)? == 0;
        let keeps_own_half = inst.reg(to.tied_to()?).is_some_and(|kept| (kept.reg, kept.sub) == (to.reg, to.sub));
        let from = inst
            .reg(2)
            .filter(|_| is_plain && keeps_own_half && field(OperandName::DST_UNUSED) == Some(SDWA_PRESERVE))?;
        let (source, target) = (*self.places(from).first()?, *self.places(to).first()?);
        self.read_origin(match from.is_undef() {
            true => Origin::Fixed(Value::UNDEFINED),
            false => Origin::Place(Place { half: read, ..source }),
        });
        self.write(&[Place { half: written, ..target }]);
        self.finish_move(inst, Threads::Each);
        Some(())
    }

    fn write_lane(&mut self, inst: Inst, to: RegOperand) -> Option<()> {
        let thread = self.thread_number(inst).filter(|_| self.is_one_dword(inst, 3) && self.is_one_dword(inst, 1))?;
        // Lane spills mark the vector `undef` although its other lanes are in use: the hardware keeps them.
        let vector = inst.reg(3).filter(|vector| vector.reg.is_physical()).map(|vector| RegOperand::read(vector.reg));
        self.read_register(vector.or(inst.reg(3))?, Role::Data, Some(3));
        match inst.imm(1) {
            Some(value) => self.read_constant(Constant::Word(value as u32)),
            None => self.read_operand(inst, 1, Role::Data),
        }
        self.write_register(to);
        self.finish(inst, Action::WriteLane { thread, is_spill: inst.opcode().is_lane_spill() }, Threads::Wave);
        Some(())
    }

    fn thread_number(&self, inst: Inst) -> Option<u8> {
        u8::try_from(inst.imm(2)?).ok().filter(|&thread| u32::from(thread) < self.function.subtarget.wave_size())
    }

    fn is_one_dword(&mut self, inst: Inst, index: usize) -> bool {
        inst.reg(index).map_or(index < inst.operands().len(), |operand| self.places(operand).len() == 1)
    }
}
