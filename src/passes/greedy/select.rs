//! The main loop, and the order in which it tries its remedies on one register.

use super::State;
use super::choices::Choices;
use super::evict::Eviction;
use super::hint_repair::BrokenHints;
use super::queue::Stage;
use super::recolor::Recoloring;
use super::spill::StoredValues;
use super::split::{Regions, Uses};
use super::waterfalls::Waterfalls;
use super::{shortage, spill, split};
use crate::analysis::Frequency;
use crate::diagnostic::Diagnostic;
use crate::mir::VirtReg;
use crate::target::PhysReg;

pub enum Outcome {
    /// This register is free for it now.
    Fits(PhysReg),
    /// It was put off, or others took its place.
    Replaced,
    Stuck,
}

pub struct Allocator<'a> {
    pub state: State<'a>,
    pub recoloring: Recoloring,
    regions: Regions,
    stored: StoredValues,
    broken_hints: BrokenHints,
    /// Of saving and restoring one more callee-saved register.
    save_cost: Frequency,
}

impl<'a> Allocator<'a> {
    pub fn new(state: State<'a>) -> Allocator<'a> {
        Allocator {
            save_cost: save_cost(state.frequencies.entry()),
            state,
            recoloring: Recoloring::default(),
            regions: Regions::default(),
            stored: StoredValues::default(),
            broken_hints: BrokenHints::default(),
        }
    }

    pub fn run(mut self) -> Result<State<'a>, Diagnostic> {
        for reg in self.state.function.virt_regs() {
            if self.state.function.is_mentioned(reg) {
                self.state.liveness.ensure(self.state.function, reg);
                self.state.weigh(reg);
                self.state.enqueue(reg);
            }
        }
        self.drain_queue()?;
        self.broken_hints.repair(&mut self.state);
        let mut waterfalls = Waterfalls::find(&self.state);
        while waterfalls.protect_registers(&mut self.state) {
            self.drain_queue()?;
        }
        waterfalls.add_reads(&mut self.state);
        self.stored.merge_spills(&mut self.state)?;
        waterfalls.protect_slots(&mut self.state);
        self.state.erase_templates();
        Ok(self.state)
    }

    fn drain_queue(&mut self) -> Result<(), Diagnostic> {
        let mut pending = Vec::new();
        while let Some(reg) = self.state.queue.pop() {
            if self.discard_if_unused(reg) || self.state.physical(reg).is_some() {
                continue;
            }
            self.recoloring.reset();
            match self.select(reg, &mut pending)? {
                Outcome::Fits(physical) => {
                    self.state.assign(reg, physical);
                    self.state.explain(reg, |_| format!("gets ${}", physical.name()));
                }
                Outcome::Replaced => {}
                Outcome::Stuck => return Err(shortage::report(&self.state, reg)),
            }
            for reg in pending.drain(..) {
                if !self.discard_if_unused(reg) {
                    self.state.enqueue(reg);
                }
            }
        }
        Ok(())
    }

    fn discard_if_unused(&mut self, reg: VirtReg) -> bool {
        let is_unused = !self.state.function.is_mentioned(reg);
        if is_unused {
            self.state.unassign(reg);
            self.state.liveness.intervals.remove(reg);
        }
        is_unused
    }

