//! Taking a physical register from virtual ones that deserve it less.

use super::State;
use super::choices::Choices;
use super::queue::Stage;
use super::vacancy::UnitCache;
use crate::mir::VirtReg;
use crate::passes::allocation::Occupant;
use crate::target::{PhysReg, RegUnit};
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
    weight: f32,
    generation: u32,
    /// Those that recolouring has settled.
    pinned: &'a [VirtReg],
    /// Whether the register sought is its hint, which justifies evicting heavier ones that can still be split.
    is_for_hint: bool,
    /// What a candidate must cost less than. It only falls.
    limit: Cost,
    /// A cost is `None` if the unit cannot be had within the limit.
    unit_costs: UnitCache<Option<Cost>>,
    /// Recent rivals, and whether each has somewhere else to go.
    has_place: SmallVec<[(VirtReg, bool); CROWD]>,
}

impl<'a> Eviction<'a> {
    pub fn new(state: &State, reg: VirtReg, pinned: &'a [VirtReg]) -> Eviction<'a> {
        let (weight, generation) = (state.interval(reg).weight, state.progress.evicting_generation(reg));
        let (unit_costs, has_place) = Default::default();
        Eviction { reg, weight, generation, pinned, is_for_hint: false, limit: Cost::UNLIMITED, unit_costs, has_place }
    }

    /// Whether `hint` can be had without breaking another's hint.
    pub fn can_take_hint(mut self, state: &mut State, hint: PhysReg) -> bool {
        (self.is_for_hint, self.limit) = (true, Cost { broken_hints: 1, heaviest: 0.0 });
        self.cost(state, hint).is_some()
    }

    /// The register that is cheapest to free. To spare a callee-saved register, only lighter ones may be evicted.
    pub fn cheapest(mut self, state: &mut State, choices: &Choices, spares_callee_saved: bool) -> Option<PhysReg> {
        if spares_callee_saved {
            self.limit = Cost { broken_hints: 0, heaviest: self.weight };
        }
        let mut best = None;
        for physical in choices.iter() {
            if spares_callee_saved && (state.is_unused_callee_saved(physical) || state.is_barred(self.reg, physical)) {
                continue;
            }
            if let Some(cost) = self.cost(state, physical) {
                (best, self.limit) = (Some(physical), cost);
                if choices.is_hint(physical) {
                    break;
                }
            }
        }
        best
    }

    #[inline]
    fn cost(&mut self, state: &mut State, physical: PhysReg) -> Option<Cost> {
        let mut total = Cost::default();
        for unit in state.allocation.matrix.units(physical) {
            let cost = match self.unit_costs.get(unit) {
                Some(&known) => known,
                None => *self.unit_costs.put(unit, self.unit_cost(state, unit)),
            };
            total = Some(total.plus(cost?)).filter(|&total| total < self.limit)?;
        }
        (!state.is_barred(self.reg, physical) && self.displaces_kindly(state, physical)).then_some(total)
    }

    /// When there is an alternative, one local range may displace another only if that has somewhere to go.
    fn displaces_kindly(&mut self, state: &State, physical: PhysReg) -> bool {
        let (reg, matrix) = (self.reg, &state.allocation.matrix);
        let range = &state.interval(reg).main;
        if self.limit == Cost::UNLIMITED || !range.is_empty() && !state.is_local(reg) {
            return true;
        }
        let mut rivals = matrix.units(physical).flat_map(|unit| matrix.occupants(unit).overlapping(range));
        rivals.all(|Occupant { reg: rival, .. }| {
            if let Some(known) = self.has_place.iter().find(|known| known.0 == rival) {
                return known.1;
            }
            let has_place = self.is_urgent(state, rival) || !state.is_local(rival) || has_another_place(state, rival);
            if self.has_place.len() == CROWD {
                self.has_place.remove(0);
            }
            self.has_place.push((rival, has_place));
            has_place
        })
    }

    fn unit_cost(&self, state: &State, unit: RegUnit) -> Option<Cost> {
        let (occupants, range) = (state.allocation.matrix.occupants(unit), &state.interval(self.reg).main);
        // The search for a free register has just met this one, and it alone mostly rules the unit out.
        let Some(first) = occupants.any_overlapping(range) else { return Some(Cost::default()) };
        let mut cost = self.rival_cost(state, first).filter(|&cost| cost < self.limit)?;
        let mut seen: SmallVec<[VirtReg; CROWD]> = smallvec::smallvec![first.reg];
        for occupant in occupants.overlapping(range) {
            if !seen.contains(&occupant.reg) {
                seen.push(occupant.reg);
                cost = cost.plus(self.rival_cost(state, occupant)?);
                if seen.len() == CROWD || cost >= self.limit {
                    return None;
                }
            }
        }
        Some(cost)
    }

    /// `None` if the occupant must stay, and maybe if it costs too much.
    #[inline]
    fn rival_cost(&self, state: &State, occupant: Occupant) -> Option<Cost> {
        let Occupant { reg: rival, weight, .. } = occupant;
        let is_too_heavy = weight >= self.weight && !self.is_for_hint && self.weight != f32::INFINITY;
        if is_too_heavy || (Cost { broken_hints: 0, heaviest: weight }) >= self.limit {
            return None;
        }
        let (stage, theirs) = (state.progress.stage(rival), state.progress.generation(rival));
        if stage == Stage::Done || self.generation == theirs || self.pinned.contains(&rival) {
            return None;
        }
        let has_its_hint = || state.hinted_physical(rival) == state.physical(rival);
        let yields_to_hint = self.is_for_hint && stage < Stage::Spill && !has_its_hint();
        let is_lesser = self.generation > theirs && (yields_to_hint || self.weight > weight);
        if !is_lesser && !self.is_urgent(state, rival) {
            return None;
        }
        // Evicting a later generation is a last resort.
        let copies = u32::from(has_its_hint()) + if self.generation < theirs { 10 } else { 0 };
        let copy_cost = state.function.class(rival).copy_cost().unwrap_or(u8::MAX.into());
        Some(Cost { broken_hints: copies * copy_cost, heaviest: weight })
    }

    /// Whether the register cannot be spilled, and `rival` can or has more to choose from.
    #[inline]
    fn is_urgent(&self, state: &State, rival: VirtReg) -> bool {
        self.weight == f32::INFINITY
            && (state.is_spillable(rival) || state.choice_count(self.reg) < state.choice_count(rival))
    }
}

/// Whether some register holds no virtual register while `reg`, which is assigned, is live.
fn has_another_place(state: &State, reg: VirtReg) -> bool {
    let (matrix, range) = (&state.allocation.matrix, &state.interval(reg).main);
    let mut taken = None;
    state.orders.order(state.function.class(reg)).iter().rev().any(|&other| {
        // The lowest unit that is in the way of one tuple is likely to be part of the next.
        if taken.is_none_or(|unit| !other.units().contains(&unit)) {
            taken = matrix.units(other).find(|&unit| matrix.occupants(unit).overlaps(range));
        }
        taken.is_none()
    })
}
