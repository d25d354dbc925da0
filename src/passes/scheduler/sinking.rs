//! The last round: moves values down to their only users if that wins one more wave or spares spills.
//!
//! This is llc's policy. The pass `rematerialize` does more with the same rematerializer.

use super::stages::{RegionState, Stage, Stages};
use crate::analysis::{LiveSet, Pressure, PressureLimits, RegisterFile};
use crate::mir::{Function, IdVec, Inst, InstId, VirtReg};
use crate::passes::rematerialize::ThreadRules;
use crate::passes::rematerializer::{Choice, Plan, Region, Rematerializer};
use crate::target::{LaneMask, RegClass};
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;

/// A value that is to move. Regions are given by their positions in [`Stages::regions`].
struct Sink {
    reg: VirtReg,
    user: InstId,
    plan: Plan,
    home: usize,
    /// The regions that it is live into, as far as they were looked at before the goal seemed met.
    entered: Vec<(usize, LaneMask)>,
}

/// An optimistic forecast of the regions whose pressure is too high.
struct Forecast {
    limits: PressureLimits,
    crowded: BTreeMap<usize, Pressure>,
}

impl Forecast {
    /// Takes lanes out of a region if they are in a file that is too full there, and returns whether they are.
    fn relieve(&mut self, region: usize, class: RegClass, lanes: LaneMask) -> bool {
        let Some(pressure) = self.crowded.get_mut(&region) else { return false };
        if self.limits.excess_in(pressure, RegisterFile::of(class)) == 0 {
            return false;
        }
        pressure.change(class, lanes, LaneMask::NONE);
        if self.limits.admit(pressure) {
            self.crowded.remove(&region);
        }
        true
    }

    fn is_met(&self) -> bool {
        self.crowded.is_empty()
    }

    /// Counts on a sink. Returns whether it helps anywhere.
    fn count_on(&mut self, sink: &mut Sink, class: RegClass, leaving: LaneMask) -> bool {
        let mut helps = self.relieve(sink.home, class, leaving);
        sink.entered.retain(|&(region, lanes)| {
            let is_considered = !self.is_met();
            helps |= self.relieve(region, class, lanes);
            is_considered
        });
        helps
    }
}

/// The only instruction that names a register besides its only def.
fn sole_user(function: &Function, reg: VirtReg) -> Option<InstId> {
    let mut users = function.uses(reg).map(|read| read.inst);
    users.next().filter(|&first| function.defs(reg).nth(1).is_none() && users.all(|other| other == first))
}

