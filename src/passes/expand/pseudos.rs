//! Which expansion each opcode gets, and those that are short.

use super::{Expanded, Expansion};
use crate::mir::{NewInst, Operand, RegFlags, RegOperand, Symbol, SymbolKind};
use crate::target::{Feature, Opcode, OperandName, PhysReg, SELECT_FOR_HIGH, SubIndex};
use smallvec::SmallVec;

/// The instruction that a pseudo is but for its name.
fn plain_form(opcode: Opcode, is_wave32: bool) -> Option<Opcode> {
    Some(match opcode {
        Opcode::S_MOV_B32_term => Opcode::S_MOV_B32,
        Opcode::S_MOV_B64_term => Opcode::S_MOV_B64,
        Opcode::S_XOR_B32_term => Opcode::S_XOR_B32,
        Opcode::S_XOR_B64_term => Opcode::S_XOR_B64,
        Opcode::S_OR_B32_term => Opcode::S_OR_B32,
        Opcode::S_OR_B64_term => Opcode::S_OR_B64,
        Opcode::S_ANDN2_B32_term => Opcode::S_ANDN2_B32,
        Opcode::S_ANDN2_B64_term => Opcode::S_ANDN2_B64,
        Opcode::S_AND_B32_term => Opcode::S_AND_B32,
        Opcode::S_AND_B64_term => Opcode::S_AND_B64,
        Opcode::S_AND_SAVEEXEC_B32_term => Opcode::S_AND_SAVEEXEC_B32,
        Opcode::S_AND_SAVEEXEC_B64_term => Opcode::S_AND_SAVEEXEC_B64,
        Opcode::SI_SPILL_S32_TO_VGPR => Opcode::V_WRITELANE_B32,
        Opcode::SI_RESTORE_S32_FROM_VGPR => Opcode::V_READLANE_B32,
        Opcode::S_MUL_U64_U32_PSEUDO | Opcode::S_MUL_I64_I32_PSEUDO => Opcode::S_MUL_U64,
        Opcode::ENTER_STRICT_WWM if is_wave32 => Opcode::S_OR_SAVEEXEC_B32,
        Opcode::ENTER_STRICT_WWM => Opcode::S_OR_SAVEEXEC_B64,
        Opcode::EXIT_STRICT_WWM | Opcode::EXIT_STRICT_WQM if is_wave32 => Opcode::S_MOV_B32,
        Opcode::EXIT_STRICT_WWM | Opcode::EXIT_STRICT_WQM => Opcode::S_MOV_B64,
        _ => return None,
    })
}

