//! llc's rough estimate of register pressure in a loop, which decides what is worth hoisting.

use crate::mir::{BlockId, Function, IdVec, Inst, VirtReg};
use std::array;

/// SGPRs, AGPRs and VGPRs, as [`crate::target::pressure_set_names`] numbers them.
pub(super) type Weights = [i32; 3];

pub(super) struct Pressure {
    limits: Weights,
    current: Weights,
    /// What hoisting has added to every open scope.
    hoisted: Weights,
    /// For each open scope, the most that it or one around it began with, less `hoisted` at that time.
    peaks: Vec<Weights>,
    /// The number of the loop in which each register was last seen.
    seen: IdVec<VirtReg, u32>,
    loop_number: u32,
}

#[derive(Clone, Copy)]
enum Sighting {
    First,
    /// A register that the preheader reads without defining is taken to be live through it.
    FirstInPreheader,
    Later,
}

/// How the instruction changes pressure: its results add to it, and its last reads take from it.
fn change(inst: Inst, mut sight: impl FnMut(VirtReg) -> Sighting) -> Weights {
    let (function, mut weights) = (inst.function, Weights::default());
    let declared = if inst.is_implicit_def() { 0 } else { inst.opcode().operands().len() };
    for operand in inst.operands()[..declared].iter().filter_map(|operand| operand.as_reg()) {
        let Some(reg) = operand.reg.virt().filter(|_| !operand.is_implicit()) else { continue };
        let is_last = || operand.is_kill() || function.sole_use(reg).is_some();
        let sign = match sight(reg) {
            _ if operand.is_def() => 1,
            Sighting::FirstInPreheader if !is_last() => 1,
            Sighting::Later if is_last() => -1,
            _ => continue,
        };
        let Some(class) = function.virt_reg(reg).class else { continue };
        class.pressure_sets().for_each(|set| weights[set] += sign * class.weight() as i32);
    }
    weights
}

/// What hoisting the instruction adds all through the loop.
pub(super) fn cost(inst: Inst) -> Weights {
    change(inst, |_| Sighting::Later)
}

impl Pressure {
    pub fn new(function: &Function) -> Pressure {
        let (subtarget, info) = (&function.subtarget, &function.header.info);
        let waves = info.budget.work_group_occupancy.0;
        let scalar = subtarget.max_sgprs(waves, true).min(info.budget.max_sgprs);
        let vector = subtarget.max_vgprs(waves, info.dynamic_vgpr_block_size).min(info.budget.max_vector_registers);
        Pressure {
            limits: [scalar, vector, vector].map(|limit| limit as i32),
            current: Weights::default(),
            hoisted: Weights::default(),
            peaks: Vec::new(),
            seen: IdVec::filled(function.virt_reg_count(), 0),
            loop_number: 0,
        }
    }

    /// Starts from what the preheader, and the straight code that leads to it, leaves live.
    pub fn enter_loop(&mut self, function: &Function, preheader: BlockId) {
        (self.current, self.hoisted) = Default::default();
        self.peaks.clear();
        self.loop_number += 1;
        let earlier = |&block: &BlockId| match *function.block(block).predecessors() {
            [only] if Some(block) != function.entry() => {
                function.block_end(block).filter(|end| end.conditional.is_none()).map(|_| only)
            }
            _ => None,
        };
        let blocks: Vec<_> = std::iter::successors(Some(preheader), earlier).collect();
        for inst in blocks.into_iter().rev().flat_map(|block| function.bundles(block)) {
            self.apply(inst, Sighting::FirstInPreheader);
        }
    }

    pub fn pass(&mut self, inst: Inst) {
        self.apply(inst, Sighting::First);
    }

    fn apply(&mut self, inst: Inst, first: Sighting) {
        let is_known = |seen: &mut u32| std::mem::replace(seen, self.loop_number) == self.loop_number;
        let weights = change(inst, |reg| if is_known(&mut self.seen[reg]) { Sighting::Later } else { first });
        self.current = array::from_fn(|set| (self.current[set] + weights[set]).max(0));
    }

    pub fn open_scope(&mut self) {
        let outer = self.peaks.last().copied().unwrap_or([i32::MIN; 3]);
        self.peaks.push(array::from_fn(|set| outer[set].max(self.current[set] - self.hoisted[set])));
    }

    pub fn close_scope(&mut self) {
        self.peaks.pop();
    }

    pub fn note_hoisted(&mut self, cost: Weights) {
        self.hoisted = array::from_fn(|set| self.hoisted[set] + cost[set]);
    }

    /// Whether `cost` would bring any open scope to a limit.
    pub fn would_be_high(&self, cost: Weights) -> bool {
        let Some(peak) = self.peaks.last() else { return false };
        (0..cost.len()).any(|set| cost[set] > 0 && peak[set] + self.hoisted[set] + cost[set] >= self.limits[set])
    }
}
