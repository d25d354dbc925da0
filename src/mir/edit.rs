//! Changing one instruction: its opcode, operands and flags.

use super::inst::widen;
use super::layout::untied;
use super::mentions::{END, Link};
use super::{Details, Function, InstId, MemOperand, Mention, Operand, Reg, RegFlags, RegOperand, VirtReg};
use crate::target::{Opcode, PhysReg, SubIndex};

impl Function {
    /// The operands stay as they are.
    pub fn set_opcode(&mut self, inst: InstId, opcode: Opcode) {
        self.insts[inst].opcode = opcode;
        self.note_change();
    }

    /// Use [`Function::set_bundled_with_previous`] for the bundle flags.
    pub fn details_mut(&mut self, inst: InstId) -> &mut Details {
        &mut self.insts[inst].details
    }

    #[inline]
    pub fn set_memory(&mut self, inst: InstId, accesses: &[MemOperand]) {
        let start = self.memory.len() as u32;
        self.memory.extend_from_slice(accesses);
        self.insts[inst].memory = start..self.memory.len() as u32;
    }

    #[inline]
    fn place_of(&self, inst: InstId, index: usize) -> u32 {
        let operands = &self.insts[inst].operands;
        assert!(index < operands.len(), "the instruction has this operand");
        operands.start + index as u32
    }

    #[inline]
    fn reg_mut(&mut self, inst: InstId, index: usize) -> &mut RegOperand {
        let place = self.place_of(inst, index);
        let Operand::Reg(operand) = &mut self.operands[place as usize] else { panic!("the operand is a register") };
        operand
    }

    /// Replaces an operand. One register in place of another keeps the tie.
    pub fn set_operand(&mut self, inst: InstId, index: usize, operand: impl Into<Operand>) {
        let place = self.place_of(inst, index);
        let (old, mut new) = (self.operands[place as usize].as_reg(), operand.into());
        self.note_change();
        match (old, &mut new) {
            (Some(old), Operand::Reg(new)) => new.tie = old.tie,
            (Some(_), _) => self.untie(inst, index),
            (None, _) => new = untied(new),
        }
        let list = |operand: Option<RegOperand>| operand.map(|operand| (operand.reg, operand.is_def()));
        let changes_list = list(old) != list(new.as_reg()) && self.inst(inst).is_placed();
        if changes_list {
            self.unlink(place);
        }
        self.operands[place as usize] = new;
        if changes_list {
            self.link(place);
        }
    }

    /// Another register is no longer known to be renamable. The subregister index stays.
    pub fn set_reg(&mut self, inst: InstId, index: usize, reg: impl Into<Reg>) {
        let (old, reg) = (*self.reg_mut(inst, index), reg.into());
        if old.reg != reg {
            self.set_operand(inst, index, RegOperand { reg, flags: old.flags - RegFlags::RENAMABLE, ..old });
        }
    }

    pub fn set_sub(&mut self, inst: InstId, index: usize, sub: SubIndex) {
        self.reg_mut(inst, index).sub = sub;
        self.note_change();
    }

    /// Sets or clears flags other than [`RegFlags::DEF`].
    #[inline]
    pub fn set_flags(&mut self, inst: InstId, index: usize, flags: RegFlags, on: bool) {
        debug_assert!(!flags.contains(RegFlags::DEF));
        self.reg_mut(inst, index).flags.set(flags, on);
        if !(RegFlags::KILL | RegFlags::DEAD | RegFlags::RENAMABLE).contains(flags) {
            self.note_change();
        }
    }

    /// Sets or clears flags on each register operand that `chosen` accepts.
    pub fn set_flags_where(&mut self, inst: InstId, flags: RegFlags, on: bool, chosen: impl Fn(RegOperand) -> bool) {
        for index in 0..self.insts[inst].operands.len() {
            if self.inst(inst).reg(index).is_some_and(&chosen) {
                self.set_flags(inst, index, flags, on);
            }
        }
    }

    /// Makes an operand name what it named before, given that its register is now the part `sub` of `reg`.
    pub fn substitute_virtual(&mut self, inst: InstId, index: usize, reg: VirtReg, sub: SubIndex) {
        self.set_reg(inst, index, reg);
        let composed = sub.compose(self.reg_mut(inst, index).sub);
        self.set_sub(inst, index, composed);
    }

