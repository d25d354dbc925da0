//! Taking a physical register from virtual ones that deserve it less.

use super::State;
use super::choices::Choices;
use super::queue::Stage;
use crate::mir::VirtReg;
use crate::target::{PhysReg, RegUnit};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// With this many registers in the way in one unit, one of them is bound to be too heavy.
const CROWD: usize = 10;

/// What evicting would undo. Broken hints count before weight.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
struct Cost {
    broken_hints: u32,
    heaviest: f32,
}

impl Cost {
    const UNLIMITED: Cost = Cost { broken_hints: u32::MAX, heaviest: 0.0 };

    fn plus(self, other: Cost) -> Cost {
        Cost { broken_hints: self.broken_hints + other.broken_hints, heaviest: self.heaviest.max(other.heaviest) }
    }
}

impl State<'_> {
    /// The first `limit` registers that are in `unit` while `reg` is live, in order of time.
    #[inline]
    pub fn rivals(&self, reg: VirtReg, unit: RegUnit, limit: usize) -> SmallVec<[VirtReg; CROWD]> {
        let mut rivals = SmallVec::new();
        for occupant in self.allocation.matrix.occupants(unit).overlapping(&self.interval(reg).main) {
            if !rivals.contains(&occupant.reg) {
                rivals.push(occupant.reg);
                if rivals.len() == limit {
                    break;
                }
            }
        }
        rivals
    }

    /// Frees `physical` for `reg`, and adds those that lose it to `pending`.
    pub fn evict(&mut self, reg: VirtReg, physical: PhysReg, pending: &mut Vec<VirtReg>) {
        let generation = self.progress.evicting_generation(reg);
        self.progress.set_generation(reg, generation);
        for unit in self.allocation.matrix.units(physical) {
            let occupants = self.allocation.matrix.occupants(unit).overlapping(&self.interval(reg).main);
            for rival in occupants.map(|occupant| occupant.reg).collect::<SmallVec<[_; CROWD]>>() {
                if let Some(lost) = self.unassign(rival) {
                    self.progress.set_generation(rival, generation);
                    pending.push(rival);
                    self.journal.count("live ranges evicted");
                    self.explain(rival, |state| format!("loses ${} to {}", lost.name(), state.describe(reg)));
                }
            }
        }
    }
}

/// One register's search for others to evict.
pub struct Eviction<'a> {
    reg: VirtReg,
    /// Those that recolouring has settled.
    pinned: &'a [VirtReg],
    /// Whether the register sought is its hint, which justifies evicting heavier ones that can still be split.
    is_for_hint: bool,
    /// Overlapping tuples ask about each unit many times. `None` if the unit cannot be had.
    unit_costs: FxHashMap<RegUnit, Option<Cost>>,
}

impl<'a> Eviction<'a> {
    pub fn new(reg: VirtReg, pinned: &'a [VirtReg]) -> Eviction<'a> {
        Eviction { reg, pinned, is_for_hint: false, unit_costs: FxHashMap::default() }
    }

    /// Whether `hint` can be had without breaking another's hint.
    pub fn can_take_hint(mut self, state: &mut State, hint: PhysReg) -> bool {
        self.is_for_hint = true;
        self.cost_below(state, hint, Cost { broken_hints: 1, heaviest: 0.0 }).is_some()
    }

    /// The register that is cheapest to free. To spare a callee-saved register, only lighter ones may be evicted.
    pub fn cheapest(mut self, state: &mut State, choices: &Choices, spares_callee_saved: bool) -> Option<PhysReg> {
        let own = Cost { broken_hints: 0, heaviest: state.interval(self.reg).weight };
        let (mut best, mut limit) = (None, if spares_callee_saved { own } else { Cost::UNLIMITED });
        for physical in choices.iter() {
            if spares_callee_saved && state.is_unused_callee_saved(physical) {
                continue;
            }
            if let Some(cost) = self.cost_below(state, physical, limit) {
                (best, limit) = (Some(physical), cost);
                if choices.is_hint(physical) {
                    break;
                }
            }
        }
        best
    }

    fn cost_below(&mut self, state: &mut State, physical: PhysReg, limit: Cost) -> Option<Cost> {
        if state.is_barred(self.reg, physical) {
            return None;
        }
        let units = state.allocation.matrix.units(physical);
        let is_tuple = units.clone().nth(1).is_some();
        let mut total = Cost::default();
        for unit in units.clone() {
            let known = self.unit_costs.get(&unit).copied();
            let cost = known.unwrap_or_else(|| self.unit_cost(state, unit));
            if is_tuple && known.is_none() {
                self.unit_costs.insert(unit, cost);
            }
            total = total.plus(cost?);
            if total >= limit {
                return None;
            }
        }
        // When there is an alternative, one local range may displace another only if that has somewhere to go.
        let is_local = state.interval(self.reg).main.is_empty() || state.is_local(self.reg);
        if limit != Cost::UNLIMITED && is_local {
            let rivals = units.flat_map(|unit| state.rivals(self.reg, unit, CROWD));
            let mut displaced = rivals.filter(|&rival| !self.is_urgent(state, rival) && state.is_local(rival));
            return displaced.all(|rival| has_another_place(state, rival, physical)).then_some(total);
        }
        Some(total)
    }

    fn unit_cost(&self, state: &State, unit: RegUnit) -> Option<Cost> {
        let (mut cost, mut seen) = (Cost::default(), SmallVec::<[VirtReg; CROWD]>::new());
        for occupant in state.allocation.matrix.occupants(unit).overlapping(&state.interval(self.reg).main) {
            if !seen.contains(&occupant.reg) {
                seen.push(occupant.reg);
                cost = cost.plus(self.rival_cost(state, occupant.reg).filter(|_| seen.len() < CROWD)?);
            }
        }
        Some(cost)
    }

    fn rival_cost(&self, state: &State, rival: VirtReg) -> Option<Cost> {
        let (stage, weight) = (state.progress.stage(rival), state.interval(rival).weight);
        let (ours, theirs) = (state.progress.evicting_generation(self.reg), state.progress.generation(rival));
        if stage == Stage::Done || ours == theirs || self.pinned.contains(&rival) {
            return None;
        }
        let has_its_hint = state.hinted_physical(rival) == state.physical(rival);
        let yields_to_hint = self.is_for_hint && stage < Stage::Spill && !has_its_hint;
        let is_lesser = ours > theirs && (yields_to_hint || state.interval(self.reg).weight > weight);
        // Evicting a later generation is a last resort.
        let copies = u32::from(has_its_hint) + if ours < theirs { 10 } else { 0 };
        let broken_hints = copies * state.function.class(rival).copy_cost().unwrap_or(u8::MAX.into());
        (is_lesser || self.is_urgent(state, rival)).then_some(Cost { broken_hints, heaviest: weight })
    }

    /// Whether the register cannot be spilled, and `rival` can or has more to choose from.
    fn is_urgent(&self, state: &State, rival: VirtReg) -> bool {
        !state.is_spillable(self.reg)
            && (state.is_spillable(rival) || state.choice_count(self.reg) < state.choice_count(rival))
    }
}

/// Whether some register other than `lost` holds no virtual register while `reg` is live.
fn has_another_place(state: &State, reg: VirtReg, lost: PhysReg) -> bool {
    let (matrix, range) = (&state.allocation.matrix, &state.interval(reg).main);
    let is_vacant = |unit: RegUnit| matrix.occupants(unit).overlapping(range).next().is_none();
    let order = state.orders.order(state.function.class(reg));
    order.iter().rev().any(|&other| other != lost && matrix.units(other).all(is_vacant))
}
