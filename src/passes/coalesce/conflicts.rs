//! Decides, value by value, whether two live ranges can become one.

use super::pair::{Member, VirtualPair, moved_parts};
use crate::analysis::{LiveRange, Liveness, Slot, ValueId};
use crate::mir::{Function, Inst, VirtReg};
use crate::target::LaneMask;
use smallvec::SmallVec;

/// Positions in the arrays of a [`Plan`].
pub const KEPT: usize = 0;
pub const ABSORBED: usize = 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fate {
    /// Nothing is in its way.
    #[default]
    Stays,
    /// It is the other side's value, and its instruction goes.
    Erased,
    /// It starts where a value of the other side does, and the two become one.
    Merged,
    /// It takes over from the other side's value, whose lanes that still matter it leaves alone.
    Replaces,
}

#[derive(Clone, Copy)]
pub enum Cause {
    Overwrites,
    EarlyClobber,
    BothWritten,
    TooLarge,
}

#[derive(Clone, Copy)]
pub struct Conflict {
    pub cause: Cause,
    pub is_in_kept: bool,
    pub at: Option<Slot>,
}

#[derive(Clone, Copy, Default)]
pub struct Verdict {
    pub fate: Fate,
    /// The other side's value at its def.
    pub rival: Option<ValueId>,
    /// Its number in the joined range, once decided.
    pub joined: Option<ValueId>,
    /// Whether another value takes over from it somewhere.
    pub is_cut: bool,
    /// Whether it is erased as a copy of the same origin as its rival.
    pub is_duplicate: bool,
    /// Whether an `IMPLICIT_DEF` writes it that can go if it is cut.
    pub is_placeholder: bool,
    is_started: bool,
    written: LaneMask,
    /// The lanes of the joined register that hold something meaningful.
    meaningful: LaneMask,
}

impl Verdict {
    pub fn is_dropped_placeholder(self) -> bool {
        self.fate == Fate::Stays && self.is_placeholder && self.is_cut
    }

    pub fn loses_its_inst(self) -> bool {
        self.fate == Fate::Erased || self.is_dropped_placeholder()
    }
}

pub struct Plan {
    pub verdicts: [Vec<Verdict>; 2],
    /// For each value of the joined range, the side and value that define it.
    pub joined: Vec<(usize, ValueId)>,
}

pub struct Planner<'a> {
    pub function: &'a Function,
    pub liveness: &'a Liveness,
    pub pair: VirtualPair,
    pub ranges: [&'a LiveRange; 2],
    /// The lanes of two subranges; `None` for the main ranges, which alone can conflict.
    pub lanes: Option<LaneMask>,
}

enum Pause {
    /// That value of that side must be decided first.
    Needs(usize, ValueId),
    Stop(Cause),
}