    /// Makes an operand name what it named before, given that its register is now `reg`.
    pub fn substitute_physical(&mut self, inst: InstId, index: usize, reg: PhysReg) {
        let operand = self.reg_mut(inst, index);
        let sub = std::mem::take(&mut operand.sub);
        if sub.is_some() && operand.is_def() {
            operand.flags -= RegFlags::UNDEF;
        }
        self.set_reg(inst, index, reg.part(sub).unwrap_or(PhysReg::NONE));
    }

    /// Substitutes the part `sub` of `new` for `old` in every operand of the instruction.
    pub fn substitute(&mut self, inst: InstId, old: Reg, new: Reg, sub: SubIndex) {
        for index in 0..self.insts[inst].operands.len() {
            if self.inst(inst).reg(index).is_none_or(|operand| operand.reg != old) {
                continue;
            }
            match new.virt() {
                Some(new) => self.substitute_virtual(inst, index, new, sub),
                None => {
                    let part = new.phys().and_then(|new| new.part(sub));
                    self.substitute_physical(inst, index, part.unwrap_or(PhysReg::NONE));
                }
            }
        }
    }

    /// Substitutes `new` for `old` throughout the function.
    pub fn replace_reg(&mut self, old: VirtReg, new: impl Into<Reg>) {
        let new = new.into();
        while let Some(Mention { inst, index, .. }) = self.all_mentions(old).next().filter(|_| new != old) {
            match new.phys() {
                Some(new) => self.substitute_physical(inst, index, new),
                None => self.set_reg(inst, index, new),
            }
        }
    }

    /// Clears the kill flag of every operand that names this very register.
    pub fn clear_kills(&mut self, reg: impl Into<Reg>) {
        let killing: Vec<_> = self.all_mentions(reg).filter(|mention| mention.operand.is_kill()).collect();
        killing.iter().for_each(|mention| self.set_flags(mention.inst, mention.index, RegFlags::KILL, false));
    }

    /// The same for every register that holds `unit`.
    pub fn clear_unit_kills(&mut self, unit: crate::target::RegUnit) {
        let holders: smallvec::SmallVec<[PhysReg; 4]> = self.mentioned_holders(unit).collect();
        holders.into_iter().for_each(|holder| self.clear_kills(holder));
    }

    /// Adds an implicit operand at the end, or an explicit one before the implicit ones. Returns its index.
    pub fn add_operand(&mut self, inst: InstId, operand: impl Into<Operand>) -> usize {
        let (operand, view) = (operand.into(), self.inst(inst));
        let goes_last = operand.is_implicit() || view.is_inline_asm();
        let displaced = view.operands().iter().rev().take_while(|other| !goes_last && other.is_implicit()).count();
        let index = view.operands().len() - displaced;
        self.insert_operand(inst, index, operand);
        self.apply_constraints(inst, index);
        index
    }

    pub fn insert_operand(&mut self, inst: InstId, index: usize, operand: Operand) {
        let old = self.insts[inst].operands.clone();
        let start = if old.end as usize == self.operands.len() { old.start } else { self.operands.len() as u32 };
        let new = start..start + old.len() as u32 + 1;
        let unlinked = Link { previous: END, next: END, inst, position: 0 };
        self.operands.resize(new.end as usize, operand);
        self.links.resize(new.end as usize, unlinked);
        for offset in (0..old.len() as u32).rev() {
            let (from, to) = (old.start + offset, start + offset + u32::from(offset as usize >= index));
            if from != to {
                self.relocate(from, to);
            }
        }
        self.insts[inst].operands = new;
        let place = self.place_of(inst, index);
        (self.operands[place as usize], self.links[place as usize]) = (untied(operand), unlinked);
        self.shift_ties(inst, index, 1);
        if self.inst(inst).is_placed() {
            self.link(place);
        }
    }

    pub fn remove_operand(&mut self, inst: InstId, index: usize) {
        self.untie(inst, index);
        let place = self.place_of(inst, index);
        self.unlink(place);
        (place + 1..self.insts[inst].operands.end).for_each(|from| self.relocate(from, from - 1));
        self.insts[inst].operands.end -= 1;
        self.shift_ties(inst, index, -1);
    }

    fn shift_ties(&mut self, inst: InstId, from_index: usize, by: i16) {
        for operand in &mut self.operands[widen(&self.insts[inst].operands)] {
            if let Operand::Reg(operand) = operand
                && operand.tied_to() >= Some(from_index)
            {
                operand.tie = operand.tie.wrapping_add_signed(by);
            }
        }
        self.note_change();
    }

