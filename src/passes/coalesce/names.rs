//! Keeps long chains of joins linear.
//!
//! llc's choice of the register that survives a join is often the new, small one, which means renaming all that was
//! joined so far. In that case the two registers trade places: the large one stays in the code and takes over the small
//! one's name, and all registers are renumbered to their names once, at the end.

use super::Coalescer;
use super::pair::VirtualPair;
use crate::mir::VirtReg;
use rustc_hash::{FxHashMap, FxHashSet};

/// Below this many operands, renaming is cheap and keeps llc's order of operands exactly.
const MANY_OPERANDS: usize = 128;

/// The number that a register will be printed with, where that is not its own.
#[derive(Default)]
pub struct Names(FxHashMap<VirtReg, VirtReg>);

impl Names {
    pub fn of(&self, reg: VirtReg) -> VirtReg {
        self.0.get(&reg).copied().unwrap_or(reg)
    }
}

impl Coalescer<'_> {
    /// The pair to rename by, once its intervals are merged.
    pub(super) fn with_fewer_operands_absorbed(&mut self, pair: VirtualPair) -> VirtualPair {
        let (kept, absorbed) = (pair.kept.reg, pair.absorbed.reg);
        let has_more_than = |reg, count| self.function.all_mentions(reg).nth(count).is_some();
        if pair.absorbed.place.is_some()
            || !has_more_than(absorbed, MANY_OPERANDS)
            || has_more_than(kept, MANY_OPERANDS)
        {
            return pair;
        }
        let names = [(kept, self.names.of(absorbed)), (absorbed, self.names.of(kept))];
        self.names.0.extend(names);
        let infos = [(kept, *self.function.virt_reg(absorbed)), (absorbed, *self.function.virt_reg(kept))];
        infos.into_iter().for_each(|(reg, info)| *self.function.virt_reg_mut(reg) = info);
        let joined = self.liveness.intervals.take(kept);
        self.liveness.intervals.put(absorbed, joined);
        if self.to_shrink.remove(&kept) {
            self.to_shrink.insert(absorbed);
        }
        pair.swapped()
    }

    pub(super) fn restore_names(&mut self) {
        if self.names.0.is_empty() {
            return;
        }
        let names = std::mem::take(&mut self.names);
        self.function.renumber_virt_regs(|reg| names.of(reg));
        let intervals = &mut self.liveness.intervals;
        let moved: Vec<_> = names.0.iter().map(|(&reg, &name)| (name, intervals.take(reg))).collect();
        moved.into_iter().for_each(|(name, interval)| intervals.put(name, interval));
        self.notes.with_gaps = self.notes.with_gaps.iter().map(|&reg| names.of(reg)).collect::<FxHashSet<_>>();
    }
}
