//! Turns each remaining access to a spilled register into a load or a store.

use super::{Spiller, bundles_naming, operands_naming};
use crate::analysis::{Slot, ValueId};
use crate::diagnostic::Diagnostic;
use crate::mir::{FrameIndex, Inst, InstId, Mention, NewInst, Place, RegFlags, RegOperand, VirtReg};
use crate::passes::greedy::weights::whole_copy;
use crate::target::{Opcode, RegClass};

impl Spiller<'_, '_> {
    pub(super) fn move_to_slot(&mut self) -> Result<(), Diagnostic> {
        let (state, group) = (&mut *self.state, self.group.clone());
        let slot = state.allocation.assignment.slot(self.original).unwrap_or_else(|| {
            let class = state.function.class(self.original);
            state.spill_slots.create(state.function, class)
        });
        state.allocation.assignment.set_slot(self.original, slot);
        for &reg in &group {
            state.allocation.assignment.set_slot(reg, slot);
            state.spill_slots[slot].cover(state.liveness.intervals[reg].main.segments.iter().copied());
        }
        for &reg in &group {
            for head in bundles_naming(self.state.function, reg) {
                self.rewrite(reg, head, slot)?;
            }
        }
        self.state.delete_dead(&mut self.dead, &group);
        for &reg in &group {
            while let Some(Mention { inst, .. }) = { self.state.function.all_mentions(reg).next() } {
                self.state.liveness.slots.erase(self.state.function, inst);
            }
        }
        group.into_iter().for_each(|reg| self.state.retire(reg));
        Ok(())
    }

    fn rewrite(&mut self, reg: VirtReg, head: InstId, slot: FrameIndex) -> Result<(), Diagnostic> {
        let operands = operands_naming(self.state.function, head, reg);
        if operands.is_empty() || self.inner_copies.contains(&head) {
            return Ok(());
        }
        let inst = self.state.function.inst(head);
        if inst.slot_load().or(inst.slot_store()).is_some_and(|access| access.value.reg == reg && access.slot == slot) {
            self.stored.forget(head);
            self.state.liveness.slots.erase(self.state.function, head);
            return Ok(());
        }
        if let Some(sibling) = self.copied_sibling(inst, reg) {
            self.state.liveness.ensure(self.state.function, sibling);
            let at = self.state.liveness.slots.of(head);
            if self.group.contains(&sibling) {
                self.inner_copies.insert(head);
                return Ok(());
            } else if !operands[0].operand.is_def() {
                // The copy becomes a reload, so its result is in the slot already.
                self.drop_later_stores(sibling, at.reg(), slot);
            } else if self.store_at_source(sibling, at, slot)? {
                self.state.function.set_flags(head, 0, RegFlags::DEAD, true);
                self.dead.push(head);
                return Ok(());
            }
        }
        let writes = operands.iter().any(|mention| mention.operand.is_def() && !mention.operand.is_dead());
        if writes && self.state.function.inst(head).is_terminator() {
            return self.store_above_terminators(reg, head, slot);
        }
        if !self.fold_copy(reg, &operands, slot)? {
            self.go_through_new_register(reg, head, &operands, slot)?;
        }
        Ok(())
    }

    /// No store can follow a terminator, but for one that only moves a value, that can be stored beforehand.
    fn store_above_terminators(&mut self, reg: VirtReg, head: InstId, slot: FrameIndex) -> Result<(), Diagnostic> {
        let (function, inst) = (&*self.state.function, self.state.function.inst(head));
        let plain = match inst.opcode() {
            Opcode::S_MOV_B32_term => Some(Opcode::S_MOV_B32),
            Opcode::S_MOV_B64_term => Some(Opcode::S_MOV_B64),
            _ => None,
        };
        let from = inst.reg(1);
        let is_in_way = |other: Inst| {
            other.is_branch()
                || other.uses_reg(reg)
                || other.modifies(reg)
                || from.is_some_and(|from| other.modifies(from.reg))
        };
        let can_rise = inst.reg(0).is_some_and(|to| to.sub.is_none())
            && !inst.uses_reg(reg)
            && !inst.earlier().take_while(|other| other.is_terminator()).any(is_in_way);
        let Some(plain) = plain.filter(|_| can_rise) else {
            let message = format!(
                "out of registers of class `{}`: the result of a terminator cannot be spilled",
                function.class(reg).name()
            );
            return Err(Diagnostic::at(inst.span(), message));
        };
        let (place, source, state) = (function.before_terminators(inst.block()), inst.operand(1), &mut *self.state);
        let new = state.new_piece(reg);
        let copy = match from {
            Some(from) => NewInst::copy(
                RegOperand::def(new),
                RegOperand::new(from.reg, from.flags & RegFlags::UNDEF).part(from.sub),
            ),
            None => NewInst::new(plain).def(new).operand(source),
        };
        let copy = state.function.insert(place, copy);
        state.liveness.slots.insert(state.function, copy);
        state.insert_stack_access(place, RegOperand::read(new), slot)?;
        state.liveness.slots.erase(state.function, head);
        if let Some(source) = from.and_then(|from| from.reg.virt()) {
            let physical = state.unassign(source);
            state.liveness.shrink(state.function, source, &mut Vec::new());
            physical.into_iter().for_each(|physical| state.assign(source, physical));
        }
        Ok(())
    }

