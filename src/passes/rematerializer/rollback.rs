//! Taking clones back, and restoring what was deleted for their sake.

use super::{Def, Rematerializer, readers};
use crate::analysis::{Liveness, Slots};
use crate::mir::{Function, Inst, Place, VirtReg};

impl Rematerializer {
    /// Removes a clone and gives its users back to the original, which returns to its place if it was deleted.
    /// Inputs that only the clone read are deleted. An original is left alone.
    pub fn roll_back(&mut self, function: &mut Function, liveness: &mut Liveness, clone: VirtReg) {
        let original = self.version(clone).original;
        if clone == original {
            return;
        }
        let users: Vec<_> = readers(function, clone).collect();
        if !users.is_empty() {
            self.restore(function, liveness, original);
        }
        for user in users.into_iter().chain(std::mem::take(&mut self.version_mut(clone).deleted_users)) {
            self.redirect(function, user, clone, original);
        }
        self.delete_unused(function, liveness, vec![clone]);
        liveness.intervals.remove(clone);
        let clones = &mut self.version_mut(original).clones;
        clones.iter().rposition(|&other| other == clone).map(|position| clones.remove(position));
        self.versions[clone] = None;
    }

    /// Like [`Rematerializer::roll_back`], for a caller that has reordered instructions since: the original goes to
    /// `place`, which must come after its inputs and before its users.
    pub fn roll_back_to(&mut self, function: &mut Function, liveness: &mut Liveness, clone: VirtReg, place: Place) {
        let original = self.version(clone).original;
        self.roll_back(function, liveness, clone);
        if self.is_deleted(original) {
            return;
        }
        self.mark_stale(original);
        for def in &mut self.version_mut(original).defs {
            liveness.slots.release(function.inst(def.inst));
            function.move_to(def.inst, place);
            def.slot = liveness.slots.insert(function, def.inst);
        }
    }

    /// Rolls back every clone of a version's original.
    pub fn roll_back_value(&mut self, function: &mut Function, liveness: &mut Liveness, version: VirtReg) {
        let original = self.version(version).original;
        while let Some(&clone) = self.clones(original).last() {
            self.roll_back(function, liveness, clone);
        }
    }

    /// Restores the function, down to the order of operand lists, and its live intervals.
    pub fn roll_back_all(&mut self, function: &mut Function, liveness: &mut Liveness) {
        for original in self.originals().collect::<Vec<_>>() {
            self.roll_back_value(function, liveness, original);
            self.version_mut(original).deleted_users.clear();
        }
        self.mention_orders.drain().for_each(|(_, order)| function.reorder_mentions(&order));
        self.update_liveness(function, liveness);
        self.versions.truncate(self.first_clone);
        function.truncate_virt_regs(self.first_clone);
    }

    /// Puts a version back if it was deleted, and likewise what it reads.
    fn restore(&mut self, function: &mut Function, liveness: &mut Liveness, version: VirtReg) {
        let mut pending = vec![version];
        while let Some(version) = pending.pop() {
            if !std::mem::take(&mut self.version_mut(version).is_deleted) {
                continue;
            }
            for def in self.version(version).defs.clone() {
                self.note_operands(function, def.inst);
                function.place(def.inst, self.former_place(function, &liveness.slots, def));
                liveness.slots.assign(function.inst(def.inst), def.slot);
            }
            pending.extend(self.inputs(function, version));
        }
    }

    /// The gap that a deleted instruction's slot stands for. It looks both ways, as one side may be a long run of
    /// other deleted ones.
    fn former_place(&self, function: &Function, slots: &Slots, def: Def) -> Place {
        let block = slots.block_at(def.slot);
        let (start, end) = slots.bounds(block);
        let (mut above, mut below) = (def.slot, def.slot);
        let gap = loop {
            above = slots.previous_entry(above).unwrap_or(start);
            below = slots.next_entry(below).unwrap_or(end);
            match (slots.inst_at(above), slots.inst_at(below)) {
                (Some(earlier), _) => break function.after(earlier),
                (_, Some(later)) => break Place::Before(later),
                _ if above == start => break function.start_of(block),
                _ if below == end => break Place::End(block),
                _ => {}
            }
        };
        self.among_debug_insts(function, gap, def)
    }

    /// Steps over the debug instructions beside a gap until the input's order is right.
    fn among_debug_insts(&self, function: &Function, mut gap: Place, def: Def) -> Place {
        let Some(&position) = self.positions.get(def.inst) else { return gap };
        let debug_position = |inst: Inst| self.positions.get(inst.id).filter(|_| inst.is_debug_or_probe()).copied();
        while let Some(earlier) = function.inst_before(gap)
            && debug_position(function.inst(earlier)) > Some(position)
        {
            gap = Place::Before(earlier);
        }
        while let Place::Before(later) = gap
            && debug_position(function.inst(later)).is_some_and(|later| later < position)
        {
            gap = function.after(later);
        }
        gap
    }
}
