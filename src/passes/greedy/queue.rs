//! Which register is allocated next, and how far each has come.

use super::State;
use super::state::Ledger;
use crate::analysis::{Liveness, Slot};
use crate::mir::{Function, IdVec, VirtReg};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// Each failure moves a register on, which is why allocation ends. It goes back only if it comes apart, or once for
/// a waterfall loop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Not queued yet.
    #[default]
    New,
    /// May take a free register or evict others.
    Assign,
    /// Found no register, and is split when the others have had their turn.
    Split,
    /// Came out of a split that did not make it smaller, so only splits that do are left.
    SplitSmaller,
    /// Is spilled if it finds no register.
    Spill,
    /// Was made by the spiller, and must get a register.
    Done,
}

#[derive(Clone, Copy, Default)]
struct Record {
    stage: Stage,
    /// A register may only evict those of an earlier generation, and they then join its own. That rules out cycles.
    generation: u32,
}

#[derive(Default)]
pub struct Progress {
    records: IdVec<VirtReg, Record>,
    last_generation: u32,
}

impl Progress {
    #[inline]
    fn record(&self, reg: VirtReg) -> Record {
        self.records.get(reg).copied().unwrap_or_default()
    }

    #[inline]
    pub fn stage(&self, reg: VirtReg) -> Stage {
        self.record(reg).stage
    }

    pub fn set_stage(&mut self, reg: VirtReg, stage: Stage) {
        self.records.grown_to(reg).stage = stage;
    }

    /// Sets the stage of a register that has none yet.
    pub fn start_at(&mut self, reg: VirtReg, stage: Stage) {
        let record = self.records.grown_to(reg);
        if record.stage == Stage::New {
            record.stage = stage;
        }
    }

    #[inline]
    pub fn generation(&self, reg: VirtReg) -> u32 {
        self.record(reg).generation
    }

    /// The generation that it has, or would get by evicting.
    pub fn evicting_generation(&self, reg: VirtReg) -> u32 {
        Some(self.generation(reg)).filter(|&generation| generation != 0).unwrap_or(self.last_generation + 1)
    }

    pub fn set_generation(&mut self, reg: VirtReg, generation: u32) {
        self.records.grown_to(reg).generation = generation;
        self.last_generation = self.last_generation.max(generation);
    }

    /// A register that came apart is smaller than it was, so its pieces get a fresh chance.
    pub fn note_component(&mut self, new: VirtReg, old: VirtReg) {
        if self.records.get(old).is_some() {
            self.records[old].stage = Stage::Assign;
            *self.records.grown_to(new) = self.records[old];
        }
    }
}

/// The highest priority leaves first, and of equals the lowest register.
#[derive(Default)]
pub struct Queue(BinaryHeap<(u32, Reverse<VirtReg>)>);

impl Queue {
    pub fn push(&mut self, reg: VirtReg, priority: u32) {
        self.0.push((priority, Reverse(reg)));
    }

    pub fn pop(&mut self) -> Option<VirtReg> {
        self.0.pop().map(|(_, Reverse(reg))| reg)
    }
}

/// The bits of a priority, from the weightiest down. Size or position fills the rest.
const NOT_DEFERRED: u32 = 1 << 31;
const HAS_KNOWN_HINT: u32 = 1 << 30;
const GLOBAL: u32 = 1 << 29;
const CLASS_SHIFT: u32 = 24;

impl State<'_> {
    /// Queues a register, unless it has its place or belongs to another round.
    pub fn enqueue(&mut self, reg: VirtReg) {
        if self.physical(reg).is_none() && self.is_in_round(reg) {
            let (mut ledger, function, liveness) = self.parts();
            ledger.requeue(function, liveness, reg);
        }
    }

    pub fn prioritize(&mut self, reg: VirtReg) -> u32 {
        let (mut ledger, function, liveness) = self.parts();
        ledger.prioritize(function, liveness, reg)
    }
}

impl Ledger<'_> {
    pub fn requeue(&mut self, function: &Function, liveness: &Liveness, reg: VirtReg) {
        let priority = self.prioritize(function, liveness, reg);
        self.queue.push(reg, priority);
    }

    /// Long ranges go first, as they are the hardest to place. Short local ones follow in program order, which packs
    /// them best.
    fn prioritize(&mut self, function: &Function, liveness: &Liveness, reg: VirtReg) -> u32 {
        self.progress.start_at(reg, Stage::Assign);
        let (stage, range, class) = (self.progress.stage(reg), &liveness.intervals[reg].main, function.class(reg));
        let size = range.size();
        if stage == Stage::Split {
            return size;
        }
        let is_long =
            class.has_global_priority() || (size / Slot::SPACING) as usize > 2 * self.orders.order(class).len();
        let is_short_local = stage == Stage::Assign && !is_long && liveness.sole_block(range).is_some();
        let (rank, scope) = match range.start().zip(liveness.slots.last()) {
            Some((start, last)) if is_short_local => (start.inst_distance_to(last) as u32, 0),
            _ => (size, GLOBAL),
        };
        let hint = function.virt_reg(reg).hint.and_then(|hint| self.allocation.assignment.resolve(hint));
        let hint = if hint.is_some() { HAS_KNOWN_HINT } else { 0 };
        NOT_DEFERRED | hint | scope | class.allocation_priority() << CLASS_SHIFT | rank.min((1 << CLASS_SHIFT) - 1)
    }
}
