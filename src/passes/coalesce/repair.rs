//! Mends registers whose intervals no longer fit the code.
//!
//! Erasing a copy of an undefined lane leaves a gap in that lane's range, although in the code an older value may now
//! seem to flow through. Later joins may use the gap, as llc's do. Registers with gaps are checked against the code
//! after each change and when the pass ends, and rebuilt if they disagree with it.

use super::Coalescer;
use super::consistency::{has_every_written_lane, is_consistent};
use super::undefined::reached_by_defs;
use crate::analysis::SubRange;
use crate::mir::{BlockId, Mention, NewInst, RegFlags, VirtReg};
use crate::target::Opcode;

impl Coalescer<'_> {
    /// Takes a register's interval from the code, and changes no flag.
    pub(super) fn refresh(&mut self, reg: VirtReg) {
        self.notes.joined.remove(&reg);
        let (extender, flow, intervals) = self.liveness.extending(self.function);
        intervals[reg] = extender.compute_interval(flow, reg).0;
    }

    pub(super) fn note_gaps(&mut self, reg: VirtReg) {
        self.notes.with_gaps.insert(reg);
        self.notes.founded.remove(&reg);
    }

    /// Notes that a register may have gaps, and rebuilds it if its interval and its operands disagree.
    pub(super) fn settle(&mut self, reg: VirtReg) {
        self.note_gaps(reg);
        self.liveness.intervals[reg].remove_empty_subranges();
        if !is_consistent(self.function, &self.liveness, reg) {
            self.rebuild(reg);
        }
    }

    /// An erased `IMPLICIT_DEF` of one part takes its value out of the main range, although other lanes live on through
    /// it. The subranges know better, so no def may end what they carry. Returns whether the main range was wrong.
    pub(super) fn rescue_live_lanes(&mut self, reg: VirtReg) -> bool {
        let (interval, slots) = (&self.liveness.intervals[reg], &self.liveness.slots);
        let ends_live_lane = |def: &Mention| {
            let (slot, written) = (slots.of(def.inst), def.operand.sub.lanes());
            let mut others = interval.subranges.iter().filter(|subrange| !subrange.lanes.overlaps(written));
            others.any(|subrange| subrange.range.segment_at(slot).is_some_and(|segment| segment.end > slot.dead()))
        };
        let defs: Vec<_> =
            self.function.defs(reg).filter(|def| def.operand.is_undef() && ends_live_lane(def)).collect();
        defs.iter().for_each(|def| self.function.set_flags(def.inst, def.index, RegFlags::UNDEF, false));
        !defs.is_empty() || !interval.subranges.iter().all(|subrange| interval.main.covers(&subrange.range))
    }

    /// Gives a register the flags that the rule calls for, a def on every path to a read, and one name for each value.
    pub(super) fn rebuild(&mut self, reg: VirtReg) {
        self.note_gaps(reg);
        self.journal.count("intervals rebuilt");
        for def in self.function.defs(reg).collect::<Vec<_>>() {
            self.function.set_flags(def.inst, def.index, RegFlags::DEAD, false);
        }
        self.refresh(reg);
        if self.flag_undefined_reads(reg, |_| true) | self.flag_first_defs(reg) {
            self.refresh(reg);
        }
        for block in self.blocks_lacking_def(reg) {
            let placeholder = NewInst::new(Opcode::IMPLICIT_DEF).def(reg);
            let placeholder = self.function.insert(self.function.before_terminators(block), placeholder);
            self.liveness.slots.insert(self.function, placeholder);
        }
        self.liveness.recompute(self.function, reg);
        self.split(reg);
    }

    /// A def of a part that no earlier def reaches has nothing to keep.
    fn flag_first_defs(&mut self, reg: VirtReg) -> bool {
        let (live, slots) = (&self.liveness.intervals[reg].main, &self.liveness.slots);
        let is_first = |def: &Mention| def.operand.reads() && !live.is_live_at(slots.of(def.inst));
        let defs: Vec<_> = self.function.defs(reg).filter(is_first).collect();
        defs.iter().for_each(|def| self.function.set_flags(def.inst, def.index, RegFlags::UNDEF, true));
        !defs.is_empty()
    }

    /// The blocks that lead, with no value, to one that the register is live into.
    fn blocks_lacking_def(&self, reg: VirtReg) -> Vec<BlockId> {
        let (live, slots) = (&self.liveness.intervals[reg].main, &self.liveness.slots);
        let phis = live.values().filter(|(_, def)| def.is_base());
        let predecessors = phis.flat_map(|(_, def)| self.function.block(slots.block_at(def)).predecessors());
        let lacks_value = |&block: &BlockId| {
            live.value_before(slots.end(block)).is_none() && self.liveness.dominators.is_reachable(block)
        };
        let mut blocks: Vec<_> = predecessors.copied().filter(lacks_value).collect();
        blocks.sort_unstable();
        blocks.dedup();
        blocks
    }

    /// Leaves every register valid by the code alone. That also covers faults of the input: a read of a lane that
    /// nothing wrote, and one register for unrelated values.
    ///
    /// Returns whether the intervals are fit for later passes. They are not if an erased copy leaves a def unread,
    /// since llc does not flag that def until it next computes liveness.
    pub(super) fn settle_all(&mut self) -> bool {
        let mut is_current = true;
        let mut index = 0;
        // Splitting adds registers, which get their turn too.
        while index < self.function.virt_reg_count() {
            let reg = VirtReg::new(index);
            index += 1;
            if !self.function.is_mentioned(reg) {
                self.liveness.intervals.remove(reg);
                continue;
            }
            self.split(reg);
            if self.notes.with_gaps.contains(&reg) || self.has_sourceless_lanes(reg) {
                is_current &= self.check_against_code(reg);
            } else if self.liveness.intervals[reg].has_subranges() && self.flag_undefined_reads(reg, |_| true) {
                self.rebuild(reg);
            }
        }
        is_current
    }

    /// Whether some lanes only flow around a loop, now that the copies in it are gone.
    fn has_sourceless_lanes(&self, reg: VirtReg) -> bool {
        self.liveness.intervals[reg].subranges.iter().any(|SubRange { range, .. }| {
            let mut phis = range.values().filter(|(_, def)| def.is_base()).peekable();
            phis.peek().is_some() && {
                let is_reached = reached_by_defs(self.function, &self.liveness.slots, range, |_| true);
                phis.any(|(phi, _)| !is_reached[phi.index()])
            }
        })
    }

    /// Makes a register valid for whoever computes its liveness afresh. Where that takes no change, later passes get
    /// the interval with its gaps, as llc's do. Returns whether the interval is in one piece.
    fn check_against_code(&mut self, reg: VirtReg) -> bool {
        let is_sound = !self.has_sourceless_lanes(reg)
            && is_consistent(self.function, &self.liveness, reg)
            && has_every_written_lane(self.function, &self.liveness.intervals[reg], reg);
        let (maintained, revision) = (self.liveness.intervals.take(reg), self.function.revision());
        self.refresh(reg);
        self.settle(reg);
        // A fresh computation splits a register by itself only if it finds an unread value.
        if !self.liveness.intervals[reg].main.segments.iter().any(|segment| segment.end.is_dead()) {
            self.split(reg);
        }
        let fresh = &self.liveness.intervals[reg].main;
        if is_sound
            && self.function.revision() == revision
            && (maintained.has_subranges() || maintained.main.covers(fresh))
        {
            self.liveness.intervals.put(reg, maintained);
        }
        self.liveness.intervals[reg].main.components(self.function, &self.liveness.slots).count <= 1
    }
}
