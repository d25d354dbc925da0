//! Merges the copies that bring one value back into the remainder, which are stores if the remainder is spilled.

use super::editor::{Editor, Holding, Mode, REMAINDER};
use crate::analysis::{Frequency, Slot, ValueId};
use crate::mir::BlockId;
use std::collections::BTreeMap;

/// Where one def would do for all the defs of a value that were seen so far.
struct Cover {
    block: BlockId,
    /// `None` if the block has no def yet.
    def: Option<Slot>,
    /// Of the defs, as llc counts it: without those in the block that covered them when they were seen.
    cost: Frequency,
}

impl Editor<'_, '_> {
    pub fn merge_back_copies(&mut self) {
        let mut defs_of = BTreeMap::<ValueId, Vec<Slot>>::new();
        for (_, def) in self.pieces[REMAINDER].main.values() {
            // Where the value is recomputed, the remainder will probably vanish.
            if let Some(value) = self.parent.main.value_at(def).filter(|value| !self.is_recomputed[value.index()]) {
                defs_of.entry(value).or_default().push(def);
            }
        }
        defs_of
            .retain(|&value, defs| defs.len() > 1 && !matches!(self.holdings[&(REMAINDER, value)], Holding::Once(_)));
        let mut needless = Vec::new();
        for (value, defs) in defs_of {
            let known = needless.len();
            match self.single_def(value, &defs) {
                Some(kept) => needless.extend(defs.iter().filter(|&&def| def != kept)),
                None if self.mode == Mode::FewestExecuted => {
                    needless.extend(defs.iter().filter(|&&def| defs.iter().any(|&other| self.precedes(other, def))));
                }
                None => {}
            }
            if needless.len() > known {
                self.work_out_from_reads(REMAINDER, value);
            }
        }
        needless.into_iter().for_each(|def| self.remove_copy(def));
    }

    /// Whether every path to `second` passes `first`.
    fn precedes(&self, first: Slot, second: Slot) -> bool {
        let [above, below] = [first, second].map(|slot| self.state.liveness.slots.block_at(slot));
        if above == below { first < second } else { self.state.liveness.dominators.dominates(above, below) }
    }

    /// One def that serves for all of `defs`, which is added if none of them does and that pays.
    fn single_def(&mut self, value: ValueId, defs: &[Slot]) -> Option<Slot> {
        let first_def = self.parent.main.def(value);
        if defs.contains(&first_def) {
            return Some(first_def);
        }
        let cover = self.cover(defs)?;
        if cover.def.is_some() {
            return cover.def;
        }
        let block = self.outside_loops(cover.block, self.state.liveness.slots.block_at(first_def));
        let slot = self.last_slot(block);
        let is_too_hot = self.mode == Mode::FewestExecuted && self.state.frequencies[block] > cover.cost;
        if is_too_hot || slot <= first_def || self.state.is_sealed(block, self.edit.parent) {
            return None;
        }
        Some(self.copy_into(REMAINDER, value, slot, self.state.last_place(block, &self.parent.main)))
    }

    fn cover(&self, defs: &[Slot]) -> Option<Cover> {
        let liveness = &self.state.liveness;
        let mut cover = Cover { block: liveness.slots.block_at(defs[0]), def: Some(defs[0]), cost: Frequency::ZERO };
        for &def in &defs[1..] {
            let block = liveness.slots.block_at(def);
            if block == cover.block {
                cover.def = Some(cover.def.map_or(def, |known| known.min(def)));
                continue;
            }
            let common = liveness.dominators.nearest_common(cover.block, block)?;
            if common != cover.block {
                (cover.block, cover.def) = (common, (common == block).then_some(def));
            }
            cover.cost += self.state.frequencies[block];
        }
        Some(cover)
    }

    /// The dominator of `block`, no higher than `def_block`, that is in the fewest loops.
    fn outside_loops(&self, mut block: BlockId, def_block: BlockId) -> BlockId {
        let (loops, dominators) = (&self.state.loops, &self.state.liveness.dominators);
        let mut best = block;
        while let Some(id) = loops.innermost(block).filter(|&id| Some(id) != loops.innermost(def_block)) {
            if loops.depth(block) < loops.depth(best) {
                best = block;
            }
            match dominators.parent(loops[id].header).filter(|&above| dominators.dominates(def_block, above)) {
                Some(above) => block = above,
                None => return best,
            }
        }
        block
    }

    /// Deletes a copy into the remainder. The piece that it read from then ends at its last other read.
    fn remove_copy(&mut self, def: Slot) {
        let Some(copy) = self.inst_at(def) else { return };
        let previous = copy.earlier().find(|inst| !inst.is_debug_or_probe()).map(|inst| inst.bundle_head());
        let reader = previous.filter(|inst| inst.reads_virtual(self.edit.parent));
        let (copy, last_read) = (copy.id, reader.map(|inst| self.state.liveness.slots.of(inst.id).reg()));
        self.pieces[REMAINDER].remove_def(def);
        self.state.liveness.slots.release_bundle(self.state.function.inst(copy));
        self.state.function.remove_bundle(copy);
        let Some((&start, (end, piece))) = self.owners.0.range_mut(..def).next_back().filter(|span| span.1.0 == def)
        else {
            return;
        };
        match (last_read.filter(|&read| read > start), *piece, self.parent.main.value_at(def)) {
            (Some(read), ..) => *end = read,
            (None, piece, Some(value)) => self.work_out_from_reads(piece, value),
            _ => {}
        }
    }
}
