//! When a copy is the last to read its source, the source's def can write the destination at once.

use super::table::{CopyId, SeenCopy};
use super::{Propagator, plain_copy, reads_implicitly, registers};
use crate::mir::{Inst, InstId, RegFlags, RegOperand};
use crate::target::PhysReg;

/// The destination and source, if the source could be renamed to the destination.
fn last_copy(inst: Inst) -> Option<(PhysReg, PhysReg)> {
    let (to, from) = plain_copy(inst).filter(|_| inst.operands().len() == 2)?;
    let is_free = inst.reg(1).is_some_and(|source| source.is_kill() && inst.is_renamable(source));
    (is_free && !inst.function.is_reserved(to) && !inst.function.is_reserved(from)).then_some((to, from))
}

fn can_become(inst: Inst, index: usize, operand: RegOperand, new: PhysReg) -> bool {
    let fits = || inst.required_class(index).is_some_and(|class| class.contains(new));
    operand.tied_to().is_none() && inst.is_renamable(operand) && !inst.is_bundled() && fits()
}

impl Propagator<'_> {
    pub(super) fn rename_defs(&mut self, insts: &[InstId]) {
        for &id in insts.iter().rev() {
            let inst = self.function.inst(id);
            if let Some((to, from)) = last_copy(inst) {
                self.table.forget(from);
                self.table.forget(to);
                self.table.add(id, (to, from), false);
            } else if !self.table.is_empty() {
                registers(inst)
                    .filter(|(operand, _)| operand.is_early_clobber())
                    .for_each(|(_, reg)| self.table.forget(reg));
                (0..inst.operands().len()).for_each(|index| self.rename_def(id, index));
                self.step_back(id);
            }
        }
        for copy in self.table.finish().iter().filter(|copy| copy.is_needless) {
            self.rename_debug_reads(&copy.debug_readers, copy.from, copy.to);
            self.remove_copy(copy.inst, "the def of its source now writes its destination");
        }
    }

    fn step_back(&mut self, id: InstId) {
        let (inst, table) = (self.function.inst(id), &mut self.table);
        for (operand, reg) in registers(inst) {
            if operand.is_def() {
                table.forget(reg);
            } else if operand.reads() && operand.is_debug() {
                for &unit in reg.units() {
                    table.reader(unit).into_iter().for_each(|copy| table.copies[copy].debug_readers.push(id));
                }
            } else if operand.reads() {
                match table.reader_of_whole(reg).filter(|_| !inst.is_bundled()) {
                    Some(copy) => table.copies[copy].source_readers.push(id),
                    None => table.forget(reg),
                }
            }
        }
        table.note_calls(inst);
    }

    /// The copy that the def at `index` can do without.
    fn copy_to_skip(&self, inst: Inst, index: usize) -> Option<CopyId> {
        let def = inst.reg(index).filter(|def| def.is_def() && !def.has(RegFlags::UNDEF | RegFlags::IMPLICIT))?;
        let id = self.table.copy_out_of(self.function, def.reg.phys()?)?;
        let SeenCopy { to, from, ref source_readers, .. } = self.table.copies[id];
        let collides =
            |(other, operand): (usize, RegOperand)| other != index && operand.is_def() && operand.reg.overlaps(to);
        let can_follow = |reader: Inst| {
            let mut reads = reader.indexed_regs().filter(|(_, operand)| operand.is_use() && operand.reg == from);
            !reads_implicitly(reader, from) && reads.all(|(index, operand)| can_become(reader, index, operand, to))
        };
        // An early clobber must not come to share a register with an input.
        let clobbers_input = def.is_early_clobber() && inst.uses_reg(to);
        let is_possible = can_become(inst, index, def, to)
            && !(reads_implicitly(inst, from) || clobbers_input || inst.indexed_regs().any(collides))
            && source_readers.iter().all(|&reader| can_follow(self.function.inst(reader)));
        is_possible.then_some(id)
    }

    fn rename_def(&mut self, inst: InstId, index: usize) {
        let Some(id) = self.copy_to_skip(self.function.inst(inst), index) else { return };
        let (function, copy) = (&mut *self.function, &mut self.table.copies[id]);
        let is_renamable = function.inst(copy.inst).reg(0).is_some_and(|to| to.has(RegFlags::RENAMABLE));
        let reads = copy.source_readers.iter().flat_map(|&reader| {
            let reads = function
                .inst(reader)
                .indexed_regs()
                .filter(|(_, operand)| operand.is_use() && operand.reg == copy.from);
            reads.map(move |(index, _)| (reader, index))
        });
        for (inst, index) in reads.chain([(inst, index)]).collect::<Vec<_>>() {
            function.set_reg(inst, index, copy.to);
            function.set_flags(inst, index, RegFlags::RENAMABLE, is_renamable);
        }
        // A def may be `dead` before a copy that reads it as `undef`.
        if !function.inst(copy.inst).all_defs_are_dead() {
            function.set_flags(inst, index, RegFlags::DEAD, false);
        }
        copy.is_needless = true;
    }
}
