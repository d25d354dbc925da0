//! Copies to an AGPR on gfx908, which can write one only from a VGPR or a constant.

use super::Expansion;
use super::moves::Move;
use crate::analysis::HeldValues;
use crate::diagnostic::Diagnostic;
use crate::mir::{Inst, InstId, NewInst, Operand, RegFlags, RegOperand};
use crate::target::{Opcode, PhysReg, RegClass};

/// The writes of AGPRs in a block whose source still has the value that was written, for the threads now active.
#[derive(Default)]
pub(super) struct RecentWrites {
    /// Each AGPR, its source, and an instruction up to which no read kills that source.
    writes: Vec<(PhysReg, Operand, InstId)>,
    /// The last instruction that `writes` accounts for.
    seen: Option<InstId>,
    held: HeldValues,
}

impl RecentWrites {
    fn catch_up(&mut self, until: Inst) {
        let unseen: Vec<_> = until.earlier().take_while(|inst| Some(inst.id) != self.seen).collect();
        self.seen = until.previous().map(|inst| inst.id);
        for &inst in unseen.iter().rev() {
            let changes_threads = inst.modifies(PhysReg::EXEC);
            let spoils = |&(written, source, _): &(PhysReg, Operand, InstId)| {
                inst.modifies(written) || source.as_reg().is_some_and(|source| inst.modifies(source.reg))
            };
            self.writes.retain(|write| !changes_threads && !spoils(write));
            if inst.opcode() == Opcode::V_ACCVGPR_WRITE_B32_e64 && !inst.is_bundled() && !changes_threads {
                let source = inst.reg(1).and_then(|source| source.reg.phys());
                let is_intact = source.is_none_or(|source| !inst.modifies(source) && !self.is_empty_part(inst, source));
                let written = inst.reg(0).and_then(|written| written.reg.phys()).filter(|_| is_intact);
                self.writes.extend(written.map(|written| (written, inst.operand(1), inst.id)));
            }
        }
    }

    /// Whether `write` moves a part of a tuple that holds no value. Only a read beside the tuple verifies then.
    fn is_empty_part(&mut self, write: Inst, source: PhysReg) -> bool {
        write.regs().any(|whole| whole.is_implicit() && whole.reg.overlaps(source))
            && self.held.lacks_before(write, [source])
    }
}

impl Expansion<'_> {
    /// Returns the write. The implicit operands are those of the tuples that the two registers are part of.
    pub(super) fn copy_to_accumulator(
        &mut self,
        copy: Move,
        may_reuse: bool,
        whole_def: Option<RegOperand>,
        whole_use: Option<RegOperand>,
    ) -> Result<InstId, Diagnostic> {
        let write = NewInst::new(Opcode::V_ACCVGPR_WRITE_B32_e64).def(copy.to);
        if let Some(source) = may_reuse.then(|| self.revive_source(copy.from)).flatten() {
            self.explain(|| format!("`${:?}` is written from what `${:?}` was written from", copy.to, copy.from));
            let implicit = whole_def.into_iter().chain(whole_use);
            return Ok(self.emit(implicit.fold(write.operand(source), NewInst::operand)));
        }
        let temporary = self.temporary_for(copy.to)?;
        self.explain(|| format!("`${:?}` reaches `${:?}` through `${temporary:?}`", copy.from, copy.to));
        let read = self.direct_move(Move { to: temporary, ..copy });
        self.emit(whole_use.into_iter().fold(read, NewInst::operand));
        let write = write.operand(RegOperand::read(temporary).with(RegFlags::KILL));
        Ok(self.emit(whole_def.into_iter().fold(write, NewInst::operand)))
    }

    /// The VGPR or constant that `accumulator` was written from, if it can be read again here. It is then kept alive.
    fn revive_source(&mut self, accumulator: PhysReg) -> Option<Operand> {
        self.state.recent_writes.catch_up(self.function.inst(self.inst));
        let (_, source, unkilled) = self.state.recent_writes.writes.iter_mut().find(|write| write.0 == accumulator)?;
        let Some(source) = source.as_reg() else { return Some(*source) };
        let mut next = Some(*unkilled);
        while let Some(inst) = next.filter(|&inst| inst != self.inst) {
            self.function.set_flags_where(inst, RegFlags::KILL, false, |read| read.reg.overlaps(source.reg));
            (*unkilled, next) = (inst, self.function.inst(inst).next().map(|next| next.id));
        }
        Some(RegOperand::new(source.reg, source.flags - RegFlags::KILL).into())
    }

    /// Neighbouring AGPRs take turns among three VGPRs, where two more are free, to hide the wait between the moves.
    fn temporary_for(&self, accumulator: PhysReg) -> Result<PhysReg, Diagnostic> {
        let (function, info) = (&*self.function, &self.function.header.info);
        let waves = info.budget.work_group_occupancy.0.max(1);
        let limit = function.subtarget.max_vgprs(waves, info.dynamic_vgpr_block_size);
        let mut taken = self.live_after().clone();
        taken.add_touched(self.view());
        let candidates = RegClass::VGPR_32.members().iter().take(limit.min(info.budget.max_vector_registers) as usize);
        let free = candidates.copied().filter(|&reg| !function.is_reserved(reg) && taken.is_free(reg));
        free.take(accumulator.hardware_index() as usize % 3).last().or(info.vgpr_for_agpr_copy).ok_or_else(|| {
            let error = self.error(format!("a copy to `${accumulator:?}` needs a VGPR, and none is set aside"));
            error.with_help("name one with `vgprForAGPRCopy` in `machineFunctionInfo`")
        })
    }
}
