//! Lanes that hold no value.
//!
//! The rule: a lane is defined at a point if a real def reaches it on some path, where an `undef` def of other lanes
//! ends it. A read is `undef` only if none of its lanes is defined.

use super::Coalescer;
use super::pair::moved_parts;
use crate::analysis::{LiveRange, Slot, Slots, SubRange, ValueId, access_slot};
use crate::mir::{Function, Inst, InstId, Mention, RegFlags, RegOperand, VirtReg};
use crate::target::Opcode;

impl Coalescer<'_> {
    /// Deletes a copy whose source has no defined lane, or turns it into an `IMPLICIT_DEF` where a def is needed.
    pub(super) fn remove_if_undefined(&mut self, copy: InstId) -> bool {
        let Some(((to, to_sub), (from, from_sub))) = moved_parts(self.function.inst(copy)) else { return false };
        let Some((to, from)) = to.virt().zip(from.virt()) else { return false };
        let (slot, source) = (self.liveness.slots.of(copy), &self.liveness.intervals[from]);
        if if from_sub.is_some() { source.has_live_lane(from_sub.lanes(), slot) } else { source.main.is_live_at(slot) }
        {
            return false;
        }
        self.journal.count("copies of undefined values removed");
        self.explain(copy, |function| format!("copy removed: it reads no defined lane of {}", function.spelling(from)));
        let target = &mut self.liveness.intervals[to];
        let (earlier, written) = (target.main.value_at(slot), target.main.segment_at(slot.reg()));
        let next = written.and_then(|written| target.main.value_at(written.end));
        if next.map_or(earlier.is_none(), |next| target.main.is_phi(next)) {
            for index in (1..self.function.inst(copy).operands().len()).rev() {
                if self.function.inst(copy).reg(index).is_none_or(RegOperand::is_use) {
                    self.function.remove_operand(copy, index);
                }
            }
            self.function.set_opcode(copy, Opcode::IMPLICIT_DEF);
        } else {
            match earlier.zip(written) {
                Some((earlier, written)) => {
                    target.main.merge_values(written.value, earlier);
                    for subrange in
                        target.subranges.iter_mut().filter(|subrange| subrange.lanes.overlaps(to_sub.lanes()))
                    {
                        subrange
                            .range
                            .value_at(slot.reg())
                            .into_iter()
                            .for_each(|value| subrange.range.remove_value(value));
                    }
                }
                None => target.remove_def(slot.reg()),
            }
            self.erase(copy);
            self.drop_undefined_reads(to);
            self.settle(to);
        }
        self.settle(from);
        true
    }

    /// Deletes a copy of a register's lanes onto themselves.
    pub(super) fn remove_identity(&mut self, copy: InstId, reg: VirtReg) {
        self.journal.count("identity copies deleted");
        self.explain(copy, |_| "copy deleted: it moves nothing".to_owned());
        let (function, slots) = (&*self.function, &self.liveness.slots);
        let (slot, interval) = (slots.of(copy), &mut self.liveness.intervals[reg]);
        let exits = function.block(slots.block_at(slot)).predecessors().iter().map(|&block| slots.end(block));
        let mut has_suspects = false;
        for SubRange { range, .. } in &mut interval.subranges {
            let Some(value) = merge_across(range, slot) else { continue };
            // If nothing else enters the block, the copy may have been all that defined these lanes.
            if exits.clone().all(|exit| range.value_before(exit).is_none_or(|entering| entering == value)) {
                has_suspects = true;
                if range.def(value).is_same_inst(slot)
                    || !reached_by_defs(function, slots, range, |def| !def.is_implicit_def())[value.index()]
                {
                    range.remove_value(value);
                }
            }
        }
        let passes_value_on = !interval.has_subranges() && interval.main.is_live_at(slot);
        merge_across(&mut interval.main, slot);
        if has_suspects {
            self.drop_undefined_reads(reg);
        }
        self.erase(copy);
        if passes_value_on { self.note_gaps(reg) } else { self.settle(reg) }
    }

    fn drop_undefined_reads(&mut self, reg: VirtReg) {
        self.flag_undefined_reads(reg, |read| !read.is_identity_copy());
        self.liveness.shrink(self.function, reg, &mut Vec::new());
    }

    /// Applies the rule to the chosen instructions, by the interval as it is. Returns whether a flag was added.
    pub(super) fn flag_undefined_reads(&mut self, reg: VirtReg, chosen: impl Fn(Inst) -> bool) -> bool {
        let (interval, slots) = (&self.liveness.intervals[reg], &self.liveness.slots);
        let is_undefined = |read: &Mention| {
            read.operand.reads() && slots.find(read.inst).is_some() && {
                let before = slots.previous_moment(access_slot(self.function, slots, *read));
                !interval.has_live_lane(read.operand.sub.lanes(), before) && chosen(self.function.inst(read.inst))
            }
        };
        let reads: Vec<_> = self.function.uses(reg).filter(is_undefined).collect();
        reads.iter().for_each(|read| self.function.set_flags(read.inst, read.index, RegFlags::UNDEF, true));
        !reads.is_empty()
    }
}

/// Makes the value that the instruction at `slot` writes one with the value that it reads, and returns it.
fn merge_across(range: &mut LiveRange, slot: Slot) -> Option<ValueId> {
    let query = range.query(slot);
    let written = query.value_defined()?;
    Some(query.value_in.map_or(written, |read| range.merge_values(written, read)))
}

/// For each value, whether an instruction that `counts` writes it or a value that flows into it.
pub(super) fn reached_by_defs(
    function: &Function,
    slots: &Slots,
    range: &LiveRange,
    counts: impl Fn(Inst) -> bool,
) -> Vec<bool> {
    let (mut flows, mut pending) = (Vec::new(), Vec::new());
    for (value, def) in range.values() {
        match slots.inst_at(def) {
            Some(inst) => pending.extend(counts(function.inst(inst)).then_some(value)),
            None => {
                let predecessors = function.block(slots.block_at(def)).predecessors().iter();
                flows.extend(predecessors.filter_map(|&block| Some((range.value_before(slots.end(block))?, value))));
            }
        }
    }
    flows.sort_unstable();
    let mut is_reached = vec![false; range.defs.len()];
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut is_reached[value.index()], true) {
            let onward =
                flows[flows.partition_point(|flow| flow.0 < value)..].iter().take_while(|flow| flow.0 == value);
            pending.extend(onward.map(|flow| flow.1));
        }
    }
    is_reached
}
