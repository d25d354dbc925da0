//! What splitting and spilling share: making registers to replace one, recomputing values, and deleting dead code.

use super::state::{Ledger, State};
use crate::analysis::{LiveInterval, LiveRange, Liveness, Slot};
use crate::mir::{Function, Inst, InstId, Place, RegFlags, RegOperand, VirtReg};
use crate::passes::allocation::Allocation;
use crate::passes::dead_defs::{self, Observer};
use crate::target::{LaneMask, RegClass};

/// The replacement of one register by those that are made from now on.
#[derive(Clone, Copy)]
pub struct Edit {
    pub parent: VirtReg,
    first_new: usize,
}

impl Edit {
    pub fn begin(state: &State, parent: VirtReg) -> Edit {
        Edit { parent, first_new: state.function.virt_reg_count() }
    }

    /// The register that was made after `count` others.
    pub fn nth(self, count: usize) -> VirtReg {
        VirtReg::new(self.first_new + count)
    }

    pub fn new_regs(self, state: &State) -> Vec<VirtReg> {
        let made = (self.first_new..state.function.virt_reg_count()).map(VirtReg::new);
        made.filter(|reg| !state.templates.contains_key(reg)).collect()
    }

    /// Gives the new registers their intervals, widest classes, weights and hints, and returns them.
    /// Source variables follow them out of the registers in `replaced`.
    pub fn finish(self, state: &mut State, replaced: &[VirtReg]) -> Vec<VirtReg> {
        let regs = self.new_regs(state);
        for &reg in &regs {
            state.liveness.ensure(state.function, reg);
        }
        for &reg in &regs {
            state.function.widen_class(reg);
            state.weigh(reg);
        }
        replaced.iter().for_each(|&old| state.debug_values.follow_split(old, &regs, &state.liveness));
        regs
    }
}

impl State<'_> {
    /// A new register like `model`, and a piece of the same original.
    pub fn new_piece(&mut self, model: VirtReg) -> VirtReg {
        let piece = self.function.new_virt_reg_like(model);
        self.allocation.assignment.set_original(piece, self.original(model));
        piece
    }

    /// The instruction that computed what the original of `reg` holds at `slot`, if it would give the same there.
    pub fn recomputable_source(&self, reg: VirtReg, slot: Slot) -> Option<InstId> {
        let original = self.interval(self.original(reg));
        let source = self.liveness.slots.inst_at(original.main.def(original.main.value_at(slot)?))?;
        // A copy of it cannot bring along the lanes that it keeps.
        let keeps_live_lanes =
            |result: RegOperand| result.reads() && !result.sub.lanes().contains(original.lanes_at(slot, LaneMask::ALL));
        let is_same = self.function.inst(source).is_rematerializable()
            && !reads_own_result(self.function.inst(source))
            && !self.function.inst(source).defs().any(keeps_live_lanes)
            && self.liveness.can_repeat(self.function.inst(source), slot);
        is_same.then_some(source)
    }

    /// Places a copy of `source` that writes `target`. It has no slot yet.
    pub fn recompute(&mut self, source: InstId, target: VirtReg, place: Place) -> InstId {
        let copy = self.function.duplicate(source);
        if let Some(result) = self.function.inst(copy).reg(0) {
            self.function.substitute(copy, result.reg, target.into(), Default::default());
        }
        self.function.set_flags_where(copy, RegFlags::DEAD, false, |operand| operand.reg == target);
        self.function.set_flags_where(copy, RegFlags::UNDEF, true, |operand| operand.is_def() && operand.sub.is_some());
        self.function.place(copy, place);
        // A piece may have been widened to both vector banks while only copies wrote it.
        if let Some(class) = self.function.inst(copy).narrow_class(0, self.function.class(target)) {
            self.function.set_class(target, class);
        }
        self.journal.count("values recomputed");
        copy
    }

    /// The largest subclass of `class` that the bundle at `head` allows for `reg`.
    pub fn class_allowed_by(&self, head: InstId, reg: VirtReg, class: RegClass) -> Option<RegClass> {
        self.function.inst(head).bundle().try_fold(class, |class, inst| {
            let mut named = inst.indexed_regs().filter(|(_, operand)| operand.reg == reg);
            named.try_fold(class, |class, (index, _)| inst.narrow_class(index, class))
        })
    }

    /// Marks what the instruction at `def` writes to `reg` as dead. Returns the instruction if all that it writes is.
    pub fn mark_dead(&mut self, reg: VirtReg, def: Slot) -> Option<InstId> {
        let inst = self.liveness.slots.inst_at(def)?;
        self.function.mark_dead(inst, reg.into(), false);
        self.function.inst(inst).all_defs_are_dead().then_some(inst)
    }

    /// Deletes dead instructions, and requeues the registers that shrink. Those in `spilling` stay in one piece.
    pub fn delete_dead(&mut self, dead: &mut Vec<InstId>, spilling: &[VirtReg]) {
        if !dead.is_empty() {
            let (ledger, function, liveness) = self.parts();
            dead_defs::eliminate(function, liveness, dead, &mut Cleanup { ledger, spilling, original_def: None });
        }
    }

    /// Drops a register that no operand names any more. One that may be queued keeps an empty interval until its turn.
    pub fn retire(&mut self, reg: VirtReg) {
        if retire(&mut self.allocation, &mut self.liveness, reg) {
            self.liveness.intervals.remove(reg);
        }
    }

    pub fn erase_templates(&mut self) {
        for (reg, inst) in std::mem::take(&mut self.templates) {
            if self.function.inst(inst).is_placed() {
                self.liveness.slots.erase(self.function, inst);
            }
            self.liveness.intervals.remove(reg);
        }
    }
}

