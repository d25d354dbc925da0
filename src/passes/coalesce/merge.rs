//! Carries out a plan: makes the live intervals of two virtual registers one, and erases the copies between them.

use super::Coalescer;
use super::conflicts::{ABSORBED, Cause, Conflict, Fate, KEPT, Plan, Planner};
use super::pair::{Member, VirtualPair};
use crate::analysis::{LiveInterval, LiveRange, Segment, Slot, SubRange, ValueId};
use crate::mir::{InstId, RegFlags, VirtReg};
use crate::target::LaneMask;
use smallvec::SmallVec;

/// What is left to do on the joined register once its operands are renamed.
#[derive(Default)]
pub struct Aftermath {
    pub lanes_to_shrink: LaneMask,
    pub main_to_shrink: bool,
    /// Whether undefined lanes were involved.
    pub has_gaps: bool,
    /// Whether a def took over from a value of the other register.
    pub has_replaced: bool,
    /// Whether an erased copy may have stood on a cycle, around which the lanes that it read are still live.
    pub is_loose: bool,
}

impl Coalescer<'_> {
    pub(super) fn join(&mut self, copy: InstId, pair: VirtualPair) -> Result<(), Conflict> {
        let (kept, absorbed) = (pair.kept.reg, pair.absorbed.reg);
        if let Some(reg) = [kept, absorbed].into_iter().find(|&reg| self.is_too_costly(reg)) {
            return Err(Conflict { cause: Cause::TooLarge, is_in_kept: reg == kept, at: None });
        }
        let mains = [kept, absorbed].map(|reg| &self.liveness.intervals[reg].main);
        let plan = (!self.is_alias(copy, pair)).then(|| self.planner(pair, mains, None).plan()).transpose()?;
        self.journal.count("copies joined");
        self.explain(copy, |function| {
            let place =
                Some(pair.absorbed.place).filter(|place| place.is_some()).map(|place| format!(".{}", place.name()));
            format!(
                "joined {} into {}{}",
                function.spelling(absorbed),
                function.spelling(kept),
                place.unwrap_or_default()
            )
        });
        let aftermath = match plan {
            Some(plan) => self.carry_out(pair, plan),
            None => {
                self.absorb_alias(copy, pair);
                Aftermath::default()
            }
        };
        self.rename_joined(pair, aftermath);
        Ok(())
    }

    fn carry_out(&mut self, pair: VirtualPair, mut plan: Plan) -> Aftermath {
        let (kept, absorbed) = (pair.kept.reg, pair.absorbed.reg);
        let has_replaced = plan.verdicts.iter().flatten().any(|verdict| verdict.fate == Fate::Replaces);
        let mut aftermath = Aftermath { has_replaced, ..Aftermath::default() };
        let subranges = self.merge_lanes(pair, &mut aftermath);
        let mut joined = LiveInterval { subranges, ..LiveInterval::default() };
        let mut mains = [kept, absorbed].map(|reg| std::mem::take(&mut self.liveness.intervals[reg].main));
        if joined.has_subranges() {
            self.drop_lanes_of_erased(&mut plan, &mains, &mut joined, &mut aftermath);
        }
        let defs = mains.each_ref().map(|range| range.defs.clone());
        self.keep_other_lanes(pair, &plan, &defs);
        let ends = self.cut_replaced(&mut plan, &mut mains);
        self.erase_insts(pair, &plan, &defs, &mut aftermath);
        drop_placeholders(&plan, &mut mains, &joined.subranges);
        let regs = [kept, absorbed].map(|reg| (reg, self.names.of(reg)));
        self.debug_values.forget_overwritten(self.function, regs, &mains, &plan);
        joined.main = unite(&plan, mains);
        self.liveness.extend(self.function, &mut joined.main, &ends, &[]);
        self.liveness.intervals[kept] = joined;
        self.liveness.intervals.remove(absorbed);
        aftermath
    }

    fn is_too_costly(&mut self, reg: VirtReg) -> bool {
        self.liveness.intervals[reg].main.defs.len() >= self.limits.large_value_count && {
            let attempts = self.attempts_on_large.entry(self.names.of(reg)).or_default();
            *attempts += 1;
            *attempts > self.limits.attempts_when_large
        }
    }

    fn planner<'a>(&'a self, pair: VirtualPair, ranges: [&'a LiveRange; 2], lanes: Option<LaneMask>) -> Planner<'a> {
        Planner { function: self.function, liveness: &self.liveness, pair, ranges, lanes }
    }

    /// The subranges of the joined register. The two intervals stay readable, for following copies.
    fn merge_lanes(&mut self, pair: VirtualPair, aftermath: &mut Aftermath) -> Vec<SubRange> {
        let intervals = &mut self.liveness.intervals;
        let enters_a_part =
            pair.class.has_disjoint_parts() && pair.kept.place.is_none() && pair.absorbed.place.is_some();
        if !intervals[pair.kept.reg].has_subranges() && !intervals[pair.absorbed.reg].has_subranges() && !enters_a_part
        {
            return Vec::new();
        }
        let mut placed = |Member { reg, place }: Member| {
            let interval = &mut intervals[reg];
            if !interval.has_subranges() {
                return vec![SubRange { lanes: place.lanes() & pair.class.lanes(), range: interval.main.clone() }];
            }
            // Only copies of whole registers are followed, so a partial pair has no more use for its own.
            let mut subranges =
                if pair.is_partial { std::mem::take(&mut interval.subranges) } else { interval.subranges.clone() };
            subranges.iter_mut().for_each(|subrange| subrange.lanes = place.lanes_in_whole(subrange.lanes));
            subranges
        };
        let mut joined = LiveInterval { subranges: placed(pair.kept), ..LiveInterval::default() };
        for incoming in placed(pair.absorbed) {
            let owner = (pair.kept.reg, pair.kept.place);
            for position in joined.refine(incoming.lanes, owner, (self.function, &self.liveness.slots)) {
                let SubRange { lanes, range } = &mut joined.subranges[position];
                *range = self.merge_subrange(pair, *lanes, [std::mem::take(range), incoming.range.clone()], aftermath);
            }
        }
        joined.subranges
    }

    fn merge_subrange(
        &mut self,
        pair: VirtualPair,
        lanes: LaneMask,
        mut ranges: [LiveRange; 2],
        aftermath: &mut Aftermath,
    ) -> LiveRange {
        if ranges[KEPT].is_empty() {
            return std::mem::take(&mut ranges[ABSORBED]);
        }
        let Ok(mut plan) = self.planner(pair, ranges.each_ref(), Some(lanes)).plan() else {
            return self.superimpose(ranges, aftermath);
        };
        let ends = self.cut_replaced(&mut plan, &mut ranges);
        aftermath.has_gaps |= !ends.is_empty();
        drop_placeholders(&plan, &mut ranges, &[]);
        let mut joined = unite(&plan, ranges);
        self.liveness.extend(self.function, &mut joined, &ends, &[]);
        joined
    }

    /// For lanes whose values cannot be matched although the registers can: live wherever either is. That is enough to
    /// set flags by, and the interval is then rebuilt from the code.
    fn superimpose(&mut self, [mut joined, other]: [LiveRange; 2], aftermath: &mut Aftermath) -> LiveRange {
        let offset = joined.defs.len();
        joined.defs.extend(other.defs);
        for segment in other.segments {
            let value = ValueId::new(segment.value.index() + offset);
            let later =
                joined.segments[joined.find(segment.start)..].iter().take_while(|other| other.start < segment.end);
            let end = later.map(|other| other.end).fold(segment.end, Slot::max);
            joined.add_segments([Segment { value, end, ..segment }]);
        }
        aftermath.has_gaps = true;
        joined
    }

    /// Ends each replaced value where its successor starts. Returns the points that the joined range must reach again.
    fn cut_replaced(&self, plan: &mut Plan, ranges: &mut [LiveRange; 2]) -> Vec<Slot> {
        let mut ends = Vec::new();
        if !plan.verdicts.iter().flatten().any(|verdict| verdict.is_cut) {
            return ends;
        }
        for side in [KEPT, ABSORBED] {
            for index in 0..plan.verdicts[side].len() {
                let (verdict, Some(def)) = (plan.verdicts[side][index], ranges[side].defs[index]) else { continue };
                match (verdict.fate, verdict.rival) {
                    (Fate::Replaces, Some(rival)) => {
                        ranges[1 - side].prune(self.function, &self.liveness.slots, def, &mut ends);
                        if !def.is_base() && !plan.verdicts[1 - side][rival.index()].is_dropped_placeholder() {
                            ends.push(def);
                        }
                    }
                    (Fate::Erased | Fate::Merged, _) if plan.stands_for_cut_value(side, ValueId::new(index)) => {
                        ranges[side].prune(self.function, &self.liveness.slots, def, &mut ends);
                    }
                    _ => {}
                }
            }
        }
        ends
    }

    /// A def that takes over from a live value is not dead, and must not end that value's other lanes.
    fn keep_other_lanes(&mut self, pair: VirtualPair, plan: &Plan, defs: &[SmallVec<[Option<Slot>; 4]>; 2]) {
        for (side, reg) in [(KEPT, pair.kept.reg), (ABSORBED, pair.absorbed.reg)] {
            for (verdict, def) in
                plan.verdicts[side].iter().zip(&defs[side]).filter(|(verdict, _)| verdict.fate == Fate::Replaces)
            {
                let Some((inst, rival)) = def.and_then(|def| self.liveness.slots.inst_at(def)).zip(verdict.rival)
                else {
                    continue;
                };
                let is_first = plan.verdicts[1 - side][rival.index()].is_dropped_placeholder();
                let flags = if is_first { RegFlags::DEAD } else { RegFlags::DEAD | RegFlags::UNDEF };
                self.function.set_flags_where(inst, flags, false, |operand| operand.is_def() && operand.reg == reg);
            }
        }
    }

    /// Takes from the subranges what erased instructions wrote without reading it, and notes what they alone read.
    fn drop_lanes_of_erased(
        &mut self,
        plan: &mut Plan,
        mains: &[LiveRange; 2],
        joined: &mut LiveInterval,
        aftermath: &mut Aftermath,
    ) {
        for (value, def) in mains[KEPT].values().filter(|(_, def)| !def.is_base()) {
            let verdict = &mut plan.verdicts[KEPT][value.index()];
            let starts_here = |SubRange { range, .. }: &SubRange| {
                range.value_at(def).is_some_and(|value| range.defs[value.index()] == Some(def))
            };
            if verdict.fate == Fate::Stays && !joined.subranges.iter().any(starts_here) {
                (verdict.is_cut, aftermath.main_to_shrink, aftermath.has_gaps) = (true, true, true);
            }
        }
        for side in [KEPT, ABSORBED] {
            for (value, def) in mains[side].values() {
                let verdict = plan.verdicts[side][value.index()];
                if verdict.loses_its_inst() {
                    let twin_def =
                        verdict.rival.filter(|_| verdict.is_duplicate).map(|rival| mains[1 - side].def(rival));
                    for subrange in &mut joined.subranges {
                        self.drop_erased_def(subrange, def, verdict.fate, twin_def, aftermath);
                    }
                }
            }
        }
        joined.remove_empty_subranges();
    }

    /// `twin_def` is where the other register got the same value, if the erased instruction is a duplicate.
    fn drop_erased_def(
        &mut self,
        subrange: &mut SubRange,
        def: Slot,
        fate: Fate,
        twin_def: Option<Slot>,
        aftermath: &mut Aftermath,
    ) {
        let SubRange { lanes, range } = subrange;
        let query = range.query(def);
        let starts_here = |value: &ValueId| query.value_in.is_none() || range.defs[value.index()] == Some(def);
        if let Some(value) = query.value_out_or_dead.filter(starts_here) {
            let mut ends = Vec::new();
            range.prune(self.function, &self.liveness.slots, def, &mut ends);
            range.segments.retain(|segment| segment.value != value);
            range.defs[value.index()] = None;
            if query.value_in.is_some() || twin_def.is_some_and(|twin| range.query(twin).value_out_or_dead.is_some()) {
                self.liveness.extend(self.function, range, &ends, &[]);
            }
            aftermath.has_gaps = true;
            aftermath.lanes_to_shrink |= *lanes;
        } else if let Some(read) = query.value_in
            && (query.value_out().is_none()
                || fate == Fate::Erased && range.is_phi(read) && query.value_out() == Some(read))
        {
            aftermath.lanes_to_shrink |= *lanes;
        }
    }

    fn erase_insts(
        &mut self,
        pair: VirtualPair,
        plan: &Plan,
        defs: &[SmallVec<[Option<Slot>; 4]>; 2],
        aftermath: &mut Aftermath,
    ) {
        let mut sources = SmallVec::<[VirtReg; 2]>::new();
        for (verdict, def) in
            plan.verdicts.iter().flatten().zip(defs.iter().flatten()).filter(|(verdict, _)| verdict.loses_its_inst())
        {
            let Some(inst) = def.and_then(|def| self.liveness.slots.inst_at(def)) else { continue };
            let view = self.function.inst(inst);
            aftermath.has_gaps |=
                view.is_implicit_def() || verdict.is_duplicate || view.uses().any(|read| read.is_undef());
            aftermath.is_loose |= self.may_repeat[view.block()];
            sources.extend(
                view.uses().filter(|read| pair.place_of(read.reg).is_none()).filter_map(|read| read.reg.virt()),
            );
            self.erase(inst);
        }
        sources.into_iter().rev().for_each(|source| drop(self.shrink(source)));
    }
}