impl Stages<'_> {
    pub(super) fn run_sinking(&mut self) {
        let (waves, forecast) = self.sinking_goal();
        if self.regions.len() < 2 || forecast.is_met() {
            return;
        }
        let needed =
            forecast.crowded.values().map(|peak| forecast.limits.excess(peak)).max().filter(|_| waves.is_some());
        // Where AGPRs follow the VGPRs, one VGPR less may save a whole granule.
        if self.sinkable_dwords() < needed.map_or(1, |needed| needed.saturating_sub(3).max(1)) {
            return;
        }
        self.update_liveness();
        let function = &*self.bench.function;
        let rules = ThreadRules::new(function, self.bench.liveness);
        let is_allowed =
            |reg| sole_user(function, reg).is_some() && rules.allow_value(function, self.bench.liveness, reg);
        let mut values =
            Rematerializer::with_filter(function, self.bench.liveness, Region::of_blocks(function), is_allowed);
        let (sinks, is_met) = self.choose_sinks(&values, forecast);
        if sinks.is_empty() || waves.is_some() && !is_met {
            return;
        }
        let clones: Vec<_> = sinks.iter().map(|sink| self.sink(&mut values, sink)).collect();
        values.update_liveness(self.bench.function, self.bench.liveness);
        let reached = self.reschedule_around(&sinks, waves);
        self.update_liveness();
        let is_kept = waves.is_none_or(|waves| reached.max(self.occupancy) >= waves);
        for (sink, clone) in sinks.iter().zip(clones) {
            self.explain_sink(sink, waves, is_kept);
            if !is_kept {
                values.roll_back_to(
                    self.bench.function,
                    self.bench.liveness,
                    clone,
                    self.regions[sink.home].region.end(),
                );
            }
        }
        values.commit(self.bench.function, self.bench.liveness);
    }

    /// The waves to go for, or `None` to go for less spilling.
    fn sinking_goal(&self) -> (Option<u32>, Forecast) {
        let function = &*self.bench.function;
        let forecast = |limits: PressureLimits| {
            let peaks = self.regions.iter().map(|state| state.peak).enumerate();
            Forecast { limits, crowded: peaks.filter(|(_, peak)| !limits.admit(peak)).collect() }
        };
        let info = &function.header.info;
        let spilling =
            forecast(PressureLimits::new(function, info.budget.assured_sgprs, info.budget.max_vector_registers));
        if !spilling.is_met() || self.occupancy >= info.budget.waves_per_eu.1 {
            return (None, spilling);
        }
        let (waves, subtarget) = (self.occupancy + 1, &function.subtarget);
        let (sgprs, vgprs) =
            (subtarget.max_sgprs(waves, false), subtarget.max_vgprs(waves, info.dynamic_vgpr_block_size));
        (Some(waves), forecast(PressureLimits::new(function, sgprs, vgprs)))
    }

    /// At least as many as could be saved. This needs no live intervals, which are costly to update.
    fn sinkable_dwords(&self) -> u32 {
        let (function, slots) = (&*self.bench.function, &self.bench.liveness.slots);
        let of_region = |state: &RegionState| -> u32 {
            let inside = state.region.entry_slot(slots)..slots.at_place(function, state.region.end());
            let defs = state.region.insts(function).filter(|def| def.is_rematerializable());
            let leaves =
                |&reg: &VirtReg| sole_user(function, reg).is_some_and(|user| !inside.contains(&slots.of(user)));
            defs.filter_map(|def| def.reg(0)?.reg.virt()).filter(leaves).map(|reg| function.lanes(reg).dwords()).sum()
        };
        self.regions.iter().map(of_region).sum()
    }

    /// Takes the first values that help, but none that reads or feeds another. Also returns whether they seem enough.
    fn choose_sinks(&self, values: &Rematerializer, mut forecast: Forecast) -> (Vec<Sink>, bool) {
        let (function, liveness) = (&*self.bench.function, &*self.bench.liveness);
        let entered = self.regions_entered(values);
        let (mut sinks, mut sunk) = (Vec::new(), FxHashSet::<InstId>::default());
        for (home, state) in self.regions.iter().enumerate() {
            let (entry, exit) = (state.region.entry_slot(&liveness.slots), state.region.exit_slot(&liveness.slots));
            let end = liveness.slots.at_place(function, state.region.end());
            for def in state.region.insts(function) {
                let Some((reg, user)) = movable(values, def) else { continue };
                let slot = liveness.slots.of(user);
                let reads_sunk =
                    values.inputs(function, reg).iter().any(|&input| values.defs(input).any(|def| sunk.contains(&def)));
                if (entry..end).contains(&slot) || sunk.contains(&user) || reads_sunk {
                    continue;
                }
                let is_safe = liveness.can_repeat(def, slot);
                let Some(plan) = values.plan(function, liveness, reg, user, Choice::Reuse).ok().filter(|_| is_safe)
                else {
                    continue;
                };
                let mut sink = Sink { reg, user, plan, home, entered: entered.get(reg).cloned().unwrap_or_default() };
                if forecast.count_on(&mut sink, function.class(reg), liveness.lanes_at(function, reg, exit)) {
                    sunk.insert(def.id);
                    sinks.push(sink);
                }
                if forecast.is_met() {
                    return (sinks, true);
                }
            }
        }
        (sinks, false)
    }

    /// For each value, the regions that it is live into.
    fn regions_entered(&self, values: &Rematerializer) -> IdVec<VirtReg, Vec<(usize, LaneMask)>> {
        let (function, liveness) = (&*self.bench.function, &*self.bench.liveness);
        let entries: Vec<_> = self.regions.iter().map(|state| state.region.entry_slot(&liveness.slots)).collect();
        let mut entered = IdVec::<VirtReg, Vec<_>>::default();
        let sets: Vec<LiveSet> = liveness.live_sets(function, &entries);
        for (region, live) in sets.into_iter().enumerate() {
            for (reg, lanes) in live.into_iter().filter(|&(reg, _)| values.original(reg).is_some()) {
                entered.grown_to(reg).push((region, lanes));
            }
        }
        entered
    }

    fn sink(&mut self, values: &mut Rematerializer, sink: &Sink) -> VirtReg {
        let (function, liveness) = (&mut *self.bench.function, &mut *self.bench.liveness);
        let clone = values.carry_out(function, liveness, sink.plan.clone());
        values.transfer(function, liveness, (sink.reg, clone), &[sink.user]).expect("the clone precedes the user");
        clone
    }

    /// Schedules the regions that lost values again. Returns the waves that those seemed to allow beforehand.
    fn reschedule_around(&mut self, sinks: &[Sink], waves: Option<u32>) -> u32 {
        // For each region that is affected, whether its peak must be measured anew.
        let mut affected = BTreeMap::<usize, bool>::new();
        for sink in sinks {
            let (class, block) = (self.bench.function.class(sink.reg), self.bench.function.inst(sink.user).block());
            affected.insert(sink.home, true);
            for &(index, lanes) in &sink.entered {
                let state = &mut self.regions[index];
                state.at_entry.change(class, lanes, LaneMask::NONE);
                state.peak.change(class, lanes, LaneMask::NONE);
                *affected.entry(index).or_default() |= state.region.block == block;
            }
        }
        let mut reached = self.bench.function.header.info.budget.waves_per_eu.1;
        for (&index, _) in affected.iter().filter(|&(_, &is_unknown)| is_unknown) {
            let state = &mut self.regions[index];
            self.bench.open(state.region);
            state.peak = self.bench.peak_pressure(state.at_entry);
            reached = reached.min(state.peak.waves(self.bench.function));
        }
        if reached > self.occupancy {
            self.raise_occupancy(reached);
        }
        for index in affected.into_keys() {
            if self.bench.open(self.regions[index].region) {
                self.schedule(index, Stage::Sunk { waves });
            }
        }
        reached
    }

    fn explain_sink(&mut self, sink: &Sink, waves: Option<u32>, is_kept: bool) {
        let function = &*self.bench.function;
        self.journal.count(if is_kept { "values rematerialized" } else { "rematerializations rolled back" });
        self.journal.explain(function, sink.user, || {
            let goal = waves.map_or_else(|| "less spilling".to_owned(), |waves| format!("{waves} waves"));
            let verdict = if is_kept { "" } else { "; rolled back, since they were not reached" };
            format!("{} is recomputed here for {goal}{verdict}", function.spelling(sink.reg))
        });
    }
}

/// The value that an instruction writes, and its user.
fn movable(values: &Rematerializer, def: Inst) -> Option<(VirtReg, InstId)> {
    let reg = values.original(def.reg(0).filter(|result| result.is_def())?.reg.virt()?)?;
    Some((reg, def.function.inst(sole_user(def.function, reg)?).bundle_head().id))
}