    /// Finds a place for `reg`. Registers that must be queued as a result go to `pending`.
    pub fn select(&mut self, reg: VirtReg, pending: &mut Vec<VirtReg>) -> Result<Outcome, Diagnostic> {
        self.state.allocation.matrix.forget_intervals();
        let choices = self.state.choices(reg);
        let free = self.find_free(reg, &choices, pending);
        if let Some(physical) = free
            && (!pending.is_empty()
                || !self.state.is_unused_callee_saved(physical)
                || self.is_worth_saving(reg, &choices, pending))
        {
            return Ok(Outcome::Fits(physical));
        }
        if !pending.is_empty() {
            return Ok(Outcome::Replaced);
        }
        let stage = self.state.progress.stage(reg);
        if stage != Stage::Split
            && let Some(physical) = self.take_by_eviction(reg, &choices, free.is_some(), pending)
        {
            return Ok(Outcome::Fits(physical));
        }
        if stage < Stage::Split {
            // What it must be split around is only known once the smaller ranges are placed.
            self.state.progress.set_stage(reg, Stage::Split);
            pending.push(reg);
        } else if stage < Stage::Spill && !self.state.interval(reg).main.is_empty() {
            pending.extend(split::split(&mut self.state, &mut self.regions, reg, &choices));
        }
        if pending.is_empty() {
            if stage == Stage::Done || !self.state.is_spillable(reg) {
                return self.recolor(reg, &choices, pending);
            }
            pending.extend(spill::spill(&mut self.state, &mut self.stored, reg)?);
        }
        Ok(Outcome::Replaced)
    }

    /// The first free register, unless its hint can be won, by eviction or for a piece of it.
    fn find_free(&mut self, reg: VirtReg, choices: &Choices, pending: &mut Vec<VirtReg>) -> Option<PhysReg> {
        let free = self.state.first_free(reg, choices)?;
        let hint = self.state.function.virt_reg(reg).hint.and_then(|hint| hint.phys());
        let Some(hint) = hint.filter(|&hint| choices.is_hint(hint) && !choices.is_hint(free)) else {
            return Some(free);
        };
        if Eviction::new(&self.state, reg, &self.recoloring.pinned).can_take_hint(&mut self.state, hint) {
            self.state.evict(reg, hint, pending);
            return Some(hint);
        }
        if let Some(pieces) = self.regions.split_for_hint(&mut self.state, reg, hint) {
            pending.extend(pieces);
            return None;
        }
        self.broken_hints.add(reg);
        Some(free)
    }

    /// Whether a new callee-saved register costs less than spilling or splitting. If a split is cheaper, it is made.
    fn is_worth_saving(&mut self, reg: VirtReg, choices: &Choices, pending: &mut Vec<VirtReg>) -> bool {
        let state = &mut self.state;
        match state.progress.stage(reg) {
            _ if self.save_cost == Frequency::ZERO => true,
            Stage::Spill if state.is_spillable(reg) => Uses::of(state, reg).spill_cost(state) >= self.save_cost,
            Stage::New | Stage::Assign => {
                let costless: Vec<_> = choices.iter().filter(|&other| !state.is_unused_callee_saved(other)).collect();
                let pieces = self.regions.split_if_cheaper(state, reg, costless, self.save_cost);
                pieces.map(|pieces| pending.extend(pieces)).is_none()
            }
            _ => true,
        }
    }

    fn take_by_eviction(
        &mut self,
        reg: VirtReg,
        choices: &Choices,
        spares_callee_saved: bool,
        pending: &mut Vec<VirtReg>,
    ) -> Option<PhysReg> {
        let eviction = Eviction::new(&self.state, reg, &self.recoloring.pinned);
        let physical = eviction.cheapest(&mut self.state, choices, spares_callee_saved)?;
        self.state.evict(reg, physical, pending);
        if self.state.function.virt_reg(reg).hint.is_some_and(|hint| hint != physical) {
            self.broken_hints.add(reg);
        }
        Some(physical)
    }
}

/// 100 on a scale where the entry block runs 16,384 times, rounded as llc does for each size of number.
fn save_cost(entry: Frequency) -> Frequency {
    const COST: u64 = 100;
    const SCALE: u64 = 1 << 14;
    match entry.0 {
        entry @ ..SCALE => Frequency(COST).scaled(entry, SCALE),
        entry @ ..=0xFFFF_FFFF => Frequency((COST << 31) / Frequency(1 << 31).scaled(SCALE, entry).0),
        entry => Frequency(COST * (entry / SCALE)),
    }
}
