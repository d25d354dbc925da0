//! Pseudo instructions, brought into the form that their expansions have.

use super::Lowering;
use crate::equiv::program::{Action, Location, Logic, Origin, Place, Role, Threads};
use crate::equiv::value::Constant;
use crate::mir::{Inst, Operand, RegOperand, SymbolKind};
use crate::target::{GcnFlags, Generation, Opcode, PhysReg, Relation};

/// Whether an instruction changes no register and has no effect.
pub fn does_nothing(inst: Inst) -> bool {
    match inst.opcode() {
        Opcode::BUNDLE | Opcode::SCHED_BARRIER | Opcode::SCHED_GROUP_BARRIER | Opcode::IGLP_OPT => true,
        Opcode::KILL => !inst.reg(0).is_some_and(|first| first.is_def() && first.reg.is_virtual()),
        _ => inst.is_debug_or_probe(),
    }
}

/// The opcode that a pseudo becomes, where its operands stay as they are.
pub fn real_opcode(opcode: Opcode) -> Opcode {
    match opcode {
        Opcode::S_AND_B32_term => Opcode::S_AND_B32,
        Opcode::S_AND_B64_term => Opcode::S_AND_B64,
        Opcode::S_OR_B32_term => Opcode::S_OR_B32,
        Opcode::S_OR_B64_term => Opcode::S_OR_B64,
        Opcode::S_XOR_B32_term => Opcode::S_XOR_B32,
        Opcode::S_XOR_B64_term => Opcode::S_XOR_B64,
        Opcode::S_ANDN2_B32_term => Opcode::S_ANDN2_B32,
        Opcode::S_ANDN2_B64_term => Opcode::S_ANDN2_B64,
        Opcode::S_MUL_U64_U32_PSEUDO | Opcode::S_MUL_I64_I32_PSEUDO => Opcode::S_MUL_U64,
        // The forms of a matrix instruction differ only in the registers that they accept.
        _ if opcode.is(GcnFlags::MAI) => {
            let untied = opcode.related(Relation::MFMA_EARLY_CLOBBER).unwrap_or(opcode);
            untied.related(Relation::MFMA_AGPR_FORM).unwrap_or(untied)
        }
        other => other,
    }
}

/// Whether a copy tests a value or makes one from a condition: SCC on either side, or a VGPR into VCC.
pub fn converts_condition(to: RegOperand, from: RegOperand) -> bool {
    let gathers =
        (to.reg == PhysReg::VCC || to.reg == PhysReg::VCC_LO) && from.reg.phys().is_some_and(PhysReg::is_vgpr);
    gathers || (to.reg == PhysReg::SCC) != (from.reg == PhysReg::SCC)
}

impl Lowering<'_, '_> {
    /// Lowers `inst` if it is a pseudo with a form of its own, or an operation on lane masks.
    pub fn as_pseudo(&mut self, inst: Inst) -> bool {
        let to = inst.reg(0).filter(|to| to.is_def());
        to.and_then(|to| self.pseudo(inst, to)).inspect(|()| self.forget_other_lanes(inst)).is_some()
    }

    fn pseudo(&mut self, inst: Inst, to: RegOperand) -> Option<()> {
        use Opcode as O;
        let by_wave = |narrow, wide| if self.function.subtarget.is_wave32() { narrow } else { wide };
        match real_opcode(inst.opcode()) {
            O::S_AND_SAVEEXEC_B32 | O::S_AND_SAVEEXEC_B32_term => self.save_exec(inst, to, O::S_AND_B32)?,
            O::S_AND_SAVEEXEC_B64 | O::S_AND_SAVEEXEC_B64_term => self.save_exec(inst, to, O::S_AND_B64)?,
            O::S_OR_SAVEEXEC_B32 => self.save_exec(inst, to, O::S_OR_B32)?,
            O::S_OR_SAVEEXEC_B64 => self.save_exec(inst, to, O::S_OR_B64)?,
            O::S_XOR_SAVEEXEC_B32 => self.save_exec(inst, to, O::S_XOR_B32)?,
            O::S_XOR_SAVEEXEC_B64 => self.save_exec(inst, to, O::S_XOR_B64)?,
            O::ENTER_STRICT_WWM => self.save_exec(inst, to, by_wave(O::S_OR_B32, O::S_OR_B64))?,
            O::ENTER_STRICT_WQM => self.enter_quad_mode(inst, to, by_wave(O::S_WQM_B32, O::S_WQM_B64)),
            O::V_SET_INACTIVE_B32 => {
                [3, 4, 1, 2].into_iter().for_each(|index| self.read_operand(inst, index, Role::Data));
                self.read_operand(inst, 5, Role::OwnBit);
                self.write_register(to);
                self.finish(inst, Action::Compute(O::V_CNDMASK_B32_e64, None), Threads::Each);
            }
            O::S_GETPC_B64_pseudo => self.program_counter(inst, to)?,
            O::S_LOAD_DWORDX8_IMM | O::S_LOAD_DWORDX16_IMM => self.wide_constant_load(inst, to)?,
            O::COPY => self.condition_copy(inst, to)?,
            opcode => self.logic(inst, to, opcode)?,
        }
        Some(())
    }

