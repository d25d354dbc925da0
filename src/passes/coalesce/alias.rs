//! A join that needs no plan: a whole copy whose result has one value, and lives only while its source keeps its own.
//!
//! A plan takes time in proportion to both registers, which a long chain of copies would pay for each link.

use super::Coalescer;
use super::pair::VirtualPair;
use crate::analysis::{LiveRange, Segment, Slot};
use crate::mir::InstId;

/// Below this many values in the source, a plan is as quick.
const FEWEST_VALUES: usize = 16;

impl Coalescer<'_> {
    pub(super) fn is_alias(&self, copy: InstId, pair: VirtualPair) -> bool {
        let (view, slot) = (self.function.inst(copy), self.liveness.slots.of(copy));
        let [source, alias] = [pair.kept.reg, pair.absorbed.reg].map(|reg| &self.liveness.intervals[reg]);
        source.main.defs.len() >= FEWEST_VALUES
            && [pair.kept.reg, pair.absorbed.reg].iter().all(|&reg| !self.debug_values.mention(self.names.of(reg)))
            && self.notes.joined.contains(&pair.kept.reg)
            && !pair.is_partial
            && view.is_full_copy()
            && !alias.has_subranges()
            && alias.main.defs[..] == [Some(slot.reg())]
            && source.lanes_at(slot, pair.class.lanes()) == pair.class.lanes()
            && source.subranges.iter().all(|subrange| stays_unchanged(&subrange.range, &alias.main, slot))
            && stays_unchanged(&source.main, &alias.main, slot)
    }

    /// Gives the kept interval the lifetime of the absorbed one, and erases the copy.
    pub(super) fn absorb_alias(&mut self, copy: InstId, pair: VirtualPair) {
        let slot = self.liveness.slots.of(copy);
        let alias = self.liveness.intervals.take(pair.absorbed.reg).main;
        let source = &mut self.liveness.intervals[pair.kept.reg];
        for range in source.subranges.iter_mut().map(|subrange| &mut subrange.range).chain([&mut source.main]) {
            let value = range.value_at(slot).expect("the copy reads every lane");
            range.add_segments(alias.segments.iter().map(|&segment| Segment { value, ..segment }));
        }
        self.erase(copy);
    }
}

/// Whether the only value of `source` that meets `alias` is the one that is live at `copy`.
fn stays_unchanged(source: &LiveRange, alias: &LiveRange, copy: Slot) -> bool {
    source.value_at(copy).is_some_and(|copied| {
        source.overlap_starts(alias).all(|start| source.value_at(start) == Some(copied) && start != source.def(copied))
    })
}
