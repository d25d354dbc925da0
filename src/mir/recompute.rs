//! Whether an instruction gives the same result somewhere else.

use super::{Inst, MemFlags, RegOperand};
use crate::target::{GcnFlags, Opcode, OperandName, PhysReg, Property};

impl Inst<'_> {
    /// Whether a copy of it can stand in for it wherever its inputs have the same values.
    pub fn is_rematerializable(self) -> bool {
        if self.is_implicit_def() && self.operands().len() == 1 {
            return true;
        }
        self.opcode().has(Property::REMATERIALIZABLE) && (self.is_plain_computation() || self.is_constant_computation())
    }

    /// Whether it is rematerializable and reads no virtual register.
    pub fn is_trivially_rematerializable(self) -> bool {
        self.is_rematerializable() && !self.uses().any(|operand| operand.reg.is_virtual())
    }

    /// Arithmetic or an invariant scalar load, with no operands beyond its opcode's.
    fn is_plain_computation(self) -> bool {
        let arithmetic = GcnFlags::VOP1 | GcnFlags::VOP2 | GcnFlags::VOP3 | GcnFlags::SDWA | GcnFlags::SALU;
        let is_invariant_scalar_load = self.opcode().is(GcnFlags::SMRD)
            && !self.memory().is_empty()
            && self.memory().iter().all(|access| access.flags.contains(MemFlags::LOAD | MemFlags::INVARIANT));
        let implicit = &self.operands()[self.explicit_count()..];
        (self.opcode().is(arithmetic) || is_invariant_scalar_load)
            && implicit.len() == self.opcode().implicit_uses().len()
            && !self.defs().any(RegOperand::is_implicit)
            && !self.may_raise_fp_exception()
    }

    /// Writes one virtual register from nothing that can change.
    fn is_constant_computation(self) -> bool {
        let Some(result) = self.reg(0) else { return false };
        if result.sub.is_some() && result.reg.virt().is_some_and(|reg| self.reads_virtual(reg)) {
            return false;
        }
        let has_effects = self.has(Property::NOT_DUPLICABLE)
            || self.may_store()
            || self.may_raise_fp_exception()
            || self.has_side_effects()
            || self.is_inline_asm();
        let is_harmless = |operand: RegOperand| match operand.reg.phys() {
            Some(reg) => operand.is_use() && self.function.is_constant(reg),
            None => !operand.reg.is_virtual() || operand.is_def() && operand.reg == result.reg,
        };
        !has_effects && (!self.may_load() || self.is_invariant_load()) && self.regs().all(is_harmless)
    }

    /// Whether it, or a later member of its bundle, names exec as a result.
    pub fn changes_exec(self) -> bool {
        self.bundle().any(|member| member.defs().any(|def| def.reg.overlaps(PhysReg::EXEC)))
    }

    /// Whether `operand` is a vector instruction's read of exec that only chooses the threads that get the result.
    pub fn is_ignorable_use(self, operand: RegOperand) -> bool {
        operand.reg == PhysReg::EXEC
            && operand.is_implicit()
            && self.opcode().is(GcnFlags::VALU)
            && !self.result_depends_on_exec()
    }

    fn result_depends_on_exec(self) -> bool {
        if !self.has(Property::COMPARE) {
            return self.opcode() == Opcode::V_READFIRSTLANE_B32;
        }
        // A comparison gives 0 for inactive threads, which is harmless if every user masks them out again.
        let Some(result) = self.named(OperandName::SDST).and_then(|result| result.as_reg()?.reg.virt()) else {
            return true;
        };
        !self.function.uses(result).map(|mention| self.function.inst(mention.inst)).all(|user| match user.opcode() {
            Opcode::S_AND_SAVEEXEC_B32 | Opcode::S_AND_SAVEEXEC_B64 => true,
            Opcode::S_AND_B32 | Opcode::S_AND_B64 => user.uses().any(|operand| operand.reg == PhysReg::EXEC),
            _ => false,
        })
    }
}
