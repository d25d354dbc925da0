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
            let copies = self.function.insts(block).filter(|&inst| moved_parts(inst).is_some());
            let mut terminals = Vec::new();
            let mut add = |copy: Inst| {
                if globals_first && self.is_local(copy) { locals.push(copy.id) } else { globals.push(copy.id) }
            };
            for copy in copies {
                if postpones_terminals && self.blocks_better_copy(copy) { terminals.push(copy) } else { add(copy) }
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

    /// Whether the copy's result is copied nowhere else, yet joining it would rule out another copy of its source.
    fn blocks_better_copy(&self, copy: Inst) -> bool {
        let (function, intervals) = (&*self.function, &self.liveness.intervals);
        let Some((to, from)) = moved_parts(copy).and_then(|(to, from)| to.0.virt().zip(from.0.virt())) else {
            return false;
        };
        let other_copies = |reg: VirtReg, known: InstId| {
            let insts = function.mentions(reg).map(|mention| function.inst(mention.inst));
            insts.filter(move |inst| inst.id != known && inst.is_copy_like())
        };
        other_copies(to, copy.id).next().is_none()
            && other_copies(from, copy.id).filter(|other| other.block() == copy.block()).any(|other| {
                let rival = moved_parts(other).and_then(|(to, source)| if to.0 == from { source } else { to }.0.virt());
                rival.is_some_and(|rival| {
                    other_copies(rival, other.id).next().is_some()
                        && intervals[rival].main.overlaps(&intervals[to].main)
                })
            })
    }
}
