//! Rewrites the operands of joined registers, with the undef flags that the joined lanes call for.

use super::Coalescer;
use super::merge::Aftermath;
use super::pair::VirtualPair;
use crate::analysis::{LiveRange, Slot, phi_read_slot};
use crate::mir::{InstId, Mention, RegFlags, VirtReg};
use crate::target::{LaneMask, SubIndex};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

impl Coalescer<'_> {
    pub(super) fn rename_joined(&mut self, pair: VirtualPair, mut aftermath: Aftermath) {
        let was_postponed = self.to_shrink.contains(&pair.absorbed.reg);
        if pair.class.has_vector_registers() {
            self.to_widen.push((self.names.of(pair.kept.reg), pair.class));
        }
        let pair = self.with_fewer_operands_absorbed(pair);
        let (kept, absorbed) = (pair.kept.reg, pair.absorbed.reg);
        self.function.set_class(kept, pair.class);
        self.notes.joined.insert(kept);
        if self.notes.with_gaps.remove(&absorbed) {
            self.notes.with_gaps.insert(kept);
        }
        if self.notes.loose.remove(&absorbed) || aftermath.is_loose {
            self.notes.loose.insert(kept);
        }
        if pair.kept.place.is_some() {
            self.rename(kept, kept, pair.kept.place, &mut aftermath);
        }
        if aftermath.has_gaps || aftermath.has_replaced || pair.kept.place.is_some() {
            self.notes.founded.remove(&kept);
        }
        self.flag_kept_operands(kept, &mut aftermath);
        if self.function.defs(absorbed).any(|def| def.operand.sub.is_some() || pair.absorbed.place.is_some()) {
            self.notes.founded.remove(&kept);
        }
        self.rename(absorbed, kept, pair.absorbed.place, &mut aftermath);

        if aftermath.has_gaps && self.rescue_live_lanes(kept) {
            return self.rebuild(kept);
        }
        let shrinks_lanes = self.liveness.intervals[kept].subranges_in(aftermath.lanes_to_shrink).next().is_some();
        if shrinks_lanes || aftermath.main_to_shrink || was_postponed {
            let is_tight = !(aftermath.has_gaps || was_postponed || self.notes.with_gaps.contains(&kept));
            self.shrink_lanes(kept, if is_tight { aftermath.lanes_to_shrink } else { LaneMask::ALL });
        }
        if aftermath.has_gaps {
            self.settle(kept);
        }
    }

    /// The lanes that the kept register's own operands read may have turned out undefined.
    fn flag_kept_operands(&mut self, reg: VirtReg, aftermath: &mut Aftermath) {
        let interval = &self.liveness.intervals[reg];
        if !interval.has_subranges() || !self.notes.founded.insert(reg) {
            return;
        }
        let reading = self.function.mentions(reg).filter(|mention| mention.operand.reads());
        let unfounded = reading.filter_map(|mention| {
            let lanes = mention.operand.sub.lanes();
            let slot = self.liveness.slots.find(mention.inst)?.early();
            let slot = phi_read_slot(self.function, &self.liveness.slots, mention).unwrap_or(slot);
            (!interval.has_live_lane(if mention.operand.is_def() { !lanes } else { lanes }, slot))
                .then_some((mention, slot))
        });
        for (mention, slot) in unfounded.collect::<SmallVec<[_; 4]>>() {
            self.flag_undefined(reg, mention, slot, aftermath);
        }
    }

    fn flag_undefined(&mut self, reg: VirtReg, mention: Mention, slot: Slot, aftermath: &mut Aftermath) {
        self.function.set_flags(mention.inst, mention.index, RegFlags::UNDEF, true);
        aftermath.main_to_shrink |= self.liveness.intervals[reg].main.query(slot).value_out().is_none();
        aftermath.has_gaps |= mention.operand.is_use();
    }

    /// Makes every operand of `old` name the part `place` of `new`, whose interval already includes it.
    pub(super) fn rename(&mut self, old: VirtReg, new: VirtReg, place: SubIndex, aftermath: &mut Aftermath) {
        let mut insts: SmallVec<[InstId; 8]> = self.function.all_mentions(old).map(|mention| mention.inst).collect();
        if old == new {
            let mut seen = FxHashSet::default();
            insts.retain(|inst| seen.insert(*inst));
        }
        for inst in insts {
            let view = self.function.inst(inst);
            let slot = self.liveness.slots.find(inst);
            let is_live_before = |slot| self.liveness.intervals[new].main.is_live_at(slot);
            let keeps_lanes = place.is_some() && (view.reads_virtual(old) || slot.is_some_and(is_live_before));
            for index in 0..view.operands().len() {
                let Some(operand) = self.function.inst(inst).reg(index).filter(|operand| operand.reg == old) else {
                    continue;
                };
                let read = place.compose(operand.sub);
                if operand.is_def() && place.is_some() {
                    self.function.set_flags(inst, index, RegFlags::UNDEF, !keeps_lanes);
                } else if operand.is_use() && !operand.is_undef() && read.is_some() {
                    self.flag_if_undefined(new, place, read.lanes(), Mention { inst, index, operand }, aftermath);
                }
                self.function.substitute_virtual(inst, index, new, place);
            }
        }
    }

    fn flag_if_undefined(
        &mut self,
        reg: VirtReg,
        place: SubIndex,
        read: LaneMask,
        mention: Mention,
        aftermath: &mut Aftermath,
    ) {
        let (class, slots) = (self.function.class(reg), &self.liveness.slots);
        if !class.has_disjoint_parts() {
            return;
        }
        let interval = &mut self.liveness.intervals[reg];
        if !interval.has_subranges() {
            let whole: LiveRange = interval.main.clone();
            interval.add_subrange(place.lanes() & class.lanes(), whole);
            aftermath.has_gaps = true;
        }
        let slot = slots.find(mention.inst).unwrap_or_else(|| slots.before(self.function.inst(mention.inst))).early();
        let slot = phi_read_slot(self.function, slots, mention).unwrap_or(slot);
        if !interval.has_live_lane(read, slot) {
            self.flag_undefined(reg, mention, slot, aftermath);
        }
    }
}