    fn logic(&mut self, inst: Inst, to: RegOperand, opcode: Opcode) -> Option<()> {
        let (logic, width) = Logic::of(opcode)?;
        let is_exec = |index| inst.reg(index).is_some_and(|operand| operand.reg == self.function.subtarget.exec());
        let roles = [2, 1].map(|other| if logic == Logic::And && is_exec(other) { Role::OwnBit } else { Role::Data });
        self.read_words(inst, 1, width, roles[0]);
        self.read_words(inst, 2, width, roles[1]);
        self.write_register(to);
        self.finish_logic(inst, opcode)
    }

    fn finish_logic(&mut self, inst: Inst, opcode: Opcode) -> Option<()> {
        let (logic, width) = Logic::of(opcode)?;
        let is_regular = self.open_sources().len() == 2 * width && self.open_targets().len() == width;
        self.write_register(RegOperand::def(PhysReg::SCC));
        let commutation = (is_regular && logic != Logic::AndNot).then_some((width as u8, width as u8));
        self.finish(inst, Action::Compute(opcode, commutation), Threads::Wave);
        Some(())
    }

    fn save_exec(&mut self, inst: Inst, saved: RegOperand, opcode: Opcode) -> Option<()> {
        let (logic, width) = Logic::of(opcode)?;
        let exec = &Location::EXEC.map(Place::from)[..width];
        let scratch = &Location::SCRATCH.map(Place::from)[..width];
        self.read_places(exec, Role::Data, None);
        self.read_words(inst, 1, width, if logic == Logic::And { Role::OwnBit } else { Role::Data });
        self.write(scratch);
        self.finish_logic(inst, opcode);
        self.read_places(exec, Role::Data, None);
        self.write_register(saved);
        self.finish_move(inst, Threads::Wave);
        match logic == Logic::Or && inst.imm(1) == Some(-1) {
            true => self.read_words(inst, 1, width, Role::Data),
            false => self.read_places(scratch, Role::Data, None),
        }
        self.write(exec);
        self.finish_move(inst, Threads::Wave);
        Some(())
    }

    fn enter_quad_mode(&mut self, inst: Inst, saved: RegOperand, opcode: Opcode) {
        let exec = self.function.subtarget.exec();
        self.read_physical(exec);
        self.write_register(saved);
        self.finish_move(inst, Threads::Wave);
        self.read_physical(exec);
        [exec, PhysReg::SCC].into_iter().for_each(|reg| self.write_register(RegOperand::def(reg)));
        self.finish(inst, Action::Compute(opcode, None), Threads::Wave);
    }

    fn program_counter(&mut self, inst: Inst, to: RegOperand) -> Option<()> {
        let high = *self.places(to).get(1)?;
        self.write_register(to);
        self.finish(inst, Action::Compute(Opcode::S_GETPC_B64, None), Threads::Wave);
        if self.function.subtarget.generation >= Generation::Gfx12 {
            self.read_places(&[high], Role::Data, None);
            self.write(&[high]);
            self.finish(inst, Action::Compute(Opcode::S_SEXT_I32_I16, None), Threads::Wave);
        }
        Some(())
    }