    pub fn tie(&mut self, inst: InstId, def: usize, read: usize) {
        self.reg_mut(inst, def).tie = read as u16 + 1;
        self.reg_mut(inst, read).tie = def as u16 + 1;
    }

    pub fn untie(&mut self, inst: InstId, index: usize) {
        if let Some(partner) = self.inst(inst).reg(index).and_then(RegOperand::tied_to) {
            self.reg_mut(inst, index).tie = 0;
            self.reg_mut(inst, partner).tie = 0;
        }
    }

    /// Gives an operand the tie and the flags that its opcode implies.
    #[inline]
    pub fn apply_constraints(&mut self, inst: InstId, index: usize) {
        let view = self.inst(inst);
        let Some(operand) = view.reg(index) else { return };
        let info = view.opcode().operands().get(index).filter(|_| !operand.is_implicit());
        let is_def = |&def: &usize| view.reg(def).is_some_and(RegOperand::is_def);
        let tied_def = info.and_then(|info| info.tied_to()).filter(|def| operand.is_use() && is_def(def));
        let implied = operand
            .with_if(RegFlags::DEBUG, operand.is_use() && view.is_debug())
            .with_if(RegFlags::EARLY_CLOBBER, info.is_some_and(|info| info.is_early_clobber()));
        self.reg_mut(inst, index).flags = implied.flags;
        if let Some(def) = tied_def {
            self.tie(inst, def, index);
        }
    }

    /// Marks the instruction as the last reader of `reg`. Returns whether an operand now says so.
    pub fn mark_killed(&mut self, inst: InstId, reg: Reg, add_if_missing: bool) -> bool {
        self.mark_ending(inst, RegOperand::read(reg).with(RegFlags::KILL), add_if_missing)
    }

    /// Marks what the instruction writes to `reg` as never read. Returns whether an operand now says so.
    pub fn mark_dead(&mut self, inst: InstId, reg: Reg, add_if_missing: bool) -> bool {
        self.mark_ending(inst, RegOperand::def(reg).with(RegFlags::DEAD), add_if_missing)
    }

    /// The flag on a register makes it needless on that register's parts.
    fn mark_ending(&mut self, inst: InstId, marked: RegOperand, add_if_missing: bool) -> bool {
        let flag = marked.flags - RegFlags::DEF;
        let holds =
            |whole: Reg, part: Reg| whole.phys().zip(part.phys()).is_some_and(|(whole, part)| whole.contains(part));
        let (mut found, mut needless) = (false, Vec::new());
        for index in 0..self.insts[inst].operands.len() {
            let Some(operand) = self.inst(inst).reg(index) else { continue };
            if operand.is_def() != marked.is_def() || operand.is_use() && operand.has(RegFlags::UNDEF | RegFlags::DEBUG)
            {
                continue;
            }
            if operand.reg == marked.reg {
                if operand.is_use() && !found && (operand.is_kill() || operand.reg.is_physical() && operand.tie != 0) {
                    return true;
                }
                if operand.is_def() || !found {
                    self.set_flags(inst, index, flag, true);
                }
                found = true;
            } else if operand.has(flag) && holds(operand.reg, marked.reg) {
                return true;
            } else if operand.has(flag) && holds(marked.reg, operand.reg) {
                needless.push(index);
            }
        }
        for index in needless.into_iter().rev() {
            if self.inst(inst).operand(index).is_implicit() && self.inst(inst).asm_group_of(index).is_none() {
                self.remove_operand(inst, index);
            } else {
                self.set_flags(inst, index, flag, false);
            }
        }
        if !found && add_if_missing {
            self.add_operand(inst, marked.implicit());
        }
        found || add_if_missing
    }

    /// Adds an implicit def of `reg`, unless the instruction already writes all of it.
    pub fn mark_defined(&mut self, inst: InstId, reg: Reg) {
        let covers = |def: RegOperand| match def.reg.phys().zip(reg.phys()) {
            Some((written, reg)) => written.contains(reg),
            None => def.reg == reg && def.sub.is_none(),
        };
        if !self.inst(inst).defs().any(covers) {
            self.add_operand(inst, RegOperand::def(reg).implicit());
        }
    }
}