impl Expansion<'_> {
    #[inline]
    pub(super) fn expand(&mut self) -> Expanded {
        // Opcodes are numbered in the order of their names, so each family is a range.
        let opcode = self.view().opcode();
        let is_among = |first, last| (first..=last).contains(&opcode);
        match opcode {
            Opcode::COPY => self.expand_copy(),
            Opcode::COPY_LANEMASK => self.expand_masked_copy(),
            Opcode::SUBREG_TO_REG => self.expand_subregister_copy(),
            Opcode::INSERT_SUBREG | Opcode::EXTRACT_SUBREG => {
                Err(self.error(format!("`{opcode:?}` must become a `COPY` before register allocation")))
            }
            Opcode::AV_MOV_B32_IMM_PSEUDO if self.physical(0)?.is_agpr() => {
                self.turn_into(Opcode::V_ACCVGPR_WRITE_B32_e64)
            }
            Opcode::AV_MOV_B32_IMM_PSEUDO => self.turn_into(Opcode::V_MOV_B32_e32),
            Opcode::AV_MOV_B64_IMM_PSEUDO | Opcode::V_MOV_B64_PSEUDO => self.expand_vector_move(),
            Opcode::V_MOV_B64_DPP_PSEUDO => self.expand_cross_lane_move(),
            Opcode::S_MOV_B64_IMM_PSEUDO => self.expand_scalar_constant(),
            Opcode::V_SET_INACTIVE_B32 => self.expand_set_inactive(),
            Opcode::SI_PC_ADD_REL_OFFSET | Opcode::SI_PC_ADD_REL_OFFSET64 => self.expand_relative_address(),
            Opcode::S_GETPC_B64_pseudo => self.expand_program_counter(),
            Opcode::ENTER_STRICT_WQM => self.expand_whole_quad_entry(),
            Opcode::SI_RETURN => self.expand_return(),
            Opcode::V_MAX_BF16_PSEUDO_e64 => self.expand_bf16_maximum(),
            _ if is_among(Opcode::S_INDIRECT_REG_WRITE_MOVREL_B32_V1, Opcode::S_INDIRECT_REG_WRITE_MOVREL_B32_V9) => {
                self.expand_relative_write(Opcode::S_MOVRELD_B32)
            }
            _ if is_among(Opcode::S_INDIRECT_REG_WRITE_MOVREL_B64_V1, Opcode::S_INDIRECT_REG_WRITE_MOVREL_B64_V8) => {
                self.expand_relative_write(Opcode::S_MOVRELD_B64)
            }
            _ if is_among(Opcode::V_INDIRECT_REG_WRITE_MOVREL_B32_V1, Opcode::V_INDIRECT_REG_WRITE_MOVREL_B32_V9) => {
                self.expand_relative_write(Opcode::V_MOVRELD_B32_e32)
            }
            _ if is_among(Opcode::V_INDIRECT_REG_WRITE_GPR_IDX_B32_V1, Opcode::V_INDIRECT_REG_WRITE_GPR_IDX_B32_V9) => {
                self.expand_indexed_write()
            }
            _ if is_among(Opcode::V_INDIRECT_REG_READ_GPR_IDX_B32_V1, Opcode::V_INDIRECT_REG_READ_GPR_IDX_B32_V9) => {
                self.expand_indexed_read()
            }
            _ => plain_form(opcode, self.function.subtarget.is_wave32()).map_or(Ok(()), |plain| self.turn_into(plain)),
        }
    }

    fn expand_set_inactive(&mut self) -> Expanded {
        let select = NewInst::new(Opcode::V_CNDMASK_B32_e64).def(self.physical(0)?);
        self.emit([3, 4, 1, 2, 5].into_iter().map(|index| self.operand(index)).fold(select, NewInst::operand));
        self.erase()
    }

    fn expand_whole_quad_entry(&mut self) -> Expanded {
        let (exec, saved) = (self.function.subtarget.exec(), self.physical(0)?);
        let (save, widen) = match self.function.subtarget.is_wave32() {
            true => (Opcode::S_MOV_B32, Opcode::S_WQM_B32),
            false => (Opcode::S_MOV_B64, Opcode::S_WQM_B64),
        };
        self.emit(NewInst::new(save).def(saved).read(exec));
        self.emit(NewInst::new(widen).def(exec).read(exec));
        self.erase()
    }

    /// The return address is restored as a callee-saved register, which liveness does not show.
    fn expand_return(&mut self) -> Expanded {
        let address = RegOperand::read(PhysReg::return_address()).with(RegFlags::UNDEF);
        let jump = NewInst::new(Opcode::S_SETPC_B64_return).operand(address);
        let is_kept = |&operand: &Operand| operand.is_implicit() || self.function.preserved_by(operand).is_some();
        self.emit(self.view().operands().iter().copied().filter(is_kept).fold(jump, NewInst::operand));
        self.erase()
    }

    fn expand_bf16_maximum(&mut self) -> Expanded {
        let packed = Opcode::V_PK_MAX_NUM_BF16;
        self.turn_into(packed)?;
        for _ in 0..3 {
            self.function.add_operand(self.inst, Operand::Imm(0));
        }
        let modifiers = [OperandName::SRC0_MODIFIERS, OperandName::SRC1_MODIFIERS];
        for index in modifiers.into_iter().filter_map(|name| packed.operand_index(name)) {
            let selected = self.view().imm(index).unwrap_or(0) | SELECT_FOR_HIGH;
            self.function.set_operand(self.inst, index, Operand::Imm(selected));
        }
        Ok(())
    }

    /// gfx1200 and gfx1201 fill the 48-bit program counter with zeros instead of its sign.
    fn sign_extension(&self, counter: PhysReg) -> Option<NewInst> {
        let fills_zeros = self.has(Feature::GFX12_INSTS) && !self.has(Feature::GFX1250_INSTS);
        let high = counter.part(SubIndex::SUB1).filter(|_| fills_zeros)?;
        Some(NewInst::new(Opcode::S_SEXT_I32_I16).def(high).read(high))
    }

    fn expand_program_counter(&mut self) -> Expanded {
        if let Some(extension) = self.sign_extension(self.physical(0)?) {
            let (place, origin) = (self.function.after(self.inst), self.view().origin());
            self.function.insert(place, extension.origin(origin));
        }
        self.turn_into(Opcode::S_GETPC_B64)
    }

    /// A relocation counts from its own place, so each symbol is offset by its distance from the counter's value.
    fn expand_relative_address(&mut self) -> Expanded {
        let address = self.physical(0)?;
        let mut members = SmallVec::<[_; 4]>::new();
        members.push(self.emit(NewInst::new(Opcode::S_GETPC_B64).def(address)));
        let mut additions = SmallVec::<[_; 2]>::new();
        let mut distance = 4;
        if self.view().opcode() == Opcode::SI_PC_ADD_REL_OFFSET64 {
            additions.push((Opcode::S_ADD_U64, address));
        } else {
            additions.extend([Opcode::S_ADD_U32, Opcode::S_ADDC_U32].into_iter().zip(self.halves(address)?));
            if let Some(extension) = self.sign_extension(address) {
                members.push(self.emit(extension));
                distance += 4;
            }
        }
        for (position, (opcode, reg)) in additions.into_iter().enumerate() {
            let symbol = self.offset_global(self.operand(position + 1), distance + 8 * position as i64);
            members.push(self.emit(NewInst::new(opcode).def(reg).read(reg).operand(symbol)));
        }
        self.bundle(&members);
        self.erase()
    }

    fn offset_global(&mut self, operand: Operand, by: i64) -> Operand {
        let Operand::Symbol(SymbolKind::Global, symbol) = operand else { return operand };
        let text = self.function.symbol_text(symbol);
        let split = |sign| {
            let (name, size) = text.rsplit_once(sign)?;
            Some((name, size.parse::<i64>().ok()?))
        };
        let (name, offset) = split(" + ").or(split(" - ").map(|(name, size)| (name, -size))).unwrap_or((text, 0));
        let text = match offset.wrapping_add(by) {
            0 => name.to_owned(),
            offset => format!("{name} {} {}", if offset < 0 { '-' } else { '+' }, offset.unsigned_abs()),
        };
        let text = self.function.pool.add(&text);
        Operand::Symbol(SymbolKind::Global, self.function.symbols.push(Symbol { text }))
    }
}
