//! The start of a block where threads join, which turns them back on. Vector code above that runs for too few.

use super::{BlockId, Function, Inst, InstFlags, InstId, Place, Reg};
use crate::target::{Opcode, PhysReg};

impl Inst<'_> {
    /// Whether it writes exec, or is what an earlier round of allocation may have put above such a write.
    pub fn is_prolog(self) -> bool {
        let (function, is_split_copy) = (self.function, self.flags().contains(InstFlags::LIVE_RANGE_SPLIT));
        let is_whole_wave = |reg: Reg| {
            reg.virt().is_some_and(|reg| function.virt_reg(reg).is_whole_wave)
                || reg.phys().is_some_and(|reg| function.header.info.wwm_reserved.contains(&reg))
        };
        let belongs_to_earlier_round = (is_split_copy || self.is_implicit_def())
            && self.reg(0).is_some_and(|result| match function.class_of(result.reg) {
                Some(class) if class.is_sgpr() => is_split_copy,
                _ => is_whole_wave(result.reg),
            });
        belongs_to_earlier_round
            || self.opcode().is_sgpr_spill()
            || self.opcode().is_whole_wave_spill()
            || !self.is_terminator() && !self.is_copy() && self.modifies(PhysReg::EXEC)
    }

    fn turns_threads_on(self) -> bool {
        use Opcode as O;
        let is_or = matches!(
            self.opcode(),
            O::S_OR_B32
                | O::S_OR_B64
                | O::S_OR_B32_term
                | O::S_OR_B64_term
                | O::S_OR_SAVEEXEC_B32
                | O::S_OR_SAVEEXEC_B64
        );
        // With a constant, it enters whole-wave mode instead.
        is_or && self.modifies(PhysReg::EXEC) && self.operands().iter().all(|operand| operand.as_reg().is_some())
    }

    /// Whether it does the same whichever threads are on.
    fn ignores_exec(self) -> bool {
        let is_vector = |reg: Reg| self.function.class_of(reg).is_some_and(|class| class.has_vector_registers());
        self.is_meta() || !self.is_call() && !self.regs().any(|operand| is_vector(operand.reg)) || self.is_prolog()
    }
}

impl Function {
    /// The last instruction of the block that turns threads on and has only scalar code above it.
    pub fn exec_restore(&self, block: BlockId) -> Option<InstId> {
        let scalar = self.bundles(block).take_while(|inst| inst.ignores_exec());
        scalar.filter(|inst| inst.turns_threads_on()).last().map(|inst| inst.id)
    }

    /// Moves a place down past labels and debug instructions and, if it is for vector code, past prolog.
    pub fn place_after_prolog(&self, place: Place, is_for_vector_code: bool) -> Place {
        let Place::Before(first) = place else { return place };
        let is_passed = |inst: &Inst| {
            inst.is_inside_bundle()
                || inst.is_position()
                || inst.is_debug_or_probe()
                || is_for_vector_code && inst.is_prolog()
        };
        let next = std::iter::successors(Some(self.inst(first)), |inst| inst.next()).find(|inst| !is_passed(inst));
        next.map_or(Place::End(self.inst(first).block()), |inst| Place::Before(inst.id))
    }
}