/// A copy of such an instruction would read its new register, which holds nothing yet.
fn reads_own_result(inst: Inst) -> bool {
    inst.reg(0).is_some_and(|result| inst.uses().any(|read| read.reads() && read.reg == result.reg))
}

/// Returns whether the interval can go.
fn retire(allocation: &mut Allocation, liveness: &mut Liveness, reg: VirtReg) -> bool {
    let was_assigned = allocation.unassign(reg, &liveness.intervals[reg]).is_some();
    liveness.intervals[reg].main = LiveRange::default();
    was_assigned
}

struct Cleanup<'a> {
    ledger: Ledger<'a>,
    spilling: &'a [VirtReg],
    /// The result of the instruction at hand, if that is where an original register got its value.
    original_def: Option<VirtReg>,
}

impl Observer for Cleanup<'_> {
    fn will_consider(&mut self, function: &Function, liveness: &Liveness, inst: InstId) {
        let (view, slot) = (function.inst(inst), liveness.slots.of(inst).reg());
        let result = view.reg(0).filter(|result| result.is_def() && view.opcode().def_count() == 1);
        self.original_def = result.and_then(|result| result.reg.virt()).filter(|&reg| {
            let original = &liveness.intervals[self.ledger.allocation.assignment.original(reg)].main;
            original.value_at(slot).is_some_and(|value| original.def(value).is_same_inst(slot))
        });
    }

    /// Other pieces of the original may yet want to recompute the value, so its instruction stays as a template.
    fn keeps(&mut self, function: &mut Function, liveness: &mut Liveness, inst: InstId) -> bool {
        let is_repeatable =
            |_: &VirtReg| function.inst(inst).is_rematerializable() && !reads_own_result(function.inst(inst));
        let Some(reg) = self.original_def.filter(is_repeatable) else { return false };
        let (stand_in, assignment) = (function.new_virt_reg_like(reg), &mut self.ledger.allocation.assignment);
        assignment.set_original(stand_in, assignment.original(reg));
        let main = LiveRange::of_dead_defs([liveness.slots.of(inst).reg()]);
        liveness.intervals.put(stand_in, LiveInterval { main, ..LiveInterval::default() });
        function.substitute(inst, reg.into(), stand_in.into(), Default::default());
        self.ledger.templates.insert(stand_in, inst);
        true
    }

    fn will_shrink(&mut self, function: &Function, liveness: &Liveness, reg: VirtReg) {
        if self.ledger.allocation.unassign(reg, &liveness.intervals[reg]).is_some() {
            self.ledger.requeue(function, liveness, reg);
        }
    }

    fn releases(&mut self, _function: &Function, liveness: &mut Liveness, reg: VirtReg) -> bool {
        retire(self.ledger.allocation, liveness, reg)
    }

    fn allows_split(&mut self, reg: VirtReg) -> bool {
        !self.spilling.contains(&reg)
    }

    fn did_split(&mut self, _function: &mut Function, _liveness: &mut Liveness, new: VirtReg, old: VirtReg) {
        // An original must cover all of its pieces, so one that shrank cannot be the original of a part that it lost.
        if let Some(original) = self.ledger.allocation.assignment.split_from(old) {
            self.ledger.allocation.assignment.set_original(new, original);
        }
        self.ledger.progress.note_component(new, old);
    }
}
