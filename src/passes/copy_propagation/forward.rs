//! Readers of a copy's destination read its source instead. Copies that repeat another, or that nothing reads, go.

use super::table::{CopyId, SeenCopy};
use super::{Propagator, matching_part, plain_copy, reads_implicitly, registers};
use crate::analysis::{HeldValues, MaskReading, clobbered_units, live_in_units};
use crate::mir::{BlockId, Inst, InstId, Operand, Properties, RegFlags, RegOperand};
use crate::target::{PhysReg, RegClass, UnitSet};

/// Tells whether the source of an earlier copy of the block held a value.
#[derive(Default)]
struct Sources {
    held: HeldValues,
    last_asked: Option<CopyId>,
}

impl Sources {
    fn lacks(&mut self, number: CopyId, copy: Inst, regs: Vec<PhysReg>) -> bool {
        if self.last_asked.replace(number) > Some(number) {
            self.held = HeldValues::default();
        }
        self.held.lacks_before(copy, regs)
    }
}

impl Propagator<'_> {
    pub(super) fn forward_sources(&mut self, block: BlockId, insts: &[InstId]) {
        let (mut unread, mut held, mut sources) = (Vec::new(), HeldValues::default(), Sources::default());
        for &id in insts {
            if !self.table.is_empty() {
                let copy = plain_copy(self.function.inst(id));
                let mut drop_repeat = |from, to| self.drop_repeat(id, from, to, &mut sources);
                if copy.is_some_and(|(to, from)| drop_repeat(from, to) || drop_repeat(to, from)) {
                    continue;
                }
                self.step_forward(id, &mut unread);
            }
            let inst = self.function.inst(id);
            if let Some((to, from)) = plain_copy(inst) {
                let beyond = read_beyond(inst, to);
                let is_needed = self.function.is_reserved(to) || !beyond.is_empty() && held.lacks_before(inst, beyond);
                unread.push(self.table.add(id, (to, from), !is_needed));
            }
        }
        self.drop_unread(block);
    }

    /// Removes the copy `id` if an earlier one has already made `to` equal to `from`.
    fn drop_repeat(&mut self, id: InstId, from: PhysReg, to: PhysReg, sources: &mut Sources) -> bool {
        let function = &*self.function;
        let Some(number) = self.table.copy_into(function, to) else { return false };
        let earlier = &self.table.copies[number];
        let (first, again) = (function.inst(earlier.inst), function.inst(id));
        let is_repeat =
            matching_part(earlier.to, to, earlier.from) == Some(from) && !first.defs().take(1).any(RegOperand::is_dead);
        if !is_repeat || function.is_reserved(from) || function.is_reserved(to) {
            return false;
        }
        let Some((written, source)) = again.copy_operands() else { return false };
        // Without the repeat, later reads need a value in what the first copy read as `undef`, or as a part of a tuple.
        let mut needed =
            Vec::from_iter((first.reg(1).is_some_and(RegOperand::is_undef) && !source.is_undef()).then_some(from));
        if written.reg == from && earlier.from.size_bits() > 32 {
            needed.extend(reads_of_parts(again, from));
        }
        if !needed.is_empty() && sources.lacks(number, first, needed) {
            return false;
        }
        let first = first.id;
        self.clear_kills(first, id, written.reg.phys().unwrap_or(to));
        if !source.is_undef() {
            self.function.set_flags(first, 1, RegFlags::UNDEF, false);
        }
        self.remove_copy(id, "both registers already hold the same value");
        true
    }

    /// From `first` to `last`, both included.
    fn clear_kills(&mut self, first: InstId, last: InstId, reg: PhysReg) {
        let mut next = Some(first);
        while let Some(inst) = next {
            self.function
                .set_flags_where(inst, RegFlags::KILL, false, |operand| operand.is_kill() && operand.reg.overlaps(reg));
            next = self.function.inst(inst).next().filter(|_| inst != last).map(|next| next.id);
        }
    }

    fn step_forward(&mut self, id: InstId, unread: &mut Vec<CopyId>) {
        let inst = self.function.inst(id);
        for (operand, reg) in registers(inst).filter(|(operand, _)| operand.is_early_clobber()) {
            // Its inputs can share the register only through a tie.
            if operand.tied_to().is_some() {
                self.table.note_read(reg, None);
            }
            self.table.overwrite(reg);
        }
        (0..inst.operands().len()).for_each(|index| self.forward_source(id, index));
        let inst = self.function.inst(id);
        for (operand, reg) in registers(inst).filter(|(operand, _)| operand.reads()) {
            self.table.note_read(reg, operand.is_debug().then_some(id));
        }
        let mask = inst.operands().iter().copied().find(|&operand| self.function.preserved_by(operand).is_some());
        mask.into_iter().for_each(|mask| self.drop_clobbered(mask, unread));
        let inst = self.function.inst(id);
        for (_, reg) in registers(inst).filter(|(operand, reg)| operand.is_def() && !reg.is_constant()) {
            self.table.overwrite(reg);
        }
        self.table.note_calls(inst);
    }

    /// The copy whose source the operand at `index` can read, and the register to read.
    fn source_for(&self, inst: Inst, index: usize) -> Option<(CopyId, PhysReg)> {
        let is_fixed = |read: RegOperand| {
            read.has(RegFlags::DEF | RegFlags::UNDEF | RegFlags::IMPLICIT)
                || read.tied_to().is_some()
                || inst.is_bundled()
        };
        let reg = inst.reg(index).filter(|&read| inst.is_renamable(read) && !is_fixed(read))?.reg.phys()?;
        let id = self.table.copy_into(self.function, reg)?;
        let copy = &self.table.copies[id];
        let source = matching_part(copy.to, reg, copy.from)?;
        let may_change = || self.function.is_reserved(copy.from) && !self.function.is_constant(copy.from);
        let overwrites_part =
            || inst.is_copy() && inst.modifies(copy.from) && !inst.defs().any(|def| def.reg == copy.from);
        let is_possible = accepts_source(inst, index, copy.from)
            && !reads_implicitly(inst, reg)
            && !overwrites_part()
            && !may_change();
        is_possible.then_some((id, source))
    }

    fn forward_source(&mut self, inst: InstId, index: usize) {
        let Some((id, source)) = self.source_for(self.function.inst(inst), index) else { return };
        let SeenCopy { inst: copy, from, unkilled_until, .. } = self.table.copies[id];
        let is_undef = self.function.inst(copy).reg(1).is_some_and(RegOperand::is_undef);
        self.function.set_reg(inst, index, source);
        self.function.set_flags(inst, index, RegFlags::UNDEF, is_undef);
        self.clear_kills(
            if self.function.inst(unkilled_until).is_placed() { unkilled_until } else { copy },
            inst,
            from,
        );
        self.table.copies[id].unkilled_until = inst;
        self.journal.count("reads forwarded");
        self.journal.explain(self.function, inst, || format!("reads ${} in place of its copy", source.name()));
    }

    /// Removes the unread copies whose destinations a call destroys.
    fn drop_clobbered(&mut self, mask: Operand, unread: &mut Vec<CopyId>) {
        let Some(clobbered) = clobbered_units(self.function, mask, MaskReading::Exact) else { return };
        unread.retain(|&id| {
            let SeenCopy { inst, to, is_needless, .. } = self.table.copies[id];
            if !is_needless || self.function.preserved_by(mask).is_some_and(|kept| kept.contains(to)) {
                return is_needless;
            }
            self.table.copies[id].is_needless = false;
            to.units()
                .iter()
                .filter(|&&unit| clobbered.contains(unit))
                .for_each(|&unit| self.table.overwrite_unit(unit));
            if !to.units().iter().any(|&unit| self.table.writer(unit) == Some(id)) {
                self.remove_copy(inst, "a call destroys its result before anything reads it");
            }
            false
        });
    }

    fn drop_unread(&mut self, block: BlockId) {
        let successors = self.function.block(block).successors();
        let live_ins = successors.iter().flat_map(|&successor| &self.function.block(successor).live_ins);
        for unit in live_ins.flat_map(|&live| live_in_units(live)) {
            self.table.writer(unit).into_iter().for_each(|copy| self.table.copies[copy].is_needless = false);
        }
        let knows_readers = successors.is_empty() || self.function.header.has(Properties::TRACKS_LIVENESS);
        for copy in self.table.finish().iter().filter(|copy| copy.is_needless && knows_readers) {
            self.rename_debug_reads(&copy.debug_readers, copy.to, copy.from);
            self.remove_copy(copy.inst, "nothing reads its result");
        }
    }
}