impl Planner<'_> {
    pub fn plan(&self) -> Result<Plan, Conflict> {
        let verdicts = self.ranges.map(|range| vec![Verdict::default(); range.defs.len()]);
        let joined = Vec::with_capacity(verdicts[KEPT].len() + verdicts[ABSORBED].len());
        let mut plan = Plan { verdicts, joined };
        let mut pending = SmallVec::<[(usize, ValueId); 8]>::new();
        for side in [KEPT, ABSORBED] {
            for index in 0..self.ranges[side].defs.len() {
                let mut next = (!plan.verdicts[side][index].is_started).then_some((side, ValueId::new(index)));
                while let Some((side, value)) = next {
                    match self.judge(&mut plan, side, value).and_then(|fate| plan.record(side, value, fate)) {
                        Ok(()) => next = pending.pop(),
                        Err(Pause::Needs(side, value)) => pending.extend(next.replace((side, value))),
                        Err(Pause::Stop(cause)) => {
                            let at = self.ranges[side].defs[value.index()];
                            return Err(Conflict { cause, is_in_kept: side == KEPT, at });
                        }
                    }
                }
            }
        }
        let spoiled = [KEPT, ABSORBED].into_iter().find_map(|side| self.spoiled_duplicate(&plan, side));
        spoiled.map_or(Ok(plan), Err)
    }

    /// A duplicate can go only if its rival still has every lane. A def may have taken over some that the rival itself
    /// no longer needed, and that the duplicate brings back.
    fn spoiled_duplicate(&self, plan: &Plan, side: usize) -> Option<Conflict> {
        let values = || self.ranges[side].values().map(|(value, def)| (plan.verdicts[side][value.index()], def));
        let interval = &self.liveness.intervals[self.member(side).reg];
        values().filter(|(verdict, _)| verdict.is_duplicate && self.lanes.is_none()).find_map(|(duplicate, copy)| {
            let rival = duplicate.rival?;
            let needed =
                interval.lanes_at(copy.dead(), LaneMask::ALL) & plan.verdicts[1 - side][rival.index()].meaningful;
            let takes_lanes = |&(verdict, def): &(Verdict, Slot)| {
                verdict.fate == Fate::Replaces
                    && verdict.rival == Some(rival)
                    && !def.is_base()
                    && verdict.written.overlaps(needed)
            };
            let (_, def) = values().filter(takes_lanes).find(|&(_, def)| {
                let mut intact = self.ranges[1 - side].clone();
                intact.prune(self.function, &self.liveness.slots, def, &mut Vec::new());
                !intact.is_live_at(copy)
            })?;
            Some(Conflict { cause: Cause::Overwrites, is_in_kept: side == KEPT, at: Some(def) })
        })
    }

    fn member(&self, side: usize) -> Member {
        if side == KEPT { self.pair.kept } else { self.pair.absorbed }
    }

    fn inst_at(&self, def: Slot) -> Option<Inst<'_>> {
        self.liveness.slots.inst_at(def).filter(|_| !def.is_base()).map(|inst| self.function.inst(inst))
    }

    /// Notes the lanes that a value writes and holds.
    fn describe(&self, plan: &mut Plan, side: usize, value: ValueId, inst: Option<Inst>) -> Result<(), Pause> {
        let Member { reg, place } = self.member(side);
        let is_placeholder = inst.is_some_and(Inst::is_implicit_def);
        let (mut written, mut inherited) = (place.lanes(), LaneMask::NONE);
        if let Some(inst) = inst.filter(|_| self.lanes.is_none()) {
            let defs = inst.defs().filter(|def| def.reg == reg);
            written = defs.clone().fold(LaneMask::NONE, |lanes, def| lanes | place.compose(def.sub).lanes());
            written = if written.is_empty() { place.lanes() } else { written };
            let range = self.ranges[side];
            let earlier = defs.clone().any(|def| def.reads()).then(|| range.query(range.def(value)).value_in);
            if let Some(earlier) = earlier.flatten() {
                inherited = plan.decided(side, earlier)?.meaningful;
            }
        }
        let verdict = &mut plan.verdicts[side][value.index()];
        (verdict.written, verdict.is_placeholder) = (written, is_placeholder);
        verdict.meaningful = if is_placeholder && self.lanes.is_some() { LaneMask::NONE } else { written | inherited };
        Ok(())
    }

    fn judge(&self, plan: &mut Plan, side: usize, value: ValueId) -> Result<Fate, Pause> {
        plan.verdicts[side][value.index()].is_started = true;
        let Some(def) = self.ranges[side].defs[value.index()] else { return Ok(Fate::Stays) };
        let (other, inst) = (1 - side, self.inst_at(def));
        self.describe(plan, side, value, inst)?;
        let there = self.ranges[other].query(def);
        plan.verdicts[side][value.index()].rival = there.value_defined().or(there.value_in);
        if let Some(twin) = there.value_defined() {
            let twin_def = self.ranges[other].def(twin);
            if twin_def < def {
                plan.decided(other, twin)?;
            } else if def < twin_def && there.value_in.is_some() {
                return Err(Pause::Stop(Cause::EarlyClobber));
            }
            let (ours, theirs) = (plan.verdicts[side][value.index()], plan.verdicts[other][twin.index()]);
            let clash = self.lanes.is_none() && !def.is_base() && ours.meaningful.overlaps(theirs.meaningful);
            return match theirs.joined {
                None => Ok(Fate::Stays),
                Some(_) if clash => Err(Pause::Stop(Cause::BothWritten)),
                Some(_) => Ok(Fate::Merged),
            };
        }
        let Some(rival) = there.value_in else { return Ok(Fate::Stays) };
        plan.decided(other, rival)?;
        self.weigh_placeholder(&mut plan.verdicts[other][rival.index()], self.ranges[other].def(rival), side, inst);

        let Some(inst) = inst else { return Ok(Fate::Replaces) };
        let rival_lanes = plan.verdicts[other][rival.index()].meaningful;
        let verdict = &mut plan.verdicts[side][value.index()];
        if inst.is_implicit_def() {
            return Ok(Fate::Erased);
        }
        if self.pair.makes_identity(inst) {
            verdict.meaningful &= !verdict.written | rival_lanes;
            return Ok(Fate::Erased);
        }
        if there.is_kill && there.end <= Some(def) {
            return Ok(Fate::Stays);
        }
        if inst.is_full_copy()
            && moved_parts(inst).is_some()
            && !self.pair.is_partial
            && self.have_one_origin(side, value, rival)
        {
            verdict.is_duplicate = true;
            return Ok(Fate::Erased);
        }
        if self.lanes.is_some() || !verdict.written.overlaps(rival_lanes) {
            return Ok(Fate::Replaces);
        }
        if there.is_kill {
            return Err(Pause::Stop(Cause::EarlyClobber));
        }
        if self.overwrites_live_lane(other, verdict.written, def) {
            Err(Pause::Stop(Cause::Overwrites))
        } else {
            Ok(Fate::Replaces)
        }
    }

    /// An `IMPLICIT_DEF` that meets a def in its own block means nothing. One that reaches further must stay a def.
    fn weigh_placeholder(&self, rival: &mut Verdict, rival_def: Slot, side: usize, inst: Option<Inst>) {
        let Some(placeholder) = rival.is_placeholder.then(|| self.inst_at(rival_def)).flatten() else { return };
        let home = placeholder.block();
        let is_live_into_home = || self.ranges[side].is_live_at(self.liveness.slots.start(home));
        let may_unwind =
            self.function.block(home).successors().iter().any(|&next| self.function.block(next).is_landing_pad);
        if inst.is_some_and(|inst| inst.block() != home || is_live_into_home()) || may_unwind {
            rival.is_placeholder = false;
            let other = self.member(1 - side);
            let written = placeholder.reg(0).map_or(LaneMask::ALL, |def| other.place.compose(def.sub).lanes());
            rival.meaningful |= written;
        } else {
            rival.meaningful &= !rival.written;
        }
    }

    fn overwrites_live_lane(&self, victim: usize, written: LaneMask, def: Slot) -> bool {
        let Member { reg, place } = self.member(victim);
        let interval = &self.liveness.intervals[reg];
        if written.contains(place.lanes()) || !self.pair.class.has_disjoint_parts() {
            return true;
        }
        if !interval.has_subranges() {
            return written.overlaps(place.lanes());
        }
        interval.subranges_in(place.lanes_in_part(written)).any(|subrange| {
            let query = subrange.range.query(def);
            query.value_in.is_some() && query.end > Some(def)
        })
    }

    fn have_one_origin(&self, side: usize, value: ValueId, rival: ValueId) -> bool {
        let rival_def = self.ranges[1 - side].def(rival);
        let origin = self.origin(side, self.ranges[side].def(value));
        origin == (self.member(1 - side).reg, Some(rival_def)) || origin == self.origin(1 - side, rival_def)
    }

    /// Follows whole copies back from a def to the register and def that they carry; no def if that is undefined.
    fn origin(&self, side: usize, mut def: Slot) -> (VirtReg, Option<Slot>) {
        let mut reg = self.member(side).reg;
        while let Some(source) =
            self.inst_at(def).filter(|inst| inst.is_full_copy()).and_then(|copy| copy.reg(1)?.reg.virt())
        {
            let interval = &self.liveness.intervals[source];
            let def_in = |range: &LiveRange| range.query(def).value_in.map(|value| range.def(value));
            let earlier = match self.lanes.filter(|_| interval.has_subranges()) {
                None => def_in(&interval.main),
                Some(lanes) => {
                    let mut defs = interval.subranges_in(lanes).filter_map(|subrange| def_in(&subrange.range));
                    let first = defs.next();
                    if defs.any(|other| Some(other) != first) {
                        break;
                    }
                    first
                }
            };
            let Some(earlier) = earlier else { return (source, None) };
            (reg, def) = (source, earlier);
        }
        (reg, Some(def))
    }
}