/// Removes the values of `IMPLICIT_DEF`s that go. The value before one lives on as far as a lane of it does.
fn drop_placeholders(plan: &Plan, ranges: &mut [LiveRange; 2], subranges: &[SubRange]) {
    for (side, range) in ranges.iter_mut().enumerate() {
        for index in (0..plan.verdicts[side].len()).filter(|&index| plan.verdicts[side][index].is_dropped_placeholder())
        {
            let Some(def) = range.defs[index].take() else { continue };
            let own_end = range.segment_at(def).map(|segment| segment.end);
            range.segments.retain(|segment| segment.value.index() != index);
            let next_segments =
                subranges.iter().filter_map(|subrange| subrange.range.segments.get(subrange.range.find(def)));
            let lanes_end =
                next_segments.clone().filter(|segment| segment.start <= def).map(|segment| segment.end).max();
            let next_def = next_segments.map(|segment| segment.start).filter(|&start| start > def).min();
            let earlier =
                range.find(def).checked_sub(1).filter(|&earlier| side == KEPT && range.segments[earlier].end == def);
            if let (Some(earlier), Some(own_end), Some(lanes_end)) = (earlier, own_end, lanes_end) {
                range.segments[earlier].end = own_end.min(lanes_end).min(next_def.unwrap_or(own_end));
            }
        }
    }
}

/// One range with the segments of both, under the plan's numbering.
fn unite(plan: &Plan, ranges: [LiveRange; 2]) -> LiveRange {
    let defs = plan.joined.iter().map(|&(side, value)| ranges[side].defs[value.index()]).collect();
    let renumbered = |side: usize, segment: Segment| {
        plan.verdicts[side][segment.value.index()].joined.map_or(segment, |value| Segment { value, ..segment })
    };
    let [kept, absorbed] = ranges;
    let mut joined = LiveRange { segments: kept.segments, defs };
    joined.segments.iter_mut().for_each(|segment| *segment = renumbered(KEPT, *segment));
    joined.segments.extend(absorbed.segments.into_iter().map(|segment| renumbered(ABSORBED, segment)));
    joined.segments.retain(|segment| joined.defs[segment.value.index()].is_some());
    joined.segments.sort_by_key(|segment| segment.start.number());
    joined.fuse_from(0);
    joined
}
