//! The order in which copies are tried: inner loops first and, at each depth, copies that reach across blocks first.

use super::Coalescer;
use super::attempt::Outcome;
use super::pair::moved_parts;
use crate::analysis::Loops;
use crate::mir::{BlockId, Inst, InstId, VirtReg};
use crate::passes::Settings;
use std::cmp::Reverse;

impl Coalescer<'_> {
    pub(super) fn visit_copies(&mut self, loops: &Loops, options: &Settings) {
        let globals_first = options.switch("join-globalcopies") != Some(false);
        let postpones_terminals = options.switch("terminal-rule") != Some(false);
        let (mut remaining, mut locals, mut globals) = (Vec::new(), Vec::new(), Vec::new());
        let mut depth = u32::MAX;
        for block in self.blocks_by_priority(loops, options.is_on("join-splitedges")) {
            if loops.depth(block) < depth {
                self.try_each(&mut locals);
                remaining.append(&mut locals);
                depth = loops.depth(block);
            }
            let copies: Vec<_> = self.function.insts(block).filter(|&inst| moved_parts(inst).is_some()).collect();
            let rivals = if postpones_terminals { self.rivals(&copies) } else { Vec::new() };
            let mut terminals = Vec::new();
            let mut add = |copy: Inst| {
                if globals_first && self.is_local(copy) { locals.push(copy.id) } else { globals.push(copy.id) }
            };
            for copy in copies {
                if self.blocks_better_copy(copy, &rivals) { terminals.push(copy) } else { add(copy) }
            }
            terminals.into_iter().for_each(add);
            self.try_each(&mut globals);
            remaining.append(&mut globals);
        }
        self.shrink_postponed();
        self.try_each(&mut locals);
        remaining.append(&mut locals);
        while self.try_each(&mut remaining) {}
        self.shrink_postponed();
    }

    fn blocks_by_priority(&self, loops: &Loops, edges_first: bool) -> Vec<BlockId> {
        let mut blocks: Vec<_> = self.function.blocks().collect();
        blocks.sort_by_cached_key(|&id| {
            let block = self.function.block(id);
            let edges = (block.predecessors().len(), block.successors().len());
            let only_copies = || self.function.bundles(id).all(|inst| inst.is_copy_like() || inst.is_barrier());
            (Reverse((loops.depth(id), edges_first && edges == (1, 1) && only_copies(), edges.0 + edges.1)), id)
        });
        blocks
    }

    /// Tries each copy and keeps those that may succeed later. Returns whether any went.
    fn try_each(&mut self, copies: &mut Vec<InstId>) -> bool {
        let mut progress = false;
        copies.retain(|&copy| {
            let outcome = if self.function.inst(copy).is_placed() { self.attempt(copy) } else { Outcome::Never };
            progress |= outcome == Outcome::Removed;
            outcome == Outcome::NotYet
        });
        progress
    }

    /// Whether one of its registers lives in a single block.
    fn is_local(&self, copy: Inst) -> bool {
        let Some((to, from)) = copy.copy_operands().filter(|(_, from)| !from.is_undef()) else { return false };
        let in_one_block = |reg: VirtReg| self.liveness.sole_block(&self.liveness.intervals[reg].main).is_some();
        to.reg.virt().zip(from.reg.virt()).is_some_and(|(to, from)| in_one_block(to) || in_one_block(from))
    }

    fn has_other_copy(&self, reg: VirtReg, known: InstId) -> bool {
        self.function.mentions(reg).any(|other| other.inst != known && self.function.inst(other.inst).is_copy_like())
    }

    /// Sorted pairs of a register and one that it is copied to or from in the block, and that has further copies.
    fn rivals(&self, copies: &[Inst]) -> Vec<(VirtReg, VirtReg)> {
        let mut rivals = Vec::new();
        for (copy, (to, from)) in copies.iter().filter_map(|&copy| Some((copy.id, virtual_ends(copy)?))) {
            rivals.extend([(to, from), (from, to)].into_iter().filter(|&(_, rival)| self.has_other_copy(rival, copy)));
        }
        rivals.sort_unstable();
        rivals.dedup();
        rivals
    }

    /// Whether the copy's result is copied nowhere else, yet joining it would rule out another copy of its source.
    fn blocks_better_copy(&self, copy: Inst, rivals: &[(VirtReg, VirtReg)]) -> bool {
        let (intervals, Some((to, from))) = (&self.liveness.intervals, virtual_ends(copy)) else { return false };
        let mut of_source = rivals[rivals.partition_point(|&(reg, _)| reg < from)..]
            .iter()
            .take_while(|pair| pair.0 == from)
            .peekable();
        of_source.peek().is_some()
            && !self.has_other_copy(to, copy.id)
            && of_source.any(|&(_, rival)| intervals[rival].main.overlaps(&intervals[to].main))
    }
}

fn virtual_ends(copy: Inst) -> Option<(VirtReg, VirtReg)> {
    moved_parts(copy).and_then(|(to, from)| to.0.virt().zip(from.0.virt()))
}
