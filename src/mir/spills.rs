//! Spills and reloads: making them, and telling them from other instructions.

use super::{FrameIndex, Function, Inst, MemFlags, MemOperand, NewInst, Operand, Reg, RegOperand, StackId};
use crate::target::{Feature, GcnFlags, Opcode, OperandName, PhysReg, RegClass};
use smallvec::SmallVec;

/// An instruction's move of a value to or from a stack object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlotAccess {
    pub value: RegOperand,
    pub slot: FrameIndex,
}

impl Opcode {
    /// Whether it moves one SGPR to or from a lane of a VGPR, for a spill.
    pub fn is_lane_spill(self) -> bool {
        matches!(self, Opcode::SI_SPILL_S32_TO_VGPR | Opcode::SI_RESTORE_S32_FROM_VGPR)
    }

    /// Whether it spills or reloads SGPRs, with a stack slot or a lane.
    pub fn is_sgpr_spill(self) -> bool {
        self.is_lane_spill() || self.gcn_flags().contains(GcnFlags::SPILL | GcnFlags::SALU)
    }

    /// Whether it spills or reloads VGPRs or AGPRs.
    pub fn is_vector_spill(self) -> bool {
        !self.is_lane_spill() && self.gcn_flags().contains(GcnFlags::SPILL | GcnFlags::VALU)
    }

    /// Whether it spills or reloads a vector register for all threads, active or not.
    pub fn is_whole_wave_spill(self) -> bool {
        (Opcode::SI_SPILL_WWM_AV32_RESTORE..=Opcode::SI_SPILL_WWM_V32_SAVE).contains(&self)
    }
}

impl Inst<'_> {
    /// What a reload, or a buffer load from a stack object, loads.
    pub fn slot_load(self) -> Option<SlotAccess> {
        self.slot_access().filter(|_| self.may_load())
    }

    /// What a spill, or a buffer store to a stack object, stores.
    pub fn slot_store(self) -> Option<SlotAccess> {
        self.slot_access().filter(|_| self.may_store())
    }

    #[inline]
    fn slot_access(self) -> Option<SlotAccess> {
        if !self.opcode().is(GcnFlags::SPILL | GcnFlags::MUBUF) {
            return None;
        }
        let (value, address) = match self.opcode().is_sgpr_spill() {
            true => (OperandName::DATA, OperandName::ADDR),
            false => (OperandName::VDATA, OperandName::VADDR),
        };
        Some(SlotAccess { slot: self.named(address)?.as_frame()?, value: self.named(value)?.as_reg()? })
    }
}

impl Function {
    /// The instruction that stores `value`, of `class`, to `slot`. `None` if the class has no spill.
    ///
    /// The function notes that it spills, and a virtual register's class may narrow.
    pub fn new_spill(&mut self, value: RegOperand, slot: FrameIndex, class: RegClass) -> Option<NewInst> {
        let spill = self.new_slot_access(value, slot, class, MemFlags::STORE)?;
        self.header.info.has_spilled_vgprs |= !class.is_sgpr();
        Some(spill)
    }

    /// The counterpart of [`Function::new_spill`].
    pub fn new_reload(&mut self, reg: impl Into<Reg>, slot: FrameIndex, class: RegClass) -> Option<NewInst> {
        self.new_slot_access(RegOperand::def(reg), slot, class, MemFlags::LOAD)
    }

    fn new_slot_access(
        &mut self,
        value: RegOperand,
        slot: FrameIndex,
        class: RegClass,
        way: MemFlags,
    ) -> Option<NewInst> {
        let object = &self.header.frame[slot];
        let access = NewInst::new(self.spill_opcode(value.reg, class, way)?)
            .operand(value)
            .operand(Operand::Frame(slot))
            .memory(MemOperand::of_stack_object(way, slot, object.size, object.align));
        let stack_pointer = RegOperand::read(self.header.info.stack_pointer.unwrap_or(PhysReg::SP_REG));
        if !class.is_sgpr() {
            return Some(access.operand(stack_pointer).imm(0));
        }
        self.header.info.has_spilled_sgprs = true;
        self.header.frame[slot].stack_id = StackId::SgprSpill;
        // The lane instructions that it becomes cannot name m0 or exec.
        if let Some(reg) = value.reg.virt().filter(|_| class.spill_bytes() == 4) {
            self.constrain_class(reg, RegClass::SREG_32_XM0_XEXEC);
        }
        Some(access.operand(stack_pointer.implicit()))
    }

    fn spill_opcode(&self, reg: Reg, class: RegClass, way: MemFlags) -> Option<Opcode> {
        let bank = match reg.virt().is_some_and(|reg| self.virt_reg(reg).is_whole_wave) {
            _ if class.is_sgpr() => "S",
            true if class.is_av() => "WWM_AV",
            true => "WWM_V",
            false if self.subtarget.has(Feature::MAI_INSTS) => "AV",
            false => "V",
        };
        let mut digits = itoa::Buffer::new();
        let ending = if way == MemFlags::STORE { "_SAVE" } else { "_RESTORE" };
        let pieces = ["SI_SPILL_", bank, digits.format(class.spill_bytes() * 8), ending];
        Opcode::named(pieces.into_iter().flat_map(str::bytes).collect::<SmallVec<[u8; 32]>>())
    }
}
