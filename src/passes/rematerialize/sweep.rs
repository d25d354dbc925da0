//! One walk through the function that, wherever the pressure is too high, takes values out until it fits.

use super::Search;
use super::load::{Load, Walk};
use super::ranking::Rank;
use super::split::{MANY_USERS, Split};
use crate::analysis::{PressureLimits, RegisterFile, Slot};
use crate::mir::{Function, IdVec, InstId, VirtReg};
use std::collections::BinaryHeap;

/// A version, and how often it had been noticed when it was queued.
type Candidate = (VirtReg, u32);

/// The live versions. A rank holds until an operand next names the version, and is worked out only on demand.
#[derive(Default)]
struct Candidates {
    sightings: IdVec<VirtReg, u32>,
    unranked: Vec<Candidate>,
    /// For each [`RegisterFile`].
    ranked: [BinaryHeap<(Rank, Candidate)>; 4],
}

impl Candidates {
    fn notice(&mut self, version: VirtReg) {
        let sightings = self.sightings.grown_to(version);
        *sightings += 1;
        self.unranked.push((version, *sightings));
    }
}

pub struct Sweep<'a, 'b> {
    search: &'a mut Search<'b>,
    limits: PressureLimits,
    walk: Walk,
    candidates: Candidates,
    /// Versions with many users that could not be split. Trying at each of those would take too long.
    is_hopeless: IdVec<VirtReg, bool>,
    splits: Vec<Split>,
}

impl<'a, 'b> Sweep<'a, 'b> {
    pub fn new(search: &'a mut Search<'b>, limits: PressureLimits) -> Sweep<'a, 'b> {
        let walk = Walk::new(search.function, search.liveness);
        Sweep {
            search,
            limits,
            walk,
            candidates: Candidates::default(),
            is_hopeless: IdVec::default(),
            splits: Vec::new(),
        }
    }

    /// The load is exact if there were no splits.
    pub fn run(mut self) -> (Load, Vec<Split>) {
        let mut load = Load::new(self.search.function);
        while let Some((inst, moment)) = self.advance() {
            while !self.limits.admit(&self.walk.tracker.pressure())
                && self.search.function.inst(inst).is_placed()
                && let Some(version) = self.next_candidate(moment)
            {
                self.take_out(version, inst, moment);
            }
            load.add(self.search.function, inst, self.walk.tracker.pressure());
        }
        (load, self.splits)
    }

    fn advance(&mut self) -> Option<(InstId, Slot)> {
        let Search { function, liveness, rematerializer, .. } = &*self.search;
        self.walk.advance(function, liveness, &mut |reg| {
            if rematerializer.original(reg).is_some() {
                self.candidates.notice(reg);
            }
        })
    }

    /// The best of those in a file that is too full. It is not offered again until it is next noticed.
    fn next_candidate(&mut self, moment: Slot) -> Option<VirtReg> {
        let Search { function, rematerializer, ranking, .. } = &*self.search;
        let Candidates { sightings, unranked, ranked } = &mut self.candidates;
        let tracker = &self.walk.tracker;
        let is_current =
            |&(version, sighting): &Candidate| sightings[version] == sighting && tracker.lanes(version).any();
        for candidate @ (version, _) in unranked.drain(..).filter(is_current) {
            let rank = ranking.rank(rematerializer.original(version)?, moment);
            ranked[RegisterFile::of(function.class(version)) as usize].push((rank, candidate));
        }
        loop {
            let crowded =
                RegisterFile::ALL.into_iter().filter(|&file| self.limits.excess_in(&tracker.pressure(), file) > 0);
            let file = crowded.max_by_key(|&file| ranked[file as usize].peek().copied().map(|best| best.0))?;
            let (_, candidate) = ranked[file as usize].pop()?;
            if is_current(&candidate) && self.is_hopeless.get(candidate.0) != Some(&true) {
                return Some(candidate.0);
            }
        }
    }

    fn take_out(&mut self, version: VirtReg, inst: InstId, moment: Slot) {
        if self.search.is_needed_at_once(version, inst, moment) {
            return;
        }
        let first_new = self.search.function.virt_reg_count();
        let Some(split) = self.search.split(version, moment) else {
            *self.is_hopeless.grown_to(version) = has_many_users(self.search.function, version);
            return;
        };
        self.splits.push(split);
        // The interval of a much-used input waits for the end of the sweep. The next one makes up for the error.
        let Search { function, liveness, rematerializer, .. } = &mut *self.search;
        let is_urgent = |function: &Function, reg: VirtReg| {
            reg == version || reg.index() >= first_new || !has_many_users(function, reg)
        };
        for reg in rematerializer.update_liveness_of(function, liveness, is_urgent) {
            self.walk.refresh(function, liveness, reg);
        }
    }
}

fn has_many_users(function: &Function, reg: VirtReg) -> bool {
    function.uses(reg).nth(MANY_USERS).is_some()
}
