//! The rounds over all regions. The function's occupancy is that of its worst region, so a later round may press the
//! worst ones harder or let the others relax. A schedule that costs waves or spills is taken back.

use super::attempt::Workbench;
use super::choice::{Goal, Limits};
use super::region::Region;
use super::{METRIC_BIAS, NO_RELAXING, NO_UNCLUSTERING, RELAXED_OCCUPANCY};
use crate::analysis::Pressure;
use crate::mir::Function;
use crate::passes::allocation::Orders;
use crate::passes::{Context, Journal, Settings};
use crate::target::RegClass;

/// Registers to stay below each limit by, since the pressure is estimated.
const MARGIN: u32 = 3;
/// And more of them, when a round is there to lower the pressure.
const UNCLUSTERED_MARGIN: u32 = 7;
/// A function that is bound by memory gains nothing from more waves than this.
const MEMORY_BOUND_WAVES: u32 = 4;
const DEFAULT_METRIC_BIAS: u64 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    First,
    /// Without clusters, for the regions that spill or hold the occupancy down.
    Unclustered,
    /// For the occupancy that the function ended up with.
    Relaxed,
    /// After values were sunk for this many waves or, with `None`, for less spilling.
    Sunk {
        waves: Option<u32>,
    },
}

pub struct RegionState {
    pub region: Region,
    /// Of all that is live into it.
    pub at_entry: Pressure,
    pub peak: Pressure,
    was_near_limits: bool,
    spills: bool,
    has_changed: bool,
}

/// A schedule's effect on one region.
struct Outcome {
    before: Pressure,
    after: Pressure,
    /// After it, but no more than the round aims at.
    waves: u32,
    aim: u32,
    spills: bool,
}

pub struct Stages<'a> {
    pub bench: Workbench<'a>,
    pub regions: Vec<RegionState>,
    /// The occupancy that every region is to allow.
    pub occupancy: u32,
    pub journal: &'a mut Journal,
    options: &'a Settings,
    /// SGPRs, then VGPRs.
    allocatable: [u32; 2],
}

fn least_useful_occupancy(function: &Function) -> u32 {
    let info = &function.header.info;
    if info.memory_bound || info.wave_limiter { info.occupancy.min(MEMORY_BOUND_WAVES) } else { info.occupancy }
}

/// Unlike `PressureLimits::of_budget`, this does not cap the budget at what instructions can name, as in llc.
fn exceeds_budget(function: &Function, pressure: &Pressure) -> bool {
    let budget = &function.header.info.budget;
    pressure.vector_registers(function) > budget.max_vector_registers
        || pressure.fuller_vector_file() > function.subtarget.addressable_arch_vgprs()
        || pressure.sgprs() > budget.max_sgprs
}

