//! Copies that undo an earlier copy, between registers that cannot be joined.
//!
//! llc also commutes a two-address def to be rid of a copy. No GCN opcode ties an operand that it can commute.

use super::Coalescer;
use super::pair::VirtualPair;
use crate::analysis::Slot;
use crate::mir::{BlockId, InstId, NewInst, RegFlags, RegOperand, VirtReg};

impl Coalescer<'_> {
    fn whole_copy(&self, inst: InstId) -> Option<(VirtReg, VirtReg)> {
        let inst = self.function.inst(inst);
        let (to, from) = inst.copy_operands().filter(|_| inst.is_full_copy() && !inst.is_bundled())?;
        to.reg.virt().zip(from.reg.virt())
    }

    /// Deletes `to = COPY from` if `from` is a copy of `to`, which nothing has written since its last use in the block.
    pub(super) fn remove_copy_back(&mut self, copy: InstId, pair: VirtualPair) -> bool {
        let Some((to, from)) = self.whole_copy(copy) else { return false };
        let (slots, slot) = (&self.liveness.slots, self.liveness.slots.of(copy).reg());
        let (target, source) = (&self.liveness.intervals[to].main, &self.liveness.intervals[from]);
        let Some(saved_at) = source.main.value_at(slot.early()).map(|value| source.main.def(value)) else {
            return false;
        };
        let saves_target = |save| self.whole_copy(save).is_some() && pair.makes_identity(self.function.inst(save));
        let Some(&[earlier, later]) =
            target.find(slot).checked_sub(1).and_then(|earlier| target.segments[earlier..].first_chunk())
        else {
            return false;
        };
        let last_reader = slots.inst_at(slots.previous_moment(earlier.end));
        let is_undone = slots.inst_at(saved_at).is_some_and(saves_target)
            && later.start == slot
            && target.segment_before(saved_at) == Some(earlier)
            && last_reader.is_some_and(|reader| self.function.inst(reader).block() == self.function.inst(copy).block());
        if !is_undone {
            return false;
        }
        let mut ranges = std::iter::once(&source.main).chain(source.subranges.iter().map(|subrange| &subrange.range));
        let was_last_use =
            ranges.any(|range| range.segment_at(slot.early()).is_some_and(|segment| segment.end == slot));
        self.journal.count("copies that restore a value deleted");
        self.explain(copy, |function| format!("copy deleted: {} still holds the value", function.spelling(to)));
        self.erase(copy);
        self.notes.loose.insert(from);
        if was_last_use {
            self.shrink(from);
        }
        self.refresh(to);
        self.settle(to);
        true
    }

    /// For `to = COPY from` at a join of two paths, one of which ends with `from = COPY to`: moves the copy to the end
    /// of the other path, or deletes it if both do.
    pub(super) fn sink_into_predecessor(&mut self, copy: InstId) -> bool {
        let Some((to, from)) = self.whole_copy(copy) else { return false };
        let (function, slots) = (&*self.function, &self.liveness.slots);
        let (home, slot) = (function.inst(copy).block(), slots.of(copy).early());
        let (block, target, source) =
            (function.block(home), &self.liveness.intervals[to].main, &self.liveness.intervals[from].main);
        let meets_here = source.value_at(slot).is_some_and(|value| source.def(value) == slots.start(home));
        let &[first, second] = block.predecessors() else { return false };
        if block.is_landing_pad
            || block.is_asm_branch_target
            || !meets_here
            || target.overlaps_span(slots.start(home), slot)
        {
            return false;
        }
        let other_path = match [first, second].map(|predecessor| self.ends_with_reverse_copy(predecessor, to, from)) {
            [true, true] => None,
            [true, false] => Some(second),
            [false, true] => Some(first),
            [false, false] => return false,
        };
        if other_path.is_some_and(|path| !self.can_end_with_copy(path, to, from)) {
            return false;
        }
        self.journal.count("copies moved off a path");
        self.explain(copy, |_| "copy removed from the path on which its result already holds the value".to_owned());
        self.move_copy(copy, other_path, to, from, slot);
        true
    }

    fn ends_with_reverse_copy(&self, block: BlockId, to: VirtReg, from: VirtReg) -> bool {
        let (slots, intervals) = (&self.liveness.slots, &self.liveness.intervals);
        let (source, end) = (&intervals[from].main, slots.end(block));
        source.value_before(end).map(|value| source.def(value)).is_some_and(|def| {
            slots.block_at(def) == block
                && slots.inst_at(def).and_then(|inst| self.whole_copy(inst)) == Some((from, to))
                && !intervals[to].main.values().any(|(_, other)| def < other && other < end)
        })
    }

    fn can_end_with_copy(&self, block: BlockId, to: VirtReg, from: VirtReg) -> bool {
        let (function, slots) = (&*self.function, &self.liveness.slots);
        let is_in_the_way = |terminator: crate::mir::Inst| {
            let start = slots.of(terminator.id).early();
            self.liveness.intervals[to].main.overlaps_span(start, slots.end(block))
                || std::iter::once(terminator).chain(terminator.later()).any(|inst| inst.modifies(from))
        };
        function.block(block).successors().len() <= 1 && !function.first_terminator(block).is_some_and(is_in_the_way)
    }

    fn move_copy(&mut self, copy: InstId, block: Option<BlockId>, to: VirtReg, from: VirtReg, slot: Slot) {
        let view = self.function.inst(copy);
        let (origin, is_undefined) = (view.origin(), view.uses().any(RegOperand::is_undef));
        if let Some(block) = block {
            let new = NewInst::copy(RegOperand::def(to), RegOperand::read(from)).origin(origin);
            let new = self.function.insert(self.function.before_terminators(block), new);
            self.liveness.slots.insert(self.function, new);
        }
        if is_undefined {
            let (live, slots) = (&self.liveness.intervals[to].main, &self.liveness.slots);
            let reads =
                self.function.uses(to).filter(|read| live.value_at(slots.of(read.inst)) == live.value_at(slot.reg()));
            for read in reads.collect::<Vec<_>>() {
                self.function.set_flags(read.inst, read.index, RegFlags::UNDEF, true);
            }
        }
        self.erase(copy);
        self.refresh(to);
        self.shrink(to);
        self.shrink(from);
        self.settle(to);
    }
}
