//! The last resort for a register that cannot be spilled: take a physical register by force, and find new places for
//! those that had it, by the same means if need be.

use super::choices::Choices;
use super::queue::{Queue, Stage};
use super::select::{Allocator, Outcome};
use crate::diagnostic::Diagnostic;
use crate::mir::VirtReg;
use crate::target::PhysReg;

const MAX_DEPTH: usize = 5;
/// A unit with this many registers in the way is not tried.
const CROWD: usize = 8;
/// The search is exponential, so for one register it gives up after this many attempts.
const MAX_ATTEMPTS: usize = 200_000;

#[derive(Default)]
pub struct Recoloring {
    /// Those that the attempts under way have placed, which must stay.
    pub pinned: Vec<VirtReg>,
    /// What they displaced, to put back if they fail.
    displaced: Vec<(VirtReg, PhysReg)>,
    depth: usize,
    attempts: usize,
}

impl Recoloring {
    pub fn reset(&mut self) {
        self.pinned.clear();
        self.displaced.clear();
        self.attempts = 0;
    }
}

impl Allocator<'_> {
    pub fn recolor(
        &mut self,
        reg: VirtReg,
        choices: &Choices,
        pending: &mut Vec<VirtReg>,
    ) -> Result<Outcome, Diagnostic> {
        if self.recoloring.depth >= MAX_DEPTH {
            return Ok(Outcome::Stuck);
        }
        self.recoloring.pinned.push(reg);
        let (pinned, displaced) = (self.recoloring.pinned.len(), self.recoloring.displaced.len());
        for physical in choices.iter() {
            self.recoloring.attempts += 1;
            if self.recoloring.attempts > MAX_ATTEMPTS {
                break;
            }
            let Some(rivals) = self.movable_rivals(reg, physical) else { continue };
            let mut side_effects = Vec::new();
            let succeeded = self.displace(reg, physical, &rivals, &mut side_effects)?;
            // Placing the others may have deleted the code that needed `reg`.
            let is_needed = self.state.unassign(reg).is_some();
            if succeeded {
                pending.append(&mut side_effects);
                self.state.journal.count("live ranges placed by recolouring");
                self.recoloring.pinned.retain(|&other| is_needed || other != reg);
                return Ok(if is_needed { Outcome::Fits(physical) } else { Outcome::Replaced });
            }
            self.recoloring.pinned.truncate(pinned);
            pending.extend(side_effects.into_iter().filter(|other| !rivals.contains(other)));
            self.put_back(displaced);
        }
        Ok(Outcome::Stuck)
    }

    /// The registers in the way, if each has a chance of finding another place.
    fn movable_rivals(&mut self, reg: VirtReg, physical: PhysReg) -> Option<Vec<VirtReg>> {
        if self.state.is_barred(reg, physical) {
            return None;
        }
        let state = &self.state;
        let has_tied_def = |reg: VirtReg| state.function.defs(reg).any(|def| def.operand.tied_to().is_some());
        // One that is in the very same position would fail in the same way.
        let is_as_stuck = |rival: VirtReg| {
            state.progress.stage(rival) == Stage::Done
                && state.function.class(rival) == state.function.class(reg)
                && state.physical(rival) == Some(physical)
                && (!has_tied_def(reg) || has_tied_def(rival))
        };
        let mut rivals = Vec::new();
        for unit in state.allocation.matrix.units(physical) {
            let of_unit = Some(state.rivals(reg, unit, CROWD)).filter(|rivals| rivals.len() < CROWD)?;
            for rival in of_unit.into_iter().rev() {
                if is_as_stuck(rival) || self.recoloring.pinned.contains(&rival) {
                    return None;
                }
                rivals.extend((!rivals.contains(&rival)).then_some(rival));
            }
        }
        Some(rivals)
    }

    /// Gives `physical` to `reg`, and returns whether all of `rivals` found other places.
    fn displace(
        &mut self,
        reg: VirtReg,
        physical: PhysReg,
        rivals: &[VirtReg],
        side_effects: &mut Vec<VirtReg>,
    ) -> Result<bool, Diagnostic> {
        let mut queue = Queue::default();
        for &rival in rivals {
            queue.push(rival, self.state.prioritize(rival));
            self.recoloring.displaced.extend(self.state.unassign(rival).map(|had| (rival, had)));
        }
        self.state.assign(reg, physical);
        while let Some(rival) = queue.pop() {
            self.recoloring.depth += 1;
            let outcome = self.select(rival, side_effects)?;
            self.recoloring.depth -= 1;
            match outcome {
                Outcome::Fits(place) => {
                    self.state.assign(rival, place);
                    self.recoloring.pinned.push(rival);
                }
                Outcome::Replaced if self.state.interval(rival).main.is_empty() => {}
                _ => return Ok(false),
            }
        }
        Ok(true)
    }

    /// Undoes the displacements from the given one on.
    fn put_back(&mut self, first: usize) {
        let displaced = self.recoloring.displaced.split_off(first);
        for &(reg, _) in &displaced {
            self.state.unassign(reg);
        }
        for (reg, physical) in displaced {
            let is_needed = !self.state.interval(reg).main.is_empty() && self.state.function.is_mentioned(reg);
            if !is_needed || self.state.physical(reg).is_some() {
                continue;
            }
            // A rival may have evicted its way in, or been split into pieces that did.
            if self.state.allocation.matrix.meets_occupant(self.state.interval(reg), physical) {
                self.state.enqueue(reg);
            } else {
                self.state.assign(reg, physical);
            }
        }
    }
}