impl Plan {
    fn decided(&self, side: usize, value: ValueId) -> Result<Verdict, Pause> {
        Some(self.verdicts[side][value.index()]).filter(|verdict| verdict.is_started).ok_or(Pause::Needs(side, value))
    }

    fn record(&mut self, side: usize, value: ValueId, fate: Fate) -> Result<(), Pause> {
        let rival = self.verdicts[side][value.index()].rival.map(|rival| &mut self.verdicts[1 - side][rival.index()]);
        let joined = match (fate, rival) {
            (Fate::Erased | Fate::Merged, Some(rival)) => rival.joined.ok_or(Pause::Stop(Cause::Overwrites))?,
            (_, rival) => {
                rival.into_iter().for_each(|rival| rival.is_cut |= fate == Fate::Replaces);
                self.joined.push((side, value));
                ValueId::new(self.joined.len() - 1)
            }
        };
        let verdict = &mut self.verdicts[side][value.index()];
        (verdict.fate, verdict.joined) = (fate, Some(joined));
        Ok(())
    }

    /// Whether a value is cut, or stands for one that is. It remembers the answer along the way.
    pub fn stands_for_cut_value(&mut self, side: usize, value: ValueId) -> bool {
        let stood_for = |&(side, value): &(usize, ValueId)| {
            let verdict = self.verdicts[side][value.index()];
            let is_alias = !verdict.is_cut && matches!(verdict.fate, Fate::Erased | Fate::Merged);
            Some((1 - side, verdict.rival.filter(|_| is_alias)?))
        };
        let chain: SmallVec<[_; 8]> = std::iter::successors(Some((side, value)), stood_for).collect();
        let is_cut = chain.last().is_some_and(|&(side, value)| self.verdicts[side][value.index()].is_cut);
        chain.into_iter().for_each(|(side, value)| self.verdicts[side][value.index()].is_cut = is_cut);
        is_cut
    }
}