    /// For a copy at `copy` that ends a value of `source` from the same block, stores that value as soon as it exists.
    fn store_at_source(&mut self, source: VirtReg, copy: Slot, slot: FrameIndex) -> Result<bool, Diagnostic> {
        let state = &mut *self.state;
        let (range, block) = (&state.liveness.intervals[source].main, state.liveness.slots.block_at(copy));
        let is_near = |&value: &ValueId| state.liveness.slots.block_at(range.def(value)) == block;
        let Some(value) = range.value_at(copy).filter(is_near).filter(|_| range.query(copy).is_kill) else {
            return Ok(false);
        };
        let (def, original) = (range.def(value), &state.liveness.intervals[self.original].main);
        if !state.short_copies.admit((self.original, &[source]), &state.liveness, |other| other == def) {
            return Ok(false);
        }
        let original_value = original.value_at(copy);
        let held = original.segments.iter().filter(|segment| Some(segment.value) == original_value);
        state.spill_slots[slot].cover(held.copied());
        self.drop_later_stores(source, def, slot);
        let place = match self.state.liveness.slots.inst_at(def) {
            Some(inst) => self.state.below_exec_restore(self.state.function.after(inst), source),
            None => self.state.first_place(block, source),
        };
        let store = self.state.insert_stack_access(place, RegOperand::read(source), slot)?;
        self.stored.note(self.state, store, self.original);
        Ok(true)
    }

    /// Given that the value that `reg` gets at `written` is in the slot, removes the stores of it and of its copies.
    fn drop_later_stores(&mut self, reg: VirtReg, written: Slot, slot: FrameIndex) {
        let mut pending = vec![(reg, written)];
        while let Some((reg, written)) = pending.pop() {
            // A register that this very spill made has no interval yet.
            let value = self.state.liveness.ensure(self.state.function, reg).main.value_at(written);
            let Some(value) = value.filter(|_| !self.group.contains(&reg)) else { continue };
            let (state, mut stores) = (&*self.state, Vec::new());
            for read in state.function.uses(reg) {
                let (inst, at) = (state.function.inst(read.inst), state.liveness.slots.of(read.inst));
                let is_store = inst.slot_store().is_some_and(|store| store.value.reg == reg && store.slot == slot);
                let target = self.copied_sibling(inst, reg);
                if (is_store || target.is_some()) && state.interval(reg).main.value_at(at) == Some(value) {
                    stores.extend(is_store.then_some(inst.id));
                    pending.extend(target.map(|target| (target, at.reg())));
                }
            }
            let state = &mut *self.state;
            let held = state.liveness.intervals[reg].main.segments.iter().filter(|segment| segment.value == value);
            state.spill_slots[slot].cover(held.copied());
            for store in stores {
                state.function.set_opcode(store, Opcode::KILL);
                self.stored.forget(store);
                self.dead.push(store);
            }
        }
    }

    /// Replaces a copy of the whole of `reg` with a load or store of its other end.
    fn fold_copy(&mut self, reg: VirtReg, operands: &[Mention], slot: FrameIndex) -> Result<bool, Diagnostic> {
        let function = &mut *self.state.function;
        let &[Mention { inst: copy, operand: ours, index }] = operands else { return Ok(false) };
        let inst = function.inst(copy);
        let is_plain = !inst.is_bundled() && !ours.is_implicit() && (ours.is_def() || ours.reads());
        let Some((to, from)) = whole_copy(inst).filter(|_| is_plain) else {
            return Ok(false);
        };
        let (other, has_more, origin) = (if index == 0 { from } else { to }, inst.operands().len() > 2, inst.origin());
        if !other.reg.is_virtual() {
            // A spill cannot name m0 or exec, so a copy of those has to stay.
            let narrower =
                [(RegClass::SREG_32, RegClass::SREG_32_XM0_XEXEC), (RegClass::SREG_64, RegClass::SREG_64_XEXEC)];
            if let Some(&(_, narrow)) = narrower.iter().find(|(wide, _)| wide.includes(function.class(reg))) {
                function.constrain_class(reg, narrow);
            }
        }
        let class = function.class(reg);
        let fits = other.reg.phys().is_some_and(|other| class.contains(other))
            || other.reg.virt().is_some_and(|other| class.includes(function.class(other)));
        if has_more || !fits {
            return Ok(false);
        }
        let access = if other.is_use() && other.is_undef() {
            function.insert(Place::Before(copy), NewInst::new(Opcode::KILL).operand(other).origin(origin))
        } else {
            let value = RegOperand::new(other.reg, other.flags & (RegFlags::DEF | RegFlags::KILL));
            self.state.place_stack_access(Place::Before(copy), value, (slot, class))?
        };
        self.state.liveness.slots.replace(copy, self.state.function.inst(access));
        self.state.function.remove(copy);
        if ours.is_def() {
            self.stored.note(self.state, access, self.original);
        }
        Ok(true)
    }

    fn go_through_new_register(
        &mut self,
        reg: VirtReg,
        head: InstId,
        operands: &[Mention],
        slot: FrameIndex,
    ) -> Result<(), Diagnostic> {
        let state = &mut *self.state;
        let new = state.new_piece(reg);
        if operands.iter().any(|mention| mention.operand.reads()) {
            state.insert_stack_access(state.place_for_input(head, reg), RegOperand::def(new), slot)?;
        }
        operands.iter().for_each(|mention| state.function.set_reg(mention.inst, mention.index, new));
        if !operands.iter().any(|mention| mention.operand.is_def() && !mention.operand.is_dead()) {
            return Ok(());
        }
        let (inst, value) = (state.function.inst(head), RegOperand::read(new));
        let place = state.below_exec_restore(state.function.after(head), new);
        if inst.is_implicit_def() && inst.reg(0).is_some_and(|result| result.sub.is_none()) {
            // An undefined value needs no store.
            let kill = state.function.insert(place, NewInst::new(Opcode::KILL).operand(value).origin(inst.origin()));
            state.liveness.slots.insert(state.function, kill);
        } else {
            let store = state.insert_stack_access(place, value, slot)?;
            self.stored.note(state, store, self.original);
        }
        Ok(())
    }
}