impl<'a> Stages<'a> {
    pub fn new(bench: Workbench<'a>, context: &'a mut Context) -> Stages<'a> {
        let function = &*bench.function;
        let regions = Region::all(function);
        let entries: Vec<_> = regions.iter().map(|region| region.entry_slot(&bench.liveness.slots)).collect();
        let state = |(region, live)| {
            let at_entry = Pressure::of(function, live);
            RegionState { region, at_entry, peak: at_entry, was_near_limits: false, spills: false, has_changed: false }
        };
        let regions = regions.into_iter().zip(bench.liveness.live_sets(function, &entries)).map(state).collect();
        let orders = Orders::of(function, context);
        let allocatable = [RegClass::SGPR_32, RegClass::VGPR_32].map(|class| orders.order(class).len() as u32);
        let mut stages = Stages {
            bench,
            regions,
            occupancy: 0,
            journal: &mut context.journal,
            options: &context.options,
            allocatable,
        };
        stages.occupancy = stages.aim();
        stages
    }

    pub fn run(&mut self) {
        let first_occupancy = self.bench.function.header.info.occupancy;
        for index in 0..self.regions.len() {
            let state = &mut self.regions[index];
            let has_choice = self.bench.open(state.region);
            state.peak = self.bench.peak_pressure(state.at_entry);
            if has_choice {
                self.schedule(index, Stage::First);
            }
        }
        if self.bench.goal != Goal::Occupancy {
            return;
        }
        if !self.options.is_on(NO_UNCLUSTERING.name) && self.regions.iter().any(|state| state.was_near_limits) {
            self.run_unclustered();
        }
        if !self.options.is_on(NO_RELAXING.name) && self.occupancy < first_occupancy {
            for index in 0..self.regions.len() {
                if self.regions[index].was_near_limits && self.bench.open(self.regions[index].region) {
                    self.schedule(index, Stage::Relaxed);
                }
            }
        }
        self.run_sinking();
    }

    /// Tries for one more wave, until a region shows that it cannot be had.
    fn run_unclustered(&mut self) {
        let old = self.occupancy;
        let mut raise = (self.bench.function.header.info.budget.waves_per_eu.1 > old).then_some(old + 1);
        for index in 0..self.regions.len() {
            let state = &self.regions[index];
            let holds_down = raise.unwrap_or(self.occupancy) > old && state.peak.waves(self.bench.function) == old;
            if (state.spills || holds_down) && self.bench.open(state.region) {
                if let Some(occupancy) = raise.take() {
                    self.raise_occupancy(occupancy);
                }
                self.schedule(index, Stage::Unclustered);
            }
        }
    }

    pub fn raise_occupancy(&mut self, occupancy: u32) {
        let info = &mut self.bench.function.header.info;
        let most = info.budget.most_waves();
        (self.occupancy, info.occupancy) = (occupancy, info.occupancy.max(occupancy).min(most));
    }

    /// Makes the live intervals describe the function as it is now.
    pub fn update_liveness(&mut self) {
        let changed =
            self.regions.iter_mut().filter_map(|state| std::mem::take(&mut state.has_changed).then_some(state.region));
        self.bench.update_liveness(changed);
    }

    fn aim(&self) -> u32 {
        let function = &*self.bench.function;
        let is_relaxed = self.options.is_on(RELAXED_OCCUPANCY.name);
        (if is_relaxed { least_useful_occupancy(function) } else { function.header.info.occupancy }).max(1)
    }

    fn limits(&self, stage: Stage, spills: bool) -> Limits {
        let (subtarget, aim) = (&self.bench.function.subtarget, self.aim());
        let dynamic_block = self.bench.function.header.info.dynamic_vgpr_block_size;
        // A large register file would otherwise put a spilling region under no pressure at all.
        let vgprs = if spills {
            let granule = subtarget.vgpr_granule(dynamic_block);
            (subtarget.addressable_vgprs(dynamic_block) / aim / granule).max(1) * granule
        } else {
            subtarget.max_vgprs(aim, dynamic_block)
        };
        let margin = MARGIN + if stage == Stage::Unclustered { UNCLUSTERED_MARGIN } else { 0 };
        let critical = [subtarget.max_sgprs(aim, true).min(self.allocatable[0]), vgprs.min(self.allocatable[1])];
        let [excess, critical] =
            [self.allocatable, critical].map(|limits| limits.map(|limit| limit.saturating_sub(margin) as i32));
        Limits { excess, critical }
    }

    /// Schedules the open region, which is at `index`, and keeps the result if the stage accepts it.
    pub fn schedule(&mut self, index: usize, stage: Stage) {
        let limits = self.limits(stage, self.regions[index].spills);
        let state = &mut self.regions[index];
        state.was_near_limits |= self.bench.schedule(limits, stage != Stage::Unclustered);
        state.has_changed = true;
        let after = self.bench.peak_pressure(state.at_entry);
        let counts = [after.sgprs(), after.vector_registers(self.bench.function)];
        let is_within_aim = counts.into_iter().zip(limits.critical).all(|(count, limit)| count as i32 <= limit);
        let objection = if is_within_aim { None } else { self.weigh(index, stage, after) };
        self.explain(index, stage, after, objection);
        match objection {
            Some(_) => self.bench.take_back(),
            None => self.regions[index].peak = after,
        }
    }

    /// Lowers the function's occupancy to what the region allows. Returns why the new order should not stay.
    fn weigh(&mut self, index: usize, stage: Stage, after: Pressure) -> Option<&'static str> {
        let aim = self.aim();
        let (function, state) = (&mut *self.bench.function, &mut self.regions[index]);
        let most = aim.min(function.header.info.budget.work_group_occupancy.1);
        let [waves_before, waves] = [state.peak, after].map(|pressure| pressure.waves(function).min(most));
        let may_drop = waves < self.occupancy && waves >= least_useful_occupancy(function);
        let reachable = if may_drop { waves } else { waves.max(waves_before) };
        if reachable < self.occupancy {
            self.occupancy = reachable;
            function.header.info.occupancy = function.header.info.occupancy.min(reachable);
        }
        state.spills |= exceeds_budget(function, &after);
        state.was_near_limits |= state.spills;
        let outcome = Outcome { before: state.peak, after, waves, aim, spills: state.spills };
        self.objection(stage, &outcome)
    }

    fn objection(&self, stage: Stage, outcome: &Outcome) -> Option<&'static str> {
        let (function, &Outcome { before, after, waves, spills, .. }) = (&*self.bench.function, outcome);
        let info = &function.header.info;
        let spills_more = spills && waves <= info.budget.waves_per_eu.0 && !after.is_better_than(&before, function);
        let blocks = |pressure: Pressure| pressure.fuller_vector_file().max(1).div_ceil(info.dynamic_vgpr_block_size);
        let spilling = spills_more.then_some("it would not spill less");
        match stage {
            _ if self.bench.goal != Goal::Occupancy => spilling,
            Stage::First | Stage::Relaxed if before == after => None,
            _ if waves < self.occupancy => Some("it would cost waves"),
            _ if info.dynamic_vgpr_block_size != 0 && blocks(after) > blocks(before) => {
                Some("it would take another block of VGPRs")
            }
            Stage::Unclustered if spills => spilling.filter(|_| waves <= before.waves(function)),
            Stage::Unclustered => (!self.repays_latency(outcome)).then_some("its stalls outweigh the waves gained"),
            Stage::Sunk { waves: Some(goal) } if waves < goal => Some("it would miss the wave that was aimed at"),
            Stage::First | Stage::Relaxed | Stage::Sunk { .. } => spilling,
        }
    }

    fn repays_latency(&self, outcome: &Outcome) -> bool {
        let (idle_before, idle_after) = self.bench.idle_shares();
        let waves_before = outcome.aim.min(outcome.before.waves(self.bench.function));
        let bias = self.options.number(METRIC_BIAS.name).unwrap_or(DEFAULT_METRIC_BIAS);
        u64::from(outcome.waves * 100 / waves_before) * (idle_before + bias) / idle_after >= 100
    }

    fn explain(&mut self, index: usize, stage: Stage, after: Pressure, objection: Option<&str>) {
        self.journal.count(if objection.is_some() { "schedules taken back" } else { "schedules kept" });
        let (function, RegionState { region, peak: before, .. }) = (&*self.bench.function, &self.regions[index]);
        let Some(first) = region.insts(function).next().filter(|_| self.journal.is_explaining()) else { return };
        let round = match stage {
            Stage::First => "",
            Stage::Unclustered => " without clusters",
            Stage::Relaxed => " for fewer waves",
            Stage::Sunk { .. } => " after rematerializing",
        };
        let verdict = objection.map_or_else(String::new, |reason| format!("; taken back, since {reason}"));
        let [old, new] = [before, &after].map(|pressure| {
            let (vector, waves) = (pressure.vector_registers(function), pressure.waves(function));
            format!("{} SGPRs, {vector} VGPRs, {waves} waves", pressure.sgprs())
        });
        let displaced = self.bench.displaced();
        self.journal.explain(function, first.id, || {
            format!("scheduling this region{round} displaces {displaced} instructions, from {old} to {new}{verdict}")
        });
    }
}