/// The registers that the block goes on to read, and that only an implicit def of `copy` beyond `to` defines.
fn read_beyond(copy: Inst, to: PhysReg) -> Vec<PhysReg> {
    let wider = registers(copy).filter(|&(def, reg)| def.is_def() && !def.is_dead() && !to.contains(reg));
    wider.flat_map(|(_, whole)| reads_of_parts(copy, whole)).filter(|read| !read.overlaps(to)).collect()
}

/// The parts of `whole` that the block reads after `def`, while they have its value.
fn reads_of_parts(def: Inst, whole: PhysReg) -> Vec<PhysReg> {
    let (mut reads, mut intact) = (Vec::new(), UnitSet::EMPTY);
    intact.insert_reg(whole);
    for inst in def.later().filter(|inst| !inst.is_debug()) {
        reads.extend(registers(inst).filter(|&(read, reg)| read.reads() && intact.covers(reg)).map(|read| read.1));
        registers(inst).filter(|(end, _)| end.is_def() || end.is_kill()).for_each(|(_, reg)| intact.remove_reg(reg));
        if !intact.touches(whole) {
            break;
        }
    }
    reads
}

/// Whether the operand's class holds `source`. For a COPY, some class must hold both it and the destination.
fn accepts_source(inst: Inst, index: usize, source: PhysReg) -> bool {
    if let Some(class) = inst.required_class(index) {
        return class.contains(source);
    }
    let Some(to) = inst.reg(0).and_then(|to| to.reg.phys()).filter(|_| inst.is_copy()) else { return false };
    let holds_both = |class: RegClass| class.contains(source) && class.contains(to);
    source.base_class().is_some_and(holds_both) || RegClass::all().any(holds_both)
}