    /// Rematerialization may load just the part that it needs, so a wide load counts as loads of four dwords.
    fn wide_constant_load(&mut self, inst: Inst, to: RegOperand) -> Option<()> {
        let (offset, scratch) = (inst.imm(2).filter(|_| inst.is_invariant_load())?, Location::SCRATCH.map(Place::from));
        let step = 128 / self.function.subtarget.scalar_load_offsets().0;
        self.read_operand(inst, 1, Role::Data);
        self.write(&scratch);
        self.finish_move(inst, Threads::Wave);
        for (piece, places) in (0..).zip(self.written_places(to).chunks(4)) {
            self.read_places(&scratch, Role::Data, None);
            self.read_constant(Constant::Immediate(offset.wrapping_add(piece * i64::from(step))));
            self.read_operand(inst, 3, Role::Data);
            self.write(places);
            self.finish(inst, Action::Compute(Opcode::S_LOAD_DWORDX4_IMM, None), Threads::Wave);
        }
        Some(())
    }

    fn condition_copy(&mut self, inst: Inst, mut to: RegOperand) -> Option<()> {
        let from = inst.reg(1).filter(|&from| !self.places(from).is_empty())?;
        let dwords = self.places(from).len().max(self.places(to).len());
        let by_width = |narrow, wide| if dwords > 1 { wide } else { narrow };
        let (action, threads) = if from.reg == PhysReg::SCC {
            [1, 0].into_iter().for_each(|value| self.read_constant(Constant::Immediate(value)));
            self.read_operand(inst, 1, Role::Data);
            (Action::Compute(by_width(Opcode::S_CSELECT_B32, Opcode::S_CSELECT_B64), None), Threads::Wave)
        } else if to.reg == PhysReg::SCC {
            self.read_operand(inst, 1, Role::Data);
            self.read_constant(Constant::Immediate(0));
            let opcode = by_width(Opcode::S_CMP_LG_U32, Opcode::S_CMP_LG_U64);
            (Action::Compute(opcode, Some((dwords as u8, 1))), Threads::Wave)
        } else {
            let opcode = Opcode::named("V_CMP_NE_U32_e32")?;
            to.reg = self.function.subtarget.vcc().into();
            self.read_constant(Constant::Immediate(0));
            self.read_operand(inst, 1, Role::Data);
            (Action::Compute(opcode, Some((1, 1))), Threads::Each)
        };
        self.write_register(to);
        self.finish(inst, action, threads);
        Some(())
    }

    /// Lowers the bundle that `SI_PC_ADD_REL_OFFSET` expands to, and returns how many instructions it has.
    pub fn address_sequence(&mut self, first: Inst) -> Option<usize> {
        let pair = first.reg(0).filter(|_| first.opcode() == Opcode::S_GETPC_B64 && first.is_bundled())?;
        let rest: Vec<Inst> = first.bundle().skip(1).collect();
        let extends = self.function.subtarget.generation >= Generation::Gfx12;
        let steps =
            &[(Opcode::S_SEXT_I32_I16, 1), (Opcode::S_ADD_U32, 0), (Opcode::S_ADDC_U32, 1)][usize::from(!extends)..];
        let places = self.places(pair);
        let mut is_step = |(inst, &(opcode, dword)): (&Inst, &(Opcode, usize))| {
            let mut is_dword =
                |at| inst.reg(at).is_some_and(|part| Some(&self.places(part)[..]) == places.get(dword..=dword));
            inst.opcode() == opcode && is_dword(0) && is_dword(1)
        };
        if rest.len() != steps.len() || !rest.iter().zip(steps).all(&mut is_step) {
            return None;
        }
        // Each offset counts from its own literal, which lies this far past the address that is read.
        for (&add, distance) in rest[rest.len() - 2..].iter().zip([4, 12]) {
            match add.operands().get(2) {
                Some(&Operand::Symbol(SymbolKind::Global, symbol)) => {
                    let value = self.symbol(self.function.symbol_text(symbol), -distance - 4 * i64::from(extends));
                    self.read_origin(Origin::Fixed(value));
                }
                _ => self.read_operand(add, 2, Role::Data),
            }
        }
        [pair, RegOperand::def(PhysReg::SCC)].into_iter().for_each(|to| self.write_register(to));
        self.finish(first, Action::Compute(Opcode::SI_PC_ADD_REL_OFFSET, None), Threads::Wave);
        Some(1 + rest.len())
    }
}
